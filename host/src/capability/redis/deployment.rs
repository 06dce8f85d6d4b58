//! The servers behind one grant: finding them, connecting to them, and noticing what changed.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rtunnel_contract::{Fault, fault};
use tokio_rustls::TlsConnector;

use super::grant::{Grant, Servers};
use super::node::{Node, Trouble};
use super::replication;
use super::topology::{Shard, Topology};
use crate::capability::{Address, Locator};
use crate::diagnostics::Reporter;

/// Shared by all the sessions of one stage.
pub struct Deployment {
    pub grant: Grant,
    tls: Option<TlsConnector>,
    reporter: Arc<Reporter>,
    locate: Locator,
    /// Once a session has been opened, an unreachable server is waited for.
    pub was_reached: AtomicBool,
    /// Some proxies hang up on INFO.
    info_is_unsafe: AtomicBool,
    /// The latest that any session found.
    topology: Mutex<Option<Topology>>,
    acquaintances: Mutex<HashMap<Address, Acquaintance>>,
}

/// What is remembered of a server, to tell that it was restarted and whether it lost everything.
#[derive(Clone)]
struct Acquaintance {
    run_id: String,
    had_keys: bool,
}

impl Deployment {
    pub fn new(grant: Grant, reporter: Arc<Reporter>, locate: Locator) -> Result<Self, Fault> {
        Ok(Self {
            tls: grant
                .tls
                .as_ref()
                .map(|tls| tls.connector())
                .transpose()
                .map_err(|error| fault!("{error:#}"))?,
            grant,
            reporter,
            locate,
            was_reached: AtomicBool::new(false),
            info_is_unsafe: AtomicBool::new(false),
            topology: Mutex::default(),
            acquaintances: Mutex::default(),
        })
    }

    pub fn warn(&self, message: String) -> Result<(), Trouble> {
        let strict = |_| Trouble::Lasting(format!("{message} (a fault under --strict)"));
        self.reporter.warn((self.locate)(Fault::new(&message))).map_err(strict)
    }

