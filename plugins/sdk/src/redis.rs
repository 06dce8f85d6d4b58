//! Pipelines to the Redis deployment that the block names, for plugins that declare
//! [`Capability::Redis`](crate::Capability::Redis).
//!
//! The host logs in, routes, reconnects and retries. Keep a few pipelines pending, and the server
//! works while the plugin parses.

use std::time::Duration;

use serde::Deserialize;

use crate::glue::bindings::rtunnel::plugin::redis as wit;
use crate::glue::types;
use crate::{Result, packing, short};

/// Byte strings, end to end.
#[derive(Debug, Clone)]
pub struct Strings(pub(crate) wit::Packed);

impl Default for Strings {
    fn default() -> Self {
        Self(wit::Packed { offsets: vec![0], data: Vec::new() })
    }
}

impl Strings {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.offsets.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn byte_size(&self) -> usize {
        self.0.data.len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.0.data[self.0.offsets[index] as usize..self.0.offsets[index + 1] as usize]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        short::append(&mut self.0.data, bytes);
        self.0.offsets.push(self.0.data.len() as u32);
    }

    pub fn clear(&mut self) {
        self.0.offsets.truncate(1);
        self.0.data.clear();
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Strings {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut strings = Self::default();
        items.into_iter().for_each(|item| strings.push(item.as_ref()));
        strings
    }
}

/// Commands being put together.
#[derive(Debug, Clone)]
pub struct Pipeline(wit::Commands);

impl Default for Pipeline {
    fn default() -> Self {
        Self(wit::Commands { counts: Vec::new(), arguments: Strings::default().0 })
    }
}

impl Pipeline {
    /// The number of commands.
    pub fn len(&self) -> usize {
        self.0.counts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.counts.is_empty()
    }

    pub fn byte_size(&self) -> usize {
        self.0.arguments.data.len()
    }

    /// Starts a command.
    #[inline]
    pub fn command(&mut self, name: &str) -> &mut Self {
        self.0.counts.push(0);
        self.arg(name)
    }

    /// Adds an argument to the last command.
    #[inline]
    pub fn arg(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.arg_with(|out| short::append(out, bytes.as_ref()))
    }

    /// Adds the argument that `write` appends to the buffer, which saves a copy.
    #[inline]
    pub fn arg_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> &mut Self {
        let arguments = &mut self.0.arguments;
        write(&mut arguments.data);
        arguments.offsets.push(arguments.data.len() as u32);
        *self.0.counts.last_mut().expect("an argument before any command") += 1;
        self
    }

    /// Keeps its buffers, unless a very large value has blown them up.
    pub fn clear(&mut self) {
        if self.byte_size() > 8 << 20 {
            *self = Self::default();
        }
        self.0.counts.clear();
        self.0.arguments.offsets.truncate(1);
        self.0.arguments.data.clear();
    }

