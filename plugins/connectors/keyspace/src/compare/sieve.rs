//! Tells most keys' equality with few commands and several pipelines in flight: a string by its
//! value, and any other small key by its dump. What it is unsure of takes a walk.

use rtunnel_redis_listing::sample::Sample;
use rtunnel_sdk::Result;
use rtunnel_sdk::redis::{Pipeline, Replies, Reply, ReplyIter, Strings};

use super::digest;
use crate::endpoint::{Endpoint, KeyState, TARGET};
use crate::requests::{Group, LARGE_KEY_BYTES, REQUEST_BYTES, Requests};
use crate::survey::{IN_SOURCE, IN_TARGET};

/// A server before 7.0 tells only the time that is left, from which the moment is estimated.
const ESTIMATED_EXPIRY_MILLISECONDS: i64 = 100;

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

impl Question {
    fn pipeline(self, end: &Endpoint, keys: &Strings, uses_mget: bool) -> Pipeline {
        let asks_states = matches!(self, Self::States { .. });
        let mut pipeline = if asks_states { end.pipeline() } else { Pipeline::default() };
        for key in keys.iter() {
            match self {
                Self::States { .. } => end.ask_state(key, &mut pipeline),
                Self::Dumps => _ = pipeline.command("DUMP").arg(key),
                Self::Sizes { .. } => _ = pipeline.command("MEMORY").arg("USAGE").arg(key),
            }
        }
        if asks_states && uses_mget {
            keys.iter().fold(pipeline.command("MGET"), Pipeline::arg);
        }
        pipeline
    }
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
    /// How far apart two moments of expiry may be. None is for as little as the servers can tell.
    tolerance: Option<i64>,
    /// False once a server has denied one of the commands.
    works: bool,
    uses_mget: bool,
    sample: Sample,
    requests: Requests<Question>,
}

impl Sieve {
    pub fn open(tolerance: Option<i64>) -> Result<Self> {
        let ends = [Endpoint::open("")?, Endpoint::open(TARGET)?];
        Ok(Self {
            uses_mget: ends.iter().all(|end| !end.connection.facts().cluster),
            ends,
            tolerance,
            works: true,
            sample: Sample::default(),
            requests: Requests::new(),
        })
    }

    pub fn works(&self) -> bool {
        self.works
    }

    /// In milliseconds. It is known once keys have been added.
    pub fn tolerance(&self) -> i64 {
        let is_exact = self.ends.iter().all(Endpoint::tells_moments);
        self.tolerance.unwrap_or(if is_exact { 0 } else { ESTIMATED_EXPIRY_MILLISECONDS })
    }

    pub fn is_idle(&self) -> bool {
        self.requests.is_idle()
    }

    pub fn has_room(&self) -> bool {
        self.requests.has_room()
    }

    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.requests.keys()
    }

    pub fn add(&mut self, keys: Strings) -> Result<()> {
        self.ends.iter_mut().try_for_each(|end| end.probe(keys.get(0)))?;
        match self.sample.takes(keys.len()) {
            true => self.requests.ask(Question::Sizes { knows_states: false }, keys),
            false => self.requests.ask(Question::States { knows_sizes: false }, keys),
        }
        self.top_up()
    }

    fn top_up(&mut self) -> Result<()> {
        self.requests.top_up(|question, keys| {
            let submit = |end: &Endpoint| {
                end.connection.submit(&question.pipeline(end, keys, self.uses_mget))
            };
            self.ends.iter().try_for_each(submit)
        })
    }

    /// Takes the oldest replies.
    pub fn step(&mut self) -> Result<Sifted> {
        let mut sifted = Sifted::default();
        let Some((question, keys)) = self.requests.take_oldest() else { return Ok(sifted) };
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
                self.requests.ask(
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
        let mut group = Group::default();
        for (key, sizes) in keys.iter().zip(ours.zip(theirs)) {
            match sizes {
                (Reply::Integer(ours), Reply::Integer(theirs))
                    if ours.max(theirs) < LARGE_KEY_BYTES =>
                {
                    group.add(key, ours.max(theirs))
                }
                (Reply::Nil, _) | (_, Reply::Nil) => sifted.different.push(key),
                (ours, theirs) => {
                    self.sample.meet_large();
                    self.pass_over(key, &[ours, theirs], sifted);
                }
            }
            if let Some(full) = group.take_if_full() {
                self.sample.meet_large();
                self.requests.ask(next, full);
            }
        }
        self.requests.ask(next, group.keys);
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
        let (mut others, tolerance) = (Strings::default(), self.tolerance());
        for (index, key) in keys.iter().enumerate() {
            let values = values.next().unwrap_or((Reply::Nil, Reply::Nil));
            let place = match (states[IN_SOURCE][index].zip(states[IN_TARGET][index]), values) {
                (None, _) => &mut sifted.unsure,
                (Some((ours, theirs)), _) if !ours.is_near(theirs, tolerance) => {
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
