//! End to end: the real binary, against real servers that each test starts on loopback.

mod bad_rows;
mod command_line;
mod engine;
mod examples;
mod jobs;
mod plugins;
mod redis;
mod support;
