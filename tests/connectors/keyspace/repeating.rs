//! A second copy with `replace` writes only what differs.

use super::contents::Contents;
use super::*;
use crate::support::jobs::job;

const REPLACE: &[&str] = &["--on-existing", "replace"];

fn writes(server: &Server) -> String {
    let info: String = server.call("INFO persistence");
    info.lines().find(|line| line.starts_with("rdb_changes_since")).unwrap().into()
}

/// So many that most strings come by MGET.
fn fill(server: &Server) {
    server.fill(0..9000, |n| match n % 6 {
        0 => format!("SET k{n} {n}"),
        1 => format!("SET k{n} {n:0100} EX 9000"),
        2 => format!("SADD k{n} a b c d e f g {n}"),
        3 => format!("HSET k{n} a 1 b {n:0100}"),
        4 => format!("ZADD k{n} 0.1 a {n} b"),
        _ => format!("XADD k{n} 1-1 f {n}"),
    });
    add_large_list(server, "large", 9000);
}

#[test]
fn equal_keys_are_left_alone_and_each_difference_is_mended() {
    for denied in ["-hello", "-dump", "-mget"] {
        let (source, target) = (Server::newest(""), Server::with("hash-max-ziplist-entries 0"));
        fill(&source);
        copy(&source, &target, &[]).succeeded();
        target.script(&format!("ACL SETUSER default {denied}"));
        let before = writes(&target);
        copy(&source, &target, REPLACE).ended(0, &["keys equal already 9001"]).hides("copied");
        assert_eq!(writes(&target), before);

        target.script(
            "SET k0 other; PEXPIRE k1 8999000; SREM k2 a; HSET k3 a 2; ZADD k4 0.2 a; XDEL k5 1-1; \
             DEL k6; EXPIRE k8 9000; PERSIST k7; DEL k12; RPUSH k12 12; LSET large 4000 other",
        );
        copy(&source, &target, REPLACE).ended(0, &["keys equal already 8990", "keys copied 11"]);
        target.script("ACL SETUSER default +@all");
        Contents::of([&source]).assert_same(&Contents::of([&target]));
    }
}

#[test]
fn short_strings_need_no_dump() {
    let (source, target) = (Server::start(), Server::start());
    source.fill(0..20_000, |n| format!("SET k{n} {} EX {}", "x".repeat(n % 90), 9000 + n));
    copy(&source, &target, &[]).succeeded();
    assert!(source.calls("dump") < 10_000);
    Contents::of([&source]).assert_same(&Contents::of([&target]));
}

#[test]
fn a_target_that_cannot_be_read_is_still_written() {
    let [source, target] = ["SET a 1; RPUSH b 1", "SET a 1; RPUSH b 2"].map(Server::after);
    target.script("ACL SETUSER default -@read +exists +pttl");
    copy(&source, &target, REPLACE).succeeded();
    target.script("ACL SETUSER default +@all");
    assert_eq!(target.dump(0), source.dump(0));
}

#[test]
fn a_key_that_was_compared_elsewhere_is_not_taken_for_written() {
    let [source, compared, other] = ["SET a 1"; 3].map(Server::after);
    let keys = format!(
        "RedisKeys {{ {}, keys = a, skip_equal = true, connections {{ target {{ {}, keys = a }} }} }}",
        source.options(),
        compared.options()
    );
    let to = |server: &Server| {
        job("", &keys, &format!("RedisKeys {{ {}, on_existing = replace }}", server.options()))
    };
    let rename = "transform { Replace { replace_field = key, pattern = a, replacement = b } }";
    Scratch::new().run(&to(&compared), &[]).succeeded();
    for text in [to(&other), format!("{}\n{rename}", to(&compared))] {
        Scratch::new().run(&text, &[]).ended(1, &["remove `skip_equal`"]);
    }
}

#[test]
fn a_target_that_loses_keys_that_were_found_equal_fails_the_copy() {
    for (is_evicting, said) in [(true, "evicted"), (false, "was restarted")] {
        let (source, mut target, scratch) = (Server::start(), Server::start(), Scratch::new());
        [&source, &target].iter().for_each(|end| end.fill(0..900, |n| format!("SET k{n} {n}")));
        let ends = ["copy", &source.url(), &target.url(), "--rate-limit", "300"];
        let mut running = scratch.spawn(scratch.command(&ends).args(REPLACE));
        running.until("all are compared", |_| target.calls("mget") > 0);
        if is_evicting {
            target.script("CONFIG SET maxmemory-policy allkeys-random; CONFIG SET maxmemory 1");
        } else {
            target.restart();
        }
        running.wait().ended(1, &[said]);
    }
}
