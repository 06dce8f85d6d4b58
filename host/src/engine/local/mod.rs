//! The built-in engine, which runs a plan in this process.
//!
//! Each `reader` and `operator` has a thread of its own, joined to the next by bounded queues
//! (`flow`), so reading, computing and writing overlap. A source's readers share its `source`.
//! The `coordinator` sends barriers through those queues as the `schedule` says, and gathers each
//! `checkpoint`, which the `committers` store and commit. `control` is how all of them stop.
//! `chain` runs the same threads on one task's share of a job.

pub mod chain;
mod checkpoint;
mod committers;
mod control;
mod coordinator;
mod flow;
mod operator;
mod reader;
mod schedule;
mod source;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::Scope;

use committers::Committers;
use control::{Control, Event, Task};
use coordinator::Coordinator;
use crossbeam_channel::Receiver;
use reader::{Command, Readers};
use rtunnel_contract::Role;
use rtunnel_job::diagnostics::Problem;
pub use schedule::STREAMING_INTERVAL;
pub use source::Dealer;
use source::SharedSource;

use super::{Outcome, Signals, prepare, wake_politely};
use crate::plan::{Plan, PlanError, Stage};
use crate::plugin::Runtime;
use crate::stage::Throttle;
use crate::state::{Progress, StageState, StateFolder};

/// Which of a job's tasks this process is. Instance n of a stage runs in task n modulo their number.
#[derive(Clone, Copy)]
pub struct Place {
    pub task: usize,
    pub tasks: usize,
}

impl Place {
    const ALONE: Self = Self { task: 0, tasks: 1 };

    pub fn subtasks(self, stage: &Stage) -> impl ExactSizeIterator<Item = usize> + use<> {
        (self.task..stage.context.parallelism).step_by(self.tasks)
    }
}

/// With a folder, continues from its checkpoint and stores the next ones there.
pub fn run(
    plan: &Plan,
    runtime: &Arc<Runtime>,
    signals: &Signals,
    folder: Option<&mut StateFolder>,
) -> Outcome {
    wake_politely();
    let mut saved = folder.as_ref().map(|folder| folder.stages().to_vec()).unwrap_or_default();
    saved.resize_with(plan.stages.len(), StageState::default);
    let progress = folder.as_ref().map(|folder| folder.progress()).unwrap_or_default();
    let replays =
        folder.as_ref().is_some_and(|folder| folder.is_saved()) && progress == Progress::Committing;
    plan.services.replays.store(replays, Ordering::Relaxed);
    match prepare(plan, &saved) {
        Err(PlanError::Rejected(problem)) => return Outcome::Rejected(problem),
        Err(PlanError::Failed(problem)) => return Outcome::Failed(problem),
        Ok(()) => {}
    }
    let (control, events) = Control::new(plan, runtime, signals);
    let completed = control.attempt(|| {
        let mut committers = Committers::new(&control, folder);
        if matches!(progress, Progress::Ending | Progress::Unmarking) {
            committers.begin()?;
        } else if !move_rows(&control, &saved, &mut committers, events) {
            return Ok(false);
        }
        committers.close(Progress::finished_now(), true)?;
        plan.stages.iter().for_each(|stage| stage.lifecycle().finish());
        Ok(true)
    });
    control.outcome(completed == Some(true))
}

/// Whether the job ran to its end.
fn move_rows<'job>(
    control: &'job Control<'job>,
    saved: &[StageState],
    committers: &mut Committers<'job>,
    events: Receiver<Event>,
) -> bool {
    let Some(sources) = survey(control, saved) else { return false };
    let job_throttle = Throttle::shared(control.plan.settings.job_rate);
    let mut readers = Readers { sources, job_throttle, await_checkpoint: false };
    readers.await_checkpoint =
        control.plan.stores_checkpoints() && committers.stored() == 0 && readers.allow_checkpoint();
    let begun = control.attempt(|| committers.begin());
    std::thread::scope(|scope| {
        let mut coordinator = Coordinator::new(control, &readers, committers, events);
        let completed = begun.and_then(|()| {
            control.attempt(|| {
                let mut add_reader = |source| coordinator.add_reader(source);
                start_stages(scope, control, &readers, Place::ALONE, saved, &mut add_reader)?;
                coordinator.run()
            })
        });
        coordinator.end();
        completed == Some(true)
    })
}

/// Has all sources look over their input, side by side. None if the job stopped meanwhile.
fn survey<'job>(control: &Control<'job>, saved: &[StageState]) -> Option<Vec<SharedSource<'job>>> {
    std::thread::scope(|scope| {
        let is_source = |&position: &usize| control.plan.stages[position].role() == Role::Source;
        let survey = |position: usize| {
            scope.spawn(move || {
                control.attempt(|| SharedSource::survey(position, &saved[position], control))
            })
        };
        let surveys: Vec<_> = (0..saved.len()).filter(is_source).map(survey).collect();
        let surveyed: Vec<_> = surveys.into_iter().map(|survey| survey.join().ok()?).collect();
        surveyed.into_iter().collect::<Option<_>>().filter(|_| !control.is_stopping())
    })
}

/// `add_reader` takes a source's position, and gives the commands for one of its readers.
fn start_stages<'scope>(
    scope: &'scope Scope<'scope, '_>,
    control: &'scope Control,
    readers: &'scope Readers,
    place: Place,
    saved: &[StageState],
    add_reader: &mut dyn FnMut(usize) -> Receiver<Command>,
) -> Result<(), Problem> {
    let stages = &control.plan.stages;
    for (position, (stage, ends)) in stages.iter().zip(flow::connect(stages, place)).enumerate() {
        for (subtask, (inlet, outlet)) in place.subtasks(stage).zip(ends) {
            let task = Task { stage: position, subtask };
            let state = saved[position].for_instance(subtask, stage.context.parallelism);
            let commands = (stage.role() == Role::Source).then(|| add_reader(position));
            let work = move || match commands {
                Some(commands) => reader::run(task, state, control, readers, commands, outlet),
                None => operator::run(task, &state, control, inlet, outlet),
            };
            crate::sandbox::process::check_address_space().map_err(Problem::new)?;
            let thread = std::thread::Builder::new().name(stage.role().to_string());
            thread.spawn_scoped(scope, work).map_err(|error| {
                Problem::new(format!(
                    "cannot start a thread for {}: {error}; lower `parallelism`",
                    stage.access.label
                ))
            })?;
        }
    }
    Ok(())
}
