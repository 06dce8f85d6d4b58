//! The commands that plugins may send, and a pipeline checked against them.
//!
//! The table is the host's own, because the server's does not show every way out: SORT's
//! patterns, a script's arguments, COPY's other database.

use std::ops::Range;

use rtunnel_formats::quote;

use super::grant::KeyAccess;
use super::resp;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Read,
    /// Tells only whether a key exists, which sinks may ask too.
    Exists,
    /// Sending it twice leaves what sending it once does.
    Overwrite,
    /// Each sending adds or removes once more.
    Accumulate,
}

#[derive(Debug, Clone, Copy)]
enum Keys {
    /// The host's scans of the keyspace.
    None,
    First,
    All,
    Alternate,
    /// A script's first key, which tells its slot.
    Third,
}

#[derive(Debug)]
pub struct Spec {
    pub name: &'static str,
    pub effect: Effect,
    keys: Keys,
}

const fn spec(name: &'static str, effect: Effect, keys: Keys) -> Spec {
    Spec { name, effect, keys }
}

/// The most frequent come first.
const TABLE: &[Spec] = {
    use Effect::{Accumulate, Exists, Overwrite, Read};
    use Keys::{All, Alternate, First};
    &[
        spec("SET", Overwrite, First),
        spec("HSET", Overwrite, First),
        spec("EXPIRE", Overwrite, First),
        spec("GET", Read, First),
        spec("HLEN", Read, First),
        spec("HGETALL", Read, First),
        spec("LPUSH", Accumulate, First),
        spec("SADD", Overwrite, First),
        spec("ZADD", Overwrite, First),
        spec("LLEN", Read, First),
        spec("LRANGE", Read, First),
        spec("SCARD", Read, First),
        spec("SMEMBERS", Read, First),
        spec("ZCARD", Read, First),
        spec("ZRANGE", Read, First),
        spec("MGET", Read, All),
        spec("MSET", Overwrite, Alternate),
        spec("DEL", Overwrite, All),
        spec("UNLINK", Overwrite, All),
        spec("HDEL", Overwrite, First),
        spec("SREM", Overwrite, First),
        spec("ZREM", Overwrite, First),
        spec("LREM", Accumulate, First),
        spec("RPUSH", Accumulate, First),
        // The channel stands for a key, so that `sandbox.keys` narrows it too.
        spec("PUBLISH", Accumulate, First),
        spec("PEXPIRE", Overwrite, First),
        spec("EXPIREAT", Overwrite, First),
        spec("PEXPIREAT", Overwrite, First),
        spec("PERSIST", Overwrite, First),
        spec("TYPE", Exists, First),
        spec("EXISTS", Exists, All),
        spec("STRLEN", Read, First),
        spec("HGET", Read, First),
        spec("HMGET", Read, First),
        spec("SISMEMBER", Read, First),
        spec("ZSCORE", Read, First),
        spec("TTL", Read, First),
        spec("PTTL", Read, First),
    ]
};

/// Only the host sends these.
pub const SCAN: Spec = spec("SCAN", Effect::Read, Keys::None);
pub const SSCAN: Spec = spec("SSCAN", Effect::Read, Keys::First);
pub const HSCAN: Spec = spec("HSCAN", Effect::Read, Keys::First);
pub const LPOP: Spec = spec("LPOP", Effect::Accumulate, Keys::First);
/// The host's script may be sent again.
pub const EVAL: Spec = spec("EVAL", Effect::Overwrite, Keys::Third);

/// Byte strings, end to end.
#[derive(Debug)]
pub struct Packed {
    pub offsets: Vec<u32>,
    pub data: Vec<u8>,
}

impl Default for Packed {
    fn default() -> Self {
        Self { offsets: vec![0], data: Vec::new() }
    }
}

