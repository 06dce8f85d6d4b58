//! Which column each member of an object, or item of an array, goes to.

use std::borrow::Cow;
use std::cell::LazyCell;

use rtunnel_contract::{Column, Field, Result, fault, short};

use super::read::read_value;
use super::scanner::{Scanner, Token};
use crate::{LossKind, Losses, names};

/// What became of an object's members.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Members {
    /// At least one has filled a column.
    Used,
    /// There were none, or only some for columns that had their cell already.
    NotNeeded,
    /// None has filled a column, and at least one is named like no column.
    Unknown,
}

/// Gives cell number `row` to the columns that the object or array provides for. A column that has
/// that cell already keeps it.
#[inline(always)]
pub fn read_members(
    scanner: &mut Scanner,
    opener: &Token,
    fields: &[Field],
    columns: &mut [Column],
    row: usize,
    losses: &mut Losses,
) -> Result<Members> {
    if !matches!(opener, Token::Object) {
        return read_items(scanner, fields, columns, row, losses).map(|()| Members::Used);
    }
    let expected = scanner.read_usual_members(fields, columns, row);
    if expected == fields.len() && expected > 0 && scanner.close_object() {
        return Ok(Members::Used);
    }
    read_other_members(scanner, fields, columns, row, expected, losses)
}

/// A member whose name is a column's but for its letter case.
struct Namesake<'a> {
    position: usize,
    name: Cow<'a, str>,
    value: Scanner<'a>,
}

/// Goes on behind the first `expected` columns.
#[inline(never)]
fn read_other_members(
    scanner: &mut Scanner,
    fields: &[Field],
    columns: &mut [Column],
    row: usize,
    mut expected: usize,
    losses: &mut Losses,
) -> Result<Members> {
    let mut outcome = if expected > 0 { Members::Used } else { Members::NotNeeded };
    let (mut namesakes, index) = (Vec::new(), LazyCell::new(|| names::Index::of(fields)));
    let preset: Vec<usize> =
        (expected..columns.len()).filter(|&position| columns[position].len() > row).collect();
    while let Some(name) = scanner.next_member()? {
        let position = match fields.get(expected) {
            Some(field) if short::same(field.name.as_bytes(), name.as_bytes()) => Some(expected),
            _ => index.exact(fields, &name),
        };
        let Some(position) = position else {
            for position in index.alike(fields, &name) {
                if columns[position].len() == row {
                    namesakes.push(Namesake {
                        position,
                        name: name.clone(),
                        value: scanner.clone(),
                    });
                }
            }
            if outcome == Members::NotNeeded {
                outcome = Members::Unknown;
            }
            scanner.skip_value()?;
            continue;
        };
        expected = position + 1;
        if preset.contains(&position) {
            scanner.skip_value()?;
            continue;
        }
        outcome = Members::Used;
        let column = &mut columns[position];
        if column.len() > row {
            column.truncate(row); // of two members with one name, the last wins
        }
        if !scanner.read_plain(column) {
            losses
                .in_column(&fields[position].name, |losses| read_value(scanner, column, losses))?;
        }
        expected += scanner.read_usual_members(&fields[expected..], &mut columns[expected..], row);
    }
    if namesakes.is_empty() {
        return Ok(outcome);
    }
    read_namesakes(namesakes, fields, columns, row, losses).map(|()| Members::Used)
}

/// Only at the object's end is it known which columns have no member of their exact name.
fn read_namesakes(
    mut namesakes: Vec<Namesake>,
    fields: &[Field],
    columns: &mut [Column],
    row: usize,
    losses: &mut Losses,
) -> Result<()> {
    namesakes.retain(|namesake| columns[namesake.position].len() == row);
    namesakes.sort_by_key(|namesake| namesake.position);
    for rivals in namesakes.chunk_by(|one, other| one.position == other.position) {
        let last = &rivals[rivals.len() - 1];
        let (field, column) = (&fields[last.position], &mut columns[last.position]);
        if let Some(other) = rivals.iter().find(|rival| rival.name != last.name) {
            return Err(names::ambiguous(&field.name, &other.name, &last.name));
        }
        losses
            .in_column(&field.name, |losses| read_value(&mut last.value.clone(), column, losses))?;
    }
    Ok(())
}

/// An array fills the columns by position.
#[inline(never)]
fn read_items(
    scanner: &mut Scanner,
    fields: &[Field],
    columns: &mut [Column],
    row: usize,
    losses: &mut Losses,
) -> Result<()> {
    let mut count = 0;
    while scanner.next_item()? {
        match columns.get_mut(count).filter(|column| column.len() == row) {
            Some(column) => {
                losses
                    .in_column(&fields[count].name, |losses| read_value(scanner, column, losses))?;
            }
            None => scanner.skip_value()?,
        }
        count += 1;
    }
    if count <= columns.len() && columns.iter().all(|column| column.len() > row) {
        return Ok(());
    }
    let kind =
        if count > columns.len() { LossKind::SurplusPieces } else { LossKind::MissingPieces };
    losses.tolerate(kind, || {
        fault!(
            "an array of {count} items is read as one row, which has {} columns; check the schema",
            columns.len()
        )
    })
}
