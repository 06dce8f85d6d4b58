//! What narrows a block's `path`: `sandbox.files` and `sandbox.disk`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rtunnel_contract::{OptionSpec, Role};
use rtunnel_job::{Node, Problem};

use super::grant::Place;
use super::guard::Refusal;
use super::pattern::{Fit, Pattern};
use crate::capability::grants::{megabytes, strings};
use crate::capability::{Grant, GrantRequest};
use crate::sandbox::Access;

/// For a plugin that is not bundled.
const USUAL_DISK_MEGABYTES: usize = 10 << 10;

pub fn specs() -> [OptionSpec; 2] {
    let names =
        "Patterns for the names of the only files that the plugin may read, write or remove.";
    let disk = "The most that a sink may write to files in one run. For a plugin that is not bundled it is 10GB.";
    [OptionSpec::strings("sandbox.files", names), OptionSpec::string("sandbox.disk", disk)]
        .map(OptionSpec::incidental)
}

#[derive(PartialEq)]
enum Names {
    Any,
    /// None that is hidden for a reader, and for a sink only those that it has made.
    Cautious,
    Matching(Vec<String>),
}

#[derive(PartialEq)]
pub struct FileLimits {
    names: Names,
    disk_megabytes: Option<usize>,
}

impl Grant for FileLimits {
    fn describe(&self, role: Role) -> String {
        let is_sink = role == Role::Sink;
        let files = match &self.names {
            Names::Any => "touch any of those files".into(),
            Names::Cautious if is_sink => "change or remove only the files that it makes".into(),
            Names::Cautious => "read no hidden file or folder there".into(),
            Names::Matching(patterns) => format!("touch only files named {}", patterns.join(", ")),
        };
        match self.disk_megabytes.filter(|_| is_sink) {
            Some(limit) => format!("{files}, and write {limit} MB"),
            None => files,
        }
    }
}

/// What a stage's instances in this process have done.
#[derive(Default)]
struct Usage {
    made: Mutex<HashSet<PathBuf>>,
    written: AtomicU64,
}

fn whole(place: &Place) -> PathBuf {
    place.root().join(&place.below).components().collect()
}

impl FileLimits {
    /// None if nothing is narrowed.
    pub fn read(request: &GrantRequest) -> Result<Option<Self>, Problem> {
        let (GrantRequest { reader, block, is_bundled, .. }, [names, disk]) = (request, specs());
        let names = match block.option(&names.name) {
            Some(_) => Names::Matching(strings(reader, block, names)?),
            None if *is_bundled => Names::Any,
            None => Names::Cautious,
        };
        let size = |node: &Node| {
            let message = "`sandbox.disk` must be a size with its unit, such as 500MB or 20GB";
            node.typed_text().and_then(megabytes).ok_or_else(|| reader.problem(node, message))
        };
        let written = block.option(&disk.name).map(size).transpose()?;
        let disk_megabytes = written.or((!is_bundled).then_some(USUAL_DISK_MEGABYTES));
        Ok((names != Names::Any || disk_megabytes.is_some())
            .then_some(Self { names, disk_megabytes }))
    }

    fn refusal(place: &Place, cause: &str) -> Refusal {
        let name = whole(place).file_name().unwrap_or_default().to_string_lossy().into_owned();
        format!(
            "{cause}; to allow it, add sandbox.files = [{name:?}] to its block, or a pattern such as \"*\""
        )
    }

    fn check_name(patterns: &[String], place: &Place) -> Result<(), Refusal> {
        let path = whole(place);
        let name = Path::new(path.file_name().unwrap_or_default());
        let fits =
            |text: &String| Pattern::new(text, false, &|_| None).fit(name) == Some(Fit::Within);
        match patterns.iter().filter(|text| !text.is_empty()).any(fits) {
            true => Ok(()),
            false => Err(Self::refusal(place, "no pattern of `sandbox.files` matches that name")),
        }
    }
}

pub fn check_read(access: &Access, place: &Place) -> Result<(), Refusal> {
    let is_hidden = || place.below.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
    match access.grants.get::<FileLimits>("").map(|limits| &limits.names) {
        Some(Names::Matching(patterns)) => FileLimits::check_name(patterns, place),
        Some(Names::Cautious) if is_hidden() => {
            Err(FileLimits::refusal(place, "a plugin that is not bundled reads nothing hidden"))
        }
        _ => Ok(()),
    }
}

/// For writing, moving or removing what is at the place, or may come to be.
pub fn check_change(access: &Access, place: &Place) -> Result<(), Refusal> {
    let (path, usage) = (whole(place), access.extensions.get::<Usage>());
    let Some(limits) = access.grants.get::<FileLimits>("") else { return Ok(()) };
    let is_own = || path.ancestors().any(|above| usage.made.lock().contains(above));
    let is_empty_folder = || path.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    match &limits.names {
        Names::Any => Ok(()),
        Names::Matching(patterns) if !path.is_dir() => FileLimits::check_name(patterns, place),
        Names::Matching(patterns) if patterns.iter().any(|pattern| pattern == "*") => Ok(()),
        _ if path.symlink_metadata().is_err() || is_own() || is_empty_folder() => Ok(()),
        _ => Err(FileLimits::refusal(place, "it did not make that in this run")),
    }
}

/// Comes before the file or folder is made. One that is there already stays another's.
pub fn note_new(access: &Access, place: &Place) {
    let path = whole(place);
    if access.grants.get::<FileLimits>("").is_some() && path.symlink_metadata().is_err() {
        access.extensions.get::<Usage>().made.lock().insert(path);
    }
}

pub fn count_written(access: &Access, bytes: usize) -> Result<(), Refusal> {
    let Some(limit) = disk_megabytes(access) else { return Ok(()) };
    let before =
        access.extensions.get::<Usage>().written.fetch_add(bytes as u64, Ordering::Relaxed);
    if (before + bytes as u64).div_ceil(1 << 20) <= limit as u64 {
        return Ok(());
    }
    Err(format!(
        "that is more than the {limit} MB that it may write; to allow more, add sandbox.disk = {}MB to its block",
        (2 * limit).max(1)
    ))
}

fn disk_megabytes(access: &Access) -> Option<usize> {
    access.grants.get::<FileLimits>("")?.disk_megabytes
}
