//! The plugins of `rtunnel copy`, `verify` and `init`, which take keys whatever their type.
//!
//! - `survey`: lists the keys of one database or two, and shares them out.
//! - `walk`: reads keys with ordinary commands, as the `steps` that would build them again.
//! - `copy`: the source and sink `RedisKeys`, and the rows between them.
//! - `follow`: the same source, for a copy that follows its changes until a cut-over.
//! - `compare`: the source `RedisCompare`, and the sink `Differences`.
//! - `file`: an RDB file at either end, and the source `RedisDatabases`.
//! - `sample`: the source `RedisSample`.
//! - `endpoint` is a connection and what its server can do, `requests` keeps one busy, and `name`
//!   spells keys as text.

mod compare;
mod copy;
mod endpoint;
mod file;
mod follow;
mod name;
mod requests;
mod sample;
mod steps;
mod survey;
mod walk;

rtunnel_sdk::export_plugins!(
    source copy::KeysSource,
    sink copy::Destination,
    source compare::CompareSource,
    source sample::SampleSource,
    source file::DatabasesSource,
    sink compare::DifferencesSink,
);
