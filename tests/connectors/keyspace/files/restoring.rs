//! `copy` and `verify` from a file.

use super::super::contents::Contents;
use super::super::faithful::{add_large_keys, fill};
use super::*;
use crate::support::cluster::Cluster;
use crate::support::jobs::STATE;
use crate::support::wait_until;

#[test]
fn a_servers_file_and_a_backup_restore_to_its_digest() {
    let [source, target] = [(); 2].map(|()| Server::with("enable-debug-command yes"));
    fill(&source, 10);
    add_large_keys(&source);
    let digest = |server: &Server| server.call::<String>("DEBUG DIGEST");
    let own = saved(&source);
    restore(&own, &target, &["--strict"]).succeeded();
    assert_eq!((digest(&target), target.calls("renamenx")), (digest(&source), 6));
    assert_eq!(verify(&own, &target, &[]).succeeded().stdout, "");

    let backup = Scratch::new();
    back_up(&backup, &source, &[]).ended(0, &["more than 8 MB", "stalls the server"]);
    target.script("FLUSHALL");
    restore(&backup, &target, &[]).succeeded();
    let loaded = Server::with(&format!("enable-debug-command yes\n{}", loading(&backup)));
    assert_eq!([digest(&target), digest(&loaded)], [(); 2].map(|()| digest(&source)));
}

#[test]
fn a_folder_of_snapshots_goes_to_a_server_and_a_file_to_a_cluster() {
    let (source, cluster, target) = (Server::start(), Cluster::start(false), Server::start());
    fill(&source, 11);
    let (scratch, contents) = (saved(&source), Contents::of([&source]));
    cluster.nodes.iter().for_each(|node| node.script("ACL SETUSER default -restore"));
    restore(&scratch, &cluster.nodes[0], &[]).succeeded();
    contents.assert_same(&Contents::of(&cluster.nodes));

    for (number, node) in cluster.nodes.iter().enumerate() {
        save(node, &scratch, &format!("all/{number}.rdb"));
    }
    scratch.write("all/notes.txt", "no RDB file");
    let run = |command| scratch.rtunnel(&[command, "file:all", &target.url()]);
    save(&cluster.nodes[1], &scratch, "all/replica.rdb");
    run("copy").ended(1, &["both in all/1.rdb and in all/replica.rdb"]);
    fs::remove_file(scratch.path("all/replica.rdb")).unwrap();
    run("copy").succeeded();
    contents.assert_same(&Contents::of([&target]));
    run("verify").succeeded();
}

#[test]
fn the_options_of_a_copy_hold() {
    let source = Server::after("MSET a:1 new a:2 new a:3 new b new a:4:rtunnel-tmp x");
    let (scratch, target) = (saved(&source), Server::after("MSET a:1 old a:9 old c old"));
    let restore = |more: &[&str]| {
        restore(&scratch, &target, &[&["--match=a:*", "--exclude=*3"], more].concat())
    };
    let values = || target.call::<Vec<Option<String>>>("MGET a:1 a:2 a:3 a:9 b c");
    let are = |words: &str| -> Vec<_> {
        words.split(' ').map(|word| (word != "-").then(|| word.to_owned())).collect()
    };
    restore(&[]).ended(1, &["already has 1 of the keys, such as `a:1`"]);
    let mirror = ["--on-existing=replace", "--delete-extra"];
    let forecast = "It would write 1 new keys, replace 1 and delete 1.";
    restore(&[&mirror[..], &["--dry-run"]].concat()).succeeded().prints(&[forecast]);
    restore(&[&mirror[..], &["--exclude=a:[12]"]].concat()).ended(1, &["nothing was deleted"]);
    assert_eq!(values(), are("old - - old - old"));
    restore(&["--on-existing=skip"]).succeeded();
    assert_eq!(values(), are("old new - old - old"));
    restore(&mirror).ended(0, &["keys deleted 1"]);
    assert_eq!((values(), target.keys("*").len()), (are("new new - - - old"), 3));
}

