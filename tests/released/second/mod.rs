//! What the second release stored. Each folder beside this file is the working folder of one job,
//! as that release's binary left it. Unless a test says otherwise, SIGINT stopped the `job.conf` in it.
//!
//! A state folder knows its servers by address, so each job has a loopback address of its own. It
//! knows its files by absolute path, so the jobs name them below `/proc/self/cwd`.

mod change_log;
mod copies;
mod files;
mod flink;
mod mapping;
mod redis_sink;
mod redis_source;

use std::fs;
use std::ops::Range;
use std::path::Path;

use crate::support::jobs::STATE;
use crate::support::redis::Server;
use crate::support::{Outcome, Running, Scratch, proxy, repository};

/// No server of a test is the one that a checkpoint knows.
const OTHER_SERVER: &[&str] = &["--tolerate", "server_restart"];

/// A copy of that folder.
fn restored(name: &str) -> Scratch {
    fn copy(folder: &Path, scratch: &Scratch, below: &str) {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let name = format!("{below}{}", entry.file_name().display());
            if entry.file_type().unwrap().is_dir() {
                copy(&entry.path(), scratch, &format!("{name}/"));
            } else {
                scratch.write(&name, fs::read(entry.path()).unwrap());
            }
        }
    }
    let scratch = Scratch::new();
    copy(&repository("tests/released/second").join(name), &scratch, "");
    scratch
}

/// An empty Redis at 127.0.62.`host`.
fn redis_at(host: u8) -> Server {
    let server = Server::start();
    proxy::listen(&format!("127.0.62.{host}:31390"), server.port, |_| proxy::Action::Forward);
    server
}

/// The folder's job, with a rate limit too high to slow it.
fn job_in(scratch: &Scratch) -> String {
    let job = scratch.read("job.conf");
    job.replace("rows_per_second = ", "rows_per_second = 100")
}

fn start(scratch: &Scratch, arguments: &[&str]) -> Running {
    scratch.start(&job_in(scratch), &[STATE, arguments].concat())
}

fn resume(scratch: &Scratch, arguments: &[&str]) -> Outcome {
    start(scratch, arguments).wait()
}

fn numbers(range: Range<usize>) -> Vec<String> {
    range.map(|n| n.to_string()).collect()
}
