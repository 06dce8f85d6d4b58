//! Questions about many keys, of which several are in flight so that the server is never idle.

use std::collections::VecDeque;

use rtunnel_sdk::Result;
use rtunnel_sdk::redis::Strings;

/// Of the server's memory. Dumping this much takes it some tens of milliseconds.
pub const LARGE_KEY_BYTES: i64 = 8 << 20;
pub const REQUEST_BYTES: i64 = 2 << 20;
const REQUESTS_IN_FLIGHT: usize = 4;

/// Each is a question of the type `Q`, with its keys.
pub struct Requests<Q> {
    waiting: VecDeque<(Q, Strings)>,
    in_flight: VecDeque<(Q, Strings)>,
}

impl<Q> Requests<Q> {
    pub fn new() -> Self {
        Self { waiting: VecDeque::new(), in_flight: VecDeque::new() }
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.in_flight.len() < REQUESTS_IN_FLIGHT
    }

    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.in_flight.iter().chain(&self.waiting).flat_map(|(_, keys)| keys.iter())
    }

    pub fn ask(&mut self, question: Q, keys: Strings) {
        if !keys.is_empty() {
            self.waiting.push_back((question, keys));
        }
    }

    pub fn ask_first(&mut self, question: Q, keys: Strings) {
        if !keys.is_empty() {
            self.waiting.push_front((question, keys));
        }
    }

    /// Submits as many as there is room for.
    pub fn top_up(&mut self, mut submit: impl FnMut(&Q, &Strings) -> Result<()>) -> Result<()> {
        while self.has_room()
            && let Some((question, keys)) = self.waiting.pop_front()
        {
            submit(&question, &keys)?;
            self.in_flight.push_back((question, keys));
        }
        Ok(())
    }

    /// The one whose replies come next.
    pub fn take_oldest(&mut self) -> Option<(Q, Strings)> {
        self.in_flight.pop_front()
    }
}

/// Gathers keys of known sizes for one request.
#[derive(Default)]
pub struct Group {
    pub keys: Strings,
    bytes: i64,
}

impl Group {
    pub fn add(&mut self, key: &[u8], size: i64) {
        self.keys.push(key);
        self.bytes += size;
    }

    pub fn take_if_full(&mut self) -> Option<Strings> {
        (self.bytes >= REQUEST_BYTES).then(|| std::mem::take(self).keys)
    }
}
