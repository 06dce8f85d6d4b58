//! The first SIGINT or SIGTERM stops a job cleanly, and the second at once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rtunnel_job::diagnostics::{Problem, eprint_line};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::plugin::Runtime;

/// Outlives each attempt at the job. The default one hears only [`raise`](Self::raise).
#[derive(Clone, Default)]
pub struct Signals(CancellationToken);

impl Signals {
    pub fn listen(runtime: &Arc<Runtime>) -> Result<Self, Problem> {
        let _in_runtime = runtime.io.enter();
        let listen = |kind| {
            signal(kind)
                .map_err(|error| Problem::new(format!("cannot listen for signals: {error}")))
        };
        let (mut interrupt, mut terminate) =
            (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
        let signals = Self(CancellationToken::new());
        let first = signals.0.clone();
        tokio::spawn(async move {
            loop {
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
                if first.is_cancelled() {
                    eprint_line(
                        "stopped at once: rows that were on their way may not have been written",
                    );
                    std::process::exit(130);
                }
                eprint_line(
                    "stopping once the rows read so far are written; signal again to stop at once",
                );
                first.cancel();
            }
        });
        Ok(signals)
    }

    pub fn raise(&self) {
        self.0.cancel();
    }

    pub fn has_come(&self) -> bool {
        self.0.is_cancelled()
    }

    pub async fn first(self) {
        self.0.cancelled().await;
    }

    /// Ends early on a signal.
    pub fn sleep(&self, time: Duration) {
        let began = Instant::now();
        while !self.has_come() && began.elapsed() < time {
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}
