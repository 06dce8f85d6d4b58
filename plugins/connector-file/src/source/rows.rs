//! From a record to a row.

use std::sync::Arc;

use rtunnel_file_input::{InputFile, Layout, Record, RowMaker, Syntax};
use rtunnel_sdk::formats::{Losses, json, quote, text};
use rtunnel_sdk::{Batch, Column, DataType, Field, Result, Table, fault, report};

use super::diagnosis::{self, Sample};
use super::table::FileTable;
use super::{header, partitions};
use crate::format::Format;

const TOO_FEW: &str = "a line has too few fields, so columns were left null; check the schema and \
    `field_delimiter`, and pass over titles with `skip_header_row_number`";
const TOO_MANY: &str =
    "a line has too many fields, and the surplus was dropped; check the schema and the quoting";
const ALL_EMPTY: &str =
    "a line of empty fields was read as a row of nulls; remove it, or filter it out";

pub struct Rows {
    tables: Vec<FileTable>,
    outputs: Vec<Table>,
    /// What follows is about the file that is being read.
    table: usize,
    path: String,
    /// The field for each of the schema's columns.
    positions: Vec<Option<usize>>,
    /// The fewest and the most fields that a record should have.
    width: (usize, usize),
    /// The path's values by column, for those that the record leaves without a cell.
    from_path: Vec<(usize, Option<Vec<u8>>)>,
}

impl Rows {
    pub fn new(tables: Vec<FileTable>, outputs: Vec<Table>) -> Self {
        let (path, positions, from_path) = Default::default();
        Self { tables, outputs, table: 0, path, positions, width: (0, 0), from_path }
    }

    fn is_in_path(&self, name: &str) -> bool {
        let fields = &self.outputs[self.table].fields;
        self.from_path.iter().any(|(column, _)| fields[*column].name == name)
    }

    fn read_header(&mut self, header: &Record) -> Result<()> {
        let table = &self.tables[self.table];
        let names: Vec<String> =
            header.fields().map(|name| String::from_utf8_lossy(name).into()).collect();
        let locate = |name: &String| header::locate(name, &table.names, &names);
        let columns = table.table.fields.iter().map(|field| &field.name);
        self.positions = columns.clone().map(locate).collect::<Result<_>>()?;
        let last_used = self.positions.iter().flatten().max();
        self.width = (last_used.map_or(0, |last| last + 1), names.len());

        let is_spaced = |(field, position): &(&Field, &Option<usize>)| {
            field.data_type == DataType::String
                && position.is_some_and(|at| {
                    at > 0 && names[at] != field.name && names[at].starts_with(' ')
                })
        };
        if let Some((field, _)) = table.table.fields.iter().zip(&self.positions).find(is_spaced) {
            report::warn(fault!(
                "{}: the header has a space before `{}`, and strings keep the spaces that they have \
                 in the file; if they should not, TRIM them with a Sql transform",
                self.path,
                field.name
            ))?;
        }

        let absent = columns.zip(&self.positions).filter(|(_, position)| position.is_none());
        let absent = absent.filter(|(name, _)| !self.is_in_path(name));
        let absent: Vec<String> = absent.map(|(name, _)| format!("`{name}`")).collect();
        if absent.is_empty() {
            return Ok(());
        }
        let lack = format!("the header {} lacks {}", quote(header.raw), absent.join(", "));
        if last_used.is_some() {
            return report::warn(fault!("{}: {lack}, which will be null", self.path));
        }
        let sample = Sample::take(table, &self.path)?;
        let cause = sample.misplaced_header(header.line);
        Err(cause.or_else(|| sample.wrong_delimiter(table.names.len())).unwrap_or_else(|| {
            fault!(
                "{lack}; name the columns as the file does, pass over a title with \
                 `skip_header_row_number`, or turn `csv_use_header_line` off"
            )
        }))
    }

    fn check_first_fields(&self, record: &Record) -> Result<()> {
        let table = &self.tables[self.table];
        let texts = (0..record.field_count()).filter_map(|index| record.text(index));
        let is_header = diagnosis::is_header(&table.names, texts);
        let filled = record.fields().filter(|field| !field.is_empty()).count();
        let in_file = table.names.iter().filter(|name| !self.is_in_path(name)).count();
        if record.field_count() == in_file
            && let Some(name) = table.names[..in_file].iter().find(|name| self.is_in_path(name))
        {
            return Err(fault!(
                "the column `{name}` is in the path and not in the file, so it would take the next column's values; list it last in `schema`"
            ));
        }
        // A spreadsheet pads a title with empty fields.
        if !is_header && (record.field_count() < self.width.0 || filled < self.width.0.min(2)) {
            let sample = Sample::take(table, &self.path)?;
            let cause = sample.misplaced_header(record.line);
            return cause.or_else(|| sample.wrong_delimiter(self.width.0)).map_or(Ok(()), Err);
        }
        if is_header {
            report::warn(diagnosis::header_as_row(table.format, record.line).context(&self.path))?;
        }
        Ok(())
    }

    fn check_first_json(&self, record: &Record) -> Result<()> {
        let first_type = &self.outputs[self.table].fields[0].data_type;
        let mut marks = record.raw.iter().filter(|byte| !byte.is_ascii_whitespace());
        match (marks.next(), marks.next()) {
            (Some(b'['), Some(b'{')) if first_type.is_nested() => Ok(()),
            (Some(b'[' | b'{'), None) | (Some(b'['), Some(b'{')) => Err(fault!(
                "this is one JSON document, but the json format is one object on each line; \
                 `jq -c '.[]'` turns an array into that"
            )),
            _ => Ok(()),
        }
    }

