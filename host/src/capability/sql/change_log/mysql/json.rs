//! MySQL's binary JSON, spelt as SELECT spells it.

use std::io::{self, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mysql_common::binlog::jsonb::{JsonDom, JsonNumber, JsonScalar, OpaqueValue, Value};
use mysql_common::constants::ColumnType;

/// As the server allows.
const MAX_DEPTH: usize = 100;
const BASE64_LINE: usize = 76;

pub fn write(value: &Value, depth: usize, out: &mut Vec<u8>) -> io::Result<()> {
    if depth > MAX_DEPTH {
        return Err(io::Error::other("its JSON is nested too deeply"));
    }
    let item = |item: io::Result<Value>, out: &mut Vec<u8>| write(&item?, depth + 1, out);
    let member = |key: &str, value: &Value, out: &mut Vec<u8>| {
        serde_json::to_writer(&mut *out, key)?;
        out.extend(b": ");
        write(value, depth + 1, out)
    };
    match value {
        Value::Null => write!(out, "null"),
        Value::Bool(truth) => write!(out, "{truth}"),
        Value::I16(number) => write!(out, "{number}"),
        Value::U16(number) => write!(out, "{number}"),
        Value::I32(number) => write!(out, "{number}"),
        Value::U32(number) => write!(out, "{number}"),
        Value::I64(number) => write!(out, "{number}"),
        Value::U64(number) => write!(out, "{number}"),
        Value::F64(number) => write!(out, "{}", double(*number)),
        Value::String(text) => Ok(serde_json::to_writer(out, &text.str())?),
        Value::SmallArray(array) => enclose(b"[]", array.iter(), item, out),
        Value::LargeArray(array) => enclose(b"[]", array.iter(), item, out),
        Value::SmallObject(object) => enclose(
            b"{}",
            object.iter(),
            |it, out| it.and_then(|(key, value)| member(&key.value(), &value, out)),
            out,
        ),
        Value::LargeObject(object) => enclose(
            b"{}",
            object.iter(),
            |it, out| it.and_then(|(key, value)| member(&key.value(), &value, out)),
            out,
        ),
        Value::Opaque(opaque) => write_opaque(opaque, out),
    }
}

fn enclose<T>(
    [open, close]: &[u8; 2],
    parts: impl Iterator<Item = T>,
    write: impl Fn(T, &mut Vec<u8>) -> io::Result<()>,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    out.push(*open);
    for (nth, part) in parts.enumerate() {
        out.extend(if nth == 0 { "" } else { ", " }.bytes());
        write(part, out)?;
    }
    out.push(*close);
    Ok(())
}

/// A value of one of SQL's own types.
fn write_opaque(opaque: &OpaqueValue, out: &mut Vec<u8>) -> io::Result<()> {
    match Value::Opaque(opaque.clone()).parse()? {
        JsonDom::Scalar(JsonScalar::Number(JsonNumber::Decimal(number))) => write!(out, "{number}"),
        JsonDom::Scalar(JsonScalar::DateTime(moment)) => write!(out, "\"{moment:.6}\""),
        _ if opaque.value_type() == ColumnType::MYSQL_TYPE_VAR_STRING => {
            Ok(serde_json::to_writer(out, &opaque.data())?)
        }
        _ => {
            let encoded = BASE64_STANDARD.encode(opaque.data_raw());
            let lines: Vec<_> =
                encoded.as_bytes().chunks(BASE64_LINE).map(String::from_utf8_lossy).collect();
            let text = format!("base64:type{}:{}", opaque.value_type() as u8, lines.join("\n"));
            Ok(serde_json::to_writer(out, &text)?)
        }
    }
}

/// The shortest digits, with an exponent only where 15 places would not reach them.
fn double(number: f64) -> String {
    let scientific = format!("{number:e}");
    let exponent: i32 = scientific.rsplit('e').next().and_then(|it| it.parse().ok()).unwrap_or(0);
    match (exponent, number.fract() == 0.0) {
        (..-15, _) | (15.., true) => scientific,
        (_, true) => format!("{number}.0"),
        (_, false) => number.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_double_reads_back_as_the_same_double(number in prop_oneof![any::<f64>(), -1e17..1e17_f64]) {
            let read: serde_json::Value = serde_json::from_str(&double(number)).unwrap();
            prop_assert!(read.is_f64());
            prop_assert_eq!(read.as_f64(), Some(number));
        }
    }
}
