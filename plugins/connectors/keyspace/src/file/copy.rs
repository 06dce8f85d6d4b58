//! Turns a file's keys into the rows of `RedisKeys`: a dump where the target takes one, and otherwise
//! commands. No row stays behind between two reads, so what is left is whole keys.

use std::collections::BTreeMap;
use std::time::Duration;

use rtunnel_rdb::{Item, Key, Kind, dump};
use rtunnel_rdb_input::{Cursor, FileOptions};
use rtunnel_sdk::redis::{Connection, Strings};
use rtunnel_sdk::{Assignment, Batch, Reader, Reading, Result, report};

use super::pieces::Pieces;
use super::share::Share;
use crate::copy::dumps::{Dumps, UNUSED_VERSION, type_name};
use crate::copy::row;
use crate::endpoint::{KeyState, TARGET};
use crate::requests::LARGE_KEY_BYTES;
use crate::walk::{Content, Purpose};

const BATCH_KEYS: usize = 1000;
const BATCH_BYTES: usize = 1 << 20;

pub struct FileKeysReader {
    cursor: Cursor,
    dumps: Dumps,
    target: Option<Connection>,
    /// For each format version that has come up, whether the target takes it.
    taken: BTreeMap<u16, bool>,
    /// A key that has expired must then go from the target too.
    deletes_extra: bool,
    batch: Batch,
    batch_bytes: usize,
    dump: Vec<u8>,
    /// Of a key that has given its first piece. A checkpoint may hold a batch unsent, and later pieces
    /// are useless without the earlier, so the key counts as unread until the read behind its last.
    pieces: Option<Pieces>,
    extra: Option<Strings>,
    exhausted: bool,
}

impl FileKeysReader {
    pub fn open(
        pattern: &str,
        options: FileOptions,
        dumps: Dumps,
        has_target: bool,
        deletes_extra: bool,
    ) -> Result<Self> {
        let asks_target = has_target && dumps == Dumps::WherePossible;
        Ok(Self {
            cursor: super::cursor(pattern, options),
            dumps,
            target: asks_target.then(|| Connection::open_named(TARGET)).transpose()?,
            taken: BTreeMap::new(),
            deletes_extra,
            batch: Batch::new(0, &dumps.table().fields),
            batch_bytes: 0,
            dump: Vec::new(),
            pieces: None,
            extra: None,
            exhausted: false,
        })
    }

    fn target_takes(&mut self, version: u16) -> Result<bool> {
        let Some(target) = &self.target else { return Ok(version != UNUSED_VERSION) };
        if !self.taken.contains_key(&version) {
            let takes = target.can_restore(&self.cursor.name, version)?;
            if !takes && version != UNUSED_VERSION {
                report::info(&format!(
                    "the target denies RESTORE, or does not know the format {version}, so such keys are copied with ordinary commands"
                ));
            }
            self.taken.insert(version, takes);
        }
        Ok(self.taken[&version])
    }

    /// Whether any field of the hash has expired, or none is left.
    fn has_lost_fields(&mut self) -> Result<bool> {
        let (now, mut has_lost) = (self.cursor.now, false);
        let mut note = |item: Item| {
            has_lost |= matches!(item, Item::Field { expire_at: Some(moment), .. } if moment <= now)
        };
        self.cursor.with(|reader| {
            reader.rewind()?;
            while reader.step(&mut note)? {}
            Ok(())
        })?;
        Ok(has_lost)
    }

