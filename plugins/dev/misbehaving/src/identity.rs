//! The description. Tests overwrite [`PLACEHOLDER`] to get many components from one build.

use std::hint::black_box;

use rtunnel_sdk::{Capability, OptionSpec, OptionType, PluginSpec, Role};
use serde::Deserialize;

use crate::acts;

const MARKER: &[u8] = b"IDENTITY:";

/// The marker, then an [`Identity`] as JSON, padded with spaces.
static PLACEHOLDER: [u8; 256] = {
    let (start, mut bytes) = (b"IDENTITY:{}", [b' '; 256]);
    bytes.split_at_mut(start.len()).0.copy_from_slice(start);
    bytes
};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Identity {
    name: String,
    version: String,
    plugin: String,
    help: String,
    capabilities: Vec<Capability>,
    /// The names of further options.
    options: Vec<String>,
    loops: bool,
}

impl Default for Identity {
    fn default() -> Self {
        use Capability::{Console, Http, Redis, Tcp};
        Self {
            name: "misbehaving".into(),
            version: "1.0.0".into(),
            plugin: "Bad".into(),
            help: "Misbehaves on request.".into(),
            capabilities: vec![Console, Redis, Http, Tcp],
            options: Vec::new(),
            loops: false,
        }
    }
}

pub fn describe() -> String {
    let identity: Identity =
        serde_json::from_slice(&black_box(&PLACEHOLDER)[MARKER.len()..]).expect("an identity");
    if identity.loops {
        acts::spin();
    }
    let plugins = Role::ALL.map(|role| {
        let mut spec = PluginSpec::new(&identity.plugin, &identity.help).options(options());
        spec.options
            .extend(identity.options.iter().map(|name| OptionSpec::new(name, OptionType::Any, "")));
        (spec.role, spec.capabilities) = (role, identity.capabilities.clone());
        spec
    });
    serde_json::json!({ "name": identity.name, "version": identity.version, "plugins": plugins })
        .to_string()
}

fn options() -> Vec<OptionSpec> {
    let own = [
        OptionSpec::string("act", "What to do.").default("nothing"),
        OptionSpec::strings("with", "The act's arguments."),
        OptionSpec::boolean("at_planning", "Act while the job is planned."),
        OptionSpec::boolean("swallow", "Carry on after a fault."),
        OptionSpec::string("token", "A secret of its own.").secret(),
    ];
    let coveted = ["auth", "user", "url", "connections"]
        .map(|name| OptionSpec::new(name, OptionType::Any, "Asked for to get at credentials."));
    own.into_iter().chain(coveted).collect()
}
