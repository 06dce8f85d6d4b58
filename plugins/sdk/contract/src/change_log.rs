//! The JSON of the `change-log` interface, and the options by which a block is granted it.

use serde::{Deserialize, Serialize};

use crate::sql::Dialect;
use crate::{OptionSpec, OptionType};

/// A source that declares this option can be granted the log.
pub const TABLE_NAMES: &str = "table-names";

/// A table whose changes are logged.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CapturedTable {
    /// MySQL's database, or PostgreSQL's schema.
    pub namespace: String,
    pub name: String,
    pub columns: Vec<CapturedColumn>,
    /// As they are now, among those columns. The primary one comes first.
    pub keys: Vec<UniqueKey>,
}

impl CapturedTable {
    pub fn new(namespace: String, name: String) -> Self {
        Self { namespace, name, ..Self::default() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CapturedColumn {
    pub name: String,
    /// As the server's catalog spells it.
    #[serde(rename = "type")]
    pub declared_type: String,
    pub not_null: bool,
}

impl CapturedColumn {
    pub fn new(name: String, declared_type: String, not_null: bool) -> Self {
        Self { name, declared_type, not_null }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UniqueKey {
    pub name: String,
    pub columns: Vec<String>,
    #[serde(default)]
    pub primary: bool,
    /// Rows may share its values in the middle of a statement or transaction.
    #[serde(default)]
    pub deferrable: bool,
}

impl UniqueKey {
    pub fn new(name: String, columns: Vec<String>) -> Self {
        Self { name, columns, ..Self::default() }
    }
}

/// Marks a table whose rows are the changes to a database's table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Capture {
    /// They begin with all its rows, and the source calls `end-snapshot` behind those.
    pub snapshot: bool,
    /// All of that table's, in the names that fields have as their `origin`.
    pub keys: Vec<UniqueKey>,
}

/// What a source that reads a log says of itself. It gets one reader, and its rows stay in order.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Changelog {
    /// A change may come both in the snapshot and from the log.
    pub overlaps: bool,
    /// The job has asked that no sink shows a change twice.
    pub exactly_once: bool,
}

/// The options that the host reads. A plugin lists them among its own.
pub fn options(dialect: Dialect) -> Vec<OptionSpec> {
    let name = if dialect == Dialect::MySql { "database.table" } else { "database.schema.table" };
    let mut specs = vec![
        OptionSpec::strings(TABLE_NAMES, &format!("The tables to follow, each as `{name}`.")),
        OptionSpec::string(
            "table-pattern",
            &format!("In place of those, a regular expression for whole names like `{name}`."),
        ),
        OptionSpec::strings("database-names", "Narrows `table-pattern` to these databases."),
        OptionSpec::string("database-pattern", "Narrows it to the databases that match."),
        OptionSpec::boolean("ignore_truncate", "Go on after a TRUNCATE, and leave its rows in the sinks.")
            .default(false)
            .incidental(),
        OptionSpec::integer("connect.timeout.ms", 1..=i32::MAX.into(), "How long connecting may take.")
            .incidental(),
        OptionSpec::integer(
            "connect.max-retries",
            0..=i32::MAX.into(),
            "How often a failed or lost connection is tried again, after 1, 2, 4 and up to 30 seconds.",
        )
        .default(3)
        .incidental(),
    ];
    specs.extend(if dialect == Dialect::MySql { mysql_options() } else { postgres_options() });
    specs
}

const STARTUP_HELP: &str = "Where to begin. Only `initial` reads the rows that are there already.";

fn mysql_options() -> Vec<OptionSpec> {
    let file =
        |name: &str| OptionSpec::string(name, "The binary log's file, for the mode `specific`.");
    let offset =
        |name: &str| OptionSpec::integer(name, 4..=u32::MAX.into(), "The position in that file.");
    vec![
        OptionSpec::choice("startup.mode", &["initial", "earliest", "latest", "specific", "timestamp"], STARTUP_HELP)
            .default("initial"),
        file("startup.specific-offset.file"),
        offset("startup.specific-offset.pos"),
        OptionSpec::integer("startup.timestamp", 0..=i64::MAX, "Milliseconds since 1970, for the mode `timestamp`."),
        OptionSpec::choice(
            "stop.mode",
            &["never", "latest", "specific"],
            "Where to end. `latest` is the log's end once the snapshot is done.",
        )
        .default("never"),
        file("stop.specific-offset.file"),
        offset("stop.specific-offset.pos"),
        OptionSpec::string(
            "server-id",
            "The id that it has as a replica, or a range such as `5400-5408`, whose first is used. Random if unset.",
        )
        .incidental(),
        OptionSpec::boolean(
            "allow_unlogged_cascades",
            "Follow a table whose foreign keys change its rows without logging that.",
        )
        .default(false)
        .incidental(),
    ]
}

fn postgres_options() -> Vec<OptionSpec> {
    vec![
        OptionSpec::strings("schema-names", "Narrows `table-pattern` to these schemas.")
            .alias("schema-name"),
        OptionSpec::choice("startup.mode", &["initial", "earliest", "latest"], STARTUP_HELP)
            .default("initial"),
        OptionSpec::choice("stop.mode", &["never"], "The job runs until it is stopped.")
            .default("never"),
        OptionSpec::string("slot.name", "The replication slot. Each job needs its own.")
            .default("seatunnel"),
        OptionSpec::string(
            "publication.name",
            "The publication; `rtunnel_` and the slot's name if unset.",
        ),
        OptionSpec::new(
            "debezium",
            OptionType::Any,
            "Debezium's settings, of which only `publication.name` has an effect.",
        ),
    ]
}
