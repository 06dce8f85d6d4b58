//! `install-plugin` and `uninstall-plugin`.

mod plugin_config;

use std::path::Path;

use anyhow::Context;
use rtunnel_job::Problem;
use rtunnel_job::diagnostics::{did_you_mean, printable_line};

use super::plugins::capabilities;
use crate::cli::arguments::Install;
use crate::cli::{Failure, Invocation, print, with_runtime};
use crate::plugin::{self, Candidate, Home, Mapping, Pin, Provided, embedded, pinned};

pub fn install(options: &Install, invocation: &Invocation) -> Result<(), Failure> {
    let Install { sources, sha256, from, upgrade, force } = options;
    let Some(path) = from else {
        return if *upgrade {
            upgrade_installed(sources, *force)
        } else {
            add(sources, sha256, *force)
        };
    };
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    if plugin_config::is_one(&text) {
        if *upgrade {
            let message = "a plugin_config file pins nothing, so it takes no --upgrade";
            return Err(Problem::new(message).into());
        }
        return add(&plugin_config::sources(&text, path, &invocation.reporter)?, &[], *force);
    }
    let mapping = Mapping::read(path)?;
    pinned::check_pins(&mapping).with_context(|| format!("cannot restore {}", path.display()))?;
    let candidates = with_runtime(|runtime| {
        let beside = path.parent().unwrap_or(path);
        let get = |component: (&String, _)| {
            let candidate = match upgrade {
                true => pinned::upgrade(&runtime, component),
                false => pinned::restore(&runtime, component, beside),
            };
            candidate.with_context(|| cannot_get(&mapping, component.0))
        };
        Ok(mapping.components.iter().map(get).collect::<anyhow::Result<Vec<_>>>()?)
    })?;
    announce(&candidates, Home::locate().restore(&mapping, &candidates, *force)?)
}

fn cannot_get(mapping: &Mapping, name: &str) -> String {
    printable_line(&format!("cannot install {name} from {}", mapping.components[name].origin))
}

fn add(sources: &[String], hashes: &[String], force: bool) -> Result<(), Failure> {
    let (bundled, sources): (Vec<_>, Vec<_>) = sources
        .iter()
        .partition(|source| plugin::is_bundled(source) && !Path::new(source).is_file());
    if !hashes.is_empty() && hashes.len() != sources.len() {
        return Err(Problem::new(format!(
            "give --sha256 once for each of the {} files and URLs, in their order",
            sources.len()
        ))
        .into());
    }
    for name in bundled {
        print(&format!("{name} is bundled with rtunnel, so there is nothing to install."))?;
    }
    if sources.is_empty() {
        return Ok(());
    }
    let candidates = with_runtime(|runtime| {
        let examine = |(position, source): (usize, &&String)| {
            let pin = Pin { sha256: hashes.get(position).map(String::as_str), digest: None };
            Candidate::fetch(&runtime, source, pin).with_context(|| {
                format!("cannot install {}{}", plugin::origin(source), hint(source))
            })
        };
        Ok(sources.iter().enumerate().map(examine).collect::<anyhow::Result<Vec<_>>>()?)
    })?;
    announce(&candidates, Home::locate().install(&candidates, force)?)
}

/// All of them, unless some are named.
fn upgrade_installed(names: &[String], force: bool) -> Result<(), Failure> {
    let home = Home::locate();
    let mapping = home.mapping()?;
    if let Some(name) = names.iter().find(|name| !mapping.components.contains_key(*name)) {
        let hint = did_you_mean(name, mapping.components.keys().map(String::as_str));
        return Err(Problem::new(format!("no installed component is named `{name}`{hint}")).into());
    }
    let chosen =
        mapping.components.iter().filter(|(name, _)| names.is_empty() || names.contains(name));
    let mut candidates = with_runtime(|runtime| {
        let get = |component: (&String, _)| {
            pinned::upgrade(&runtime, component).with_context(|| cannot_get(&mapping, component.0))
        };
        Ok(chosen.map(get).collect::<anyhow::Result<Vec<_>>>()?)
    })?;
    let is_unchanged =
        |new: &mut Candidate| new.entry.sha256 == mapping.components[&new.name].sha256;
    for Candidate { name, entry, .. } in candidates.extract_if(.., is_unchanged) {
        print(&format!("{name} {} is up to date.", entry.version))?;
    }
    announce(&candidates, home.install(&candidates, force)?)
}

/// `replaced` has the version that each took the place of.
fn announce(candidates: &[Candidate], replaced: Vec<Option<String>>) -> Result<(), Failure> {
    for (Candidate { name, entry, .. }, replaced) in candidates.iter().zip(replaced) {
        let replaced = replaced.map(|old| format!(" in place of {old}")).unwrap_or_default();
        print(&format!("Installed {name} {}{replaced} (SHA-256 {})", entry.version, entry.sha256))?;
        for Provided { role, name, capabilities: declared } in &entry.provides {
            print(&printable_line(&format!(
                "  {role} {name}, capabilities: {}",
                capabilities(declared)
            )))?;
        }
    }
    Ok(())
}

/// For a name that SeaTunnel's own installer would have taken.
fn hint(source: &str) -> String {
    if !source.starts_with("connector-") || Path::new(source).exists() {
        return String::new();
    }
    let bundled: Vec<&str> = embedded::get().components.iter().map(|(name, _)| *name).collect();
    format!(
        " (a name alone leads to no registry, and the bundled components are {})",
        bundled.join(", ")
    )
}

pub fn uninstall(name: &str) -> Result<(), Failure> {
    let (component, removed) = Home::locate().uninstall(name)?;
    let named = |Provided { role, name, .. }: &Provided| format!("{role} {name}");
    let names = removed.provides.iter().map(named).collect::<Vec<_>>().join(", ");
    print(&printable_line(&format!("Uninstalled {component} {} ({names})", removed.version)))
}
