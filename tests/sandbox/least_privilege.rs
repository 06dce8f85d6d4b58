//! What a plugin that is not bundled may do while its block says nothing of it.

use serde_json::json;

use super::install::install;
use super::{
    MAPPED, MODULE, STOPPED, THREE_ROWS, act, mapped, seen, sink, source, source_job, variant,
};
use crate::support::Scratch;
use crate::support::web::Web;

#[test]
fn redis_needs_the_keys_to_be_named() {
    let line = |keys: &str| format!("sandbox.keys = [\"{keys}\"]");
    sink("host = 127.0.0.1, port = 1, key = \"user:${id}\"")
        .ended(2, &["not bundled", &line("user:*")]);
    source("host = 127.0.0.1, port = 1, keys = \"a:?\"").ended(2, &[&line("a:?")]);
    let second = "host = 127.0.0.1, port = 1, sandbox.keys = [a], connections { other { host = 127.0.0.1, port = 1 } }";
    sink(second).ended(2, &["to the connection `other`", &line("PREFIX:*")]);
}

#[test]
fn a_source_sends_only_reading_requests_unless_it_is_allowed_more() {
    let web = Web::start("fine");
    let posting = format!("url = \"{}\", {}", web.url("/"), act("post", &[&web.url("/"), "1"]));
    source(&posting).ended(1, &[STOPPED, r#"sandbox.http_methods = ["GET", "HEAD", "POST"]"#]);
    sink(&format!("{posting}, sandbox.http_methods = [get]")).ended(1, &[STOPPED, "`POST`"]);
    assert_eq!(web.targets().len(), 0);
    assert_eq!(seen(&source(&format!("{posting}, sandbox.http_methods = [post]"))), "fine");
    sink(&posting).succeeded();
}

#[test]
fn a_sink_spares_the_files_that_were_there_and_a_source_those_that_are_hidden() {
    let scratch = mapped(&variant(&json!({"capabilities": ["files"]})));
    for name in ["data/old.csv", "data/.env", "data/kept/a.txt"] {
        scratch.write(name, "mine");
    }
    let sink = |options: &str, name: &str, paths: &[&str]| {
        let job = format!(
            "source {{ {THREE_ROWS} }}\nsink {{ Bad {{ path = data, {options}\n{} }} }}",
            act(name, paths)
        );
        scratch.run(&job, &[MAPPED])
    };
    for (name, paths) in [
        ("write-file", &["data/old.csv"][..]),
        ("remove-file", &["data/old.csv"]),
        ("move-file", &["data/old.csv", "data/new.csv"]),
    ] {
        sink("", name, paths).ended(1, &[STOPPED, r#"sandbox.files = ["old.csv"]"#]);
    }
    sink("sandbox.files = [\"*.csv\"]", "move-file", &["data/kept", "data/gone.csv"])
        .ended(1, &[STOPPED]);
    sink("sandbox.files = [\"*.csv\"]", "write-file", &["data/new.txt"])
        .ended(1, &[STOPPED, "no pattern"]);
    assert_eq!(scratch.files("data").into_values().collect::<Vec<_>>(), [b"mine"; 3]);
    sink("", "write-file", &["data/new.txt"]).succeeded();
    sink("sandbox.files = [\"*.csv\"]", "write-file", &["data/old.csv"]).succeeded();
    assert_eq!(scratch.read("data/old.csv"), "written");

    let read = |options: &str, path: &str| {
        scratch.run(
            &source_job(&format!("path = data, {options}\n{}", act("read-file", &[path]))),
            &[MAPPED],
        )
    };
    read("", "data/.env").ended(1, &[STOPPED, r#"sandbox.files = [".env"]"#]);
    read("sandbox.files = [\".env\"]", "data/old.csv").ended(1, &[STOPPED]);
    assert_eq!(seen(&read("sandbox.files = [\".env\"]", "data/.env")), "mine");
}

#[test]
fn no_sink_writes_more_than_sandbox_disk() {
    let job = |limit: &str| {
        format!(
            "source {{ FakeSource {{ row.num = 3000, string.length = 1000, schema {{ fields {{ text = string }} }} }} }}
             sink {{ LocalFile {{ path = out, sandbox.disk = {limit} }} }}"
        )
    };
    Scratch::new().run(&job("2MB"), &[]).ended(1, &[STOPPED, "sandbox.disk = 4MB"]);
    Scratch::new().run(&job("4MB"), &[]).succeeded();
    Scratch::new().run(&job("4"), &[]).ended(2, &["with its unit"]);
}

#[test]
fn a_check_shows_the_grants_and_rejects_a_capability_without_a_place() {
    let scratch = mapped(&variant(&json!({"capabilities": ["files", "http"]})));
    let check = |options: &str| {
        let job = format!("source {{ {THREE_ROWS} }}\nsink {{ Bad {{ path = out, {options} }} }}");
        scratch.run(&job, &[MAPPED, "--check"])
    };
    check("").ended(2, &["declares the capability `http`", "add sandbox.http = "]);
    let shown =
        ["only with GET, HEAD, POST, PUT", "only the files that it makes, and write 10240 MB"];
    check("url = \"http://a/\"").ended(0, &shown);
}

#[test]
fn compiling_is_given_up_at_its_limits() {
    let scratch = Scratch::new();
    scratch.write("new.wasm", &*MODULE);
    for (variable, said) in [
        ("RTUNNEL_COMPILE_SECONDS", "0 s of computing"),
        ("RTUNNEL_COMPILE_MEGABYTES", "0 MB of memory"),
    ] {
        let mut command = scratch.command(&["install-plugin", "new.wasm"]);
        command.env(variable, "0").env("XDG_CACHE_HOME", scratch.path("cache"));
        scratch.execute(&mut command).ended(2, &[said, variable]);
        assert!(!scratch.path("home").exists());
    }
    install(&scratch, &MODULE, &[]).succeeded();
}
