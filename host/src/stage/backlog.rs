//! The rows that a reader has read and not yet sent on, in pieces that suit its rate limits.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rtunnel_contract::Batch;
use rtunnel_job::Rate;
use rtunnel_job::diagnostics::Problem;

use super::cut;
use super::throttle::{SharedThrottle, Throttle, cell_bytes};
use crate::plan::Stage;
use crate::state::{Blob, batch};

pub struct Backlog {
    pieces: VecDeque<Batch>,
    own: Throttle,
    shared: SharedThrottle,
    /// When the first piece may go, once the limits have admitted it.
    due: Option<Instant>,
}

#[allow(clippy::large_enum_variant, reason = "one exists at a time, and mostly it is the batch")]
pub enum Turn {
    Now(Batch),
    After(Duration),
}

impl Backlog {
    pub fn new(own: Rate, shared: SharedThrottle) -> Self {
        Self { pieces: VecDeque::new(), own: Throttle::new(own), shared, due: None }
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    pub fn byte_size(&self) -> usize {
        self.pieces.iter().map(Batch::byte_size).sum()
    }

    /// Takes what the source has just read, and counts it.
    pub fn add(&mut self, batch: Batch, source: &Stage) {
        source.access.counts.update(batch.table, |counts| {
            counts.rows += batch.len() as u64;
            counts.bytes += cell_bytes(&batch) as u64;
        });
        let rows = self.own.piece_rows(&batch).min(self.shared.lock().piece_rows(&batch));
        self.pieces.extend(cut(batch, rows));
    }

    /// Unless `in_turn`, the rate limits are passed over.
    pub fn next(&mut self, in_turn: bool) -> Turn {
        if let Some(piece) = self.pieces.front().filter(|_| in_turn) {
            let admit = || self.own.admit(piece).max(self.shared.lock().admit(piece));
            let left = self.due.get_or_insert_with(admit).saturating_duration_since(Instant::now());
            if !left.is_zero() {
                return Turn::After(left);
            }
        }
        self.due = None;
        self.pieces.pop_front().map_or(Turn::After(Duration::ZERO), Turn::Now)
    }

    /// All the pieces at once, and the time that the rate limits want for them.
    pub fn drain(&mut self) -> (Vec<Batch>, Duration) {
        let admit = |piece: &Batch| self.own.admit(piece).max(self.shared.lock().admit(piece));
        let due = self.pieces.iter().map(admit).last();
        let pause = due.map(|due| due.saturating_duration_since(Instant::now()));
        (self.pieces.drain(..).collect(), pause.unwrap_or_default())
    }

    pub fn save(&self, source: &Stage) -> Result<Vec<Blob>, Problem> {
        let encode =
            |piece: &Batch| batch::encode(piece.clone(), &source.context.outputs).map(Blob::from);
        self.pieces
            .iter()
            .map(encode)
            .collect::<Result<_, _>>()
            .map_err(|fault| source.problem(fault))
    }

    /// Gives the piece, which was counted when it was first read.
    pub fn restore(&mut self, saved: &[u8], source: &Stage) -> Result<&Batch, Problem> {
        let piece =
            batch::decode(saved, &source.context.outputs).map_err(|fault| source.problem(fault))?;
        Ok(self.pieces.push_back_mut(piece))
    }
}
