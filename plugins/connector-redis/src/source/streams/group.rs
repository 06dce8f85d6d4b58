//! A stream as a consumer group reads it.
//!
//! The server holds each delivered entry as pending. A consumer's pending entries up to the last one
//! that it has read are rows, so one ID is all that a checkpoint needs: once that is complete, they
//! are acknowledged. Pending entries behind it were lost in a crash or with a reply, and are read again.

use std::collections::VecDeque;

use rtunnel_redis_listing::entry_id::EntryId;
use rtunnel_sdk::formats::quote;
use rtunnel_sdk::redis::{Connection, Pipeline, Reply, Tree};
use rtunnel_sdk::{Context, Fault, Mode, OptionSpec, Result, fault};
use serde::Deserialize;

use super::{Stream, Turn, range, refusal};
use crate::KeyType;
use crate::source::options::TableReading;
use crate::source::rows::Rows;

const ACKNOWLEDGED_AT_ONCE: usize = 5000;

#[derive(Deserialize)]
struct Written {
    #[serde(rename = "consume.group")]
    name: Option<String>,
    #[serde(rename = "consume.consumer")]
    consumer: Option<String>,
    #[serde(rename = "consume.start")]
    start: Option<String>,
}

pub struct Group {
    name: String,
    consumer: String,
    /// Where a new group starts, as XGROUP takes it.
    start: &'static str,
    only_looks: bool,
}

pub fn shared_stream(name: &str) -> Fault {
    fault!(
        "two tables read `{name}` as one group, so each would get only some of its entries; read it once, and give that output to several stages"
    )
    .at("tables_configs")
}

/// One stream's part in it.
#[derive(Default)]
pub struct Membership {
    has_joined: bool,
    /// No pending entry lies behind the last one read.
    is_caught_up: bool,
    /// The last entry ahead of each barrier that is not yet complete.
    marks: VecDeque<(u64, EntryId)>,
    acknowledged: EntryId,
}

impl Membership {
    pub fn mark(&mut self, checkpoint: u64, last: EntryId) {
        if self.marks.back().map_or(self.acknowledged, |mark| mark.1) != last {
            self.marks.push_back((checkpoint, last));
        }
    }
}

impl Group {
    pub fn specs() -> [OptionSpec; 3] {
        [
            OptionSpec::string(
                "consume.group",
                "Read the streams without end as this consumer group, which is made if it is missing.",
            ),
            OptionSpec::string(
                "consume.consumer",
                "The name in that group, `rtunnel` unless set. No two running jobs may share one.",
            ),
            OptionSpec::choice(
                "consume.start",
                &["earliest", "latest"],
                "Where a new group starts; earliest unless set.",
            ),
        ]
    }

    /// Also checks that streams have the block to themselves.
    pub fn of(context: &Context, tables: &[TableReading]) -> Result<Option<Self>> {
        let streams = tables.iter().filter(|reading| reading.key_type == KeyType::Stream).count();
        if streams > 0 && streams < tables.len() {
            return Err(fault!(
                "streams cannot share a block with other types; write a source for each"
            )
            .at("tables_configs"));
        }
        let Written { name, consumer, start } = context.options()?;
        let Some(name) = name else {
            let set = [("consume.consumer", consumer), ("consume.start", start)]
                .into_iter()
                .find(|(_, value)| value.is_some());
            return set.map_or(Ok(None), |(option, _)| {
                Err(fault!("`{option}` needs `consume.group`").at(option))
            });
        };
        if streams == 0 || context.job.mode != Mode::Streaming {
            let message =
                "`consume.group` needs data_type = stream, and job.mode = STREAMING in env";
            return Err(fault!("{message}").at("consume.group"));
        }
        Ok(Some(Self {
            name,
            consumer: consumer.unwrap_or("rtunnel".into()),
            start: if start.as_deref() == Some("latest") { "$" } else { "0" },
            only_looks: context.job.dry_run,
        }))
    }

    fn refused(&self, key: &[u8], error: Reply, connection: &str) -> Fault {
        let said = if let Reply::Error(error) = error {
            String::from_utf8_lossy(error)
        } else {
            "".into()
        };
        fault!(
            "{connection} refused the group {} the stream {}: {said}",
            quote(&self.name),
            quote(key)
        )
    }

    /// Runs one command of the group's own.
    fn run<T>(
        &self,
        key: &[u8],
        pipeline: &Pipeline,
        connection: &Connection,
        read: impl FnOnce(&Tree) -> Result<T>,
    ) -> Result<T> {
        let replies = connection.run(pipeline)?;
        match replies.iter().next_tree().unwrap_or(Tree::Scalar(Reply::Nil)) {
            Tree::Scalar(error @ Reply::Error(text)) if !text.starts_with(b"BUSYGROUP") => {
                Err(self.refused(key, error, &connection.facts().to_string()))
            }
            reply => read(&reply),
        }
    }

