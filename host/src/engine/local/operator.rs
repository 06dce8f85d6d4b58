//! The thread of one transform or writer.

use rtunnel_job::diagnostics::Problem;

use super::control::{Control, Event, Task};
use super::flow::{Arrival, Inlet, Message, Outlet};
use crate::stage::{BarrierKind, Operator};
use crate::state::InstanceState;

pub fn run(
    task: Task,
    saved: &InstanceState,
    control: &Control,
    mut inlet: Inlet,
    mut outlet: Outlet,
) {
    let stage = &control.plan.stages[task.stage];
    let Some(mut operator) = control.attempt(|| stage.operator()) else { return };
    // A failure is recorded before the queues close, so that it is not taken for its own effect.
    let completed = control.attempt(|| {
        operator.open(&stage.context_of(task.subtask), &saved.state_bytes())?;
        serve(&mut *operator, task, saved, control, &mut inlet, &mut outlet)
    });
    drop((inlet, outlet));
    if completed != Some(true) {
        control.attempt(|| operator.abort());
    }
}

/// Whether it reached the run's last barrier.
fn serve(
    operator: &mut dyn Operator,
    task: Task,
    saved: &InstanceState,
    control: &Control,
    inlet: &mut Inlet,
    outlet: &mut Outlet,
) -> Result<bool, Problem> {
    loop {
        match inlet.next(operator.timer()) {
            Arrival::Message(Message::Rows(batch)) => operator.process(batch, outlet)?,
            Arrival::Message(Message::EndOfSnapshot) => operator.end_snapshot(outlet)?,
            Arrival::Message(Message::EndOfData) => {
                operator.end_input(outlet)?;
                outlet.broadcast(&Message::EndOfData)?;
            }
            Arrival::Message(Message::Barrier(barrier)) => {
                let snapshot = operator.snapshot(barrier, outlet)?;
                outlet.broadcast(&Message::Barrier(barrier))?;
                let state = InstanceState {
                    states: snapshot.state.into_iter().collect(),
                    commits: snapshot.commit.into_iter().collect(),
                    rejected: saved.rejected + operator.bad_rows(),
                    ..InstanceState::default()
                };
                control.send(Event::Reached(task, state));
                if barrier.kind != BarrierKind::Periodic {
                    return Ok(true);
                }
            }
            Arrival::Timeout => operator.on_timer(outlet)?,
            Arrival::Closed => return operator.input_failed().map(|()| false),
        }
    }
}
