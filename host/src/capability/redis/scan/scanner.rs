//! Complete scans: of the keyspace, a set, a hash or a sorted set.
//!
//! A cursor means nothing to another process, which accepts it all the same, and a slot that moves
//! between masters can hide its keys from both. So a scan starts over when another process answers,
//! and a cluster is listed again unless its slots stood still throughout.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use rtunnel_contract::{Fault, fault};
use rtunnel_formats::quote;

use super::spool::Spool;
use crate::capability::redis::advice::explained;
use crate::capability::redis::client::{
    Backoff, Deployment, Element, Pipeline, Replies, SLOTS, Session, Topology, Trouble, kind,
    slot_of,
};
use crate::capability::redis::consume::takers;
use crate::capability::redis::policy::table;

const FIRST_COUNT: u32 = 100;
const MAX_COUNT: u32 = 10_000;
/// COUNT grows while the server needs less than this for a page, and shrinks above twice that.
const QUICK_PAGE: Duration = Duration::from_millis(8);
const SMALL_PAGE_BYTES: usize = 1 << 20;
const MAX_RESTARTS: u32 = 10;
/// A cluster is listed at least this often before the job gives up, however long that takes.
const MIN_ATTEMPTS: u32 = 3;

pub enum Subject {
    Keys { pattern: Vec<u8>, key_type: Option<String>, enough: Option<u32> },
    Members(Vec<u8>),
    Fields(Vec<u8>),
    Scores(Vec<u8>),
}

impl Subject {
    fn has_values(&self) -> bool {
        matches!(self, Self::Fields(_) | Self::Scores(_))
    }
}

/// Scans until a key matches.
pub async fn has_key(deployment: Arc<Deployment>, pattern: &[u8]) -> Result<bool, Fault> {
    let subject = Subject::Keys { pattern: pattern.into(), key_type: None, enough: Some(1) };
    Ok(Scan { deployment, subject, count: None }.list().await?.len() > 0)
}

pub fn spool_fault(error: std::io::Error) -> Fault {
    fault!(
        "cannot keep the listing in {}: {error}; TMPDIR chooses the folder",
        std::env::temp_dir().display()
    )
}

pub struct Scan {
    pub deployment: Arc<Deployment>,
    pub subject: Subject,
    pub count: Option<u32>,
}

