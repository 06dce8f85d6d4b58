//! Many patterns, of which a key is tried only against those that start as it does.

use std::ops::Deref;

use rtunnel_formats::keys::glob::Glob;

#[derive(Debug, Clone, PartialEq)]
pub struct GlobSet {
    globs: Vec<Glob>,
    /// A trie of the patterns' literal prefixes, with its root first.
    nodes: Vec<Node>,
}

#[derive(Debug, Clone, Default, PartialEq)]
struct Node {
    /// The positions of the patterns whose prefix ends here.
    globs: Vec<usize>,
    children: Vec<(u8, usize)>,
}

impl Node {
    fn child(&self, byte: u8) -> Option<usize> {
        self.children.iter().find(|(own, _)| *own == byte).map(|&(_, node)| node)
    }
}

impl GlobSet {
    pub fn new(patterns: &[String]) -> Self {
        let globs: Vec<Glob> = patterns.iter().map(|pattern| Glob::new(pattern)).collect();
        let mut nodes = vec![Node::default()];
        for (position, glob) in globs.iter().enumerate() {
            let mut at = 0;
            for &byte in glob.prefix() {
                at = nodes[at].child(byte).unwrap_or_else(|| {
                    let new = nodes.len();
                    nodes[at].children.push((byte, new));
                    nodes.push(Node::default());
                    new
                });
            }
            nodes[at].globs.push(position);
        }
        Self { globs, nodes }
    }

    /// The positions of the patterns that match, in no particular order.
    pub fn matching(&self, key: &[u8]) -> impl Iterator<Item = usize> {
        let mut bytes = key.iter();
        let path = std::iter::successors(self.nodes.first(), move |node| {
            Some(&self.nodes[node.child(*bytes.next()?)?])
        });
        let candidates = path.flat_map(|node| &node.globs).copied();
        candidates.filter(|&position| self.globs[position].matches(key))
    }

    #[inline]
    pub fn matches(&self, key: &[u8]) -> bool {
        match &self.globs[..] {
            [] => false,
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
    use std::collections::BTreeSet;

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
