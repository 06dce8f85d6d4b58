//! Lists the source's keys, and the target's if they are wanted, before anything is written.

use std::collections::VecDeque;

use rtunnel_redis_listing::listed::{Cursor, Listed};
use rtunnel_redis_listing::split::Split;
use rtunnel_sdk::formats::quote;
use rtunnel_sdk::redis::Listing;
use rtunnel_sdk::{Assignment, Enumerator, Result, Tolerance, fault, report};
use xxhash_rust::xxh3::xxh3_128;

use crate::endpoint::{Endpoint, Selection, TARGET};
use crate::steps::MAX_ELEMENTS;

/// Where a split's keys were found. It stands in the place of the split's table.
pub const IN_SOURCE: usize = 0;
pub const IN_TARGET: usize = 1;

#[derive(Clone, Default)]
pub struct SurveyOptions {
    pub pattern: String,
    pub readers: usize,
    pub lists_target: bool,
    /// Fail if the source has no key to show, since the target would be emptied.
    pub needs_keys: bool,
    /// Fail if neither end has a key, since a comparison would prove nothing.
    pub compares: bool,
    /// Fail if the target has any of the source's keys.
    pub needs_absence: bool,
    /// Count the keys that both have and those that only the target has, for a dry run.
    pub counts_overlap: bool,
}

/// What the search for one end's keys at the other has found: those of the source that the target
/// has too, or those of the target that the source lacks.
#[derive(Default)]
pub struct Overlap {
    matches: usize,
    example: Option<String>,
}

impl Overlap {
    pub fn add(&mut self, keys: &[&[u8]]) {
        self.matches += keys.len();
        self.example = self.example.take().or(keys.first().map(quote));
    }
}

impl SurveyOptions {
    /// Reports on the end that has just been listed. `counts` and `places` are those of both ends.
    pub fn conclude(
        &self,
        found: usize,
        counts: [u64; 2],
        overlap: &Overlap,
        places: &[String; 2],
    ) -> Result<()> {
        let (keys, is_source) = (counts[found], found == IN_SOURCE);
        report::count(0, ["keys scanned", "keys scanned in the target"][found], keys as usize);
        report::work(0, keys);
        if self.counts_overlap {
            let counter = ["keys that the target has too", "keys that only the target has"];
            report::count(0, counter[found], overlap.matches);
        }
        if let (Some(example), true) = (&overlap.example, is_source && self.needs_absence) {
            let remedy = report::remedy(
                "set `on_existing` to skip or replace, and remove `require_absent`",
                "use --on-existing skip or replace",
            );
            return Err(fault!(
                "{} already has {} of the keys, such as {example}, so nothing was written; {remedy}",
                places[IN_TARGET],
                overlap.matches
            ));
        }
        if is_source && keys == 0 {
            let server = &places[IN_SOURCE];
            let nothing =
                format!("the pattern {} matches no key in {server}", quote(&self.pattern));
            if self.needs_keys {
                return Err(fault!(
                    "{nothing}, so {} would delete all that it matches in the target; nothing was deleted",
                    delete_extra()
                ));
            }
            if !self.lists_target {
                report::warn(fault!("{nothing}").at("keys"))?;
            }
        }
        if self.compares && !is_source && counts == [0, 0] {
            report::tolerate(Tolerance::EmptyInput, || {
                let pattern = quote(&self.pattern);
                fault!("the pattern {pattern} matches no key at either end, so nothing was compared; check it and the databases")
                    .at("keys")
            })?;
        }
        Ok(())
    }
}

pub struct Survey {
    wanted: SurveyOptions,
    /// The source, and the target if it is needed.
    ends: Vec<Endpoint>,
    unfinished: VecDeque<Side>,
    /// The `names` of the source's side.
    source_names: u128,
    listed: Listed,
}

/// A listing, and the search for its keys at the other end.
struct Side {
    found: usize,
    listing: Listing,
    position: u64,
    overlap: Overlap,
    /// For a comparison: the sum of the names' hashes.
    names: u128,
}

