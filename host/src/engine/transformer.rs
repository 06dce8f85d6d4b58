//! Drives one instance of a transform.

use std::time::{Duration, Instant};

use super::control::Control;
use super::flow::{Arrival, BarrierKind, Inlet, Message, Outlet};
use crate::diagnostics::Problem;
use crate::plan::Stage;

pub fn run(
    stage: &Stage,
    subtask: usize,
    control: &Control,
    mut inlet: Inlet,
    mut outlet: Outlet,
) -> Result<(), Problem> {
    // The failure is recorded before the queues close, so that it is not taken for its own effect.
    control.attempt(|| transform(stage, subtask, &mut inlet, &mut outlet));
    Ok(())
}

fn transform(
    stage: &Stage,
    subtask: usize,
    inlet: &mut Inlet,
    outlet: &mut Outlet,
) -> Result<(), Problem> {
    let (mut instance, outputs) = (stage.instance()?, &stage.context.outputs);
    instance.open_transform(&stage.context_of(subtask))?;
    let after_interval = || {
        stage
            .answer
            .tick_ms
            .map(|interval| Instant::now() + Duration::from_millis(interval.max(1).into()))
    };
    let mut next_tick = after_interval();
    loop {
        let (batches, then) = match inlet.next(next_tick) {
            Arrival::Message(Message::Rows(batch)) => (instance.process(batch, outputs)?, None),
            Arrival::Message(Message::EndOfData) => {
                next_tick = None;
                (instance.finish(outputs)?, Some(Message::EndOfData))
            }
            Arrival::Message(barrier) => (Vec::new(), Some(barrier)),
            Arrival::Timeout => {
                let batches = instance.tick(outputs)?;
                next_tick = after_interval();
                (batches, None)
            }
            Arrival::Closed => return Ok(()),
        };
        batches.into_iter().try_for_each(|batch| outlet.send(batch))?;
        if let Some(message) = then {
            outlet.broadcast(&message)?;
            if matches!(message, Message::Barrier(barrier) if barrier.kind != BarrierKind::Periodic)
            {
                return Ok(());
            }
        }
    }
}
