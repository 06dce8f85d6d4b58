//! The functions, a file for each family. Their tables serve the planner and the reference page.

mod collections;
mod conditional;
mod dates;
mod definition;
mod encoding;
mod numbers;
mod reference;
mod regexes;
mod strings;
mod vectors;

use rtunnel_sdk::{Result, fault};

use crate::plan::{Node, suggestion};
pub use dates::AT_TIME_ZONE;
use definition::Function;
pub use reference::reference_page;

/// Each family under its heading.
static FAMILIES: &[(&str, &[Function])] = &[
    ("Strings", strings::FUNCTIONS),
    ("Regular expressions", regexes::FUNCTIONS),
    ("Encodings, hashes and identifiers", encoding::FUNCTIONS),
    ("Numbers", numbers::FUNCTIONS),
    ("Dates and times", dates::FUNCTIONS),
    ("Nulls and conditions", conditional::FUNCTIONS),
    ("Arrays and maps", collections::FUNCTIONS),
    ("Vectors", vectors::FUNCTIONS),
];

/// `name` is in upper case.
pub fn call(name: &str, arguments: Vec<Node>) -> Result<Node> {
    let functions = FAMILIES.iter().flat_map(|(_, functions)| *functions);
    if let Some(function) = functions.clone().find(|known| known.names().any(|n| n == name)) {
        return function.bind(name, arguments);
    }
    if name == "EXPLODE" {
        return Err(fault!("EXPLODE goes after FROM, in LATERAL VIEW EXPLODE(array) AS alias"));
    }
    let names: Vec<&str> = functions.flat_map(Function::names).collect();
    Err(match suggestion(name, &names) {
        Some(nearest) => fault!("unknown function {name}; did you mean {nearest}?"),
        None => fault!("unknown function {name}"),
    })
}
