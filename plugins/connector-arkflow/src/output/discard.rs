//! The `drop` output.

use rtunnel_sdk::{Batch, Context, Plugin, PluginSpec, Result, Sink, report};

pub struct Discard;

impl Plugin for Discard {
    fn describe() -> PluginSpec {
        PluginSpec::new("arkflow.drop", "Discards everything.")
    }

    fn new(_context: &Context) -> Result<Self> {
        Ok(Self)
    }
}

impl Sink for Discard {
    fn write(&mut self, batch: Batch) -> Result<()> {
        report::accepted(batch.table, batch.len());
        Ok(())
    }
}
