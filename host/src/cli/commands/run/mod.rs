//! `run` and `show`.

mod cluster;
mod flink;
pub mod local;
mod recovery;
mod spark;

use std::sync::Arc;

use local::{Hooks, run_locally};
use rtunnel_job::diagnostics::say;
use rtunnel_job::{Document, Problem, Purpose, Reporter};

use crate::cli::arguments::{JobFile, Run};
use crate::cli::engine_choice::Engine;
use crate::cli::output::check;
use crate::cli::{Failure, Invocation, print};
use crate::engine::flink::Request;
use crate::engine::submit::{DEFAULT_NAME, written_name};
use crate::plan::{self, PlanOptions};
use crate::sandbox::{CheckpointFiles, Limits};

fn load(job: &JobFile, reporter: &Reporter) -> Result<Document, Problem> {
    Document::load(&job.path(), &job.variables, &job.params, reporter)
}

fn print_json(json: &impl serde::Serialize) -> Result<(), Failure> {
    print(&serde_json::to_string_pretty(json).map_err(anyhow::Error::from)?)
}

pub fn show(job: &JobFile, reveal: bool, invocation: &Invocation) -> Result<(), Failure> {
    let reporter = &invocation.reporter;
    let mut document = load(job, reporter)?;
    if reveal {
        document.decode_secrets(reporter)?;
    } else {
        invocation.with_catalog(|mut catalog| {
            // A job can be shown without having its plugins.
            for (role, name) in document.plugins() {
                let plugin = catalog.resolve(role, &name, Limits::default());
                plugin.iter().for_each(|plugin| plan::declare_secrets(plugin, reporter));
            }
            Ok(())
        })?;
        document.mask_secrets(reporter);
    }
    print_json(&document.tree().to_json())
}

/// `passed_on` are the arguments that go to a cluster engine.
pub fn run(options: &Run, passed_on: &[String], invocation: &Invocation) -> Result<(), Failure> {
    let reporter = &invocation.reporter;
    let engine = Engine::of(options, passed_on)?;
    let mut document = load(&options.job, reporter)?;
    if options.encrypt && !options.check {
        document.encode_secrets(reporter)?;
        return print_json(&document.tree().plain());
    }
    document.decode_secrets(reporter)?;
    if options.decrypt && !options.check {
        return print_json(&document.tree().plain());
    }

    invocation.with_catalog(|mut catalog| {
        // A missing plugin is the first thing to know, before any wiring is mended or code compiled.
        if let Document::SeaTunnel(document) = &document {
            for (role, name, at) in document.plugins() {
                catalog.origin(role, name).map_err(|error| Problem { at, ..error.into() })?;
            }
        }
        let execution = &options.execution;
        let state_folder = execution.state_dir.as_deref();
        let mut job = document.clone().into_job(reporter)?;
        job.settings.protected.push((Purpose::JobFile, options.job.path()));
        job.settings.protected.extend(state_folder.map(|path| (Purpose::StateFolder, path.into())));
        job.settings.tolerate.extend(execution.tolerate.clone());
        match engine {
            Engine::Flink { deploy_mode, target } if !execution.dry_run => {
                let name = options.name.clone().or(written_name(&job.settings));
                job.settings.name = name.unwrap_or(DEFAULT_NAME.into());
                let request =
                    Request { job_file: options.job.path(), deploy_mode, target, passed_on };
                return flink::run(options, &request, document, job, catalog, invocation);
            }
            Engine::Spark { deploy_mode } if !execution.dry_run => {
                return spark::run(options, deploy_mode, passed_on, job, catalog, invocation);
            }
            _ => {}
        }
        job.settings.name = options.name.clone().unwrap_or(job.settings.name);
        if options.check {
            let checkpoint_files = state_folder.map(|path| Arc::new(CheckpointFiles::new(path)));
            let plan_options = PlanOptions { checkpoint_files, ..PlanOptions::default() };
            let mut plan = plan::plan(&job, &mut catalog, reporter, plan_options)?;
            plan::check_guarantees(&plan)?;
            plan.choose_exactly_once(false);
            recovery::allowed_retries(&plan)?;
            say(&check::grants(&plan)?);
            return Ok(());
        }
        run_locally(job, catalog, execution, Hooks::default(), invocation)
    })
}
