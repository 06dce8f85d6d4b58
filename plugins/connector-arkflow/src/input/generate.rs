//! The `generate` input.

use std::time::Duration;

use rtunnel_sdk::formats::quote;
use rtunnel_sdk::{Batch, Context, OptionSpec, Plugin, PluginSpec, Result, fault, report};
use serde::Deserialize;

use super::sequence::Sequence;
use crate::message::{Codec, Decoder};

const MAX_BATCH_BYTES: u64 = 64 << 20;

#[derive(Deserialize)]
struct Options {
    context: String,
    interval: String,
    batch_size: u32,
    count: Option<u64>,
    codec: Option<Codec>,
}

pub struct Generate {
    options: Options,
    interval: Duration,
    /// Every batch is the same, so it is made once.
    made: Option<Batch>,
}

impl Plugin for Generate {
    fn describe() -> PluginSpec {
        PluginSpec::new("arkflow.generate", "Repeats one message.").options([
            OptionSpec::string("context", "The message.").required(),
            OptionSpec::string(
                "interval",
                "The pause between batches, such as `10ms` or `1m 30s`.",
            )
            .required(),
            OptionSpec::integer("batch_size", 1..=1_000_000, "The messages in a batch.").default(1),
            OptionSpec::integer(
                "count",
                0..=i64::MAX,
                "The most messages to send, in whole batches. Without it the input never ends.",
            ),
            Decoder::option(),
        ])
    }

    fn new(context: &Context) -> Result<Self> {
        let options: Options = context.options()?;
        let interval = humantime::parse_duration(&options.interval).map_err(|_| {
            let written = quote(&options.interval);
            fault!("`interval` must be a time such as 10ms, 1s or 1m 30s, not {written}")
                .at("interval")
        })?;
        let size = u64::from(options.batch_size);
        if options.context.len() as u64 * size > MAX_BATCH_BYTES {
            let limit = MAX_BATCH_BYTES >> 20;
            return Err(
                fault!("a batch would exceed {limit} MB; lower `batch_size`").at("batch_size")
            );
        }
        if let Some(count) = options.count.filter(|count| count % size != 0) {
            let sent = count - count % size;
            let warning = fault!("only whole batches are sent: {sent} of the {count} in `count`");
            report::warn(warning.at("count"))?;
        }
        Ok(Self { options, interval, made: None })
    }
}

impl Sequence for Generate {
    fn batches(&self) -> Option<u64> {
        self.options.count.map(|count| count / u64::from(self.options.batch_size))
    }

    fn batch(&mut self, _number: u64) -> Result<Batch> {
        if let Some(batch) = &self.made {
            return Ok(batch.clone());
        }
        let Options { context, batch_size, codec, .. } = &self.options;
        let batch = Decoder::new(*codec).batch(context.as_bytes(), *batch_size as usize, &[]);
        Ok(self.made.insert(batch.map_err(|fault| fault.at("context"))?).clone())
    }

    fn interval(&self) -> Duration {
        self.interval
    }
}
