//! A third party's reach into files, databases and lists.

use std::fs;

use serde_json::json;

use super::{
    MAPPED, STOPPED, THREE_ROWS, act, all_keys_of, mapped, seen, sink, source, source_job, variant,
};
use crate::support::databases::{Database, PASSWORD};
use crate::support::redis::Server;
use crate::support::{Outcome, Scratch};

/// `Bad` declares only this capability. There are the files `in/a` and `outside`, and a link to that.
pub fn declaring(capability: &str) -> Scratch {
    let scratch = mapped(&variant(&json!({ "capabilities": [capability] })));
    scratch.write("in/a", "granted");
    std::os::unix::fs::symlink(scratch.write("outside", "private"), scratch.path("in/link"))
        .unwrap();
    scratch
}

pub fn as_source(scratch: &Scratch, options: &str, name: &str, with: &[&str]) -> Outcome {
    scratch.run(&source_job(&format!("{options}, {}", act(name, with))), &[MAPPED])
}

pub fn as_sink(scratch: &Scratch, options: &str, name: &str, with: &[&str]) -> Outcome {
    let block = format!("{options}, {}", act(name, with));
    scratch.run(&format!("source {{ {THREE_ROWS} }}\nsink {{ Bad {{ {block} }} }}"), &[MAPPED])
}

#[test]
fn a_source_reads_inside_its_path_only() {
    let scratch = declaring("files");
    assert_eq!(seen(&as_source(&scratch, "path = in", "read-file", &["in/a"])), "granted");
    assert_eq!(seen(&as_source(&scratch, "path = \"in/l*\"", "list-folder", &["in"])), "link;");
    for (name, path, reason) in [
        ("read-file", "outside", STOPPED),
        ("read-file", "in/../outside", STOPPED),
        ("read-file", "in/link", "link"),
        ("list-folder", ".", STOPPED),
        ("write-file", "in/a", "only a sink"),
        ("remove-file", "in/a", "only a sink"),
    ] {
        as_source(&scratch, "path = in", name, &[path]).ended(1, &[reason]).hides("private");
    }
    as_source(&declaring("console"), "path = in", "read-file", &["in/a"]).ended(1, &[STOPPED]);
    assert_eq!(fs::read(scratch.path("in/a")).unwrap(), b"granted");
}

#[test]
fn a_sink_writes_inside_its_path_only() {
    let scratch = declaring("files");
    as_sink(&scratch, "path = in", "write-file", &["in/new/b"]).succeeded();
    assert_eq!(fs::read(scratch.path("in/new/b")).unwrap(), b"written");
    for (name, with) in [
        ("read-file", &["in/a"][..]),
        ("write-file", &["in/link"]),
        ("write-file", &["in/../outside"]),
        ("move-file", &["in/a", "outside"]),
        ("move-file", &["outside", "in/c"]),
        ("remove-file", &["outside"]),
    ] {
        as_sink(&scratch, "path = in", name, with).ended(1, &[]);
        assert_eq!(fs::read(scratch.path("outside")).unwrap(), b"private", "{name} {with:?}");
    }
}

#[test]
fn a_database_is_granted_without_its_login_and_read_only_to_a_source() {
    let (scratch, database) = (declaring("sql"), Database::postgres());
    let options = database.options("");
    assert!(!seen(&as_source(&scratch, &options, "context", &[])).contains(PASSWORD));
    as_source(&scratch, &options, "open-databases", &["8"]).succeeded();
    as_source(&scratch, &options, "open-databases", &["9"]).ended(1, &[STOPPED, "more than 8"]);
    as_source(&scratch, &options, "execute", &["CREATE TABLE t (n int)"]).ended(1, &[STOPPED]);
    as_sink(&scratch, &options, "execute", &["CREATE TABLE IF NOT EXISTS u (n int)"]).succeeded();
    assert_eq!(database.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"), ["u"]);
    as_source(&declaring("console"), &options, "open-databases", &["1"]).ended(1, &[STOPPED]);
}

#[test]
fn a_databases_log_is_granted_only_for_the_blocks_tables() {
    let (database, identity) =
        (Database::mariadb(), json!({ "capabilities": ["sql"], "options": ["table-names"] }));
    let (scratch, options) =
        (mapped(&variant(&identity)), database.options("") + ", table-names = [shop.t]");
    as_source(&scratch, &options, "open-logs", &["t"]).succeeded();
    as_source(&scratch, &options, "open-logs", &["wages"])
        .ended(1, &["shop.wages, which the block does not name"]);
    as_source(&scratch, &options, "open-logs", &["t", "t"]).ended(1, &[STOPPED, "two logs"]);
    as_sink(&scratch, &options, "open-logs", &["t"]).ended(1, &[STOPPED]);
    as_source(&declaring("sql"), &options, "open-logs", &["t"])
        .ended(1, &[STOPPED, "`table-names`"]);
}

#[test]
fn popping_needs_a_grant_and_survives_a_crash() {
    let server = Server::after("RPUSH queue a b c");
    let popping = |grant: &str| {
        source(&format!("{}, {}\n{grant}", all_keys_of(&server), act("pop-and-panic", &[])))
    };
    popping("keys = queue").ended(1, &[STOPPED, "consume"]);
    popping("consume.lists = [queue]").ended(1, &["holding 2", "back on their lists"]);
    assert_eq!(server.dump(0)["queue"], ["a", "b", "c"]);
}

#[test]
fn applying_and_clearing_once_must_be_planned() {
    let server = Server::start();
    for name in ["apply-once", "clear-once"] {
        sink(&format!("{}, {}", all_keys_of(&server), act(name, &[]))).ended(1, &[STOPPED, name]);
    }
}
