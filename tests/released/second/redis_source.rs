//! The Redis source's listings, bookmarks and ledger.

use super::*;

/// It had given 975 of the 1010 members. The rest come from the listing, so the key need not have them.
#[test]
fn a_sorted_set_goes_on_in_its_listing() {
    let (scratch, server) = (restored("sorted-set"), redis_at(4));
    server.script("ZADD big 0 other; MSET later:1 x later:2 x later:unlisted y");
    let expected = [numbers(975..1010), vec!["x".into(); 2]].concat();
    assert_eq!(resume(&scratch, OTHER_SERVER).succeeded().rows(), expected);
}

/// It had given 2650 of the 6000 elements. Only the checksum of the list's tail shows the change.
#[test]
fn a_list_goes_on_unless_its_tail_has_changed() {
    let server = redis_at(5);
    server.fill(0..6000, |n| format!("RPUSH big {n}"));
    server.script("MSET later:1 x later:2 x");
    let expected = [numbers(2650..6000), vec!["x".into(); 2]].concat();
    assert_eq!(resume(&restored("list"), OTHER_SERVER).succeeded().rows(), expected);
    server.script("LSET big -2 other");
    resume(&restored("list"), OTHER_SERVER).ended(1, &["`big`", "changing_input"]);
}

/// It had given 1622 of the 7000 entries of its first table. All four tables share one listing.
#[test]
fn a_stream_and_the_sections_of_a_shared_listing_go_on() {
    let server = redis_at(6);
    // The last entry came after the job had fixed its end.
    server.fill(0..7001, |n| format!("XADD big {}-1 n {n}", n + 1));
    server.script("XADD later:1 1-1 n 7000; XADD next:2 1-1 n 7001; XADD last:3 1-1 n 7002");
    server.script("XADD last:unlisted 1-1 n 0");
    assert_eq!(resume(&restored("stream"), OTHER_SERVER).succeeded().rows(), numbers(1622..7003));
    server.script("XTRIM big MINID 3000");
    resume(&restored("stream"), OTHER_SERVER).ended(1, &["`big`", "stream_gaps"]);
}

/// It had given `user:1`, `user:2` and `user:3`, with the values `a`, `b` and `c`.
#[test]
fn change_capture_gives_only_what_differs_from_its_ledger() {
    let (scratch, server) = (restored("capture"), redis_at(7));
    server.script("MSET user:1 a user:2 changed user:4 new");
    let mut running = start(&scratch, &[]);
    running.until("its pass has ended", |running| running.stdout().contains("kind=DELETE"));
    let outcome = running.stop("TERM");
    let lines = outcome.succeeded().stdout.lines();
    let mut changes: Vec<_> = lines.filter_map(|line| Some(line.split_once("#kind=")?.1)).collect();
    changes.sort_unstable();
    assert_eq!(
        changes,
        ["DELETE : user:3, ", "INSERT : user:4, new", "UPDATE_AFTER : user:2, changed"]
    );
}

/// It had given 3950 of the 6000 elements of the list in `in.rdb`, which Redis 7.0 saved.
#[test]
fn a_key_in_an_rdb_file_goes_on() {
    let mut expected: Vec<_> = (3950..6000).map(|n| (n % 97).to_string()).collect();
    expected.push("x".into());
    assert_eq!(resume(&restored("rdb-rows"), &[]).succeeded().rows(), expected);
}
