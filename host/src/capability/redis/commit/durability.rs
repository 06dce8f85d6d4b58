//! Whether a server still has the writes that it acknowledged.
//!
//! It may evict them, come back from an older snapshot, or be replaced by a replica that never got
//! them. None of these gives an error, so each is read off INFO, wherever that is allowed.

use std::collections::HashMap;
use std::time::Duration;

use rtunnel_contract::{Fault, Tolerance};

use crate::capability::redis::client::{Backoff, Deployment, Info, Node, Topology, Trouble};
use crate::capability::redis::saved_state::ServerFingerprint;
use crate::net::Address;

/// A former master that is started again takes itself for the master until it hears otherwise.
const TIME_TO_HEAR_OF_A_SUCCESSOR: Duration = Duration::from_secs(2);
/// An append-only file of no more than this holds no command.
const EMPTY_AOF_BYTES: u64 = 128;
/// Higher numbers may be a managed service's, whose proxies do not count in one sequence.
const EARLY_CLIENT_IDS: u64 = 100_000;
const NO_HISTORY: &str = "0000000000000000000000000000000000000000";

/// What came with the replies to some writes.
pub enum Receipt {
    /// Enough replicas have them, and so all that came before.
    Confirmed,
    /// A failover is possible, and no replica was waited for.
    Unconfirmed,
    /// They lie before this offset of the server's replication history.
    Offset(u64),
    Bare,
}

impl ServerFingerprint {
    fn of(info: &Info) -> Self {
        Self {
            run_id: info.get("run_id").unwrap_or_default().into(),
            wrote: Some(false),
            evicted_keys: info.number("evicted_keys"),
            ..Self::default()
        }
    }

    /// The first release noted only that a server had keys or was sent some.
    pub fn has_writes(&self) -> bool {
        self.wrote.unwrap_or(self.had_keys)
    }

    /// Whether a new process took over the old one's history, up to the job's last write at least.
    fn is_continued_by(&self, info: &Info) -> bool {
        let reached = info.number("second_repl_offset").zip(self.written_offset);
        info.is("master_replid2", &self.replication_id)
            && reached.is_some_and(|(first_own, written)| first_own > written)
    }

    /// Whether the server has since had its data from another master.
    fn was_replaced_in(&self, info: &Info) -> bool {
        info.get("master_replid2").is_some_and(|id| id != NO_HISTORY && id != self.replication_id)
    }
}

/// A server whose keys have all expired or been consumed is empty too, but its file is not.
fn replayed_its_log(info: &Info, has_keys: bool) -> bool {
    info.is("aof_enabled", "1")
        && (has_keys || info.number("aof_current_size").is_some_and(|size| size > EMPTY_AOF_BYTES))
}

impl Deployment {
    /// Notes writes that a server has acknowledged.
    pub fn note_writes(&self, address: &Address, receipt: Receipt) {
        let servers = &mut self.saved_state.lock().servers;
        let known = servers.entry(address.to_string()).or_default();
        known.wrote = Some(true);
        match receipt {
            Receipt::Confirmed => known.unconfirmed = false,
            Receipt::Unconfirmed => known.unconfirmed = true,
            Receipt::Offset(offset) => {
                known.written_offset = known.written_offset.max(Some(offset))
            }
            Receipt::Bare => known.written_offset = None,
        }
    }

    /// Takes every master to have writes, and has each show its state now, for later comparison.
    pub async fn rely_on_keys(&self, topology: &Topology) -> Result<(), Fault> {
        if !self.grant.keys.writes {
            return Ok(());
        }
        let mut backoff = Backoff::new(self.grant.reconnect_timeout);
        let masters = topology.masters();
        for master in &masters {
            self.saved_state.lock().servers.entry(master.to_string()).or_default().wrote =
                Some(true);
        }
        for master in masters {
            while let Err(trouble) = self.connect(&master, topology).await {
                backoff.after(&trouble).await?;
                if self.discover().await.is_ok_and(|now| !now.has_master(&master)) {
                    break;
                }
            }
        }
        Ok(())
    }

