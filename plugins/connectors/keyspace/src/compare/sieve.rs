//! Tells most keys' equality with few commands and several pipelines in flight: a string by its
//! value, and any other small key by its dump. What it is unsure of takes a walk.

use std::collections::VecDeque;

use rtunnel_redis_listing::sample::Sample;
use rtunnel_sdk::Result;
use rtunnel_sdk::redis::{Pipeline, Replies, Reply, ReplyIter, Strings};

use super::digest;
use crate::copy::dumps::{LARGE_KEY_BYTES, REQUEST_BYTES};
use crate::endpoint::{Endpoint, KeyState, TARGET};
use crate::survey::{IN_SOURCE, IN_TARGET};

const REQUESTS_IN_FLIGHT: usize = 4;

/// Each is put to both ends. While a sample shows that keys are small, strings skip the first.
#[derive(Clone, Copy, PartialEq)]
enum Question {
    /// Followed by the states, unless those are known.
    Sizes {
        knows_states: bool,
    },
    /// The expiries, and the values of those that are strings.
    States {
        knows_sizes: bool,
    },
    Dumps,
}

#[derive(Default)]
pub struct Sifted {
    pub equal: Strings,
    /// Also those that are absent at either end.
    pub different: Strings,
    pub unsure: Strings,
}

pub struct Sieve {
    ends: [Endpoint; 2],
    /// How far apart two moments of expiry may be.
    tolerance: i64,
    /// False once a server has denied one of the commands.
    works: bool,
    uses_mget: bool,
    sample: Sample,
    waiting: VecDeque<(Question, Strings)>,
    in_flight: VecDeque<(Question, Strings)>,
}

impl Sieve {
    pub fn open(tolerance: i64) -> Result<Self> {
        let ends = [Endpoint::open("")?, Endpoint::open(TARGET)?];
        Ok(Self {
            uses_mget: ends.iter().all(|end| !end.connection.facts().cluster),
            ends,
            tolerance,
            works: true,
            sample: Sample::default(),
            waiting: VecDeque::new(),
            in_flight: VecDeque::new(),
        })
    }

