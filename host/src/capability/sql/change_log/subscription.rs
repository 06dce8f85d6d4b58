//! What all the parts of the log know of their stage, and how they speak to its user.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;
use rtunnel_contract::change_log::{CapturedColumn, CapturedTable, UniqueKey};
use rtunnel_contract::{Tolerance, fault};
use rtunnel_job::diagnostics::{printable_line, say};

use super::Settings;
use crate::capability::sql::{Endpoint, Trouble};
use crate::sandbox::Access;

/// A server that is decoding a large transaction of other tables answers only now and then.
const USUAL_PATIENCE: Duration = Duration::from_secs(120);

/// The server whose log a stage reads. Its snapshot must not come from another, which may be behind.
#[derive(Default)]
pub struct Followed(pub Mutex<Option<Endpoint>>);

#[derive(Clone)]
pub struct Subscription {
    pub access: Arc<Access>,
    pub settings: Settings,
    pub endpoint: Endpoint,
    pub tables: Arc<[CapturedTable]>,
}

pub fn title(table: &CapturedTable) -> String {
    format!("{}.{}", table.namespace, table.name)
}

/// For something that the sinks have missed, and that no change in the log makes up for.
pub fn diverged(what: impl Display) -> Trouble {
    Trouble::Unusable(format!(
        "{what}; the sinks cannot follow that, so clear their keys and start the job afresh, without its saved state"
    ))
}

impl Subscription {
    /// The longest silence while an answer is due.
    pub fn patience(&self) -> Duration {
        self.endpoint.socket_timeout.unwrap_or(USUAL_PATIENCE)
    }

    /// Whether a later run can go on where this one stops.
    pub fn is_continuable(&self) -> bool {
        self.access.is_continuable
    }

    /// Whether the run before this one may have given rows after its last checkpoint.
    pub fn may_have_run_on(&self) -> bool {
        let services = &self.access.services;
        services.is_worker || services.replays.load(Ordering::Relaxed)
    }

    /// For going on with another server, which has all before the place.
    pub fn fail_over(&self, place_covers_sinks: bool) -> Result<(), Trouble> {
        let loss = Tolerance::ServerRestart;
        if place_covers_sinks {
            Ok(())
        } else if self.access.services.tolerate.contains(loss) {
            self.access.counts.tolerated(loss, 1);
            Ok(())
        } else {
            Err(Trouble::Unusable(format!(
                "another server has taken over, and may lack changes that the sinks have, since the job had not caught up or was not stopped by a signal; \
                 clear the sinks' keys and start the job afresh, or if this server has all that the last one committed, continue with --tolerate {loss}"
            )))
        }
    }

    pub fn say(&self, message: &str) {
        say(&format!("{}: {}", self.access.label, printable_line(message)));
    }

    pub fn warn(&self, message: &str) -> Result<(), Trouble> {
        let warned = self.access.services.reporter.warn((self.access.locate)(fault!("{message}")));
        warned.map_err(|_| Trouble::Unusable(format!("{message} (a fault under --strict)")))
    }

    pub fn count(&self, table: usize, counter: &str) {
        self.access
            .counts
            .update(table, |counts| *counts.own.entry(counter.into()).or_default() += 1);
    }

    pub fn truncated(&self, table: usize) -> Result<(), Trouble> {
        if !self.settings.ignores_truncate {
            return Err(diverged(format_args!(
                "{} was emptied by TRUNCATE, which logs no rows (ignore_truncate = true goes on, and keeps them)",
                title(&self.tables[table])
            )));
        }
        self.count(table, "truncates ignored");
        Ok(())
    }

    /// Leaves the columns that the table had `earlier`. Others may only have come behind them.
    pub fn narrow(&self, now: &mut CapturedTable, earlier: &CapturedTable) -> Result<(), Trouble> {
        let table = title(earlier);
        for (position, then) in earlier.columns.iter().enumerate() {
            let change = match now.columns.get(position) {
                Some(CapturedColumn { name, declared_type, .. }) if *name == then.name => {
                    if *declared_type == then.declared_type {
                        continue;
                    }
                    format!("has changed from {} to {declared_type}", then.declared_type)
                }
                _ => "was dropped, renamed or moved".into(),
            };
            return Err(diverged(format_args!("the column `{}` of {table} {change}", then.name)));
        }
        for CapturedColumn { name, .. } in now.columns.split_off(earlier.columns.len()) {
            now.keys.retain(|key| !key.columns.contains(&name));
            self.warn(&format!(
                "the new column `{name}` of {table} is left out; to have it too, start the job afresh"
            ))?;
        }
        Ok(())
    }

    /// The sinks were checked against the keys that a table had when this run was planned.
    pub fn check_keys(now: &CapturedTable, planned: &CapturedTable) -> Result<(), Trouble> {
        let is_lost = |key: &&UniqueKey| {
            let mut sound = now.keys.iter().filter(|other| !other.deferrable);
            !key.deferrable
                && !sound.any(|other| other.columns.iter().all(|name| key.columns.contains(name)))
        };
        planned.keys.iter().find(is_lost).map_or(Ok(()), |key| {
            Err(Trouble::Unusable(format!(
                "{} has lost its unique key {}; run the job again, which goes on if no sink rests on that key",
                title(planned),
                key.name
            )))
        })
    }
}
