use std::time::Duration;

use super::contents::Contents;
use super::*;

#[test]
fn a_killed_copy_goes_on_past_its_own_keys() {
    let (source, target, scratch) = (Server::start(), Server::start(), Scratch::new());
    source.load((0..9000).map(|n| vec!["RPUSH".into(), format!("k:{n}"), n.to_string()]));
    (0..4).for_each(|n| add_large_list(&source, &format!("big:{n}"), 9000));
    let arguments = ["copy", &source.url(), &target.url(), "--state-dir", "state"];
    for kill in 0..12 {
        let before: usize = target.call("DBSIZE");
        let mut running = scratch.spawn(scratch.command(&arguments).args(["--rate-limit", "1500"]));
        running.until("it writes", |_| target.call::<usize>("DBSIZE") > before + 50);
        std::thread::sleep(Duration::from_millis(kill * 17));
        running.signal("KILL");
        assert_eq!(running.wait().code, None);
        let lengths = (0..4).map(|n| target.call::<usize>(&format!("LLEN big:{n}")));
        lengths.for_each(|length| assert!(length == 0 || length == 9000, "{length}"));
    }
    scratch
        .rtunnel(&arguments)
        .ended(0, &["continuing from checkpoint", "keys found from before the stop"]);
    Contents::of([&source]).assert_same(&Contents::of([&target]));
}

#[test]
fn a_copy_that_was_refused_leaves_the_folder_free() {
    let (source, target, scratch) = (with("SET a new"), with("SET a old"), Scratch::new());
    let arguments = ["copy", &source.url(), &target.url(), "--state-dir", "state"];
    (0..2).for_each(|_| _ = scratch.rtunnel(&arguments).ended(1, &["already has"]));
    scratch.rtunnel(&[&arguments[..], &["--on-existing", "replace"]].concat()).succeeded();
    assert_eq!(target.call::<String>("GET a"), "new");
}

#[test]
fn a_source_that_was_emptied_meanwhile_does_not_empty_the_target() {
    let (source, target, scratch) = (Server::start(), with("SET extra 1"), Scratch::new());
    source.load((0..50_000).map(|n| vec!["SET".into(), format!("k:{n}"), n.to_string()]));
    let arguments =
        ["copy", &source.url(), &target.url(), "--state-dir", "state", "--delete-extra"];
    let mut running = scratch.spawn(scratch.command(&arguments).args(["--rate-limit", "500"]));
    running.until("it writes", |_| target.call::<usize>("DBSIZE") > 1);
    running.signal("INT");
    running.wait().ended(130, &[]);
    source.script("FLUSHALL");
    scratch.rtunnel(&arguments).ended(1, &["has lost all the keys"]);
    assert_eq!(target.call::<String>("GET extra"), "1");
}
