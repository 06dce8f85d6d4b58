//! The `change-log` interface's function and resource.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use rtunnel_contract::change_log::CapturedTable;
use rtunnel_contract::sql::Dialect;
use rtunnel_contract::{Fault, fault};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use wasmtime::component::{HasSelf, Linker, Resource};

use super::Settings;
use super::feed::{self, Ends, LogSource};
use super::mysql::Binlog;
use super::outbox::{Bookmark, Page, Rows};
use super::postgres::Wal;
use super::prerequisites::Unmet;
use super::subscription::{Subscription, title};
use crate::capability::sql::Grant;
use crate::capability::sql::driver::within;
use crate::capability::sql::generated::rtunnel::plugin::change_log::{self as wit, Changes};
use crate::sandbox::{HostResult, Sandbox};

const QUEUED_PAGES: usize = 8;
/// A barrier waits for the reader this long.
const POLL_TIME: Duration = Duration::from_millis(50);
const CLOSING_TIME: Duration = Duration::from_secs(10);

type Ending = Shared<BoxFuture<'static, Result<(), Fault>>>;

pub struct Log {
    pages: mpsc::Receiver<Page>,
    /// None until the first page, which has no rows.
    position: Option<Box<dyn Bookmark>>,
    acknowledged: watch::Sender<Option<String>>,
    reading: CancellationToken,
    ending: Ending,
}

/// An instance's one log, for [`close`] to find.
#[derive(Default)]
struct Opened(Option<(CancellationToken, Ending)>);

impl Log {
    /// None at the log's end.
    async fn next(&mut self) -> Result<Option<Rows>, Fault> {
        match tokio::time::timeout(POLL_TIME, self.pages.recv()).await {
            Ok(Some(Page { rows, behind })) => {
                self.position = Some(behind);
                Ok(Some(rows))
            }
            Ok(None) => self.ending.clone().await.map(|()| None),
            Err(_) => Ok(Some(Rows::default())),
        }
    }

    async fn position(&mut self) -> Result<Option<String>, Fault> {
        if self.position.is_none() {
            self.next().await?;
        } else if self.pages.is_closed() && !self.reading.is_cancelled() {
            // A long snapshot should not be read to its end for nothing.
            self.ending.clone().await?;
        }
        Ok(self.position.as_ref().map(|position| position.encode()))
    }
}

async fn survey<S: LogSource>(
    mut subscription: Subscription,
    grant: &Grant,
    earlier: Option<Vec<CapturedTable>>,
) -> Result<Vec<CapturedTable>, Fault> {
    let mut source: S = feed::connect(&mut subscription, grant).await?;
    let (Subscription { settings, endpoint, .. }, patience) =
        (&subscription, subscription.patience());
    let (mut unmet, server) = (Unmet::default(), endpoint.server());
    let tables = match earlier {
        Some(tables) => tables,
        None => {
            let listed = within(patience, source.list_tables()).await;
            let listed = listed.map_err(|trouble| trouble.into_fault(&server))?;
            settings.selection.choose(&listed, endpoint, &mut unmet)?
        }
    };
    let surveyed = within(patience, source.survey(tables, &mut unmet)).await;
    let checked = surveyed.and_then(|tables| unmet.into_result().map(|()| tables));
    checked.map_err(|trouble| trouble.into_fault(&server))
}

impl Sandbox {
    /// `tables` is the plugin's JSON.
    fn subscribe(&self, tables: &str) -> Result<(Subscription, Grant), Fault> {
        let grants = &self.access.grants;
        let (Some(settings), Some(grant)) = (grants.get::<Settings>(""), grants.get::<Grant>(""))
        else {
            return Err(self.fatal.violation(
                "it asked for a database's log; that takes a running source that declares `sql` and the option `table-names`",
            ));
        };
        let tables: Vec<CapturedTable> = serde_json::from_str(tables)
            .map_err(|_| self.fatal.violation("it sent a malformed list of tables"))?;
        let endpoint = grant.endpoints[0].clone();
        if let Some(foreign) = settings.selection.find_foreign(&tables, &endpoint)? {
            return Err(self.fatal.fail(fault!(
                "it asked for the changes to {}, which the block does not name; if the job was edited, undo that or start it afresh",
                title(foreign)
            )));
        }
        let (access, settings) = (self.access.clone(), settings.clone());
        Ok((Subscription { access, settings, endpoint, tables: tables.into() }, grant.clone()))
    }

