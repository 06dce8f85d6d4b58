//! `job.retry.times`, and what a continued job remembers.

use super::*;
use crate::support::proxy::{self, Action};

const ROWS: usize = 2000;
const RETRYING: &str = "job.retry.times = 2, job.retry.interval.seconds = 0";

/// A job whose first write of this kind is applied, and loses its reply and its connection.
fn cut_off(server: &Server, command: &str, nth: usize, options: &str) -> String {
    let proxy = proxy::start(server.port, proxy::on_nth(nth, command, Action::LoseReply));
    job(
        RETRYING,
        &counting(ROWS),
        &to_list(&proxy, &format!("reconnect_timeout_ms = 0, {options}")),
    )
}

#[test]
fn an_exactly_once_job_restarts_by_itself() {
    let server = Server::start();
    let text = cut_off(&server, "LPUSH", 1, "");
    Scratch::new().run(&text, STATE).ended(0, &["Restart 1 of 2"]);
    assert_each_once(&list(&server), ROWS);
}

#[test]
fn a_commit_that_never_arrived_is_made_by_the_restart() {
    let server = Server::start();
    let proxy = proxy::start(server.port, proxy::on_nth(1, "LPUSH", Action::HangUp));
    let text = job(RETRYING, &counting(ROWS), &to_list(&proxy, "reconnect_timeout_ms = 0"));
    Scratch::new().run(&text, STATE).ended(0, &["Restart 1 of 2"]);
    assert_each_once(&list(&server), ROWS);
}

#[test]
fn a_job_that_appends_restarts_only_if_it_may_double_rows() {
    let server = Server::start();
    let refused =
        Scratch::new().run(&cut_off(&server, "LPUSH", 1, "is_exactly_once = false"), STATE);
    refused.ended(1, &["`job.retry.times` has no effect", "allow_duplicates"]).hides("Restart");
    let allowing =
        || cut_off(&server, "LPUSH", 1, "is_exactly_once = false, allow_duplicates = true");
    Scratch::new().run(&allowing(), &[]).ended(1, &["without --state-dir"]).hides("Restart");
    server.call::<()>("DEL out");
    Scratch::new().run(&allowing(), STATE).ended(0, &["Restart 1 of 2"]);
    assert_none_lost(list(&server), ROWS);
}

#[test]
fn restarts_run_out_and_are_only_for_lost_connections() {
    let mut server = Server::start();
    let text = job(RETRYING, &counting(1), &to_list(&server.options(), "allow_duplicates = true"));
    server.call::<()>("SET out taken");
    Scratch::new().run(&text, STATE).ended(1, &["WRONGTYPE"]).hides("Restart");
    server.kill();
    Scratch::new().run(&text, STATE).ended(1, &["Restart 2 of 2", "cannot reach"]);
}

#[test]
fn a_target_that_came_back_empty_fails_the_continued_job() {
    let (scratch, mut server) = (Scratch::new(), Server::start());
    let text =
        job(SLOWLY, &counting(100_000), &to_list(&server.options(), "is_exactly_once = false"));
    let running = start_appending(&scratch, &text, &server);
    running.stop("INT").ended(130, &[]);
    server.restart();
    scratch.run(&text, STATE).ended(1, &["came back empty"]);
}

#[test]
fn a_kill_after_a_clean_stop_would_double_rows() {
    let (scratch, server) = (Scratch::new(), Server::start());
    let text = |env: &str| {
        job(env, &counting(20_000), &to_list(&server.options(), "is_exactly_once = false"))
    };
    for signal in ["INT", "KILL"] {
        let env = "read_limit.rows_per_second = 1000, checkpoint.interval = 3600000";
        let running = start_appending(&scratch, &text(env), &server);
        running.stop(signal).hides("could double");
    }
    scratch.run(&text(""), STATE).ended(2, &["could double", "`allow_duplicates`"]);
    scratch
        .run(&text("").replace("= false", "= false, allow_duplicates = true"), STATE)
        .succeeded();
    assert_none_lost(list(&server), 20_000);
}

#[test]
fn bad_rows_count_across_runs() {
    let (scratch, server) = (Scratch::new(), Server::start());
    let lines: String = (0..50_000).map(|n| format!("{n}\n")).collect();
    scratch.write("in.csv", format!("0\nbad\n{lines}worse\n"));
    let source =
        "LocalFile { path = in.csv, file_format_type = csv, schema { fields { n = int } } }";
    let text =
        job(&format!("error_limit.records = 1\n{SLOWLY}"), source, &to_list(&server.options(), ""));
    let running = start_appending(&scratch, &text, &server);
    running.stop("INT").ended(130, &["bad"]);
    scratch.run(&text.replace(SLOWLY, ""), STATE).ended(1, &["worse", "That makes 2 bad rows"]);
}

#[test]
fn a_job_that_rewrites_keys_in_place_does_not_read_its_own_output_after_a_kill() {
    let (scratch, server) = (Scratch::new(), Server::start());
    server.fill(0..20_000, |n| format!("HSET in:{n} n 0"));
    let text = |env: &str| {
        let at = server.options();
        format!(
            "env {{ {env} }}
            source {{ Redis {{ {at}, keys = \"in:*\", data_type = hash, schema {{ fields {{ hash_key = string, n = int }} }} }} }}
            transform {{ Sql {{ query = \"select hash_key, n + 1 as n from t\" }} }}
            sink {{ Redis {{ {at}, key = hash_key, data_type = hash }} }}"
        )
    };
    server.call::<()>("CONFIG RESETSTAT");
    let mut running = scratch
        .start(&text("read_limit.rows_per_second = 1000, checkpoint.interval = 3600000"), STATE);
    running.until("it has written", |_| server.calls("hset") > 0);
    running.kill();
    scratch.run(&text(""), STATE).ended(1, &["in place", "changing_input"]);
    assert!(server.dump(0).values().all(|fields| !fields.contains(&"n=2".into())));
}
