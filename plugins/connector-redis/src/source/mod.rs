mod enumerator;
mod hashes;
mod large;
mod options;
mod pace;
mod reader;
mod rows;
mod split;

use options::TableReading;
use rtunnel_sdk::{
    Capability, Context, Enumerator, Plan, Plugin, PluginSpec, Reader, Result, Source, fault,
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
}

impl Plugin for RedisSource {
    fn describe() -> PluginSpec {
        PluginSpec::new("Redis", "Reads the keys that match a pattern, once each.")
            .uses(Capability::Redis)
            .options(options::specs())
    }

    fn new(context: &Context) -> Result<Self> {
        Ok(Self { tables: options::tables(context)?, readers: context.parallelism })
    }
}

impl Source for RedisSource {
    fn plan(&self) -> Result<Plan> {
        Ok(Plan::new(self.tables.iter().map(|reading| reading.table.clone()).collect()))
    }

    fn into_enumerator(self, state: Option<Vec<u8>>) -> Result<Box<dyn Enumerator>> {
        if state.is_some() {
            return Err(fault!("this source cannot resume from a saved position"));
        }
        Ok(Box::new(enumerator::KeyEnumerator::open(self.tables, self.readers)?))
    }

    fn into_reader(self) -> Result<Box<dyn Reader>> {
        Ok(Box::new(reader::ValueReader::open(self.tables)?))
    }
}
