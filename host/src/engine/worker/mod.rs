//! The child process that runs a part of a job for a cluster engine, in the same sandbox as anywhere.
//!
//! The engine's jar starts it, gives it the planned job (`bundle`), and sends it the requests of
//! `frame`. Every worker has a `context`, and counts in a `tally`.
//!
//! Where the engine moves the rows, as Flink does, a worker is one instance: an `enumerator`, a
//! `reader`, an `operator` or the job's one `committer`. They pass `record`s to each other through
//! the engine, and leave their `saved` state with it.
//!
//! Where the engine only runs tasks, as Spark does, each task is a `chain` of instances, and the
//! job has one `driver`. They speak of the tasks' `shares`.

pub mod bundle;
mod chain;
mod committer;
mod context;
mod driver;
mod enumerator;
pub mod frame;
mod operator;
mod reader;
mod record;
mod saved;
mod shares;
pub mod tally;

use std::io::{BufReader, BufWriter, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use context::{Kind, WorkerContext};
use crossbeam_channel::Receiver;
use frame::{Frame, PROTOCOL, reply, request, tag};
use rtunnel_job::diagnostics::{Problem, eprint_line};
use rustix::process::{Pid, getppid};

use super::Outcome;
use crate::plan::Plan;
use crate::plugin::Runtime;
use crate::sandbox::process;

const BUFFER_BYTES: usize = 64 << 10;
const PIPE_BYTES: libc::c_int = 256 << 10;

/// Says how a job has ended, where no client is there to say it.
pub type Summarize = fn(&Plan, &Outcome, Duration);

trait Task {
    /// Fills in the reply, which starts as `OK` with no timer.
    fn answer(&mut self, request: &Frame, reply: &mut Frame) -> Result<(), Problem>;

    /// The task is over, whether it went well or not.
    fn close(&mut self) -> Result<(), Problem> {
        Ok(())
    }
}

pub fn serve(runtime: &Arc<Runtime>, folder: PathBuf, summarize: Summarize) -> anyhow::Result<()> {
    let parent = getppid();
    end_with(parent, folder.clone())?;
    widen_pipes();
    let requests = read_requests()?;
    // Standard output itself would be flushed at each line break in the data.
    let output = std::fs::File::from(std::io::stdout().as_fd().try_clone_to_owned()?);
    let mut output = BufWriter::with_capacity(BUFFER_BYTES, output);
    let mut send = |frame: &Frame| frame.write(&mut output).and_then(|()| output.flush());
    send(&Frame { number: PROTOCOL, ..Frame::default() })?;

    let first = requests.recv()??;
    let worker = WorkerContext::new(&first, runtime, folder.clone(), summarize)?;
    let (mut task, mut next) = (None::<Box<dyn Task>>, Some(first));
    let mut has_failed = false;
    // What was sent ahead of a failure's reply must not be written.
    while let Some(request) = next.filter(|request| !has_failed || request.code != request::TAKE) {
        let mut reply = Frame { code: reply::OK, number: -1, parts: Vec::new() };
        let answered = match &mut task {
            None if request.code == request::OPEN => {
                open(&worker, &request, &mut reply).map(|opened| task = Some(opened))
            }
            None => Err(unexpected(&request)),
            Some(task) => task.answer(&request, &mut reply),
        };
        has_failed |= answered.is_err();
        finish_reply(&worker, answered, &mut reply);
        next = send(&reply).ok().and_then(|()| requests.recv().ok()?.ok());
    }
    let closed = task.map_or(Ok(()), |mut task| task.close());
    worker.services.reporter.take_held().iter().chain(&closed.err()).for_each(log);
    if getppid() != parent {
        tidy_up(&folder);
    }
    Ok(())
}

/// A batch then passes in one piece, and not in turns of 64 KB. If that is refused, it is only slower.
fn widen_pipes() {
    for pipe in [libc::STDIN_FILENO, libc::STDOUT_FILENO] {
        // SAFETY: it takes a number, and touches no memory.
        unsafe { libc::fcntl(pipe, libc::F_SETPIPE_SZ, PIPE_BYTES) };
    }
}

/// The jar may send a few requests ahead. Its writing must never wait for a busy plugin, since an
/// engine cannot interrupt that.
fn read_requests() -> std::io::Result<Receiver<std::io::Result<Frame>>> {
    let (sender, requests) = crossbeam_channel::unbounded();
    let read = move || {
        let mut input = BufReader::with_capacity(BUFFER_BYTES, std::io::stdin().lock());
        loop {
            let request = Frame::read(&mut input);
            let is_last = request.is_err();
            if sender.send(request).is_err() || is_last {
                return;
            }
        }
    };
    std::thread::Builder::new().name("requests".into()).spawn(read).map(|_| requests)
}

/// A busy process would not notice the end of its input. Linux's own signal for this comes when the
/// thread that started the process ends, which is too early.
fn end_with(parent: Option<Pid>, folder: PathBuf) -> std::io::Result<()> {
    let watch = move || {
        while getppid() == parent {
            std::thread::sleep(Duration::from_millis(100));
        }
        // An idle one is pushing back what it has popped.
        std::thread::sleep(Duration::from_secs(1));
        tidy_up(&folder);
        std::process::exit(1);
    };
    std::thread::Builder::new().name("parent".into()).spawn(watch).map(drop)
}

/// For a JVM that was killed: its workers' folders hold the job's TLS files and the binary.
fn tidy_up(folder: &Path) {
    if let Some(workers) = context::workers_folder(folder) {
        _ = std::fs::remove_dir_all(folder);
        _ = std::env::current_exe().map(std::fs::remove_file);
        // The last worker finds it empty.
        _ = std::fs::remove_dir(workers);
    }
}

fn with_line(problem: &Problem) -> String {
    match problem.at.line {
        0 => problem.text(),
        line => format!("{} (line {line} of the job file)", problem.text()),
    }
}

/// Standard error goes to the engine's log.
fn log(problem: &Problem) {
    eprint_line(&with_line(problem));
}

fn unexpected(request: &Frame) -> Problem {
    Problem::new(format!("the jar sent a worker the request {}, which is not for it", request.code))
}

fn open<'a>(
    worker: &'a WorkerContext,
    request: &Frame,
    reply: &mut Frame,
) -> Result<Box<dyn Task + 'a>, Problem> {
    Ok(match worker.task.part {
        Kind::Enumerator => Box::new(enumerator::EnumeratorTask::open(worker, request, reply)?),
        Kind::Reader => Box::new(reader::ReaderTask::open(worker)?),
        Kind::Operator => Box::new(operator::OperatorTask::open(worker, request, reply)?),
        Kind::Committer => Box::new(committer::CommitterTask::open(worker, request, reply)?),
        Kind::Driver => Box::new(driver::DriverTask::open(worker)?),
        Kind::Chain => Box::new(chain::ChainTask::open(worker, request)?),
    })
}

/// Adds what plugins have printed, and the failure if there was one.
fn finish_reply(worker: &WorkerContext, answered: Result<(), Problem>, reply: &mut Frame) {
    let printed = worker.take_printed();
    if !printed.is_empty() {
        reply.add(tag::PRINTED, printed);
    }
    if let Err(mut problem) = answered {
        process::add_remedy(&mut problem.message);
        worker.services.reporter.take_held().iter().for_each(log);
        let may_pass = problem.transient && worker.bundle.restarts;
        reply.code = if may_pass { reply::FAILED_FOR_NOW } else { reply::FAILED };
        reply.add(tag::TEXT, with_line(&problem));
    }
}
