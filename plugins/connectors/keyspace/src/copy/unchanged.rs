//! For `skip_equal`: finds the keys that the target holds already, as the source does.
//!
//! A key that cannot be compared, as for lack of a permission, is simply copied.

use rtunnel_sdk::redis::Strings;
use rtunnel_sdk::{Batch, Result, report};

use super::row;
use crate::compare::{End, Sieve};
use crate::endpoint::{Endpoint, Selection, TARGET, unix_milliseconds};
use crate::walk::{Purpose, Walker};

pub struct Unchanged {
    target: Endpoint,
    /// Opened once the target has some key.
    sieve: Option<Sieve>,
    walkers: Option<[End; 2]>,
    /// The keys that the walkers have.
    walked: Strings,
}

impl Unchanged {
    pub fn open() -> Result<Self> {
        Ok(Self {
            target: Endpoint::open(TARGET)?,
            sieve: None,
            walkers: None,
            walked: Strings::default(),
        })
    }

    pub fn is_idle(&self) -> bool {
        self.walked.is_empty() && self.sieve.as_ref().is_none_or(Sieve::is_idle)
    }

    pub fn has_room(&self) -> bool {
        self.walked.is_empty() && self.sieve.as_ref().is_none_or(Sieve::has_room)
    }

    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.walked.iter().chain(self.sieve.iter().flat_map(Sieve::keys))
    }

    /// Gives the keys that the target lacks.
    pub fn add(&mut self, keys: Strings) -> Result<Strings> {
        let Selection::Keys(absent) = self.target.try_select(&keys, false)? else {
            return Ok(keys);
        };
        let mut unmet = absent.iter().peekable();
        let present: Strings = keys.iter().filter(|key| unmet.next_if_eq(&key).is_none()).collect();
        if !present.is_empty() {
            match &mut self.sieve {
                Some(sieve) if sieve.works() => sieve.add(present)?,
                Some(_) => self.walk(present)?,
                none => none.insert(Sieve::open(None)?).add(present)?,
            }
        }
        Ok(absent.into_iter().collect())
    }

    fn walk(&mut self, keys: Strings) -> Result<()> {
        // A key that changes meanwhile comes out as different, and the copy then reads it with care.
        let open = |name| {
            Endpoint::open(name)
                .map(|end| End::new(Walker::new(end, Purpose::Compare).accepting_changes()))
        };
        let walkers = match &mut self.walkers {
            Some(walkers) => walkers,
            none => none.insert([open("")?, open(TARGET)?]),
        };
        walkers.iter_mut().for_each(|end| keys.iter().for_each(|key| end.walker.add(key)));
        self.walked = keys;
        Ok(())
    }

    /// Does a piece of the work. Adds a row for each key that is equal, and gives those that are not.
    pub fn step(&mut self, batch: &mut Batch) -> Result<Strings> {
        let Some(sieve) = &mut self.sieve else { return Ok(Strings::default()) };
        let (equal, different) = match self.walkers.as_mut().filter(|_| !self.walked.is_empty()) {
            None => {
                let sifted = sieve.step()?;
                if !sifted.unsure.is_empty() {
                    self.walk(sifted.unsure)?;
                }
                (sifted.equal, sifted.different)
            }
            Some(ends) if ends.iter().any(|end| !end.walker.is_idle()) => {
                let Err(fault) = End::step_both(ends) else { return Ok(Strings::default()) };
                report::info(&format!(
                    "some keys are copied without a comparison: {}",
                    fault.message
                ));
                self.walkers = None;
                return Ok(std::mem::take(&mut self.walked));
            }
            Some(ends) => {
                let (mut equal, mut different) = (Strings::default(), Strings::default());
                let now = unix_milliseconds();
                for key in std::mem::take(&mut self.walked).iter() {
                    let [ours, theirs] = ends.each_mut().map(|end| end.take(key));
                    let is_equal = ours.is_present()
                        && theirs.is_present()
                        && ours.difference(&theirs, sieve.tolerance(), now).is_none();
                    if is_equal { equal.push(key) } else { different.push(key) }
                }
                (equal, different)
            }
        };
        let place = self.target.connection.facts().to_string();
        equal.iter().try_for_each(|key| row::push_unchanged(batch, key, &place))?;
        Ok(different)
    }
}
