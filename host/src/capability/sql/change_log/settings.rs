//! What a block asks of the log.

use std::fmt;
use std::time::Duration;

use rtunnel_contract::change_log::{self, TABLE_NAMES};
use rtunnel_contract::sql::Dialect;
use rtunnel_contract::{Fault, Role, fault};
use rtunnel_job::{Node, Problem};
use serde::{Deserialize, Serialize};

use super::selection::Selection;
use crate::capability::{self, GrantRequest};

/// PostgreSQL would cut a longer one short.
const MAX_NAME_BYTES: usize = 63;

#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub dialect: Dialect,
    pub selection: Selection,
    pub startup: Startup,
    pub stop: Stop,
    pub slot: String,
    pub publication: String,
    pub server_id: Option<u32>,
    pub ignores_truncate: bool,
    pub allows_cascades: bool,
    pub connect_timeout: Option<Duration>,
    pub retries: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Startup {
    Initial,
    Earliest,
    Latest,
    Specific(Offset),
    /// In milliseconds since 1970.
    Timestamp(i64),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Stop {
    Never,
    Latest,
    Specific(Offset),
}

/// A place in MySQL's binary log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Offset {
    pub file: String,
    pub position: u64,
}

impl Offset {
    /// Files are numbered behind their last dot.
    pub fn file_number(&self) -> u64 {
        self.file.rsplit('.').next().and_then(|number| number.parse().ok()).unwrap_or(0)
    }

    pub fn has_reached(&self, other: &Self) -> bool {
        (self.file_number(), self.position) >= (other.file_number(), other.position)
    }
}

impl fmt::Display for Offset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.position)
    }
}

#[derive(Deserialize)]
struct Written {
    #[serde(flatten)]
    selection: Selection,
    #[serde(rename = "startup.mode")]
    startup: String,
    #[serde(rename = "startup.specific-offset.file")]
    startup_file: Option<String>,
    #[serde(rename = "startup.specific-offset.pos")]
    startup_position: Option<u64>,
    #[serde(rename = "startup.timestamp")]
    startup_timestamp: Option<i64>,
    #[serde(rename = "stop.mode")]
    stop: String,
    #[serde(rename = "stop.specific-offset.file")]
    stop_file: Option<String>,
    #[serde(rename = "stop.specific-offset.pos")]
    stop_position: Option<u64>,
    #[serde(rename = "slot.name", default)]
    slot: String,
    #[serde(rename = "publication.name")]
    publication: Option<String>,
    #[serde(rename = "server-id")]
    server_id: Option<String>,
    ignore_truncate: bool,
    #[serde(default)]
    allow_unlogged_cascades: bool,
    #[serde(rename = "connect.timeout.ms")]
    connect_timeout_ms: Option<u64>,
    #[serde(rename = "connect.max-retries")]
    retries: u32,
}

impl Settings {
    /// The options are the plugin's, so that they are unknown to a plugin that reads no log.
    pub fn read(request: &GrantRequest, dialect: Dialect) -> Result<Option<Self>, Problem> {
        let GrantRequest { plugin, block, reader, .. } = request;
        if plugin.role != Role::Source || plugin.options.iter().all(|spec| spec.name != TABLE_NAMES)
        {
            return Ok(None);
        }
        let mut written: Written = reader.read(block, &change_log::options(dialect))?;
        let debeziums = block.option("debezium.publication.name").and_then(Node::typed_text);
        written.publication = written.publication.or(debeziums.map(Into::into));
        Self::check(written, dialect)
            .map(Some)
            .map_err(|fault| reader.problem(block.nearest(&fault.option_path), &fault.message))
    }

    fn check(written: Written, dialect: Dialect) -> Result<Self, Fault> {
        written.selection.check()?;
        let start =
            offset("startup", &written.startup, written.startup_file, written.startup_position)?;
        let startup = match (written.startup.as_str(), written.startup_timestamp, start) {
            ("timestamp", Some(time), _) => Startup::Timestamp(time),
            ("timestamp", None, _) | (_, Some(_), _) => {
                let fault =
                    fault!("`startup.timestamp` and startup.mode = timestamp need each other");
                return Err(fault.at("startup.mode"));
            }
            (_, _, Some(offset)) => Startup::Specific(offset),
            ("earliest", ..) => Startup::Earliest,
            ("latest", ..) => Startup::Latest,
            _ => Startup::Initial,
        };
        let stop = match offset("stop", &written.stop, written.stop_file, written.stop_position)? {
            Some(offset) => Stop::Specific(offset),
            None if written.stop == "latest" => Stop::Latest,
            None => Stop::Never,
        };
        let slot = written.slot;
        let mut usual = format!("rtunnel_{slot}");
        usual.truncate(usual.floor_char_boundary(MAX_NAME_BYTES));
        let publication = written.publication.unwrap_or(usual);
        if dialect == Dialect::PostgreSql {
            check_names(&slot, &publication)?;
        }
        Ok(Self {
            dialect,
            selection: written.selection,
            startup,
            stop,
            slot,
            publication,
            server_id: written.server_id.as_deref().map(server_id).transpose()?,
            ignores_truncate: written.ignore_truncate,
            allows_cascades: written.allow_unlogged_cascades,
            connect_timeout: written.connect_timeout_ms.map(Duration::from_millis),
            retries: written.retries,
        })
    }
}

/// `end` is `startup` or `stop`.
fn offset(
    end: &str,
    mode: &str,
    file: Option<String>,
    position: Option<u64>,
) -> Result<Option<Offset>, Fault> {
    match (mode == "specific", file, position) {
        (false, None, None) => Ok(None),
        (true, Some(file), Some(position)) => match (Offset { file, position }) {
            offset if offset.file_number() > 0 => Ok(Some(offset)),
            _ => Err(fault!("`{end}.specific-offset.file` must be a name like binlog.000003")
                .at(format!("{end}.specific-offset.file"))),
        },
        _ => Err(fault!(
            "{end}.mode = specific, `{end}.specific-offset.file` and `{end}.specific-offset.pos` need each other"
        )
        .at(format!("{end}.mode"))),
    }
}

fn check_names(slot: &str, publication: &str) -> Result<(), Fault> {
    let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
    if !(1..=MAX_NAME_BYTES).contains(&slot.len()) || !slot.bytes().all(is_allowed) {
        let fault =
            fault!("`slot.name` must be up to 63 lower-case letters, digits and underscores");
        return Err(fault.at("slot.name"));
    }
    if !(1..=MAX_NAME_BYTES).contains(&publication.len()) {
        return Err(fault!("`publication.name` must have 1 to 63 bytes").at("publication.name"));
    }
    Ok(())
}

fn server_id(text: &str) -> Result<u32, Fault> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.trim().parse::<u32>(), last.trim().parse::<u32>()) {
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(first),
        _ => Err(fault!("`server-id` must be a number above 0, or a range such as 5400-5408")
            .at("server-id")),
    }
}

impl capability::Grant for Settings {
    fn describe(&self, _: Role) -> String {
        let Self { selection, slot, publication, .. } = self;
        match self.dialect {
            Dialect::MySql => format!("read the changes to {selection} in its binary log"),
            _ => format!(
                "read the changes to {selection}, making the slot `{slot}` and the publication `{publication}` for that"
            ),
        }
    }
}
