//! `plugins`: the list, one plugin's options, and what a component holds.

use anyhow::Context;
use rtunnel_contract::{Capability, OptionSpec, PluginSpec, Role};
use rtunnel_job::Problem;
use rtunnel_job::diagnostics::{did_you_mean, printable_line};

use super::option_reference::{Entry, entries};
use crate::cli::output::layout::{table, wrap};
use crate::cli::{Failure, Invocation, print, with_runtime};
use crate::plan::host_options;
use crate::plugin::{self, Candidate, Catalog, Origin, Pin, Plugin};
use crate::sandbox::Limits;

pub fn show(
    name: Option<&str>,
    sha256: Option<&str>,
    invocation: &Invocation,
) -> Result<(), Failure> {
    let is_source = |name: &&str| name.contains('/') || name.ends_with(".wasm") || sha256.is_some();
    match name.filter(is_source) {
        Some(source) => inspect(source, sha256),
        None => list_or_describe(name, invocation),
    }
}

/// The component runs only to describe itself, with no grants, and nothing is installed.
fn inspect(source: &str, sha256: Option<&str>) -> Result<(), Failure> {
    let origin = plugin::origin(source);
    let Candidate { entry, component, .. } = with_runtime(|runtime| {
        let candidate = Candidate::fetch(&runtime, source, Pin { sha256, digest: None });
        Ok(candidate.with_context(|| format!("cannot load {origin}"))?)
    })?;
    let mut pages = vec![format!("{} from {origin}\nSHA-256 {}", component.title(), entry.sha256)];
    pages[0].extend(entry.digest.map(|digest| format!("\nDigest {digest}")));
    pages.extend(component.description.plugins.iter().map(|spec| page(spec, &component.title())));
    print(&pages.join("\n\n"))
}

fn list_or_describe(name: Option<&str>, invocation: &Invocation) -> Result<(), Failure> {
    invocation.with_catalog(|mut catalog| {
        let names = |role| catalog.names(role).into_iter().map(move |name| (role, name));
        let all: Vec<(Role, String)> = Role::ALL.into_iter().flat_map(names).collect();
        let Some(name) = name else { return print(&list(&mut catalog, &all)) };
        let mut pages = Vec::new();
        // `LocalFile` has `LocalFile.parquet` for one of its formats.
        let is_wanted = |known: &str| known.eq_ignore_ascii_case(name);
        let is_format = |role: Role, known: &str| {
            known
                .split_once('.')
                .is_some_and(|(base, _)| is_wanted(base) && all.contains(&(role, base.into())))
        };
        for (role, known) in
            all.iter().filter(|(role, known)| is_wanted(known) || is_format(*role, known))
        {
            let Plugin { component, spec, origin } =
                catalog.resolve(*role, known, Limits::default())?;
            pages.push(page(&spec, &format!("{}, {origin}", component.title())));
        }
        if pages.is_empty() {
            let hint = did_you_mean(name, all.iter().map(|(_, known)| known.as_str()));
            return Err(Problem::new(format!(
                "there is no plugin named `{name}`{hint}\n`rtunnel plugins` lists them."
            ))
            .into());
        }
        print(&pages.join("\n\n"))
    })
}

/// Compiles only what a mapping names by its path, since nothing else tells that one's version.
fn list(catalog: &mut Catalog, all: &[(Role, String)]) -> String {
    let mut rows =
        vec![["NAME", "ROLE", "COMPONENT", "VERSION", "ORIGIN"].map(String::from).to_vec()];
    for (role, name) in all {
        let details = catalog.origin(*role, name).and_then(|origin| {
            let (component, version) = match &origin {
                Origin::Bundled(component) => (component.clone(), env!("CARGO_PKG_VERSION").into()),
                Origin::Installed(component, installed) => {
                    (component.clone(), installed.version.clone())
                }
                Origin::File(_) => {
                    let description =
                        &catalog.resolve(*role, name, Limits::default())?.component.description;
                    (description.name.clone(), description.version.clone())
                }
            };
            Ok([component, version, origin.to_string()])
        });
        let details =
            details.unwrap_or_else(|error| ["?".into(), "?".into(), format!("{error:#}")]);
        let cells = [name.clone(), role.to_string()].into_iter().chain(details);
        rows.push(cells.map(|cell| printable_line(&cell)).collect());
    }
    table(&rows)
}

pub fn capabilities(declared: &[Capability]) -> String {
    let names: Vec<String> = declared.iter().map(Capability::to_string).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

fn page(spec: &PluginSpec, whence: &str) -> String {
    let mut lines = vec![
        format!("{} {} ({whence})", spec.role, spec.name),
        spec.help.clone(),
        format!("Capabilities: {}", capabilities(&spec.capabilities)),
    ];
    if !spec.example.is_empty() {
        lines.extend([String::new(), "Example:".into()]);
        lines.extend(example_lines(&spec.example));
    }
    lines.extend([String::new(), "Options:".into()]);
    lines.extend(option_lines(&spec.options));
    lines.extend([String::new(), "Options that the host reads:".into()]);
    let mut hosts = host_options(spec);
    hosts.retain(|option| !spec.options.iter().any(|own| own.name == option.name));
    lines.extend(option_lines(&hosts));
    let fitted = |line: &String| {
        wrap(printable_line(line).trim_start(), line.len() - line.trim_start().len())
    };
    lines.iter().map(fitted).collect::<Vec<_>>().join("\n")
}

/// A block with a line for each of its own options, since HOCON cannot be broken just anywhere.
fn example_lines(block: &str) -> Vec<String> {
    let (mut lines, mut depth, mut is_quoted) = (vec![String::from("  ")], 0_usize, false);
    for character in block.chars() {
        is_quoted ^= character == '"';
        let mark = if is_quoted { ' ' } else { character };
        depth = depth.saturating_sub(usize::from(matches!(mark, '}' | ']')))
            + usize::from(matches!(mark, '{' | '['));
        let last = lines.last_mut().expect("there is a first line");
        match (mark, depth) {
            ('}', 0) => lines.push("  }".into()),
            ('{' | ',', 1) => {
                last.extend((mark == '{').then_some(mark));
                lines.push("   ".into());
            }
            _ => last.push(character),
        }
    }
    lines.retain(|line| !line.trim().is_empty());
    lines
}

fn option_lines(options: &[OptionSpec]) -> Vec<String> {
    let lines = |entry: Entry| {
        let help = (!entry.help.is_empty()).then(|| format!("      {}", entry.help));
        [format!("  {}: {}", entry.name, entry.facts)].into_iter().chain(help)
    };
    entries(options, "").into_iter().flat_map(lines).collect()
}
