//! Runs one task's share of a batch job, for an engine that divides a job into tasks.
//!
//! The threads are those of the built-in engine. Another process has enumerated the splits, and
//! will judge the whole job and make its commits. So no reader ever acknowledges its input.

use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender, unbounded};
use rtunnel_contract::Role;
use rtunnel_job::diagnostics::Problem;

use super::control::{Control, Event};
use super::reader::{Command, Readers};
use super::source::{Dealer, SharedSource};
use super::{Place, start_stages};
use crate::engine::{Outcome, Signals, wake_politely};
use crate::plan::Plan;
use crate::plugin::Runtime;
use crate::stage::{Barrier, BarrierKind, Throttle};
use crate::state::{Blob, StageState};

/// Takes a sink's position, one of its commits, and whether that is its writer's last.
pub type HandOver<'a> = &'a mut dyn FnMut(usize, Blob, bool) -> Result<(), Problem>;

/// The plan must have been prepared.
pub fn run(
    plan: &Plan,
    runtime: &Arc<Runtime>,
    signals: &Signals,
    place: Place,
    dealer: Arc<dyn Dealer>,
    hand_over: HandOver,
) -> Outcome {
    wake_politely();
    let (control, events) = Control::new(plan, runtime, signals);
    let sources = plan.stages.iter().enumerate().filter(|(_, stage)| stage.role() == Role::Source);
    let dealt = |(position, stage)| SharedSource::dealt(stage, position, place, dealer.clone());
    let readers = Readers {
        sources: sources.map(dealt).collect(),
        job_throttle: Throttle::shared(plan.settings.job_rate.divided(place.tasks)),
        await_checkpoint: false,
    };
    let completed = std::thread::scope(|scope| {
        let mut barriers = Barriers {
            control: &control,
            events,
            readers: Vec::new(),
            instances: plan.stages.iter().map(|stage| place.subtasks(stage).len()).sum(),
            exhausted_readers: 0,
            is_full: false,
            checkpoint: 0,
        };
        control.attempt(|| {
            let fresh = vec![StageState::default(); plan.stages.len()];
            let mut add_reader = |_| barriers.add_reader();
            start_stages(scope, &control, &readers, place, &fresh, &mut add_reader)?;
            barriers.run(hand_over)
        })
    });
    control.outcome(completed == Some(true))
}

/// Sends barriers only to take commits from the writers. The readers end once it is dropped.
struct Barriers<'a> {
    control: &'a Control<'a>,
    events: Receiver<Event>,
    readers: Vec<Sender<Command>>,
    instances: usize,
    exhausted_readers: usize,
    /// Some reader waits for the next barrier, since an exactly-once writer holds what it has sent.
    is_full: bool,
    checkpoint: u64,
}

impl Barriers<'_> {
    fn add_reader(&mut self) -> Receiver<Command> {
        let (sender, receiver) = unbounded();
        self.readers.push(sender);
        receiver
    }

    /// Whether the task ran to its end.
    fn run(&mut self, hand_over: HandOver) -> Result<bool, Problem> {
        while self.exhausted_readers < self.readers.len() && !self.control.is_stopping() {
            self.hear();
            if std::mem::take(&mut self.is_full) {
                self.pass(BarrierKind::Periodic, hand_over)?;
            }
        }
        // The last commits of all tasks are made in one call, so they should hold no rows.
        if self.control.plan.stages.iter().any(|stage| stage.plan.exactly_once) {
            self.pass(BarrierKind::Periodic, hand_over)?;
        }
        self.pass(BarrierKind::Last, hand_over)?;
        self.control.plan.services.bad_rows.before_commit(None)?;
        Ok(!self.control.is_stopping())
    }

    /// Takes in one event. If an instance has reached the barrier, gives its stage and commits.
    fn hear(&mut self) -> Option<(usize, Vec<Blob>)> {
        match self.events.recv().ok()? {
            Event::Stopping => {}
            Event::Full { checkpoint } => self.is_full |= checkpoint == self.checkpoint,
            Event::Exhausted { .. } => self.exhausted_readers += 1,
            Event::Reached(task, state) => return Some((task.stage, state.commits)),
        }
        None
    }

    fn pass(&mut self, kind: BarrierKind, hand_over: HandOver) -> Result<(), Problem> {
        if self.control.is_stopping() {
            return Ok(());
        }
        self.checkpoint += 1;
        let (barrier, mut awaited) =
            (Barrier { checkpoint: self.checkpoint, kind }, self.instances);
        // A reader that is gone has failed, and said so.
        self.readers.iter().for_each(|reader| _ = reader.send(Command::Barrier(barrier)));
        while awaited > 0 && !self.control.is_stopping() {
            let Some((stage, commits)) = self.hear() else { continue };
            awaited -= 1;
            for commit in commits {
                hand_over(stage, commit, kind == BarrierKind::Last)?;
            }
        }
        Ok(())
    }
}
