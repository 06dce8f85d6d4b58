//! What the stages of one job must know of each other's use of a database.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use rtunnel_contract::{Fault, fault};
use rtunnel_formats::quote;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::{Effect, KeyAccess, table};
use crate::capability::redis::advice::explained;
use crate::capability::redis::client::{Packed, Pipeline, Session};
use crate::capability::redis::commit::temporary;
use crate::sandbox::Access;

/// A job that rewrites keys in place shows that within its first writes.
const MAX_REREAD_KEYS: usize = 100_000;

#[derive(Default)]
pub struct JobWide {
    databases: Mutex<HashMap<String, Arc<Database>>>,
}

impl JobWide {
    /// With `replays`, the run before this one may have written rows that this one writes again.
    pub fn database(&self, session: &Session, is_input: bool, replays: bool) -> Arc<Database> {
        let database = self.databases.lock().entry(session.database_id()).or_default().clone();
        let access = &session.deployment.grant.keys;
        let mut overlap = database.overlap.lock();
        if is_input && !overlap.readers.contains(access) {
            overlap.readers.push(access.clone());
        }
        overlap.replays = replays;
        drop(overlap);
        database
    }

    /// Notes that nothing more is read, so that whatever is written from now on can spoil nothing.
    pub fn end_reading(&self) {
        for database in self.databases.lock().values() {
            *database.overlap.lock() = Overlap::default();
        }
    }
}

/// Keys are remembered by their hashes.
#[derive(Default)]
pub struct Database {
    overlap: Mutex<Overlap>,
    /// Each with the hash of the stage that cleared it.
    cleared: tokio::sync::Mutex<HashMap<u128, u64>>,
}

/// The keys that the job may both read and write.
#[derive(Default)]
struct Overlap {
    readers: Vec<KeyAccess>,
    /// Lists and sorted sets that are read by position.
    paged: HashSet<u64>,
    /// Written keys, and whether reading one now would repeat or lose rows for certain.
    written: HashMap<u64, bool>,
    replays: bool,
    /// The first keys that a run which replays has read.
    reread: HashSet<u64>,
}

impl Overlap {
    fn note_write(&mut self, key: &[u8], spoils: bool) -> Result<(), Fault> {
        if !self.readers.iter().any(|reader| reader.allows(key)) {
            return Ok(());
        }
        let hash = xxh3_64(key);
        if self.paged.contains(&hash) {
            return Err(reads_own_writes(key));
        }
        *self.written.entry(hash).or_default() |= spoils;
        Ok(())
    }
}

fn reads_own_writes(key: &[u8]) -> Fault {
    fault!(
        "the job writes to {} while it reads it, which would repeat or skip rows; write to another key or database",
        quote(key)
    )
}

impl Database {
    /// A write shifts the positions that pages are read by, and a key that is read after it was
    /// written gives the job its own output. Gives the message for that, which a job may tolerate.
    pub fn watch(&self, pipeline: &Pipeline, exactly_once: bool) -> Result<Option<String>, Fault> {
        let mut overlap = self.overlap.lock();
        let mut read_back = None;
        if overlap.readers.is_empty() {
            return Ok(None);
        }
        for command in pipeline.iter() {
            let name = command.spec.name;
            // A string whose length is asked is read next, and counts then.
            if matches!(name, "XREADGROUP" | "XACK" | "XGROUP" | "XCLAIM" | "STRLEN")
                || command.spec.effect == Effect::Exists
            {
                continue;
            } else if command.writes() {
                let was_read = |key: &&[u8]| overlap.reread.contains(&xxh3_64(key));
                let may_repeat = !exactly_once && !overlap.reread.is_empty();
                if may_repeat && let Some(key) = command.keys().find(was_read) {
                    read_back = Some(format!(
                        "the job rewrites keys such as {} in place, and may have done so already before it stopped; \
                         check them and start it afresh with is_exactly_once = true",
                        quote(key)
                    ));
                }
                let shifts = matches!(name, "LPUSH" | "RPUSH" | "LREM" | "ZADD" | "ZREM");
                command.keys().try_for_each(|key| overlap.note_write(key, shifts))?;
                continue;
            }
            if matches!(name, "LRANGE" | "ZRANGE") && command.argument(3) != Some(b"-1") {
                overlap.paged.extend(command.keys().map(xxh3_64));
            }
            if overlap.replays && overlap.reread.len() < MAX_REREAD_KEYS {
                overlap.reread.extend(command.keys().map(xxh3_64));
            }
            for key in command.keys().take_while(|_| !overlap.written.is_empty()) {
                match overlap.written.get(&xxh3_64(key)) {
                    Some(true) => return Err(reads_own_writes(key)),
                    Some(false) => {
                        read_back = Some(format!(
                            "the job read {} after it had written to it; write to other keys or another database",
                            quote(key)
                        ));
                    }
                    None => {}
                }
            }
        }
        Ok(read_back)
    }

    /// Takes up the keys that were cleared before the job was continued.
    pub async fn note_cleared(&self, hashes: Vec<u128>, stage: &Access) {
        let owner = xxh3_64(stage.id.as_bytes());
        self.cleared.lock().await.extend(hashes.into_iter().map(|hash| (hash, owner)));
    }

    /// Deletes the keys that were not cleared before. Other writers wait meanwhile, so that none
    /// writes to a key that is about to go.
    pub async fn clear_once(
        &self,
        session: &mut Session,
        keys: &Packed,
        stage: &Access,
    ) -> Result<(), Fault> {
        let (owner, ending) = (xxh3_64(stage.id.as_bytes()), temporary::ending(&stage.id));
        let hash_of = |key: &[u8]| xxh3_128(temporary::key_of(key, &ending));
        let mut cleared = self.cleared.lock().await;
        let mut fresh = Vec::new();
        for key in keys.iter() {
            match cleared.insert(hash_of(key), owner) {
                None => fresh.push(key),
                Some(other) if other != owner && temporary::is_temporary(key) => {
                    return Err(fault!(
                        "another sink replaces the key {} too, and only one's rows would be left; \
                         give all the rows to one sink, by listing their streams in its `plugin_input`",
                        quote(temporary::key_of(key, &ending))
                    ));
                }
                Some(_) => {}
            }
        }
        if fresh.is_empty() {
            return Ok(());
        }
        fresh.iter().try_for_each(|key| self.overlap.lock().note_write(key, true))?;
        let mut refusal = String::new();
        // UNLINK frees a large key without stalling the server, but not every user may send it.
        for name in ["UNLINK", "DEL"] {
            let mut pipeline = Pipeline::default();
            fresh.iter().for_each(|key| pipeline.push(table::known(name), &[key]));
            let replies = session.run(pipeline).await?;
            match (0..replies.len()).find_map(|index| Some((fresh[index], replies.error(index)?))) {
                Some((key, error)) => refusal = format!("{}: {}", quote(key), explained(error)),
                None => {
                    let saved = &mut session.deployment.saved_state.lock().cleared;
                    saved.were_temporary |= temporary::is_temporary(fresh[0]);
                    if stage.services.checkpoint_files.is_some() {
                        saved.recent.extend(fresh.iter().map(|key| hash_of(key)));
                    }
                    return Ok(());
                }
            }
        }
        fresh.iter().for_each(|key| _ = cleared.remove(&hash_of(key)));
        Err(fault!("Redis at {} refused to delete {refusal}", session.deployment.grant.servers))
    }
}
