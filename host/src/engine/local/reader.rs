//! The thread of one reader.

use std::sync::atomic::Ordering;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, TryRecvError};
use rtunnel_contract::limits::LARGE_BYTES;
use rtunnel_contract::{Batch, Mode};
use rtunnel_job::diagnostics::Problem;

use super::control::{Control, Event, Task};
use super::flow::{Message, Outlet};
use super::source::{SharedSource, Splits};
use crate::plugin::Assignment;
use crate::stage::{Barrier, NAP, Reader, SharedThrottle, Step, too_few_rows};
use crate::state::InstanceState;

/// While `min_rows` is not reached, a reader holds this much back, so that a job with too small an
/// input fails before even a sink that cannot undo its writes has made any.
const MAX_HELD_BYTES: usize = 32 << 20;

/// An exactly-once sink holds the rows between two barriers, so a reader sends no more than this.
const MAX_UNCOMMITTED_BYTES: usize = 8 << 20;

pub enum Command {
    Barrier(Barrier),
    /// The sinks have committed up to this barrier, which may be the run's `last`.
    Complete {
        checkpoint: u64,
        last: bool,
    },
    /// A streaming job is ending: read no more.
    Drain,
}

/// What all the readers of a job share.
pub struct Readers<'a> {
    pub sources: Vec<SharedSource<'a>>,
    pub job_throttle: SharedThrottle,
    /// Nothing is read until the job's first checkpoint is stored, so that a sink that is not told
    /// of an earlier run can be sure that it has written nothing yet.
    pub await_checkpoint: bool,
}

impl Readers<'_> {
    pub fn allow_checkpoint(&self) -> bool {
        self.sources.iter().all(SharedSource::allows_checkpoint)
    }
}

pub fn run<'a>(
    task: Task,
    saved: InstanceState,
    control: &'a Control<'a>,
    readers: &'a Readers<'a>,
    commands: Receiver<Command>,
    outlet: Outlet<'a>,
) {
    let source = readers.sources.iter().find(|source| source.position == task.stage);
    let source = source.expect("every source was surveyed");
    let Some(reader) = control.attempt(|| open(task, &saved, control, readers)) else { return };
    let InstanceState { rows, rejected, .. } = saved;
    drop(saved);
    let mut thread = ReaderThread {
        readers,
        source,
        task,
        control,
        commands,
        reader,
        outlet,
        bytes_read: 0,
        rows_read: rows,
        rejected_before: rejected,
        checkpoint: 0,
        reading: true,
        awaits_checkpoint: readers.await_checkpoint,
    };
    thread.reader.done = matches!(*source.splits.lock(), Splits::Ended);
    // A failure is recorded before the queues close, so that it is not taken for its own effect.
    let completed = control.attempt(|| thread.serve()) == Some(true);
    let ReaderThread { mut reader, outlet, .. } = thread;
    drop(outlet);
    if !completed {
        control.attempt(|| reader.abort());
    }
    // It may be a loss of rows, so it is shown even behind an earlier failure.
    let show = |problem: &Problem| control.plan.services.reporter.notice(problem);
    control.attempt(|| reader.close().inspect_err(show));
}

fn open<'a>(
    task: Task,
    saved: &InstanceState,
    control: &Control<'a>,
    readers: &Readers,
) -> Result<Reader<'a>, Problem> {
    let (stage, rate) = (&control.plan.stages[task.stage], control.plan.settings.reader_rate);
    let mut reader =
        Reader::open(stage, &stage.context_of(task.subtask), rate, readers.job_throttle.clone())?;
    reader.queued.extend(saved.states.iter().cloned());
    for bytes in &saved.unsent {
        // The summary is of this run, which is the one that writes them.
        let piece = reader.restore_unsent(bytes)?;
        stage.access.counts.update(piece.table, |counts| counts.rows += piece.len() as u64);
    }
    Ok(reader)
}

struct ReaderThread<'a> {
    readers: &'a Readers<'a>,
    source: &'a SharedSource<'a>,
    task: Task,
    control: &'a Control<'a>,
    commands: Receiver<Command>,
    reader: Reader<'a>,
    outlet: Outlet<'a>,
    /// In this run.
    bytes_read: usize,
    /// In all runs of the job.
    rows_read: u64,
    rejected_before: u64,
    checkpoint: u64,
    reading: bool,
    awaits_checkpoint: bool,
}