    /// As [`warn`](Self::warn), shown once however many keys it concerns.
    pub fn warn_of_key(&self, message: &str, key: &str) -> Result<(), Fault> {
        let warned = self.reporter.warn_counted((self.locate)(Fault::new(message)).message, 1, key);
        warned.map_err(|_| fault!("{message} (a fault under --strict, at {key})"))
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

    pub async fn discover(&self) -> Result<Topology, Trouble> {
        let topology = match &self.grant.servers {
            Servers::Single(address) => self.lone_server(address).await?,
            Servers::Cluster(seeds) => {
                let known = self.known_topology().into_iter().flat_map(|topology| topology.shards);
                let known =
                    known.flat_map(|shard| [shard.master].into_iter().chain(shard.replicas));
                let mut nodes: Vec<Address> = seeds.clone();
                nodes.extend(known.filter(|address| !seeds.contains(address)));
                first_answer(nodes.iter().map(|address| self.cluster_seen_from(address))).await?
            }
            Servers::Sentinel { sentinels, master_name, login } => {
                let ask = async |address: &Address| {
                    let sentinel =
                        Node::connect(address, self.tls.as_ref(), login, self.grant.timeout).await;
                    let seen = async { master_seen_by(&sentinel?, master_name).await };
                    seen.await.map_err(|trouble| match trouble {
                        Trouble::Lasting(message) => Trouble::Lasting(
                            message
                                .replace("`auth`", "`sentinel_auth`")
                                .replace("`user`", "`sentinel_user`"),
                        ),
                        passing => passing,
                    })
                };
                first_answer(sentinels.iter().map(&ask)).await?
            }
        };
        if let Some(shard) = topology
            .shards
            .iter()
            .find(|shard| self.grant.read_from_replicas && shard.replicas.is_empty())
        {
            self.warn(format!(
                "the master {} has no working replica, so it is read itself",
                shard.master
            ))?;
        }
        *self.topology.lock() = Some(topology.clone());
        Ok(topology)
    }

    /// A scan of one node of a cluster would miss the others' keys without any error.
    async fn lone_server(&self, address: &Address) -> Result<Topology, Trouble> {
        if let Some(known) = self.known_topology() {
            return Ok(known);
        }
        let node = self.introduce(address).await?;
        if node.info.is("redis_mode", "sentinel") || node.info.is("server_mode", "sentinel") {
            return Err(Trouble::Lasting(format!(
                "{address} is a Sentinel; set mode = sentinel, `nodes` and `master_name`"
            )));
        }
        let may_be_cluster =
            !node.info.is("cluster_enabled", "0") && !self.info_is_unsafe.load(Ordering::Relaxed);
        let is_cluster = may_be_cluster
            && match Topology::of_cluster(&node).await {
                Ok(Ok(cluster)) if cluster.shards.len() == 1 => {
                    return Ok(cluster.reached_at(address));
                }
                Ok(Ok(_)) => true,
                Ok(Err(refusal)) if refusal.contains("cluster support disabled") => false,
                Err(_) if node.link.broken().is_some() => false,
                _ => node.info.is("cluster_enabled", "1") || self.redirects(&node).await?,
            };
        if is_cluster {
            Err(belongs_to_cluster(address))
        } else {
            Ok(Topology::lone(address.clone(), Vec::new()))
        }
    }

    /// For a user who may ask neither INFO nor CLUSTER: whether the server sends any of a few key
    /// names elsewhere. They start like the granted keys, which the user's ACL is sure to allow.
    async fn redirects(&self, node: &Node) -> Result<bool, Trouble> {
        let Some(pattern) = self.grant.keys.patterns.iter().flatten().next() else {
            return Ok(false);
        };
        for (number, command) in (0..32).zip(["TYPE", "GET"].into_iter().cycle()) {
            let name = format!("{}rtunnel{number}", String::from_utf8_lossy(pattern.prefix()));
            if node
                .ask::<()>(&[command, &name])
                .await?
                .is_err_and(|refusal| refusal.starts_with("MOVED"))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn cluster_seen_from(&self, address: &Address) -> Result<Topology, Trouble> {
        Topology::of_cluster(&self.log_in(address).await?).await?.map_err(|refusal| {
            let message = format!("Redis at {address} refused CLUSTER SLOTS: {refusal}");
            match refusal.split(' ').next() {
                Some("LOADING" | "BUSY" | "CLUSTERDOWN") => Trouble::Passing(message),
                _ if refusal.contains("cluster support disabled") => {
                    Trouble::Lasting(message + "; set mode = single and `host`")
                }
                Some("NOPERM") => {
                    Trouble::Lasting(message + "; allow the user +cluster|slots and +cluster|nodes")
                }
                _ => Trouble::Lasting(message),
            }
        })
    }

    pub async fn log_in(&self, address: &Address) -> Result<Node, Trouble> {
        Node::connect(address, self.tls.as_ref(), &self.grant.login, self.grant.timeout).await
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
                let hint = if self.tls.is_none() {
                    "; check the port, and whether it needs `tls = true`"
                } else {
                    ""
                };
                let timed_out = node
                    .link
                    .broken()
                    .is_some_and(|error| error.kind() == std::io::ErrorKind::TimedOut);
                node = self.log_in(address).await?;
                if timed_out || node.ask::<()>(&["TYPE", "rtunnel"]).await.is_err() {
                    return Err(Trouble::Passing(cause + hint));
                }
                self.info_is_unsafe.store(true, Ordering::Relaxed);
            }
            Err(trouble) => return Err(trouble),
        }
        Ok(node)
    }

    /// A connection that is ready for the grant's commands.
    pub async fn connect(&self, address: &Address, topology: &Topology) -> Result<Node, Trouble> {
        let (mut node, grant) = (self.introduce(address).await?, &self.grant);
        if grant.database != 0 {
            node.ask::<()>(&["SELECT", &grant.database.to_string()]).await?.map_err(|refusal| {
                let message =
                    format!("Redis at {address} refused database {}: {refusal}", grant.database);
                if refusal.starts_with("LOADING") || refusal.starts_with("BUSY") {
                    Trouble::Passing(message)
                } else {
                    Trouble::Lasting(message + "; check `db_num`")
                }
            })?;
        }
        if node.info.is("loading", "1") {
            self.was_reached.store(true, Ordering::Relaxed);
            return Err(Trouble::Passing(format!("Redis at {address} is still loading its data")));
        }
        self.notice_restart(&node)?;
        if grant.keys.writes {
            if let Some(policy) = node
                .info
                .get("maxmemory_policy")
                .filter(|policy| policy.starts_with("allkeys") && !node.info.is("maxmemory", "0"))
            {
                self.warn(format!("Redis at {address} has the maxmemory-policy {policy}, so when full it evicts rows that it has acknowledged"))?;
            }
            if grant.wait_for_replicas && !matches!(grant.servers, Servers::Single(_)) {
                node.replicas = replication::replicas_to_await(&node, topology).await?;
            }
        } else {
            self.check_replica(&node, topology).await?;
        }
        Ok(node)
    }

    /// Notes that a server has been sent writes.
    pub fn wrote_to(&self, address: &Address) {
        if let Some(acquaintance) = self.acquaintances.lock().get_mut(address) {
            acquaintance.had_keys = true;
        }
    }

    fn notice_restart(&self, node: &Node) -> Result<(), Trouble> {
        let Some(run_id) = node.info.get("run_id") else { return Ok(()) };
        let has_keys = node.info.get(&format!("db{}", self.grant.database)).is_some();
        let mut acquaintances = self.acquaintances.lock();
        let now = Acquaintance { run_id: run_id.into(), had_keys: has_keys };
        let known = acquaintances.entry(node.address.clone()).or_insert(now.clone());
        if known.run_id == run_id {
            return Ok(());
        }
        if known.had_keys && !has_keys {
            return Err(Trouble::Lasting(format!(
                "Redis at {} was restarted during the job and came back empty, so rows are lost; turn on its persistence, and run the job again",
                node.address
            )));
        }
        *known = now;
        let lost = if self.grant.keys.writes {
            "rows that it acknowledged but had not saved are lost"
        } else {
            "keys that it had not saved are counted as skipped"
        };
        self.warn(format!(
            "Redis at {} was restarted or replaced during the job; {lost}",
            node.address
        ))
    }

    /// A replica that never had its master's data answers a scan as if the database were empty.
    async fn check_replica(&self, node: &Node, topology: &Topology) -> Result<(), Trouble> {
        let (address, info) = (&node.address, &node.info);
        if info.is("master_link_status", "down") {
            // Redis 5 gives the time since 1970 where later versions give -1.
            let seconds = info
                .get("master_link_down_since_seconds")
                .and_then(|seconds| seconds.parse::<i64>().ok());
            if !seconds.is_some_and(|seconds| (0..1_000_000_000).contains(&seconds)) {
                return Err(Trouble::Passing(format!(
                    "Redis at {address} is a replica that has not yet received its master's data"
                )));
            }
            self.warn(format!(
                "Redis at {address} is a replica that has lost its master, so its data may be old"
            ))?;
        }
        if self.grant.read_from_replicas && !topology.has_master(address) {
            if info.is_empty() {
                self.warn(format!("the replica {address} denies INFO, so it is not known to have its master's data"))?;
            }
            if topology.is_cluster() {
                let refused = |refusal| {
                    Trouble::Lasting(format!("the replica {address} refused READONLY: {refusal}"))
                };
                node.ask::<()>(&["READONLY"]).await?.map_err(refused)?;
            }
        }
        Ok(())
    }
}

pub fn belongs_to_cluster(address: &Address) -> Trouble {
    Trouble::Lasting(format!(
        "Redis at {address} is one node of a cluster; set mode = cluster and nodes = [\"{address}\"]"
    ))
}

/// Asks all at once, so that a dead one costs no time. A lasting trouble says more than a passing one.
async fn first_answer<F: Future<Output = Result<Topology, Trouble>>>(
    questions: impl Iterator<Item = F>,
) -> Result<Topology, Trouble> {
    let mut answers: futures_util::stream::FuturesUnordered<F> = questions.collect();
    let mut worst = None;
    while let Some(answer) = futures_util::StreamExt::next(&mut answers).await {
        match (answer, &worst) {
            (Ok(topology), _) => return Ok(topology),
            (Err(_), Some(Trouble::Lasting(_))) => {}
            (Err(trouble), _) => worst = Some(trouble),
        }
    }
    Err(worst.unwrap_or(Trouble::Lasting("`nodes` is empty".into())))
}

async fn master_seen_by(sentinel: &Node, name: &str) -> Result<Topology, Trouble> {
    let at = &sentinel.address;
    let master: Option<(String, u16)> = sentinel.ask(&["SENTINEL", "get-master-addr-by-name", name]).await?.map_err(|refusal| {
        Trouble::Lasting(format!("{at} did not answer as a Sentinel; `nodes` must list the Sentinels. It said: {refusal}"))
    })?;
    let (host, port) = master.ok_or_else(|| {
        Trouble::Lasting(format!(
            "the Sentinel at {at} knows no master named `{name}`; check `master_name`"
        ))
    })?;
    let replicas: Vec<HashMap<String, String>> =
        sentinel.ask(&["SENTINEL", "replicas", name]).await?.unwrap_or_default();
    let working = replicas.iter().filter_map(|replica| {
        let works = replica.get("flags")? == "slave" && replica.get("master-link-status")? == "ok";
        works.then_some(Address::new(replica.get("ip")?, replica.get("port")?.parse().ok()?))
    });
    let mut replicas: Vec<Address> = working.collect();
    replicas.sort();
    Ok(Topology::lone(Address::new(&host, port), replicas))
}

/// Pauses that grow between attempts, until a deadline.
pub struct Backoff {
    limit: Duration,
    began: Instant,
    pause: Duration,
}

impl Backoff {
    pub fn new(limit: Duration) -> Self {
        Self { limit, began: Instant::now(), pause: Duration::from_millis(10) }
    }

    /// Waits if the trouble may pass and there is time left; otherwise gives the job's fault.
    pub async fn after(&mut self, trouble: &Trouble) -> Result<(), Fault> {
        let Trouble::Passing(message) = trouble else { return Err(Fault::new(trouble.message())) };
        let Some(left) = self.limit.checked_sub(self.began.elapsed()) else {
            return Err(fault!(
                "{message}; gave up after {:?} (`reconnect_timeout_ms`)",
                self.limit
            )
            .transient());
        };
        tracing::info!("{message}; trying again");
        tokio::time::sleep(self.pause.min(left)).await;
        self.pause = (2 * self.pause).min(Duration::from_secs(1));
        Ok(())
    }
}
