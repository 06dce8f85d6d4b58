//! Compares a split's keys at both ends. A key that differs may just have been caught in a change,
//! so it is only suspected, and reported if it still differs a moment later.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use rtunnel_redis_listing::split::Split;
use rtunnel_sdk::redis::Strings;
use rtunnel_sdk::{Assignment, Batch, Reader, Reading, Result, report, system};

use super::{Fingerprint, Judge, Sieve};
use crate::endpoint::{Endpoint, TARGET};
use crate::survey::{IN_SOURCE, IN_TARGET};
use crate::walk::{Purpose, Walker};

pub const RECHECK_DELAY: Duration = Duration::from_millis(500);
const MAX_SUSPECTED_SPLITS: usize = 100;
/// How many elements one recheck remembers at each end, to say which of them differs.
pub const DETAIL_ELEMENTS: usize = 100_000;

pub struct CompareReader {
    sieve: Sieve,
    ends: [End; 2],
    judge: Judge,
    split: Option<Split>,
    exhausted: bool,
    /// The keys that are being read, and whether that is their second time.
    comparing: Option<(Strings, bool)>,
    suspected: VecDeque<(Duration, Strings)>,
}

/// One of the two databases, with what has been read of its keys.
pub struct End {
    pub walker: Walker,
    fingerprints: HashMap<Vec<u8>, Fingerprint>,
    pub detail_left: usize,
}

impl End {
    pub fn open(name: &str) -> Result<Self> {
        Ok(Self::new(Walker::new(Endpoint::open(name)?, Purpose::Compare)))
    }

    pub fn new(walker: Walker) -> Self {
        Self { walker, fingerprints: HashMap::new(), detail_left: 0 }
    }

    pub fn take(&mut self, key: &[u8]) -> Fingerprint {
        self.fingerprints.remove(key).unwrap_or_default()
    }

    /// One round of two walks, whose servers work at the same time.
    pub fn step_both(ends: &mut [Self; 2]) -> Result<()> {
        ends.iter_mut().try_for_each(|end| end.walker.submit())?;
        ends.iter_mut().try_for_each(Self::collect)
    }

    pub fn collect(&mut self) -> Result<()> {
        for piece in self.walker.collect()? {
            self.fingerprints
                .entry(piece.key.clone())
                .or_default()
                .absorb(piece, &mut self.detail_left)?;
        }
        Ok(())
    }
}

impl CompareReader {
    pub fn open(tolerance: i64, names_database: bool) -> Result<Self> {
        let ends = [End::open("")?, End::open(TARGET)?];
        let database = ends[IN_SOURCE].walker.endpoint.connection.facts().database;
        Ok(Self {
            sieve: Sieve::open(Some(tolerance))?,
            ends,
            judge: Judge::new(tolerance, names_database.then_some(database)),
            split: None,
            exhausted: false,
            comparing: None,
            suspected: VecDeque::new(),
        })
    }

    fn compare(&mut self, keys: Strings, is_recheck: bool) {
        for end in &mut self.ends {
            keys.iter().for_each(|key| end.walker.add(key));
            end.detail_left = if is_recheck { DETAIL_ELEMENTS } else { 0 };
        }
        self.comparing = Some((keys, is_recheck));
    }

    fn suspect(&mut self, keys: Vec<&[u8]>) {
        let due = system::monotonic() + RECHECK_DELAY;
        self.suspected.extend(
            Split::cut(IN_SOURCE, keys.into_iter()).into_iter().map(|split| (due, split.keys)),
        );
    }

    fn begin(&mut self, Split { table: found, keys, .. }: Split) -> Result<()> {
        report::work_done(0, keys.len() as u64);
        if found == IN_TARGET {
            // Those that the source has too are compared as the source's.
            let extra = self.ends[IN_SOURCE].walker.endpoint.select(&keys, false)?;
            self.suspect(extra);
        } else if self.sieve.works() {
            self.sieve.add(keys)?;
        } else {
            self.compare(keys, false);
        }
        Ok(())
    }

    /// Only a walk says how a key differs, and whether one that is about to expire may be absent.
    fn sift(&mut self) -> Result<()> {
        let sifted = self.sieve.step()?;
        report::count(0, "keys equal", sifted.equal.len());
        let others: Strings = sifted.different.iter().chain(sifted.unsure.iter()).collect();
        self.compare(others, false);
        Ok(())
    }

    fn conclude(&mut self, keys: &Strings, is_recheck: bool) -> Result<Batch> {
        let pairs = keys.iter().map(|key| (key, self.ends.each_mut().map(|end| end.take(key))));
        let (batch, differing) = self.judge.conclude(pairs, is_recheck)?;
        self.suspect(differing.into_iter().map(|position| keys.get(position)).collect());
        Ok(batch)
    }
}

impl Reader for CompareReader {
    fn assign(&mut self, assignment: Assignment) -> Result<()> {
        match assignment {
            Assignment::Split(bytes) => self.split = Some(Split::decode(&bytes)?),
            Assignment::Later => {}
            Assignment::Exhausted => self.exhausted = true,
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Reading> {
        let now = system::monotonic();
        if self.ends.iter().any(|end| !end.walker.is_idle()) {
            End::step_both(&mut self.ends)?;
        } else if let Some((keys, is_recheck)) = self.comparing.take() {
            let batch = self.conclude(&keys, is_recheck)?;
            if !batch.is_empty() {
                return Ok(Reading::Rows(batch));
            }
        } else if let Some((_, keys)) = self.suspected.pop_front_if(|(due, _)| *due <= now) {
            self.compare(keys, true);
        } else if let Some(split) = self.split.take() {
            self.begin(split)?;
        } else if !self.exhausted
            && self.sieve.has_room()
            && self.suspected.len() < MAX_SUSPECTED_SPLITS
        {
            return Ok(Reading::NeedsSplit);
        } else if !self.sieve.is_idle() {
            self.sift()?;
        } else {
            return Ok(self
                .suspected
                .front()
                .map_or(Reading::Done, |(due, _)| Reading::Idle(*due - now)));
        }
        Ok(Reading::Idle(Duration::ZERO))
    }

    fn snapshot(&mut self, _checkpoint: u64) -> Result<Vec<Vec<u8>>> {
        let comparing = self.comparing.iter().map(|(keys, _)| keys);
        let undecided = comparing
            .chain(self.suspected.iter().map(|(_, keys)| keys))
            .flat_map(Strings::iter)
            .chain(self.sieve.keys());
        Ok(Split::cut(IN_SOURCE, undecided).iter().chain(&self.split).map(Split::encode).collect())
    }
}
