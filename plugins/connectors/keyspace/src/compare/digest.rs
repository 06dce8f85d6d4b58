//! Compares two dumps. Equal values have different ones if the servers encode them differently, or
//! keep a set or hash in another order.

use rtunnel_rdb::{Item, Kind, dump};
use xxhash_rust::xxh3::xxh3_128_with_seed;

/// None if that cannot be told from them.
pub fn are_equal(one: &[u8], other: &[u8]) -> Option<bool> {
    if dump::value(one)? == dump::value(other)? {
        Some(true)
    } else {
        Some(digest(one)? == digest(other)?)
    }
}

/// The sum of the elements' hashes. Where order matters, an element includes its position.
fn digest(dump: &[u8]) -> Option<(Kind, u128)> {
    let kind = dump::kind(dump).filter(|kind| !kind.is_opaque() && *kind != Kind::Stream)?;
    let (mut sum, mut position) = (0_u128, 0_u64);
    dump::visit(dump, &mut |item| {
        let hash = match item {
            Item::Element(member) if kind == Kind::Set => hash(&[member]),
            Item::Element(bytes) | Item::Bytes { bytes, .. } => {
                hash(&[bytes, &position.to_le_bytes()])
            }
            Item::Member { name, score } => hash(&[name, &score.to_le_bytes()]),
            Item::Field { name, value, expire_at: None } => hash(&[name, value]),
            Item::Field { name, value, expire_at: Some(at) } => {
                hash(&[name, value, &at.to_le_bytes()])
            }
            _ => unreachable!("only a stream has other items"),
        };
        (sum, position) = (sum.wrapping_add(hash), position + 1);
    })?;
    Some((kind, sum))
}

fn hash(words: &[&[u8]]) -> u128 {
    words.iter().fold(0, chain)
}

/// Adds a word to the hash of those before it.
pub fn chain(hash: u128, word: &&[u8]) -> u128 {
    xxh3_128_with_seed(word, hash as u64) ^ hash.rotate_left(17)
}

#[cfg(test)]
mod tests {
    use rtunnel_testing::prelude::*;

    use super::*;

    const LIST: u8 = 1;
    const SET: u8 = 2;

    /// In the oldest encoding, which is a count and then each element behind its length.
    fn dump_of(code: u8, elements: &[Vec<u8>]) -> Vec<u8> {
        let mut dump = vec![code, elements.len() as u8];
        elements
            .iter()
            .for_each(|element| dump.extend([&[element.len() as u8], &element[..]].concat()));
        [dump, vec![0; dump::FOOTER_BYTES]].concat()
    }

    properties! {
        #[test]
        fn order_counts_in_a_list_and_not_in_a_set(
            elements in prop::collection::btree_set(prop::collection::vec(any::<u8>(), 0..9), 2..9),
        ) {
            let elements = Vec::from_iter(elements);
            let reversed: Vec<_> = elements.iter().rev().cloned().collect();
            let set = dump_of(SET, &elements);
            prop_assert_eq!(are_equal(&set, &dump_of(SET, &reversed)), Some(true));
            prop_assert_eq!(are_equal(&set, &dump_of(SET, &reversed[1..])), Some(false));
            prop_assert_eq!(are_equal(&set, &dump_of(LIST, &elements)), Some(false));
            prop_assert_eq!(are_equal(&dump_of(LIST, &elements), &dump_of(LIST, &reversed)), Some(false));
        }

        #[test]
        fn a_string_comes_back_from_its_dump(value in prop::collection::vec(any::<u8>(), 0..300)) {
            let (mut made, mut found) = (Vec::new(), Vec::<u8>::new());
            dump::of_string(&value, 9, &mut made);
            dump::visit(&made, &mut |item| if let Item::Bytes { bytes, .. } = item { found.extend(bytes) }).unwrap();
            prop_assert_eq!(found, value);
        }

        #[test]
        fn no_bytes_make_it_panic(code in 0..30_u8, bytes: Vec<u8>) {
            let damaged = [&[code], &bytes[..], &[9; dump::FOOTER_BYTES]].concat();
            prop_assert_ne!(are_equal(&damaged, &dump_of(SET, &[b"unlikely".into()])), Some(true));
        }
    }
}
