//! What `run` does around the submission, on every cluster engine.

use std::os::unix::fs::PermissionsExt;

use anyhow::Context;
use rtunnel_job::Problem;
use rtunnel_job::diagnostics::{eprint_line, say};
use tempfile::TempDir;

use crate::capability::Support;
use crate::cli::arguments::Run;
use crate::cli::output::report::Report;
use crate::cli::{Failure, Invocation, print};
use crate::engine::submit::Ending;
use crate::plan::Plan;

/// Asks the servers what can be asked from here, and gives a private folder for the job's jar.
pub fn prepare(plan: &Plan, options: &Run, engine: &str) -> Result<TempDir, Failure> {
    // The client may have no way to the servers, and then the cluster finds out.
    for sink in plan.stages.iter().filter(|stage| stage.plan.exactly_once && !options.print_command)
    {
        if let Ok(Support::Refused(refusal)) = sink.lifecycle().exactly_once_support() {
            return Err(sink.problem(refusal).into());
        }
    }
    let (prefix, private) =
        (format!("rtunnel-{}-", engine.to_lowercase()), PermissionsExt::from_mode(0o700));
    let folder = tempfile::Builder::new().prefix(&prefix).permissions(private).tempdir();
    Ok(folder.context("cannot make a folder for the job's jar")?)
}

pub fn print_command(command: &[String], folder: TempDir) -> Result<(), Failure> {
    eprint_line(&format!(
        "The job's jar is in {}. It holds the job's secrets, so remove it after use.",
        folder.keep().display()
    ));
    print(&command.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" "))
}

pub fn conclude(
    ending: Result<Ending, Problem>,
    plan: &Plan,
    engine: &str,
    invocation: &Invocation,
) -> Result<(), Failure> {
    match ending.map_err(Failure::Failed)? {
        Ending::Detached => {
            invocation.report.iter().for_each(Report::note_detached);
            say(&format!(
                "Job {} was submitted; {engine}'s own pages and commands tell how it ends.",
                plan.settings.name
            ));
            Ok(())
        }
        Ending::Ended { outcome, counted } => {
            if counted {
                invocation.summarize(plan, &outcome, invocation.started.elapsed());
            }
            Failure::unless_done(outcome)
        }
        Ending::Unexplained(problem) => Err(Failure::Failed(problem)),
    }
}

/// For a shell.
fn quoted(word: &str) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || "-_./=:,@+".contains(character);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
