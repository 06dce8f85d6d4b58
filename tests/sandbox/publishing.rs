//! From an author's folder, through a real registry, to a team's machines.

use std::fs;

use serde_json::{Value, json};

use super::install::{files, install, sha256};
use super::{MODULE, as_component, harmless, variant};
use crate::support::certificates::Certificates;
use crate::support::registry::{PASSWORD, Registry};
use crate::support::web::Forbidden;
use crate::support::{Outcome, Scratch, guest};

fn logged_in(registry: &Registry) -> Scratch {
    let scratch = Scratch::new();
    registry.log_in(&scratch, PASSWORD);
    scratch
}

/// Gives the manifest's digest.
#[track_caller]
fn publish(scratch: &Scratch, module: &[u8], target: &str) -> String {
    scratch.write("published.wasm", module);
    let outcome = scratch.rtunnel(&["publish-plugin", "published.wasm", target]);
    outcome.succeeded().stdout.split_whitespace().last().unwrap().into()
}

fn version(number: &str) -> Vec<u8> {
    variant(&json!({"version": number, "capabilities": []}))
}

fn restore(scratch: &Scratch, from: &Scratch, flags: &[&str]) -> Outcome {
    scratch.write("team.toml", from.read("home/plugin-mapping.toml"));
    scratch.rtunnel(&[&["install-plugin", "--from", "team.toml"], flags].concat())
}

#[test]
fn a_plugin_is_made_tested_published_inspected_installed_restored_and_run() {
    let registry = Registry::start();
    let (author, second, reference) =
        (logged_in(&registry), logged_in(&registry), registry.reference("squares:1"));
    author.rtunnel(&["new-plugin", "squares", "--role", "source"]).succeeded();
    let module = guest::build(&author.path("squares"), "squares");
    let tested = author.rtunnel(&["test-plugin", module.to_str().unwrap()]);
    tested.succeeded().prints(&["ok      resuming", "All checks have passed"]);
    let (bytes, hash) = (fs::read(&module).unwrap(), sha256(&fs::read(&module).unwrap()));
    let digest = publish(&author, &bytes, &reference);

    let inspected = author.rtunnel(&["plugins", &reference]);
    inspected.succeeded().prints(&[
        "source Squares",
        "Capabilities: none",
        "count: ",
        &hash,
        &digest,
    ]);
    assert_eq!(files(&author.path("home")).len(), 0);
    author.rtunnel(&["install-plugin", &reference]).succeeded().hides(PASSWORD);
    assert!(author.read("home/plugin-mapping.toml").contains(&format!("digest = \"{digest}\"")));

    // The tag moves on, and the pin must hold.
    publish(&author, &harmless(), &reference);
    restore(&second, &author, &[]).succeeded();
    assert_eq!(second.read("home/plugin-mapping.toml"), author.read("home/plugin-mapping.toml"));
    let outcome = second.run(&author.read("squares/job.conf"), &["--report", "report.json"]);
    assert_eq!(outcome.succeeded().rows()[4], "5, 25");
    let report: Value = second.read("report.json").parse().unwrap();
    assert_eq!(report["stages"][0]["sha256"], json!(hash));
    assert_eq!(report["stages"][1]["sha256"].as_str().unwrap().len(), 64);
    restore(&second, &author, &["--upgrade"]).ended(2, &["now holds another component"]);
}

#[test]
fn an_artifact_has_the_standard_layout_and_a_damaged_or_foreign_one_changes_nothing() {
    let (registry, component) = (Registry::start(), as_component(&MODULE));
    let (scratch, reference) = (logged_in(&registry), registry.reference("bad:1"));
    let (digest, hash) = (publish(&scratch, &component, &reference), sha256(&component));
    let manifest = registry.read_blob(&digest);
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(manifest["layers"][0]["mediaType"], "application/wasm");
    let configuration = registry.read_blob(manifest["config"]["digest"].as_str().unwrap());
    assert_eq!([&configuration["architecture"], &configuration["os"]], ["wasm", "wasip2"]);
    assert_eq!(configuration["layerDigests"], json!([format!("sha256:{hash}")]));
    assert!(configuration["component"]["exports"].to_string().contains("rtunnel:plugin/sink"));

    install(&scratch, &harmless(), &[]).succeeded();
    let before = files(&scratch.path("home"));
    let refused = |source: &str, said: &str| {
        scratch
            .rtunnel(&["install-plugin", "--force", source])
            .ended(2, &[said])
            .hides(PASSWORD)
            .hides("wrong-word");
        assert_eq!(files(&scratch.path("home")), before);
    };
    refused(&registry.reference("bad:2"), "has nothing of that name");
    refused(
        &registry.reference(&format!("bad@sha256:{}", "0".repeat(64))),
        "has nothing of that name",
    );
    refused(&reference.replace("//", &format!("//ada:{PASSWORD}@")), "docker login");
    refused("oci://team/bad:1", "names no registry");
    let image =
        manifest.to_string().replace("application/wasm", "application/vnd.oci.image.layer.v1.tar");
    registry.put_manifest("bad", "image", &image);
    refused(&registry.reference("bad:image"), "is no WebAssembly artifact");
    let mut posing = manifest.clone();
    posing["layers"][0] = manifest["config"].clone();
    posing["layers"][0]["mediaType"] = "application/wasm".into();
    registry.put_manifest("bad", "posing", &posing.to_string());
    refused(&registry.reference("bad:posing"), "not a WebAssembly file");
    fs::write(registry.blob(&hash), &component[..1000]).unwrap();
    refused(&reference, "broke off after 1000");
    fs::write(registry.blob(&hash), [&component[1..], &[0]].concat()).unwrap();
    refused(&reference, "does not match its digest");
    registry.log_in(&scratch, "wrong-word");
    refused(&reference, "has refused the login");
    scratch
        .rtunnel(&["publish-plugin", "published.wasm", &reference])
        .ended(1, &["has refused the login"]);
    fs::remove_dir_all(scratch.path("docker")).unwrap();
    refused(&reference, &format!("wants a login; run `docker login {}`", registry.address));
    scratch
        .rtunnel(&["publish-plugin", "home/plugin-mapping.toml", &reference])
        .ended(2, &["not a WebAssembly"]);
}

