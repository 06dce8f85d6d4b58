//! One instance's pipelines in flight, on any topology.
//!
//! While all goes well, a pipeline is cut by node, sent, and its replies put together again. Links
//! and the slot map change only in `recovery`, with nothing in flight, so commands on one key always
//! reach their server in the order submitted.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rtunnel_contract::{Fault, fault};

use super::commands::Encoded;
use super::link::{Allowance, Awaited, Exchange};
use super::recovery::{self, Refusal};
use super::topology::slot_of;
use super::{Backoff, Command, Deployment, Info, Node, Pipeline, Replies, Topology, Trouble, resp};
use crate::capability::redis::commit::{Receipt, expiry, replication};
use crate::net::Address;

pub struct Session {
    pub deployment: Arc<Deployment>,
    pub topology: Topology,
    pub nodes: HashMap<Address, Node>,
    /// Broken links whose writes may still arrive; see `fence`.
    pub abandoned: HashMap<Address, Node>,
    pub flights: VecDeque<Flight>,
    /// Commands without a key go to this slot's shard.
    home: u16,
    allowance: Allowance,
}

/// A submitted pipeline.
pub struct Flight {
    pub pipeline: Arc<Pipeline>,
    pub parts: Vec<Part>,
    /// The replies, once `recovery` has had to gather them.
    pub recovered: Option<(Replies, Address)>,
}

/// The commands of a pipeline that went to one node in one piece.
pub struct Part {
    pub address: Address,
    /// Positions in the pipeline.
    pub commands: Vec<usize>,
    /// Each command was preceded by ASKING.
    pub asking: bool,
    /// None unless some command changes what the server holds.
    trailer: Option<Trailer>,
    /// The positions among `commands` of those that are transactions.
    transactions: Vec<usize>,
    awaited: Option<Awaited>,
    pub exchange: Exchange,
}

/// What follows a part's writes, to learn how safe they are.
#[derive(Clone, Copy, PartialEq)]
enum Trailer {
    /// A WAIT for this many replicas.
    Wait(u32),
    /// An INFO, for the offset in the server's replication history.
    Offset,
    Nothing,
}

impl Part {
    pub async fn arrive(&mut self, deployment: &Deployment) {
        let Some(awaited) = self.awaited.take() else { return };
        self.exchange = awaited.exchange().await;
        if !self.transactions.is_empty() {
            self.fold_transactions();
        }
        let replies = &self.exchange.replies;
        let is_applied = |nth| self.reply(nth).is_some_and(|index| replies.error(index).is_none());
        let Some(trailer) = self.trailer.filter(|_| (0..self.commands.len()).any(is_applied))
        else {
            return;
        };
        let offset = || {
            let info: String = redis::from_redis_value(self.trailer_reply()?).ok()?;
            Info::parse(&info).number("master_repl_offset")
        };
        let receipt = match trailer {
            Trailer::Wait(_) if self.is_confirmed() => Receipt::Confirmed,
            // `recovery` finds out what became of them.
            Trailer::Wait(_) => return,
            Trailer::Offset => offset().map_or(Receipt::Bare, Receipt::Offset),
            Trailer::Nothing if deployment.guards_against_failover() => Receipt::Unconfirmed,
            Trailer::Nothing => Receipt::Bare,
        };
        deployment.note_writes(&self.address, receipt);
    }

    /// Leaves one reply for each transaction, and none for one whose replies did not all come.
    fn fold_transactions(&mut self) {
        let (replies, mut folded) = (&self.exchange.replies, Replies::default());
        let (stride, mut next) = (self.replies_per_command(), 0);
        while next < replies.len() {
            let is_command = folded.len() % stride == stride - 1;
            if !is_command || self.transactions.binary_search(&(folded.len() / stride)).is_err() {
                folded.push_from(replies, next);
                next += 1;
            } else if next + expiry::TRANSACTION_REPLIES <= replies.len() {
                expiry::fold_transaction(replies, next, &mut folded);
                next += expiry::TRANSACTION_REPLIES;
            } else {
                break;
            }
        }
        self.exchange.replies = folded;
    }

    fn replies_per_command(&self) -> usize {
        if self.asking { 2 } else { 1 }
    }

    fn trailer_reply(&self) -> Option<redis::Value> {
        let index = self.commands.len() * self.replies_per_command();
        (index < self.exchange.replies.len()).then(|| self.exchange.replies.value(index))
    }

    /// Where the reply to the part's nth command is, if it came.
    pub fn reply(&self, nth: usize) -> Option<usize> {
        Some(if self.asking { 2 * nth + 1 } else { nth })
            .filter(|&index| index < self.exchange.replies.len())
    }

    /// Whether the replicas have the writes, where they must.
    pub fn is_confirmed(&self) -> bool {
        let Some(Trailer::Wait(replicas)) = self.trailer else { return true };
        matches!(self.trailer_reply(), Some(redis::Value::Int(count)) if count >= replicas.into())
    }

