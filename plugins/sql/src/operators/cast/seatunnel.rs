//! The casts that SeaTunnel allows.

use bigdecimal::RoundingMode;
use rtunnel_sdk::{DataType, Date, Fault, Result, Time, Value, fault};

use super::{
    Conversion, copy, date_of, float, from_epoch_millis, invalid, parse_float, parse_integer,
    time_of, to_text,
};
use crate::eval::{Args, Out};
use crate::plan::Node;
use crate::values::zone::Zone;
use crate::values::{decimal, types};

/// None if the cast is not allowed.
pub(super) fn conversion(from: &DataType, to: &DataType) -> Option<Conversion> {
    use DataType::*;
    Some(match (from, to) {
        (String, Decimal { .. }) => to_decimal,
        (_, Decimal { .. }) if types::is_number(from) => to_decimal,
        _ if from == to || *from == Null => copy,
        (_, String | Bytes) => to_text,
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
        (Timestamp, Date) => date_of,
        (Timestamp, Time) => time_of,
        (Int, Date | Time) => from_digits,
        _ => return None,
    })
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

pub(super) fn illegal(value: &Node, to: &DataType) -> Fault {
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
