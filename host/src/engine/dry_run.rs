//! Takes rows through a plan that was made for a dry run, in one thread. It is the capabilities that
//! keep such a plan from writing.

use std::time::{Duration, Instant};

use rtunnel_contract::{Batch, Role};
use rtunnel_job::Rate;
use rtunnel_job::diagnostics::Problem;

use super::prepare;
use crate::capability;
use crate::plan::{Plan, PlanError, Stage};
use crate::plugin::Assignment;
use crate::stage::{
    Barrier, BarrierKind, Committer, Enumerator, Lane, Operator, Output, Reader, Step, Throttle,
    cut,
};
use crate::state::StageState;

/// How many rows of a table are read for a sample.
pub const SAMPLE_ROWS: usize = 10;
/// How many of a table's rows each stage keeps.
const KEPT_ROWS: usize = 1000;
/// How long a source may keep quiet, or go on with tables that have their rows.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Sample,
    Whole,
}

impl Extent {
    /// A sink that counts what it would change must see all the rows, if they ever end.
    pub fn needed_by(plan: &Plan) -> Self {
        let any = |is_so: fn(&Stage) -> bool| plan.stages.iter().any(is_so);
        if any(|stage| stage.plan.forecasts) && !any(|stage| stage.plan.unbounded) {
            Self::Whole
        } else {
            Self::Sample
        }
    }
}

/// What became of one stage.
#[derive(Default)]
pub struct StagePreview {
    /// The first rows of a source or transform.
    pub output: Vec<Batch>,
    /// What a sink would have done. None if it cannot be run without doing it.
    pub actions: Option<Vec<String>>,
}

/// What one call has put out.
#[derive(Default)]
struct Sent(Vec<(Lane, Batch)>);

impl Output for Sent {
    fn send(&mut self, lane: Lane, batch: Batch) -> Result<(), Problem> {
        self.0.push((lane, batch));
        Ok(())
    }

    /// A sample is no snapshot.
    fn end_snapshot(&mut self) -> Result<(), Problem> {
        Ok(())
    }
}

pub fn run(plan: &Plan, extent: Extent) -> Result<Vec<StagePreview>, PlanError> {
    prepare(plan, &vec![StageState::default(); plan.stages.len()])?;
    Flow::open(plan, extent).and_then(Flow::run).map_err(PlanError::Failed)
}

/// Each list has an entry for each stage.
struct Flow<'a> {
    stages: &'a [Stage],
    extent: Extent,
    operators: Vec<Option<Box<dyn Operator + 'a>>>,
    committers: Vec<Option<Committer<'a>>>,
    previews: Vec<StagePreview>,
}

fn can_skip_writes(sink: &Stage) -> bool {
    capability::ALL
        .into_iter()
        .all(|each| !sink.access.grants.has(each.name()) || each.can_skip_writes())
}

impl<'a> Flow<'a> {
    fn open(plan: &'a Plan, extent: Extent) -> Result<Self, Problem> {
        let (mut operators, mut committers) = (Vec::new(), Vec::new());
        for stage in &plan.stages {
            let is_written = stage.role() == Role::Sink && can_skip_writes(stage);
            let mut committer =
                is_written.then(|| Committer::open(stage, stage.plan.exactly_once)).transpose()?;
            committer.iter_mut().try_for_each(|committer| committer.begin(false))?;
            let mut operator = (is_written || stage.role() == Role::Transform)
                .then(|| stage.operator())
                .transpose()?;
            operator.iter_mut().try_for_each(|operator| operator.open(&stage.context, &[]))?;
            operators.push(operator);
            committers.push(committer);
        }
        let previews = plan.stages.iter().map(|_| StagePreview::default()).collect();
        Ok(Self { stages: &plan.stages, extent, operators, committers, previews })
    }

    /// By a stage's turn, those before it have given it all their rows.
    fn run(mut self) -> Result<Vec<StagePreview>, Problem> {
        for (position, stage) in self.stages.iter().enumerate() {
            let mut sent = Sent::default();
            match (&mut self.operators[position], &mut self.committers[position]) {
                (None, _) if stage.role() == Role::Source => self.read(position)?,
                (None, _) => {}
                (Some(transform), None) => transform.end_input(&mut sent)?,
                (Some(writer), Some(committer)) => {
                    let is_last = self.extent == Extent::Whole;
                    let kind = if is_last { BarrierKind::Last } else { BarrierKind::Periodic };
                    let snapshot = writer.snapshot(Barrier { checkpoint: 1, kind }, &mut sent)?;
                    committer.commit(1, snapshot.commit, is_last)?;
                    self.previews[position].actions = Some(stage.access.take_skipped_writes());
                }
            }
            self.pass_on(position, sent)?;
        }
        Ok(self.previews)
    }

    fn read(&mut self, position: usize) -> Result<(), Problem> {
        let stage = &self.stages[position];
        let mut context = stage.context.clone();
        context.parallelism = 1;
        let mut enumerator = Enumerator::open(stage, &context, None)?;
        while !enumerator.survey()? {}
        let mut reader =
            Reader::open(stage, &context, Rate::default(), Throttle::shared(Rate::default()))?;
        let is_sample = self.extent == Extent::Sample;
        let mut wanted =
            vec![if is_sample { SAMPLE_ROWS } else { usize::MAX }; context.outputs.len()];
        let mut deadline = Instant::now() + PATIENCE;
        while !reader.done && wanted.iter().any(|&rows| rows > 0) {
            // A source that is busy looking for its first rows is left to it.
            let mut may_be_left =
                stage.plan.unbounded || !self.previews[position].output.is_empty();
            let mut sent = Sent::default();
            match reader.read(|| enumerator.next_split(0), &mut sent)? {
                Step::Rows(batch) if wanted[batch.table] > 0 && !batch.is_empty() => {
                    let rows = wanted[batch.table].min(batch.len());
                    wanted[batch.table] -= rows;
                    stage.access.counts.update(batch.table, |counts| counts.rows += rows as u64);
                    sent.0.extend(cut(batch, rows).next().map(|piece| (Lane::Rows, piece)));
                    deadline = Instant::now() + PATIENCE;
                }
                Step::Idle(pause) if !pause.is_zero() => {
                    std::thread::sleep(if is_sample {
                        pause.min(deadline.saturating_duration_since(Instant::now()))
                    } else {
                        pause
                    });
                    may_be_left = true;
                }
                Step::Assigned(Assignment::Later) => may_be_left = true,
                _ => {}
            }
            self.pass_on(position, sent)?;
            if is_sample && may_be_left && Instant::now() >= deadline {
                break;
            }
        }
        reader.abort()
    }

    fn pass_on(&mut self, from: usize, sent: Sent) -> Result<(), Problem> {
        for (lane, batch) in sent.0 {
            for (position, stage) in self.stages.iter().enumerate() {
                for input in
                    stage.inputs.iter().filter(|input| input.stage == from && input.lane() == lane)
                {
                    for piece in stage.receive(input, batch.clone())? {
                        let mut sent = Sent::default();
                        if let Some(operator) = &mut self.operators[position] {
                            operator.process(piece, &mut sent)?;
                        }
                        self.pass_on(position, sent)?;
                    }
                }
            }
            let kept = &mut self.previews[from].output;
            let of_table = kept.iter().filter(|other| other.table == batch.table);
            if lane == Lane::Rows && of_table.map(Batch::len).sum::<usize>() < KEPT_ROWS {
                kept.push(batch);
            }
        }
        Ok(())
    }
}
