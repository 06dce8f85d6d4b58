//! Which database a block names, and how to reach it.

use std::collections::BTreeMap;
use std::time::Duration;

use rtunnel_contract::Role;
use rtunnel_contract::sql::Dialect;
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

use super::Trouble;
use crate::capability;
use crate::net::{Address, Login, tls};

#[derive(Debug, Clone, PartialEq)]
pub struct Grant {
    /// Alternatives: the first that answers is used.
    pub endpoints: Vec<Endpoint>,
    pub writes: bool,
    /// How often connecting is tried again.
    pub retries: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Endpoint {
    pub dialect: Dialect,
    pub address: Address,
    pub database: String,
    pub login: Login,
    pub encryption: Encryption,
    pub tls: tls::Settings,
    pub channel_binding: ChannelBinding,
    /// Without TLS, MySQL's login may ask the server for the key to encrypt the password with.
    pub may_fetch_key: bool,
    pub connect_timeout: Duration,
    /// The longest silence while an answer is due, if not `sandbox.wait`.
    pub socket_timeout: Option<Duration>,
    pub application_name: String,
    /// PostgreSQL's start-up options.
    pub options: String,
    /// The URL's parameters that are left to the plugin.
    pub parameters: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Encryption {
    Off,
    /// Where the server offers it.
    Preferred,
    Required,
}

/// Whether PostgreSQL's login proves that both sides see the same TLS certificate.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ChannelBinding {
    Off,
    Preferred,
    Required,
}

impl Endpoint {
    /// The server's offer alone decides, so a handshake that fails never leads to plain text.
    pub(super) fn uses_tls(&self, is_offered: bool) -> Result<bool, Trouble> {
        if self.encryption == Encryption::Required && !is_offered {
            return Err(Trouble::Unusable(
                "the server does not offer TLS, which the job asks for".into(),
            ));
        }
        Ok(is_offered && self.encryption != Encryption::Off)
    }

    pub(super) async fn start_tls(
        &self,
        stream: TcpStream,
    ) -> Result<TlsStream<TcpStream>, Trouble> {
        let connector =
            self.tls.connector().map_err(|error| Trouble::Unusable(format!("{error:#}")))?;
        let name = (self.address.host.clone().try_into())
            .map_err(|_| Trouble::Unusable("TLS cannot be used with this host name".into()))?;
        connector.connect(name, stream).await.map_err(|error| {
            let mut message = format!("the TLS handshake failed: {error}");
            let advice = tls::advice(&error);
            message.extend(advice.iter().map(|advice| format!("; {advice}")));
            if self.encryption == Encryption::Preferred {
                message += "; `sslmode=disable` in the URL connects without encryption";
            }
            if advice.is_some() { Trouble::Unusable(message) } else { Trouble::Lost(message) }
        })
    }

    /// The one that a connection is in. Empty if MySQL's URL names none.
    pub fn own_database(&self) -> &str {
        let is_users = self.database.is_empty() && self.dialect == Dialect::PostgreSql;
        self.login.user.as_deref().filter(|_| is_users).unwrap_or(&self.database)
    }

    pub fn server(&self) -> String {
        let kind = if self.dialect == Dialect::MySql { "MySQL" } else { "PostgreSQL" };
        format!("{kind} at {}", self.address)
    }
}

impl capability::Grant for Grant {
    fn describe(&self, _: Role) -> String {
        let place = |endpoint: &Endpoint| {
            let tls = if endpoint.encryption == Encryption::Required { ", over TLS" } else { "" };
            format!("database `{}` of {}{tls}", endpoint.database, endpoint.server())
        };
        let places: Vec<String> = self.endpoints.iter().map(place).collect();
        format!("{} {}", if self.writes { "read and write" } else { "read" }, places.join(" or "))
    }
}