    /// For a commit. Every later SDK can read it back.
    pub fn to_bytes(&self) -> Vec<u8> {
        let numbers = |numbers: &[u32]| -> Vec<u8> {
            numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
        };
        let wit::Commands { counts, arguments } = &self.0;
        packing::pack([&numbers(counts)[..], &numbers(&arguments.offsets), &arguments.data])
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let numbers = |bytes: &[u8]| -> Vec<u32> {
            bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
        };
        let [counts, offsets, data] = packing::unpack(bytes)?[..] else {
            return Err(packing::malformed());
        };
        let arguments = wit::Packed { offsets: numbers(offsets), data: data.into() };
        Ok(Self(wit::Commands { counts: numbers(counts), arguments }))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reply<'a> {
    Nil,
    Integer(i64),
    String(&'a [u8]),
    /// The server's own words, such as `WRONGTYPE Operation against...`.
    Error(&'a [u8]),
    /// This many elements follow.
    Array(usize),
    /// A string of this size was left out, since it, or the replies before it in the pipeline,
    /// passed [`Facts::max_value_bytes`].
    Omitted(usize),
}

/// One reply for each command of a pipeline.
#[derive(Debug)]
pub struct Replies(wit::Replies);

impl Replies {
    /// The replies in order, each array followed by its elements.
    pub fn iter(&self) -> ReplyIter<'_> {
        ReplyIter { kinds: self.0.kinds.iter(), sizes: self.0.sizes.iter(), data: &self.0.data }
    }

    pub fn byte_size(&self) -> usize {
        self.0.data.len()
    }
}

impl Reply<'_> {
    /// Whether the command itself is unknown or forbidden, as opposed to its key.
    pub fn is_denial(self) -> bool {
        let Self::Error(error) = self else { return false };
        error.starts_with(b"ERR unknown ")
            || error.starts_with(b"ERR Unknown ")
            || error.starts_with(b"NOPERM") && error.windows(6).any(|words| words == b"to run")
    }
}

#[derive(Debug, Clone)]
pub struct ReplyIter<'a> {
    kinds: std::slice::Iter<'a, u8>,
    sizes: std::slice::Iter<'a, u32>,
    data: &'a [u8],
}

impl<'a> ReplyIter<'a> {
    /// The next reply together with its elements, however deeply they are nested.
    pub fn next_tree(&mut self) -> Option<Tree<'a>> {
        Some(match self.next()? {
            Reply::Array(count) => {
                Tree::Array((0..count).map_while(|_| self.next_tree()).collect())
            }
            scalar => Tree::Scalar(scalar),
        })
    }
}

/// A whole reply. It costs an allocation for each array.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Tree<'a> {
    Scalar(Reply<'a>),
    Array(Vec<Tree<'a>>),
}

impl<'a> Tree<'a> {
    pub fn bytes(&self) -> Option<&'a [u8]> {
        if let Self::Scalar(Reply::String(bytes)) = self { Some(bytes) } else { None }
    }

    pub fn integer(&self) -> Option<i64> {
        if let Self::Scalar(Reply::Integer(number)) = self { Some(*number) } else { None }
    }

    /// None but an array's.
    pub fn items(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    /// In an array of names and values, such as XINFO gives, the value of that name.
    pub fn member(&self, name: &str) -> Option<&Self> {
        let mut pairs = self.items().as_chunks().0.iter();
        pairs.find(|[found, _]| found.bytes() == Some(name.as_bytes())).map(|[_, value]| value)
    }

    /// The size of the largest string in it that was left out.
    pub fn omitted(&self) -> Option<usize> {
        match self {
            Self::Scalar(Reply::Omitted(size)) => Some(*size),
            _ => self.items().iter().filter_map(Self::omitted).max(),
        }
    }
}

impl<'a> Iterator for ReplyIter<'a> {
    type Item = Reply<'a>;

    #[inline]
    fn next(&mut self) -> Option<Reply<'a>> {
        let (kind, size) = (*self.kinds.next()?, *self.sizes.next()? as usize);
        Some(match kind {
            0 => Reply::Nil,
            1 => Reply::Integer(
                std::str::from_utf8(self.data.split_off(..size)?).ok()?.parse().ok()?,
            ),
            2 => Reply::String(self.data.split_off(..size)?),
            3 => Reply::Error(self.data.split_off(..size)?),
            4 => Reply::Array(size),
            _ => Reply::Omitted(size),
        })
    }
}

#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Facts {
    /// For messages.
    pub address: String,
    pub database: u32,
    /// The keys of one command must share a slot.
    pub cluster: bool,
    pub max_value_bytes: usize,
    /// Before the job was continued, the sink gave `clear_once` keys that were no temporary ones.
    #[serde(default)]
    pub has_cleared_live_keys: bool,
    /// False for a sink, unless its block has `sandbox.read_back`.
    #[serde(default)]
    pub may_read: bool,
    /// Whether some hash has a field that expires, if the server tells.
    #[serde(default)]
    pub has_expiring_fields: Option<bool>,
    /// How many the job had skipped, in any stage and run, when the connection was opened.
    #[serde(default)]
    pub bad_rows: u64,
}

impl std::fmt::Display for Facts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Redis at {}, database {}", self.address, self.database)
    }
}

