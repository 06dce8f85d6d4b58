//! Fetches the values of its splits, with several requests in flight so that the server works
//! while this decodes.

use std::collections::VecDeque;
use std::time::Duration;

use rtunnel_sdk::formats::quote;
use rtunnel_sdk::redis::{Connection, Pipeline, Replies, Reply, ReplyIter, Strings};
use rtunnel_sdk::{Assignment, Reader, Reading, Result, fault, report};

use super::large::LargeKey;
use super::options::TableReading;
use super::pace::Pace;
use super::rows::Rows;
use super::split::Split;
use crate::KeyType;

const MAX_PAGE_KEYS: usize = 1000;
const MAX_PAGE_ELEMENTS: usize = 10_000;
/// A collection is read in pages if it has more elements than fit a reply, going by the bytes seen
/// so far. These bound that number; the server sends the smallest whole even to a scan.
const WHOLE_COLLECTION: (usize, usize) = (128, 5000);
/// Enough to hide a round trip of a few milliseconds.
const PAGES_IN_FLIGHT: usize = 4;
const MAX_REQUESTS_IN_FLIGHT: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Ask {
    /// One MGET.
    Strings,
    /// A GET for each key.
    SingleStrings,
    Sizes,
    Collections,
}

struct Request {
    ask: Ask,
    keys: Strings,
    /// The strings or elements expected.
    items: usize,
}

impl Request {
    fn new(ask: Ask) -> Self {
        Self { ask, keys: Strings::default(), items: 0 }
    }

    fn add(&mut self, key: &[u8], items: usize) {
        self.keys.push(key);
        self.items += items;
    }
}

pub struct ValueReader {
    connection: Connection,
    tables: Vec<TableReading>,
    /// Of the current table. The next one starts only when this one is done, to keep their order.
    rows: Rows,
    pace: Pace,
    /// With the position of its next key.
    split: Option<(Split, usize)>,
    exhausted: bool,
    follow_ups: VecDeque<Request>,
    in_flight: VecDeque<Request>,
    /// Keys to read with nothing else in flight: large ones, and those that did not fit a reply.
    alone: VecDeque<Vec<u8>>,
    large: Option<LargeKey>,
    mget_works: bool,
    sizes_work: bool,
}

impl ValueReader {
    pub fn open(tables: Vec<TableReading>) -> Result<Self> {
        let connection = Connection::open()?;
        Ok(Self {
            rows: Rows::new(0, &tables[0], connection.facts()),
            pace: pace_for(&tables[0]),
            mget_works: !connection.facts().cluster,
            sizes_work: true,
            connection,
            tables,
            split: None,
            exhausted: false,
            follow_ups: VecDeque::new(),
            in_flight: VecDeque::new(),
            alone: VecDeque::new(),
            large: None,
        })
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
        let (split, next) =
            self.split.as_mut().filter(|(split, _)| split.table == self.rows.table())?;
        let reading = self.rows.reading();
        let mut request = Request::new(match reading.key_type {
            KeyType::String if self.mget_works => Ask::Strings,
            KeyType::String => Ask::SingleStrings,
            _ if self.sizes_work => Ask::Sizes,
            _ => Ask::Collections,
        });
        let page =
            self.pace.items().min(reading.batch_size.map_or(MAX_PAGE_KEYS, |size| size as usize));
        let end = split.keys.len().min(*next + page);
        // A size is soon followed by its elements, so it is given their weight in advance.
        let weight = if request.ask == Ask::Sizes { MAX_PAGE_ELEMENTS / MAX_PAGE_KEYS } else { 1 };
        (*next..end).for_each(|index| request.add(split.keys.get(index), weight));
        *next = end;
        self.split.take_if(|(split, next)| *next == split.keys.len());
        Some(request)
    }

    fn submit(&mut self, request: Request) -> Result<()> {
        let (mut pipeline, key_type) = (Pipeline::default(), self.rows.reading().key_type);
        if request.ask == Ask::Strings {
            pipeline.command("MGET");
        }
        for key in request.keys.iter() {
            match (request.ask, key_type) {
                (Ask::Strings, _) => pipeline.arg(key),
                (Ask::SingleStrings, _) => pipeline.command("GET").arg(key),
                (Ask::Sizes, _) => pipeline.command(size_command(key_type)).arg(key),
                (_, KeyType::Hash) => pipeline.command("HGETALL").arg(key),
                (_, KeyType::Set) => pipeline.command("SMEMBERS").arg(key),
                _ => pipeline.command(range_command(key_type)).arg(key).arg("0").arg("-1"),
            };
        }
        self.in_flight.push_back(request);
        self.connection.submit(&pipeline)
    }

