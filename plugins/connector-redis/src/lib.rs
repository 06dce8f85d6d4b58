//! The Redis source and sink. Connections, routing, retries and scans are the host's; this crate
//! decides which commands to send, and turns values into rows and back.
//!
//! - `source`: the `enumerator` lists keys, `listed` cuts them into a `split` at a time, the `reader`
//!   fetches their values by `request` (`large` keys in pages), and `rows` and `hashes` decode
//!   them. `encoding` is the stored form of positions.
//! - `sink`: `options` are checked, and `layout`, `template` and `score` say what a row becomes.
//!   The library `redis-output` does the writing.

mod sink;
mod source;

use rtunnel_sdk::{Result, fault};
use serde::Deserialize;

rtunnel_sdk::export_plugins!(source source::RedisSource, sink sink::RedisSink);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum KeyType {
    #[serde(alias = "key")]
    String,
    Hash,
    List,
    Set,
    Zset,
}

impl KeyType {
    /// As TYPE gives it.
    fn name(self) -> &'static str {
        ["string", "hash", "list", "set", "zset"][self as usize]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Json,
    Text,
}

/// The delimiter of the text format; none for JSON.
fn delimiter(format: Option<Format>, written: Option<&str>) -> Result<Option<Vec<u8>>> {
    match (format, written) {
        (Some(Format::Text), Some("")) => {
            Err(fault!("`field_delimiter` must not be empty").at("field_delimiter"))
        }
        (Some(Format::Text), written) => Ok(Some(written.unwrap_or(",").into())),
        _ => Ok(None),
    }
}
