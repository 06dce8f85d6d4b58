//! What a sink says about its rows.

use std::ops::Range;

use rtunnel_sdk::redis::Pipeline;
use rtunnel_sdk::{Batch, Result, Row, report, system};

use crate::Score;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Left,
    Right,
}

/// What a row does to its key, and the [`Arguments`] that this takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// The string. A removal takes nothing, and deletes the key.
    Set,
    /// The element. A removal takes out the equal one that is nearest to that end.
    Push(End),
    /// The member of a set.
    Add,
    /// A score, then the member of a sorted set. A removal takes only the member.
    AddScored,
    /// As `AddScored`, but a member that is there already keeps its score.
    AddKeepingScore,
    /// Any number of fields, each followed by its value. A removal takes only the fields.
    SetFields,
    /// An ID or `*`, then fields that are each followed by a value. A removal takes only the ID.
    AddEntry,
    /// The message; the key is the channel. Nothing can be removed, replaced or expire.
    Publish,
}

impl Action {
    /// Whether a row that is written twice shows twice.
    pub fn appends(self) -> bool {
        matches!(self, Self::Push(_) | Self::AddEntry | Self::Publish)
    }

    pub(crate) fn is_on_collection(self) -> bool {
        !matches!(self, Self::Set | Self::Publish)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expiry {
    Never,
    /// This many seconds, above 0, after the latest write to the key.
    After(u64),
    /// At this Unix second.
    At(u64),
    /// Each row has its own, from [`Mapping::expiry`].
    ByRow,
    /// As `After`, for a row.
    AfterMilliseconds(u64),
}

impl Expiry {
    /// The most for either kind: the server keeps the moment in 64 bits of milliseconds.
    pub const MAX_SECONDS: u64 = i64::MAX as u64 / 2000;

    /// Whether keys would be removed as soon as they are written.
    pub fn is_past(self) -> bool {
        matches!(self, Self::At(moment) if i128::from(moment) <= system::now().seconds().into())
    }

    /// Adds the command that gives a key this expiry, if it is one.
    #[inline]
    pub(crate) fn add_command(self, key: &[u8], pipeline: &mut Pipeline) {
        let (name, time) = match self {
            Self::Never | Self::ByRow => return,
            Self::AfterMilliseconds(milliseconds) => ("PEXPIRE", milliseconds),
            Self::After(seconds) => ("EXPIRE", seconds),
            Self::At(moment) => ("EXPIREAT", moment),
        };
        pipeline.command(name).arg(key).arg(itoa::Buffer::new().format(time));
    }
}

/// What holds for all the rows of one [`Mapping`].
#[derive(Debug, Clone, Copy)]
pub struct Settings {
    pub action: Action,
    pub expiry: Expiry,
    /// Each collection that is written ends up with this run's rows alone.
    pub replaces_keys: bool,
    /// Rows wait until there are this many, or until a flush. Without it they never wait, and up
    /// to 1,000 go at once.
    pub pipeline_rows: Option<usize>,
}

impl Settings {
    pub fn new(action: Action) -> Self {
        Self { action, expiry: Expiry::Never, replaces_keys: false, pipeline_rows: None }
    }
}

/// How a write stands to the removal right before it. A row's *target* is its key, with its field or member.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Replacement {
    /// The removal goes first, as with the elements of a list.
    None,
    /// Their targets differ, so the write goes first.
    Elsewhere,
    /// Their target is the same part of a key, so only the write is sent.
    InPlace,
    /// The same for a target that is all of its key, expiry included.
    WholeKey,
}

/// Turns rows into keys and values. Each batch comes with one, which may be the same for all
/// batches, or hold columns worked out for that batch and look them up by [`Row::index`].
///
/// A row's key and arguments may be asked for more than once, and must be the same each time.
pub trait Mapping {
    fn settings(&self) -> Settings;

    /// Runs once for each row, before anything else is asked. A fault makes it a bad row.
    fn check(&self, _row: Row) -> Result<()> {
        Ok(())
    }

    /// For a mapping whose rows are no longer as the sink got them.
    fn reject(&self, row: Row, reason: &str) -> Result<()> {
        report::reject(row, reason)
    }

    /// Whether the row undoes the action.
    fn removes(&self, _row: Row) -> bool {
        false
    }

    /// Asked of a removal and the write behind it, so that a row that is updated is never absent.
    fn replacement(&self, _removal: Row, _write: Row) -> Replacement {
        Replacement::None
    }

    fn expiry(&self, _row: Row) -> Expiry {
        self.settings().expiry
    }

    /// Appends the key, or the channel.
    fn write_key(&self, row: Row, out: &mut Vec<u8>);

    /// Adds what the [`Action`] takes. A fault fails the job.
    fn write_arguments(&self, row: Row, arguments: &mut Arguments) -> Result<()>;

    /// Adds the names of the hash fields for which [`Arguments::note_null_field`] was called.
    fn write_null_fields(&self, _row: Row, _arguments: &mut Arguments) {}
}

/// What follows the key in a row's command.
pub struct Arguments<'a> {
    pub(crate) pipeline: &'a mut Pipeline,
    pub(crate) count: usize,
    pub(crate) has_null_fields: bool,
}

impl<'a> Arguments<'a> {
    #[inline]
    pub(crate) fn new(pipeline: &'a mut Pipeline) -> Self {
        Self { pipeline, count: 0, has_null_fields: false }
    }

    /// Says that a field was left out for being null. A hash then loses the old one of that name.
    #[inline]
    pub fn note_null_field(&mut self) {
        self.has_null_fields = true;
    }

    #[inline]
    pub fn push(&mut self, bytes: impl AsRef<[u8]>) {
        self.push_with(|out| out.extend_from_slice(bytes.as_ref()));
    }

    /// Adds what `write` appends to the buffer, which saves a copy, and passes its result on.
    #[inline]
    pub fn push_with<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let mut result = None;
        self.pipeline.arg_with(|out| result = Some(write(out)));
        self.count += 1;
        result.expect("the pipeline calls for its argument")
    }

    #[inline]
    pub fn push_score(&mut self, score: Score) {
        self.push_with(|out| score.write(out));
    }
}

/// Rejects a batch's bad rows, and gives `take` the runs of good ones between them.
pub(crate) fn take_good_rows(
    batch: &Batch,
    mapping: &impl Mapping,
    mut take: impl FnMut(Range<usize>) -> Result<()>,
) -> Result<()> {
    let mut start = 0;
    for row in batch.rows() {
        if let Err(fault) = mapping.check(row) {
            take(start..row.index())?;
            mapping.reject(row, &fault.message)?;
            start = row.index() + 1;
        }
    }
    take(start..batch.len())
}
