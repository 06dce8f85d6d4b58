//! The `changes` interface: which keys of a live Redis have changed.
//!
//! | Modules | Their job |
//! |---|---|
//! | `grant`, `binding` | What a block asks for, and the WIT resource. |
//! | `feed`, `links` | Choosing a way to learn of changes, keeping it open, and counting the gaps. |
//! | `reports`, `waiting` | The names that the masters report, and their queue. |
//! | `lookout` | What is never reported: new masters, moved slots and swapped databases. |
//! | `board`, `status`, `cutover` | How all the feeds of a job stand, and the files that tell of it. |

mod binding;
mod board;
pub mod cutover;
mod feed;
mod grant;
mod links;
mod lookout;
mod reports;
pub mod status;
mod waiting;

pub use binding::link;
pub use board::{Board, enlist};
pub use feed::{Feed, support};
pub use grant::Follow;

/// The connection of a following source that names its copy.
pub const TARGET: &str = "target";
