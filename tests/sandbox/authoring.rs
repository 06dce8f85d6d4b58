//! `new-plugin`: each role's project builds outside the checkout, runs, and passes its own test.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{as_component, positions};
use crate::support::{Scratch, guest};

/// In the release profile and with a named target, to reuse the macros that were compiled for the guests.
fn test_natively(project: &Path) -> String {
    let output = Command::new(env!("CARGO"))
        .current_dir(project)
        .args([
            "test",
            "--release",
            "--target",
            "host-tuple",
            "--target-dir",
            rtunnel_bundled::GUEST_TARGET_DIR,
        ])
        .args(["--config", "profile.release.opt-level=0", "--config", "profile.release.lto=false"])
        .env("RUSTC", rtunnel_bundled::GUEST_RUSTC)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn each_role_builds_runs_and_passes_its_test() {
    let scratch = Scratch::new();
    let roles = [("source", "5, 25"), ("transform", "ADA"), ("sink", "row: ")];
    // All are made before any is built, so that Cargo finds the later copies of the SDK fresh.
    for (role, _) in roles {
        scratch.rtunnel(&["new-plugin", &format!("my-{role}"), "--role", role]).succeeded();
    }
    for (role, printed) in roles {
        let package = format!("my-{role}");
        let project = scratch.path(&package);
        let module = guest::build(&project, &package);
        let component = as_component(&fs::read(&module).unwrap());
        assert_eq!(positions(&component, b"wasi:").count(), 0, "an unused client left its imports");
        let own_target = project.join("target/wasm32-unknown-unknown/release");
        fs::create_dir_all(&own_target).unwrap();
        fs::copy(&module, own_target.join(module.file_name().unwrap())).unwrap();

        let (job, mapping) =
            (format!("{package}/job.conf"), format!("{package}/plugin-mapping.toml"));
        let tried = scratch.rtunnel(&["run", &job, "--plugin-mapping", &mapping]);
        tried.succeeded().prints(&[printed]);
        scratch.rtunnel(&["install-plugin", module.to_str().unwrap()]).succeeded();
        assert_eq!(scratch.rtunnel(&["run", &job]).succeeded().stdout, tried.stdout);
        scratch.rtunnel(&["test-plugin", module.to_str().unwrap(), "--job", &job]).succeeded();
        assert!(test_natively(&project).contains("test result: ok. 1 passed"));
    }
}

#[test]
fn a_full_folder_or_a_bundled_name_is_refused() {
    let scratch = Scratch::new();
    let own = scratch.write("taken/Cargo.toml", "mine");
    scratch.rtunnel(&["new-plugin", "taken"]).ended(2, &["not an empty folder"]);
    assert_eq!(fs::read_to_string(own).unwrap(), "mine");
    scratch.rtunnel(&["new-plugin", "redis"]).ended(2, &["is taken"]);
    assert!(!scratch.path("redis").exists());
}

#[test]
fn an_update_replaces_the_sdk_and_nothing_of_the_authors() {
    let scratch = Scratch::new();
    for (language, supplied, own) in [
        ("rust", "rtunnel-sdk/wit/world.wit", "src/lib.rs"),
        ("python", "rtunnel.py", "plugin.py"),
        ("js", "wit/world.wit", "plugin.js"),
    ] {
        let folder = format!("in-{language}");
        scratch.rtunnel(&["new-plugin", &folder, "--lang", language]).succeeded();
        scratch.write(&format!("{folder}/{own}"), "mine");
        let before = scratch.files(&folder);
        scratch.write(&format!("{folder}/{supplied}"), "old");
        if language == "rust" {
            scratch.write("in-rust/rtunnel-sdk/wit/dropped.wit", "old");
        }
        scratch.rtunnel(&["new-plugin", "--update", &folder]).succeeded();
        assert!(scratch.files(&folder) == before, "{language}");
    }
    scratch.rtunnel(&["new-plugin", "--update", "."]).ended(2, &["is no plugin's project"]);
}

/// `make example-plugins` installs the targets.
#[cfg(feature = "example-plugins")]
#[test]
fn a_plugin_may_be_built_for_either_wasi() {
    let scratch = Scratch::new();
    scratch.rtunnel(&["new-plugin", "loud"]).succeeded();
    let code = scratch.read("loud/src/lib.rs");
    // These take WASI's clock and standard output.
    let using_wasi = r#"println!("{:?}", std::time::SystemTime::now()); context.options()"#;
    scratch.write("loud/src/lib.rs", code.replace("context.options()", using_wasi));
    for target in ["wasm32-wasip1", "wasm32-wasip2"] {
        let mut build = Command::new(env!("CARGO"));
        build.current_dir(scratch.path("loud")).args(["build", "--release", "--target", target]);
        scratch
            .execute(build.args(["--target-dir", rtunnel_bundled::GUEST_TARGET_DIR]))
            .succeeded();
        let module = format!("{}/{target}/release/loud.wasm", rtunnel_bundled::GUEST_TARGET_DIR);
        scratch.rtunnel(&["test-plugin", &module]).succeeded();
        scratch.rtunnel(&["install-plugin", &module]).succeeded();
        scratch.rtunnel(&["run", "loud/job.conf", "-v"]).ended(0, &["SystemTime"]).prints(&["ADA"]);
    }
}
