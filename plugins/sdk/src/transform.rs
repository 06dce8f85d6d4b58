use crate::{Batch, Field, Plan, Plugin, Result, Row, RowKind, Table, Value, fault, report};

/// A transform that makes at most one row of each row, and one table of each table.
pub trait RowTransform: Plugin {
    /// The table that rows of `input` become.
    fn output(&self, input: &Table) -> Result<Table> {
        Ok(input.clone())
    }

    /// Changes one row. A fault rejects that row, and the job's policy decides what follows.
    /// A [transient](crate::Fault::transient) one is not the row's, and fails the job.
    fn apply(&mut self, record: &mut Record) -> Result<()>;
}

/// A transform in full. Every input row must be counted through [`report`] by the end of
/// `finish`, or the host fails the job.
pub trait Transform: Plugin {
    fn plan(&self, inputs: &[Table]) -> Result<Plan>;

    /// Connects, and takes up the snapshots that fall to this instance if the job is resumed.
    fn open(&mut self, _states: Vec<Vec<u8>>) -> Result<()> {
        Ok(())
    }

    fn process(&mut self, batch: Batch, out: &mut Output) -> Result<()>;

    /// Called as often as the plan's `tick_ms` asks.
    fn tick(&mut self, _out: &mut Output) -> Result<()> {
        Ok(())
    }

    /// The input has ended.
    fn finish(&mut self, _out: &mut Output) -> Result<()> {
        Ok(())
    }

    /// The state at a barrier, which must include any rows that are being held back.
    fn snapshot(&mut self, _checkpoint: u64) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }
}

/// Where a transform puts its batches.
pub struct Output<'a> {
    tables: &'a [Table],
    pub(crate) batches: Vec<Batch>,
}

impl<'a> Output<'a> {
    pub(crate) fn new(tables: &'a [Table]) -> Self {
        Self { tables, batches: Vec::new() }
    }

    /// The planned output tables.
    pub fn tables(&self) -> &'a [Table] {
        self.tables
    }

    /// Sends a batch on. Its `table` is a position among the outputs.
    pub fn emit(&mut self, batch: Batch) {
        if !batch.is_empty() {
            self.batches.push(batch);
        }
    }
}

/// One row on its way through a [`RowTransform`]. Each output column starts with the value of the
/// input column of the same name and type, or else null.
pub struct Record<'a> {
    input: Row<'a>,
    fields: &'a [Field],
    values: Vec<Value<'a>>,
    kind: RowKind,
    kept: bool,
}

impl<'a> Record<'a> {
    /// The row as it arrived.
    pub fn input(&self) -> Row<'a> {
        self.input
    }

    /// A value of the row as it arrived.
    pub fn get(&self, name: &str) -> Result<Value<'a>> {
        self.input.get(name).ok_or_else(|| fault!("the row has no column `{name}`"))
    }

    /// Sets an output column.
    pub fn set(&mut self, name: &str, value: impl Into<Value<'a>>) -> Result<()> {
        let position = self.fields.iter().position(|field| field.name == name);
        self.values[position.ok_or_else(|| fault!("the output has no column `{name}`"))?] =
            value.into();
        Ok(())
    }

    pub fn set_kind(&mut self, kind: RowKind) {
        self.kind = kind;
    }

    /// Drops the row, and counts it as filtered.
    pub fn filter_out(&mut self) {
        self.kept = false;
    }
}

impl<T: RowTransform> Transform for T {
    fn plan(&self, inputs: &[Table]) -> Result<Plan> {
        inputs.iter().map(|input| self.output(input)).collect::<Result<_>>().map(Plan::new)
    }

    fn process(&mut self, batch: Batch, out: &mut Output) -> Result<()> {
        let mut table = out.tables()[batch.table].clone();
        if table.open {
            table.fields = batch.fields().clone();
            table = self.output(&table)?;
        }
        let namesake = |field: &Field| {
            batch
                .fields()
                .iter()
                .position(|input| input.name == field.name && input.data_type == field.data_type)
        };
        let sources: Vec<Option<usize>> = table.fields.iter().map(namesake).collect();
        let mut result = Batch::new(batch.table, &table.fields);
        let (mut accepted, mut filtered) = (0, 0);
        for input in batch.rows() {
            let values = sources
                .iter()
                .map(|source| source.map_or(Value::Null, |source| input.value(source)))
                .collect();
            let mut record =
                Record { input, fields: &table.fields, values, kind: input.kind(), kept: true };
            let outcome = match self.apply(&mut record) {
                Ok(()) if record.kept => result
                    .push_row(record.kind, input.origin(), &record.values)
                    .map(|()| accepted += 1),
                outcome => outcome.map(|()| filtered += 1),
            };
            match outcome {
                Err(fault) if fault.transient => return Err(fault),
                Err(fault) => report::reject(input, &fault.message)?,
                Ok(()) => {}
            }
            if result.is_full() && !input.is_replaced() {
                out.emit(result.drain());
            }
        }
        out.emit(result);
        report::accepted(batch.table, accepted);
        report::filtered(batch.table, filtered);
        Ok(())
    }
}
