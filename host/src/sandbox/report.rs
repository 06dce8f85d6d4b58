//! The `report` interface: warnings, counts and rejected rows.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;

use indexmap::IndexMap;
use parking_lot::Mutex;
use rtunnel_contract::{Batch, Fault, Role, Row, Tolerance, fault, wire};
use rtunnel_job::Problem;
use rtunnel_job::diagnostics::printable_line;
use serde::{Deserialize, Serialize};

use super::bad_rows::{BadRow, Content};
use super::bindings::imports::report::{Host, Level, Rejected, Warning};
use super::{Answer, Sandbox};

const MAX_OWN_COUNTERS: usize = 16;
const MAX_COUNTER_NAME: usize = 40;
/// The reasons are shown until this many rows have gone to an error output.
const SHOWN_DIVERSIONS: u64 = 10;

/// What became of one table's rows in one stage. Each figure is counted by itself.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TableCounts {
    /// Rows that the host delivered to the stage, or took from a source.
    pub rows: u64,
    /// The size of those rows' cells, for a source.
    pub bytes: u64,
    pub accepted: u64,
    pub filtered: u64,
    pub rejected: u64,
    /// All that a source has to read, and how much of it is done, in a unit of its own.
    pub work: u64,
    pub work_done: u64,
    /// The plugin's own counters.
    pub own: IndexMap<String, u64>,
    /// The losses that the job accepted. All of a stage's are counted with its first table.
    pub tolerated: BTreeMap<Tolerance, u64>,
}

impl TableCounts {
    pub fn add(&mut self, other: &Self) {
        let add = |sum: &mut u64, more: u64| *sum = sum.saturating_add(more);
        add(&mut self.rows, other.rows);
        add(&mut self.bytes, other.bytes);
        add(&mut self.accepted, other.accepted);
        add(&mut self.filtered, other.filtered);
        add(&mut self.rejected, other.rejected);
        for (&loss, &count) in &other.tolerated {
            add(self.tolerated.entry(loss).or_default(), count);
        }
        for (name, &count) in &other.own {
            if self.own.len() < MAX_OWN_COUNTERS || self.own.contains_key(name) {
                add(self.own.entry(name.clone()).or_default(), count);
            }
        }
    }
}

/// A stage's counts.
#[derive(Debug, Default)]
pub struct Counts {
    tables: Mutex<Vec<TableCounts>>,
    /// The keys that its scans have found so far.
    pub keys_listed: AtomicU64,
    /// The latest of each, by the key or other thing that it is about.
    pub gauges: Mutex<BTreeMap<(Gauge, String), u64>>,
    /// What the progress line says in place of the gauges.
    pub status: Mutex<Option<String>>,
}

/// A figure that rises and falls.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gauge {
    /// In the metrics, behind `rtunnel_`.
    pub name: &'static str,
    /// In the progress line, behind the figure.
    pub unit: &'static str,
    pub help: &'static str,
}

impl Counts {
    pub fn update(&self, table: usize, change: impl FnOnce(&mut TableCounts)) {
        let mut tables = self.tables.lock();
        if tables.len() <= table {
            tables.resize_with(table + 1, TableCounts::default);
        }
        change(&mut tables[table]);
    }

    pub fn tolerated(&self, loss: Tolerance, amount: u64) {
        self.update(0, |counts| {
            let figure = counts.tolerated.entry(loss).or_default();
            *figure = figure.saturating_add(amount);
        });
    }

    /// None takes away a figure that is no longer known.
    pub fn set_gauge(&self, gauge: Gauge, subject: &[u8], value: Option<u64>) {
        let (key, mut gauges) =
            ((gauge, String::from_utf8_lossy(subject).into()), self.gauges.lock());
        match value {
            Some(value) => gauges.insert(key, value),
            None => gauges.remove(&key),
        };
    }

    /// What was counted since the last time.
    pub fn drain(&self) -> Vec<TableCounts> {
        std::mem::take(&mut self.tables.lock())
    }

    pub fn of(&self, table: usize) -> TableCounts {
        self.tables.lock().get(table).cloned().unwrap_or_default()
    }

    pub fn sum(&self, figure: impl Fn(&TableCounts) -> u64) -> u64 {
        self.tables.lock().iter().map(figure).fold(0, u64::saturating_add)
    }
}

/// The rows that one instance was given, against those that it has accounted for.
#[derive(Debug, Default)]
pub struct Balance {
    pub delivered: u64,
    accounted: u64,
    /// Those of its rejections that were bad rows.
    pub bad_rows: u64,
}

impl Balance {
    pub fn check(&self) -> Result<(), Fault> {
        let Self { delivered, accounted, .. } = self;
        if delivered != accounted {
            return Err(fault!(
                "it was given {delivered} rows but counted {accounted} as accepted, filtered or rejected, so rows may be lost; \
                 this is a fault in the plugin"
            ));
        }
        Ok(())
    }
}

impl Sandbox {
    /// Counts rows that cross the boundary: into a transform or sink, or out of a source.
    pub fn count_rows(&mut self, table: usize, rows: usize) {
        self.balance.delivered += rows as u64;
        self.access.counts.update(table, |counts| counts.rows += rows as u64);
    }

