//! Drives one reader of a source.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use parking_lot::Mutex;
use rtunnel_contract::{Batch, Mode, fault};

use super::control::{Control, Event};
use super::flow::{Barrier, Message, Outlet, cut};
use super::throttle::Throttle;
use crate::diagnostics::Problem;
use crate::job::Settings;
use crate::plan::Stage;
use crate::plugin::{Assignment, Instance, Reading};

/// While `min_rows` is not reached, a reader holds this much back, so that a job with too small an
/// input fails before even a sink that cannot undo its writes has made any.
const MAX_HELD_BYTES: usize = 32 << 20;

/// How often a waiting reader looks again.
const NAP: Duration = Duration::from_millis(20);

pub enum Command {
    Barrier(Barrier),
    /// The sinks have committed up to this barrier.
    Complete {
        checkpoint: u64,
        last: bool,
    },
    /// A streaming job is ending: read no more.
    Drain,
}

/// What the readers of one source share.
pub struct SharedSource<'a> {
    pub stage: &'a Stage,
    enumerator: Mutex<Instance>,
    rows_read: AtomicU64,
    still_reading: AtomicUsize,
}

impl<'a> SharedSource<'a> {
    pub fn survey(stage: &'a Stage, control: &Control) -> Result<Self, Problem> {
        let mut enumerator = stage.instance()?;
        enumerator.open_enumerator(&stage.context)?;
        while !control.is_stopping() && !enumerator.survey()? {}
        Ok(Self {
            stage,
            enumerator: Mutex::new(enumerator),
            rows_read: AtomicU64::new(0),
            still_reading: AtomicUsize::new(stage.context.parallelism),
        })
    }

    pub fn has_min_rows(&self) -> bool {
        self.rows_read.load(Ordering::SeqCst) >= self.stage.min_rows
    }
}

pub fn run(
    source: &SharedSource,
    subtask: usize,
    settings: &Settings,
    control: &Control,
    commands: &Receiver<Command>,
    outlet: Outlet,
) -> Result<(), Problem> {
    let mut instance = source.stage.instance()?;
    instance.open_reader(&source.stage.context_of(subtask))?;
    let (throttle, mode) = (Throttle::new(settings), settings.mode);
    let mut reader = Reader {
        source,
        subtask,
        mode,
        control,
        instance,
        outlet,
        throttle,
        held: Vec::new(),
        held_bytes: 0,
        reading: true,
    };
    let completed = control.attempt(|| reader.run(commands)) == Some(true);
    let Reader { mut instance, outlet, .. } = reader;
    drop(outlet);
    if completed || instance.is_broken() { Ok(()) } else { instance.abort_reader() }
}

struct Reader<'a> {
    source: &'a SharedSource<'a>,
    subtask: usize,
    mode: Mode,
    control: &'a Control,
    instance: Instance,
    outlet: Outlet<'a>,
    throttle: Throttle,
    held: Vec<Batch>,
    held_bytes: usize,
    reading: bool,
}

impl Reader<'_> {
    /// Whether everything that was read has been committed.
    fn run(&mut self, commands: &Receiver<Command>) -> Result<bool, Problem> {
        let mut pause = Duration::ZERO;
        loop {
            let command = match self.reading && !self.control.is_stopping() {
                true => commands.recv_timeout(std::mem::take(&mut pause)),
                false => commands.recv().map_err(Into::into),
            };
            match command {
                Err(RecvTimeoutError::Timeout) => pause = self.read()?,
                Err(RecvTimeoutError::Disconnected) => return Ok(false),
                Ok(Command::Drain) => self.end_data()?,
                Ok(Command::Barrier(barrier)) => {
                    if self.source.has_min_rows() {
                        self.release()?;
                    }
                    self.instance.snapshot_reader(barrier.checkpoint)?;
                    self.outlet.broadcast(&Message::Barrier(barrier))?;
                    self.control.send(Event::BarrierSent);
                }
                Ok(Command::Complete { checkpoint, last }) => {
                    self.instance.checkpoint_complete(checkpoint)?;
                    if last {
                        return Ok(true);
                    }
                }
            }
        }
    }

    /// Gives the time until the next read.
    fn read(&mut self) -> Result<Duration, Problem> {
        match self.instance.read(&self.source.stage.context.outputs)? {
            Reading::Rows(batch) => {
                self.source.rows_read.fetch_add(batch.len() as u64, Ordering::SeqCst);
                self.source
                    .stage
                    .access
                    .counts
                    .update(batch.table, |counts| counts.rows += batch.len() as u64);
                self.held_bytes =
                    self.held_bytes.saturating_add(batch.byte_size() + size_of::<Batch>());
                self.held.push(batch);
                if self.source.has_min_rows()
                    || self.held_bytes > MAX_HELD_BYTES
                    || self.mode == Mode::Streaming
                {
                    self.release()?;
                }
            }
            Reading::Idle(pause) => return Ok(pause),
            Reading::NeedsSplit => {
                let assignment = self.source.enumerator.lock().next_split(self.subtask)?;
                self.instance.assign(&assignment)?;
                if matches!(assignment, Assignment::Later) {
                    return Ok(NAP);
                }
            }
            Reading::Done => self.end_data()?,
        }
        Ok(Duration::ZERO)
    }

    /// A batch job that is being stopped commits nothing more, so it may drop what it has read.
    fn is_abandoned(&self) -> bool {
        self.control.has_failed() || self.control.is_signalled() && self.mode == Mode::Batch
    }

    fn release(&mut self) -> Result<(), Problem> {
        for batch in std::mem::take(&mut self.held) {
            let piece_rows = self.throttle.piece_rows(&batch);
            for piece in cut(batch, piece_rows) {
                let due = self.throttle.admit(&piece);
                while let Some(left) = due.checked_duration_since(Instant::now()) {
                    if self.is_abandoned() {
                        return Ok(());
                    } else if self.control.is_stopping() {
                        break;
                    }
                    std::thread::sleep(left.min(NAP));
                }
                self.outlet.send(piece)?;
            }
        }
        Ok(())
    }

    fn end_data(&mut self) -> Result<(), Problem> {
        if !std::mem::take(&mut self.reading) {
            return Ok(());
        }
        let source = self.source;
        let was_last = source.still_reading.fetch_sub(1, Ordering::SeqCst) == 1;
        while !source.has_min_rows() && !self.is_abandoned() {
            if was_last {
                let (read, wanted) =
                    (source.rows_read.load(Ordering::SeqCst), source.stage.min_rows);
                return Err(source.stage.problem(
                    fault!("it read {read} rows, fewer than min_rows = {wanted}").at("min_rows"),
                ));
            }
            std::thread::sleep(NAP);
        }
        if source.has_min_rows() {
            self.release()?;
        }
        if !self.is_abandoned() {
            self.outlet.broadcast(&Message::EndOfData)?;
            self.control.send(Event::Exhausted);
        }
        Ok(())
    }
}
