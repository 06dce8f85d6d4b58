//! The `files` capability.
//!
//! `grant` finds the granted folder that a path lies in, `disk` works below it through `cap-std`,
//! which follows no way out, and `binding` is the WIT interface.

mod binding;
mod disk;
mod grant;

pub use binding::{Reader, Writer};
pub use grant::Grant;
