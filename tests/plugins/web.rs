//! A small web server on loopback, and a listener that nothing may reach.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use crate::support::certificates::Certificates;

/// Nobody accepts on it, so a connection would still be in its backlog.
pub struct Forbidden(TcpListener);

impl Forbidden {
    pub fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    pub fn address(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }

    #[track_caller]
    pub fn assert_untouched(&self) {
        self.0.set_nonblocking(true).unwrap();
        assert_eq!(self.0.accept().unwrap_err().kind(), io::ErrorKind::WouldBlock);
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    /// The request line and the headers.
    pub head: String,
    pub body: Vec<u8>,
}

/// Answers by path: `/307?URL` and the like redirect, `/loop`, `/silent`, `/stall`, `/cut`,
/// `/missing` and `/busy` do as they say, and any other gets the content.
pub struct Web {
    pub address: SocketAddr,
    scheme: &'static str,
    site: Arc<Site>,
}

struct Site {
    content: Vec<u8>,
    requests: Mutex<Vec<Request>>,
    closed: AtomicBool,
}

impl Web {
    pub fn start(content: impl Into<Vec<u8>>) -> Self {
        Self::serve(content.into(), None)
    }

    /// With `mutual`, it demands a client certificate.
    pub fn tls(content: impl Into<Vec<u8>>, files: &Certificates, mutual: bool) -> Self {
        let certificate = |name| CertificateDer::from_pem_file(files.path(name)).unwrap();
        #[allow(deprecated, reason = "ring is the provider that the host is built with")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut roots = RootCertStore::empty();
        roots.add(certificate("ca.pem")).unwrap();
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        let clients = if mutual { clients } else { clients.allow_unauthenticated() };
        let key = PrivateKeyDer::from_pem_file(files.path("server.key")).unwrap();
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(clients.build().unwrap())
            .with_single_cert(vec![certificate("server.pem")], key);
        Self::serve(content.into(), Some(Arc::new(config.unwrap())))
    }

    fn serve(content: Vec<u8>, tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Arc::new(Site { content, requests: Mutex::default(), closed: false.into() });
        let scheme = if tls.is_some() { "https" } else { "http" };
        let web = Self { address: listener.local_addr().unwrap(), scheme, site: site.clone() };
        std::thread::spawn(move || {
            let open = |_: &TcpStream| !site.closed.load(Ordering::SeqCst);
            for stream in listener.incoming().map(Result::unwrap).take_while(open) {
                let (site, tls) = (site.clone(), tls.clone());
                // Some clients are meant to fail, so an error just ends the connection.
                std::thread::spawn(move || match tls.map(ServerConnection::new) {
                    Some(session) => site.answer(StreamOwned::new(session.unwrap(), stream)),
                    None => site.answer(stream),
                });
            }
        });
        web
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}://{}{path}", self.scheme, self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.site.requests.lock().unwrap().clone()
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        self.site.closed.store(true, Ordering::SeqCst);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
    }
}

impl Site {
    fn answer(&self, stream: impl Read + Write) -> io::Result<()> {
        let (mut reader, mut head) = (BufReader::new(stream), String::new());
        while reader.read_line(&mut head)? > "\r\n".len() {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body)?;
        self.requests.lock().unwrap().push(Request { head: head.clone(), body });

        let target = head.split(' ').nth(1).unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let (status, location) = match path {
            "/302" | "/303" | "/307" => (&path[1..], query),
            "/loop" => ("302", path),
            "/missing" => ("404", ""),
            "/busy" => ("503", ""),
            _ => ("200", ""),
        };
        let length = self.content.len() + usize::from(matches!(path, "/cut" | "/stall"));
        if path != "/silent" {
            let head = format!(
                "HTTP/1.1 {status} X\r\nLocation: {location}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
            );
            reader.get_mut().write_all(&[head.as_bytes(), &self.content].concat())?;
            reader.get_mut().flush()?;
        }
        if matches!(path, "/silent" | "/stall") {
            io::copy(&mut reader, &mut io::sink())?;
        }
        Ok(())
    }
}

/// The options by which a block trusts the authority and shows the client's certificate.
pub fn mutual_tls(files: &Certificates) -> String {
    let [ca, cert, key] = ["ca.pem", "client.pem", "client.key"].map(|name| files.path(name));
    format!("tls_ca = {ca:?}, tls_cert = {cert:?}, tls_key = {key:?}")
}
