//! The archive that `make dist` leaves, unpacked away from the checkout.

use std::path::Path;
use std::process::Command;

use crate::support::Scratch;
use crate::support::jobs::{counting, job};
use crate::support::redis::Server;

#[test]
fn the_archive_runs_the_demo_by_itself() {
    let (scratch, server) = (Scratch::new(), Server::start());
    let dist = Path::new(env!("CARGO_BIN_EXE_rtunnel")).ancestors().nth(2).unwrap().join("dist");
    let archive = dist.read_dir().expect("`make dist` makes it").map(|entry| entry.unwrap().path());
    let archive = archive.max_by_key(|path| path.metadata().unwrap().modified().unwrap()).unwrap();
    let run = |program: &str, arguments: &[&str]| {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(scratch.path("")).env_clear();
        command.envs(["HOME", "TMPDIR"].map(|name| (name, scratch.path(""))));
        scratch.execute(command.env("PATH", "/usr/bin:/bin"))
    };
    run("tar", &["--extract", "--strip-components=1", "--file", archive.to_str().unwrap()])
        .succeeded();
    for file in [
        "LICENSE",
        "wit/world.wit",
        "examples/plugins/python/mask.py",
        "lib/rtunnel-flink.jar",
        "lib/rtunnel-spark.jar",
        "share/man/man1/rtunnel-copy.1",
        "share/zsh/site-functions/_rtunnel",
    ] {
        assert!(scratch.path(file).metadata().is_ok_and(|found| found.len() > 0), "{file}");
    }
    server.script(r#"SET user:1 {"id":1,"email":"a@example.com"}"#);
    run("bin/rtunnel", &["run", "examples/users.conf", "-i", &format!("port={}", server.port)])
        .succeeded();
    assert_eq!(server.call::<String>("HGET contact:1 address"), "a@example.com");
    // A plugin that had to be compiled would be in the cache.
    let cache = || scratch.files(".cache/rtunnel/bundled").len();
    assert_eq!(cache(), 0);
    scratch.write("overwrite.conf", job("", &counting(1), "LocalFile { path = lib/compiled }"));
    run("bin/rtunnel", &["run", "overwrite.conf"]).ended(2, &["compiled code"]);
    run("chmod", &["o+w", "lib/compiled"]).succeeded();
    run("bin/rtunnel", &["plugins", "Console"]).succeeded();
    assert_eq!(cache(), 1);
    run("bin/rtunnel", &["install-plugin", "examples/plugins/rust/rust.wasm"]).succeeded();
    run("bin/rtunnel", &["run", "examples/plugins/rust/job.conf"]).succeeded().prints(&["/pay"]);
    run("bin/install-plugin.sh", &["connector-redis"]).succeeded().prints(&["bundled"]);
    let launched = run(
        "bin/start-seatunnel-flink-20-connector-v2.sh",
        &["-c", "examples/flink.conf", "--print-command"],
    );
    launched.succeeded().prints(&["bin/flink run"]);
    let launched = run(
        "bin/start-seatunnel-spark-3-connector-v2.sh",
        &["--config", "examples/spark.conf", "-m", "yarn", "--print-command"],
    );
    launched.succeeded().prints(&["/opt/spark/bin/spark-submit", "--master yarn"]);
}
