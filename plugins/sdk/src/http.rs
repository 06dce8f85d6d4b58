//! A blocking HTTP client, for plugins that declare [`Capability::Http`](crate::Capability::Http).
//!
//! It reaches the origins in the block's `url` and `sandbox.http`. The host does TLS, with the
//! block's `tls_ca`, `tls_cert` and `tls_key`. Faults never show a URL's login or query.
//!
//! ```no_run
//! # use rtunnel_sdk::{Result, http::Request};
//! # fn fetch(url: &str) -> Result<String> {
//! Request::get(url).header("accept", "text/csv").send()?.error_for_status()?.text(1 << 20)
//! # }
//! ```

mod exchange;
mod response;
mod url;

use std::time::Duration;

pub use self::response::{Body, Response};
use self::url::Url;
use crate::{Result, fault};

const MAX_REDIRECTS: usize = 10;

/// The only headers that follow a redirect to another origin: any other might hold a credential.
const PUBLIC_HEADERS: [&str; 7] = [
    "accept",
    "accept-encoding",
    "accept-language",
    "content-encoding",
    "content-type",
    "range",
    "user-agent",
];

#[derive(Clone)]
#[must_use = "nothing happens before `send`"]
pub struct Request {
    method: String,
    url: String,
    /// Names are in lower case.
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    connect_timeout: Duration,
    read_timeout: Duration,
}

impl Request {
    /// A login in the URL is sent as Basic authorization.
    pub fn new(method: &str, url: &str) -> Self {
        Self {
            method: method.to_ascii_uppercase(),
            url: url.into(),
            headers: Vec::new(),
            body: Vec::new(),
            connect_timeout: Duration::from_secs(30),
            read_timeout: Duration::from_secs(60),
        }
    }

    pub fn get(url: &str) -> Self {
        Self::new("GET", url)
    }

    pub fn post(url: &str) -> Self {
        Self::new("POST", url)
    }

    /// Adds a header. `host` and `content-length` are set for you.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }

    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self
    }

    /// 30 seconds unless set.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = timeout;
        self
    }

    /// Bounds the time from connecting until the response begins, and each later silence.
    /// 60 seconds unless set.
    pub fn read_timeout(mut self, timeout: Duration) -> Self {
        self.read_timeout = timeout;
        self
    }

    /// Follows up to 10 redirects, each of which must be granted. Any status is a response;
    /// see [`Response::error_for_status`].
    pub fn send(mut self) -> Result<Response> {
        let mut url = Url::parse(&self.url)?;
        if self.headers.iter().all(|(name, _)| name != "authorization") {
            self.headers.extend(url.authorization().map(|value| ("authorization".into(), value)));
        }
        for _ in 0..=MAX_REDIRECTS {
            let response = exchange::send(&self, &url)?;
            let (301..=303 | 307 | 308, Some(location)) =
                (response.status, response.header("location"))
            else {
                return Ok(response);
            };
            let next = url
                .join(location)
                .map_err(|fault| fault.context(format_args!("the redirect from {url}")))?;
            self.redirect(response.status, next.origin() == url.origin());
            url = next;
        }
        Err(fault!("{url}: more than {MAX_REDIRECTS} redirects"))
    }

    fn redirect(&mut self, status: u16, same_origin: bool) {
        if status == 303 && self.method != "HEAD" || status < 303 && self.method == "POST" {
            (self.method, self.body) = ("GET".into(), Vec::new());
            self.headers.retain(|(name, _)| !name.starts_with("content-"));
        }
        self.headers.retain(|(name, _)| same_origin || PUBLIC_HEADERS.contains(&name.as_str()));
    }
}
