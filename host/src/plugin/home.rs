//! `RTUNNEL_HOME`: installed components and their mapping.
//!
//! A change takes the folder's lock, stores its files under names that hold their hash, and then
//! replaces the mapping in one rename. So a reader sees all of it or none.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rtunnel_contract::Role;
use rtunnel_job::diagnostics::did_you_mean;
use semver::Version;

use super::fetch::{read_file, sha256};
use super::mapping::{Installed, Mapping};
use super::{Candidate, Provided, embedded};

const MAPPING_FILE: &str = "plugin-mapping.toml";

/// Where the component is kept, beside a mapping in this folder.
pub(super) fn stored_file(folder: &Path, name: &str, installed: &Installed) -> PathBuf {
    folder.join("plugins").join(format!("{name}-{}.wasm", installed.sha256))
}

/// A user whose home folder is missing or unreadable can still run bundled plugins.
pub struct Home {
    folder: Option<PathBuf>,
    /// `RTUNNEL_HOME` names it, so it is a fault if it cannot be read.
    is_chosen: bool,
}

impl Home {
    pub fn locate() -> Self {
        let chosen = std::env::var_os("RTUNNEL_HOME").filter(|folder| !folder.is_empty());
        let is_chosen = chosen.is_some();
        let usual = || Some(dirs::data_dir()?.join("rtunnel"));
        Self { folder: chosen.map(PathBuf::from).or_else(usual), is_chosen }
    }

    pub fn folder(&self) -> Result<&Path> {
        self.folder.as_deref().context("there is no folder for plugins; set RTUNNEL_HOME")
    }

    pub fn mapping(&self) -> Result<Mapping> {
        match self.folder.as_ref().map(|folder| folder.join(MAPPING_FILE)) {
            Some(path) if path.try_exists().unwrap_or(self.is_chosen) => Mapping::read(&path),
            _ => Ok(Mapping::default()),
        }
    }

    fn file_of(&self, name: &str, installed: &Installed) -> Result<PathBuf> {
        Ok(stored_file(self.folder()?, name, installed))
    }

    pub(super) fn read(&self, name: &str, installed: &Installed) -> Result<Vec<u8>> {
        let path = self.file_of(name, installed)?;
        let bytes = read_file(&path)?;
        ensure!(
            sha256(&bytes) == installed.sha256,
            "{} no longer matches the SHA-256 hash that it was installed with; install it again",
            path.display()
        );
        Ok(bytes)
    }

    /// Installs all or none. Gives the version that each one replaced.
    pub fn install(&self, candidates: &[Candidate], force: bool) -> Result<Vec<Option<String>>> {
        self.change(|mapping| {
            let replaced = candidates.iter().map(|candidate| add(mapping, candidate, force));
            let replaced = replaced.collect::<Result<_>>()?;
            self.store(candidates).map(|()| replaced)
        })
    }

    /// As `install`, for the components of another mapping. Its names lead where they do there, and
    /// the versions that it pins may be older than those here.
    pub fn restore(
        &self,
        wanted: &Mapping,
        candidates: &[Candidate],
        force: bool,
    ) -> Result<Vec<Option<String>>> {
        self.change(|mapping| {
            let replaced = candidates.iter().map(|new| remove(mapping, &new.name).map(|old| old.version));
            let replaced = replaced.collect();
            for candidate in candidates {
                // An upgrade is held against what the other mapping has agreed to.
                let (mut beside, agreed) = (mapping.clone(), &wanted.components[&candidate.name]);
                if agreed.sha256 != candidate.entry.sha256 {
                    beside.components.insert(candidate.name.clone(), agreed.clone());
                }
                check(&beside, candidate, force)?;
            }
            candidates.iter().try_for_each(|candidate| add(mapping, candidate, true).map(drop))?;
            for role in Role::ALL {
                for (name, component) in wanted.names(role) {
                    let owner = mapping.find(role, name).map(|(_, owner)| owner);
                    let is_free = match owner {
                        Some(owner) => owner == component || wanted.components.contains_key(owner),
                        None => Mapping::bundled().find(role, name).is_none_or(|(_, own)| own == component),
                    };
                    ensure!(is_free || force, "the {role} {name} belongs to another component; to give it to {component}, pass --force");
                    claim(mapping, role, name, component);
                }
            }
            self.store(candidates).map(|()| replaced)
        })
    }

    fn store(&self, candidates: &[Candidate]) -> Result<()> {
        candidates.iter().try_for_each(|Candidate { name, entry, bytes, .. }| {
            write_atomically(&self.file_of(name, entry)?, bytes)
        })
    }

    /// Removes the component that has this name, or that serves a plugin of this name.
    pub fn uninstall(&self, name: &str) -> Result<(String, Installed)> {
        self.change(|mapping| {
            let component = component_called(mapping, name)?;
            let removed = remove(mapping, &component)
                .with_context(|| format!("{component} is not installed"))?;
            Ok((component, removed))
        })
    }