    fn went_well(&self) -> bool {
        let is_refusal = |error| Refusal::of(error, &self.address).is_some();
        self.reply(self.commands.len() - 1).is_some()
            && self.is_confirmed()
            && !self.exchange.replies.errors().any(is_refusal)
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
        let mut backoff = Backoff::new(deployment.grant.reconnect_timeout);
        let mut known = deployment.known_topology();
        loop {
            let attempt = async {
                let topology = match known.take() {
                    Some(known) => known,
                    None => deployment.discover().await?,
                };
                let server = deployment.server_of(&topology.shards[topology.owner(home)]);
                let node = deployment.connect(server, &topology).await?;
                Ok((topology, node))
            };
            match attempt.await {
                Ok((topology, node)) => {
                    deployment.was_reached.store(true, Ordering::Relaxed);
                    return Ok(Self {
                        deployment,
                        topology,
                        nodes: HashMap::from([(node.address.clone(), node)]),
                        abandoned: HashMap::new(),
                        flights: VecDeque::new(),
                        home,
                        allowance: Allowance::new(max_value_bytes),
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
    pub fn shard_for(&self, command: Command) -> usize {
        match self.topology.shards.len() {
            1 => 0,
            _ => self.topology.owner(command.keys().next().map_or(self.home, slot_of)),
        }
    }

    pub fn server(&self, shard: usize) -> &Address {
        self.deployment.server_of(&self.topology.shards[shard])
    }

    pub async fn submit(&mut self, pipeline: Pipeline) -> Result<(), Fault> {
        self.deployment.check_loss()?;
        let pipeline = Arc::new(pipeline);
        let mut by_shard = vec![Vec::new(); self.topology.shards.len()];
        for (index, command) in pipeline.iter().enumerate() {
            by_shard[self.shard_for(command)].push(index);
        }
        let routed = by_shard.into_iter().enumerate().filter(|(_, commands)| !commands.is_empty());
        let parts = routed
            .map(|(shard, commands)| self.send(&pipeline, self.server(shard), commands, false))
            .collect::<Vec<_>>();
        let lacks_a_link = parts.iter().any(|part| part.awaited.is_none());
        self.flights.push_back(Flight { pipeline, parts, recovered: None });
        if lacks_a_link { recovery::settle(self).await } else { Ok(()) }
    }

    /// Without a link to that node, the part stays unsent.
    pub fn send(
        &self,
        pipeline: &Arc<Pipeline>,
        address: &Address,
        commands: Vec<usize>,
        asking: bool,
    ) -> Part {
        let mut part = Part {
            address: address.clone(),
            commands,
            asking,
            trailer: None,
            transactions: Vec::new(),
            awaited: None,
            exchange: Exchange::default(),
        };
        let Some(node) = self.nodes.get(address) else { return part };
        let mut encoded = Encoded::with_capacity(
            pipeline.byte_size() / pipeline.len() * part.commands.len() + 64,
        );
        for (nth, &index) in part.commands.iter().enumerate() {
            if asking {
                resp::encode([&b"ASKING"[..]].into_iter(), &mut encoded.last);
            }
            encoded.push(pipeline, index);
            part.transactions.extend(pipeline.get(index).is_transaction().then_some(nth));
        }
        let stores = self.deployment.grant.keys.writes
            && part.commands.iter().any(|&index| pipeline.get(index).stores());
        part.trailer = stores.then(|| self.trailer_for(address));
        match part.trailer {
            Some(Trailer::Wait(replicas)) => replication::encode_wait(replicas, &mut encoded.last),
            Some(Trailer::Offset) => {
                resp::encode([&b"INFO"[..], b"replication"].into_iter(), &mut encoded.last)
            }
            Some(Trailer::Nothing) | None => {}
        }
        let count = part.commands.len() * part.replies_per_command()
            + part.transactions.len() * (expiry::TRANSACTION_REPLIES - 1)
            + usize::from(part.trailer.is_some_and(|trailer| trailer != Trailer::Nothing));
        part.awaited = Some(node.link.send(encoded.finish(), count, &self.allowance));
        part
    }

    fn trailer_for(&self, address: &Address) -> Trailer {
        let deployment = &self.deployment;
        if deployment.guards_against_failover() {
            let replicas = deployment.replicas_to_await(address);
            return if replicas > 0 { Trailer::Wait(replicas) } else { Trailer::Nothing };
        }
        let has_backlog =
            deployment.saved_state.lock().server(address).is_some_and(|known| known.has_backlog);
        if has_backlog { Trailer::Offset } else { Trailer::Nothing }
    }

    /// The replies to the oldest pipeline.
    pub async fn wait(&mut self) -> Result<Replies, Fault> {
        let flight = self
            .flights
            .front_mut()
            .ok_or_else(|| fault!("it waited for Redis with no pipeline pending"))?;
        for part in &mut flight.parts {
            part.arrive(&self.deployment).await;
        }
        if !flight.parts.iter().all(Part::went_well) {
            recovery::settle(self).await?;
        }
        Ok(self.flights.pop_front().map(Flight::into_replies).unwrap_or_default())
    }

    /// Runs a pipeline of the host's own, after those that are pending, which stay so.
    pub async fn run(&mut self, pipeline: Pipeline) -> Result<Replies, Fault> {
        self.submit(pipeline).await?;
        Ok(self.finish_last().await?.0)
    }

    /// The replies to the newest pipeline, and the server that answered last.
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
    pub fn into_replies(mut self) -> Replies {
        if let Some((replies, _)) = self.recovered {
            return replies;
        }
        if let [whole] = &mut self.parts[..] {
            whole.exchange.replies.truncate(whole.commands.len());
            return std::mem::take(&mut whole.exchange.replies);
        }
        let mut places = vec![(0, 0); self.pipeline.len()];
        for (position, part) in self.parts.iter().enumerate() {
            for (nth, &command) in part.commands.iter().enumerate() {
                places[command] = (position, nth);
            }
        }
        let mut replies = Replies::default();
        for (part, nth) in places {
            replies.push_from(&self.parts[part].exchange.replies, nth);
        }
        replies
    }
}