impl Packed {
    /// From a plugin, whose offsets may be anything.
    pub fn checked(offsets: Vec<u32>, data: Vec<u8>) -> Result<Self, String> {
        let fits = offsets.first() == Some(&0)
            && offsets.is_sorted()
            && offsets.last().map(|&end| end as usize) == Some(data.len());
        fits.then_some(Self { offsets, data })
            .ok_or_else(|| "it sent Redis arguments with malformed offsets".into())
    }

    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn get(&self, index: usize) -> &[u8] {
        &self.data[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.data.extend_from_slice(bytes);
        self.offsets.push(self.data.len() as u32);
    }
}

/// Commands that may be sent.
#[derive(Debug, Default)]
pub struct Pipeline {
    arguments: Packed,
    commands: Vec<(&'static Spec, Range<usize>)>,
}

impl Pipeline {
    /// Checks a plugin's commands. The error says what it tried.
    pub fn checked(counts: &[u32], arguments: Packed, access: &KeyAccess) -> Result<Self, String> {
        if counts.iter().map(|&count| count as usize).sum::<usize>() != arguments.len()
            || counts.contains(&0)
        {
            return Err("it sent Redis commands whose counts do not fit their arguments".into());
        }
        let (mut commands, mut start) = (Vec::with_capacity(counts.len()), 0);
        for &count in counts {
            let name = arguments.get(start);
            let spec = TABLE.iter().find(|spec| name.eq_ignore_ascii_case(spec.name.as_bytes()));
            let spec = spec.ok_or_else(|| {
                format!("it sent the Redis command {}, which plugins may not use", quote(name))
            })?;
            commands.push((spec, start..start + count as usize));
            start += count as usize;
        }
        let pipeline = Self { arguments, commands };
        pipeline.iter().try_for_each(|command| command.check(access))?;
        Ok(pipeline)
    }

    /// Adds a command of the host's own.
    pub fn push(&mut self, spec: &'static Spec, arguments: &[&[u8]]) {
        let start = self.arguments.len();
        self.arguments.push(spec.name.as_bytes());
        arguments.iter().for_each(|argument| self.arguments.push(argument));
        self.commands.push((spec, start..self.arguments.len()));
    }

    /// Adds to the last command.
    pub fn push_argument(&mut self, argument: &[u8]) {
        self.arguments.push(argument);
        self.commands.last_mut().expect("a command").1.end += 1;
    }

    pub fn len(&self) -> usize {
        self.commands.len()
    }

    pub fn byte_size(&self) -> usize {
        self.arguments.data.len() + 16 * self.arguments.len()
    }

    pub fn get(&self, index: usize) -> Command<'_> {
        let (spec, range) = &self.commands[index];
        Command { spec, arguments: &self.arguments, start: range.start, len: range.len() }
    }

    pub fn iter(&self) -> impl Iterator<Item = Command<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }
}

/// The table's entry for a command that the host names itself.
pub fn known(name: &str) -> &'static Spec {
    TABLE.iter().find(|spec| spec.name == name).expect("a command from the table")
}

#[derive(Clone, Copy)]
pub struct Command<'a> {
    pub spec: &'static Spec,
    arguments: &'a Packed,
    start: usize,
    len: usize,
}

