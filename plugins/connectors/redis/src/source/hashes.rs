//! Hashes as rows. A hash's items are its fields, each followed by its value.

use std::collections::BTreeMap;

use rtunnel_redis_listing::entry_id::EntryId;
use rtunnel_sdk::formats::{json, names, quote, scalar};
use rtunnel_sdk::redis::Strings;
use rtunnel_sdk::{Fault, Result, fault, short};

use super::options::HashLayout;
use super::rows::Rows;
use crate::BytesEncoding;

/// What one hash is read as.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// One string, which is the hash as a JSON object.
    Json,
    Columns,
    RowForEachField,
}

fn pairs<'a>(items: &'a [&'a [u8]]) -> &'a [[&'a [u8]; 2]] {
    items.as_chunks().0
}

impl Rows {
    pub(super) fn hash(&mut self, key: &[u8], items: &[&[u8]]) -> Result<()> {
        if self.are_rows(items) {
            self.settle_shape(key, Shape::RowForEachField)?;
            self.field_rows(key, items)
        } else {
            self.whole_row(key, items)
        }
    }

    /// A stream's entry is read like a hash, but it may name a field twice.
    pub(super) fn entry(&mut self, key: &[u8], id: EntryId, items: &[&[u8]]) -> Result<()> {
        let mut names: Vec<&[u8]> = pairs(items).iter().map(|[field, _]| *field).collect();
        names.sort_unstable();
        if let Some(twice) = names.windows(2).find(|pair| pair[0] == pair[1]) {
            let reason = format!("the entry {id} has the field {} more than once", quote(twice[0]));
            return self.reject(key, &items.join(&b'\n'), &reason);
        }
        self.whole_row(key, items)
    }

    /// The column of that name, which is most likely `expected`.
    #[inline]
    fn column_named(&self, field: &[u8], expected: usize) -> Option<usize> {
        let fields = &self.config.table.fields;
        match fields.get(expected) {
            Some(column) if short::same(column.name.as_bytes(), field) => Some(expected),
            _ => self.index.exact(fields, str::from_utf8(field).ok()?),
        }
    }

    /// The columns whose names are this one in any letter case.
    fn columns_like<'a>(&'a self, field: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
        let name = str::from_utf8(field).into_iter();
        name.flat_map(|name| self.index.alike(&self.config.table.fields, name))
    }

    fn is_named_like_a_column(&self, field: &[u8]) -> bool {
        self.columns_like(field).next().is_some()
    }

    /// Whether each field holds a row of its own, and none is named like a column.
    fn are_rows(&self, items: &[&[u8]]) -> bool {
        let is_row = |[field, value]: &[&[u8]; 2]| {
            !self.is_named_like_a_column(field)
                && (self.config.delimiter.is_some() || json::is_object(value))
        };
        self.config.whole_values
            || self.config.hash_layout == HashLayout::ColumnsOrRows
                && pairs(items).iter().all(is_row)
    }

    /// Hashes of one table that call for different readings cannot all have been read right.
    fn settle_shape(&mut self, key: &[u8], shape: Shape) -> Result<()> {
        if *self.first_shape.get_or_insert(shape) == shape {
            return Ok(());
        }
        if self.config.hash_layout == HashLayout::JsonOrColumn {
            return Err(self.column_or_json(key));
        }
        Err(fault!(
            "the hashes are of mixed shape, as {} shows: some have fields that are named like columns, and others hold a row in each field; \
             narrow `keys`, or check the schema's names",
            quote(key)
        )
        .at("hash_key_parse_mode"))
    }

    fn column_or_json(&self, key: &[u8]) -> Fault {
        fault!(
            "the column `{}` could be the field of that name or the whole hash as JSON, and not every hash is known to have that field, as at {}; \
             set `hash_key_parse_mode` to kv for the field, or to all for the JSON",
            self.config.table.fields[0].name,
            quote(key)
        )
        .at("schema")
    }

    pub(super) fn field_rows(&mut self, key: &[u8], items: &[&[u8]]) -> Result<()> {
        for &[field, value] in pairs(items) {
            if self.config.is_inferred {
                self.inferred_value(key, Some(field), value)?;
                continue;
            }
            let mut fill = || {
                self.fill_whole(0, field)?;
                if let Some(column) = self.config.key_column.filter(|&column| column != 0) {
                    self.fill_whole(column, key)?;
                }
                self.fill_by_format(value)
            };
            let filled =
                fill().map_err(|fault| fault.context(format_args!("field {}", quote(field))));
            self.close(key, field.len() + value.len(), filled, || value.into())?;
        }
        Ok(())
    }

    fn whole_row(&mut self, key: &[u8], items: &[&[u8]]) -> Result<()> {
        let size = items.iter().map(|item| item.len()).sum();
        if size > self.max_value_bytes {
            return self.too_large(key, size);
        } else if self.config.is_inferred {
            return self.inferred_fields(key, pairs(items), size);
        }
        let filled = match self.shape_of_row(key, items)? {
            Shape::Json => {
                let last = match &self.config.hash_layout {
                    HashLayout::Json { key_member: Some(name) } => Some([name.as_bytes(), key]),
                    _ => None,
                };
                object(items, last).and_then(|text| self.fill_whole(0, &text))
            }
            _ => {
                self.settle_encodings(key, items)?;
                self.fill_columns(key, items)
            }
        };
        self.close(key, size, filled.map(|()| true), || {
            object(items, None).unwrap_or_else(|_| items.join(&b'\n'))
        })
    }

    /// For a hash that is one row.
    #[inline]
    fn shape_of_row(&mut self, key: &[u8], items: &[&[u8]]) -> Result<Shape> {
        let has_column =
            || pairs(items).iter().any(|[field, _]| self.is_named_like_a_column(field));
        let shape = match self.config.hash_layout {
            HashLayout::Json { .. } => return Ok(Shape::Json),
            HashLayout::Columns => return Ok(Shape::Columns),
            // One that fills no column is a bad row, and says nothing about the others.
            HashLayout::ColumnsOrRows if !has_column() => return Ok(Shape::Columns),
            HashLayout::ColumnsOrRows => Shape::Columns,
            HashLayout::JsonOrColumn if !has_column() => Shape::Json,
            HashLayout::JsonOrColumn if self.config.has_one_reader => Shape::Columns,
            HashLayout::JsonOrColumn => return Err(self.column_or_json(key)),
        };
        self.settle_shape(key, shape).map(|()| shape)
    }

    /// Where the job does not say, text is base64, and what is not UTF-8 can only be raw. But raw
    /// bytes may look like base64 too, so a column must not have both.
    #[inline]
    fn settle_encodings(&mut self, key: &[u8], items: &[&[u8]]) -> Result<()> {
        if !self.config.has_bytes || self.config.bytes_encoding.is_some() {
            return Ok(());
        }
        for [field, value] in pairs(items).iter().filter(|[_, value]| !value.is_empty()) {
            let column = self.column_named(field, 0).or_else(|| self.columns_like(field).next());
            let Some(column) = column.filter(|&column| self.holds_bytes(column)) else { continue };
            let is_text = str::from_utf8(value).is_ok();
            let encoding = if is_text { BytesEncoding::Base64 } else { BytesEncoding::Raw };
            let is_sure = is_text || self.config.has_one_reader;
            if *self.encodings[column].get_or_insert(encoding) != encoding || !is_sure {
                return Err(fault!(
                    "column `{}`: some fields are binary, so those that are text may be either base64 or the bytes themselves, as at {}; \
                     set `bytes_encoding` to raw or base64",
                    self.config.table.fields[column].name,
                    quote(key)
                )
                .at("schema"));
            }
        }
        Ok(())
    }

    #[inline]
    fn holds_bytes(&self, column: usize) -> bool {
        self.config.has_bytes && scalar::is_binary(&self.config.table.fields[column].data_type)
    }

    #[inline]
    fn fill_field(&mut self, column: usize, value: &[u8]) -> Result<()> {
        if !self.holds_bytes(column) {
            return self.fill_as_json_string(column, value);
        }
        if self.config.bytes_encoding.or(self.encodings[column]) == Some(BytesEncoding::Raw) {
            return self.fill_whole(column, value);
        }
        self.fill_as_json_string(column, value).map_err(|_| {
            fault!(
                "column `{}`: {} is not base64; set bytes_encoding = raw to read the fields as they are",
                self.config.table.fields[column].name,
                quote(value)
            )
        })
    }

    fn fill_columns(&mut self, key: &[u8], items: &[&[u8]]) -> Result<()> {
        let (mut expected, mut filled, mut has_others) = (0, 0, false);
        for &[field, value] in pairs(items) {
            match self.column_named(field, expected) {
                Some(column) if Some(column) == self.config.key_column => {}
                Some(column) => {
                    self.fill_field(column, value)?;
                    (expected, filled) = (column + 1, filled + 1);
                }
                None => has_others = true,
            }
        }
        self.fill_key(key)?;
        let wanted = self.config.table.fields.len() - usize::from(self.config.key_column.is_some());
        if !has_others || filled == wanted || self.fill_in_other_case(items)? || filled > 0 {
            return Ok(());
        }
        match self.config.single_column {
            Some(column) => self.fill_whole(column, &object(items, None)?),
            None => Err(fault!(
                "no field is named like a column, and the first is {}; check the schema's names",
                quote(items[0])
            )),
        }
    }

    /// Gives each column that has no cell yet the one field that differs from its name in letter
    /// case. Whether there was any.
    fn fill_in_other_case(&mut self, items: &[&[u8]]) -> Result<bool> {
        let mut found = BTreeMap::new();
        for &pair in pairs(items) {
            let is_open = |&column: &usize| self.batch.columns()[column].len() == self.batch.len();
            for column in self.columns_like(pair[0]).filter(is_open) {
                if self.column_named(pair[0], column).is_some() {
                    continue;
                }
                if let Some([rival, _]) = found.insert(column, pair) {
                    let [one, other] = [rival, pair[0]].map(String::from_utf8_lossy);
                    return Err(names::ambiguous(
                        &self.config.table.fields[column].name,
                        &one,
                        &other,
                    ));
                }
            }
        }
        found.iter().try_for_each(|(&column, [_, value])| self.fill_field(column, value))?;
        Ok(!found.is_empty())
    }
}

/// The hash as a JSON object of strings. `last` is added at the end, in place of its namesake.
fn object(items: &[&[u8]], last: Option<[&[u8]; 2]>) -> Result<Vec<u8>> {
    let mut text = vec![b'{'];
    let own = pairs(items).iter().filter(|[field, _]| last.is_none_or(|[name, _]| name != *field));
    for [field, value] in own.chain(&last) {
        let (Ok(name), Ok(value)) = (str::from_utf8(field), str::from_utf8(value)) else {
            return Err(fault!(
                "the field {} or its value is not UTF-8 text; read binary data into a column of type bytes",
                quote(field)
            ));
        };
        if text.len() > 1 {
            text.push(b',');
        }
        json::write_string(name, &mut text);
        text.push(b':');
        json::write_string(value, &mut text);
    }
    text.push(b'}');
    Ok(text)
}

/// What one pass over a large hash finds, without holding more of it than its row would.
#[derive(Default)]
pub struct HashSurvey {
    has_other_fields: bool,
    /// The items that would go into a single row.
    kept: Strings,
    kept_bytes: usize,
}

impl HashSurvey {
    pub fn observe(&mut self, rows: &Rows, items: &[&[u8]]) {
        self.has_other_fields = self.has_other_fields || !rows.are_rows(items);
        let keeps_all = rows.config.is_inferred && !rows.config.whole_values
            || rows.config.single_column.is_some()
            || matches!(
                rows.config.hash_layout,
                HashLayout::Json { .. } | HashLayout::JsonOrColumn
            );
        for pair in pairs(items) {
            // The first is kept in any case, so that a hash that fills no column is noticed.
            if !keeps_all && !self.kept.is_empty() && !rows.is_named_like_a_column(pair[0]) {
                continue;
            }
            self.kept_bytes = self.kept_bytes.saturating_add(pair[0].len() + pair[1].len());
            if self.kept_bytes <= rows.max_value_bytes {
                pair.iter().for_each(|item| self.kept.push(item));
            }
        }
    }

    /// Whether the fields are rows, which takes a second pass. If not, the one row is made now.
    pub fn conclude(self, rows: &mut Rows, key: &[u8]) -> Result<bool> {
        if !self.has_other_fields {
            return rows.settle_shape(key, Shape::RowForEachField).map(|()| true);
        }
        if self.kept_bytes > rows.max_value_bytes {
            rows.too_large(key, self.kept_bytes)?;
        } else {
            rows.whole_row(key, &self.kept.iter().collect::<Vec<_>>())?;
        }
        Ok(false)
    }
}
