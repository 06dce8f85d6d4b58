//! Gets a component's bytes from a file, a URL or a registry.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use tokio::runtime::Handle;
use ureq::ProxyProtocol;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use url::Url;

use super::component::MAX_COMPONENT_BYTES;
use super::registry::{Repository, reference_in};
use crate::net::{Address, Proxy, tls};

pub const TOO_LARGE: &str = "it is larger than the limit of 256 MB";
const MAX_REDIRECTS: usize = 10;

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// What a component must be, as far as that is known.
#[derive(Clone, Copy, Default)]
pub struct Pin<'a> {
    pub sha256: Option<&'a str>,
    /// Of its manifest in a registry.
    pub digest: Option<&'a str>,
}

pub struct Fetched {
    pub bytes: Vec<u8>,
    pub digest: Option<String>,
}

pub fn fetch(source: &str, pin: Pin, io: &Handle) -> Result<Fetched> {
    let scheme = source.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    let (bytes, digest) = match (reference_in(source), scheme.as_deref()) {
        (Some(reference), _) => {
            let (bytes, digest) = Repository::open(reference, io)?.pull(pin.digest)?;
            (bytes, Some(digest))
        }
        (_, None) => (read_file(Path::new(source))?, None),
        (_, Some("http")) if pin.sha256.is_none() => bail!(
            "plain http can be tampered with; pass --sha256 with the file's hash, or use https"
        ),
        (_, Some("http" | "https")) => (download(source, pin.sha256.is_none())?, None),
        (_, Some(other)) => bail!(
            "the scheme {other}:// is not supported; give a file, an http(s) URL or oci://HOST/NAME:TAG"
        ),
    };
    if let Some(pinned) = pin.sha256 {
        let actual = sha256(&bytes);
        ensure!(
            actual.eq_ignore_ascii_case(pinned),
            "its SHA-256 is {actual}, not the {pinned} that is asked for"
        );
    }
    Ok(Fetched { bytes, digest })
}

pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    let file =
        std::fs::File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    ensure!(file.metadata()?.len() <= MAX_COMPONENT_BYTES, TOO_LARGE);
    read_bounded(file)
}

fn read_bounded(reader: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_COMPONENT_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_COMPONENT_BYTES, TOO_LARGE);
    Ok(bytes)
}

/// `https_only` also holds for redirects.
fn download(url: &str, https_only: bool) -> Result<Vec<u8>> {
    let authorities = rustls_native_certs::load_native_certs().certs;
    let roots: Vec<Certificate> =
        authorities.iter().map(|authority| Certificate::from_der(authority).to_owned()).collect();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::new_with_certs(&roots))
        .unversioned_rustls_crypto_provider(tls::provider())
        .build();
    let mut url = Url::parse(url).context("the URL is malformed")?;
    // ureq would follow redirects itself, but with the first server's proxy.
    for _ in 0..=MAX_REDIRECTS {
        let config = ureq::Agent::config_builder()
            .tls_config(tls.clone())
            .https_only(https_only)
            .proxy(proxy_for(&url)?)
            .max_redirects(0)
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_recv_response(Some(Duration::from_secs(60)))
            .timeout_global(Some(Duration::from_secs(1800)));
        let response = config.build().new_agent().get(url.as_str()).call();
        let response = response.context("the download failed")?;
        if !response.status().is_redirection() {
            let body = response.into_body();
            ensure!(body.content_length().unwrap_or(0) <= MAX_COMPONENT_BYTES, TOO_LARGE);
            return read_bounded(body.into_reader()).context("the download failed");
        }
        let location = response.headers().get("location");
        let next = location.and_then(|location| url.join(location.to_str().ok()?).ok());
        url = next.context("the download failed: a redirect names no URL")?;
    }
    bail!("the download failed: more than {MAX_REDIRECTS} redirects")
}

/// By the rules that hold for a job's requests, which are not ureq's.
fn proxy_for(url: &Url) -> Result<Option<ureq::Proxy>> {
    let (host, port) = (url.host_str(), url.port_or_known_default());
    let server = Address::new(host.unwrap_or_default(), port.unwrap_or_default());
    let Some(proxy) = Proxy::for_server(url.scheme() == "https", &server)
        .map_err(|fault| anyhow::Error::msg(fault.message))?
    else {
        return Ok(None);
    };
    let Address { host, port } = &proxy.address;
    let host = if host.contains(':') { format!("[{host}]") } else { host.clone() };
    let protocol = if proxy.tls { ProxyProtocol::Https } else { ProxyProtocol::Http };
    let mut builder = ureq::Proxy::builder(protocol).host(&host).port(*port);
    if let Some(user) = &proxy.login.user {
        builder = builder.username(user).password(proxy.login.password.as_deref().unwrap_or(""));
    }
    builder.build().map(Some).with_context(|| format!("cannot use {proxy}"))
}
