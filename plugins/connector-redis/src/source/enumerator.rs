//! Lists every table's keys before the job writes anything, and shares them out.

use std::collections::{BTreeMap, VecDeque};

use rtunnel_sdk::formats::quote;
use rtunnel_sdk::redis::{Connection, Listing, Pipeline, Reply};
use rtunnel_sdk::{Assignment, Enumerator, Result, fault, report};

use super::options::TableReading;
use super::split::Split;
use super::{KEYS_SCANNED, KEYS_SKIPPED};
use crate::KeyType;

const MAX_SPLIT_KEYS: u64 = 1000;

/// A small listing is cut finer, so that every reader gets some of it.
const SPLITS_PER_READER: u64 = 8;

pub struct KeyEnumerator {
    connection: Connection,
    tables: Vec<TableReading>,
    readers: u64,
    surveying: Option<Survey>,
    /// The tables that are surveyed; each is taken out once it has been handed out.
    listed: VecDeque<Listed>,
    returned: Vec<Vec<u8>>,
}

struct Listed {
    table: usize,
    listing: Listing,
    position: u64,
    split_keys: u32,
}

/// The table that is being looked over. It is listed, and then searched for one key of the right
/// type, so that a job that finds nothing can say what is there instead.
struct Survey {
    table: usize,
    listing: Listing,
    phase: Phase,
}

enum Phase {
    /// With `for_diagnosis`, this is a second listing of any type, after the first was empty.
    Listing { for_diagnosis: bool },
    Searching {
        for_diagnosis: bool,
        keys: u64,
        position: u64,
        other_types: BTreeMap<String, usize>,
    },
}

impl KeyEnumerator {
    pub fn open(tables: Vec<TableReading>, readers: usize) -> Result<Self> {
        let mut enumerator = Self {
            connection: Connection::open()?,
            tables,
            readers: readers as u64,
            surveying: None,
            listed: VecDeque::new(),
            returned: Vec::new(),
        };
        enumerator.surveying = enumerator.list(0, false)?;
        Ok(enumerator)
    }

    /// None past the last table.
    fn list(&self, table: usize, for_diagnosis: bool) -> Result<Option<Survey>> {
        let Some(reading) = self.tables.get(table) else { return Ok(None) };
        // MGET's nil filters strings for nothing, where TYPE costs the server 15% more.
        let key_type = Some(reading.key_type.name())
            .filter(|_| reading.key_type != KeyType::String && !for_diagnosis);
        let listing =
            self.connection.scan_keys(reading.pattern.as_bytes(), key_type, reading.batch_size)?;
        Ok(Some(Survey { table, listing, phase: Phase::Listing { for_diagnosis } }))
    }

    /// Takes one step, and gives what is left to do.
    fn advance(&mut self, mut survey: Survey) -> Result<Option<Survey>> {
        let (table, reading) = (survey.table, &self.tables[survey.table]);
        match &mut survey.phase {
            &mut Phase::Listing { for_diagnosis } => {
                let Some(keys) = survey.listing.poll()? else { return Ok(Some(survey)) };
                if !for_diagnosis {
                    report::info(&format!(
                        "listed {keys} keys matching {}",
                        quote(&reading.pattern)
                    ));
                    report::count(table, KEYS_SCANNED, keys as usize);
                    report::count(table, KEYS_SKIPPED, 0);
                    if keys == 0 && reading.key_type != KeyType::String {
                        return self.list(table, true);
                    }
                }
                survey.phase = Phase::Searching {
                    for_diagnosis,
                    keys,
                    position: 0,
                    other_types: BTreeMap::new(),
                };
                Ok(Some(survey))
            }
            Phase::Searching { for_diagnosis, keys, position, other_types } => {
                if self.search(reading, &survey.listing, position, other_types)? {
                    return Ok(Some(survey));
                }
                if !*for_diagnosis {
                    let share = if self.readers > 1 {
                        *keys / (self.readers * SPLITS_PER_READER)
                    } else {
                        MAX_SPLIT_KEYS
                    };
                    self.listed.push_back(Listed {
                        table,
                        listing: survey.listing,
                        position: 0,
                        split_keys: share.clamp(1, MAX_SPLIT_KEYS) as u32,
                    });
                }
                self.list(table + 1, false)
            }
        }
    }

    /// Looks at one page, and warns at the end. Whether the search must go on.
    fn search(
        &self,
        reading: &TableReading,
        listing: &Listing,
        position: &mut u64,
        other_types: &mut BTreeMap<String, usize>,
    ) -> Result<bool> {
        let keys =
            listing.read(position, if *position == 0 { 1 } else { MAX_SPLIT_KEYS as u32 })?;
        if keys.is_empty() {
            let others: Vec<String> =
                other_types.iter().map(|(name, count)| format!("{count} of type {name}")).collect();
            let advice = match others[..] {
                [] => "check `keys` and `db_num`, and any `sandbox.keys`".into(),
                _ => format!("it matches {}, so check `data_type`", others.join(" and ")),
            };
            let (pattern, key_type, server) = (
                quote(&reading.pattern),
                reading.key_type.name(),
                crate::server(self.connection.facts()),
            );
            report::warn(
                fault!(
                    "the pattern {pattern} matches no key of type {key_type} in {server}; {advice}"
                )
                .at("keys"),
            )?;
            return Ok(false);
        }
        let mut pipeline = Pipeline::default();
        keys.iter().for_each(|key| _ = pipeline.command("TYPE").arg(key));
        for reply in self.connection.run(&pipeline)?.iter() {
            match reply {
                Reply::String(b"none") => {}
                Reply::String(name) if name != reading.key_type.name().as_bytes() => {
                    *other_types.entry(String::from_utf8_lossy(name).into()).or_default() += 1
                }
                // One of the right type, or a user who may not ask.
                _ => return Ok(false),
            }
        }
        Ok(true)
    }
}

impl Enumerator for KeyEnumerator {
    fn survey(&mut self) -> Result<bool> {
        if let Some(survey) = self.surveying.take() {
            self.surveying = self.advance(survey)?;
        }
        Ok(self.surveying.is_none())
    }

    fn next_split(&mut self, _reader: usize) -> Result<Assignment> {
        if let Some(split) = self.returned.pop() {
            return Ok(Assignment::Split(split));
        }
        while let Some(listed) = self.listed.front_mut() {
            let keys = listed.listing.read(&mut listed.position, listed.split_keys)?;
            if !keys.is_empty() {
                return Ok(Assignment::Split(Split { table: listed.table, keys }.encode()));
            }
            self.listed.pop_front();
        }
        Ok(Assignment::Exhausted)
    }

    fn take_back(&mut self, splits: Vec<Vec<u8>>) -> Result<()> {
        self.returned.extend(splits);
        Ok(())
    }
}