    fn take_replies(&mut self, request: Request, replies: &Replies) -> Result<()> {
        let mut iter = replies.iter();
        if request.ask == Ask::Strings && !matches!(iter.next(), Some(Reply::Array(_))) {
            // A user or proxy without MGET, or a key that is denied, which GET will name.
            self.mget_works = false;
            self.follow_ups.push_back(Request { ask: Ask::SingleStrings, ..request });
            return Ok(());
        }
        if request.ask == Ask::Sizes {
            return self.take_sizes(&request, iter);
        }
        self.pace.observe(request.items, replies.byte_size());
        let mut elements = Vec::new();
        for key in request.keys.iter() {
            match iter.next() {
                Some(Reply::String(value)) => self.rows.value(key, value)?,
                Some(Reply::Array(0) | Reply::Nil) => self.rows.skip_key(),
                Some(Reply::Array(count))
                    if collect_strings(&mut iter, count, &mut elements).is_ok() =>
                {
                    self.rows.collection(key, &elements)?
                }
                Some(Reply::Omitted(size)) if size > self.connection.facts().max_value_bytes => {
                    self.rows.too_large(key, size)?
                }
                Some(Reply::Array(_) | Reply::Omitted(_)) => {
                    self.alone.push_back(key.into());
                    self.pace.restart();
                }
                other => self.rows.refused(key, other)?,
            }
        }
        Ok(())
    }

    /// Groups the keys into reads of about a page each.
    fn take_sizes(&mut self, request: &Request, replies: ReplyIter) -> Result<()> {
        let mut group = Request::new(Ask::Collections);
        for (key, reply) in request.keys.iter().zip(replies) {
            let size = match reply {
                Reply::Integer(size) => size as usize,
                Reply::Error(error) if is_command_denied(error) => {
                    let command = size_command(self.rows.reading().key_type);
                    report::warn(fault!(
                        "{command} is denied, so collections are read whole, and a large one will stall the server"
                    ))?;
                    self.sizes_work = false;
                    1
                }
                other => {
                    self.rows.refused(key, Some(other))?;
                    continue;
                }
            };
            match size {
                0 => self.rows.skip_key(),
                _ if size <= self.pace.items().clamp(WHOLE_COLLECTION.0, WHOLE_COLLECTION.1) => {
                    group.add(key, size)
                }
                _ => self.alone.push_back(key.into()),
            }
            if group.items >= self.pace.items() {
                self.follow_ups
                    .push_back(std::mem::replace(&mut group, Request::new(Ask::Collections)));
            }
        }
        self.follow_ups.extend(Some(group).filter(|group| group.items > 0));
        Ok(())
    }

    fn read_alone(&mut self, key: Vec<u8>) -> Result<()> {
        if self.rows.reading().key_type != KeyType::String {
            self.large =
                Some(LargeKey::start(key, self.rows.reading().key_type, &self.connection)?);
            return Ok(());
        }
        let mut request =
            Request::new(if self.mget_works { Ask::Strings } else { Ask::SingleStrings });
        request.add(&key, 1);
        self.submit(request)?;
        self.take_next()
    }

    fn take_next(&mut self) -> Result<()> {
        let Some(request) = self.in_flight.pop_front() else { return Ok(()) };
        let replies = self.connection.wait()?;
        // The server gets its next request before this one is decoded.
        self.top_up()?;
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
        } else if let Some(key) = self.alone.pop_front() {
            self.read_alone(key)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

impl Reader for ValueReader {
    fn assign(&mut self, assignment: Assignment) -> Result<()> {
        match assignment {
            Assignment::Split(bytes) => {
                self.split =
                    Some((Split::decode(&bytes)?, 0)).filter(|(split, _)| !split.keys.is_empty())
            }
            Assignment::Later => {}
            Assignment::Exhausted => self.exhausted = true,
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Reading> {
        if let Some(batch) = self.rows.take_full()? {
            return Ok(Reading::Rows(batch));
        }
        if self.large.is_none() {
            self.top_up()?;
            if self.split.is_none() && !self.exhausted {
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
        let reading = self.tables.get(split.table).ok_or_else(|| {
            fault!(
                "a split of {} is for a table that the job does not have",
                quote(split.keys.get(0))
            )
        })?;
        (self.rows, self.pace) =
            (Rows::new(split.table, reading, self.connection.facts()), pace_for(reading));
        Ok(Reading::Idle(Duration::ZERO))
    }
}

fn pace_for(reading: &TableReading) -> Pace {
    Pace::new(if reading.key_type == KeyType::String { MAX_PAGE_KEYS } else { MAX_PAGE_ELEMENTS })
}

pub fn size_command(key_type: KeyType) -> &'static str {
    ["STRLEN", "HLEN", "LLEN", "SCARD", "ZCARD"][key_type as usize]
}

pub fn range_command(key_type: KeyType) -> &'static str {
    if key_type == KeyType::Zset { "ZRANGE" } else { "LRANGE" }
}

/// As opposed to the key, which the command that reads it will report.
fn is_command_denied(error: &[u8]) -> bool {
    error.starts_with(b"ERR unknown command")
        || error.starts_with(b"NOPERM") && memchr::memmem::find(error, b"to run").is_some()
}

/// Takes all of an array's elements. If some were left out, the error is the size of the largest.
pub fn collect_strings<'a>(
    replies: &mut ReplyIter<'a>,
    count: usize,
    elements: &mut Vec<&'a [u8]>,
) -> Result<(), usize> {
    let mut omitted = None;
    elements.clear();
    for reply in replies.take(count) {
        match reply {
            Reply::String(element) => elements.push(element),
            Reply::Omitted(size) => omitted = omitted.max(Some(size)),
            _ => omitted = omitted.max(Some(0)),
        }
    }
    omitted.map_or(Ok(()), Err)
}
