//! The sink `RedisKeys`. A row is counted once the replies to all its commands are in.
//!
//! A `request` holds the commands for some rows, and `replies` says what became of their keys.

mod replies;
mod request;

use std::collections::VecDeque;
use std::rc::Rc;

use rtunnel_sdk::formats::quote;
use rtunnel_sdk::redis::{Connection, Pipeline};
use rtunnel_sdk::{
    Batch, Capability, Context, Fault, OptionSpec, Plugin, PluginSpec, Prepared, Result, Row,
    RowKind, Sink, fault,
};
use serde::Deserialize;

use crate::copy::read_back::ReadBack;
use crate::copy::row::{Layout, Operation, unchanged_note};
use crate::copy::staging::{Piece, Staging};
pub use request::{Meaning, Request};

const REQUESTS_IN_FLIGHT: usize = 4;
const BYTES_IN_FLIGHT: usize = 8 << 20;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum OnExisting {
    Fail,
    Skip,
    Replace,
}

#[derive(Deserialize)]
struct Options {
    on_existing: OnExisting,
}

pub struct KeysSink {
    on_existing: OnExisting,
    layouts: Vec<Layout>,
    is_only_writer: bool,
    writer: Option<Connection>,
    /// Its server and database, as messages call them.
    place: String,
    staging: Staging,
    in_flight: VecDeque<Request>,
    /// Its temporary keys are removed when the job aborts.
    failed: Option<Request>,
    is_resumed: bool,
    /// It has left some key as it was.
    has_kept: bool,
    /// Opened once a continued job meets a key.
    read_back: Option<ReadBack>,
}

impl Plugin for KeysSink {
    fn describe() -> PluginSpec {
        let help =
            "Writes the keys that the source of this name has read, each whole or not at all.";
        let on_existing = OptionSpec::choice(
            "on_existing",
            &["fail", "skip", "replace"],
            "What to do if the key is already there.",
        );
        PluginSpec::new("RedisKeys", help)
            .example(r#"RedisKeys { url = "redis://new", on_existing = replace }"#)
            .uses(Capability::Redis)
            .options([on_existing.default("fail")])
    }

    fn new(context: &Context) -> Result<Self> {
        Ok(Self {
            on_existing: context.options::<Options>()?.on_existing,
            layouts: context.inputs.iter().map(Layout::of).collect::<Result<_>>()?,
            is_only_writer: context.parallelism == 1,
            writer: None,
            place: String::new(),
            staging: Staging::default(),
            in_flight: VecDeque::new(),
            failed: None,
            is_resumed: false,
            has_kept: false,
            read_back: None,
        })
    }
}

fn opened(writer: &Option<Connection>) -> Result<&Connection> {
    writer.as_ref().ok_or_else(|| fault!("the writer was not opened"))
}

impl KeysSink {
    fn add_row(&mut self, row: Row, request: &mut Request) -> Result<()> {
        let (layout, connection) = (&self.layouts[row.batch().table], opened(&self.writer)?);
        let key = layout.key(row)?;
        if row.kind() == RowKind::UpdateAfter && self.on_existing != OnExisting::Replace {
            return Err(fault!("its source follows changes, which takes on_existing = replace")
                .at("on_existing"));
        }
        request.begin_row(row.index());
        match layout.operation(row)? {
            Operation::Delete => _ = request.add("UNLINK", Meaning::Deleted).arg(key),
            Operation::Restore(dump) => {
                let command = request.add("RESTORE", Meaning::Restored).arg(key);
                match layout.expire_at(row) {
                    Some(moment) => {
                        command.arg(itoa::Buffer::new().format(moment)).arg(dump).arg("ABSTTL")
                    }
                    None => command.arg("0").arg(dump),
                };
                if self.on_existing == OnExisting::Replace {
                    command.arg("REPLACE");
                }
            }
            Operation::Build { steps, part, is_last } => {
                let piece = Piece { key: &key, steps, part, is_last };
                self.staging.build(piece, self.is_resumed, connection, request)?;
            }
            Operation::Cancel => self.staging.cancel(&key, connection, request),
            Operation::Keep(_) if self.on_existing == OnExisting::Fail => {
                return Err(fault!(
                    "its source has `skip_equal`, which takes on_existing = replace"
                )
                .at("on_existing"));
            }
            Operation::Keep(note) if note == unchanged_note(&key, &self.place) => {
                request.unchanged += 1
            }
            Operation::Keep(_) => {
                let reason = "the source compared it under another name or at another address, and left its value out; remove `skip_equal` there";
                return Err(self.cannot_copy(row, reason));
            }
        }
        Ok(())
    }