pub struct Connection {
    pub(crate) handle: wit::Connection,
    facts: Facts,
}

impl Connection {
    /// The block's own connection.
    pub fn open() -> Result<Self> {
        Self::open_named("")
    }

    /// An entry of the block's `connections`.
    pub fn open_named(name: &str) -> Result<Self> {
        let handle = wit::Connection::open(name).map_err(types::Fault::into_fault)?;
        Ok(Self { facts: serde_json::from_str(&handle.facts())?, handle })
    }

    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// Starts a pipeline and returns at once. At most 64 may be pending.
    pub fn submit(&self, pipeline: &Pipeline) -> Result<()> {
        self.handle.submit(&pipeline.0).map_err(types::Fault::into_fault)
    }

    /// The replies to the oldest pending pipeline.
    pub fn wait(&self) -> Result<Replies> {
        self.handle.wait().map(Replies).map_err(types::Fault::into_fault)
    }

    /// Submits and waits. No other pipeline may be pending.
    pub fn run(&self, pipeline: &Pipeline) -> Result<Replies> {
        self.submit(pipeline)?;
        self.wait()
    }

    /// Lists the keys that match a glob. Servers before 6.0 ignore `key_type`.
    /// `count` fixes SCAN's COUNT; without it, the host adapts.
    pub fn scan_keys(
        &self,
        pattern: &[u8],
        key_type: Option<&str>,
        count: Option<u32>,
    ) -> Result<Listing> {
        let search = wit::KeySearch {
            pattern: pattern.into(),
            key_type: key_type.map(Into::into),
            enough: None,
        };
        self.scan(&wit::Subject::Keys(search), count)
    }

    /// As [`scan_keys`](Self::scan_keys), with one scan for several globs. Each gets a
    /// [`section`](Listing::section). Together they may have [`MAX_PATTERN_BYTES`](crate::limits::MAX_PATTERN_BYTES).
    pub fn scan_patterns(
        &self,
        patterns: &[String],
        key_type: Option<&str>,
        count: Option<u32>,
    ) -> Result<Listing> {
        let listing = self.handle.scan_patterns(patterns, key_type, count);
        listing.map(Listing).map_err(types::Fault::into_fault)
    }

    /// Lists keys that match a glob until there are `enough`, or a few more.
    pub fn sample_keys(&self, pattern: &[u8], enough: u32) -> Result<Listing> {
        let search =
            wit::KeySearch { pattern: pattern.into(), key_type: None, enough: Some(enough) };
        self.scan(&wit::Subject::Keys(search), None)
    }

    /// Lists the members of a set.
    pub fn scan_members(&self, key: &[u8]) -> Result<Listing> {
        self.scan(&wit::Subject::Members(key.into()), None)
    }

    /// Lists the fields of a hash, each followed by its value.
    pub fn scan_fields(&self, key: &[u8]) -> Result<Listing> {
        self.scan(&wit::Subject::Fields(key.into()), None)
    }

    /// Lists the members of a sorted set in the order of their scores, each followed by its score.
    pub fn scan_scores(&self, key: &[u8]) -> Result<Listing> {
        self.handle.scan_scores(key).map(Listing).map_err(types::Fault::into_fault)
    }

    fn scan(&self, subject: &wit::Subject, count: Option<u32>) -> Result<Listing> {
        self.handle.scan(subject, count).map(Listing).map_err(types::Fault::into_fault)
    }

    /// Deletes those of the keys that no writer has passed here yet in this run.
    /// Only for a sink planned as `clears_keys`.
    pub fn clear_once(&self, keys: &Strings) -> Result<()> {
        self.handle.clear_once(&keys.0).map_err(types::Fault::into_fault)
    }

    /// Applies the commands exactly once, however often the commit is made. Only for
    /// [`Sink::commit`](crate::Sink::commit) of a sink planned as `exactly_once`, which must turn
    /// the same commits into the same commands in the same order.
    pub fn apply_once(&self, pipeline: &Pipeline) -> Result<()> {
        self.handle.apply_once(&pipeline.0).map_err(types::Fault::into_fault)
    }

