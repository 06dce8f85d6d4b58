//! The servers behind one grant: connecting to them, and noticing what changed.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rtunnel_contract::{Fault, Tolerance, Tolerances, fault};
use rtunnel_job::{Dialect, Reporter, Term};
use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;

use super::node::{ServerKind, check_the_port};
use super::topology::Shard;
use super::{Node, Topology, Trouble};
use crate::capability::redis::advice::explained;
use crate::capability::redis::commit::{Replicas, Watch, expiry};
use crate::capability::redis::follow::Board;
use crate::capability::redis::policy::{Feed, Grant};
use crate::capability::redis::saved_state::SavedState;
use crate::net::{Address, tls};
use crate::sandbox::{Access, Counts, Locator};

/// Shared by all the sessions of one stage.
pub struct Deployment {
    pub grant: Grant,
    pub tls: Option<TlsConnector>,
    reporter: Arc<Reporter>,
    locate: Locator,
    tolerated: Tolerances,
    pub counts: Arc<Counts>,
    /// The first loss that the job does not tolerate, whoever found it.
    loss: OnceLock<String>,
    /// Once a session has been opened, an unreachable server is waited for.
    pub was_reached: AtomicBool,
    /// Some proxies hang up on INFO.
    pub info_is_unsafe: AtomicBool,
    pub client_is_unsafe: AtomicBool,
    info_is_denied: AtomicBool,
    pub expiry_method: OnceCell<expiry::Method>,
    pub replicas: Mutex<Replicas>,
    pub watch: Watch,
    pub is_watched: AtomicBool,
    /// The latest that any session found.
    pub topology: Mutex<Option<Topology>>,
    pub saved_state: Mutex<SavedState>,
    /// It is followed, or is the copy of one that is. Whatever it loses, a pass over all keys mends.
    pub is_followed: bool,
    /// Rises when a follower finds that the sessions may be talking to the wrong servers.
    pub generation: AtomicU64,
    restart_mends: Arc<AtomicBool>,
}

impl Deployment {
    pub fn new(grant: Grant, stage: &Access) -> Result<Self, Fault> {
        let aliases = grant.servers.hosts();
        let tls = grant.tls.clone().map(|tls| tls::Settings { aliases, ..tls }.connector());
        let services = &stage.services;
        let is_followed =
            grant.follow.is_some() || services.extensions.get::<Board>().is_mirror(&grant);
        // A follower that restarts because of an outage must wait that out.
        let was_reached = is_followed && services.replays.load(Ordering::Relaxed);
        Ok(Self {
            is_followed,
            generation: AtomicU64::new(0),
            restart_mends: services.restart_mends.clone(),
            tls: tls.transpose().map_err(|error| fault!("{error:#}"))?,
            grant,
            reporter: stage.services.reporter.clone(),
            locate: stage.locate.clone(),
            tolerated: stage.services.tolerate,
            counts: stage.counts.clone(),
            loss: OnceLock::new(),
            client_is_unsafe: AtomicBool::new(false),
            info_is_denied: AtomicBool::new(false),
            expiry_method: OnceCell::new(),
            replicas: Mutex::default(),
            watch: Watch::default(),
            is_watched: AtomicBool::new(false),
            was_reached: AtomicBool::new(was_reached),
            info_is_unsafe: AtomicBool::new(false),
            topology: Mutex::default(),
            saved_state: Mutex::default(),
        })
    }

    pub fn dialect(&self) -> Dialect {
        self.reporter.dialect()
    }

    pub fn warn(&self, message: String) -> Result<(), Trouble> {
        let strict = |_| Trouble::Lasting(format!("{message} (a fault under --strict)"));
        self.reporter.warn((self.locate)(Fault::new(&message))).map_err(strict)
    }

    /// Counts a loss if the job accepts it, and otherwise fails the stage. The message should end in
    /// the remedy that loses nothing.
    pub fn tolerate(&self, loss: Tolerance, message: String) -> Result<(), Trouble> {
        self.tolerate_many(loss, 1, message)
    }

    pub fn tolerate_many(
        &self,
        loss: Tolerance,
        amount: u64,
        message: String,
    ) -> Result<(), Trouble> {
        if self.tolerated.contains(loss) {
            self.counts.tolerated(loss, amount);
            return Ok(());
        }
        if loss == Tolerance::ServerRestart && self.ask_for_restart() {
            let cause = message.split([',', ';']).next().unwrap_or_default();
            return Err(Trouble::Lasting(self.loss.get_or_init(|| cause.into()).clone()));
        }
        Err(Trouble::Lasting(
            self.loss.get_or_init(|| loss.refusal(Fault::new(message)).message).clone(),
        ))
    }

    /// For a fault that leaves it unknown what the server holds. Whether the job then starts again by
    /// itself, as a follower does, with a pass over all keys.
    pub fn ask_for_restart(&self) -> bool {
        self.restart_mends.fetch_or(self.is_followed, Ordering::Relaxed);
        self.is_followed
    }

    pub fn check_loss(&self) -> Result<(), Fault> {
        self.loss.get().map_or(Ok(()), |message| Err(Fault::new(message)))
    }

