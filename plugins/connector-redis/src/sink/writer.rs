//! Sends rows in pipelines, several at a time, and counts each row only once its reply is in.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use rtunnel_sdk::formats::quote;
use rtunnel_sdk::redis::{Connection, Pipeline, Replies, Reply};
use rtunnel_sdk::report::{self, Tally};
use rtunnel_sdk::{Batch, Result, Row, fault};

use super::commands::Commands;
use super::layout::Layout;
use crate::KeyType;

const PIPELINE_ROWS: usize = 1000;
const PIPELINE_BYTES: usize = 1 << 20;
/// Enough to hide a round trip of a few milliseconds.
const ROWS_IN_FLIGHT: usize = 4000;
const BYTES_IN_FLIGHT: usize = 4 << 20;
const PIPELINES_IN_FLIGHT: usize = 32;

/// Some rows of a batch, kept until they are acknowledged.
#[derive(Clone)]
struct Slice {
    batch: Rc<Batch>,
    layout: Rc<Layout>,
    rows: Range<usize>,
}

/// The rows of one pipeline.
#[derive(Default)]
struct Load {
    slices: Vec<Slice>,
    rows: usize,
    /// Estimated from the batches' sizes.
    bytes: usize,
    /// Once sent: each command's rows.
    spans: Vec<Range<usize>>,
    used_mset: bool,
    /// Its commands only set the expiry of keys that an earlier load has written.
    expires: bool,
}

impl Load {
    fn row(&self, mut nth: usize) -> (Row<'_>, &Layout) {
        for slice in &self.slices {
            match nth.checked_sub(slice.rows.len()) {
                Some(rest) => nth = rest,
                None => return (slice.batch.row(slice.rows.start + nth), &slice.layout),
            }
        }
        panic!("a command stands for a row that its pipeline does not have")
    }
}

pub struct Writer {
    connection: Connection,
    layouts: Vec<Rc<Layout>>,
    /// For each table, whether a row has been written to its one place.
    has_written: Vec<bool>,
    buffered: Load,
    in_flight: VecDeque<Load>,
    commands: Commands,
    tally: Tally,
    may_mset: bool,
}

impl Writer {
    pub fn open(layouts: Vec<Layout>) -> Result<Self> {
        let connection = Connection::open()?;
        Ok(Self {
            // If MSET is refused, everything after it is sent again, which only strings can bear.
            may_mset: !connection.facts().cluster
                && layouts.iter().all(|layout| layout.options.data_type == KeyType::String),
            connection,
            has_written: vec![false; layouts.len()],
            layouts: layouts.into_iter().map(Rc::new).collect(),
            buffered: Load::default(),
            in_flight: VecDeque::new(),
            commands: Commands::default(),
            tally: Tally::default(),
        })
    }

