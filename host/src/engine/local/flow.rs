//! The bounded queues between instances, and the alignment of barriers in them.

use std::time::Instant;

use crossbeam_channel::{Receiver, Select, Sender, bounded};
use rtunnel_contract::Batch;
use rtunnel_contract::limits::LARGE_BYTES;
use rtunnel_job::diagnostics::Problem;

use super::Place;
use crate::plan::{Input, Stage};
use crate::stage::{Barrier, Lane, Output};

/// Enough to smooth out the stages' pace, and at about a megabyte each, little memory.
const QUEUED_BATCHES: usize = 4;

#[derive(Debug, Clone)]
#[allow(clippy::large_enum_variant, reason = "nearly every message is a batch")]
pub enum Message {
    Rows(Batch),
    /// The rows so far hold a source's whole snapshot.
    EndOfSnapshot,
    /// No more rows follow, though barriers do.
    EndOfData,
    Barrier(Barrier),
}

#[allow(clippy::large_enum_variant, reason = "nearly every one is a message")]
enum Queued {
    Message(Message),
    /// The sender waits to hear that all before this has been processed.
    ReceiptRequest,
}

/// The sending end of a [`Queue`].
struct Feed {
    sender: Sender<Queued>,
    receipts: Receiver<()>,
}

fn queue() -> (Feed, Queue) {
    let ((sender, receiver), (confirm, receipts)) = (bounded(QUEUED_BATCHES), bounded(1));
    let state = QueueState::Open;
    (
        Feed { sender, receipts },
        Queue { receiver, confirm, state, has_snapshot: false, ended: false },
    )
}

impl Feed {
    /// Waits behind a very large batch, so that the job holds only one of those at a time.
    fn put(&self, message: Message) -> Result<(), Problem> {
        let is_large = matches!(&message, Message::Rows(batch) if batch.byte_size() >= LARGE_BYTES);
        let is_processed =
            || self.sender.send(Queued::ReceiptRequest).is_ok() && self.receipts.recv().is_ok();
        match self.sender.send(Queued::Message(message)) {
            Ok(()) if !is_large || is_processed() => Ok(()),
            _ => Err(Problem::new("a later stage has stopped")),
        }
    }
}

/// Gives each instance of each stage in this place its two ends.
pub fn connect(stages: &[Stage], place: Place) -> Vec<Vec<(Inlet, Outlet<'_>)>> {
    let unconnected = |stage: &Stage| place.subtasks(stage).map(|_| Default::default()).collect();
    let mut ends: Vec<Vec<(Inlet, Outlet)>> = stages.iter().map(unconnected).collect();
    for (position, consumer) in stages.iter().enumerate() {
        for input in &consumer.inputs {
            let (producers, consumers) = (ends[input.stage].len(), ends[position].len());
            for producer in 0..producers {
                // Instance n feeds instance n, which keeps the order of its rows.
                let targets = (producer % consumers..consumers)
                    .step_by(producers)
                    .take(if consumer.spreads { consumers } else { 1 });
                let mut queues = Vec::new();
                for target in targets {
                    let (feed, queue) = queue();
                    ends[position][target].0.queues.push(queue);
                    queues.push(feed);
                }
                ends[input.stage][producer].1.edges.push(Edge { consumer, input, queues, turn: 0 });
            }
        }
    }
    ends
}

/// Where an instance's output goes: to every stage that reads it.
#[derive(Default)]
pub struct Outlet<'a> {
    edges: Vec<Edge<'a>>,
}

struct Edge<'a> {
    consumer: &'a Stage,
    input: &'a Input,
    queues: Vec<Feed>,
    turn: usize,
}

impl Output for Outlet<'_> {
    /// Blocks while a queue is full. Fails once a consumer has.
    fn send(&mut self, lane: Lane, batch: Batch) -> Result<(), Problem> {
        let is_wanted = |edge: &Edge| edge.input.lane() == lane;
        let copies =
            std::iter::repeat_n(batch, self.edges.iter().filter(|edge| is_wanted(edge)).count());
        let edges = self.edges.iter_mut().filter(|edge| is_wanted(edge));
        edges.zip(copies).try_for_each(|(edge, batch)| edge.send(batch))
    }

    fn end_snapshot(&mut self) -> Result<(), Problem> {
        self.broadcast(&Message::EndOfSnapshot)
    }
}

impl Outlet<'_> {
    pub fn broadcast(&self, message: &Message) -> Result<(), Problem> {
        self.edges
            .iter()
            .flat_map(|edge| &edge.queues)
            .try_for_each(|queue| queue.put(message.clone()))
    }
}

impl Edge<'_> {
    fn send(&mut self, batch: Batch) -> Result<(), Problem> {
        self.turn = (self.turn + 1) % self.queues.len();
        let mut pieces = self.consumer.receive(self.input, batch)?;
        pieces.try_for_each(|piece| self.queues[self.turn].put(Message::Rows(piece)))
    }
}

