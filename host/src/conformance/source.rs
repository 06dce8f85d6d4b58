//! The checks of a source.

use std::time::{Duration, Instant};

use rtunnel_contract::{Batch, Context};
use rtunnel_job::{Problem, Rate};

use super::rows::Transcript;
use super::{Finding, Growth, Verdict};
use crate::plan::Stage;
use crate::plugin::Assignment;
use crate::stage::{Enumerator, NAP, Reader, Step, Throttle};
use crate::state::Blob;

/// Enough to show a fault, without reading all of a large input.
const COMPARED_ROWS: usize = 20_000;
const MEASURED_BYTES: usize = 32 << 20;
const MEASURING_TIME: Duration = Duration::from_secs(5);
const MAX_BATCH_BYTES: usize = 16 << 20;
/// How long a source that ends may give nothing, and one that does not is waited for.
const PATIENCE: Duration = Duration::from_secs(10);
const QUIET_STREAM: Duration = Duration::from_secs(2);

/// An enumerator and its one reader.
struct Run<'a> {
    stage: &'a Stage,
    /// None for a reader that gets no split.
    enumerator: Option<Enumerator>,
    reader: Reader<'a>,
}

fn context(stage: &Stage) -> Context {
    let mut context = stage.context.clone();
    context.parallelism = 1;
    context
}

impl<'a> Run<'a> {
    fn without_splits(stage: &'a Stage) -> Result<Self, Problem> {
        let (rate, context) = (Rate::default(), context(stage));
        let reader = Reader::open(stage, &context, rate, Throttle::shared(rate))?;
        Ok(Self { stage, enumerator: None, reader })
    }

    fn open(stage: &'a Stage, saved: Option<&Blob>) -> Result<Self, Problem> {
        let (mut enumerator, began) =
            (Enumerator::open(stage, &context(stage), saved)?, Instant::now());
        while !enumerator.survey()? {
            if began.elapsed() > 6 * PATIENCE {
                return Err(Problem::new("its survey has not ended in a minute"));
            }
        }
        Ok(Self { enumerator: Some(enumerator), ..Self::without_splits(stage)? })
    }

    /// None at the end, or once a stream is quiet.
    fn next_batch(&mut self) -> Result<Option<Batch>, Problem> {
        let began = Instant::now();
        while !self.reader.done {
            let enumerator = self.enumerator.as_mut();
            let next_split = || enumerator.map_or(Ok(Assignment::Exhausted), |it| it.next_split(0));
            match self.reader.read(next_split, &mut Transcript::default())? {
                Step::Rows(batch) if !batch.is_empty() => return Ok(Some(batch)),
                Step::Idle(pause) => std::thread::sleep(pause.min(NAP)),
                _ => {}
            }
            if self.stage.plan.unbounded && began.elapsed() > QUIET_STREAM {
                break;
            } else if began.elapsed() > PATIENCE {
                return Err(Problem::new(format!(
                    "it has given no row and not ended in {PATIENCE:?}; return `done`, or plan it as `unbounded`"
                )));
            }
        }
        Ok(None)
    }

    fn read(&mut self, batches: usize, transcript: &mut Transcript) -> Result<(), Problem> {
        for _ in 0..batches {
            let wanted = transcript.0.len() < COMPARED_ROWS;
            let Some(batch) = wanted.then(|| self.next_batch()).transpose()?.flatten() else {
                break;
            };
            transcript.add(&batch);
        }
        transcript.0.truncate(COMPARED_ROWS);
        Ok(())
    }

    /// Nothing is acknowledged, so each run finds the same input.
    fn end(mut self) -> Result<(), Problem> {
        self.reader.abort()?;
        self.reader.close()
    }
}

fn read_all(stage: &Stage) -> Result<Transcript, Problem> {
    let (mut run, mut transcript) = (Run::open(stage, None)?, Transcript::default());
    run.read(usize::MAX, &mut transcript)?;
    run.end().map(|()| transcript)
}

/// With more readers than splits, some get none.
pub fn empty_input(stage: &Stage) -> Finding {
    let mut run = Run::without_splits(stage)?;
    if run.next_batch()?.is_some() {
        return Err(Problem::new(
            "a reader that got no split gave rows, so parallel readers would double them",
        ));
    }
    run.end().map(|()| Verdict::Passed)
}

pub fn rows(stage: &Stage) -> Finding {
    match read_all(stage)?.0.is_empty() {
        true => Err(Problem::new("it gives no rows, so little can be checked; give it some input")),
        false => Ok(Verdict::Passed),
    }
}

pub fn resuming(stage: &Stage) -> Finding {
    if !stage.plan.resumable {
        return Ok(Verdict::Inapplicable(
            "its plan is not `resumable`, so a killed job starts over",
        ));
    }
    let expected = read_all(stage)?;
    let is_repeatable = read_all(stage)? == expected;
    for batches in [0, 1, 2, 5] {
        let (mut first, mut transcript) = (Run::open(stage, None)?, Transcript::default());
        first.read(batches, &mut transcript)?;
        let when = format!("continued from a checkpoint after {} rows", transcript.0.len());
        let saved = first.enumerator.as_mut().map(|it| it.snapshot(1)).transpose()?.flatten();
        let splits = first.reader.snapshot(1)?;
        first.end()?;
        let mut second = Run::open(stage, saved.as_ref())?;
        second.reader.queued.extend(splits);
        second.read(usize::MAX, &mut transcript)?;
        second.end()?;
        transcript.compare(&expected, is_repeatable, &when)?;
    }
    Ok(Verdict::Passed)
}

pub fn limits(stage: &Stage) -> Finding {
    let (mut growth, began) = (Growth::watch(stage), Instant::now());
    let mut run = Run::open(stage, None)?;
    while growth.bytes < MEASURED_BYTES
        && began.elapsed() < MEASURING_TIME
        && let Some(batch) = run.next_batch()?
    {
        if batch.byte_size() > MAX_BATCH_BYTES && batch.len() > 1 {
            return Err(Problem::new(format!(
                "it gave {} MB in one batch; send a batch once it `is_full`",
                batch.byte_size() >> 20
            )));
        }
        growth.note(batch.byte_size());
    }
    run.end()?;
    growth.judge()
}
