//! Exactly-once writing. A writer sends nothing: its commands become its commit, which the host
//! stores with the checkpoint and then applies behind a marker.

use std::rc::Rc;

use rtunnel_sdk::limits::LARGE_BYTES;
use rtunnel_sdk::redis::{Connection, Pipeline};
use rtunnel_sdk::{Batch, Result, fault, packing, report};

use crate::Mapping;
use crate::commands::{Commands, PIPELINE_BYTES};
use crate::mapping::take_good_rows;
use crate::staging::Staging;

/// The server does nothing else while a script runs.
const PIPELINE_COMMANDS: usize = 5000;

/// Takes a writer's place in a sink that is exactly once.
pub struct Journal {
    connection: Rc<Connection>,
    pub commands: Commands,
    /// The packed pipelines.
    commit: Vec<u8>,
    /// For each table, the rows since the last commit.
    rows: Vec<usize>,
}

impl Journal {
    pub fn new(connection: Rc<Connection>, staging: Option<Staging>) -> Self {
        let commands = Commands::new(staging, connection.facts().max_value_bytes);
        Self { connection, commands, commit: Vec::new(), rows: Vec::new() }
    }

    pub fn write(&mut self, batch: &Batch, mapping: &impl Mapping) -> Result<()> {
        self.rows.resize(self.rows.len().max(batch.table + 1), 0);
        take_good_rows(batch, mapping, |mut left| {
            self.rows[batch.table] += left.len();
            while !left.is_empty() {
                self.commands.add_next(mapping, batch, &mut left)?;
                let pipeline = &self.commands.pipeline;
                if pipeline.byte_size() >= PIPELINE_BYTES || pipeline.len() >= PIPELINE_COMMANDS {
                    self.end_pipeline()?;
                }
            }
            Ok(())
        })?;
        self.commands.close();
        Ok(())
    }

    /// Counts the rows since the last barrier as accepted, and gives their commit if there are any.
    pub fn prepare_commit(&mut self) -> Result<Option<Vec<u8>>> {
        self.end_pipeline()?;
        self.rows.drain(..).enumerate().for_each(|(table, rows)| report::accepted(table, rows));
        // The next is likely as large, and growing it step by step would copy it twice over.
        let next = Vec::with_capacity(self.commit.len().min(LARGE_BYTES));
        Ok(Some(std::mem::replace(&mut self.commit, next)).filter(|commit| !commit.is_empty()))
    }

    fn end_pipeline(&mut self) -> Result<()> {
        self.commands.finish();
        if !self.commands.replaced.is_empty() {
            self.connection.clear_once(&self.commands.replaced)?;
        }
        let pipeline = &self.commands.pipeline;
        let packed = (!pipeline.is_empty()).then(|| pipeline.to_bytes());
        self.commands.restart(false);
        packed.iter().for_each(|packed| packing::append(&mut self.commit, packed));
        Ok(())
    }
}

/// Applies what [`Journal::prepare_commit`] gave, in order.
pub fn apply_commits(connection: &Connection, commits: Vec<Vec<u8>>) -> Result<()> {
    let damaged = |_| fault!("a saved commit is damaged, or from another version of this plugin");
    for commit in commits {
        let packed = packing::unpack(&commit).map_err(damaged)?.into_iter();
        let pipelines: Vec<Pipeline> = packed.map(Pipeline::from_bytes).collect::<Result<_>>()?;
        // It may hold a very large value, of which the host is about to make copies.
        drop(commit);
        pipelines.into_iter().try_for_each(|pipeline| connection.apply_once(&pipeline))?;
    }
    Ok(())
}
