//! A source's enumerator, beside the engine's coordinator. The first source's also begins the job's sinks, which
//! must come after every survey and before the first split.

use anyhow::Context;
use rtunnel_job::diagnostics::Problem;

use super::context::connect;
use super::frame::{Frame, reply, request};
use super::saved::{self, EnumeratorState, Split};
use super::{Task, WorkerContext, unexpected};
use crate::plan::Stage;
use crate::plugin::Assignment;
use crate::stage::{Committer, Enumerator};

/// A request for splits costs the engine more than a small split costs its reader. So it gets
/// several, but only this fraction of what a reader has had, so that all readers end together.
const SHARE: u64 = 8;
const MAX_SPLITS: u64 = 32;
const MAX_SPLIT_BYTES: usize = 256 << 10;

pub struct EnumeratorTask<'a> {
    worker: &'a WorkerContext,
    stage: &'a Stage,
    enumerator: Enumerator,
    progress: EnumeratorState,
    /// Splits that were given out before a restore, by a source that cannot resume.
    to_pass_over: u64,
}

impl<'a> EnumeratorTask<'a> {
    /// Replies `DONE` if the job had begun before it was restored.
    pub fn open(
        worker: &'a WorkerContext,
        request: &Frame,
        reply: &mut Frame,
    ) -> Result<Self, Problem> {
        let (job, job_id) = (worker.bundle.identity.clone(), worker.task.job_id);
        let fresh = EnumeratorState { job, job_id, ..EnumeratorState::default() };
        let progress = saved::all(request)?.pop().unwrap_or(fresh);
        saved::check_job(&progress.job, worker)?;
        let stage = worker.own_stage(progress.job_id)?;
        connect(stage, &progress.saved_state)?;
        let enumerator = Enumerator::open(stage, &stage.context, progress.state.as_ref())?;
        reply.code = if progress.begun { reply::DONE } else { reply::OK };
        let to_pass_over = if progress.state.is_none() { progress.splits_given } else { 0 };
        Ok(Self { worker, stage, enumerator, progress, to_pass_over })
    }

    fn begin_sinks(&self) -> Result<(), Problem> {
        for position in self.worker.sink_positions() {
            let sink = self.worker.load_stage(position, self.progress.job_id)?;
            sink.lifecycle().preflight()?;
            Committer::open(&sink, sink.plan.exactly_once)?.begin(false)?;
        }
        Ok(())
    }

    fn next_split(&mut self, reader: usize, reply: &mut Frame) -> Result<(), Problem> {
        let worker = self.worker;
        self.progress.begun = true;
        // What was counted and warned of here reaches the committer by way of a reader.
        let tally = worker.tally(worker.task.stage, self.stage, &mut Frame::default());
        if !tally.is_empty() {
            let json = serde_json::to_string(&tally).context("cannot encode the counts")?;
            saved::add(reply, &Split::Tally(json), worker)?;
        }
        let per_reader = self.progress.splits_given / self.stage.context.parallelism as u64;
        let (most, mut given, mut bytes) = ((per_reader / SHARE).clamp(1, MAX_SPLITS), 0, 0);
        while given < most && bytes < MAX_SPLIT_BYTES {
            match self.enumerator.next_split(reader)? {
                Assignment::Split(_) if self.to_pass_over > 0 => self.to_pass_over -= 1,
                Assignment::Split(split) => {
                    self.progress.splits_given += 1;
                    (given, bytes) = (given + 1, bytes + split.len());
                    saved::add(reply, &Split::Unread(split.into()), worker)?;
                }
                Assignment::Later if given > 0 => break,
                Assignment::Later => {
                    reply.code = reply::NEEDS_SPLIT;
                    return Ok(());
                }
                Assignment::Exhausted => {
                    reply.code = reply::DONE;
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

impl Task for EnumeratorTask<'_> {
    fn answer(&mut self, request: &Frame, reply: &mut Frame) -> Result<(), Problem> {
        match request.code {
            request::WORK => {
                reply.code = if self.enumerator.survey()? { reply::DONE } else { reply::OK }
            }
            request::BEGIN => {
                self.begin_sinks()?;
                self.progress.begun = true;
            }
            request::NEXT_SPLIT => self.next_split(request.number as usize, reply)?,
            request::TAKE => {
                self.stage.lifecycle().preflight()?;
                let bytes = |split| {
                    if let Split::Unread(split) = split { Some(split.into_vec()) } else { None }
                };
                let splits: Vec<Vec<u8>> =
                    saved::all(request)?.into_iter().filter_map(bytes).collect();
                self.progress.splits_given =
                    self.progress.splits_given.saturating_sub(splits.len() as u64);
                self.enumerator.take_back(&splits)?;
            }
            request::SNAPSHOT => {
                let state = self.enumerator.snapshot(request.number as u64)?;
                self.progress.state = state.or(self.progress.state.take());
                self.progress.saved_state = self.stage.lifecycle().snapshot()?.into();
                saved::add(reply, &self.progress, self.worker)?;
            }
            _ => return Err(unexpected(request)),
        }
        Ok(())
    }
}
