//! `delete_missing`, and the sink's other options for what a key holds.

use super::*;
use crate::support::cluster::Cluster;

const REFRESH: &str =
    "key = \"out:${n}\", data_type = string, value_field = n, delete_missing = true";

fn old_keys(count: usize) -> impl Iterator<Item = Vec<String>> {
    (0..count).map(|n| words(&format!("SET out:{n} old")))
}

fn with_old_keys(count: usize) -> Server {
    let server = Server::start();
    server.load(old_keys(count));
    server
}

fn refresh(env: &str, rows: usize, servers: &str, more: &str) -> String {
    jobs::job(env, &jobs::counting(rows), &block(&[servers, REFRESH, more]))
}

#[test]
fn only_the_keys_that_fit_and_were_not_written_go() {
    let server = with_old_keys(5000);
    server.script("SET out:1:cart x; HSET out:hash a b; SET output:1 x; SET my:out:1 x");
    Scratch::new()
        .run(&refresh("parallelism = 3", 1000, &server.options(), ""), &[])
        .ended(0, &["keys deleted 2000"]);
    assert_eq!(server.call::<usize>("DEL out:hash output:1 my:out:1"), 3);
    assert_eq!(server.call::<usize>("DBSIZE"), 3001);
    Scratch::new()
        .run(&refresh("", 3000, &server.options(), "delete_nested = true"), &[])
        .ended(0, &["keys deleted 1"]);
    assert_strings(server.dump(0), 3000);

    let cluster = Cluster::start(false);
    cluster.load(old_keys(900));
    Scratch::new().run(&refresh("", 600, &cluster.options(), ""), &[]).succeeded();
    assert_strings(cluster.dump(), 600);
}

#[test]
fn a_job_that_fails_or_misses_too_much_deletes_none() {
    let server = with_old_keys(10);
    let other_keys =
        jobs::job("", &jobs::counting_from(100, 10, ""), &block(&[&server.options(), REFRESH]));
    let bad_row = jobs::changes("n = int", &["INSERT 0", "INSERT null"]);
    let with_bad_row =
        |env| jobs::job(env, &bad_row, &block(&[&server.options(), REFRESH, "max_delete = 100"]));
    for (text, says) in [
        (refresh("", 4, &server.options(), ""), "6 of the 10 keys"),
        (with_bad_row(""), "bad row"),
        (with_bad_row("error_limit.records = 1"), "some may be those of the 1 bad rows"),
        (other_keys, "raise `max_delete` to 100"),
    ] {
        Scratch::new().run(&text, &[]).ended(1, &[says]);
        assert_eq!((server.keys("out:?").len(), server.keys("*rtunnel*").len()), (10, 0), "{says}");
    }
}

#[test]
fn a_continued_job_remembers_what_it_wrote_and_may_raise_the_limit() {
    let (server, scratch) = (with_old_keys(20_000), Scratch::new());
    let text = |env, more| refresh(env, 6000, &server.options(), more);
    let slowly = "read_limit.rows_per_second = 1000, checkpoint.interval = 100";
    let mut running = scratch.start(&text(slowly, ""), STATE);
    running.until("it is under way", |_| server.call::<String>("GET out:2000") == "2000");
    running.kill();
    server.script("SET out:newcomer x");
    scratch
        .run(&text("", ""), STATE)
        .ended(1, &["continuing from checkpoint", "14000 of the 20000"]);
    scratch.run(&text("", "max_delete = 70"), STATE).ended(0, &["keys deleted 14000"]);
    assert_eq!(server.call::<usize>("DEL out:newcomer"), 1);
    assert_strings(server.dump(0), 6000);
}

#[test]
fn what_could_delete_too_much_is_refused() {
    let sink = |options: &str| block(&["host = localhost, plugin_input = rows", options]);
    for (env, sinks, says) in [
        ("job.mode = STREAMING", sink(REFRESH), "a batch job"),
        ("", sink("key = n, data_type = string, delete_missing = true"), "a fixed word"),
        ("", sink("key = out, data_type = list, delete_missing = true"), "a fixed word"),
        ("", sink(&format!("{TO_STRINGS}, max_delete = 5")), "needs delete_missing"),
        ("", sink(REFRESH) + "\n" + &sink(TO_STRINGS), "another sink writes"),
    ] {
        Scratch::new()
            .run(
                &jobs::job(env, &jobs::counting_from(0, 1, "plugin_output = rows"), &sinks),
                &["--check"],
            )
            .ended(2, &[says]);
    }
}

#[test]
fn json_takes_the_listed_columns_and_a_stream_its_latest_entries() {
    let server = Server::start();
    let write = |options| {
        jobs::run(
            "",
            &jobs::changes("a = int, b = int, c = int", &["INSERT 1, 2, 3"]),
            &block(&[&server.options(), options]),
        )
    };
    write("key = \"j:${b}\", data_type = string, json_fields = [c, a]").succeeded();
    assert_eq!(server.call::<String>("GET j:2"), r#"{"c":3,"a":1}"#);
    write("key = j, data_type = string, json_fields = [d]")
        .ended(2, &["`json_fields`", "it has a, b, c"]);
    write("key = j, data_type = hash, json_fields = [a]")
        .ended(2, &["only where a row is written as JSON"]);
    write("key = j, data_type = list, max_length = 1").ended(2, &["only to data_type = stream"]);

    for arguments in [&[][..], STATE] {
        let sink = block(&[
            &server.options(),
            "key = log, data_type = stream, max_length = 2, expire = 500",
        ]);
        Scratch::new().run(&jobs::job("", &jobs::counting(300), &sink), arguments).succeeded();
        let entries: Vec<(String, [String; 2])> = server.call("XRANGE log - +");
        assert_eq!(Vec::from_iter(entries.iter().map(|(_, [_, n])| n)), ["298", "299"]);
    }
}
