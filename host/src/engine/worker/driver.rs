//! What a batch job needs once, before and after its `chain`s: every source's enumerator, and every
//! sink's committer.
//!
//! The requests come in this order: `WORK` until the survey is `DONE`, `BEGIN`, `NEXT_SPLIT` until
//! that is `DONE`, `TAKE` with the tasks' results, `SNAPSHOT` for the counts, and `END` to commit.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use anyhow::Context;
use rtunnel_contract::Role;
use rtunnel_job::diagnostics::Problem;

use super::context::client_folder;
use super::frame::{Frame, reply, request, tag};
use super::shares::{self, Chunk, Piece, SavedStates};
use super::tally::{Report, Tally};
use super::{Task, WorkerContext, saved, unexpected};
use crate::capability::Lifecycle;
use crate::engine::{Outcome, prepare};
use crate::plan::{Plan, PlanError};
use crate::plugin::Assignment;
use crate::stage::{Committer, Enumerator, NAP};
use crate::state::{Blob, StageState};

/// The engine holds a chunk in its heap, and spills those that do not fit.
const CHUNK_BYTES: usize = 4 << 20;

/// A reader that is still being given splits.
struct Turn {
    /// Among all the job's readers.
    number: usize,
    source: usize,
    subtask: usize,
    chunk: Chunk,
    bytes: usize,
}

struct Sink<'a> {
    committer: Committer<'a>,
    /// Those of an exactly-once sink hold its rows, so each is made on its own.
    early: Vec<Blob>,
    last: Vec<Blob>,
}

pub struct DriverTask<'a> {
    worker: &'a WorkerContext,
    plan: &'a Plan,
    /// By their positions in the plan. They stay open, since one may hold a snapshot for its readers.
    enumerators: BTreeMap<usize, Enumerator>,
    unsurveyed: Vec<usize>,
    turns: VecDeque<Turn>,
    sinks: BTreeMap<usize, Sink<'a>>,
    /// Of each task that has ended.
    saved_states: BTreeMap<usize, SavedStates>,
    tally: Tally,
    started: Instant,
    is_committed: bool,
}

impl<'a> DriverTask<'a> {
    pub fn open(worker: &'a WorkerContext) -> Result<Self, Problem> {
        let (started, plan) = (Instant::now(), worker.keep_plan(worker.load_plan()?));
        let fresh = vec![StageState::default(); plan.stages.len()];
        prepare(plan, &fresh).map_err(PlanError::into_problem)?;
        let mut enumerators = BTreeMap::new();
        for (position, stage) in plan.stages.iter().enumerate() {
            if stage.role() == Role::Source {
                enumerators.insert(position, Enumerator::open(stage, &stage.context, None)?);
            }
        }
        let turn = |(number, (source, subtask))| Turn {
            number,
            source,
            subtask,
            chunk: Chunk::new(),
            bytes: 0,
        };
        Ok(Self {
            worker,
            plan,
            unsurveyed: enumerators.keys().rev().copied().collect(),
            enumerators,
            turns: shares::all_readers(plan).into_iter().enumerate().map(turn).collect(),
            sinks: BTreeMap::new(),
            saved_states: BTreeMap::new(),
            tally: Tally::default(),
            started,
            is_committed: false,
        })
    }

    fn enumerator(&mut self, source: usize) -> &mut Enumerator {
        self.enumerators.get_mut(&source).expect("every source has an enumerator")
    }

    fn survey(&mut self, reply: &mut Frame) -> Result<(), Problem> {
        match self.unsurveyed.last().copied() {
            Some(source) if self.enumerator(source).survey()? => _ = self.unsurveyed.pop(),
            Some(_) => {}
            None => reply.code = reply::DONE,
        }
        Ok(())
    }

    /// Replies with what each task must be opened with.
    fn begin(&mut self, reply: &mut Frame) -> Result<(), Problem> {
        for position in self.worker.sink_positions() {
            let stage = &self.plan.stages[position];
            let committer = Committer::open(stage, stage.plan.exactly_once)?;
            let sink = Sink { committer, early: Vec::new(), last: Vec::new() };
            self.sinks.entry(position).or_insert(sink).committer.begin(false)?;
        }
        reply.add(tag::STATE, shares::encode(&shares::saved_states(self.plan)?)?);
        Ok(())
    }

