//! Families of types, and how a mix of types becomes one.

use rtunnel_sdk::{Column, DataType, Result, Value};

use super::decimal;
use crate::eval::Cell;

/// A number's place in the order of widening.
fn rank(data_type: &DataType) -> Option<usize> {
    use DataType::*;
    match data_type {
        Decimal { .. } => Some(6),
        _ => [TinyInt, SmallInt, Int, BigInt, Float, Double].iter().position(|t| t == data_type),
    }
}

pub fn is_number(data_type: &DataType) -> bool {
    rank(data_type).is_some()
}

#[inline]
pub fn is_integer(data_type: &DataType) -> bool {
    matches!(data_type, DataType::TinyInt | DataType::SmallInt | DataType::Int | DataType::BigInt)
}

pub fn is_temporal(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(data_type, Date | Time | Timestamp | TimestampTz)
}

/// The precision and scale; zeros for any other type.
pub fn decimal_size(data_type: &DataType) -> (u32, u32) {
    match data_type {
        DataType::Decimal { precision, scale } => (*precision, *scale),
        _ => (0, 0),
    }
}

/// The type that holds both: null gives way, and numbers widen. None for any other mix.
pub fn common(left: &DataType, right: &DataType) -> Option<DataType> {
    Some(match (left, right) {
        (DataType::Null, only) | (only, DataType::Null) => only.clone(),
        (DataType::Decimal { .. }, DataType::Decimal { .. }) => {
            let (left, right) = (decimal_size(left), decimal_size(right));
            DataType::Decimal { precision: left.0.max(right.0), scale: left.1.max(right.1) }
        }
        _ if left == right => left.clone(),
        _ if rank(left)? > rank(right)? => left.clone(),
        _ => right.clone(),
    })
}

/// As [`common`], for the members of an array or map: any mix has a type, string if no other.
pub fn unify(left: &DataType, right: &DataType) -> DataType {
    match (left, right) {
        (DataType::Array(left), DataType::Array(right)) => DataType::array(unify(left, right)),
        (DataType::Map { key, value }, DataType::Map { key: other_key, value: other_value }) => {
            DataType::map(unify(key, other_key), unify(value, other_value))
        }
        _ => common(left, right).unwrap_or(DataType::String),
    }
}

/// How many arrays, maps and rows lie inside one another.
pub fn depth(data_type: &DataType) -> usize {
    match data_type {
        DataType::Array(inner) | DataType::Map { value: inner, .. } => 1 + depth(inner),
        DataType::Row(members) => {
            1 + members.iter().map(|m| depth(&m.data_type)).max().unwrap_or(0)
        }
        _ => 0,
    }
}

/// Adds a cell to a column whose type [`common`] or [`unify`] gave for it.
pub fn fit(cell: Cell, column: &mut Column) -> Result<()> {
    match (cell.data_type(), column.data_type()) {
        (from, to) if from == to || cell.is_null() => cell.copy_to(column),
        (_, DataType::String) => column.push_str(&cell.shown()),
        (_, DataType::Array(_)) => {
            cell.items().try_for_each(|item| fit(item, &mut column.children_mut()[0]))?;
            column.close_nested();
        }
        (_, DataType::Map { .. }) => {
            for (key, value) in cell.entries() {
                fit(key, &mut column.children_mut()[0])?;
                fit(value, &mut column.children_mut()[1])?;
            }
            column.close_nested();
        }
        (DataType::Decimal { .. }, DataType::Decimal { .. }) => {
            column.push(&Value::Decimal(cell.text().into()))?
        }
        (_, DataType::Decimal { .. }) => column.push(&decimal::value(&decimal::read(cell)?))?,
        // By its digits, so that the float 1.1 is the double 1.1.
        (DataType::Float, DataType::Double) => column.push_double(cell.shown().parse()?),
        (_, DataType::Float | DataType::Double) => column.push_double(cell.double()),
        _ => column.push_integer(cell.integer())?,
    }
    Ok(())
}
