//! Runs the engine's command, and follows the job to its end.
//!
//! The jar's main class talks to this process in marked lines on standard output, and is told to
//! stop the job through standard input. `Client.java` is that side.

use std::io::{BufRead, BufReader, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rtunnel_contract::Mode;
use rtunnel_job::Problem;
use rtunnel_job::diagnostics::eprint_line;
use rustix::process::{Pid, Signal, kill_process};

use crate::capability::{Lifecycle, console};
use crate::engine::worker::tally::Report;
use crate::engine::{Outcome, Signals};
use crate::plan::{Plan, Stage};
use crate::plugin::Runtime;

const MARK: &str = "\u{1e}rtunnel ";

pub enum Ending {
    /// The engine took the job and did not wait for it.
    Detached,
    /// With `counted`, the plan's counts are the job's.
    Ended { outcome: Outcome, counted: bool },
    /// The command has failed, and the main class has not said why.
    Unexplained(Problem),
}

/// What the main class has said.
#[derive(Default)]
struct ClientMessages {
    /// It is waiting for the job's end.
    following: bool,
    stopped: bool,
    report: Option<Report>,
    failure: Option<Problem>,
}

/// Where the jar's main class runs.
#[derive(Clone, Copy)]
pub enum MainClass<'a> {
    /// With a private folder that it may use. It is told of a signal once the `grace` has passed.
    Here { folder: &'a Path, grace: Duration },
    /// On the cluster, so that a signal ends only the command.
    Elsewhere,
}

/// `log` takes what the command says on either output. Without one, all of that is shown.
pub fn follow(
    command: &[String],
    environment: &[(&str, String)],
    main_class: MainClass,
    mut log: Option<PipeWriter>,
    plan: &Plan,
    runtime: &Arc<Runtime>,
) -> Result<Ending, Problem> {
    let (folder, grace) = match main_class {
        MainClass::Here { folder, grace } => (Some(folder), grace),
        MainClass::Elsewhere => (None, Duration::ZERO),
    };
    let signals = Signals::listen(runtime)?;
    let cannot_run = |error| Problem::new(format!("cannot run {}: {error}", command[0]));
    let errors = log.as_ref().map(PipeWriter::try_clone).transpose().map_err(cannot_run)?;
    let mut child = Command::new(&command[0])
        .args(&command[1..])
        .envs(environment.iter().cloned())
        .env_remove("RTUNNEL_CLIENT")
        .envs(folder.map(|folder| ("RTUNNEL_CLIENT", folder)))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(errors.map_or_else(Stdio::inherit, Stdio::from))
        // A terminal's Ctrl-C would otherwise end the engine's client before it has stopped the job.
        .process_group(0)
        .spawn()
        .map_err(cannot_run)?;
    let (mut input, signal) = (child.stdin.take(), signals.clone().first());
    let to_end = folder.is_none().then(|| Pid::from_child(&child));
    let relay = runtime.io.spawn(async move {
        signal.await;
        tokio::time::sleep(grace).await;
        to_end.map(|command| kill_process(command, Signal::TERM));
        input.as_mut().map(|input| input.write_all(b"stop\n"));
        // The end of its input tells the main class that this process is gone.
        std::future::pending::<()>().await;
    });
    let mut messages = ClientMessages::default();
    for line in
        child.stdout.take().into_iter().flat_map(|output| BufReader::new(output).split(b'\n'))
    {
        messages.take(&String::from_utf8_lossy(&line.map_err(cannot_run)?), log.as_mut())?;
    }
    let status = child.wait().map_err(cannot_run)?;
    relay.abort();

    let ended = |outcome| Ok(Ending::Ended { outcome, counted: false });
    match messages {
        ClientMessages { failure, report: Some(report), .. } => {
            let outcome = conclude(report, plan, &signals);
            Ok(Ending::Ended { outcome: failure.map_or(outcome, Outcome::Failed), counted: true })
        }
        ClientMessages { failure: Some(problem), .. } => ended(Outcome::Failed(problem)),
        ClientMessages { stopped: true, .. } => ended(Outcome::Interrupted),
        ClientMessages { following: false, .. } if status.success() => Ok(Ending::Detached),
        _ if folder.is_none() && signals.has_come() => {
            eprint_line("The job may still run on the cluster; stop it there.");
            ended(Outcome::Interrupted)
        }
        _ => Ok(Ending::Unexplained(Problem::new(format!(
            "{} ended ({status}) before the job did; what it said is above",
            command[0]
        )))),
    }
}

impl ClientMessages {
    fn take(&mut self, line: &str, log: Option<&mut PipeWriter>) -> Result<(), Problem> {
        let (chatter, message) = line.split_once(MARK).unwrap_or((line, ""));
        match log {
            _ if chatter.is_empty() => {}
            Some(log) => _ = log.write_all(format!("{chatter}\n").as_bytes()),
            None => eprint_line(chatter),
        }
        let Some((kind, encoded)) = message.split_once(' ') else { return Ok(()) };
        let content = BASE64_STANDARD.decode(encoded).unwrap_or_default();
        match kind {
            "following" => self.following = true,
            "stopped" => self.stopped = true,
            "report" => self.report = serde_json::from_slice(&content).ok(),
            "printed" => console::print(content).map_err(|error| {
                Problem::new(format!("cannot write to standard output: {error}"))
            })?,
            _ => self.failure = Some(Problem::new(String::from_utf8_lossy(&content))),
        }
        Ok(())
    }
}

fn conclude(report: Report, plan: &Plan, signals: &Signals) -> Outcome {
    let Report { tally, ended, job_id, saved_states } = report;
    tally.warnings.iter().for_each(|warning| plan.services.reporter.notice(warning));
    tally.add_to(plan);
    for (position, stage) in plan.stages.iter().enumerate() {
        if let Some(saved_state) = saved_states.get(&position) {
            remove_markers(stage, &format!("{job_id}-{position}"), saved_state);
        }
    }
    let is_complete = ended && tally.covers_the_input();
    match plan.settings.mode {
        Mode::Streaming if signals.has_come() || !is_complete => Outcome::Drained,
        _ if is_complete => Outcome::Finished,
        _ => Outcome::Interrupted,
    }
}

/// Only a job that has finished can no longer be restored, and only its client sees that.
fn remove_markers(sink: &Stage, id: &str, saved_state: &str) {
    let mut access = sink.access.unconnected();
    access.id = id.into();
    let lifecycle = Lifecycle { stage: &access, ..sink.lifecycle() };
    let removed = lifecycle.restore(saved_state.as_bytes()).and_then(|()| {
        lifecycle.retire_markers();
        lifecycle.after_commit()
    });
    if let Err(mut problem) = removed {
        problem.message += "\nIts markers stay until they expire, in a day.";
        access.services.reporter.notice(&problem);
    }
}
