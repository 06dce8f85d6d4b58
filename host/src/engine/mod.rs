//! Runs a plan in this process.
//!
//! Each reader, transform and writer is an instance with a thread of its own, joined to the next
//! by bounded queues (`flow`), so reading, computing and writing overlap. The `coordinator` sends
//! barriers through those queues and has the sinks commit. `control` is how all of them stop.

mod control;
mod coordinator;
mod flow;
mod reader;
mod throttle;
mod transformer;
mod writer;

use std::sync::Arc;
use std::thread::Scope;

use control::Control;
pub use control::Outcome;
use coordinator::Coordinator;
use reader::SharedSource;
use rtunnel_contract::Role;

use crate::capability::redis;
use crate::diagnostics::Problem;
use crate::plan::{Plan, Stage};
use crate::plugin::Runtime;

pub fn run(plan: &Plan, runtime: &Arc<Runtime>) -> Outcome {
    let (control, events) = Control::new(runtime.clone());
    let completed = control.attempt(|| {
        control.listen_for_signals()?;
        for stage in &plan.stages {
            runtime
                .io
                .block_on(redis::check_servers(&stage.access))
                .map_err(|fault| stage.problem(fault))?;
        }
        let Some(sources) = survey(plan, &control) else { return Ok(false) };
        Ok(std::thread::scope(|scope| {
            let mut coordinator = Coordinator::new(plan, &control, &sources, events);
            let completed = control.attempt(|| {
                coordinator.begin()?;
                start_stages(scope, plan, &control, &sources, &mut coordinator)?;
                coordinator.run()
            });
            coordinator.end();
            completed == Some(true)
        }))
    });
    control.outcome(completed == Some(true), plan.settings.mode)
}

/// Has all sources look over their input, side by side. None if the job stopped meanwhile.
fn survey<'a>(plan: &'a Plan, control: &Control) -> Option<Vec<SharedSource<'a>>> {
    std::thread::scope(|scope| {
        let sources = plan.stages.iter().filter(|stage| stage.role() == Role::Source);
        let surveys: Vec<_> = sources
            .map(|stage| scope.spawn(|| control.attempt(|| SharedSource::survey(stage, control))))
            .collect();
        let surveyed: Vec<_> = surveys.into_iter().map(|survey| survey.join().ok()?).collect();
        surveyed.into_iter().collect::<Option<_>>().filter(|_| !control.is_stopping())
    })
}

fn start_stages<'scope>(
    scope: &'scope Scope<'scope, '_>,
    plan: &'scope Plan,
    control: &'scope Control,
    sources: &'scope [SharedSource],
    coordinator: &mut Coordinator,
) -> Result<(), Problem> {
    let spawn = |stage: &Stage, task: Box<dyn FnOnce() -> Result<(), Problem> + Send + 'scope>| {
        let thread = std::thread::Builder::new().name(stage.role().to_string());
        let spawned = thread.spawn_scoped(scope, move || control.attempt(task));
        spawned.map(drop).map_err(|error| {
            Problem::new(format!(
                "cannot start a thread for {}: {error}; lower `parallelism`",
                stage.access.label
            ))
        })
    };
    for (position, (stage, ends)) in plan.stages.iter().zip(flow::connect(&plan.stages)).enumerate()
    {
        let source = sources.iter().find(|source| std::ptr::eq(source.stage, stage));
        for (subtask, (inlet, outlet)) in ends.into_iter().enumerate() {
            match (source, stage.role()) {
                (Some(source), _) => {
                    let commands = coordinator.add_reader();
                    spawn(
                        stage,
                        Box::new(move || {
                            reader::run(source, subtask, &plan.settings, control, &commands, outlet)
                        }),
                    )?;
                }
                (None, Role::Sink) => spawn(
                    stage,
                    Box::new(move || writer::run(stage, position, subtask, control, inlet)),
                )?,
                (None, _) => spawn(
                    stage,
                    Box::new(move || transformer::run(stage, subtask, control, inlet, outlet)),
                )?,
            }
        }
    }
    Ok(())
}
