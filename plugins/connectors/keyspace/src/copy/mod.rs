//! `RedisKeys`: keys as rows, and back.
//!
//! The `source` plans, and its `reader` takes each key as `dumps` gives it or else in a walk,
//! unless it is `unchanged`. The
//! `sink` writes each `row`, and builds those without a dump up in `staging`. A continued sink
//! knows its own keys by `read_back`. The `destination` is that sink, or a file.

mod destination;
pub mod dumps;
mod read_back;
mod reader;
pub mod row;
mod sink;
mod source;
mod staging;
mod unchanged;

pub use destination::Destination;
pub use sink::KeysSink;
pub use source::KeysSource;
