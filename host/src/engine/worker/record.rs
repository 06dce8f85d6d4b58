//! What one worker sends to the next. The engine sees only bytes, and routes them by the first two.

use anyhow::Context;
use rtunnel_contract::Batch;
use rtunnel_job::diagnostics::Problem;
use serde::{Deserialize, Serialize};

use super::WorkerContext;
use super::frame::{Frame, tag};
use super::tally::Tally;
use crate::plan::Stage;
use crate::stage::{Lane, Output};
use crate::state::batch;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Content {
    Rows,
    RejectedRows,
    Commit,
    /// JSON.
    Tally,
    /// It has no bytes.
    EndOfSnapshot,
}

#[derive(Serialize, Deserialize)]
pub struct Record<'a> {
    /// The sender's, big-endian. `BySender.java` reads it.
    subtask: [u8; 2],
    /// The sender's position in the plan.
    pub stage: usize,
    pub content: Content,
    #[serde(with = "serde_bytes")]
    pub bytes: &'a [u8],
}

impl Record<'_> {
    pub fn tally(&self) -> Result<Tally, Problem> {
        Ok(serde_json::from_slice(self.bytes).context("a record is malformed")?)
    }
}

pub fn all(request: &Frame) -> Result<Vec<Record<'_>>, Problem> {
    let records = request.all(tag::RECORD).map(postcard::from_bytes).collect::<Result<_, _>>();
    Ok(records.context("a record is malformed")?)
}

/// Adds the records of a reader, transform or writer to its reply.
pub struct Sender<'a> {
    pub stage: &'a Stage,
    pub worker: &'a WorkerContext,
    pub reply: &'a mut Frame,
}

impl Sender<'_> {
    pub fn bytes(&mut self, content: Content, bytes: &[u8]) -> Result<(), Problem> {
        let task = &self.worker.task;
        let subtask = (task.subtask as u16).to_be_bytes();
        let record = Record { subtask, stage: task.stage, content, bytes };
        let encoded = postcard::to_extend(&record, Vec::with_capacity(bytes.len() + 16));
        self.reply.add(tag::RECORD, encoded.context("cannot encode a record")?);
        Ok(())
    }

    /// Sends all that has been counted, here and upstream. It must go ahead of the barrier, so a
    /// reader, which cannot send anything there, calls this for each piece of work.
    pub fn tally(&mut self, mut upstream: Tally) -> Result<(), Problem> {
        upstream.add(self.worker.tally(self.worker.task.stage, self.stage, self.reply));
        if upstream.is_empty() {
            return Ok(());
        }
        self.bytes(
            Content::Tally,
            &serde_json::to_vec(&upstream).context("cannot encode the counts")?,
        )
    }
}

impl Output for Sender<'_> {
    fn send(&mut self, lane: Lane, batch: Batch) -> Result<(), Problem> {
        let (content, tables) = match lane {
            Lane::Rows => (Content::Rows, &self.stage.context.outputs),
            Lane::Rejected => (Content::RejectedRows, &self.stage.access.tables),
        };
        self.bytes(
            content,
            &batch::encode(batch, tables).map_err(|fault| self.stage.problem(fault))?,
        )
    }

    fn end_snapshot(&mut self) -> Result<(), Problem> {
        self.bytes(Content::EndOfSnapshot, &[])
    }
}
