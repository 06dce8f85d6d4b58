//! Runs a plugin natively, in an ordinary unit test. Bad rows are
//! tolerated and listed, and options are taken as written apart from top-level defaults.
//! [`with_http`] and [`with_tcp`] stand in for the network.
#![cfg(not(target_arch = "wasm32"))]

pub(crate) mod fakes;

use std::cell::Cell;
use std::collections::BTreeMap;

pub use self::fakes::{HttpRequest, HttpResponse, with_http, with_tcp};
use crate::formats::{Losses, json};
use crate::glue::{self, native};
use crate::{
    Assignment, Batch, Context, DataType, Output, Plugin, RawValue, Reading, Result, Role, RowKind,
    Sink, Source, Table, TablePath, Tolerance, Tolerances, Transform, fault, schema,
};

/// What a plugin told the host.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Reports {
    pub warnings: Vec<String>,
    /// The reason for each rejection.
    pub rejections: Vec<String>,
    /// `accepted`, `filtered` and the plugin's own counters.
    pub counts: BTreeMap<String, u64>,
    /// What went to the console.
    pub printed: String,
}

/// What came of running a plugin.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    pub tables: Vec<Table>,
    pub batches: Vec<Batch>,
    pub reports: Reports,
}

impl Outcome {
    /// The emitted rows as JSON objects.
    pub fn rows(&self) -> Vec<String> {
        let text = |row: crate::Row| {
            let mut out = Vec::new();
            json::RowWriter::new(row.batch().fields()).write(row, &mut out);
            String::from_utf8_lossy(&out).into_owned()
        };
        self.batches.iter().flat_map(Batch::rows).map(text).collect()
    }
}

/// Some input for a plugin.
#[derive(Debug, Clone)]
pub struct Input {
    pub table: Table,
    pub batch: Batch,
}

impl Input {
    /// A table named `test` with columns like `id = int, name = string`, and rows as JSON.
    pub fn new(columns: &str, rows: &[&str]) -> Result<Self> {
        let DataType::Row(fields) = schema::parse_type(&format!("{{{columns}}}"))? else {
            return Err(fault!("`{columns}` is no list of columns"));
        };
        let table = Table::new(TablePath::whole("test"), fields);
        let mut batch = Batch::new(0, &table.fields);
        for row in rows {
            json::read_row(row.as_bytes(), &mut batch, &mut Losses::default())?;
            batch.close_row(RowKind::Insert, &[]);
        }
        Ok(Self { table, batch })
    }
}

thread_local! {
    static TOLERATED: Cell<Tolerances> = Cell::default();
}

/// Runs plugins as a job that accepts these losses would.
pub fn tolerating<T>(losses: &[Tolerance], run: impl FnOnce() -> T) -> T {
    let before = TOLERATED.replace(losses.to_vec().into());
    let outcome = run();
    TOLERATED.set(before);
    outcome
}

/// Reads a source to its end. `options` is a JSON object.
pub fn source<S: Source>(options: &str) -> Result<Outcome> {
    let mut context = context::<S>(Role::Source, options, &[])?;
    context.outputs = S::new(&context)?.plan()?.outputs;
    glue::set_context(context.clone());
    let mut enumerator = S::new(&context)?.into_enumerator(None)?;
    while !enumerator.survey()? {}
    let (mut reader, mut batches, mut exhausted) =
        (S::new(&context)?.into_reader()?, Vec::new(), false);
    loop {
        match reader.read()? {
            Reading::Rows(batch) => batches.push(batch),
            Reading::Idle(pause) => std::thread::sleep(pause),
            Reading::NeedsSplit if exhausted => {
                return Err(fault!("the reader asked for a split after the last"));
            }
            Reading::NeedsSplit => {
                let assignment = enumerator.next_split(0)?;
                exhausted = assignment == Assignment::Exhausted;
                reader.assign(assignment)?;
            }
            Reading::Done => return Ok(outcome(context.outputs, batches)),
        }
    }
}

/// Passes each input through a transform, and finishes it.
pub fn transform<T: Transform>(options: &str, inputs: &[Input]) -> Result<Outcome> {
    let mut context = context::<T>(Role::Transform, options, inputs)?;
    context.outputs = T::new(&context)?.plan(&context.inputs)?.outputs;
    glue::set_context(context.clone());
    let (mut transform, mut out) = (T::new(&context)?, Output::new(&context.outputs));
    transform.open(Vec::new())?;
    batches(inputs).try_for_each(|batch| transform.process(batch, &mut out))?;
    transform.finish(&mut out)?;
    Ok(outcome(context.outputs.clone(), out.batches))
}

/// Writes each input to a sink, and commits.
pub fn sink<S: Sink>(options: &str, inputs: &[Input]) -> Result<Outcome> {
    let context = context::<S>(Role::Sink, options, inputs)?;
    let (mut committer, mut writer) = (S::new(&context)?, S::new(&context)?);
    committer.begin(false)?;
    writer.open(Vec::new())?;
    batches(inputs).try_for_each(|batch| writer.write(batch))?;
    committer.commit(1, writer.prepare_commit(1, true)?.commit.into_iter().collect(), true)?;
    Ok(outcome(Vec::new(), Vec::new()))
}

fn batches(inputs: &[Input]) -> impl Iterator<Item = Batch> {
    inputs.iter().enumerate().map(|(table, input)| {
        let mut batch = input.batch.clone();
        batch.table = table;
        batch
    })
}

#[doc(hidden)]
pub fn context<P: Plugin>(role: Role, options: &str, inputs: &[Input]) -> Result<Context> {
    native::REPORTS.take();
    let spec = P::describe();
    let mut members: BTreeMap<String, Box<RawValue>> = serde_json::from_str(options)?;
    for option in spec.options {
        if let Some(default) = &option.default {
            members.entry(option.name).or_insert(serde_json::value::to_raw_value(default)?);
        }
    }
    let mut context = Context::default();
    (context.role, context.plugin, context.parallelism) = (role, spec.name, 1);
    context.options = serde_json::value::to_raw_value(&members)?;
    context.inputs = inputs.iter().map(|input| input.table.clone()).collect();
    context.job.tolerate = TOLERATED.get();
    glue::set_context(context.clone());
    Ok(context)
}

fn outcome(tables: Vec<Table>, batches: Vec<Batch>) -> Outcome {
    Outcome { tables, batches, reports: native::REPORTS.take() }
}
