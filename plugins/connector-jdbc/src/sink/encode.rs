//! A cell as a parameter.

use rtunnel_sdk::formats::{json, moment, number, plain};
use rtunnel_sdk::sql::Dialect;
use rtunnel_sdk::{Column, DataType, Result, Timestamp, TimestampTz, Value, fault};

use super::fit::Target;
use super::statement::Slot;
use crate::array;

const UNCHECKED: &str = "a value has a fraction, and `query` puts it where it cannot be checked for \
                         rounding; assign it straight to a column, or write to a `table`";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Null,
    Text,
    Bytes,
    Integer(i128),
}

pub struct Encoder {
    pub dialect: Dialect,
    /// What the server will lose of the cells since this was last taken.
    pub loss: Option<&'static str>,
}

impl Encoder {
    /// Appends the parameter's text or bytes.
    pub fn encode(
        &mut self,
        column: &Column,
        index: usize,
        slot: &Slot,
        out: &mut Vec<u8>,
    ) -> Result<Form> {
        match column.data_type() {
            _ if column.is_null(index) => Ok(Form::Null),
            DataType::Array(_) | DataType::FloatVector if slot.takes_array => {
                self.array(column, index, slot.target, out).map(|()| Form::Text)
            }
            _ => self.scalar(column, index, slot.target, out),
        }
    }

    fn array(
        &mut self,
        column: &Column,
        index: usize,
        target: Target,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let (items, mut text) = (&column.children()[0], Vec::new());
        out.push(b'{');
        for (nth, item) in column.range(index).enumerate() {
            out.extend_from_slice(if nth > 0 { b"," } else { b"" });
            text.clear();
            if items.is_null(item) {
                out.extend_from_slice(b"NULL");
            } else if matches!(items.data_type(), DataType::Array(_)) {
                self.array(items, item, target, out)?;
            } else if self.scalar(items, item, target, &mut text)? == Form::Bytes {
                let digits = text.iter().flat_map(|byte| [byte >> 4, byte & 15]);
                let hex = digits.map(|digit| b"0123456789abcdef"[usize::from(digit)]);
                array::write_item(&b"\\x".iter().copied().chain(hex).collect::<Vec<_>>(), out);
            } else {
                array::write_item(&text, out);
            }
        }
        out.push(b'}');
        Ok(())
    }

    /// Anything nested is JSON.
    fn scalar(
        &mut self,
        column: &Column,
        index: usize,
        target: Target,
        out: &mut Vec<u8>,
    ) -> Result<Form> {
        let (value, start) = (column.get(index), out.len());
        let is_mysql = self.dialect == Dialect::MySql;
        let is_open = matches!(target, Target::Unknown | Target::Compared);
        let takes_integer = matches!(target, Target::Integer | Target::Bits);
        let is_float_column = matches!(target, Target::Float { scale: None, .. });
        match &value {
            Value::Bytes(bytes) => {
                out.extend_from_slice(bytes);
                return Ok(Form::Bytes);
            }
            Value::Boolean(value) if is_mysql || takes_integer => {
                out.push(b'0' + u8::from(*value));
                return Ok(if takes_integer || is_open {
                    Form::Integer((*value).into())
                } else {
                    Form::Text
                });
            }
            Value::Integer(value) if takes_integer || is_open => {
                number::write_integer(*value, out);
                return Ok(Form::Integer((*value).into()));
            }
            Value::Float(value) if is_float_column => {
                // MySQL reads a double first, and the shortest digits of the largest float are too large.
                match is_mysql && target == (Target::Float { is_double: false, scale: None }) {
                    true => number::write_double((*value).into(), out),
                    false => number::write_float(*value, out),
                }
                return Ok(Form::Text);
            }
            Value::Double(value) if target == (Target::Float { is_double: true, scale: None }) => {
                number::write_double(*value, out);
                return Ok(Form::Text);
            }
            Value::Date(date) => moment::write_date(*date, out),
            Value::Time(time) => moment::write_time(*time, out),
            Value::Timestamp(timestamp) => write_timestamp(*timestamp, out),
            Value::TimestampTz(zoned) => match target {
                Target::Timestamp { .. } | Target::Date => write_timestamp(in_utc(*zoned)?, out),
                _ if is_mysql && is_open => write_timestamp(in_utc(*zoned)?, out),
                _ => {
                    write_timestamp(zoned.local(), out);
                    out.extend_from_slice(zoned.offset_text().as_bytes());
                }
            },
            Value::Array(_) | Value::Map(_) | Value::Row(_) => {
                json::write_value(&value, column.data_type(), out)
            }
            _ => plain::write_value(&value, column.data_type(), out),
        }
        let text = match &value {
            Value::String(text) => text,
            _ => str::from_utf8(&out[start..])?,
        };
        if takes_integer && let Some(integer) = whole_number(text) {
            out.truncate(start);
            out.extend_from_slice(integer.to_string().as_bytes());
            return Ok(Form::Integer(integer));
        }
        let is_unchecked = target == Target::Unknown && has_fraction(&value);
        self.loss = self.loss.or(target.loss(text)?).or(is_unchecked.then_some(UNCHECKED));
        // PostgreSQL would look for escapes in text for a `bytea`.
        Ok(if target == Target::Bytes { Form::Bytes } else { Form::Text })
    }
}

/// One that can be bound as an integer. PostgreSQL would refuse `1.0`.
fn whole_number(text: &str) -> Option<i128> {
    let integer = text
        .parse()
        .ok()
        .or_else(|| number::trim_decimal(&number::plain_decimal(text)?).parse().ok());
    integer.filter(|integer| (i128::from(i64::MIN)..=i128::from(u64::MAX)).contains(integer))
}

fn has_fraction(value: &Value) -> bool {
    match value {
        Value::Decimal(digits) => number::trim_decimal(digits).contains('.'),
        Value::Float(_) | Value::Double(_) => {
            value.as_f64().is_some_and(|number| number.fract().abs() > 0.0)
        }
        Value::Time(time) => time.parts().3 > 0,
        Value::Timestamp(timestamp) => timestamp.nanos() > 0,
        Value::TimestampTz(zoned) => zoned.local().nanos() > 0,
        _ => false,
    }
}

fn in_utc(zoned: TimestampTz) -> Result<Timestamp> {
    let local = zoned.local();
    Timestamp::from_seconds(local.seconds() - i64::from(zoned.offset()), local.nanos())
        .ok_or_else(|| fault!("{zoned} is outside the years 0 to 9999 in UTC"))
}

fn write_timestamp(timestamp: Timestamp, out: &mut Vec<u8>) {
    moment::write_date(timestamp.date(), out);
    out.push(b' ');
    moment::write_time(timestamp.time(), out);
}
