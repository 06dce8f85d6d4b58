//! The URL, headers, parameters and time-outs that the source and the sink share.
//!
//! A [`template`] is one of those texts with slots in it, which the [`marker`] finds.

mod marker;
mod template;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use marker::Marker;
use percent_encoding::percent_decode_str;
use rtunnel_sdk::formats::quote;
use rtunnel_sdk::http::Request;
use rtunnel_sdk::{Fault, OptionSpec, OptionType, Result, fault};
use serde::Deserialize;
use serde_json::{Map, Value as Json};
use template::{Slot, Style, percent_encode};
pub use template::{Template, Token};

/// They belong to the connection, which is the host's. Without them a request means the same.
const DROPPED_HEADERS: [&str; 5] =
    ["connection", "content-length", "keep-alive", "proxy-connection", "transfer-encoding"];
/// Without these it would mean something else.
const REFUSED_HEADERS: [&str; 5] =
    ["host", "http2-settings", "proxy-authenticate", "proxy-authorization", "upgrade"];

#[derive(Deserialize)]
pub struct Options {
    url: String,
    #[serde(default)]
    headers: Map<String, Json>,
    #[serde(default)]
    params: Map<String, Json>,
    connect_timeout_ms: u64,
    socket_timeout_ms: u64,
}

pub fn describe() -> [OptionSpec; 5] {
    let texts = |name, help| OptionSpec::new(name, OptionType::map(OptionType::String), help);
    let time = |name, help| OptionSpec::integer(name, 0..=i32::MAX.into(), help);
    [
        OptionSpec::string("url", "An http or https URL. A login in it is sent as Basic.")
            .required(),
        texts("headers", "Headers to send, as `name = value`.").secret(),
        texts("params", "Parameters to add to the URL's query, as `name = value`.").secret(),
        time("connect_timeout_ms", "The longest wait for a connection; 0 for no limit.")
            .default(12_000),
        time("socket_timeout_ms", "The longest silence of the server; 0 for no limit.")
            .default(60_000),
    ]
}

fn entries(map: &Map<String, Json>) -> impl Iterator<Item = (&str, &str)> {
    map.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
}

/// One parameter of the query.
struct Parameter {
    /// Encoded, and with its `=` unless the URL has none there.
    prefix: String,
    value: Template,
    /// The value comes from the URL, and needs no more encoding.
    is_encoded: bool,
}

pub struct Endpoint {
    /// The URL up to its query.
    base: Template,
    query: Vec<Parameter>,
    /// Names are in lower case.
    headers: Vec<(String, Template)>,
    connect_timeout: Duration,
    read_timeout: Duration,
}

