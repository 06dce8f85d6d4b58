mod commands;
mod layout;
mod template;
mod writer;

use layout::{Layout, Options};
use rtunnel_sdk::{Batch, Capability, Context, Plugin, PluginSpec, Result, Sink, fault};
use writer::Writer;

pub struct RedisSink {
    layouts: Vec<Layout>,
    writer: Option<Writer>,
}

impl Plugin for RedisSink {
    fn describe() -> PluginSpec {
        PluginSpec::new("Redis", "Writes rows as strings, hashes, or members of lists and sets.")
            .uses(Capability::Redis)
            .options(Options::specs())
    }

    fn new(context: &Context) -> Result<Self> {
        let mut layouts = Vec::new();
        for (position, table) in context.inputs.iter().enumerate() {
            let layout = Layout::new(context.table_options(position)?, &table.fields)?;
            if !table.open {
                layout.warn_of_mistakes(table)?;
            }
            layouts.push(layout);
        }
        Ok(Self { layouts, writer: None })
    }
}

impl RedisSink {
    fn writer(&mut self) -> Result<&mut Writer> {
        self.writer.as_mut().ok_or_else(|| fault!("the writer was not opened"))
    }
}

impl Sink for RedisSink {
    fn open(&mut self, _states: Vec<Vec<u8>>) -> Result<()> {
        self.writer = Some(Writer::open(std::mem::take(&mut self.layouts))?);
        Ok(())
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        self.writer()?.write(batch)
    }

    fn flush(&mut self) -> Result<()> {
        self.writer()?.flush()
    }

    fn abort(&mut self, _commits: Vec<Vec<u8>>) -> Result<()> {
        self.writer.as_mut().map_or(Ok(()), Writer::abort)
    }
}
