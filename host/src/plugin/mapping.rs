//! `plugin-mapping.toml`: which component serves which plugin name.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rtunnel_contract::{Capability, Role};
use serde::{Deserialize, Serialize};

use super::component::is_plain_name;

const FORMAT_VERSION: u32 = 1;

/// From a plugin's name, in any letter case, to a component's name or a `.wasm` file's path.
pub type Names = BTreeMap<String, String>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mapping {
    version: u32,
    source: Names,
    transform: Names,
    sink: Names,
    /// What `install-plugin` has stored beside this file.
    pub components: BTreeMap<String, Installed>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Installed {
    pub version: String,
    pub sha256: String,
    /// The file, URL or `oci://` reference that it came from.
    pub origin: String,
    /// That of its manifest in a registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    pub provides: Vec<Provided>,
}

/// One plugin of an installed component, with what it declared then. It is never granted more.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Provided {
    pub role: Role,
    pub name: String,
    pub capabilities: Vec<Capability>,
}

fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:").is_some_and(|hash| is_plain_name(hash, ""))
}

impl Default for Mapping {
    fn default() -> Self {
        Self {
            version: FORMAT_VERSION,
            source: Names::new(),
            transform: Names::new(),
            sink: Names::new(),
            components: BTreeMap::new(),
        }
    }
}

impl Mapping {
    pub fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: Option<u32>,
        }
        let version = toml::from_str::<Versioned>(text)?.version.unwrap_or(FORMAT_VERSION);
        ensure!(
            version == FORMAT_VERSION,
            "it has format version {version}, and this rtunnel reads version {FORMAT_VERSION}; use a newer rtunnel"
        );
        let mapping: Self = toml::from_str(text)?;
        for (name, installed) in &mapping.components {
            ensure!(
                is_plain_name(name, "-_")
                    && is_plain_name(&installed.sha256, "")
                    && installed.digest.as_deref().is_none_or(is_digest),
                "the entry of the component `{name}` is malformed"
            );
        }
        for role in Role::ALL {
            for name in mapping.names(role).keys() {
                ensure!(
                    mapping.find(role, name).is_some_and(|(first, _)| first == name),
                    "it names the {role} `{name}` twice, in different letter case"
                );
            }
        }
        Ok(mapping)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).map_err(Into::into);
        text.and_then(|text| Self::parse(&text))
            .with_context(|| format!("cannot read the plugin mapping {}", path.display()))
    }

    pub fn bundled() -> Self {
        Self::parse(super::embedded::MAPPING).expect("the build has read this mapping")
    }

    pub fn names(&self, role: Role) -> &Names {
        match role {
            Role::Source => &self.source,
            Role::Transform => &self.transform,
            Role::Sink => &self.sink,
        }
    }

    pub fn names_mut(&mut self, role: Role) -> &mut Names {
        match role {
            Role::Source => &mut self.source,
            Role::Transform => &mut self.transform,
            Role::Sink => &mut self.sink,
        }
    }

    /// The name as the mapping spells it, and its component.
    pub fn find(&self, role: Role, name: &str) -> Option<(&String, &String)> {
        self.names(role).iter().find(|(known, _)| known.eq_ignore_ascii_case(name))
    }
}

impl Installed {
    pub fn provided(&self, role: Role, name: &str) -> Option<&Provided> {
        self.provides
            .iter()
            .find(|provided| provided.role == role && provided.name.eq_ignore_ascii_case(name))
    }
}
