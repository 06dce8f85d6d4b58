//! A logged value, spelt as a query would give it.
//!
//! `mysql_common` reads the value. The log knows less of a column than the catalog does, such as its
//! sign or its labels, and the crate has some values wrong, so most need mending here.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use mysql_common::Value;
use mysql_common::binlog::value::BinlogValue;
use mysql_common::constants::ColumnType::{self, *};
use mysql_common::io::ParseBuf;

use super::catalog::Column;
use super::charset::Charset;
use super::json;
use crate::capability::sql::mysql::{BINARY_CHARSET, push_cell};
use crate::capability::sql::{Parameter, Values};

/// A column's type as a table map gives it.
#[derive(Clone)]
pub struct Logged {
    pub column_type: ColumnType,
    pub metadata: Vec<u8>,
}

/// The types that a log may have for a column of the catalog.
fn logged_types(column: &Column) -> &'static [ColumnType] {
    match column.base_type.as_str() {
        "tinyint" => &[MYSQL_TYPE_TINY],
        "smallint" => &[MYSQL_TYPE_SHORT],
        "mediumint" => &[MYSQL_TYPE_INT24],
        "int" => &[MYSQL_TYPE_LONG],
        "bigint" => &[MYSQL_TYPE_LONGLONG],
        "decimal" => &[MYSQL_TYPE_NEWDECIMAL],
        "float" => &[MYSQL_TYPE_FLOAT],
        "double" => &[MYSQL_TYPE_DOUBLE],
        "bit" => &[MYSQL_TYPE_BIT],
        "year" => &[MYSQL_TYPE_YEAR],
        "date" => &[MYSQL_TYPE_NEWDATE],
        "time" => &[MYSQL_TYPE_TIME2],
        "datetime" => &[MYSQL_TYPE_DATETIME2],
        "timestamp" => &[MYSQL_TYPE_TIMESTAMP2],
        "char" | "binary" | "uuid" | "inet4" | "inet6" => &[MYSQL_TYPE_STRING],
        "varchar" | "varbinary" => &[MYSQL_TYPE_VARCHAR],
        "enum" => &[MYSQL_TYPE_ENUM],
        "set" => &[MYSQL_TYPE_SET],
        "json" => &[MYSQL_TYPE_JSON],
        "vector" => &[MYSQL_TYPE_VECTOR, MYSQL_TYPE_VARCHAR],
        name if name.ends_with("text") || name.ends_with("blob") => &[MYSQL_TYPE_BLOB],
        name if ["geom", "point", "linestring", "polygon"]
            .iter()
            .any(|shape| name.contains(shape)) =>
        {
            &[MYSQL_TYPE_GEOMETRY]
        }
        _ => &[],
    }
}

pub fn is_known(column: &Column) -> bool {
    !logged_types(column).is_empty()
}

/// The catalog has only characters of up to three bytes in UTF-8.
pub fn has_unsure_labels(column: &Column) -> bool {
    let is_wider = matches!(
        column.charset.as_deref(),
        Some("utf8mb4" | "utf16" | "utf16le" | "utf32" | "gb18030")
    );
    is_wider
        && matches!(column.base_type.as_str(), "enum" | "set")
        && column.full_type.contains('?')
}

impl Logged {
    pub fn is_of(&self, column: &Column) -> bool {
        let has_its_size = match (self.column_type, &self.metadata[..]) {
            (MYSQL_TYPE_NEWDECIMAL, size) => size == [column.precision, column.scale],
            (MYSQL_TYPE_TIME2 | MYSQL_TYPE_DATETIME2 | MYSQL_TYPE_TIMESTAMP2, digits) => {
                digits == [column.scale]
            }
            (MYSQL_TYPE_BIT, &[bits, bytes]) => {
                bytes.checked_mul(8).map(|whole| whole | bits) == Some(column.precision)
            }
            (MYSQL_TYPE_VARCHAR, &[low, high]) => {
                u64::from(u16::from_le_bytes([low, high])) == column.max_bytes
            }
            _ => true,
        };
        has_its_size && logged_types(column).contains(&self.column_type)
    }

