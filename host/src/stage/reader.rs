//! Drives one reader of a source: gives it splits, and paces the rows that it reads.

use std::collections::VecDeque;
use std::time::Duration;

use rtunnel_contract::{Batch, Context, fault};
use rtunnel_job::Rate;
use rtunnel_job::diagnostics::Problem;

use super::backlog::{Backlog, Turn};
use super::{Lane, Output, SharedThrottle};
use crate::plan::Stage;
use crate::plugin::{Assignment, Instance, Reading};
use crate::state::Blob;

/// How often a waiting reader looks again.
pub const NAP: Duration = Duration::from_millis(20);

/// What one call of [`Reader::read`] came to.
#[allow(clippy::large_enum_variant, reason = "one exists at a time, and mostly it is the batch")]
pub enum Step {
    /// For the engine to [`hold`](Reader::hold).
    Rows(Batch),
    /// The source has nothing for this long.
    Idle(Duration),
    /// The plugin asked for a split, and got this answer.
    Assigned(Assignment),
    Done,
}

pub struct Reader<'a> {
    stage: &'a Stage,
    instance: Instance,
    /// Splits that the plugin gets before any of the enumerator's.
    pub queued: VecDeque<Blob>,
    /// Rows that wait for `min_rows`, or for their turn under a rate limit.
    unsent: Backlog,
    /// An exactly-once sink holds this much, which was sent since the last snapshot.
    pub bytes_uncommitted: usize,
    /// The plugin has come to the end of its input.
    pub done: bool,
}

impl<'a> Reader<'a> {
    pub fn open(
        stage: &'a Stage,
        context: &Context,
        own_rate: Rate,
        shared: SharedThrottle,
    ) -> Result<Self, Problem> {
        let mut instance = stage.instance()?;
        instance.open_reader(context)?;
        let unsent = Backlog::new(own_rate, shared);
        Ok(Self {
            stage,
            instance,
            queued: VecDeque::new(),
            unsent,
            bytes_uncommitted: 0,
            done: false,
        })
    }

    pub fn read(
        &mut self,
        next_split: impl FnOnce() -> Result<Assignment, Problem>,
        output: &mut dyn Output,
    ) -> Result<Step, Problem> {
        let reading = self.instance.read(&self.stage.context.outputs)?;
        self.send_rejected(output)?;
        let is_all_sent = !matches!(reading, Reading::Rows(_)) && !self.holds_rows();
        if is_all_sent && self.instance.take_snapshot_end() {
            output.end_snapshot()?;
        }
        Ok(match reading {
            Reading::Rows(batch) => Step::Rows(batch),
            Reading::Idle(pause) => Step::Idle(pause),
            Reading::NeedsSplit => {
                let queued =
                    self.queued.pop_front().map(|split| Assignment::Split(split.into_vec()));
                let assignment = queued.map_or_else(next_split, Ok)?;
                self.instance.assign(&assignment)?;
                Step::Assigned(assignment)
            }
            Reading::Done if self.queued.is_empty() => {
                self.done = true;
                Step::Done
            }
            Reading::Done => {
                return Err(self
                    .stage
                    .problem(fault!("it ended without asking for all its splits")));
            }
        })
    }

    pub fn send_rejected(&mut self, output: &mut dyn Output) -> Result<(), Problem> {
        output.send_all(Lane::Rejected, self.instance.take_diverted())
    }

    /// Counts the rows, and keeps them until they are sent.
    pub fn hold(&mut self, batch: Batch) {
        self.unsent.add(batch, self.stage);
    }

    pub fn holds_rows(&self) -> bool {
        !self.unsent.is_empty()
    }

    pub fn held_bytes(&self) -> usize {
        self.unsent.byte_size()
    }

    /// Sends one piece, or gives the time until its turn. Unless `in_turn`, the rate limits are passed over.
    pub fn send_piece(
        &mut self,
        in_turn: bool,
        output: &mut dyn Output,
    ) -> Result<Duration, Problem> {
        match self.unsent.next(in_turn) {
            Turn::Now(piece) => self.send(vec![piece], output).map(|()| Duration::ZERO),
            Turn::After(pause) => Ok(pause),
        }
    }

    /// Sends all at once, and gives the time that the rate limits want for it.
    pub fn send_ahead(&mut self, output: &mut dyn Output) -> Result<Duration, Problem> {
        let (pieces, pause) = self.unsent.drain();
        self.send(pieces, output).map(|()| pause)
    }

    fn send(&mut self, pieces: Vec<Batch>, output: &mut dyn Output) -> Result<(), Problem> {
        self.bytes_uncommitted += pieces.iter().map(weight).sum::<usize>();
        output.send_all(Lane::Rows, pieces)
    }

    /// What is left of the splits that the plugin was given, if it can say.
    pub fn snapshot(&mut self, checkpoint: u64) -> Result<Vec<Blob>, Problem> {
        let splits = self.instance.snapshot_reader(checkpoint)?;
        self.bytes_uncommitted = 0;
        Ok(splits.into_iter().filter(|_| self.stage.plan.resumable).map(Blob::from).collect())
    }

    pub fn save_unsent(&self) -> Result<Vec<Blob>, Problem> {
        self.unsent.save(self.stage)
    }

    pub fn restore_unsent(&mut self, saved: &[u8]) -> Result<&Batch, Problem> {
        self.unsent.restore(saved, self.stage)
    }

    pub fn bad_rows(&mut self) -> u64 {
        self.instance.bad_rows()
    }

    /// The sinks have committed up to this checkpoint, so the source may acknowledge its input.
    pub fn complete(&mut self, checkpoint: u64) -> Result<(), Problem> {
        self.instance.checkpoint_complete(checkpoint)
    }

    /// What was read since the last complete checkpoint will not be committed.
    pub fn abort(&mut self) -> Result<(), Problem> {
        if self.instance.is_broken() { Ok(()) } else { self.instance.abort_reader() }
    }

    /// Gives back what was taken from a server and not acknowledged.
    pub fn close(&mut self) -> Result<(), Problem> {
        self.instance.close()
    }
}

/// Roughly what a sink holds for these rows. Even an empty cell takes a name or a separator there.
fn weight(piece: &Batch) -> usize {
    piece.byte_size() + 8 * piece.len() * piece.columns().len()
}
