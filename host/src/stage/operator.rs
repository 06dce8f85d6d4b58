//! What a transform and a sink's writer have in common: both take rows in, and keep a timer.

use std::time::Instant;

use rtunnel_contract::{Batch, Context, Role};
use rtunnel_job::diagnostics::Problem;

use super::transform::Transform;
use super::writer::Writer;
use super::{Barrier, Output};
use crate::plan::Stage;
use crate::state::Blob;

/// What an operator has at a barrier.
#[derive(Default)]
pub struct Snapshot {
    /// To open it with when the job is continued.
    pub state: Option<Blob>,
    /// A writer's work, for the committer.
    pub commit: Option<Blob>,
}

pub trait Operator {
    /// With the states of any number of earlier instances.
    fn open(&mut self, context: &Context, states: &[Vec<u8>]) -> Result<(), Problem>;

    /// Takes a piece that [`Stage::receive`] gave.
    fn process(&mut self, batch: Batch, output: &mut dyn Output) -> Result<(), Problem>;

    /// When `on_timer` is due.
    fn timer(&self) -> Option<Instant>;

    fn on_timer(&mut self, output: &mut dyn Output) -> Result<(), Problem>;

    /// All its inputs have given the rows of their sources' snapshots.
    fn end_snapshot(&mut self, output: &mut dyn Output) -> Result<(), Problem> {
        output.end_snapshot()
    }

    /// No more rows follow, though barriers do.
    fn end_input(&mut self, _output: &mut dyn Output) -> Result<(), Problem> {
        Ok(())
    }

    fn snapshot(&mut self, barrier: Barrier, output: &mut dyn Output) -> Result<Snapshot, Problem>;

    fn bad_rows(&mut self) -> u64;

    /// A stage before this one has failed, and its rows have all come.
    fn input_failed(&mut self) -> Result<(), Problem> {
        Ok(())
    }

    /// Drops the work since the last snapshot.
    fn abort(&mut self) -> Result<(), Problem> {
        Ok(())
    }
}

impl Stage {
    /// A new instance of this transform or sink, not yet open.
    pub fn operator(&self) -> Result<Box<dyn Operator + '_>, Problem> {
        Ok(match self.role() {
            Role::Sink => Box::new(Writer::new(self.instance()?)),
            _ => Box::new(Transform::new(self, self.instance()?)),
        })
    }
}