    /// Whether the key goes as the dump that this has made.
    fn make_dump(&mut self, key: Key) -> Result<bool> {
        let (most, version) = (self.cursor.options().max_value_bytes(), key.lowest_version());
        let (cursor, dump) = (&mut self.cursor, &mut self.dump);
        if self.dumps == Dumps::Always {
            // All dumps of a new file must fit the version of its first.
            let own = cursor.with(|reader| Ok(reader.version().number))?;
            return cursor.with(|reader| reader.dump(own.max(version), most, dump)).map(|()| true);
        } else if key.kind().is_opaque() {
            return cursor.with(|reader| reader.dump(version, most, dump)).map(|()| true);
        } else if self.dumps == Dumps::Never || !self.target_takes(version)? {
            return Ok(false);
        }
        let size = self.cursor.with(|reader| reader.skip_value())?;
        // Old servers have saved empty collections, which are no keys.
        let is_empty = size == 1 && key.kind() != Kind::String;
        // Valkey can be told to take any version, and then misreads the later types of Redis.
        let is_foreign =
            !key.is_shared() && version < UNUSED_VERSION && self.target_takes(UNUSED_VERSION)?;
        if is_empty
            || is_foreign
            || size >= (LARGE_KEY_BYTES as u64).min(most as u64)
            || key.has_expiring_fields() && self.has_lost_fields()?
        {
            return Ok(false);
        }
        self.cursor.with(|reader| reader.dump(version, usize::MAX, &mut self.dump))?;
        Ok(dump::is_portable(&self.dump))
    }

    fn add_expired(&mut self) -> Result<()> {
        self.cursor.count_expired();
        if self.deletes_extra {
            row::push_deletion(&mut self.batch, &self.cursor.name)
        } else {
            Ok(())
        }
    }

    fn add_piece(&mut self, mut pieces: Pieces) -> Result<()> {
        let piece = pieces.next(&mut self.cursor)?;
        row::push_piece(&mut self.batch, &piece)?;
        if let Content::Steps(steps) = &piece.content {
            self.batch_bytes += steps.len();
        }
        match piece.state {
            None => self.pieces = Some(pieces),
            Some(KeyState::Gone) => self.add_expired()?,
            Some(_) => {}
        }
        Ok(())
    }

    fn add_keys(&mut self) -> Result<()> {
        for _ in 0..BATCH_KEYS {
            let Some((key, _)) = self.cursor.next_key()? else { break };
            if self.cursor.has_expired(key) {
                self.add_expired()?;
            } else if self.make_dump(key)? {
                let (name, dump) = (&self.cursor.name, &self.dump);
                row::push_dump(&mut self.batch, name, type_name(dump), dump, key.expire_at)?;
                self.batch_bytes += name.len() + dump.len();
            } else {
                let pieces = Pieces::begin(key, Purpose::Rebuild, &mut self.cursor)?;
                self.add_piece(pieces)?;
            }
            if self.pieces.is_some() {
                break;
            }
            self.cursor.end_key()?;
            if self.batch_bytes >= BATCH_BYTES {
                break;
            }
        }
        Ok(())
    }
}

impl Reader for FileKeysReader {
    fn assign(&mut self, assignment: Assignment) -> Result<()> {
        self.exhausted |= assignment == Assignment::Exhausted;
        let Assignment::Split(bytes) = assignment else { return Ok(()) };
        match Share::decode(&bytes)? {
            Share::Records(split) => self.cursor.begin(split)?,
            Share::Extra(keys) => self.extra = Some(keys),
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Reading> {
        self.cursor.refresh();
        self.batch_bytes = 0;
        if let Some(pieces) = self.pieces.take() {
            self.add_piece(pieces)?;
        } else if self.cursor.has_split() {
            self.add_keys()?;
        } else if let Some(keys) = self.extra.take() {
            keys.iter().try_for_each(|key| row::push_deletion(&mut self.batch, key))?;
        } else {
            return Ok(if self.exhausted { Reading::Done } else { Reading::NeedsSplit });
        }
        Ok(match self.batch.is_empty() {
            true => Reading::Idle(Duration::ZERO),
            false => Reading::Rows(self.batch.drain()),
        })
    }

    fn snapshot(&mut self, _checkpoint: u64) -> Result<Vec<Vec<u8>>> {
        let rest = self.cursor.rest(None).map(Share::Records);
        Ok(rest.iter().chain(&self.extra.clone().map(Share::Extra)).map(Share::encode).collect())
    }
}
