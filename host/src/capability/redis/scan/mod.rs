//! Complete scans without repeats. A `listing` goes into a `spool` on disk, where `dedup` finds
//! the repeats, `sorting` orders a sorted set, and `sections` parts the keys of several patterns.
//! `scanner` asks the servers.

mod dedup;
mod listing;
mod scanner;
mod sections;
mod sorting;
mod spool;

pub use listing::Listing;
pub use scanner::{Subject, has_key};
