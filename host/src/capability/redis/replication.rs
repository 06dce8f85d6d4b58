//! Whether acknowledged writes outlive a failover.
//!
//! A master that is being replaced goes on acknowledging writes, and drops them when it learns of
//! its successor. So under Sentinel and in a cluster, each pipeline ends in a WAIT for the replicas,
//! and this module decides what became of writes that they did not confirm.

use std::time::{Duration, Instant};

use super::node::{Node, Trouble};
use super::resp;
use super::session::Session;
use super::topology::Topology;
use crate::capability::Address;

const WAIT_MILLISECONDS: &str = "500";

/// Long enough for every Sentinel or cluster node to hear of a promotion.
const PATIENCE: Duration = Duration::from_secs(6);

/// None where WAIT is denied. A replica that is being promoted has already left its master's own
/// list, so the topology's is consulted too.
pub async fn replicas_to_await(master: &Node, topology: &Topology) -> Result<u32, Trouble> {
    let listed = (0..).map_while(|number| master.info.get(&format!("slave{number}")));
    let online = listed.filter(|replica| replica.contains("state=online")).count();
    let shard = topology.shards.iter().find(|shard| shard.master == master.address);
    let replicas = online.max(shard.map_or(0, |shard| shard.replicas.len())) as u32;
    let can_wait = replicas > 0 && master.ask::<()>(&["WAIT", "0", "1"]).await?.is_ok();
    Ok(if can_wait { replicas } else { 0 })
}

pub fn encode_wait(replicas: u32, out: &mut Vec<u8>) {
    resp::encode(
        ["WAIT", &replicas.to_string(), WAIT_MILLISECONDS].into_iter().map(str::as_bytes),
        out,
    );
}

/// Whether the writes that this node acknowledged are, or will be, with whichever server is master.
pub async fn writes_survived(session: &mut Session, address: &Address) -> Result<bool, Trouble> {
    let (deployment, began) = (session.deployment.clone(), Instant::now());
    let Some(node) = session.nodes.get_mut(address) else { return Ok(false) };
    loop {
        let confirmed = node
            .ask::<u32>(&["WAIT", &node.replicas.to_string(), WAIT_MILLISECONDS])
            .await
            .ok()
            .and_then(Result::ok);
        if confirmed.is_some_and(|count| count >= node.replicas) {
            return Ok(true);
        }
        let Ok(now) = deployment.introduce(address).await else { return Ok(false) };
        let is_replica = now.info.is("role", "slave");
        if is_replica && now.info.is("master_link_status", "up") {
            return Ok(kept_its_history(node, &now));
        }
        let is_master = !is_replica
            && deployment.discover().await.is_ok_and(|topology| topology.has_master(address));
        let same_process = now
            .info
            .get("run_id")
            .map_or(confirmed.is_some(), |run_id| node.info.is("run_id", run_id));
        if !same_process || !(is_master || is_replica) {
            return Ok(false);
        }
        if began.elapsed() > PATIENCE {
            if is_master {
                node.replicas = confirmed.unwrap_or(0);
                deployment.notice(format!("a replica of {address} has stopped confirming writes; the job goes on without waiting for it"));
            }
            return Ok(is_master);
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// A former master that continued from its own log, with no full copy, had nothing that its
/// successor lacks. Only then does it remember its old replication id.
fn kept_its_history(then: &Node, now: &Node) -> bool {
    then.info.get("master_replid").is_some_and(|id| now.info.is("master_replid2", id))
}
