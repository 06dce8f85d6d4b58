//! The `http` capability: `wasi:http` requests to granted origins.
//!
//! The host follows no redirect. A plugin that does makes a new request, which is checked anew.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::{Request, Response, Uri};
use http_body_util::{BodyExt, BodyStream, Empty, Limited, StreamBody};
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

use super::{Access, Address, Sandbox, Verdict, tls};

const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    tls: bool,
    address: Address,
}

impl Origin {
    /// None unless the text is an http or https URL.
    pub fn of(url: &str) -> Option<Self> {
        let url =
            url::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        Some(Self {
            tls: url.scheme() == "https",
            address: Address::new(url.host_str()?, url.port_or_known_default()?),
        })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.tls { "https" } else { "http" }, self.address)
    }
}

pub struct State {
    context: WasiHttpCtx,
    gate: Gate,
}

impl State {
    pub fn new(access: Arc<Access>, verdict: Verdict) -> Self {
        Self { context: WasiHttpCtx::new(), gate: Gate { access, verdict } }
    }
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
        WasiHttpCtxView {
            hooks: &mut self.http.gate,
            table: &mut self.handles,
            ctx: &mut self.http.context,
        }
    }
}

struct Gate {
    access: Arc<Access>,
    verdict: Verdict,
}

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

impl Gate {
    fn admit(&self, uri: &Uri) -> Result<Origin, Error> {
        self.verdict.check().map_err(|_| Error::HttpRequestDenied)?;
        let origin = Origin::of(&uri.to_string()).ok_or(Error::HttpRequestUriInvalid)?;
        if !self.access.grants.http.contains(&origin) {
            self.verdict.violation(format_args!(
                "it sent a request to {}, which is not granted; that takes a plugin that declares `http`, and the origin in its block's `url` or `sandbox.http`",
                quote(origin.to_string())
            ));
            return Err(Error::HttpRequestDenied);
        }
        Ok(origin)
    }
}

impl WasiHttpHooks for Gate {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Pending<()>,
    ) -> Pending<(Response<WasiBody>, Pending<()>)> {
        let (origin, access) = (self.admit(request.uri()), self.access.clone());
        if access.is_rehearsing() {
            return Box::new(async move { rehearse(&origin?, &access, request).await });
        }
        Box::new(async move { send(&origin?, &access, request, options.unwrap_or_default()).await })
    }
}

/// The plugin gets the cause in words, which the error codes of `wasi:http` would lose.
fn in_words(cause: impl fmt::Display) -> Error {
    Error::InternalError(Some(cause.to_string()))
}

/// Headers and the query are not shown, since they often hold credentials.
async fn rehearse(
    origin: &Origin,
    access: &Access,
    request: Request<WasiBody>,
) -> Result<(Response<WasiBody>, Pending<()>), Error> {
    let line = format!("{} {origin}{}", request.method(), request.uri().path());
    let body = Limited::new(request.into_body(), access.limits.memory).collect().await;
    access.rehearse_statement(&line, [body.map_err(in_words)?.to_bytes()]);
    let empty = Empty::new().map_err(|never| match never {}).boxed_unsync();
    Ok((Response::new(empty), Box::new(async { Ok(()) })))
}

async fn send(
    origin: &Origin,
    access: &Access,
    mut request: Request<WasiBody>,
    options: RequestOptions,
) -> Result<(Response<WasiBody>, Pending<()>), Error> {
    let connector =
        origin.tls.then(|| access.tls.get(&access.grants.tls)).transpose().map_err(in_words)?;
    let connecting = origin.address.connect(connector.as_ref());
    let connected =
        timeout(options.connect_timeout.unwrap_or(DEFAULT_CONNECT_TIMEOUT), connecting).await;
    let (stream, _) = connected.map_err(|_| Error::ConnectionTimeout)?.map_err(|error| {
        match tls::advice(&error) {
            Some(advice) => in_words(format_args!("{error}; {advice}")),
            None if error.kind() == std::io::ErrorKind::ConnectionRefused => {
                Error::ConnectionRefused
            }
            None => in_words(error),
        }
    })?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let connection = AbortOnDropHandle::new(tokio::spawn(connection));

    *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
    let answered = timeout(
        options.first_byte_timeout.unwrap_or(access.limits.wait),
        sender.send_request(request),
    )
    .await;
    let response = answered.map_err(|_| Error::ConnectionReadTimeout)??;

    let patience = options.between_bytes_timeout.unwrap_or(access.limits.wait);
    let response = response.map(|body| {
        let frames =
            futures_util::stream::unfold(BodyStream::new(body), move |mut body| async move {
                let frame = match timeout(patience, futures_util::StreamExt::next(&mut body)).await
                {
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
