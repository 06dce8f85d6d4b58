//! What a writer hands to the committer at a barrier, and keeps as its state.
//!
//! Version 1 is a journal as `redis-output` makes it, which starts with the byte 1. Version 2 is
//! the byte 2 and then, packed, a journal, claims, a byte if it `has_swept`, and the name of each index.

use rtunnel_sdk::{Result, packing};

const VERSION: u8 = 2;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Commit {
    /// The commands of an exactly-once sink. Empty if there are none.
    pub journal: Vec<u8>,
    /// So that it is noticed if two writers, or two runs, fill one place. Empty if there are none.
    pub claims: Vec<u8>,
    /// A streaming job has deleted the keys that its snapshot lacks.
    pub has_swept: bool,
    /// The lists of the keys that are staged to replace others.
    pub indexes: Vec<Vec<u8>>,
}

impl Commit {
    /// None if there is nothing in it.
    pub fn save(self) -> Option<Vec<u8>> {
        if self.claims.is_empty() && !self.has_swept && self.indexes.is_empty() {
            return Some(self.journal).filter(|journal| !journal.is_empty());
        }
        let has_swept = vec![1; self.has_swept.into()];
        let parts = [&self.journal, &self.claims, &has_swept].into_iter().chain(&self.indexes);
        let mut saved = packing::pack(parts.map(Vec::as_slice));
        saved.insert(0, VERSION);
        Some(saved)
    }

    pub fn restore(saved: Vec<u8>) -> Result<Self> {
        let Some(packed) = saved.strip_prefix(&[VERSION]) else {
            return Ok(Self { journal: saved, ..Self::default() });
        };
        let mut parts = packing::unpack(packed)?.into_iter().map(Vec::from);
        let mut next = || parts.next().ok_or_else(packing::malformed);
        let (journal, claims, has_swept) = (next()?, next()?, !next()?.is_empty());
        Ok(Self { journal, claims, has_swept, indexes: parts.collect() })
    }

    /// The indexes of all, each once.
    pub fn all_indexes(commits: &[Self]) -> Vec<Vec<u8>> {
        let mut indexes: Vec<Vec<u8>> =
            commits.iter().flat_map(|commit| commit.indexes.clone()).collect();
        indexes.sort();
        indexes.dedup();
        indexes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_journal_alone_is_saved_as_it_is_and_the_rest_comes_back_beside_it() {
        let journal = Commit { journal: vec![1, 7], ..Commit::default() };
        assert_eq!(journal.clone().save(), Some(vec![1, 7]));
        let full =
            Commit { claims: vec![1, 2], indexes: vec![vec![3], vec![4]], ..journal.clone() };
        for commit in [journal, full, Commit { has_swept: true, ..Commit::default() }] {
            assert_eq!(Commit::restore(commit.clone().save().unwrap()), Ok(commit));
        }
        assert_eq!(Commit::default().save(), None);
        assert!(Commit::restore(vec![VERSION, 1, 9]).is_err());
    }
}
