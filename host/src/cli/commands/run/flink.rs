//! `run --engine flink`.

use std::time::Duration;

use rtunnel_job::diagnostics::{MASK, say};
use rtunnel_job::{Assignment, Document, Job, Problem, Reporter, assignments};

use super::cluster;
use crate::cli::arguments::Run;
use crate::cli::output::check;
use crate::cli::{Failure, Invocation};
use crate::engine::flink::{ENGINE, Installation, Request, Submission};
use crate::engine::submit::{self, MainClass};
use crate::plugin::Catalog;

/// The `-i` arguments, fit for a command line: a value shows only if `show` would show it too.
/// The job must have been planned, since its plugins say which of their options are secret.
fn masked_variables(options: &Run, mut document: Document, reporter: &Reporter) -> Vec<String> {
    document.mask_secrets(reporter);
    let (shown, secrets) = (document.tree().to_raw_json(), reporter.secrets.read());
    let mask = |variable: &Assignment| {
        let is_open = !secrets.is_secret(&variable.name) && shown.get().contains(variable.value());
        format!("{}={}", variable.name, if is_open { &variable.written } else { MASK })
    };
    assignments(&options.job.variables).unwrap_or_default().iter().map(mask).collect()
}

fn check_target(request: &Request, flink: &Installation) -> Result<(), Problem> {
    let detaches = request.passed_on.iter().any(|word| word == "-d" || word == "--detached");
    match request.target {
        Some("yarn-per-job") if flink.version >= Some((2, 0)) => {
            Err(Problem::new("Flink 2 has no yarn-per-job; use --master yarn-application"))
        }
        Some("local") if detaches => Err(Problem::new(
            "a local cluster ends with its client, so --master local cannot be detached",
        )),
        _ => Ok(()),
    }
}

/// A local cluster runs in the client's JVM, which only passes bytes on. Java's optimising compiler
/// would take a core from the job for nothing. The user's own arguments come later, and win.
fn environment(request: &Request) -> Vec<(&'static str, String)> {
    let own = std::env::var("JVM_ARGS").unwrap_or_default();
    let arguments = format!("-XX:+IgnoreUnrecognizedVMOptions -XX:TieredStopAtLevel=1 {own}");
    Vec::from_iter((request.target == Some("local")).then_some(("JVM_ARGS", arguments)))
}

pub fn run(
    options: &Run,
    request: &Request,
    document: Document,
    job: Job,
    mut catalog: Catalog,
    invocation: &Invocation,
) -> Result<(), Failure> {
    let (runtime, reporter) = (&catalog.runtime.clone(), &invocation.reporter);
    let flink = Installation::locate()?;
    check_target(request, &flink)?;
    if !options.check && !options.print_command {
        flink.check_can_run()?;
    }
    let base = (!options.check).then(|| submit::find_jar(ENGINE)).transpose()?;
    let submission = Submission::plan(job, &mut catalog, &flink, reporter, !options.check)?;
    let plan = &submission.plan;
    submit::warn_of_local_places(plan, ENGINE);
    let Some(base) = base else {
        say(&check::grants(plan)?);
        return Ok(());
    };
    let folder = cluster::prepare(plan, options, ENGINE)?;
    let jar = submission.write_jar(&catalog, &base, folder.path())?;
    let variables = masked_variables(options, document, reporter);
    let command = submission.command(request, &variables, &flink, &jar);
    if options.print_command {
        return cluster::print_command(&command, folder);
    }
    let main_class = MainClass::Here { folder: folder.path(), grace: Duration::ZERO };
    let ending = submit::follow(&command, &environment(request), main_class, None, plan, runtime);
    cluster::conclude(ending, plan, ENGINE, invocation)
}
