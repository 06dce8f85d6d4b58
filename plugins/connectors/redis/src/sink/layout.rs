//! What the sink's options make of one table's rows.

use std::cell::RefCell;
use std::sync::Arc;

use rtunnel_redis_output::{Arguments, Expiry, Mapping, Replacement, Settings};
use rtunnel_sdk::formats::json::{self, RowWriter};
use rtunnel_sdk::formats::{Losses, scalar};
use rtunnel_sdk::redis::Strings;
use rtunnel_sdk::report::{self, Tally};
use rtunnel_sdk::{Batch, Column, Field, Result, Row, RowKind, Table, Tolerance, fault};

use super::claims::{Claims, Place};
use super::options::{Options, Target};
use super::side_column::SideColumn;
use super::template::Template;
use super::text_row::TextRow;
use super::{base64_fields, column_names, unique_target};
use crate::BytesEncoding;

enum Payload {
    /// A field of a hash or stream entry for each column.
    Fields,
    Single(Template),
    Json(RowWriter),
    Text(TextRow),
}

pub struct Layout {
    pub options: Options,
    pub fields: Arc<[Field]>,
    /// The same, under the names that Redis gets.
    stored: Vec<Field>,
    /// The columns as the sink got them, if it has decoded some.
    pub encoded: Option<Arc<[Field]>>,
    pub key: Template,
    max_length: Option<String>,
    /// For a hash with one field for each row.
    hash_field: Option<Template>,
    /// The column that is that field's value.
    hash_value: Option<usize>,
    payload: Payload,
    /// The positions of the columns that make a row's value.
    values: Vec<usize>,
    /// The positions of those in the key and the hash field's name.
    naming: Vec<usize>,
    score: Option<SideColumn>,
    ttl: Option<SideColumn>,
    id: Option<SideColumn>,
    settings: Settings,
    /// Some option's name for a column is written as text.
    pub writes_constants: bool,
    /// Buffers for the targets of an update's two rows.
    targets: RefCell<(Vec<u8>, Vec<u8>)>,
    losses: RefCell<Losses>,
    pub tally: RefCell<Tally>,
}

impl Layout {
    /// An open table's columns are checked with each batch that brings others.
    pub fn new(options: Options, table: &Table) -> Result<Self> {
        let (settings, fields) = (options.settings()?, &table.fields);
        let named = |name: &str| Template::column_or_literal(name, fields);
        let key = Template::of_key(&options.key, options.support_custom_key, fields);
        let (values, stored) = column_names::stored(&options, &key, table)?;
        let lone_value = matches!(values[..], [only] if options.store_key == Some(false) && fields[only].name == "value");
        let delimiter = crate::delimiter(Some(options.format), options.field_delimiter.as_deref())?;
        let payload = match (options.value_column(), delimiter) {
            _ if options.has_field_for_each_column() => Payload::Fields,
            (Some(name), _) => Payload::Single(named(name)),
            (None, _) if lone_value && options.json_fields.is_none() => {
                Payload::Single(named("value"))
            }
            (None, Some(delimiter)) => Payload::Text(TextRow::new(delimiter, values.clone())),
            (None, None) if options.store_key == Some(false) && options.json_fields.is_none() => {
                let remedy = report::remedy(
                    "read them with whole_values = true, or list the columns in `json_fields`",
                    "export them with --whole-values, or give --key '{key}' to make new JSON of the columns",
                );
                return Err(fault!(
                    "JSON values that were spread over columns cannot be restored exactly; {remedy}"
                )
                .at("store_key"));
            }
            (None, None) => Payload::Json(RowWriter::of_columns(&stored, values.iter().copied())),
        };
        let hash_field = options.hash_field_column().map(named);
        let mut layout = Self {
            fields: fields.clone(),
            stored,
            encoded: None,
            max_length: options.max_length.map(|length| length.to_string()),
            naming: key.columns().chain(hash_field.iter().flat_map(Template::columns)).collect(),
            hash_value: hash_field.as_ref().and_then(|_| table.position(options.value_column()?)),
            key,
            hash_field,
            payload,
            values,
            score: SideColumn::of("score_field", options.score_field.as_deref(), fields),
            ttl: SideColumn::of("ttl_field", options.ttl_field.as_deref(), fields),
            id: SideColumn::of("id_field", options.id_field.as_deref(), fields),
            settings,
            options,
            writes_constants: false,
            targets: RefCell::default(),
            losses: RefCell::new(report::losses()),
            tally: RefCell::default(),
        };
        if !table.open {
            let mut side_columns = [&layout.score, &layout.ttl, &layout.id].into_iter().flatten();
            side_columns.try_for_each(|column| column.check_type(table))?;
            layout.writes_constants = column_names::check(&layout.options, &layout.key, table)?;
            layout
                .target_columns()
                .map_or(Ok(()), |target| unique_target::check(table, &target))?;
        }
        Ok(layout)
    }

