//! A scan's entries in the order found, without repeats, in bounded memory.
//!
//! SCAN may repeat an entry at any distance, and reading keys in any order but SCAN's own costs the
//! server a quarter more. So entries stay where they are, and the repeats that `dedup` finds are
//! struck out in place.
//!
//! Checkpoints keep a spool as a file, as part of the state folder's format, so its layout never changes.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use super::dedup::Dedup;
use crate::capability::redis::client::Packed;

/// A flag for a repeat, then the lengths of the name and of the value.
pub const HEADER_BYTES: usize = 9;
/// A spool this small needs no file.
const BUFFER_BYTES: usize = 64 << 10;
const PAGE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Spool {
    with_values: bool,
    file: Option<File>,
    /// The bytes in the file; the buffer continues from there.
    flushed: u64,
    buffer: Vec<u8>,
    dedup: Dedup,
    entries: u64,
}

/// A stretch of a spool.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Section {
    pub start: u64,
    pub end: u64,
    pub entries: u64,
}

impl Spool {
    /// A finished one, whose entries are `whole`.
    pub fn of_file(file: File, whole: Section, with_values: bool) -> Self {
        Self {
            file: Some(file),
            flushed: whole.end,
            entries: whole.entries,
            ..Self::new(with_values)
        }
    }

    pub fn whole(&self) -> Section {
        Section { start: 0, end: self.end(), entries: self.entries }
    }

    pub fn new(with_values: bool) -> Self {
        Self { with_values, ..Self::default() }
    }

    pub fn len(&self) -> u64 {
        self.entries
    }

    /// The position of the next entry.
    pub fn end(&self) -> u64 {
        self.flushed + self.buffer.len() as u64
    }

    pub fn push(&mut self, name: &[u8], value: &[u8]) -> io::Result<()> {
        self.dedup.push(xxhash_rust::xxh3::xxh3_64(name), self.end())?;
        self.append(name, value)
    }

    /// For an entry that is known to be no repeat.
    #[inline]
    pub fn append(&mut self, name: &[u8], value: &[u8]) -> io::Result<()> {
        self.entries += 1;
        encode(name, value, &mut self.buffer);
        if self.buffer.len() >= BUFFER_BYTES {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile()?),
            };
            file.write_all(&self.buffer)?;
            self.flushed += self.buffer.len() as u64;
            self.buffer.clear();
            self.buffer.shrink_to(2 * BUFFER_BYTES);
        }
        Ok(())
    }

    /// Strikes out every entry whose name came before.
    pub fn finish(&mut self) -> io::Result<()> {
        std::mem::take(&mut self.dedup).visit_alike(|position, earlier| {
            let repeats = self.repeats(position, earlier)?;
            if repeats {
                self.strike_out(position)?;
            }
            Ok(repeats)
        })
    }

    fn repeats(&self, position: u64, earlier: &[u64]) -> io::Result<bool> {
        let name = |position: u64| {
            let (length, _) = lengths(&self.bytes(position, HEADER_BYTES)?);
            self.bytes(position + HEADER_BYTES as u64, length)
        };
        for &other in earlier {
            if name(other)? == name(position)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn strike_out(&mut self, position: u64) -> io::Result<()> {
        self.entries -= 1;
        match (position.checked_sub(self.flushed), &self.file) {
            (None, Some(file)) => file.write_all_at(&[1], position)?,
            (offset, _) => self.buffer[offset.unwrap_or_default() as usize] = 1,
        }
        Ok(())
    }

    /// Up to `length` bytes from a position.
    fn bytes(&self, position: u64, length: usize) -> io::Result<Vec<u8>> {
        let in_file = self.flushed.saturating_sub(position).min(length as u64) as usize;
        let mut bytes = vec![0; in_file];
        if let Some(file) = self.file.as_ref().filter(|_| in_file > 0) {
            file.read_exact_at(&mut bytes, position)?;
        }
        let buffered =
            self.buffer.get(position.saturating_sub(self.flushed) as usize..).unwrap_or_default();
        bytes.extend_from_slice(&buffered[..buffered.len().min(length - in_file)]);
        Ok(bytes)
    }

    /// Writes a finished spool: its entries, their number, and whether they have values.
    pub fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        for position in (0..self.end()).step_by(PAGE_BYTES) {
            out.write_all(&self.bytes(position, PAGE_BYTES)?)?;
        }
        out.write_all(&self.entries.to_le_bytes())?;
        out.write_all(&[self.with_values.into()])
    }

    /// Reads in place what [`save`](Self::save) wrote.
    pub fn load(file: File) -> io::Result<Self> {
        let mut trailer = [0; 9];
        let flushed = file.metadata()?.len().saturating_sub(trailer.len() as u64);
        file.read_exact_at(&mut trailer, flushed)?;
        let [entries @ .., with_values] = trailer;
        let whole = Section { start: 0, end: flushed, entries: u64::from_le_bytes(entries) };
        Ok(Self::of_file(file, whole, with_values == 1))
    }

    /// Up to `max` entries from a position, and the position after them.
    pub fn read(&self, position: u64, max: usize) -> io::Result<(Packed, u64)> {
        self.read_section(self.whole(), position, max)
    }

    /// Positions count from the section's start.
    pub fn read_section(
        &self,
        Section { start, end, .. }: Section,
        position: u64,
        max: usize,
    ) -> io::Result<(Packed, u64)> {
        let (mut page, mut count) = (Packed::default(), 0);
        let (mut position, mut window, mut at) = (position.saturating_add(start), Vec::new(), 0);
        while count < max && position < end {
            let (name, value) = window.get(at..at + HEADER_BYTES).map_or((0, 0), lengths);
            let needed = HEADER_BYTES + name + value;
            if needed as u64 > end - position {
                return Err(io::Error::other("that position is not the start of an entry"));
            }
            if count > 0 && page.data.len() + needed > PAGE_BYTES {
                break;
            }
            let Some(entry) = window.get(at..at + needed) else {
                let ahead = BUFFER_BYTES.min(64 * max).min((end - position) as usize);
                (window, at) = (self.bytes(position, needed.max(ahead))?, 0);
                continue;
            };
            if entry[0] == 0 {
                let (name, value) = entry[HEADER_BYTES..].split_at(name);
                page.push(name);
                if self.with_values {
                    page.push(value);
                }
                count += 1;
            }
            (at, position) = (at + needed, position + needed as u64);
        }
        Ok((page, position - start))
    }
}

