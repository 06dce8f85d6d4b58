//! What every kind of worker has: the job, its own place in it, and the stages that it runs.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use rtunnel_contract::Role;
use rtunnel_job::Purpose;
use rtunnel_job::diagnostics::{Problem, Reporter};
use serde::Deserialize;

use super::bundle::Bundle;
use super::frame::{Frame, tag};
use super::tally::Tally;
use super::{Summarize, log};
use crate::capability::console::HeldOutput;
use crate::plan::{self, Plan, Stage};
use crate::plugin::Runtime;
use crate::sandbox::{CheckpointFiles, Services};

/// What the jar knows of the task's place on the cluster.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TaskInfo {
    pub part: Kind,
    pub stage: usize,
    pub subtask: usize,
    pub parallelism: usize,
    /// Above 0 once the engine has restarted the task.
    pub attempt: u32,
    /// The restored state is of a checkpoint or savepoint after which the job ran on.
    pub ran_on: bool,
    /// That of the first submission, after a restore.
    pub job_id: u64,
    /// The engine takes a checkpoint after the end of the input.
    pub final_checkpoint: bool,
    /// How much a reader may send between two checkpoints, if a sink holds it until then. For a
    /// chain, how large its commits may be.
    pub uncommitted_bytes: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Enumerator,
    Reader,
    Operator,
    Committer,
    Driver,
    Chain,
}

pub struct WorkerContext {
    pub bundle: Bundle,
    pub task: TaskInfo,
    pub services: Arc<Services>,
    pub runtime: Arc<Runtime>,
    pub summarize: Summarize,
    /// A private folder that the jar made for this process. It holds the TLS and checkpoint files.
    folder: PathBuf,
    /// By position, the stages that last as long as the process.
    kept: Vec<OnceCell<Stage>>,
    kept_plan: OnceCell<Plan>,
}

/// The private folder of the command that submitted the job, if this JVM is its child.
pub fn client_folder() -> Option<PathBuf> {
    std::env::var_os("RTUNNEL_CLIENT").map(PathBuf::from)
}

/// The folder in which the jar has put the binary and each worker's own `folder`, if it was the jar.
pub fn workers_folder(folder: &Path) -> Option<&Path> {
    let program = std::env::current_exe().ok()?;
    let is_the_jars = |above: &&Path| {
        let name = above.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("rtunnel-worker-") && program.parent() == Some(above)
    };
    folder.parent().filter(is_the_jars)
}

/// They hold the job's secrets, its TLS files and its saved states. The jar chooses their names.
fn own_folders(folder: &Path) -> impl Iterator<Item = (Purpose, PathBuf)> {
    let workers = workers_folder(folder).unwrap_or(folder).to_owned();
    [workers].into_iter().chain(client_folder()).map(|path| (Purpose::WorkerFolder, path))
}

impl WorkerContext {
    pub fn new(
        request: &Frame,
        runtime: &Arc<Runtime>,
        folder: PathBuf,
        summarize: Summarize,
    ) -> anyhow::Result<Self> {
        let mut bundle: Bundle = postcard::from_bytes(request.first(tag::BUNDLE))
            .context("the job's bundle is malformed")?;
        bundle.job.settings.protected.extend(own_folders(&folder));
        let reporter = Reporter::holding(bundle.strict);
        reporter.set_dialect(bundle.dialect);
        bundle.secret_names.iter().for_each(|name| reporter.secrets.write().add_name(name));
        let task: TaskInfo = serde_json::from_slice(request.first(tag::JSON))?;
        let has_checkpoints = !matches!(task.part, Kind::Driver | Kind::Chain);
        let files = has_checkpoints.then(|| Arc::new(CheckpointFiles::new(&folder)));
        let mut services = plan::services(&bundle.job, Arc::new(reporter), files);
        services.is_worker = true;
        services.held_output = Some(HeldOutput::new(task.part == Kind::Chain));
        services.revision = bundle.identity.revision(&bundle.job.settings).into();
        Ok(Self {
            task,
            summarize,
            kept_plan: OnceCell::new(),
            services: Arc::new(services),
            runtime: runtime.clone(),
            folder,
            kept: bundle.stages.iter().map(|_| OnceCell::new()).collect(),
            bundle,
        })
    }

