//! One request and its response, over `wasi:http`.

use std::task::Poll;
use std::time::Duration;

use rtunnel_formats::quote;
use wasip2::clocks::monotonic_clock;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, FutureIncomingResponse, IncomingBody, Method, OutgoingBody, OutgoingRequest,
    RequestOptions, Scheme, http_error_code,
};
use wasip2::io::poll::{self, Pollable};
use wasip2::io::streams::{InputStream, StreamError};

use super::{Request, Response, Url};
use crate::{Fault, Result, fault};

pub struct Exchange {
    answer: FutureIncomingResponse,
    uploaded: bool,
    /// The method and URL, for messages.
    subject: String,
}

impl Exchange {
    pub fn start(request: &Request, url: &Url) -> Result<Self> {
        let subject = format!("{} {url}", request.method);
        let (answer, uploaded) = send(request, url).map_err(|fault| fault.context(&subject))?;
        Ok(Self { answer, uploaded, subject })
    }

    pub fn poll(&self, url: &Url, patience: Duration) -> Result<Poll<Response>> {
        let subject = &self.subject;
        wait(&self.answer.subscribe(), patience);
        let Some(answer) = self.answer.get() else { return Ok(Poll::Pending) };
        let answer = answer.map_err(|()| fault!("{subject}: the response was already taken"))?;
        let incoming = answer.map_err(|code| in_words(code).context(subject))?;
        let text =
            |(name, value): (String, Vec<u8>)| (name, String::from_utf8_lossy(&value).into());
        let headers = incoming.headers().entries().into_iter().map(text).collect();
        let owner = incoming.consume().expect("a new response has its body");
        let stream =
            Stream { input: owner.stream().expect("a new body has its stream"), _owner: owner };
        let response = Response::new(incoming.status(), headers, stream, url, subject.clone());
        if !self.uploaded && response.status < 300 {
            let fault = fault!("{subject}: the connection closed before the whole body was sent");
            return Err(fault.transient());
        }
        Ok(Poll::Ready(response))
    }
}

/// A response's body.
pub struct Stream {
    // Fields drop in order, and the stream must go before its owner.
    input: InputStream,
    _owner: IncomingBody,
}

impl Stream {
    /// Gives no bytes at the end. Without `patience` it waits for as long as the read timeout allows.
    pub fn read(&mut self, max: usize, patience: Option<Duration>) -> Result<Poll<Vec<u8>>> {
        let read = match patience {
            None => self.input.blocking_read(max as u64),
            Some(patience) => {
                wait(&self.input.subscribe(), patience);
                self.input.read(max as u64)
            }
        };
        match read {
            Ok(bytes) if bytes.is_empty() => Ok(Poll::Pending),
            Ok(bytes) => Ok(Poll::Ready(bytes)),
            Err(StreamError::Closed) => Ok(Poll::Ready(Vec::new())),
            Err(StreamError::LastOperationFailed(error)) => {
                // Before 48.0.12, wasmtime gives no code for the failure of a body.
                Err(in_words(http_error_code(&error).unwrap_or_else(|| {
                    if error.to_debug_string().contains("timeout") {
                        ErrorCode::ConnectionReadTimeout
                    } else {
                        ErrorCode::ConnectionTerminated
                    }
                })))
            }
        }
    }
}

/// Returns when the event has come, or the time has passed.
fn wait(event: &Pollable, patience: Duration) {
    poll::poll(&[event, &monotonic_clock::subscribe_duration(nanoseconds(patience))]);
}

fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Also says whether the whole body went out. If it did not, the response tells why.
fn send(request: &Request, url: &Url) -> Result<(FutureIncomingResponse, bool)> {
    let head = head(request, url)?;
    let body = head.body().expect("a new request has its body");
    let answer = outgoing_handler::handle(head, Some(options(request)?)).map_err(in_words)?;
    Ok((answer, upload(&body, &request.body).is_ok() && OutgoingBody::finish(body, None).is_ok()))
}

fn head(request: &Request, url: &Url) -> Result<OutgoingRequest> {
    let has_body = !request.body.is_empty() || ["POST", "PUT", "PATCH"].contains(&&*request.method);
    let length = has_body.then(|| ("content-length".into(), request.body.len().to_string()));
    let fields = Fields::new();
    let own = request.headers.iter().filter(|(name, _)| name != "content-length");
    for (name, value) in own.chain(&length) {
        fields.append(name, value.as_bytes()).map_err(|_| {
            fault!("the header {} is malformed, or is one that only the host may set", quote(name))
        })?;
    }
    let head = OutgoingRequest::new(fields);
    head.set_method(&Method::Other(request.method.clone()))
        .map_err(|()| fault!("the method is malformed"))?;
    head.set_scheme(Some(if url.tls { &Scheme::Https } else { &Scheme::Http }))
        .and_then(|()| head.set_authority(Some(&url.authority)))
        .and_then(|()| head.set_path_with_query(Some(&url.path_with_query())))
        .map_err(|()| fault!("the URL is malformed or too long"))?;
    Ok(head)
}

fn options(request: &Request) -> Result<RequestOptions> {
    let [connect, read] = [request.connect_timeout, request.read_timeout].map(nanoseconds);
    let options = RequestOptions::new();
    options
        .set_connect_timeout(Some(connect))
        .and_then(|()| options.set_first_byte_timeout(Some(read)))
        .and_then(|()| options.set_between_bytes_timeout(Some(read)))
        .map_err(|()| fault!("the host does not support timeouts"))?;
    Ok(options)
}

fn upload(body: &OutgoingBody, mut bytes: &[u8]) -> Result<(), StreamError> {
    let stream = body.write().expect("a new body has its stream");
    let writable = stream.subscribe();
    while !bytes.is_empty() {
        writable.block();
        let room = stream.check_write()?.min(bytes.len() as u64);
        let (now, later) = bytes.split_at(room as usize);
        stream.write(now)?;
        bytes = later;
    }
    Ok(())
}

fn in_words(code: ErrorCode) -> Fault {
    let lost = |cause: &str| Fault::new(cause).transient();
    match code {
        ErrorCode::ConnectionRefused => lost("the connection was refused"),
        ErrorCode::ConnectionTimeout => lost("no connection within the connect timeout"),
        ErrorCode::ConnectionReadTimeout | ErrorCode::HttpResponseTimeout => {
            lost("no answer within the read timeout")
        }
        ErrorCode::ConnectionTerminated
        | ErrorCode::HttpResponseIncomplete
        | ErrorCode::HttpProtocolError => {
            lost("the connection was lost, or the answer is not HTTP")
        }
        ErrorCode::HttpRequestDenied => fault!("the sandbox refused the request"),
        // The host words what went wrong in connecting. Trying again does not mend TLS.
        ErrorCode::InternalError(Some(cause)) if cause.to_ascii_lowercase().contains("tls") => {
            Fault::new(cause)
        }
        ErrorCode::InternalError(Some(cause)) => lost(&cause),
        other => fault!("the request failed: {other:?}"),
    }
}
