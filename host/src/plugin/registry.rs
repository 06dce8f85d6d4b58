//! Components in OCI registries, in the layout of the CNCF's "Wasm OCI artifact": one layer that
//! is the `.wasm` file, and a configuration that says so.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use futures_util::StreamExt;
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest, OciManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use semver::Version;
use serde_json::json;
use tokio::runtime::Handle;

use super::Component;
use super::component::MAX_COMPONENT_BYTES;
use super::fetch::{TOO_LARGE, sha256};
use crate::net::tls;

const SCHEME: &str = "oci://";
const LAYER: &str = "application/wasm";
const CONFIGURATION: &str = "application/vnd.wasm.config.v0+json";
const PATIENCE: Duration = Duration::from_secs(60);

/// The reference behind `oci://`, if the source has that scheme.
pub fn reference_in(source: &str) -> Option<&str> {
    let (scheme, reference) = source.split_at_checked(SCHEME.len())?;
    scheme.eq_ignore_ascii_case(SCHEME).then_some(reference)
}

/// One name in one registry, with Docker's login for that registry.
pub struct Repository<'a> {
    reference: Reference,
    client: Client,
    login: RegistryAuth,
    io: &'a Handle,
}

fn parse(text: &str) -> Result<Reference> {
    let form = "write it as oci://HOST[:PORT]/NAME:TAG or oci://HOST[:PORT]/NAME@sha256:HEX, with the name in lower case";
    let registry = text.split('/').next().unwrap_or_default();
    ensure!(
        !registry.contains('@'),
        "a login has no place in it; run `docker login` for the registry"
    );
    let reference: Reference = text.parse().map_err(|_| anyhow!("{form}"))?;
    // Docker would take a name without a host for one on Docker Hub.
    ensure!(reference.registry() == registry, "it names no registry; {form}");
    Ok(reference)
}

/// Only on loopback, where nothing can come between, and only if the registry there has no TLS.
fn speaks_plain_http(registry: &str) -> bool {
    let host = url::Url::parse(&format!("http://{registry}")).ok();
    let is_loopback = host.as_ref().and_then(url::Url::host_str).is_some_and(|host| {
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    });
    is_loopback && {
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = config.max_redirects(0).timeout_global(Some(PATIENCE)).build().new_agent();
        let answer = agent.get(format!("http://{registry}/v2/")).call();
        answer.is_ok_and(|response| response.status() != 400)
    }
}

fn docker_login(registry: &str) -> Result<RegistryAuth> {
    use CredentialRetrievalError::{ConfigNotFound, HelperFailure, NoCredentialConfigured};
    let has_file = docker_file_exists();
    match docker_credential::get_credential(registry) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(RegistryAuth::Basic(user, password))
        }
        Ok(DockerCredential::IdentityToken(_)) => bail!(
            "Docker's login for {registry} is an identity token, which rtunnel cannot use; run `docker login` with a password or an access token"
        ),
        Err(ConfigNotFound | NoCredentialConfigured) => Ok(RegistryAuth::Anonymous),
        Err(_) if !has_file => Ok(RegistryAuth::Anonymous),
        Err(HelperFailure { stdout, .. }) if stdout.contains("not found") => {
            Ok(RegistryAuth::Anonymous)
        }
        // What a helper has printed may be the secret.
        Err(HelperFailure { helper, .. }) => {
            bail!("Docker's credential helper {helper} has failed")
        }
        Err(error) => {
            bail!("cannot read the login for {registry} from Docker's config.json: {error}")
        }
    }
}

fn docker_file_exists() -> bool {
    let usual = || Some(dirs::home_dir()?.join(".docker"));
    let folder = std::env::var_os("DOCKER_CONFIG").map(Into::into).or_else(usual);
    folder.is_some_and(|folder| folder.join("config.json").exists())
}

impl<'a> Repository<'a> {
    /// Takes what [`reference_in`] gives.
    pub fn open(reference: &str, io: &'a Handle) -> Result<Self> {
        let reference = parse(reference)?;
        let registry = reference.resolve_registry();
        let mut config = ClientConfig {
            connect_timeout: Some(PATIENCE),
            read_timeout: Some(10 * PATIENCE),
            user_agent: concat!("rtunnel/", env!("CARGO_PKG_VERSION")),
            use_monolithic_push: true,
            ..ClientConfig::default()
        };
        if speaks_plain_http(registry) {
            config.protocol = ClientProtocol::HttpsExcept(vec![registry.into()]);
            // Any proxy of its own keeps the client from the environment's, which would see the login.
            config.http_proxy = Some(format!("http://{registry}"));
            config.no_proxy = Some("*,127.0.0.0/8".into());
        }
        _ = tls::provider().as_ref().clone().install_default();
        let client = Client::try_from(config).context("cannot set up TLS")?;
        Ok(Self { login: docker_login(registry)?, reference, client, io })
    }

    fn explain(&self, error: OciDistributionError) -> anyhow::Error {
        use OciDistributionError as Error;
        let registry = self.reference.registry();
        let has = |wanted: &[OciErrorCode]| match &error {
            Error::RegistryError { envelope, .. } => {
                envelope.errors.iter().any(|error| wanted.contains(&error.code))
            }
            _ => false,
        };
        let is_refused = has(&[OciErrorCode::Unauthorized, OciErrorCode::Denied])
            || matches!(
                error,
                Error::UnauthorizedError { .. }
                    | Error::AuthenticationFailure(_)
                    | Error::ServerError { code: 401 | 403, .. }
            );
        if is_refused {
            let what = match self.login {
                RegistryAuth::Anonymous => "wants a login",
                _ => "has refused the login, or allows it no access there",
            };
            anyhow!("the registry {what}; run `docker login {registry}`")
        } else if has(&[OciErrorCode::ManifestUnknown, OciErrorCode::NameUnknown]) {
            anyhow!("the registry has nothing of that name and tag or digest")
        } else if let Error::DigestError(error) = error {
            anyhow!("what the registry has sent does not match its digest: {error}")
        } else if let Error::RequestError(error) = error {
            let hint = format!("cannot reach {registry} (plain HTTP is used only on loopback)");
            anyhow::Error::from(error.without_url()).context(hint)
        } else {
            anyhow::Error::from(error).context("the registry has failed")
        }
    }

