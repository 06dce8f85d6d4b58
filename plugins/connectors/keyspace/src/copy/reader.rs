//! Turns splits into rows. No row stays behind between two reads, so what is left is whole keys.

use std::time::Duration;

use rtunnel_redis_listing::split::Split;
use rtunnel_sdk::redis::{Connection, Strings};
use rtunnel_sdk::{Assignment, Batch, Reader, Reading, Result, report};

use super::dumps::Dumper;
use super::row;
use super::unchanged::Unchanged;
use crate::endpoint::{Endpoint, KeyState, TARGET};
use crate::survey::{IN_SOURCE, IN_TARGET};
use crate::walk::{Purpose, Walker};

pub struct KeysReader {
    unchanged: Option<Unchanged>,
    dumper: Dumper,
    walker: Walker,
    batch: Batch,
    split: Option<Split>,
    exhausted: bool,
    /// Keys whose last pieces were in the last batch. A checkpoint may hold that batch unsent, and
    /// it is useless without the earlier pieces, so these count as unread until the next read.
    just_ended: Vec<Vec<u8>>,
}

impl KeysReader {
    pub fn open(use_dump: bool, has_target: bool, skips_equal: bool) -> Result<Self> {
        let target =
            (use_dump && has_target).then(|| Connection::open_named(TARGET)).transpose()?;
        Ok(Self {
            unchanged: skips_equal.then(Unchanged::open).transpose()?,
            dumper: Dumper::new(Endpoint::open("")?, target, use_dump),
            walker: Walker::new(Endpoint::open("")?, Purpose::Rebuild),
            batch: Batch::new(0, &row::table().fields),
            split: None,
            exhausted: false,
            just_ended: Vec::new(),
        })
    }

    /// One that gives each key as a single dump, whatever its size.
    pub fn dumping_whole() -> Result<Self> {
        let mut reader = Self::open(true, false, false)?;
        (reader.dumper.takes_all, reader.batch) = (true, Batch::new(0, &row::dump_table().fields));
        Ok(reader)
    }

    fn begin(&mut self, Split { table: found, keys, .. }: Split) -> Result<()> {
        report::work_done(0, keys.len() as u64);
        if found == IN_TARGET {
            let extra = self.walker.endpoint.select(&keys, false)?;
            extra.into_iter().try_for_each(|key| row::push_deletion(&mut self.batch, key))
        } else if let Some(unchanged) = &mut self.unchanged {
            unchanged.add(keys).and_then(|absent| self.copy(absent))
        } else {
            self.copy(keys)
        }
    }

    fn copy(&mut self, keys: Strings) -> Result<()> {
        if self.dumper.works && !keys.is_empty() {
            self.dumper.add(keys)
        } else {
            keys.iter().for_each(|key| self.walker.add(key));
            Ok(())
        }
    }

    /// Gives how many keys have vanished.
    fn walk(&mut self) -> Result<usize> {
        self.walker.submit()?;
        let mut vanished = 0;
        for piece in self.walker.collect()? {
            row::push_piece(&mut self.batch, &piece)?;
            match piece.state {
                Some(KeyState::Gone) => vanished += 1,
                Some(_) if piece.part > 0 => self.just_ended.push(piece.key),
                _ => {}
            }
        }
        Ok(vanished)
    }
}

impl Reader for KeysReader {
    fn assign(&mut self, assignment: Assignment) -> Result<()> {
        match assignment {
            Assignment::Split(bytes) => self.split = Some(Split::decode(&bytes)?),
            Assignment::Later => {}
            Assignment::Exhausted => self.exhausted = true,
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Reading> {
        self.just_ended.clear();
        let has_room = self.dumper.has_room() && self.unchanged.iter().all(Unchanged::has_room);
        let vanished = if !self.walker.is_idle() {
            self.walk()?
        } else if let Some(split) = self.split.take() {
            self.begin(split).map(|()| 0)?
        } else if has_room && !self.exhausted {
            return Ok(Reading::NeedsSplit);
        } else if let Some(unchanged) = self.unchanged.as_mut().filter(|it| !it.is_idle())
            && self.dumper.has_room()
        {
            let different = unchanged.step(&mut self.batch)?;
            self.copy(different).map(|()| 0)?
        } else if self.dumper.is_idle() {
            return Ok(Reading::Done);
        } else {
            self.dumper.step(&mut self.batch, &mut self.walker)?
        };
        report::count(0, "keys vanished", vanished);
        Ok(if self.batch.is_empty() {
            Reading::Idle(Duration::ZERO)
        } else {
            Reading::Rows(self.batch.drain())
        })
    }

    fn snapshot(&mut self, _checkpoint: u64) -> Result<Vec<Vec<u8>>> {
        let just_ended = self.just_ended.iter().map(Vec::as_slice);
        let read = just_ended.chain(self.walker.keys()).chain(self.dumper.keys());
        let begun =
            Split::cut(IN_SOURCE, read.chain(self.unchanged.iter().flat_map(Unchanged::keys)));
        Ok(begun.iter().chain(&self.split).map(Split::encode).collect())
    }
}
