//! Fetches the values of its splits, with several requests in flight so that the server works
//! while this decodes.
//!
//! When checkpoints are stored, no decoded row stays behind between two reads. What is left is then
//! always whole keys and at most one bookmark, so a snapshot holds no values and waits for nothing.

use std::collections::VecDeque;
use std::time::Duration;

use rtunnel_sdk::formats::quote;
use rtunnel_sdk::redis::{Connection, Replies, Reply, ReplyIter};
use rtunnel_sdk::{Assignment, Reader, Reading, Result, fault, report, system};

use super::capture::notes::SharedNotes;
use super::large::LargeKey;
use super::options::TableConfig;
use super::request::{
    MAX_PAGE_ELEMENTS, MAX_PAGE_KEYS, MOST_FIELDS, Query, Request, collect_strings, size_command,
};
use super::rows::Rows;
use super::strategy::{Choice, Strategy};
use crate::KeyType;
use rtunnel_redis_listing::pace::Pace;
use rtunnel_redis_listing::split::{Bookmark, Split};

/// A collection is read in pages if it has more elements than fit a reply, going by the bytes seen
/// so far. These bound that number; the server sends the smallest whole even to a scan.
const MIN_WHOLE_ELEMENTS: usize = 128;
const MAX_WHOLE_ELEMENTS: usize = 5000;
/// Enough to hide a round trip of a few milliseconds.
const PAGES_IN_FLIGHT: usize = 4;
const MAX_REQUESTS_IN_FLIGHT: usize = 32;
const REQUEST_BYTES: usize = 1 << 20;
/// A string of this size is read with nothing else in flight.
const LONE_STRING_BYTES: usize = 8 << 20;
/// How long a read may go on filling its batch when rows cannot be left for the next.
const GATHERING_TIME: Duration = Duration::from_millis(100);

pub struct ValueReader {
    connection: Connection,
    tables: Vec<TableConfig>,
    recovery: bool,
    /// Of the current table. The next one starts only when this one is done, to keep their order.
    rows: Rows,
    pace: Pace,
    /// With the position of its next key.
    split: Option<(Split, usize)>,
    exhausted: bool,
    follow_ups: VecDeque<Request>,
    in_flight: VecDeque<Request>,
    /// Keys to read with nothing else in flight: large ones, and those that did not fit a reply.
    alone: VecDeque<(Vec<u8>, Option<Bookmark>)>,
    large: Option<LargeKey>,
    strategy: Strategy,
}

impl ValueReader {
    pub fn open(tables: Vec<TableConfig>, recovery: bool) -> Result<Self> {
        let connection = Connection::open()?;
        Ok(Self {
            rows: Rows::new(0, &tables[0], connection.facts(), !recovery),
            pace: pace_for(&tables[0]),
            strategy: Strategy::new(connection.facts()),
            connection,
            tables,
            recovery,
            split: None,
            exhausted: false,
            follow_ups: VecDeque::new(),
            in_flight: VecDeque::new(),
            alone: VecDeque::new(),
            large: None,
        })
    }

    /// For a reader of one table.
    pub fn keep_notes(&mut self, notes: SharedNotes) {
        self.rows.notes = Some(notes);
    }

    /// In place of [`assign`](Reader::assign), also once it has been done.
    pub fn begin(&mut self, split: Split) {
        self.split = Some((split, 0)).filter(|(split, _)| !split.keys.is_empty());
    }

    fn has_room(&self) -> bool {
        let items: usize = self.in_flight.iter().map(|request| request.items).sum();
        self.alone.is_empty()
            && self.in_flight.len() < MAX_REQUESTS_IN_FLIGHT
            && items < PAGES_IN_FLIGHT * self.pace.items()
    }

    fn next_request(&mut self) -> Option<Request> {
        if let Some(request) = self.follow_ups.pop_front() {
            return Some(request);
        }
        let Choice { query, keys, weight } =
            self.strategy.choose(self.rows.config(), self.pace.items());
        let (split, next) =
            self.split.as_mut().filter(|(split, _)| split.table == self.rows.table())?;
        if let Some(bookmark) = split.bookmark.take() {
            self.alone.push_back((split.keys.get(0).into(), Some(bookmark)));
            self.split = None;
            return None;
        }
        let most = self.rows.config().batch_size.map_or(MAX_PAGE_KEYS, |size| size as usize);
        let (mut request, end) =
            (Request::new(query), split.keys.len().min(*next + keys.clamp(1, most)));
        (*next..end).for_each(|index| request.add(split.keys.get(index), weight));
        *next = end;
        self.strategy.sample.count(request.keys.len());
        if let Some((split, _)) = self.split.take_if(|(split, next)| *next == split.keys.len()) {
            report::work_done(split.table, split.keys.len() as u64);
        }
        Some(request)
    }

    fn submit(&mut self, request: Request) -> Result<()> {
        let pipeline = request.pipeline(self.rows.config());
        self.in_flight.push_back(request);
        self.connection.submit(&pipeline)
    }