    fn ask<T>(&self, request: impl Future<Output = Result<T, OciDistributionError>>) -> Result<T> {
        self.io.block_on(request).map_err(|error| self.explain(error))
    }

    /// Gives the component, and the digest of its manifest. With `pinned`, the tag is passed over.
    pub fn pull(&self, pinned: Option<&str>) -> Result<(Vec<u8>, String)> {
        let pinned = pinned.map(|digest| self.reference.clone_with_digest(digest.into()));
        let reference = pinned.as_ref().unwrap_or(&self.reference);
        let (manifest, digest) = self.ask(self.client.pull_manifest(reference, &self.login))?;
        let layer = match &manifest {
            OciManifest::Image(image) if image.layers.len() == 1 => Some(&image.layers[0]),
            _ => None,
        };
        let layer = layer.filter(|layer| layer.media_type == LAYER).with_context(|| {
            format!("it is no WebAssembly artifact, which has one layer of the type {LAYER}")
        })?;
        ensure!(layer.size.unsigned_abs() <= MAX_COMPONENT_BYTES, TOO_LARGE);
        let (mut stream, mut bytes) =
            (self.ask(self.client.pull_blob_stream(reference, layer))?, Vec::new());
        // An error may be that of the wrong digest, which is checked below in any case.
        while bytes.len() as i64 <= layer.size
            && let Some(Ok(chunk)) = self.io.block_on(stream.next())
        {
            bytes.extend(chunk);
        }
        let (length, size) = (bytes.len(), layer.size);
        ensure!(
            length as i64 >= size,
            "the download broke off after {length} of {size} bytes; try again"
        );
        ensure!(
            layer.digest == format!("sha256:{}", sha256(&bytes)),
            "what the registry has sent does not match its digest {}",
            layer.digest
        );
        Ok((bytes, digest))
    }

    /// Gives the digest of the manifest.
    pub fn push(&self, bytes: Vec<u8>, component: &Component) -> Result<String> {
        ensure!(self.reference.digest().is_none(), "give it a tag; the registry makes the digest");
        let is_module = bytes.starts_with(b"\0asm\x01\0\0\0");
        let layers = [ImageLayer::new(bytes, LAYER.into(), None)];
        let mut configuration = json!({
            "created": format!("{:.0}", jiff::Timestamp::now()),
            "architecture": "wasm",
            "os": if is_module { "wasip1" } else { "wasip2" },
            "layerDigests": [layers[0].sha256_digest()],
        });
        if !is_module {
            let (imports, exports) = component.interfaces();
            configuration["component"] = json!({"imports": imports, "exports": exports});
        }
        let configuration = Config::new(configuration.to_string(), CONFIGURATION.into(), None);
        let description = &component.description;
        let annotations = [("title", &description.name), ("version", &description.version)]
            .map(|(key, value)| (format!("org.opencontainers.image.{key}"), value.clone()));
        let mut manifest =
            OciImageManifest::build(&layers, &configuration, Some(annotations.into()));
        manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.into());
        let (client, reference, login) = (&self.client, &self.reference, &self.login);
        self.ask(client.push(reference, &layers, configuration, login, Some(manifest)))?;
        self.ask(client.fetch_manifest_digest(reference, login))
    }

    /// The source with the highest tag, if its own is a version. Any other tag may itself have moved.
    pub fn newest(&self) -> Result<String> {
        let version = |tag: &str| Version::parse(tag.strip_prefix('v').unwrap_or(tag)).ok();
        let (reference, mut newest) = (&self.reference, self.reference.tag().map(String::from));
        let mut last: Option<String> = None;
        while newest.as_deref().and_then(version).is_some() {
            let page =
                self.ask(self.client.list_tags(reference, &self.login, None, last.as_deref()))?;
            let releases =
                page.tags.iter().filter(|tag| version(tag).is_some_and(|it| it.pre.is_empty()));
            newest = releases.cloned().chain(newest).max_by_key(|tag| version(tag));
            // Some registries give all the tags again, whatever page is asked for.
            match page.tags.into_iter().max() {
                next if next > last => last = next,
                _ => break,
            }
        }
        Ok(match newest {
            Some(tag) => {
                format!("{SCHEME}{}/{}:{tag}", reference.registry(), reference.repository())
            }
            None => format!("{SCHEME}{reference}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_names_its_registry_and_no_login() {
        assert_eq!(reference_in("OCI://a.b/c").map(parse).unwrap().unwrap().tag(), Some("latest"));
        assert!(parse("localhost:5000/team/name:1.0.0").is_ok());
        for refused in ["team/name:1", "u:secret@a.b/c", "a.b/Upper", "a.b/c@sha256:12", ""] {
            assert!(!parse(refused).unwrap_err().to_string().contains("secret"), "{refused}");
        }
    }

    #[test]
    fn another_host_is_never_asked_in_plain_http() {
        assert!(
            !speaks_plain_http("registry.invalid") && !speaks_plain_http("localhost.invalid:80")
        );
    }
}
