//! The options that the host reads from a block, beside the plugin's own.

use rtunnel_contract::{OptionSpec, OptionType, PluginSpec, fault};
use rtunnel_job::Problem;

use super::Stage;
use super::common::Common;
use crate::capability::{Capability, connections_spec, declared_by};
use crate::plugin::Plugin;

pub fn host_options(plugin: &PluginSpec) -> Vec<OptionSpec> {
    options_of(declared_by(plugin), plugin)
}

fn options_of(
    capabilities: impl Iterator<Item = &'static dyn Capability>,
    plugin: &PluginSpec,
) -> Vec<OptionSpec> {
    let mut all: Vec<OptionSpec> = Vec::new();
    let places = capabilities.flat_map(|capability| capability.options(plugin.role));
    for spec in places.chain(Common::specs(plugin.role)) {
        if !all.iter().any(|known| known.name == spec.name) {
            all.push(spec);
        }
    }
    all
}

impl Stage {
    /// A plugin that is not bundled and asks for more than its block gives is misconfigured, or asks for too much.
    pub fn check_all_granted(&self) -> Result<(), Problem> {
        let Plugin { component, spec, .. } = &self.plugin;
        let lacking =
            declared_by(spec).find(|capability| !self.access.grants.has(capability.name()));
        match lacking.filter(|_| !component.is_bundled()) {
            None => Ok(()),
            Some(capability) => Err(self.problem(fault!(
                "it declares the capability `{}`, for which its block names no place; {}",
                capability.name(),
                capability.how_to_grant()
            ))),
        }
    }

    /// The host's options for the block and then the plugin's own, each saying whether it may
    /// change when the job is continued. A name may be in both.
    pub fn option_specs(&self) -> Vec<OptionSpec> {
        let (plugin, mut connections) = (&self.plugin.spec, connections_spec());
        // Where all servers are among the `connections`, a name like `user` is the plugin's to explain.
        let in_use = declared_by(plugin).filter(|capability| {
            self.access.grants.has_own(capability.name())
                || !capability.options(plugin.role).contains(&connections)
        });
        let mut hosts = options_of(in_use, plugin);
        // A position in a log says itself which servers can go on from it, as after a failover.
        for spec in hosts.iter_mut().filter(|spec| spec.name == "url") {
            spec.incidental |= self.plan.changelog.is_some();
        }
        connections.option_type = OptionType::map(OptionType::Object(host_options(plugin)));
        [connections].into_iter().chain(hosts).chain(plugin.options.iter().cloned()).collect()
    }
}
