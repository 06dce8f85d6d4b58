//! `run` and `show`.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::arguments::{JobFile, Run};
use super::engine_choice::Engine;
use super::{Failure, flink_run, logging, print, recovery, summary, with_runtime};
use crate::capability::Shelf;
use crate::diagnostics::{Problem, Reporter, eprint_line};
use crate::engine::{self, Outcome, Signals};
use crate::flink::{self, Request};
use crate::job::{Document, Job};
use crate::plan::{self, Occasion, Plan};
use crate::plugin::{Catalog, Runtime};
use crate::state::StateFolder;

fn load(job: &JobFile, reporter: &Reporter) -> Result<Document, Problem> {
    Document::load(&job.path(), &job.variables, &job.params, reporter)
}

fn print_json(json: &impl serde::Serialize) -> Result<(), Failure> {
    print(&serde_json::to_string_pretty(json).map_err(anyhow::Error::from)?)
}

pub fn show(job: &JobFile, reveal: bool, reporter: &Reporter) -> Result<(), Failure> {
    let mut document = load(job, reporter)?;
    if reveal {
        document.decode_secrets(reporter)?;
    } else {
        document.mask_secrets(reporter);
    }
    print_json(&document.tree().to_json())
}

/// `flinks` are the arguments that go to Flink.
pub fn run(
    options: &Run,
    flinks: &[String],
    mapping: Option<&Path>,
    reporter: &Arc<Reporter>,
) -> Result<(), Failure> {
    let (started, engine) = (Instant::now(), Engine::of(options)?);
    let mut document = load(&options.job, reporter)?;
    if options.encrypt && !options.check {
        document.encode_secrets(reporter)?;
        return print_json(&document.tree().plain());
    }
    document.decode_secrets(reporter)?;
    if options.decrypt && !options.check {
        return print_json(&document.tree().plain());
    }

    with_runtime(|runtime| {
        let mut catalog = Catalog::new(runtime.clone(), mapping)?;
        // A missing plugin is the first thing to know, before any wiring is mended or code compiled.
        for (role, name, at) in document.plugins() {
            catalog.origin(role, name).map_err(|error| Problem { at, ..error.into() })?;
        }
        if let Engine::Flink { deploy_mode, target } = engine {
            let mut job = document.clone().into_job(reporter)?;
            job.settings.name = options.name.clone().unwrap_or(flink::job_name(&job.settings));
            let variables = flink_run::masked_variables(options, document, reporter);
            let request = Request {
                job_file: options.job.path(),
                deploy_mode,
                target,
                passed_on: flinks,
                variables,
            };
            return flink_run::run(options, &request, job, catalog, &runtime, reporter);
        }
        let mut job = document.into_job(reporter)?;
        job.settings.name = options.name.clone().unwrap_or(job.settings.name);
        if options.check {
            let shelf = options.state_dir.as_deref().map(|path| Arc::new(Shelf::new(path)));
            let occasion = Occasion { job_id: plan::new_job_id(), connect: false, shelf };
            let plan = plan::plan(&job, &mut catalog, reporter, occasion)?;
            plan::check_guarantees(&plan)?;
            recovery::allowed_retries(&plan)?;
            eprint_line(&summary::grants(&plan));
            return Ok(());
        }
        logging::configure(&job.settings.logging)?;
        let folder = options.state_dir.as_deref().map(StateFolder::open).transpose()?;
        LocalRun { job, catalog, runtime, reporter, folder, started }.run(options.rerun)
    })
}

/// A job on the built-in engine.
struct LocalRun<'a> {
    job: Job,
    catalog: Catalog,
    runtime: Arc<Runtime>,
    reporter: &'a Arc<Reporter>,
    folder: Option<StateFolder>,
    started: Instant,
}

impl LocalRun<'_> {
    fn plan(&mut self) -> Result<Plan, Failure> {
        let occasion = Occasion {
            job_id: self.folder.as_ref().map_or_else(plan::new_job_id, StateFolder::job_id),
            connect: true,
            shelf: self.folder.as_ref().map(|folder| folder.shelf.clone()),
        };
        let plan = plan::plan(&self.job, &mut self.catalog, self.reporter, occasion)?;
        self.folder.iter().try_for_each(|folder| folder.check_job(&plan))?;
        plan::check_guarantees(&plan)?;
        Ok(plan)
    }

    fn run(mut self, rerun: bool) -> Result<(), Failure> {
        let finished = self.folder.as_mut().and_then(|folder| recovery::finished(folder, rerun));
        let plan = self.plan()?;
        if let Some(warning) = finished {
            self.reporter.notice(&warning);
            return Ok(());
        }
        let (retries, signals) =
            (recovery::allowed_retries(&plan)?, Signals::listen(&self.runtime)?);
        let mut ended = self.attempt(&plan, &signals);
        for retry in 1..=retries {
            let Err(Failure::Failed(problem @ Problem { transient: true, .. })) = &ended else {
                break;
            };
            let pause = self.job.settings.retry_pause;
            let message =
                format!("{}\nRestart {retry} of {retries} follows in {pause:?}.", problem.message);
            self.reporter.notice(&Problem::new(message));
            signals.sleep(pause);
            if signals.has_come() {
                break;
            }
            self.started = Instant::now();
            ended = self
                .plan()
                .and_then(|plan| self.attempt(&plan, &signals))
                .map_err(Failure::after_writes);
        }
        self.folder.iter().for_each(recovery::say_how_to_continue);
        ended
    }

    fn attempt(&mut self, plan: &Plan, signals: &Signals) -> Result<(), Failure> {
        self.folder.iter().for_each(|folder| recovery::announce(folder, plan));
        let outcome = engine::run(plan, &self.runtime, signals, self.folder.as_mut());
        if !matches!(outcome, Outcome::Rejected(_)) {
            summary::print(plan, &outcome, self.started.elapsed());
        }
        Failure::unless_done(outcome)
    }
}
