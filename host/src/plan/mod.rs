//! From a job to a plan: each block gets its plugin, its checked options, its grants and its tables.
//! No server is reached, except by a source that must connect to learn its columns.
//!
//! | Modules | Their job |
//! |---|---|
//! | `stage`, `inputs` | One block's plugin and tables. |
//! | `configuration`, `variables` | Its options and grants. |
//! | `host_options`, `common` | The options that the host reads: the capabilities', and those that every block has. |
//! | `ordering` | Which instance feeds which, so that rows keep their order. |
//! | `changelogs` | What a source that reads a database's log asks of the stages behind it. |
//! | `protected` | The files that no block reaches. |
//! | `guarantees` | What the stages can promise together. |

mod changelogs;
mod common;
mod configuration;
mod guarantees;
mod host_options;
mod inputs;
mod ordering;
mod protected;
mod stage;
mod variables;

use std::sync::Arc;

pub use configuration::declare_secrets;
pub use guarantees::check_guarantees;
pub use host_options::host_options;
pub use inputs::Input;
use rtunnel_contract::JobInfo;
use rtunnel_job::{Dialect, Job, Problem, Reporter, Settings};
use stage::Planner;
pub use stage::{Stage, limits};

use crate::capability::console::HeldOutput;
use crate::plugin::Catalog;
use crate::sandbox::{Access, BadRows, CheckpointFiles, Services};
use crate::state::Blob;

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

impl PlanError {
    pub fn into_problem(self) -> Problem {
        let (Self::Rejected(problem) | Self::Failed(problem)) = self;
        problem
    }
}

impl From<Problem> for PlanError {
    fn from(problem: Problem) -> Self {
        Self::Rejected(problem)
    }
}

/// The run that a job is planned for.
#[derive(Default)]
pub struct PlanOptions {
    /// That of the job which is continued. Otherwise the job gets a new one.
    pub job_id: Option<u64>,
    /// Without it, the stages behind a source that has to connect get only their options checked.
    pub connect: bool,
    /// Checkpoints are stored, and these files with them.
    pub checkpoint_files: Option<Arc<CheckpointFiles>>,
    pub dry_run: bool,
    /// What sinks print is kept from standard output.
    pub holds_output: bool,
    /// For each stage of the job that is continued, its enumerator's snapshot.
    pub enumerators: Vec<Option<Blob>>,
    /// The engine's name, if it takes all splits before any is read, and so runs only jobs that end.
    pub batch_engine: Option<&'static str>,
}

/// Small enough to survive as a double in a JavaScript plugin.
pub fn new_job_id() -> u64 {
    getrandom::u64().unwrap_or_default() >> 11
}

pub fn plan(
    job: &Job,
    catalog: &mut Catalog,
    reporter: &Arc<Reporter>,
    plan_options: PlanOptions,
) -> Result<Plan, PlanError> {
    let PlanOptions {
        job_id,
        connect,
        checkpoint_files,
        dry_run,
        holds_output,
        enumerators,
        batch_engine,
    } = plan_options;
    let held_output = holds_output.then(|| HeldOutput::new(false));
    let services =
        Services { dry_run, held_output, ..services(job, reporter.clone(), checkpoint_files) };
    let services = Arc::new(services);
    let Job { settings, blocks, unfilled } = job;
    let mut job = JobInfo::default();
    job.id = job_id.unwrap_or_else(new_job_id);
    job.name = settings.name.clone();
    job.mode = settings.mode;
    job.tolerate = settings.tolerate;
    job.command_line = reporter.dialect() == Dialect::CommandLine;
    job.recovery = services.checkpoint_files.is_some();
    job.dry_run = dry_run;
    job.splits_ahead = batch_engine.is_some();
    job.checkpoint_interval_ms =
        settings.checkpoint_interval.map(|interval| interval.as_millis() as u64);

    let default_parallelism = settings.parallelism;
    let mut planner = Planner {
        catalog,
        services: &services,
        unfilled,
        job,
        default_parallelism,
        connect,
        enumerators,
        batch_engine,
    };
    let mut stages = Vec::new();
    for (position, block) in blocks.iter().enumerate() {
        let diverts =
            blocks.iter().any(|other| other.takes_rejects && other.inputs.contains(&position));
        stages.push(planner.stage(block, diverts, &stages)?);
    }
    ordering::route(blocks, &mut stages);
    changelogs::check(&stages)?;
    let all: Vec<&Access> = stages.iter().map(|stage| &*stage.access).collect();
    for stage in &stages {
        stage.lifecycle().check_beside(&all)?;
    }
    Ok(Plan { settings: settings.clone(), stages, services })
}

pub fn services(
    job: &Job,
    reporter: Arc<Reporter>,
    checkpoint_files: Option<Arc<CheckpointFiles>>,
) -> Services {
    Services {
        bad_rows: BadRows::new(job.settings.clone(), reporter.dialect()),
        tolerate: job.settings.tolerate,
        protected: protected::protected(job),
        reporter,
        checkpoint_files,
        ..Services::default()
    }
}
