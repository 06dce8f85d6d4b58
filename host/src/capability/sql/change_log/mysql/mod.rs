//! The binary log of MySQL and MariaDB, read as a replica reads it.
//!
//! | Module | Its job |
//! |---|---|
//! | `catalog`, `checks` | What the server says of the tables, and what they need. |
//! | `start`, `gtids` | Where a job begins, and asking for the log from a place. |
//! | `events`, `statement` | Transactions, and the statements that concern a table. |
//! | `rows`, `cells`, `charset`, `json` | Logged rows, spelt as a query's are. |

mod catalog;
mod cells;
mod charset;
mod checks;
mod events;
mod gtids;
mod json;
mod rows;
mod start;
mod statement;

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use catalog::{Cascade, Catalog, Definition, quoted};
use cells::Speller;
use charset::Charset;
use events::{Mapped, Transaction};
use futures_util::StreamExt;
use gtids::{GtidPosition, GtidSet};
use mysql_async::{BinlogStream, Error};
use mysql_common::binlog::events::Event;
use rtunnel_contract::change_log::CapturedTable;
use serde::{Deserialize, Serialize};

use super::feed::LogSource;
use super::outbox::{self, Outbox};
use super::prerequisites::Unmet;
use super::settings::{Offset, Stop};
use super::subscription::{Subscription, diverged, title};
use crate::capability::sql::Trouble;

const LOG_IS_UNREADABLE: u16 = 1236;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Place {
    /// The one whose files `offset` is in.
    server: String,
    /// With GTIDs, it is unknown until the log has told it.
    offset: Option<Offset>,
    /// All that has been read. Where there are any, the log is asked for by these.
    gtids: Option<Gtids>,
    /// Transactions are passed over until one is this late, in milliseconds since 1970.
    not_before: Option<i64>,
    /// The log is read from its oldest file, and has had no captured row yet. So whatever has
    /// happened to the tables so far has cost the sinks nothing.
    is_before_rows: bool,
    /// The XA transactions that are prepared, and known not to change a captured table.
    prepared: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Gtids {
    MySql(GtidSet),
    MariaDb(GtidPosition),
}

impl outbox::Place for Place {
    fn has_reached(&self, other: &Self) -> bool {
        self.offset
            .as_ref()
            .zip(other.offset.as_ref())
            .is_some_and(|(own, end)| own.has_reached(end))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.offset, &self.gtids) {
            (Some(offset), _) => write!(f, "position {offset}"),
            (None, Some(Gtids::MySql(gtids))) => write!(f, "position {gtids}"),
            (None, Some(Gtids::MariaDb(gtids))) => write!(f, "position {gtids}"),
            (None, None) => f.write_str("no position"),
        }
    }
}

pub struct Binlog {
    subscription: Subscription,
    catalog: Catalog,
    stream: Option<BinlogStream>,
    /// For each captured table.
    spellers: Vec<Vec<Speller>>,
    cascades: Vec<Vec<Cascade>>,
    /// By the numbers that the present file gives its tables.
    maps: HashMap<u64, Mapped>,
    transaction: Transaction,
    /// The end of the latest event.
    reached: Option<Offset>,
    /// The stream has just begun, at the start of a file.
    is_at_oldest: bool,
    end: Option<Offset>,
}

impl Binlog {
    fn ignores_case(&self) -> bool {
        self.catalog.variable("lower_case_table_names") != "0"
    }

    /// With the columns that it had `earlier`, if it comes with any.
    async fn define(&mut self, earlier: &CapturedTable) -> Result<Definition, Trouble> {
        let definition = self.catalog.define(earlier).await?;
        let mut definition = definition
            .ok_or_else(|| diverged(format_args!("{} was dropped or renamed", title(earlier))))?;
        if !earlier.columns.is_empty() {
            self.subscription.narrow(&mut definition.table, earlier)?;
            definition.columns.truncate(earlier.columns.len());
        }
        Ok(definition)
    }

    /// Fails unless the table is still as planned, and can be logged.
    async fn inspect(&mut self, planned: &CapturedTable) -> Result<Definition, Trouble> {
        let (definition, mut unmet) = (self.define(planned).await?, Unmet::default());
        Subscription::check_keys(&definition.table, planned)?;
        self.check_table(&definition, &mut unmet);
        unmet.into_result().map(|()| definition)
    }

    async fn load_tables(&mut self) -> Result<(), Trouble> {
        let mut charsets = HashMap::<String, Arc<Charset>>::new();
        for table in self.subscription.tables.clone().iter() {
            let (Definition { columns, cascades, .. }, mut spellers) =
                (self.inspect(table).await?, Vec::new());
            for column in columns {
                let name = column.charset.clone().unwrap_or("binary".into());
                if !charsets.contains_key(&name) {
                    charsets.insert(
                        name.clone(),
                        Charset::load(&name, &mut self.catalog).await?.into(),
                    );
                }
                spellers.push(Speller::new(column, charsets[&name].clone()));
            }
            self.spellers.push(spellers);
            self.cascades.push(cascades);
        }
        Ok(())
    }
}

