//! Rows as commands, in row order. Neighbours share a command where that means the same, which
//! halves the server's work.

use std::ops::Range;

use rtunnel_sdk::formats::{json, quote};
use rtunnel_sdk::redis::{Pipeline, Strings};
use rtunnel_sdk::{Result, Row, fault};

use super::layout::Layout;
use crate::KeyType;

/// A pipeline being put together.
#[derive(Default)]
pub struct Commands {
    pub pipeline: Pipeline,
    /// For each command, the rows that it stands for, counted through the whole pipeline.
    pub spans: Vec<Range<usize>>,
    /// The keys that `replace_keys` applies to.
    pub replaced: Strings,
    rows: usize,
    /// The last command, while more rows may join it.
    open: Option<&'static str>,
    open_key: Vec<u8>,
}

impl Commands {
    /// `may_mset` says that strings may be set many at a time.
    #[inline]
    pub fn add(
        &mut self,
        layout: &Layout,
        row: Row,
        key: &[u8],
        may_mset: bool,
        max_value_bytes: usize,
    ) -> Result<()> {
        let (key_type, removes) = (layout.options.data_type, row.kind().is_removal());
        let (name, joinable) = match (key_type, removes) {
            (KeyType::String, false) if may_mset && layout.expire.is_none() => ("MSET", true),
            (KeyType::String, false) => ("SET", false),
            (KeyType::String, true) => ("DEL", false),
            (KeyType::List, false) => ("LPUSH", true),
            (KeyType::List, true) => ("LREM", false),
            (KeyType::Set, _) => (if removes { "SREM" } else { "SADD" }, true),
            (KeyType::Zset, _) => (if removes { "ZREM" } else { "ZADD" }, true),
            (KeyType::Hash, _) => (if removes { "HDEL" } else { "HSET" }, true),
        };
        if self.open != Some(name) || key_type != KeyType::String && self.open_key != key {
            self.pipeline.command(name);
            self.spans.push(self.rows..self.rows);
            self.open = joinable.then_some(name);
            if key_type != KeyType::String {
                self.pipeline.arg(key);
                key.clone_into(&mut self.open_key);
            }
            if layout.replaces_keys {
                self.replaced.push(key);
            }
        }
        self.rows += 1;
        self.spans.last_mut().expect("a command has been started").end = self.rows;
        if key_type == KeyType::String {
            self.pipeline.arg(key);
        }

        let size_before = self.pipeline.byte_size();
        self.add_arguments(layout, row, removes)?;
        let size = self.pipeline.byte_size() - size_before;
        if size > max_value_bytes {
            return Err(fault!(
                "a row of {size} bytes for the key {} is more than the limit of {max_value_bytes}; raise `max_value_bytes` to write it",
                quote(key)
            ));
        }
        if let (Some(seconds), "SET") = (&layout.expire, name) {
            self.pipeline.arg("EX").arg(seconds);
        }
        Ok(())
    }

    /// What follows the key.
    #[inline]
    fn add_arguments(&mut self, layout: &Layout, row: Row, removes: bool) -> Result<()> {
        let pipeline = &mut self.pipeline;
        match (layout.options.data_type, removes, &layout.hash_field) {
            (KeyType::String, true, _) => return Ok(()),
            // LREM's count, and ZADD's score.
            (KeyType::List, true, _) | (KeyType::Zset, false, _) => _ = pipeline.arg("1"),
            (KeyType::Hash, _, Some(field)) => {
                pipeline.arg_with(|out| field.write(row, out));
                if removes {
                    return Ok(());
                }
            }
            (KeyType::Hash, _, None) => {
                for (field, column) in layout.fields.iter().zip(row.batch().columns()) {
                    pipeline.arg(&field.name);
                    if !removes {
                        pipeline.arg_with(|out| json::write_bare_cell(column, row.index(), out));
                    }
                }
                return Ok(());
            }
            _ => {}
        }
        let mut written = Ok(());
        pipeline.arg_with(|out| written = layout.write_payload(row, out));
        written
    }

    /// Lets no further row join the last command.
    pub fn close(&mut self) {
        self.open = None;
    }

    /// Keeps the buffers.
    pub fn clear(&mut self) {
        self.pipeline.clear();
        self.spans.clear();
        self.replaced.clear();
        self.rows = 0;
    }
}
