//! What the jar and a worker say to each other. `Frame.java` is the other side.
//!
//! A frame is a code, a number and some tagged parts, with all lengths in big-endian order. The jar
//! gets one reply for each request, in their order.

use std::io::{self, Read, Write};

/// Jar and binary ship together, so they must agree exactly.
pub const PROTOCOL: i64 = 4;

/// A request's code. Its number is a checkpoint's or a reader's.
pub mod request {
    pub const OPEN: u8 = 1;
    /// Look over the input, read, or do what a timer calls for.
    pub const WORK: u8 = 2;
    pub const BEGIN: u8 = 3;
    pub const NEXT_SPLIT: u8 = 4;
    /// Splits or records for the worker to take.
    pub const TAKE: u8 = 5;
    /// There are no more splits or records.
    pub const END: u8 = 6;
    /// A barrier is about to be passed on.
    pub const BARRIER: u8 = 7;
    pub const SNAPSHOT: u8 = 8;
    pub const COMPLETE: u8 = 9;
}

/// A reply's code. Its number is the milliseconds until the next `WORK`, or -1 for never; from a
/// driver or a chain, it is a reader's.
pub mod reply {
    pub const OK: u8 = 0;
    /// The survey, the splits or the rows have come to their end.
    pub const DONE: u8 = 1;
    /// A reader wants one, or an enumerator has none yet.
    pub const NEEDS_SPLIT: u8 = 2;
    pub const FAILED: u8 = 3;
    /// A restart may help.
    pub const FAILED_FOR_NOW: u8 = 4;
}

pub mod tag {
    pub const BUNDLE: u8 = 1;
    /// JSON, as for the worker's `TaskInfo` or the job's result.
    pub const JSON: u8 = 2;
    pub const TEXT: u8 = 3;
    pub const RECORD: u8 = 4;
    /// A split, or a worker's saved state.
    pub const STATE: u8 = 5;
    /// The name of a checkpoint file, which the state before it needs.
    pub const KEPT: u8 = 6;
    pub const PRINTED: u8 = 7;
    /// A metric's name, a space, and what to add to it.
    pub const METRIC: u8 = 8;
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Frame {
    pub code: u8,
    pub number: i64,
    pub parts: Vec<(u8, Vec<u8>)>,
}

impl Frame {
    pub fn add(&mut self, tag: u8, bytes: impl Into<Vec<u8>>) {
        self.parts.push((tag, bytes.into()));
    }

    pub fn all(&self, wanted: u8) -> impl Iterator<Item = &[u8]> {
        self.parts.iter().filter(move |(tag, _)| *tag == wanted).map(|(_, bytes)| &bytes[..])
    }

    /// Empty if there is none.
    pub fn first(&self, tag: u8) -> &[u8] {
        self.all(tag).next().unwrap_or_default()
    }

    pub fn read(input: &mut impl Read) -> io::Result<Self> {
        fn array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
            let mut bytes = [0; N];
            input.read_exact(&mut bytes).map(|()| bytes)
        }
        let ([code], number) = (array(input)?, i64::from_be_bytes(array(input)?));
        let mut frame = Self { code, number, parts: Vec::new() };
        for _ in 0..u32::from_be_bytes(array(input)?) {
            let ([tag], length) = (array(input)?, u32::from_be_bytes(array(input)?));
            let mut bytes = vec![0; length as usize];
            input.read_exact(&mut bytes)?;
            frame.add(tag, bytes);
        }
        Ok(frame)
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let length =
            |length: usize| i32::try_from(length).map(i32::to_be_bytes).map_err(io::Error::other);
        out.write_all(&[self.code])?;
        out.write_all(&self.number.to_be_bytes())?;
        out.write_all(&length(self.parts.len())?)?;
        for (tag, bytes) in &self.parts {
            out.write_all(&[*tag])?;
            out.write_all(&length(bytes.len())?)?;
            out.write_all(bytes)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_frame_comes_back_whole_or_not_at_all(code: u8, number: i64, parts: Vec<(u8, Vec<u8>)>, cut: prop::sample::Index) {
            let (frame, mut bytes) = (Frame { code, number, parts }, Vec::new());
            frame.write(&mut bytes).unwrap();
            prop_assert_eq!(Frame::read(&mut &bytes[..]).unwrap(), frame);
            prop_assert!(Frame::read(&mut &bytes[..cut.index(bytes.len())]).is_err());
        }
    }
}
