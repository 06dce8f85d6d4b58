//! PostgreSQL's write-ahead log, by logical replication.
//!
//! | Module | Its job |
//! |---|---|
//! | `catalog`, `checks` | What the server says of the tables, and what they need. |
//! | `stamps` | Noticing the changes that are not logged. |
//! | `slot` | Making the publication and the slot, and taking the slot up again. |
//! | `replication`, `pgoutput` | The connection, and its messages. |
//! | `changes` | From those messages to rows. |

mod catalog;
mod changes;
mod checks;
mod pgoutput;
mod replication;
mod slot;
mod stamps;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use catalog::{Catalog, Relation};
use changes::Layout;
use indicatif::HumanBytes;
use pgwire_replication::Lsn;
use postgres_protocol::Oid;
use replication::{Received, Replication, parse_lsn};
use rtunnel_contract::change_log::CapturedTable;
use serde::{Deserialize, Deserializer, Serialize};
use stamps::Stamps;

use super::feed::LogSource;
use super::outbox::{self, Outbox};
use super::prerequisites::Unmet;
use super::subscription::{Subscription, diverged, title};
use crate::capability::sql::Trouble;
use crate::capability::sql::driver::within;

const LEAVING_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Serialize, Deserialize)]
pub struct Place {
    system: String,
    timeline: u32,
    slot: String,
    lsn: u64,
    /// Shared, since each page has a place of its own.
    #[serde(serialize_with = "Stamps::serialize", deserialize_with = "shared")]
    stamps: Arc<Stamps>,
}

fn shared<'de, D: Deserializer<'de>>(json: D) -> Result<Arc<Stamps>, D::Error> {
    Stamps::deserialize(json).map(Arc::new)
}

impl outbox::Place for Place {
    fn has_reached(&self, other: &Self) -> bool {
        self.lsn >= other.lsn
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "position {}", Lsn(self.lsn))
    }
}

fn quote_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn drop_statement(slot: &str) -> String {
    format!("SELECT pg_drop_replication_slot('{slot}')")
}

pub struct Wal {
    subscription: Subscription,
    catalog: Catalog,
    replication: Option<Replication>,
    /// Its name, once it is found to be the job's.
    slot: Option<String>,
    /// As of the last look at the catalog.
    relations: Vec<Relation>,
    /// Each table that the stream has described, with its layout if it is captured.
    described: HashMap<Oid, (pgoutput::Relation, Option<Layout>)>,
    /// Of the transaction that is being read.
    xid: u32,
}

impl Wal {
    /// Reads the catalog, and fails unless the tables are still as planned and can be logged.
    /// None if there is no publication.
    async fn inspect(&mut self, earlier: Option<&Stamps>) -> Result<Option<Stamps>, Trouble> {
        let Subscription { tables, settings, .. } = &self.subscription;
        self.relations = self.catalog.relations(tables, &settings.publication).await?;
        let publication = self.catalog.publication(&settings.publication).await?;
        let now = tables.iter().enumerate().map(|(nth, planned)| self.table_now(nth, planned));
        let now = now.collect::<Result<Vec<_>, _>>()?;
        let stamps = publication
            .as_ref()
            .map(|publication| Stamps::new(publication, &self.relations, tables));
        if let Some(change) =
            stamps.as_ref().zip(earlier).and_then(|(now, then)| now.unlogged_change(then))
        {
            return Err(diverged(change));
        }
        let lists_tables = publication.is_some_and(|publication| !publication.has_all_tables);
        if let Some(Relation { name, .. }) =
            self.relations.iter().find(|it| lists_tables && it.entries.is_empty())
        {
            return Err(diverged(format_args!(
                "{name} is not in the publication `{}`",
                settings.publication
            )));
        }
        now.iter()
            .zip(tables.iter())
            .try_for_each(|(now, planned)| Subscription::check_keys(now, planned))?;
        let mut unmet = Unmet::default();
        checks::tables(&self.relations, tables, &mut unmet);
        unmet.into_result().map(|()| stamps)
    }

