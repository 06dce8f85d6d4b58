//! One instance of a transform, or one writer of a sink.

use std::collections::BTreeSet;
use std::time::Instant;

use rtunnel_contract::{Role, fault};
use rtunnel_job::diagnostics::Problem;

use super::bundle::EngineTerms;
use super::context::connect;
use super::frame::{Frame, request};
use super::record::{self, Content, Record, Sender};
use super::saved::{self, OperatorState};
use super::tally::Tally;
use super::{Task, WorkerContext, unexpected};
use crate::capability::was_exactly_once;
use crate::plan::Stage;
use crate::stage::{Barrier, BarrierKind, Operator};
use crate::state::{Blob, batch};

pub struct OperatorTask<'a> {
    worker: &'a WorkerContext,
    stage: &'a Stage,
    operator: Box<dyn Operator + 'a>,
    /// The states to open the plugin with. A writer waits with that for its first rows, since only
    /// those show that the sink has begun.
    unopened: Option<Vec<Vec<u8>>>,
    /// The plugin's, as of the last barrier.
    state: Option<Blob>,
    checkpoint: u64,
    ended: bool,
    upstream: Tally,
    /// The stages before it whose snapshots have ended. Each of those has one instance.
    snapshots: BTreeSet<usize>,
}

/// For an instance that the engine has started again.
pub fn refuse_restart(stage: &Stage, worker: &WorkerContext) -> Result<(), Problem> {
    if !stage.doubles_replayed_rows() || stage.allow_duplicates {
        return Ok(());
    }
    let EngineTerms { name, exactly_once_condition, .. } = &worker.bundle.engine;
    Err(stage.problem(fault!(
        "{name} has restarted it, and it appends, so going on would double rows; set allow_duplicates = true if that will do. \
         A Redis sink is exactly once {exactly_once_condition}"
    )))
}

/// Refuses to go on where a sink may have appended rows that it is about to be given again.
fn refuse_doubles(
    stage: &Stage,
    restored: &[OperatorState],
    worker: &WorkerContext,
) -> Result<(), Problem> {
    if !stage.plan.appends || stage.allow_duplicates {
        return Ok(());
    }
    let stop_command = &worker.bundle.engine.stop_command;
    // A coordinator that takes over counts the attempts anew.
    let restarted = worker.task.attempt > 0
        || restored.iter().any(|state| state.submission == worker.bundle.submission);
    if restarted {
        refuse_restart(stage, worker)?;
    }
    // Only a sink whose capabilities save a state can have become exactly once since.
    let wrote_directly = |state: &OperatorState| {
        !state.ended && !state.saved_state.is_empty() && !was_exactly_once(&state.saved_state)
    };
    if worker.task.ran_on && (!stage.plan.exactly_once || restored.iter().any(wrote_directly)) {
        return Err(stage.problem(fault!(
            "it appends, and the job ran on after this checkpoint or savepoint, so going on from there could double rows; \
             restore a savepoint of `{stop_command}`, or set allow_duplicates = true"
        )));
    }
    Ok(())
}

impl<'a> OperatorTask<'a> {
    pub fn open(
        worker: &'a WorkerContext,
        request: &Frame,
        reply: &mut Frame,
    ) -> Result<Self, Problem> {
        let stage = worker.own_stage(worker.task.job_id)?;
        let restored: Vec<OperatorState> = saved::all(request)?;
        refuse_doubles(stage, &restored, worker)?;
        worker.services.bad_rows.open_file()?;
        connect(stage, restored.first().map_or(&[], |state| &state.saved_state))?;
        stage.lifecycle().begin(stage.plan.exactly_once);
        let states: Vec<_> =
            restored.iter().filter_map(|saved| saved.state.as_deref().cloned()).collect();
        let opens_now = stage.role() != Role::Sink || !states.is_empty();
        let mut task = Self {
            worker,
            stage,
            operator: stage.operator()?,
            unopened: Some(states),
            state: None,
            checkpoint: restored.iter().map(|state| state.checkpoint).max().unwrap_or(0),
            ended: !restored.is_empty() && restored.iter().all(|state| state.ended),
            upstream: Tally::default(),
            snapshots: BTreeSet::new(),
        };
        if opens_now {
            task.open_plugin()?;
        }
        task.set_timer(reply);
        Ok(task)
    }