    pub fn lacks_info(&self) -> bool {
        self.info_is_unsafe.load(Ordering::Relaxed) || self.info_is_denied.load(Ordering::Relaxed)
    }

    /// For what is worth knowing but harms no row.
    pub fn notice(&self, message: String) {
        self.reporter.notice(&(self.locate)(Fault::new(message)));
    }

    /// The server of a shard that this grant's commands go to.
    pub fn server_of<'a>(&self, shard: &'a Shard) -> &'a Address {
        shard.replicas.first().filter(|_| self.grant.read_from_replicas).unwrap_or(&shard.master)
    }

    pub fn known_topology(&self) -> Option<Topology> {
        self.topology.lock().clone()
    }

    pub async fn log_in(&self, address: &Address) -> Result<Node, Trouble> {
        let Grant { login, timeout, .. } = &self.grant;
        Node::connect(address, self.tls.as_ref(), login, *timeout, ServerKind::Data, self.dialect())
            .await
    }

    /// Logs in, and asks for INFO where that is possible.
    pub async fn introduce(&self, address: &Address) -> Result<Node, Trouble> {
        let mut node = self.log_in(address).await?;
        if self.info_is_unsafe.load(Ordering::Relaxed) {
            return Ok(node);
        }
        match node.ask_info().await {
            Ok(info) => node.info = info,
            Err(Trouble::Passing(cause)) if !self.was_reached.load(Ordering::Relaxed) => {
                // If the server now answers another command, it was INFO that it minded.
                let hint =
                    if self.tls.is_none() { check_the_port(self.dialect()) } else { String::new() };
                let timed_out =
                    node.link.broken().map(io::Error::kind) == Some(io::ErrorKind::TimedOut);
                node = self.log_in(address).await?;
                if timed_out || node.ask::<()>(&["TYPE", "rtunnel"]).await.is_err() {
                    return Err(Trouble::Passing(cause + &hint));
                }
                self.info_is_unsafe.store(true, Ordering::Relaxed);
            }
            Err(trouble) => return Err(trouble),
        }
        Ok(node)
    }

    /// A connection that is ready for the grant's commands.
    pub async fn connect(&self, address: &Address, topology: &Topology) -> Result<Node, Trouble> {
        let last_client_id = self.last_client_id(address);
        let mut node = self.introduce(address).await?;
        let grant = &self.grant;
        self.info_is_denied.store(node.info.is_empty(), Ordering::Relaxed);
        if grant.keys.writes || matches!(grant.feed, Some(Feed::Lists(_))) {
            self.ask_client_id(&mut node).await?;
        }
        if grant.database != 0 {
            node.ask::<()>(&["SELECT", &grant.database.to_string()]).await?.map_err(|refusal| {
                let refused = format!("Redis at {address} refused database {}", grant.database);
                if refusal.starts_with("LOADING") || refusal.starts_with("BUSY") {
                    Trouble::Passing(format!("{refused}: {refusal}"))
                } else {
                    let database = self.dialect().term(Term::RedisDatabase);
                    Trouble::Lasting(format!(
                        "{refused}; check {database}. It said: {}",
                        explained(refusal)
                    ))
                }
            })?;
        }
        if node.info.is("loading", "1") {
            self.was_reached.store(true, Ordering::Relaxed);
            return Err(Trouble::Passing(format!("Redis at {address} is still loading its data")));
        }
        self.inspect(&node).await?;
        self.inspect_client_id(&node, last_client_id).await?;
        if self.guards_against_failover() {
            self.count_replicas(&node, topology).await?;
        } else if !grant.keys.writes && !self.is_followed {
            self.check_replica(&node, topology).await?;
        }
        Ok(node)
    }

    /// A replica that never had its master's data answers a scan as if the database were empty.
    async fn check_replica(&self, node: &Node, topology: &Topology) -> Result<(), Trouble> {
        let (address, info) = (&node.address, &node.info);
        if info.is("master_link_status", "down") {
            // Redis 5 gives the time since 1970 where later versions give -1.
            let seconds = info.number("master_link_down_since_seconds");
            if seconds.is_none_or(|seconds| seconds >= 1_000_000_000) {
                return Err(Trouble::Passing(format!(
                    "Redis at {address} is a replica that has not yet received its master's data"
                )));
            }
            let message = format!(
                "Redis at {address} is a replica that has lost its master, so its data may be old; read the master, or mend the link"
            );
            self.tolerate(Tolerance::ChangingInput, message)?;
        }
        if self.grant.read_from_replicas && !topology.has_master(address) {
            if info.is_empty() {
                self.warn(format!("the replica {address} denies INFO, so it is not known to have its master's data"))?;
            }
            if topology.is_cluster() {
                let refused = |refusal: String| {
                    let refusal = explained(refusal);
                    Trouble::Lasting(format!("the replica {address} refused READONLY: {refusal}"))
                };
                node.ask::<()>(&["READONLY"]).await?.map_err(refused)?;
            }
        }
        Ok(())
    }
}