    /// The servers that have acknowledged writes, each with whether a replica may lack some.
    pub fn written_servers(&self) -> Vec<(Address, bool)> {
        let servers = &self.saved_state.lock().servers;
        let written = servers.iter().filter(|(_, known)| known.has_writes());
        written
            .filter_map(|(name, known)| Some((Address::parse(name).ok()?, known.unconfirmed)))
            .collect()
    }

    /// Compares what a server now says of itself with what it said before.
    pub async fn inspect(&self, node: &Node) -> Result<(), Trouble> {
        let (info, name) = (&node.info, node.address.to_string());
        let Some(run_id) = info.get("run_id") else { return Ok(()) };
        let has_keys = info.get(&format!("db{}", self.grant.database)).is_some();
        let known = {
            let servers = &mut self.saved_state.lock().servers;
            servers.entry(name.clone()).or_insert_with(|| ServerFingerprint::of(info)).clone()
        };
        let is_new = !known.run_id.is_empty() && known.run_id != run_id;
        if !self.grant.keys.writes {
            self.judge_source(node, &known, is_new, has_keys)?;
        } else if info.is("role", "slave") && !self.is_lone() {
            return self.judge_former_master(node, &known);
        } else if known.has_writes() {
            if is_new {
                self.judge_restart(node, &known, has_keys).await?;
            }
            self.judge_evictions(node, if is_new { Some(0) } else { known.evicted_keys })?;
        }
        let servers = &mut self.saved_state.lock().servers;
        let now = servers.entry(name).or_default();
        now.had_keys = has_keys || now.had_keys && !is_new;
        now.wrote = Some(now.wrote.unwrap_or(known.had_keys));
        now.run_id = run_id.into();
        now.has_backlog = info.is("repl_backlog_active", "1");
        if !info.is("master_replid", &now.replication_id) {
            now.replication_id = info.get("master_replid").unwrap_or_default().into();
            now.written_offset = info.number("master_repl_offset");
        }
        // Until the job's first write is acknowledged, the figure from before that write must stand.
        if is_new || known.has_writes() || now.evicted_keys.is_none() {
            now.evicted_keys = info.number("evicted_keys");
        }
        Ok(())
    }

    pub fn last_client_id(&self, address: &Address) -> u64 {
        self.saved_state.lock().server(address).map_or(0, |known| known.last_client_id)
    }

    /// No ACL can deny HELLO, which tells a connection's number. If that is no higher than an
    /// `earlier` one, the server has started counting again.
    pub async fn inspect_client_id(&self, node: &Node, earlier: u64) -> Result<(), Trouble> {
        if !(node.info.is_forbidden && self.grant.keys.writes && self.is_lone()) {
            return Ok(());
        }
        let greeting: HashMap<String, redis::Value> =
            node.ask(&["HELLO", "2"]).await?.unwrap_or_default();
        let Some(&redis::Value::Int(id)) = greeting.get("id") else { return Ok(()) };
        let (address, id) = (&node.address, id.unsigned_abs());
        let is_new = id <= earlier.min(EARLY_CLIENT_IDS);
        let has_writes =
            self.saved_state.lock().server(address).is_some_and(ServerFingerprint::has_writes);
        if is_new && has_writes && !self.has_marker_on(address) {
            let message = format!(
                "Redis at {address} was restarted during the job, and without INFO it cannot show that it has kept the rows that it acknowledged; \
                 allow the user +info and start the job afresh"
            );
            self.tolerate(Tolerance::ServerRestart, message)?;
        }
        let servers = &mut self.saved_state.lock().servers;
        let known = servers.entry(address.to_string()).or_default();
        known.last_client_id = if is_new { id } else { known.last_client_id.max(id) };
        Ok(())
    }

    fn judge_source(
        &self,
        node: &Node,
        known: &ServerFingerprint,
        is_new: bool,
        has_keys: bool,
    ) -> Result<(), Trouble> {
        // Lists that are consumed are meant to run empty.
        let is_emptied = known.had_keys && !has_keys && self.grant.feed.is_none();
        if !is_new || self.is_followed || replayed_its_log(&node.info, has_keys) {
            Ok(())
        } else if is_emptied {
            self.tolerate(Tolerance::ServerRestart, came_back_empty(&node.address))
        } else {
            self.warn(format!(
                "Redis at {} was restarted or replaced during the job; its keys are read as they are now",
                node.address
            ))
        }
    }

