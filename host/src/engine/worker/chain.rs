//! One task of a batch job: some readers, and the transforms and writers behind them.
//!
//! They run on threads of their own. Each `WORK` asks what has happened meanwhile: the reply holds
//! the next pieces of the task's result, and `NEEDS_SPLIT` asks for a chunk of the reader that its
//! number names.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::Context;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use parking_lot::Mutex;
use rtunnel_contract::{Role, fault};
use rtunnel_job::diagnostics::Problem;

use super::frame::{Frame, reply, request, tag};
use super::operator::refuse_restart;
use super::shares::{self, Chunk, Piece, SavedStates};
use super::tally::Tally;
use super::{Task, WorkerContext, unexpected};
use crate::engine::local::{self, Dealer, Place};
use crate::engine::{Outcome, Signals, prepare};
use crate::plan::{Plan, PlanError};
use crate::plugin::Assignment;
use crate::sandbox::TableCounts;
use crate::stage::NAP;
use crate::state::{Blob, StageState};

/// A reader with fewer bytes of splits than this gets its next chunk.
const RESERVE_BYTES: usize = 1 << 20;

/// The splits that have come for one reader.
#[derive(Default)]
struct Hand {
    /// Among all the job's readers.
    number: usize,
    splits: VecDeque<Blob>,
    bytes: usize,
    is_complete: bool,
}

/// By stage and subtask.
struct Hands(Mutex<BTreeMap<(usize, usize), Hand>>);

impl Dealer for Hands {
    fn next_split(&self, source: usize, reader: usize) -> Assignment {
        let mut hands = self.0.lock();
        let hand = hands.get_mut(&(source, reader)).expect("each of the task's readers has a hand");
        match hand.splits.pop_front() {
            Some(split) => {
                hand.bytes -= split.len();
                Assignment::Split(split.into_vec())
            }
            None if hand.is_complete => Assignment::Exhausted,
            None => Assignment::Later,
        }
    }
}

impl Hands {
    fn new(plan: &Plan, place: Place) -> Self {
        let readers = shares::all_readers(plan).into_iter().enumerate();
        let own = readers.filter(|(_, (_, subtask))| subtask % place.tasks == place.task);
        let hands = own.map(|(number, reader)| (reader, Hand { number, ..Hand::default() }));
        Self(Mutex::new(hands.collect()))
    }

    fn wanting(&self) -> Option<usize> {
        let hands = self.0.lock();
        let open = hands.values().filter(|hand| !hand.is_complete && hand.bytes < RESERVE_BYTES);
        open.min_by_key(|hand| hand.bytes).map(|hand| hand.number)
    }

    /// None says that the reader has all its splits.
    fn deal(&self, number: usize, chunk: Option<Chunk>) {
        if let Some(hand) = self.0.lock().values_mut().find(|hand| hand.number == number) {
            hand.is_complete = chunk.is_none();
            for split in chunk.into_iter().flatten() {
                hand.bytes += split.len();
                hand.splits.push_back(split);
            }
        }
    }
}

pub struct ChainTask<'a> {
    worker: &'a WorkerContext,
    plan: Arc<Plan>,
    hands: Arc<Hands>,
    stop: Signals,
    /// It closes when the threads have ended.
    pieces: Receiver<Piece>,
    threads: Option<JoinHandle<Outcome>>,
    tally: Tally,
}

/// Passes the commits on, as long as the driver has room for them.
fn hand_over(
    plan: &Plan,
    pieces: Sender<Piece>,
    limit: usize,
) -> impl FnMut(usize, Blob, bool) -> Result<(), Problem> {
    let mut bytes = 0;
    move |sink, commit, last| {
        bytes += commit.len();
        if bytes > limit {
            return Err(plan.stages[sink].problem(fault!(
                "what it commits passes through the driver's memory, and one task's share of that is {} MB; \
                 raise spark.driver.memory and spark.driver.maxResultSize, or do without `is_exactly_once`",
                limit >> 20
            )));
        }
        let sent = pieces.send(Piece::Commit { sink, last, commit });
        sent.map_err(|_| Problem::new("the task was cancelled"))
    }
}

