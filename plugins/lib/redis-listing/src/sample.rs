//! Asking each key's size would cost the server a third more, and reading many large values unasked
//! would flood its buffers. A scan gives keys in random order, so the first ones speak for the rest.

const FIRST_KEYS: usize = 4000;
const KEYS_BEHIND_A_LARGE_ONE: usize = 100_000;

/// Says for which keys the size is asked before the value.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    left: usize,
}

impl Default for Sample {
    fn default() -> Self {
        Self { left: FIRST_KEYS }
    }
}

impl Sample {
    /// Whether the next so many keys are part of it.
    pub fn takes(&mut self, keys: usize) -> bool {
        let is_due = self.is_due();
        self.count(keys);
        is_due
    }

    /// For keys that have been asked for, in whichever way.
    pub fn count(&mut self, keys: usize) {
        self.left = self.left.saturating_sub(keys);
    }

    pub fn is_due(self) -> bool {
        self.left > 0
    }

    pub fn extend_to(&mut self, keys: usize) {
        self.left = self.left.max(keys);
    }

    /// For keys of another kind than those so far.
    pub fn restart(&mut self) {
        self.extend_to(FIRST_KEYS);
    }

    /// For a key, or a reply, that was too large to be read unasked.
    pub fn meet_large(&mut self) {
        self.extend_to(KEYS_BEHIND_A_LARGE_ONE);
    }
}
