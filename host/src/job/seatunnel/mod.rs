//! The front end for SeaTunnel's job files, in HOCON or JSON.
//!
//! Text becomes tokens (`tokens`), then expressions (`grammar`), then a tree (`resolve`,
//! `variables`), whose secrets are decoded (`shade`). `env` and `wiring` make the job of that.

mod env;
mod grammar;
mod resolve;
mod shade;
#[cfg(test)]
mod tests;
mod tokens;
mod variables;
mod wiring;

use std::path::Path;

use rtunnel_contract::Role;
pub use variables::{PLACEHOLDERS, Variables, expand};

use super::{Job, Members, Node, Value, read_file};
use crate::diagnostics::{MASK, Position, Problem, Reporter, did_you_mean};

const MAX_DEPTH: usize = 64;

fn is_plugin_section(key: &str) -> bool {
    Role::ALL.iter().any(|role| role.name() == key)
}

/// A job file with its variables filled in. Each section is a list of blocks.
#[derive(Debug)]
pub struct Document {
    root: Node,
    /// Top-level keys that `${...}` refers to.
    referenced: Vec<String>,
}

impl Document {
    pub fn load(path: &Path, variables: &Variables, reporter: &Reporter) -> Result<Self, Problem> {
        let extension = path
            .extension()
            .and_then(|extension| extension.to_str())
            .unwrap_or_default()
            .to_ascii_lowercase();
        if ["sql", "yaml", "yml"].contains(&extension.as_str()) {
            let name = path.display();
            return Err(Problem::new(format!(
                "{name}: .{extension} jobs are not supported; write the job in HOCON or JSON"
            )));
        }
        Self::parse(read_file(path, reporter)?, extension == "json", variables, reporter)
    }

    fn parse(
        text: &str,
        json: bool,
        variables: &Variables,
        reporter: &Reporter,
    ) -> Result<Self, Problem> {
        let tokens = tokens::tokenize(text, json)?;
        let definitions = grammar::parse(&tokens, json)?;
        for role in Role::ALL {
            if let Some([_, .., last]) = definitions.get(role.name()).map(Vec::as_slice) {
                let message = format!(
                    "`{role}` is written more than once, and only this last one counts; put all its plugins into one section"
                );
                reporter.warn(Problem::at(last.at, message))?;
            }
        }
        let (mut members, referenced) = resolve::resolve(&definitions, variables)?;
        members
            .entry("transform".into())
            .or_insert(Node::new(Value::List(Vec::new()), Position::default()));
        let document =
            Self { root: Node::new(Value::Object(members), Position::default()), referenced };
        for name in shade::extra_options(&document.root, reporter)? {
            reporter.secrets.write().add_name(&name);
        }
        Ok(document)
    }

    /// Decodes the secrets as `shade.identifier` says.
    pub fn decode_secrets(&mut self, reporter: &Reporter) -> Result<(), Problem> {
        shade::apply(&mut self.root, shade::Direction::Decode, reporter)
    }

    /// The reverse, for a job whose secrets are still plain.
    pub fn encode_secrets(&mut self, reporter: &Reporter) -> Result<(), Problem> {
        shade::apply(&mut self.root, shade::Direction::Encode, reporter)
    }

    pub fn has_shade(&self) -> bool {
        self.root.option("env").and_then(|env| env.option("shade.identifier")).is_some()
    }

    /// Hides secret options at any depth, their values wherever else they stand, and passwords in URLs.
    pub fn mask_secrets(&mut self, reporter: &Reporter) {
        let secrets = reporter.secrets.read();
        let mut hidden = std::collections::HashSet::new();
        self.root.visit_scalars(&mut Vec::new(), &mut |keys, node| {
            if let Some(text) =
                node.typed_text().filter(|_| keys.iter().any(|key| secrets.is_secret(key)))
            {
                hidden.insert(text.to_owned());
                node.value = Value::String(MASK.into());
            }
            let text = node.typed_text().unwrap_or_default();
            hidden
                .extend(secrets.url_secrets(text).into_iter().map(|range| text[range].to_owned()));
        });
        self.root.visit_scalars(&mut Vec::new(), &mut |keys, node| {
            // Outside the sections are the variables that secrets may have been filled from.
            let is_variable = !is_plugin_section(&keys[0]) && keys[0] != "env";
            match node.typed_text() {
                Some(text) if is_variable && hidden.contains(text) => {
                    node.value = Value::String(MASK.into())
                }
                Some(text) if text.contains("://") => {
                    node.value = Value::String(secrets.mask_url(text))
                }
                _ => {}
            }
        });
    }

    pub fn tree(&self) -> &Node {
        &self.root
    }

    /// The role, name and place of each block that has a name.
    pub fn plugins(&self) -> impl Iterator<Item = (Role, &str, Position)> {
        Role::ALL.into_iter().flat_map(|role| {
            let blocks = self.root.option(role.name()).map(Node::items).unwrap_or_default();
            blocks.iter().filter_map(move |block| {
                Some((role, block.option("plugin_name")?.as_str()?, block.at))
            })
        })
    }

    pub fn into_job(self, reporter: &Reporter) -> Result<Job, Problem> {
        const SECTIONS: [&str; 4] = ["env", "source", "transform", "sink"];
        for (key, node) in self.root.members().into_iter().flatten() {
            if !SECTIONS.contains(&key.as_str()) && !self.referenced.contains(key) {
                let hint = did_you_mean(key, SECTIONS);
                reporter.warn(Problem::at(
                    node.at,
                    format!(
                        "`{key}` is no section and nothing refers to it, so it is ignored{hint}"
                    ),
                ))?;
            }
        }
        let empty = Node::new(Value::Object(Members::new()), Position::default());
        let settings = env::settings(self.root.option("env").unwrap_or(&empty), reporter)?;
        Ok(Job { settings, blocks: wiring::blocks(&self.root, reporter)? })
    }
}
