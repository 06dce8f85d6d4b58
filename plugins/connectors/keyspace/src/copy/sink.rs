//! The sink `RedisKeys`. A row is counted once the replies to all its commands are in.

use std::collections::VecDeque;
use std::rc::Rc;

use rtunnel_sdk::formats::quote;
use rtunnel_sdk::redis::{Connection, Pipeline, Replies, Reply, Tree};
use rtunnel_sdk::{
    Batch, Capability, Context, Fault, OptionSpec, Plugin, PluginSpec, Prepared, Result, Row,
    RowKind, Sink, fault, report,
};
use serde::Deserialize;

use super::read_back::{Existing, ReadBack};
use super::row::{Layout, Operation, unchanged_note};
use super::staging::{Piece, Staging};
use crate::endpoint::unix_milliseconds;

const REQUESTS_IN_FLIGHT: usize = 4;
const BYTES_IN_FLIGHT: usize = 8 << 20;
const EVICTED: &str = "its temporary key was evicted or deleted while it was built";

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

/// What a command's reply decides.
#[derive(Clone, Copy)]
pub enum Meaning {
    Write,
    Optional,
    Deleted,
    Restored,
    Staged {
        is_last: bool,
        may_run_empty: bool,
    },
    ExpirySet {
        may_run_empty: bool,
    },
    /// The time that the temporary key has left, once its expiry is set.
    TtlRead {
        may_run_empty: bool,
    },
    /// From that Unix millisecond on, the temporary key may have expired.
    Published {
        due: i64,
    },
}

/// A pipeline for some rows of one batch.
pub struct Request {
    batch: Rc<Batch>,
    pipeline: Pipeline,
    /// For each command, with its row.
    meanings: Vec<(usize, Meaning)>,
    /// The row that commands are being added for.
    row: usize,
    /// The rows that are safe once it has been answered, unless they are to be published.
    rows: usize,
    /// Those of them that need no command.
    unchanged: usize,
    /// In Unix milliseconds, and so before any of its commands was run.
    begun: i64,
    /// It takes away the expiry that would remove some temporary keys after a kill, so their renames
    /// must not wait for more rows.
    is_urgent: bool,
}

impl Request {
    fn new(batch: Rc<Batch>) -> Self {
        let (pipeline, begun) = (Pipeline::default(), unix_milliseconds());
        Self {
            batch,
            pipeline,
            meanings: Vec::new(),
            row: 0,
            rows: 0,
            unchanged: 0,
            begun,
            is_urgent: false,
        }
    }

    fn begin_row(&mut self, index: usize) {
        (self.row, self.rows) = (index, self.rows + 1);
    }

    pub fn add(&mut self, command: &str, meaning: Meaning) -> &mut Pipeline {
        self.meanings.push((self.row, meaning));
        self.pipeline.command(command)
    }
}

/// What became of a key, with its counter in the summary.
#[derive(Clone, Copy)]
enum Outcome {
    Copied,
    Deleted,
    Expired,
    Skipped,
    WrittenBefore,
    Unchanged,
}

