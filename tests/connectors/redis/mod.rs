//! The Redis source and sink, and through them the host's `redis` capability.

mod capture;
mod changing;
mod cluster;
mod durability;
mod expiry;
mod faults;
mod hashes;
mod losses;
pub mod managed;
mod options;
mod refreshing;
mod replacing;
mod restricted;
mod resuming;
mod round_trip;
mod sentinel;
mod services;
mod shapes;
mod side_columns;
mod stream_gaps;
mod streams;
mod tls;
mod values;
mod warnings;
mod writing;

use crate::support::jobs::{self, STATE, assert_each_once, sorted};
use crate::support::redis::{Dump, Server, words};
use crate::support::{Outcome, Scratch};

/// Reads the strings under `in:*`, which hold `{"n":N}`.
const NUMBERS: &str = "keys = \"in:*\", data_type = string, schema { fields { n = int } }";
/// Writes each to `out:N`.
const TO_STRINGS: &str = "key = \"out:${n}\", data_type = string, value_field = n";
/// Appends each to the list `out`.
const TO_LIST: &str = "key = out, data_type = list, value_field = n";

/// Slow enough that a test can act while the job runs.
const SLOWLY: &str = "read_limit.rows_per_second = 4000";

fn job(env: &str, source: &[&str], sink: &[&str]) -> String {
    jobs::job(env, &block(source), &block(sink))
}

/// Its source reads [`NUMBERS`].
fn numbers_job(env: &str, source: &Server, sink: &[&str]) -> String {
    job(env, &[&source.options(), NUMBERS], sink)
}

fn block(options: &[&str]) -> String {
    format!("Redis {{ {} }}", options.join("\n"))
}

/// Runs a job from one Redis block to another.
fn transfer(source: &[&str], sink: &[&str]) -> Outcome {
    jobs::run("", &block(source), &block(sink))
}

fn set_numbers(count: usize) -> impl Iterator<Item = Vec<String>> {
    (0..count).map(|n| words(&format!("SET in:{n} {{\"n\":{n}}}")))
}

fn server_with_numbers(configuration: &str, count: usize) -> Server {
    let server = Server::with(configuration);
    server.load(set_numbers(count));
    server
}

/// Runs a source of these servers into Console.
fn print(servers: &str, source: &str) -> Outcome {
    jobs::run("", &block(&[servers, source]), "Console {}")
}

fn output(mut dump: Dump) -> Dump {
    dump.retain(|key, _| key.starts_with("out"));
    dump
}

/// Asserts that `TO_STRINGS` wrote exactly these numbers.
#[track_caller]
fn assert_strings(dump: Dump, count: usize) {
    let (found, expected): (Dump, Dump) =
        (output(dump), (0..count).map(|n| (format!("out:{n}"), vec![n.to_string()])).collect());
    assert!(found == expected, "{} keys, not the {count} expected", found.len());
}

/// Asserts that `TO_LIST` wrote each of these numbers once.
#[track_caller]
fn assert_list(dump: Dump, count: usize) {
    assert_each_once(&sorted(&dump["out"]), count);
}

fn has_written(server: &Server) -> bool {
    ["set", "mset", "lpush"].iter().any(|command| server.calls(command) > 0)
}
