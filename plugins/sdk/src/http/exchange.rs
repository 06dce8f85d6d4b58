//! One request and its response, over `wasi:http`.

use std::time::Duration;

use rtunnel_formats::quote;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, Method, OutgoingBody, OutgoingRequest, RequestOptions, Scheme,
};
use wasip2::io::streams::StreamError;

use super::{Request, Response, Url};
use crate::{Fault, Result, fault};

pub fn send(request: &Request, url: &Url) -> Result<Response> {
    let subject = format!("{} {url}", request.method);
    exchange(request, url, &subject).map_err(|fault| fault.context(&subject))
}

fn exchange(request: &Request, url: &Url, subject: &str) -> Result<Response> {
    if cfg!(not(target_arch = "wasm32")) {
        return Err(fault!("HTTP needs the host, so a native test cannot send a request"));
    }
    let head = head(request, url)?;
    let body = head.body().expect("a new request has its body");
    let pending = outgoing_handler::handle(head, Some(options(request)?)).map_err(in_words)?;
    // If the upload breaks off, the response tells why.
    let uploaded = upload(&body, &request.body).is_ok() && OutgoingBody::finish(body, None).is_ok();
    pending.subscribe().block();
    let answer = pending.get().and_then(Result::ok).expect("the response is ready and not taken");
    let response = Response::new(answer.map_err(in_words)?, subject.into());
    if !uploaded && response.status < 300 {
        return Err(fault!("the connection closed before the whole body was sent").transient());
    }
    Ok(response)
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
    let nanoseconds = |time: Duration| Some(time.as_nanos().try_into().unwrap_or(u64::MAX));
    let options = RequestOptions::new();
    options
        .set_connect_timeout(nanoseconds(request.connect_timeout))
        .and_then(|()| options.set_first_byte_timeout(nanoseconds(request.read_timeout)))
        .and_then(|()| options.set_between_bytes_timeout(nanoseconds(request.read_timeout)))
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

pub fn in_words(code: ErrorCode) -> Fault {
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
