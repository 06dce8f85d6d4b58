//! Many patterns, of which a key is tried only against those that start as it does.

use std::collections::{BTreeSet, HashMap};
use std::ops::Deref;

use rtunnel_formats::keys::glob::Glob;

/// So few are quicker to try one by one.
const FEW: usize = 8;

#[derive(Debug, Clone, PartialEq)]
pub struct GlobSet {
    globs: Vec<Glob>,
    /// Positions in `globs`. Empty if those are few.
    by_prefix: HashMap<Vec<u8>, Vec<usize>>,
    prefix_lengths: Vec<usize>,
}

impl GlobSet {
    pub fn new(patterns: &[String]) -> Self {
        let globs: Vec<Glob> = patterns.iter().map(|pattern| Glob::new(pattern)).collect();
        let mut by_prefix = HashMap::<_, Vec<_>>::new();
        for (position, glob) in globs.iter().enumerate().filter(|_| globs.len() > FEW) {
            by_prefix.entry(glob.prefix().to_vec()).or_default().push(position);
        }
        let lengths: BTreeSet<usize> = by_prefix.keys().map(Vec::len).collect();
        Self { globs, by_prefix, prefix_lengths: lengths.into_iter().collect() }
    }

    /// The positions of the patterns that match, in no particular order.
    pub fn matching(&self, key: &[u8]) -> impl Iterator<Item = usize> {
        let unindexed = 0..if self.by_prefix.is_empty() { self.globs.len() } else { 0 };
        let prefixes = self.prefix_lengths.iter().map_while(|&length| key.get(..length));
        let indexed = prefixes.filter_map(|prefix| self.by_prefix.get(prefix)).flatten().copied();
        unindexed.chain(indexed).filter(|&position| self.globs[position].matches(key))
    }

    #[inline]
    pub fn matches(&self, key: &[u8]) -> bool {
        match &self.globs[..] {
            [only] => only.matches(key),
            _ => self.matching(key).next().is_some(),
        }
    }

    /// One pattern that matches at least what these do.
    pub fn cover(&self) -> Vec<u8> {
        let prefixes = self.globs.iter().map(Glob::prefix);
        let common = prefixes.reduce(|common, prefix| {
            &common[..common.iter().zip(prefix).take_while(|(one, other)| one == other).count()]
        });
        let mut pattern = Vec::new();
        for &byte in common.unwrap_or_default() {
            pattern.extend(b"*?[\\".contains(&byte).then_some(b'\\'));
            pattern.push(byte);
        }
        pattern.push(b'*');
        pattern
    }
}

impl Deref for GlobSet {
    type Target = [Glob];

    fn deref(&self) -> &[Glob] {
        &self.globs
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn it_finds_what_trying_each_does(
            patterns in prop::collection::vec(r"(\\\*)?[ab]{0,2}[ab*?]{0,3}", 1..20),
            key in r"\*?[ab]{0,4}",
        ) {
            let (set, key) = (GlobSet::new(&patterns), key.as_bytes());
            let expected: BTreeSet<usize> = (0..set.len()).filter(|&at| set[at].matches(key)).collect();
            prop_assert_eq!(set.matching(key).count(), expected.len());
            prop_assert_eq!(set.matches(key), !expected.is_empty());
            let cover = Glob::new(str::from_utf8(&set.cover()).unwrap());
            prop_assert!(expected.is_empty() || cover.matches(key));
            prop_assert_eq!(set.matching(key).collect::<BTreeSet<_>>(), expected);
        }
    }
}
