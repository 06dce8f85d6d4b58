//! Rows as pieces between delimiters, with no quoting or escaping.
//!
//! Nested cells use control characters: U+0002 between the items of a top-level array, map or
//! row, U+0003 between a map's key and value, and one further for each deeper level.

use memchr::memmem;
use rtunnel_contract::{Batch, Column, DataType, Result, Value, fault};

use crate::{LossKind, Losses, moment, plain, scalar};

/// The separator of a top-level cell's items.
const FIRST_SEPARATOR: u8 = 2;
/// The next control character is the tab, which data may well hold.
const LAST_SEPARATOR: u8 = 8;

/// Cuts a record at a delimiter, which must not be empty.
pub fn split<'a>(record: &'a [u8], delimiter: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    let mut rest = Some(record);
    std::iter::from_fn(move || {
        let text = rest?;
        let found = match delimiter {
            [byte] => memchr::memchr(*byte, text),
            _ => memmem::find(text, delimiter),
        };
        rest = found.map(|at| &text[at + delimiter.len()..]);
        Some(&text[..found.unwrap_or(text.len())])
    })
}

/// Gives the pieces in order to the columns that have no cell yet in the row being filled.
/// The caller closes the row, or after a fault discards it.
pub fn read_row<'a>(
    pieces: impl IntoIterator<Item = &'a [u8]>,
    batch: &mut Batch,
    losses: &mut Losses,
) -> Result<()> {
    let (mut pieces, row, fields) = (pieces.into_iter(), batch.len(), batch.fields().clone());
    let unfilled =
        batch.columns_mut().iter_mut().zip(fields.iter()).filter(|(column, _)| column.len() == row);
    for ((column, field), piece) in unfilled.zip(pieces.by_ref()) {
        losses.in_column(&field.name, |losses| read_cell(piece, column, losses))?;
    }
    note_surplus(pieces, losses);
    Ok(())
}

/// Adds one top-level piece to a column. An empty piece is null.
pub fn read_cell(piece: &[u8], column: &mut Column, losses: &mut Losses) -> Result<()> {
    read_nested(piece, column, FIRST_SEPARATOR, losses)
}

fn note_surplus<'a>(mut rest: impl Iterator<Item = &'a [u8]>, losses: &mut Losses) {
    if rest.any(|piece| !piece.is_empty()) {
        losses.note(LossKind::SurplusPieces);
    }
}

fn read_nested(
    piece: &[u8],
    column: &mut Column,
    separator: u8,
    losses: &mut Losses,
) -> Result<()> {
    if piece.is_empty() {
        column.push_null();
        return Ok(());
    }
    if matches!(column.data_type(), DataType::Bytes) {
        column.push_bytes(piece);
        return Ok(());
    }
    if !column.data_type().is_nested() {
        return scalar::push(scalar::utf8(piece)?, column, losses);
    }
    check_depth(column, separator)?;
    let end = piece.iter().rposition(|&byte| byte != separator).map_or(0, |last| last + 1);
    let mut items = piece[..end].split(|&byte| byte == separator).filter(|_| end > 0);
    let is_row = matches!(column.data_type(), DataType::Row(_));
    match column.children_mut() {
        members if is_row => {
            for member in members {
                read_nested(items.next().unwrap_or_default(), member, separator + 1, losses)?;
            }
            note_surplus(items, losses);
        }
        [keys, values] => {
            // A nested value's own items are divided by the same character as key and value.
            let parts = if values.data_type().is_nested() { 2 } else { 3 };
            for entry in items {
                let mut parts = entry.splitn(parts, |&byte| byte == separator + 1);
                read_nested(parts.next().unwrap_or_default(), keys, separator + 1, losses)?;
                read_nested(parts.next().unwrap_or_default(), values, separator + 1, losses)?;
                note_surplus(parts, losses);
            }
            column.close_nested();
            column.merge_equal_keys();
            return Ok(());
        }
        children => {
            items.try_for_each(|item| read_nested(item, &mut children[0], separator + 1, losses))?
        }
    }
    column.close_nested();
    Ok(())
}

fn check_depth(column: &Column, separator: u8) -> Result<()> {
    let is_map = matches!(column.data_type(), DataType::Map { .. } | DataType::SparseFloatVector);
    if separator + u8::from(is_map) > LAST_SEPARATOR {
        return Err(fault!("the text format holds at most 7 levels of nesting; use JSON"));
    }
    Ok(())
}

/// Writes one top-level piece. Null is empty, and times lose their fraction.
pub fn write_cell(column: &Column, index: usize, out: &mut Vec<u8>) -> Result<()> {
    write_cell_with(column, index, out, &mut write_scalar)
}

/// As [`write_cell`], with a spelling of one's own for the nulls and scalars at every depth.
#[doc(hidden)]
pub fn write_cell_with(
    column: &Column,
    index: usize,
    out: &mut Vec<u8>,
    scalar: &mut impl FnMut(&Column, usize, &mut Vec<u8>),
) -> Result<()> {
    write_nested(column, index, FIRST_SEPARATOR, out, scalar)
}

fn write_scalar(column: &Column, index: usize, out: &mut Vec<u8>) {
    match column.get(index) {
        Value::Time(time) => moment::write_whole_seconds(time, out),
        Value::Timestamp(timestamp) => {
            moment::write_date(timestamp.date(), out);
            out.push(b' ');
            moment::write_whole_seconds(timestamp.time(), out);
        }
        value => plain::write_value(&value, column.data_type(), out),
    }
}

fn write_nested(
    column: &Column,
    index: usize,
    separator: u8,
    out: &mut Vec<u8>,
    scalar: &mut impl FnMut(&Column, usize, &mut Vec<u8>),
) -> Result<()> {
    if column.is_null(index) || !column.data_type().is_nested() {
        scalar(column, index, out);
        return Ok(());
    }
    check_depth(column, separator)?;
    let (cells, between_children) = match column.data_type() {
        DataType::Row(_) => (index..index + 1, separator),
        _ => (column.range(index), separator + 1),
    };
    for cell in cells.clone() {
        if cell > cells.start {
            out.push(separator);
        }
        for (position, child) in column.children().iter().enumerate() {
            if position > 0 {
                out.push(between_children);
            }
            write_nested(child, cell, separator + 1, out, scalar)?;
        }
    }
    Ok(())
}
