//! The casts that DataFusion allows. Times without a zone are in UTC.

use bigdecimal::RoundingMode;
use rtunnel_dates::DatePattern;
use rtunnel_dates::moment::{Moment, SECOND_NANOS, parse_offset};
use rtunnel_sdk::formats::{moment, quote};
use rtunnel_sdk::{DataType, Result, Timestamp, Value, fault};

use super::{
    Conversion, copy, date_of, float, invalid, parse_float, parse_integer, parse_moment, time_of,
};
use crate::eval::{Args, Out};
use crate::plan::Node;
use crate::syntax::TypeName;
use crate::values::{decimal, types, zone};

/// Casts the operands that `is_chosen` picks by their position and type.
pub fn convert_some(
    operands: Vec<Node>,
    to: &DataType,
    is_chosen: &dyn Fn(usize, &DataType) -> bool,
) -> Result<Vec<Node>> {
    let convert = |(position, operand): (usize, Node)| {
        if operand.data_type == *to || !is_chosen(position, &operand.data_type) {
            return Ok(operand);
        }
        let conversion = conversion(&operand, to)?;
        Ok(Node::call(vec![operand], to.clone(), conversion))
    };
    operands.into_iter().enumerate().map(convert).collect()
}

/// DataFusion has further spellings of some types, and default sizes for a decimal.
pub(super) fn usual_name(written: &TypeName) -> TypeName {
    let (name, sizes) = match (written.name.as_str(), &written.sizes[..]) {
        ("DECIMAL" | "NUMERIC", []) => ("DECIMAL", vec![38, 10]),
        ("DECIMAL" | "NUMERIC", &[precision]) => ("DECIMAL", vec![precision, 0]),
        ("NUMERIC", sizes) => ("DECIMAL", sizes.into()),
        ("CHAR", sizes) => ("STRING", sizes.into()),
        ("INT2", []) => ("SMALLINT", Vec::new()),
        ("INT4", []) => ("INT", Vec::new()),
        ("INT8", []) => ("BIGINT", Vec::new()),
        ("FLOAT4", []) => ("FLOAT", Vec::new()),
        ("FLOAT8", []) => ("DOUBLE", Vec::new()),
        (name, sizes) => (name, sizes.into()),
    };
    TypeName { name: name.into(), sizes }
}

fn holds_members(data_type: &DataType) -> bool {
    match data_type {
        DataType::Array(item) => holds_members(item),
        other => matches!(other, DataType::Row(_) | DataType::Map { .. }),
    }
}

pub(super) fn conversion(value: &Node, to: &DataType) -> Result<Conversion> {
    use DataType::*;
    let from = &value.data_type;
    let is_number = types::is_number(from);
    Ok(match (from, to) {
        (_, Decimal { .. }) if is_number || *from == String => to_decimal,
        _ if from == to || *from == Null => copy,
        (String, Bytes) => |args, out| out.value(args[0].bytes()),
        (Bytes, String) => |args, out| match std::str::from_utf8(args[0].bytes()) {
            Ok(text) => out.text(text),
            Err(_) => Err(fault!("{} is not UTF-8 text", quote(args[0].bytes()))),
        },
        (_, String) if !holds_members(from) => to_text,
        (String, TinyInt | SmallInt | Int | BigInt) => parse_integer,
        (String, Float | Double) => parse_float,
        (String, Boolean) => parse_boolean,
        (String, Timestamp) => |args, out| out.value(parse_timestamp(args[0].text())?),
        (String, Date) => |args, out| out.value(parse_timestamp(args[0].text())?.date()),
        (String, Time) => |args, out| out.value(parse_moment(args[0].text(), &Time)?),
        (Boolean, TinyInt | SmallInt | Int | BigInt) => {
            |args, out| out.integer((args[0].truth() == Some(true)).into())
        }
        (_, Boolean) if is_number => |args, out| out.boolean(args[0].double() != 0.0),
        (_, Float | Double) if is_number => float,
        (_, TinyInt | SmallInt | Int | BigInt) if types::is_integer(from) => {
            |args, out| out.integer(args[0].integer())
        }
        (_, TinyInt | SmallInt | Int | BigInt) if is_number => {
            |args, out| decimal::give(&decimal::read(args[0])?, out)
        }
        (_, Timestamp) if types::is_integer(from) => {
            |args, out| at_nanos(i128::from(args[0].integer()) * SECOND_NANOS, out)
        }
        (Date | TimestampTz, Timestamp) => |args, out| at_nanos(Moment::of(args[0]).instant(), out),
        (Timestamp | TimestampTz, Date) => date_of,
        (Timestamp | TimestampTz, Time) => time_of,
        _ => return Err(fault!("cannot cast {from} to {to}").at_offset(value.offset)),
    })
}

fn to_text(args: &Args, out: &mut Out) -> Result<()> {
    let cell = args[0];
    let pattern = match cell.value() {
        Value::Double(number) => return out.text(ryu::Buffer::new().format(number)),
        Value::Float(number) => return out.text(ryu::Buffer::new().format(number)),
        Value::Time(_) => "%T%.f",
        Value::Timestamp(_) => "%FT%T%.f",
        Value::TimestampTz(zoned) if zoned.offset() == 0 => "%FT%T%.fZ",
        Value::TimestampTz(_) => "%FT%T%.f%:z",
        _ => return super::to_text(args, out),
    };
    let pattern = args.compiled([pattern, ""], || DatePattern::strftime(pattern))?;
    out.build(|text| pattern.format(Moment::of(cell), &mut text.0))
}

fn to_decimal(args: &Args, out: &mut Out) -> Result<()> {
    let (precision, scale) = types::decimal_size(out.column.data_type());
    let rounded = decimal::read(args[0])?.with_scale_round(scale.into(), RoundingMode::HalfUp);
    if rounded.digits() > precision.into() {
        return Err(invalid(args[0], out));
    }
    out.value(decimal::value(&rounded))
}

fn parse_boolean(args: &Args, out: &mut Out) -> Result<()> {
    match args[0].text().trim().to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "on" | "1" => out.boolean(true),
        "false" | "f" | "no" | "n" | "off" | "0" => out.boolean(false),
        _ => Err(invalid(args[0], out)),
    }
}

/// A date, or a date and time with an optional offset.
pub fn parse_timestamp(text: &str) -> Result<Timestamp> {
    let zoned = || {
        let (local, offset) = text.split_at(text.rfind(['+', '-', 'Z'])?);
        let offset = if offset == "Z" { 0 } else { parse_offset(offset)? };
        zone::shift(moment::parse_timestamp(local)?, -offset).ok()
    };
    let date = || moment::parse_date(text).map(|(date, time)| Timestamp::new(date, time));
    let parsed = moment::parse_timestamp(text).or_else(zoned).or_else(date);
    parsed.ok_or_else(|| fault!("{} is not a valid date or timestamp", quote(text)))
}

/// Gives the timestamp that lies so long after 1970 began.
pub fn at_nanos(nanos: i128, out: &mut Out) -> Result<()> {
    out.value(Moment::from(super::from_epoch_millis(0)?).with_wall_nanos(nanos)?)
}
