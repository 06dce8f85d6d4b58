//! A real OCI registry on loopback, which wants a login.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{Process, Scratch, free_port, wait_until};

pub const PASSWORD: &str = "open-sesame";
/// That password under bcrypt.
const HTPASSWD: &str = "ada:$2y$04$I5bcTBnmqGbfwmpa6kJk4eqjKGFU5EAJ8LQRQuPGbx/dtj2VbxVt.";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

pub struct Registry {
    pub address: String,
    _process: Process,
    folder: Scratch,
}

fn credentials(password: &str) -> String {
    BASE64_STANDARD.encode(format!("ada:{password}"))
}

impl Registry {
    pub fn start() -> Self {
        Self::with("")
    }

    /// Takes further settings of its `http` section.
    pub fn with(http: &str) -> Self {
        let (folder, address) = (Scratch::new(), format!("127.0.0.1:{}", free_port()));
        folder.write("htpasswd", HTPASSWD);
        let configuration = format!(
            "version: 0.1\nstorage: {{filesystem: {{rootdirectory: {}}}}}\nhttp: {{addr: '{address}', {http}}}\n\
             auth: {{htpasswd: {{realm: test, path: htpasswd}}}}",
            folder.path("data").display()
        );
        folder.write("config.yml", configuration);
        let mut command = Command::new("docker-registry");
        command.args(["serve", "config.yml"]).current_dir(folder.path(""));
        let log = File::create(folder.path("log")).unwrap();
        let process = Process::spawn(command.stdout(log.try_clone().unwrap()).stderr(log));
        wait_until("the registry listens", || folder.read("log").contains("listening on"));
        Self { address, _process: process, folder }
    }

    pub fn reference(&self, name: &str) -> String {
        format!("oci://{}/team/{name}", self.address)
    }

    /// Writes what `docker login` would, into the folder `docker`.
    pub fn log_in(&self, scratch: &Scratch, password: &str) {
        let logins = json!({"auths": {&self.address: {"auth": credentials(password)}}});
        scratch.write("docker/config.json", logins.to_string());
    }

    /// The file in which it keeps the bytes with this hash.
    pub fn blob(&self, sha256: &str) -> PathBuf {
        self.folder
            .path(format!("data/docker/registry/v2/blobs/sha256/{}/{sha256}/data", &sha256[..2]))
    }

    pub fn read_blob(&self, digest: &str) -> serde_json::Value {
        serde_json::from_slice(&fs::read(self.blob(&digest["sha256:".len()..])).unwrap()).unwrap()
    }

    pub fn put_manifest(&self, name: &str, tag: &str, manifest: &str) {
        let request = ureq::put(format!("http://{}/v2/team/{name}/manifests/{tag}", self.address));
        let request = request.header("authorization", format!("Basic {}", credentials(PASSWORD)));
        request.content_type(MANIFEST).config().proxy(None).build().send(manifest).unwrap();
    }
}
