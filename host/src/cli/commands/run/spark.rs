//! `run --engine spark`.

use std::time::Duration;

use rtunnel_contract::Mode;
use rtunnel_job::diagnostics::say;
use rtunnel_job::{Job, Problem};

use super::cluster;
use crate::cli::arguments::Run;
use crate::cli::output::check;
use crate::cli::{Failure, Invocation};
use crate::engine::spark::{
    self, Configuration, DeployMode, ENGINE, Installation, Request, Submission,
};
use crate::engine::submit::{self, DEFAULT_NAME, Ending, MainClass, written_name};
use crate::plugin::Catalog;

/// A signal is how a streaming job is meant to end well. Spark cannot commit a part of a job, so
/// one gets this long to come to its end.
const STREAMING_GRACE: Duration = Duration::from_secs(20);

pub fn run(
    options: &Run,
    deploy_mode: DeployMode,
    passed_on: &[String],
    mut job: Job,
    mut catalog: Catalog,
    invocation: &Invocation,
) -> Result<(), Failure> {
    let (runtime, reporter) = (&catalog.runtime.clone(), &invocation.reporter);
    let configuration = Configuration::read(&job.settings);
    let name = options.name.clone().or(written_name(&job.settings));
    job.settings.name =
        name.unwrap_or(configuration.get("spark.app.name").unwrap_or(DEFAULT_NAME).into());
    let master = match (&options.master, configuration.get("spark.master")) {
        (Some(master), _) => (master.as_str(), "--master"),
        (None, written) => (written.unwrap_or("local[*]"), "env: `spark.master`"),
    };
    let request = Request::new(master, deploy_mode, passed_on)?;
    let spark = Installation::locate()?;
    let grace = if job.settings.mode == Mode::Streaming { STREAMING_GRACE } else { Duration::ZERO };
    let connect = !options.check;
    let submission =
        Submission::plan(job, &mut catalog, configuration, request, reporter, connect)?;
    let plan = &submission.plan;
    submit::warn_of_local_places(plan, ENGINE);
    if options.check {
        say(&check::grants(plan)?);
        return Ok(());
    } else if !options.print_command {
        spark.check_can_run()?;
    }
    let (base, folder) = (submit::find_jar(ENGINE)?, cluster::prepare(plan, options, ENGINE)?);
    let self_contained = options.print_command || deploy_mode == DeployMode::Cluster;
    let jar = submission.write_jar(&catalog, &base, folder.path(), self_contained)?;
    let command = submission.command(&spark, &jar);
    if options.print_command {
        return cluster::print_command(&command, folder);
    }
    let driver = MainClass::Here { folder: folder.path(), grace };
    let ending = match deploy_mode {
        DeployMode::Cluster => {
            submit::follow(&command, &[], MainClass::Elsewhere, None, plan, runtime)
        }
        DeployMode::Client => match spark::follow(&command, driver, plan, runtime) {
            // As with `--version`, or a `spark-submit` that is told elsewhere to detach.
            Ok(Ending::Detached) => {
                Err(Problem::new(format!("{} ended without running the job", command[0])))
            }
            other => other,
        },
    };
    cluster::conclude(ending, plan, ENGINE, invocation)
}
