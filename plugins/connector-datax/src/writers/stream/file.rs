//! One file from several writers, which appears whole or not at all.
//!
//! Between two barriers each writer fills a part, in a hidden folder beside the file. A commit
//! renames its parts, which sets them apart from what a killed attempt has left there, and the
//! last commit joins them. Writers count their bytes, so that a missing part cannot go unnoticed.

use std::io::{Read, Write};

use rtunnel_sdk::files::{self, Entry, FileReader, FileWriter, Kind};
use rtunnel_sdk::{JobInfo, Prepared, Result, fault, packing, system};

const COMMITTED: &str = "committed-";

pub struct OutputFile {
    target: String,
    /// The hidden folder.
    parts: String,
    /// The job may be continued, and then needs its committed parts.
    recovery: bool,
    /// The name of the part that this writer is filling, and its file.
    open: Option<(String, FileWriter)>,
    /// The bytes of this writer, and of those whose place it has taken.
    written: u64,
}

/// A writer's commit, and also its state.
struct Progress {
    written: u64,
    /// Empty if nothing was written since the last barrier.
    part: String,
    /// When the file that is to be replaced was last changed; 0 if there is none.
    old_file: i64,
}

impl Progress {
    fn encode(&self) -> Vec<u8> {
        packing::pack([
            &self.written.to_le_bytes(),
            self.part.as_bytes(),
            &self.old_file.to_le_bytes(),
        ])
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let [written, part, old_file] = packing::unpack(bytes)?[..] else {
            return Err(packing::malformed());
        };
        let number = |bytes: &[u8]| bytes.try_into().map_err(|_| packing::malformed());
        Ok(Self {
            written: u64::from_le_bytes(number(written)?),
            part: String::from_utf8_lossy(part).into(),
            old_file: i64::from_le_bytes(number(old_file)?),
        })
    }
}

impl OutputFile {
    pub fn new(folder: &str, name: &str, job: &JobInfo) -> Result<Self> {
        if name.contains('/') || matches!(name, "." | "..") {
            let refusal =
                fault!("`fileName` must be a plain name, not `{name}`; folders go in `path`");
            return Err(refusal.at("fileName"));
        }
        let folder = folder.trim_end_matches('/');
        Ok(Self {
            target: format!("{folder}/{name}"),
            parts: format!("{folder}/.rtunnel-{:016x}", job.id),
            recovery: job.recovery,
            open: None,
            written: 0,
        })
    }

    pub fn begin(&self, resumed: bool) -> Result<()> {
        if files::status(&self.target)?.is_some_and(|entry| entry.kind != Kind::File) {
            return Err(fault!("`{}` is there already, and is no file", self.target).at("fileName"));
        }
        if !resumed {
            self.remove_parts()?;
        }
        files::make_folder(&self.parts).map_err(|fault| fault.at("path"))
    }

    pub fn restore(&mut self, states: &[Vec<u8>]) -> Result<()> {
        for state in states {
            self.written += Progress::decode(state)?.written;
        }
        Ok(())
    }

    pub fn write(&mut self, lines: &[u8]) -> Result<()> {
        let (_, file) = match &mut self.open {
            Some(open) => open,
            None => {
                let name = format!("open-{:016x}", system::random());
                let file = FileWriter::create(&self.path_of(&name))?;
                self.open.insert((name, file))
            }
        };
        file.write_all(lines)?;
        self.written += lines.len() as u64;
        Ok(())
    }

    pub fn prepare(&mut self) -> Result<Prepared> {
        let part = self.open.take().map(|(name, file)| file.sync().map(|()| name)).transpose()?;
        let old_file = files::status(&self.target)?.map_or(0, |file| file.modified);
        let progress =
            Progress { written: self.written, part: part.unwrap_or_default(), old_file }.encode();
        Ok(Prepared { commit: Some(progress.clone()), state: Some(progress) })
    }

    /// May be repeated, also after it was cut short.
    pub fn commit(&self, checkpoint: u64, commits: &[Vec<u8>], last: bool) -> Result<()> {
        let (mut written, mut old_file) = (0, 0);
        for commit in commits {
            let progress = Progress::decode(commit)?;
            (written, old_file) = (written + progress.written, progress.old_file);
            let path = self.path_of(&progress.part);
            if !progress.part.is_empty() && files::status(&path)?.is_some() {
                let name = format!("{COMMITTED}{checkpoint:020}-{}", progress.part);
                files::rename(&path, &self.path_of(&name))?;
            }
        }
        if last { self.publish(written, old_file) } else { Ok(()) }
    }

    fn publish(&self, written: u64, old_file: i64) -> Result<()> {
        let mut parts = self.entries()?;
        parts.retain(|part| part.name.starts_with(COMMITTED));
        let found: u64 = parts.iter().map(|part| part.size).sum();
        // This is how things stand when the commit is repeated after its rename.
        let is_published = || -> Result<bool> {
            let file = files::status(&self.target)?;
            Ok(file.is_some_and(|file| file.size == written && file.modified != old_file))
        };
        if found == written {
            files::rename(&self.join(&parts)?, &self.target)?;
        } else if !is_published()? {
            return Err(fault!(
                "`{}` holds {found} of the {written} bytes that were written for `{}`; run the job afresh",
                self.parts,
                self.target
            ));
        }
        self.remove_parts()
    }

    /// Gives the path of a file that holds them all, in order.
    fn join(&self, parts: &[Entry]) -> Result<String> {
        if let [only] = parts {
            return Ok(self.path_of(&only.name));
        }
        let path = self.path_of("joined");
        let (mut joined, mut buffer) = (FileWriter::create(&path)?, vec![0; 1 << 20]);
        for part in parts {
            let mut part = FileReader::open(&self.path_of(&part.name))?;
            while let count @ 1.. = part.read(&mut buffer)? {
                joined.write_all(&buffer[..count])?;
            }
        }
        joined.sync().map(|()| path)
    }

    /// What a job that can be continued leaves behind goes with its last commit.
    pub fn abort(&mut self) -> Result<()> {
        self.open = None;
        if self.recovery { Ok(()) } else { self.remove_parts() }
    }

    fn path_of(&self, part: &str) -> String {
        format!("{}/{part}", self.parts)
    }

    /// Writers that abort side by side remove the folder under each other.
    fn entries(&self) -> Result<Vec<Entry>> {
        files::entries(&self.parts)
            .or_else(|fault| files::status(&self.parts)?.map_or(Ok(Vec::new()), |_| Err(fault)))
    }

    fn remove_parts(&self) -> Result<()> {
        for part in self.entries()? {
            files::remove(&self.path_of(&part.name))?;
        }
        files::remove(&self.parts).map(drop)
    }
}
