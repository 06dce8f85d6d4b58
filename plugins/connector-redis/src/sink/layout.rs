//! The sink's options, and what they make of one table's rows.

use std::sync::Arc;

use rtunnel_sdk::formats::json::RowWriter;
use rtunnel_sdk::formats::text;
use rtunnel_sdk::report::{self, Tally};
use rtunnel_sdk::{DataType, Field, OptionSpec, Result, Row, Table, Value, fault};
use serde::Deserialize;

use super::template::Template;
use crate::{Format, KeyType};

#[derive(Debug, Clone, Deserialize)]
pub struct Options {
    key: String,
    pub data_type: KeyType,
    pub batch_size: Option<usize>,
    format: Format,
    field_delimiter: Option<String>,
    expire: i64,
    support_custom_key: bool,
    value_field: Option<String>,
    hash_key_field: Option<String>,
    hash_value_field: Option<String>,
    replace_keys: bool,
}

impl Options {
    pub fn specs() -> Vec<OptionSpec> {
        vec![
            OptionSpec::string(
                "key",
                "A column's name, a literal, or with `support_custom_key` a template.",
            )
            .required(),
            KeyType::option().required(),
            OptionSpec::boolean("support_custom_key", "Fill each ${column} and {column} in `key`.")
                .default(false),
            OptionSpec::string(
                "value_field",
                "Write this column in place of the whole row. Not for hashes.",
            ),
            OptionSpec::string(
                "hash_key_field",
                "The column that names a hash's field. Unset, each column is a field.",
            ),
            OptionSpec::string(
                "hash_value_field",
                "The column that is that field's value. Unset, it is the whole row.",
            ),
            OptionSpec::choice("format", &["json", "text"], "How a whole row is written.")
                .default("json"),
            OptionSpec::string(
                "field_delimiter",
                "What divides the pieces of a text row; a comma unless set.",
            ),
            OptionSpec::integer(
                "expire",
                i64::MIN..=i64::MAX,
                "Seconds until a written key expires; only a value above 0 acts.",
            )
            .default(-1),
            OptionSpec::boolean(
                "replace_keys",
                "Empty each collection when the run first writes to it.",
            )
            .default(false),
            OptionSpec::integer(
                "batch_size",
                1..=i32::MAX.into(),
                "The rows in one pipeline. Unset, up to 1,000 go at once.",
            ),
            OptionSpec::integer(
                "multi_table_sink_replica",
                1..=i32::MAX.into(),
                "Accepted for SeaTunnel's sake: it changes no value written.",
            )
            .default(1),
        ]
    }
}

/// The server keeps the moment of expiry in 64 bits of milliseconds.
const MAX_EXPIRE_SECONDS: i64 = i64::MAX / 2000;

pub enum Payload {
    Single(Template),
    Json(RowWriter),
    Text { delimiter: Vec<u8> },
}

pub struct Layout {
    pub options: Options,
    pub fields: Arc<[Field]>,
    pub key: Template,
    /// For a hash with one field for each row. Without it, each column is a field.
    pub hash_field: Option<Template>,
    pub payload: Payload,
    /// In digits.
    pub expire: Option<String>,
    pub replaces_keys: bool,
}

impl Layout {
    pub fn new(options: Options, fields: &Arc<[Field]>) -> Result<Self> {
        if options.expire > MAX_EXPIRE_SECONDS {
            return Err(fault!(
                "`expire` is in seconds, and Redis cannot keep {} of them",
                options.expire
            )
            .at("expire"));
        }
        let is_hash = options.data_type == KeyType::Hash;
        let named = |option: &Option<String>| {
            option
                .as_deref()
                .filter(|name| !name.is_empty())
                .map(|name| Template::column_or_literal(name, fields))
        };
        let payload = match (
            named(if is_hash { &options.hash_value_field } else { &options.value_field }),
            crate::delimiter(Some(options.format), options.field_delimiter.as_deref())?,
        ) {
            (Some(template), _) => Payload::Single(template),
            (None, Some(delimiter)) => Payload::Text { delimiter },
            (None, None) => Payload::Json(RowWriter::new(fields)),
        };
        let make_key = if options.support_custom_key {
            Template::with_placeholders
        } else {
            Template::column_or_literal
        };
        Ok(Self {
            fields: fields.clone(),
            key: make_key(&options.key, fields),
            hash_field: named(&options.hash_key_field).filter(|_| is_hash),
            payload,
            expire: (options.expire > 0).then(|| options.expire.to_string()),
            // SET replaces by itself.
            replaces_keys: options.replace_keys && options.data_type != KeyType::String,
            options,
        })
    }