#[inline]
pub fn encode(name: &[u8], value: &[u8], out: &mut Vec<u8>) {
    let lengths = [name, value].map(|part| (part.len() as u32).to_le_bytes());
    [&[0], lengths.as_flattened(), name, value].iter().for_each(|part| out.extend_from_slice(part));
}

fn lengths(entry: &[u8]) -> (usize, usize) {
    let (lengths, _) = entry[1..HEADER_BYTES].as_chunks();
    (u32::from_le_bytes(lengths[0]) as usize, u32::from_le_bytes(lengths[1]) as usize)
}

#[cfg(test)]
mod tests {
    use indexmap::IndexMap;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn keeps_the_first_of_each_name_in_order(
            entries in prop::collection::vec(("[a-d]{0,3}", prop_oneof![9 => 0..9_usize, 1 => Just(40_000)]), 0..80),
            page in 1..30_usize,
        ) {
            let (mut spool, mut expected) = (Spool::new(true), IndexMap::new());
            for (name, size) in &entries {
                spool.push(name.as_bytes(), &vec![7; *size]).unwrap();
                expected.entry(name.as_bytes().to_vec()).or_insert(vec![7; *size]);
            }
            spool.finish().unwrap();
            let (mut found, mut position) = (Vec::new(), 0);
            while let Some((items, next)) = Some(spool.read(position, page).unwrap()).filter(|(items, _)| items.len() > 0) {
                found.extend((0..items.len()).step_by(2).map(|at| (items.get(at).to_vec(), items.get(at + 1).to_vec())));
                position = next;
            }
            prop_assert_eq!(spool.len(), expected.len() as u64);
            prop_assert_eq!(found, expected.into_iter().collect::<Vec<_>>());
        }

        #[test]
        fn any_position_gives_bounded_output_or_an_error(position in 0..60_u64) {
            let mut spool = Spool::new(false);
            (0..3).for_each(|_| spool.push(&[0xFF; 6], &[]).unwrap());
            prop_assert!(spool.read(position, 10).map_or(true, |(page, _)| page.data.len() <= 45));
        }
    }
}