    /// With the columns that it had `earlier`, if it comes with any.
    fn table_now(&self, nth: usize, earlier: &CapturedTable) -> Result<CapturedTable, Trouble> {
        let mut table = catalog::captured(&self.relations, nth, earlier)
            .ok_or_else(|| diverged(format_args!("{} was dropped or renamed", title(earlier))))?;
        if !earlier.columns.is_empty() {
            self.subscription.narrow(&mut table, earlier)?;
        }
        Ok(table)
    }

    /// A partition is read with its table, so it cannot be captured by itself too.
    fn drop_members(&self, tables: &mut Vec<CapturedTable>, unmet: &mut Unmet) {
        let (roots, members): (Vec<_>, Vec<_>) =
            self.relations.iter().partition(|relation| relation.parent == 0);
        let owners: HashMap<Oid, usize> =
            members.iter().map(|member| (member.oid, member.table)).collect();
        for root in roots.iter().rev().filter(|root| owners.contains_key(&root.oid)) {
            if !self.subscription.settings.selection.is_pattern() {
                unmet.add(format!(
                    "{} is part of another table of `table-names`; list only one of the two",
                    root.name
                ));
            }
            tables.remove(root.table);
        }
    }

    fn root_of(&self, member: &Relation) -> usize {
        self.relations.partition_point(|other| other.table < member.table)
    }

    /// A table that was unlogged for a while looks as before, but for its new file. So does one after
    /// VACUUM FULL, but that keeps its TOAST table and its rows' transactions.
    async fn check_rewrites(&mut self, earlier: &Stamps) -> Result<(), Trouble> {
        for relation in self.relations.iter().filter(|it| earlier.has_unexplained_file(it)) {
            let root = &self.relations[self.root_of(relation)];
            // TRUNCATE and an INSERT in one transaction leave such rows too.
            let may_be_refilled = self.subscription.settings.ignores_truncate;
            if earlier.has_other_toast(relation)
                || !may_be_refilled && self.catalog.has_rewritten_rows(root, relation).await?
            {
                return Err(diverged(format_args!(
                    "{} was rewritten, as SET UNLOGGED and SET LOGGED do, or refilled after a TRUNCATE",
                    relation.name
                )));
            }
        }
        Ok(())
    }

    async fn check_new_members(&mut self, earlier: &Stamps) -> Result<(), Trouble> {
        for member in
            self.relations.iter().filter(|it| !earlier.has(it.oid) && !it.was_born_in_family)
        {
            let root = &self.relations[self.root_of(member)];
            if self.catalog.has_older_rows(root, member).await? {
                let (member, root) = (&member.name, &root.name);
                return Err(diverged(format_args!(
                    "{member} was attached to {root} with rows, which are not logged"
                )));
            }
        }
        Ok(())
    }

    fn stream(&mut self) -> &mut Replication {
        self.replication.as_mut().expect("the stream has been started")
    }
}

impl LogSource for Wal {
    type Place = Place;
    type Message = Received;

    async fn connect(subscription: Subscription) -> Result<Self, Trouble> {
        let (catalog, (relations, described)) =
            (Catalog::connect(&subscription.endpoint).await?, Default::default());
        Ok(Self {
            subscription,
            catalog,
            replication: None,
            slot: None,
            relations,
            described,
            xid: 0,
        })
    }

    async fn list_tables(&mut self) -> Result<Vec<CapturedTable>, Trouble> {
        self.catalog.tables().await
    }