impl ReaderThread<'_> {
    /// Whether everything that was read has been committed.
    fn serve(&mut self) -> Result<bool, Problem> {
        let mut pause = Duration::ZERO;
        loop {
            let command = match self.reading
                && !self.awaits_checkpoint
                && !self.control.is_stopping()
            {
                // Even with no time to wait, the channel would spin for a while.
                true if pause.is_zero() => self.commands.try_recv().map_err(|error| match error {
                    TryRecvError::Empty => RecvTimeoutError::Timeout,
                    TryRecvError::Disconnected => RecvTimeoutError::Disconnected,
                }),
                true => self.commands.recv_timeout(std::mem::take(&mut pause)),
                false => self.commands.recv().map_err(Into::into),
            };
            match command {
                Err(RecvTimeoutError::Timeout) => pause = self.step()?,
                Err(RecvTimeoutError::Disconnected) => return Ok(false),
                Ok(Command::Drain) => self.end_data()?,
                Ok(Command::Barrier(barrier)) => self.pass(barrier)?,
                Ok(Command::Complete { checkpoint, last }) => {
                    self.awaits_checkpoint = false;
                    self.reader.complete(checkpoint)?;
                    if last {
                        return Ok(true);
                    }
                }
            }
        }
    }

    /// Does one piece of work, and gives the time until the next.
    fn step(&mut self) -> Result<Duration, Problem> {
        if self.is_full() {
            self.control.send(Event::Full { checkpoint: self.checkpoint });
            return Ok(NAP);
        }
        let may_send = self.source.has_min_rows()
            || self.bytes_read > MAX_HELD_BYTES
            || self.control.plan.settings.mode == Mode::Streaming;
        if may_send && self.reader.holds_rows() {
            self.reader.send_piece(true, &mut self.outlet)
        } else if self.reader.done {
            self.end_data().map(|()| Duration::ZERO)
        } else {
            self.read()
        }
    }

    fn is_full(&self) -> bool {
        self.reader.bytes_uncommitted > MAX_UNCOMMITTED_BYTES
            && self.has_journal()
            && self.readers.allow_checkpoint()
    }

    fn has_journal(&self) -> bool {
        self.control.plan.stages.iter().any(|stage| stage.plan.exactly_once)
    }

    fn read(&mut self) -> Result<Duration, Problem> {
        let next_split = || match &mut *self.source.splits.lock() {
            // A barrier is sent under this lock, with the enumerator's snapshot. A split taken
            // between the two snapshots would be in both.
            Splits::Enumerator(_) if !self.commands.is_empty() => Ok(Assignment::Later),
            Splits::Enumerator(enumerator) => enumerator.next_split(self.task.subtask),
            Splits::Dealt(dealer) => Ok(dealer.next_split(self.task.stage, self.task.subtask)),
            Splits::Ended => Ok(Assignment::Exhausted),
        };
        match self.reader.read(next_split, &mut self.outlet)? {
            Step::Rows(batch) => {
                self.source.rows_read.fetch_add(batch.len() as u64, Ordering::SeqCst);
                self.rows_read += batch.len() as u64;
                self.bytes_read += batch.byte_size() + size_of::<Batch>();
                self.reader.hold(batch);
            }
            Step::Idle(pause) => return Ok(pause),
            Step::Assigned(Assignment::Later) => return Ok(NAP),
            Step::Assigned(_) | Step::Done => {}
        }
        Ok(Duration::ZERO)
    }

    /// A job that is stopping does not wait for its rate limits.
    fn send_all(&mut self) -> Result<(), Problem> {
        while self.reader.holds_rows() && !self.control.is_abandoned() {
            let pause = self.reader.send_piece(!self.control.is_stopping(), &mut self.outlet)?;
            std::thread::sleep(pause.min(NAP));
        }
        Ok(())
    }

    /// Under a rate limit a batch may take long to send, so a stored checkpoint takes the rest of it.
    fn pass(&mut self, barrier: Barrier) -> Result<(), Problem> {
        let is_stored = self.control.plan.stores_checkpoints();
        if !is_stored && self.source.has_min_rows() {
            self.send_all()?;
        } else if self.source.has_min_rows() && self.reader.held_bytes() >= LARGE_BYTES {
            // The checkpoint would hold further copies of it.
            self.reader.send_piece(true, &mut self.outlet)?;
        }
        // The next very large value must not be read while a commit holds the last.
        self.awaits_checkpoint |=
            is_stored && self.has_journal() && self.reader.bytes_uncommitted >= LARGE_BYTES;
        let splits = self.reader.snapshot(barrier.checkpoint)?;
        self.reader.send_rejected(&mut self.outlet)?;
        let mut state = InstanceState {
            done: self.reader.done,
            rows: self.rows_read,
            rejected: self.rejected_before + self.reader.bad_rows(),
            ..InstanceState::default()
        };
        if is_stored {
            state.unsent = self.reader.save_unsent()?;
            state.states = splits.into_iter().chain(self.reader.queued.iter().cloned()).collect();
        }
        self.outlet.broadcast(&Message::Barrier(barrier))?;
        self.checkpoint = barrier.checkpoint;
        self.control.send(Event::Reached(self.task, state));
        Ok(())
    }

    fn end_data(&mut self) -> Result<(), Problem> {
        if !std::mem::take(&mut self.reading) {
            return Ok(());
        }
        let source = self.source;
        let was_last = source.still_reading.fetch_sub(1, Ordering::SeqCst) == 1;
        source.unfinished.fetch_sub(usize::from(self.reader.done), Ordering::SeqCst);
        while !source.has_min_rows() {
            if self.control.has_failed() || self.control.is_interrupted() {
                return Ok(());
            } else if was_last {
                let read = source.rows_read.load(Ordering::SeqCst);
                return Err(source.stage.problem(too_few_rows(read, source.stage.min_rows)));
            }
            std::thread::sleep(NAP);
        }
        self.send_all()?;
        if !self.control.is_abandoned() {
            self.outlet.broadcast(&Message::EndOfData)?;
            self.control.send(Event::Exhausted { done: self.reader.done });
        }
        Ok(())
    }
}
