//! Drives one writer of a sink.

use std::time::{Duration, Instant};

use rtunnel_contract::{Batch, Context};
use rtunnel_job::diagnostics::Problem;

use super::{Barrier, BarrierKind, Lane, Operator, Output, Snapshot};
use crate::plugin::Instance;
use crate::state::Blob;

/// The longest that a row of a quiet stream stays in a sink's buffer.
const FLUSH_DELAY: Duration = Duration::from_millis(800);

pub struct Writer {
    instance: Instance,
    flush_due: Option<Instant>,
}

impl Writer {
    pub fn new(instance: Instance) -> Self {
        Self { instance, flush_due: None }
    }

    fn send_rejected(&mut self, output: &mut dyn Output) -> Result<(), Problem> {
        output.send_all(Lane::Rejected, self.instance.take_diverted())
    }
}

impl Operator for Writer {
    fn open(&mut self, context: &Context, states: &[Vec<u8>]) -> Result<(), Problem> {
        self.instance.open_writer(context, states)
    }

    fn process(&mut self, batch: Batch, output: &mut dyn Output) -> Result<(), Problem> {
        self.instance.write(batch)?;
        self.flush_due.get_or_insert_with(|| Instant::now() + FLUSH_DELAY);
        self.send_rejected(output)
    }

    fn timer(&self) -> Option<Instant> {
        self.flush_due
    }

    fn on_timer(&mut self, output: &mut dyn Output) -> Result<(), Problem> {
        self.flush_due = None;
        self.instance.flush()?;
        self.send_rejected(output)
    }

    fn end_snapshot(&mut self, output: &mut dyn Output) -> Result<(), Problem> {
        self.instance.note_snapshot_end();
        self.on_timer(output)
    }

    fn snapshot(&mut self, barrier: Barrier, output: &mut dyn Output) -> Result<Snapshot, Problem> {
        self.flush_due = None;
        let last = barrier.kind == BarrierKind::Last;
        let prepared = self.instance.prepare_commit(barrier.checkpoint, last)?;
        self.send_rejected(output)?;
        Ok(Snapshot {
            state: prepared.state.map(Blob::from),
            commit: prepared.commit.map(Blob::from),
        })
    }

    fn bad_rows(&mut self) -> u64 {
        self.instance.bad_rows()
    }

    /// The rows ahead of a failure are written, so that its effect does not depend on timing.
    fn input_failed(&mut self) -> Result<(), Problem> {
        self.instance.flush()
    }

    fn abort(&mut self) -> Result<(), Problem> {
        if self.instance.is_broken() { Ok(()) } else { self.instance.abort_sink(&[]) }
    }
}
