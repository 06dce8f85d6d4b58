//! Chooses how keys are read, by what the server allows and what a sample has shown of their sizes.

use rtunnel_redis_listing::sample::Sample;
use rtunnel_sdk::redis::Facts;

use super::options::TableConfig;
use super::request::{MAX_PAGE_ELEMENTS, MAX_PAGE_KEYS, MOST_FIELDS, Query};
use crate::KeyType;

/// Of each table's strings, at least so many are asked for their sizes.
const SAMPLED_STRINGS: usize = 32;
/// Hashes are read without asking only while all are smaller.
const SMALL_HASH_FIELDS: usize = MOST_FIELDS / 4;

/// How the next keys are to be read.
pub struct Choice {
    pub query: Query,
    pub keys: usize,
    /// The items that each key stands for.
    pub weight: usize,
}

pub struct Strategy {
    pub mget_works: bool,
    pub sizes_work: bool,
    pub hrandfield_works: bool,
    pub sample: Sample,
    /// The most fields that a hash of the table's sample had, of those that are small.
    sampled_fields: usize,
}

impl Strategy {
    pub fn new(facts: &Facts) -> Self {
        Self {
            mget_works: !facts.cluster,
            sizes_work: true,
            // With fields that have expired, a server may give too few of the others.
            hrandfield_works: facts.has_expiring_fields != Some(true),
            sample: Sample::default(),
            sampled_fields: 1,
        }
    }

    /// For a reply of about so many strings or elements.
    pub fn choose(&self, config: &TableConfig, items: usize) -> Choice {
        let is_sampled = self.sizes_work && self.sample.is_due();
        let (query, keys, weight) = match config.key_type {
            KeyType::String if is_sampled => (Query::Sizes, items.max(SAMPLED_STRINGS), 1),
            KeyType::String => (self.string_query(), items, 1),
            _ if !self.sizes_work => (Query::Collections, items, 1),
            KeyType::Hash
                if !is_sampled && self.hrandfield_works && config.takes_fields_by_name() =>
            {
                (Query::SmallHashes, items / self.sampled_fields, self.sampled_fields)
            }
            // A size is soon followed by its elements, so it is given their weight in advance.
            _ => (Query::Sizes, items, MAX_PAGE_ELEMENTS / MAX_PAGE_KEYS),
        };
        Choice { query, keys, weight }
    }

    pub fn string_query(&self) -> Query {
        if self.mget_works { Query::Strings } else { Query::SingleStrings }
    }

    pub fn meet_collection(&mut self, elements: usize) {
        match elements {
            ..SMALL_HASH_FIELDS => self.sampled_fields = self.sampled_fields.max(elements),
            _ => self.sample.meet_large(),
        }
    }

    pub fn begin_table(&mut self, key_type: KeyType, type_before: KeyType) {
        // Each type has its own command for that.
        self.sizes_work |= key_type != type_before;
        self.sampled_fields = 1;
        match key_type {
            KeyType::String => self.sample.extend_to(SAMPLED_STRINGS),
            _ => self.sample.restart(),
        }
    }
}
