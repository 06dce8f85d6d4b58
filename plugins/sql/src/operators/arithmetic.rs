//! `+ - * / %`, and the minus sign.

use bigdecimal::{BigDecimal, Zero};
use rtunnel_sdk::{DataType, Fault, Result, fault};

use crate::Dialect;
use crate::eval::Results;
use crate::plan::Node;
use crate::syntax::Arithmetic;
use crate::values::{decimal, types};

pub fn binary(operator: Arithmetic, operands: Vec<Node>, dialect: Dialect) -> Result<Node> {
    operands.iter().try_for_each(|operand| require_number(operand, &operator))?;
    let wider = types::common(&operands[0].data_type, &operands[1].data_type);
    Ok(match wider.unwrap_or(DataType::Null) {
        DataType::BigInt => on_integers(operator, operands, DataType::BigInt),
        DataType::Float | DataType::Double => {
            Node::call(operands, DataType::Double, move |args, out| {
                out.double(doubles(operator, args[0].double(), args[1].double()))
            })
            .in_bulk(move |all| {
                Some(Results::Doubles(all.map_doubles(|a, b| doubles(operator, a, b))))
            })
        }
        DataType::Decimal { precision, scale }
            if operator == Arithmetic::Divide && dialect == Dialect::DataFusion =>
        {
            divide_decimals(operands, precision + 4, scale + 4)
        }
        result @ DataType::Decimal { scale, .. } => {
            Node::call(operands, result, move |args, out| {
                let (left, right) = (decimal::read(args[0])?, decimal::read(args[1])?);
                out.value(decimal::value(&decimals(operator, left, right, scale)?))
            })
        }
        _ => on_integers(operator, operands, DataType::Int),
    })
}

/// DataFusion's quotient, which is cut off where SeaTunnel's is rounded away from zero.
fn divide_decimals(operands: Vec<Node>, precision: u32, scale: u32) -> Node {
    Node::call(operands, DataType::Decimal { precision, scale }, move |args, out| {
        let (left, right) = (decimal::read(args[0])?, decimal::read(args[1])?);
        if right.is_zero() {
            return Err(division_by_zero());
        }
        out.value(decimal::value(&(left / right).with_scale(scale.into())))
    })
}

/// The result is an int or a bigint, and wraps at that width.
fn on_integers(operator: Arithmetic, operands: Vec<Node>, result: DataType) -> Node {
    let spare_bits = if result == DataType::Int { 32 } else { 0 };
    let apply = move |a, b| integers(operator, a, b).map(|wide| wide << spare_bits >> spare_bits);
    let can_fail = matches!(operator, Arithmetic::Divide | Arithmetic::Remainder)
        && operands[1].constant().is_none_or(|divisor| divisor.integer() == 0);
    let node = Node::call(operands, result, move |args, out| {
        out.integer(apply(args[0].integer(), args[1].integer()).ok_or_else(division_by_zero)?)
    });
    if can_fail {
        return node;
    }
    node.in_bulk(move |all| {
        Some(Results::Integers(all.map_integers(|a, b| apply(a, b).unwrap_or(0))))
    })
}

pub fn negate(operand: Node, dialect: Dialect) -> Result<Node> {
    require_number(&operand, &Arithmetic::Subtract)?;
    Ok(match operand.data_type.clone() {
        float @ (DataType::Float | DataType::Double) => {
            Node::call(vec![operand], float, |args, out| out.double(-args[0].double()))
        }
        _ => {
            let zero = Node::literal(&0.into(), DataType::Int)?;
            binary(Arithmetic::Subtract, vec![zero, operand], dialect)?
        }
    })
}

fn require_number(operand: &Node, operator: &Arithmetic) -> Result<()> {
    match &operand.data_type {
        DataType::Null => Ok(()),
        number if types::is_number(number) => Ok(()),
        other => Err(fault!("`{operator}` needs numbers, not {other}; convert it with CAST")
            .at_offset(operand.offset)),
    }
}

#[cold]
pub fn division_by_zero() -> Fault {
    fault!("division by zero; NULLIF(divisor, 0) would give null instead")
}

/// None for a zero divisor.
#[inline]
fn integers(operator: Arithmetic, left: i64, right: i64) -> Option<i64> {
    Some(match operator {
        Arithmetic::Add => left.wrapping_add(right),
        Arithmetic::Subtract => left.wrapping_sub(right),
        Arithmetic::Multiply => left.wrapping_mul(right),
        _ if right == 0 => return None,
        Arithmetic::Divide => left.wrapping_div(right),
        Arithmetic::Remainder => left.wrapping_rem(right),
    })
}

#[inline]
fn doubles(operator: Arithmetic, left: f64, right: f64) -> f64 {
    match operator {
        Arithmetic::Add => left + right,
        Arithmetic::Subtract => left - right,
        Arithmetic::Multiply => left * right,
        Arithmetic::Divide => left / right,
        Arithmetic::Remainder => left % right,
    }
}

fn decimals(
    operator: Arithmetic,
    left: BigDecimal,
    right: BigDecimal,
    scale: u32,
) -> Result<BigDecimal> {
    let (left_scale, right_scale) = (left.fractional_digit_count(), right.fractional_digit_count());
    // The library takes short cuts for 0 and 1 that lose the scale, so it is always set here.
    Ok(match operator {
        Arithmetic::Add => (left + right).with_scale(left_scale.max(right_scale)),
        Arithmetic::Subtract => (left - right).with_scale(left_scale.max(right_scale)),
        Arithmetic::Multiply => (left * right).with_scale(left_scale + right_scale),
        _ if right.is_zero() => return Err(division_by_zero()),
        Arithmetic::Divide => decimal::divide_away_from_zero(&left, &right, scale)?,
        Arithmetic::Remainder => left % right,
    })
}