    fn open_plugin(&mut self) -> Result<(), Problem> {
        self.unopened
            .take()
            .map_or(Ok(()), |states| self.operator.open(&self.stage.context, &states))
    }

    fn timer(&self) -> Option<Instant> {
        self.operator.timer().filter(|_| !self.ended)
    }

    fn set_timer(&self, reply: &mut Frame) {
        let left = self.timer().map(|due| due.saturating_duration_since(Instant::now()));
        reply.number = left.map_or(-1, |left| left.as_millis() as i64);
    }

    fn take(&mut self, record: &Record, sender: &mut Sender) -> Result<(), Problem> {
        let (worker, stage) = (self.worker, self.stage);
        if record.content == Content::Tally {
            if worker.bundle.carries_counts(worker.task.stage, record.stage) {
                self.upstream.add(record.tally()?);
            }
            return Ok(());
        } else if record.content == Content::EndOfSnapshot {
            self.snapshots.insert(record.stage);
            if !stage.inputs.iter().all(|input| self.snapshots.contains(&input.stage)) {
                return Ok(());
            }
            self.open_plugin()?;
            return self.operator.end_snapshot(sender);
        }
        let from = (record.stage, record.content == Content::RejectedRows);
        let Some(input) = stage.inputs.iter().find(|input| (input.stage, input.rejects) == from)
        else {
            return Ok(());
        };
        let tables: Vec<_> =
            input.tables.iter().map(|&table| stage.context.inputs[table].clone()).collect();
        let batch = batch::decode(record.bytes, &tables).map_err(|fault| stage.problem(fault))?;
        let mut pieces = stage.receive(input, batch)?;
        self.ended = false;
        self.open_plugin()?;
        pieces.try_for_each(|piece| self.operator.process(piece, sender))
    }

    /// Sends on whatever must go ahead of a barrier or of the end.
    fn settle(&mut self, last: bool, sender: &mut Sender) -> Result<(), Problem> {
        if last {
            self.open_plugin()?;
            self.operator.end_input(sender)?;
        }
        if self.unopened.is_none() {
            let kind = if last { BarrierKind::Last } else { BarrierKind::Periodic };
            let snapshot =
                self.operator.snapshot(Barrier { checkpoint: self.checkpoint, kind }, sender)?;
            snapshot.commit.iter().try_for_each(|commit| sender.bytes(Content::Commit, commit))?;
            self.state = snapshot.state;
        }
        self.ended = last;
        self.worker.services.bad_rows.before_commit(None)
    }
}

impl Task for OperatorTask<'_> {
    fn answer(&mut self, request: &Frame, reply: &mut Frame) -> Result<(), Problem> {
        let mut sender = Sender { stage: self.stage, worker: self.worker, reply };
        match request.code {
            request::TAKE => record::all(request)?
                .iter()
                .try_for_each(|record| self.take(record, &mut sender))?,
            request::WORK if self.timer().is_none() => {}
            request::WORK => self.operator.on_timer(&mut sender)?,
            request::BARRIER | request::END if self.ended => {}
            request::BARRIER | request::END => {
                self.checkpoint = (self.checkpoint + 1).max(request.number as u64);
                self.settle(request.code == request::END, &mut sender)?;
            }
            request::SNAPSHOT => {
                let state = OperatorState {
                    submission: self.worker.bundle.submission,
                    checkpoint: self.checkpoint,
                    ended: self.ended,
                    state: self.state.clone(),
                    saved_state: self.stage.lifecycle().snapshot()?.into(),
                };
                return saved::add(reply, &state, self.worker);
            }
            request::COMPLETE => return Ok(()),
            _ => return Err(unexpected(request)),
        }
        // A writer's counts gather until a barrier, and the engine's metrics are no older than the timer.
        if request.code != request::TAKE || self.stage.role() != Role::Sink {
            sender.tally(std::mem::take(&mut self.upstream))?;
        }
        self.set_timer(reply);
        Ok(())
    }

    fn close(&mut self) -> Result<(), Problem> {
        if self.unopened.is_none() && !self.ended { self.operator.abort() } else { Ok(()) }
    }
}
