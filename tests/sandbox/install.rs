//! `install-plugin`, `uninstall-plugin`, `plugins`, and where names are looked for.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use sha2::{Digest, Sha256};

use super::{MAPPED, MODULE, as_component, harmless, mapped, seen, source_job, variant};
use crate::support::certificates::Certificates;
use crate::support::web::Web;
use crate::support::{Outcome, Scratch};

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Every file under a folder, with its hash.
pub fn files(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files(&path));
        } else {
            found.insert(path.clone(), sha256(&fs::read(path).unwrap()));
        }
    }
    found
}

pub fn install(scratch: &Scratch, module: &[u8], flags: &[&str]) -> Outcome {
    scratch.write("new.wasm", module);
    scratch.rtunnel(&[&["install-plugin", "new.wasm"], flags].concat())
}

#[track_caller]
pub fn assert_refused(scratch: &Scratch, module: &[u8], reasons: &[&str]) {
    let before = files(&scratch.path("home"));
    install(scratch, module, &[]).ended(2, reasons).hides("\x1b");
    assert_eq!(files(&scratch.path("home")), before);
}

/// What `plugins` lists for a source, with single spaces: its component, version and origin.
fn listed(scratch: &Scratch, name: &str) -> Option<String> {
    scratch.rtunnel(&["plugins"]).succeeded().stdout.lines().find_map(|line| {
        let words: Vec<&str> = line.split_whitespace().collect();
        Some(words.strip_prefix(&[name, "source"])?.join(" "))
    })
}

#[track_caller]
fn assert_serves(scratch: &Scratch, name: &str, component: &str) {
    let entry = listed(scratch, name).unwrap_or_default();
    assert!(entry.starts_with(component), "{name} is {entry:?}");
}

fn rival(plugin: &str) -> Vec<u8> {
    variant(&json!({ "name": "rival", "plugin": plugin }))
}

#[test]
fn a_module_or_a_component_is_installed_run_and_uninstalled() {
    for bytes in [MODULE.clone(), as_component(&MODULE)] {
        let scratch = Scratch::new();
        let declared = "sink Bad, capabilities: console, redis, http, tcp";
        let installed = install(&scratch, &bytes, &[]);
        installed.succeeded().prints(&["Installed misbehaving 1.0.0", &sha256(&bytes), declared]);
        fs::remove_file(scratch.path("new.wasm")).unwrap();
        assert_eq!(seen(&scratch.run(&source_job(""), &[])), "done");
        assert_serves(&scratch, "Bad", "misbehaving 1.0.0 installed from /");
        scratch.rtunnel(&["plugins", "bad"]).succeeded().prints(&[
            "act: ",
            "What to do.",
            "sandbox.tcp",
        ]);

        scratch
            .rtunnel(&["uninstall-plugin", "Bad"])
            .succeeded()
            .prints(&["Uninstalled misbehaving"]);
        assert!(files(&scratch.path("home/plugins")).is_empty());
        scratch.run(&source_job(""), &[]).ended(2, &["no source named `Bad`"]);
        scratch.rtunnel(&["uninstall-plugin", "Bad"]).ended(2, &["no installed plugin"]);
    }
}

#[test]
fn plain_http_needs_the_hash() {
    let (scratch, web) = (Scratch::new(), Web::start(MODULE.clone()));
    let url = web.url("/bad.wasm?signature=hush");
    scratch.rtunnel(&["install-plugin", &url]).ended(2, &["--sha256"]);
    assert!(web.requests().is_empty());
    let pinned =
        |url: &str, hash: &str| scratch.rtunnel(&["install-plugin", url, "--sha256", hash]);
    let hash = sha256(&MODULE);
    pinned(&url, &sha256(b"other")).ended(2, &["SHA-256 is", &hash]);
    pinned(&web.url("/missing"), &hash).ended(2, &["404"]);
    assert!(!scratch.path("home").exists());
    pinned(&url, &hash).succeeded();
    let origin = format!("misbehaving 1.0.0 installed from {}", web.url("/bad.wasm"));
    assert_eq!(listed(&scratch, "Bad"), Some(origin));
}