    /// The same for a batch of an open table. A side column that it lacks counts as null.
    pub fn for_columns(&self, table: &Table, fields: &Arc<[Field]>) -> Result<Self> {
        let mut table = table.clone();
        table.fields = fields.clone();
        let mut layout = Self::new(self.options.clone(), &table)?;
        layout.writes_constants = column_names::check(&layout.options, &layout.key, &table)?;
        Ok(layout)
    }

    /// Whether a row is the whole of its key.
    pub fn fills_key(&self) -> bool {
        matches!(self.options.data_type, Target::String | Target::Hash) && self.hash_field.is_none()
    }

    /// Those that decide a row's key, and its field or member. None where rows are appended.
    fn target_columns(&self) -> Option<Vec<usize>> {
        let member = match (self.options.data_type, &self.payload) {
            (Target::String | Target::Hash, _) => Vec::new(),
            (Target::Set | Target::Zset, Payload::Single(template)) => template.columns().collect(),
            (Target::Set | Target::Zset, _) => self.values.clone(),
            _ => return None,
        };
        Some([&self.naming[..], &member].concat())
    }

    pub fn keys(&self, batch: &Batch) -> Strings {
        let (mut keys, mut key) = (Strings::default(), Vec::new());
        for row in batch.rows() {
            key.clear();
            self.key.write(row, &mut key);
            keys.push(&key);
        }
        keys
    }

    /// Notes the rows that all go to one place, if that is what this layout makes of them.
    pub fn claim_constant_places(&self, batch: &Batch, claims: &mut Claims) -> Result<()> {
        let is_overwritten = matches!(self.options.data_type, Target::String | Target::Hash);
        if !is_overwritten || !self.naming.is_empty() {
            return Ok(());
        }
        let place = |field: &str| Place { key: self.key.literal().into(), field: field.into() };
        let places: Vec<Place> = match (&self.payload, &self.hash_field) {
            (Payload::Fields, _) => {
                self.values.iter().map(|&position| place(&self.stored[position].name)).collect()
            }
            (_, field) => vec![place(field.as_ref().map_or("", Template::literal))],
        };
        let is_written = |row: &Row| self.check_value(*row, &mut report::losses()).is_ok();
        batch.rows().filter(is_written).try_for_each(|row| claims.note(&places, row.kind()))
    }

