//! The state folders of `rtunnel copy`. Each test gives the command that made its folder.

use std::fs::File;

use serde_json::Value;

use super::*;

fn start_copy(scratch: &Scratch, arguments: &str) -> Running {
    let mut command = scratch.command(&["copy"]);
    scratch.spawn(command.args(arguments.split(' ')).args(STATE).args(OTHER_SERVER))
}

/// SIGINT stopped it under a rate limit, when the target had lost its only key in database 7, and
/// had database 3 and the keys in `target.redis`. Only the file `databases` still names 7.
#[test]
fn a_copy_of_all_databases_keeps_to_those_that_it_began_with() {
    let (scratch, source, target) = (restored("all-databases"), redis_at(10), redis_at(11));
    source.fill(0..40, |n| format!("SET k:{n} {n}"));
    target.script(&scratch.read("target.redis"));
    [&source, &target].iter().for_each(|server| server.script("SELECT 3; SET c 3"));
    let arguments =
        "redis://127.0.62.10:31390 redis://127.0.62.11:31390 --all-databases --delete-extra";
    start_copy(&scratch, arguments).wait().ended(0, &["continuing from checkpoint 3"]);
    (0..16).for_each(|database| assert_eq!(target.dump(database), source.dump(database)));
}

/// SIGINT stopped it under a rate limit, when the target had yet to get the `missing-keys` and to
/// lose `extra`. Redis 7.0 saved `in.rdb`.
#[test]
fn a_copy_from_an_rdb_file_goes_on() {
    let (scratch, target) = (restored("rdb-copy"), redis_at(13));
    let missing = scratch.read("missing-keys");
    let missing: Vec<usize> = missing.split_whitespace().map(|key| key.parse().unwrap()).collect();
    target.fill((0..1100).filter(|n| !missing.contains(n)), |n| format!("SET {n} {}", n % 97));
    target.script("SET extra 1");
    let arguments = "file:/proc/self/cwd/in.rdb redis://127.0.62.13:31390 --delete-extra";
    start_copy(&scratch, arguments).wait().succeeded().hides("found from before the stop");
    let expected = (0..1100).map(|n| (n.to_string(), vec![(n % 97).to_string()]));
    assert_eq!(target.dump(0), expected.collect());
}

const FOLLOW: &str = "redis://127.0.62.8:31390 redis://127.0.62.9:31390 --follow --all-databases";

fn json(scratch: &Scratch, name: &str) -> Value {
    serde_json::from_str(&scratch.read(name)).unwrap()
}

/// `following` was killed behind its first pass. `cut-over` is that folder after the copy was
/// continued, and `rtunnel cutover --verify --timeout 4000000000` had ended it.
#[test]
fn a_copy_that_follows_goes_on_and_answers_a_stored_request_to_cut_over() {
    let (scratch, ended) = (restored("following"), restored("cut-over"));
    let (source, target) = (redis_at(8), redis_at(9));
    source.script("MSET a changed new 4; SELECT 3; SET c changed");
    target.script("MSET a 1 b 2; SELECT 3; SET c 3");
    // A request counts while its file is locked.
    let request = "state/cutover-request.json";
    let request = File::open(scratch.write(request, ended.read(request))).unwrap();
    request.lock().unwrap();
    start_copy(&scratch, FOLLOW).wait().ended(0, &["continuing from checkpoint 3"]);
    [0, 3].iter().for_each(|&database| assert_eq!(target.dump(database), source.dump(database)));

    // Other programs read these two, so no member may go or change its meaning.
    let varying = ["pid", "updated_ms", "lag_ms", "passes"];
    for name in ["state/cutover-answer.json", "state/status.json"] {
        let now = json(&scratch, name);
        for (member, then) in json(&ended, name).as_object().unwrap() {
            let may_vary = varying.contains(&member.as_str()) && now[member].is_u64();
            assert!(may_vary || now[member] == *then, "`{member}` in {now}");
        }
    }

    ended.rtunnel(&["cutover", "state"]).ended(0, &["has cut over already"]);
    start_copy(&ended, FOLLOW).wait().ended(0, &["already finished"]);
}
