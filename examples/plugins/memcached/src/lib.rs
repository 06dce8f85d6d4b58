//! A connector for a system that the host knows nothing about, over the `tcp` capability.
//!
//! - `protocol` speaks memcached's text protocol on any stream.
//! - `options` holds what both plugins read from a block: the server and the key.
//! - `sink` stores and deletes rows, and `lookup` adds a cached value to each row.

mod lookup;
mod options;
mod protocol;
mod sink;

rtunnel_sdk::export_plugins!(transform lookup::Lookup, sink sink::Store);
