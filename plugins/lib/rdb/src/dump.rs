//! A dump is a type's code, the value as a file has it, a version, and the checksum of all that.

use crate::checksum::{self, CRC};
pub use crate::encoding::LAST_SHARED_CODE;
use crate::encoding::{Encoding, Kind, Type, Version};
use crate::input::Input;
use crate::packed::{Entries, Listpack};
use crate::strings::Buffer;
use crate::value::{Buffers, Item, PLAIN_NODE, Progress};

pub const FOOTER_BYTES: usize = 2 + checksum::BYTES;
const DISPUTED_SIZES: [usize; 3] = [(1 << 14) - 1, (1 << 21) - 1, (1 << 28) - 1];
/// A larger listpack is not unpacked, and counts as disputed.
const MAX_UNPACKED_BYTES: usize = 16 << 20;

pub fn version(dump: &[u8]) -> Option<u16> {
    dump.last_chunk::<FOOTER_BYTES>().map(|footer| u16::from_le_bytes([footer[0], footer[1]]))
}

/// Its type's code and its value, without the footer.
pub fn value(dump: &[u8]) -> Option<&[u8]> {
    dump.split_last_chunk::<FOOTER_BYTES>()
        .map(|(value, _)| value)
        .filter(|value| !value.is_empty())
}

fn type_of(dump: &[u8]) -> Option<Type> {
    Type::of(*dump.first()?, Version::of_dump(version(dump)?))
}

/// None for a type that is unknown here.
pub fn kind(dump: &[u8]) -> Option<Kind> {
    type_of(dump).map(|of| of.kind)
}

/// None if it is malformed, or of an unknown type.
pub fn visit(dump: &[u8], visit: &mut impl FnMut(Item)) -> Option<()> {
    let (of, value) = (type_of(dump)?, &value(dump)?[1..]);
    let mut input = Input::of_bytes(value, MAX_UNPACKED_BYTES);
    let (mut progress, mut buffers) = (Progress::Unread, Buffers::default());
    while !progress.is_done() {
        progress.step(of, &mut input, &mut buffers, visit).ok()?;
    }
    (input.offset() == value.len() as u64).then_some(())
}

/// Puts the dump of a string in the place of what `dump` holds. It is not compressed.
pub fn of_string(value: &[u8], version: u16, dump: &mut Vec<u8>) {
    // A length may take more bytes than it needs, and this mark is for four.
    const LENGTH_MARK: u8 = 0x80;
    dump.clear();
    dump.extend([Type::STRING.code, LENGTH_MARK]);
    dump.extend((value.len() as u32).to_be_bytes());
    dump.extend_from_slice(value);
    add_footer(version, dump);
}

pub(crate) fn add_footer(version: u16, dump: &mut Vec<u8>) {
    dump.extend(version.to_le_bytes());
    dump.extend(CRC.checksum(dump).to_le_bytes());
}

pub(crate) fn has_its_checksum(dump: &[u8]) -> bool {
    dump.split_last_chunk().is_some_and(|(content, &sum)| {
        [checksum::DISABLED, CRC.checksum(content)].contains(&u64::from_le_bytes(sum))
    })
}

/// Whether all servers that know the dump's type read it alike. A malformed dump is not portable.
///
/// For three sizes of a listpack's entry, Redis 8.8 and Valkey 9.1 write that size a byte shorter
/// than earlier servers do. RESTORE does not look, and the first read of such an entry aborts the server.
#[inline]
pub fn is_portable(dump: &[u8]) -> bool {
    match dump {
        // The first type with a listpack.
        [15..=255, ..] => check_value(dump).is_some(),
        _ => true,
    }
}

fn check_value(dump: &[u8]) -> Option<()> {
    // A type that is unknown here may have listpacks anywhere.
    let of = type_of(dump)?;
    let input = &mut Input::of_bytes(&value(dump)?[1..], MAX_UNPACKED_BYTES);
    match of.encoding {
        Encoding::Listpack => check_listpack(input),
        Encoding::ListpackWithMoments => input.moment().ok().and_then(|_| check_listpack(input)),
        Encoding::ListpackNodes => {
            (0..input.length().ok()?).try_for_each(|_| match input.length().ok()? {
                PLAIN_NODE => input.skip_string().ok().map(drop),
                _ => check_listpack(input),
            })
        }
        Encoding::Stream(_) => (0..input.length().ok()?)
            .try_for_each(|_| input.skip_string().ok().and_then(|_| check_listpack(input))),
        _ => Some(()),
    }
}

/// None unless it is a listpack without a disputed entry.
fn check_listpack(input: &mut Input) -> Option<()> {
    let (stored, mut buffer) = (input.begin_string().ok()?, Buffer::default());
    if stored.size < DISPUTED_SIZES[0] as u64 {
        return stored.skip(input).ok().map(drop);
    }
    let mut entries = Listpack::open(stored.whole(input, &mut buffer).ok()?)?;
    while !entries.is_at_end() {
        entries.entry().filter(|_| !DISPUTED_SIZES.contains(&entries.last_size))?;
    }
    Some(())
}
