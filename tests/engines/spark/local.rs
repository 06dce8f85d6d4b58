//! `--master local[N]`: a real Spark inside its driver.

use std::sync::MutexGuard;

use super::*;
use crate::engines::flink::take_turn;
use crate::engines::suite::{Engine, jobs_on};
use crate::support::databases::Database;
use crate::support::jobs::{assert_each_once, counting, counting_from, job, sorted, to_list};
use crate::support::redis::Server;
use crate::support::wait_until;

/// It has its turn for as long as it lives.
struct Local {
    master: &'static str,
    _turn: MutexGuard<'static, ()>,
}

fn local(master: &'static str) -> Local {
    Local { master, _turn: take_turn() }
}

impl Engine for Local {
    fn command(&self, scratch: &Scratch, file: &str) -> Command {
        on_spark(scratch, file, self.master)
    }
}

jobs_on!(
    local("local[2]"),
    every_row_crosses_a_diamond_once_on_each_side,
    a_wider_transform_keeps_each_readers_rows_in_order,
    min_rows_counts_all_readers_and_nothing_is_committed_below_it,
    tolerated_bad_rows_are_counted_and_kept,
    bad_rows_are_added_up_and_nothing_is_committed_above_the_limit,
    a_fault_is_told_in_the_jobs_dialect,
    a_rejected_batch_is_diverted,
);

#[test]
fn a_streaming_job_runs_to_its_end_despite_a_signal_and_leaves_nothing_behind() {
    let example = fs::read_to_string(repository("examples/spark.conf")).unwrap();
    let (spark, scratch) = (local("local[2]"), Scratch::new());
    let mut running =
        spark.start(&scratch, &example.replace("env {", "env { job.mode = STREAMING"), &[]);
    running.until("the driver runs", |_| !children_in(&scratch).is_empty());
    let outcome = running.stop("INT");
    outcome.ended(0, &["as a batch job", "32 rows read, 32 written"]).hides(" INFO ");
    assert_eq!(outcome.rows().len(), 32);
    assert_eq!(scratch.files("tmp").into_keys().find(|name| name.starts_with("rtunnel")), None);
}

#[test]
fn a_key_is_replaced_exactly_once_by_several_readers_in_one_task() {
    let (spark, server) = (local("local[2]"), Server::after("RPUSH out 7"));
    let sink = to_list(&server.options(), "replace_keys = true, is_exactly_once = true");
    let text = job("parallelism = 3", &counting(3000), &sink);
    spark.run(&Scratch::new(), &text, &[]).succeeded();
    assert_each_once(&sorted(server.list("out")), 9000);
    assert_eq!(server.keys("*"), ["out"]);
}

#[test]
fn commits_that_would_not_fit_the_driver_fail_before_any_write() {
    let (spark, server) = (local("local[2]"), Server::start());
    let sink = to_list(&server.options(), "is_exactly_once = true");
    let text = job("parallelism = 2, spark.driver.maxResultSize = 2m", &counting(400_000), &sink);
    spark.run(&Scratch::new(), &text, &[]).ended(1, &["sink Redis", "spark.driver.memory"]);
    assert_eq!(server.keys("*"), [""; 0]);
}

/// With one thread, the second task begins once the first has seen all its rows acknowledged.
#[test]
fn a_target_that_loses_the_rows_of_an_ended_task_fails_the_job() {
    let (spark, mut server) = (local("local[1]"), Server::start());
    let scratch = Scratch::new();
    let source = counting_from(0, 30, "plugin_output = a")
        + ", FakeSource { plugin_output = b, parallelism = 2, row.num = 30, schema { fields { n = int } } }";
    let sink = format!(
        "Redis {{ plugin_input = a, {}, key = \"k:${{n}}\", data_type = string }}, Console {{ plugin_input = b }}",
        server.options()
    );
    let text = job("read_limit.rows_per_second = 10", &source, &sink);
    let mut running = spark.start(&scratch, &text, &[]);
    running.until("the second task prints", |running| running.stdout().contains("subtaskIndex=1"));
    assert_eq!(server.keys("*").len(), 30);
    server.restart();
    running.wait().ended(1, &["sink Redis", "restarted"]);
}

/// The second task begins after the change, and must not see it.
#[test]
fn readers_that_run_one_after_another_share_one_snapshot() {
    let (spark, database, server) = (local("local[1]"), Database::postgres(), Server::start());
    database
        .sql("CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t SELECT generate_series(0, 399)");
    let source = format!(
        "Jdbc {{ {}, query = \"select n from t\", partition_column = n, partition_num = 4 }}",
        database.options("")
    );
    let env = "parallelism = 2, read_limit.rows_per_second = 100";
    let text = job(env, &source, &to_list(&server.options(), ""));
    let scratch = Scratch::new();
    let mut running = spark.start(&scratch, &text, &[]);
    running.until("it has appended", |_| server.length("out") > 0);
    database.sql("DELETE FROM t");
    running.wait().succeeded();
    assert_each_once(&sorted(server.list("out")), 400);
}

#[test]
fn no_child_and_no_staged_file_outlives_a_stopped_or_killed_client() {
    let spark = local("local[2]");
    for (signal, code) in [("INT", Some(130)), ("KILL", None)] {
        let (scratch, server) = (Scratch::new(), Server::start());
        let sinks = to_list(&server.options(), "plugin_input = a")
            + ", LocalFile { plugin_input = a, path = out }";
        let env = "parallelism = 2, read_limit.rows_per_second = 1000";
        let mut running = spark.start(
            &scratch,
            &job(env, &counting_from(0, 900_000, "plugin_output = a"), &sinks),
            &[],
        );
        running.until("both tasks run", |_| {
            children_in(&scratch).len() == 3 && server.length("out") > 0
        });
        assert_eq!(running.stop(signal).hides("\tat ").code, code);
        let own = scratch.path("tmp");
        wait_until("Spark has ended", || processes_with(own.to_str().unwrap()).is_empty());
        assert_eq!(scratch.files("out").into_keys().next(), None);
    }
}
