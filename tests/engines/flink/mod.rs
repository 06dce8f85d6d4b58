//! `--engine flink`. `RTUNNEL_TEST_FLINK` chooses another version than the default.

mod before_1_15;
mod cluster;
mod cluster_support;
mod local;
mod submitting;

use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::support::{Scratch, repository};

static HOME: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut install = Command::new(repository("scripts/flink-home"));
    let output = install.args(std::env::var("RTUNNEL_TEST_FLINK")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().last().unwrap().into()
});

/// Several Flinks or Sparks at once would starve each other into missing heartbeats.
pub fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `rtunnel run job.conf --engine flink` on this text, with the real Flink.
pub fn on_flink(scratch: &Scratch, job: &str, arguments: &[&str]) -> Command {
    scratch.write("job.conf", job);
    let mut command = scratch.command(&["run", "job.conf", "--engine", "flink"]);
    command.args(arguments).env("FLINK_HOME", &*HOME).env("FLINK_LOG_DIR", scratch.path(""));
    command
}
