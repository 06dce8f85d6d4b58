//! Infers the types of CSV columns. A column is a string unless another type keeps every value.

use rtunnel_file_input::Record;
use rtunnel_sdk::formats::{moment, quote};
use rtunnel_sdk::{DataType, Field, Result, fault};

use crate::numbers::Numbers;

#[derive(Default)]
pub struct Survey {
    names: Vec<String>,
    kinds: Vec<Kind>,
}

#[derive(Default)]
enum Kind {
    #[default]
    Empty,
    Boolean,
    Date,
    Number(Numbers),
    String,
}

impl Survey {
    pub fn observe_header(&mut self, header: &Record) -> Result<()> {
        if let Some(delimiter) = header.likely_delimiter() {
            return Err(fault!(
                "the header is divided by {}, but only commas are supported; save the file with \
                 commas, or quote the name if it is one column's",
                quote(delimiter.to_string())
            ));
        }
        let names: Vec<String> =
            header.fields().map(|name| String::from_utf8_lossy(name).into()).collect();
        if !self.names.is_empty() && names != self.names {
            let first = quote(self.names.join(","));
            return Err(fault!("the header differs from the first file's, {first}"));
        }
        let mut sorted: Vec<&String> = names.iter().collect();
        sorted.sort_unstable();
        if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(fault!(
                "the header has two columns named {}; the first line must give each its own name",
                quote(pair[0])
            ));
        }
        self.kinds.resize_with(names.len(), Kind::default);
        self.names = names;
        Ok(())
    }

    pub fn observe(&mut self, record: &Record) -> Result<()> {
        let (found, wanted) = (record.field_count(), self.names.len());
        if is_blank(record, wanted) {
            return Ok(());
        }
        if found != wanted {
            return Err(fault!(
                "{} has {found} fields, but the header on the first line has {wanted}",
                quote(record.raw)
            ));
        }
        for (position, kind) in self.kinds.iter_mut().enumerate() {
            if !matches!(kind, Kind::String) {
                kind.observe(record.text(position).unwrap_or_default());
            }
        }
        Ok(())
    }

    pub fn fields(&self) -> Vec<Field> {
        let columns = self.names.iter().zip(&self.kinds);
        columns.map(|(name, kind)| Field::new(name, kind.data_type())).collect()
    }
}

/// A line of spaces is no row, unless it may be the value of the only column.
pub fn is_blank(record: &Record, columns: usize) -> bool {
    columns > 1 && record.raw.trim_ascii().is_empty()
}

impl Kind {
    fn observe(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        let whole = number_form(text);
        if matches!(self, Self::Empty) {
            *self = match whole {
                Some(_) => Self::Number(Numbers::default()),
                None if is_boolean(text) => Self::Boolean,
                None => Self::Date,
            };
        }
        match (&mut *self, whole) {
            (Self::Number(numbers), Some(whole)) => numbers.observe(text, whole),
            (Self::Boolean, _) if is_boolean(text) => {}
            (Self::Date, _) if is_date(text) => {}
            _ => *self = Self::String,
        }
    }

    fn data_type(&self) -> DataType {
        match self {
            Self::Empty => DataType::Null,
            Self::Boolean => DataType::Boolean,
            Self::Date => DataType::Date,
            // Such long numbers are mostly identifiers, and DataFusion makes them strings too.
            Self::Number(numbers) => match numbers.data_type() {
                DataType::Decimal { .. } => DataType::String,
                number => number,
            },
            Self::String => DataType::String,
        }
    }
}

/// Whether a number is whole. None for other text, and for codes such as `007` and `+4712345678`,
/// which a number would shorten.
fn number_form(text: &str) -> Option<bool> {
    let unsigned = text.strip_prefix('-').unwrap_or(text).as_bytes();
    match unsigned {
        [b'0', b'0'..=b'9', ..] => None,
        [b'0'..=b'9', ..] if unsigned.iter().all(u8::is_ascii_digit) => Some(true),
        [b'0'..=b'9' | b'.', ..] => text.parse::<f64>().ok().map(|_| false),
        _ => None,
    }
}

fn is_boolean(text: &str) -> bool {
    text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false")
}

fn is_date(text: &str) -> bool {
    matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _])
        && moment::parse_date(text).is_some()
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use rtunnel_file_input::Records;

    use super::*;
    use crate::input::file::Format;
    use crate::tests::assert_says;

    fn types(text: &str) -> Result<Vec<String>> {
        let mut records = Records::new(Cursor::new(text.to_owned()), &Format::Csv.layout())?;
        let mut survey = Survey::default();
        survey.observe_header(&records.next_record()?.unwrap())?;
        while let Some(record) = records.next_record()? {
            survey.observe(&record)?;
        }
        Ok(survey.fields().iter().map(|field| field.data_type.to_string()).collect())
    }

    #[test]
    fn a_column_gets_the_narrowest_type_that_keeps_its_values() {
        for (values, expected) in [
            ("1 -20 0", "bigint"),
            ("1 2.5 1e3 .5", "double"),
            ("true FALSE", "boolean"),
            ("2024-01-02", "date"),
            ("\"\"", "null"),
            ("1 007", "string"),
            ("+4712345678", "string"),
            ("12345678901234567890", "string"),
            ("9007199254740993 0.5", "string"),
            ("1 true", "string"),
            ("1.5 NaN", "string"),
            ("2024-01-02 2024-02-30", "string"),
            ("2024/01/02", "string"),
            ("2024-01-02T03:04:05", "string"),
        ] {
            let lines: String = values.split(' ').map(|value| format!("{value},\n")).collect();
            assert_eq!(types(&format!("a,b\n{lines}")).unwrap(), [expected, "null"], "{values}");
        }
    }

    #[test]
    fn a_file_that_would_be_misread_fails() {
        assert_says(types("a;b\n1;2").unwrap_err(), "divided by `;`");
        assert_says(types("a,b,a\n1,2,3").unwrap_err(), "two columns named `a`");
        assert_says(types("a,b\n1,2,3").unwrap_err(), "has 3 fields, but the header");
        assert_eq!(types("a,b\n  \n1,x").unwrap(), ["bigint", "string"]);
        assert_eq!(types("\"a;b\"\n1").unwrap(), ["bigint"]);
    }
}
