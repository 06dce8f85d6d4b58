//! The engines. Each moves batches between the drivers of `stage`, and takes the checkpoints.
//!
//! | Modules | Their job |
//! |---|---|
//! | `local` | The built-in engine: a thread for each instance. |
//! | `dry_run` | Some or all rows through the stages, in one thread. |
//! | `worker` | A child process that runs a part of the job for a cluster engine. |
//! | `flink`, `spark` | Submit a job to Apache Flink or Spark, whose tasks start workers. |
//! | `submit` | What those two share. |
//! | `signals`, `scheduling` | How this process is stopped, and how it leaves Redis its core. |

pub mod dry_run;
pub mod flink;
pub mod local;
mod scheduling;
mod signals;
pub mod spark;
pub mod submit;
pub mod worker;

use rtunnel_job::diagnostics::Problem;
pub use scheduling::wake_politely;
pub use signals::Signals;

use crate::capability::Support;
use crate::plan::{Plan, PlanError};
use crate::state::{Identity, StageState};

pub enum Outcome {
    Finished,
    /// A signal ended a streaming job, and what it had read is committed.
    Drained,
    /// A signal stopped a job before its end, and it could not be drained.
    Interrupted,
    /// A server cannot do what the job asks for. Nothing was written.
    Rejected(Problem),
    Failed(Problem),
}

/// Everything that comes before the first write, where a process has all the stages.
fn prepare(plan: &Plan, saved: &[StageState]) -> Result<(), PlanError> {
    for (stage, state) in plan.stages.iter().zip(saved) {
        let lifecycle = stage.lifecycle();
        lifecycle.restore(&state.saved_state).map_err(PlanError::Failed)?;
        lifecycle.preflight().map_err(PlanError::Failed)?;
        let support = match stage.plan.exactly_once {
            true => lifecycle.exactly_once_support(),
            false => lifecycle.source_support(),
        };
        if let Support::Refused(refusal) = support.map_err(PlanError::Failed)? {
            return Err(PlanError::Rejected(stage.problem(refusal)));
        }
        lifecycle.begin(stage.plan.exactly_once);
    }
    plan.services.revision.get_or_init(|| Identity::of(plan).revision(&plan.settings));
    let instances = saved.iter().flat_map(|state| &state.instances);
    plan.services.bad_rows.continue_from(instances.map(|instance| instance.rejected).sum());
    if !plan.services.dry_run {
        plan.services.bad_rows.open_file()?;
    }
    Ok(())
}
