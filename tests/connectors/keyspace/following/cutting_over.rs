use super::*;

#[test]
fn a_copy_follows_through_kills_and_ends_only_with_a_cut_over() {
    let (source, target) = (Server::start(), Server::start());
    source.fill(0..5000, |n| format!("SET cold:{n} {n}"));
    source.script("XADD jobs 1-0 a 1; XADD jobs 2-0 a 2; XGROUP CREATE jobs workers 0");
    let (copy, writers) = (Copy::between(&source, &target), Writers::start([&source], 50, WRITES));
    for kill in 0..3 {
        let running = copy.start("");
        writers.write(100);
        running.kill();
        source.script(&format!("DEL cold:{kill}; SET late:{kill} x"));
    }
    copy.cutover("").ended(2, &["no copy is running"]);
    copy.start("").stop("TERM").ended(130, &["To continue"]);

    let running = copy.start("");
    copy.cutover("--timeout 1").ended(1, &["these keys differ", "keeps following"]);
    writers.write(100);
    drop(writers);
    // No feed reports this.
    source.script("XREADGROUP GROUP workers one COUNT 1 STREAMS jobs >");
    copy.finish(running);
    assert_equal(&source, &target);
    assert_eq!(copy.status()["phase"], "finished");

    target.script("SET cold:9 theirs");
    copy.spawn("").wait().ended(0, &["already finished"]);
    copy.cutover("").succeeded();
    assert_eq!(target.call::<String>("GET cold:9"), "theirs");
}

#[test]
fn a_large_key_that_keeps_changing_is_named_and_holds_up_no_other() {
    let (source, target) = (Server::start(), Server::start());
    add_large_list(&source, "queue", 9000);
    let writers = Writers::start([&source], 1, &["LPUSH queue N"]);
    let copy = Copy::between(&source, &target);
    let mut running = copy.start("");
    running.until("it is behind", |_| {
        let status = copy.status();
        status["large_keys_behind"] == 1 && status["cutover_bytes"].as_u64().unwrap() > 9_000_000
    });
    source.script("SET small 1");
    await_value(&mut running, &target, "small", Some("1"));
    drop(writers);
    copy.finish_saying(running, &["`queue` has 9 MB and keeps changing"]);
    assert_equal(&source, &target);
}

#[test]
fn verify_finds_what_was_done_to_the_target() {
    let (source, target) = (Server::start(), Server::start());
    source.script("SET a 1; SET b 2");
    let copy = Copy::between(&source, &target);
    let running = copy.start("");
    target.script("SET a changed; DEL b; SET c extra");
    copy.cutover("--verify").ended(0, &["all keys were compared"]);
    running.wait().succeeded();
    assert_equal(&source, &target);
}

#[test]
fn an_interrupted_cut_over_is_withdrawn() {
    let (source, target) = (Server::start(), Server::start());
    let (copy, writers) = (Copy::between(&source, &target), Writers::start([&source], 9, WRITES));
    let mut running = copy.start("");
    let mut asking = copy.scratch.spawn(&mut copy.scratch.command(&["cutover", "state"]));
    asking.until("it asks", |_| copy.scratch.path("state/cutover-request.json").exists());
    copy.cutover("").ended(2, &["another cutover"]);
    asking.kill();
    drop(writers);
    // An attempt would have ended the copy by now.
    std::thread::sleep(std::time::Duration::from_secs(3));
    source.script("SET later 1");
    await_value(&mut running, &target, "later", Some("1"));
}

#[test]
fn all_databases_cut_over_together_and_none_is_left_behind() {
    let (source, target) = (Server::start(), Server::start());
    [0, 3].iter().for_each(|&database| source.call_in::<()>(database, "SET a 1"));
    let copy = Copy::between(&source, &target);
    let mut running = copy.start("--all-databases");
    source.call_in::<()>(3, "SET a 2");
    source.call_in::<()>(5, "SET new 1");
    copy.cutover("").ended(1, &["keys in database 5"]);
    source.script("SET b 1");
    await_value(&mut running, &target, "b", Some("1"));
    source.call_in::<()>(5, "DEL new");
    copy.finish(running);
    [0, 3].iter().for_each(|&database| assert_eq!(target.dump(database), source.dump(database)));
}
