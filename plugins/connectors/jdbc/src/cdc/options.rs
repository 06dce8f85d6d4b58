use std::collections::BTreeMap;

use rtunnel_sdk::formats::quote;
use rtunnel_sdk::sql::Dialect;
use rtunnel_sdk::{OptionSpec, OptionType, Result, TablePath, fault, report};
use rtunnel_sql_input::{Parameters, Session};
use serde::Deserialize;
use serde_json::Value;

use super::tables::Followed;

/// SeaTunnel's settings for its parallel snapshot.
const WITHOUT_EFFECT: [&str; 6] = [
    "connection.pool.size",
    "incremental.parallelism",
    "chunk-key.even-distribution.factor.upper-bound",
    "chunk-key.even-distribution.factor.lower-bound",
    "sample-sharding.threshold",
    "inverse-sampling.rate",
];

/// The log has a CHAR without its padding.
const UNPADDED: &str = "SET sql_mode = REPLACE(@@sql_mode, 'PAD_CHAR_TO_FULL_LENGTH', '')";

#[derive(Deserialize)]
pub struct Options {
    #[serde(rename = "startup.mode")]
    startup: String,
    #[serde(rename = "stop.mode")]
    stop: String,
    #[serde(rename = "table-names-config", default)]
    configs: Vec<TableConfig>,
    #[serde(rename = "snapshot.split.size")]
    pub split_rows: u64,
    #[serde(rename = "snapshot.fetch.size")]
    pub fetch_rows: u32,
    #[serde(rename = "server-time-zone")]
    time_zone: Option<String>,
    #[serde(default)]
    pub int_type_narrowing: bool,
    pub exactly_once: bool,
    #[serde(rename = "schema-changes.enabled")]
    passes_schema_changes: bool,
    format: String,
    #[serde(rename = "decoding.plugin.name")]
    decoder: Option<String>,
    debezium: Option<Value>,
    #[serde(default)]
    properties: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TableConfig {
    table: String,
    #[serde(default)]
    pub primary_keys: Vec<String>,
    pub snapshot_split_column: Option<String>,
}

impl TableConfig {
    /// The database may be left out.
    fn is_for(&self, path: &TablePath) -> bool {
        let short = TablePath { database: None, ..path.clone() };
        [path, &short].iter().any(|path| path.to_string().eq_ignore_ascii_case(&self.table))
    }
}

impl Options {
    pub fn specs(dialect: Dialect) -> Vec<OptionSpec> {
        let config = vec![
            OptionSpec::string("table", "One of the tables, named as in `table-names`.").required(),
            OptionSpec::strings(
                "primaryKeys",
                "Columns that tell its rows apart, in place of its primary key.",
            ),
            OptionSpec::string(
                "snapshotSplitColumn",
                "The column by whose ranges it is read; else the key's first.",
            ),
        ];
        let rows = |name: &str, help: &str| {
            OptionSpec::integer(name, 1..=i32::MAX.into(), help).incidental()
        };
        let mut specs = vec![
            OptionSpec::objects("table-names-config", config, "Settings for single tables."),
            rows("snapshot.split.size", "The rows in one query of the snapshot.").default(8096),
            rows(
                "snapshot.fetch.size",
                "The rows in a round trip to PostgreSQL. MySQL always streams.",
            )
            .default(1024),
            OptionSpec::boolean(
                "exactly_once",
                "Refuse the job if a sink appends, and so could show a change twice.",
            )
            .default(false)
            .incidental(),
            OptionSpec::boolean(
                "schema-changes.enabled",
                "Passing on changes of columns, which is not supported.",
            )
            .default(false),
            OptionSpec::string("format", "Only DEFAULT, which is a row for each row.")
                .default("DEFAULT"),
            OptionSpec::string(
                "server-time-zone",
                "The zone whose clock times MySQL's `timestamp` columns give; else the server's.",
            ),
            OptionSpec::string("driver", "The Java class of the JDBC driver. None is needed."),
            Parameters::option(),
        ];
        if dialect == Dialect::MySql {
            specs.push(
                OptionSpec::boolean("int_type_narrowing", "Whether `tinyint(1)` is a boolean.")
                    .default(true),
            );
            specs.push(OptionSpec::new(
                "debezium",
                OptionType::Any,
                "Debezium's settings, which have no effect.",
            ));
        } else {
            specs.push(
                OptionSpec::string("decoding.plugin.name", "Only `pgoutput`.").default("pgoutput"),
            );
        }
        let unused = |name| {
            OptionSpec::new(
                name,
                OptionType::Number,
                "It has no effect, since one reader does all.",
            )
            .incidental()
        };
        specs.extend(WITHOUT_EFFECT.map(unused));
        specs
    }

    pub fn takes_snapshot(&self) -> bool {
        self.startup == "initial"
    }

    pub fn never_stops(&self) -> bool {
        self.stop == "never"
    }

    /// Checks the options, and gives the way to connect.
    pub fn session(&self, dialect: Dialect) -> Result<Session> {
        self.refuse_unsupported()?;
        let mut names = Vec::new();
        self.debezium.iter().for_each(|settings| dotted_names("", settings, &mut names));
        for name in
            names.iter().filter(|name| dialect == Dialect::MySql || *name != ".publication.name")
        {
            report::warn(
                fault!("`debezium{name}` has no effect, since Debezium is not used; remove it")
                    .at("debezium"),
            )?;
        }
        let mut session = Session::default();
        if dialect == Dialect::MySql {
            (session.time_zone, session.statements) =
                (self.time_zone.clone(), vec![UNPADDED.into()]);
        } else {
            crate::warn_of_unused(
                &[("server-time-zone", self.time_zone.is_some())],
                "in PostgreSQL, whose `timestamptz` is given in UTC",
            )?;
        }
        session.check(&self.properties).map(|()| session)
    }

    fn refuse_unsupported(&self) -> Result<()> {
        let (option, why) = match &self.decoder {
            Some(decoder) if !decoder.eq_ignore_ascii_case("pgoutput") => (
                "decoding.plugin.name",
                format!(
                    "is {}, but only pgoutput is supported, which every PostgreSQL has",
                    quote(decoder)
                ),
            ),
            _ if !self.format.eq_ignore_ascii_case("DEFAULT") => {
                ("format", format!("is {}, but only DEFAULT is supported", quote(&self.format)))
            }
            _ if self.passes_schema_changes => (
                "schema-changes.enabled",
                "is not supported, since a changed column stops the job".into(),
            ),
            _ => return Ok(()),
        };
        Err(fault!("`{option}` {why}; remove it").at(option))
    }

    pub fn config(&self, path: &TablePath) -> Option<&TableConfig> {
        self.configs.iter().find(|config| config.is_for(path))
    }

    pub fn check_configured(&self, followed: &[Followed]) -> Result<()> {
        let is_unused =
            |config: &TableConfig| !followed.iter().any(|it| config.is_for(&it.table.path));
        self.configs.iter().position(is_unused).map_or(Ok(()), |position| {
            let fault = fault!(
                "`table-names-config` has {}, which is none of the block's tables",
                quote(&self.configs[position].table)
            );
            Err(fault.at(position).at("table-names-config"))
        })
    }
}

/// Each starts with a dot.
fn dotted_names(start: &str, settings: &Value, names: &mut Vec<String>) {
    match settings.as_object() {
        Some(members) => members
            .iter()
            .for_each(|(name, value)| dotted_names(&format!("{start}.{name}"), value, names)),
        None => names.push(start.into()),
    }
}
