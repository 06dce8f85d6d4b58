//! What the end-to-end tests stand on: the real binary in a scratch folder, and real servers.

pub mod certificates;
pub mod cluster;
pub mod databases;
pub mod guest;
pub mod jobs;
pub mod proxy;
pub mod redis;
pub mod registry;
mod scratch;
pub mod web;
pub mod writers;

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

pub use scratch::{Outcome, Running, Scratch};

/// Long enough for a busy machine; a test that needs it is about to fail.
const PATIENCE: Duration = Duration::from_secs(180);

/// A path from the top of the repository.
pub fn repository(path: &str) -> PathBuf {
    let package = std::env::var_os("CARGO_MANIFEST_DIR").expect("cargo runs the tests");
    Path::new(&package).join(path)
}

/// The binary under test. `RTUNNEL_BINARY` names another, to see a new test fail on an old release.
pub fn binary() -> PathBuf {
    std::env::var_os("RTUNNEL_BINARY").unwrap_or(env!("CARGO_BIN_EXE_rtunnel").into()).into()
}

/// The folder that `scripts/setup` installs into.
pub fn tools() -> PathBuf {
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    cache.unwrap_or_else(|| std::env::home_dir().unwrap().join(".cache")).join("rtunnel-tools")
}

#[track_caller]
pub fn wait_until(what: &str, mut ready: impl FnMut() -> bool) {
    let began = Instant::now();
    while !ready() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A loopback port that no other test gets. It lies below the ephemeral range, so that no
/// connection takes it meanwhile, and its cluster bus port is free too.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let is_free = |port: u16| TcpListener::bind(("127.0.0.1", port)).is_ok();
    let start = (std::process::id() % 8 * 1000) as u16;
    let candidates =
        std::iter::repeat_with(|| 2000 + (start + NEXT.fetch_add(1, Ordering::Relaxed)) % 8000);
    candidates
        .take(8000)
        .find(|&port| is_free(port) && is_free(port + 10_000))
        .expect("a free port")
}

/// A server that a test started, which ends with the test.
pub struct Process(pub Child);

impl Process {
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        let child = command.stdin(Stdio::null()).spawn();
        Self(child.unwrap_or_else(|error| {
            panic!("cannot start {command:?}: {error}; `make test` installs it")
        }))
    }

    pub fn kill(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
