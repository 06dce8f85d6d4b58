//! `delete_missing`: deletes the keys that fit the template, and that the job did not write.
//!
//! Before the first row, the committer lists all that fit in a temporary set on the server. Writers
//! take their keys out of it, and the last commit deletes those that are left. So this holds across
//! processes and restarts, and a key that another client makes meanwhile is kept.
//!
//! A streaming job has no last commit. There the one writer *sweeps* when the snapshot has ended,
//! between two batches, so that no change can bring a key back just before it is deleted.

use rtunnel_sdk::formats::quote;
use rtunnel_sdk::redis::{Connection, Listing, Pipeline, Replies, Reply, Strings};
use rtunnel_sdk::{Result, fault, report};

use super::key_pattern::KeyPattern;

pub const KEYS_DELETED: &str = "keys deleted";
const PAGE_KEYS: u32 = 1000;
const PIPELINES_IN_FLIGHT: usize = 4;
/// Clears up after a job that was killed and cannot be continued.
const LIST_SECONDS: &str = "604800";

pub struct StaleKeys {
    pub patterns: Vec<KeyPattern>,
    max_percent: u64,
    /// A writer's, beside that for its rows, with its pipelines in flight.
    sparing: Option<(Connection, usize)>,
}

/// The keys that are left at the end.
pub struct Leftovers {
    listing: Listing,
    marker: Vec<u8>,
    missing: u64,
    /// How many keys were listed.
    present: u64,
}

fn sum(connection: &Connection, replies: &Replies) -> Result<u64> {
    let number = |reply| match reply {
        Reply::Error(error) => {
            let fault = fault!(
                "{} refused a command that `delete_missing` needs: {}",
                connection.facts(),
                String::from_utf8_lossy(error)
            );
            Err(fault.at("delete_missing"))
        }
        Reply::Integer(number) => Ok(number as u64),
        _ => Ok(0),
    };
    replies.iter().map(number).sum()
}

fn run(connection: &Connection, pipeline: &Pipeline) -> Result<u64> {
    if pipeline.is_empty() { Ok(0) } else { sum(connection, &connection.run(pipeline)?) }
}

/// UNLINK frees a large key without stalling the server, but not every user may send it.
fn unlink<'a>(
    connection: &Connection,
    keys: impl Iterator<Item = &'a [u8]> + Clone,
) -> Result<u64> {
    let each = |command: &str| {
        let mut pipeline = Pipeline::default();
        keys.clone().for_each(|key| _ = pipeline.command(command).arg(key));
        pipeline
    };
    run(connection, &each("UNLINK")).or_else(|_| run(connection, &each("DEL")))
}

impl StaleKeys {
    pub fn new(patterns: Vec<KeyPattern>, max_percent: u64) -> Self {
        Self { patterns, max_percent, sparing: None }
    }

    /// It starts like the keys, so that an ACL that allows those allows it too.
    fn list_name(&self, connection: &Connection) -> Vec<u8> {
        connection.temporary(format!("{}rtunnel-stale", self.patterns[0].prefix()).as_bytes())
    }

    /// Gives `take` the keys that fit now, some at a time.
    pub fn each_page(
        &self,
        connection: &Connection,
        mut take: impl FnMut(Vec<&[u8]>) -> Result<()>,
    ) -> Result<()> {
        for (position, pattern) in self.patterns.iter().enumerate() {
            let listing =
                connection.scan_keys(pattern.glob().as_bytes(), Some(pattern.key_type), None)?;
            listing.finish()?;
            listing.each_page(PAGE_KEYS, |keys| {
                let (mut fitting, nested): (Vec<_>, Vec<_>) =
                    keys.iter().partition(|key| pattern.fits(key));
                if !nested.is_empty() {
                    report::count(0, "keys with more parts left alone", nested.len());
                }
                fitting.retain(|key| {
                    !self.patterns[..position].iter().any(|earlier| earlier.fits(key))
                });
                take(fitting)
            })?;
        }
        Ok(())
    }

    /// The list's marker is its own name behind the number of its keys. It keeps the set from running empty.
    pub fn list(&self, connection: &Connection, may_be_continued: bool) -> Result<()> {
        let (name, mut count) = (self.list_name(connection), 0);
        let add = |members: &[&[u8]]| {
            let mut pipeline = Pipeline::default();
            members.iter().fold(pipeline.command("SADD").arg(&name), Pipeline::arg);
            if !may_be_continued {
                pipeline.command("EXPIRE").arg(&name).arg(LIST_SECONDS);
            }
            run(connection, &pipeline).map(drop)
        };
        self.discard(connection)?;
        self.each_page(connection, |keys| {
            count += keys.len();
            if keys.is_empty() { Ok(()) } else { add(&keys) }
        })?;
        add(&[&[format!("{count} ").as_bytes(), &name].concat()])
    }

