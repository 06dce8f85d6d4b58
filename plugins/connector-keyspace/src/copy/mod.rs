//! `RedisKeys`: keys as rows, and back.
//!
//! The `source` plans, and its `reader` takes each key as `dumps` gives it or else in a walk. The
//! `sink` writes each `row`, and builds those without a dump up in `staging`.

mod dumps;
mod reader;
mod row;
mod sink;
mod source;
mod staging;

pub use sink::KeysSink;
pub use source::KeysSource;
