//! What a plugin mapping has gained.

use super::*;

/// `install-plugin` wrote it, for a plugin from a registry on loopback. The stored copy spares the way there.
#[test]
fn a_mapping_with_a_digest_serves_its_plugin_and_is_restored_with_it() {
    let (first, second) = (Scratch::new(), Scratch::new());
    let hash = "0dac9c394892fadfb1cdab4ddb117992fe39ba8cf3c507dd952115637025560c";
    let digest = "sha256:ae7b9a62231f70322184575270e9a13dcf3823f4334932916dfc37b1d8805c49";
    let mapping = first.write("home/plugin-mapping.toml", include_str!("plugin-mapping.toml"));
    let stored = format!("home/plugins/example-access-log-{hash}.wasm");
    first.write(&stored, include_bytes!("../access-log-1.0.0.wasm"));
    second.rtunnel(&["install-plugin", "--from", mapping.to_str().unwrap()]).succeeded();
    assert!(second.read("home/plugin-mapping.toml").contains(digest));
    let job = fs::read_to_string(repository("examples/plugins/rust/job.conf")).unwrap();
    first.run(&job, &[]).succeeded().prints(&["POST, /pay, 502, 87"]);
}
