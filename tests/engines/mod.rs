//! How jobs run, stop and continue, on each engine.

mod bad_rows;
pub mod flink;
mod jobs;
mod local;
pub mod recovery;
mod spark;
pub mod suite;
mod tolerating;