/// Where an instance's input comes from.
#[derive(Default)]
pub struct Inlet {
    queues: Vec<Queue>,
}

struct Queue {
    receiver: Receiver<Queued>,
    confirm: Sender<()>,
    state: QueueState,
    has_snapshot: bool,
    ended: bool,
}

#[derive(PartialEq)]
enum QueueState {
    Open,
    /// Its barrier has come, and it waits for the other queues'.
    AtBarrier,
    Closed,
}

#[allow(clippy::large_enum_variant, reason = "nearly every arrival is a batch")]
pub enum Arrival {
    /// Any but rows only once it has come from every queue.
    Message(Message),
    Timeout,
    /// The job has failed, and whatever was queued has been delivered.
    Closed,
}

impl Inlet {
    pub fn next(&mut self, deadline: Option<Instant>) -> Arrival {
        loop {
            if !self.queues.iter().any(|queue| queue.state == QueueState::Open) {
                return Arrival::Closed;
            }
            let Some((index, received)) = self.receive(deadline) else { return Arrival::Timeout };
            let received = match received {
                Some(Queued::ReceiptRequest) => {
                    // A sender that is gone has closed the queue.
                    _ = self.queues[index].confirm.send(());
                    continue;
                }
                Some(Queued::Message(message)) => Some(message),
                None => None,
            };
            if let Some(message) = self.align(index, received) {
                return Arrival::Message(message);
            }
        }
    }

    /// A queue's position and its next message, or none if it has closed. A deadline that has
    /// passed comes before any message, so that a busy stream cannot put a timer off.
    fn receive(&self, deadline: Option<Instant>) -> Option<(usize, Option<Queued>)> {
        let open: Vec<usize> = (0..self.queues.len())
            .filter(|&index| self.queues[index].state == QueueState::Open)
            .collect();
        let mut select = Select::new();
        open.iter().for_each(|&index| _ = select.recv(&self.queues[index].receiver));
        let operation = match deadline {
            Some(deadline) if deadline <= Instant::now() => return None,
            Some(deadline) => select.select_deadline(deadline).ok()?,
            None => select.select(),
        };
        let index = open[operation.index()];
        Some((index, operation.recv(&self.queues[index].receiver).ok()))
    }

    fn align(&mut self, index: usize, received: Option<Message>) -> Option<Message> {
        match received {
            Some(Message::Rows(_)) => return received,
            Some(Message::EndOfSnapshot) => {
                self.queues[index].has_snapshot = true;
                return received.filter(|_| self.queues.iter().all(|queue| queue.has_snapshot));
            }
            Some(Message::EndOfData) => {
                self.queues[index].ended = true;
                return received.filter(|_| self.queues.iter().all(|queue| queue.ended));
            }
            Some(Message::Barrier(_)) => self.queues[index].state = QueueState::AtBarrier,
            None => self.queues[index].state = QueueState::Closed,
        }
        let aligned = self.queues.iter().all(|queue| queue.state == QueueState::AtBarrier);
        // Once a queue has closed no barrier can align, and the others must not stay blocked.
        if aligned || self.queues.iter().any(|queue| queue.state == QueueState::Closed) {
            self.queues
                .iter_mut()
                .filter(|queue| queue.state == QueueState::AtBarrier)
                .for_each(|queue| queue.state = QueueState::Open);
        }
        received.filter(|_| aligned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stage::BarrierKind;

    #[test]
    fn rows_behind_a_barrier_wait_for_the_other_queue() {
        let (senders, queues): (Vec<_>, _) = (0..2).map(|_| queue()).unzip();
        let mut inlet = Inlet { queues };
        let rows = |table| Message::Rows(Batch::new(table, &[].into()));
        let barrier = Message::Barrier(Barrier { checkpoint: 1, kind: BarrierKind::Periodic });
        for (queue, message) in [
            (0, barrier.clone()),
            (0, rows(2)),
            (0, Message::EndOfData),
            (1, rows(1)),
            (1, Message::EndOfData),
            (1, barrier),
        ] {
            senders[queue].put(message).unwrap();
        }
        let seen = [(); 4].map(|()| match inlet.next(None) {
            Arrival::Message(Message::Rows(batch)) => format!("rows {}", batch.table),
            Arrival::Message(Message::Barrier(_)) => "barrier".into(),
            Arrival::Message(Message::EndOfData | Message::EndOfSnapshot) => "end".into(),
            Arrival::Timeout | Arrival::Closed => "nothing".into(),
        });
        assert_eq!(seen, ["rows 1", "barrier", "rows 2", "end"]);
        drop(senders);
        assert!(matches!(inlet.next(None), Arrival::Closed));
    }
}
