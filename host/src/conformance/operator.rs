//! The checks of a transform or sink.

use std::time::{Duration, Instant};

use rtunnel_contract::{Batch, Role};
use rtunnel_job::Problem;

use super::rows::{self, Transcript};
use super::{Finding, Growth, Verdict};
use crate::plan::Stage;
use crate::stage::{Barrier, BarrierKind, Committer, Operator, Snapshot, cut};

const MEASURED_BYTES: usize = 16 << 20;
const MEASURING_TIME: Duration = Duration::from_secs(5);
const BATCHES_BETWEEN_CHECKPOINTS: usize = 4;

/// One instance, with the committer if it is a sink's.
struct Run<'a> {
    stage: &'a Stage,
    committer: Option<Committer<'a>>,
    operator: Box<dyn Operator + 'a>,
    checkpoint: u64,
    output: Transcript,
}

impl<'a> Run<'a> {
    /// With what a checkpoint has stored, it does what a continued job does: that commit is made again.
    fn open(stage: &'a Stage, stored: Option<&Snapshot>) -> Result<Self, Problem> {
        let mut context = stage.context.clone();
        context.parallelism = 1;
        let is_sink = stage.role() == Role::Sink;
        let mut committer =
            is_sink.then(|| Committer::open(stage, stage.plan.exactly_once)).transpose()?;
        if let Some(committer) = &mut committer {
            committer.begin(stored.is_some())?;
            stored.map_or(Ok(()), |stored| committer.commit(1, stored.commit.clone(), false))?;
        }
        let states = stored.iter().flat_map(|stored| &stored.state).map(|state| state.to_vec());
        let mut operator = stage.operator()?;
        operator.open(&context, &states.collect::<Vec<_>>())?;
        let (checkpoint, output) = (stored.is_some().into(), Transcript::default());
        Ok(Self { stage, committer, operator, checkpoint, output })
    }

    fn feed<'b>(&mut self, batches: impl IntoIterator<Item = &'b Batch>) -> Result<(), Problem> {
        let most = self.stage.plan.max_batch_rows.map_or(usize::MAX, |rows| rows as usize);
        let mut pieces = batches.into_iter().flat_map(|batch| cut(batch.clone(), most));
        pieces.try_for_each(|piece| self.operator.process(piece, &mut self.output))?;
        // Nobody reads what a sink prints.
        self.stage.access.services.held_output.iter().for_each(|held| _ = held.take());
        Ok(())
    }

    fn pass(&mut self, kind: BarrierKind) -> Result<Snapshot, Problem> {
        self.checkpoint += 1;
        let (checkpoint, last) = (self.checkpoint, kind == BarrierKind::Last);
        let snapshot = self.operator.snapshot(Barrier { checkpoint, kind }, &mut self.output)?;
        if let Some(committer) = &mut self.committer {
            committer.commit(checkpoint, snapshot.commit.clone(), last)?;
        }
        Ok(snapshot)
    }

    /// The host checks here that every row is accounted for.
    fn end(mut self) -> Result<Transcript, Problem> {
        self.operator.end_input(&mut self.output)?;
        self.pass(BarrierKind::Last)?;
        Ok(self.output)
    }
}

fn run_through<'b>(
    stage: &Stage,
    input: impl IntoIterator<Item = &'b Batch>,
) -> Result<Transcript, Problem> {
    let mut run = Run::open(stage, None)?;
    run.feed(input)?;
    run.end()
}

pub fn empty_input(stage: &Stage) -> Finding {
    let mut run = Run::open(stage, None)?;
    run.pass(BarrierKind::Periodic)?;
    run.end().map(|_| Verdict::Passed)
}

pub fn rows(stage: &Stage, samples: &[Batch]) -> Finding {
    if samples.is_empty() {
        return Err(Problem::new(
            "the job gives it no rows, so little can be checked; give it some input",
        ));
    }
    run_through(stage, samples).map(|_| Verdict::Passed)
}

/// A row that it cannot take must be rejected, so that the job's `error_limit` decides.
pub fn bad_rows(stage: &Stage, samples: &[Batch]) -> Finding {
    let mut run = Run::open(stage, None)?;
    for sample in samples {
        for (oddity, row) in rows::odd_rows(sample, &stage.context.inputs[sample.table]) {
            run.feed([&row]).and_then(|()| run.pass(BarrierKind::Periodic)).map_err(|problem| {
                Problem::new(format!(
                    "it must take or reject a row in which {oddity}, but: {}",
                    problem.message
                ))
            })?;
        }
    }
    run.end().map(|_| Verdict::Passed)
}

pub fn resuming(stage: &Stage, samples: &[Batch]) -> Finding {
    let twice = || samples.iter().chain(samples);
    let expected = run_through(stage, twice())?;
    let is_repeatable = run_through(stage, twice())? == expected;
    let mut first = Run::open(stage, None)?;
    first.feed(samples)?;
    let stored = first.pass(BarrierKind::Periodic)?;
    let continued = || {
        let mut second = Run { output: first.output, ..Run::open(stage, Some(&stored))? };
        second.feed(samples)?;
        second.end()
    };
    let when = "continued from a checkpoint, whose commit is made again";
    let transcript =
        continued().map_err(|problem| Problem::new(format!("{when}: {}", problem.message)))?;
    transcript.compare(&expected, is_repeatable, "continued from a checkpoint")?;
    Ok(Verdict::Passed)
}

pub fn limits(stage: &Stage, samples: &[Batch]) -> Finding {
    let (mut growth, began) = (Growth::watch(stage), Instant::now());
    let full: Vec<Batch> = samples.iter().map(rows::filled).collect();
    let mut run = Run::open(stage, None)?;
    for batch in full.iter().cycle() {
        if growth.bytes > MEASURED_BYTES || began.elapsed() > MEASURING_TIME {
            break;
        }
        run.feed([batch])?;
        run.output.0.clear();
        growth.note(batch.byte_size());
        if growth.batches.is_multiple_of(BATCHES_BETWEEN_CHECKPOINTS) {
            run.pass(BarrierKind::Periodic)?;
        }
    }
    run.end()?;
    growth.judge()
}
