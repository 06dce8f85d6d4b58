//! The result of a scan, as a plugin holds it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rtunnel_contract::{Fault, fault};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::task::AbortOnDropHandle;

use super::scanner::{Scan, Subject, spool_fault};
use super::spool::{Section, Spool};
use super::{sections, sorting};
use crate::capability::redis::client::{Deployment, Packed};
use crate::capability::redis::policy::GlobSet;
use crate::sandbox::CheckpointFiles;

const POLL_TIME: Duration = Duration::from_millis(200);

pub struct Listing {
    state: State,
    /// None if it is all of its spool.
    section: Option<Section>,
}

enum State {
    /// The plugin is adding its own names.
    Collecting(Spool),
    Running(AbortOnDropHandle<Result<Finished, Fault>>),
    Ended(Result<Arc<Finished>, Fault>),
}

/// What a listing shares with its sections.
struct Finished {
    spool: Spool,
    sections: Vec<Section>,
    /// Its name among the checkpoint's files.
    kept: OnceLock<Arc<str>>,
}

impl From<Spool> for Finished {
    fn from(spool: Spool) -> Self {
        Self { spool, sections: Vec::new(), kept: OnceLock::new() }
    }
}

impl Listing {
    /// With `patterns`, it has a section for each. The permit is held while the scan runs.
    pub fn start(
        deployment: Arc<Deployment>,
        subject: Subject,
        patterns: Option<GlobSet>,
        count: Option<u32>,
        permit: OwnedSemaphorePermit,
    ) -> Self {
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let _permit = permit;
            let is_sorted = matches!(subject, Subject::Scores(_));
            let mut spool = Scan { deployment, subject, count }.list().await?;
            let finish = || {
                spool.finish()?;
                match &patterns {
                    Some(patterns) => sections::by_pattern(&spool, patterns)
                        .map(|(sorted, sections)| Finished { sections, ..sorted.into() }),
                    None if is_sorted => sorting::by_score(spool).map(Finished::from),
                    None => Ok(spool.into()),
                }
            };
            tokio::task::block_in_place(finish).map_err(spool_fault)
        }));
        Self { state: State::Running(task), section: None }
    }

    pub fn collect() -> Self {
        Self { state: State::Collecting(Spool::new(false)), section: None }
    }

    pub fn add(&mut self, names: &Packed) -> Result<(), Fault> {
        let State::Collecting(spool) = &mut self.state else {
            return Err(fault!("it added names to a listing that is not open for them"));
        };
        names.iter().try_for_each(|name| spool.push(name, b"")).map_err(spool_fault)
    }

    pub fn section(&self, pattern: u32) -> Result<Self, Fault> {
        let finished = self.finished()?;
        let section = finished.sections.get(pattern as usize).copied().or(self.section);
        if pattern as usize >= finished.sections.len().max(1) {
            return Err(fault!("it asked for a section that its listing does not have"));
        }
        Ok(Self { state: State::Ended(Ok(finished.clone())), section })
    }

    /// A section's name is its file's, then its start, its end and its entries, each behind a slash.
    pub fn keep(&self, checkpoint_files: &CheckpointFiles) -> Result<String, Fault> {
        let Finished { spool, kept, .. } = &**self.finished()?;
        let file = match kept.get() {
            Some(name) => name,
            None => {
                let name = checkpoint_files.put(|file| spool.save(file)).map_err(|error| {
                    let folder = checkpoint_files.folder().display();
                    fault!("cannot save its listing in {folder}: {error}")
                })?;
                kept.get_or_init(|| name)
            }
        };
        Ok(match self.section {
            Some(Section { start, end, entries }) => format!("{file}/{start}/{end}/{entries}"),
            None => file.to_string(),
        })
    }

    pub fn restore(name: &str, checkpoint_files: &CheckpointFiles) -> Result<Self, Fault> {
        let mut parts = name.splitn(4, '/');
        let opened = checkpoint_files.open(parts.next().unwrap_or_default());
        let opened = opened.and_then(|(file, name)| Ok((Spool::load(file)?, name)));
        let (spool, file) = opened.map_err(|error| fault!("cannot read its listing: {error}"))?;
        let numbers: Option<Vec<u64>> = parts.map(|part| part.parse().ok()).collect();
        let section = match numbers.as_deref() {
            Some([]) => None,
            Some(&[start, end, entries]) if start <= end && end <= spool.end() => {
                Some(Section { start, end, entries })
            }
            _ => return Err(fault!("cannot read its listing: that is not the name of a section")),
        };
        let finished = Finished { kept: file.into(), ..spool.into() };
        Ok(Self { state: State::Ended(Ok(finished.into())), section })
    }

    pub async fn poll(&mut self) -> Result<Option<u64>, Fault> {
        if let State::Collecting(spool) = &mut self.state {
            let mut spool = std::mem::take(spool);
            let finished = spool.finish().map(|()| Arc::new(spool.into()));
            self.state = State::Ended(finished.map_err(spool_fault));
        } else if let State::Running(task) = &mut self.state {
            let Ok(outcome) = tokio::time::timeout(POLL_TIME, task).await else { return Ok(None) };
            let outcome = outcome.unwrap_or_else(|error| Err(error.into()));
            self.state = State::Ended(outcome.map(Arc::new));
        }
        self.entries().map(|(_, section)| Some(section.entries))
    }

    pub fn read(&self, position: u64, max: u32) -> Result<(Packed, u64), Fault> {
        let (spool, section) = self.entries()?;
        spool.read_section(section, position, max.clamp(1, 1 << 20) as usize).map_err(spool_fault)
    }

    fn entries(&self) -> Result<(&Spool, Section), Fault> {
        let spool = &self.finished()?.spool;
        Ok((spool, self.section.unwrap_or_else(|| spool.whole())))
    }

    fn finished(&self) -> Result<&Arc<Finished>, Fault> {
        match &self.state {
            State::Collecting(_) | State::Running(_) => {
                Err(fault!("it read a listing before the scan had ended"))
            }
            State::Ended(outcome) => outcome.as_ref().map_err(Fault::clone),
        }
    }
}
