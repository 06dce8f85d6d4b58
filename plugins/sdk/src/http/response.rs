//! A response, whose body arrives as it is read.

use std::io;
use std::task::Poll;
use std::time::Duration;

use super::exchange::Stream;
use super::{Url, link};
use crate::{Result, fault};

const CHUNK_BYTES: usize = 1 << 20;

#[non_exhaustive]
pub struct Response {
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Body,
    /// Where it came from, after any redirects.
    url: Url,
}

/// Reads through `std::io`. Each call crosses to the host, so add a `BufReader`.
/// A body that is cut short is an error, never an early end.
pub struct Body {
    stream: Stream,
    /// The method and URL, for messages.
    subject: String,
}

impl Response {
    pub(super) fn new(
        status: u16,
        headers: Vec<(String, String)>,
        stream: Stream,
        url: &Url,
        subject: String,
    ) -> Self {
        Self { status, headers, body: Body { stream, subject }, url: url.clone() }
    }

    /// The first header of that name, in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// The whole URL that a `Link` header gives for a relation such as `next`. It may hold
    /// credentials, so keep it out of messages.
    pub fn link(&self, relation: &str) -> Result<Option<String>> {
        let mut headers = self.headers.iter().filter(|(name, _)| name == "link");
        let Some(target) = headers.find_map(|(_, value)| link::find(value, relation)) else {
            return Ok(None);
        };
        match self.url.join(target) {
            Ok(url) => Ok(Some(url.as_str().into())),
            Err(fault) => Err(fault.context(format_args!("the `Link` header of {}", self.url))),
        }
    }

    /// Fails unless the status is 2xx. 408, 429, 502, 503 and 504 are transient.
    pub fn error_for_status(self) -> Result<Self> {
        let fault = || fault!("{}: the server answered {}", self.body.subject, self.status);
        match self.status {
            200..=299 => Ok(self),
            408 | 429 | 502..=504 => Err(fault().transient()),
            _ => Err(fault()),
        }
    }

    /// The rest of the body, or a fault if that is more than `limit` bytes.
    pub fn bytes(mut self, limit: usize) -> Result<Vec<u8>> {
        self.body.rest(limit)
    }

    /// As [`bytes`](Self::bytes), for a body that must be UTF-8.
    pub fn text(mut self, limit: usize) -> Result<String> {
        String::from_utf8(self.body.rest(limit)?)
            .map_err(|error| fault!("{}: the response is not UTF-8: {error}", self.body.subject))
    }
}

impl Body {
    /// The next bytes, and none at the end. Waits for them no longer than `patience`.
    pub fn poll(&mut self, patience: Duration) -> Result<Poll<Vec<u8>>> {
        self.next(CHUNK_BYTES, Some(patience))
    }

    fn next(&mut self, max: usize, patience: Option<Duration>) -> Result<Poll<Vec<u8>>> {
        self.stream.read(max, patience).map_err(|fault| fault.context(&self.subject))
    }

    /// Up to `max` bytes; none at the end.
    fn chunk(&mut self, max: usize) -> Result<Vec<u8>> {
        loop {
            match self.next(max.min(CHUNK_BYTES), None)? {
                Poll::Ready(bytes) => return Ok(bytes),
                Poll::Pending if max == 0 => return Ok(Vec::new()),
                Poll::Pending => {}
            }
        }
    }

    fn rest(&mut self, limit: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        loop {
            let chunk = self.chunk(CHUNK_BYTES)?;
            if chunk.is_empty() {
                return Ok(bytes);
            }
            if chunk.len() > limit - bytes.len() {
                return Err(fault!("{}: the response is larger than {limit} bytes", self.subject));
            }
            bytes.extend(chunk);
        }
    }
}

impl io::Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.chunk(buffer.len()).map_err(crate::Fault::into_io_error)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        Ok(bytes.len())
    }
}
