//! One pipeline of reads: its keys, its commands, and the parts of its replies.

use rtunnel_sdk::redis::{Pipeline, Reply, ReplyIter, Strings};

use super::options::TableConfig;
use crate::KeyType;

#[derive(Clone, Copy, PartialEq)]
pub enum Query {
    /// One MGET.
    Strings,
    /// A GET for each key.
    SingleStrings,
    Sizes,
    Collections,
    /// HRANDFIELD, which gives a small hash whole, and no more than [`MOST_FIELDS`] of a large one.
    SmallHashes,
}

pub const MAX_PAGE_KEYS: usize = 1000;
pub const MAX_PAGE_ELEMENTS: usize = 10_000;
pub const MOST_FIELDS: usize = 256;

pub struct Request {
    pub query: Query,
    pub keys: Strings,
    /// The strings or elements expected.
    pub items: usize,
}

impl Request {
    pub fn new(query: Query) -> Self {
        Self { query, keys: Strings::default(), items: 0 }
    }

    pub fn add(&mut self, key: &[u8], items: usize) {
        self.keys.push(key);
        self.items += items;
    }

    pub fn of_one(query: Query, key: &[u8]) -> Self {
        let mut request = Self::new(query);
        request.add(key, 1);
        request
    }

    /// Times to live come last, since a key may expire between the two commands.
    pub fn pipeline(&self, config: &TableConfig) -> Pipeline {
        let (mut pipeline, key_type) = (Pipeline::default(), config.key_type);
        let most_fields = MOST_FIELDS.to_string();
        if self.query == Query::Strings {
            pipeline.command("MGET");
        }
        for key in self.keys.iter() {
            match (self.query, key_type) {
                (Query::Strings, _) => pipeline.arg(key),
                (Query::SingleStrings, _) => pipeline.command("GET").arg(key),
                (Query::Sizes, _) => pipeline.command(size_command(key_type)).arg(key),
                (Query::SmallHashes, _) => {
                    pipeline.command("HRANDFIELD").arg(key).arg(&most_fields).arg("WITHVALUES")
                }
                (_, KeyType::Hash) => pipeline.command("HGETALL").arg(key),
                (_, KeyType::Set) => pipeline.command("SMEMBERS").arg(key),
                (_, KeyType::Zset) if config.reads_scores() => {
                    pipeline.command("ZRANGE").arg(key).arg("0").arg("-1").arg("WITHSCORES")
                }
                (_, KeyType::Zset) => pipeline.command("ZRANGE").arg(key).arg("0").arg("-1"),
                _ => pipeline.command("LRANGE").arg(key).arg("0").arg("-1"),
            };
        }
        if self.query != Query::Sizes && config.reads_ttl() {
            self.keys.iter().for_each(|key| _ = pipeline.command("PTTL").arg(key));
        }
        pipeline
    }
}

pub fn size_command(key_type: KeyType) -> &'static str {
    ["STRLEN", "HLEN", "LLEN", "SCARD", "ZCARD", "XLEN"][key_type as usize]
}

/// Takes all of an array's elements. If some were left out, the error is the size of the largest.
pub fn collect_strings<'a>(
    replies: &mut ReplyIter<'a>,
    count: usize,
    elements: &mut Vec<&'a [u8]>,
) -> Result<(), usize> {
    let mut omitted = None;
    elements.clear();
    for reply in replies.take(count) {
        match reply {
            Reply::String(element) => elements.push(element),
            Reply::Omitted(size) => omitted = omitted.max(Some(size)),
            _ => omitted = omitted.max(Some(0)),
        }
    }
    omitted.map_or(Ok(()), Err)
}
