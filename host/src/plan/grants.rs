//! The options that the host reads from a block: its limits, and the places that it grants.
//!
//! A grant needs both a capability that the plugin declared and a place that the block names.
//! Places are read from the block as written, so a plugin's own defaults and aliases grant nothing.

use std::time::Duration;

use rtunnel_contract::{Capability, OptionSpec, PluginSpec, Role};
use serde::Deserialize;

use super::redis_grant;
use crate::capability::{Address, Grants, Limits, Origin, tls};
use crate::diagnostics::Problem;
use crate::job::options::OptionReader;
use crate::job::{Node, Value};

/// What the host reads from every block, whatever its plugin.
pub struct Common {
    pub limits: Limits,
    pub min_rows: u64,
}

impl Common {
    fn specs(role: Role) -> Vec<OptionSpec> {
        let min_rows = OptionSpec::integer(
            "min_rows",
            0..=i64::MAX,
            "Fail the job, before sinks commit, if fewer rows were read.",
        );
        let limits = [
            OptionSpec::string("sandbox.memory", "The most memory for each instance.")
                .default("512MB"),
            OptionSpec::string("sandbox.timeout", "The most computing time for one call.")
                .default("30s"),
            OptionSpec::string("sandbox.wait", "The most time for one call, waiting included.")
                .default("10m"),
        ];
        (role == Role::Source).then_some(min_rows).into_iter().chain(limits).collect()
    }

    pub fn read(reader: &OptionReader, block: &Node, role: Role) -> Result<Self, Problem> {
        let options = reader.convert(block, &Self::specs(role))?;
        let text = |name: &str| options.option(name).and_then(Node::typed_text).unwrap_or_default();
        let duration = |name: &str| {
            let parsed = text(name)
                .parse::<jiff::SignedDuration>()
                .ok()
                .and_then(|parsed| Duration::try_from(parsed).ok());
            let message =
                format!("`{name}` must be a time with its unit, such as 500ms, 30s or 10m");
            parsed
                .filter(|parsed| !parsed.is_zero())
                .ok_or_else(|| reader.problem_with(block, name, &message))
        };
        let memory = megabytes(text("sandbox.memory"))
            .filter(|megabytes| (1..=4096).contains(megabytes))
            .ok_or_else(|| {
                reader.problem_with(
                    block,
                    "sandbox.memory",
                    "`sandbox.memory` must be a size with its unit, from 1MB to 4GB",
                )
            })?;
        let limits = Limits {
            memory: memory << 20,
            timeout: duration("sandbox.timeout")?,
            wait: duration("sandbox.wait")?,
        };
        Ok(Self { limits, min_rows: text("min_rows").parse().unwrap_or(0) })
    }
}

fn megabytes(text: &str) -> Option<usize> {
    let (number, unit) = text.split_at(text.find(|character: char| !character.is_ascii_digit())?);
    let factor = match unit.trim().to_ascii_lowercase().as_str() {
        "m" | "mb" | "mib" => 1,
        "g" | "gb" | "gib" => 1024,
        _ => return None,
    };
    number.parse::<usize>().ok()?.checked_mul(factor)
}

fn place_specs(capability: Capability, role: Role) -> Vec<OptionSpec> {
    let own = match capability {
        Capability::Redis => return redis_grant::specs(role),
        Capability::Http => vec![
            OptionSpec::string("url", "An http or https URL, whose origin the plugin may reach."),
            OptionSpec::strings(
                "sandbox.http",
                "Further origins that it may reach, as a redirect needs.",
            ),
        ],
        Capability::Tcp => vec![OptionSpec::strings(
            "sandbox.tcp",
            "The addresses that the plugin may connect to, each `host:port`.",
        )],
        _ => return Vec::new(),
    };
    own.into_iter().chain(tls::Settings::specs()).collect()
}

/// Every option that the host reads from a block of this plugin.
pub fn host_options(plugin: &PluginSpec) -> Vec<OptionSpec> {
    let mut all: Vec<OptionSpec> = Vec::new();
    let places =
        plugin.capabilities.iter().flat_map(|&capability| place_specs(capability, plugin.role));
    for spec in places.chain(Common::specs(plugin.role)) {
        if !all.iter().any(|known| known.name == spec.name) {
            all.push(spec);
        }
    }
    all
}

pub fn grants(reader: &OptionReader, block: &Node, plugin: &PluginSpec) -> Result<Grants, Problem> {
    #[derive(Deserialize)]
    struct Places {
        #[serde(rename = "sandbox.http", alias = "sandbox.tcp", default)]
        listed: Vec<String>,
    }
    let declares = |capability: Capability| plugin.capabilities.contains(&capability);
    let listed = |capability: Capability| {
        reader
            .read::<Places>(block, &place_specs(capability, plugin.role))
            .map(|places| places.listed)
    };
    let mut grants = Grants {
        console: plugin.role == Role::Sink && declares(Capability::Console),
        ..Grants::default()
    };

    if declares(Capability::Http) {
        grants.http.extend(
            with_table_entries(block).filter_map(|node| Origin::of(node.option("url")?.as_str()?)),
        );
        for (index, url) in listed(Capability::Http)?.iter().enumerate() {
            let message =
                format!("`sandbox.http[{index}]` must be an origin such as https://example.com");
            grants.http.push(
                Origin::of(url)
                    .ok_or_else(|| reader.problem_with(block, "sandbox.http", &message))?,
            );
        }
        grants.http.dedup();
    }
    if declares(Capability::Tcp) {
        grants.tcp = addresses(reader, block, "sandbox.tcp", &listed(Capability::Tcp)?)?;
    }
    if declares(Capability::Http) || declares(Capability::Tcp) {
        grants.tls = tls_settings(reader, block)?;
    }
    if declares(Capability::Redis) {
        let has_other_places = declares(Capability::Http) || declares(Capability::Tcp);
        grants.redis = redis_grant::grants(reader, block, plugin.role, !has_other_places)?;
    }
    Ok(grants)
}

/// The block and each entry of its `tables_configs`.
pub(super) fn with_table_entries(block: &Node) -> impl Iterator<Item = &Node> {
    [block].into_iter().chain(block.option("tables_configs").map(Node::items).unwrap_or_default())
}

pub(super) fn addresses(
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
pub(super) fn tls_settings(reader: &OptionReader, block: &Node) -> Result<tls::Settings, Problem> {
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

/// The block without the credentials that the host uses on the plugin's behalf.
pub fn without_credentials(block: &Node, grants: &Grants) -> Node {
    let mut stripped = block.clone();
    for name in grants.redis.keys() {
        let path: &[&str] = if name.is_empty() { &[] } else { &["connections", name] };
        let connection = path.iter().try_fold(&mut stripped, |node, key| match &mut node.value {
            Value::Object(members) => members.get_mut(*key),
            _ => None,
        });
        if let Some(Node { value: Value::Object(members), .. }) = connection {
            members.retain(|key, node| !redis_grant::is_credential(key, node));
        }
    }
    stripped
}