impl LogSource for Binlog {
    type Place = Place;
    type Message = Event;

    async fn connect(subscription: Subscription) -> Result<Self, Trouble> {
        Ok(Self {
            catalog: Catalog::connect(&subscription.endpoint).await?,
            end: if let Stop::Specific(end) = &subscription.settings.stop {
                Some(end.clone())
            } else {
                None
            },
            subscription,
            stream: None,
            spellers: Vec::new(),
            cascades: Vec::new(),
            maps: HashMap::new(),
            transaction: Transaction::default(),
            reached: None,
            is_at_oldest: false,
        })
    }

    async fn list_tables(&mut self) -> Result<Vec<CapturedTable>, Trouble> {
        self.catalog.tables().await
    }

    async fn survey(
        &mut self,
        tables: Vec<CapturedTable>,
        unmet: &mut Unmet,
    ) -> Result<Vec<CapturedTable>, Trouble> {
        let (user, mut surveyed) = (self.user().await?, Vec::new());
        self.check_variables(unmet);
        self.check_log(&tables, &user, unmet).await?;
        for table in &tables {
            let definition = self.define(table).await?;
            if !definition.may_select {
                unmet.mend(
                    "the user lacks a right",
                    format!("GRANT SELECT ON {} TO {user}", quoted(table)),
                );
            }
            self.check_table(&definition, unmet);
            surveyed.push(definition.table);
        }
        // The catalog hides a table from a user who has no right on it.
        for name in
            self.subscription.settings.selection.unseen(&tables, &self.subscription.endpoint)
        {
            let parts: Vec<String> =
                name.split('.').map(|part| catalog::quote_name(part.trim_matches('`'))).collect();
            unmet.mend(
                "if such a table exists, the user lacks the right to read it",
                format!("GRANT SELECT ON {} TO {user}", parts.join(".")),
            );
        }
        Ok(surveyed)
    }

    async fn fix_place(&mut self) -> Result<Place, Trouble> {
        self.begin().await
    }

    async fn start(&mut self, outbox: &mut Outbox<Place>) -> Result<(), Trouble> {
        self.load_tables().await?;
        self.stream = Some(self.request_log(outbox.place()).await?);
        let covers_sinks = outbox.place_covers_sinks();
        let place = outbox.place_mut();
        if place.server != self.catalog.identity() {
            self.subscription.fail_over(covers_sinks)?;
            (place.server, place.offset) = (self.catalog.identity().into(), None);
        }
        self.is_at_oldest =
            place.offset.as_ref().is_some_and(|offset| offset.position == start::FIRST_POSITION);
        // A place that the server cannot start from shows only now, and must show before the snapshot.
        let first = self.receive().await?;
        self.take_event(&first, outbox).await
    }

    async fn receive(&mut self) -> Result<Event, Trouble> {
        match self.stream.as_mut().expect("the stream has been started").next().await {
            Some(Err(Error::Server(said))) if said.message.contains("same server_") => {
                Err(Trouble::Unusable(format!(
                    "another reader has taken its place: {}; give each job a `server-id` of its own, or none",
                    said.message
                )))
            }
            Some(Err(Error::Server(said))) if said.code == LOG_IS_UNREADABLE => {
                Err(diverged(format_args!(
                    "the log of {} does not go on from there, as when it has been purged: {}",
                    self.subscription.settings.selection, said.message
                )))
            }
            Some(event) => Ok(event?),
            None => Err(Trouble::Lost("the server has ended its log".into())),
        }
    }

    async fn take(&mut self, event: Event, outbox: &mut Outbox<Place>) -> Result<(), Trouble> {
        self.take_event(&event, outbox).await
    }

    async fn measure(&mut self, needed_from: &Place) -> Result<(i64, Option<u64>), Trouble> {
        let clock = self
            .catalog
            .value("SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000")
            .await?;
        let files = self.catalog.log_files().await?;
        let retained = needed_from.offset.as_ref().or(self.reached.as_ref()).map(|from| {
            let needed = files.iter().filter(|end| end.file_number() >= from.file_number());
            needed.map(|end| end.position).sum::<u64>().saturating_sub(from.position)
        });
        Ok((clock.parse().unwrap_or_default(), retained))
    }

    async fn end_of_log(&mut self, place: &Place) -> Result<Place, Trouble> {
        // This makes sure of the connection.
        self.catalog.select("DO 0").await?;
        Ok(Place { offset: Some(self.log_end().await?), ..place.clone() })
    }

    fn stop_at(&mut self, end: &Place) {
        self.end.clone_from(&end.offset);
    }

    fn has_ended(&self, place: &Place) -> bool {
        place
            .offset
            .as_ref()
            .zip(self.end.as_ref())
            .is_some_and(|(offset, end)| offset.has_reached(end))
    }
}