impl Survey {
    pub fn open(wanted: SurveyOptions, state: Option<&[u8]>) -> Result<Self> {
        let mut ends = vec![Endpoint::open("")?];
        if wanted.lists_target || wanted.needs_absence || wanted.counts_overlap {
            ends.push(Endpoint::open(TARGET)?);
        }
        let (listed, surveyed) =
            state.map_or(Ok(Default::default()), |state| Listed::restore(state, 1))?;
        let list = |found: usize| {
            let listing =
                ends[found].connection.scan_keys(wanted.pattern.as_bytes(), None, None)?;
            Ok(Side { found, listing, position: 0, overlap: Overlap::default(), names: 0 })
        };
        let sides = match (surveyed, wanted.lists_target) {
            (0, true) => vec![IN_SOURCE, IN_TARGET],
            (0, false) => vec![IN_SOURCE],
            _ => Vec::new(),
        };
        let unfinished = sides.into_iter().map(list).collect::<Result<_>>()?;
        Ok(Self { wanted, ends, unfinished, source_names: 0, listed })
    }

    /// Looks for one page of keys at the other end. Whether there is more to look for.
    fn search(&self, side: &mut Side) -> Result<bool> {
        let is_source = side.found == IN_SOURCE;
        let asks = self.wanted.counts_overlap || is_source && self.wanted.needs_absence;
        if !asks && !self.wanted.compares {
            return Ok(false);
        }
        let keys = side.listing.read(&mut side.position, MAX_ELEMENTS as u32)?;
        if self.wanted.compares {
            side.names = keys.iter().map(xxh3_128).fold(side.names, u128::wrapping_add);
        }
        if keys.is_empty() || !asks {
            return Ok(!keys.is_empty());
        }
        let other_end = &self.ends[if is_source { IN_TARGET } else { IN_SOURCE }];
        // A user who may not ask still cannot overwrite a key: the sink meets it later.
        let Selection::Keys(matches) = other_end.try_select(&keys, is_source)? else {
            return Ok(false);
        };
        side.overlap.add(&matches);
        Ok(true)
    }

    fn conclude(&mut self, side: Side, keys: u64) -> Result<()> {
        let place = |end: usize| self.ends.get(end).map(|end| end.connection.facts().to_string());
        let places = [IN_SOURCE, IN_TARGET].map(|end| place(end).unwrap_or_default());
        let counts = if side.found == IN_SOURCE { [keys, 0] } else { [self.listed.keys(), keys] };
        self.wanted.conclude(side.found, counts, &side.overlap, &places)?;
        if side.found == IN_SOURCE {
            self.source_names = side.names;
        } else if self.wanted.compares && side.names == self.source_names {
            // The target has no key that is not compared as the source's.
            report::work_done(0, keys);
            return Ok(());
        }
        self.listed.add(side.found, side.listing, keys);
        Ok(())
    }

    /// The listing may be old, as in a resumed copy, so the source is asked again before deletions.
    fn check_source_remains(&self) -> Result<()> {
        let (source, mut cursor) = (&self.ends[IN_SOURCE], Cursor::default());
        while let Some(keys) = self.listed.next_page(&mut cursor)? {
            if !source.select(&keys, true)?.is_empty() {
                return Ok(());
            }
        }
        Err(fault!(
            "{} has lost all the keys that were listed, so {} would delete all that matches in the target; nothing more is deleted",
            source.connection.facts(),
            delete_extra()
        ))
    }
}

fn delete_extra() -> &'static str {
    report::remedy("`delete_extra`", "--delete-extra")
}

impl Enumerator for Survey {
    fn survey(&mut self) -> Result<bool> {
        let Some(mut side) = self.unfinished.pop_front() else { return Ok(true) };
        match side.listing.poll()? {
            Some(keys) if !self.search(&mut side)? => self.conclude(side, keys)?,
            _ => self.unfinished.push_front(side),
        }
        Ok(self.unfinished.is_empty())
    }

    fn next_split(&mut self, _reader: usize) -> Result<Assignment> {
        let split = self.listed.next_split(self.wanted.readers as u64)?;
        if let Some(split) = split.as_ref().filter(|_| self.wanted.needs_keys)
            && Split::decode(split)?.table == IN_TARGET
        {
            self.check_source_remains()?;
            self.wanted.needs_keys = false;
        }
        Ok(split.map_or(Assignment::Exhausted, Assignment::Split))
    }

    fn take_back(&mut self, splits: Vec<Vec<u8>>) -> Result<()> {
        self.listed.returned.extend(splits);
        Ok(())
    }

    fn snapshot(&mut self, _checkpoint: u64) -> Result<Vec<u8>> {
        if self.unfinished.is_empty() { self.listed.save(1) } else { Listed::default().save(0) }
    }
}
