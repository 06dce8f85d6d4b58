//! Why a file does not fit the options. It is asked only when the first record looks wrong.

use rtunnel_file_input::{Layout, Records, Syntax};
use rtunnel_sdk::formats::quote;
use rtunnel_sdk::{Fault, Result, fault};

use super::header::loose;
use super::table::FileTable;
use crate::format::Format;

const USUAL_DELIMITERS: [&str; 6] = [",", ";", "\t", "|", "\u{1}", " "];
const SAMPLE_LINES: u64 = 20;
const SAMPLE_LINE_BYTES: usize = 64 << 10;

/// The first lines of a file, including those that are to be skipped.
pub struct Sample<'a> {
    table: &'a FileTable,
    delimiter: &'a str,
    lines: Vec<(u64, String)>,
}

impl<'a> Sample<'a> {
    pub fn take(table: &'a FileTable, path: &str) -> Result<Self> {
        let layout = Layout { syntax: Syntax::Lines, skip_lines: 0, ..table.layout.clone() };
        let (mut records, mut lines) = (Records::open(path, &layout)?, Vec::new());
        let skipped = table.layout.skip_lines;
        while lines.len() < 2 * SAMPLE_LINES as usize
            && let Some(record) = records.next_record()?
        {
            if record.line + SAMPLE_LINES > skipped {
                let start = &record.raw[..record.raw.len().min(SAMPLE_LINE_BYTES)];
                lines.push((record.line, String::from_utf8_lossy(start).into()));
            }
        }
        let delimiter = match &table.layout.syntax {
            Syntax::Csv { delimiter, .. } | Syntax::Delimited { delimiter } => delimiter,
            Syntax::Lines => "",
        };
        Ok(Self { table, delimiter, lines })
    }

    /// The advice for a header that is not on `first_line`, where reading starts.
    pub fn misplaced_header(&self, first_line: u64) -> Option<Fault> {
        let has_header = self.table.layout.header;
        let (line, delimiter) = self.lines.iter().find_map(|(line, text)| {
            let mut delimiters = [self.delimiter].into_iter().chain(USUAL_DELIMITERS);
            let names_columns = |delimiter: &&str| {
                is_header(
                    &self.table.names,
                    text.split(delimiter).map(|name| name.trim_matches('"')),
                )
            };
            Some((*line, delimiters.find(names_columns)?))
        })?;
        if delimiter != self.delimiter {
            return Some(self.other_delimiter(delimiter));
        }
        let skip = line - u64::from(has_header);
        (line > first_line || has_header && line < first_line).then(|| {
            let fault = fault!(
                "the header seems to be on line {line}, but reading starts on line {first_line}; \
                 set `skip_header_row_number = {skip}`"
            );
            fault.at("skip_header_row_number")
        })
    }

    /// The advice if the delimiter never gives `width` fields, and another does or it gives one.
    pub fn wrong_delimiter(&self, width: usize) -> Option<Fault> {
        let rows = || self.lines.iter().filter(|(line, _)| *line > self.table.layout.skip_lines);
        let most = |delimiter: &str| rows().map(|(_, text)| text.split(delimiter).count()).max();
        let own = most(self.delimiter).filter(|&own| own < width)?;
        let rank = |delimiter: &&str| (most(delimiter) == Some(width), most(delimiter));
        // Prose is full of spaces, so they count only if they fit exactly.
        let plausible = |delimiter: &&str| match most(delimiter) {
            fields if *delimiter == " " => own == 1 && fields == Some(width),
            fields => fields >= Some(if own == 1 { 2 } else { width }),
        };
        match USUAL_DELIMITERS.into_iter().rev().filter(plausible).max_by_key(rank) {
            Some(other) => Some(self.other_delimiter(other)),
            None if own == 1 => Some(
                fault!(
                    "the first lines, such as {}, have no {} to divide them into the schema's \
                     {width} columns; check `field_delimiter` and `file_format_type`",
                    quote(&rows().next()?.1),
                    as_written(self.delimiter)
                )
                .at("field_delimiter"),
            ),
            None => None,
        }
    }

    fn other_delimiter(&self, found: &str) -> Fault {
        if self.lines.iter().all(|(_, text)| text.starts_with("{\"")) {
            return fault!("the lines look like JSON; set `file_format_type = json`")
                .at("file_format_type");
        }
        let (found, own) = (as_written(found), as_written(self.delimiter));
        let fault = fault!(
            "the fields seem to be divided by {found}, not by {own}; set `field_delimiter = {found}`"
        );
        fault.at("field_delimiter")
    }
}

/// As a job file spells it.
fn as_written(delimiter: &str) -> String {
    serde_json::Value::from(delimiter).to_string()
}

/// Whether most of the columns are named, and at least two if there are that many.
pub fn is_header<'a>(columns: &[String], fields: impl Iterator<Item = &'a str>) -> bool {
    let fields: Vec<String> = fields.map(loose).collect();
    // Columns may be numbered, and a number in a row is no sign of a header.
    let is_named =
        |column: &&String| column.parse::<u64>().is_err() && fields.contains(&loose(column));
    2 * columns.iter().filter(is_named).count() > columns.len()
}

/// The warning for a header that is read as a row.
pub fn header_as_row(format: Format, line: u64) -> Fault {
    let by_name = if format == Format::Csv { "`csv_use_header_line = true` or " } else { "" };
    fault!(
        "line {line} looks like a header, but is read as a row; set \
         {by_name}`skip_header_row_number = {line}`"
    )
}
