//! Turns one table's values into rows, and accounts for those that make none.

use std::collections::VecDeque;

use rtunnel_sdk::formats::{Losses, json, names, quote, scalar, text};
use rtunnel_sdk::redis::{Facts, Reply};
use rtunnel_sdk::report::{self, Tally};
use rtunnel_sdk::{Batch, Result, RowKind, fault, system};

use super::capture::notes::{NoRow, SharedNotes};
use super::hashes::Shape;
use super::inferred;
use super::options::TableConfig;
use super::side_columns::Side;
use super::{EMPTY_VALUES, KEYS_SKIPPED};
use crate::{BytesEncoding, KeyType};
use rtunnel_redis_listing::entry_id::EntryId;
use rtunnel_sdk::formats::json::infer::Names;

const BATCH_ROWS: usize = 1000;
const BATCH_BYTES: usize = 1 << 20;
/// Where a batch that is not cut should take no further key.
const UNCUT_BATCH_BYTES: usize = 8 << 20;

pub struct Rows {
    pub(super) config: TableConfig,
    pub(super) index: names::Index,
    server: String,
    pub(super) max_value_bytes: usize,
    pub(super) batch: Batch,
    /// Of the input that went into the batch.
    batch_bytes: usize,
    /// Whether a batch ends as soon as it is full. If not, all rows so far can be taken at once.
    cuts_batches: bool,
    full: VecDeque<Batch>,
    pub(super) losses: Losses,
    tally: Tally,
    skipped_keys: usize,
    /// For each column of bytes, what its first field was, where the job does not say.
    pub(super) encodings: Vec<Option<BytesEncoding>>,
    /// How the table's first hash was read, where there was a choice.
    pub(super) first_shape: Option<Shape>,
    pub(super) field_names: Names,
    /// For a stream: its key, and the ID of the entry at hand.
    entry_origin: Option<Vec<u8>>,
    /// Only change capture needs them.
    pub(super) notes: Option<SharedNotes>,
}

impl Rows {
    pub fn new(table: usize, config: &TableConfig, facts: &Facts, cuts_batches: bool) -> Self {
        Self::from_place(table, config, facts.to_string(), facts.max_value_bytes, cuts_batches)
    }

    /// `server` is what messages call the place, which may be a file.
    pub fn from_place(
        table: usize,
        config: &TableConfig,
        server: String,
        max_value_bytes: usize,
        cuts_batches: bool,
    ) -> Self {
        Self {
            config: config.clone(),
            index: names::Index::of(&config.table.fields),
            server,
            max_value_bytes,
            batch: Batch::new(table, &config.table.fields),
            batch_bytes: 0,
            cuts_batches,
            full: VecDeque::new(),
            losses: report::losses(),
            tally: Tally::default(),
            skipped_keys: 0,
            encodings: vec![None; config.table.fields.len()],
            first_shape: None,
            field_names: inferred::field_names(config),
            entry_origin: None,
            notes: None,
        }
    }

    pub fn table(&self) -> usize {
        self.batch.table
    }

    /// For messages.
    pub fn server(&self) -> &str {
        &self.server
    }

    pub fn config(&self) -> &TableConfig {
        &self.config
    }

    /// Reports first, so that `--strict` stops the rows that a warning is about.
    pub fn take_full(&mut self) -> Result<Option<Batch>> {
        if self.skipped_keys > 0 {
            report::count(self.table(), KEYS_SKIPPED, std::mem::take(&mut self.skipped_keys));
        }
        self.tally.flush()?;
        match self.full.pop_front() {
            None if self.is_full() => self.drain().map(Some),
            full => Ok(full),
        }
    }

    pub fn take_rest(&mut self) -> Result<Option<Batch>> {
        match self.take_full()? {
            None if !self.batch.is_empty() => self.drain().map(Some),
            full => Ok(full),
        }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.batch.len() >= BATCH_ROWS || self.batch_bytes >= BATCH_BYTES
    }

    #[inline]
    pub fn is_overfull(&self) -> bool {
        self.batch_bytes >= UNCUT_BATCH_BYTES
    }