    pub fn spare(&mut self, keys: &Strings) -> Result<()> {
        let (connection, in_flight) =
            self.sparing.take().map_or_else(|| Connection::open().map(|new| (new, 0)), Ok)?;
        let (name, mut pipeline) = (self.list_name(&connection), Pipeline::default());
        for page in keys.iter().collect::<Vec<_>>().chunks(PAGE_KEYS as usize) {
            page.iter().fold(pipeline.command("SREM").arg(&name), Pipeline::arg);
        }
        connection.submit(&pipeline)?;
        self.sparing = Some((connection, in_flight + 1));
        self.await_all_but(PIPELINES_IN_FLIGHT)
    }

    pub fn await_all_but(&mut self, pipelines: usize) -> Result<()> {
        while let Some((connection, in_flight)) =
            self.sparing.as_mut().filter(|(_, in_flight)| *in_flight > pipelines)
        {
            *in_flight -= 1;
            sum(connection, &connection.wait()?)?;
        }
        Ok(())
    }

    /// For a writer at the end of its input. The committer could not tell a lost list from one that it has dealt with.
    pub fn check_listed(&self, connection: &Connection) -> Result<()> {
        let name = self.list_name(connection);
        if run(connection, Pipeline::default().command("EXISTS").arg(&name))? == 0 {
            let fault = fault!(
                "the list of old keys, {}, is gone, so none can be deleted; start the job afresh",
                quote(name)
            );
            return Err(fault.at("delete_missing"));
        }
        Ok(())
    }

    /// Fails if they must not be deleted. None if an earlier run has deleted them.
    pub fn leftovers(&self, connection: &Connection) -> Result<Option<Leftovers>> {
        let Some(leftovers) = self.find_leftovers(connection)? else { return Ok(None) };
        self.allow(leftovers.missing, leftovers.present, connection).map(|()| Some(leftovers))
    }

    fn find_leftovers(&self, connection: &Connection) -> Result<Option<Leftovers>> {
        let name = self.list_name(connection);
        let (listing, mut marker) = (connection.scan_members(&name)?, Vec::new());
        let Some(missing) = listing.finish()?.checked_sub(1) else { return Ok(None) };
        listing.each_page(PAGE_KEYS, |page| {
            marker.extend(page.iter().find(|member| member.ends_with(&name)).unwrap_or_default());
            Ok(())
        })?;
        let present =
            String::from_utf8_lossy(&marker).split(' ').next().and_then(|count| count.parse().ok());
        Ok(Some(Leftovers { listing, marker, missing, present: present.unwrap_or(0) }))
    }

    pub fn allow(&self, missing: u64, present: u64, connection: &Connection) -> Result<()> {
        let bad_rows = connection.facts().bad_rows;
        if missing > 0 && bad_rows > 0 {
            let fault = fault!(
                "{missing} keys were not written, but some may be those of the {bad_rows} bad rows that were skipped, so none \
                 was deleted; mend those rows, and start the job afresh"
            );
            return Err(fault.at("delete_missing"));
        }
        self.allow_share(missing, present)
    }

    fn allow_share(&self, missing: u64, present: u64) -> Result<()> {
        if missing * 100 > present * self.max_percent {
            let (option, needed) = (
                report::remedy("`max_delete`", "--max-delete"),
                (missing * 100).div_ceil(present.max(1)),
            );
            let fault = fault!(
                "{missing} of the {present} keys that were there are missing from the input, which is more than the {}% that \
                 {option} allows, so none was deleted; check the input, or raise {option} to {needed}",
                self.max_percent
            );
            return Err(fault.at("max_delete"));
        }
        Ok(())
    }

    pub fn delete(
        &self,
        Leftovers { listing, marker, .. }: Leftovers,
        connection: &Connection,
    ) -> Result<()> {
        listing.each_page(PAGE_KEYS, |page| {
            let deleted = unlink(connection, page.iter().filter(|key| *key != marker))?;
            report::count(0, KEYS_DELETED, deleted as usize);
            Ok(())
        })?;
        self.discard(connection)
    }

    /// The list stays, emptied, since the job may yet be continued from before this. A bad row's old
    /// key goes too, as it does when an update makes a row bad.
    pub fn sweep(&mut self, connection: &Connection) -> Result<()> {
        self.await_all_but(0)?;
        self.check_listed(connection)?;
        let Some(leftovers) = self.find_leftovers(connection)? else { return Ok(()) };
        self.allow_share(leftovers.missing, leftovers.present)?;
        leftovers.listing.each_page(PAGE_KEYS, |page| {
            let (keys, mut deleted) =
                (page.iter().filter(|key| *key != leftovers.marker), Strings::default());
            report::count(0, KEYS_DELETED, unlink(connection, keys.clone())? as usize);
            keys.for_each(|key| deleted.push(key));
            if deleted.is_empty() { Ok(()) } else { self.spare(&deleted) }
        })?;
        self.await_all_but(0)
    }

    pub fn discard(&self, connection: &Connection) -> Result<()> {
        unlink(connection, [&self.list_name(connection)[..]].into_iter()).map(drop)
    }
}
