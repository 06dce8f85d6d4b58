//! The one committer of all the job's sinks, downstream of every writer.
//!
//! Commits that reach it before a barrier are stored in that checkpoint, and made once the engine says
//! that it is complete. As on the built-in engine, a restore makes the stored ones again.

use std::collections::BTreeMap;

use anyhow::Context;
use rtunnel_job::diagnostics::Problem;

use super::context::connect;
use super::frame::{Frame, request, tag};
use super::record::{self, Content};
use super::saved::{self, Commits, CommitterState};
use super::tally::{Report, Tally};
use super::{Task, WorkerContext, unexpected};
use crate::capability::{Support, was_exactly_once};
use crate::stage::Committer;
use crate::state::Blob;

pub struct CommitterTask<'a> {
    worker: &'a WorkerContext,
    /// By their positions in the plan.
    sinks: BTreeMap<usize, Committer<'a>>,
    /// What has come since the last barrier.
    arrived: Vec<(usize, Blob)>,
    pending: Vec<Commits>,
    checkpoint: u64,
    input_ended: bool,
    /// The last commits are pending, or have been made.
    ended: bool,
    tally: Tally,
}

impl<'a> CommitterTask<'a> {
    pub fn open(
        worker: &'a WorkerContext,
        request: &Frame,
        reply: &mut Frame,
    ) -> Result<Self, Problem> {
        let restored: Option<CommitterState> = saved::all(request)?.pop();
        let mut tally = Tally::default();
        if let Some(restored) = &restored {
            saved::check_job(&restored.job, worker)?;
            tally = saved::tally(&restored.tally)?;
            // Those that are still there say so again.
            tally.readers_begun.clear();
        }
        let restored = restored.unwrap_or_default();
        let mut sinks = BTreeMap::new();
        for position in worker.sink_positions() {
            let stage = worker.keep(position, worker.load_stage(position, worker.task.job_id)?);
            let saved_state = restored.saved_states.iter().find(|(sink, _)| *sink == position);
            let saved_state = saved_state.map_or(&[][..], |(_, saved_state)| saved_state);
            connect(stage, saved_state)?;
            // The commits and markers of an earlier submission need seeing to, whatever this one is.
            let exactly_once = stage.plan.exactly_once || was_exactly_once(saved_state);
            if exactly_once {
                if let Support::Refused(refusal) = stage.lifecycle().exactly_once_support()? {
                    return Err(stage.problem(refusal));
                }
                stage.lifecycle().begin(true);
            }
            sinks.insert(position, Committer::open(stage, exactly_once)?);
        }
        let CommitterState { pending, held, ended, checkpoint, .. } = restored;
        let mut task = Self {
            worker,
            sinks,
            arrived: held,
            pending,
            checkpoint,
            input_ended: false,
            ended,
            tally,
        };
        task.commit_up_to(u64::MAX, reply)?;
        task.sinks.values().try_for_each(|sink| sink.stage.lifecycle().after_commit())?;
        Ok(task)
    }

    /// Makes what has come the commits of this checkpoint.
    fn seal(&mut self, checkpoint: u64) -> Result<(), Problem> {
        if !self.ended && self.tally.judge(self.worker, self.input_ended)? {
            (self.checkpoint, self.ended) = (checkpoint, self.input_ended);
            self.pending.push(Commits {
                checkpoint,
                last: self.ended,
                commits: std::mem::take(&mut self.arrived),
            });
        }
        Ok(())
    }

    fn commit_up_to(&mut self, complete: u64, reply: &mut Frame) -> Result<(), Problem> {
        let due = self.pending.iter().take_while(|commits| commits.checkpoint <= complete).count();
        for Commits { checkpoint, last, commits } in self.pending.drain(..due) {
            for (&position, sink) in &mut self.sinks {
                sink.commit(checkpoint, commits_of(position, &commits).cloned(), last)?;
                if last && sink.exactly_once {
                    sink.stage.lifecycle().after_commit()?;
                    sink.stage.lifecycle().expire_markers()?;
                }
                self.tally.add(self.worker.tally(position, sink.stage, reply));
            }
        }
        let (ended, job_id) = (self.ended && self.pending.is_empty(), self.worker.task.job_id);
        let mut report = Report { tally: self.tally.clone(), ended, job_id, ..Report::default() };
        for (&position, sink) in self.sinks.iter().filter(|(_, sink)| ended && sink.exactly_once) {
            let saved_state = sink.stage.lifecycle().snapshot()?;
            report.saved_states.insert(position, String::from_utf8_lossy(&saved_state).into());
        }
        reply.add(tag::JSON, serde_json::to_vec(&report).context("cannot encode the report")?);
        Ok(())
    }

    fn save(&self, reply: &mut Frame) -> Result<(), Problem> {
        let saved_state = |(&position, sink): (&usize, &Committer)| {
            Ok((position, sink.stage.lifecycle().snapshot()?.into()))
        };
        let state = CommitterState {
            job: self.worker.bundle.identity.clone(),
            pending: self.pending.clone(),
            held: self.arrived.clone(),
            ended: self.ended,
            checkpoint: self.checkpoint,
            saved_states: self.sinks.iter().map(saved_state).collect::<Result<_, Problem>>()?,
            tally: serde_json::to_string(&self.tally).context("cannot encode the counts")?,
        };
        saved::add(reply, &state, self.worker)
    }
}

impl Task for CommitterTask<'_> {
    fn answer(&mut self, request: &Frame, reply: &mut Frame) -> Result<(), Problem> {
        match request.code {
            request::TAKE => {
                for record in record::all(request)? {
                    match record.content {
                        Content::Tally => self.tally.add(record.tally()?),
                        // After a restore from a drained job's savepoint, there may be more.
                        Content::Commit => {
                            self.ended = false;
                            self.arrived.push((record.stage, record.bytes.to_vec().into()));
                        }
                        Content::Rows | Content::RejectedRows | Content::EndOfSnapshot => {}
                    }
                }
            }
            request::END => {
                self.input_ended = true;
                if !self.worker.task.final_checkpoint {
                    self.seal(self.checkpoint + 1)?;
                    self.commit_up_to(u64::MAX, reply)?;
                }
            }
            request::BARRIER => self.seal(request.number as u64)?,
            request::SNAPSHOT => self.save(reply)?,
            request::COMPLETE => self.commit_up_to(request.number as u64, reply)?,
            _ => return Err(unexpected(request)),
        }
        Ok(())
    }

    /// Where the engine may restart the job or restore it, what the writers have prepared must stay.
    fn close(&mut self) -> Result<(), Problem> {
        for (&position, sink) in &mut self.sinks {
            if !(self.ended || sink.stage.context.job.recovery || self.worker.bundle.restarts) {
                sink.abort(commits_of(position, &self.arrived))?;
            }
        }
        Ok(())
    }
}

fn commits_of(sink: usize, all: &[(usize, Blob)]) -> impl Iterator<Item = &Blob> {
    all.iter().filter(move |(position, _)| *position == sink).map(|(_, commit)| commit)
}
