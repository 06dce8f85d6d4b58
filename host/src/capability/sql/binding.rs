//! The `sql` interface's resource, and its limits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rtunnel_contract::sql::{Facts, Snapshot};
use rtunnel_contract::{Fault, fault};
use rtunnel_formats::quote;
use tokio::sync::mpsc::{Receiver, channel};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::AbortOnDropHandle;
use wasmtime::component::Resource;

use super::change_log::Followed;
use super::driver::{self, Driver, Pages, within};
use super::wit::{Host, HostConnection, Outcome};
use super::{Grant, Trouble, Values, read_only, values};
use crate::sandbox::{FatalFault, HostResult, Sandbox};

const MAX_CONNECTIONS: usize = 8;
/// Of a statement without parameters; otherwise the plugin's memory sets the limit.
const MAX_RUNS: usize = 1 << 20;
const QUEUED_PAGES: usize = 4;
const POLL_TIME: Duration = Duration::from_millis(200);

pub struct Connection {
    state: State,
    facts: Facts,
    /// For messages.
    server: String,
    writes: bool,
    is_in_snapshot: bool,
    /// The longest silence while an answer is due.
    patience: Duration,
    _permit: OwnedSemaphorePermit,
}

enum State {
    Idle(Box<dyn Driver>),
    /// A task has the driver, and reads ahead of the plugin.
    Streaming {
        pages: Receiver<Values>,
        task: AbortOnDropHandle<Result<Box<dyn Driver>, Trouble>>,
        /// Since when the plugin has been waiting.
        starved: Option<Instant>,
    },
    Broken,
}

/// One instance's use of the capability.
struct Usage(Arc<Semaphore>);

impl Default for Usage {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MAX_CONNECTIONS)))
    }
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("plain data")
}

fn malformed(fatal: &FatalFault) -> Fault {
    fatal.violation("it sent malformed SQL parameters")
}

impl Connection {
    /// Leaves the connection broken until the driver is put back.
    fn take_driver(&mut self) -> Result<Box<dyn Driver>, Fault> {
        match std::mem::replace(&mut self.state, State::Broken) {
            State::Idle(driver) => Ok(driver),
            State::Streaming { .. } => Err(fault!("it sent a statement while a query was running")),
            State::Broken => Err(fault!("the connection to {} is lost", self.server).transient()),
        }
    }

    /// The connection outlives a refusal, and no other trouble.
    fn put_back<T>(&mut self, driver: Box<dyn Driver>, answer: &Result<T, Trouble>) {
        if let Ok(_) | Err(Trouble::Refused(_)) = answer {
            self.state = State::Idle(driver);
        }
    }

    async fn describe(&mut self, query: &str) -> Result<String, Fault> {
        let not_a_query = || {
            fault!("{} is no query; a source can only read, with one SELECT", quote(query.trim()))
        };
        if !self.writes && !read_only::is_query(query) {
            return Err(not_a_query());
        }
        let mut driver = self.take_driver()?;
        let columns = within(self.patience, driver.describe(query)).await;
        self.put_back(driver, &columns);
        match columns.map_err(|trouble| trouble.into_fault(&self.server))? {
            // Such as SELECT INTO, which a read-only transaction lets write a file.
            columns if columns.is_empty() => Err(not_a_query()),
            columns => Ok(json(&columns)),
        }
    }

    async fn query(
        &mut self,
        query: String,
        parameters: Values,
        fetch_size: u32,
        fatal: &FatalFault,
    ) -> Result<String, Fault> {
        values::parameters(&parameters).ok_or_else(|| malformed(fatal))?;
        let columns = self.describe(&query).await?;
        let (mut driver, (sender, pages)) = (self.take_driver()?, channel(QUEUED_PAGES));
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let parameters = values::parameters(&parameters).unwrap_or_default();
            let mut pages = Pages::new(sender);
            driver.query(&query, &parameters, fetch_size, &mut pages).await?;
            pages.send().await?;
            Ok(driver)
        }));
        self.state = State::Streaming { pages, task, starved: None };
        Ok(columns)
    }

    async fn fetch(&mut self) -> Result<Option<Values>, Fault> {
        let State::Streaming { pages, task, starved } = &mut self.state else {
            return Err(fault!("it fetched rows with no query running"));
        };
        let since = *starved.get_or_insert_with(Instant::now);
        let ended = match tokio::time::timeout(POLL_TIME, pages.recv()).await {
            Ok(Some(page)) => {
                *starved = None;
                return Ok(Some(page));
            }
            Ok(None) => task.await?,
            Err(_) if since.elapsed() < self.patience => return Ok(Some(Values::empty())),
            Err(_) => Err(Trouble::silent_for(self.patience)),
        };
        self.state = State::Broken;
        self.state = State::Idle(ended.map_err(|trouble| trouble.into_fault(&self.server))?);
        Ok(None)
    }

    async fn execute(
        &mut self,
        statement: &str,
        parameters: &Values,
        runs: usize,
        fatal: &FatalFault,
    ) -> Result<Outcome, Fault> {
        let all = values::parameters(parameters).ok_or_else(|| malformed(fatal))?;
        let runs: Vec<&[_]> = match all.len().checked_div(runs) {
            Some(0) if all.is_empty() && runs <= MAX_RUNS => vec![&[]; runs],
            Some(each @ 1..) if each * runs == all.len() => all.chunks(each).collect(),
            _ => return Err(malformed(fatal)),
        };
        let snapshot = Snapshot::of_statement(statement);
        let is_setting = || read_only::is_session_setting(statement) && all.is_empty();
        if self.is_in_snapshot {
            // A setting could make the transaction writable.
            return Err(fault!("it sent {} after beginning a snapshot", quote(statement.trim())));
        } else if !self.writes && snapshot.is_none() && !is_setting() {
            return Err(fatal.violation(format_args!(
                "it sent {}, but only a sink may do more than read and SET options of its session",
                quote(statement.trim())
            )));
        }
        let mut driver = self.take_driver()?;
        let work = async {
            if self.writes {
                return driver.execute(statement, &runs).await;
            } else if let Some(snapshot) = &snapshot {
                self.facts.snapshot = driver.begin_snapshot(snapshot).await?;
                self.is_in_snapshot = true;
            } else {
                driver.set_session_option(statement).await?;
            }
            Ok(0)
        };
        let answer = within(self.patience, work).await;
        self.put_back(driver, &answer);
        self.outcome(answer)
    }

    async fn try_preparing(&mut self, query: &str) -> Result<Outcome, Fault> {
        let mut driver = self.take_driver()?;
        let columns = within(self.patience, driver.describe(query)).await;
        self.put_back(driver, &columns);
        self.outcome(columns.map(|_| 0))
    }

    fn outcome(&self, answer: Result<u64, Trouble>) -> Result<Outcome, Fault> {
        match answer {
            Ok(affected) => Ok(Outcome::Done(affected)),
            Err(Trouble::Refused(refusal)) => Ok(Outcome::Refused(refusal)),
            Err(trouble) => Err(trouble.into_fault(&self.server)),
        }
    }
}