const COUNTERS: [&str; 6] = [
    "keys copied",
    "keys deleted",
    "keys expired",
    "existing keys skipped",
    "keys found from before the stop",
    "keys equal already",
];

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

    /// The rename waits for these replies. Sent along, it would give a key whose expiry is refused
    /// that of the temporary key.
    fn add_expiry(&self, row: Row, may_run_empty: bool, request: &mut Request) -> Result<()> {
        let layout = &self.layouts[row.batch().table];
        let temporary = opened(&self.writer)?.temporary(&layout.key(row)?);
        let meaning = Meaning::ExpirySet { may_run_empty };
        request.is_urgent = true;
        request.begin_row(row.index());
        match layout.expire_at(row) {
            Some(moment) => {
                request.add("PEXPIREAT", meaning).arg(&temporary).arg(moment.to_string())
            }
            // Its reply is 0 also when it is sent a second time.
            None => request.add("PERSIST", Meaning::Write).arg(&temporary),
        };
        request.add("PTTL", Meaning::TtlRead { may_run_empty }).arg(&temporary);
        Ok(())
    }

    fn add_publication(&self, row: Row, due: i64, request: &mut Request) -> Result<()> {
        let key = self.layouts[row.batch().table].key(row)?;
        let temporary = opened(&self.writer)?.temporary(&key);
        let rename = if self.on_existing == OnExisting::Replace { "RENAME" } else { "RENAMENX" };
        request.begin_row(row.index());
        request.add(rename, Meaning::Published { due }).arg(&temporary).arg(key);
        Ok(())
    }

    /// Removes what a key that was not renamed leaves behind. Sent along with the rename, this would
    /// destroy a key whose rename a cluster puts off.
    fn add_cleanup(&self, row: Row, reply: Reply, request: &mut Request) -> Result<()> {
        let layout = &self.layouts[row.batch().table];
        let key = layout.key(row)?;
        let left = match reply {
            Reply::Integer(0) => opened(&self.writer)?.temporary(&key),
            // The new value has expired, and still takes the old one away.
            Reply::Error(_) if self.on_existing == OnExisting::Replace => key.into(),
            _ => return Ok(()),
        };
        request.row = row.index();
        request.add("UNLINK", Meaning::Write).arg(left);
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

    fn settle(&mut self, request: &Request, replies: &Replies) -> Result<()> {
        let (mut iter, mut publications) = (replies.iter(), Request::new(request.batch.clone()));
        let (table, now, mut outcomes) =
            (request.batch.table, unix_milliseconds(), [0; COUNTERS.len()]);
        let mut in_the_way = Vec::new();
        outcomes[Outcome::Unchanged as usize] = request.unchanged;
        for &(index, meaning) in &request.meanings {
            let row = request.batch.row(index);
            let reply =
                if let Some(Tree::Scalar(reply)) = iter.next_tree() { reply } else { Reply::Nil };
            if let Some(outcome) = self.judge(row, meaning, reply, now)? {
                outcomes[outcome as usize] += 1;
                in_the_way.extend(matches!(outcome, Outcome::WrittenBefore).then_some(row));
            }
            match meaning {
                Meaning::Staged { is_last: true, may_run_empty } => {
                    self.add_expiry(row, may_run_empty, &mut publications)?
                }
                Meaning::TtlRead { may_run_empty } => {
                    let due = match reply {
                        _ if may_run_empty => 0,
                        _ if self.layouts[table].expire_at(row).is_none() => i64::MAX,
                        Reply::Integer(left) => request.begun.saturating_add(left),
                        _ => 0,
                    };
                    self.add_publication(row, due, &mut publications)?
                }
                Meaning::Published { .. } => self.add_cleanup(row, reply, &mut publications)?,
                _ => {}
            }
        }
        self.check_own(&in_the_way)?;
        let counted = COUNTERS.iter().zip(outcomes).filter(|&(_, count)| count > 0);
        counted.for_each(|(counter, count)| report::count(table, counter, count));
        let left_alone = [Outcome::Skipped, Outcome::WrittenBefore, Outcome::Unchanged];
        let left_alone = left_alone.map(|outcome| outcomes[outcome as usize]).iter().sum();
        report::filtered(table, left_alone);
        report::accepted(table, request.rows - publications.rows - left_alone);
        if publications.meanings.is_empty() { Ok(()) } else { self.send(publications) }
    }

    fn judge(&self, row: Row, meaning: Meaning, reply: Reply, now: i64) -> Result<Option<Outcome>> {
        let error = if let Reply::Error(error) = reply { error } else { &[] };
        Ok(Some(match (meaning, reply) {
            (Meaning::Restored, _) if error.starts_with(b"BUSYKEY") => self.meet_existing(row)?,
            (Meaning::Published { .. }, Reply::Integer(0)) => self.meet_existing(row)?,
            (Meaning::Published { due }, _) if error.starts_with(b"ERR no such key") => {
                // Both clocks cut off fractions of a millisecond.
                if now + 2 < due {
                    return Err(self.cannot_copy(row, EVICTED));
                }
                Outcome::Expired
            }
            (Meaning::Optional, _) if error.starts_with(b"ERR") => return Ok(None),
            (_, Reply::Error(_)) => {
                return Err(
                    self.cannot_copy(row, &explained(&String::from_utf8_lossy(error), meaning))
                );
            }
            (Meaning::Staged { may_run_empty: false, .. }, Reply::Integer(..0))
            | (Meaning::ExpirySet { may_run_empty: false }, Reply::Integer(0)) => {
                return Err(self.cannot_copy(row, EVICTED));
            }
            (Meaning::Deleted, Reply::Integer(1..)) => Outcome::Deleted,
            (Meaning::Restored | Meaning::Published { .. }, _) => {
                let expire_at = self.layouts[row.batch().table].expire_at(row);
                if expire_at.is_some_and(|moment| moment <= now) {
                    Outcome::Expired
                } else {
                    Outcome::Copied
                }
            }
            _ => return Ok(None),
        }))
    }

    /// A key that may be from before the stop has yet to pass [`check_own`](Self::check_own).
    fn meet_existing(&self, row: Row) -> Result<Outcome> {
        let remedy = match self.on_existing {
            OnExisting::Skip => return Ok(Outcome::Skipped),
            _ if !self.is_resumed => report::remedy(
                "set `on_existing` to skip or replace",
                "use --on-existing skip or replace",
            ),
            _ if opened(&self.writer)?.facts().may_read => return Ok(Outcome::WrittenBefore),
            _ => {
                "to find out whether the job wrote it before the stop, give this sink `sandbox.read_back = true`"
            }
        };
        Err(self.cannot_copy(row, &format!("it is already there; {remedy}")))
    }

    /// Fails unless the keys of these rows hold what the rows do.
    fn check_own(&mut self, rows: &[Row]) -> Result<()> {
        let Some(first) = rows.first() else { return Ok(()) };
        let layout = &self.layouts[first.batch().table];
        let mut keys = Vec::new();
        for &row in rows {
            let dump = if let Operation::Restore(dump) = layout.operation(row)? {
                Some(dump)
            } else {
                None
            };
            keys.push(Existing { key: layout.key(row)?, dump, expire_at: layout.expire_at(row) });
        }
        let read_back = match &mut self.read_back {
            Some(read_back) => read_back,
            none => none.insert(ReadBack::open()?),
        };
        let Some(foreign) = read_back.find_foreign(&keys)? else { return Ok(()) };
        let remedy = report::remedy("`on_existing` set to", "--on-existing");
        let reason = format!(
            "it is already there, with another value or expiry than the source has; delete it there and continue, or start afresh with {remedy} skip or replace"
        );
        Err(self.cannot_copy(rows[foreign], &reason))
    }

    fn cannot_copy(&self, row: Row, reason: &str) -> Fault {
        let key = self.layouts[row.batch().table].key(row).map(quote).unwrap_or_default();
        let verb = if row.kind().is_removal() { "deleted from" } else { "copied to" };
        fault!("the key {key} cannot be {verb} {}: {reason}", self.place)
    }
}

/// A server that lacks a command repeats its arguments, which are the user's data.
fn explained(error: &str, meaning: Meaning) -> String {
    let said = error.split(", with args").next().unwrap_or_default();
    let advice = match meaning {
        _ if said.to_ascii_uppercase().contains("HPEXPIREAT") => {
            "; it has fields that expire, which needs Redis 7.4 or Valkey 9".into()
        }
        Meaning::Restored
            if said.contains("Bad data format") || said.contains("payload version") =>
        {
            let filter = report::remedy("`keys` or a transform", "--match");
            format!(
                "; the target may lack its type's module, or be too old for its type. To copy the other keys, leave it out with {filter}"
            )
        }
        _ => String::new(),
    };
    format!("{said}{advice}")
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
