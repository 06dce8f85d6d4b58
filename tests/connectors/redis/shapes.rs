//! Wide rows, many tables and very large values.

use crate::support::Scratch;
use crate::support::jobs::{STATE, assert_each_once, job, sorted};
use crate::support::redis::Server;

fn tables(server: &Server, patterns: impl Iterator<Item = String>, data_type: &str) -> String {
    let entry = |(table, keys)| {
        format!(
            "{{ keys = {keys:?}, data_type = {data_type}, schema {{ table = t{table}, fields {{ n = int }} }} }}"
        )
    };
    let entries: Vec<String> = patterns.enumerate().map(entry).collect();
    format!("Redis {{ {}, tables_configs = [{}] }}", server.options(), entries.join(", "))
}

#[test]
fn many_tables_share_one_scan_and_keep_their_order() {
    let server = Server::start();
    server.fill(0..2400, |n| format!("HSET t{}:{n} n {}", n / 2, n / 2));
    server.script("SET t7:string 1; HSET other n 1");
    let patterns = (0..1200).map(|table| format!("t{table}:*")).chain(["t[5]:*".into()]);
    let outcome =
        Scratch::new().run(&job("", &tables(&server, patterns, "hash"), "Console {}"), &[]);
    let expected = (0..2400).map(|n| n / 2).chain([5, 5]).map(|n| n.to_string());
    assert!(outcome.succeeded().rows().into_iter().eq(expected));
    assert!(server.calls("scan") < 30);
}

#[test]
fn a_job_of_many_tables_is_continued_in_their_shared_listing() {
    let (server, scratch) = (Server::start(), Scratch::new());
    server.fill(0..6000, |n| format!("SET t{}:{n} {{\"n\":{n}}}", n % 3));
    let source = tables(&server, (0..3).map(|table| format!("t{table}:*")), "string");
    let slowly = job("read_limit.rows_per_second = 2500", &source, "Console {}");
    let mut running = scratch.start(&slowly, STATE);
    running.until("it is in the second table", |running| running.stdout().lines().count() > 2100);
    let (first, second) =
        (running.stop("INT"), scratch.run(&job("", &source, "Console {}"), STATE));
    let rows = [first.ended(130, &[]).rows(), second.succeeded().rows()].concat();
    assert_each_once(&sorted(rows), 6000);
}

#[test]
fn wide_rows_find_their_columns_in_any_order_and_letter_case() {
    let server = Server::start();
    let name = |n: usize| if n.is_multiple_of(3) { format!("É{n}") } else { format!("é{n}") };
    let members: Vec<String> = (0..60).rev().map(|n| format!("\"{}\":{n}", name(n))).collect();
    server.script(&format!("SET json {{\"unknown\":1,{}}}", members.join(",")));
    server.fill((0..61).rev(), |n| format!("HSET hash {} {n}", name(n)));
    let fields: Vec<String> = (0..60).map(|n| format!("\"é{n}\" = int")).collect();
    let expected: Vec<String> = (0..60).map(|n| n.to_string()).collect();
    for options in ["keys = json, data_type = string", "keys = hash, data_type = hash"] {
        let (server, fields) = (server.options(), fields.join(", "));
        let source = format!("Redis {{ {server}, {options}, schema {{ fields {{ {fields} }} }} }}");
        let outcome = Scratch::new().run(&job("", &source, "Console {}"), &[]);
        assert_eq!(outcome.succeeded().rows(), [expected.join(", ")]);
    }
}

#[test]
fn very_large_strings_are_fetched_once_and_arrive_whole() {
    const BYTES: usize = 17 << 20;
    let (source, target) = (Server::start(), Server::start());
    source.fill(0..5, |n| format!("SETRANGE large{n} {} {n}", BYTES - 1));
    source.fill(0..50, |n| format!("SET small{n} {n}"));
    let strings = format!(
        "Redis {{ {}, keys = \"*\", data_type = string, read_key_enabled = true, single_field_name = v
           schema {{ fields {{ key = string, v = string }} }} }}",
        source.options()
    );
    for (once, arguments) in [(false, &[][..]), (true, STATE)] {
        source.script("CONFIG RESETSTAT");
        target.script("FLUSHALL");
        let options =
            format!("key = key, value_field = v, data_type = string, is_exactly_once = {once}");
        let sink = format!("Redis {{ {}, {options} }}", target.options());
        Scratch::new().run(&job("", &strings, &sink), arguments).succeeded();
        let stats: String = source.call("INFO stats");
        let sent = stats.lines().find_map(|line| line.strip_prefix("total_net_output_bytes:"));
        assert!(sent.unwrap().parse::<usize>().unwrap() < 6 * BYTES);
        assert!(target.dump(0) == source.dump(0));
    }
}

/// The large one is the last that a scan gives, and so no part of the sample.
#[test]
fn many_small_hashes_need_no_size_and_a_large_one_among_them_is_read_whole() {
    const HASHES: usize = 20_000;
    for (server, is_allowed) in [
        (Server::start(), true),
        (Server::newest(""), true),
        (Server::after("ACL SETUSER default -hrandfield"), false),
    ] {
        server.fill(0..HASHES, |n| format!("HSET h{n} other 1 n {n}"));
        let source = tables(&server, ["h*".into()].into_iter(), "hash");
        let check = || {
            let outcome = Scratch::new().run(&job("", &source, "Console {}"), &[]);
            assert_each_once(&sorted(outcome.succeeded().rows()), HASHES);
        };
        check();
        assert_eq!(server.calls("hlen") < HASHES / 2, is_allowed);
        let last: Vec<String> = server.call::<(u64, _)>("SCAN 0 COUNT 1000000").1;
        server.fill(0..9000, |n| format!("HSET {} field{n} 1", last[HASHES - 1]));
        check();
    }
}
