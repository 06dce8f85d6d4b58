//! What the sink's options make of one table's rows.

use std::sync::Arc;

use rtunnel_redis_output::{Arguments, Expiry, Mapping, Settings};
use rtunnel_sdk::formats::json::{self, RowWriter};
use rtunnel_sdk::formats::text;
use rtunnel_sdk::report::{self, Tally};
use rtunnel_sdk::{Column, DataType, Field, Result, Row, RowKind, Table, Value, fault};

use super::options::{Options, Target};
use super::side_column::SideColumn;
use super::template::Template;
use crate::Format;

enum Payload {
    Single(Template),
    Json(RowWriter),
    Text { delimiter: Vec<u8> },
}

pub struct Layout {
    pub options: Options,
    pub fields: Arc<[Field]>,
    key: Template,
    /// For a hash with one field for each row. Without it, each column is a field.
    hash_field: Option<Template>,
    payload: Payload,
    /// The positions of the columns that make a row's value.
    values: Vec<usize>,
    score: Option<SideColumn>,
    ttl: Option<SideColumn>,
    id: Option<SideColumn>,
    settings: Settings,
}

impl Layout {
    pub fn new(options: Options, fields: &Arc<[Field]>) -> Result<Self> {
        let settings = options.settings()?;
        let is_hash = options.data_type == Target::Hash;
        let named = |option: &Option<String>| {
            option
                .as_deref()
                .filter(|name| !name.is_empty())
                .map(|name| Template::column_or_literal(name, fields))
        };
        let is_value =
            |&position: &usize| options.side_columns().all(|name| name != fields[position].name);
        let values: Vec<usize> = (0..fields.len()).filter(is_value).collect();
        let payload = match (
            named(if is_hash { &options.hash_value_field } else { &options.value_field }),
            crate::delimiter(Some(options.format), options.field_delimiter.as_deref())?,
        ) {
            (Some(template), _) => Payload::Single(template),
            (None, Some(delimiter)) => Payload::Text { delimiter },
            (None, None) => Payload::Json(RowWriter::of_columns(fields, values.iter().copied())),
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
            values,
            score: SideColumn::of("score_field", options.score_field.as_deref(), fields),
            ttl: SideColumn::of("ttl_field", options.ttl_field.as_deref(), fields),
            id: SideColumn::of("id_field", options.id_field.as_deref(), fields),
            settings,
            options,
        })
    }

    /// Whether every row lands on the one before.
    pub fn overwrites_itself(&self) -> bool {
        let has_one_place = match self.options.data_type {
            Target::String => true,
            Target::Hash => self.hash_field.as_ref().is_none_or(Template::is_constant),
            _ => false,
        };
        has_one_place && self.key.is_constant()
    }

    /// For a table whose columns are known at planning.
    pub fn check_columns(&self, table: &Table) -> Result<()> {
        [&self.score, &self.ttl, &self.id]
            .into_iter()
            .flatten()
            .try_for_each(|column| column.check_type(table))?;
        let is_stream = self.options.data_type == Target::Stream;
        if is_stream && (self.options.value_field.is_some() || self.options.format == Format::Text)
        {
            let option = if self.options.value_field.is_some() { "value_field" } else { "format" };
            return Err(fault!("`{option}` does not apply to data_type = stream, where each column is a field; choose the columns with a Filter transform").at(option));
        }
        self.warn_of_mistakes(table)
    }

    fn warn_of_mistakes(&self, table: &Table) -> Result<()> {
        let (options, is_hash) = (&self.options, self.options.data_type == Target::Hash);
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
    fn write_payload(&self, row: Row, out: &mut Vec<u8>) -> Result<()> {
        match &self.payload {
            Payload::Single(template) => template.write(row, out),
            Payload::Json(writer) => writer.write(row, out),
            Payload::Text { delimiter } => {
                for (nth, (_, column)) in self.value_columns(row).enumerate() {
                    out.extend_from_slice(if nth > 0 { delimiter } else { &[] });
                    text::write_cell(column, row.index(), out)?;
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn value_columns<'a>(&'a self, row: Row<'a>) -> impl Iterator<Item = (&'a Field, &'a Column)> {
        self.values
            .iter()
            .map(move |&position| (&self.fields[position], &row.batch().columns()[position]))
    }

    fn check_entry(&self, row: Row) -> Result<()> {
        match (&self.id, self.removes(row)) {
            _ if row.kind() == RowKind::UpdateBefore => {
                Err(fault!("a stream's entry cannot be updated; drop such rows with FilterRowKind"))
            }
            (None, true) => Err(fault!(
                "a row of the kind {} needs `id_field`, to say which entry goes",
                row.kind().name()
            )),
            (_, false)
                if self.value_columns(row).all(|(_, column)| column.is_null(row.index())) =>
            {
                Err(fault!("every column is null, and a stream's entry needs a field"))
            }
            (id, _) => id.iter().try_for_each(|id| id.entry_id(row).map(drop)),
        }
    }

    /// A null makes no field, and so reads back as null.
    fn write_entry(&self, row: Row, arguments: &mut Arguments) -> Result<()> {
        arguments.push(
            self.id
                .as_ref()
                .map_or(Ok("*".into()), |id| id.entry_id(row).map(|id| id.to_string()))?,
        );
        let is_written =
            |(_, column): &(_, &Column)| !self.removes(row) && !column.is_null(row.index());
        for (field, column) in self.value_columns(row).filter(is_written) {
            arguments.push(&field.name);
            arguments.push_with(|out| json::write_bare_cell(column, row.index(), out));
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
        if let Some(score) = self.score.as_ref().filter(|score| score.is_rounded(row)) {
            let message = format!("column `{}` has more digits than a score keeps", score.name);
            tally.note(message, &self.key_of(row));
        }
        let Payload::Text { delimiter } = &self.payload else { return };
        if self.options.data_type == Target::Hash && self.hash_field.is_none() {
            return;
        }
        for (field, column) in self.value_columns(row).filter(|(field, _)| {
            matches!(field.data_type, DataType::String | DataType::Time | DataType::Timestamp)
        }) {
            let loss = match column.get(row.index()) {
                Value::String(cell)
                    if self.values.len() > 1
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

impl Mapping for Layout {
    #[inline]
    fn settings(&self) -> Settings {
        self.settings
    }

    #[inline]
    fn check(&self, row: Row) -> Result<()> {
        if let Some(ttl) = self.ttl.as_ref().filter(|_| !self.removes(row)) {
            ttl.expiry(row, self.options.ttl_unit.unwrap_or_default())?;
        }
        match (self.options.data_type, &self.score) {
            (Target::Stream, _) => self.check_entry(row),
            (Target::Channel, _) if self.removes(row) => Err(fault!(
                "a row of the kind {} would be published like an insert; drop such rows with FilterRowKind, or move the kind to a column with RowKindExtractor",
                row.kind().name()
            )),
            (_, Some(score)) if !self.removes(row) => score.score(row).map(drop),
            _ => Ok(()),
        }
    }

    #[inline]
    fn removes(&self, row: Row) -> bool {
        row.kind().is_removal()
    }

    #[inline]
    fn expiry(&self, row: Row) -> Expiry {
        let unit = self.options.ttl_unit.unwrap_or_default();
        self.ttl
            .as_ref()
            .map_or(self.settings.expiry, |ttl| ttl.expiry(row, unit).unwrap_or(Expiry::Never))
    }

    #[inline]
    fn write_key(&self, row: Row, out: &mut Vec<u8>) {
        self.key.write(row, out);
    }

    #[inline]
    fn write_arguments(&self, row: Row, arguments: &mut Arguments) -> Result<()> {
        let removes = self.removes(row);
        match (self.options.data_type, removes, &self.hash_field) {
            (Target::String, true, _) => return Ok(()),
            (Target::Stream, ..) => return self.write_entry(row, arguments),
            (Target::Zset, false, _) => match &self.score {
                Some(score) => arguments.push_score(score.score(row)?),
                None => arguments.push("1"),
            },
            (Target::Hash, _, Some(field)) => {
                arguments.push_with(|out| field.write(row, out));
                if removes {
                    return Ok(());
                }
            }
            (Target::Hash, _, None) => {
                for (field, column) in self.value_columns(row) {
                    arguments.push(&field.name);
                    if !removes {
                        arguments.push_with(|out| json::write_bare_cell(column, row.index(), out));
                    }
                }
                return Ok(());
            }
            _ => {}
        }
        arguments.push_with(|out| self.write_payload(row, out))
    }
}
