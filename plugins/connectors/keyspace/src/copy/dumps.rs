//! The fast way: DUMP, with several pipelines in flight. A key's size is asked for first, since
//! dumping a large one would stall the server, and restoring it the other.
//!
//! While a sample shows that keys are small, MGET comes first, and the strings that it gives are made
//! dumps here. That spares the server their sizes and their compressing.

use rtunnel_rdb::Kind;
use rtunnel_rdb::dump::{self, LAST_SHARED_CODE};
use rtunnel_redis_listing::sample::Sample;
use rtunnel_sdk::formats::quote;
use rtunnel_sdk::redis::{Connection, Pipeline, Replies, Reply, ReplyIter, Strings};
use rtunnel_sdk::{Batch, Result, Table, fault, report};

use super::row;
use crate::endpoint::{Endpoint, KeyState};
use crate::requests::{Group, LARGE_KEY_BYTES, REQUEST_BYTES, Requests};
use crate::walk::Walker;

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

enum Question {
    /// One MGET, whose nil tells the other types.
    Strings,
    /// Of strings that have these values.
    Expiries(Strings),
    Sizes,
    Dumps,
}

impl Question {
    fn pipeline(&self, source: &Endpoint, keys: &Strings) -> Pipeline {
        let mut pipeline = Pipeline::default();
        match self {
            Self::Sizes => {
                keys.iter().for_each(|key| _ = pipeline.command("MEMORY").arg("USAGE").arg(key));
            }
            Self::Strings => _ = keys.iter().fold(pipeline.command("MGET"), Pipeline::arg),
            Self::Expiries(_) | Self::Dumps => {
                pipeline = source.pipeline();
                for key in keys.iter() {
                    if matches!(self, Self::Dumps) {
                        pipeline.command("DUMP").arg(key);
                    }
                    source.ask_state(key, &mut pipeline);
                }
            }
        }
        pipeline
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
    requests: Requests<Question>,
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
            requests: Requests::new(),
        }
    }

    pub fn add(&mut self, keys: Strings) -> Result<()> {
        self.source.probe(keys.get(0))?;
        // A dump that is made here takes the version of those that the target has accepted.
        let is_sized = self.sample.takes(keys.len()) || !self.uses_mget || self.agreed.is_none();
        let question = if is_sized { Question::Sizes } else { Question::Strings };
        self.requests.ask(question, keys);
        self.top_up()
    }

    pub fn is_idle(&self) -> bool {
        self.requests.is_idle()
    }

    pub fn has_room(&self) -> bool {
        self.requests.has_room()
    }

    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.requests.keys()
    }

    fn top_up(&mut self) -> Result<()> {
        let source = &self.source;
        self.requests
            .top_up(|question, keys| source.connection.submit(&question.pipeline(source, keys)))
    }

    /// Takes the oldest replies. Gives how many keys have vanished.
    pub fn step(&mut self, batch: &mut Batch, walker: &mut Walker) -> Result<usize> {
        let Some((question, keys)) = self.requests.take_oldest() else { return Ok(0) };
        let replies = self.source.connection.wait()?;
        self.top_up()?;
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
        // It goes first, so that a value's expiry is read soon after it.
        self.requests.ask_first(Question::Expiries(found), strings);
        self.requests.ask(Question::Sizes, others);
    }

    fn take_sizes(
        &mut self,
        keys: &Strings,
        replies: ReplyIter,
        walker: &mut Walker,
    ) -> Result<usize> {
        let (mut group, mut vanished) = (Group::default(), 0);
        for (key, reply) in keys.iter().zip(replies) {
            if matches!(reply, Reply::Integer(LARGE_KEY_BYTES..)) {
                self.sample.meet_large();
            }
            match reply {
                Reply::Nil => vanished += 1,
                Reply::Integer(size) if size < LARGE_KEY_BYTES && self.works => {
                    group.add(key, size)
                }
                Reply::Integer(size) if self.takes_all => {
                    self.large_keys.note(STALLS, key);
                    group.add(key, size);
                }
                denial if denial.is_denial() && self.takes_all => group.add(key, 0),
                other => self.pass_on(key, other, walker)?,
            }
            if let Some(full) = group.take_if_full() {
                self.sample.meet_large();
                self.requests.ask(Question::Dumps, full);
            }
        }
        self.requests.ask(Question::Dumps, group.keys);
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
                    row::push_dump(batch, key, type_name(dump), dump, expire_at)?;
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
                self.requests.ask(Question::Dumps, Strings::from_iter([key]));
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
pub fn type_name(dump: &[u8]) -> &'static str {
    dump::kind(dump).map_or("other", Kind::name)
}