    /// For a sink that leaves keys unwritten because they are there already. From here on, a restart
    /// or an eviction fails the job as it would after a write.
    pub fn rely_on_keys(&self) -> Result<()> {
        self.handle.rely_on_keys().map_err(types::Fault::into_fault)
    }

    /// A name in the key's slot under which a sink can build it up, to RENAME it at the end.
    pub fn temporary(&self, key: &[u8]) -> Vec<u8> {
        self.handle.temporary(key)
    }

    /// Whether the server of that key would RESTORE a DUMP of this format version.
    pub fn can_restore(&self, key: &[u8], version: u16) -> Result<bool> {
        self.handle.can_restore(key, version).map_err(types::Fault::into_fault)
    }

    /// Starts taking messages from what the block's `consume` names.
    pub fn consume(&self) -> Result<Inbox> {
        self.handle.consume().map(Inbox).map_err(types::Fault::into_fault)
    }
}

/// The lists, channels or patterns that the block's `consume` names.
pub struct Inbox(wit::Inbox);

impl Inbox {
    /// Waits up to `timeout`, and gives up to `max` messages, each after the name of its list or
    /// channel.
    pub fn receive(&self, max: u32, timeout: Duration) -> Result<Strings> {
        let milliseconds = timeout.as_millis().try_into().unwrap_or(u32::MAX);
        self.0.receive(max, milliseconds).map(Strings).map_err(types::Fault::into_fault)
    }

    /// The oldest so many messages are safe. When the job stops, the host pushes the others back
    /// onto their lists.
    pub fn acknowledge(&self, count: u64) {
        self.0.acknowledge(count);
    }
}

/// A complete scan without repeats, which the host keeps on disk.
pub struct Listing(wit::Listing);

impl Listing {
    /// An empty one, for up to as many names as the instance is given rows.
    pub fn collect() -> Result<Self> {
        wit::Listing::collect().map(Self).map_err(types::Fault::into_fault)
    }

    /// For a listing from [`collect`](Self::collect), until it is polled.
    pub fn add(&self, names: &Strings) -> Result<()> {
        self.0.add(&names.0).map_err(types::Fault::into_fault)
    }

    /// Waits for its end, and gives the number of entries.
    pub fn finish(&self) -> Result<u64> {
        loop {
            if let Some(count) = self.poll()? {
                return Ok(count);
            }
        }
    }

    /// Gives `take` all the entries of a finished listing, up to `max` at a time.
    pub fn each_page(&self, max: u32, mut take: impl FnMut(&Strings) -> Result<()>) -> Result<()> {
        let mut position = 0;
        loop {
            match self.read(&mut position, max)? {
                page if page.is_empty() => return Ok(()),
                page => take(&page)?,
            }
        }
    }

    /// Waits a short while. Gives the number of entries once the scan has ended.
    pub fn poll(&self) -> Result<Option<u64>> {
        self.0.poll().map_err(types::Fault::into_fault)
    }

    /// Of a finished listing from [`Connection::scan_patterns`]: the keys of the glob at this position.
    pub fn section(&self, pattern: usize) -> Result<Self> {
        self.0.section(pattern as u32).map(Self).map_err(types::Fault::into_fault)
    }

    /// Up to `max` entries from `position`, which starts at 0 and is moved on. Empty at the end.
    pub fn read(&self, position: &mut u64, max: u32) -> Result<Strings> {
        let page = self.0.read(*position, max).map_err(types::Fault::into_fault)?;
        *position = page.next;
        Ok(Strings(page.items))
    }

    /// Stores a finished listing with the job's checkpoints, and gives its name, the same each
    /// time. It is kept while that name stands, as it is, in some saved state or split.
    pub fn keep(&self) -> Result<String> {
        self.0.keep().map_err(types::Fault::into_fault)
    }

    /// A listing that was kept. Positions in it still hold.
    pub fn restore(name: &str) -> Result<Self> {
        wit::Listing::restore(name).map(Self).map_err(types::Fault::into_fault)
    }
}
