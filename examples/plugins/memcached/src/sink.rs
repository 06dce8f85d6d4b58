//! The Memcached sink. A row counts as accepted only once the server has answered for it.

use rtunnel_sdk::formats::json::RowWriter;
use rtunnel_sdk::{
    Batch, Context, OptionSpec, Plan, Plugin, PluginSpec, Result, Row, Sink, report,
};

use crate::options::{self, KeyColumn, ROWS_PER_REQUEST, Server};
use crate::protocol::{Change, Outcome};

/// memcached reads a larger number as a date.
const MAX_EXPIRE: i64 = 30 * 24 * 3600;

pub struct Store {
    server: Server,
    /// One for each input table.
    layouts: Vec<Layout>,
}

impl Plugin for Store {
    fn describe() -> PluginSpec {
        options::describe("Memcached", "Sets a key for each row, or deletes it for a removal.")
            .options([
                OptionSpec::string("value", "The column to store; without it, the row as JSON."),
                OptionSpec::integer("expire", 0..=MAX_EXPIRE, "Seconds to live; 0 is no limit.")
                    .default(0),
            ])
    }

    fn new(context: &Context) -> Result<Self> {
        let layouts = (0..context.inputs.len()).map(|table| Layout::new(context, table));
        Ok(Self { server: Server::new(context)?, layouts: layouts.collect::<Result<_>>()? })
    }
}

impl Sink for Store {
    fn plan(&self) -> Result<Plan> {
        let mut plan = Plan::default();
        plan.max_batch_rows = Some(ROWS_PER_REQUEST);
        Ok(plan)
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        let (mut rows, mut changes) = (Vec::new(), Vec::new());
        for row in batch.rows() {
            match self.layouts[batch.table].change(row) {
                Ok(change) => {
                    rows.push(row);
                    changes.push(change);
                }
                Err(fault) => report::reject(row, &fault.message)?,
            }
        }
        let mut accepted = 0;
        for (row, outcome) in rows.into_iter().zip(self.server.client()?.apply(&changes)?) {
            match outcome {
                Outcome::Done => accepted += 1,
                Outcome::TooLarge => {
                    report::reject(row, "the value is over memcached's item size, its `-I`")?
                }
            }
        }
        report::accepted(batch.table, accepted);
        Ok(())
    }
}

/// How one table's rows become keys and values.
struct Layout {
    key: KeyColumn,
    value: Option<usize>,
    json: RowWriter,
    expire: u32,
}

impl Layout {
    fn new(context: &Context, table: usize) -> Result<Self> {
        #[derive(serde::Deserialize)]
        struct Options {
            value: Option<String>,
            expire: u32,
        }
        let Options { value, expire } = context.table_options(table)?;
        let input = &context.inputs[table];
        Ok(Self {
            key: KeyColumn::new(context, table)?,
            value: value.map(|name| options::position(input, &name, "value")).transpose()?,
            json: RowWriter::new(&input.fields),
            expire,
        })
    }

    fn change(&self, row: Row) -> Result<Change> {
        let (key, mut value) = (self.key.key(row)?, Vec::new());
        if row.kind().is_removal() {
            return Ok(Change::Delete(key));
        }
        match self.value {
            Some(position) => value = options::text(row, position)?,
            None => self.json.write(row, &mut value),
        }
        Ok(Change::Set { key, value, expire: self.expire })
    }
}
