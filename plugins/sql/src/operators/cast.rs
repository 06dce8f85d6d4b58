//! `CAST` and `TRY_CAST`, and the conversions that other operators make unasked.

use bigdecimal::RoundingMode;
use rtunnel_sdk::formats::{moment, number, quote};
use rtunnel_sdk::{DataType, Date, Fault, Result, Time, Timestamp, Value, fault};

use crate::eval::{Args, Cell, Out};
use crate::plan::Node;
use crate::syntax::TypeName;
use crate::values::moment::Moment;
use crate::values::zone::Zone;
use crate::values::{decimal, types};

type Conversion = fn(&Args, &mut Out) -> Result<()>;

pub fn explicit(value: Node, to: &TypeName, lenient: bool) -> Result<Node> {
    let to = resolve(to)?;
    let convert = conversion(&value.data_type, &to).ok_or_else(|| illegal(&value, &to))?;
    let node = Node::call(vec![value], to, move |args, out| match convert(args, out) {
        Err(_) if lenient => Ok(()),
        converted => converted,
    });
    Ok(node.named("CAST"))
}

/// `DATE '2024-01-05'` and the like.
pub fn typed_literal(text: &Node, to: &TypeName) -> Result<Node> {
    let to = resolve(to)?;
    let text = text.constant().map_or(String::new(), Cell::shown);
    Node::literal(&parse_moment(&text, &to)?, to)
}

/// To a type that `types::common` gave for it.
pub fn widen(value: Node, to: &DataType) -> Node {
    if value.data_type == *to {
        return value;
    }
    Node::call(vec![value], to.clone(), |args, out| types::fit(args[0], &mut out.column))
}

/// A later argument of `COALESCE`, to the type of the first. Beyond what `CAST` allows, any
/// number will do for any other as long as it fits, so that `COALESCE(tiny, 0)` works.
pub fn fallback(value: Node, to: &DataType) -> Result<Node> {
    let convert = match &value.data_type {
        same if same == to => return Ok(value),
        from if types::is_number(from) && types::is_integer(to) => exact_integer,
        from if types::is_number(from) && matches!(to, DataType::Float | DataType::Double) => float,
        from => conversion(from, to).ok_or_else(|| illegal(&value, to))?,
    };
    Ok(Node::call(vec![value], to.clone(), convert).named("COALESCE"))
}

fn resolve(written: &TypeName) -> Result<DataType> {
    let TypeName { name, sizes } = written;
    Ok(match (name.as_str(), &sizes[..]) {
        ("STRING" | "VARCHAR", [] | [_]) => DataType::String,
        ("BYTES" | "BINARY", []) => DataType::Bytes,
        ("TINYINT" | "BYTE", []) => DataType::TinyInt,
        ("SMALLINT", []) => DataType::SmallInt,
        ("INT" | "INTEGER", []) => DataType::Int,
        ("BIGINT" | "LONG", []) => DataType::BigInt,
        ("FLOAT", []) => DataType::Float,
        ("DOUBLE", []) => DataType::Double,
        ("DECIMAL", &[precision @ 1..=1000, scale]) if scale <= precision => {
            DataType::Decimal { precision, scale }
        }
        ("DECIMAL", _) => {
            return Err(fault!("write DECIMAL(p, s), with p from 1 to 1000 and s at most p"));
        }
        ("BOOLEAN", []) => DataType::Boolean,
        ("TIMESTAMP" | "DATETIME", []) => DataType::Timestamp,
        ("DATE", []) => DataType::Date,
        ("TIME", []) => DataType::Time,
        _ => {
            return Err(fault!(
                "unknown type {name}{}; use STRING, BYTES, TINYINT, SMALLINT, INT, BIGINT, FLOAT, \
                 DOUBLE, DECIMAL(p, s), BOOLEAN, TIMESTAMP, DATE or TIME",
                if sizes.is_empty() { "" } else { "(...)" }
            ));
        }
    })
}

/// None if the cast is not allowed.
fn conversion(from: &DataType, to: &DataType) -> Option<Conversion> {
    use DataType::*;
    Some(match (from, to) {
        (String, Decimal { .. }) => to_decimal,
        (_, Decimal { .. }) if types::is_number(from) => to_decimal,
        _ if from == to || *from == Null => |args, out| out.copy(args[0]),
        (_, String | Bytes) => |args, out| {
            out.build(|text| {
                text.push_cell(args[0]);
                Ok(())
            })
        },
        (String, TinyInt | SmallInt | Int | BigInt) => parse_integer,
        (BigInt, Int) => |args, out| out.integer((args[0].integer() as i32).into()),
        (TinyInt, SmallInt) | (TinyInt | SmallInt, Int) | (TinyInt | SmallInt | Int, BigInt) => {
            exact_integer
        }
        (String, Float | Double) => parse_float,
        (TinyInt | SmallInt | Int | BigInt | Float | Double, Float | Double) => float,
        (String, Boolean) => to_boolean,
        (_, Boolean) if types::is_number(from) => to_boolean,
        (BigInt, Timestamp) => |args, out| {
            out.value(Zone::Local.wall_clock(from_epoch_millis(args[0].integer())?)?.local())
        },
        (Timestamp, Date) => |args, out| out.value(Moment::of(args[0]).date),
        (Timestamp, Time) => |args, out| out.value(Moment::of(args[0]).time),
        (Int, Date | Time) => from_digits,
        _ => return None,
    })
}

