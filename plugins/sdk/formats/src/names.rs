//! How a name in the data finds its column.

use rtunnel_contract::Field;

/// So few columns are quicker to go through than to index.
const FEW: usize = 16;
const VACANT: u32 = u32::MAX;

/// Finds columns by name in a time that does not grow with their number. Its methods must be given
/// the fields that it was made of.
#[derive(Debug, Clone)]
pub struct Index {
    /// A hash table of positions, with linear probing. Names that differ only in letter case have
    /// the same hash. Empty for few columns.
    slots: Vec<u32>,
}

impl Index {
    pub fn of(fields: &[Field]) -> Self {
        if fields.len() <= FEW {
            return Self { slots: Vec::new() };
        }
        let mut slots = vec![VACANT; (2 * fields.len()).next_power_of_two()];
        let mask = slots.len() - 1;
        for (position, field) in fields.iter().enumerate() {
            let mut slot = hash(&field.name) & mask;
            while slots[slot] != VACANT {
                slot = (slot + 1) & mask;
            }
            slots[slot] = position as u32;
        }
        Self { slots }
    }

    /// The first column of that name.
    pub fn exact(&self, fields: &[Field], name: &str) -> Option<usize> {
        self.candidates(fields, name).find(|&position| fields[position].name == name)
    }

    /// The columns of that name in any letter case, in their order.
    pub fn alike(&self, fields: &[Field], name: &str) -> impl Iterator<Item = usize> {
        let is_alike = move |&position: &usize| same_but_for_case(&fields[position].name, name);
        self.candidates(fields, name).filter(is_alike)
    }

    fn candidates(&self, fields: &[Field], name: &str) -> impl Iterator<Item = usize> {
        let size = self.slots.len();
        let (unindexed, first) = if size == 0 { (fields.len(), 0) } else { (0, hash(name)) };
        let probed = (0..size).map(move |step| self.slots[first.wrapping_add(step) & (size - 1)]);
        let indexed = probed.take_while(|&position| position != VACANT);
        (0..unindexed).chain(indexed.map(|position| position as usize))
    }
}

fn hash(name: &str) -> usize {
    let mix = |hash: u64, letter: char| {
        (hash ^ u64::from(letter)).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29)
    };
    let hash = match name.is_ascii() {
        true => name.bytes().map(|byte| byte.to_ascii_lowercase().into()).fold(0, mix),
        false => name.chars().flat_map(char::to_lowercase).fold(0, mix),
    };
    hash as usize
}

/// Whether two names are the same when letter case is set aside.
#[inline]
pub fn same_but_for_case(one: &str, other: &str) -> bool {
    if one.is_ascii() && other.is_ascii() {
        return one.eq_ignore_ascii_case(other);
    }
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}

/// The fault of a column that two names in the data would fill equally well.
#[cold]
pub fn ambiguous(column: &str, one: &str, other: &str) -> rtunnel_contract::Fault {
    rtunnel_contract::fault!(
        "column `{column}`: both {} and {} differ from its name only in letter case; spell the column as one of them",
        crate::quote(one),
        crate::quote(other)
    )
}
