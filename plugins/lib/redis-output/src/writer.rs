//! Sends rows in pipelines, several at a time, and counts each row only once its reply is in.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use rtunnel_sdk::formats::quote;
use rtunnel_sdk::limits::LARGE_BYTES;
use rtunnel_sdk::redis::{Connection, Reply};
use rtunnel_sdk::{Batch, Result, Row, fault, report};

use crate::commands::{Commands, PIPELINE_BYTES};
use crate::mapping::take_good_rows;
use crate::staging::Staging;
use crate::{Action, Mapping};

const PIPELINE_ROWS: usize = 1000;
/// Enough to hide a round trip of a few milliseconds.
const ROWS_IN_FLIGHT: usize = 4000;
const BYTES_IN_FLIGHT: usize = 4 << 20;
const PIPELINES_IN_FLIGHT: usize = 32;

/// What becomes of a row whose key is of another type. Any other refusal would meet every row,
/// and fails the job.
#[derive(Debug, Clone, Copy)]
pub enum Refusals {
    /// It is a bad row. The text says what to change.
    BadRow(&'static str),
    /// It fails the job too. Rows behind it may have been written.
    Fault(&'static str),
}

/// Some rows of a batch, kept until they are acknowledged.
struct Slice<M> {
    batch: Rc<Batch>,
    mapping: Rc<M>,
    rows: Range<usize>,
}

/// The rows of one pipeline.
struct Chunk<M> {
    slices: Vec<Slice<M>>,
    rows: usize,
    /// Estimated from the batches' sizes.
    bytes: usize,
    /// Once sent: each command's rows.
    spans: Vec<Range<usize>>,
    used_mset: bool,
}

impl<M> Default for Chunk<M> {
    fn default() -> Self {
        let (slices, spans) = (Vec::new(), Vec::new());
        Self { slices, rows: 0, bytes: 0, spans, used_mset: false }
    }
}

impl<M> Chunk<M> {
    fn row(&self, mut nth: usize) -> (Row<'_>, &M) {
        for slice in &self.slices {
            match nth.checked_sub(slice.rows.len()) {
                Some(rest) => nth = rest,
                None => return (slice.batch.row(slice.rows.start + nth), &slice.mapping),
            }
        }
        panic!("a command stands for a row that its pipeline does not have")
    }
}

/// Writes to the block's own connection. Rows keep their order on every key.
pub struct Writer<M> {
    connection: Rc<Connection>,
    refusals: Refusals,
    buffered: Chunk<M>,
    in_flight: VecDeque<Chunk<M>>,
    pub commands: Commands,
    may_mset: bool,
}

impl<M: Mapping> Writer<M> {
    pub fn new(connection: Rc<Connection>, refusals: Refusals, staging: Option<Staging>) -> Self {
        Self {
            may_mset: !connection.facts().cluster,
            commands: Commands::new(staging, connection.facts().max_value_bytes),
            connection,
            refusals,
            buffered: Chunk::default(),
            in_flight: VecDeque::new(),
        }
    }

    /// Each row is counted as accepted or rejected by the time that the next flush returns.
    pub fn write(&mut self, batch: Batch, mapping: Rc<M>) -> Result<()> {
        let (batch, settings) = (Rc::new(batch), mapping.settings());
        // If MSET is refused, everything after it is sent again, which only strings can bear.
        if self.may_mset && settings.action != Action::Set {
            self.flush()?;
            self.may_mset = false;
        }
        let row_bytes = batch.byte_size() / batch.len().max(1) + 1;
        let most = settings.pipeline_rows.unwrap_or(PIPELINE_ROWS);
        take_good_rows(&batch, &*mapping, |mut left| {
            while !left.is_empty() {
                let buffered = &mut self.buffered;
                let room = most
                    .saturating_sub(buffered.rows)
                    .min(PIPELINE_BYTES.saturating_sub(buffered.bytes) / row_bytes);
                let mut count = room.clamp(1, left.len());
                count += usize::from(
                    count < left.len() && batch.row(left.start + count - 1).is_replaced(),
                );
                let rows = left.start..left.start + count;
                buffered.slices.push(Slice {
                    batch: batch.clone(),
                    mapping: mapping.clone(),
                    rows,
                });
                buffered.rows += count;
                buffered.bytes += count * row_bytes;
                left.start += count;
                if count >= room {
                    self.send_buffered()?;
                }
            }
            Ok(())
        })?;
        match settings.pipeline_rows {
            // Its copies must be gone before the next is read.
            _ if batch.byte_size() >= LARGE_BYTES => self.flush(),
            None => self.send_buffered(),
            Some(_) => Ok(()),
        }
    }

    /// Sends what is buffered, and waits for every reply.
    pub fn flush(&mut self) -> Result<()> {
        self.send_buffered()?;
        while !self.in_flight.is_empty() {
            self.take_replies()?;
        }
        Ok(())
    }

    pub fn abandon(&mut self) -> Result<()> {
        self.in_flight.drain(..).try_for_each(|_| self.connection.wait().map(drop))
    }

    fn send_buffered(&mut self) -> Result<()> {
        if self.buffered.rows == 0 {
            return Ok(());
        }
        while self.in_flight.len() >= PIPELINES_IN_FLIGHT
            || self.in_flight.iter().map(|chunk| chunk.rows).sum::<usize>() >= ROWS_IN_FLIGHT
            || self.in_flight.iter().map(|chunk| chunk.bytes).sum::<usize>() >= BYTES_IN_FLIGHT
        {
            self.take_replies()?;
        }
        let chunk = std::mem::take(&mut self.buffered);
        self.send(chunk)
    }

    fn send(&mut self, mut chunk: Chunk<M>) -> Result<()> {
        let commands = &mut self.commands;
        chunk.used_mset = self.may_mset && chunk.rows > 1;
        commands.restart(chunk.used_mset);
        for Slice { batch, mapping, rows } in &chunk.slices {
            let mut left = rows.clone();
            while !left.is_empty() {
                commands.add_next(&**mapping, batch, &mut left)?;
            }
            commands.close();
        }
        commands.finish();
        if !commands.replaced.is_empty() {
            self.connection.clear_once(&commands.replaced)?;
        }
        self.connection.submit(&commands.pipeline)?;
        (chunk.spans, chunk.bytes) = (commands.spans.clone(), commands.pipeline.byte_size());
        commands.pipeline.clear();
        self.in_flight.push_back(chunk);
        Ok(())
    }

    fn take_replies(&mut self) -> Result<()> {
        let Some(chunk) = self.in_flight.pop_front() else { return Ok(()) };
        let replies = self.connection.wait()?;
        let errors =
            chunk.spans.iter().zip(replies.iter()).filter_map(|(span, reply)| match reply {
                Reply::Error(error) => Some((span.clone(), String::from_utf8_lossy(error))),
                _ => None,
            });
        let errors: Vec<_> = errors.collect();
        if chunk.used_mset && !errors.is_empty() {
            return self.send_again_singly(chunk);
        }

        let mut rejected = vec![false; if errors.is_empty() { 0 } else { chunk.rows }];
        for (span, error) in errors {
            let reason = self.judge_refusal(&chunk, span.end - 1, &error)?;
            for nth in span {
                // A row's expiry and its null fields have commands of their own.
                if !std::mem::replace(&mut rejected[nth], true) {
                    let (row, mapping) = chunk.row(nth);
                    mapping.reject(row, &reason)?;
                }
            }
        }
        let mut rejected = rejected.into_iter();
        for slice in &chunk.slices {
            let bad = rejected.by_ref().take(slice.rows.len()).filter(|&was| was).count();
            report::accepted(slice.batch.table, slice.rows.len() - bad);
        }
        Ok(())
    }

    /// Gives the reason for a bad row, or else the fault.
    fn judge_refusal(&self, chunk: &Chunk<M>, nth: usize, error: &str) -> Result<String> {
        let ((row, mapping), mut key) = (chunk.row(nth), Vec::new());
        mapping.write_key(row, &mut key);
        let what = match mapping.settings().action {
            Action::Publish => "publish to the channel",
            _ => "write the key",
        };
        let server = self.connection.facts();
        let refusal = format!("{server} refused to {what} {}: {error}", quote(key));
        match self.refusals {
            _ if error.starts_with("ERR The ID specified") => Ok(format!(
                "{refusal}; a stream's IDs must rise, so keep the rows in order, or empty it with replace_keys = true"
            )),
            _ if !error.starts_with("WRONGTYPE") => Err(fault!("{refusal}")),
            Refusals::Fault(advice) => Err(fault!("{refusal}; {advice}")),
            Refusals::BadRow(advice) => Ok(format!("{refusal}; {advice}")),
        }
    }

    /// A user or proxy may lack MSET, and its refusal does not say which key was at fault. The rows
    /// behind it go again too, so that the last value of each key still wins.
    fn send_again_singly(&mut self, refused: Chunk<M>) -> Result<()> {
        self.may_mset = false;
        let later = std::mem::take(&mut self.in_flight);
        later.iter().try_for_each(|_| self.connection.wait().map(drop))?;
        [refused].into_iter().chain(later).try_for_each(|chunk| self.send(chunk))
    }
}
