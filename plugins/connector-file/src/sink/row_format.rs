//! A row's bytes in a file.

use std::sync::Arc;

use rtunnel_sdk::formats::{json, plain, text};
use rtunnel_sdk::report::Tally;
use rtunnel_sdk::{Column, DataType, Fault, Field, RawValue, Result, Row, Time, Value};
use serde::Deserialize;

use super::encoding::{byte_order_mark, encode};
use super::time_pattern::TimePattern;
use crate::format::{Dialect, Format};

const TIME_CUT: &str =
    "a fraction of a second was cut off; add `.SSSSSS` to `time_format` or `datetime_format`";
const HOLDS_DELIMITER: &str = "a value holds the field delimiter, so its line will be misread; \
    use another `field_delimiter`, csv with quotes, or json";
const HOLDS_ROW_END: &str = "a value holds a line break or the row delimiter, so it will be \
    misread as several rows; use csv with quotes, or json";
const HOLDS_SEPARATOR: &str =
    "a nested value holds a control character that divides items, so it will be misread; use json";
const EMPTY_ITEMS: &str =
    "an empty array or map, or an empty last item, cannot be told from none; use json";
const EMPTY_LINE: &str =
    "a row became an empty line, which readers skip; use csv with quotes, or json";

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Quotes {
    Minimal,
    All,
    None,
}

#[derive(Deserialize)]
struct Options {
    enable_header_write: bool,
    csv_string_quote_mode: Quotes,
    date_format: String,
    time_format: String,
    datetime_format: String,
}

pub struct RowFormat {
    dialect: Dialect,
    fields: Arc<[Field]>,
    /// The columns to write, each with what goes in front of its value.
    columns: Vec<(usize, Vec<u8>)>,
    quotes: Quotes,
    /// The bytes that may make a value special.
    suspects: [bool; 256],
    date: TimePattern,
    time: TimePattern,
    timestamp: TimePattern,
    /// The byte order mark and the header. Like the next, it is encoded.
    pub file_start: Vec<u8>,
    pub between_rows: Vec<u8>,
}

impl RowFormat {
    pub fn new(
        written: &RawValue,
        dialect: Dialect,
        fields: &Arc<[Field]>,
        columns: Vec<usize>,
    ) -> Result<Self> {
        let options: Options = serde_json::from_str(written.get())?;
        let (format, charset) = (dialect.format, dialect.charset);
        let mut suspects = [false; 256];
        let delimiters = [&dialect.field_delimiter, &dialect.row_delimiter];
        for byte in delimiters.into_iter().flat_map(|text| text.bytes()).chain(*b"\"\r\n") {
            suspects[usize::from(byte)] = true;
        }
        let prefix = |(place, column): (usize, usize)| {
            let between = if format == Format::Json { "," } else { &dialect.field_delimiter };
            let mut prefix = Vec::from(if place > 0 { between } else { "" });
            if format == Format::Json {
                json::write_string(&fields[column].name, &mut prefix);
                prefix.push(b':');
            }
            (column, prefix)
        };
        let mut this = Self {
            fields: fields.clone(),
            columns: columns.into_iter().enumerate().map(prefix).collect(),
            quotes: if format == Format::Csv {
                options.csv_string_quote_mode
            } else {
                Quotes::None
            },
            suspects,
            date: TimePattern::new(&options.date_format)?,
            time: TimePattern::new(&options.time_format)?,
            timestamp: TimePattern::new(&options.datetime_format)?,
            file_start: Vec::new(),
            between_rows: dialect.row_delimiter.clone().into(),
            dialect,
        };
        if options.enable_header_write && format != Format::Json {
            this.file_start = this.header()?;
        }
        for text in [&mut this.file_start, &mut this.between_rows] {
            encode(charset, text).map_err(|fault| fault.at("encoding"))?;
        }
        this.file_start.splice(..0, byte_order_mark(charset).iter().copied());
        Ok(this)
    }

    fn header(&self) -> Result<Vec<u8>> {
        let mut header = Vec::new();
        for (column, prefix) in &self.columns {
            header.extend_from_slice(prefix);
            let (start, name) = (header.len(), &self.fields[*column].name);
            header.extend(name.bytes());
            if let Some(problem) = self.protect(&mut header, start, false) {
                let fault = Fault::new(problem).context(format_args!("the name `{name}`"));
                return Err(fault.at("enable_header_write"));
            }
        }
        header.extend(self.dialect.row_delimiter.bytes());
        Ok(header)
    }

    /// Replaces what is in `out`. A fault makes the row a bad one.
    pub fn write(&self, row: Row, out: &mut Vec<u8>, tally: &mut Tally) -> Result<()> {
        out.clear();
        if self.dialect.format == Format::Json {
            self.write_object(row, out, tally);
        } else {
            self.write_fields(row, out, tally)?;
        }
        encode(self.dialect.charset, out).map_err(|fault| self.blame_column(row, fault))
    }

    fn write_object(&self, row: Row, out: &mut Vec<u8>, tally: &mut Tally) {
        out.push(b'{');
        for (position, prefix) in &self.columns {
            out.extend_from_slice(prefix);
            json::write_cell(&row.batch().columns()[*position], row.index(), out);
        }
        out.push(b'}');
        if !self.dialect.ends_rows_at_line_ends() && splits_early(out, &self.dialect.row_delimiter)
        {
            tally.note("a row holds the `row_delimiter`, so it will be misread", row.origin());
        }
    }