#[test]
fn several_databases_need_a_choice() {
    let source = Server::after("SET zero 0; SELECT 3; SET three 3");
    let (scratch, target) = (saved(&source), Server::after("SELECT 5; SET five 5"));
    restore(&scratch, &target, &[]).ended(1, &["the databases 0, 3", "--from-db"]);
    restore(&scratch, &target, &["--from-db=4"]).ended(0, &["no key in x.rdb, database 4"]);
    restore(&scratch, &target, &["--from-db=3"]).succeeded();
    assert_eq!(target.keys("*"), ["three"]);
    let differences = ["extra\tthree", "missing\tzero", "five\t", "(database 5)"];
    verify(&scratch, &target, &["--all-databases"])
        .ended(1, &["4 keys differ"])
        .prints(&differences);
    restore(&scratch, &target, &["--all-databases", "--delete-extra"]).succeeded();
    assert_eq!([0, 3, 5].map(|it| target.dump(it)), [0, 3, 5].map(|it| source.dump(it)));

    source.script("FLUSHDB");
    target.script("FLUSHALL");
    restore(&saved(&source), &target, &[]).succeeded();
    assert_eq!(target.keys("*"), ["three"]);
}

#[test]
fn verify_says_what_differs_and_leaves_out_what_has_expired() {
    let source = Server::after("SET same 1; HSET h f 1; SET due 1 EX 9999; SET lost 1; SET kind 1");
    source.fill(0..2500, |n| format!("SET k:{n} {n}"));
    source.script("SET gone 1 PX 1500");
    let (scratch, target) = (saved(&source), Server::start());
    wait_until("a key has expired", || !source.call::<bool>("EXISTS gone"));
    restore(&scratch, &target, &[]).ended(0, &["keys copied 2505"]);
    verify(&scratch, &target, &[]).ended(0, &["keys equal 2505"]);
    target.script("HSET h f 2; PERSIST due; DEL lost kind; SADD kind 1; SET gone 1; SET k:2000 x");
    verify(&scratch, &target, &[]).ended(1, &["6 keys differ"]).prints(&[
        "different\th\tvalue: the field `f` is `1` in the source, `2` in the target",
        "different\tdue\texpiry",
        "different\tkind\ttype: string in the source, set in the target",
        "different\tk:2000\tvalue",
        "missing\tlost",
        "extra\tgone",
    ]);
    verify(&scratch, &target, &["--match=none"]).ended(1, &["nothing was compared"]);
}

#[test]
fn a_killed_restore_goes_on_unless_its_file_has_changed() {
    let (source, target) = (Server::start(), Server::after("SET extra 1"));
    source.fill(0..15_000, |n| format!("RPUSH k:{n} {n}"));
    super::super::add_large_list(&source, "big", 9000);
    let scratch = Scratch::new();
    let bytes = save(&source, &scratch, "x.rdb");
    let (url, options) = (target.url(), [STATE, &["--delete-extra"]].concat());
    let arguments = [&["copy", "file:x.rdb", &url, "--rate-limit=1500"], &options[..]].concat();
    for _ in 0..3 {
        let before: usize = target.call("DBSIZE");
        let mut running = scratch.spawn(&mut scratch.command(&arguments));
        running.until("it writes", |_| target.call::<usize>("DBSIZE") > before + 900);
        running.kill();
    }
    source.script("SET another 1");
    save(&source, &scratch, "x.rdb");
    restore(&scratch, &target, &options).ended(1, &["x.rdb has changed"]);
    source.script("DEL another");
    scratch.write("x.rdb", bytes);
    restore(&scratch, &target, &options).ended(0, &["continuing from checkpoint"]);
    Contents::of([&source]).assert_same(&Contents::of([&target]));
}

#[test]
fn what_cannot_be_done_with_a_file_is_refused() {
    let scratch = Scratch::new();
    scratch.write("there.rdb", "precious");
    // Each is refused before anything connects.
    let cases = [
        ("copy file:a.rdb file:b.rdb", "both files"),
        ("verify URL file:a.rdb", "only as FROM"),
        ("copy URL file:a.rdb --state-dir s", "leave out --state-dir"),
        ("copy URL file:a.rdb --delete-extra", "leave out --delete-extra"),
        ("copy URL file:there.rdb", "--on-existing replace"),
        ("copy URL file:there.rdb --on-existing skip", "--on-existing replace"),
        ("copy URL file:. --on-existing replace", "is a folder"),
        ("copy URL file:", "must name a file"),
        ("copy URL file:a.rdb --from-db 1", "--from-db is for a file"),
        ("copy file:a.rdb URL --from-sentinel m", "--from-sentinel is for a server"),
        ("copy file:a.rdb URL --max-value-bytes 2GB", "up to 1GB"),
    ];
    let server = Server::start();
    for (line, says) in cases {
        let line = line.replace("URL", &server.url());
        scratch.rtunnel(&line.split(' ').collect::<Vec<_>>()).ended(2, &[says]);
    }
    assert_eq!(Vec::from_iter(scratch.files("")), [("there.rdb".into(), b"precious".into())]);
}
