//! Sends the requests of `wasi:http`.

use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{fmt, io};

use futures_util::stream::{self, StreamExt};
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{Method, Request, Response, StatusCode, Uri};
use http_body_util::{BodyExt, BodyStream, Empty, Limited, StreamBody};
use rtunnel_contract::Fault;
use rtunnel_formats::quote;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::io::TokioIo;
use wasmtime_wasi_http::p2::bindings::http::outgoing_handler::Host as _;
use wasmtime_wasi_http::p2::types::HostOutgoingRequest;
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

use super::{Origin, Server};
use crate::net::{Proxy, Stream, tls};
use crate::sandbox::{Access, FatalFault, Sandbox, process};

const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

struct State {
    context: WasiHttpCtx,
    gate: Gate,
}

pub fn link(linker: &mut Linker<Sandbox>) -> wasmtime::Result<()> {
    type Arguments = (Resource<HostOutgoingRequest>, Option<Resource<RequestOptions>>);
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    // wasmtime's own `handle` never frees the options, so each request would cost a handle.
    linker.allow_shadowing(true).instance("wasi:http/outgoing-handler@0.2.12")?.func_wrap(
        "handle",
        |mut store: StoreContextMut<Sandbox>, (request, options): Arguments| {
            let mut http = store.data_mut().http();
            let lent = options.as_ref().map(|options| Resource::new_borrow(options.rep()));
            let sent = http.handle(request, lent);
            options.map(|options| http.table.delete(options)).transpose()?;
            Ok((match sent {
                Ok(pending) => Ok(pending),
                Err(error) => Err(error.downcast()?),
            },))
        },
    )?;
    linker.allow_shadowing(false);
    Ok(())
}

impl WasiHttpView for Sandbox {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let state = self.extensions.get_or_insert_with(|| State {
            context: WasiHttpCtx::new(),
            gate: Gate { access: self.access.clone(), fatal: self.fatal.clone() },
        });
        WasiHttpCtxView {
            hooks: &mut state.gate,
            table: &mut self.handles,
            ctx: &mut state.context,
        }
    }
}

#[derive(Clone)]
struct Gate {
    access: Arc<Access>,
    fatal: FatalFault,
}

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

impl Gate {
    fn granted(&self, origin: &Origin) -> Option<&Server> {
        self.access.grants.all::<Server>().find(|server| server.origin == *origin)
    }

    fn admit(&self, method: &Method, uri: &Uri) -> Result<Origin, Error> {
        self.fatal.check().map_err(|_| Error::HttpRequestDenied)?;
        let origin = Origin::of(&uri.to_string()).ok_or(Error::HttpRequestUriInvalid)?;
        let Some(Server { methods, .. }) = self.granted(&origin) else {
            self.fatal.violation(format_args!(
                "it sent a request to {}, which is not granted; that takes a plugin that declares `http`, and the origin in its block's `url` or `sandbox.http`",
                quote(origin.to_string())
            ));
            return Err(Error::HttpRequestDenied);
        };
        let method = method.as_str().to_owned();
        if let Some(allowed) = methods.as_ref().filter(|allowed| !allowed.contains(&method)) {
            self.fatal.violation(format_args!(
                "it sent a request with the method {}, which is not granted; to allow it, add sandbox.http_methods = {:?} to its block",
                quote(&method),
                [&allowed[..], std::slice::from_ref(&method)].concat()
            ));
            return Err(Error::HttpRequestDenied);
        }
        Ok(origin)
    }

    /// For what no further attempt can mend, and what says nothing about a row.
    fn give_up(&self, fault: Fault) -> Error {
        in_words(self.fatal.fail(fault))
    }

    async fn connect(
        &self,
        origin: &Origin,
        proxy: Option<&Proxy>,
    ) -> Result<Box<dyn Stream>, Error> {
        // The block's authority and certificate are for its server, and not for the proxy.
        static FOR_PROXIES: LazyLock<tls::LazyConnector> = LazyLock::new(Default::default);
        let server = self.granted(origin).ok_or(Error::HttpRequestDenied)?;
        let connector = origin.tls.then(|| server.tls.get()).transpose().map_err(in_words)?;
        let Some(proxy) = proxy else {
            return match origin.address.connect(connector.as_ref()).await {
                Err(error) if process::is_out_of_descriptors(&error) => {
                    Err(self.give_up(Fault::new(format!("cannot connect to {origin}: {error}"))))
                }
                connected => Ok(connected.map_err(unreached)?.0),
            };
        };
        let at_proxy = |error| in_words(format_args!("cannot use {proxy}: {error}"));
        let outer = proxy.tls.then(|| FOR_PROXIES.get());
        let outer = outer.transpose().map_err(in_words)?;
        let (mut stream, _) = proxy.address.connect(outer.as_ref()).await.map_err(at_proxy)?;
        let Some(connector) = connector else { return Ok(stream) };
        match proxy.tunnel(&mut stream, &origin.address).await.map_err(at_proxy)? {
            200..=299 => origin.address.secure(stream, &connector).await.map_err(unreached),
            status @ (429 | 500..) => Err(in_words(proxy.refusal(status, &origin.address))),
            status => Err(self.give_up(proxy.refusal(status, &origin.address))),
        }
    }
}

