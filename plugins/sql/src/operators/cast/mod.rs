//! `CAST` and `TRY_CAST`, and the conversions that other operators make unasked.

pub mod datafusion;
pub mod seatunnel;

use rtunnel_dates::moment::Moment;
use rtunnel_sdk::formats::{moment, number, quote};
use rtunnel_sdk::{DataType, Fault, Result, Timestamp, Value, fault};

use crate::Dialect;
use crate::eval::{Args, Cell, Out};
use crate::plan::Node;
use crate::syntax::TypeName;
use crate::values::types;

type Conversion = fn(&Args, &mut Out) -> Result<()>;

pub fn explicit(value: Node, to: &TypeName, lenient: bool, dialect: Dialect) -> Result<Node> {
    let to = resolve_in(to, dialect)?;
    let convert = match dialect {
        Dialect::SeaTunnel => seatunnel::conversion(&value.data_type, &to)
            .ok_or_else(|| seatunnel::illegal(&value, &to))?,
        Dialect::DataFusion => datafusion::conversion(&value, &to)?,
    };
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

pub fn resolve_in(written: &TypeName, dialect: Dialect) -> Result<DataType> {
    match dialect {
        Dialect::SeaTunnel => resolve(written),
        Dialect::DataFusion => resolve(&datafusion::usual_name(written)),
    }
}

fn resolve(written: &TypeName) -> Result<DataType> {
    let TypeName { name, sizes } = written;
    Ok(match (name.as_str(), &sizes[..]) {
        ("STRING" | "VARCHAR" | "TEXT", [] | [_]) => DataType::String,
        ("BYTES" | "BINARY" | "BYTEA", []) => DataType::Bytes,
        ("TINYINT" | "BYTE", []) => DataType::TinyInt,
        ("SMALLINT", []) => DataType::SmallInt,
        ("INT" | "INTEGER", []) => DataType::Int,
        ("BIGINT" | "LONG", []) => DataType::BigInt,
        ("FLOAT" | "REAL", []) => DataType::Float,
        ("DOUBLE", []) => DataType::Double,
        ("DECIMAL", &[precision @ 1..=1000, scale]) if scale <= precision => {
            DataType::Decimal { precision, scale }
        }
        ("DECIMAL", _) => {
            return Err(fault!("write DECIMAL(p, s), with p from 1 to 1000 and s at most p"));
        }
        ("BOOLEAN" | "BOOL", []) => DataType::Boolean,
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

#[cold]
fn invalid(cell: Cell, out: &Out) -> Fault {
    fault!("{} is not a valid {}", quote(cell.shown()), out.column.data_type())
}

fn copy(args: &Args, out: &mut Out) -> Result<()> {
    out.copy(args[0])
}

fn to_text(args: &Args, out: &mut Out) -> Result<()> {
    out.build(|text| {
        text.push_cell(args[0]);
        Ok(())
    })
}

fn date_of(args: &Args, out: &mut Out) -> Result<()> {
    out.value(Moment::of(args[0]).date)
}

fn time_of(args: &Args, out: &mut Out) -> Result<()> {
    out.value(Moment::of(args[0]).time)
}

fn parse_integer(args: &Args, out: &mut Out) -> Result<()> {
    out.integer(args[0].text().parse().map_err(|_| invalid(args[0], out))?)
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

fn from_epoch_millis(millis: i64) -> Result<Timestamp> {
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
