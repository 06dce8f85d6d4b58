//! The values given with `-i`, and `${name:default}` inside strings.

use std::collections::HashMap;

use crate::diagnostics::{Position, Problem, Reporter};
use crate::job::expand;
use crate::job::{Node, Value};

/// The names that are filled in for each table of a sink, and so are never variables.
pub const PLACEHOLDERS: [&str; 8] = [
    "database_name",
    "schema_name",
    "table_name",
    "schema_full_name",
    "table_full_name",
    "primary_key",
    "unique_key",
    "field_names",
];

#[derive(Debug, Default)]
pub struct Variables(HashMap<String, String>);

impl Variables {
    /// Each argument is `name=value`, or several of those with commas between them.
    pub fn parse(arguments: &[String], reporter: &Reporter) -> Result<Self, Problem> {
        let mut values = HashMap::new();
        for item in arguments.iter().flat_map(|argument| split_outside_brackets(argument)) {
            match item.split_once('=').map(|(name, value)| (name.trim(), value)) {
                Some((name, _)) if PLACEHOLDERS.contains(&name) => {
                    return Err(Problem::new(format!("-i cannot set `{name}`, which is a sink's table placeholder; choose another name")));
                }
                Some((name, value)) => drop(values.insert(name.into(), value.into())),
                None if item.trim().is_empty() => {}
                // It may be the rest of a password, so it is not shown.
                None => reporter.warn(Problem::new(
                    "an item of -i has no `=` and is ignored; -i splits at commas, so pass a value that holds one through the environment",
                ))?,
            }
        }
        Ok(Self(values))
    }

    /// The value for `${name}` outside quotes, where `[a,b]` is a list.
    pub(super) fn unquoted(&self, name: &str, at: Position) -> Option<Value> {
        let value = self.0.get(name)?;
        let Some(items) = value.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) else {
            return Some(Value::String(value.clone()));
        };
        let items = split_outside_brackets(items).filter(|_| !items.trim().is_empty());
        Some(Value::List(
            items.map(|item| Node::new(Value::String(item.trim().into()), at)).collect(),
        ))
    }

    /// Fills the variables inside a quoted string. An empty value counts as none.
    pub(super) fn fill(&self, text: &str) -> String {
        expand(text, |name, default| match self.0.get(name) {
            _ if PLACEHOLDERS.contains(&name) => None,
            Some(value) if !value.is_empty() => Some(value.clone()),
            _ => default.map(Into::into),
        })
    }
}

pub fn split_outside_brackets(text: &str) -> impl Iterator<Item = &str> {
    let (mut quoted, mut depth) = (false, 0_usize);
    text.split(move |character| {
        match character {
            '"' => quoted = !quoted,
            '[' if !quoted => depth += 1,
            ']' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && !quoted && depth == 0
    })
}