fn illegal(value: &Node, to: &DataType) -> Fault {
    let from = &value.data_type;
    let hint = match from {
        DataType::String if types::is_temporal(to) => "; use PARSEDATETIME(text, pattern)",
        _ if types::is_integer(from) && types::is_number(to) => "; cast it to STRING first",
        _ if types::is_number(from) && types::is_integer(to) => "; use FLOOR or CEIL",
        _ if types::is_number(from) && types::is_number(to) => "; cast it to STRING first",
        _ => "",
    };
    fault!("cannot cast {from} to {to}{hint}").at_offset(value.offset)
}

#[cold]
fn invalid(cell: Cell, out: &Out) -> Fault {
    fault!("{} is not a valid {}", quote(cell.shown()), out.column.data_type())
}

fn parse_integer(args: &Args, out: &mut Out) -> Result<()> {
    out.integer(args[0].text().parse().map_err(|_| invalid(args[0], out))?)
}

fn exact_integer(args: &Args, out: &mut Out) -> Result<()> {
    if types::is_integer(args[0].data_type()) {
        return out.integer(args[0].integer());
    }
    let number = decimal::read(args[0])?;
    if !number.is_integer() {
        return Err(invalid(args[0], out));
    }
    decimal::give(&number, out)
}

fn parse_float(args: &Args, out: &mut Out) -> Result<()> {
    let text = args[0].text().trim_ascii();
    let number = match out.column.data_type() {
        DataType::Float => number::parse_float::<f32>(text).map(f64::from),
        _ => number::parse_float(text),
    };
    out.double(number.ok_or_else(|| invalid(args[0], out))?)
}

fn float(args: &Args, out: &mut Out) -> Result<()> {
    types::fit(args[0], &mut out.column)
}

fn to_decimal(args: &Args, out: &mut Out) -> Result<()> {
    let scale = types::decimal_size(out.column.data_type()).1;
    let rounded = decimal::read(args[0])?.with_scale_round(scale.into(), RoundingMode::Ceiling);
    out.value(decimal::value(&rounded))
}

fn to_boolean(args: &Args, out: &mut Out) -> Result<()> {
    let cell = args[0];
    let means = |word: &str, digit: &str, number: f64| match cell.data_type() {
        DataType::String => cell.text().eq_ignore_ascii_case(word) || cell.text() == digit,
        _ => cell.double() == number,
    };
    let truth = means("true", "1", 1.0);
    if truth || means("false", "0", 0.0) { out.boolean(truth) } else { Err(invalid(cell, out)) }
}

/// From `yyyyMMdd` or `HHmmss`.
fn from_digits(args: &Args, out: &mut Out) -> Result<()> {
    let digits = u32::try_from(args[0].integer()).map_err(|_| invalid(args[0], out))?;
    let (high, middle, low) = (digits / 10_000, digits / 100 % 100, digits % 100);
    let value = match out.column.data_type() {
        DataType::Date => Date::new(high, middle, low).map(Value::from),
        _ => Time::new(high, middle, low, 0).map(Value::from),
    };
    out.value(value.ok_or_else(|| invalid(args[0], out))?)
}

pub fn from_epoch_millis(millis: i64) -> Result<Timestamp> {
    Timestamp::from_seconds(millis.div_euclid(1000), millis.rem_euclid(1000) as u32 * 1_000_000)
        .ok_or_else(|| fault!("{millis} milliseconds from 1970 is outside the years 0 to 9999"))
}

fn parse_moment(text: &str, to: &DataType) -> Result<Value<'static>> {
    let date = || moment::parse_date(text);
    let value = match to {
        DataType::Date => date().map(|(date, _)| date.into()),
        DataType::Time => moment::parse_time(text).map(Value::from),
        _ => moment::parse_timestamp(text)
            .or_else(|| date().map(|(date, time)| Timestamp::new(date, time)))
            .map(Value::from),
    };
    value.ok_or_else(|| fault!("{} is not a valid {to}", quote(text)))
}
