//! A plugin reaches only what it declared and its own block names: Redis, the console, the host.

use serde_json::json;

use super::{
    MAPPED, MODULE, STOPPED, THREE_ROWS, act, all_keys_of, harmless, mapped, run, seen, sink,
    source, source_job, transform, variant,
};
use crate::support::Outcome;
use crate::support::redis::Server;
use crate::support::web::Forbidden;

fn filled() -> Server {
    Server::after("MSET mine:1 own other:1 private")
}

/// Each command fails its job with that reason, and no database changes.
#[track_caller]
fn assert_refused(stage: fn(&str) -> Outcome, options: &str, attempts: &[(&str, &str)]) {
    let server = filled();
    let before = server.dump(0);
    for (command, reason) in attempts {
        stage(&format!("{}, {options}, {}", all_keys_of(&server), act("redis", &["", command])))
            .ended(1, &[STOPPED, reason])
            .hides("private");
        assert_eq!((server.dump(0), server.dump(1).len()), (before.clone(), 0), "{command}");
    }
}

#[test]
fn granted_reads_and_writes_work() {
    let server = filled();
    let block = |rest: &str, act: String| format!("{}, {rest}, {act}", all_keys_of(&server));
    let mine = r#"keys = "mine:*""#;
    assert_eq!(seen(&source(&block(mine, act("redis", &["", "GET mine:1"])))), "own");
    assert_eq!(seen(&source(&block(mine, act("list-keys", &["*"])))), "mine:1");
    let narrowed = r#"db_num = 1, sandbox.keys = ["new:*"]"#;
    sink(&block(narrowed, act("redis", &["", "SET new:1 x; EXISTS new:1"]))).succeeded();
    assert_eq!(server.dump(1)["new:1"], ["x"]);
}