    /// Asks for each reader in turn, until one has a chunk. The reply's number names that reader.
    fn next_chunk(&mut self, reply: &mut Frame) -> Result<(), Problem> {
        let mut waiting = 0;
        while let Some(mut turn) = self.turns.pop_front() {
            let assignment = self.enumerator(turn.source).next_split(turn.subtask)?;
            let is_exhausted = matches!(assignment, Assignment::Exhausted);
            waiting = if matches!(assignment, Assignment::Later) { waiting + 1 } else { 0 };
            if let Assignment::Split(split) = assignment {
                turn.bytes += split.len() + size_of::<Blob>();
                turn.chunk.push(split.into());
            }
            let is_due = turn.bytes >= CHUNK_BYTES || is_exhausted && turn.bytes > 0;
            if is_due {
                (reply.number, turn.bytes) = (turn.number as i64, 0);
                reply.add(tag::STATE, shares::encode(&std::mem::take(&mut turn.chunk))?);
            }
            self.turns.extend((!is_exhausted).then_some(turn));
            if is_due {
                return Ok(());
            } else if waiting > self.turns.len() {
                std::thread::sleep(NAP);
                return Ok(());
            }
        }
        reply.code = reply::DONE;
        Ok(())
    }

    fn take(&mut self, piece: Piece) -> Result<(), Problem> {
        match piece {
            Piece::Commit { sink, last, commit } => {
                let sink = self.sinks.get_mut(&sink).context("a commit is for no sink")?;
                let is_early = !last && sink.committer.exactly_once;
                if is_early { &mut sink.early } else { &mut sink.last }.push(commit);
            }
            Piece::End { task, tally, saved_states } => {
                self.tally.add(saved::tally(&tally)?);
                self.saved_states.insert(task, saved_states);
            }
        }
        Ok(())
    }

    /// Tasks may run one after another, so a server may have lost the first one's rows unseen.
    fn check_servers(&self) -> Result<(), Problem> {
        for &source in self.enumerators.keys() {
            self.plan.stages[source].lifecycle().preflight()?;
        }
        for (&position, sink) in &self.sinks {
            let stage = sink.committer.stage;
            for saved_states in self.saved_states.values() {
                let mut access = stage.access.unconnected();
                access.counts = stage.access.counts.clone();
                let as_task = Lifecycle { stage: &access, ..stage.lifecycle() };
                as_task.restore(&saved_states[position])?;
                as_task.check_durable()?;
            }
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<(), Problem> {
        let (ended, tasks) = (self.saved_states.len(), self.worker.task.parallelism);
        if ended != tasks {
            return Err(Problem::new(format!("only {ended} of {tasks} tasks gave their results")));
        }
        self.check_servers()?;
        self.tally.judge(self.worker, true)?;
        for Sink { committer, early, last } in self.sinks.values_mut() {
            let mut checkpoint = 1;
            for commit in std::mem::take(early) {
                committer.commit(checkpoint, [commit], false)?;
                checkpoint += 1;
            }
            committer.commit(checkpoint, std::mem::take(last), true)?;
            if committer.exactly_once {
                let lifecycle = committer.stage.lifecycle();
                lifecycle.after_commit()?;
                lifecycle.retire_markers();
                lifecycle.after_commit()?;
            }
        }
        self.is_committed = true;
        Ok(())
    }

    fn report(&mut self, reply: &mut Frame) -> Result<(), Problem> {
        self.tally.add(self.worker.tally_of_all(self.plan));
        let report =
            Report { tally: self.tally.clone(), ended: self.is_committed, ..Report::default() };
        reply.add(tag::JSON, serde_json::to_vec(&report).context("cannot encode the report")?);
        if self.is_committed && client_folder().is_none() {
            self.tally.add_to(self.plan);
            (self.worker.summarize)(self.plan, &Outcome::Finished, self.started.elapsed());
        }
        Ok(())
    }
}

impl Task for DriverTask<'_> {
    fn answer(&mut self, request: &Frame, reply: &mut Frame) -> Result<(), Problem> {
        match request.code {
            request::WORK => self.survey(reply),
            request::BEGIN => self.begin(reply),
            request::NEXT_SPLIT => self.next_chunk(reply),
            request::TAKE => {
                request.all(tag::STATE).try_for_each(|piece| self.take(shares::decode(piece)?))
            }
            request::SNAPSHOT => self.report(reply),
            request::END => self.commit().and_then(|()| self.report(reply)),
            _ => Err(unexpected(request)),
        }
    }

    fn close(&mut self) -> Result<(), Problem> {
        let mut aborted = Ok(());
        for Sink { committer, last, .. } in self.sinks.values_mut().filter(|_| !self.is_committed) {
            aborted = aborted.and(committer.abort(last.iter()));
            if committer.exactly_once {
                // Nothing can continue the job, so a commit that failed halfway needs no markers.
                aborted = aborted.and(committer.stage.lifecycle().expire_markers());
            }
        }
        aborted
    }
}
