//! Lists every table's keys before the job writes anything, and shares them out.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use rtunnel_sdk::formats::quote;
use rtunnel_sdk::redis::{Connection, Listing, Pipeline, Replies, Reply, Strings};
use rtunnel_sdk::{Assignment, Enumerator, Result, Tolerance, fault, report};

use super::options::TableConfig;
use super::scans::{Scan, Scans};
use super::streams::shared_stream;
use super::{KEYS_SCANNED, KEYS_SKIPPED};
use crate::KeyType;
use rtunnel_redis_listing::listed::{Cursor, Listed};
use rtunnel_redis_listing::split::MAX_SPLIT_KEYS;

pub struct KeyEnumerator {
    connection: Connection,
    tables: Vec<TableConfig>,
    readers: u64,
    scans: Scans,
    surveying: Option<Survey>,
    listed: Listed,
    /// After a resume, the search for one listed key that still exists.
    recheck: Option<Cursor>,
    /// The tables are streams that one consumer group reads.
    is_group: bool,
}

/// The table that is being looked over. It is listed, and then searched for one key of the right
/// type, so that a job that finds nothing can say what is there instead.
struct Survey {
    table: usize,
    phase: Phase,
}

enum Phase {
    /// With `for_diagnosis`, this is a second listing of any type, after the first was empty.
    Listing { for_diagnosis: bool, scan: Scan },
    Searching {
        for_diagnosis: bool,
        listing: Listing,
        keys: u64,
        position: u64,
        other_types: BTreeMap<String, usize>,
    },
}

impl KeyEnumerator {
    pub fn open(
        tables: Vec<TableConfig>,
        readers: usize,
        is_group: bool,
        state: Option<&[u8]>,
    ) -> Result<Self> {
        let (listed, surveyed) = match state {
            Some(state) => Listed::restore(state, tables.len())?,
            None => Default::default(),
        };
        let mut enumerator = Self {
            connection: Connection::open()?,
            tables,
            readers: readers as u64,
            scans: Scans::default(),
            surveying: None,
            recheck: (listed.keys() > 0).then(Cursor::default),
            listed,
            is_group,
        };
        enumerator.surveying = enumerator.list(surveyed, false)?;
        Ok(enumerator)
    }

    /// None past the last table.
    fn list(&mut self, table: usize, for_diagnosis: bool) -> Result<Option<Survey>> {
        if table >= self.tables.len() {
            self.scans = Scans::default();
            return Ok(None);
        }
        let scan = self.scans.of(table, for_diagnosis, &self.tables, &self.connection)?;
        Ok(Some(Survey { table, phase: Phase::Listing { for_diagnosis, scan } }))
    }

    /// Takes one step, and gives what is left to do.
    fn advance(&mut self, mut survey: Survey) -> Result<Option<Survey>> {
        let (table, config) = (survey.table, &self.tables[survey.table]);
        match &mut survey.phase {
            &mut Phase::Listing { for_diagnosis, ref scan } => {
                let Some((listing, keys)) = scan.poll()? else { return Ok(Some(survey)) };
                if !for_diagnosis {
                    report::info(&format!(
                        "listed {keys} keys matching {}",
                        quote(&config.pattern)
                    ));
                    report::count(table, KEYS_SCANNED, keys as usize);
                    report::count(table, KEYS_SKIPPED, 0);
                    report::work(table, keys);
                    if keys == 0 && config.key_type != KeyType::String {
                        return self.list(table, true);
                    }
                }
                survey.phase = Phase::Searching {
                    for_diagnosis,
                    listing,
                    keys,
                    position: 0,
                    other_types: BTreeMap::new(),
                };
                Ok(Some(survey))
            }
            Phase::Searching { listing, position, other_types, .. } => {
                if self.search(config, listing, position, other_types)? {
                    return Ok(Some(survey));
                }
                if let Phase::Searching { for_diagnosis: false, listing, keys, .. } = survey.phase {
                    self.listed.add(table, listing, keys);
                }
                self.list(table + 1, false)
            }
        }
    }

