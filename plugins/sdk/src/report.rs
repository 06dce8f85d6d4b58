//! Logs, warnings, counts, tolerated losses and bad rows.

use std::collections::BTreeMap;

use crate::formats::{Loss, Losses, quote};
use crate::glue::bindings::rtunnel::plugin::report::{Level, RawInput, Rejected, Warning};
use crate::glue::{self, host, types};
use crate::{Batch, Fault, Result, Row, Tolerance};

/// Shown with `-vv`.
pub fn debug(message: &str) {
    host::log(Level::Debug, message);
}

/// Shown with `-v`.
pub fn info(message: &str) {
    host::log(Level::Info, message);
}

/// Points out a probable mistake that loses nothing, at the line of the option that `warning` blames.
/// Pass the result on: under `--strict` it is a fault.
pub fn warn(warning: Fault) -> Result<()> {
    let warning = Warning {
        message: warning.message,
        option_path: warning.option_path,
        count: 0,
        example: None,
    };
    host::warn(&warning).map_err(types::Fault::into_fault)
}

/// Counts rows of an input table that have safely reached their destination.
pub fn accepted(table: usize, rows: usize) {
    count(table, "accepted", rows);
}

/// Counts rows of an input table that were dropped on purpose.
pub fn filtered(table: usize, rows: usize) {
    count(table, "filtered", rows);
}

/// Adds to all that a source has to read for a table, in keys, bytes or any other unit.
/// With [`work_done`], it gives the user the time left.
pub fn work(table: usize, amount: u64) {
    host::count(table as u32, "work", amount);
}

pub fn work_done(table: usize, amount: u64) {
    host::count(table as u32, "work done", amount);
}

/// Adds to a figure in the job's summary, such as `keys scanned`. `table` is a position among the
/// inputs, or for a source among its outputs.
pub fn count(table: usize, counter: &str, amount: usize) {
    host::count(table as u32, counter, amount as u64);
}

/// From a reader of tables that have a `capture`: the rows that it has returned hold all that the
/// tables had, and only changes follow. Say it again when the job is continued.
pub fn end_snapshot() {
    host::end_snapshot();
}

/// For a writer: it has been given all such rows, of all its inputs. It is flushed as soon as that is so.
pub fn has_snapshot_ended() -> bool {
    host::has_snapshot_ended()
}

/// Chooses the wording of a remedy by how the user gave the job.
pub fn remedy(in_job_file: &'static str, on_command_line: &'static str) -> &'static str {
    if is_command_line() { on_command_line } else { in_job_file }
}

/// Whether a command such as `import` wrote the job, so that its user knows flags and not options.
pub fn is_command_line() -> bool {
    glue::context().job.command_line
}

/// Says what a panic would mean from now on, for a library that panics on damaged input.
/// WebAssembly cannot catch one.
pub fn explain_panics(cause: String) {
    glue::PANIC_CAUSE.set(Some(cause));
}

/// Whether the job accepts this loss. If it does not, fail with [`Tolerance::refusal`].
pub fn tolerates(loss: Tolerance) -> bool {
    glue::context().job.tolerate.contains(loss)
}

/// Counts losses that the job accepts, for its summary.
pub fn tolerated(loss: Tolerance, amount: u64) {
    host::count(0, &loss.counter(), amount);
}

/// Counts one loss if the job accepts it. Otherwise the result is the `fault`, whose message should
/// end in the remedy that loses nothing.
pub fn tolerate(loss: Tolerance, fault: impl FnOnce() -> Fault) -> Result<()> {
    if !tolerates(loss) {
        return Err(loss.refusal(fault()));
    }
    tolerated(loss, 1);
    Ok(())
}

/// For the formats to convert values with, as this job allows. A [`Tally`] counts what they lose.
pub fn losses() -> Losses {
    Losses::new(glue::context().job.tolerate)
}

/// Gives up on a row, as this stage received it. Pass the result on: it is a fault unless the
/// job tolerates bad rows.
pub fn reject(row: Row, reason: &str) -> Result<()> {
    reject_batch(row.batch().take(&[row.index()]), reason)
}

/// As [`reject`], for all the rows of a batch.
pub fn reject_batch(batch: Batch, reason: &str) -> Result<()> {
    host::reject(&Rejected::Rows(glue::flatten_own(batch)?), reason)
        .map_err(types::Fault::into_fault)
}

/// As [`reject`], for input that never became a row. `origin` is its key or line.
pub fn reject_raw(table: usize, origin: &[u8], data: &[u8], reason: &str) -> Result<()> {
    let input = RawInput { table: table as u32, origin: origin.into(), data: data.into() };
    host::reject(&Rejected::Raw(input), reason).map_err(types::Fault::into_fault)
}

/// Counts warnings about values, to report each once with an example, and tolerated losses.
#[derive(Debug, Default)]
pub struct Tally {
    warnings: BTreeMap<String, (u64, String)>,
    losses: BTreeMap<Loss, (u64, String)>,
}

impl Tally {
    /// `origin` is the key or line concerned.
    pub fn note(&mut self, message: impl Into<String>, origin: &[u8]) {
        self.warnings.entry(message.into()).or_insert_with(|| (0, example(origin))).0 += 1;
    }

    /// Drains what a format noted while converting one row.
    #[inline]
    pub fn note_losses(&mut self, losses: &mut Losses, origin: &[u8]) {
        if !losses.is_empty() {
            for loss in losses.drain() {
                self.losses.entry(loss).or_insert_with(|| (0, example(origin))).0 += 1;
            }
        }
    }

    /// Call this before the rows are sent on, and pass the result on, so that `--strict` stops them.
    pub fn flush(&mut self) -> Result<()> {
        for (loss, (count, example)) in std::mem::take(&mut self.losses) {
            tolerated(loss.kind.tolerance(), count);
            info(&format!("tolerated, for example at {example}: {loss}"));
        }
        for (message, (count, example)) in std::mem::take(&mut self.warnings) {
            let warning =
                Warning { message, option_path: Vec::new(), count, example: Some(example) };
            host::warn(&warning).map_err(types::Fault::into_fault)?;
        }
        Ok(())
    }
}

fn example(origin: &[u8]) -> String {
    if origin.is_empty() { "a row of no origin".into() } else { quote(origin) }
}
