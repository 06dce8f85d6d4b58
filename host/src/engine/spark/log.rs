//! Spark logs every step, with stack traces. The user needs only its warnings,
//! such as that the cluster has no room for the job.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, PipeReader};
use std::sync::Arc;

use anyhow::Context;
use rtunnel_job::Problem;
use rtunnel_job::diagnostics::{eprint_line, say};

use crate::engine::submit::{self, Ending, MainClass};
use crate::plan::Plan;
use crate::plugin::Runtime;

const KEPT_LINES: usize = 20;

/// Warnings that mean nothing for the job, or that the client gives in its own words.
const NEEDLESS: [&str; 6] = [
    "NativeCodeLoader",
    " Worker: ",
    "the task was cancelled",
    "TaskKilled",
    "Executor: Exception in task",
    "aborting job",
];

fn is_news(line: &str) -> bool {
    (line.contains(" WARN ") || line.contains(" ERROR "))
        && !NEEDLESS.iter().any(|needless| line.contains(needless))
}

/// Gives the last lines that were not shown and may say why Spark has failed.
fn show_news(log: PipeReader) -> VecDeque<String> {
    let mut kept = VecDeque::new();
    for line in BufReader::new(log).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        if is_news(&line) {
            say(&line);
        } else if !line.starts_with('\t') && !line.contains(" INFO ") {
            kept.push_back(line.into());
            kept.drain(..kept.len().saturating_sub(KEPT_LINES));
        }
    }
    kept
}

/// Follows a job whose driver runs on this machine. With `-v`, the whole log shows.
pub fn follow(
    command: &[String],
    driver: MainClass,
    plan: &Plan,
    runtime: &Arc<Runtime>,
) -> Result<Ending, Problem> {
    if tracing::enabled!(tracing::Level::INFO) {
        return submit::follow(command, &[], driver, None, plan, runtime);
    }
    let (log, errors) = std::io::pipe().context("cannot make a pipe for Spark's log")?;
    let reader = std::thread::spawn(move || show_news(log));
    let ending = submit::follow(command, &[], driver, Some(errors), plan, runtime)?;
    let kept = reader.join().unwrap_or_default();
    if let Ending::Unexplained(_) | Ending::Detached = ending {
        kept.iter().for_each(|line| eprint_line(line));
    }
    Ok(ending)
}
