//! One instance's pipelines in flight, on any topology.
//!
//! While all goes well, a pipeline is cut by node, sent, and its replies put together again. Links
//! and the slot map change only in `recovery`, with nothing in flight, so commands on one key always
//! reach their server in the order submitted.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rtunnel_contract::{Fault, fault};

use super::backoff::Backoff;
use super::commands::{Command, Pipeline};
use super::deployment::Deployment;
use super::link::{Allowance, Awaited, Exchange};
use super::node::{Node, Trouble};
use super::recovery::{self, Refusal};
use super::replication;
use super::resp::{self, Replies};
use super::topology::{Topology, slot_of};
use crate::capability::Address;

pub struct Session {
    pub(super) deployment: Arc<Deployment>,
    pub(super) topology: Topology,
    pub(super) nodes: HashMap<Address, Node>,
    pub(super) flights: VecDeque<Flight>,
    /// Commands without a key go to this slot's shard.
    home: u16,
    allowance: Allowance,
}

/// A submitted pipeline.
pub(super) struct Flight {
    pub pipeline: Pipeline,
    pub parts: Vec<Part>,
    /// The replies, once `recovery` has had to gather them.
    pub recovered: Option<(Replies, Address)>,
}

/// The commands of a pipeline that went to one node in one piece.
pub(super) struct Part {
    pub address: Address,
    /// Positions in the pipeline.
    pub commands: Vec<usize>,
    /// Each command was preceded by ASKING.
    pub asking: bool,
    /// A WAIT for this many replicas follows the commands.
    pub replicas: u32,
    awaited: Option<Awaited>,
    pub exchange: Exchange,
}

impl Part {
    pub async fn arrive(&mut self) {
        if let Some(awaited) = self.awaited.take() {
            self.exchange = awaited.exchange().await;
        }
    }

    /// Where the reply to the part's nth command is, if it came.
    pub fn reply(&self, nth: usize) -> Option<usize> {
        Some(if self.asking { 2 * nth + 1 } else { nth })
            .filter(|&index| index < self.exchange.replies.len())
    }

    /// Whether the replicas have the writes, where they must.
    pub fn is_confirmed(&self) -> bool {
        let (replies, index) =
            (&self.exchange.replies, self.commands.len() * (1 + usize::from(self.asking)));
        self.replicas == 0
            || index < replies.len()
                && matches!(replies.value(index), redis::Value::Int(count) if count >= self.replicas.into())
    }

    fn went_well(&self) -> bool {
        self.reply(self.commands.len() - 1).is_some()
            && self.is_confirmed()
            && self
                .exchange
                .replies
                .errors()
                .all(|error| Refusal::of(error, &self.address).is_none())
    }
}

impl Session {
    /// Connects to the shard of the slot `home`. Until the deployment has been reached once, a
    /// failure is more likely a wrong address than an outage, and is reported at once.
    pub async fn open(
        deployment: Arc<Deployment>,
        home: u16,
        max_value_bytes: usize,
    ) -> Result<Self, Fault> {
        let (mut backoff, mut known) =
            (Backoff::new(deployment.grant.reconnect_timeout), deployment.known_topology());
        loop {
            let attempt = async {
                let topology = match known.take() {
                    Some(known) => known,
                    None => deployment.discover().await?,
                };
                let node = deployment
                    .connect(
                        deployment.server_of(&topology.shards[topology.owner(home)]),
                        &topology,
                    )
                    .await?;
                Ok((topology, node))
            };
            match attempt.await {
                Ok((topology, node)) => {
                    deployment.was_reached.store(true, Ordering::Relaxed);
                    let (nodes, allowance) = (
                        HashMap::from([(node.address.clone(), node)]),
                        Allowance::new(max_value_bytes),
                    );
                    return Ok(Self {
                        deployment,
                        topology,
                        nodes,
                        flights: VecDeque::new(),
                        home,
                        allowance,
                    });
                }
                Err(Trouble::Passing(message))
                    if !deployment.was_reached.load(Ordering::Relaxed) =>
                {
                    return Err(Fault::new(message).transient());
                }
                Err(trouble) => backoff.after(&trouble).await?,
            }
        }
    }

    pub fn pending(&self) -> usize {
        self.flights.len()
    }

    pub fn pending_bytes(&self) -> usize {
        self.flights.iter().map(|flight| flight.pipeline.byte_size()).sum()
    }

    /// Tells this database from others, whatever name it was reached by.
    pub fn database_id(&self) -> String {
        format!("{}/{}", self.place(), self.deployment.grant.database)
    }