    /// Looks at one page, and at the end says that nothing was found. Whether the search must go on.
    fn search(
        &self,
        config: &TableConfig,
        listing: &Listing,
        position: &mut u64,
        other_types: &mut BTreeMap<String, usize>,
    ) -> Result<bool> {
        let keys =
            listing.read(position, if *position == 0 { 1 } else { MAX_SPLIT_KEYS as u32 })?;
        if keys.is_empty() {
            report_nothing(config, self.connection.facts(), other_types.iter())?;
            return Ok(false);
        }
        for reply in self.types_of(&keys)?.iter() {
            match reply {
                Reply::String(b"none") => {}
                Reply::String(name) if name != config.key_type.name().as_bytes() => {
                    *other_types.entry(String::from_utf8_lossy(name).into()).or_default() += 1
                }
                // One of the right type, or a user who may not ask.
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    fn types_of(&self, keys: &Strings) -> Result<Replies> {
        let mut pipeline = Pipeline::default();
        keys.iter().for_each(|key| _ = pipeline.command("TYPE").arg(key));
        self.connection.run(&pipeline)
    }

    /// Planning sees only equal patterns. Whether different ones overlap depends on the keys.
    fn refuse_shared_streams(&self) -> Result<()> {
        let (mut cursor, mut seen) = (Cursor::default(), BTreeSet::new());
        while let Some(keys) = self.listed.next_page(&mut cursor)? {
            if let Some(key) = keys.iter().find(|key| !seen.insert(key.to_vec())) {
                return Err(shared_stream(&String::from_utf8_lossy(key)));
            }
        }
        Ok(())
    }

    /// Vanished keys are skipped, so a server that came back empty while the job was down would
    /// let it end well. Looks at one page, and gives what is left to do.
    fn recheck(&self, mut cursor: Cursor) -> Result<Option<Cursor>> {
        if let Some(keys) = self.listed.next_page(&mut cursor)? {
            let all_gone = self.types_of(&keys)?.iter().all(|name| name == Reply::String(b"none"));
            return Ok(all_gone.then_some(cursor));
        }
        let loss = fault!(
            "none of the {} keys that the job listed before it stopped is in {} any more, so those that it had not read are lost to it; restore the data and run the job again, or start afresh with an empty state folder",
            self.listed.keys(),
            self.connection.facts()
        );
        // With all keys handed out, they may well have been read, and the job should be able to end.
        if self.listed.has_splits_left()? { Err(loss) } else { report::warn(loss).map(|()| None) }
    }
}

/// For a table without keys. `other_types` counts those that its pattern does match.
pub fn report_nothing(
    config: &TableConfig,
    place: impl Display,
    other_types: impl Iterator<Item = (impl Display, impl Display)>,
) -> Result<()> {
    let others: Vec<String> =
        other_types.map(|(name, count)| format!("{count} of type {name}")).collect();
    let (pattern, key_type) = (quote(&config.pattern), config.key_type.name());
    let nothing = format!("the pattern {pattern} matches no key of type {key_type} in {place}");
    if others.is_empty() {
        let advice = report::remedy(
            "check `keys` and `db_num`, and any `sandbox.keys`",
            "check --match, and the database at the end of the URL",
        );
        return report::warn(fault!("{nothing}; {advice}").at("keys"));
    }
    report::tolerate(Tolerance::EmptyInput, || {
        let others = others.join(" and ");
        fault!("{nothing}, but it matches {others}; check `data_type`").at("data_type")
    })
}

impl Enumerator for KeyEnumerator {
    fn survey(&mut self) -> Result<bool> {
        if let Some(cursor) = self.recheck.take() {
            self.recheck = self.recheck(cursor)?;
        } else if let Some(survey) = self.surveying.take() {
            self.surveying = self.advance(survey)?;
            if self.surveying.is_none() && self.is_group && self.tables.len() > 1 {
                self.refuse_shared_streams()?;
            }
        }
        Ok(self.recheck.is_none() && self.surveying.is_none())
    }

    fn next_split(&mut self, _reader: usize) -> Result<Assignment> {
        Ok(self.listed.next_split(self.readers)?.map_or(Assignment::Exhausted, Assignment::Split))
    }

    fn take_back(&mut self, splits: Vec<Vec<u8>>) -> Result<()> {
        self.listed.returned.extend(splits);
        Ok(())
    }

    fn snapshot(&mut self, _checkpoint: u64) -> Result<Vec<u8>> {
        self.listed.save(self.surveying.as_ref().map_or(self.tables.len(), |survey| survey.table))
    }
}
