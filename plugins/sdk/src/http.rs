//! A blocking HTTP client, for plugins that declare [`Capability::Http`](crate::Capability::Http).
//!
//! It reaches the origins in the block's `url` and `sandbox.http`. The host does TLS, with the
//! block's `tls_ca`, `tls_cert` and `tls_key`, and goes through the environment's proxy. Faults
//! never show a URL's login or query.
//!
//! ```no_run
//! # use rtunnel_sdk::{Result, http::Request};
//! # fn fetch(url: &str) -> Result<String> {
//! Request::get(url).header("accept", "text/csv").send()?.error_for_status()?.text(1 << 20)
//! # }
//! ```

#[cfg_attr(not(target_arch = "wasm32"), path = "http/native.rs")]
mod exchange;
mod link;
mod response;
mod url;

use std::task::Poll;
use std::time::Duration;

use self::exchange::Exchange;
pub use self::response::{Body, Response};
use self::url::Url;
use crate::{Result, fault};

const MAX_REDIRECTS: usize = 10;

/// The only headers that go on to another origin: any other might hold a credential.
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
    followed: &'static [u16],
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
            followed: &[301, 302, 303, 307, 308],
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

    /// The statuses that are followed as redirects: 301, 302, 303, 307 and 308 unless set.
    /// The first three turn a POST into a GET without its body.
    pub fn follow(mut self, statuses: &'static [u16]) -> Self {
        self.followed = statuses;
        self
    }

    /// The same request for a URL that a server has named, as in [`Response::link`]. Credentials go
    /// along only within the origin. So does a body, which may hold them too.
    pub fn moved_to(mut self, url: &str) -> Result<Self> {
        let (old, new) = (Url::parse(&self.url)?, Url::parse(url)?);
        self.add_login(&old);
        if new.origin() != old.origin() {
            if !self.body.is_empty() {
                return Err(fault!(
                    "the body for {old} is not sent to another origin, as {new} is"
                ));
            }
            self.drop_credentials();
        }
        self.url = url.into();
        Ok(self)
    }

    /// The method and the URL without its login and query, for messages. Sends nothing, so it
    /// also serves to check a URL at planning.
    pub fn subject(&self) -> Result<String> {
        Ok(format!("{} {}", self.method, Url::parse(&self.url)?))
    }

    /// Follows up to 10 redirects, each of which must be granted. Any status is a response;
    /// see [`Response::error_for_status`].
    pub fn send(self) -> Result<Response> {
        let mut sent = self.start()?;
        loop {
            if let Poll::Ready(response) = sent.poll(Duration::from_secs(3600))? {
                return Ok(response);
            }
        }
    }

    /// As [`send`](Self::send), without waiting for the response. A reader that polls for it can
    /// return in between, and so holds up no barrier or signal.
    pub fn start(mut self) -> Result<Sent> {
        let url = Url::parse(&self.url)?;
        self.add_login(&url);
        Ok(Sent { exchange: Exchange::start(&self, &url)?, request: self, url, redirects: 0 })
    }

    fn add_login(&mut self, url: &Url) {
        if self.headers.iter().all(|(name, _)| name != "authorization") {
            self.headers.extend(url.authorization().map(|value| ("authorization".into(), value)));
        }
    }

    fn drop_credentials(&mut self) {
        self.headers.retain(|(name, _)| PUBLIC_HEADERS.contains(&name.as_str()));
    }

    fn redirect(&mut self, status: u16, same_origin: bool) {
        if status == 303 && self.method != "HEAD" || status < 303 && self.method == "POST" {
            (self.method, self.body) = ("GET".into(), Vec::new());
            self.headers.retain(|(name, _)| !name.starts_with("content-"));
        }
        if !same_origin {
            self.drop_credentials();
        }
    }
}

/// A request that awaits its response. Dropping it closes the connection.
pub struct Sent {
    request: Request,
    url: Url,
    exchange: Exchange,
    redirects: usize,
}

impl Sent {
    /// Waits for the response, for no longer than `patience`. Call it until it is ready or fails.
    pub fn poll(&mut self, patience: Duration) -> Result<Poll<Response>> {
        let Self { request, url, exchange, redirects } = self;
        let Poll::Ready(response) = exchange.poll(url, patience)? else { return Ok(Poll::Pending) };
        let is_followed = request.followed.contains(&response.status);
        let Some(location) = response.header("location").filter(|_| is_followed) else {
            return Ok(Poll::Ready(response));
        };
        *redirects += 1;
        if *redirects > MAX_REDIRECTS {
            return Err(fault!("{url}: more than {MAX_REDIRECTS} redirects"));
        }
        let next = url
            .join(location)
            .map_err(|fault| fault.context(format_args!("the redirect from {url}")))?;
        request.redirect(response.status, next.origin() == url.origin());
        (*exchange, *url) = (Exchange::start(request, &next)?, next);
        Ok(Poll::Pending)
    }
}
