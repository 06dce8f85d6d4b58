//! What plugins print in a process whose standard output has another use.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// Enough to keep a printing sink busy between two takes.
const AHEAD_BYTES: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_millis(100);

pub struct HeldOutput {
    text: Mutex<Vec<u8>>,
    /// None if the text is taken only between the calls to a plugin, so that waiting is no use.
    taken: Option<Condvar>,
}

impl HeldOutput {
    pub fn new(is_taken_during_calls: bool) -> Self {
        Self { text: Mutex::default(), taken: is_taken_during_calls.then(Condvar::new) }
    }

    /// Gives how much is held now.
    pub(super) fn add(&self, more: Vec<u8>, is_cancelled: impl Fn() -> bool) -> usize {
        let mut text = self.text.lock();
        while let Some(taken) = &self.taken
            && text.len() > AHEAD_BYTES
            && !is_cancelled()
        {
            taken.wait_for(&mut text, PATIENCE);
        }
        text.extend(more);
        text.len()
    }

    pub fn take(&self) -> Vec<u8> {
        let text = std::mem::take(&mut *self.text.lock());
        self.taken.iter().for_each(|taken| _ = taken.notify_all());
        text
    }
}
