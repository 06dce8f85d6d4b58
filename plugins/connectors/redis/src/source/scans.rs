//! Starts the scans for a source's tables. Tables that ask the server for the same type share one,
//! since a scan takes as long whatever it matches.

use std::collections::BTreeMap;
use std::rc::Rc;

use rtunnel_sdk::Result;
use rtunnel_sdk::limits::MAX_PATTERN_BYTES;
use rtunnel_sdk::redis::{Connection, Listing};

use super::options::TableConfig;
use crate::KeyType;

/// One table's part in a scan.
pub struct Scan {
    listing: Rc<Listing>,
    section: usize,
}

impl Scan {
    /// Waits a short while. Gives the table's keys and their number, once the scan has ended.
    pub fn poll(&self) -> Result<Option<(Listing, u64)>> {
        if self.listing.poll()?.is_none() {
            return Ok(None);
        }
        let keys = self.listing.section(self.section)?;
        keys.finish().map(|count| Some((keys, count)))
    }
}

#[derive(Default)]
pub struct Scans {
    /// For the tables whose turn has not come, by position and whether it is of any type.
    started: BTreeMap<(usize, bool), Scan>,
}

impl Scans {
    /// Tables are asked for in their order. With `any_type`, the keys of other types are listed too.
    pub fn of(
        &mut self,
        table: usize,
        any_type: bool,
        tables: &[TableConfig],
        connection: &Connection,
    ) -> Result<Scan> {
        while self.started.first_key_value().is_some_and(|(&(first, _), _)| first < table) {
            self.started.pop_first();
        }
        if let Some(scan) = self.started.remove(&(table, any_type)) {
            return Ok(scan);
        }
        // MGET's nil filters strings for nothing, where TYPE costs the server 15% more.
        let filter = |config: &TableConfig| {
            let is_filtered = config.key_type != KeyType::String && !any_type;
            (is_filtered.then(|| config.key_type.name()), config.batch_size)
        };
        let (key_type, count) = filter(&tables[table]);
        let mut bytes = 0;
        let sharing: Vec<usize> = (table..tables.len())
            .filter(|&other| filter(&tables[other]) == (key_type, count))
            .take_while(|&other| {
                bytes += tables[other].pattern.len().max(1);
                other == table || bytes <= MAX_PATTERN_BYTES
            })
            .collect();
        let patterns: Vec<String> =
            sharing.iter().map(|&each| tables[each].pattern.clone()).collect();
        let listing = Rc::new(match &patterns[..] {
            [only] => connection.scan_keys(only.as_bytes(), key_type, count)?,
            _ => connection.scan_patterns(&patterns, key_type, count)?,
        });
        for (section, &other) in sharing.iter().enumerate().skip(1) {
            self.started.insert((other, any_type), Scan { listing: listing.clone(), section });
        }
        Ok(Scan { listing, section: 0 })
    }
}
