//! The quiet mistakes: each warns, and under `--strict` stops the job before it writes.

use super::*;
use crate::support::Scratch;

#[track_caller]
fn warns(setup: &[&str], source: &str, sink: &str, said: &[&str]) {
    let server = server_with_numbers("", 2);
    server.load(setup.iter().map(|command| words(command)));
    let text = job("", &[&server.options(), source], &[&server.options(), "db_num = 1", sink]);
    let strict = Scratch::new().run(&text, &["--strict"]);
    assert!(
        matches!(strict.code, Some(1 | 2))
            && strict.stderr.contains("--strict")
            && strict.stderr.contains(said[0]),
        "{strict:#?}"
    );
    assert_eq!(server.dump(1), Dump::new());
    Scratch::new().run(&text, &[]).ended(0, said);
}

#[test]
fn keys_that_are_not_what_was_meant() {
    warns(&[], NUMBERS, "key = \"out:${n}\", data_type = list", &["set support_custom_key = true"]);
    warns(
        &[],
        NUMBERS,
        "key = \"out:{m}\", support_custom_key = true, data_type = list",
        &["placeholder `m` in `key` is unknown"],
    );
    warns(
        &[],
        NUMBERS,
        "key = out, data_type = string",
        &["rows overwrite each other", "once, for example at `out`"],
    );
    warns(&["SET in:2 {}"], NUMBERS, TO_STRINGS, &["column `n` is null"]);
    warns(
        &["SET in:2 {}"],
        NUMBERS,
        "key = out, data_type = hash, hash_key_field = n",
        &["column `n` is null"],
    );
}

#[test]
fn fields_that_name_no_column() {
    warns(
        &[],
        NUMBERS,
        "key = out, data_type = list, value_field = m",
        &["`value_field` names no column", "it has n"],
    );
    warns(
        &[],
        NUMBERS,
        "key = n, data_type = hash, hash_key_field = m",
        &["`hash_key_field` names no column"],
    );
    warns(
        &[],
        NUMBERS,
        "key = n, data_type = hash, hash_key_field = n, hash_value_field = m",
        &["`hash_value_field` names no column"],
    );
    warns(
        &["HSET h n 1"],
        "keys = h, data_type = hash, key_field_name = k, schema { fields { n = int } }",
        TO_LIST,
        &["`key_field_name` names no column"],
    );
}

#[test]
fn a_pattern_that_matches_nothing() {
    warns(
        &[],
        &NUMBERS.replace("in:*", "none:*"),
        TO_LIST,
        &["matches no key of type string", "database 0", "`db_num`"],
    );
    warns(
        &["SADD in:set 1"],
        &NUMBERS.replace("string", "hash"),
        TO_LIST,
        &["1 of type set and 2 of type string"],
    );
    warns(&["SADD in:set 1"], &NUMBERS.replace("in:*", "in:s*"), TO_LIST, &["1 of type set"]);
}

#[test]
fn conversions_that_lose_something() {
    let list = |data_type: &str, format: &str| {
        format!("keys = l, data_type = list, {format} schema {{ fields {{ n = {data_type} }} }}")
    };
    warns(
        &["RPUSH l [1] [true] [1]"],
        &list("boolean", ""),
        TO_LIST,
        &["was read as false", "2 times, for example at `l`"],
    );
    warns(&["RPUSH l [-1.9] [2.0]"], &list("int", ""), TO_LIST, &["fraction was cut off", "once"]);
    warns(&["RPUSH l 1,2"], &list("int", "format = text,"), TO_LIST, &["surplus pieces"]);
    warns(
        &["RPUSH l [\"01:02:03.5\"]"],
        &list("time", ""),
        "key = out, data_type = list, format = text",
        &["loses its fraction"],
    );
    warns(&["RPUSH l {\"N\":1}"], &list("int", ""), TO_LIST, &["no member is named like a column"]);
    let hashes = "keys = \"h*\", data_type = hash, hash_key_parse_mode = kv, schema { fields { f = string, n = int } }";
    warns(&["HSET h1 a {\"n\":1}", "HSET h2 n 2"], hashes, TO_LIST, &["mixed shape"]);
    warns(&["HSET h1 a {\"n\":1} b 2"], hashes, TO_LIST, &["mixed shape", "`h1`"]);
}
