//! The fast way: DUMP, with several pipelines in flight. A key's size is asked for first, since
//! dumping a large one would stall the server, and restoring it the other.
//!
//! While a sample shows that keys are small, MGET comes first, and the strings that it gives are made
//! dumps here. That spares the server their sizes and their compressing.

use std::collections::VecDeque;

use rtunnel_rdb::dump::{self, LAST_SHARED_CODE};
use rtunnel_redis_listing::sample::Sample;
use rtunnel_sdk::formats::quote;
use rtunnel_sdk::redis::{Connection, Pipeline, Replies, Reply, ReplyIter, Strings};
use rtunnel_sdk::{Batch, Result, Table, fault, report};

use super::row;
use crate::endpoint::{Endpoint, KeyState};
use crate::walk::Walker;

/// Of the server's memory. Dumping this much takes it some tens of milliseconds.
pub const LARGE_KEY_BYTES: i64 = 8 << 20;
pub const REQUEST_BYTES: i64 = 2 << 20;
const REQUESTS_IN_FLIGHT: usize = 4;
/// No server writes this format version. One that takes it, as Valkey may, takes any.
pub const UNUSED_VERSION: u16 = 79;

/// Which keys a source gives as dumps.
#[derive(Clone, Copy, PartialEq)]
pub enum Dumps {
    /// But for the types that no commands can build.
    Never,
    WherePossible,
    Always,
}

impl Dumps {
    pub fn table(self) -> Table {
        if self == Self::Always { row::dump_table() } else { row::table() }
    }
}

const STALLS: &str =
    "a key of more than 8 MB is dumped whole, which stalls the server for a moment";

struct Request {
    keys: Strings,
    question: Question,
}

enum Question {
    /// One MGET, whose nil tells the other types.
    Strings,
    /// Of strings that have these values.
    Expiries(Strings),
    Sizes,
    Dumps,
}

impl Request {
    fn dumps(keys: Strings) -> Self {
        Self { keys, question: Question::Dumps }
    }
}

pub struct Dumper {
    source: Endpoint,
    target: Option<Connection>,
    /// The format version that the target has been seen to take.
    agreed: Option<u16>,
    /// The target does not look at the version, and would refuse only a type that it does not know.
    takes_any_version: bool,
    /// Once it is false, the keys go to the walker.
    pub works: bool,
    /// No key goes to the walker. One that cannot be dumped is a fault.
    pub takes_all: bool,
    uses_mget: bool,
    sample: Sample,
    large_keys: report::Tally,
    waiting: VecDeque<Request>,
    in_flight: VecDeque<Request>,
}

impl Dumper {
    pub fn new(source: Endpoint, target: Option<Connection>, works: bool) -> Self {
        Self {
            uses_mget: !source.connection.facts().cluster,
            sample: Sample::default(),
            source,
            target,
            agreed: None,
            takes_any_version: false,
            works,
            takes_all: false,
            large_keys: report::Tally::default(),
            waiting: VecDeque::new(),
            in_flight: VecDeque::new(),
        }
    }