    async fn survey(
        &mut self,
        mut tables: Vec<CapturedTable>,
        unmet: &mut Unmet,
    ) -> Result<Vec<CapturedTable>, Trouble> {
        let (settings, is_new) =
            (self.subscription.settings.clone(), self.subscription.tables.is_empty());
        let slot = self.catalog.slot(&settings.slot).await?;
        checks::server(&self.catalog.server, slot.as_ref(), is_new, &self.subscription, unmet);
        if is_new {
            self.relations = self.catalog.relations(&tables, &settings.publication).await?;
            self.drop_members(&mut tables, unmet);
        }
        self.relations = self.catalog.relations(&tables, &settings.publication).await?;
        let now = tables.iter().enumerate().map(|(nth, table)| self.table_now(nth, table));
        let tables = now.collect::<Result<Vec<_>, _>>()?;
        for table in tables.iter().filter(|table| table.columns.is_empty()) {
            unmet.add(format!("{} has no columns", title(table)));
        }
        checks::rights(&self.relations, &self.catalog.server.user, unmet);
        checks::tables(&self.relations, &tables, unmet);
        // A continued job has missed changes if the publication was ever wrong, which `check` tells.
        if is_new && !tables.is_empty() {
            let publication = self.catalog.publication(&settings.publication).await?;
            checks::publication(
                &settings.publication,
                publication.as_ref(),
                &self.relations,
                &self.catalog.server,
                unmet,
            );
        }
        Ok(tables)
    }

    async fn fix_place(&mut self) -> Result<Place, Trouble> {
        self.begin().await
    }

    async fn start(&mut self, outbox: &mut Outbox<Place>) -> Result<(), Trouble> {
        let timeline = self.take_up(outbox.place()).await?;
        if timeline != outbox.place().timeline {
            self.subscription.fail_over(outbox.place_covers_sinks())?;
        }
        outbox.place_mut().timeline = timeline;
        self.check(outbox).await
    }

    async fn receive(&mut self) -> Result<Received, Trouble> {
        self.stream().receive().await
    }

    async fn take(&mut self, message: Received, outbox: &mut Outbox<Place>) -> Result<(), Trouble> {
        match message {
            Received::Data(bytes) => return self.take_data(&bytes, outbox).await,
            // Without this, a quiet table would make the server keep all other tables' WAL.
            Received::Keepalive(end)
                if outbox.transaction().is_none() && end > outbox.place().lsn =>
            {
                outbox.place_mut().lsn = end;
            }
            Received::Keepalive(_) => {}
        }
        Ok(())
    }

    async fn report(&mut self, acknowledged: Option<&Place>) -> Result<(), Trouble> {
        self.stream().report(acknowledged.map_or(0, |place| place.lsn)).await
    }

    async fn check(&mut self, outbox: &mut Outbox<Place>) -> Result<(), Trouble> {
        let (earlier, name) =
            (outbox.place().stamps.clone(), self.subscription.settings.publication.clone());
        let stamps = self
            .inspect(Some(&earlier))
            .await?
            .ok_or_else(|| diverged(format_args!("the publication `{name}` was dropped")))?;
        if stamps == *earlier {
            return Ok(());
        }
        self.check_new_members(&earlier).await?;
        self.check_rewrites(&earlier).await?;
        outbox.place_mut().stamps = stamps.into();
        self.lay_out_new_members()
    }

    async fn measure(&mut self, needed_from: &Place) -> Result<(i64, Option<u64>), Trouble> {
        let retained = self.catalog.slot(&needed_from.slot).await?.map(|slot| slot.retained);
        Ok((self.catalog.clock().await?, retained))
    }

    async fn end_of_log(&mut self, place: &Place) -> Result<Place, Trouble> {
        Ok(Place { lsn: parse_lsn(&self.catalog.end_of_log().await?)?, ..place.clone() })
    }

    async fn leave(mut self) {
        self.replication = None;
        let Some(name) = self.slot.filter(|_| self.subscription.is_continuable()) else { return };
        let retained = match within(LEAVING_TIME, self.catalog.slot(&name)).await {
            Ok(Some(slot)) => format!("{} of WAL", HumanBytes(slot.retained)),
            Ok(None) => return,
            Err(_) => "WAL".into(),
        };
        self.subscription.say(&format!(
            "the slot `{name}` stays, and retains {retained}, which grows until the job continues; max_slot_wal_keep_size limits that"
        ));
        self.subscription
            .say(&format!("if the job is over for good, run {};", drop_statement(&name)));
    }
}