    fn open_log(&mut self, tables: &str, position: Option<String>) -> Result<Log, Fault> {
        self.fatal.check()?;
        let (subscription, grant) = self.subscribe(tables)?;
        if self.access.services.dry_run {
            return Err(self.fatal.violation("it opened a database's log in a dry run"));
        } else if self.extensions.get_mut::<Opened>().0.is_some() {
            return Err(self.fatal.violation("it opened two logs at once"));
        }
        let ((sender, pages), (acknowledged, told)) =
            (mpsc::channel(QUEUED_PAGES), watch::channel(None));
        let (reading, closing) = (CancellationToken::new(), CancellationToken::new());
        let ends = Ends {
            pages: sender,
            acknowledged: told,
            reading: reading.clone(),
            closing: closing.clone(),
        };
        let task = AbortOnDropHandle::new(match subscription.settings.dialect {
            Dialect::MySql => {
                tokio::spawn(feed::run::<Binlog>(subscription, Arc::new(grant), position, ends))
            }
            _ => tokio::spawn(feed::run::<Wal>(subscription, Arc::new(grant), position, ends)),
        });
        let ending = async { task.await? }.boxed().shared();
        self.extensions.get_mut::<Opened>().0 = Some((closing, ending.clone()));
        Ok(Log { pages, position: None, acknowledged, reading, ending })
    }
}

/// Sends the last acknowledgement, and makes the last check of the tables.
pub async fn close(instance: &mut Sandbox) -> Result<(), Fault> {
    let Some((closing, ending)) = instance.extensions.get_mut::<Opened>().0.take() else {
        return Ok(());
    };
    // The plugin has been told how it ended.
    if ending.peek().is_some() {
        return Ok(());
    }
    closing.cancel();
    let unchecked = || {
        fault!("the database did not answer, so its tables could not be checked a last time")
            .transient()
    };
    tokio::time::timeout(CLOSING_TIME, ending).await.unwrap_or_else(|_| Err(unchecked()))
}

pub fn link(linker: &mut Linker<Sandbox>) -> wasmtime::Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |sandbox| sandbox)
}

impl wit::Host for Sandbox {
    async fn survey(&mut self, earlier: Option<String>) -> HostResult<String> {
        let subscribed = self.subscribe(earlier.as_deref().unwrap_or("[]"));
        let work = async move {
            let (subscription, grant) = subscribed?;
            let earlier = earlier.map(|_| subscription.tables.to_vec());
            let tables = match subscription.settings.dialect {
                Dialect::MySql => survey::<Binlog>(subscription, &grant, earlier).await,
                _ => survey::<Wal>(subscription, &grant, earlier).await,
            };
            Ok(serde_json::to_string(&tables?)?)
        };
        Ok(self.fatal.guard(work).await)
    }
}

impl wit::HostLog for Sandbox {
    async fn open(
        &mut self,
        tables: String,
        position: Option<String>,
    ) -> HostResult<Resource<Log>> {
        let log = self.open_log(&tables, position);
        self.hold(log.map_err(Into::into))
    }

    async fn position(&mut self, log: Resource<Log>) -> HostResult<Option<String>> {
        Ok(self.fatal.guard(self.handles.get_mut(&log)?.position()).await)
    }

    async fn read(&mut self, log: Resource<Log>) -> HostResult<Option<Changes>> {
        let log = self.handles.get_mut(&log)?;
        log.reading.cancel();
        let changes =
            |Rows { table, kinds, cells, .. }| Changes { table: table as u32, kinds, cells };
        Ok(self.fatal.guard(log.next()).await.map(|rows| rows.map(changes)))
    }

    async fn acknowledge(&mut self, log: Resource<Log>, position: String) -> HostResult<()> {
        self.handles.get(&log)?.acknowledged.send_replace(Some(position));
        Ok(Ok(()))
    }

    async fn drop(&mut self, log: Resource<Log>) -> wasmtime::Result<()> {
        self.handles.delete(log)?;
        self.extensions.get_mut::<Opened>().0 = None;
        Ok(())
    }
}
