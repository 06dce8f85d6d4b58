//! What `test-plugin` checks: the things that every connector must do, whatever its purpose.
//!
//! Each check drives one planned stage through the drivers of `stage`, in the sandbox of a real run.
//!
//! | Module | Its job |
//! |---|---|
//! | `planning` | The options and the plan, for every role. |
//! | `source`, `operator` | The other checks, for a source and for a transform or sink. |
//! | `rows` | The input that those get, and the comparing of their output. |

mod operator;
mod planning;
mod rows;
mod source;

use std::sync::atomic::Ordering;

use rtunnel_contract::{Batch, Role};
use rtunnel_job::Problem;

use crate::plan::Stage;

/// A plugin's buffers and caches may grow by this much without a leak.
const HARMLESS_GROWTH_BYTES: usize = 4 << 20;

pub enum Verdict {
    Passed,
    /// The check does not apply, for this reason.
    Inapplicable(&'static str),
}

/// The error says what the plugin did wrong.
pub type Finding = Result<Verdict, Problem>;

/// Gives each check's name and finding to `tell`. `samples` are some rows of the stage's real input.
pub fn check(stage: &Stage, samples: &[Batch], tell: &mut dyn FnMut(&str, Finding)) {
    tell("options", planning::options(stage));
    tell("plan", planning::plan(stage));
    let lifecycle = stage.lifecycle();
    if let Err(problem) = lifecycle.preflight() {
        return tell("connecting", Err(problem));
    }
    lifecycle.begin(stage.plan.exactly_once);
    if stage.role() == Role::Source {
        tell("empty input", source::empty_input(stage));
        tell("rows", source::rows(stage));
        tell("resuming", source::resuming(stage));
        tell("limits", source::limits(stage));
    } else {
        tell("empty input", operator::empty_input(stage));
        tell("rows", operator::rows(stage, samples));
        tell("bad rows", operator::bad_rows(stage, samples));
        tell("resuming", operator::resuming(stage, samples));
        tell("limits", operator::limits(stage, samples));
    }
}

/// Tells whether an instance's memory grows with the rows that pass through it.
struct Growth<'a> {
    stage: &'a Stage,
    /// The memory and the bytes of rows, once the instance has warmed up.
    start: Option<(usize, usize)>,
    batches: usize,
    bytes: usize,
}

impl<'a> Growth<'a> {
    /// A heap with a garbage collector grows for a while, and then no more.
    const WARM_UP_BYTES: usize = 4 << 20;

    /// Comes before the instance is made.
    fn watch(stage: &'a Stage) -> Self {
        stage.access.peak_memory.store(0, Ordering::Relaxed);
        Self { stage, start: None, batches: 0, bytes: 0 }
    }

    fn memory(&self) -> usize {
        self.stage.access.peak_memory.load(Ordering::Relaxed)
    }

    fn note(&mut self, bytes: usize) {
        (self.batches, self.bytes) = (self.batches + 1, self.bytes + bytes);
        if self.start.is_none() && self.bytes >= Self::WARM_UP_BYTES {
            self.start = Some((self.memory(), self.bytes));
        }
    }

    fn judge(&self) -> Finding {
        let Some((memory, bytes)) = self.start else { return Ok(Verdict::Passed) };
        let (grown, passed) = (self.memory() - memory, self.bytes - bytes);
        if grown > HARMLESS_GROWTH_BYTES && grown > passed / 2 {
            return Err(Problem::new(format!(
                "its memory grew by {} MB while {} MB of rows passed, so a larger job would exceed `sandbox.memory`; let go of rows that are done",
                grown >> 20,
                passed >> 20
            )));
        }
        Ok(Verdict::Passed)
    }
}
