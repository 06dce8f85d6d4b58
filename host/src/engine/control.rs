//! How the threads of a job learn that it is stopping, and why.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, unbounded};
use parking_lot::Mutex;
use rtunnel_contract::Mode;
use tokio::signal::unix::{SignalKind, signal};

use crate::diagnostics::{Problem, eprint_line};
use crate::plugin::Runtime;

/// After a failure, the other stages get this long to write what they hold and to abort.
const GRACE: Duration = Duration::from_secs(5);

pub enum Outcome {
    Finished,
    /// A signal ended a streaming job, and what it had read is committed.
    Drained,
    /// A signal stopped a batch job before its end.
    Interrupted,
    Failed(Problem),
}

/// What the coordinator hears from the other threads.
pub enum Event {
    /// A reader has no more rows.
    Exhausted,
    /// A reader has passed the barrier on.
    BarrierSent,
    /// A writer of the stage at this position has reached the barrier.
    Prepared { stage: usize, commit: Option<Vec<u8>> },
    /// There has been a signal or a failure.
    Stopping,
}

pub struct Control {
    runtime: Arc<Runtime>,
    events: Sender<Event>,
    signalled: Arc<AtomicBool>,
    /// The first one; those after it are its consequences.
    failure: Mutex<Option<Problem>>,
}

impl Control {
    pub fn new(runtime: Arc<Runtime>) -> (Self, Receiver<Event>) {
        let (events, receiver) = unbounded();
        (Self { runtime, events, signalled: Arc::default(), failure: Mutex::default() }, receiver)
    }

    /// The first SIGINT or SIGTERM stops the job cleanly, and the second at once.
    pub fn listen_for_signals(&self) -> Result<(), Problem> {
        let _in_runtime = self.runtime.io.enter();
        let listen = |kind| {
            signal(kind)
                .map_err(|error| Problem::new(format!("cannot listen for signals: {error}")))
        };
        let (mut interrupt, mut terminate) =
            (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
        let (signalled, events) = (self.signalled.clone(), self.events.clone());
        tokio::spawn(async move {
            loop {
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
                if signalled.swap(true, Ordering::SeqCst) {
                    eprint_line(
                        "stopped at once: rows that were on their way may not have been written",
                    );
                    std::process::exit(130);
                }
                eprint_line(
                    "stopping once the rows read so far are written; signal again to stop at once",
                );
                let _ = events.send(Event::Stopping);
            }
        });
        Ok(())
    }

    pub fn send(&self, event: Event) {
        // The coordinator is gone only once the job is over.
        let _ = self.events.send(event);
    }

    /// Runs a part of the job. If it fails or panics, so does the job.
    pub fn attempt<T>(&self, part: impl FnOnce() -> Result<T, Problem>) -> Option<T> {
        let outcome = catch_unwind(AssertUnwindSafe(part)).unwrap_or_else(|_| {
            Err(Problem::new("rtunnel itself has a fault; please report the panic above"))
        });
        outcome.map_err(|problem| self.fail(problem)).ok()
    }

    fn fail(&self, problem: Problem) {
        self.failure.lock().get_or_insert(problem);
        self.send(Event::Stopping);
        let cancel = self.runtime.cancel.clone();
        self.runtime.io.spawn(async move {
            tokio::time::sleep(GRACE).await;
            cancel.cancel();
        });
    }

    pub fn has_failed(&self) -> bool {
        self.failure.lock().is_some()
    }

    pub fn is_signalled(&self) -> bool {
        self.signalled.load(Ordering::SeqCst)
    }

    pub fn is_stopping(&self) -> bool {
        self.is_signalled() || self.has_failed()
    }

    /// `completed` says that the last barrier was committed.
    pub fn outcome(self, completed: bool, mode: Mode) -> Outcome {
        let signalled = self.is_signalled();
        match self.failure.into_inner() {
            Some(problem) => Outcome::Failed(problem),
            None if signalled && mode == Mode::Streaming => Outcome::Drained,
            None if completed => Outcome::Finished,
            None => Outcome::Interrupted,
        }
    }
}
