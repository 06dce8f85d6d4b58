//! From a table map and the row events behind it to rows.

use std::io;

use mysql_common::binlog::events::{OptionalMetadataField, RowsEventData, TableMapEvent};
use mysql_common::io::ParseBuf;
use rtunnel_contract::RowKind;

use super::Place;
use super::cells::{Logged, Speller, has_unsure_labels};
use crate::capability::sql::change_log::outbox::Outbox;
use crate::capability::sql::change_log::subscription::diverged;
use crate::capability::sql::{Parameter, Trouble, Values};

/// How the rows of one captured table are logged.
pub struct Layout {
    pub table: usize,
    title: String,
    /// The captured columns, and any that were added behind them.
    logged: Vec<Logged>,
    spellers: Vec<Speller>,
}

impl Layout {
    /// Fails unless the map has the captured columns.
    pub fn new(
        map: &TableMapEvent,
        table: usize,
        title: String,
        spellers: &[Speller],
    ) -> Result<Self, Trouble> {
        let logged = (0..map.columns_count() as usize).map(|nth| {
            let metadata = map.get_column_metadata(nth).unwrap_or_default().into();
            Some(Logged { column_type: map.get_column_type(nth).ok()??, metadata })
        });
        let logged = logged.collect::<Option<_>>();
        let logged = logged.ok_or_else(|| {
            diverged(format_args!(
                "{title} has a column whose type rtunnel cannot read from the log"
            ))
        })?;
        let mut layout = Self { table, title, logged, spellers: spellers.into() };
        let (names, has_labels) = layout.take_metadata(map)?;
        for (nth, Speller { column, .. }) in layout.spellers.iter().enumerate() {
            let is_same = layout.logged.get(nth).is_some_and(|logged| logged.is_of(column));
            if !is_same || names.get(nth).is_some_and(|name| *name != column.name) {
                let (table, name) = (&layout.title, &column.name);
                return Err(diverged(format_args!(
                    "the log has rows of {table} in which the column `{name}` is changed or missing"
                )));
            } else if !has_labels && has_unsure_labels(column) {
                let (table, name) = (&layout.title, &column.name);
                return Err(diverged(format_args!(
                    "the log lacks the labels of `{name}` in {table}, for want of binlog_row_metadata = FULL"
                )));
            }
        }
        Ok(layout)
    }

    /// With `binlog_row_metadata = FULL`, a map has the columns' names and labels. Gives the names,
    /// and whether it has labels.
    fn take_metadata(&mut self, map: &TableMapEvent) -> io::Result<(Vec<String>, bool)> {
        let (mut names, mut has_labels) = (Vec::new(), false);
        for field in map.iter_optional_meta() {
            let (base_type, lists): (_, io::Result<Vec<Vec<Vec<u8>>>>) = match field? {
                OptionalMetadataField::ColumnName(logged) => {
                    names = logged
                        .iter_names()
                        .map(|name| Ok(name?.name().into()))
                        .collect::<io::Result<_>>()?;
                    continue;
                }
                OptionalMetadataField::EnumStrValue(all) => (
                    "enum",
                    all.iter_values()
                        .map(|list| {
                            Ok(list?.values().iter().map(|it| it.value_raw().into()).collect())
                        })
                        .collect(),
                ),
                OptionalMetadataField::SetStrValue(all) => (
                    "set",
                    all.iter_values()
                        .map(|list| {
                            Ok(list?.values().iter().map(|it| it.value_raw().into()).collect())
                        })
                        .collect(),
                ),
                _ => continue,
            };
            for (speller, list) in
                self.spellers.iter_mut().filter(|it| it.column.base_type == base_type).zip(lists?)
            {
                let label = |bytes: &Vec<u8>| {
                    Some(String::from_utf8_lossy(&speller.charset.decode(bytes)?).into())
                };
                speller.labels = list
                    .iter()
                    .map(label)
                    .collect::<Option<_>>()
                    .ok_or_else(|| io::Error::other("a label is no text"))?;
                has_labels = true;
            }
        }
        Ok((names, has_labels))
    }

    pub fn push_event(
        &self,
        event: &RowsEventData,
        outbox: &mut Outbox<Place>,
    ) -> Result<(), Trouble> {
        let images = [event.columns_before_image(), event.columns_after_image()];
        let is_whole = event.num_columns() == self.logged.len() as u64
            && images.iter().flatten().all(|columns| columns.all())
            && !matches!(event, RowsEventData::PartialUpdateRowsEvent(_));
        if !is_whole {
            return Err(diverged(format_args!(
                "a change to {} was logged in part, by a session's binlog_row_image or binlog_row_value_options",
                self.title
            )));
        }
        let kinds: &[RowKind] = match images.map(|image| image.is_some()) {
            [true, true] => &[RowKind::UpdateBefore, RowKind::UpdateAfter],
            [true, false] => &[RowKind::Delete],
            _ => &[RowKind::Insert],
        };
        let mut input = ParseBuf(event.rows_data());
        while !input.is_empty() {
            let mut rows = outbox.next_change(self.table)?;
            for &kind in kinds {
                match &mut rows {
                    Some(rows) => self
                        .push_row(&mut input, &mut rows.cells)
                        .and_then(|()| rows.end_row(kind))?,
                    None => self.push_row(&mut input, &mut Values::empty())?,
                }
            }
        }
        Ok(())
    }

    fn push_row<'a>(&'a self, input: &mut ParseBuf<'a>, out: &mut Values) -> Result<(), Trouble> {
        let unreadable = |what: &str, error: io::Error| {
            Trouble::Unusable(format!(
                "{what} of {} cannot be read from the log: {error}",
                self.title
            ))
        };
        let nulls: &[u8] = input
            .parse(self.logged.len().div_ceil(8))
            .map_err(|error| unreadable("a row", error))?;
        for (nth, logged) in self.logged.iter().enumerate() {
            match (self.spellers.get(nth), nulls[nth / 8] >> (nth % 8) & 1 == 1) {
                (Some(_), true) => out.push(Parameter::Null),
                (Some(speller), false) => speller.push(logged, input, out).map_err(|error| {
                    unreadable(&format!("a value in the column `{}`", speller.column.name), error)
                })?,
                (None, true) => {}
                (None, false) => drop(
                    logged.read(false, input).map_err(|error| unreadable("a new column", error))?,
                ),
            }
        }
        Ok(())
    }
}
