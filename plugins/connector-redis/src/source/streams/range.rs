//! A stream up to the entry that was its last when reading began.

use rtunnel_redis_listing::entry_id::EntryId;
use rtunnel_sdk::Result;
use rtunnel_sdk::redis::{Pipeline, Tree};

use super::{Stream, Turn};
use crate::source::rows::Rows;

pub fn ask(stream: &Stream, page: usize, pipeline: &mut Pipeline) {
    match stream.until {
        None => {
            _ = pipeline
                .command("XREVRANGE")
                .arg(&stream.key)
                .arg("+")
                .arg("-")
                .arg("COUNT")
                .arg("1")
        }
        Some(until) => ask_entries(stream, &until.to_string(), page, pipeline),
    }
}

pub fn ask_entries(stream: &Stream, until: &str, page: usize, pipeline: &mut Pipeline) {
    let from = stream.after.next().unwrap_or(stream.after).to_string();
    pipeline
        .command("XRANGE")
        .arg(&stream.key)
        .arg(from)
        .arg(until)
        .arg("COUNT")
        .arg(page.to_string());
}

pub fn take(stream: &mut Stream, page: usize, replies: &[Tree], rows: &mut Rows) -> Result<Turn> {
    let entries = replies.first().map(Tree::items).unwrap_or_default();
    let Some(until) = stream.until else {
        // The ID itself is left out if the replies before it were large.
        if entries
            .first()
            .and_then(|last| last.items().first())
            .is_some_and(|id| id.omitted().is_some())
        {
            return Ok(Turn::Read(0));
        }
        stream.until = entries.first().map(EntryId::of).transpose()?;
        return Ok(if stream.until.is_some() { Turn::Read(0) } else { Turn::Ended });
    };
    let count = stream.take_entries(entries, rows)?;
    let has_more = stream.is_careful || count == page && stream.after < until;
    Ok(if has_more { Turn::Read(count) } else { Turn::Ended })
}