    /// The address that the server's name resolved to.
    pub fn place(&self) -> String {
        let peer = self.nodes.values().next().map(|node| node.peer);
        // `localhost` may resolve to either family.
        peer.map(|peer| peer.to_string().replace("[::1]", "127.0.0.1")).unwrap_or_default()
    }

    /// A position in the topology's shards.
    pub(super) fn shard_for(&self, command: Command) -> usize {
        match self.topology.shards.len() {
            1 => 0,
            _ => self.topology.owner(command.keys().next().map_or(self.home, slot_of)),
        }
    }

    pub(super) fn server(&self, shard: usize) -> &Address {
        self.deployment.server_of(&self.topology.shards[shard])
    }

    pub async fn submit(&mut self, pipeline: Pipeline) -> Result<(), Fault> {
        let mut by_shard = vec![Vec::new(); self.topology.shards.len()];
        pipeline
            .iter()
            .enumerate()
            .for_each(|(index, command)| by_shard[self.shard_for(command)].push(index));
        let routed = by_shard.into_iter().enumerate().filter(|(_, commands)| !commands.is_empty());
        let parts = routed
            .map(|(shard, commands)| self.send(&pipeline, self.server(shard), commands, false))
            .collect::<Vec<_>>();
        let lacks_a_link = parts.iter().any(|part| part.awaited.is_none());
        self.flights.push_back(Flight { pipeline, parts, recovered: None });
        if lacks_a_link { recovery::settle(self).await } else { Ok(()) }
    }

    /// Without a link to that node, the part stays unsent.
    pub(super) fn send(
        &self,
        pipeline: &Pipeline,
        address: &Address,
        commands: Vec<usize>,
        asking: bool,
    ) -> Part {
        let mut part = Part {
            address: address.clone(),
            commands,
            asking,
            replicas: 0,
            awaited: None,
            exchange: Exchange::default(),
        };
        let Some(node) = self.nodes.get(address) else { return part };
        let mut bytes =
            Vec::with_capacity(pipeline.byte_size() / pipeline.len() * part.commands.len() + 64);
        for &index in &part.commands {
            if asking {
                resp::encode([&b"ASKING"[..]].into_iter(), &mut bytes);
            }
            pipeline.get(index).encode(&mut bytes);
        }
        if self.deployment.grant.keys.writes {
            self.deployment.wrote_to(address);
        }
        part.replicas = node.replicas;
        if part.replicas > 0 {
            replication::encode_wait(part.replicas, &mut bytes);
        }
        let count =
            part.commands.len() * (1 + usize::from(asking)) + usize::from(part.replicas > 0);
        part.awaited = Some(node.link.send(bytes, count, &self.allowance));
        part
    }

    /// The replies to the oldest pipeline.
    pub async fn wait(&mut self) -> Result<Replies, Fault> {
        let flight = self
            .flights
            .front_mut()
            .ok_or_else(|| fault!("it waited for Redis with no pipeline pending"))?;
        for part in &mut flight.parts {
            part.arrive().await;
        }
        if !flight.parts.iter().all(Part::went_well) {
            recovery::settle(self).await?;
        }
        Ok(self.flights.pop_front().map(Flight::into_replies).unwrap_or_default())
    }

    /// Runs a pipeline of the host's own, after those that are pending, which stay so.
    /// Also tells which server answered last.
    pub async fn run(&mut self, pipeline: Pipeline) -> Result<(Replies, Option<&Node>), Fault> {
        self.submit(pipeline).await?;
        self.finish_last().await
    }

    pub async fn finish_last(&mut self) -> Result<(Replies, Option<&Node>), Fault> {
        recovery::settle(self).await?;
        let recovered = self.flights.pop_back().and_then(|flight| flight.recovered);
        Ok(recovered.map_or((Replies::default(), None), |(replies, address)| {
            (replies, self.nodes.get(&address))
        }))
    }
}

impl Flight {
    /// For a flight that was recovered, or whose parts all went well.
    pub(super) fn into_replies(mut self) -> Replies {
        if let Some((replies, _)) = self.recovered {
            return replies;
        }
        if let [whole] = &mut self.parts[..] {
            whole.exchange.replies.truncate(whole.commands.len());
            return std::mem::take(&mut whole.exchange.replies);
        }
        let mut places = vec![(0, 0); self.pipeline.len()];
        for (position, part) in self.parts.iter().enumerate() {
            part.commands
                .iter()
                .enumerate()
                .for_each(|(nth, &command)| places[command] = (position, nth));
        }
        let mut replies = Replies::default();
        places
            .into_iter()
            .for_each(|(part, nth)| replies.push_from(&self.parts[part].exchange.replies, nth));
        replies
    }
}