    pub fn load_stage(&self, position: usize, job_id: u64) -> Result<Stage, Problem> {
        let stage =
            self.bundle.stage(position, job_id, &self.runtime, &self.services, &self.folder)?;
        // The client has already shown whatever there is to say of its options.
        self.services.reporter.take_held();
        Ok(stage)
    }

    pub fn keep(&self, position: usize, stage: Stage) -> &Stage {
        self.kept[position].get_or_init(|| stage)
    }

    /// All the stages, for a worker of a job that is never restored.
    pub fn load_plan(&self) -> Result<Plan, Problem> {
        let load = |position| self.load_stage(position, self.bundle.submission);
        Ok(Plan {
            settings: self.bundle.job.settings.clone(),
            stages: (0..self.bundle.stages.len()).map(load).collect::<Result<_, _>>()?,
            services: self.services.clone(),
        })
    }

    pub fn keep_plan(&self, plan: Plan) -> &Plan {
        self.kept_plan.get_or_init(|| plan)
    }

    /// The stage that the task is one instance of.
    pub fn own_stage(&self, job_id: u64) -> Result<&Stage, Problem> {
        let mut stage = self.load_stage(self.task.stage, job_id)?;
        (stage.context.parallelism, stage.context.subtask) =
            (self.task.parallelism, self.task.subtask);
        Ok(self.keep(self.task.stage, stage))
    }

    pub fn sink_positions(&self) -> impl Iterator<Item = usize> {
        let blocks = &self.bundle.job.blocks;
        (0..blocks.len()).filter(|&position| blocks[position].role == Role::Sink)
    }

    /// What plugins have printed since the last time.
    pub fn take_printed(&self) -> Vec<u8> {
        self.services.held_output.as_ref().map(HeldOutput::take).unwrap_or_default()
    }

    /// The warnings since the last time. The engine's log gets them too.
    pub fn take_warnings(&self) -> Tally {
        let warnings = self.services.reporter.take_held();
        warnings.iter().for_each(log);
        Tally { warnings, ..Tally::default() }
    }

    /// What all the stages have counted and warned of since the last time.
    pub fn tally_of_all(&self, plan: &Plan) -> Tally {
        let counts = plan.stages.iter().map(|stage| stage.access.counts.drain());
        Tally { stages: counts.enumerate().collect(), ..self.take_warnings() }
    }

    /// What the stage has counted and warned of since the last time. The engine's metrics get it too.
    pub fn tally(&self, position: usize, stage: &Stage, reply: &mut Frame) -> Tally {
        let counts = stage.access.counts.drain();
        let stages =
            [(position, counts)].into_iter().filter(|(_, counts)| !counts.is_empty()).collect();
        let tally = Tally { stages, ..self.take_warnings() };
        let metrics = [
            ("rows", tally.sum(position, |counts| counts.rows)),
            ("rowsAccepted", tally.sum(position, |counts| counts.accepted)),
            ("rowsFiltered", tally.sum(position, |counts| counts.filtered)),
            ("rowsRejected", tally.sum(position, |counts| counts.rejected)),
        ];
        for (name, amount) in metrics.into_iter().filter(|&(_, amount)| amount > 0) {
            reply.add(tag::METRIC, format!("{name} {amount}"));
        }
        tally
    }
}

/// Takes up what the capabilities saved for the stage, and logs in to its servers.
pub fn connect(stage: &Stage, saved_state: &[u8]) -> Result<(), Problem> {
    stage.lifecycle().restore(saved_state)?;
    stage.lifecycle().preflight()
}