    fn take_replies(&mut self, request: Request, replies: &Replies) -> Result<()> {
        let mut iter = replies.iter();
        if request.query == Query::Strings && !matches!(iter.next(), Some(Reply::Array(_))) {
            // A user or proxy without MGET, or a key that is denied, which GET will name.
            self.strategy.mget_works = false;
            self.follow_ups.push_back(Request { query: Query::SingleStrings, ..request });
            return Ok(());
        }
        match (request.query, self.rows.config().key_type) {
            (Query::Sizes, KeyType::String) => return self.take_lengths(&request, iter),
            (Query::Sizes, _) => return self.take_sizes(&request, iter),
            _ if replies.byte_size() >= LONE_STRING_BYTES => self.strategy.sample.meet_large(),
            _ => {}
        }
        self.pace.observe(request.items, replies.byte_size());
        let (mut elements, reads_ttl) = (Vec::new(), self.rows.config().reads_ttl());
        let before_ttls = if reads_ttl { replies.iter().count() - request.keys.len() } else { 0 };
        let mut ttls = replies.iter().skip(before_ttls);
        let is_unsized = request.query == Query::SmallHashes;
        for key in request.keys.iter() {
            if self.rows.is_overfull() {
                // The values are far larger than those before them. Later batches get the rest.
                self.follow_ups.push_back(Request::of_one(request.query, key));
                continue;
            }
            if reads_ttl && !self.rows.begin_key(key, ttls.next())? {
                iter.next_tree();
                self.rows.skip_key();
                continue;
            }
            match iter.next() {
                Some(Reply::String(value)) => self.rows.value(key, value)?,
                Some(Reply::Array(0) | Reply::Nil) => self.rows.skip_key(),
                // That is half of the fields that were asked for, which leaves a margin.
                Some(Reply::Array(count)) if is_unsized && count >= MOST_FIELDS => {
                    iter.nth(count - 1);
                    self.strategy.sample.meet_large();
                    self.alone.push_back((key.into(), None));
                }
                Some(Reply::Error(error)) if is_unsized && !error.starts_with(b"WRONGTYPE") => {
                    self.strategy.hrandfield_works = false;
                    self.follow_ups.push_back(Request::of_one(Query::Sizes, key));
                }
                Some(Reply::Array(count))
                    if collect_strings(&mut iter, count, &mut elements).is_ok() =>
                {
                    self.rows.collection(key, &elements)?
                }
                Some(Reply::Omitted(size)) if size > self.connection.facts().max_value_bytes => {
                    self.rows.too_large(key, size)?
                }
                Some(Reply::Array(_) | Reply::Omitted(_)) => {
                    self.alone.push_back((key.into(), None));
                    self.pace.restart();
                }
                other => self.rows.refused(key, other)?,
            }
        }
        Ok(())
    }

    /// Groups the strings into reads of about a megabyte each.
    fn take_lengths(&mut self, request: &Request, replies: ReplyIter) -> Result<()> {
        let (mut group, mut bytes, mut all_bytes) =
            (Request::new(self.strategy.string_query()), 0, 0_usize);
        for (key, reply) in request.keys.iter().zip(replies) {
            // Whatever else is the matter shows when the key is read.
            let length = if let Reply::Integer(length) = reply { length as usize } else { 0 };
            self.strategy.sizes_work &= !reply.is_denial();
            all_bytes = all_bytes.saturating_add(length);
            if length >= REQUEST_BYTES {
                self.strategy.sample.meet_large();
            }
            if length >= LONE_STRING_BYTES {
                self.alone.push_back((key.into(), None));
                continue;
            }
            group.add(key, 1);
            bytes += length;
            if bytes >= REQUEST_BYTES {
                let next = Request::new(group.query);
                self.follow_ups.push_back(std::mem::replace(&mut group, next));
                bytes = 0;
            }
        }
        if self.strategy.sizes_work {
            self.pace.fit(request.keys.len(), all_bytes);
        }
        self.follow_ups.extend(Some(group).filter(|group| group.items > 0));
        Ok(())
    }

    /// Groups the keys into reads of about a page each.
    fn take_sizes(&mut self, request: &Request, replies: ReplyIter) -> Result<()> {
        let mut group = Request::new(Query::Collections);
        for (key, reply) in request.keys.iter().zip(replies) {
            let size = match reply {
                Reply::Integer(size) => size as usize,
                denial if denial.is_denial() => {
                    let command = size_command(self.rows.config().key_type);
                    report::warn(fault!(
                        "{command} is denied, so collections are read whole, and a large one will stall the server"
                    ))?;
                    self.strategy.sizes_work = false;
                    1
                }
                other => {
                    self.rows.refused(key, Some(other))?;
                    continue;
                }
            };
            self.strategy.meet_collection(size);
            match size {
                0 => self.rows.skip_key(),
                _ if size <= self.pace.items().clamp(MIN_WHOLE_ELEMENTS, MAX_WHOLE_ELEMENTS) => {
                    group.add(key, size)
                }
                _ => self.alone.push_back((key.into(), None)),
            }
            if group.items >= self.pace.items() {
                self.follow_ups
                    .push_back(std::mem::replace(&mut group, Request::new(Query::Collections)));
            }
        }
        self.follow_ups.extend(Some(group).filter(|group| group.items > 0));
        Ok(())
    }