#[test]
fn https_needs_a_trusted_certificate_all_the_way() {
    let (scratch, certificates) = (Scratch::new(), Certificates::new());
    let (web, plain) = (Web::tls(MODULE.clone(), &certificates, false), Web::start(MODULE.clone()));
    scratch.rtunnel(&["install-plugin", &web.url("/a")]).ended(2, &["certificate"]);
    let trusting = |path: &str| {
        let mut command = scratch.command(&["install-plugin", &web.url(path)]);
        scratch.execute(command.env("SSL_CERT_FILE", certificates.path("ca.pem")))
    };
    trusting(&format!("/302?{}", plain.url("/a"))).ended(2, &["https"]);
    assert!(plain.requests().is_empty() && !scratch.path("home").exists());
    trusting("/302?/a").succeeded();
    assert_serves(&scratch, "Bad", "misbehaving");
}

#[test]
fn installs_side_by_side_all_land() {
    let scratch = Scratch::new();
    scratch.write("a.wasm", &*MODULE);
    scratch.write("b.wasm", rival("FakeSource"));
    let start = |file| scratch.spawn(&mut scratch.command(&["install-plugin", "--force", file]));
    for running in ["a.wasm", "b.wasm", "a.wasm", "b.wasm"].map(start) {
        running.wait().succeeded();
    }
    assert_serves(&scratch, "Bad", "misbehaving");
    assert_serves(&scratch, "FakeSource", "rival");
    assert_eq!(files(&scratch.path("home")).len(), 3);
}

#[test]
fn several_sources_are_installed_all_or_none() {
    let scratch = Scratch::new();
    scratch.write("junk.wasm", "junk");
    scratch.write("rival.wasm", rival("Bad"));
    install(&scratch, &MODULE, &["junk.wasm"]).ended(2, &["junk.wasm"]);
    install(&scratch, &MODULE, &["rival.wasm"]).ended(2, &["--force"]);
    assert!(files(&scratch.path("home")).is_empty());
}

#[test]
fn a_name_that_is_taken_needs_force_and_goes_back_afterwards() {
    let scratch = Scratch::new();
    install(&scratch, &MODULE, &[]).succeeded();
    for (name, reason, owner) in [
        ("Bad", "belongs to misbehaving", "misbehaving"),
        ("FakeSource", "is bundled", "connector-fake"),
    ] {
        assert_refused(&scratch, &rival(name), &[reason, "--force"]);
        install(&scratch, &rival(name), &["--force"]).succeeded();
        assert_serves(&scratch, name, "rival");
        scratch.rtunnel(&["uninstall-plugin", "rival"]).succeeded();
        assert_serves(&scratch, name, owner);
    }
    let impostor = variant(&json!({ "name": "connector-redis", "plugin": "Other" }));
    assert_refused(&scratch, &impostor, &["name of a bundled component", "--force"]);
}

#[test]
fn an_upgrade_needs_force_only_if_it_declares_more() {
    let scratch = Scratch::new();
    install(&scratch, &harmless(), &[]).succeeded();
    assert_refused(&scratch, &MODULE, &["declares the capability redis", "--force"]);
    install(&scratch, &MODULE, &["--force"]).succeeded().prints(&["1.0.0 in place of 0.9.0"]);
    assert_refused(&scratch, &harmless(), &["1.0.0 is newer", "--force"]);
    let newer = variant(&json!({ "version": "1.1.0", "help": "\x1b[2Jhelp" }));
    install(&scratch, &newer, &[]).succeeded().prints(&["1.1.0 in place of 1.0.0"]);
    assert_eq!(
        files(&scratch.path("home/plugins")).into_values().collect::<Vec<_>>(),
        [sha256(&newer)]
    );
    scratch.rtunnel(&["plugins", "Bad"]).hides("\x1b").succeeded().prints(&[r"\u{1b}[2Jhelp"]);
}

