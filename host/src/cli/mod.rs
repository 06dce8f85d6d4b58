//! The command line. Rows and requested listings go to standard output, all else to standard error.

mod arguments;
mod engine_choice;
mod flink_run;
mod install;
mod logging;
mod new_plugin;
mod plugins;
mod recovery;
mod run;
mod summary;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;

use arguments::{Arguments, Command};
use clap::Parser;

use crate::diagnostics::{Problem, Reporter};
use crate::engine::{self, Outcome};
use crate::flink::worker;
use crate::plan::PlanError;
use crate::plugin::Runtime;

/// Why a command did not succeed.
enum Failure {
    /// Exit 2: refused, with nothing written.
    Rejected(Problem),
    /// Exit 1: failed while running.
    Failed(Problem),
    /// Exit 130: a signal stopped a batch job.
    Interrupted,
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::Rejected(problem)
    }
}

impl From<PlanError> for Failure {
    fn from(error: PlanError) -> Self {
        match error {
            PlanError::Rejected(problem) => Self::Rejected(problem),
            PlanError::Failed(problem) => Self::Failed(problem),
        }
    }
}

impl Failure {
    fn unless_done(outcome: Outcome) -> Result<(), Self> {
        match outcome {
            Outcome::Finished | Outcome::Drained => Ok(()),
            Outcome::Interrupted => Err(Self::Interrupted),
            Outcome::Rejected(problem) => Err(Self::Rejected(problem)),
            Outcome::Failed(problem) => Err(Self::Failed(problem)),
        }
    }

    /// Exit 2 promises that nothing was written.
    fn after_writes(self) -> Self {
        match self {
            Self::Rejected(problem) => Self::Failed(problem),
            other => other,
        }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Rejected(error.into())
    }
}

pub fn main() -> ExitCode {
    let (ours, flinks) = engine_choice::split_off_flinks(std::env::args_os().collect());
    let arguments = Arguments::parse_from(ours);
    logging::init(arguments.verbose);
    let reporter =
        Arc::new(Reporter::new(matches!(&arguments.command, Command::Run(run) if run.strict)));
    let mapping = arguments.plugin_mapping.as_deref();
    let outcome = match &arguments.command {
        Command::Run(options) => run::run(options, &flinks, mapping, &reporter),
        Command::Show { job, reveal } => run::show(job, *reveal, &reporter),
        Command::Plugins { name } => plugins::list_or_describe(name.as_deref(), mapping),
        Command::InstallPlugin { sources, sha256, force } => {
            install::install(sources, sha256, *force)
        }
        Command::UninstallPlugin { name } => install::uninstall(name),
        Command::NewPlugin { dir, role } => new_plugin::create(dir, role),
        Command::FlinkWorker { folder } => {
            with_runtime(|runtime| Ok(worker::serve(&runtime, folder.clone())?))
        }
    };
    let (problem, code) = match outcome {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Interrupted) => return ExitCode::from(130),
        Err(Failure::Failed(problem)) => (problem, 1),
        Err(Failure::Rejected(problem)) => (problem, 2),
    };
    reporter.error(&problem);
    logging::copy_to_file(tracing::Level::ERROR, &problem.message);
    ExitCode::from(code)
}

/// Runs a command that needs plugins.
fn with_runtime<T>(command: impl FnOnce(Arc<Runtime>) -> Result<T, Failure>) -> Result<T, Failure> {
    let io = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .thread_name("io")
        .on_thread_start(engine::wake_politely)
        .enable_all()
        .build()
        .map_err(anyhow::Error::from)?;
    let outcome = command(Runtime::new(io.handle().clone())?);
    // A name lookup that a failed job left behind is not worth waiting for.
    io.shutdown_background();
    outcome
}

/// Prints a command's result. A reader that has seen enough may close the pipe.
fn print(text: &str) -> Result<(), Failure> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Failure::Failed(Problem::new(format!("cannot write to standard output: {error}"))))
        }
        _ => Ok(()),
    }
}

/// Lines with their cells in aligned columns.
fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell| cell.chars().count().min(60))
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let line = |row: &Vec<String>| {
        row.iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect::<String>()
            .trim_end()
            .to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