impl<'a> ChainTask<'a> {
    pub fn open(worker: &'a WorkerContext, request: &Frame) -> Result<Self, Problem> {
        let place = Place { task: worker.task.subtask, tasks: worker.task.parallelism };
        let mut plan = worker.load_plan()?;
        let states: SavedStates = shares::decode(request.first(tag::STATE))?;
        let mut saved = Vec::new();
        for (stage, saved_state) in plan.stages.iter_mut().zip(states) {
            let own = place.subtasks(stage).len();
            if worker.task.attempt > 0 && own > 0 {
                refuse_restart(stage, worker)?;
            }
            if own < stage.context.parallelism {
                // Only the driver learns how many rows all the readers have read.
                stage.min_rows = 0;
            }
            // So a reader notices if its server has restarted since the survey.
            let saved_state =
                if stage.role() == Role::Source { saved_state } else { Blob::default() };
            saved.push(StageState { saved_state, ..StageState::default() });
        }
        prepare(&plan, &saved).map_err(PlanError::into_problem)?;

        let (hands, plan) = (Arc::new(Hands::new(&plan, place)), Arc::new(plan));
        let ((sender, pieces), stop) = (bounded(1), Signals::default());
        let run = {
            let (plan, hands, stop) = (plan.clone(), hands.clone(), stop.clone());
            let (runtime, limit) = (worker.runtime.clone(), worker.task.uncommitted_bytes);
            move || {
                let mut hand_over = hand_over(&plan, sender, limit);
                local::chain::run(&plan, &runtime, &stop, place, hands, &mut hand_over)
            }
        };
        let threads = std::thread::Builder::new().name("chain".into()).spawn(run);
        let threads = Some(threads.context("cannot start a thread")?);
        Ok(Self { worker, plan, hands, stop, pieces, threads, tally: Tally::default() })
    }

    fn work(&mut self, reply: &mut Frame) -> Result<(), Problem> {
        self.tally.add(self.worker.take_warnings());
        let wanting = self.hands.wanting();
        let patience = if wanting.is_some() { Default::default() } else { NAP };
        match self.pieces.recv_timeout(patience) {
            Ok(piece) => reply.add(tag::STATE, shares::encode(&piece)?),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return self.end(reply),
        }
        if let Some(number) = wanting {
            (reply.code, reply.number) = (reply::NEEDS_SPLIT, number as i64);
        }
        Ok(())
    }

    fn end(&mut self, reply: &mut Frame) -> Result<(), Problem> {
        match self.threads.take().and_then(|threads| threads.join().ok()) {
            Some(Outcome::Finished) => {}
            Some(Outcome::Failed(problem)) => return Err(problem),
            _ => return Err(Problem::new("the task was stopped before its end")),
        }
        let mut tally = std::mem::take(&mut self.tally);
        tally.add(self.worker.tally_of_all(&self.plan));
        tally.readers_done.extend(self.hands.0.lock().keys());
        let total = |role: Option<Role>, figure: fn(&TableCounts) -> u64| -> u64 {
            let stages = self.plan.stages.iter().enumerate();
            let chosen = stages.filter(|(_, stage)| role.is_none_or(|role| stage.role() == role));
            chosen.map(|(position, _)| tally.sum(position, figure)).sum()
        };
        for (name, amount) in [
            ("rowsRead", total(Some(Role::Source), |counts| counts.rows)),
            ("rowsWritten", total(Some(Role::Sink), |counts| counts.accepted)),
            ("rowsRejected", total(None, |counts| counts.rejected)),
        ] {
            reply.add(tag::METRIC, format!("{name} {amount}"));
        }
        let end = Piece::End {
            task: self.worker.task.subtask,
            tally: serde_json::to_string(&tally).context("cannot encode the counts")?,
            saved_states: shares::saved_states(&self.plan)?,
        };
        reply.add(tag::STATE, shares::encode(&end)?);
        reply.code = reply::DONE;
        Ok(())
    }
}

impl Task for ChainTask<'_> {
    fn answer(&mut self, request: &Frame, reply: &mut Frame) -> Result<(), Problem> {
        let reader = request.number as usize;
        match request.code {
            request::WORK => return self.work(reply),
            request::TAKE => {
                self.hands.deal(reader, Some(shares::decode(request.first(tag::STATE))?))
            }
            request::END => self.hands.deal(reader, None),
            _ => return Err(unexpected(request)),
        }
        Ok(())
    }

    /// Waits until the writers have aborted. Nobody is left to see what they print.
    fn close(&mut self) -> Result<(), Problem> {
        self.stop.raise();
        while !matches!(self.pieces.recv_timeout(NAP), Err(RecvTimeoutError::Disconnected)) {
            self.worker.take_printed();
        }
        Ok(())
    }
}