    fn change<T>(&self, edit: impl FnOnce(&mut Mapping) -> Result<T>) -> Result<T> {
        let folder = self.folder()?;
        let lock = fs::create_dir_all(folder.join("plugins")).and_then(|()| File::open(folder));
        let lock = lock.with_context(|| {
            format!("cannot use the folder {}; RTUNNEL_HOME chooses another", folder.display())
        })?;
        lock.lock()?;
        let before = self.mapping()?;
        let mut after = before.clone();
        let outcome = edit(&mut after)?;
        write_atomically(&folder.join(MAPPING_FILE), toml::to_string(&after)?.as_bytes())?;
        for (name, old) in &before.components {
            if after.components.get(name).is_none_or(|new| new.sha256 != old.sha256) {
                // The change has been made, and a file left over does no harm.
                let _ = fs::remove_file(self.file_of(name, old)?);
            }
        }
        Ok(outcome)
    }
}

fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let folder = path.parent().unwrap_or(path);
        let mut file = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o644))
            .tempfile_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn check(mapping: &Mapping, candidate: &Candidate, force: bool) -> Result<()> {
    let Candidate { name, entry, .. } = candidate;
    let objections = objections(mapping, candidate)?;
    if !force && !objections.is_empty() {
        bail!(
            "{name} {} was not installed: {}. To install it all the same, pass --force",
            entry.version,
            objections.join("; ")
        );
    }
    Ok(())
}

fn claim(mapping: &mut Mapping, role: Role, name: &str, component: &str) {
    let names = mapping.names_mut(role);
    names.retain(|known, _| !known.eq_ignore_ascii_case(name));
    names.insert(name.into(), component.into());
}

fn add(mapping: &mut Mapping, candidate: &Candidate, force: bool) -> Result<Option<String>> {
    check(mapping, candidate, force)?;
    let Candidate { name, entry, .. } = candidate;
    let replaced = remove(mapping, name).map(|old| old.version);
    entry.provides.iter().for_each(|provided| claim(mapping, provided.role, &provided.name, name));
    mapping.components.insert(name.clone(), entry.clone());
    Ok(replaced)
}

/// What the user must agree to with `--force`.
fn objections(mapping: &Mapping, Candidate { name, entry, .. }: &Candidate) -> Result<Vec<String>> {
    let (bundled, old, mut found) = (Mapping::bundled(), mapping.components.get(name), Vec::new());
    match old {
        None if embedded::component(name).is_some() => {
            found.push(format!("{name} is the name of a bundled component"))
        }
        Some(old) if Version::parse(&old.version)? > Version::parse(&entry.version)? => {
            found.push(format!("the installed version {} is newer", old.version))
        }
        _ => {}
    }
    for Provided { role, name: plugin, capabilities } in &entry.provides {
        match (mapping.find(*role, plugin), bundled.find(*role, plugin)) {
            (Some((_, owner)), _) if owner != name => {
                found.push(format!("the {role} {plugin} belongs to {owner}"))
            }
            (None, Some(_)) => found.push(format!("the {role} {plugin} is bundled")),
            _ => {}
        }
        let Some(old) = old else { continue };
        let had = |capability: &&_| {
            old.provided(*role, plugin).is_some_and(|old| old.capabilities.contains(capability))
        };
        for capability in capabilities.iter().filter(|capability| !had(capability)) {
            found.push(format!("its {role} {plugin} declares the capability {capability}, which in version {} it did not", old.version));
        }
    }
    Ok(found)
}

/// A name that the component had taken by force goes back to another that provides it.
fn remove(mapping: &mut Mapping, component: &str) -> Option<Installed> {
    let removed = mapping.components.remove(component)?;
    for role in Role::ALL {
        let freed: Vec<_> =
            mapping.names_mut(role).extract_if(.., |_, owner| owner == component).collect();
        for (name, _) in freed {
            let heir = mapping.components.iter().find_map(|(heir, installed)| {
                Some((installed.provided(role, &name)?.name.clone(), heir.clone()))
            });
            mapping.names_mut(role).extend(heir);
        }
    }
    Some(removed)
}

fn component_called(mapping: &Mapping, name: &str) -> Result<String> {
    if mapping.components.contains_key(name) {
        return Ok(name.into());
    }
    let owner = |role| Some(mapping.find(role, name)?.1.as_str());
    let owners: BTreeSet<&str> = Role::ALL.into_iter().filter_map(owner).collect();
    let owners = Vec::from_iter(owners);
    match owners[..] {
        [owner] => Ok(owner.into()),
        [] if super::is_bundled(name) => {
            bail!("{name} is bundled with rtunnel, and cannot be uninstalled")
        }
        [] => bail!(
            "no installed plugin or component is named `{name}`{}",
            did_you_mean(name, mapping.components.keys().map(String::as_str))
        ),
        _ => bail!(
            "several components have a plugin named `{name}`; name one of {}",
            owners.join(", ")
        ),
    }
}
