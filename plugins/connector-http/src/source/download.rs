//! One page's request and response. A page is used only once all of it has arrived, so a request
//! that breaks off can be sent again without repeating a row.

use std::task::Poll;
use std::time::Duration;

use rtunnel_sdk::http::{Response, Sent};
use rtunnel_sdk::{Fault, Result, fault};

use super::decode::Decoder;
use super::options::Options;
use crate::request::{self, Endpoint, Marker, Template, Token};

/// How long one call waits for the server, since barriers and signals wait for the call.
const PATIENCE: Duration = Duration::from_millis(100);

/// After a 301 or 302 a POST would lose its body, and the answer would be to another question.
const POST_REDIRECTS: &[u16] = &[303, 307, 308];

pub struct Fetcher {
    endpoint: Endpoint,
    is_post: bool,
    body: Option<Template>,
    decoder: Decoder,
}

pub struct Download {
    /// The method and URL, for messages.
    pub subject: String,
    stage: Stage,
}

enum Stage {
    Asked(Box<Sent>),
    Arriving(Response, Vec<u8>),
}

impl Fetcher {
    pub fn new(
        shared: &request::Options,
        options: &Options,
        marker: &Marker,
        warnings: &mut Vec<Fault>,
    ) -> Result<Self> {
        let mut endpoint = Endpoint::new(shared, marker, warnings)?;
        endpoint.default_header("accept-encoding", "gzip");
        let is_post = options.method == "POST";
        let written = options.body.as_ref().map(|json| {
            serde_json::from_str::<String>(json.get()).unwrap_or_else(|_| json.get().into())
        });
        let mut body = None;
        match written.filter(|text| !text.trim().is_empty()) {
            Some(text) if is_post => {
                body = Some(marker.in_body(&text).map_err(|fault| fault.at("body"))?)
            }
            Some(_) => warnings.push(fault!("`body` is sent only with `method = POST`").at("body")),
            None => {}
        }
        if is_post {
            endpoint.send_json()?;
        }
        let starts_at_one = options.pageing.as_ref().is_some_and(|paging| {
            paging.start_page_number.is_none() && paging.cursor_field.is_none()
        });
        if starts_at_one && endpoint.templates().chain(&body).any(Template::has_zero_in_a_slot) {
            let warning = fault!(
                "the request names page 0, but the first page read is 1; set `start_page_number` to the server's first"
            );
            warnings.push(warning.at("pageing"));
        }
        if !endpoint.has_slot() && body.as_ref().is_none_or(|body| body.slots.is_empty()) {
            match marker {
                Marker::None => {}
                Marker::Key(name) => endpoint.add_slot(name),
                Marker::Placeholder(name) => {
                    let fault = fault!("`${{{name}}}` is in none of url, headers, params and body");
                    return Err(fault.at("use_placeholder_replacement").at("pageing"));
                }
            }
        }
        let decoder = Decoder::new(options.encoding.as_deref(), options.max_response_mb)?;
        Ok(Self { endpoint, is_post, body, decoder })
    }

    pub fn start(&self, token: Option<&Token>) -> Result<Download> {
        let request = if self.is_post {
            let body = self.body.as_ref().map(|body| body.fill(token)).unwrap_or_default();
            self.endpoint.request("POST", token)?.body(body).follow(POST_REDIRECTS)
        } else {
            self.endpoint.request("GET", token)?
        };
        Ok(Download { subject: request.subject()?, stage: Stage::Asked(request.start()?.into()) })
    }

    /// Takes what has arrived, and gives the text once it is whole.
    pub fn advance(&self, download: &mut Download) -> Result<Option<String>> {
        let Download { subject, stage } = download;
        let about = |fault: Fault| fault.context(&subject);
        match stage {
            Stage::Asked(sent) => match sent.poll(PATIENCE)? {
                Poll::Ready(response) if (200..=207).contains(&response.status) => {
                    *stage = Stage::Arriving(response, Vec::new());
                }
                Poll::Ready(response) => return Err(request::refusal(subject, response.status)),
                Poll::Pending => {}
            },
            Stage::Arriving(response, bytes) => match response.body.poll(PATIENCE)? {
                Poll::Ready(chunk) if chunk.is_empty() => {
                    return self.text(response, std::mem::take(bytes)).map(Some).map_err(about);
                }
                Poll::Ready(chunk) => {
                    self.decoder.check_size(bytes.len() + chunk.len()).map_err(about)?;
                    bytes.extend(chunk);
                }
                Poll::Pending => {}
            },
        }
        Ok(None)
    }

    fn text(&self, response: &Response, bytes: Vec<u8>) -> Result<String> {
        let bytes = self.decoder.unpack(bytes, response.header("content-encoding"))?;
        self.decoder.text(bytes, response.header("content-type"))
    }
}