    /// Whether every row lands on the one before.
    pub fn overwrites_itself(&self) -> bool {
        let has_one_place = match self.options.data_type {
            KeyType::String => true,
            KeyType::Hash => self.hash_field.as_ref().is_none_or(Template::is_constant),
            _ => false,
        };
        has_one_place && self.key.is_constant()
    }

    pub fn warn_of_mistakes(&self, table: &Table) -> Result<()> {
        let (options, is_hash) = (&self.options, self.options.data_type == KeyType::Hash);
        let no_column =
            |name: &str| table.require(name).err().map(|fault| fault.message).unwrap_or_default();
        if options.support_custom_key {
            for name in &self.key.unknown_names {
                report::warn(fault!("the placeholder `{name}` in `key` is unknown, so it just loses its braces: {}", no_column(name)).at("key"))?;
            }
        } else if self.key.is_constant()
            && (options.key.contains("${")
                || !Template::with_placeholders(&options.key, &self.fields).is_constant())
        {
            report::warn(fault!("`key` has a placeholder that is not filled, so all rows go to the one key `{}`; set support_custom_key = true", options.key).at("key"))?;
        }
        for (option, written, applies) in [
            ("value_field", &options.value_field, !is_hash),
            ("hash_key_field", &options.hash_key_field, is_hash),
            ("hash_value_field", &options.hash_value_field, self.hash_field.is_some()),
        ] {
            match written.as_deref().filter(|name| !name.is_empty()) {
                Some(_) if !applies => {
                    let rule = "hashes take `hash_key_field` and with it `hash_value_field`, and other types `value_field`";
                    report::warn(fault!("`{option}` is ignored: {rule}").at(option))?;
                }
                Some(name) if table.position(name).is_none() => {
                    report::warn(fault!("`{option}` names no column, so the text `{name}` itself is written: {}", no_column(name)).at(option))?;
                }
                _ => {}
            }
        }
        if options.field_delimiter.is_some() && options.format != Format::Text {
            report::warn(
                fault!("`field_delimiter` has no effect without format = text")
                    .at("field_delimiter"),
            )?;
        }
        Ok(())
    }

    /// For messages.
    pub fn key_of(&self, row: Row) -> Vec<u8> {
        let mut key = Vec::new();
        self.key.write(row, &mut key);
        key
    }

    #[inline]
    pub fn write_payload(&self, row: Row, out: &mut Vec<u8>) -> Result<()> {
        match &self.payload {
            Payload::Single(template) => template.write(row, out),
            Payload::Json(writer) => writer.write(row, out),
            Payload::Text { delimiter } => text::write_row(row, delimiter, out)?,
        }
        Ok(())
    }

    /// Notes what writing this row loses.
    #[inline]
    pub fn note_losses(&self, row: Row, tally: &mut Tally) {
        let columns = row.batch().columns();
        for position in self
            .key
            .columns()
            .chain(self.hash_field.iter().flat_map(Template::columns))
            .filter(|&position| columns[position].is_null(row.index()))
        {
            tally.note(
                format!(
                    "column `{}` is null, so the key or hash field has nothing in its place",
                    self.fields[position].name
                ),
                &self.key_of(row),
            );
        }
        let Payload::Text { delimiter } = &self.payload else { return };
        if self.options.data_type == KeyType::Hash && self.hash_field.is_none() {
            return;
        }
        for (field, column) in self.fields.iter().zip(columns).filter(|(field, _)| {
            matches!(field.data_type, DataType::String | DataType::Time | DataType::Timestamp)
        }) {
            let loss = match column.get(row.index()) {
                Value::String(cell)
                    if columns.len() > 1
                        && text::split(cell.as_bytes(), delimiter).nth(1).is_some() =>
                {
                    "holds the delimiter, which the text format cannot escape"
                }
                Value::Time(time) if time.parts().3 > 0 => {
                    "loses its fraction of a second in the text format"
                }
                Value::Timestamp(moment) if moment.nanos() > 0 => {
                    "loses its fraction of a second in the text format"
                }
                _ => continue,
            };
            tally.note(format!("column `{}` {loss}", field.name), &self.key_of(row));
        }
    }
}
