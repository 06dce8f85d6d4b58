//! Sends barriers, and has the sinks commit once every writer has reached one.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};
use rtunnel_contract::{Mode, Role};

use super::control::{Control, Event};
use super::flow::{Barrier, BarrierKind};
use super::reader::{Command, SharedSource};
use crate::diagnostics::Problem;
use crate::plan::Plan;
use crate::plugin::Instance;

/// A streaming job has no end at which to judge its share of bad rows, so that is judged at each
/// checkpoint once this many rows have come in.
const ROWS_FOR_A_FAIR_SHARE: u64 = 1000;

struct Committer {
    stage: usize,
    instance: Instance,
    /// What the writers have prepared for the current barrier.
    commits: Vec<Vec<u8>>,
}

pub struct Coordinator<'a> {
    plan: &'a Plan,
    control: &'a Control,
    sources: &'a [SharedSource<'a>],
    events: Receiver<Event>,
    readers: Vec<Sender<Command>>,
    committers: Vec<Committer>,
    exhausted_readers: usize,
    checkpoint: u64,
    /// The readers that have yet to send the current barrier, and the writers that have yet to reach it.
    awaited: (usize, usize),
    completed: bool,
}

impl<'a> Coordinator<'a> {
    pub fn new(
        plan: &'a Plan,
        control: &'a Control,
        sources: &'a [SharedSource],
        events: Receiver<Event>,
    ) -> Self {
        Self {
            plan,
            control,
            sources,
            events,
            readers: Vec::new(),
            committers: Vec::new(),
            exhausted_readers: 0,
            checkpoint: 0,
            awaited: (0, 0),
            completed: false,
        }
    }

    pub fn begin(&mut self) -> Result<(), Problem> {
        for (position, stage) in
            self.plan.stages.iter().enumerate().filter(|(_, stage)| stage.role() == Role::Sink)
        {
            let mut instance = stage.instance()?;
            instance.open_committer(&stage.context)?;
            self.committers.push(Committer { stage: position, instance, commits: Vec::new() });
        }
        self.committers.iter_mut().try_for_each(|committer| committer.instance.begin())
    }

    pub fn add_reader(&mut self) -> Receiver<Command> {
        let (sender, receiver) = unbounded();
        self.readers.push(sender);
        receiver
    }

    /// Whether the job ran to its end.
    pub fn run(&mut self) -> Result<bool, Problem> {
        let settings = &self.plan.settings;
        let after = |start: Instant| start.checked_add(settings.checkpoint_interval?);
        let (mut next_checkpoint, mut draining) = (after(Instant::now()), false);
        while !self.control.has_failed() {
            if self.exhausted_readers == self.readers.len() {
                self.completed = self.checkpoint(BarrierKind::Last)?;
                break;
            } else if self.is_interrupted() {
                self.checkpoint(BarrierKind::Interrupt)?;
                break;
            } else if self.control.is_signalled() && !draining {
                (next_checkpoint, draining) = (None, true);
                self.tell_readers(|| Command::Drain);
            } else if !self.hear(next_checkpoint) {
                let began = Instant::now();
                if self.sources.iter().all(SharedSource::has_min_rows) {
                    self.checkpoint(BarrierKind::Periodic)?;
                }
                next_checkpoint = after(began)
                    .zip(Instant::now().checked_add(settings.checkpoint_min_pause))
                    .map(|(due, rested)| due.max(rested));
            }
        }
        Ok(self.completed)
    }

    fn is_interrupted(&self) -> bool {
        self.control.is_signalled() && self.plan.settings.mode == Mode::Batch
    }

    fn tell_readers(&self, command: impl Fn() -> Command) {
        // A reader that is gone has failed, and said so.
        self.readers.iter().for_each(|reader| _ = reader.send(command()));
    }

    /// Takes in one event. False if the deadline came first.
    fn hear(&mut self, deadline: Option<Instant>) -> bool {
        let event = match deadline {
            Some(deadline) => self.events.recv_deadline(deadline).ok(),
            None => self.events.recv().ok(),
        };
        match event {
            None => return false,
            Some(Event::Stopping) => {}
            Some(Event::Exhausted) => self.exhausted_readers += 1,
            Some(Event::BarrierSent) => self.awaited.0 -= 1,
            Some(Event::Prepared { stage, commit }) => {
                self.awaited.1 -= 1;
                if let Some(committer) =
                    self.committers.iter_mut().find(|committer| committer.stage == stage)
                {
                    committer.commits.extend(commit);
                }
            }
        }
        true
    }

    /// Whether it was committed.
    fn checkpoint(&mut self, kind: BarrierKind) -> Result<bool, Problem> {
        self.checkpoint += 1;
        let (checkpoint, last) = (self.checkpoint, kind == BarrierKind::Last);
        self.awaited = (
            self.readers.len(),
            self.committers
                .iter()
                .map(|committer| self.plan.stages[committer.stage].context.parallelism)
                .sum(),
        );
        self.tell_readers(|| Command::Barrier(Barrier { checkpoint, kind }));
        let (timeout, mut deadline) = (self.plan.settings.checkpoint_timeout, None);
        while self.awaited != (0, 0) && !self.control.has_failed() {
            // The time starts only now, since `read_limit` may keep a reader for long.
            if self.awaited.0 == 0 && deadline.is_none() {
                deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
            }
            if !self.hear(deadline) {
                let limit = timeout.unwrap_or(Duration::ZERO);
                return Err(Problem::new(format!(
                    "the sinks did not reach checkpoint {checkpoint} within {limit:?}; raise `checkpoint.timeout`"
                )));
            }
        }
        if self.control.has_failed() || !last && self.is_interrupted() {
            return Ok(false);
        }

        let taken_in: u64 = self
            .sources
            .iter()
            .map(|source| source.stage.access.counts.sum(|table| table.rows + table.rejected))
            .sum();
        let judged =
            last || self.plan.settings.mode == Mode::Streaming && taken_in >= ROWS_FOR_A_FAIR_SHARE;
        self.plan.services.bad_rows.before_commit(judged.then_some(taken_in))?;
        for committer in &mut self.committers {
            committer.instance.commit(checkpoint, &committer.commits, last)?;
            committer.commits.clear();
        }
        self.tell_readers(|| Command::Complete { checkpoint, last });
        Ok(true)
    }

    /// Lets the readers go, and has the sinks drop whatever will not be committed.
    pub fn end(mut self) {
        self.readers.clear();
        if self.completed {
            return;
        }
        while self.hear(Some(Instant::now())) {}
        for committer in
            self.committers.iter_mut().filter(|committer| !committer.instance.is_broken())
        {
            self.control.attempt(|| committer.instance.abort_sink(&committer.commits));
        }
    }
}
