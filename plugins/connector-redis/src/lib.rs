//! The Redis source and sink. Connections, routing, retries and scans are the host's; this crate
//! decides which commands to send, and turns values into rows and back.
//!
//! - `source`: the `enumerator` lists keys and cuts them into splits, the `reader` fetches their
//!   values (`large` keys in pages), and `rows` and `hashes` decode them.
//! - `sink`: `layout` and `template` say what a row becomes, `commands` puts that into a
//!   pipeline, and the `writer` checks the replies.

mod sink;
mod source;

use rtunnel_sdk::redis::Facts;
use rtunnel_sdk::{OptionSpec, Result, fault};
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
    fn option() -> OptionSpec {
        let types = ["key", "string", "hash", "list", "set", "zset"];
        OptionSpec::choice("data_type", &types, "The Redis type; `key` is the same as `string`.")
    }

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

/// For messages.
fn server(facts: &Facts) -> String {
    format!("Redis at {}, database {}", facts.address, facts.database)
}