    fn write_fields(&self, row: Row, out: &mut Vec<u8>, tally: &mut Tally) -> Result<()> {
        for (position, prefix) in &self.columns {
            out.extend_from_slice(prefix);
            let (column, start) = (&row.batch().columns()[*position], out.len());
            if column.is_null(row.index()) {
                continue;
            }
            let name = &self.fields[*position].name;
            let loss = self.write_cell(column, row.index(), out);
            let loss = loss.map_err(|fault| fault.context(format_args!("column `{name}`")))?;
            let always = self.quotes == Quotes::All && *column.data_type() == DataType::String;
            for problem in loss.into_iter().chain(self.protect(out, start, always)) {
                tally.note(format!("column `{name}`: {problem}"), row.origin());
            }
        }
        match self.quotes {
            _ if !out.is_empty() => {}
            Quotes::None => tally.note(EMPTY_LINE, row.origin()),
            _ => out.extend_from_slice(b"\"\""),
        }
        Ok(())
    }

    /// Returns what was lost, if anything.
    fn write_cell(&self, column: &Column, index: usize, out: &mut Vec<u8>) -> Result<Option<&str>> {
        if !column.data_type().is_nested() {
            return Ok(self.write_scalar(column, index, out).then_some(TIME_CUT));
        }
        let (start, mut loss) = (out.len(), None);
        text::write_cell_with(column, index, out, &mut |column, index, out| {
            let start = out.len();
            if self.write_scalar(column, index, out) {
                loss = Some(TIME_CUT);
            } else if out[start..].iter().any(|byte| (2..=8).contains(byte)) {
                loss = Some(HOLDS_SEPARATOR);
            }
        })?;
        let is_array = matches!(column.data_type(), DataType::Array(_));
        let ends_empty = out[start..].last().is_none_or(|&last| is_array && last == 2);
        Ok(loss.or(ends_empty.then_some(EMPTY_ITEMS)))
    }

    /// Returns whether a fraction of a second was cut.
    fn write_scalar(&self, column: &Column, index: usize, out: &mut Vec<u8>) -> bool {
        let is_temporal =
            matches!(column.data_type(), DataType::Date | DataType::Time | DataType::Timestamp);
        match is_temporal.then(|| column.get(index)) {
            Some(Value::Date(date)) => self.date.write(Some(date), Time::MIDNIGHT, out),
            Some(Value::Time(time)) => self.time.write(None, time, out),
            Some(Value::Timestamp(at)) => self.timestamp.write(Some(at.date()), at.time(), out),
            _ => {
                plain::write(column, index, out);
                false
            }
        }
    }

    /// Quotes the value that ends `out` if it needs that, or else says how it will be misread.
    fn protect(&self, out: &mut Vec<u8>, start: usize, always: bool) -> Option<&'static str> {
        let value = &out[start..];
        let is_suspect = value.iter().any(|&byte| self.suspects[usize::from(byte)]);
        let has_line_break = is_suspect && value.iter().any(|byte| matches!(byte, b'\r' | b'\n'));
        let problem = if !is_suspect {
            None
        } else if has_line_break && self.dialect.ends_rows_at_line_ends()
            || splits_early(value, &self.dialect.row_delimiter)
        {
            Some(HOLDS_ROW_END)
        } else {
            splits_early(value, &self.dialect.field_delimiter).then_some(HOLDS_DELIMITER)
        };
        if self.quotes == Quotes::None {
            return problem;
        }
        // Bare, a blank would be read as null, and a byte order mark would be dropped.
        let vanishes =
            value.iter().all(u8::is_ascii_whitespace) || value.starts_with(b"\xEF\xBB\xBF");
        if is_suspect && value.contains(&b'"') {
            let value = out.split_off(start);
            value.iter().for_each(|byte| {
                out.extend(if *byte == b'"' { b"\"\"" } else { std::slice::from_ref(byte) })
            });
        } else if !(always || vanishes || has_line_break || problem.is_some()) {
            return None;
        }
        out.insert(start, b'"');
        out.push(b'"');
        None
    }

    #[cold]
    fn blame_column(&self, row: Row, fault: Fault) -> Fault {
        let culprit = self.columns.iter().find(|(position, _)| {
            let mut cell = Vec::new();
            plain::write(&row.batch().columns()[*position], row.index(), &mut cell);
            encode(self.dialect.charset, &mut cell).is_err_and(|own| own == fault)
        });
        match culprit {
            Some((position, _)) => {
                fault.context(format_args!("column `{}`", self.fields[*position].name))
            }
            None => fault,
        }
    }
}

/// Whether a reader would find the delimiter before the one that follows the value. With `||`,
/// it does in `a|`.
fn splits_early(value: &[u8], delimiter: &str) -> bool {
    let delimiter = delimiter.as_bytes();
    (0..value.len())
        .filter(|&at| value[at] == delimiter[0])
        .any(|at| value[at..].iter().chain(delimiter).take(delimiter.len()).eq(delimiter))
}
