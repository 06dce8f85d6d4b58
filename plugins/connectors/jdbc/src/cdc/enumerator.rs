//! Fixes the position before anything is written, and gives all the work to one reader.

use rtunnel_sdk::change_log::{self, CapturedTable, Log};
use rtunnel_sdk::{Assignment, Enumerator, Result, Table, fault};
use serde::{Deserialize, Serialize};

use super::Block;
use super::work::{self, Unread, Work};

#[derive(Serialize, Deserialize)]
pub struct Saved {
    /// As at the first start. A continued job is planned with these.
    pub tables: Vec<CapturedTable>,
    /// None while a reader has it.
    work: Option<Work>,
}

impl Saved {
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        work::decode(bytes)
    }
}

pub struct CdcEnumerator {
    saved: Saved,
    /// While it fixes the position.
    log: Option<Log>,
}

/// The planned tables and columns, among those that the server has now.
fn planned_tables(outputs: &[Table]) -> Result<Vec<CapturedTable>> {
    let now = change_log::survey(None)?;
    let planned = |table: &Table| {
        let (namespace, name) =
            (table.path.schema.as_ref().or(table.path.database.as_ref()), &table.path.table);
        let found = now.iter().find(|it| Some(&it.namespace) == namespace && it.name == *name);
        let mut captured = found
            .ok_or_else(|| {
                fault!("{} has been dropped or renamed since the job started", table.path)
            })?
            .clone();
        captured.columns.truncate(table.fields.len());
        captured.keys.retain(|key| key.columns.iter().all(|name| table.position(name).is_some()));
        Ok(captured)
    };
    outputs.iter().map(planned).collect()
}

impl CdcEnumerator {
    pub fn open(block: &Block, state: Option<Vec<u8>>) -> Result<Self> {
        let saved = match state {
            Some(state) => Saved::decode(&state)?,
            None => {
                let (tables, snapshot) = (
                    planned_tables(&block.context.outputs)?,
                    block.options.takes_snapshot().then(Unread::default),
                );
                Saved {
                    work: Some(Work {
                        tables: tables.clone(),
                        position: None,
                        stored_in: None,
                        snapshot,
                    }),
                    tables,
                }
            }
        };
        let lacks_position = block.context.job.recovery
            && saved.work.as_ref().is_some_and(|work| work.position.is_none());
        Ok(Self { log: lacks_position.then(|| Log::open(&saved.tables, None)).transpose()?, saved })
    }
}

impl Enumerator for CdcEnumerator {
    fn survey(&mut self) -> Result<bool> {
        if let (Some(log), Some(work)) = (&self.log, &mut self.saved.work) {
            work.position = log.position()?;
            self.log.take_if(|_| work.position.is_some());
        }
        Ok(self.log.is_none())
    }

    fn next_split(&mut self, _reader: usize) -> Result<Assignment> {
        if !self.survey()? {
            return Ok(Assignment::Later);
        }
        self.saved
            .work
            .take()
            .map_or(Ok(Assignment::Exhausted), |work| work::encode(&work).map(Assignment::Split))
    }

    fn take_back(&mut self, splits: Vec<Vec<u8>>) -> Result<()> {
        splits
            .iter()
            .try_for_each(|split| work::decode(split).map(|work| self.saved.work = Some(work)))
    }

    fn snapshot(&mut self, checkpoint: u64) -> Result<Vec<u8>> {
        let work = self.saved.work.as_mut().map(|work| work.store(checkpoint));
        work::encode(&Saved { tables: self.saved.tables.clone(), work })
    }
}
