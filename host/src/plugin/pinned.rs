//! The components that a mapping records, fetched again: as they were, or as their origins have them now.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rtunnel_contract::Role;

use super::fetch::{Fetched, Pin, fetch};
use super::home::stored_file;
use super::mapping::{Installed, Mapping};
use super::registry::{Repository, reference_in};
use super::{Candidate, Home, Runtime, embedded};

/// Fails unless the mapping pins all that it names.
pub fn check_pins(mapping: &Mapping) -> Result<()> {
    for role in Role::ALL {
        for (name, target) in mapping.names(role) {
            ensure!(
                mapping.components.contains_key(target) || embedded::component(target).is_some(),
                "it maps the {role} {name} to `{target}`, for which it has no hash; install that file by its path"
            );
        }
    }
    Ok(())
}

/// A copy that is stored beside the mapping or in `RTUNNEL_HOME` spares the way to its origin.
pub fn restore(
    runtime: &Arc<Runtime>,
    (name, entry): (&String, &Installed),
    beside: &Path,
) -> Result<Candidate> {
    let (io, home) = (&runtime.io, Home::locate());
    let pin = Pin { sha256: Some(&entry.sha256), digest: entry.digest.as_deref() };
    let stored = |folder: &Path| {
        let file = stored_file(folder, name, entry);
        fetch(file.to_str()?, pin, io).ok()
    };
    let stored = stored(beside).or_else(|| stored(home.folder().ok()?));
    let Fetched { bytes, .. } = stored.map_or_else(|| fetch(&entry.origin, pin, io), Ok)?;
    let fetched = Fetched { bytes, digest: entry.digest.clone() };
    let mut candidate = Candidate::new(runtime, fetched, entry.origin.clone())?;
    ensure!(candidate.name == *name, "it calls itself {}", candidate.name);
    // It is never granted more than the mapping says.
    candidate.entry.provides.clone_from(&entry.provides);
    Ok(candidate)
}

pub fn upgrade(runtime: &Arc<Runtime>, (name, entry): (&String, &Installed)) -> Result<Candidate> {
    let source = match reference_in(&entry.origin) {
        Some(reference) => Repository::open(reference, &runtime.io)?.newest()?,
        None if entry.origin.to_ascii_lowercase().starts_with("http://") => {
            bail!("plain http can be tampered with; install the new file with its --sha256")
        }
        None => entry.origin.clone(),
    };
    let candidate = Candidate::fetch(runtime, &source, Pin::default())
        .with_context(|| format!("cannot use {source}"))?;
    ensure!(candidate.name == *name, "{source} now holds another component, {}", candidate.name);
    Ok(candidate)
}
