//! What one server's dumps and commands cannot bring to another.

use super::contents::Contents;
use super::*;

/// With its five bytes of encoding, an element of these lengths has a size that servers spell
/// differently in a listpack.
const DISPUTED_LENGTHS: [usize; 2] = [16_378, 2_097_146];
const COMPACT: &str = "hash-max-listpack-value 3000000\nzset-max-listpack-value 3000000";
const PENDING: &str =
    "XADD s 1-1 f v; XADD s 2-1 f v; XGROUP CREATE s g 0; XREADGROUP GROUP g c STREAMS s >";

/// Gives how many keys have such an element. One more has a harmless one.
fn add_disputed_keys(server: &Server) -> usize {
    // Redis 7.0 keeps no sets in listpacks.
    let has_sets = server.try_call::<()>("CONFIG SET set-max-listpack-value 3000000").is_ok();
    let starts = [
        "RPUSH list# a",
        "HSET hash# a b f",
        "ZADD zset# 1 a 2",
        "XADD stream# 1-1 f",
        "SADD set# a",
    ];
    let starts = &starts[..4 + usize::from(has_sets)];
    for length in DISPUTED_LENGTHS {
        for start in starts {
            let start = start.replace('#', &length.to_string());
            server.script(&format!("{start} {}", "x".repeat(length)));
        }
    }
    server.script(&format!("RPUSH harmless a {}", "x".repeat(DISPUTED_LENGTHS[0] + 1)));
    DISPUTED_LENGTHS.len() * starts.len()
}

#[test]
fn a_dump_that_would_crash_the_target_goes_by_commands() {
    let start = |name: &str| match name {
        "redis-7" => Server::with(COMPACT),
        _ => Server::installed(name, &format!("{COMPACT}\nrdbcompression no")),
    };
    let [older, newer, fork] = ["redis-7", "redis-8", "valkey"];
    for (from, to) in [(older, newer), (older, fork), (newer, older), (fork, older), (newer, fork)]
    {
        let (source, target) = (start(from), start(to));
        if to == fork {
            target.script("CONFIG SET rdb-version-check relaxed");
        }
        let disputed = add_disputed_keys(&source);
        copy(&source, &target, &[]).succeeded();
        let built = match (from, to) {
            // It can restore none of them.
            (_, "redis-7") => disputed + 1,
            // Its lists keep a long element outside their listpacks.
            ("redis-8", _) => disputed - DISPUTED_LENGTHS.len(),
            _ => disputed,
        };
        assert_eq!(target.calls("renamenx"), built, "{from} to {to}");
        Contents::of([&source]).assert_same(&Contents::of([&target]));
    }
}

#[test]
fn a_stream_of_redis_6_with_such_an_entry_does_too() {
    let [source, target] = ["redis-6", "redis-8"].map(|name| Server::installed(name, ""));
    source.script(&format!("XADD s 1-1 f {}", "x".repeat(DISPUTED_LENGTHS[0])));
    copy(&source, &target, &[]).succeeded();
    assert_eq!(target.calls("renamenx"), 1);
    Contents::of([&source]).assert_same(&Contents::of([&target]));
}

#[test]
fn valkey_gets_by_commands_the_types_that_it_does_not_know() {
    let source = Server::installed("redis-8", "");
    source.script(&format!("SET a 1; HSET h f v; HEXPIRE h 9999 FIELDS 1 f; {PENDING}"));
    for (check, built) in [("strict", 3), ("relaxed", 2)] {
        let target = Server::installed("valkey", &format!("rdb-version-check {check}"));
        copy(&source, &target, &[]).succeeded();
        assert_eq!(target.calls("renamenx"), built);
        verify(&source, &target, &[]).ended(0, &["keys equal 3"]);
    }
}

#[test]
fn field_expiries_that_cannot_be_read_fail_the_copy() {
    let [source, target] = ["redis-8"; 2].map(|name| Server::installed(name, ""));
    source.script("HSET h f v; ACL SETUSER default -dump -hpexpiretime");
    copy(&source, &target, &["--strict"]).succeeded();
    target.script("FLUSHALL");
    source.script("HEXPIRE h 9999 FIELDS 1 f");
    for denied in ["-hello", "-info"] {
        source.script(&format!("ACL SETUSER default {denied}"));
        copy(&source, &target, &[]).ended(1, &["`h`", "+hpexpiretime"]);
        assert_eq!(target.keys("*"), [""; 0]);
    }
    source.script("ACL SETUSER default +dump");
    copy(&source, &target, &[]).succeeded();
    verify(&source, &target, &[]).succeeded();
    target.script("HPERSIST h FIELDS 1 f");
    verify(&source, &target, &[]).ended(1, &["+hpexpiretime"]);
}

#[test]
fn a_pending_entry_that_commands_cannot_make_fails_the_copy() {
    for (change, reason) in [("XDEL s 1-1", "deleted"), ("XNACK s g FAIL IDS 1 1-1", "no consumer")]
    {
        let [source, same, older] =
            ["redis-8", "redis-8", "redis-6"].map(|name| Server::installed(name, ""));
        source.script(&format!("{PENDING}; {change}"));
        copy(&source, &older, &[]).ended(1, &["the stream `s`", "1-1", reason, "XACK"]);
        assert_eq!(older.keys("*"), [""; 0]);

        copy(&source, &same, &[]).succeeded();
        verify(&source, &same, &[]).succeeded();
        same.script("XACK s g 1-1");
        verify(&source, &same, &[]).ended(1, &[]).prints(&["pending entry"]);
    }
}
