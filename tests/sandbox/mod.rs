//! Third-party plugins: writing one, installing it, and the sandbox around it.
//!
//! The component under test is `plugins/dev/misbehaving`, which serves `Bad` in every role.

mod authoring;
mod bad_input;
mod conduct;
mod conformance;
mod examples;
mod grants;
mod http;
mod install;
#[cfg(feature = "example-plugins")]
mod languages;
mod least_privilege;
mod ledger;
mod limits;
mod paths;
mod privacy;
mod publishing;
mod sockets;
mod storage;
mod surroundings;

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::redis::Server;
use crate::support::{Outcome, Scratch, guest};

const STOPPED: &str = "stopped by the sandbox";
const THREE_ROWS: &str = "FakeSource { row.num = 3, schema { fields { id = int } } }";

static MODULE: LazyLock<Vec<u8>> = LazyLock::new(|| std::fs::read(guest::misbehaving()).unwrap());

fn positions<'a>(bytes: &'a [u8], wanted: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    (0..bytes.len()).filter(|&at| bytes[at..].starts_with(wanted))
}

/// The module with some of `name`, `version`, `plugin`, `help`, `capabilities` and `loops` changed.
fn variant(identity: &Value) -> Vec<u8> {
    let start = positions(&MODULE, b"IDENTITY:{} ").next().expect("the placeholder");
    let patch = format!("IDENTITY:{identity}");
    assert!(patch.len() <= 256, "the placeholder is too small");
    let mut module = MODULE.clone();
    module[start..start + patch.len()].copy_from_slice(patch.as_bytes());
    module
}

fn as_component(module: &[u8]) -> Vec<u8> {
    wit_component::ComponentEncoder::default().module(module).unwrap().encode().unwrap()
}

/// The module as an earlier version of itself, which declares nothing.
fn harmless() -> Vec<u8> {
    variant(&json!({ "version": "0.9.0", "capabilities": [] }))
}

/// A folder whose `mapping.toml` makes this module `Bad`.
fn mapped(module: &[u8]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("bad.wasm", module);
    let tables =
        ["source", "transform", "sink"].map(|role| format!("[{role}]\nBad = 'bad.wasm'\n"));
    scratch.write("mapping.toml", tables.concat());
    scratch
}

const MAPPED: &str = "--plugin-mapping=mapping.toml";

fn run(job: &str) -> Outcome {
    mapped(&MODULE).run(job, &[MAPPED])
}

/// The options that give `Bad` this server, with all that its role and its `keys` allow.
fn all_keys_of(server: &Server) -> String {
    format!("{}, sandbox.keys = [\"*\"]", server.options())
}

/// The options that ask `Bad` for an act.
fn act(name: &str, arguments: &[&str]) -> String {
    format!("act = {name}, with = {}", json!(arguments))
}

fn source_job(options: &str) -> String {
    format!("source {{ Bad {{ {options} }} }}\nsink {{ Console {{}} }}")
}

fn source(options: &str) -> Outcome {
    run(&source_job(options))
}

fn transform(options: &str) -> Outcome {
    run(&format!(
        "source {{ {THREE_ROWS} }}\ntransform {{ Bad {{ {options} }} }}\nsink {{ Console {{}} }}"
    ))
}

fn sink(options: &str) -> Outcome {
    run(&format!("source {{ {THREE_ROWS} }}\nsink {{ Bad {{ {options} }} }}"))
}

/// What the act of a source that succeeded gave.
#[track_caller]
fn seen(outcome: &Outcome) -> &str {
    let rows = outcome.succeeded().rows();
    assert_eq!(rows.len(), 1, "{outcome:#?}");
    rows[0].strip_suffix(", 1970-01-01").expect("the source's date")
}
