//! A logged-in connection to one server, and what that server says about itself.
//!
//! Only AUTH and SELECT are required. INFO and the rest improve the checks where they are allowed.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use redis::FromRedisValue;
use rtunnel_contract::Fault;
use rtunnel_job::{Dialect, Term};
use tokio_rustls::TlsConnector;

use super::link::{Allowance, Link, Silence};
use super::resp::{self, DecodeError};
use crate::capability::redis::advice::explained;
use crate::net::{Address, Login, tls};
use crate::sandbox::process;

/// A host that drops packets should not use up the whole time allowed for reconnecting.
const MAX_CONNECT_TIME: Duration = Duration::from_secs(5);

/// Why a server cannot be used.
#[derive(Debug, Clone)]
pub enum Trouble {
    /// It may pass: the server is down, loading or failing over.
    Passing(String),
    /// Waiting will not help: a wrong password, certificate or mode.
    Lasting(String),
}

impl Trouble {
    pub fn message(&self) -> &str {
        let (Self::Passing(message) | Self::Lasting(message)) = self;
        message
    }

    pub fn of_link(address: &Address, error: &io::Error, dialect: Dialect) -> Self {
        let (said, cause) = (format!("Redis at {address}: {error}"), error.get_ref());
        if let Some(advice) = tls::advice_in(dialect, error) {
            Self::Lasting(format!("{said}; {advice}"))
        } else if cause.and_then(|cause| cause.downcast_ref()) == Some(&DecodeError::NotRedis) {
            Self::Lasting(said + &check_the_port(dialect))
        } else if error.kind() == io::ErrorKind::InvalidData {
            Self::Lasting(said)
        } else if cause.is_some_and(|cause| cause.is::<Silence>()) {
            Self::Passing(format!("{said} (`{}`)", dialect.option("timeout_ms")))
        } else {
            Self::Passing(said)
        }
    }
}

impl From<Trouble> for Fault {
    fn from(trouble: Trouble) -> Self {
        Self::new(trouble.message())
    }
}

/// The end of a message about a server that does not answer as Redis would.
pub fn check_the_port(dialect: Dialect) -> String {
    format!("; check the port, and whether it needs {}", dialect.term(Term::RedisTls))
}

/// The two have separate logins.
#[derive(Debug, Clone, Copy)]
pub enum ServerKind {
    Data,
    Sentinel,
}

/// The fields of INFO; none if it is denied.
#[derive(Debug, Clone, Default)]
pub struct Info {
    fields: HashMap<String, String>,
    /// An ACL denies it, so the server is no proxy that lacks the command.
    pub is_forbidden: bool,
}

impl Info {
    pub fn parse(text: &str) -> Self {
        let fields = text.lines().filter_map(|line| line.split_once(':'));
        let fields = fields.map(|(field, value)| (field.into(), value.into())).collect();
        Self { fields, is_forbidden: false }
    }

    pub fn number(&self, field: &str) -> Option<u64> {
        self.get(field)?.parse().ok()
    }

    pub fn get(&self, field: &str) -> Option<&str> {
        self.fields.get(field).map(String::as_str)
    }

    pub fn is(&self, field: &str, value: &str) -> bool {
        self.get(field) == Some(value)
    }

    /// The databases that hold keys, each with their number.
    pub fn databases(&self) -> BTreeMap<u32, u64> {
        let database = |(name, counts): (&String, &String)| {
            let keys = counts.strip_prefix("keys=")?.split(',').next()?;
            Some((name.strip_prefix("db")?.parse().ok()?, keys.parse().ok()?))
        };
        self.fields.iter().filter_map(database).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }
}

pub struct Node {
    pub address: Address,
    pub peer: SocketAddr,
    pub link: Link,
    pub info: Info,
    /// The server's number for this connection, if it writes.
    pub client_id: Option<u64>,
    connected: Instant,
    kind: ServerKind,
    dialect: Dialect,
}

/// A command's reply, or the server's refusal.
pub type Said<T> = Result<T, String>;

