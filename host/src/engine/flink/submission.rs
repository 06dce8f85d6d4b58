//! Checks that a job suits Flink, and builds its jar and the command that submits it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rtunnel_contract::Mode;
use rtunnel_job::{Job, Problem, Purpose, Reporter};

use super::configuration::Configuration;
use super::{ENGINE, Installation};
use crate::engine::submit::{self, Outline};
use crate::engine::worker::bundle::{Bundle, EngineTerms};
use crate::plan::{self, Plan, PlanError, PlanOptions};
use crate::plugin::Catalog;
use crate::sandbox::CheckpointFiles;

pub const DEPLOY_MODES: [&str; 2] = ["run", "run-application"];
pub const TARGETS: [&str; 7] = [
    "local",
    "remote",
    "yarn-session",
    "yarn-per-job",
    "yarn-application",
    "kubernetes-session",
    "kubernetes-application",
];

const MAIN_CLASS: &str = "rtunnel.flink.Main";

/// What the command line asks for.
pub struct Request<'a> {
    pub job_file: PathBuf,
    pub deploy_mode: &'a str,
    pub target: Option<&'a str>,
    /// The arguments that are Flink's.
    pub passed_on: &'a [String],
}

pub struct Submission {
    job: Job,
    pub plan: Plan,
    configuration: Configuration,
}

impl Submission {
    /// Without `connect`, sources that learn their columns from a server are not asked to.
    pub fn plan(
        mut job: Job,
        catalog: &mut Catalog,
        flink: &Installation,
        reporter: &Arc<Reporter>,
        connect: bool,
    ) -> Result<Self, PlanError> {
        let mut configuration = Configuration::read(&job.settings, flink, reporter)?;
        job.settings.parallelism = configuration.parallelism.unwrap_or(1);
        let mut plan_for = |configuration: &Configuration| {
            // The workers have the real folders.
            let checkpoint_files =
                configuration.interval.map(|_| Arc::new(CheckpointFiles::new(Path::new(""))));
            let options = PlanOptions { connect, checkpoint_files, ..PlanOptions::default() };
            plan::plan(&job, catalog, reporter, options)
        };
        let mut plan = plan_for(&configuration)?;
        if let Some(sink) = plan.stages.iter().find(|stage| stage.plan.exactly_once) {
            let too_old = flink
                .is_before((1, 15))
                .then_some("Flink 1.15 or later, which takes a checkpoint at the end of the input");
            let required = too_old.map_or_else(|| configuration.require_exactly_once(), Err);
            required.map_err(|what| sink.exactly_once_needs(what))?;
            if !plan.stores_checkpoints() {
                plan = plan_for(&configuration)?;
            }
        }
        plan::check_guarantees(&plan)?;
        let is_wanted = plan.stages.iter().any(|stage| stage.plan.prefers_exactly_once);
        if is_wanted
            && plan.stores_checkpoints()
            && !flink.is_before((1, 15))
            && configuration.require_exactly_once().is_ok()
        {
            plan.choose_exactly_once(connect);
        }
        submit::check_stages(&plan, ENGINE)?;
        if let (Some((retries, at)), false) = (job.settings.retries, configuration.sets_restarts())
        {
            match plan.would_double_rows() {
                Some(sink) => reporter.warn(Problem::at(at, sink.why_no_retries()))?,
                None => configuration.restart(retries, job.settings.retry_pause, flink),
            }
        }
        submit::protect_for_workers(&plan, &mut job.settings);
        // Where the jar drains a job if Flink has no folder for savepoints.
        let drain = format!("/tmp/rtunnel-savepoints-{}", plan.stages[0].context.job.id);
        job.settings.protected.push((Purpose::WorkerFolder, drain.into()));
        Ok(Self { job, plan, configuration })
    }

    /// None follows the stage's inputs or, for a source, Flink's default.
    fn parallelism(&self, position: usize) -> Option<usize> {
        let clears_keys = self.plan.stages[position].plan.clears_keys;
        clears_keys.then_some(1).or(self.job.blocks[position].parallelism)
    }

    /// What the jar needs to know to build the graph.
    fn outline(&self) -> Outline {
        let mut outline = Outline::of(&self.plan);
        outline.add("streaming", self.plan.settings.mode == Mode::Streaming);
        outline.add("checkpoints", self.configuration.interval.is_some());
        outline.add("exactlyOnce", self.plan.stages.iter().any(|stage| stage.plan.exactly_once));
        outline.add("stages", self.plan.stages.len());
        for (position, stage) in self.plan.stages.iter().enumerate() {
            let inputs: Vec<String> =
                stage.inputs.iter().map(|input| input.stage.to_string()).collect();
            let own = [
                ("role", stage.role().to_string()),
                ("plugin", stage.plugin.spec.name.clone()),
                ("inputs", inputs.join(" ")),
                ("spreads", stage.spreads.to_string()),
                ("parallelism", self.parallelism(position).unwrap_or(0).to_string()),
            ];
            own.iter().for_each(|(name, value)| outline.add(&format!("{position}.{name}"), value));
        }
        for (key, value) in self.configuration.options() {
            outline.add(&format!("flink.{key}"), value);
        }
        outline
    }

    pub fn write_jar(
        &self,
        catalog: &Catalog,
        base: &Path,
        folder: &Path,
    ) -> anyhow::Result<PathBuf> {
        let restarts =
            self.configuration.sets_restarts() && self.plan.would_double_rows().is_none();
        let engine = EngineTerms {
            name: ENGINE.into(),
            exactly_once_condition: "in a job with `checkpoint.interval`".into(),
            stop_command: "flink stop".into(),
            restore_flag: "-s".into(),
        };
        let bundle =
            postcard::to_stdvec(&Bundle::new(engine, &self.job, &self.plan, catalog, restarts)?)?;
        submit::write_jar(base, folder, &self.outline(), &[("bundle", bundle)])
    }

    /// The jar has the job, so the arguments behind it only show on the cluster what is running.
    /// `variables` have their secrets masked.
    pub fn command(
        &self,
        request: &Request,
        variables: &[String],
        flink: &Installation,
        jar: &Path,
    ) -> Vec<String> {
        let (name, job_file) = (&self.plan.settings.name, request.job_file.display().to_string());
        // Flink 2 tells an application by its target alone.
        let action = if flink.version >= Some((2, 0)) { "run" } else { request.deploy_mode };
        let mut words = vec![flink.program().display().to_string(), action.into()];
        words.extend(
            request.target.into_iter().flat_map(|target| ["--target".into(), target.into()]),
        );
        if request.target == Some("yarn-application") {
            words.push(format!("-Dyarn.ship-files={job_file}"));
        }
        if request.target.is_some_and(|target| target.starts_with("yarn")) {
            words.push(format!("-Dyarn.application.name={name}"));
        }
        words.extend_from_slice(request.passed_on);
        let jar = jar.display().to_string();
        words.extend(["-c", MAIN_CLASS, &jar].map(Into::into));
        let own = ["--config", &job_file, "--name", name, "--deploy-mode", request.deploy_mode];
        words.extend(own.map(Into::into));
        words.extend(variables.iter().flat_map(|variable| ["-i".into(), variable.clone()]));
        words
    }
}