#[test]
fn only_a_sink_writes() {
    let attempts = ["SET mine:1 x", "GET mine:1; DEL mine:1", "EXPIRE mine:1 0"]
        .map(|command| (command, "only a sink may write"));
    assert_refused(source, r#"keys = "*""#, &attempts);
    assert_refused(transform, r#"keys = "*""#, &attempts[..1]);
}

#[test]
fn a_sink_does_not_read() {
    let attempts = [("GET other:1", "may only write"), ("SET other:1 x GET", "SET with GET")];
    assert_refused(sink, "db_num = 0", &attempts);
    let server = filled();
    sink(&format!("{}, {}", all_keys_of(&server), act("list-keys", &["*"])))
        .ended(1, &[STOPPED, "may only write"]);
}

#[test]
fn keys_outside_the_grant() {
    let outside = |commands: [&'static str; 2]| commands.map(|command| (command, "other:1"));
    let reads = outside(["GET other:1", "MGET mine:1 other:1"]);
    assert_refused(source, r#"keys = "mine:*""#, &reads);
    assert_refused(source, r#"keys = "*", sandbox.keys = ["mine:*"]"#, &reads);
    // Nothing of a refused pipeline is sent.
    let writes = outside(["SET mine:1 x; DEL other:1", "MSET mine:1 x other:1 x"]);
    assert_refused(sink, r#"sandbox.keys = ["mine:*"]"#, &writes);
    let remedy = [("DEL other:1", r#"sandbox.keys = [..., "other:1"]"#)];
    assert_refused(sink, r#"sandbox.keys = ["mine:*"]"#, &remedy);
}

#[test]
fn commands_outside_the_table() {
    let attempts = [
        "SELECT 1; SET a 1",
        "COPY mine:1 a DB 1",
        "MOVE mine:1 1",
        "SWAPDB 0 1",
        "FLUSHALL",
        "flushdb",
        "CONFIG SET maxmemory 1",
        "EVAL return(redis.call('flushall')) 0",
        "KEYS *",
        "SHUTDOWN NOSAVE",
    ];
    assert_refused(sink, "db_num = 0", &attempts.map(|command| (command, "may not use")));
    assert_refused(sink, "db_num = 0", &[("RENAME mine:1 a", "not its own temporary")]);
}

#[test]
fn named_connections_each_have_their_own_grant() {
    let (left, right) = (filled(), Server::with("requirepass right-password"));
    right.call::<()>("SET theirs far");
    let connections = format!(
        r#"connections {{
             left {{ {}, keys = "mine:*" }}
             right {{ {}, auth = right-password, keys = theirs }}
           }}"#,
        all_keys_of(&left),
        all_keys_of(&right)
    );
    let read =
        |name, command| source(&format!("{connections}, {}", act("redis", &[name, command])));
    assert_eq!(seen(&read("left", "GET mine:1")), "own");
    assert_eq!(seen(&read("right", "GET theirs")), "far");
    read("right", "GET mine:1").ended(1, &[STOPPED, "mine:1"]);
    read("third", "GET theirs").ended(1, &[STOPPED, "third", "not granted"]);
    read("", "GET mine:1").ended(1, &[STOPPED, "not granted"]);
    let unnamed = connections.replace("right {", r#""" {"#);
    source(&format!("{unnamed}, act = context")).ended(2, &["`connections` needs a name"]);
}

#[test]
fn it_is_told_no_password_of_its_own_block_or_another() {
    let server = Server::with(
        "requirepass open-sesame\nuser reader on >named-secret ~* +@all\nuser writer on >other-secret ~* +@all",
    );
    let (redis, port) = (all_keys_of(&server), server.port);
    let job = format!(
        r#"source {{ Bad {{
             plugin_output = told, act = context
             token = its-own-token, {redis}, user = reader, auth = named-secret
             connections {{ second {{ url = "redis://:open-sesame@127.0.0.1:{port}", sandbox.keys = [a] }} }}
           }} }}
           sink {{
             Console {{ plugin_input = told }}
             Redis {{ plugin_input = told, {redis}, auth = other-secret, user = writer, key = out, data_type = list }}
           }}"#
    );
    let outcome = run(&job);
    assert!(seen(&outcome).contains("its-own-token"));
    outcome.hides("open-sesame").hides("named-secret").hides("reader").hides("other-secret");
}

#[test]
fn another_blocks_server_is_not_granted() {
    let server = filled();
    run(&format!(
        "source {{ Bad {{ {} }} }}\nsink {{ Redis {{ {}, key = out, data_type = list }} }}",
        act("redis", &["", "GET other:1"]),
        all_keys_of(&server)
    ))
    .ended(1, &[STOPPED, "not granted"]);
    assert_eq!(server.dump(0).len(), 2);
}

#[test]
fn there_is_no_environment_and_no_file() {
    let scratch = mapped(&MODULE);
    scratch.write("job.conf", source_job(r#"act = surroundings, path = ".""#));
    let mut command = scratch.command(&["run", "job.conf", MAPPED]);
    let outcome = scratch.execute(command.env("PASSWORD", "from-the-environment"));
    assert_eq!(seen(&outcome), "variables [] arguments [] directory None folders 0 input []");
}

#[test]
fn only_a_sink_prints() {
    let print = act("print", &["forged row"]);
    sink(&print).succeeded().prints(&["forged row"]);
    assert!(!source(&print).ended(1, &[STOPPED, "standard output"]).stdout.contains("forged"));
}

/// A job for each way out, in a block that names the listener for every capability.
fn reaching_for(listener: &Forbidden, more: &str) -> [String; 5] {
    let address = listener.address();
    let (url, port) = (format!("http://{address}/"), address.split(':').nth(1).unwrap());
    let places = format!(
        "host = 127.0.0.1, port = {port}, sandbox.keys = [a], url = {url:?}, sandbox.tcp = [{address:?}]"
    );
    [
        act("redis", &["", "SET a 1"]),
        act("get", &[&url]),
        act("tcp", &[&address]),
        act("socket", &[&address]),
        act("print", &["text"]),
    ]
    .map(|act| format!("source {{ {THREE_ROWS} }}\nsink {{ Bad {{ {places}, {act}, {more} }} }}"))
}

#[test]
fn a_capability_must_be_declared() {
    let (listener, scratch) = (Forbidden::new(), mapped(&harmless()));
    for job in reaching_for(&listener, "swallow = true") {
        scratch.run(&job, &[MAPPED]).ended(1, &[STOPPED, "declares"]);
    }
    listener.assert_untouched();
}

#[test]
fn planning_has_no_io() {
    let listener = Forbidden::new();
    for job in reaching_for(&listener, "at_planning = true") {
        run(&job).ended(2, &[STOPPED]);
    }
    listener.assert_untouched();
}

#[test]
fn check_prints_each_blocks_grants_and_connects_to_nothing() {
    let listener = Forbidden::new();
    let address = listener.address();
    let job = format!(
        r#"source {{ Bad {{ url = "redis://:hunter-two@{address}/3", keys = "user:*", sandbox.keys = ["*"] }} }}
           transform {{ Bad {{ sandbox {{ memory = 32MB, timeout = 1s, wait = 2s }} }} }}
           sink {{ Bad {{ url = "https://{address}/in", sandbox.tcp = ["{address}"] }} }}"#
    );
    let scratch = mapped(&harmless());
    scratch.write("source.wasm", variant(&json!({"capabilities": ["redis"]})));
    scratch.write("sink.wasm", variant(&json!({"capabilities": ["http", "tcp", "console"]})));
    scratch.write(
        "mapping.toml",
        "source.Bad = 'source.wasm'\ntransform.Bad = 'bad.wasm'\nsink.Bad = 'sink.wasm'",
    );
    let outcome = scratch.run(&job, &[MAPPED, "--check"]);
    let mut rest = outcome.succeeded().hides("hunter-two").stderr.as_str();
    for text in [
        "source Bad",
        "may read keys matching",
        "user:*",
        "in Redis database 3 on",
        &address,
        "transform Bad",
        "may reach nothing outside its sandbox",
        "may use 32 MB, and for each call 1s of computing and 2s in all",
        "sink Bad",
        &format!("may send HTTP requests to https://{address}"),
        &format!("may open TCP connections to {address}"),
        "may print to standard output",
    ] {
        rest = rest.split_once(text).unwrap_or_else(|| panic!("no {text:?} in {rest}")).1;
    }
    listener.assert_untouched();
}
