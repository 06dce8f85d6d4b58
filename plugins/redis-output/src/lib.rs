//! Writes rows to Redis, for the sinks of all job dialects.
//!
//! A sink implements [`Mapping`] to say what a row becomes, and hands its batches to a [`Writer`].
//! It passes on `flush` and `abort`, and counts no row itself.
//!
//! - `mapping`: what a sink says. `score` reads the scores of sorted sets.
//! - `commands`: rows as a pipeline, with neighbours merged.
//! - `writer`: pipelines in flight, and their replies.
//! - `journal`: in place of the writer, commands held for a commit that applies them exactly once.

mod commands;
mod journal;
mod mapping;
mod score;
mod writer;

pub use journal::{Journal, apply_commits};
pub use mapping::{Action, Arguments, End, Expiry, Mapping, Settings};
pub use score::Score;
pub use writer::{Refusals, Writer};