    fn fill_fields(&self, record: &Record, batch: &mut Batch, losses: &mut Losses) -> Result<bool> {
        let table = &self.tables[self.table];
        let last = record.field_count() - 1;
        if table.format == Format::Csv && last == 0 && self.width.1 > 1 && is_blank(record.raw) {
            return Ok(false);
        }
        let bars_are_escaped =
            table.escaped_bar && record.fields().take(last).all(|field| field.ends_with(b"\\"));
        let columns = batch.columns_mut().iter_mut().zip(table.table.fields.iter());
        for ((column, field), position) in columns.zip(&self.positions) {
            let Some(position) = *position else { continue };
            let Some(mut piece) = record.field(position) else { continue };
            if bars_are_escaped && position < last {
                piece = &piece[..piece.len() - 1];
            }
            let is_quoted = record.is_quoted(position);
            losses.in_column(&field.name, |losses| {
                read_cell(table, piece, is_quoted, column, losses)
            })?;
        }
        Ok(true)
    }

    fn fill_from_path(&self, first: usize, batch: &mut Batch, losses: &mut Losses) -> Result<()> {
        let (row, fields) = (batch.len(), &self.outputs[self.table].fields);
        for (position, value) in self.from_path.iter().filter(|(position, _)| *position >= first) {
            let column = &mut batch.columns_mut()[*position];
            match value.as_deref() {
                _ if column.len() > row => {}
                None => column.push_null(),
                Some([]) if *column.data_type() == DataType::String => column.push_str(""),
                Some(value) => losses.in_column(&fields[*position].name, |losses| {
                    text::read_cell(value, column, losses)
                })?,
            }
        }
        Ok(())
    }
}

fn is_blank(piece: &[u8]) -> bool {
    piece.iter().all(u8::is_ascii_whitespace)
}

#[inline]
fn read_cell(
    table: &FileTable,
    piece: &[u8],
    is_quoted: bool,
    column: &mut Column,
    losses: &mut Losses,
) -> Result<()> {
    let keeps_empty = piece.is_empty() && is_quoted && table.keep_empty_strings;
    match column.data_type() {
        DataType::String if keeps_empty => column.push_str(""),
        DataType::Bytes if keeps_empty => column.push_bytes(&[]),
        _ if table.null_format.as_deref().map(str::as_bytes) == Some(piece) => column.push_null(),
        _ if table.format != Format::Csv => text::read_cell(piece, column, losses)?,
        _ if !is_quoted && is_blank(piece) => column.push_null(),
        kind if kind.is_nested() || matches!(kind, DataType::String | DataType::Bytes) => {
            text::read_cell(piece, column, losses)?
        }
        _ => text::read_cell(piece.trim_ascii(), column, losses)?,
    }
    Ok(())
}

impl RowMaker for Rows {
    fn layout(&self, table: usize) -> Result<&Layout> {
        let found = self.tables.get(table).map(|table| &table.layout);
        found.ok_or_else(|| fault!("the saved position is for a table that the job lacks"))
    }

    fn begin_file(&mut self, file: &InputFile, header: Option<&Record>) -> Result<()> {
        (self.table, self.path) = (file.table, file.path.clone());
        let (table, output) = (&self.tables[file.table], &self.outputs[file.table]);
        let found = if table.parse_partitions { partitions::of(file)? } else { Vec::new() };
        // Of two folders with one name, the inner comes first and so wins.
        let by_column = |(name, value): (String, _)| Some((output.position(&name)?, value));
        self.from_path = found.into_iter().rev().filter_map(by_column).collect();
        if let Some(header) = header {
            return self.read_header(header);
        }
        self.positions = table.positions.iter().copied().map(Some).collect();
        let in_file = table.names.iter().rposition(|name| !self.is_in_path(name));
        self.width = (in_file.map_or(0, |last| last + 1), table.names.len());
        Ok(())
    }

    fn check_first(&mut self, record: &Record) -> Result<()> {
        let table = &self.tables[self.table];
        match table.format {
            Format::Json => self.check_first_json(record),
            _ if table.layout.header || table.layout.syntax == Syntax::Lines => Ok(()),
            _ => self.check_first_fields(record),
        }
    }

    fn fields(&mut self, _record: &Record) -> &Arc<[Field]> {
        &self.outputs[self.table].fields
    }

    fn fill(&mut self, record: &Record, batch: &mut Batch, losses: &mut Losses) -> Result<bool> {
        let is_row = if self.tables[self.table].format == Format::Json {
            // The added columns come first, or a member of the same name would fill them.
            self.fill_from_path(self.positions.len(), batch, losses)?;
            json::read_row(record.raw, batch, losses)?
        } else {
            self.fill_fields(record, batch, losses)?
        };
        self.fill_from_path(0, batch, losses)?;
        Ok(is_row)
    }

    fn doubt(&self, record: &Record) -> Option<&'static str> {
        let (count, (fewest, most)) = (record.field_count(), self.width);
        if self.tables[self.table].format == Format::Json {
            None
        } else if count < fewest {
            Some(TOO_FEW)
        } else if count > most && record.fields().skip(most).any(|field| !is_blank(field)) {
            Some(TOO_MANY)
        } else {
            record.fields().all(<[u8]>::is_empty).then_some(ALL_EMPTY).filter(|_| count > 1)
        }
    }
}
