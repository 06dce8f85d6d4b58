//! What the stages of one job must know of each other's use of a database.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use rtunnel_contract::{Fault, fault};
use rtunnel_formats::quote;
use xxhash_rust::xxh3::xxh3_128;

use super::commands::{self, Packed, Pipeline};
use super::grant::KeyAccess;
use super::session::Session;

#[derive(Default)]
pub struct JobWide(Mutex<HashMap<String, Arc<Database>>>);

impl JobWide {
    pub(super) fn database(&self, session: &Session) -> Arc<Database> {
        let database = self.0.lock().entry(session.database_id()).or_default().clone();
        let (access, mut sequences) = (&session.deployment.grant.keys, database.sequences.lock());
        if !access.writes && !sequences.readers.contains(access) {
            sequences.readers.push(access.clone());
        }
        drop(sequences);
        database
    }
}

/// Keys are remembered by 128-bit hashes, which cost little and do not collide.
#[derive(Default)]
pub(super) struct Database {
    sequences: Mutex<Sequences>,
    cleared: tokio::sync::Mutex<HashSet<u128>>,
}

/// The lists and sorted sets that the job both reads and writes.
#[derive(Default)]
struct Sequences {
    readers: Vec<KeyAccess>,
    paged: HashSet<u128>,
    changed: HashSet<u128>,
}

impl Database {
    /// A write shifts the positions that pages are read by, and a key that is read after it was
    /// appended to gives the job its own output.
    pub fn refuse_reading_own_writes(&self, pipeline: &Pipeline) -> Result<(), Fault> {
        let mut sequences = self.sequences.lock();
        let Sequences { readers, paged, changed } = &mut *sequences;
        for command in pipeline.iter().take_while(|_| !readers.is_empty()) {
            let reads = matches!(command.spec.name, "LRANGE" | "ZRANGE");
            let shifts = matches!(command.spec.name, "LPUSH" | "RPUSH" | "LREM" | "ZADD" | "ZREM");
            let Some(key) = command
                .keys()
                .next()
                .filter(|key| (reads || shifts) && readers.iter().any(|reader| reader.allows(key)))
            else {
                continue;
            };
            let hash = xxh3_128(key);
            if if reads { changed.contains(&hash) } else { paged.contains(&hash) } {
                return Err(fault!(
                    "the job writes to {} while it reads it, which would repeat or skip rows; write to another key or database",
                    quote(key)
                ));
            }
            if shifts {
                changed.insert(hash);
            } else if command.argument(3) != Some(b"-1") {
                paged.insert(hash);
            }
        }
        Ok(())
    }

    /// Deletes the keys that were not cleared before. Other writers wait meanwhile, so that none
    /// writes to a key that is about to go.
    pub async fn clear_once(&self, session: &mut Session, keys: &Packed) -> Result<(), Fault> {
        let mut cleared = self.cleared.lock().await;
        let fresh: Vec<&[u8]> = (0..keys.len())
            .map(|index| keys.get(index))
            .filter(|key| cleared.insert(xxh3_128(key)))
            .collect();
        if fresh.is_empty() {
            return Ok(());
        }
        if fresh.iter().any(|key| self.sequences.lock().paged.contains(&xxh3_128(key))) {
            return Err(fault!(
                "the job would replace a key while it reads it; write to another key or database"
            ));
        }
        let mut refusal = String::new();
        // UNLINK frees a large key without stalling the server, but not every user may send it.
        for name in ["UNLINK", "DEL"] {
            let mut pipeline = Pipeline::default();
            fresh.iter().for_each(|key| pipeline.push(commands::known(name), &[key]));
            let (replies, _) = session.run(pipeline).await?;
            match (0..replies.len()).find_map(|index| Some((fresh[index], replies.error(index)?))) {
                Some((key, error)) => {
                    refusal = format!("{}: {}", quote(key), String::from_utf8_lossy(error))
                }
                None => return Ok(()),
            }
        }
        fresh.iter().for_each(|key| _ = cleared.remove(&xxh3_128(key)));
        Err(fault!("Redis at {} refused to delete {refusal}", session.deployment.grant.servers))
    }
}