#[test]
fn a_bundled_name_is_there_already_and_stays() {
    let scratch = Scratch::new();
    scratch.rtunnel(&["install-plugin", "connector-redis"]).succeeded().prints(&["is bundled"]);
    scratch.rtunnel(&["install-plugin", "connector-unheard-of"]).ended(2, &["no registry"]);
    scratch.rtunnel(&["uninstall-plugin", "Redis"]).ended(2, &["cannot be uninstalled"]);
    assert!(listed(&scratch, "Redis").unwrap().ends_with(" bundled"));
}

#[test]
fn a_tampered_file_is_refused_until_it_is_installed_again() {
    let scratch = Scratch::new();
    install(&scratch, &MODULE, &[]).succeeded();
    fs::write(files(&scratch.path("home/plugins")).pop_first().unwrap().0, harmless()).unwrap();
    scratch.run(&source_job(""), &[]).ended(2, &["no longer matches", "install it again"]);
    install(&scratch, &MODULE, &[]).succeeded();
    scratch.run(&source_job(""), &[]).succeeded();
}

#[test]
fn a_mapping_counts_only_when_it_is_named_and_then_it_wins() {
    let scratch = mapped(&harmless());
    fs::copy(scratch.path("mapping.toml"), scratch.path("plugin-mapping.toml")).unwrap();
    let job = source_job("act = panic");
    scratch.run(&job, &[]).ended(2, &["no source named `Bad`"]);
    scratch.run(&job, &[MAPPED]).ended(1, &["misbehaving 0.9.0"]);
    assert!(!scratch.path("home").exists());
    install(&scratch, &MODULE, &[]).succeeded();
    scratch.run(&job, &[]).ended(1, &["misbehaving 1.0.0"]);
    scratch.run(&job, &[MAPPED]).ended(1, &["misbehaving 0.9.0"]);
    scratch.rtunnel(&["plugins", MAPPED]).succeeded().prints(&["0.9.0", "mapped to"]);
}

#[test]
fn compiled_code_goes_to_the_users_cache_and_not_to_the_home() {
    let scratch = mapped(&MODULE);
    let mut command = scratch.command(&["install-plugin", "bad.wasm"]);
    scratch.execute(command.env("XDG_CACHE_HOME", scratch.path("cache"))).succeeded();
    assert!(!files(&scratch.path("cache/rtunnel")).is_empty());
    let stored = format!("home/plugins/misbehaving-{}.wasm", sha256(&MODULE));
    let expected = ["home/plugin-mapping.toml", &stored].map(|name| scratch.path(name));
    assert_eq!(files(&scratch.path("home")).into_keys().collect::<Vec<_>>(), expected);
}

#[test]
fn a_bundled_plugin_is_compiled_again_if_its_cached_code_is_damaged() {
    let scratch = Scratch::new();
    let run = |cache: &str| {
        let mut command = scratch.command(&["plugins", "Console"]);
        scratch.execute(command.env("XDG_CACHE_HOME", scratch.path(cache))).succeeded();
    };
    run("cache");
    let cached = || files(&scratch.path("cache/rtunnel/bundled"));
    let (path, hash) = cached().pop_first().expect("the code of Console");
    let code = fs::read(&path).unwrap();
    let modified = || fs::metadata(&path).unwrap().modified().unwrap();
    let written = modified();
    run("cache");
    assert_eq!(modified(), written);

    let mut flipped = code.clone();
    flipped[code.len() / 3] ^= 1;
    for damaged in [&flipped[..], &code[..code.len() / 2], &[]] {
        fs::write(&path, damaged).unwrap();
        run("cache");
        assert_eq!(cached()[&path], hash);
    }

    (0..6).for_each(|n| fs::write(path.with_file_name(format!("old-{n}")), "").unwrap());
    fs::remove_file(&path).unwrap();
    run("cache");
    assert!(cached().len() == 4 && cached().contains_key(&path));

    scratch.write("no-folder", "");
    run("no-folder");
}

#[test]
fn a_mapping_of_a_newer_format_is_neither_read_nor_overwritten() {
    let scratch = Scratch::new();
    scratch.write("home/plugin-mapping.toml", "version = 2\n[novelty]\n");
    let reasons = ["format version 2", "use a newer rtunnel"];
    scratch.rtunnel(&["plugins"]).ended(2, &reasons);
    assert_refused(&scratch, &MODULE, &reasons);
}
