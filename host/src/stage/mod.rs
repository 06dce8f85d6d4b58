//! Drives the plugin instances of a stage, in the same way on every engine.
//!
//! A driver is a state machine. It owns no thread and no queue: an engine calls it with what has
//! arrived, and it gives its rows to the engine's [`Output`].
//!
//! | Modules | Their job |
//! |---|---|
//! | `enumerator`, `reader` | The two parts of a source. |
//! | `backlog`, `throttle` | The rows that a reader has yet to send, and their rate limits. |
//! | `operator`, `transform`, `writer` | The instances that take rows in. |
//! | `committer` | Makes a sink's commits, and judges whether the job may. |

mod backlog;
mod committer;
mod enumerator;
mod operator;
mod reader;
mod throttle;
mod transform;
mod writer;

pub use committer::{Committer, check_bad_rows, too_few_rows};
pub use enumerator::Enumerator;
pub use operator::{Operator, Snapshot};
pub use reader::{NAP, Reader, Step};
use rtunnel_contract::Batch;
use rtunnel_job::diagnostics::Problem;
pub use throttle::{SharedThrottle, Throttle};

use crate::plan::{Input, Stage};

/// Flows behind the rows. What each instance has when it passes makes up a checkpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Barrier {
    pub checkpoint: u64,
    pub kind: BarrierKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BarrierKind {
    Periodic,
    /// The input is complete.
    Last,
    /// The job is being stopped, and can be continued from here.
    Suspend,
    /// A batch job is being stopped: write what was read, but commit nothing.
    Interrupt,
}

/// Which of a stage's two outputs a batch is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Rows,
    /// For the stages that take this one's rejected rows.
    Rejected,
}

/// Where an engine takes an instance's batches.
pub trait Output {
    fn send(&mut self, lane: Lane, batch: Batch) -> Result<(), Problem>;

    /// Tells the stages behind that a source's snapshot ends with the rows so far.
    fn end_snapshot(&mut self) -> Result<(), Problem>;

    fn send_all(&mut self, lane: Lane, batches: Vec<Batch>) -> Result<(), Problem> {
        let mut filled = batches.into_iter().filter(|batch| !batch.is_empty());
        filled.try_for_each(|batch| self.send(lane, batch))
    }
}

impl Input {
    pub fn lane(&self) -> Lane {
        if self.rejects { Lane::Rejected } else { Lane::Rows }
    }
}

impl Stage {
    /// A batch that has come by one of its inputs, in pieces that the plugin can take.
    pub fn receive(&self, input: &Input, mut batch: Batch) -> Result<Pieces, Problem> {
        self.check_order(input, &batch)?;
        batch.table = input.tables[batch.table];
        Ok(cut(batch, self.plan.max_batch_rows.map_or(usize::MAX, |rows| rows as usize)))
    }
}

pub type Pieces = Box<dyn Iterator<Item = Batch>>;

/// The batch in pieces of at most so many rows, except that an update's two rows stay together.
pub fn cut(batch: Batch, most: usize) -> Pieces {
    let (len, most) = (batch.len(), most.max(1));
    if len <= most {
        return Box::new([batch].into_iter());
    }
    let mut start = 0;
    Box::new(std::iter::from_fn(move || {
        let mut end = len.min(start + most);
        if start == end {
            return None;
        } else if batch.row(end - 1).is_replaced() {
            end = if most > 1 { end - 1 } else { end + 1 };
        }
        let rows: Vec<usize> = (std::mem::replace(&mut start, end)..end).collect();
        Some(batch.take(&rows))
    }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rtunnel_contract::RowKind;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_cut_parts_an_update(codes in prop::collection::vec(0..4_usize, 1..40), most in 1..6_usize) {
            let (kinds, mut batch) = (codes.iter().map(|&code| RowKind::ALL[code]), Batch::new(0, &[].into()));
            kinds.clone().for_each(|kind| batch.close_row(kind, b""));
            let pieces: Vec<Vec<RowKind>> =
                cut(batch, most).map(|piece| piece.rows().map(|row| row.kind()).collect()).collect();
            prop_assert!(pieces.concat().into_iter().eq(kinds));
            prop_assert!(pieces.iter().all(|piece| (1..=most.max(2)).contains(&piece.len())));
            for pair in pieces.windows(2) {
                prop_assert!(!pair[0].last().unwrap().is_removal() || pair[1][0].is_removal());
            }
        }
    }
}
