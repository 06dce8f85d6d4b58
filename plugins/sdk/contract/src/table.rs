use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use crate::change_log::Capture;
use crate::{DataType, Result, fault};

/// A named column of a table, or a member of a nested row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub data_type: DataType,
    /// Like the members below, this describes the column for sinks; nothing enforces it.
    #[serde(default)]
    pub not_null: bool,
    pub length: Option<u64>,
    pub scale: Option<u32>,
    /// The default value, as JSON text.
    pub default: Option<String>,
    pub comment: Option<String>,
    /// A `string` column that holds JSON numbers, booleans, arrays or objects as their text. JSON
    /// formats write such a cell as it is, and any other as a string.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub json: bool,
    /// In a table with a `capture`: the database's column that this one is a copy of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
}

impl Field {
    pub fn new(name: impl Into<String>, data_type: DataType) -> Self {
        Self {
            name: name.into(),
            data_type,
            not_null: false,
            length: None,
            scale: None,
            default: None,
            comment: None,
            json: false,
            origin: None,
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {}", self.name, self.data_type)
    }
}

/// A table's name. It displays as its present parts, joined by dots.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TablePath {
    pub database: Option<String>,
    pub schema: Option<String>,
    pub table: String,
}

impl TablePath {
    /// A name of one part, whatever dots it holds.
    pub fn whole(table: impl Into<String>) -> Self {
        Self { database: None, schema: None, table: table.into() }
    }

    /// Reads `t`, `db.t` or `db.schema.t`. With `schema_first`, two parts are `schema.t`.
    pub fn parse(text: &str, schema_first: bool) -> Result<Self> {
        let parts: Vec<&str> = text.split('.').collect();
        let (database, schema, table) = match parts[..] {
            [table] => (None, None, table),
            [schema, table] if schema_first => (None, Some(schema), table),
            [database, table] => (Some(database), None, table),
            [database, schema, table] => (Some(database), Some(schema), table),
            _ => {
                return Err(fault!(
                    "the table name `{text}` has too many parts; write `table`, `database.table` \
                     or `database.schema.table`"
                ));
            }
        };
        let (database, schema) = (database.map(Into::into), schema.map(Into::into));
        Ok(Self { database, schema, table: table.into() })
    }
}

impl fmt::Display for TablePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for part in self.database.iter().chain(&self.schema) {
            write!(f, "{part}.")?;
        }
        f.write_str(&self.table)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrimaryKey {
    pub name: String,
    pub columns: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConstraintKey {
    pub name: String,
    /// `UNIQUE_KEY`, `INDEX_KEY` and so on.
    pub kind: String,
    pub columns: Vec<ConstraintColumn>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConstraintColumn {
    pub name: String,
    pub descending: bool,
}

/// A named stream of rows with the same columns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Table {
    pub path: TablePath,
    #[serde(serialize_with = "<[Field]>::serialize", deserialize_with = "shared_fields")]
    pub fields: Arc<[Field]>,
    /// The columns differ from batch to batch, and each batch names its own.
    #[serde(default)]
    pub open: bool,
    /// The system that the table comes from.
    pub catalog: Option<String>,
    pub primary_key: Option<PrimaryKey>,
    #[serde(default)]
    pub constraint_keys: Vec<ConstraintKey>,
    /// The keys held where the rows came from, but these rows may share their values: the table
    /// is made of several, say. A sink that replaces rows by such a key must not do so unasked.
    #[serde(default)]
    pub keys_may_repeat: bool,
    /// The rows are the changes to a database's table, with their kinds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capture: Option<Capture>,
}

fn shared_fields<'de, D: Deserializer<'de>>(json: D) -> Result<Arc<[Field]>, D::Error> {
    Vec::deserialize(json).map(Arc::from)
}

impl Table {
    pub fn new(path: TablePath, fields: impl Into<Arc<[Field]>>) -> Self {
        Self {
            path,
            fields: fields.into(),
            open: false,
            catalog: None,
            primary_key: None,
            constraint_keys: Vec::new(),
            keys_may_repeat: false,
            capture: None,
        }
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name == name)
    }

    /// The position of a column that must exist; the fault lists those that do.
    pub fn require(&self, name: &str) -> Result<usize> {
        self.position(name).ok_or_else(|| {
            let names: Vec<&str> = self.fields.iter().map(|field| field.name.as_str()).collect();
            fault!("table {} has no column `{name}`; it has {}", self.path, names.join(", "))
        })
    }

    /// Whether both have the same column names and types, in the same order.
    pub fn same_columns(&self, other: &Table) -> bool {
        let alike = |(a, b): (&Field, &Field)| a.name == b.name && a.data_type == b.data_type;
        self.open == other.open
            && self.fields.len() == other.fields.len()
            && self.fields.iter().zip(other.fields.iter()).all(alike)
    }

    /// Makes this describe the rows of `other` too, which has the [same columns](Self::same_columns).
    pub fn absorb(&mut self, other: &Table) {
        // Each table's key holds only among its own rows.
        self.keys_may_repeat = true;
        if let Some(capture) = &mut self.capture {
            capture.snapshot &= other.capture.as_ref().is_some_and(|theirs| theirs.snapshot);
        }
        let widened = |(ours, theirs): (&Field, &Field)| Field {
            not_null: ours.not_null && theirs.not_null,
            json: ours.json && theirs.json,
            length: ours.length.zip(theirs.length).map(|(a, b)| a.max(b)),
            scale: ours.scale.zip(theirs.scale).map(|(a, b)| a.max(b)),
            ..ours.clone()
        };
        self.fields = self.fields.iter().zip(other.fields.iter()).map(widened).collect();
    }

    /// A copy with this column at the end, or in place of its namesake.
    pub fn with_field(&self, field: Field) -> Self {
        let mut fields = self.fields.to_vec();
        match self.position(&field.name) {
            Some(position) => fields[position] = field,
            None => fields.push(field),
        }
        Self { fields: fields.into(), ..self.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merged_table_holds_the_values_of_both() {
        let table = |not_null, length| {
            let field = Field { not_null, length, ..Field::new("name", DataType::String) };
            Table::new(TablePath::whole("people"), [field])
        };
        let mut merged = table(true, Some(10));
        merged.absorb(&table(true, Some(40)));
        assert_eq!(merged.fields, table(true, Some(40)).fields);
        merged.absorb(&table(false, None));
        assert_eq!(merged.fields, table(false, None).fields);
        assert!(merged.keys_may_repeat);
    }
}
