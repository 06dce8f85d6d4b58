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

use rtunnel_contract::Role;
pub use variables::{PLACEHOLDERS, Variables, split_outside_brackets};

use super::{Job, MAX_DEPTH, Members, Node, Value, masking};
use crate::diagnostics::{Position, Problem, Reporter, did_you_mean};

fn is_plugin_section(key: &str) -> bool {
    Role::ALL.iter().any(|role| role.name() == key)
}

/// A job file with its variables filled in. Each section is a list of blocks.
#[derive(Debug, Clone)]
pub struct Document {
    root: Node,
    /// Top-level keys that `${...}` refers to.
    referenced: Vec<String>,
}

impl Document {
    pub fn parse(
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

    /// Outside the sections are the variables that secrets may have been filled from.
    pub fn mask_secrets(&mut self, reporter: &Reporter) {
        masking::mask(&mut self.root, reporter, |key| !is_plugin_section(key) && key != "env");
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
