//! From a scalar's text to a cell, for the types that JSON and delimited text spell alike.

use rtunnel_contract::{Column, DataType, Fault, Result, Time, Value, fault};

use crate::{LossKind, Losses, moment, number, quick, quote};

/// Nothing is trimmed here.
pub(crate) fn push(text: &str, column: &mut Column, losses: &mut Losses) -> Result<()> {
    if quick::push(text.as_bytes(), column, |after| after.is_none()).is_some() {
        return Ok(());
    }
    let value = match column.data_type() {
        DataType::Null => Some(Value::Null),
        DataType::String => {
            column.push_str(text);
            return Ok(());
        }
        DataType::Boolean => {
            let value = text.eq_ignore_ascii_case("true");
            if !value && !text.eq_ignore_ascii_case("false") {
                losses.note(LossKind::ReadAsFalse);
            }
            column.push_boolean(value);
            return Ok(());
        }
        DataType::TinyInt | DataType::SmallInt | DataType::Int | DataType::BigInt => {
            let value = text.parse().map_err(|_| not_a(text, column.data_type()))?;
            return column.push_integer(value);
        }
        DataType::Float | DataType::Double => {
            let value = match column.data_type() {
                DataType::Float => number::parse_float::<f32>(text).map(f64::from),
                _ => number::parse_float(text),
            };
            let value = value.ok_or_else(|| not_a(text, column.data_type()))?;
            if value.is_infinite() && !text.ends_with("Infinity") {
                losses.note(LossKind::Overflow);
            }
            column.push_double(value);
            return Ok(());
        }
        DataType::Decimal { .. } => {
            number::plain_decimal(text).map(|digits| Value::Decimal(digits.into()))
        }
        DataType::Date => moment::parse_date(text).map(|(date, time)| {
            if time != Time::MIDNIGHT {
                losses.note(LossKind::TimeDropped);
            }
            date.into()
        }),
        DataType::Time => moment::parse_time(text).map(Value::from),
        DataType::Timestamp => moment::parse_timestamp(text).map(Value::from),
        _ => None,
    };
    column.push(&value.ok_or_else(|| not_a(text, column.data_type()))?)
}

#[cold]
pub(crate) fn not_a(text: &str, data_type: &DataType) -> Fault {
    let hint = match data_type {
        DataType::Date => " such as 2024-01-05",
        DataType::Time => " such as 01:02:03",
        DataType::Timestamp => " such as 2024-01-05T01:02:03, with no zone",
        DataType::Bytes => " in base64",
        _ => "",
    };
    fault!("{} is not a valid {data_type}{hint}", quote(text))
}

#[inline]
pub(crate) fn utf8(bytes: &[u8]) -> Result<&str> {
    simdutf8::basic::from_utf8(bytes).map_err(|_| {
        fault!("{} is not UTF-8 text; read binary data into a column of type bytes", quote(bytes))
    })
}