impl WasiHttpHooks for Gate {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Pending<()>,
    ) -> Pending<(Response<WasiBody>, Pending<()>)> {
        let (origin, gate) = (self.admit(request.method(), request.uri()), self.clone());
        if gate.access.skips_writes() {
            return Box::new(async move { record_skipped(&origin?, &gate.access, request).await });
        }
        Box::new(async move { send(&origin?, &gate, request, options.unwrap_or_default()).await })
    }
}

/// The plugin gets the cause in words, which the error codes of `wasi:http` would lose.
fn in_words(cause: impl fmt::Display) -> Error {
    Error::InternalError(Some(cause.to_string()))
}

fn unreached(error: io::Error) -> Error {
    match tls::advice(&error) {
        Some(advice) => in_words(format_args!("{error}; {advice}")),
        None if error.kind() == io::ErrorKind::ConnectionRefused => Error::ConnectionRefused,
        None => in_words(error),
    }
}

/// Words a plain request for the proxy that is to pass it on. The server is named from the grant,
/// so that the proxy cannot read the plugin's spelling as another one.
fn address_to_proxy(
    request: &mut Request<WasiBody>,
    origin: &Origin,
    proxy: &Proxy,
) -> Result<(), Error> {
    // The answer to TRACE would show the proxy's login to the plugin.
    if [Method::TRACE, Method::CONNECT].contains(request.method()) {
        return Err(Error::HttpRequestDenied);
    }
    let target = request.uri().path_and_query().map_or("/", |target| target.as_str());
    if !target.starts_with('/') {
        return Err(Error::HttpRequestUriInvalid);
    }
    let authority = origin.authority();
    *request.uri_mut() = format!("http://{authority}{target}").parse().map_err(in_words)?;
    request.headers_mut().insert(HOST, authority.parse().map_err(in_words)?);
    if let Some(login) = proxy.authorization() {
        request.headers_mut().insert(PROXY_AUTHORIZATION, login.parse().map_err(in_words)?);
    }
    Ok(())
}

/// Headers and the query are not shown, since they often hold credentials.
async fn record_skipped(
    origin: &Origin,
    access: &Access,
    request: Request<WasiBody>,
) -> Result<(Response<WasiBody>, Pending<()>), Error> {
    let line = format!("{} {origin}{}", request.method(), request.uri().path());
    let body = Limited::new(request.into_body(), access.limits.memory).collect().await;
    access.record_skipped(&line, [body.map_err(in_words)?.to_bytes()]);
    let empty = Empty::new().map_err(|never| match never {}).boxed_unsync();
    Ok((Response::new(empty), Box::new(async { Ok(()) })))
}

async fn send(
    origin: &Origin,
    gate: &Gate,
    mut request: Request<WasiBody>,
    options: RequestOptions,
) -> Result<(Response<WasiBody>, Pending<()>), Error> {
    let access = &gate.access;
    let proxy =
        Proxy::for_server(origin.tls, &origin.address).map_err(|fault| gate.give_up(fault))?;
    // With TLS there is a tunnel, and the proxy does not see the request.
    let forwarder = proxy.as_ref().filter(|_| !origin.tls);
    if let Some(proxy) = forwarder {
        address_to_proxy(&mut request, origin, proxy)?;
    } else {
        let target = request.uri().path_and_query().cloned();
        *request.uri_mut() = target.map(Uri::from).unwrap_or_default();
    }

    let connecting = gate.connect(origin, proxy.as_ref());
    let connected =
        timeout(options.connect_timeout.unwrap_or(DEFAULT_CONNECT_TIMEOUT), connecting).await;
    let stream = connected.map_err(|_| Error::ConnectionTimeout)??;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let connection = AbortOnDropHandle::new(tokio::spawn(connection));

    let patience = options.first_byte_timeout.unwrap_or(access.limits.wait);
    let answered = timeout(patience, sender.send_request(request)).await;
    let response = answered.map_err(|_| Error::ConnectionReadTimeout)??;
    if let (Some(proxy), StatusCode::PROXY_AUTHENTICATION_REQUIRED) = (forwarder, response.status())
    {
        return Err(gate.give_up(proxy.refusal(407, &origin.address)));
    }

    let patience = options.between_bytes_timeout.unwrap_or(access.limits.wait);
    let response = response.map(|body| {
        let frames = stream::unfold(BodyStream::new(body), move |mut body| async move {
            let frame = match timeout(patience, body.next()).await {
                Ok(frame) => frame?.map_err(Error::from),
                Err(_) => Err(Error::ConnectionReadTimeout),
            };
            Some((frame, body))
        });
        StreamBody::new(frames).boxed_unsync()
    });
    // A failure of the connection reaches the plugin through the body.
    Ok((response, Box::new(async move { connection.await.map(drop).map_err(in_words) })))
}