    pub fn read<'a>(
        &'a self,
        is_unsigned: bool,
        input: &mut ParseBuf<'a>,
    ) -> io::Result<BinlogValue<'a>> {
        match (self.column_type, &self.metadata[..]) {
            // The crate overflows on a negative time with one byte of fraction, but not with two.
            (MYSQL_TYPE_TIME2, [1 | 2]) => {
                let [a, b, c, hundredths] = input.parse::<[u8; 4]>(())?;
                let [high, low] = (i16::from(hundredths.cast_signed()) * 100).to_be_bytes();
                let wider = [a, b, c, high, low];
                ParseBuf(&wider)
                    .parse((MYSQL_TYPE_TIME2, &[4_u8][..], false, false))
                    .map(BinlogValue::into_owned)
            }
            // A NOT NULL column that was given no value.
            (MYSQL_TYPE_JSON, _) if input.0.starts_with(&[0; 4]) => {
                input.skip(4);
                Ok(BinlogValue::Value(Value::Bytes("null".into())))
            }
            _ => input.parse((self.column_type, &self.metadata[..], is_unsigned, false)),
        }
    }
}

/// Spells the values of one captured column.
#[derive(Clone)]
pub struct Speller {
    pub column: Column,
    pub charset: Arc<Charset>,
    pub labels: Vec<String>,
    pub is_unsigned: bool,
    /// What a query would say of the column, as far as `push_cell` asks.
    described: mysql_async::Column,
}

impl Speller {
    pub fn new(column: Column, charset: Arc<Charset>) -> Self {
        let is_text = column.charset.is_some()
            || matches!(column.base_type.as_str(), "json" | "enum" | "set");
        let described = mysql_async::Column::new(if column.base_type == "date" {
            MYSQL_TYPE_DATE
        } else {
            MYSQL_TYPE_NULL
        })
        .with_decimals(column.scale)
        .with_character_set(if is_text { 0 } else { BINARY_CHARSET });
        let labels = column.labels();
        let is_unsigned = labels.is_empty() && column.full_type.contains("unsigned");
        Self { column, charset, labels, is_unsigned, described }
    }

    pub fn push(&self, logged: &Logged, input: &mut ParseBuf, out: &mut Values) -> io::Result<()> {
        let mut rest = ParseBuf(input.0);
        let value = logged.read(self.is_unsigned, &mut rest)?;
        input.skip(input.len() - rest.len());
        match value {
            BinlogValue::Value(value) => {
                let mended = self.mend(logged.column_type, value);
                push_cell(
                    &mended.ok_or_else(|| io::Error::other("it is no value of its type"))?,
                    &self.described,
                    out,
                );
            }
            BinlogValue::Jsonb(value) => {
                let mut text = Vec::new();
                json::write(&value, 0, &mut text)?;
                out.push(Parameter::Text(&text));
            }
            BinlogValue::JsonDiff(_) => {
                return Err(io::Error::other("it is only a part of a JSON value"));
            }
        }
        Ok(())
    }

    fn mend(&self, logged: ColumnType, value: Value) -> Option<Value> {
        Some(match (logged, value) {
            (MYSQL_TYPE_INT24, Value::Int(bits)) if !self.is_unsigned => {
                Value::Int(bits << 40 >> 40)
            }
            (MYSQL_TYPE_YEAR, Value::Bytes(digits)) if digits == b"1900" => Value::Int(0),
            (MYSQL_TYPE_TIMESTAMP2, Value::Bytes(seconds)) => {
                in_utc(str::from_utf8(&seconds).ok()?)?
            }
            // 0 stands for a value that was not among the labels.
            (MYSQL_TYPE_ENUM, Value::Int(0)) => "".into(),
            (MYSQL_TYPE_ENUM, Value::Int(number)) => self.labels.get(number as usize - 1)?.into(),
            (MYSQL_TYPE_SET, Value::Bytes(bits)) => {
                let is_set = |nth: &usize| bits[nth / 8] >> (nth % 8) & 1 == 1;
                let members = (0..bits.len() * 8)
                    .filter(is_set)
                    .map(|nth| self.labels.get(nth).map(String::as_str));
                // The server writes no comma behind an empty first member.
                members.collect::<Option<Vec<_>>>()?.join(",").trim_start_matches(',').into()
            }
            (_, Value::Bytes(text)) if self.column.charset.is_some() => match *self.charset {
                Charset::Utf8 => Value::Bytes(text),
                _ => Value::Bytes(self.charset.decode(&text)?.into()),
            },
            (MYSQL_TYPE_STRING, Value::Bytes(bytes)) => self.fixed_size(bytes),
            (_, value) => value,
        })
    }

