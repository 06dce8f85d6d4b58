//! Makes a job's publication and slot, and takes the slot up again.

use std::time::Duration;

use pgwire_replication::Lsn;

use super::catalog::Slot;
use super::replication::{Replication, parse_lsn};
use super::{Place, Wal, checks, drop_statement};
use crate::capability::sql::Trouble;
use crate::capability::sql::change_log::settings::Startup;
use crate::capability::sql::change_log::subscription::diverged;

const IN_USE: &str = "55006";
/// The server takes a moment to notice that the slot's last reader has died.
const TRIES_WHILE_IN_USE: u32 = 25;
const PAUSE_WHILE_IN_USE: Duration = Duration::from_millis(200);

impl Wal {
    /// A slot that is older than its publication cannot be read, so the publication comes first.
    pub(super) async fn begin(&mut self) -> Result<Place, Trouble> {
        let name = self.subscription.settings.publication.clone();
        if self.inspect(None).await?.is_none() {
            self.catalog.execute(&checks::create_publication(&name, &self.relations)).await?;
        }
        let mut replication = Replication::connect(&self.subscription.endpoint).await?;
        let system = replication.identify().await?;
        let (slot, lsn) = self.make_slot(&mut replication).await?;
        let stamps = self
            .inspect(None)
            .await?
            .ok_or_else(|| diverged("the publication was dropped"))?
            .into();
        self.replication = Some(replication);
        Ok(Place { system: system.id, timeline: system.timeline, slot, lsn, stamps })
    }

    async fn make_slot(&mut self, replication: &mut Replication) -> Result<(String, u64), Trouble> {
        let (subscription, server) = (self.subscription.clone(), &self.catalog.server);
        let fails_over = server.version >= 170_000 && !server.is_standby;
        let mut name = subscription.settings.slot.clone();
        let existing = self.catalog.slot(&name).await?;
        if let Some(Slot { is_ours: true, confirmed: Some(confirmed), .. }) = &existing
            && subscription.settings.startup == Startup::Earliest
        {
            subscription.warn(&format!(
                "the idle slot `{name}` is reused, from where its last reader stopped"
            ))?;
            return Ok((name, parse_lsn(confirmed)?));
        }
        if !subscription.is_continuable() {
            if existing.is_some() {
                name = format!("rtunnel_{:x}", getrandom::u64().unwrap_or_default());
            }
            let lsn = replication.create_slot(&name, true, false).await?;
            return Ok((name, lsn));
        }
        // What it still holds is older than the snapshot, and may be the TRUNCATE that ended its last job.
        if existing.is_some_and(|slot| slot.is_ours) {
            subscription.warn(&format!(
                "the idle slot `{name}` is reused from the present on, so its last reader cannot continue; give each job a `slot.name` of its own"
            ))?;
            replication.drop_slot(&name).await?;
        }
        subscription.say(&format!(
            "creating the slot `{name}`, which waits for open transactions; it keeps WAL until {};",
            drop_statement(&name)
        ));
        let lsn = replication.create_slot(&name, false, fails_over).await?;
        Ok((name, lsn))
    }

    /// Starts the stream, if this server's log goes on from that place. Gives its timeline.
    pub(super) async fn take_up(&mut self, place: &Place) -> Result<u32, Trouble> {
        let mut replication = match self.replication.take() {
            Some(replication) => replication,
            None => Replication::connect(&self.subscription.endpoint).await?,
        };
        let system = replication.identify().await?;
        if system.id != place.system {
            return Err(diverged(
                "this is another database system than the one that the job began on",
            ));
        }
        let end = match system.timeline == place.timeline {
            true => Some(system.end),
            false => replication.fork(system.timeline, place.timeline).await?,
        };
        if end.is_none_or(|end| end < place.lsn) {
            return Err(diverged(
                "its history lacks changes that the job has read, as after a failover or a restore",
            ));
        }
        self.check_slot(place).await?;
        self.slot = Some(place.slot.clone());
        let publication = &self.subscription.settings.publication;
        for tries in 1.. {
            match replication.start(&place.slot, place.lsn, publication).await {
                Err(Trouble::Refused(said))
                    if said.state == IN_USE && tries < TRIES_WHILE_IN_USE =>
                {
                    tokio::time::sleep(PAUSE_WHILE_IN_USE).await;
                }
                Err(Trouble::Refused(said)) if said.state == IN_USE => {
                    self.slot = None;
                    return Err(Trouble::Lost(format!(
                        "{}; stop its other reader, or give each job a `slot.name` of its own",
                        said.message
                    )));
                }
                started => {
                    started?;
                    break;
                }
            }
        }
        self.replication = Some(replication);
        // Only now can nobody else move it.
        self.check_slot(place).await.map(|()| system.timeline)
    }

    /// The server would start later than it is asked to, without a word.
    async fn check_slot(&mut self, place: &Place) -> Result<(), Trouble> {
        let name = &place.slot;
        let gap = match self.catalog.slot(name).await?.filter(|slot| slot.is_ours) {
            None if !self.subscription.is_continuable() => {
                "has ended with its connection, since the job stores no checkpoints".into()
            }
            None => "is missing".into(),
            Some(Slot { is_lost: true, .. }) => {
                "has lost WAL that the job needs, by max_slot_wal_keep_size".into()
            }
            Some(Slot { confirmed, .. }) => {
                match confirmed.as_deref().map(parse_lsn).transpose()? {
                    Some(confirmed) if confirmed > place.lsn => {
                        format!(
                            "has moved on to {}, by another reader or a later run",
                            Lsn(confirmed)
                        )
                    }
                    _ => return Ok(()),
                }
            }
        };
        Err(diverged(format_args!(
            "the slot `{name}` for {} {gap}",
            self.subscription.settings.selection
        )))
    }
}
