mod encoding;
mod enumerator;
mod hashes;
mod large;
mod listed;
mod options;
mod pace;
mod reader;
mod request;
mod rows;
mod split;

use options::TableReading;
use rtunnel_sdk::{
    Capability, Context, Enumerator, Plan, Plugin, PluginSpec, Reader, Result, Source,
};

/// The summary's counters.
const KEYS_SCANNED: &str = "keys scanned";
/// Keys that had vanished, or were of another type.
const KEYS_SKIPPED: &str = "keys skipped";
/// Values that the format takes for no row.
const EMPTY_VALUES: &str = "empty values skipped";

pub struct RedisSource {
    tables: Vec<TableReading>,
    readers: usize,
    recovery: bool,
}

impl Plugin for RedisSource {
    fn describe() -> PluginSpec {
        PluginSpec::new("Redis", "Reads the keys that match a pattern, once each.")
            .uses(Capability::Redis)
            .options(options::specs())
    }

    fn new(context: &Context) -> Result<Self> {
        Ok(Self {
            tables: options::tables(context)?,
            readers: context.parallelism,
            recovery: context.job.recovery,
        })
    }
}

impl Source for RedisSource {
    fn plan(&self) -> Result<Plan> {
        let mut plan = Plan::new(self.tables.iter().map(|reading| reading.table.clone()).collect());
        plan.resumable = true;
        Ok(plan)
    }

    fn into_enumerator(self, state: Option<Vec<u8>>) -> Result<Box<dyn Enumerator>> {
        Ok(Box::new(enumerator::KeyEnumerator::open(self.tables, self.readers, state.as_deref())?))
    }

    fn into_reader(self) -> Result<Box<dyn Reader>> {
        Ok(Box::new(reader::ValueReader::open(self.tables, self.recovery)?))
    }
}