    pub fn works(&self) -> bool {
        self.works
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.in_flight.len() < REQUESTS_IN_FLIGHT
    }

    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.in_flight.iter().chain(&self.waiting).flat_map(|(_, keys)| keys.iter())
    }

    pub fn add(&mut self, keys: Strings) -> Result<()> {
        self.ends.iter_mut().try_for_each(|end| end.probe(keys.get(0)))?;
        match self.sample.takes(keys.len()) {
            true => self.ask(Question::Sizes { knows_states: false }, keys),
            false => self.ask(Question::States { knows_sizes: false }, keys),
        }
        self.top_up()
    }

    fn ask(&mut self, question: Question, keys: Strings) {
        self.waiting.extend((!keys.is_empty()).then_some((question, keys)));
    }

    fn top_up(&mut self) -> Result<()> {
        while self.has_room()
            && let Some((question, keys)) = self.waiting.pop_front()
        {
            for end in &self.ends {
                end.connection.submit(&self.pipeline(end, question, &keys))?;
            }
            self.in_flight.push_back((question, keys));
        }
        Ok(())
    }

    fn pipeline(&self, end: &Endpoint, question: Question, keys: &Strings) -> Pipeline {
        let asks_states = matches!(question, Question::States { .. });
        let mut pipeline = if asks_states { end.pipeline() } else { Pipeline::default() };
        for key in keys.iter() {
            match question {
                Question::States { .. } => end.ask_state(key, &mut pipeline),
                Question::Dumps => _ = pipeline.command("DUMP").arg(key),
                Question::Sizes { .. } => _ = pipeline.command("MEMORY").arg("USAGE").arg(key),
            }
        }
        if asks_states && self.uses_mget {
            keys.iter().fold(pipeline.command("MGET"), Pipeline::arg);
        }
        pipeline
    }

    /// Takes the oldest replies.
    pub fn step(&mut self) -> Result<Sifted> {
        let mut sifted = Sifted::default();
        let Some((question, keys)) = self.in_flight.pop_front() else { return Ok(sifted) };
        let replies =
            [self.ends[IN_SOURCE].connection.wait()?, self.ends[IN_TARGET].connection.wait()?];
        self.top_up()?;
        let both = replies.each_ref().map(Replies::iter);
        match question {
            Question::Sizes { knows_states: true } => {
                self.take_sizes(&keys, both, Question::Dumps, &mut sifted)
            }
            Question::Sizes { .. } => {
                self.take_sizes(&keys, both, Question::States { knows_sizes: true }, &mut sifted)
            }
            Question::States { knows_sizes } => {
                if replies.iter().any(|replies| replies.byte_size() >= REQUEST_BYTES as usize) {
                    self.sample.meet_large();
                }
                let others = self.take_states(&keys, both, &mut sifted)?;
                self.ask(
                    if knows_sizes {
                        Question::Dumps
                    } else {
                        Question::Sizes { knows_states: true }
                    },
                    others,
                );
            }
            Question::Dumps => self.take_dumps(&keys, both, &mut sifted),
        }
        self.top_up().map(|()| sifted)
    }

    fn take_sizes(
        &mut self,
        keys: &Strings,
        [ours, theirs]: [ReplyIter; 2],
        next: Question,
        sifted: &mut Sifted,
    ) {
        let (mut group, mut bytes) = (Strings::default(), 0);
        for (key, sizes) in keys.iter().zip(ours.zip(theirs)) {
            match sizes {
                (Reply::Integer(ours), Reply::Integer(theirs))
                    if ours.max(theirs) < LARGE_KEY_BYTES =>
                {
                    group.push(key);
                    bytes += ours.max(theirs);
                }
                (Reply::Nil, _) | (_, Reply::Nil) => sifted.different.push(key),
                (ours, theirs) => {
                    self.sample.meet_large();
                    self.pass_over(key, &[ours, theirs], sifted);
                }
            }
            if bytes >= REQUEST_BYTES {
                self.sample.meet_large();
                self.ask(next, std::mem::take(&mut group));
                bytes = 0;
            }
        }
        self.ask(next, group);
    }

    /// Gives the keys that are no strings, and whose expiries agree.
    fn take_states(
        &mut self,
        keys: &Strings,
        [mut ours, mut theirs]: [ReplyIter; 2],
        sifted: &mut Sifted,
    ) -> Result<Strings> {
        let states =
            [self.states(IN_SOURCE, keys, &mut ours)?, self.states(IN_TARGET, keys, &mut theirs)?];
        let has_values =
            matches!([ours.next(), theirs.next()], [Some(Reply::Array(_)), Some(Reply::Array(_))]);
        self.uses_mget &= has_values;
        let mut values = ours.zip(theirs).take_while(|_| has_values);
        let mut others = Strings::default();
        for (index, key) in keys.iter().enumerate() {
            let values = values.next().unwrap_or((Reply::Nil, Reply::Nil));
            let place = match (states[IN_SOURCE][index].zip(states[IN_TARGET][index]), values) {
                (None, _) => &mut sifted.unsure,
                (Some((ours, theirs)), _) if !ours.is_near(theirs, self.tolerance) => {
                    &mut sifted.different
                }
                (_, (Reply::Nil, Reply::Nil)) => &mut others,
                (_, (Reply::String(ours), Reply::String(theirs))) if ours == theirs => {
                    &mut sifted.equal
                }
                (_, (Reply::Omitted(_), _) | (_, Reply::Omitted(_))) => &mut sifted.unsure,
                _ => &mut sifted.different,
            };
            place.push(key);
        }
        Ok(others)
    }

    /// None for a key whose expiry was refused.
    fn states(
        &self,
        end: usize,
        keys: &Strings,
        replies: &mut ReplyIter,
    ) -> Result<Vec<Option<KeyState>>> {
        let (end, epoch) = (&self.ends[end], self.ends[end].epoch(replies)?);
        Ok(keys.iter().map(|key| end.state(key, replies.next(), epoch).ok()).collect())
    }

    fn take_dumps(&mut self, keys: &Strings, [ours, theirs]: [ReplyIter; 2], sifted: &mut Sifted) {
        for (key, dumps) in keys.iter().zip(ours.zip(theirs)) {
            match dumps {
                (Reply::String(ours), Reply::String(theirs)) => {
                    match digest::are_equal(ours, theirs) {
                        Some(true) => sifted.equal.push(key),
                        Some(false) => sifted.different.push(key),
                        None => sifted.unsure.push(key),
                    }
                }
                (ours, theirs) => self.pass_over(key, &[ours, theirs], sifted),
            }
        }
    }

    fn pass_over(&mut self, key: &[u8], replies: &[Reply], sifted: &mut Sifted) {
        self.works &= !replies.iter().any(|reply| reply.is_denial());
        sifted.unsure.push(key);
    }
}