#[test]
fn a_registry_on_loopback_may_have_tls_and_is_never_reached_through_a_proxy() {
    let (certificates, proxy) = (Certificates::new(), Forbidden::new());
    let [certificate, key] = ["server.pem", "server.key"].map(|name| certificates.path(name));
    let secure = Registry::with(&format!("tls: {{certificate: {certificate}, key: {key}}}"));
    for (registry, variable, value) in [
        (secure, "SSL_CERT_FILE", certificates.path("ca.pem")),
        (Registry::start(), "HTTP_PROXY", format!("http://{}", proxy.address())),
    ] {
        let scratch = logged_in(&registry);
        scratch.write("new.wasm", harmless());
        let mut command =
            scratch.command(&["publish-plugin", "new.wasm", &registry.reference("bad:1")]);
        command
            .env_remove("NO_PROXY")
            .env_remove("no_proxy")
            .env_remove("HTTPS_PROXY")
            .env_remove("https_proxy");
        scratch.execute(command.env(variable, value)).succeeded();
    }
    proxy.assert_untouched();
}

#[test]
fn an_upgrade_takes_the_highest_version_and_a_restore_goes_back() {
    let registry = Registry::start();
    let (first, second) = (logged_in(&registry), logged_in(&registry));
    for number in ["1.2.0", "1.10.0", "2.0.0-rc1"] {
        publish(&first, &version(number), &registry.reference(&format!("bad:{number}")));
    }
    first.rtunnel(&["install-plugin", &registry.reference("bad:1.2.0")]).succeeded();
    restore(&second, &first, &["--upgrade"]).succeeded().prints(&[" 1.10.0 "]);
    second.rtunnel(&["install-plugin", "--upgrade"]).succeeded().prints(&["1.10.0 is up to date"]);
    restore(&second, &first, &[]).succeeded().prints(&["1.2.0 in place of 1.10.0"]);

    publish(&first, &variant(&json!({"version": "3.0.0"})), &registry.reference("bad:3.0.0"));
    second
        .rtunnel(&["install-plugin", "--upgrade"])
        .ended(2, &["declares the capability", "--force"]);
    restore(&Scratch::new(), &first, &[]).ended(2, &["wants a login"]);
    restore(&logged_in(&registry), &first, &["--upgrade"]).ended(2, &["declares the capability"]);
    second.rtunnel(&["install-plugin", "--upgrade", "other"]).ended(2, &["no installed component"]);
}

#[test]
fn a_restore_takes_a_name_only_by_force_and_a_changed_file_never() {
    let (first, second) = (Scratch::new(), Scratch::new());
    install(&first, &harmless(), &[]).succeeded();
    install(&second, &variant(&json!({"name": "rival"})), &[]).succeeded();
    let before = files(&second.path("home"));
    restore(&second, &first, &[]).ended(2, &["belongs to rival", "--force"]);
    first.write("new.wasm", version("0.9.1"));
    restore(&second, &first, &["--force"]).ended(2, &["new.wasm", "its SHA-256 is"]);
    assert_eq!(files(&second.path("home")), before);
    // The stored file lies beside this one.
    let mapping = first.path("home/plugin-mapping.toml");
    second.rtunnel(&["install-plugin", "--force", "--from", mapping.to_str().unwrap()]).succeeded();
    second.rtunnel(&["plugins", "Bad"]).succeeded().hides("rival");
    second.write("loose.toml", "[sink]\nBad = 'bad.wasm'");
    second.rtunnel(&["install-plugin", "--from", "loose.toml"]).ended(2, &["has no hash"]);
}

#[test]
fn seatunnels_list_of_connectors_is_taken() {
    let scratch = Scratch::new();
    scratch.write("config/own.wasm", harmless());
    let list = "\u{feff}# Ours\r\n--connectors-v2--\r\nconnector-redis\r\nconnector-cdc-mysql\r\n\r\nconnector-kafka\r\nown.wasm\r\n--end--";
    scratch.write("config/plugin_config", list);
    let outcome = scratch.rtunnel(&["install-plugin", "--from", "config/plugin_config"]);
    outcome
        .ended(0, &["no plugins for connector-kafka;"])
        .prints(&["connector-jdbc is bundled", "Installed"]);
    scratch.rtunnel(&["plugins", "config/own.wasm"]).succeeded().prints(&["sink Bad"]);
}