impl Scan {
    pub async fn list(&self) -> Result<Spool, Fault> {
        let new_spool = || Mutex::new(Spool::new(self.subject.has_values()));
        let lone_slot = match &self.subject {
            Subject::Members(key) | Subject::Fields(key) | Subject::Scores(key) => {
                Some(slot_of(key))
            }
            Subject::Keys { .. } => {
                let is_cluster =
                    self.deployment.known_topology().is_some_and(|known| known.is_cluster());
                (!is_cluster || self.deployment.is_lone()).then_some(0)
            }
        };
        if let Some(slot) = lone_slot {
            let spool = new_spool();
            return self.scan_shard(slot, &spool).await.map(|()| spool.into_inner());
        }
        let limit = self.deployment.grant.reconnect_timeout;
        let (mut backoff, mut attempts, mut has_waited) = (Backoff::new(limit), 0, false);
        loop {
            let trouble = match self.slot_claims().await {
                Ok((topology, before)) => {
                    let spool = new_spool();
                    let scans =
                        topology.shards.iter().map(|shard| self.scan_shard(shard.slot, &spool));
                    try_join_all(scans).await?;
                    if self.slot_claims().await.is_ok_and(|(_, after)| after == before) {
                        return Ok(spool.into_inner());
                    }
                    attempts += 1;
                    if attempts < MIN_ATTEMPTS {
                        backoff = Backoff::new(limit);
                    }
                    Trouble::Passing(
                        "the cluster's slots or masters changed while its keys were listed".into(),
                    )
                }
                Err(trouble) => trouble,
            };
            match trouble {
                // A follower has the time, and its feed gives up on an outage.
                Trouble::Passing(cause) if self.deployment.is_followed => {
                    if !std::mem::replace(&mut has_waited, true) {
                        self.deployment.notice(format!("the listing of keys waits: {cause}"));
                    }
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
                trouble => backoff.after(&trouble).await?,
            }
        }
    }

    /// What each master says of itself. Only there does an open migration show, and only its epoch
    /// betrays a slot that went away and came back.
    async fn slot_claims(&self) -> Result<(Topology, Vec<String>), Trouble> {
        let topology = self.deployment.discover().await?;
        let (mut claims, mut slots) = (Vec::new(), 0);
        for (position, shard) in topology.shards.iter().enumerate() {
            let master = &shard.master;
            let said = self.deployment.log_in(master).await?.ask(&["CLUSTER", "NODES"]).await?;
            let nodes: String = match said {
                Ok(nodes) => nodes,
                Err(refusal) if refusal.starts_with("LOADING") || refusal.starts_with("BUSY") => {
                    return Err(Trouble::Passing(format!("Redis at {master} said: {refusal}")));
                }
                Err(_) => {
                    self.deployment.warn("CLUSTER NODES is denied, so a slot that is moved while keys are listed may hide some".into())?;
                    let owners = (0..SLOTS as u16)
                        .map(|slot| topology.shards[topology.owner(slot)].master.to_string())
                        .collect();
                    return Ok((topology, owners));
                }
            };
            let own_line = nodes.lines().find(|line| line.contains("myself")).unwrap_or_default();
            let myself: Vec<&str> = own_line.split(' ').collect();
            let ranges = myself.get(8..).unwrap_or_default();
            if let Some(open) = ranges.iter().find(|range| range.starts_with('[')) {
                return Err(Trouble::Passing(format!(
                    "a slot is being moved at {master} ({open}), which could hide keys; if no resharding is under way, run `redis-cli --cluster fix`"
                )));
            }
            for range in ranges {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                let claimed = first.parse().unwrap_or(0)..=last.parse().unwrap_or(0_u16);
                slots += claimed.filter(|&slot| topology.owner(slot) == position).count();
            }
            claims.push(format!("{} {} {ranges:?}", myself[0], myself.get(6).unwrap_or(&"")));
        }
        if slots == SLOTS {
            Ok((topology, claims))
        } else {
            Err(Trouble::Passing("the cluster's masters disagree about their slots".into()))
        }
    }

    fn request(&self, cursor: &[u8], count: u32, with_type: bool) -> Pipeline {
        let count = count.to_string();
        let (spec, key) = match &self.subject {
            Subject::Members(key) => (&table::SSCAN, key),
            Subject::Fields(key) => (&table::HSCAN, key),
            Subject::Scores(key) => (&table::ZSCAN, key),
            Subject::Keys { pattern, key_type, .. } => {
                let mut arguments = vec![cursor, b"MATCH", pattern, b"COUNT", count.as_bytes()];
                if with_type && let Some(name) = key_type {
                    arguments.extend([b"TYPE", name.as_bytes()]);
                }
                return Pipeline::of(&table::SCAN, &arguments);
            }
        };
        Pipeline::of(spec, &[key, cursor, b"COUNT", count.as_bytes()])
    }

    async fn scan_shard(&self, slot: u16, spool: &Mutex<Spool>) -> Result<(), Fault> {
        let mut session =
            Session::open(self.deployment.clone(), slot, u32::MAX as usize / 2).await?;
        let what = self.describe();
        let (mut count, mut with_type, mut restarts) = (self.count.unwrap_or(FIRST_COUNT), true, 0);
        let (mut process, mut round_trip, mut logged) = (None, Duration::MAX, Instant::now());
        session.submit(self.request(b"0", count, with_type)).await?;
        let mut asked = Instant::now();
        loop {
            let (page, node) = session.finish_last().await?;
            let answering = node.map(|node| node.process_id());
            let address = node.map(|node| node.address.to_string()).unwrap_or_default();
            let same_process = process.take().is_none_or(|earlier| Some(earlier) == answering);
            let cursor = page.elements(0).nth(1).filter(|cursor| cursor.kind == kind::STRING);
            let cursor = match (page.error(0).map(String::from_utf8_lossy), cursor) {
                // The key is of another type by now, so as good as gone.
                (Some(refusal), _) if refusal.starts_with("WRONGTYPE") => {
                    *spool.lock() = Spool::new(false);
                    return Ok(());
                }
                (Some(refusal), _) if with_type && !refusal.starts_with("NOPERM") => {
                    with_type = false;
                    None
                }
                (Some(refusal), _) => {
                    return Err(fault!(
                        "Redis at {address} refused to scan {what}: {}",
                        explained(&*refusal)
                    ));
                }
                (None, Some(cursor)) if same_process => Some(cursor.bytes),
                (None, Some(_)) if restarts < MAX_RESTARTS => {
                    tracing::info!(
                        "the connection to {address} is new, so the scan of {what} starts again"
                    );
                    restarts += 1;
                    None
                }
                (None, Some(_)) => {
                    let fault =
                        fault!("the scan of {what} at {address} was cut off {MAX_RESTARTS} times");
                    return Err(fault.transient());
                }
                _ => {
                    return Err(fault!(
                        "Redis at {address} gave an unknown form of reply to a scan"
                    ));
                }
            };
            process = answering.filter(|_| cursor.is_some());

            round_trip = round_trip.min(asked.elapsed());
            let load = ((asked.elapsed() - round_trip).div_duration_f32(QUICK_PAGE))
                .max(page.data.len() as f32 / SMALL_PAGE_BYTES as f32);
            count = self.count.unwrap_or(match load {
                ..1.0 => (count * 2).min(MAX_COUNT),
                1.0..=2.0 => count,
                _ => count.div_ceil(2),
            });
            // The server works on the next page while this one is stored.
            if cursor != Some(b"0") {
                session.submit(self.request(cursor.unwrap_or(b"0"), count, with_type)).await?;
                // The link's task would otherwise wait for this one to finish storing.
                tokio::task::yield_now().await;
                asked = Instant::now();
            }
            if cursor.is_some() {
                self.store(&page, &mut spool.lock())?;
            }
            let has_enough = matches!(self.subject, Subject::Keys { enough: Some(enough), .. } if spool.lock().len() >= enough.into());
            if cursor == Some(b"0") || has_enough {
                return Ok(());
            }
            if logged.elapsed() >= Duration::from_secs(1) {
                tracing::info!("scanning {what}: {} found so far", spool.lock().len());
                logged = Instant::now();
            }
        }
    }

    fn store(&self, page: &Replies, spool: &mut Spool) -> Result<(), Fault> {
        let (mut items, grant) = (page.elements(0).skip(3), &self.deployment.grant);
        if let (Subject::Keys { .. }, Some(found)) = (&self.subject, page.elements(0).nth(2)) {
            self.deployment.counts.keys_listed.fetch_add(found.size as u64, Ordering::Relaxed);
        }
        let no_value = Element { kind: kind::STRING, ..Element::default() };
        while let Some(name) = items.next() {
            let value =
                if self.subject.has_values() { items.next().unwrap_or_default() } else { no_value };
            if name.kind != kind::STRING || value.kind != kind::STRING {
                return Err(fault!(
                    "a page of the scan of {} is malformed or larger than 2 GB",
                    self.describe()
                ));
            }
            let (name, value) = (name.bytes, value.bytes);
            match self.subject {
                Subject::Keys { .. } if !grant.keys.allows(name) => continue,
                // They are no rows. A copy of the keyspace, which asks for no type, must take them along.
                Subject::Keys { key_type: Some(_), .. } if takers::is_bookkeeping(name) => continue,
                Subject::Members(_) | Subject::Fields(_) | Subject::Scores(_)
                    if name.len().max(value.len()) > grant.max_value_bytes =>
                {
                    let limit = grant.max_value_bytes;
                    return Err(fault!(
                        "{} holds a value of more than {limit} bytes; raise `max_value_bytes` to read it",
                        self.describe()
                    ));
                }
                _ => spool.push(name, value).map_err(spool_fault)?,
            }
        }
        Ok(())
    }

    fn describe(&self) -> String {
        match &self.subject {
            Subject::Keys { pattern, .. } => format!("the keys matching {}", quote(pattern)),
            Subject::Members(key) => format!("the set {}", quote(key)),
            Subject::Fields(key) => format!("the hash {}", quote(key)),
            Subject::Scores(key) => format!("the sorted set {}", quote(key)),
        }
    }
}
