//! The `http` capability: `wasi:http` requests to granted origins.
//!
//! The host follows no redirect. A plugin that does makes a new request, which is checked anew.
//! The grant is always for the server, also where a proxy stands before it.

mod binding;

use std::fmt;
use std::sync::Arc;

use rtunnel_contract::{Capability as Name, OptionSpec, Role};
use rtunnel_job::Problem;
use wasmtime::component::Linker;

use super::grants::{strings, tls_settings, with_table_entries};
use super::{Capability, Grant, GrantRequest};
use crate::net::{Address, tls};
use crate::sandbox::Sandbox;

#[derive(Debug, Clone, PartialEq, Eq)]
struct Origin {
    tls: bool,
    address: Address,
}

impl Origin {
    /// None unless the text is an http or https URL.
    fn of(url: &str) -> Option<Self> {
        let url =
            url::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        Some(Self {
            tls: url.scheme() == "https",
            address: Address::new(url.host_str()?, url.port_or_known_default()?),
        })
    }

    /// The host, and the port unless it is the scheme's own.
    fn authority(&self) -> String {
        let address = self.address.to_string();
        address.strip_suffix(if self.tls { ":443" } else { ":80" }).unwrap_or(&address).into()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.tls { "https" } else { "http" }, self.address)
    }
}

#[derive(PartialEq)]
struct Server {
    origin: Origin,
    tls: Arc<tls::LazyConnector>,
    /// In upper case. None allows any.
    methods: Option<Vec<String>>,
}

impl Grant for Server {
    fn describe(&self, _: Role) -> String {
        let only =
            self.methods.as_ref().map(|methods| format!(", only with {}", methods.join(", ")));
        format!("send HTTP requests to {}{}", self.origin, only.unwrap_or_default())
    }
}

fn origins_option() -> OptionSpec {
    let help = "Further origins that it may reach, as a redirect needs.";
    OptionSpec::strings("sandbox.http", help).incidental()
}

fn methods_option() -> OptionSpec {
    let help = "The only methods that it may use. A plugin that is not bundled has GET and HEAD, and a sink also POST and PUT.";
    OptionSpec::strings("sandbox.http_methods", help).incidental()
}

fn methods(request: &GrantRequest) -> Result<Option<Vec<String>>, Problem> {
    let GrantRequest { reader, block, plugin, is_bundled, .. } = *request;
    if block.option(&methods_option().name).is_some() {
        let written = strings(reader, block, methods_option())?;
        return Ok(Some(written.iter().map(|method| method.to_ascii_uppercase()).collect()));
    }
    let usual: &[&str] =
        if plugin.role == Role::Sink { &["GET", "HEAD", "POST", "PUT"] } else { &["GET", "HEAD"] };
    Ok((!is_bundled).then(|| usual.iter().map(|&method| method.into()).collect()))
}

pub struct Http;

impl Capability for Http {
    fn name(&self) -> Name {
        Name::Http
    }

    fn link(&self, linker: &mut Linker<Sandbox>) -> wasmtime::Result<()> {
        binding::link(linker)
    }

    fn options(&self, _: Role) -> Vec<OptionSpec> {
        let url =
            OptionSpec::string("url", "An http or https URL, whose origin the plugin may reach.");
        [url, origins_option(), methods_option()]
            .into_iter()
            .chain(tls::Settings::specs())
            .collect()
    }

    fn reaches_servers(&self) -> bool {
        true
    }

    fn grant(&self, request: &mut GrantRequest) -> Result<(), Problem> {
        let GrantRequest { reader, block, .. } = *request;
        let urls = with_table_entries(block).filter_map(|entry| entry.option("url")?.as_str());
        let mut origins: Vec<Origin> = urls.filter_map(Origin::of).collect();
        for (index, url) in strings(reader, block, origins_option())?.iter().enumerate() {
            let message =
                format!("`sandbox.http[{index}]` must be an origin such as https://example.com");
            let refuse = || reader.problem_with(block, "sandbox.http", &message);
            origins.push(Origin::of(url).ok_or_else(refuse)?);
        }
        let tls = Arc::new(tls::LazyConnector::new(tls_settings(reader, block)?));
        let methods = methods(request)?;
        for origin in origins {
            request.add(
                Name::Http,
                "",
                Server { origin, tls: tls.clone(), methods: methods.clone() },
            );
        }
        Ok(())
    }

    fn how_to_grant(&self) -> &'static str {
        "add sandbox.http = [\"https://HOST\"]"
    }

    fn can_skip_writes(&self) -> bool {
        true
    }
}