impl<'a> Command<'a> {
    /// The name is argument 0.
    pub fn argument(self, index: usize) -> Option<&'a [u8]> {
        (index < self.len).then(|| self.arguments.get(self.start + index))
    }

    pub fn keys(self) -> impl Iterator<Item = &'a [u8]> {
        let (positions, step) = match self.spec.keys {
            Keys::None => (0..0, 1),
            Keys::First => (1..self.len.min(2), 1),
            Keys::Third => (3..self.len.min(4), 1),
            Keys::All => (1..self.len, 1),
            Keys::Alternate => (1..self.len, 2),
        };
        positions.step_by(step).map(move |index| self.arguments.get(self.start + index))
    }

    pub fn writes(self) -> bool {
        matches!(self.spec.effect, Effect::Overwrite | Effect::Accumulate)
    }

    /// How many rows a command that accumulates stands for.
    pub fn rows(self) -> usize {
        if self.spec.name.ends_with("PUSH") { self.len.saturating_sub(2) } else { 1 }
    }

    /// The name and the arguments.
    pub fn words(self) -> impl ExactSizeIterator<Item = &'a [u8]> {
        (self.start..self.start + self.len).map(move |index| self.arguments.get(index))
    }

    pub fn encode(self, out: &mut Vec<u8>) {
        resp::encode(self.words(), out);
    }

    fn check(self, access: &KeyAccess) -> Result<(), String> {
        let name = self.spec.name;
        match (self.spec.effect, access.writes) {
            (Effect::Read, true) => {
                return Err(format!("it sent {name}, but a sink may only write"));
            }
            (Effect::Overwrite | Effect::Accumulate, false) => {
                return Err(format!("it sent {name}, but only a sink may write"));
            }
            _ => {}
        }
        // These two options would read a value, and make the command unsafe to send again.
        let (forbidden, options) = match name {
            "SET" => ("GET", 3..self.len),
            "ZADD" => ("INCR", 2..self.len),
            _ => ("", 0..0),
        };
        let words = options.filter_map(|index| self.argument(index));
        let mut words = words.take_while(|word| {
            name == "SET"
                || word.first().is_some_and(u8::is_ascii_alphabetic)
                    && !word.eq_ignore_ascii_case(b"inf")
        });
        // The server compares options as C strings, so whatever follows a zero byte does not count.
        if words.any(|word| {
            word.split(|&byte| byte == 0)
                .next()
                .is_some_and(|word| word.eq_ignore_ascii_case(forbidden.as_bytes()))
        }) {
            return Err(format!("it sent {name} with {forbidden}, which plugins may not use"));
        }
        match self.keys().find(|key| !access.allows(key)) {
            Some(key) => Err(format!(
                "it sent {name} for the key {}, but its block lets it only {access}",
                quote(key)
            )),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(command: &str, access: &KeyAccess) -> Result<(), String> {
        let mut arguments = Packed::default();
        command.split(' ').for_each(|word| arguments.push(word.as_bytes()));
        Pipeline::checked(&[arguments.len() as u32], arguments, access).map(drop)
    }

    #[test]
    fn a_reader_reads_its_own_keys_only() {
        let access = KeyAccess::reading(&["a*".into(), "b*".into()], Some(&["*1".into()]));
        assert_eq!(check("mget a1 b1", &access), Ok(()));
        for refused in [
            "MGET a1 c1",
            "GET a2",
            "SET a1 x",
            "DEL a1",
            "KEYS *",
            "SCAN 0",
            "SELECT 1",
            "SORT a1",
        ] {
            assert!(check(refused, &access).is_err(), "{refused}");
        }
    }

    #[test]
    fn a_writer_cannot_read() {
        let access = KeyAccess::writing(Some(&["a*".into()]));
        for allowed in [
            "MSET a1 b a2 c",
            "SET a GET",
            "SET a 1 EX 5",
            "ZADD a 1 INCR",
            "ZADD a inf INCR",
            "EXISTS a",
        ] {
            assert_eq!(check(allowed, &access), Ok(()), "{allowed}");
        }
        let late = format!("ZADD a {}INCR 0 m", "CH ".repeat(9));
        for refused in [
            "MSET a1 x b1 x",
            "GET a",
            "SET a 1 get",
            "SET a 1 GET\0x",
            "ZADD a XX INCR 0 m",
            &late,
            "FLUSHALL",
            "EVAL x 0",
        ] {
            assert!(check(refused, &access).is_err(), "{refused}");
        }
    }

    #[test]
    fn malformed_pipelines_are_refused() {
        assert!(Packed::checked(vec![0, 5], vec![0; 4]).is_err());
        assert!(Packed::checked(vec![0, 3, 1, 4], vec![0; 4]).is_err());
        assert!(Packed::checked(vec![], vec![]).is_err());
        assert!(Pipeline::checked(&[1], Packed::default(), &KeyAccess::writing(None)).is_err());
    }
}
