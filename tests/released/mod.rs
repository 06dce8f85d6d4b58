//! What users keep from one release to the next. The files beside this one are never changed: a new
//! version gets files of its own.

mod contract;
mod flink;
mod second;

use std::fs;

use crate::support::proxy;
use crate::support::redis::Server;
use crate::support::{Scratch, repository};

#[test]
fn a_plugin_built_for_each_contract_runs() {
    let job = fs::read_to_string(repository("examples/plugins/rust/job.conf")).unwrap();
    for version in ["1.0.0", "1.1.0"] {
        let scratch = Scratch::new();
        let plugin = repository(&format!("tests/released/access-log-{version}.wasm"));
        scratch.rtunnel(&["install-plugin", plugin.to_str().unwrap()]).succeeded();
        assert!(scratch.run(&job, &[]).succeeded().rows()[0].ends_with("POST, /pay, 502, 87"));
    }
}

#[test]
fn a_home_with_a_mapping_of_version_1_serves_its_plugin_and_can_be_restored() {
    let (first, second) = (Scratch::new(), Scratch::new());
    let hash = "0dac9c394892fadfb1cdab4ddb117992fe39ba8cf3c507dd952115637025560c";
    let mapping = first.write("home/plugin-mapping.toml", include_str!("plugin-mapping-1.toml"));
    let stored = format!("home/plugins/example-access-log-{hash}.wasm");
    first.write(&stored, include_bytes!("access-log-1.0.0.wasm"));
    second.rtunnel(&["install-plugin", "--from", mapping.to_str().unwrap()]).succeeded();
    let job = fs::read_to_string(repository("examples/plugins/rust/job.conf")).unwrap();
    for scratch in [first, second] {
        scratch.run(&job, &[]).succeeded().prints(&["POST, /pay, 502, 87"]);
    }
}

/// It is of the job beside it, stopped by a signal while a rate limit held rows back.
#[test]
fn a_state_folder_of_version_1_is_continued() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("state")).unwrap();
    scratch.write("state/checkpoint", include_bytes!("checkpoint-1"));
    let outcome = scratch.run(include_str!("checkpoint-1.conf"), &["--state-dir", "state"]);
    let rows = outcome.ended(0, &["continuing from checkpoint"]).rows();
    let first: usize = rows[0].parse().unwrap();
    assert!(first > 1 && rows.into_iter().eq((first..=3000).map(|id| id.to_string())));
}

/// It is of the job beside it, killed while it appended to a live key that it had emptied.
#[test]
fn a_job_of_version_1_goes_on_where_it_began_to_replace_a_key() {
    let (scratch, server) = (Scratch::new(), Server::start());
    proxy::listen("127.0.61.1:16390", server.port, |_| proxy::Action::Forward);
    server.call::<()>("RPUSH out earlier");
    fs::create_dir(scratch.path("state")).unwrap();
    scratch.write("state/checkpoint", include_bytes!("checkpoint-1-replacing"));
    let job = include_str!("checkpoint-1-replacing.conf");
    // The server is not the one that the checkpoint knows.
    let arguments = ["--state-dir", "state", "--tolerate", "server_restart"];
    scratch.run(job, &arguments).ended(2, &["`allow_duplicates`"]);
    let exactly_once = job.replace("key = out", "is_exactly_once = true, key = out");
    scratch.run(&exactly_once, &arguments).ended(2, &["`allow_duplicates`"]);
    scratch
        .run(&job.replace("key = out", "allow_duplicates = true, key = out"), &arguments)
        .succeeded();
    let list = &server.dump(0)["out"];
    let first: usize = list[1].parse().unwrap();
    assert!(
        list[0] == "earlier"
            && first > 0
            && list[1..].iter().cloned().eq((first..3000).map(|n| n.to_string()))
    );
}

/// It is of the job beside it, stopped by a signal in a sorted set that it read by position.
#[test]
fn a_job_of_version_1_goes_on_inside_a_sorted_set() {
    let server = Server::start();
    proxy::listen("127.0.61.2:16390", server.port, |_| proxy::Action::Forward);
    server.load(
        (0..9000)
            .map(|n| ["ZADD", "ranks", &n.to_string(), &n.to_string()].map(String::from).into()),
    );
    let resume = || {
        let scratch = Scratch::new();
        fs::create_dir(scratch.path("state")).unwrap();
        for entry in fs::read_dir(repository("tests/released/state-1-sorted-set")).unwrap() {
            let entry = entry.unwrap();
            fs::copy(entry.path(), scratch.path("state").join(entry.file_name())).unwrap();
        }
        // The server is not the one that the checkpoint knows.
        let arguments = ["--state-dir", "state", "--tolerate", "server_restart"];
        scratch.run(include_str!("state-1-sorted-set.conf"), &arguments)
    };
    let outcome = resume();
    let rows = outcome.succeeded().rows();
    assert!(rows.into_iter().eq((300..9000).map(|n| n.to_string())));
    server.call::<()>("ZADD ranks -1 8999");
    resume().ended(1, &["has changed since the job stopped", "changing_input"]);
}

/// It is of the job beside it, which has finished. Its hashes leave out the logins and limits.
#[test]
fn a_job_of_version_1_is_recognised_without_the_options_that_it_left_out() {
    let (scratch, job) = (Scratch::new(), include_str!("checkpoint-1-logins.conf"));
    fs::create_dir(scratch.path("state")).unwrap();
    scratch.write("state/checkpoint", include_bytes!("checkpoint-1-logins"));
    let run = |job: &str| scratch.run(job, &["--state-dir", "state"]);
    run(job).ended(0, &["already finished"]);
    run(&job.replace("since=3", "since=4")).ended(2, &["different job", "`url`"]);
}
