//! The RedisKeys plugins, as `rtunnel copy` and `rtunnel verify` run them.

mod changing;
mod connecting;
mod contents;
mod copying;
mod databases;
mod faithful;
mod files;
mod following;
#[cfg(feature = "other-servers")]
mod managed;
mod publishing;
mod repeating;
mod resuming;
mod verifying;
#[cfg(feature = "other-servers")]
mod versions;

use crate::support::redis::Server;
use crate::support::{Outcome, Scratch};

fn between(command: &str, from: &Server, to: &Server, arguments: &[&str]) -> Outcome {
    Scratch::new().rtunnel(&[&[command, &from.url(), &to.url()], arguments].concat())
}

fn copy(from: &Server, to: &Server, arguments: &[&str]) -> Outcome {
    between("copy", from, to, arguments)
}

fn verify(from: &Server, to: &Server, arguments: &[&str]) -> Outcome {
    between("verify", from, to, arguments)
}

/// A list too large for DUMP, of `count` elements of a kilobyte.
fn add_large_list(server: &Server, key: &str, count: usize) {
    server.fill(0..count, |n| format!("RPUSH {key} {n:01000}"));
}
