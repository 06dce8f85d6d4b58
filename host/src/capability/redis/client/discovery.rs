//! Finds out which servers are the masters and replicas, in each mode.

use std::collections::HashMap;
use std::sync::atomic::Ordering;

use futures_util::stream::{FuturesUnordered, StreamExt};
use rtunnel_job::{Dialect, Term};

use super::node::ServerKind;
use super::{Deployment, Node, Topology, Trouble};
use crate::capability::redis::advice::explained;
use crate::capability::redis::policy::Servers;
use crate::net::Address;

impl Deployment {
    pub async fn discover(&self) -> Result<Topology, Trouble> {
        let dialect = self.dialect();
        let topology = match &self.grant.servers {
            Servers::Single(address) => {
                let found = self.lone_server(address).await?;
                found.ok_or_else(|| belongs_to_cluster(address, dialect))?
            }
            Servers::Cluster(seeds) => self.cluster(seeds).await?,
            Servers::Either(address) => {
                let found = if self.is_lone() { self.lone_server(address).await? } else { None };
                match found {
                    Some(found) => found,
                    None => self.cluster(std::slice::from_ref(address)).await?,
                }
            }
            Servers::Sentinel { sentinels, master_name, login } => {
                let (tls, timeout) = (self.tls.as_ref(), self.grant.timeout);
                let ask = async |address: &Address| {
                    let sentinel =
                        Node::connect(address, tls, login, timeout, ServerKind::Sentinel, dialect);
                    master_seen_by(&sentinel.await?, master_name, dialect).await
                };
                first_answer(sentinels.iter().map(&ask)).await?
            }
        };
        let lacks_replica = topology.shards.iter().find(|shard| shard.replicas.is_empty());
        if let Some(shard) = lacks_replica.filter(|_| self.grant.read_from_replicas) {
            self.warn(format!(
                "the master {} has no working replica, so it is read itself",
                shard.master
            ))?;
        }
        *self.topology.lock() = Some(topology.clone());
        Ok(topology)
    }

    /// Whether there is one server, whose place no other can take.
    pub fn is_lone(&self) -> bool {
        match self.grant.servers {
            Servers::Single(_) => true,
            Servers::Either(_) => {
                self.topology.lock().as_ref().is_none_or(|known| known.shards.len() == 1)
            }
            Servers::Cluster(_) | Servers::Sentinel { .. } => false,
        }
    }

    async fn cluster(&self, seeds: &[Address]) -> Result<Topology, Trouble> {
        let known = self.known_topology().into_iter().flat_map(|topology| topology.shards);
        let known = known.flat_map(|shard| [shard.master].into_iter().chain(shard.replicas));
        let mut nodes = seeds.to_vec();
        nodes.extend(known.filter(|address| !seeds.contains(address)));
        first_answer(nodes.iter().map(|address| self.cluster_seen_from(address))).await
    }

    /// None for one node of a cluster, whose scan would miss the others' keys without any error.
    async fn lone_server(&self, address: &Address) -> Result<Option<Topology>, Trouble> {
        if let Some(known) = self.known_topology() {
            return Ok(Some(known));
        }
        let node = self.introduce(address).await?;
        if node.info.is("redis_mode", "sentinel") || node.info.is("server_mode", "sentinel") {
            return Err(Trouble::Lasting(format!(
                "{address} is a Sentinel; {}",
                self.dialect().term(Term::UseSentinel)
            )));
        }
        let may_be_cluster =
            !node.info.is("cluster_enabled", "0") && !self.info_is_unsafe.load(Ordering::Relaxed);
        let is_cluster = may_be_cluster
            && match Topology::of_cluster(&node).await {
                Ok(Ok(cluster)) if cluster.shards.len() == 1 => {
                    return Ok(Some(cluster.reached_at(address)));
                }
                Ok(Ok(_)) => true,
                Ok(Err(refusal)) if refusal.contains("cluster support disabled") => false,
                Err(_) if node.link.broken().is_some() => node.info.is("cluster_enabled", "1"),
                _ => node.info.is("cluster_enabled", "1") || self.redirects(&node).await?,
            };
        Ok((!is_cluster).then(|| Topology::lone(address.clone(), Vec::new())))
    }

    /// For a user who may ask neither INFO nor CLUSTER: whether the server sends any of a few key
    /// names elsewhere. They start like the granted keys, which the user's ACL is sure to allow.
    async fn redirects(&self, node: &Node) -> Result<bool, Trouble> {
        let Some(pattern) = self.grant.keys.patterns.as_deref().unwrap_or_default().iter().next()
        else {
            return Ok(false);
        };
        for (number, command) in (0..32).zip(["TYPE", "GET"].into_iter().cycle()) {
            let name = format!("{}rtunnel{number}", String::from_utf8_lossy(pattern.prefix()));
            let said = node.ask::<()>(&[command, &name]).await?;
            if said.is_err_and(|refusal| refusal.starts_with("MOVED")) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn cluster_seen_from(&self, address: &Address) -> Result<Topology, Trouble> {
        Topology::of_cluster(&self.log_in(address).await?).await?.map_err(|refusal| {
            let refused = format!("Redis at {address} refused CLUSTER SLOTS");
            let message = format!("{refused}: {refusal}");
            match refusal.split(' ').next() {
                Some("LOADING" | "BUSY" | "CLUSTERDOWN") => Trouble::Passing(message),
                _ if refusal.contains("cluster support disabled") => {
                    Trouble::Lasting(message + "; " + self.dialect().term(Term::UseSingleServer))
                }
                Some("NOPERM") => {
                    Trouble::Lasting(message + "; allow the user +cluster|slots and +cluster|nodes")
                }
                _ => Trouble::Lasting(format!("{refused}: {}", explained(&refusal))),
            }
        })
    }
}

pub fn belongs_to_cluster(address: &Address, dialect: Dialect) -> Trouble {
    let advice = dialect.term(Term::UseCluster);
    Trouble::Lasting(format!("Redis at {address} is one node of a cluster; {advice}"))
}

/// Asks all at once, so that a dead one costs no time. A lasting trouble says more than a passing one.
async fn first_answer<F: Future<Output = Result<Topology, Trouble>>>(
    questions: impl Iterator<Item = F>,
) -> Result<Topology, Trouble> {
    let mut answers: FuturesUnordered<F> = questions.collect();
    let mut worst = None;
    while let Some(answer) = answers.next().await {
        match (answer, &worst) {
            (Ok(topology), _) => return Ok(topology),
            (Err(_), Some(Trouble::Lasting(_))) => {}
            (Err(trouble), _) => worst = Some(trouble),
        }
    }
    Err(worst.unwrap_or(Trouble::Lasting("`nodes` is empty".into())))
}

async fn master_seen_by(
    sentinel: &Node,
    name: &str,
    dialect: Dialect,
) -> Result<Topology, Trouble> {
    let at = &sentinel.address;
    let master: Option<(String, u16)> =
        sentinel.ask(&["SENTINEL", "get-master-addr-by-name", name]).await?.map_err(|refusal| {
            Trouble::Lasting(format!(
                "{at} did not answer as a Sentinel; give a Sentinel's address. It said: {refusal}"
            ))
        })?;
    let (host, port) = master.ok_or_else(|| {
        Trouble::Lasting(format!(
            "the Sentinel at {at} knows no master named `{name}`; check {}",
            dialect.term(Term::SentinelMaster)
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