    fn drain(&mut self) -> Result<Batch> {
        self.batch_bytes = 0;
        self.config.side_columns.join(self.batch.drain())
    }

    /// Takes the reply to a key's PTTL, for the rows that follow. False if the key is gone.
    pub fn begin_key(&mut self, key: &[u8], ttl: Option<Reply>) -> Result<bool> {
        let text = match ttl {
            Some(Reply::Integer(-2)) => return Ok(false),
            Some(Reply::Integer(-1)) => String::new(),
            Some(Reply::Integer(left)) => {
                if let Some(notes) = &self.notes {
                    let now = system::now();
                    let now = now.seconds() * 1000 + i64::from(now.nanos() / 1_000_000);
                    notes.borrow_mut().expiries.insert(key.into(), now.saturating_add(left));
                }
                (left.max(1) as u64).div_ceil(self.config.ttl_unit.milliseconds()).to_string()
            }
            other => return self.refused(key, other).map(|()| false),
        };
        self.config.side_columns.set(Side::Ttl, text.as_bytes());
        Ok(true)
    }

    /// The host knows an entry that has failed the job by this origin.
    pub fn begin_entry(&mut self, key: &[u8], id: EntryId) {
        let id = id.to_string();
        self.config.side_columns.set(Side::Id, id.as_bytes());
        self.entry_origin = Some([key, b" ", id.as_bytes()].concat());
    }

    pub fn skip_key(&mut self) {
        self.skipped_keys += 1;
    }

    /// For a reply that holds no value. A key that is of another type is skipped.
    pub fn refused(&mut self, key: &[u8], reply: Option<Reply>) -> Result<()> {
        let said = match reply {
            Some(Reply::Error(error)) if error.starts_with(b"WRONGTYPE") => {
                self.skip_key();
                return Ok(());
            }
            Some(Reply::Error(error)) => String::from_utf8_lossy(error),
            _ => "its reply has an unknown form".into(),
        };
        Err(fault!("{} refused to read the key {}: {said}", self.server, quote(key)))
    }

    pub fn too_large(&mut self, key: &[u8], size: usize) -> Result<()> {
        let limit = self.max_value_bytes;
        self.reject(key, &[], &format!("its {size} bytes are more than the limit of {limit}; raise `max_value_bytes` to read it"))
    }

    fn note(&self, key: &[u8], why: NoRow) {
        self.notes.iter().for_each(|notes| _ = notes.borrow_mut().no_row.insert(key.into(), why));
    }

    pub(super) fn reject(&self, key: &[u8], input: &[u8], reason: &str) -> Result<()> {
        self.note(key, NoRow::Rejected);
        // The value will be met again when it is read.
        if self.config.census.is_some() {
            return Ok(());
        }
        report::reject_raw(
            self.table(),
            self.entry_origin.as_deref().unwrap_or(key),
            input,
            &format!("{reason} ({})", self.server),
        )
    }

    /// The elements of a list or set, or the fields and values of a hash.
    pub fn collection(&mut self, key: &[u8], elements: &[&[u8]]) -> Result<()> {
        if self.config.key_type == KeyType::Hash {
            return self.hash(key, elements);
        }
        if !self.config.reads_scores() {
            return elements.iter().try_for_each(|element| self.value(key, element));
        }
        for &[member, score] in elements.as_chunks().0 {
            let score: &[u8] = match score {
                b"inf" => b"Infinity",
                b"-inf" => b"-Infinity",
                finite => finite,
            };
            self.config.side_columns.set(Side::Score, score);
            self.value(key, member)?;
        }
        Ok(())
    }

    pub fn value(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        if self.config.is_inferred {
            return self.inferred_value(key, None, value);
        }
        let filled = self.fill(key, value);
        self.close(key, value.len(), filled, || value.into())
    }

