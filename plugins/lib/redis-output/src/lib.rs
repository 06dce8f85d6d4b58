//! Writes rows to Redis, for the sinks of all job dialects.
//!
//! A sink implements [`Mapping`] to say what a row becomes, and hands its batches to an [`Output`].
//! It passes on flushes and commits, and counts no row itself.
//!
//! - `mapping`: what a sink says. `score` reads the scores of sorted sets.
//! - `commands`: rows as a pipeline, with neighbours merged.
//! - `writer`: pipelines in flight, and their replies.
//! - `journal`: in place of the writer, commands held for a commit that applies them exactly once.
//! - `output`: whichever of the two the job needs.
//! - `staging`: keys that are built up aside, and replace the old ones at the end.

mod commands;
mod journal;
mod mapping;
mod output;
mod score;
pub mod staging;
mod writer;

pub use mapping::{Action, Arguments, End, Expiry, Mapping, Replacement, Settings};
pub use output::Output;
pub use score::Score;
pub use writer::Refusals;
