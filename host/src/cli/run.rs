//! `run` and `show`.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::arguments::{JobFile, Run};
use super::{Failure, print, summary, with_runtime};
use crate::diagnostics::{Problem, Reporter, eprint_line};
use crate::engine::{self, Outcome};
use crate::job::seatunnel::{Document, Variables};
use crate::plan::{self, PlanError};
use crate::plugin::Catalog;

fn load(job: &JobFile, reporter: &Reporter) -> Result<Document, Problem> {
    Document::load(&job.path(), &Variables::parse(&job.variables, reporter)?, reporter)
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

pub fn run(options: &Run, mapping: Option<&Path>, reporter: &Arc<Reporter>) -> Result<(), Failure> {
    let started = Instant::now();
    let mut document = load(&options.job, reporter)?;
    if options.encrypt && !options.check {
        if !document.has_shade() {
            return Err(Problem::new("--encrypt needs shade.identifier = base64 in the job's env; without it the secrets would be printed as they are").into());
        }
        document.encode_secrets(reporter)?;
        return print_json(document.tree());
    }
    document.decode_secrets(reporter)?;
    if options.decrypt && !options.check {
        return print_json(document.tree());
    }

    with_runtime(|runtime| {
        let mut catalog = Catalog::new(runtime.clone(), mapping)?;
        // A missing plugin is the first thing to know, before any wiring is mended or code compiled.
        for (role, name, at) in document.plugins() {
            catalog.origin(role, name).map_err(|error| Problem { at, ..error.into() })?;
        }
        let mut job = document.into_job(reporter)?;
        job.settings.name = options.name.clone().unwrap_or(job.settings.name);
        let plan =
            plan::plan(job, &mut catalog, reporter, !options.check).map_err(
                |error| match error {
                    PlanError::Rejected(problem) => Failure::Rejected(problem),
                    PlanError::Failed(problem) => Failure::Failed(problem),
                },
            )?;
        if options.check {
            eprint_line(&summary::grants(&plan));
            return Ok(());
        }
        plan.services.bad_rows.open_file()?;
        let outcome = engine::run(&plan, &runtime);
        reporter.print_counted();
        eprint_line(&summary::counts(&plan, &outcome, started.elapsed()));
        match outcome {
            Outcome::Finished | Outcome::Drained => Ok(()),
            Outcome::Interrupted => Err(Failure::Interrupted),
            Outcome::Failed(problem) => Err(Failure::Failed(problem)),
        }
    })
}