    pub fn write(&mut self, batch: Batch) -> Result<()> {
        let batch = Rc::new(batch);
        let layout = &mut self.layouts[batch.table];
        if layout.fields != *batch.fields() {
            *layout = Rc::new(Layout::new(layout.options.clone(), batch.fields())?);
        }
        let layout = layout.clone();
        self.note_losses(&batch, &layout)?;

        let (row_bytes, most) = (
            batch.byte_size() / batch.len().max(1) + 1,
            layout.options.batch_size.unwrap_or(PIPELINE_ROWS),
        );
        let mut start = 0;
        while start < batch.len() {
            let room = most
                .saturating_sub(self.buffered.rows)
                .min(PIPELINE_BYTES.saturating_sub(self.buffered.bytes) / row_bytes);
            let count = room.clamp(1, batch.len() - start);
            self.buffered.slices.push(Slice {
                batch: batch.clone(),
                layout: layout.clone(),
                rows: start..start + count,
            });
            (self.buffered.rows, self.buffered.bytes, start) = (
                self.buffered.rows + count,
                self.buffered.bytes + count * row_bytes,
                start + count,
            );
            // Without `batch_size`, no row waits for others.
            if count >= room || layout.options.batch_size.is_none() {
                self.send_buffered()?;
            }
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        self.send_buffered()?;
        while !self.in_flight.is_empty() {
            self.take_replies()?;
        }
        Ok(())
    }

    /// Before anything of the batch is sent, so that `--strict` stops it.
    fn note_losses(&mut self, batch: &Batch, layout: &Layout) -> Result<()> {
        let (overwrites, has_written) =
            (layout.overwrites_itself(), &mut self.has_written[batch.table]);
        for row in batch.rows() {
            layout.note_losses(row, &mut self.tally);
            if overwrites
                && std::mem::replace(has_written, !row.kind().is_removal())
                && row.kind() == rtunnel_sdk::RowKind::Insert
            {
                let message = "rows overwrite each other, since `key` is constant; name a column in it, with support_custom_key = true, or use a list or set";
                self.tally.note(message, &layout.key_of(row));
            }
        }
        self.tally.flush()
    }

    fn send_buffered(&mut self) -> Result<()> {
        if self.buffered.rows == 0 {
            return Ok(());
        }
        while self.in_flight.len() >= PIPELINES_IN_FLIGHT
            || self.in_flight.iter().map(|load| load.rows).sum::<usize>() >= ROWS_IN_FLIGHT
            || self.in_flight.iter().map(|load| load.bytes).sum::<usize>() >= BYTES_IN_FLIGHT
        {
            self.take_replies()?;
        }
        let load = std::mem::take(&mut self.buffered);
        self.send(load)
    }

    fn send(&mut self, mut load: Load) -> Result<()> {
        let (commands, mut key) = (&mut self.commands, Vec::new());
        let max_value_bytes = self.connection.facts().max_value_bytes;
        load.used_mset = self.may_mset && load.rows > 1;
        commands.clear();
        for Slice { batch, layout, rows } in &load.slices {
            for row in rows.clone().map(|index| batch.row(index)) {
                key.clear();
                layout.key.write(row, &mut key);
                commands.add(layout, row, &key, load.used_mset, max_value_bytes)?;
            }
            commands.close();
        }
        if !commands.replaced.is_empty() {
            self.connection.clear_once(&commands.replaced)?;
        }
        self.connection.submit(&commands.pipeline)?;
        (load.spans, load.bytes) = (commands.spans.clone(), commands.pipeline.byte_size());
        self.in_flight.push_back(load);
        Ok(())
    }

    fn take_replies(&mut self) -> Result<()> {
        let Some(load) = self.in_flight.pop_front() else { return Ok(()) };
        let replies = self.connection.wait()?;
        let errors =
            load.spans.iter().zip(replies.iter()).filter_map(|(span, reply)| match reply {
                Reply::Error(error) => Some((span.clone(), String::from_utf8_lossy(error))),
                _ => None,
            });
        let errors: Vec<_> = errors.collect();
        if load.used_mset && !errors.is_empty() {
            return self.send_again_singly(load);
        }
        self.send_expiries(&load, &replies)?;

        let mut rejected = vec![false; if errors.is_empty() { 0 } else { load.rows }];
        for (span, error) in errors {
            let (row, layout) = load.row(span.end - 1);
            let what = if load.expires { "set the expiry of" } else { "write" };
            let mut refusal = format!(
                "{} refused to {what} the key {}: {error}",
                crate::server(self.connection.facts()),
                quote(layout.key_of(row))
            );
            // Only a key of another type is the row's fault; the rest would fail every row.
            if !error.starts_with("WRONGTYPE") {
                return Err(fault!("{refusal}"));
            }
            refusal += "; check `data_type`, or set replace_keys = true";
            for nth in span {
                rejected[nth] = true;
                report::reject(load.row(nth).0, &refusal)?;
            }
        }
        let mut rejected = rejected.into_iter();
        for slice in load.slices.iter().filter(|_| !load.expires) {
            report::accepted(
                slice.batch.table,
                slice.rows.len()
                    - rejected.by_ref().take(slice.rows.len()).filter(|&was| was).count(),
            );
        }
        Ok(())
    }

    /// A collection gets its expiry only once its write is acknowledged. Sent along, EXPIRE would
    /// also doom somebody else's key that had refused the write.
    fn send_expiries(&mut self, written: &Load, replies: &Replies) -> Result<()> {
        let expiring = |layout: &Layout| {
            layout.expire.is_some() && layout.options.data_type != KeyType::String
        };
        if written.expires || !written.slices.iter().any(|slice| expiring(&slice.layout)) {
            return Ok(());
        }
        let mut load = Load { slices: written.slices.clone(), expires: true, ..Load::default() };
        let mut pipeline = Pipeline::default();
        for (span, reply) in written.spans.iter().zip(replies.iter()) {
            let (row, layout) = written.row(span.start);
            if let Some(seconds) = layout.expire.as_ref().filter(|_| expiring(layout))
                && !row.kind().is_removal()
                && !matches!(reply, Reply::Error(_))
            {
                pipeline.command("EXPIRE").arg_with(|out| layout.key.write(row, out)).arg(seconds);
                load.spans.push(span.clone());
            }
        }
        self.in_flight.push_back(load);
        self.connection.submit(&pipeline)
    }

    /// What has been written by a failing job still gets its expiry.
    pub fn abort(&mut self) -> Result<()> {
        while let Some(load) = self.in_flight.pop_front() {
            let replies = self.connection.wait()?;
            self.send_expiries(&load, &replies)?;
        }
        Ok(())
    }

    /// A user or proxy may lack MSET, and its refusal does not say which key was at fault. The rows
    /// behind it go again too, so that the last value of each key still wins.
    fn send_again_singly(&mut self, refused: Load) -> Result<()> {
        self.may_mset = false;
        let later = std::mem::take(&mut self.in_flight);
        later.iter().try_for_each(|_| self.connection.wait().map(drop))?;
        [refused].into_iter().chain(later).try_for_each(|load| self.send(load))
    }
}
