//! Resolves plugin names. The first mapping to have a name wins: the one on the command line, the
//! one in `RTUNNEL_HOME`, the bundled one. The working directory is never searched.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use rtunnel_contract::{PluginSpec, Role};
use rtunnel_job::diagnostics::did_you_mean;

use super::fetch::read_file;
use super::mapping::{Installed, Mapping};
use super::{Component, Home, Runtime, embedded};
use crate::sandbox::Limits;

/// A name that has been resolved.
#[derive(Clone)]
pub struct Plugin {
    pub component: Arc<Component>,
    pub spec: PluginSpec,
    pub origin: Origin,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Origin {
    Bundled(String),
    Installed(String, Installed),
    File(PathBuf),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bundled(_) => f.write_str("bundled"),
            Self::Installed(_, installed) => write!(f, "installed from {}", installed.origin),
            Self::File(path) => write!(f, "mapped to {}", path.display()),
        }
    }
}

pub struct Catalog {
    pub runtime: Arc<Runtime>,
    home: Home,
    installed: Mapping,
    /// Each with the folder that its paths start from.
    mappings: Vec<(Mapping, PathBuf)>,
    loaded: HashMap<String, Arc<Component>>,
    /// A component whose plugins come before those of any mapping.
    first: Option<(Origin, Arc<Component>)>,
}

impl Catalog {
    pub fn new(runtime: Arc<Runtime>, extra_mapping: Option<&Path>) -> Result<Self> {
        let home = Home::locate();
        let installed = home.mapping()?;
        let mut mappings = Vec::new();
        if let Some(path) = extra_mapping {
            mappings.push((Mapping::read(path)?, path.parent().unwrap_or(path).into()));
        }
        mappings.extend([
            (installed.clone(), home.folder().unwrap_or(Path::new("")).into()),
            (Mapping::bundled(), PathBuf::new()),
        ]);
        Ok(Self { runtime, home, installed, mappings, loaded: HashMap::new(), first: None })
    }

    pub fn put_first(&mut self, origin: Origin, component: &Arc<Component>) {
        self.loaded.insert(format!("{origin:?}"), component.clone());
        self.first = Some((origin, component.clone()));
    }

    /// Every name of a role, in alphabetical order.
    pub fn names(&self, role: Role) -> Vec<String> {
        let all = self.mappings.iter().flat_map(|(mapping, _)| mapping.names(role).keys());
        let mut names: Vec<String> = all.cloned().collect();
        names.sort_by_key(|name| name.to_lowercase());
        names.dedup_by_key(|name| name.to_lowercase());
        names
    }

    /// Where a name leads, without loading anything.
    pub fn origin(&self, role: Role, name: &str) -> Result<Origin> {
        let is_it = |spec: &PluginSpec| spec.role == role && spec.name.eq_ignore_ascii_case(name);
        if let Some((origin, _)) =
            self.first.as_ref().filter(|(_, first)| first.description.plugins.iter().any(is_it))
        {
            return Ok(origin.clone());
        }
        let found = self.mappings.iter().enumerate().find_map(|(layer, (mapping, folder))| {
            Some((layer, folder, mapping.find(role, name)?.1))
        });
        let (layer, folder, target) = found.ok_or_else(|| self.unknown(role, name))?;
        let is_bundled_mapping = layer + 1 == self.mappings.len();
        Ok(match self.installed.components.get(target) {
            Some(installed) if !is_bundled_mapping => {
                Origin::Installed(target.clone(), installed.clone())
            }
            _ if embedded::component(target).is_some() => Origin::Bundled(target.clone()),
            _ if target.ends_with(".wasm") => Origin::File(folder.join(target)),
            _ => bail!(
                "the {role} `{name}` is mapped to `{target}`, which is neither a bundled or installed component nor a .wasm file"
            ),
        })
    }

    /// `Name.format` serves the blocks of that `file_format_type`, unless an earlier mapping has taken `Name`.
    pub fn name_for_format(&self, role: Role, name: &str, format: Option<&str>) -> String {
        let layer = |name: &str| {
            self.mappings.iter().position(|(mapping, _)| mapping.find(role, name).is_some())
        };
        let variant = format.map(|format| format!("{name}.{}", format.trim()));
        variant
            .filter(|variant| layer(variant).is_some_and(|own| Some(own) <= layer(name)))
            .unwrap_or(name.into())
    }

    fn unknown(&self, role: Role, name: &str) -> anyhow::Error {
        // A name such as `datax.streamreader` is of use only in a job of that dialect.
        let dialect =
            |name: &str| name.split_once('.').map(|(dialect, _)| dialect.to_ascii_lowercase());
        let mut names = self.names(role);
        names.retain(|known| dialect(known) == dialect(name));
        let plain = |name: &str| name.split_once('.').map_or(name, |(_, plain)| plain).to_owned();
        let names: Vec<String> = names.iter().map(|name| plain(name)).collect();
        let other_role = Role::ALL.into_iter().find(|&other| {
            self.mappings.iter().any(|(mapping, _)| mapping.find(other, name).is_some())
        });
        let hint = other_role.map_or_else(
            || did_you_mean(&plain(name), names.iter().map(String::as_str)),
            |other| format!("; it is a {other}"),
        );
        anyhow!(
            "there is no {role} named `{name}`{hint}\nThe {role}s are {}. `rtunnel install-plugin` adds others.",
            names.join(", ")
        )
    }

    /// `limits` apply while the component describes itself.
    pub fn resolve(&mut self, role: Role, name: &str, limits: Limits) -> Result<Plugin> {
        let origin = self.origin(role, name)?;
        let component = self
            .load(&origin, limits)
            .with_context(|| format!("cannot load the {role} `{name}` ({origin})"))?;
        // A mapping may give a component's only plugin of a role another name.
        let candidates: Vec<&PluginSpec> =
            component.description.plugins.iter().filter(|spec| spec.role == role).collect();
        let named = candidates.iter().find(|spec| spec.name.eq_ignore_ascii_case(name));
        let found = named.or(candidates.first().filter(|_| candidates.len() == 1));
        let missing = || format!("{} ({origin}) has no {role} named `{name}`", component.title());
        let mut spec = found.copied().with_context(missing)?.clone();
        if let Origin::Installed(_, installed) = &origin {
            let declared = installed.provided(role, &spec.name);
            spec.capabilities.retain(|capability| {
                declared.is_some_and(|declared| declared.capabilities.contains(capability))
            });
        }
        Ok(Plugin { component, spec, origin })
    }

    pub fn bytes(&self, origin: &Origin) -> Result<Cow<'static, [u8]>> {
        Ok(match origin {
            Origin::Bundled(name) => embedded::component(name).unwrap_or_default().into(),
            Origin::Installed(name, installed) => self.home.read(name, installed)?.into(),
            Origin::File(path) => read_file(path)?.into(),
        })
    }

    fn load(&mut self, origin: &Origin, limits: Limits) -> Result<Arc<Component>> {
        let key = format!("{origin:?}");
        if !self.loaded.contains_key(&key) {
            let component = Component::load(&self.runtime, &self.bytes(origin)?, limits)?;
            self.loaded.insert(key.clone(), Arc::new(component));
        }
        Ok(self.loaded[&key].clone())
    }
}
