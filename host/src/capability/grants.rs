//! The places that a block lets its plugin reach.
//!
//! A grant needs both a capability that the plugin declared and a place that the block names.
//! Places are read from the block as written, so a plugin's own defaults and aliases grant nothing.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use rtunnel_contract::{Capability as Name, OptionSpec, OptionType, PluginSpec, Role, Table};
use rtunnel_job::diagnostics::Problem;
use rtunnel_job::options::OptionReader;
use rtunnel_job::{Members, Node};

use super::ALL;
use crate::net::{Address, tls};
use crate::sandbox::Services;

/// One place, in a type of its capability's own.
pub trait Grant: Any + Send + Sync {
    /// What follows "may" in the output of `--check`.
    fn describe(&self, role: Role) -> String;
}

#[derive(Clone)]
struct Entry {
    capability: Name,
    /// The connection's. The block's own has the empty one.
    name: String,
    grant: Arc<dyn Grant>,
    equals: fn(&dyn Any, &dyn Any) -> bool,
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && (self.equals)(&*self.grant, &*other.grant)
    }
}

/// All of a block's. The default is none.
#[derive(Clone, Default, PartialEq)]
pub struct Grants(Vec<Entry>);

impl Grants {
    /// Those of one type, each with its name.
    pub fn named<G: Grant>(&self) -> impl Iterator<Item = (&str, &G)> {
        self.0.iter().filter_map(|entry| {
            Some((entry.name.as_str(), (&*entry.grant as &dyn Any).downcast_ref()?))
        })
    }

    pub fn all<G: Grant>(&self) -> impl Iterator<Item = &G> {
        self.named().map(|(_, grant)| grant)
    }

    pub fn get<G: Grant>(&self, name: &str) -> Option<&G> {
        self.named().find(|(own, _)| *own == name).map(|(_, grant)| grant)
    }

    /// Whether the block itself names a place for this capability, outside its `connections`.
    pub fn has_own(&self, capability: Name) -> bool {
        self.0.iter().any(|entry| entry.capability == capability && entry.name.is_empty())
    }

    pub fn has(&self, capability: Name) -> bool {
        self.0.iter().any(|entry| entry.capability == capability)
    }

    pub fn describe(&self, role: Role) -> impl Iterator<Item = String> {
        let mut entries: Vec<&Entry> = self.0.iter().collect();
        entries.sort_by_key(|entry| {
            (ALL.iter().position(|each| each.name() == entry.capability), &entry.name)
        });
        entries.into_iter().map(move |entry| match entry.name.as_str() {
            "" => format!("may {}", entry.grant.describe(role)),
            name => format!("may {}, as `{name}`", entry.grant.describe(role)),
        })
    }
}

/// What a capability reads its grants from, and adds them to.
pub struct GrantRequest<'a> {
    pub reader: &'a OptionReader<'a>,
    pub plugin: &'a PluginSpec,
    /// Other plugins get less by default.
    pub is_bundled: bool,
    pub services: &'a Services,
    pub inputs: &'a [Table],
    /// The options as written.
    pub block: &'a Node,
    /// The options that the plugin will get. Credentials are taken out of these.
    pub for_plugin: &'a mut Node,
    pub grants: &'a mut Grants,
}

impl GrantRequest<'_> {
    pub fn add<G: Grant + PartialEq>(&mut self, capability: Name, name: &str, grant: G) {
        let equals =
            |one: &dyn Any, other: &dyn Any| one.downcast_ref::<G>() == other.downcast_ref();
        let entry = Entry { capability, name: name.into(), grant: Arc::new(grant), equals };
        if self.grants.0.last() != Some(&entry) {
            self.grants.0.push(entry);
        }
    }

    /// The options of one connection, as the plugin will get them.
    pub fn plugins_view(&mut self, connection: &str) -> Option<&mut Members> {
        let path: &[&str] = if connection.is_empty() { &[] } else { &["connections", connection] };
        path.iter().try_fold(&mut *self.for_plugin, |node, key| node.member_mut(key))?.members_mut()
    }

    /// Whether the plugin can reach nothing else, so that the block's places must be for this.
    pub fn declares_only(&self, only: Name) -> bool {
        self.plugin.capabilities.iter().all(|other| [only, Name::Console].contains(other))
    }
}

pub fn connections_spec() -> OptionSpec {
    OptionSpec::new(
        "connections",
        OptionType::map(OptionType::Any),
        "Further connections by name, each a block of these options, for plugins that use several.",
    )
}

/// The block and each entry of its `tables_configs`.
pub fn with_table_entries(block: &Node) -> impl Iterator<Item = &Node> {
    [block].into_iter().chain(block.option("tables_configs").map(Node::items).unwrap_or_default())
}

pub fn addresses(
    reader: &OptionReader,
    block: &Node,
    option: &str,
    written: &[String],
) -> Result<Vec<Address>, Problem> {
    let parse = |(index, text): (usize, &String)| {
        Address::parse(text).map_err(|cause| {
            let shown = reader.reporter.secrets.read().mask_line(text);
            let node = block.nearest(&[option.into(), index.to_string()]);
            reader.problem(
                node,
                &format!("`{option}[{index}]` must be `host:port`, but in `{shown}` {cause}"),
            )
        })
    };
    written.iter().enumerate().map(parse).collect()
}

/// Reads the files that the settings name, so that a wrong one rejects the job.
pub fn tls_settings(reader: &OptionReader, block: &Node) -> Result<tls::Settings, Problem> {
    let specs = tls::Settings::specs();
    let settings: tls::Settings = reader.read(block, &specs)?;
    if let Some(written) = specs.iter().find_map(|spec| block.option(&spec.name)) {
        settings.connector().map_err(|error| reader.problem(written, &format!("{error:#}")))?;
    }
    if settings.tls_verify == Some(false) {
        reader.reporter.notice(&reader.problem_with(
            block,
            "tls_verify",
            "certificates are not verified, so the server may be an impostor",
        ));
    }
    Ok(settings)
}

/// The strings of one option.
pub fn strings(
    reader: &OptionReader,
    block: &Node,
    spec: OptionSpec,
) -> Result<Vec<String>, Problem> {
    let name = spec.name.clone();
    let mut read: BTreeMap<String, Vec<String>> = reader.read(block, &[spec])?;
    Ok(read.remove(&name).unwrap_or_default())
}

/// Reads a size such as `512MB`.
pub fn megabytes(text: &str) -> Option<usize> {
    let (number, unit) = text.split_at(text.find(|character: char| !character.is_ascii_digit())?);
    let factor = match unit.trim().to_ascii_lowercase().as_str() {
        "m" | "mb" | "mib" => 1,
        "g" | "gb" | "gib" => 1024,
        _ => return None,
    };
    number.parse::<usize>().ok()?.checked_mul(factor)
}
