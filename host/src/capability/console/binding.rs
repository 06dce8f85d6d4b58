//! The `console` interface.

use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use rtunnel_contract::{Capability, fault};
use rtunnel_job::diagnostics::printable;

use super::wit::Host;
use crate::sandbox::{Answer, Sandbox};

static IS_CLOSED: AtomicBool = AtomicBool::new(false);

/// Whether a plugin found that the reader of standard output had gone, as `head` does.
pub fn is_closed() -> bool {
    IS_CLOSED.load(Ordering::Relaxed)
}

impl Host for Sandbox {
    fn print(&mut self, text: Vec<u8>) -> Answer<()> {
        self.fatal.check()?;
        if !self.access.grants.has(Capability::Console) {
            return Err(self.fatal.violation("it printed to standard output, which only a sink that declares `console` may, while it runs").into());
        }
        if self.access.skips_writes() {
            self.access.record_skipped_lines("print", &text);
            return Ok(());
        }
        if let Some(held) = &self.access.services.held_output {
            let is_cancelled = || self.access.services.cancel.is_cancelled();
            if held.add(text, is_cancelled) > self.access.limits.memory {
                let excess = "one call printed more than fits `sandbox.memory`";
                return Err(self.fatal.violation(excess).into());
            }
            return Ok(());
        }
        Ok(print(text)
            .map_err(|error| self.fatal.fail(fault!("cannot write to standard output: {error}")))?)
    }
}

pub fn print(mut text: Vec<u8>) -> std::io::Result<()> {
    let mut out = std::io::stdout().lock();
    // A file or pipe must get the data unaltered.
    if out.is_terminal() {
        text = printable(&String::from_utf8_lossy(&text)).into();
    }
    let written = out.write_all(&text).and_then(|()| out.flush());
    written.inspect_err(|error| {
        _ = IS_CLOSED.fetch_or(error.kind() == ErrorKind::BrokenPipe, Ordering::Relaxed)
    })
}
