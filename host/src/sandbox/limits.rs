//! How much memory and time an instance may use.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rtunnel_contract::Fault;
use rustix::time::{ClockId, clock_gettime};
use wasmtime::{ResourceLimiter, UpdateDeadline};

use super::{Access, FatalFault, process};

/// Connections, listings, streams and the like that one instance may hold at once.
pub const MAX_HANDLES: usize = 1024;

/// A plugin that was told of a fault gets this many epochs to return by itself, so that it can
/// still be asked to abort.
const EPOCHS_OF_GRACE: u32 = 10;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Limits {
    /// In bytes.
    pub memory: usize,
    /// Of the plugin's own computing, in one call.
    pub timeout: Duration,
    /// For one call, sleeping and I/O included.
    pub wait: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: 512 << 20, timeout: Duration::from_secs(30), wait: Duration::from_secs(600) }
    }
}

pub struct Meter {
    limits: Limits,
    fatal: FatalFault,
    /// Of all memories and tables together.
    allocated: usize,
    peak: Arc<AtomicUsize>,
    call_began: Duration,
    epochs_since_fault: u32,
}

impl Meter {
    pub fn new(access: &Access, fatal: FatalFault) -> Self {
        let (limits, peak) = (access.limits, access.peak_memory.clone());
        Self {
            limits,
            fatal,
            peak,
            allocated: 0,
            call_began: Duration::ZERO,
            epochs_since_fault: 0,
        }
    }

    pub fn begin_call(&mut self) {
        (self.call_began, self.epochs_since_fault) = (thread_time(), 0);
    }

    /// Runs whenever the epoch has moved on while the plugin computes.
    pub fn on_epoch(&mut self) -> UpdateDeadline {
        if thread_time().saturating_sub(self.call_began) > self.limits.timeout {
            let limit = self.limits.timeout;
            self.fatal.violation(format_args!("it computed for more than {limit:?} in one call; if it needs to, raise `sandbox.timeout`"));
            return UpdateDeadline::Interrupt;
        }
        self.epochs_since_fault += u32::from(self.fatal.check().is_err());
        // Yielding lets the caller notice `sandbox.wait` and a cancelled job.
        if self.epochs_since_fault > EPOCHS_OF_GRACE {
            UpdateDeadline::Interrupt
        } else {
            UpdateDeadline::Yield(1)
        }
    }

    fn allocate(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.allocated = self.allocated.saturating_add(bytes);
        self.peak.fetch_max(self.allocated, Ordering::Relaxed);
        if self.allocated > self.limits.memory {
            let limit = self.limits.memory >> 20;
            let fault = self.fatal.violation(format_args!(
                "it wanted more than {limit} MB of memory; if it needs that, raise `sandbox.memory`"
            ));
            wasmtime::bail!("{fault}");
        }
        Ok(true)
    }
}

/// A call runs on one thread, so this leaves out its waiting and the other stages' work.
fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

impl ResourceLimiter for Meter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.allocate(desired.saturating_sub(current))
    }

    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        // Otherwise the plugin has asked for more than it declared, and is told so.
        if error.root_cause().to_string().contains("os error")
            && let Some(advice) = process::address_space_advice()
        {
            wasmtime::bail!("{}", self.fatal.fail(Fault::new(advice)));
        }
        Ok(())
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.allocate(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }

    fn instances(&self) -> usize {
        200
    }

    /// Without a cap on address space, each one reserves gigabytes of it.
    fn memories(&self) -> usize {
        8
    }
}
