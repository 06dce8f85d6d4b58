//! What a pattern in `path` grants, and what no `path` does.

use std::fs;
use std::os::unix::fs::symlink;

use super::storage::{as_sink, as_source, declaring};
use super::{MAPPED, STOPPED, THREE_ROWS, act, seen, source_job};
use crate::support::certificates::Certificates;

#[test]
fn a_source_sees_and_reads_only_what_matches() {
    let scratch = declaring("files");
    scratch.write("a.csv", "granted");
    scratch.write("in/b.csv", "deeper");
    symlink("outside", scratch.path("disguised.csv")).unwrap();
    symlink("in/b.csv", scratch.path("latest.csv")).unwrap();
    let attempt = |name, path| as_source(&scratch, r#"path = "*.csv""#, name, &[path]);
    assert_eq!(seen(&attempt("read-file", "./a.csv")), "granted");
    assert_eq!(seen(&attempt("read-file", "latest.csv")), "deeper");
    assert_eq!(seen(&attempt("list-folder", ".")), "a.csv;disguised.csv;latest.csv;");
    for path in ["outside", "in/b.csv", "a.csv/../outside", "disguised.csv"] {
        attempt("read-file", path).ended(1, &[STOPPED]).hides("private");
    }
    attempt("list-folder", "in").ended(1, &[STOPPED, "only ./*.csv"]);

    let nested = |name, path| as_source(&scratch, r#"path = ["*/b.*", "?.csv"]"#, name, &[path]);
    assert_eq!(seen(&nested("list-folder", ".")), "a.csv;in;");
    assert_eq!(seen(&nested("list-folder", "in")), "b.csv;");
    nested("read-file", "in/a").ended(1, &[STOPPED]);
}

#[test]
fn a_sink_changes_only_what_matches() {
    let (scratch, path) =
        (declaring("files"), r#"path = "${table_name}.csv", sandbox.files = ["*"]"#);
    symlink("outside", scratch.path("disguised.csv")).unwrap();
    as_sink(&scratch, path, "write-file", &["a.csv"]).succeeded();
    as_sink(&scratch, path, "move-file", &["a.csv", "b.csv"]).succeeded();
    for (name, with) in [
        ("write-file", &["outside"][..]),
        ("write-file", &["in/c.csv"]),
        ("write-file", &["disguised.csv"]),
        ("move-file", &["b.csv", "outside"]),
        ("move-file", &["outside", "c.csv"]),
        ("move-file", &["disguised.csv", "c.csv"]),
        ("move-file", &[".", "c.csv"]),
        ("remove-file", &["outside"]),
    ] {
        as_sink(&scratch, &format!("{path}, swallow = true"), name, with).ended(1, &[STOPPED]);
        assert_eq!(scratch.read("outside"), "private", "{name} {with:?}");
    }
    assert_eq!(scratch.read("b.csv"), "written");
    let job = format!("source {{ {THREE_ROWS} }}\nsink {{ Bad {{ {path} }} }}");
    scratch.run(&job, &[MAPPED, "--check"]).ended(0, &["files at ./${table_name}.csv"]);
}

/// Each name leads to something protected, in a job whose block has all of the scratch folder.
#[test]
fn the_hosts_own_files_are_denied_under_any_name() {
    let (scratch, certificates) = (declaring("files"), Certificates::new());
    for name in ["client.key", "client.pem"] {
        fs::copy(certificates.path(name), scratch.path(name)).unwrap();
    }
    fs::hard_link(scratch.write("home/plugins/kept", "kept"), scratch.path("twin")).unwrap();
    fs::hard_link(scratch.write("job.conf", ""), scratch.path("job-twin")).unwrap();
    symlink("job.conf", scratch.path("job-link")).unwrap();
    symlink("state/not-yet", scratch.path("dangling")).unwrap();
    symlink(".", scratch.path("here")).unwrap();
    // It is planned after the block under test, and is sent nothing.
    let later =
        r#"Http { url = "https://127.0.0.1:9", tls_cert = client.pem, tls_key = "${KEY}" }"#;
    let run = |job: String| {
        _ = fs::remove_dir_all(scratch.path("state"));
        scratch.write("job.conf", job);
        let mut command = scratch.command(&["run", "job.conf", MAPPED, "--state-dir", "state"]);
        command.env("XDG_CACHE_HOME", scratch.path("cache")).env("KEY", "client.key");
        scratch.execute(&mut command)
    };
    let writing = |name: &str, with: &[&str]| {
        let nothing =
            "FakeSource { row.num = 0, plugin_output = none, schema { fields { id = int } } }";
        let rows = THREE_ROWS.replace("row.num", "plugin_output = rows, row.num");
        let (bad, later) = (act(name, with), later.replace("url", "plugin_input = none, url"));
        run(format!(
            "source {{ {rows}\n{nothing} }}\nsink {{ Bad {{ plugin_input = rows, path = \".\", sandbox.files = [\"*\"], {bad} }}\n{later} }}"
        ))
    };
    for (path, what) in [
        ("job.conf", "the job file"),
        ("here/./job.conf", "the job file"),
        ("job-link", "the job file"),
        ("job-twin", "the job file"),
        ("state/checkpoint", "the state folder"),
        ("dangling", "the state folder"),
        ("home/plugin-mapping.toml", "RTUNNEL_HOME"),
        ("twin", "RTUNNEL_HOME"),
        ("cache/rtunnel/bundled/new", "compiled code"),
        ("client.key", "a TLS or password file"),
    ] {
        let reading = format!("path = \".\", {}", act("read-file", &[path]));
        run(source_job(&reading).replace("Console {}", later)).ended(1, &[STOPPED, what]);
        writing("write-file", &[path]).ended(1, &[STOPPED, what]);
    }
    writing("remove-file", &["job.conf"]).ended(1, &[STOPPED, "the job file"]);
    writing("move-file", &["outside", "client.key"]).ended(1, &[STOPPED, "a TLS or password file"]);
    writing("move-file", &["cache", "moved"]).ended(1, &[STOPPED, "compiled code"]);
    writing("write-file", &["cache/other"]).succeeded();
    assert_eq!(scratch.read("home/plugins/kept"), "kept");
    assert!(scratch.read("client.key").contains("PRIVATE KEY"));
}

#[test]
fn a_path_inside_them_rejects_the_job() {
    let scratch = declaring("files");
    symlink("home", scratch.path("alias")).unwrap();
    for (path, what) in [("job.conf", "the job file"), ("alias/*.wasm", "RTUNNEL_HOME")] {
        as_source(&scratch, &format!("path = \"{path}\""), "context", &[]).ended(2, &[what]);
    }
}
