//! Comparisons, `IN`, `BETWEEN` and `IS NULL`.

use std::cmp::Ordering;

use rtunnel_sdk::{Column, DataType, Result, fault};

use crate::eval::{Cell, Out};
use crate::plan::{Node, Warnings};
use crate::syntax::Comparison;
use crate::values::moment::Moment;
use crate::values::types;

/// How the values of two types compare.
#[derive(Clone, Copy, PartialEq)]
pub enum Comparator {
    Doubles,
    Strings,
    Bytes,
    Booleans,
    Moments,
    /// Equal or not, but in no order.
    Nested,
    /// Never equal.
    Unrelated,
}

impl Comparator {
    fn between(left: &DataType, right: &DataType) -> Self {
        match left {
            _ if types::is_number(left) && types::is_number(right) => Self::Doubles,
            _ if left != right => Self::Unrelated,
            DataType::String => Self::Strings,
            DataType::Bytes => Self::Bytes,
            DataType::Boolean => Self::Booleans,
            _ if types::is_temporal(left) => Self::Moments,
            _ => Self::Nested,
        }
    }

    pub fn for_equality(left: &Node, right: &Node, warnings: &mut Warnings) -> Result<Self> {
        let (left_type, right_type) = (&left.data_type, &right.data_type);
        let comparator = Self::between(left_type, right_type);
        let is_huge = |side: &Node| {
            side.data_type == DataType::BigInt
                && side.constant().is_some_and(|whole| whole.integer().unsigned_abs() >= 1 << 53)
        };
        let warning = match comparator {
            _ if [left_type, right_type].contains(&&DataType::Null) => {
                fault!("nothing is equal to null; write IS NULL")
            }
            Self::Unrelated => {
                fault!("{left_type} and {right_type} are never equal; CAST one to the other")
            }
            Self::Doubles if is_huge(left) || is_huge(right) => fault!(
                "numbers are compared as doubles, so this one also equals its neighbours; \
                 compare CAST(x AS STRING) with it in quotes"
            ),
            _ => return Ok(comparator),
        };
        warnings.push(warning.at_offset(right.offset));
        Ok(comparator)
    }

    fn for_order(left: &Node, right: &Node) -> Result<Self> {
        let (left_type, right_type) = (&left.data_type, &right.data_type);
        match Self::between(left_type, right_type) {
            Self::Nested | Self::Unrelated
                if ![left_type, right_type].contains(&&DataType::Null) =>
            {
                Err(fault!("{left_type} and {right_type} have no order; convert one of them")
                    .at_offset(right.offset))
            }
            comparator => Ok(comparator),
        }
    }

    /// Of cells that are not null. None if they are unequal and have no order.
    #[inline]
    fn order(self, left: Cell, right: Cell) -> Option<Ordering> {
        match self {
            Self::Doubles => left.double().partial_cmp(&right.double()),
            Self::Strings => Some(utf16_order(left.bytes(), right.bytes())),
            Self::Bytes => Some(left.bytes().cmp(right.bytes())),
            Self::Booleans => Some(left.truth().cmp(&right.truth())),
            Self::Moments => Some(Moment::of(left).instant().cmp(&Moment::of(right).instant())),
            Self::Nested => (left.value() == right.value()).then_some(Ordering::Equal),
            Self::Unrelated => None,
        }
    }

    /// None if either is null.
    #[inline]
    fn test(self, operator: Comparison, left: Cell, right: Cell) -> Option<bool> {
        let order = self.order(left.present()?, right.present()?);
        Some(order.map_or(operator == Comparison::NotEqual, |order| match operator {
            Comparison::Equal => order.is_eq(),
            Comparison::NotEqual => order.is_ne(),
            Comparison::Less => order.is_lt(),
            Comparison::LessOrEqual => order.is_le(),
            Comparison::Greater => order.is_gt(),
            Comparison::GreaterOrEqual => order.is_ge(),
        }))
    }

