//! Fits requests to the bytes seen so far, since asking each value's size would cost the server
//! a third more.

/// What one reply should hold.
const TARGET_BYTES: usize = 1 << 20;

/// How many strings or elements to ask for at a time.
#[derive(Debug, Clone, Copy)]
pub struct Pace {
    items: usize,
    most: usize,
}

impl Pace {
    /// Starts small, in case the values are large.
    pub fn new(most: usize) -> Self {
        Self { items: 8, most }
    }

    pub fn items(self) -> usize {
        self.items
    }

    pub fn observe(&mut self, items: usize, bytes: usize) {
        let before = self.items;
        self.fit(items, bytes);
        self.items = self.items.min(4 * before);
    }

    /// As [`observe`](Self::observe), all in one step, for a fair sample.
    pub fn fit(&mut self, items: usize, bytes: usize) {
        if let Some(each) = bytes.checked_div(items) {
            self.items = (TARGET_BYTES / each.max(1)).clamp(1, self.most);
        }
    }

    /// After replies that were too large to be delivered.
    pub fn restart(&mut self) {
        self.items = 1;
    }
}
