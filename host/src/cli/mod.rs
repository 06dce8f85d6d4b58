//! The command line. Rows and requested listings go to standard output, all else to standard error.
//!
//! `arguments` says what can be asked for, `commands` does it, and `output` tells of a job.

mod arguments;
mod commands;
mod engine_choice;
mod failure;
mod output;
mod usage;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arguments::{Arguments, Command};
use clap::Parser;
use commands::{
    copy, cutover, export, import, init, install, manuals, new_plugin, option_reference, plugins,
    publish, run, test_plugin,
};
use failure::Failure;
use output::report::Report;
use output::{logging, summary};
use rtunnel_job::diagnostics::terminal;
use rtunnel_job::{Problem, Reporter};

use crate::capability::console;
use crate::engine::{self, Outcome, worker};
use crate::plan::Plan;
use crate::plugin::embedded::{self, Embedded};
use crate::plugin::{Catalog, Runtime, compiler, precompiled};
use crate::sandbox::process;

/// As a shell reports SIGPIPE. Rows were left unprinted, so it cannot be 0.
const OUTPUT_CLOSED: u8 = 141;

/// What every command has, whatever its own arguments.
struct Invocation {
    reporter: Arc<Reporter>,
    mapping: Option<PathBuf>,
    report: Option<Report>,
    started: Instant,
}

impl Invocation {
    fn with_catalog<T>(
        &self,
        command: impl FnOnce(Catalog) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        with_runtime(|runtime| command(Catalog::new(runtime, self.mapping.as_deref())?))
    }

    fn summarize(&self, plan: &Plan, outcome: &Outcome, elapsed: Duration) {
        self.report.iter().for_each(|report| report.record(plan, elapsed));
        if !console::is_closed() {
            summary::print(plan, outcome, elapsed);
        }
    }

    fn dispatch(&mut self, command: &Command, passed_on: &[String]) -> Result<(), Failure> {
        let report = command.execution().and_then(|execution| execution.report.as_deref());
        self.report = report.map(Report::create).transpose()?;
        match command {
            Command::Run(options) => run::run(options, passed_on, self),
            Command::Import(options) => import::import(options, self),
            Command::Export(options) => export::export(options, self),
            Command::Copy(options) => copy::copy(options, self),
            Command::Cutover(options) => cutover::cutover(options),
            Command::Verify(options) => copy::verify(options, self),
            Command::Init(options) => init::init(options, self),
            Command::Show { job, reveal } => run::show(job, *reveal, self),
            Command::Plugins { name, sha256 } => {
                plugins::show(name.as_deref(), sha256.as_deref(), self)
            }
            Command::InstallPlugin(options) => install::install(options, self),
            Command::UninstallPlugin { name } => install::uninstall(name),
            Command::NewPlugin(options) => new_plugin::create(options),
            Command::TestPlugin(options) => test_plugin::test(options, self),
            Command::PublishPlugin { file, target } => publish::publish(file, target),
            Command::CompilePlugin => with_runtime(|runtime| compiler::serve(runtime.engine())),
            Command::Completions { shell } => manuals::completions(*shell),
            Command::ManPages { folder } => manuals::man_pages(folder),
            Command::Precompile { folder } => Ok(precompiled::write_all(folder)?),
            Command::OptionReference => option_reference::print_page(self),
            Command::Worker { folder } => {
                with_runtime(|runtime| Ok(worker::serve(&runtime, folder.clone(), summary::print)?))
            }
        }
    }
}

pub fn main(embedded: Embedded) -> ExitCode {
    embedded::set(embedded);
    let (ours, passed_on) = engine_choice::split_off_engines(std::env::args_os().collect());
    let words: Vec<String> = ours.iter().map(|word| word.to_string_lossy().into()).collect();
    let Arguments { command, verbose, quiet, log_format, plugin_mapping } =
        Arguments::try_parse_from(ours)
            .unwrap_or_else(|error| usage::with_tip(error, &words).exit());
    logging::init(verbose);
    terminal::set_quiet(quiet);
    terminal::set_json(log_format == "json");
    let reporter =
        Arc::new(Reporter::new(command.execution().is_some_and(|execution| execution.strict)));
    let mut invocation = Invocation {
        reporter: reporter.clone(),
        mapping: plugin_mapping,
        report: None,
        started: Instant::now(),
    };
    let prepared = process::prepare().map_err(|advice| Failure::Failed(Problem::new(advice)));
    let ended = prepared.and_then(|()| invocation.dispatch(&command, &passed_on));
    let (mut problem, mut code) = match ended {
        Ok(()) => (None, 0),
        Err(_) if console::is_closed() => (None, OUTPUT_CLOSED),
        Err(Failure::OutputClosed) => (None, OUTPUT_CLOSED),
        Err(Failure::Interrupted) => (None, 130),
        Err(Failure::Failed(problem)) => (Some(problem), 1),
        Err(Failure::Rejected(problem)) => (Some(problem), 2),
    };
    if let Some(problem) = &mut problem {
        process::add_remedy(&mut problem.message);
        reporter.error(problem);
        logging::copy_to_file(tracing::Level::ERROR, &problem.message);
    }
    if let Some(Err(unwritten)) =
        invocation.report.map(|report| report.finish(code, problem.as_ref(), &reporter))
    {
        reporter.error(&unwritten);
        code = code.max(1);
    }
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
