//! Judges the replies to a request, and takes each key that was built through its last steps: the
//! expiry, the rename and the cleanup, each once the one before has been answered.

use rtunnel_sdk::redis::{Replies, Reply, Tree};
use rtunnel_sdk::{Result, Row, report};

use super::{KeysSink, Meaning, OnExisting, Request, opened};
use crate::copy::read_back::{Existing, ReadBack};
use crate::copy::row::Operation;
use crate::endpoint::unix_milliseconds;

const EVICTED: &str = "its temporary key was evicted or deleted while it was built";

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

impl KeysSink {
    pub(super) fn settle(&mut self, request: &Request, replies: &Replies) -> Result<()> {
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