    async fn judge_restart(
        &self,
        node: &Node,
        known: &ServerFingerprint,
        has_keys: bool,
    ) -> Result<(), Trouble> {
        let (address, info) = (&node.address, &node.info);
        let was_replicated = !self.is_lone() && !known.unconfirmed && known.was_replaced_in(info);
        if replayed_its_log(info, has_keys)
            || known.is_continued_by(info)
            || was_replicated
            || self.has_marker_on(address)
        {
            return Ok(());
        }
        if !self.is_lone() {
            tokio::time::sleep(TIME_TO_HEAR_OF_A_SUCCESSOR).await;
            if !self.discover().await?.has_master(address) {
                return Err(Trouble::Passing(format!(
                    "Redis at {address} is no longer the master"
                )));
            }
        }
        let message = match has_keys {
            false => came_back_empty(address),
            true => format!(
                "Redis at {address} was restarted during the job, and with no append-only file it may have come back without rows that it had acknowledged; \
                 turn on `appendonly` there and start the job afresh"
            ),
        };
        self.tolerate(Tolerance::ServerRestart, message)
    }

    fn judge_evictions(&self, node: &Node, before: Option<u64>) -> Result<(), Trouble> {
        let evicted = match before.zip(node.info.number("evicted_keys")) {
            Some((before, now)) if now > before => now - before,
            _ => return Ok(()),
        };
        let message = format!(
            "Redis at {} has evicted {evicted} keys during the job, so rows that it acknowledged may be gone; \
             raise its maxmemory and start the job afresh",
            node.address
        );
        self.tolerate_many(Tolerance::Eviction, evicted, message)
    }

    /// A former master that went on from its own log, with no full copy, had nothing that its
    /// successor lacks. Only then does it remember its old replication id.
    fn judge_former_master(&self, node: &Node, known: &ServerFingerprint) -> Result<(), Trouble> {
        if known.unconfirmed && !node.info.is("master_link_status", "up") {
            return Err(Trouble::Passing(replaced_too_soon(&node.address)));
        }
        let kept_its_history =
            !self.wait_is_denied() && node.info.is("master_replid2", &known.replication_id);
        if known.unconfirmed && !kept_its_history {
            return self.judge_lost_master(&node.address);
        }
        self.saved_state.lock().servers.remove(&node.address.to_string());
        Ok(())
    }

    /// For a master that was replaced while it had writes that no replica had confirmed.
    pub fn judge_lost_master(&self, address: &Address) -> Result<(), Trouble> {
        // Markers go back with the rows, and are checked by themselves.
        if self.saved_state.lock().ledger.applied.is_empty() {
            let remedy = match self.wait_is_denied() {
                true => "allow the user +wait and start the job afresh",
                false => "start the job afresh",
            };
            let message = format!("{}; {remedy}", replaced_too_soon(address));
            self.tolerate(Tolerance::ServerRestart, message)?;
        }
        self.saved_state.lock().servers.remove(&address.to_string());
        Ok(())
    }

    /// Whether a marker of `apply-once` would show if this server had lost writes.
    fn has_marker_on(&self, address: &Address) -> bool {
        let Some(topology) = self.known_topology() else { return false };
        let is_there = |&slot: &u16| topology.shards[topology.owner(slot)].master == *address;
        self.saved_state.lock().ledger.applied.keys().any(is_there)
    }
}

fn came_back_empty(address: &Address) -> String {
    format!(
        "Redis at {address} was restarted during the job and came back empty, so rows are lost; turn on its persistence and start the job afresh"
    )
}

fn replaced_too_soon(address: &Address) -> String {
    format!(
        "the master {address} was replaced before a replica had confirmed all its writes, so it may be that Redis has lost rows that this job wrote"
    )
}
