//! Sends barriers, and gathers what every instance has at each into a checkpoint.

use std::time::Instant;

use crossbeam_channel::{Receiver, Sender, unbounded};
use rtunnel_job::diagnostics::Problem;

use super::checkpoint::{PendingCheckpoint, Shape};
use super::committers::Committers;
use super::control::{Control, Event};
use super::reader::{Command, Readers};
use super::schedule::Schedule;
use super::source::Splits;
use crate::plan::Stage;
use crate::stage::{Barrier, BarrierKind, check_bad_rows};
use crate::state::Progress;

pub struct Coordinator<'a, 'job> {
    control: &'a Control<'job>,
    readers: &'a Readers<'job>,
    committers: &'a mut Committers<'job>,
    events: Receiver<Event>,
    /// To each reader, with the position of its source.
    commands: Vec<(usize, Sender<Command>)>,
    exhausted_readers: usize,
    /// Some reader was drained before the end of its input.
    input_remains: bool,
    /// Some reader waits for the next barrier.
    full: bool,
    checkpoint: u64,
    pending: PendingCheckpoint,
    /// The run's last barrier was committed.
    ended: bool,
}

impl<'a, 'job> Coordinator<'a, 'job> {
    pub fn new(
        control: &'a Control<'job>,
        readers: &'a Readers<'job>,
        committers: &'a mut Committers<'job>,
        events: Receiver<Event>,
    ) -> Self {
        let shape = |stage: &Stage| Shape {
            role: stage.role(),
            parallelism: stage.context.parallelism,
            inputs: stage.inputs.iter().map(|input| input.stage).collect(),
        };
        Self {
            control,
            readers,
            checkpoint: committers.stored(),
            committers,
            events,
            commands: Vec::new(),
            exhausted_readers: 0,
            input_remains: false,
            full: false,
            pending: PendingCheckpoint::new(control.plan.stages.iter().map(shape).collect()),
            ended: false,
        }
    }

    pub fn add_reader(&mut self, source: usize) -> Receiver<Command> {
        let (sender, receiver) = unbounded();
        self.commands.push((source, sender));
        receiver
    }

    /// Whether the job ran to its end.
    pub fn run(&mut self) -> Result<bool, Problem> {
        let (plan, mut draining) = (self.control.plan, false);
        let is_stored = plan.stores_checkpoints();
        let mut schedule =
            Schedule::new(&plan.settings, is_stored, self.checkpoint, Instant::now());
        while !self.control.has_failed() {
            if self.exhausted_readers == self.commands.len() {
                return match is_stored && self.input_remains {
                    false => self.stop(BarrierKind::Last),
                    true if self.readers.allow_checkpoint() => self.stop(BarrierKind::Suspend),
                    true => {
                        self.control.note_cut_short();
                        self.stop(BarrierKind::Interrupt)
                    }
                };
            } else if self.control.is_interrupted() {
                let suspends = is_stored && self.readers.allow_checkpoint();
                return self.stop(if suspends {
                    BarrierKind::Suspend
                } else {
                    BarrierKind::Interrupt
                });
            } else if self.control.is_signalled() && !draining {
                draining = true;
                self.tell_readers(|| Command::Drain);
                continue;
            }
            let next = schedule.next(self.full).filter(|_| !draining);
            if next.is_some_and(|next| next <= Instant::now()) || !self.hear(next) {
                let began = Instant::now();
                self.full = false;
                if self.readers.allow_checkpoint() {
                    self.take_checkpoint(BarrierKind::Periodic)?;
                }
                schedule.note_checkpoint(began, Instant::now());
                // However short the interval, what the others have said must be heard.
                while self.hear(Some(Instant::now())) {}
            }
        }
        Ok(false)
    }

    /// Sends the run's last barrier.
    fn stop(&mut self, kind: BarrierKind) -> Result<bool, Problem> {
        self.ended = self.take_checkpoint(kind)?;
        if self.ended && kind == BarrierKind::Suspend {
            // A drained job has ended well, and may never be continued.
            self.committers.close(Progress::Suspended, !self.control.is_interrupted())?;
        }
        Ok(self.ended && kind == BarrierKind::Last)
    }

    fn tell_readers(&self, command: impl Fn() -> Command) {
        // A reader that is gone has failed, and said so.
        self.commands.iter().for_each(|(_, reader)| _ = reader.send(command()));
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
            Some(Event::Full { checkpoint }) => {
                self.full |= checkpoint == 0 || checkpoint == self.checkpoint
            }
            Some(Event::Exhausted { done }) => {
                self.exhausted_readers += 1;
                self.input_remains |= !done;
            }
            Some(Event::Reached(task, state)) => self.pending.add(task, state),
        }
        true
    }

    /// Whether it was committed.
    fn take_checkpoint(&mut self, kind: BarrierKind) -> Result<bool, Problem> {
        let idle_files = self.committers.idle_files()?;
        self.checkpoint += 1;
        let (checkpoint, last) = (self.checkpoint, kind == BarrierKind::Last);
        self.send_barrier(Barrier { checkpoint, kind })?;
        self.await_barrier()?;
        self.full = false;
        if self.control.has_failed()
            || kind == BarrierKind::Interrupt
            || !last && self.control.is_abandoned()
        {
            return Ok(false);
        }
        let plan = self.control.plan;
        check_bad_rows(
            &plan.services.bad_rows,
            self.pending.rows_taken_in(),
            plan.settings.mode,
            last,
        )?;
        let holding = self.pending.holding_back();
        self.committers.store_and_commit(
            checkpoint,
            &mut self.pending.states,
            last,
            &idle_files,
        )?;
        // Rows that a transform holds back are safe only in a stored checkpoint.
        let safe = self
            .commands
            .iter()
            .filter(|(source, _)| plan.stores_checkpoints() || !holding[*source]);
        for (_, reader) in safe {
            let _ =
                reader.send(Command::Complete { checkpoint, last: kind != BarrierKind::Periodic });
        }
        Ok(true)
    }

    fn send_barrier(&mut self, barrier: Barrier) -> Result<(), Problem> {
        self.pending.begin();
        // No split is handed out between an enumerator's snapshot and its readers'.
        let mut locks = Vec::new();
        for source in &self.readers.sources {
            if let Splits::Enumerator(enumerator) = &mut **locks.push_mut(source.splits.lock())
                && self.control.plan.stores_checkpoints()
            {
                self.pending.states[source.position].enumerator =
                    enumerator.snapshot(barrier.checkpoint)?;
            }
        }
        self.tell_readers(|| Command::Barrier(barrier));
        Ok(())
    }

    fn await_barrier(&mut self) -> Result<(), Problem> {
        let plan = self.control.plan;
        let (timeout, mut deadline) = (plan.settings.checkpoint_timeout, None);
        while !self.pending.is_complete() && !self.control.has_failed() {
            // Where nothing is stored, `read_limit` may keep a reader for long.
            if deadline.is_none()
                && (self.pending.has_left_the_readers() || plan.stores_checkpoints())
            {
                deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
            }
            if !self.hear(deadline) {
                let (checkpoint, limit) = (self.checkpoint, timeout.unwrap_or_default());
                return Err(Problem::new(format!(
                    "the sinks did not reach checkpoint {checkpoint} within {limit:?}; raise `checkpoint.timeout`"
                )));
            }
        }
        Ok(())
    }

    /// Lets the readers go, and has the sinks drop whatever will not be committed.
    pub fn end(mut self) {
        self.commands.clear();
        if !self.ended {
            while self.hear(Some(Instant::now())) {}
            self.committers.abort(&self.pending.states);
        }
    }
}
