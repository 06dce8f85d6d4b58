//! From a job to a plan: each block gets its plugin, its checked options, its grants and its tables.
//! Nothing here does I/O, except for a source that must connect to learn its columns.

mod grants;
mod inputs;
mod placeholders;
mod redis_grant;
mod stage;

use std::sync::Arc;

pub use grants::host_options;
use rtunnel_contract::JobInfo;
pub use stage::Stage;

use crate::capability::{BadRowPolicy, Services};
use crate::diagnostics::{Problem, Reporter};
use crate::job::{Job, Settings};
use crate::plugin::Catalog;

pub struct Plan {
    pub settings: Settings,
    /// Each stage comes after its inputs.
    pub stages: Vec<Stage>,
    pub services: Arc<Services>,
}

pub enum PlanError {
    /// The job is at fault.
    Rejected(Problem),
    /// A source could not learn its columns.
    Failed(Problem),
}

impl From<Problem> for PlanError {
    fn from(problem: Problem) -> Self {
        Self::Rejected(problem)
    }
}

/// Without `connect`, the stages behind a source that has to connect get only their options checked.
pub fn plan(
    job: Job,
    catalog: &mut Catalog,
    reporter: &Arc<Reporter>,
    connect: bool,
) -> Result<Plan, PlanError> {
    let Job { settings, blocks } = job;
    let policy = BadRowPolicy {
        max_rows: settings.max_bad_rows,
        max_share: settings.max_bad_share,
        file: settings.bad_row_file.clone(),
    };
    let services = Arc::new(Services::new(reporter.clone(), policy));
    let mut job = JobInfo::default();
    // Small enough to survive as a double in a JavaScript plugin.
    (job.name, job.mode, job.id) =
        (settings.name.clone(), settings.mode, getrandom::u64().unwrap_or_default() >> 11);

    let mut planner = stage::Planner {
        catalog,
        services: &services,
        job,
        default_parallelism: settings.parallelism,
        connect,
    };
    let mut stages = Vec::new();
    for block in &blocks {
        stages.push(planner.stage(block, &stages)?);
    }
    Ok(Plan { settings, stages, services })
}
