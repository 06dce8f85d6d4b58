//! What the sources that list Redis keys have in common.
//!
//! - `listed`: the host's listings, and how far they have been handed out.
//! - `split`: some of those keys, for one reader.
//! - `encoding`: the stored form of both.
//! - `entry_id`: a place in a stream.
//! - `pace`: how much to ask for at a time.
//! - `sample`: for which keys to ask the size first.
//! - `pager`: a large list, page by page.

pub mod encoding;
pub mod entry_id;
pub mod listed;
pub mod pace;
pub mod pager;
pub mod sample;
pub mod split;
