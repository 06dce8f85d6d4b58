//! Exact decimal numbers.

use bigdecimal::{BigDecimal, Signed, ToPrimitive, Zero};
use rtunnel_sdk::formats::{number, quote};
use rtunnel_sdk::{DataType, Result, Value, fault};

use super::types;
use crate::eval::{Cell, Out};

/// Arithmetic takes time by the square of the length.
pub const MAX_DIGITS: usize = 2000;

/// Any number or numeric string. A float counts as its shortest digits.
pub fn read(cell: Cell) -> Result<BigDecimal> {
    if types::is_integer(cell.data_type()) {
        return Ok(cell.integer().into());
    }
    let text = cell.shown();
    match number::plain_decimal(&text) {
        Some(digits) if digits.len() <= MAX_DIGITS => {
            Ok(digits.parse().map_err(|e| fault!("{e}"))?)
        }
        Some(_) => Err(fault!("{} has more than {MAX_DIGITS} digits", quote(text))),
        None => Err(fault!("{} is not a decimal number", quote(text))),
    }
}

/// A decimal cell at the number's own scale.
pub fn value(number: &BigDecimal) -> Value<'static> {
    let scale = number.fractional_digit_count().max(0);
    Value::Decimal(number.with_scale(scale).to_plain_string().into())
}

/// Gives a number as whichever numeric type the result has. An integer drops the fraction.
pub fn give(number: &BigDecimal, out: &mut Out) -> Result<()> {
    match out.column.data_type() {
        DataType::Decimal { .. } => out.value(value(number)),
        DataType::Float => out.double(number.to_plain_string().parse::<f32>()?.into()),
        DataType::Double => out.double(number.to_plain_string().parse()?),
        integer => match number.with_scale(0).to_i64() {
            Some(whole) => out.integer(whole),
            None => {
                Err(fault!("{} is out of range for {integer}", quote(number.to_plain_string())))
            }
        },
    }
}

/// The divisor must not be zero.
pub fn divide_away_from_zero(
    dividend: &BigDecimal,
    divisor: &BigDecimal,
    scale: u32,
) -> Result<BigDecimal> {
    if scale as usize > MAX_DIGITS {
        return Err(fault!("the quotient would have more than {MAX_DIGITS} digits"));
    }
    let shared = dividend.fractional_digit_count().max(divisor.fractional_digit_count());
    let digits =
        |number: &BigDecimal, scale: i64| number.with_scale(scale).into_bigint_and_scale().0;
    let (top, bottom) = (digits(dividend, shared + i64::from(scale)), digits(divisor, shared));
    let mut quotient = &top / &bottom;
    if !(&top % &bottom).is_zero() {
        quotient += top.signum() * bottom.signum();
    }
    Ok(BigDecimal::new(quotient, scale.into()))
}
