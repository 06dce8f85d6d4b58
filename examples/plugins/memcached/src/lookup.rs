//! The MemcachedLookup transform, with one round trip for each batch.

use rtunnel_sdk::formats::quote;
use rtunnel_sdk::{
    Batch, Context, DataType, Field, OptionSpec, Output, Plan, Plugin, PluginSpec, Result, Table,
    Transform, fault, report,
};

use crate::options::{self, KeyColumn, ROWS_PER_REQUEST, Server};

#[derive(serde::Deserialize)]
struct Options {
    output: String,
}

pub struct Lookup {
    server: Server,
    /// One for each input table.
    keys: Vec<KeyColumn>,
    output: String,
}

impl Plugin for Lookup {
    fn describe() -> PluginSpec {
        options::describe("MemcachedLookup", "Adds each key's value as text, or null for a miss.")
            .options([OptionSpec::string("output", "The column to add.").default("value")])
    }

    fn new(context: &Context) -> Result<Self> {
        let keys = (0..context.inputs.len()).map(|table| KeyColumn::new(context, table));
        Ok(Self {
            server: Server::new(context)?,
            keys: keys.collect::<Result<_>>()?,
            output: context.options::<Options>()?.output,
        })
    }
}

impl Transform for Lookup {
    fn plan(&self, inputs: &[Table]) -> Result<Plan> {
        let widen = |input: &Table| match input.position(&self.output) {
            Some(_) => Err(fault!("there is already a column `{}`", self.output).at("output")),
            None => Ok(input.with_field(Field::new(&self.output, DataType::String))),
        };
        let mut plan = Plan::new(inputs.iter().map(widen).collect::<Result<_>>()?);
        plan.max_batch_rows = Some(ROWS_PER_REQUEST);
        Ok(plan)
    }

    fn process(&mut self, batch: Batch, out: &mut Output) -> Result<()> {
        let mut wanted = Vec::new();
        for row in batch.rows() {
            match self.keys[batch.table].key(row) {
                Ok(key) => wanted.push((row, key)),
                Err(fault) => report::reject(row, &fault.message)?,
            }
        }
        let keys: Vec<_> = wanted.iter().map(|(_, key)| key).collect();
        let found = self.server.client()?.get(&keys)?;
        let mut result = Batch::new(batch.table, &out.tables()[batch.table].fields);
        for (row, key) in &wanted {
            let Ok(text) = found.get(key.bytes()).map(|value| str::from_utf8(value)).transpose()
            else {
                report::reject(*row, &format!("the value of {} is not UTF-8", quote(key.bytes())))?;
                continue;
            };
            let mut values = row.values();
            values.push(text.into());
            result.push_row(row.kind(), row.origin(), &values)?;
        }
        report::accepted(batch.table, result.len());
        out.emit(result);
        Ok(())
    }
}