    /// Whether there is a row.
    fn fill(&mut self, key: &[u8], value: &[u8]) -> Result<bool> {
        if !self.config.has_schema {
            return self.fill_whole(0, value).map(|()| true);
        }
        self.fill_key(key)?;
        let has_key = self.config.key_column.is_some();
        match self.config.single_column {
            _ if self.config.delimiter.is_some() => {
                self.fill_by_format(value).map(|is_row| is_row || has_key)
            }
            Some(column) => self.fill_members_or_whole(column, key, value).map(|()| true),
            None if has_key && !matches!(value, [b'{', .., b'}']) => Err(fault!(
                "the value {} is no JSON object, and `single_field_name` names no column for it",
                quote(value)
            )),
            None => self.fill_by_format(value),
        }
    }

    #[inline]
    fn fill_members_or_whole(&mut self, column: usize, key: &[u8], value: &[u8]) -> Result<()> {
        if matches!(value, [b'{', .., b'}']) {
            match json::try_read_row(value, &mut self.batch, &mut self.losses) {
                Ok(Some(true)) => return Ok(()),
                Err(fault) if json::is_object(value) => return Err(fault),
                _ => self.discard(),
            }
            self.fill_key(key)?;
        }
        self.fill_whole(column, value)
    }

    /// Fills the columns that have no cell yet. Whether there is a row.
    pub(super) fn fill_by_format(&mut self, value: &[u8]) -> Result<bool> {
        let Some(delimiter) = &self.config.delimiter else {
            return json::read_row(value, &mut self.batch, &mut self.losses);
        };
        let columns = self.batch.columns().iter().enumerate();
        let mut unfilled = columns.filter(|(_, column)| column.len() == self.batch.len());
        match (unfilled.next(), unfilled.next()) {
            (Some((only, column)), None) if !column.data_type().is_nested() => {
                self.fill_whole(only, value)?;
            }
            (_, Some(_)) if value.is_empty() => return Ok(false),
            _ => text::read_record(value, delimiter, &mut self.batch, &mut self.losses)?,
        }
        Ok(true)
    }

    #[inline]
    pub(super) fn fill_key(&mut self, key: &[u8]) -> Result<()> {
        self.config.key_column.map_or(Ok(()), |column| self.fill_whole(column, key))
    }

    /// For a key, a field's name, a whole value or an element. A column of bytes takes it as it is.
    #[inline]
    pub(super) fn fill_whole(&mut self, column: usize, text: &[u8]) -> Result<()> {
        let cells = &mut self.batch.columns_mut()[column];
        if scalar::is_binary(cells.data_type()) {
            cells.push_bytes(text);
            return Ok(());
        }
        self.fill_as_json_string(column, text)
    }

    #[inline]
    pub(super) fn fill_as_json_string(&mut self, column: usize, text: &[u8]) -> Result<()> {
        let cells = &mut self.batch.columns_mut()[column];
        self.losses.in_column(&self.config.table.fields[column].name, |losses| {
            json::read_text_cell(text, cells, losses)
        })
    }

    fn discard(&mut self) {
        self.batch.discard_row();
        self.losses.clear();
    }

    /// Ends the row that was being filled from `size` bytes. `input` gives them for a bad row.
    #[inline]
    pub(super) fn close(
        &mut self,
        key: &[u8],
        size: usize,
        filled: Result<bool>,
        input: impl FnOnce() -> Vec<u8>,
    ) -> Result<()> {
        let filled = match filled {
            Ok(true) => {
                self.config.side_columns.fill(self.batch.len(), &mut self.losses).map(|()| true)
            }
            other => other,
        };
        match filled {
            Ok(true) => {
                let origin = self.entry_origin.as_deref().unwrap_or(key);
                self.tally.note_losses(&mut self.losses, origin);
                self.batch.close_row(RowKind::Insert, origin);
                self.batch_bytes += size + key.len();
                if self.cuts_batches && self.is_full() {
                    let batch = self.drain()?;
                    self.full.push_back(batch);
                }
                Ok(())
            }
            Ok(false) => {
                self.discard();
                self.note(key, NoRow::Empty);
                report::count(self.table(), EMPTY_VALUES, 1);
                Ok(())
            }
            Err(fault) => {
                self.discard();
                self.reject(key, &input(), &fault.message)
            }
        }
    }
}
