//! Who may open a ledger, its limits, and its files.

use super::{MAPPED, MODULE, STOPPED, act, all_keys_of, mapped, seen, sink, source, source_job};
use crate::support::redis::Server;

#[test]
fn only_a_source_with_an_input_opens_ledgers_and_only_four() {
    let server = Server::start();
    let opening = |count: &str| format!("{}, {}", all_keys_of(&server), act("ledgers", &[count]));
    assert_eq!(seen(&source(&opening("4"))), "done");
    source(&opening("5")).ended(1, &[STOPPED, "more than 4 ledgers"]);
    source(&act("ledgers", &["1"])).ended(1, &[STOPPED, "names a Redis or a file"]);
    sink(&opening("1")).ended(1, &[STOPPED, "a running source"]);
}

#[test]
fn a_ledger_is_kept_within_its_limits_until_the_job_ends() {
    let server = Server::start();
    let fill = |count: &str, size: &str, arguments: &[&str]| {
        let job = source_job(&format!(
            "{}, {}",
            all_keys_of(&server),
            act("fill-ledger", &[count, size])
        ));
        let scratch = mapped(&MODULE);
        (scratch.run(&job, &[&[MAPPED], arguments].concat()), scratch)
    };
    let (outcome, scratch) = fill("16384", "4096", &["--state-dir=state"]);
    assert_eq!(seen(&outcome), format!("16384 {}", 64 << 20));
    assert_eq!(Vec::from_iter(scratch.files("state").into_keys()), ["checkpoint"]);
    fill("16385", "4096", &["--state-dir=state"]).0.ended(1, &[STOPPED, "more than 64 MB"]);
    fill("1", "4097", &["--state-dir=state"]).0.ended(1, &[STOPPED, "more than 4 KB"]);
    fill("1", "1", &[]).0.ended(1, &[STOPPED, "stores no checkpoints"]);
}
