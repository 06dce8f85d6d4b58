//! Changes as pages for the plugin, each with the position behind it.
//!
//! A server starts its log only between transactions. So a position is the place behind the last
//! whole one, and the number of changes that were given of the next, which are then passed over.

use std::collections::VecDeque;
use std::fmt::Display;

use rtunnel_contract::{Fault, RowKind, fault};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::capability::sql::driver::{MAX_ROW_BYTES, PAGE_BYTES};
use crate::capability::sql::{Trouble, Values};

const VERSION: u32 = 1;
const PAGE_ROWS: usize = 1000;

/// Where one kind of log goes on.
pub trait Place: Clone + Display + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Both are in one server's log.
    fn has_reached(&self, other: &Self) -> bool;
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Position<P> {
    version: u32,
    pub place: P,
    begun: Option<Progress>,
    /// The sinks may have rows that are newer than the place: from a snapshot, or from a run that
    /// went on after its last checkpoint. It holds until the log has been read as far as those.
    #[serde(default)]
    pub lags_sinks: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Progress {
    transaction: String,
    changes: u64,
}

impl<P: Place> Position<P> {
    pub fn new(place: P) -> Self {
        Self { version: VERSION, place, begun: None, lags_sinks: false }
    }

    pub fn decode(text: &str) -> Result<Self, Fault> {
        let position = serde_json::from_str(text).ok().filter(|it: &Self| it.version == VERSION);
        position.ok_or_else(|| {
            fault!("the saved position is from a newer rtunnel, or in the log of another kind of server")
        })
    }
}

/// A position of any kind. Most are never asked for, so they are spelt only then.
pub trait Bookmark: Send + Sync {
    fn encode(&self) -> String;
}

impl<P: Place> Bookmark for Position<P> {
    fn encode(&self) -> String {
        serde_json::to_string(self).expect("plain data")
    }
}

/// Of one table.
pub struct Rows {
    pub table: usize,
    pub kinds: Vec<u8>,
    pub cells: Values,
    /// When the first of them was committed, in milliseconds since 1970 on the server's clock.
    pub committed: Option<i64>,
}

impl Default for Rows {
    fn default() -> Self {
        Self { table: 0, kinds: Vec::new(), cells: Values::empty(), committed: None }
    }
}

impl Rows {
    /// Follows the row's cells.
    pub fn end_row(&mut self, kind: RowKind) -> Result<(), Trouble> {
        self.kinds.push(kind as u8);
        if self.cells.byte_size() > MAX_ROW_BYTES { Err(Trouble::huge_row()) } else { Ok(()) }
    }
}

pub struct Page {
    pub rows: Rows,
    pub behind: Box<dyn Bookmark>,
}

pub struct Outbox<P> {
    position: Position<P>,
    /// The transaction that is being read, and when it was committed.
    open: Option<(Progress, i64)>,
    rows: Rows,
    has_moved: bool,
    pub sealed: VecDeque<Page>,
}

impl<P: Place> Outbox<P> {
    pub fn new(position: Position<P>) -> Self {
        Self {
            position,
            open: None,
            rows: Rows::default(),
            has_moved: true,
            sealed: VecDeque::new(),
        }
    }

    pub fn place(&self) -> &P {
        &self.position.place
    }

    /// Where it is in the log may only be changed between transactions.
    pub fn place_mut(&mut self) -> &mut P {
        self.has_moved = true;
        &mut self.position.place
    }

    pub fn lags_sinks(&self) -> bool {
        self.position.lags_sinks
    }

    pub fn note_caught_up(&mut self) {
        (self.position.lags_sinks, self.has_moved) = (false, true);
    }

    /// Whether a server that has all before the place also has all that the sinks were given.
    pub fn place_covers_sinks(&self) -> bool {
        !self.position.lags_sinks && self.position.begun.is_none()
    }

    /// `transaction` is a name that it also has when it is read again.
    pub fn begin(&mut self, transaction: String, committed: i64) {
        self.open = Some((Progress { transaction, changes: 0 }, committed));
    }

    /// The name of the one that is being read.
    pub fn transaction(&self) -> Option<&str> {
        self.open.as_ref().map(|(progress, _)| progress.transaction.as_str())
    }

    /// Whether that one has changed a captured table.
    pub fn has_changes(&self) -> bool {
        self.open.as_ref().is_some_and(|(progress, _)| progress.changes > 0)
    }

    /// Where the rows of the transaction's next change go. None if it was given before.
    pub fn next_change(&mut self, table: usize) -> Result<Option<&mut Rows>, Trouble> {
        let Rows { kinds, cells, .. } = &self.rows;
        let has_room = kinds.len() < PAGE_ROWS && cells.byte_size() < PAGE_BYTES;
        if self.has_rows() && !(has_room && self.rows.table == table) {
            self.seal();
        }
        let Some((progress, committed)) = &mut self.open else {
            return Err(Trouble::Unusable("the log has a change outside any transaction".into()));
        };
        progress.changes += 1;
        if self.position.begun.as_ref().is_some_and(|given| given.covers(progress)) {
            return Ok(None);
        }
        self.rows.table = table;
        self.rows.committed.get_or_insert(*committed);
        Ok(Some(&mut self.rows))
    }

    /// The caller moves the place behind the transaction.
    pub fn commit(&mut self) -> &mut P {
        if let Some((ended, _)) = self.open.take() {
            self.position.begun.take_if(|begun| begun.transaction == ended.transaction);
        }
        self.place_mut()
    }

    /// The connection is lost, and the open transaction will come again from its start.
    pub fn interrupt(&mut self) {
        self.seal();
        self.open = None;
    }

    pub fn has_rows(&self) -> bool {
        !self.rows.kinds.is_empty()
    }

    /// Whether a page would tell something new, and hold only whole transactions.
    pub fn has_news(&self) -> bool {
        self.has_moved && !self.has_changes()
    }

    pub fn seal(&mut self) {
        if let Some((progress, _)) = self.open.as_ref().filter(|_| self.has_changes())
            && !self.position.begun.as_ref().is_some_and(|given| given.covers(progress))
        {
            self.position.begun = Some(progress.clone());
        }
        let rows = std::mem::take(&mut self.rows);
        self.sealed.push_back(Page { rows, behind: Box::new(self.position.clone()) });
        self.has_moved = false;
    }
}

impl Progress {
    fn covers(&self, other: &Self) -> bool {
        self.changes >= other.changes && self.transaction == other.transaction
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::capability::sql::Parameter;

    /// The number of whole transactions.
    impl Place for usize {
        fn has_reached(&self, other: &Self) -> bool {
            self >= other
        }
    }

    /// Each transaction lists its changes' tables. Gives each page's changes by number, and the position behind it.
    fn read(log: &[Vec<usize>], from: Position<usize>) -> Vec<(Vec<u8>, String)> {
        let (start, mut outbox) = (from.place, Outbox::new(from));
        let mut number = log[..start].iter().map(Vec::len).sum::<usize>() as u8;
        for (nth, tables) in log.iter().enumerate().skip(start) {
            outbox.begin(nth.to_string(), 0);
            for &table in tables {
                if let Ok(Some(rows)) = outbox.next_change(table) {
                    rows.cells.push(Parameter::Bytes(&[number]));
                    assert!(rows.end_row(RowKind::Insert).is_ok());
                }
                number += 1;
            }
            *outbox.commit() = nth + 1;
        }
        outbox.seal();
        outbox.sealed.into_iter().map(|page| (page.rows.cells.data, page.behind.encode())).collect()
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn from_behind_any_page_exactly_the_rest_comes(
            log in prop::collection::vec(prop::collection::vec(0..3_usize, 0..8), 0..8),
        ) {
            let changes = |pages: &[(Vec<u8>, String)]| pages.iter().flat_map(|page| page.0.clone()).collect::<Vec<_>>();
            let pages = read(&log, Position::new(0));
            prop_assert!(changes(&pages).into_iter().eq(0..log.concat().len() as u8));
            for (nth, (_, behind)) in pages.iter().enumerate() {
                let again = read(&log, Position::decode(behind).unwrap());
                prop_assert_eq!(changes(&again), changes(&pages[nth + 1..]));
            }
        }
    }

    #[test]
    fn a_position_of_a_newer_version_is_refused() {
        assert!(Position::<usize>::decode(r#"{"version":1,"place":3,"begun":null}"#).is_ok());
        assert!(Position::<usize>::decode(r#"{"version":2,"place":3,"begun":null}"#).is_err());
    }
}