impl Endpoint {
    pub fn new(options: &Options, marker: &Marker, warnings: &mut Vec<Fault>) -> Result<Self> {
        let url = options.url.trim().split('#').next().unwrap_or_default();
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let in_url = |fault: Fault| fault.at("url");
        Request::get(url).subject().map_err(in_url)?;
        if base.split('/').nth(2).is_some_and(|authority| authority.contains("${")) {
            return Err(in_url(fault!("the URL's host or login has a `${{...}}`; set it with -i")));
        }
        let limit = |ms| if ms == 0 { Duration::MAX } else { Duration::from_millis(ms) };
        let mut endpoint = Self {
            base: marker.in_value(None, base, Style::Url).map_err(in_url)?,
            query: Vec::new(),
            headers: Vec::new(),
            connect_timeout: limit(options.connect_timeout_ms),
            read_timeout: limit(options.socket_timeout_ms),
        };
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let name = percent_decode_str(name).decode_utf8_lossy();
            if !options.params.contains_key(&*name) {
                let prefix = pair[..pair.len() - value.len()].to_owned();
                let key = prefix.ends_with('=').then_some(&*name);
                let value = marker.in_value(key, value, Style::Url).map_err(in_url)?;
                endpoint.query.push(Parameter { prefix, value, is_encoded: true });
            }
        }
        for (name, value) in entries(&options.params) {
            let value = marker.in_value(Some(name), value, Style::Plain);
            endpoint.add_parameter(name, value.map_err(|fault| fault.at(name).at("params"))?);
        }
        for (name, value) in entries(&options.headers) {
            let locate = |fault: Fault| fault.at(name).at("headers");
            let lower = name.to_ascii_lowercase();
            if DROPPED_HEADERS.contains(&&*lower) {
                warnings.push(locate(fault!("the header `{name}` is not sent; remove it")));
                continue;
            }
            check_header(&lower, value).map_err(locate)?;
            let value = marker.in_value(Some(name), value, Style::Plain).map_err(locate)?;
            endpoint.headers.push((lower, value));
        }
        endpoint.default_header("user-agent", "rtunnel");
        Ok(endpoint)
    }

    fn add_parameter(&mut self, name: &str, value: Template) {
        self.query.push(Parameter { prefix: percent_encode(name) + "=", value, is_encoded: false });
    }

    /// Adds a parameter that carries the page number or cursor.
    pub fn add_slot(&mut self, name: &str) {
        let slots = vec![Slot { range: 0..0, style: Style::Plain, has_initial: false }];
        self.add_parameter(name, Template { text: String::new(), slots });
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        let values = self.query.iter().map(|parameter| &parameter.value);
        values.chain(self.headers.iter().map(|header| &header.1)).chain([&self.base])
    }

    pub fn has_slot(&self) -> bool {
        self.templates().any(|template| !template.slots.is_empty())
    }

    /// Adds a header unless the job has its own.
    pub fn default_header(&mut self, name: &str, value: &str) {
        if self.headers.iter().all(|header| header.0 != name) {
            self.headers.push((name.into(), Template::fixed(value)));
        }
    }

    /// Labels the body as JSON. SeaTunnel would make a form of it under a form's content type.
    pub fn send_json(&mut self) -> Result<()> {
        self.default_header("content-type", "application/json");
        let is_form = |(name, value): &(String, Template)| {
            let value = value.text.to_ascii_lowercase();
            name == "content-type" && (value.contains("-urlencoded") || value.contains("form-data"))
        };
        if self.headers.iter().any(is_form) {
            let fault =
                fault!("the `Content-Type` in `headers` is a form's, but only JSON is sent");
            return Err(fault.at("headers"));
        }
        Ok(())
    }

    fn url(&self, token: Option<&Token>) -> String {
        let (mut url, mut separator) = (self.base.fill(token), '?');
        for Parameter { prefix, value, is_encoded } in &self.query {
            let Some(value) = value.value(token) else { continue };
            url.push(std::mem::replace(&mut separator, '&'));
            url += prefix;
            url += &if *is_encoded { value } else { percent_encode(&value) };
        }
        url
    }

    pub fn request(&self, method: &str, token: Option<&Token>) -> Result<Request> {
        let mut request = Request::new(method, &self.url(token))
            .connect_timeout(self.connect_timeout)
            .read_timeout(self.read_timeout);
        for (name, value) in &self.headers {
            if let Some(value) = value.value(token) {
                check_header(name, &value)?;
                request = request.header(name, &value);
            }
        }
        Ok(request)
    }
}

fn check_header(name: &str, value: &str) -> Result<()> {
    let is_token = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    if name.is_empty() || !name.bytes().all(is_token) {
        // It may be a whole header, value and all.
        Err(fault!("a header's name may hold only letters, digits and marks such as `-`"))
    } else if REFUSED_HEADERS.contains(&name) {
        Err(fault!("the header `{name}` cannot be set; remove it"))
    } else if value.chars().any(|character| character.is_ascii_control() && character != '\t') {
        Err(fault!("the header {} cannot hold a line break or other control code", quote(name)))
    } else {
        Ok(())
    }
}

/// Says that a status is not the one hoped for. The body stays unshown, since it may echo a secret.
pub fn refusal(subject: &str, status: u16) -> Fault {
    let advice = match status {
        300..=399 => "; write the address that it redirects to in `url`",
        401 | 403 => "; check the credentials in `headers`, `params` or `url`",
        429 => "; it wants fewer requests",
        _ => "",
    };
    fault!("{subject}: the server answered {status}{advice}")
}