    fn join(&self, stream: &mut Stream, connection: &Connection) -> Result<()> {
        let (mut pipeline, key) = (Pipeline::default(), &stream.key);
        if !self.only_looks {
            pipeline
                .command("XGROUP")
                .arg("CREATE")
                .arg(key)
                .arg(&self.name)
                .arg(self.start)
                .arg("MKSTREAM");
            return self.run(key, &pipeline, connection, |_| Ok(()));
        }
        let replies = connection.run(pipeline.command("XINFO").arg("GROUPS").arg(key))?;
        let groups = replies.iter().next_tree();
        let is_ours = |group: &&Tree| {
            group.member("name").and_then(Tree::bytes) == Some(self.name.as_bytes())
        };
        let ours = groups.iter().flat_map(Tree::items).find(is_ours);
        stream.after = ours
            .and_then(|group| group.member("last-delivered-id"))
            .map_or(Ok(stream.after), EntryId::of)?;
        Ok(())
    }

    fn ask_pending(&self, key: &[u8], from: &str, to: &str, count: usize, pipeline: &mut Pipeline) {
        pipeline.command("XPENDING").arg(key).arg(&self.name).arg(from).arg(to);
        pipeline.arg(count.to_string()).arg(&self.consumer);
    }

    pub(super) fn ask(
        &self,
        stream: &mut Stream,
        page: usize,
        connection: &Connection,
        pipeline: &mut Pipeline,
    ) -> Result<()> {
        if !std::mem::replace(&mut stream.membership.has_joined, true) {
            self.join(stream, connection)?;
        }
        if self.only_looks {
            range::ask_entries(stream, "+", page, pipeline);
            return Ok(());
        }
        let is_caught_up = stream.membership.is_caught_up;
        pipeline.command("XREADGROUP").arg("GROUP").arg(&self.name).arg(&self.consumer);
        pipeline.arg("COUNT").arg(page.to_string()).arg("STREAMS").arg(&stream.key);
        pipeline.arg(if is_caught_up { ">".into() } else { stream.after.to_string() });
        if is_caught_up {
            let from = stream.after.next().unwrap_or(stream.after).to_string();
            self.ask_pending(&stream.key, &from, "+", 1, pipeline);
        }
        Ok(())
    }

    pub(super) fn take(
        &self,
        stream: &mut Stream,
        page: usize,
        replies: &[Tree],
        rows: &mut Rows,
    ) -> Result<Turn> {
        if let Some(error) = replies.iter().find_map(refusal) {
            return Err(self.refused(&stream.key, error, rows.server()));
        }
        let first = |tree: &'_ Tree<'_>| tree.items().first().map(|entry| EntryId::of(entry).ok());
        let reply = replies.first().map(Tree::items).unwrap_or_default();
        if self.only_looks {
            return stream.take_entries(reply, rows).map(Turn::Read);
        }
        let entries = reply.first().and_then(|named| named.items().get(1));
        let first_pending = replies.get(1).and_then(first);
        if first_pending.is_some()
            && (first_pending == Some(None) || first_pending != entries.and_then(first))
        {
            stream.membership.is_caught_up = false;
            return Ok(Turn::Read(0));
        }
        let count = stream.take_entries(entries.map(Tree::items).unwrap_or_default(), rows)?;
        let membership = &mut stream.membership;
        membership.is_caught_up = !stream.is_careful && (membership.is_caught_up || count < page);
        Ok(Turn::Read(count))
    }

    pub(super) fn acknowledge(
        &self,
        stream: &mut Stream,
        checkpoint: u64,
        connection: &Connection,
    ) -> Result<()> {
        let (key, marks) = (&stream.key, &mut stream.membership.marks);
        let complete = std::iter::from_fn(|| marks.pop_front_if(|mark| mark.0 <= checkpoint));
        let Some((_, last)) = complete.last() else { return Ok(()) };
        loop {
            let (mut pending, mut acknowledgement) = (Pipeline::default(), Pipeline::default());
            self.ask_pending(key, "-", &last.to_string(), ACKNOWLEDGED_AT_ONCE, &mut pending);
            acknowledgement.command("XACK").arg(key).arg(&self.name);
            let count = self.run(key, &pending, connection, |reply| {
                for entry in reply.items() {
                    acknowledgement.arg(EntryId::of(entry)?.to_string());
                }
                Ok(reply.items().len())
            })?;
            if count > 0 {
                self.run(key, &acknowledgement, connection, |_| Ok(()))?;
            }
            if count < ACKNOWLEDGED_AT_ONCE {
                stream.membership.acknowledged = last;
                return Ok(());
            }
        }
    }
}
