//! What stands for `exchange` outside WebAssembly: the server of [`with_http`](crate::testing::with_http).

use std::cell::Cell;
use std::task::Poll;
use std::time::Duration;

use super::{Request, Response, Url};
use crate::Result;
use crate::testing::fakes::{self, HttpRequest};

pub struct Exchange(Cell<Option<Response>>);

impl Exchange {
    pub fn start(request: &Request, url: &Url) -> Result<Self> {
        let Request { method, headers, body, .. } = request.clone();
        let subject = format!("{method} {url}");
        let scheme = if url.tls { "https" } else { "http" };
        let whole = format!("{scheme}://{}{}", url.authority, url.path_with_query());
        let answer = fakes::answer(HttpRequest { method, url: whole, headers, body });
        let answer = answer.map_err(|fault| fault.context(&subject))?;
        let response =
            Response::new(answer.status, answer.headers, Stream(answer.body), url, subject);
        Ok(Self(Some(response).into()))
    }

    pub fn poll(&self, _url: &Url, _patience: Duration) -> Result<Poll<Response>> {
        Ok(self.0.take().map_or(Poll::Pending, Poll::Ready))
    }
}

/// What is left of a body.
pub struct Stream(Vec<u8>);

impl Stream {
    pub fn read(&mut self, max: usize, _patience: Option<Duration>) -> Result<Poll<Vec<u8>>> {
        Ok(Poll::Ready(self.0.drain(..max.min(self.0.len())).collect()))
    }
}