    /// The log drops the zero bytes at the end.
    fn fixed_size(&self, mut bytes: Vec<u8>) -> Value {
        let mut sixteen = [0; 16];
        sixteen.iter_mut().zip(&bytes).for_each(|(byte, logged)| *byte = *logged);
        match self.column.base_type.as_str() {
            "uuid" => [0..4, 4..6, 6..8, 8..10, 10..16]
                .map(|part| hex::encode(&sixteen[part]))
                .join("-")
                .into(),
            "inet4" => {
                Ipv4Addr::new(sixteen[0], sixteen[1], sixteen[2], sixteen[3]).to_string().into()
            }
            "inet6" => inet6(sixteen.into()).into(),
            _ => {
                bytes.resize(self.column.max_bytes as usize, 0);
                Value::Bytes(bytes)
            }
        }
    }
}

/// Reads `seconds[.microseconds]`, in which the crate has taken the seconds for signed.
fn in_utc(text: &str) -> Option<Value> {
    let (seconds, micros) = text.split_once('.').unwrap_or((text, "0"));
    let (seconds, micros) = (seconds.parse::<i32>().ok()?.cast_unsigned(), micros.parse().ok()?);
    if (seconds, micros) == (0, 0) {
        return Some(Value::Date(0, 0, 0, 0, 0, 0, 0));
    }
    let at = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_second(seconds.into()).ok()?);
    let [month, day, hour, minute, second] =
        [at.month(), at.day(), at.hour(), at.minute(), at.second()].map(i8::cast_unsigned);
    Some(Value::Date(at.year().cast_unsigned(), month, day, hour, minute, second, micros))
}

/// Unlike the standard spelling, MariaDB's shortens a single zero too, and ends in IPv4's behind six.
fn inet6(address: Ipv6Addr) -> String {
    let groups = address.segments();
    let run =
        |start: usize| (groups[start..].iter().take_while(|&&group| group == 0).count(), start);
    let (length, start) =
        (0..8).rev().map(run).max_by_key(|&(length, _)| length).unwrap_or_default();
    let spell = |groups: &[u16]| {
        groups.iter().map(|group| format!("{group:x}")).collect::<Vec<_>>().join(":")
    };
    match (start, length, address.to_ipv4()) {
        (_, 0, _) => spell(&groups),
        (0, 6, Some(short)) => format!("::{short}"),
        (0, 5, Some(short)) => format!("::ffff:{short}"),
        _ => format!("{}::{}", spell(&groups[..start]), spell(&groups[start + length..])),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn an_address_reads_back(groups in prop::array::uniform8(prop::sample::select(&[0, 0, 1, 0xffff_u16][..]))) {
            let address = Ipv6Addr::from(groups);
            prop_assert_eq!(inet6(address).parse(), Ok(address));
        }

        #[test]
        fn a_time_with_hundredths_keeps_its_sign(is_negative: bool, seconds in 1..60_u8, hundredths in 0..100_u8) {
            let size = i32::from(seconds) << 8 | i32::from(hundredths);
            let bytes = (if is_negative { -size } else { size }.cast_unsigned() ^ 1 << 31).to_be_bytes();
            let logged = Logged { column_type: MYSQL_TYPE_TIME2, metadata: vec![2] };
            let expected = Value::Time(is_negative, 0, 0, 0, seconds, u32::from(hundredths) * 10_000);
            prop_assert_eq!(logged.read(false, &mut ParseBuf(&bytes)).unwrap(), BinlogValue::Value(expected));
        }
    }
}