    fn own_table(&self, table: u32) -> Result<usize, Fault> {
        let known = (table as usize) < self.access.tables.len();
        known.then_some(table as usize).ok_or_else(|| {
            self.fatal.violation(format_args!(
                "it reported on table number {table}, which it does not have"
            ))
        })
    }

    fn reject_rows(&mut self, what: Rejected, reason: &str) -> Result<(), Fault> {
        self.fatal.check()?;
        let access = self.access.clone();
        let keep = |table: usize, origin: &[u8], content: Content| {
            access.counts.update(table, |counts| counts.rejected += 1);
            let row = BadRow { table: &access.tables[table], reason, origin, content };
            access.services.bad_rows.take(&access, &row)
        };
        let (rows, kept) = match what {
            Rejected::Raw(_) if access.role != Role::Source => {
                return Err(self.fatal.violation("only a source can reject input that is no row"));
            }
            Rejected::Raw(raw) => {
                (1, keep(self.own_table(raw.table)?, &raw.origin, Content::Bytes(&raw.data)))
            }
            Rejected::Rows(batch) => {
                let batch = wire::check(batch.into(), &access.tables).map_err(|fault| {
                    self.fatal.violation(format_args!("it rejected a malformed batch: {fault}"))
                })?;
                if access.diverts {
                    return self.divert(batch, reason);
                }
                let keep_row = |row: Row| keep(batch.table, row.origin(), Content::Row(row));
                (batch.len(), batch.rows().try_for_each(keep_row))
            }
        };
        self.balance.accounted = self.balance.accounted.saturating_add(rows as u64);
        self.balance.bad_rows += rows as u64;
        kept.map_err(|fault| self.fatal.fail(fault))
    }

    fn divert(&mut self, batch: Batch, reason: &str) -> Result<(), Fault> {
        let (access, rows) = (&self.access, batch.len() as u64);
        if access.counts.sum(|counts| counts.rejected) < SHOWN_DIVERSIONS {
            let sent = fault!("{rows} rows go to the error output: {reason}");
            access.services.reporter.notice(&Problem::new((access.locate)(sent).message));
        }
        access.counts.update(batch.table, |counts| counts.rejected += rows);
        self.balance.accounted = self.balance.accounted.saturating_add(rows);
        self.diverted.push(batch);
        let held: usize =
            self.diverted.iter().map(|batch| batch.byte_size() + size_of::<Batch>()).sum();
        if held > access.limits.memory {
            return Err(self
                .fatal
                .violation("one call rejected more rows than fit `sandbox.memory`"));
        }
        Ok(())
    }
}

impl Host for Sandbox {
    fn log(&mut self, level: Level, message: String) {
        self.log.write(level, &message);
    }

    fn warn(&mut self, warning: Warning) -> Answer<()> {
        let mut fault = Fault::new(warning.message);
        fault.option_path = warning.option_path;
        let problem = (self.access.locate)(fault.clone());
        let reporter = &self.access.services.reporter;
        let example = warning.example.map(|example| {
            reporter.secrets.read().mask_values(&example[..example.floor_char_boundary(300)])
        });
        let outcome = match &example {
            Some(example) => {
                reporter.warn_counted(problem.message, warning.count, &printable_line(example))
            }
            None => reporter.warn(problem),
        };
        outcome.map_err(|_| {
            let place = example.map(|example| format!(", at {example}")).unwrap_or_default();
            fault.message += &format!(" (a fault under --strict{place})");
            self.fatal.fail(fault).into()
        })
    }

    fn end_snapshot(&mut self) {
        self.has_snapshot_ended |= self.access.role == Role::Source;
    }

    fn has_snapshot_ended(&mut self) -> bool {
        self.has_snapshot_ended
    }

    fn count(&mut self, table: u32, counter: String, amount: u64) {
        if let Some(loss) = Tolerance::of_counter(&counter) {
            return self.access.counts.tolerated(loss, amount);
        }
        let Ok(table) = self.own_table(table) else { return };
        if counter == "accepted" || counter == "filtered" {
            self.balance.accounted = self.balance.accounted.saturating_add(amount);
        }
        self.access.counts.update(table, |counts| {
            let name = printable_line(&counter[..counter.floor_char_boundary(MAX_COUNTER_NAME)]);
            let figure = match name.as_str() {
                "accepted" => &mut counts.accepted,
                "filtered" => &mut counts.filtered,
                "work" => &mut counts.work,
                "work done" => &mut counts.work_done,
                _ if counts.own.len() < MAX_OWN_COUNTERS || counts.own.contains_key(&name) => {
                    counts.own.entry(name).or_default()
                }
                _ => return,
            };
            *figure = figure.saturating_add(amount);
        });
    }

    fn reject(&mut self, what: Rejected, reason: String) -> Answer<()> {
        Ok(self.reject_rows(what, &reason)?)
    }

    fn panicking(&mut self, message: String) {
        self.panic = Some(message);
    }
}