    fn read_alone(&mut self, key: Vec<u8>, bookmark: Option<Bookmark>) -> Result<()> {
        let key_type = self.rows.config().key_type;
        if key_type != KeyType::String || bookmark.is_some() {
            self.large = Some(LargeKey::open(key, bookmark, key_type, &self.connection)?);
            return Ok(());
        }
        self.submit(Request::of_one(self.strategy.string_query(), &key))?;
        self.take_next()
    }

    fn take_next(&mut self) -> Result<()> {
        let Some(request) = self.in_flight.pop_front() else { return Ok(()) };
        let replies = self.connection.wait()?;
        // The server gets its next request before this one is decoded, unless this one sets the pace.
        if request.query != Query::Sizes || self.rows.config().key_type != KeyType::String {
            self.top_up()?;
        }
        self.take_replies(request, &replies)
    }

    fn top_up(&mut self) -> Result<()> {
        while self.has_room()
            && let Some(request) = self.next_request()
        {
            self.submit(request)?;
        }
        Ok(())
    }

    /// Does the next piece of work. False if the current table has none left.
    fn step(&mut self) -> Result<bool> {
        if let Some(large) = &mut self.large {
            if !large.step(&self.connection, &mut self.rows, &mut self.pace)? {
                self.large = None;
            }
        } else if !self.in_flight.is_empty() {
            self.take_next()?;
        } else if let Some((key, bookmark)) = self.alone.pop_front() {
            self.read_alone(key, bookmark)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn advance(&mut self) -> Result<Reading> {
        if let Some(batch) = self.rows.take_full()? {
            return Ok(Reading::Rows(batch));
        }
        if self.large.is_none() {
            self.top_up()?;
            if self.split.is_none() && self.alone.is_empty() && !self.exhausted {
                return Ok(Reading::NeedsSplit);
            }
        }
        if self.step()? {
            return Ok(self.rows.take_full()?.map_or(Reading::Idle(Duration::ZERO), Reading::Rows));
        }
        if let Some(batch) = self.rows.take_rest()? {
            return Ok(Reading::Rows(batch));
        }
        let Some((split, _)) = &self.split else { return Ok(Reading::Done) };
        let key_type = self.rows.config().key_type;
        let config = self.tables.get(split.table).ok_or_else(|| {
            fault!(
                "a split of {} is for a table that the job does not have",
                quote(split.keys.get(0))
            )
        })?;
        (self.rows, self.pace) = (
            Rows::new(split.table, config, self.connection.facts(), !self.recovery),
            pace_for(config),
        );
        self.strategy.begin_table(config.key_type, key_type);
        Ok(Reading::Idle(Duration::ZERO))
    }

    /// Keys whose replies are in flight are among it: those replies would be lost in a crash.
    fn what_is_left(&self) -> Result<Vec<Split>> {
        let (table, mut splits) = (self.rows.table(), Vec::new());
        if let Some(large) = &self.large {
            splits.push(Split::rest_of(table, &large.key, large.bookmark()?));
        }
        // A split each, so that several readers can share the large keys.
        let alone = self.alone.iter();
        splits.extend(alone.map(|(key, bookmark)| Split::rest_of(table, key, bookmark.clone())));
        let requests = self.in_flight.iter().chain(&self.follow_ups);
        splits.extend(Split::cut(table, requests.flat_map(|request| request.keys.iter())));
        match &self.split {
            Some((Split { table, keys, bookmark: None }, next)) => {
                splits.extend(Split::cut(*table, keys.iter().skip(*next)));
            }
            Some((Split { table, keys, bookmark }, _)) => {
                splits.push(Split::rest_of(*table, keys.get(0), bookmark.clone()));
            }
            None => {}
        }
        Ok(splits)
    }
}

impl Reader for ValueReader {
    fn assign(&mut self, assignment: Assignment) -> Result<()> {
        match assignment {
            Assignment::Split(bytes) => self.begin(Split::decode(&bytes)?),
            Assignment::Later => {}
            Assignment::Exhausted => self.exhausted = true,
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Reading> {
        if !self.recovery {
            return self.advance();
        }
        let deadline = system::monotonic() + GATHERING_TIME;
        loop {
            match self.advance()? {
                Reading::Rows(batch) => return Ok(Reading::Rows(batch)),
                Reading::Idle(_) if system::monotonic() < deadline => {}
                // If rows go first, the next read comes to the same answer again.
                other => return Ok(self.rows.take_rest()?.map_or(other, Reading::Rows)),
            }
        }
    }

    fn snapshot(&mut self, _checkpoint: u64) -> Result<Vec<Vec<u8>>> {
        if !self.recovery {
            return Ok(Vec::new());
        }
        Ok(self.what_is_left()?.iter().map(Split::encode).collect())
    }
}

fn pace_for(config: &TableConfig) -> Pace {
    Pace::new(if config.key_type == KeyType::String { MAX_PAGE_KEYS } else { MAX_PAGE_ELEMENTS })
}