    fn send(&mut self, request: Request) -> Result<()> {
        opened(&self.writer)?.submit(&request.pipeline)?;
        self.in_flight.push_back(request);
        Ok(())
    }

    fn take_replies(&mut self) -> Result<()> {
        let Some(request) = self.in_flight.pop_front() else { return Ok(()) };
        let replies = opened(&self.writer)?.wait()?;
        self.settle(&request, &replies).inspect_err(|_| self.failed = Some(request))
    }

    fn cannot_copy(&self, row: Row, reason: &str) -> Fault {
        let key = self.layouts[row.batch().table].key(row).map(quote).unwrap_or_default();
        let verb = if row.kind().is_removal() { "deleted from" } else { "copied to" };
        fault!("the key {key} cannot be {verb} {}: {reason}", self.place)
    }
}

impl Sink for KeysSink {
    fn open(&mut self, states: Vec<Vec<u8>>) -> Result<()> {
        self.is_resumed = !states.is_empty();
        self.place = self.writer.insert(Connection::open()?).facts().to_string();
        Ok(())
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        let batch = Rc::new(batch);
        let mut request = Request::new(batch.clone());
        batch.rows().try_for_each(|row| self.add_row(row, &mut request))?;
        if request.unchanged > 0 && !std::mem::replace(&mut self.has_kept, true) {
            opened(&self.writer)?.rely_on_keys()?;
        }
        while self.in_flight.len() >= REQUESTS_IN_FLIGHT
            || self.in_flight.iter().any(|sent| sent.is_urgent)
            || self.in_flight.iter().map(|sent| sent.pipeline.byte_size()).sum::<usize>()
                >= BYTES_IN_FLIGHT
        {
            self.take_replies()?;
        }
        self.send(request)
    }

    fn flush(&mut self) -> Result<()> {
        while !self.in_flight.is_empty() {
            self.take_replies()?;
        }
        Ok(())
    }

    /// The state only shows a later writer that there was one before it.
    fn prepare_commit(&mut self, _checkpoint: u64, last: bool) -> Result<Prepared> {
        self.flush()?;
        if last {
            self.staging.check_finished(self.is_only_writer)?;
        }
        Ok(Prepared { commit: None, state: Some(vec![1]) })
    }

    fn abort(&mut self, _commits: Vec<Vec<u8>>) -> Result<()> {
        let Some(connection) = &self.writer else { return Ok(()) };
        let mut pipeline = Pipeline::default();
        let mut remove = |key: &[u8]| _ = pipeline.command("UNLINK").arg(connection.temporary(key));
        self.staging.unfinished().for_each(&mut remove);
        self.in_flight.iter().try_for_each(|_| connection.wait().map(drop))?;
        for request in self.in_flight.iter().chain(&self.failed) {
            for &(index, _) in request.meanings.iter().filter(|(_, meaning)| {
                matches!(
                    meaning,
                    Meaning::Staged { .. } | Meaning::TtlRead { .. } | Meaning::Published { .. }
                )
            }) {
                remove(&self.layouts[request.batch.table].key(request.batch.row(index))?);
            }
        }
        connection.run(&pipeline).map(drop)
    }
}
