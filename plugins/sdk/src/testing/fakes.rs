//! Servers for a native test, in place of those that the host would reach.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::thread::LocalKey;

use crate::{Result, fault};

/// A request as a server gets it. A redirect that is followed makes another.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct HttpRequest {
    pub method: String,
    pub url: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct HttpResponse {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl HttpResponse {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }
}

type HttpServer = dyn FnMut(HttpRequest) -> Result<HttpResponse>;
type TcpServer = dyn FnMut(&str, &[u8]) -> Result<Vec<u8>>;
type Slot<S> = RefCell<Option<Rc<RefCell<S>>>>;

thread_local! {
    static HTTP: Slot<HttpServer> = RefCell::new(None);
    static TCP: Slot<TcpServer> = RefCell::new(None);
}

fn serving<S: ?Sized, T>(
    slot: &'static LocalKey<Slot<S>>,
    server: Rc<RefCell<S>>,
    run: impl FnOnce() -> T,
) -> T {
    let before = slot.replace(Some(server));
    let outcome = run();
    slot.set(before);
    outcome
}

/// While `run` runs, `server` answers each HTTP request. Its fault stands for a lost connection.
pub fn with_http<T>(
    server: impl FnMut(HttpRequest) -> Result<HttpResponse> + 'static,
    run: impl FnOnce() -> T,
) -> T {
    serving(&HTTP, Rc::new(RefCell::new(server)), run)
}

/// While `run` runs, each TCP connection leads to `server`. Whenever the plugin waits to read,
/// `server` gets the address and all that was written since, and gives its answer. An empty answer
/// closes the connection, and a fault breaks it. It also gets what is left when the plugin hangs up.
pub fn with_tcp<T>(
    server: impl FnMut(&str, &[u8]) -> Result<Vec<u8>> + 'static,
    run: impl FnOnce() -> T,
) -> T {
    serving(&TCP, Rc::new(RefCell::new(server)), run)
}

pub(crate) fn answer(request: HttpRequest) -> Result<HttpResponse> {
    let server = HTTP.with_borrow(Clone::clone);
    let server = server
        .ok_or_else(|| fault!("HTTP needs the host, or in a native test `testing::with_http`"))?;
    server.borrow_mut()(request).map_err(crate::Fault::transient)
}

/// Has the methods of the host's socket.
pub(crate) struct Socket {
    server: Rc<RefCell<TcpServer>>,
    address: String,
    written: RefCell<Vec<u8>>,
    unread: RefCell<VecDeque<u8>>,
}

type Answer<T> = Result<T, crate::glue::types::Fault>;

impl Socket {
    pub fn connect(address: &str, _tls: bool, _timeout: u32) -> Answer<Self> {
        let server = TCP.with_borrow(Clone::clone);
        let server = server
            .ok_or_else(|| fault!("TCP needs the host, or in a native test `testing::with_tcp`"))?;
        Ok(Self {
            server,
            address: address.into(),
            written: RefCell::default(),
            unread: RefCell::default(),
        })
    }

    pub fn read(&self, max: u32) -> Answer<Vec<u8>> {
        let mut unread = self.unread.borrow_mut();
        if unread.is_empty() {
            let answer = self.server.borrow_mut()(&self.address, &self.written.take());
            unread.extend(answer.map_err(crate::Fault::transient)?);
        }
        let length = unread.len().min(max as usize);
        Ok(unread.drain(..length).collect())
    }

    pub fn write(&self, bytes: &[u8]) -> Answer<()> {
        self.written.borrow_mut().extend(bytes);
        Ok(())
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let written = self.written.take();
        if !written.is_empty() {
            _ = self.server.borrow_mut()(&self.address, &written);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::time::Duration;

    use super::*;
    use crate::http::Request;
    use crate::tcp::TcpStream;

    #[test]
    fn a_request_reaches_the_fake_and_follows_its_redirect() {
        let server = |request: HttpRequest| match request.url.as_str() {
            "http://a/old" => Ok(HttpResponse::new(307, "").header("Location", "/new")),
            "http://a/new" => {
                Ok(HttpResponse::new(200, [request.method.as_bytes(), &request.body].concat()))
            }
            _ => Err(fault!("refused")),
        };
        let send = |url| Request::post(url).body(" rows").follow(&[307]).send()?.text(99);
        let (text, lost) = with_http(server, || (send("http://a/old"), send("http://b/")));
        assert_eq!(text.unwrap(), "POST rows");
        assert!(lost.unwrap_err().transient);
        assert!(send("http://a/new").unwrap_err().message.contains("with_http"));
    }

    #[test]
    fn the_fake_answers_all_that_was_written_and_then_hangs_up() {
        let talk = || -> Result<String> {
            let (mut stream, mut answer) =
                (TcpStream::connect("a:1", Duration::MAX)?, String::new());
            stream.write_all(b"pi").and_then(|()| stream.write_all(b"ng"))?;
            stream.read_to_string(&mut answer)?;
            Ok(answer)
        };
        assert_eq!(with_tcp(|_, heard| Ok(heard.to_ascii_uppercase()), talk).unwrap(), "PING");
    }
}
