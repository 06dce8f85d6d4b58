//! A block's options as its plugin gets them, and the way back from the plugin's faults to their lines.

use std::sync::Arc;

use rtunnel_contract::{Fault, PluginSpec, Role, Table};
use rtunnel_job::diagnostics::shortened;
use rtunnel_job::{Block, Node, OptionReader, Problem, Reporter, placeholders};

use super::host_options;
use crate::capability::{GrantRequest, Grants, declared_by};
use crate::plugin::Plugin;
use crate::sandbox::{Locator, Services};

pub struct Configured {
    /// As each input table of a sink sees them. Any other block has one entry.
    pub options: Vec<Node>,
    pub grants: Grants,
}

pub fn configure(
    reader: &OptionReader,
    block: &Block,
    plugin: &Plugin,
    inputs: &[Table],
    services: &Services,
) -> Result<Configured, Problem> {
    let (is_bundled, plugin) = (plugin.component.is_bundled(), &plugin.spec);
    check_names(reader, &block.options, plugin)?;
    // Gives the options that are left for the plugin.
    let add_grants = |written: &Node, grants: &mut Grants, with_placeholders: bool| {
        let mut for_plugin = written.clone();
        let mut request = GrantRequest {
            reader,
            plugin,
            is_bundled,
            services,
            inputs,
            block: written,
            for_plugin: &mut for_plugin,
            grants,
        };
        declared_by(plugin)
            .filter(|capability| capability.keeps_placeholders() == with_placeholders)
            .try_for_each(|capability| capability.grant(&mut request))
            .map(|()| for_plugin)
    };
    let filled: Vec<Node> = match block.role {
        Role::Sink if !inputs.is_empty() => {
            inputs.iter().map(|table| placeholders::fill(&block.options, table)).collect()
        }
        _ => vec![block.options.clone()],
    };
    let (mut options, mut first) = (Vec::new(), None);
    for written in filled {
        // Credentials go first, so that no alias of the plugin's can fetch them.
        let mut grants = Grants::default();
        let left = add_grants(&written, &mut grants, false)?;
        options.push(if plugin.options.is_empty() {
            left
        } else {
            reader.convert(&left, &plugin.options)?
        });
        if *first.get_or_insert_with(|| grants.clone()) != grants {
            let message = "table placeholders make its connection or `sandbox` options differ from table to table; write a sink for each";
            return Err(reader.problem(&block.options, message));
        }
    }
    let mut grants = first.unwrap_or_default();
    add_grants(&block.options, &mut grants, true)?;
    Ok(Configured { options, grants })
}

/// A misspelt option is a warning, or an error if it could send rows or a login to the wrong place.
fn check_names(reader: &OptionReader, block: &Node, plugin: &PluginSpec) -> Result<(), Problem> {
    let hosts = host_options(plugin);
    let uses_servers = declared_by(plugin).any(|capability| capability.reaches_servers());
    // A plugin that describes no options checks them itself.
    if !plugin.options.is_empty() {
        let known = [&plugin.options[..], &hosts].concat();
        if uses_servers {
            reader.refuse_risky_unknown(block, &known)?;
        }
        reader.warn_of_unknown(block, &known)?;
    }
    let connections = block.option("connections").filter(|_| uses_servers).and_then(Node::members);
    for (name, connection) in connections.into_iter().flatten() {
        // The empty name stands for the block's own connection.
        if name.is_empty() {
            return Err(reader.problem(connection, "each of the `connections` needs a name"));
        }
        reader.refuse_risky_unknown(connection, &hosts)?;
    }
    Ok(())
}

/// Tells the reporter which of the plugin's options are secret.
pub fn declare_secrets(plugin: &Plugin, reporter: &Reporter) {
    let declared = plugin.spec.options.iter().filter(|option| option.secret);
    declared
        .flat_map(|option| option.aliases.iter().chain([&option.name]))
        .for_each(|name| reporter.secrets.write().add_name(name));
}

/// Tells the reporter what to keep out of this plugin's messages.
pub fn learn_secrets(block: &Block, plugin: &Plugin, reporter: &Reporter) {
    declare_secrets(plugin, reporter);
    let section = [block.role.name().to_owned()];
    let mut secrets = reporter.secrets.write();
    block.options.clone().visit_scalars(|keys, node| {
        let text = node.typed_text().unwrap_or_default();
        // The plugin never gets these, and masking a password such as `user` would only betray it.
        let is_withheld = match keys {
            [key] | [_, _, key] if keys.len() == 1 || keys[0] == "connections" => {
                declared_by(&plugin.spec).any(|capability| capability.withholds(key, node))
            }
            _ => false,
        };
        if !is_withheld && secrets.covers(&[&section[..], keys].concat()) {
            secrets.add_value(text);
        }
        secrets.learn_from(text);
    });
}

/// `options` are the converted ones, whose names the plugin's faults use.
pub fn locator(subject: String, block: &Block, options: Node, reporter: Arc<Reporter>) -> Locator {
    let (written, section) = (block.options.clone(), [block.role.name().to_owned()]);
    Arc::new(move |fault: Fault| {
        let is_plugins =
            fault.option_path.first().is_some_and(|name| options.option(name).is_some());
        let node = if is_plugins { &options } else { &written }.nearest(&fault.option_path);
        let secrets = reporter.secrets.read();
        let message = secrets.mask_values(&fault.message);
        let mut problem = Problem::about(node.at, &subject, shortened(&message));
        problem.transient = fault.transient;
        if !secrets.covers(&[&section[..], &fault.option_path].concat()) {
            let offset = fault.offset.map(|offset| offset as usize);
            problem.excerpt = node.as_str().map(String::from).zip(offset);
        }
        problem
    })
}
