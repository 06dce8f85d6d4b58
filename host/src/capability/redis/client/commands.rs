//! Commands in flat buffers, on their way to a server.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use rtunnel_formats::quote;

use super::resp;
use crate::capability::redis::commit::expiry;
use crate::capability::redis::policy::{Effect, Keys, Spec, table};

/// The most words in a command that the host puts together. ElastiCache Serverless takes no more.
pub const MAX_ARGUMENTS: usize = 3999;
/// An argument of this size is not copied to be sent.
const SHARED_BYTES: usize = 1 << 20;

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

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.get(index))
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
    /// Finds a plugin's commands in the table. The error says what it tried.
    pub fn parse(counts: &[u32], arguments: Packed) -> Result<Self, String> {
        if counts.iter().map(|&count| count as usize).sum::<usize>() != arguments.len()
            || counts.contains(&0)
        {
            return Err("it sent Redis commands whose counts do not fit their arguments".into());
        }
        let (mut commands, mut start) = (Vec::with_capacity(counts.len()), 0);
        for &count in counts {
            let name = arguments.get(start);
            let spec = table::find(name).ok_or_else(|| {
                format!("it sent the Redis command {}, which plugins may not use", quote(name))
            })?;
            commands.push((spec, start..start + count as usize));
            start += count as usize;
        }
        Ok(Self { arguments, commands })
    }

    /// One command of the host's own.
    pub fn of(spec: &'static Spec, arguments: &[&[u8]]) -> Self {
        let mut pipeline = Self::default();
        pipeline.push(spec, arguments);
        pipeline
    }

    /// Adds a command of the host's own.
    pub fn push(&mut self, spec: &'static Spec, arguments: &[&[u8]]) {
        let start = self.arguments.len();
        self.arguments.push(spec.name.as_bytes());
        arguments.iter().for_each(|argument| self.arguments.push(argument));
        self.commands.push((spec, start..self.arguments.len()));
    }

    pub fn push_command(&mut self, command: Command) {
        self.push(command.spec, &[]);
        command.words().skip(1).for_each(|word| self.push_argument(word));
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

/// Commands as they go to a server, in pieces.
pub struct Encoded {
    pieces: Vec<Bytes>,
    pub last: Vec<u8>,
}

/// An argument, by its position, that is sent from where it is.
struct Shared(Arc<Pipeline>, usize);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        self.0.arguments.get(self.1)
    }
}

impl Encoded {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { pieces: Vec::new(), last: Vec::with_capacity(bytes.min(2 * SHARED_BYTES)) }
    }

    pub fn push(&mut self, pipeline: &Arc<Pipeline>, index: usize) {
        let command = pipeline.get(index);
        if command.byte_size() < SHARED_BYTES || command.is_transaction() {
            return command.encode(&mut self.last);
        }
        resp::encode_header(b'*', command.len, &mut self.last);
        for (position, word) in (command.start..).zip(command.words()) {
            resp::encode_header(b'$', word.len(), &mut self.last);
            if word.len() < SHARED_BYTES {
                self.last.extend_from_slice(word);
            } else {
                self.pieces.push(std::mem::take(&mut self.last).into());
                self.pieces.push(Bytes::from_owner(Shared(pipeline.clone(), position)));
            }
            self.last.extend_from_slice(b"\r\n");
        }
    }

    pub fn finish(mut self) -> Vec<Bytes> {
        self.pieces.push(self.last.into());
        self.pieces
    }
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

    /// An argument that the host has written as a number.
    pub fn number(self, index: usize) -> usize {
        self.argument(index)
            .and_then(|digits| str::from_utf8(digits).ok()?.parse().ok())
            .unwrap_or(0)
    }

    pub fn byte_size(self) -> usize {
        (self.arguments.offsets[self.start + self.len] - self.arguments.offsets[self.start])
            as usize
    }

    pub fn keys(self) -> impl Iterator<Item = &'a [u8]> {
        let (positions, step) = match self.spec.keys {
            Keys::None => (0..0, 1),
            Keys::At(position) => (position..self.len.min(position + 1), 1),
            Keys::All => (1..self.len, 1),
            Keys::Alternate => (1..self.len, 2),
            Keys::Counted => (3..3 + self.number(2), 1),
        };
        positions.step_by(step).map(move |index| self.arguments.get(self.start + index))
    }

    pub fn writes(self) -> bool {
        matches!(self.spec.effect, Effect::Overwrite | Effect::Accumulate)
    }

    /// Whether it changes what the server holds.
    pub fn stores(self) -> bool {
        self.writes() && self.spec.name != "PUBLISH"
    }

    /// For a command that accumulates: the name of the write that it makes, and how many rows that is.
    pub fn rows(self) -> (&'static str, usize) {
        match self.spec.name {
            _ if matches!(self.spec.keys, Keys::Counted) => expiry::writes_in(self),
            name if name.ends_with("PUSH") => (name, self.len.saturating_sub(2)),
            name => (name, 1),
        }
    }

    pub fn is_transaction(self) -> bool {
        matches!(self.spec.keys, Keys::Counted) && self.spec.name == "MULTI"
    }

    /// The name and the arguments.
    pub fn words(self) -> impl ExactSizeIterator<Item = &'a [u8]> {
        (self.start..self.start + self.len).map(move |index| self.arguments.get(index))
    }

    pub fn encode(self, out: &mut Vec<u8>) {
        if self.is_transaction() {
            return expiry::encode_transaction(self, out);
        }
        resp::encode(self.words(), out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_arguments_are_sent_as_small_ones_are() {
        let (large, mut pipeline) = (vec![7; SHARED_BYTES], Pipeline::default());
        pipeline.push(table::known("MSET"), &[b"a", &large, b"", &large]);
        pipeline.push(table::known("DEL"), &[b"a"]);
        let (pipeline, mut encoded, mut plain) =
            (Arc::new(pipeline), Encoded::with_capacity(0), Vec::new());
        (0..2).for_each(|index| encoded.push(&pipeline, index));
        pipeline.iter().for_each(|command| command.encode(&mut plain));
        let pieces = encoded.finish();
        assert_eq!(pieces.len(), 5);
        assert!(pieces.concat() == plain);
    }

    #[test]
    fn malformed_pipelines_are_refused() {
        assert!(Packed::checked(vec![0, 5], vec![0; 4]).is_err());
        assert!(Packed::checked(vec![0, 3, 1, 4], vec![0; 4]).is_err());
        assert!(Packed::checked(vec![], vec![]).is_err());
        assert!(Pipeline::parse(&[1], Packed::default()).is_err());
    }
}
