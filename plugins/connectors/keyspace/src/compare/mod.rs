//! `RedisCompare` gives a row for each key that differs between two databases: its `reader` lets
//! the `sieve` take out the equal ones, by their `digest` if need be. It walks the others at both ends,
//! and takes a `fingerprint` of each for the `judge`. The sink `Differences` prints those rows.

mod differences;
mod digest;
mod fingerprint;
mod judge;
mod reader;
mod sieve;

pub use differences::DifferencesSink;
pub use fingerprint::Fingerprint;
pub use judge::Judge;
use reader::CompareReader;
pub use reader::{DETAIL_ELEMENTS, End, RECHECK_DELAY};
use rtunnel_rdb_input::FileOptions;
use rtunnel_sdk::{
    Capability, Context, DataType, Enumerator, Field, OptionSpec, OptionType, Plan, Plugin,
    PluginSpec, Reader, Result, Source, Table, TablePath, fault,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
pub use sieve::Sieve;

use crate::endpoint::TARGET;
use crate::file::{FileCompareReader, FileSurvey};
use crate::survey::{Survey, SurveyOptions};

/// In milliseconds.
pub const DEFAULT_EXPIRY_TOLERANCE: i64 = 2000;
const COLUMNS: [&str; 3] = ["key", "difference", "detail"];

fn table() -> Table {
    Table::new(
        TablePath::whole("differences"),
        COLUMNS.map(|name| Field::new(name, DataType::String)),
    )
}

#[derive(Deserialize)]
struct Options {
    keys: String,
    expiry_tolerance_ms: i64,
    name_database: bool,
    connections: std::collections::BTreeMap<String, IgnoredAny>,
}

pub struct CompareSource {
    wanted: SurveyOptions,
    /// What is read in place of the source's server.
    file: Option<FileOptions>,
    tolerance: i64,
    names_database: bool,
}

impl Plugin for CompareSource {
    fn describe() -> PluginSpec {
        let help =
            "Gives a row for each key whose type, value or expiry differs between two databases.";
        PluginSpec::new("RedisCompare", help).example(r#"RedisCompare { url = "redis://old", keys = "*", connections { target { url = "redis://new", keys = "*" } } }"#).uses(Capability::Redis).uses(Capability::Files).options([
            OptionSpec::string("keys", "A Redis glob.").required(),
            OptionSpec::integer(
                "expiry_tolerance_ms",
                0..=i64::MAX,
                "How far apart two moments of expiry may be.",
            )
            .default(DEFAULT_EXPIRY_TOLERANCE),
            OptionSpec::boolean(
                "name_database",
                "End each `detail` in the number of the database.",
            )
            .default(false),
            OptionSpec::new(
                "connections",
                OptionType::map(OptionType::Any),
                "`target`: the other server, with the same `keys`.",
            )
            .required(),
        ].into_iter().chain(FileOptions::specs()))
    }

    fn new(context: &Context) -> Result<Self> {
        let options: Options = context.options()?;
        if !options.connections.contains_key(TARGET) {
            return Err(fault!("`connections` must have `target`, the server to compare with")
                .at("connections"));
        }
        let wanted = SurveyOptions {
            pattern: options.keys,
            readers: context.parallelism,
            lists_target: true,
            compares: true,
            ..SurveyOptions::default()
        };
        Ok(Self {
            wanted,
            file: FileOptions::of(context)?,
            tolerance: options.expiry_tolerance_ms,
            names_database: options.name_database,
        })
    }
}

impl Source for CompareSource {
    fn plan(&self) -> Result<Plan> {
        let mut plan = Plan::new(vec![table()]);
        plan.resumable = true;
        Ok(plan)
    }

    fn into_enumerator(self, state: Option<Vec<u8>>) -> Result<Box<dyn Enumerator>> {
        if let Some(file) = self.file {
            return Ok(Box::new(FileSurvey::open(self.wanted, file, state.as_deref())?));
        }
        Ok(Box::new(Survey::open(self.wanted, state.as_deref())?))
    }

    fn into_reader(self) -> Result<Box<dyn Reader>> {
        if let Some(file) = self.file {
            let Self { wanted, tolerance, names_database, .. } = self;
            let reader = FileCompareReader::open(&wanted.pattern, file, tolerance, names_database);
            return Ok(Box::new(reader?));
        }
        Ok(Box::new(CompareReader::open(self.tolerance, self.names_database)?))
    }
}
