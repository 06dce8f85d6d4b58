//! Random keyspaces, copied between unlike servers.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::contents::Contents;
use super::*;
use crate::support::cluster::Cluster;

type Bytes = Vec<u8>;
/// A command's name, and what follows the key.
type Step = (&'static str, Vec<Bytes>);

const YEAR_2100_MS: u64 = 4_102_444_800_000;

fn bytes() -> impl Strategy<Value = Bytes> + Clone {
    prop_oneof![
        vec(prop::sample::select(&b"a1{}\\x*\0\r\n\xff\xc3\xa9 "[..]), 0..9),
        any::<i64>().prop_map(|number| number.to_string().into_bytes()),
        vec(any::<u8>(), 60..80),
    ]
}

fn words(text: &str) -> Vec<Bytes> {
    text.split(' ').map(Bytes::from).collect()
}

/// Mostly few, and now and then beyond the compact encodings and one page.
fn several<S: Strategy + Clone>(item: S) -> impl Strategy<Value = Vec<S::Value>> {
    prop_oneof![12 => vec(item.clone(), 1..6), 1 => vec(item, 130..700)]
}

fn stream() -> impl Strategy<Value = Vec<Step>> {
    (several(vec((bytes(), bytes()), 1..4)), 0..4_usize, any::<bool>()).prop_map(
        |(entries, groups, is_emptied)| {
            let entry = |(n, fields): (usize, &Vec<(Bytes, Bytes)>)| {
                let fields = fields.iter().flat_map(|(name, value)| [name.clone(), value.clone()]);
                (
                    "XADD",
                    words(&format!("{}-{}", 1 + n / 2, n % 2)).into_iter().chain(fields).collect(),
                )
            };
            let mut steps: Vec<Step> = entries.iter().enumerate().map(entry).collect();
            steps.extend([("XADD", words("9000-7 a b")), ("XDEL", words("9000-7"))]);
            if is_emptied {
                steps.push(("XTRIM", words("MAXLEN 0")));
            }
            for group in 0..groups {
                steps.push(("XGROUP CREATE", words(&format!("g{group} {group}-0"))));
                steps.push(("XGROUP CREATECONSUMER", words(&format!("g{group} idle"))));
                for n in (0..entries.len()).filter(|n| !is_emptied && n % 3 == group) {
                    let claim = format!(
                        "g{group} c{} 0 {}-{} RETRYCOUNT {n} FORCE JUSTID",
                        n % 2,
                        1 + n / 2,
                        n % 2
                    );
                    steps.push(("XCLAIM", words(&claim)));
                }
            }
            steps
        },
    )
}

fn key() -> impl Strategy<Value = Vec<Step>> {
    let finite = prop::num::f64::NORMAL | prop::num::f64::POSITIVE | prop::num::f64::NEGATIVE;
    let score =
        prop_oneof![finite, Just(f64::INFINITY), Just(f64::NEG_INFINITY), Just(0.1), Just(0.0)];
    let scored = (score.prop_map(|score| format!("{score:e}").into_bytes()), bytes()).boxed();
    let flat = |pairs: Vec<(Bytes, Bytes)>| {
        pairs.into_iter().flat_map(|(one, other)| [one, other]).collect()
    };
    let value = prop_oneof![
        bytes().prop_map(|value| vec![("SET", vec![value])]),
        several(bytes()).prop_map(|elements| vec![("RPUSH", elements)]),
        several(bytes()).prop_map(|members| vec![("SADD", members)]),
        several(scored).prop_map(move |pairs| vec![("ZADD", flat(pairs))]),
        several((bytes(), bytes())).prop_map(move |pairs| vec![("HSET", flat(pairs))]),
        stream(),
    ];
    (value, prop::option::of(0..9999_u64)).prop_map(|(mut steps, day)| {
        steps.extend(
            day.map(|day| ("PEXPIREAT", words(&(YEAR_2100_MS + day * 86_400_001).to_string()))),
        );
        steps
    })
}

pub fn fill(server: &Server, seed: u64) {
    let mut runner =
        TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() });
    let keyspace = vec((bytes(), key()), 300).new_tree(&mut runner).unwrap().current();
    let keyspace: BTreeMap<Bytes, Vec<Step>> = keyspace.into_iter().collect();
    server.load(keyspace.into_iter().flat_map(|(key, steps)| {
        steps.into_iter().map(move |(name, rest)| [words(name), vec![key.clone()], rest].concat())
    }));
}

