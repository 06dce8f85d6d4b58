//! The options of `copy`, and what it refuses.

use super::contents::Contents;
use super::*;
use crate::support::proxy::{self, Action, ahead_of, meddling};

#[test]
fn existing_keys_fail_the_copy_before_any_write_or_are_skipped_or_replaced() {
    for denied in ["-hello", "-restore"] {
        let [source, target] =
            ["SET a new; RPUSH b new; SET c new", "SADD b old; SET z old"].map(Server::after);
        target.script(&format!("ACL SETUSER default {denied}"));
        copy(&source, &target, &[])
            .ended(1, &["already has 1 of the keys, such as `b`", "--on-existing"]);
        assert_eq!(target.keys("*"), ["b", "z"]);
        copy(&source, &target, &["--on-existing", "skip"])
            .ended(0, &["keys copied 2", "existing keys skipped 1"]);
        assert_eq!(target.dump(0)["b"], ["old"]);
        copy(&source, &target, &["--on-existing", "replace"])
            .ended(0, &["keys copied 1", "keys equal already 2"]);
        assert_eq!(
            (&target.dump(0)["b"][..], target.keys("*").len()),
            (&["new".to_owned()][..], 4)
        );
    }
}

#[test]
fn a_key_that_appears_during_the_copy_is_not_overwritten() {
    let [source, target] = ["SET a new", "SET a old"].map(Server::after);
    target.script("ACL SETUSER default -exists");
    copy(&source, &target, &[]).ended(1, &["the key `a` cannot be copied", "already there"]);
    assert_eq!(target.call::<String>("GET a"), "old");
}

#[test]
fn only_matching_extra_keys_are_deleted_and_never_all() {
    let [source, target] =
        ["SET app:a 1; SET other 1", "SET app:b 1; SET mine 1"].map(Server::after);
    let arguments = ["--match", "app:*", "--delete-extra"];
    let shown = copy(&source, &target, &[&arguments[..], &["--dry-run"]].concat());
    shown.succeeded().prints(&["and delete 1", "write 1 new keys"]);
    assert_eq!(target.keys("*"), ["app:b", "mine"]);
    copy(&source, &target, &arguments).ended(0, &["keys copied 1", "keys deleted 1"]);
    assert_eq!(target.keys("*"), ["app:a", "mine"]);
    copy(&source, &target, &["--match", "mine", "--delete-extra"])
        .ended(1, &["nothing was deleted"]);
    assert_eq!(target.keys("*"), ["app:a", "mine"]);
}

#[test]
fn a_database_is_not_copied_onto_itself() {
    let (server, scratch) = (Server::after("SET a 1"), Scratch::new());
    let alias = proxy::url(server.port, |_| Action::Forward);
    for command in ["copy", "verify"] {
        scratch
            .rtunnel(&[command, &server.url(), &format!("{alias}/0")])
            .ended(2, &["same database"]);
    }
    scratch.rtunnel(&["copy", &server.url(), &format!("{alias}/1")]).succeeded();
    assert_eq!(server.dump(1), server.dump(0));
    server.script("ACL SETUSER blind on >word ~* +@all -info");
    let blind = server.url().replace("//", "//blind:word@");
    scratch.rtunnel(&["verify", &server.url(), &blind]).ended(2, &["same database"]);
}

#[test]
fn keys_that_vanish_are_counted() {
    for denied in ["-hello", "-dump"] {
        let (source, target) = (Server::after("SET a 1; RPUSH b 1; SET stays 1"), Server::start());
        source.script(&format!("ACL SETUSER default {denied}"));
        let from = proxy::url(source.port, ahead_of("PEXPIRETIME", &source, "DEL a b"));
        Scratch::new()
            .rtunnel(&["copy", &from, &target.url()])
            .ended(0, &["keys vanished 2", "keys copied 1"]);
        assert_eq!(target.keys("*"), ["stays"]);
    }
}

#[test]
fn a_large_key_that_does_not_fit_leaves_nothing() {
    let (source, target) =
        (Server::start(), Server::after("CONFIG SET maxmemory 6mb; SET big old"));
    add_large_list(&source, "big", 12_000);
    copy(&source, &target, &["--on-existing", "replace"])
        .ended(1, &["the key `big` cannot be copied", "OOM"]);
    assert_eq!(
        (target.keys("*"), target.call::<String>("GET big")),
        (vec!["big".into()], "old".into())
    );
}

#[test]
fn a_key_that_is_evicted_just_before_it_appears_fails_the_copy() {
    let [source, target] =
        ["RPUSH a 1; EXPIRE a 9999", "ACL SETUSER default -restore"].map(Server::after);
    let to = proxy::url(target.port, ahead_of("RENAMENX", &target, "FLUSHALL"));
    Scratch::new().rtunnel(&["copy", &source.url(), &to]).ended(1, &["the key `a`", "evicted"]);
}

#[test]
fn a_large_list_that_shifts_is_read_again() {
    let (source, target) = (Server::start(), Server::start());
    add_large_list(&source, "big", 12_000);
    let mut pages = 1..;
    let shift = meddling(&source, move |piece| {
        (piece.contains("LRANGE") && pages.next() == Some(7)).then(|| "LPOP big".into())
    });
    let from = proxy::url(source.port, shift);
    Scratch::new().rtunnel(&["copy", &from, &target.url(), "--strict"]).succeeded();
    assert_eq!((source.length("big"), target.calls("renamenx")), (11_999, 1));
    Contents::of([&source]).assert_same(&Contents::of([&target]));
}

#[test]
fn the_printed_job_takes_a_filter_and_a_rename() {
    let (source, target) =
        (Server::after("SET app:a 1; HSET app:b f v; EXPIRE app:b 9999"), Server::start());
    source.load([vec![&b"RPUSH"[..], b"app:\xff\n", b"x"]]);
    add_large_list(&source, "app:big", 9000);
    let printed = copy(&source, &target, &["--print-job", "--rate-limit", "5000"]);
    let query = "select concat('new:', key) as key, expire_at, dump, commands, part, is_last from dual where type <> 'string'";
    let job =
        format!("{}\ntransform {{ Sql {{ query = \"{query}\" }} }}", printed.succeeded().stdout);
    Scratch::new().run(&job, &["--strict"]).succeeded();
    let mut names: Vec<Vec<u8>> = target.call("KEYS *");
    names.sort();
    assert_eq!(names, [&b"new:app:b"[..], b"new:app:big", b"new:app:\xff\n"]);
    assert!(target.call::<i64>("TTL new:app:b") > 9000 && target.length("new:app:big") == 9000);
}

#[test]
fn several_patterns_choose_the_keys_at_both_ends() {
    let from = Server::after("MSET a:1 x a:tmp x b:1 x c:1 x");
    let to = Server::after("MSET a:1 old a:2 extra a:2:tmp kept c:2 kept");
    let run = |command: &str, more: &str| {
        let line = format!(
            "{command} {} {} --match a:* --match b:* --exclude *tmp {more}",
            from.url(),
            to.url()
        );
        Scratch::new().rtunnel(&line.split_whitespace().collect::<Vec<_>>())
    };
    let mirror = "--on-existing replace --delete-extra";
    run("copy", &format!("{mirror} --dry-run"))
        .succeeded()
        .prints(&["write 1 new keys, replace 1 and delete 1"]);
    run("copy", mirror).ended(0, &["keys copied 2", "keys deleted 1"]).hides("rows");
    run("verify", "").succeeded().hides("rows");
    assert_eq!(to.keys("*"), ["a:1", "a:2:tmp", "b:1", "c:2"]);
}