    #[inline]
    fn value_columns<'a>(&'a self, row: Row<'a>) -> impl Iterator<Item = (&'a Field, &'a Column)> {
        self.values
            .iter()
            .map(move |&position| (&self.stored[position], &row.batch().columns()[position]))
    }

    /// Whether there is no way to take a row back.
    #[inline]
    fn only_appends(&self) -> bool {
        match self.options.data_type {
            Target::Channel => true,
            Target::Stream => self.id.is_none(),
            _ => false,
        }
    }

    #[inline]
    fn check_names(&self, row: Row) -> Result<()> {
        let is_null = |&&position: &&usize| row.batch().columns()[position].is_null(row.index());
        let Some(&position) = self.naming.iter().find(is_null) else { return Ok(()) };
        report::tolerate(Tolerance::NullKeys, || {
            fault!(
                "column `{}` is null, but the key or the hash field's name is made of it; drop such rows or fill it in with Sql",
                self.fields[position].name
            )
        })
    }

    #[inline]
    fn check_kind(&self, row: Row) -> Result<()> {
        match row.kind() {
            kind if kind.is_removal() && self.only_appends() => {
                report::tolerate(Tolerance::RowKinds, || {
                    let id = if self.options.data_type == Target::Stream {
                        "name the entry with `id_field`, "
                    } else {
                        ""
                    };
                    fault!(
                        "a row of the kind {} would be written like an insert; {id}drop such rows with FilterRowKind, \
                         or move the kind to a column with RowKindExtractor",
                        kind.name()
                    )
                })
            }
            RowKind::UpdateBefore if self.options.data_type == Target::Stream => {
                Err(fault!("a stream's entry cannot be updated; drop such rows with FilterRowKind"))
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn check_value(&self, row: Row, losses: &mut Losses) -> Result<()> {
        if let Some(id) = &self.id {
            id.entry_id(row)?;
        }
        if self.removes(row) {
            return Ok(());
        }
        if let Some(ttl) = &self.ttl {
            ttl.expiry(row, self.options.ttl_unit.unwrap_or_default())?;
        }
        if let Some(score) = &self.score {
            score.score(row)?;
        }
        match &self.payload {
            Payload::Text(text) => text.check(row, losses),
            Payload::Fields
                if self.value_columns(row).all(|(_, column)| column.is_null(row.index())) =>
            {
                Err(fault!(
                    "every column is null, and a hash or a stream's entry needs a field; {}",
                    report::remedy("drop such rows with Sql", "remove the row from the file")
                ))
            }
            _ => Ok(()),
        }
    }

    /// A null makes no field, and so reads back as null.
    #[inline]
    fn write_fields(&self, row: Row, arguments: &mut Arguments) {
        let is_raw = self.options.bytes_encoding == Some(BytesEncoding::Raw);
        for (field, column) in self.value_columns(row) {
            if column.is_null(row.index()) {
                arguments.note_null_field();
                continue;
            }
            arguments.push(&field.name);
            if is_raw && scalar::is_binary(column.data_type()) {
                arguments.push(column.bytes(row.index()));
            } else {
                arguments.push_with(|out| json::write_bare_cell(column, row.index(), out));
            }
        }
    }

    #[inline]
    fn write_payload(&self, row: Row, arguments: &mut Arguments) -> Result<()> {
        let is_base64 = self.options.bytes_encoding == Some(BytesEncoding::Base64);
        let encoded = self.hash_value.filter(|_| is_base64).map(|at| &row.batch().columns()[at]);
        if let Some(column) = encoded.filter(|column| scalar::is_binary(column.data_type())) {
            arguments.push_with(|out| json::write_bare_cell(column, row.index(), out));
            return Ok(());
        }
        if let Payload::Fields = self.payload {
            self.write_fields(row, arguments);
            return Ok(());
        }
        arguments.push_with(|out| self.write_value(row, out))
    }

    /// For a payload that is one argument.
    #[inline]
    fn write_value(&self, row: Row, out: &mut Vec<u8>) -> Result<()> {
        match &self.payload {
            Payload::Fields => {}
            Payload::Single(template) => template.write(row, out),
            Payload::Json(writer) => writer.write(row, out),
            Payload::Text(text) => text.write(row, out)?,
        }
        Ok(())
    }

    /// Gives the length of the key in it.
    fn write_target(&self, row: Row, out: &mut Vec<u8>) -> Result<usize> {
        out.clear();
        self.key.write(row, out);
        let key_length = out.len();
        match (self.options.data_type, &self.hash_field) {
            (Target::Set | Target::Zset, _) => self.write_value(row, out)?,
            (_, Some(field)) => field.write(row, out),
            _ => {}
        }
        Ok(key_length)
    }
}

impl Mapping for Layout {
    #[inline]
    fn settings(&self) -> Settings {
        self.settings
    }

    #[inline]
    fn check(&self, row: Row) -> Result<()> {
        self.check_kind(row)?;
        self.check_names(row)?;
        let losses = &mut *self.losses.borrow_mut();
        self.check_value(row, losses).inspect_err(|_| losses.clear())?;
        if !losses.is_empty() {
            self.tally.borrow_mut().note_losses(losses, row.origin());
        }
        Ok(())
    }

    fn reject(&self, row: Row, reason: &str) -> Result<()> {
        match &self.encoded {
            Some(fields) => report::reject(base64_fields::encode(row, fields).row(0), reason),
            None => report::reject(row, reason),
        }
    }

    /// A null leaves no field in a hash, so it takes away the one that is there.
    #[inline]
    fn removes(&self, row: Row) -> bool {
        let is_null = |position: usize| row.batch().columns()[position].is_null(row.index());
        row.kind().is_removal() && !self.only_appends() || self.hash_value.is_some_and(is_null)
    }

    fn replacement(&self, removal: Row, write: Row) -> Replacement {
        if self.settings.action.appends() {
            return Replacement::None;
        }
        let (old, new) = &mut *self.targets.borrow_mut();
        match (self.write_target(removal, old), self.write_target(write, new)) {
            (Ok(old_key), Ok(new_key)) if old_key != new_key || old != new => {
                Replacement::Elsewhere
            }
            (Ok(_), Ok(_)) if self.fills_key() => Replacement::WholeKey,
            (Ok(_), Ok(_)) => Replacement::InPlace,
            _ => Replacement::None,
        }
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
        if let Some(field) = &self.hash_field {
            arguments.push_with(|out| field.write(row, out));
        }
        if let Some(length) = self.max_length.as_ref().filter(|_| !self.removes(row)) {
            ["MAXLEN", length].into_iter().for_each(|word| arguments.push(word));
        }
        match (self.options.data_type, &self.id) {
            (Target::Stream, Some(id)) => arguments.push(id.entry_id(row)?.to_string()),
            (Target::Stream, None) => arguments.push("*"),
            _ => {}
        }
        match (self.options.data_type, self.removes(row)) {
            (Target::Hash, true) if self.hash_field.is_none() => {
                self.value_columns(row).for_each(|(field, _)| arguments.push(&field.name));
                return Ok(());
            }
            (Target::String | Target::Hash | Target::Stream, true) => return Ok(()),
            (Target::Zset, false) => match &self.score {
                Some(score) => arguments.push_score(score.score(row)?),
                None => arguments.push("1"),
            },
            _ => {}
        }
        self.write_payload(row, arguments)
    }

    fn write_null_fields(&self, row: Row, arguments: &mut Arguments) {
        let nulls = self.value_columns(row).filter(|(_, column)| column.is_null(row.index()));
        nulls.for_each(|(field, _)| arguments.push(&field.name));
    }
}