    #[inline]
    pub fn equal(self, left: Cell, right: Cell) -> bool {
        self.test(Comparison::Equal, left, right) == Some(true)
    }
}

/// Java's order for strings, which puts U+E000 to U+FFFF after the characters beyond them.
pub fn utf16_order(left: &[u8], right: &[u8]) -> Ordering {
    let rank = |byte: &u8| if matches!(byte, 0xEE | 0xEF) { byte + 0x10 } else { *byte };
    match left.iter().zip(right).find(|(a, b)| a != b) {
        Some((a, b)) => rank(a).cmp(&rank(b)),
        None => left.len().cmp(&right.len()),
    }
}

/// Gives the result of a test; None stands for a null among its operands.
#[inline]
pub fn verdict(truth: Option<bool>, out: &mut Out) -> Result<()> {
    out.boolean(truth.unwrap_or(false))
}

pub fn binary(operator: Comparison, operands: Vec<Node>, warnings: &mut Warnings) -> Result<Node> {
    let comparator = match operator {
        Comparison::Equal | Comparison::NotEqual => {
            Comparator::for_equality(&operands[0], &operands[1], warnings)?
        }
        _ => Comparator::for_order(&operands[0], &operands[1])?,
    };
    // Jobs rely on `x != 'a'` keeping the rows where x is null.
    let null_differs = operator == Comparison::NotEqual;
    let node = Node::call(operands, DataType::Boolean, move |args, out| {
        let (left, right) = (args[0], args[1]);
        let truth = comparator.test(operator, left, right);
        verdict(truth.or_else(|| null_differs.then(|| left.is_null() != right.is_null())), out)
    });
    Ok(node.strict_in(0))
}

pub fn is_null(operands: Vec<Node>, negated: bool) -> Node {
    Node::call(operands, DataType::Boolean, move |args, out| {
        out.boolean(args[0].is_null() != negated)
    })
    .strict_in(0)
}

pub fn between(operands: Vec<Node>, negated: bool) -> Result<Node> {
    let low = Comparator::for_order(&operands[0], &operands[1])?;
    let high = Comparator::for_order(&operands[0], &operands[2])?;
    let node = Node::call(operands, DataType::Boolean, move |args, out| {
        let sides = [
            low.test(Comparison::GreaterOrEqual, args[0], args[1]),
            high.test(Comparison::LessOrEqual, args[0], args[2]),
        ];
        let inside =
            if sides.contains(&Some(false)) { Some(false) } else { sides[0].and(sides[1]) };
        verdict(inside.map(|inside| inside != negated), out)
    });
    Ok(node.strict_in(0))
}

/// The first operand is the value to look for.
pub fn in_list(mut operands: Vec<Node>, negated: bool, warnings: &mut Warnings) -> Result<Node> {
    let items = operands.split_off(1);
    // Lists of literals can be long, so they are sorted once and searched.
    let own = Comparator::between(&operands[0].data_type, &operands[0].data_type);
    let (mut sorted, mut comparators) = (Vec::new(), Vec::new());
    for item in items {
        let comparator = Comparator::for_equality(&operands[0], &item, warnings)?;
        match item.constant() {
            Some(literal) if comparator == own && own.order(literal, literal).is_some() => {
                let mut column = Column::new(&item.data_type);
                literal.copy_to(&mut column);
                sorted.push(column);
            }
            _ => {
                comparators.push(comparator);
                operands.push(item);
            }
        }
    }
    let order = move |literal: &Column, cell: Cell| {
        own.order(Cell::new(literal, 0), cell).unwrap_or(Ordering::Less)
    };
    sorted.sort_by(|a, b| order(a, Cell::new(b, 0)));
    let node = Node::call(operands, DataType::Boolean, move |args, out| {
        let found = args[0].present().map(|value| {
            sorted.binary_search_by(|literal| order(literal, value)).is_ok()
                || comparators.iter().zip(&args[1..]).any(|(with, item)| with.equal(value, *item))
        });
        verdict(found.map(|found| found != negated), out)
    });
    Ok(node.strict_in(0))
}
