//! The operators that evaluate only some of their operands: `AND`, `OR`, `CASE` and `COALESCE`.

use rtunnel_sdk::{DataType, Result, fault};

use super::{Comparator, cast};
use crate::plan::{Node, Operation, Warnings};
use crate::values::types;

pub fn not(operand: Node) -> Result<Node> {
    Ok(Node::call(vec![operand.condition("NOT")?], DataType::Boolean, |args, out| {
        out.boolean(args[0].truth() == Some(false))
    }))
}

/// `decisive` is the value of the first operand that spares the second.
pub fn logic(name: &str, decisive: bool, operands: Vec<Node>) -> Result<Node> {
    let operands = operands.into_iter().map(|operand| operand.condition(name));
    let operands = operands.collect::<Result<_>>()?;
    Ok(Node::new(Operation::Logic { decisive, null_is_false: true }, operands, DataType::Boolean))
}

/// The operands are pairs of a condition and a value, and then the fallback.
pub fn case(name: &str, operands: Vec<Node>) -> Result<Node> {
    let (operands, data_type) = unify_branches(operands, |test| test.condition(name))?;
    Ok(Node::new(Operation::Case, operands, data_type))
}

/// As [`case`], after a subject that is compared with each `WHEN`.
pub fn case_of(mut operands: Vec<Node>, warnings: &mut Warnings) -> Result<Node> {
    let subject = operands.remove(0);
    let mut comparators = Vec::new();
    let (mut operands, data_type) = unify_branches(operands, |candidate| {
        comparators.push(Comparator::for_equality(&subject, &candidate, warnings)?);
        Ok(candidate)
    })?;
    operands.insert(0, subject);
    Ok(Node::new(Operation::CaseOf(comparators), operands, data_type))
}

fn unify_branches(
    operands: Vec<Node>,
    mut check_test: impl FnMut(Node) -> Result<Node>,
) -> Result<(Vec<Node>, DataType)> {
    let last = operands.len() - 1;
    let is_value = |position: usize| position % 2 == 1 || position == last;
    let values = operands.iter().enumerate().filter(|(position, _)| is_value(*position));
    let data_type = common_type(values.map(|(_, value)| value))?;
    let operands = operands.into_iter().enumerate().map(|(position, operand)| {
        if is_value(position) { Ok(cast::widen(operand, &data_type)) } else { check_test(operand) }
    });
    Ok((operands.collect::<Result<_>>()?, data_type))
}

fn common_type<'a>(mut values: impl Iterator<Item = &'a Node>) -> Result<DataType> {
    values.try_fold(DataType::Null, |so_far, value| {
        types::common(&so_far, &value.data_type).ok_or_else(|| {
            fault!("the branches mix {so_far} and {}; CAST them to one type", value.data_type)
                .at_offset(value.offset)
        })
    })
}

pub fn coalesce(operands: Vec<Node>) -> Result<Node> {
    let first = operands.iter().map(|operand| &operand.data_type).find(|t| **t != DataType::Null);
    let data_type = first.cloned().unwrap_or(DataType::Null);
    let operands = operands.into_iter().map(|operand| cast::fallback(operand, &data_type));
    Ok(Node::new(Operation::Coalesce, operands.collect::<Result<_>>()?, data_type))
}
