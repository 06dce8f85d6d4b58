//! The host's always-granted imports outside WebAssembly, so that unit tests can run a plugin.
//! What the plugin reports is kept for [`crate::testing`]. The local zone is UTC.

use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::time::{Duration, Instant, UNIX_EPOCH};

use super::bindings::rtunnel::plugin::report::{Level, Rejected, Warning};
use super::types::Fault;
use crate::testing::Reports;

thread_local! {
    pub static REPORTS: RefCell<Reports> = RefCell::default();
}

pub fn log(_level: Level, message: &str) {
    eprintln!("{message}");
}

pub fn panicking(message: &str) {
    eprintln!("{message}");
}

pub fn warn(warning: &Warning) -> Result<(), Fault> {
    REPORTS.with_borrow_mut(|reports| reports.warnings.push(warning.message.clone()));
    Ok(())
}

pub fn count(_table: u32, counter: &str, amount: u64) {
    REPORTS.with_borrow_mut(|reports| *reports.counts.entry(counter.into()).or_default() += amount);
}

pub fn reject(_what: &Rejected, reason: &str) -> Result<(), Fault> {
    REPORTS.with_borrow_mut(|reports| reports.rejections.push(reason.into()));
    Ok(())
}

pub fn end_snapshot() {}

pub fn has_snapshot_ended() -> bool {
    false
}

pub fn print(text: &[u8]) -> Result<(), Fault> {
    REPORTS.with_borrow_mut(|reports| reports.printed.push_str(&String::from_utf8_lossy(text)));
    Ok(())
}

pub fn now() -> i64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64
}

pub fn monotonic() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

pub fn sleep(milliseconds: u64) {
    std::thread::sleep(Duration::from_millis(milliseconds));
}

pub fn utc_offset(zone: Option<&str>, _unix_seconds: i64) -> Option<i32> {
    zone.is_none_or(|zone| zone == "UTC").then_some(0)
}

pub fn random() -> u64 {
    RandomState::new().hash_one(())
}
