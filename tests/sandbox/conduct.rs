//! What a plugin hands back: batches, counts, panics and text.

use super::*;
use crate::support::redis::Server;

#[test]
fn it_can_behave() {
    assert_eq!(seen(&source("")), "done");
    assert_eq!(transform("").succeeded().rows().len(), 3);
    sink("").succeeded();
}

#[test]
fn a_malformed_batch_reaches_no_other_stage() {
    for (how, reason) in [
        ("offset-past-end", "4294967295 bytes"),
        ("offsets-falling", "offsets do not rise from 0"),
        ("rows", "need 1001 offsets"),
        ("huge", "more than 67108864 rows"),
        ("validity", "9 bytes of validity"),
        ("types", "column `text`"),
        ("date", "no valid date"),
        ("utf8", "not UTF-8"),
        ("missing-column", "buffers are missing"),
        ("extra-column", "more columns than its table"),
        ("kind", "unknown kind"),
        ("table", "table number 7"),
    ] {
        let outcome = source(&act("malform", &[how]));
        assert!(outcome.ended(1, &["source Bad", "malformed batch", reason]).rows().is_empty());
    }
}

#[test]
fn rows_must_be_accounted_for() {
    for stage in [transform, sink] {
        stage("act = drop-rows").ended(1, &["given 3 rows but counted 0", "rows may be lost"]);
    }
}

#[test]
fn replies_must_be_waited_for() {
    let server = Server::start();
    sink(&format!("{}, {}", all_keys_of(&server), act("never-wait", &["SET a 1"])))
        .ended(1, &["never waited for the replies", "rows may be lost"]);
}

#[test]
fn swallowing_a_fault_of_the_sandbox_does_not_save_the_job() {
    let server = Server::start();
    sink(&format!("{}, swallow = true, {}", all_keys_of(&server), act("redis", &["", "FLUSHALL"])))
        .ended(1, &[STOPPED, "FLUSHALL"]);
    // An ordinary fault is the plugin's to handle.
    sink("swallow = true, act = hostile-fault").succeeded();
}

#[test]
fn a_panic_shows_the_component_the_message_and_the_line() {
    let outcome = transform("act = panic");
    outcome.ended(1, &["transform Bad", "misbehaving 1.0.0 panicked: on purpose, on line "]);
    let line = outcome.stderr.split("on line ").nth(1).unwrap().split(' ').next().unwrap();
    outcome.ended(1, &[&format!("src/acts.rs:{line})")]);
}

#[test]
fn a_plugins_text_holds_no_control_codes_or_secrets() {
    let escaped = r"\u{1b}[2J\u{7}\u{9b}token ";
    for (act, code, prefixes) in [
        ("hostile-log", 0, &["log ", "stdout "][..]),
        ("hostile-fault", 1, &[""]),
        ("hostile-panic", 1, &["panicked: "]),
    ] {
        let scratch = mapped(&MODULE);
        let job = source_job(&format!("act = {act}, token = swordfish-42"));
        let outcome = scratch.run(&job, &[MAPPED, "-v"]);
        for prefix in prefixes {
            outcome.ended(code, &[&format!("{prefix}{escaped}")]);
        }
        outcome.hides("\x1b").hides("\x07").hides("\u{9b}").hides("swordfish-42");
    }
}

#[test]
fn a_failed_commit_aborts_only_the_sinks_that_have_not_committed() {
    let sink = |word| format!("Bad {{ plugin_input = a, {} }}\n", act("commit", &[word]));
    let sinks = ["first", "refused", "third"].map(sink).concat();
    let source = THREE_ROWS.replacen('{', "{ plugin_output = a,", 1);
    run(&format!("source {{ {source} }}\nsink {{ {sinks} }}"))
        .ended(1, &["its commit is refused", "undoes refused", "undoes third"])
        .hides("undoes first");
}

#[test]
fn a_named_connection_is_part_of_the_job_and_its_login_is_not() {
    let (scratch, server) = (mapped(&MODULE), Server::start());
    let connection =
        format!("other {{ {}, db_num = 1, user = ann, auth = secret }}", all_keys_of(&server));
    let sink = format!("Bad {{ {}, connections {{ {connection} }} }}", act("nothing", &[]));
    let job = format!("source {{ {THREE_ROWS} }}\nsink {{ {sink} }}");
    server.script("ACL SETUSER ann on >secret ~* +@all");
    let run = |job: &str| scratch.run(job, &[MAPPED, "--state-dir=state"]);
    run(&job).succeeded();
    run(&job.replace("ann, auth = secret", "bob, auth = new")).ended(0, &["already finished"]);
    run(&job.replace("db_num = 1", "db_num = 2")).ended(2, &["different job", "`connections`"]);
}

#[test]
fn an_option_that_does_not_say_whether_it_is_a_template_stays_as_written() {
    let outcome = source(&format!("{}, token = \"${{PATH}}${{unset}}\"", act("context", &[])));
    assert!(seen(&outcome).contains(r#""token":"${PATH}${unset}""#));
    source("sandbox.memory = \"${unset}\"").ended(2, &["`${unset}` has no value"]);
}
