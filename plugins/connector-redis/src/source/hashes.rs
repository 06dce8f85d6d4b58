//! Hashes as rows. A hash's items are its fields, each followed by its value.

use rtunnel_redis_listing::entry_id::EntryId;
use rtunnel_sdk::formats::{json, quote};
use rtunnel_sdk::redis::Strings;
use rtunnel_sdk::{Result, fault, short};

use super::options::HashLayout;
use super::rows::Rows;
use super::side_columns::Side;

fn pairs<'a>(items: &'a [&'a [u8]]) -> &'a [[&'a [u8]; 2]] {
    items.as_chunks().0
}

impl Rows {
    pub(super) fn hash(&mut self, key: &[u8], items: &[&[u8]]) -> Result<()> {
        if self.settle_shape(key, self.are_rows(items)) {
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
        self.reading.side_columns.set(Side::Id, id.to_string().as_bytes());
        self.whole_row(key, items)
    }

    /// The column of that name, which is most likely `expected`.
    #[inline]
    fn column_named(&self, field: &[u8], expected: usize) -> Option<usize> {
        let fields = &self.reading.table.fields;
        match fields.get(expected) {
            Some(column) if short::same(column.name.as_bytes(), field) => Some(expected),
            _ => fields.iter().position(|column| column.name.as_bytes() == field),
        }
    }

    /// Whether each field holds a row of its own, and none is named like a column.
    fn are_rows(&self, items: &[&[u8]]) -> bool {
        let is_row = |[field, value]: &[&[u8]; 2]| {
            self.column_named(field, 0).is_none()
                && (self.reading.delimiter.is_some() || json::is_object(value))
        };
        self.reading.hash_layout == HashLayout::ColumnsOrRows && pairs(items).iter().all(is_row)
    }

    /// Passes `are_rows` on, having warned if the table's first hash was read the other way.
    fn settle_shape(&mut self, key: &[u8], are_rows: bool) -> bool {
        if *self.first_hash_was_rows.get_or_insert(are_rows) != are_rows {
            self.warn(
                "the hashes are of mixed shape: some gave a row for each field, and others one row",
                key,
            );
        }
        are_rows
    }

    pub(super) fn field_rows(&mut self, key: &[u8], items: &[&[u8]]) -> Result<()> {
        for &[field, value] in pairs(items) {
            let mut fill = || {
                self.fill_name(0, field)?;
                if let Some(column) = self.reading.key_column.filter(|&column| column != 0) {
                    self.fill_name(column, key)?;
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
        }
        let filled = match &self.reading.hash_layout {
            HashLayout::Json { key_member } => {
                object(items, key_member.as_deref().map(|name| [name.as_bytes(), key]))
                    .and_then(|text| self.fill_cell(0, &text, key))
            }
            _ => self.fill_columns(key, items),
        };
        self.close(key, size, filled.map(|()| true), || {
            object(items, None).unwrap_or_else(|_| items.join(&b'\n'))
        })
    }

    fn fill_columns(&mut self, key: &[u8], items: &[&[u8]]) -> Result<()> {
        let (key_column, mut expected, mut found) = (self.reading.key_column, 0, false);
        for &[field, value] in pairs(items) {
            if let Some(column) =
                self.column_named(field, expected).filter(|&column| Some(column) != key_column)
            {
                self.fill_cell(column, value, key)?;
                (expected, found) = (column + 1, true);
            }
        }
        if !found && self.reading.table.fields.len() > usize::from(key_column.is_some()) {
            let message = match self.reading.hash_layout {
                HashLayout::ColumnsOrRows => {
                    "a hash of mixed shape gave a row of nulls: no field is named like a column, and not every value is a JSON object"
                }
                _ if self.reading.key_type == crate::KeyType::Stream => {
                    "an entry gave a row of nulls, since no field is named like a column"
                }
                _ => "a hash gave a row of nulls, since no field is named like a column",
            };
            self.warn(message, key);
        }
        key_column.map_or(Ok(()), |column| self.fill_name(column, key))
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
        let keeps_all = matches!(rows.reading.hash_layout, HashLayout::Json { .. });
        for pair in pairs(items)
            .iter()
            .filter(|[field, _]| keeps_all || rows.column_named(field, 0).is_some())
        {
            self.kept_bytes = self.kept_bytes.saturating_add(pair[0].len() + pair[1].len());
            if self.kept_bytes <= rows.max_value_bytes {
                pair.iter().for_each(|item| self.kept.push(item));
            }
        }
    }

    /// Whether the fields are rows, which takes a second pass. If not, the one row is made now.
    pub fn conclude(self, rows: &mut Rows, key: &[u8]) -> Result<bool> {
        if rows.settle_shape(key, !self.has_other_fields) {
            return Ok(true);
        }
        if self.kept_bytes > rows.max_value_bytes {
            rows.too_large(key, self.kept_bytes)?;
        } else {
            rows.whole_row(key, &self.kept.iter().collect::<Vec<_>>())?;
        }
        Ok(false)
    }
}
