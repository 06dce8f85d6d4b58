//! Plans a job as Spark's tasks, and builds its jar and the command that submits it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use rtunnel_contract::{Mode, Role};
use rtunnel_job::{Job, Problem, Reporter};

use super::{Configuration, ENGINE, Installation, Request};
use crate::engine::submit::{self, Outline};
use crate::engine::worker::bundle::{Bundle, EngineTerms};
use crate::engine::worker::frame::{Frame, tag};
use crate::plan::{self, Plan, PlanError, PlanOptions};
use crate::plugin::Catalog;

const MAIN_CLASS: &str = "rtunnel.spark.Main";

/// The name of the planned job and its secret options, in the jar or in the client's folder.
const JOB: &str = "job";

pub struct Submission<'a> {
    job: Job,
    pub plan: Plan,
    tasks: usize,
    configuration: Configuration,
    request: Request<'a>,
}

/// Gives the number of tasks. A transform or sink gets an instance in each task that has rows for it.
fn divide(job: &Job, plan: &mut Plan) -> usize {
    let (mut widest, mut limit) = (1, usize::MAX);
    for (block, stage) in job.blocks.iter().zip(&plan.stages) {
        match stage.role() {
            Role::Source => widest = widest.max(stage.context.parallelism),
            _ if stage.plan.clears_keys => limit = 1,
            _ => limit = limit.min(block.parallelism.unwrap_or(limit)),
        }
    }
    let tasks = widest.min(limit);
    for (position, block) in job.blocks.iter().enumerate() {
        let inputs = block.inputs.iter().map(|&input| plan.stages[input].context.parallelism);
        if let Some(inherited) = inputs.max() {
            plan.stages[position].context.parallelism = inherited.min(tasks);
        }
    }
    tasks
}

impl<'a> Submission<'a> {
    /// Without `connect`, sources that learn their columns from a server are not asked to.
    pub fn plan(
        mut job: Job,
        catalog: &mut Catalog,
        configuration: Configuration,
        request: Request<'a>,
        reporter: &Arc<Reporter>,
        connect: bool,
    ) -> Result<Self, PlanError> {
        let options =
            |connect| PlanOptions { connect, batch_engine: Some(ENGINE), ..PlanOptions::default() };
        if job.settings.mode == Mode::Streaming {
            // A source may end in one mode and not in the other.
            plan::plan(&job, catalog, reporter, options(false))?;
            reporter.notice(&Problem::new(
                "the sources of this streaming job all end, so Spark runs it as a batch job",
            ));
            (job.settings.mode, job.settings.bad_row_window) = (Mode::Batch, None);
        }
        job.settings.checkpoint_interval = None;
        let mut plan = plan::plan(&job, catalog, reporter, options(connect))?;
        submit::check_stages(&plan, ENGINE)?;
        configuration.warn_of_unheeded(&request, reporter)?;
        submit::protect_for_workers(&plan, &mut job.settings);
        let tasks = divide(&job, &mut plan);
        Ok(Self { job, plan, tasks, configuration, request })
    }

    /// The bundle, and the secret options as names and values by turns.
    fn secrets(&self, catalog: &Catalog) -> anyhow::Result<Vec<u8>> {
        let engine = EngineTerms {
            name: ENGINE.into(),
            exactly_once_condition: "with `is_exactly_once = true`".into(),
            ..EngineTerms::default()
        };
        // Otherwise the second attempt's refusal would hide why the first has failed.
        let restarts = self.plan.would_double_rows().is_none();
        let bundle = Bundle::new(engine, &self.job, &self.plan, catalog, restarts)?;
        let (mut frame, mut bytes) = (Frame::default(), Vec::new());
        frame.add(tag::BUNDLE, postcard::to_stdvec(&bundle)?);
        let [secret, _] = self.configuration.partition(&self.plan.services.reporter);
        for (key, value) in secret {
            frame.add(tag::TEXT, key.as_str());
            frame.add(tag::TEXT, value.as_str());
        }
        frame.write(&mut bytes)?;
        Ok(bytes)
    }

    /// A standalone worker keeps the jar for anyone to read. So unless it must be `self_contained`,
    /// the secrets stay beside it in `folder`, where the driver finds them.
    pub fn write_jar(
        &self,
        catalog: &Catalog,
        base: &Path,
        folder: &Path,
        self_contained: bool,
    ) -> anyhow::Result<PathBuf> {
        let (mut outline, secrets) = (Outline::of(&self.plan), self.secrets(catalog)?);
        outline.add("tasks", self.tasks);
        if self_contained {
            return submit::write_jar(base, folder, &outline, &[(JOB, secrets)]);
        }
        std::fs::write(folder.join(JOB), secrets).context("cannot write the planned job")?;
        submit::write_jar(base, folder, &outline, &[])
    }

    pub fn command(&self, spark: &Installation, jar: &Path) -> Vec<String> {
        let Request { master, deploy_mode, passed_on } = &self.request;
        let option = |key: &str, value: &str| ["--conf".into(), format!("{key}={value}")];
        let [_, open] = self.configuration.partition(&self.plan.services.reporter);
        let mut words = vec![spark.program().display().to_string()];
        words.extend(["--class", MAIN_CLASS, "--name", &self.plan.settings.name].map(Into::into));
        words.extend(["--master", master, "--deploy-mode", deploy_mode.name()].map(Into::into));
        words.extend(open.into_iter().flat_map(|(key, value)| option(key, value)));
        words.extend_from_slice(passed_on);
        let forced = Configuration::forced(&self.request);
        words.extend(forced.flat_map(|(key, value)| option(key, value)));
        words.push(jar.display().to_string());
        words
    }
}
