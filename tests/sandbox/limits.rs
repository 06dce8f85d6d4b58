//! Each limit, obeyed and exceeded.

use serde_json::json;

use super::{
    MAPPED, STOPPED, act, all_keys_of, mapped, run, seen, sink, source, source_job, transform,
    variant,
};
use crate::support::redis::Server;

#[test]
fn computing() {
    let limit = "sandbox.timeout = 1s";
    assert_eq!(seen(&source(&format!("{limit}, {}", act("compute", &["200"])))), "done");
    let stopped = [STOPPED, "computed for more than 1s", "sandbox.timeout"];
    source(&format!("{limit}, act = loop")).ended(1, &stopped).ended(1, &["source Bad"]);
    let brief = "sandbox.timeout = 200ms, act = loop";
    transform(brief).ended(1, &["transform Bad", "computed for more than 200ms"]);
    sink(brief).ended(1, &["sink Bad", "computed for more than 200ms"]);
    source(&format!("{brief}, at_planning = true")).ended(2, &["computed for more than 200ms"]);
}

#[test]
fn a_description_that_never_comes() {
    let scratch = mapped(&variant(&json!({ "loops": true })));
    scratch
        .run(&source_job("sandbox.timeout = 200ms"), &[MAPPED])
        .ended(2, &["could not describe itself", "computed for more than 200ms"]);
    scratch
        .rtunnel(&["install-plugin", "bad.wasm"])
        .ended(2, &["could not describe itself", "more than 10s"]);
    assert!(!scratch.path("home").exists());
}

#[test]
fn waiting() {
    let stopped = [STOPPED, "took more than 1s", "sandbox.wait"];
    for way in ["sleep", "poll"] {
        // Waiting is not computing.
        let nap = source(&format!("sandbox.timeout = 200ms, {}", act(way, &["400"])));
        assert_eq!(seen(&nap), "done");
        source(&format!("sandbox.wait = 1s, {}", act(way, &["999999999"]))).ended(1, &stopped);
    }
    sink("sandbox.wait = 1s, act = doze").ended(1, &stopped);
}

#[test]
fn memory() {
    let allocate =
        |megabytes| source(&format!("sandbox.memory = 32MB, {}", act("allocate", &[megabytes])));
    assert_eq!(seen(&allocate("20")), "done");
    allocate("40").ended(1, &[STOPPED, "more than 32 MB of memory", "sandbox.memory"]);
}

#[test]
fn stack() {
    assert_eq!(seen(&source(&act("recurse", &["1000"]))), "done");
    source(&act("recurse", &["999999999"])).ended(1, &["misbehaving 1.0.0", "stack overflow"]);
}

#[test]
fn log_volume() {
    let lines = |stderr: &str| stderr.lines().filter(|line| line.contains("chatter")).count();
    assert_eq!(lines(&source(&act("log", &["100"])).succeeded().stderr), 100);
    let chatty = source(&act("log", &["5000"]));
    assert!(lines(&chatty.ended(0, &["some of its lines are dropped"]).stderr) < 2500);
    let flood = source(&act("log", &["999999999999"]));
    assert!(lines(&flood.ended(1, &[STOPPED, "flooded the log"]).stderr) < 2500);
}

#[test]
fn handles() {
    assert_eq!(seen(&source(&act("handles", &["400"]))), "done");
    source(&act("handles", &["100000"])).ended(1, &[STOPPED, "more than 1024 handles"]);
}

#[test]
fn redis_pipelines_and_connections() {
    let server = Server::after("SET a 1");
    let reading = |act: String| source(&format!("{}, keys = a, {act}", all_keys_of(&server)));
    assert_eq!(seen(&reading(act("pipelines", &["64", "GET a"]))), "1");
    reading(act("pipelines", &["65", "GET a"])).ended(1, &[STOPPED, "64 Redis pipelines"]);
    assert_eq!(seen(&reading(act("connections", &["8"]))), "done");
    reading(act("connections", &["9"])).ended(1, &[STOPPED, "8 Redis connections"]);
}

#[test]
fn a_runaway_stage_leaves_the_data_of_the_others_alone() {
    let server = Server::start();
    server.load((0..50).map(|id| vec!["SET".into(), format!("in:{id}"), format!("value {id}")]));
    let (before, redis) = (server.dump(0), all_keys_of(&server));
    for runaway in ["act = loop".into(), act("allocate", &["99"]), act("recurse", &["999999999"])] {
        run(&format!(
            r#"source {{ Redis {{ {redis}, keys = "in:*", data_type = string }} }}
               transform {{ Bad {{ sandbox {{ timeout = 200ms, memory = 32MB }}, {runaway} }} }}
               sink {{ Redis {{ {redis}, key = out, data_type = list }} }}"#
        ))
        .ended(1, &["transform Bad"]);
        assert_eq!(server.dump(0), before);
    }
}