impl Sandbox {
    async fn connect_sql(&mut self, name: &str) -> Result<Connection, Fault> {
        self.fatal.check()?;
        let grant = self.access.grants.get::<Grant>(name).ok_or_else(|| {
            self.fatal.violation("it opened a database connection, which is not granted; that takes a running plugin that declares `sql`, and a block with a JDBC `url`")
        })?;
        let permit = self.extensions.get_mut::<Usage>().0.clone().try_acquire_owned();
        let too_many = format!("it opened more than {MAX_CONNECTIONS} SQL connections");
        let permit = permit.map_err(|_| self.fatal.violation(too_many))?;
        let mut grant = grant.clone();
        grant.writes &= !self.access.skips_writes();
        if let Some(followed) = &*self.access.extensions.get::<Followed>().0.lock()
            && name.is_empty()
        {
            grant.endpoints = vec![followed.clone()];
        }
        let (driver, facts, endpoint) = driver::connect(&grant).await?;
        Ok(Connection {
            state: State::Idle(driver),
            facts,
            server: endpoint.server(),
            writes: grant.writes,
            is_in_snapshot: false,
            patience: endpoint.socket_timeout.unwrap_or(self.access.limits.wait),
            _permit: permit,
        })
    }
}

impl Host for Sandbox {}

impl HostConnection for Sandbox {
    async fn open(&mut self, name: String) -> HostResult<Resource<Connection>> {
        let connection = self.connect_sql(&name).await;
        self.hold(connection.map_err(Into::into))
    }

    async fn facts(&mut self, connection: Resource<Connection>) -> wasmtime::Result<String> {
        Ok(json(&self.handles.get(&connection)?.facts))
    }

    async fn describe(
        &mut self,
        connection: Resource<Connection>,
        query: String,
    ) -> HostResult<String> {
        Ok(self.fatal.allow(self.handles.get_mut(&connection)?.describe(&query)).await)
    }

    async fn query(
        &mut self,
        connection: Resource<Connection>,
        query: String,
        parameters: Values,
        fetch_size: u32,
    ) -> HostResult<String> {
        let connection = self.handles.get_mut(&connection)?;
        Ok(self.fatal.allow(connection.query(query, parameters, fetch_size, &self.fatal)).await)
    }

    /// A result that broke off must not pass for a whole one.
    async fn fetch(&mut self, connection: Resource<Connection>) -> HostResult<Option<Values>> {
        Ok(self.fatal.guard(self.handles.get_mut(&connection)?.fetch()).await)
    }

    async fn execute(
        &mut self,
        connection: Resource<Connection>,
        statement: String,
        parameters: Values,
        runs: u32,
    ) -> HostResult<Outcome> {
        let connection = self.handles.get_mut(&connection)?;
        let is_harmless = || {
            read_only::is_session_setting(&statement)
                || Snapshot::of_statement(&statement).is_some()
        };
        // A sink asks that way whether a table exists, so the server must answer.
        if self.access.skips_writes() && read_only::is_select(&statement) {
            return Ok(self.fatal.allow(connection.try_preparing(&statement)).await);
        } else if self.access.skips_writes() && !is_harmless() {
            let all = values::parameters(&parameters).unwrap_or_default();
            self.access.record_skipped(&statement, all.iter().map(values::Parameter::spelt));
            return Ok(Ok(Outcome::Done(runs.into())));
        }
        let work = connection.execute(&statement, &parameters, runs as usize, &self.fatal);
        Ok(self.fatal.allow(work).await)
    }

    async fn drop(&mut self, connection: Resource<Connection>) -> wasmtime::Result<()> {
        self.handles.delete(connection)?;
        Ok(())
    }
}
