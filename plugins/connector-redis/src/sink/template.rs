//! Texts made of literals and columns: keys, hash fields and single values.

use rtunnel_sdk::formats::plain;
use rtunnel_sdk::{Field, Row};

#[derive(Debug, Clone, PartialEq)]
enum Part {
    Literal(String),
    Column(usize),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Template {
    parts: Vec<Part>,
    /// The names that were taken literally, since no column has them.
    pub unknown_names: Vec<String>,
}

impl Template {
    /// The column of that name, or else the text itself.
    pub fn column_or_literal(name: &str, fields: &[Field]) -> Self {
        let mut template = Self::default();
        template.push_name(name, fields);
        template
    }

    /// Each `${name}` and each innermost `{name}` is a column or literal. Outer braces stay, which
    /// is how a cluster's hash tag is written: `u:{{id}}`.
    pub fn with_placeholders(text: &str, fields: &[Field]) -> Self {
        let mut template = Self::default();
        for piece in text.split_inclusive('}') {
            match piece
                .strip_suffix('}')
                .and_then(|piece| piece.rsplit_once('{'))
                .filter(|(_, name)| !name.is_empty())
            {
                Some((before, name)) => {
                    template.push_literal(before.strip_suffix('$').unwrap_or(before));
                    template.push_name(name, fields);
                }
                None => template.push_literal(piece),
            }
        }
        template
    }

    fn push_literal(&mut self, text: &str) {
        match self.parts.last_mut() {
            Some(Part::Literal(literal)) => literal.push_str(text),
            _ => self.parts.extend((!text.is_empty()).then(|| Part::Literal(text.into()))),
        }
    }

    fn push_name(&mut self, name: &str, fields: &[Field]) {
        match fields.iter().position(|field| field.name == name) {
            Some(position) => self.parts.push(Part::Column(position)),
            None => {
                self.push_literal(name);
                self.unknown_names.push(name.into());
            }
        }
    }

    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.parts.iter().filter_map(|part| match part {
            Part::Column(position) => Some(*position),
            Part::Literal(_) => None,
        })
    }

    pub fn is_constant(&self) -> bool {
        self.columns().next().is_none()
    }

    /// A null is the empty string.
    #[inline]
    pub fn write(&self, row: Row, out: &mut Vec<u8>) {
        for part in &self.parts {
            match part {
                Part::Literal(text) => rtunnel_sdk::short::append(out, text.as_bytes()),
                Part::Column(position) => {
                    plain::write(&row.batch().columns()[*position], row.index(), out)
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rtunnel_sdk::testing::Input;

    use super::*;

    fn fill(template: &str, id: &str) -> String {
        let input = Input::new("id = string, none = int", &[&format!("[{id:?}]")]).unwrap();
        let mut key = Vec::new();
        Template::with_placeholders(template, &input.table.fields)
            .write(input.batch.row(0), &mut key);
        String::from_utf8(key).unwrap()
    }

    #[test]
    fn placeholders_and_hash_tags() {
        assert_eq!(fill("a:${id}:{id}:{${id}}:{{id}}", "7"), "a:7:7:{7}:{7}");
        assert_eq!(fill("${none}|{other}|{}|}|{", "7"), "|other|{}|}|{");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_value_is_never_expanded(before in "[a-z:]{0,4}", id in r"(\$|\{|\}|id|none){0,6}", after in "[a-z:$]{0,4}") {
            prop_assert_eq!(fill(&format!("{before}${{id}}{after}"), &id), format!("{before}{id}{after}"));
        }
    }
}