impl Node {
    pub async fn connect(
        address: &Address,
        tls: Option<&TlsConnector>,
        login: &Login,
        timeout: Duration,
        kind: ServerKind,
        dialect: Dialect,
    ) -> Result<Self, Trouble> {
        let limit = timeout.min(MAX_CONNECT_TIME);
        let Ok(connected) = tokio::time::timeout(limit, address.connect(tls)).await else {
            let hint = if tls.is_some() { ", and that this port speaks TLS" } else { "" };
            return Err(Trouble::Passing(format!(
                "cannot reach Redis at {address} within {limit:?}; check the firewall{hint}"
            )));
        };
        let (stream, peer) = match connected {
            Ok(connected) => connected,
            Err(error) if tls::advice(&error).is_some() => {
                return Err(Trouble::of_link(address, &error, dialect));
            }
            Err(error) if process::is_out_of_descriptors(&error) => {
                return Err(Trouble::Lasting(format!("cannot connect to {address}: {error}")));
            }
            Err(error) => {
                return Err(Trouble::Passing(format!(
                    "cannot reach Redis at {address}: {error}; check the address, and that the server runs"
                )));
            }
        };
        let node = Self {
            address: address.clone(),
            peer,
            link: Link::new(stream, timeout),
            info: Info::default(),
            client_id: None,
            connected: Instant::now(),
            kind,
            dialect,
        };
        node.log_in(login).await?;
        Ok(node)
    }

    async fn log_in(&self, login: &Login) -> Result<(), Trouble> {
        let Some(words) = login_command(login) else { return Ok(()) };
        let said: Said<()> = self.ask(&words).await?;
        said.map_err(|refusal| {
            // A server without AUTH echoes the arguments.
            let refusal = refusal.split(", with args").next().unwrap_or_default();
            let user =
                login.user.as_ref().map(|user| format!(" as user `{user}`")).unwrap_or_default();
            let message = format!(
                "Redis at {} refused the login{user}: {}",
                self.address,
                explained(refusal)
            );
            if refusal.contains("max number of clients") {
                Trouble::Passing(message)
            } else {
                let login = match self.kind {
                    ServerKind::Data => Term::RedisLogin,
                    ServerKind::Sentinel => Term::SentinelLogin,
                };
                Trouble::Lasting(format!("{message} Check {}.", self.dialect.term(login)))
            }
        })
    }

    /// Sends one command of the host's own, and waits for it.
    pub async fn ask<T: FromRedisValue>(&self, words: &[&str]) -> Result<Said<T>, Trouble> {
        self.ask_bytes(&words.iter().map(|word| word.as_bytes()).collect::<Vec<_>>()).await
    }

    pub async fn ask_bytes<T: FromRedisValue>(&self, words: &[&[u8]]) -> Result<Said<T>, Trouble> {
        let mut bytes = Vec::new();
        resp::encode(words.iter().copied(), &mut bytes);
        let replies = self
            .link
            .send(vec![bytes.into()], 1, &Allowance::new(64 << 20))
            .exchange()
            .await
            .replies;
        if replies.len() == 0 {
            return Err(self.trouble());
        }
        match replies.error(0).map(String::from_utf8_lossy) {
            Some(refusal) if refusal.starts_with("NOAUTH") => {
                Err(needs_password(&self.address, self.kind, self.dialect))
            }
            Some(refusal) if refusal.starts_with("DENIED") => {
                Err(Trouble::Lasting(format!("Redis at {}: {refusal}", self.address)))
            }
            Some(refusal) => Ok(Err(refusal.into())),
            None => Ok(T::from_redis_value(replies.value(0)).map_err(|_| {
                format!("its reply to {} has an unknown form", words[0].escape_ascii())
            })),
        }
    }

    pub async fn ask_info(&self) -> Result<Info, Trouble> {
        Ok(match self.ask::<String>(&["INFO"]).await? {
            Ok(text) => Info::parse(&text),
            Err(refusal) => Info { is_forbidden: refusal.starts_with("NOPERM"), ..Info::default() },
        })
    }

    /// Equal for two nodes only if the same server process is behind both.
    pub fn process_id(&self) -> String {
        self.info
            .get("run_id")
            .map_or_else(|| format!("{} at {:?}", self.address, self.connected), Into::into)
    }

    /// Why the link broke.
    pub fn trouble(&self) -> Trouble {
        Trouble::of_link(
            &self.address,
            self.link.broken().unwrap_or(&io::ErrorKind::BrokenPipe.into()),
            self.dialect,
        )
    }
}

pub fn needs_password(address: &Address, kind: ServerKind, dialect: Dialect) -> Trouble {
    let advice = dialect.term(match kind {
        ServerKind::Data => Term::GiveRedisLogin,
        ServerKind::Sentinel => Term::GiveSentinelLogin,
    });
    Trouble::Lasting(format!("Redis at {address} wants a password (NOAUTH); {advice}"))
}

pub fn login_command(login: &Login) -> Option<Vec<&str>> {
    match (login.user.as_deref(), login.password.as_deref()) {
        (None, None) => None,
        // Redis 5 knows no users, and a URL often names the default one.
        (None | Some("default"), Some(password)) => Some(vec!["AUTH", password]),
        (Some(user), password) => Some(vec!["AUTH", user, password.unwrap_or_default()]),
    }
}