/// One of each type, too large for DUMP.
pub fn add_large_keys(server: &Server) {
    let long = |n: usize| format!("{n:0900}");
    server.load((0..10_000).flat_map(|n| {
        let commands = [
            format!("APPEND large:string {}", long(n)),
            format!("RPUSH large:list {}", long(n)),
            format!("SADD large:set {}", long(n)),
            format!("ZADD large:zset {} {}", n % 7, long(n)),
            format!("HSET large:hash {n} {}", long(n)),
            format!("XADD large:stream 1-{n} field {}", long(n)),
        ];
        commands.map(|command| words(&command))
    }));
    server.script(
        "XGROUP CREATE large:stream g 0; XREADGROUP GROUP g c COUNT 2500 STREAMS large:stream >",
    );
    server.script(&format!("PEXPIREAT large:list {YEAR_2100_MS}"));
}

fn check(source: &Server, targets: &[Server]) {
    copy(source, &targets[0], &[]).succeeded();
    Contents::of([source]).assert_same(&Contents::of(targets));
    assert_eq!(verify(source, &targets[0], &[]).succeeded().stdout, "");
}

#[test]
fn from_a_server_to_a_cluster() {
    let (source, cluster) = (Server::start(), Cluster::start(false));
    for seed in 0..3 {
        [&source].into_iter().chain(&cluster.nodes).for_each(|server| server.script("FLUSHALL"));
        fill(&source, seed);
        if seed == 0 {
            add_large_keys(&source);
        }
        check(&source, &cluster.nodes);
        if seed == 0 {
            // The copy and the comparison each dump all but the large keys.
            assert_eq!(source.calls("dump") / 2 + 6, source.call::<usize>("DBSIZE"));
        }
    }
    let back = Server::start();
    copy(&cluster.nodes[1], &back, &[]).succeeded();
    Contents::of([&source]).assert_same(&Contents::of([&back]));
}

#[test]
#[cfg(feature = "other-servers")]
fn from_a_newer_redis_to_an_older_one_and_on_to_a_fork() {
    let [newer, older, fork] =
        ["redis-8", "redis-6", "valkey"].map(|name| [Server::installed(name, "")]);
    for seed in 3..6 {
        [&newer, &older, &fork].iter().for_each(|[server]| server.script("FLUSHALL"));
        fill(&newer[0], seed);
        if seed == 3 {
            add_large_keys(&newer[0]);
        }
        check(&newer[0], &older);
        check(&older[0], &fork);
    }
    assert_eq!((older[0].calls("restore"), fork[0].calls("restore") > 700), (3, true));
}

#[test]
fn where_an_acl_forbids_dumps_and_other_prefixes() {
    let (source, cluster) = (Server::start(), Cluster::start(false));
    fill(&source, 6);
    cluster.nodes.iter().for_each(|node| node.script("ACL SETUSER default -restore -info"));
    check(&source, &cluster.nodes);

    let (source, target) = (Server::after("RPUSH app:a 1 2; EXPIRE app:a 9999"), Server::start());
    source.script("ACL SETUSER app on >word ~app:* +@all -@dangerous -dump");
    target.script("ACL SETUSER app on >word ~app:* +@all -@dangerous");
    let [from, to] = [&source, &target].map(|server| server.url().replace("//", "//app:word@"));
    Scratch::new().rtunnel(&["copy", &from, &to, "--match", "app:*"]).succeeded();
    Contents::of([&source]).assert_same(&Contents::of([&target]));
}

#[test]
#[cfg(feature = "other-servers")]
fn hash_fields_keep_their_own_expiry_or_the_copy_fails() {
    let [source, fork, old] =
        ["redis-8", "valkey", "redis-6"].map(|name| Server::installed(name, ""));
    source.script(&format!("HSET h a 1 b 2; HPEXPIREAT h {YEAR_2100_MS} FIELDS 1 b"));
    copy(&source, &fork, &[]).succeeded();
    assert_eq!(fork.call::<Vec<i64>>("HPEXPIRETIME h FIELDS 2 a b"), [-1, YEAR_2100_MS as i64]);
    verify(&source, &fork, &[]).succeeded();
    fork.script("HPERSIST h FIELDS 1 b");
    verify(&source, &fork, &[]).ended(1, &[]).prints(&["its fields expire"]);

    copy(&source, &old, &[]).ended(1, &["the key `h` cannot be copied", "fields that expire"]);
    assert_eq!(old.keys("*"), [""; 0]);
}

#[test]
#[cfg(feature = "other-servers")]
fn a_modules_type_is_copied_or_named() {
    let [source, same] = ["redis-8"; 2].map(|name| Server::installed(name, ""));
    source.script("VADD vectors VALUES 2 0.5 0.25 one");
    copy(&source, &same, &[]).succeeded();
    assert_eq!(same.call::<usize>("VCARD vectors"), 1);
    copy(&source, &Server::start(), &[])
        .ended(1, &["the key `vectors` cannot be copied", "module"]);
}
