//! `--engine spark`. `RTUNNEL_TEST_SPARK` chooses another version than the default.

mod cluster;
mod local;
mod submitting;

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Scratch, repository};

/// Quick to start matters more here than quick to run.
const QUICK_JVM: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC";

static HOME: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut install = Command::new(repository("scripts/spark-home"));
    let output = install.args(std::env::var("RTUNNEL_TEST_SPARK")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().last().unwrap().into()
});

/// `rtunnel run FILE --engine spark` with the real Spark. All its temporary files go into `tmp`.
fn on_spark(scratch: &Scratch, file: &str, master: &str) -> Command {
    let temporary = scratch.path("tmp");
    fs::create_dir_all(&temporary).unwrap();
    let mut command = scratch.command(&["run", file, "--engine", "spark", "--master", master]);
    command.args(["--conf", "spark.ui.enabled=false"]);
    command.env("SPARK_HOME", &*HOME).env("SPARK_LOCAL_IP", "127.0.0.1").env("TMPDIR", &temporary);
    command
        .env("SPARK_SUBMIT_OPTS", format!("{QUICK_JVM} -Djava.io.tmpdir={}", temporary.display()));
    command
}

/// The id and the command line of each living process that has this text in its command line.
fn processes_with(text: &str) -> Vec<(u32, String)> {
    let describe = |entry: fs::DirEntry| {
        let line = fs::read_to_string(entry.path().join("cmdline")).ok()?;
        Some((entry.file_name().to_str()?.parse().ok()?, line))
    };
    let all = fs::read_dir("/proc").unwrap().flatten().filter_map(describe);
    all.filter(|(_, line)| line.contains(text)).collect()
}

/// The rtunnel workers that were unpacked into this folder's `tmp`.
fn children_in(scratch: &Scratch) -> Vec<(u32, String)> {
    processes_with(scratch.path("tmp/rtunnel-worker-").to_str().unwrap())
}

/// The parent of a process.
fn parent_of(id: u32) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
}

fn kill(id: u32) {
    assert!(
        Command::new("sh").args(["-c", &format!("kill -KILL {id}")]).status().unwrap().success()
    );
}
