//! Gives splits to readers so that together they see one state of each database.
//!
//! A reader keeps one transaction for all that it reads of a database. PostgreSQL's readers join a
//! snapshot that is held open here. MySQL cannot share one, so all its splits go to one reader,
//! unless the job has asked for more.

use std::collections::{BTreeSet, VecDeque};

use rtunnel_sdk::sql::{Connection, Dialect, Snapshot};
use rtunnel_sdk::{Assignment, Context, Enumerator, Result, packing};

use crate::split::Split;
use crate::{Input, Session};

/// As many connections as the host allows an instance.
const MAX_SNAPSHOTS: usize = 8;

pub struct SplitEnumerator {
    inputs: Vec<Input>,
    splits: VecDeque<Split>,
    databases: Vec<Database>,
    /// For each input, its position in `databases`.
    database_of: Vec<usize>,
    is_parallel: bool,
    /// Whether MySQL may be read in a transaction for each reader.
    may_scatter: bool,
    /// A reader that asks for a split has not read its earlier ones, so no snapshot is let go.
    splits_ahead: bool,
}

struct Database {
    session: Session,
    splits_left: usize,
    /// Those that have one of its splits now.
    readers: BTreeSet<usize>,
    /// Decided when the first split is given out.
    sharing: Option<Sharing>,
}

enum Sharing {
    /// Any reader may take a split, and read it in its own transaction.
    Free,
    OneReader(usize),
    /// The connection holds the snapshot.
    Snapshot(Connection),
}

impl SplitEnumerator {
    /// `asks_for_ranges` says that the job itself has asked for a table to be cut.
    pub fn new(
        context: &Context,
        inputs: Vec<Input>,
        splits: Vec<Vec<u8>>,
        asks_for_ranges: bool,
    ) -> Result<Self> {
        let mut databases = Vec::<Database>::new();
        let mut place = |Input { session, .. }: &Input| {
            databases.iter().position(|known| known.session == *session).unwrap_or_else(|| {
                let (session, readers) = (session.clone(), BTreeSet::new());
                databases.push(Database { session, splits_left: 0, readers, sharing: None });
                databases.len() - 1
            })
        };
        let mut enumerator = Self {
            database_of: inputs.iter().map(&mut place).collect(),
            databases,
            inputs,
            splits: VecDeque::new(),
            is_parallel: context.parallelism > 1,
            may_scatter: asks_for_ranges || context.job.recovery,
            splits_ahead: context.job.splits_ahead,
        };
        enumerator.take_back(splits)?;
        Ok(enumerator)
    }

    /// From a checkpoint.
    pub fn restore(context: &Context, inputs: Vec<Input>, state: &[u8]) -> Result<Self> {
        Self::new(
            context,
            inputs,
            packing::unpack(state)?.into_iter().map(Vec::from).collect(),
            true,
        )
    }

    /// None while no further connection can be opened.
    fn decide(&self, database: &Database, reader: usize) -> Result<Option<Sharing>> {
        if !self.is_parallel || database.splits_left == 1 {
            return Ok(Some(Sharing::Free));
        }
        let is_held = |database: &&Database| matches!(database.sharing, Some(Sharing::Snapshot(_)));
        if self.databases.iter().filter(is_held).count() == MAX_SNAPSHOTS {
            return Ok(self.splits_ahead.then_some(Sharing::OneReader(reader)));
        }
        let mut connection = database.session.open()?;
        if connection.facts().dialect == Dialect::MySql {
            return Ok(Some(if self.may_scatter {
                Sharing::Free
            } else {
                Sharing::OneReader(reader)
            }));
        }
        connection.begin_snapshot(&Snapshot::Shared).map_err(|fault| {
            fault.context("the readers cannot share a snapshot, so use only one")
        })?;
        lock_tables(&connection, &database.session, &self.inputs)?;
        Ok(Some(Sharing::Snapshot(connection)))
    }
}

/// A table that is truncated or rewritten looks empty to PostgreSQL's older snapshots. Describing
/// a query takes the locks that keep that from happening before its turn has come.
pub(crate) fn lock_tables(
    connection: &Connection,
    session: &Session,
    inputs: &[Input],
) -> Result<()> {
    if connection.facts().dialect == Dialect::MySql {
        return Ok(());
    }
    let mut own = inputs.iter().filter(|input| input.session == *session);
    own.try_for_each(|input| connection.describe(&input.query.sql()).map(drop))
}

impl Enumerator for SplitEnumerator {
    fn next_split(&mut self, reader: usize) -> Result<Assignment> {
        for database in &mut self.databases {
            database.readers.remove(&reader);
            if database.splits_left == 0 && database.readers.is_empty() && !self.splits_ahead {
                database.sharing = None;
            }
        }
        let is_available = |split: &Split| {
            let sharing = &self.databases[self.database_of[split.input]].sharing;
            !matches!(sharing, Some(Sharing::OneReader(owner)) if *owner != reader)
        };
        let Some(next) = self.splits.iter().position(is_available) else {
            return Ok(Assignment::Exhausted);
        };
        let position = self.database_of[self.splits[next].input];
        if self.databases[position].sharing.is_none() {
            let Some(sharing) = self.decide(&self.databases[position], reader)? else {
                return Ok(Assignment::Later);
            };
            self.databases[position].sharing = Some(sharing);
        }
        let database = &mut self.databases[position];
        let mut split = self.splits.remove(next).expect("it was just found");
        database.splits_left -= 1;
        database.readers.insert(reader);
        if let Some(Sharing::Snapshot(connection)) = &database.sharing {
            split.snapshot.clone_from(&connection.facts().snapshot);
        }
        Ok(Assignment::Split(split.encode()))
    }

    fn take_back(&mut self, splits: Vec<Vec<u8>>) -> Result<()> {
        for split in splits {
            let split = Split { snapshot: None, ..Split::decode(&split)? };
            split.input_among(&self.inputs)?;
            self.databases[self.database_of[split.input]].splits_left += 1;
            self.splits.push_back(split);
        }
        Ok(())
    }

    fn snapshot(&mut self, _checkpoint: u64) -> Result<Vec<u8>> {
        let splits: Vec<Vec<u8>> = self.splits.iter().map(Split::encode).collect();
        Ok(packing::pack(splits.iter().map(Vec::as_slice)))
    }
}