    pub fn add(&mut self, keys: Strings) -> Result<()> {
        self.source.probe(keys.get(0))?;
        // A dump that is made here takes the version of those that the target has accepted.
        let is_sized = self.sample.takes(keys.len()) || !self.uses_mget || self.agreed.is_none();
        let question = if is_sized { Question::Sizes } else { Question::Strings };
        self.waiting.push_back(Request { keys, question });
        self.top_up()
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.in_flight.len() < REQUESTS_IN_FLIGHT
    }

    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.in_flight.iter().chain(&self.waiting).flat_map(|request| request.keys.iter())
    }

    fn top_up(&mut self) -> Result<()> {
        while self.has_room()
            && let Some(request) = self.waiting.pop_front()
        {
            self.source.connection.submit(&self.pipeline(&request))?;
            self.in_flight.push_back(request);
        }
        Ok(())
    }

    fn pipeline(&self, Request { keys, question }: &Request) -> Pipeline {
        let mut pipeline = Pipeline::default();
        match question {
            Question::Sizes => {
                keys.iter().for_each(|key| _ = pipeline.command("MEMORY").arg("USAGE").arg(key));
            }
            Question::Strings => _ = keys.iter().fold(pipeline.command("MGET"), Pipeline::arg),
            Question::Expiries(_) | Question::Dumps => {
                pipeline = self.source.pipeline();
                for key in keys.iter() {
                    if matches!(question, Question::Dumps) {
                        pipeline.command("DUMP").arg(key);
                    }
                    self.source.ask_state(key, &mut pipeline);
                }
            }
        }
        pipeline
    }

    /// Takes the oldest replies. Gives how many keys have vanished.
    pub fn step(&mut self, batch: &mut Batch, walker: &mut Walker) -> Result<usize> {
        let Some(request) = self.in_flight.pop_front() else { return Ok(0) };
        let replies = self.source.connection.wait()?;
        self.top_up()?;
        let Request { keys, question } = request;
        let vanished = match question {
            Question::Sizes => self.take_sizes(&keys, replies.iter(), walker)?,
            Question::Strings => {
                self.take_strings(&keys, &replies);
                0
            }
            Question::Expiries(values) => {
                self.take_dumps(&keys, Some(&values), replies.iter(), batch, walker)?
            }
            Question::Dumps => self.take_dumps(&keys, None, replies.iter(), batch, walker)?,
        };
        self.large_keys.flush()?;
        self.top_up().map(|()| vanished)
    }

    fn take_strings(&mut self, keys: &Strings, replies: &Replies) {
        let mut values = replies.iter();
        self.uses_mget &= matches!(values.next(), Some(Reply::Array(_)));
        let [mut strings, mut found, mut others] = [(); 3].map(|()| Strings::default());
        for key in keys.iter() {
            match values.next() {
                Some(Reply::String(value)) if value.len() < REQUEST_BYTES as usize => {
                    strings.push(key);
                    found.push(value);
                }
                _ => others.push(key),
            }
        }
        // Among so few strings, the MGET costs more than it saves.
        if replies.byte_size() >= REQUEST_BYTES as usize || strings.len() < keys.len() / 4 {
            self.sample.meet_large();
        }
        if !strings.is_empty() {
            // It goes first, so that a value's expiry is read soon after it.
            self.waiting.push_front(Request { keys: strings, question: Question::Expiries(found) });
        }
        self.waiting.extend(
            (!others.is_empty()).then_some(Request { keys: others, question: Question::Sizes }),
        );
    }

    fn take_sizes(
        &mut self,
        keys: &Strings,
        replies: ReplyIter,
        walker: &mut Walker,
    ) -> Result<usize> {
        let (mut group, mut bytes, mut vanished) = (Strings::default(), 0, 0);
        for (key, reply) in keys.iter().zip(replies) {
            if matches!(reply, Reply::Integer(LARGE_KEY_BYTES..)) {
                self.sample.meet_large();
            }
            match reply {
                Reply::Nil => vanished += 1,
                Reply::Integer(size) if size < LARGE_KEY_BYTES && self.works => {
                    group.push(key);
                    bytes += size;
                }
                Reply::Integer(size) if self.takes_all => {
                    self.large_keys.note(STALLS, key);
                    group.push(key);
                    bytes += size;
                }
                denial if denial.is_denial() && self.takes_all => group.push(key),
                other => self.pass_on(key, other, walker)?,
            }
            if bytes >= REQUEST_BYTES {
                self.sample.meet_large();
                self.waiting.push_back(Request::dumps(std::mem::take(&mut group)));
                bytes = 0;
            }
        }
        self.waiting.extend((!group.is_empty()).then(|| Request::dumps(group)));
        Ok(vanished)
    }

    fn take_dumps(
        &mut self,
        keys: &Strings,
        values: Option<&Strings>,
        mut replies: ReplyIter,
        batch: &mut Batch,
        walker: &mut Walker,
    ) -> Result<usize> {
        let (epoch, mut vanished) = (self.source.epoch(&mut replies)?, 0);
        let mut made = Vec::new();
        for (index, key) in keys.iter().enumerate() {
            let reply = match values.map(|values| values.get(index)) {
                Some(value) => {
                    dump::of_string(value, self.agreed.unwrap_or_default(), &mut made);
                    Some(Reply::String(&made))
                }
                None => replies.next(),
            };
            match (reply, self.source.state(key, replies.next(), epoch)?) {
                (Some(Reply::Nil), _) | (_, KeyState::Gone) => vanished += 1,
                (Some(Reply::String(dump)), KeyState::Present(expire_at))
                    if self.takes_all || self.agrees(key, dump)? && self.is_readable(dump) =>
                {
                    row::push_dump(batch, key, type_of(dump), dump, expire_at)?;
                }
                (Some(other), _) if self.takes_all => self.ask_again(key, other, keys.len())?,
                (Some(other), _) => self.pass_on(key, other, walker)?,
                (None, _) => return Err(self.source.refusal(key, None)),
            }
        }
        Ok(vanished)
    }

    /// For a key that must be a dump, and got another reply in a request of so many keys.
    fn ask_again(&mut self, key: &[u8], reply: Reply, asked: usize) -> Result<()> {
        let facts = self.source.connection.facts();
        match reply {
            Reply::Omitted(size) if size <= facts.max_value_bytes && asked > 1 => {
                self.waiting.push_back(Request::dumps(Strings::from_iter([key])));
                Ok(())
            }
            Reply::Omitted(size) => Err(fault!(
                "the dump of the key {} has {size} bytes, and the limit is {}; raise {}, or take a snapshot with `redis-cli --rdb`",
                quote(key),
                facts.max_value_bytes,
                report::remedy("`max_value_bytes`", "--max-value-bytes")
            )),
            denial if denial.is_denial() => Err(fault!(
                "{facts} denies DUMP, without which no RDB file can be written; allow it, as with ACL SETUSER NAME +dump"
            )),
            other => Err(self.source.refusal(key, Some(other))),
        }
    }

    fn pass_on(&mut self, key: &[u8], reply: Reply, walker: &mut Walker) -> Result<()> {
        match reply {
            denial if denial.is_denial() => self.give_up("the source denies MEMORY USAGE or DUMP"),
            Reply::Error(_) | Reply::Array(_) => return Err(self.source.refusal(key, Some(reply))),
            _ => {}
        }
        walker.add(key);
        Ok(())
    }

    fn agrees(&mut self, key: &[u8], dump: &[u8]) -> Result<bool> {
        let version = dump::version(dump);
        if let (Some(target), true) = (&self.target, self.works && version != self.agreed) {
            match version {
                Some(number) if target.can_restore(key, number)? => {
                    self.agreed = version;
                    // Up to version 11 there are only shared types.
                    self.takes_any_version =
                        number > 11 && target.can_restore(key, UNUSED_VERSION)?;
                }
                _ => {
                    self.give_up("the target denies RESTORE, or does not know the source's format")
                }
            }
        }
        Ok(self.works)
    }

    fn is_readable(&self, dump: &[u8]) -> bool {
        let is_foreign = self.takes_any_version && dump.first() > Some(&LAST_SHARED_CODE);
        !is_foreign && dump::is_portable(dump)
    }

    fn give_up(&mut self, reason: &str) {
        if std::mem::take(&mut self.works) {
            report::info(&format!("{reason}, so keys are copied with ordinary commands"));
        }
    }
}

/// A dump starts with the code of its encoding, which saves a TYPE for each key.
pub fn type_of(dump: &[u8]) -> Option<&'static str> {
    Some(match dump.first()? {
        0 => "string",
        1 | 10 | 14 | 18 => "list",
        2 | 11 | 20 => "set",
        3 | 5 | 12 | 17 => "zset",
        4 | 9 | 13 | 16 | 22..=25 => "hash",
        15 | 19 | 21 | 26 | 27 => "stream",
        6 | 7 => "module",
        _ => "other",
    })
}
