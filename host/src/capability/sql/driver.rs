//! What is the same for both kinds of server: connecting, time-outs and streaming.

use std::io;
use std::time::Duration;

use async_trait::async_trait;
use rtunnel_contract::sql::{Dialect, Facts, ResultColumn, Snapshot};
use rtunnel_contract::{Fault, fault};
use tokio::sync::mpsc::Sender;

use super::mysql::MySql;
use super::postgres::Postgres;
use super::{Endpoint, Grant, Parameter, Refusal, Values};
use crate::net::tls;

pub const PAGE_BYTES: usize = 512 << 10;
const MAX_PAUSE: Duration = Duration::from_secs(30);

/// A row must fit a plugin's memory several times over.
pub const MAX_ROW_BYTES: usize = 256 << 20;

pub enum Trouble {
    /// The server said no, and can still be used.
    Refused(Refusal),
    /// The connection is gone, or never came about.
    Lost(String),
    /// Trying again will not help.
    Unusable(String),
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        match tls::advice(&error) {
            Some(advice) => Self::Unusable(format!("{error}; {advice}")),
            None if error.kind() == io::ErrorKind::UnexpectedEof => {
                Self::Lost("connection closed".into())
            }
            None => Self::Lost(error.to_string()),
        }
    }
}

impl Trouble {
    pub fn huge_row() -> Self {
        Self::Unusable("a row is larger than the limit of 256 MB".into())
    }

    /// Says which run of a statement was refused.
    pub fn in_run(self, run: u32) -> Self {
        match self {
            Self::Refused(refusal) => Self::Refused(Refusal { run, ..refusal }),
            other => other,
        }
    }

    pub fn silent_for(limit: Duration) -> Self {
        Self::Lost(format!(
            "no answer for {limit:?}; `sandbox.wait` and the URL's socketTimeout allow more"
        ))
    }

    pub fn into_fault(self, server: &str) -> Fault {
        match self {
            Self::Refused(Refusal { message, state, .. }) => {
                fault!("{server} said: {message} (SQLSTATE {state})")
            }
            Self::Lost(cause) => fault!("{server}: {cause}").transient(),
            Self::Unusable(cause) => fault!("{server}: {cause}"),
        }
    }
}

pub async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Trouble>>,
) -> Result<T, Trouble> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| Err(Trouble::silent_for(limit)))
}

/// A connection to either kind of server.
#[async_trait]
pub trait Driver: Send {
    async fn describe(&mut self, query: &str) -> Result<Vec<ResultColumn>, Trouble>;

    /// The last rows are left in `pages`, for the caller to send.
    async fn query(
        &mut self,
        query: &str,
        parameters: &[Parameter<'_>],
        fetch_size: u32,
        pages: &mut Pages,
    ) -> Result<(), Trouble>;

    /// Each element of `runs` is the parameters of one. Gives the number of affected rows.
    async fn execute(&mut self, text: &str, runs: &[&[Parameter<'_>]]) -> Result<u64, Trouble>;

    async fn set_session_option(&mut self, statement: &str) -> Result<(), Trouble>;

    /// Gives the snapshot's name, if it is shared.
    async fn begin_snapshot(&mut self, snapshot: &Snapshot) -> Result<Option<String>, Trouble>;
}

pub async fn connect(grant: &Grant) -> Result<(Box<dyn Driver>, Facts, &Endpoint), Fault> {
    let ((driver, version), endpoint) =
        first_to_answer(grant, |endpoint| reach(endpoint, grant.writes)).await?;
    let mut facts = Facts::default();
    (facts.dialect, facts.version) = (endpoint.dialect, version);
    facts.address = endpoint.address.to_string();
    facts.database = endpoint.database.clone();
    facts.parameters = endpoint.parameters.clone();
    Ok((driver, facts, endpoint))
}

/// Tries the endpoints in turn, and again as often as the grant says.
pub async fn first_to_answer<'a, T, F: Future<Output = Result<T, Trouble>>>(
    grant: &'a Grant,
    reach: impl Fn(&'a Endpoint) -> F,
) -> Result<(T, &'a Endpoint), Fault> {
    let mut pause = Duration::from_secs(1);
    for _ in 0..grant.retries {
        match try_each(&grant.endpoints, &reach).await {
            Err(fault) if fault.transient => tracing::info!("{fault}; trying again in {pause:?}"),
            outcome => return outcome,
        }
        tokio::time::sleep(pause).await;
        pause = MAX_PAUSE.min(2 * pause);
    }
    try_each(&grant.endpoints, &reach).await
}

async fn try_each<'a, T, F: Future<Output = Result<T, Trouble>>>(
    endpoints: &'a [Endpoint],
    reach: &impl Fn(&'a Endpoint) -> F,
) -> Result<(T, &'a Endpoint), Fault> {
    let mut faults = Vec::new();
    for endpoint in endpoints {
        let limit = endpoint.connect_timeout;
        let attempt = tokio::time::timeout(limit, reach(endpoint)).await;
        let silent = || format!("no answer within {limit:?}; check the port and the firewall");
        match attempt.unwrap_or_else(|_| Err(Trouble::Lost(silent()))) {
            Ok(reached) => return Ok((reached, endpoint)),
            Err(trouble) => {
                let hint = match &trouble {
                    Trouble::Refused(refusal) if refusal.state.starts_with("28") => {
                        "; check `username` and `password`"
                    }
                    _ => "",
                };
                let mut fault = trouble.into_fault(&endpoint.server());
                fault.message = format!("cannot connect: {}{hint}", fault.message);
                faults.push(fault);
            }
        }
    }
    let joined = faults.into_iter().reduce(|mut all, next| {
        all.message += &format!("\n{}", next.message);
        all
    });
    Err(joined.unwrap_or_else(|| fault!("the job names no database")).at("url"))
}

/// Gives the server's version too.
async fn reach(endpoint: &Endpoint, writes: bool) -> Result<(Box<dyn Driver>, String), Trouble> {
    if endpoint.dialect == Dialect::MySql {
        let (driver, version) = MySql::connect(endpoint, writes).await?;
        return Ok((Box::new(driver), version));
    }
    let (driver, version) = Postgres::connect(endpoint, writes).await?;
    Ok((Box::new(driver), version))
}

/// Gathers a result's rows. Sending waits for the plugin, and so does the server.
pub struct Pages {
    pub page: Values,
    sender: Sender<Values>,
}

impl Pages {
    pub fn new(sender: Sender<Values>) -> Self {
        Self { page: Values::empty(), sender }
    }

    pub async fn end_row(&mut self) -> Result<(), Trouble> {
        match self.page.byte_size() {
            0..PAGE_BYTES => Ok(()),
            PAGE_BYTES..MAX_ROW_BYTES => self.send().await,
            _ => Err(Trouble::huge_row()),
        }
    }

    pub async fn send(&mut self) -> Result<(), Trouble> {
        if self.page.kinds.is_empty() {
            return Ok(());
        }
        let page = std::mem::replace(&mut self.page, Values::empty());
        self.sender.send(page).await.map_err(|_| Trouble::Lost("the query was abandoned".into()))
    }
}
