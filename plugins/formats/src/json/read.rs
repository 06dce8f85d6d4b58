//! JSON straight into columns, with no tree in between.

use base64::prelude::{BASE64_STANDARD, Engine};
use rtunnel_contract::{Batch, Column, DataType, Field, Result, fault, short};

use super::scanner::{Scanner, Token};
use super::write_string;
use crate::{LossKind, Losses, number, quick, quote, scalar};

/// Fills a row from an object by name, or from an array by position. Columns that already have
/// their cell keep it. Returns false for `null` and for empty text, which make no row.
/// The caller closes the row, or after a fault discards it.
pub fn read_row(json: &[u8], batch: &mut Batch, losses: &mut Losses) -> Result<bool> {
    let text = scalar::utf8(json)?;
    let mut scanner = Scanner::new(text.strip_prefix('\u{feff}').unwrap_or(text));
    if scanner.at_end() {
        return Ok(false);
    }
    let (row, fields) = (batch.len(), batch.fields().clone());
    let token = scanner.token()?;
    match token {
        Token::Null => {}
        Token::Object | Token::Array => {
            let is_empty = scanner.closes_at_once();
            let filled =
                read_members(&mut scanner, &token, &fields, batch.columns_mut(), row, losses)?;
            if !is_empty && !filled && batch.columns().iter().any(|column| column.len() == row) {
                losses.note(LossKind::NoColumnFilled);
            }
        }
        _ => return Err(fault!("{} is not a JSON object or array; check the format", quote(json))),
    }
    scanner.finish()?;
    Ok(!matches!(token, Token::Null))
}

/// Adds one JSON value to a column, converting it to the column's type. A failure changes nothing.
pub fn read_cell(json: &str, column: &mut Column, losses: &mut Losses) -> Result<()> {
    read_whole_value(Scanner::new(json), column, losses)
}

/// As [`read_cell`], for a value written in a job file. There `1.0` and `1e3` are integers, as
/// SeaTunnel loads them, except that a decimal column keeps the digits typed.
pub fn read_literal(json: &str, column: &mut Column, losses: &mut Losses) -> Result<()> {
    let mut scanner = Scanner::new(json);
    scanner.in_job_file = true;
    read_whole_value(scanner, column, losses)
}

fn read_whole_value(mut scanner: Scanner, column: &mut Column, losses: &mut Losses) -> Result<()> {
    let len = column.len();
    read_value(&mut scanner, column, losses)
        .and_then(|()| scanner.finish())
        .inspect_err(|_| column.truncate(len))
}

/// Adds a cell as if `text` were the content of a JSON string, except that a nested column parses
/// it as JSON (empty text is null), and a `bytes` column takes what is not UTF-8 as it is.
#[inline]
pub fn read_text_cell(text: &[u8], column: &mut Column, losses: &mut Losses) -> Result<()> {
    if quick::push(text, column, |after| after.is_none()).is_some() {
        return Ok(());
    }
    match (scalar::utf8(text), column.data_type()) {
        (Err(_), DataType::Bytes) => column.push_bytes(text),
        (Ok(""), nested) if nested.is_nested() => column.push_null(),
        (text, nested) if nested.is_nested() => read_cell(text?, column, losses)?,
        (text, _) => push_string(text?, column, losses)?,
    }
    Ok(())
}

/// Whether the bytes are one well-formed object, from their first byte to their last.
pub fn is_object(json: &[u8]) -> bool {
    let parses = |text: &str| {
        let mut scanner = Scanner::new(text);
        scanner.skip_value().is_ok() && scanner.at_end()
    };
    matches!(json, [b'{', .., b'}']) && std::str::from_utf8(json).is_ok_and(parses)
}

/// Gives cell number `row` to the columns that the object or array provides for. Whether there
/// were any.
#[inline(always)]
fn read_members(
    scanner: &mut Scanner,
    opener: &Token,
    fields: &[Field],
    columns: &mut [Column],
    row: usize,
    losses: &mut Losses,
) -> Result<bool> {
    let is_object = matches!(opener, Token::Object);
    let expected = if is_object { scanner.read_usual_members(fields, columns, row) } else { 0 };
    if expected == fields.len() && expected > 0 && scanner.close_object() {
        return Ok(true);
    }
    read_other_members(scanner, is_object, fields, columns, row, expected, losses)
}

/// Goes on behind the first `expected` columns.
#[inline(never)]
fn read_other_members(
    scanner: &mut Scanner,
    is_object: bool,
    fields: &[Field],
    columns: &mut [Column],
    row: usize,
    mut expected: usize,
    losses: &mut Losses,
) -> Result<bool> {
    let mut filled = expected > 0;
    let preset: Vec<usize> =
        (expected..columns.len()).filter(|&position| columns[position].len() > row).collect();
    loop {
        let position = if is_object {
            let Some(name) = scanner.next_member()? else { return Ok(filled) };
            match fields.get(expected) {
                Some(field) if short::same(field.name.as_bytes(), name.as_bytes()) => {
                    Some(expected)
                }
                _ => fields.iter().position(|field| field.name == name),
            }
        } else if !scanner.next_item()? {
            return Ok(filled);
        } else if expected < fields.len() {
            Some(expected)
        } else {
            losses.note(LossKind::SurplusPieces);
            None
        };
        expected = position.map_or(expected, |position| position + 1);
        let Some(position) = position.filter(|position| !preset.contains(position)) else {
            scanner.skip_value()?;
            continue;
        };
        let column = &mut columns[position];
        if column.len() > row {
            column.truncate(row); // the last of two namesakes wins
        }
        filled = true;
        if !scanner.read_plain(column) {
            losses
                .in_column(&fields[position].name, |losses| read_value(scanner, column, losses))?;
        }
        if is_object {
            expected +=
                scanner.read_usual_members(&fields[expected..], &mut columns[expected..], row);
        }
    }
}

#[inline]
fn read_value(scanner: &mut Scanner, column: &mut Column, losses: &mut Losses) -> Result<()> {
    match (scanner.token()?, column.data_type()) {
        (Token::Null, _) => column.push_null(),
        (Token::String(text), _) => return push_string(&text, column, losses),
        (Token::Number { text, whole: false }, _) if scanner.in_job_file => {
            return push_literal_number(text, column, losses);
        }
        (Token::Number { text, whole }, _) => return push_number(text, whole, column, losses),
        (Token::Boolean(value), DataType::Boolean) => column.push_boolean(value),
        (Token::Boolean(value), _) => {
            return scalar::push(if value { "true" } else { "false" }, column, losses);
        }
        (opener, _) => return read_nested(scanner, &opener, column, losses),
    }
    Ok(())
}

#[inline(never)]
fn read_nested(
    scanner: &mut Scanner,
    opener: &Token,
    column: &mut Column,
    losses: &mut Losses,
) -> Result<()> {
    let row = column.len();
    match (opener, column.data_type()) {
        (_, DataType::Row(_)) => {
            let (fields, members) = column.members_mut();
            read_members(scanner, opener, fields, members, row, losses)?;
            members.iter_mut().filter(|member| member.len() == row).for_each(Column::push_null);
        }
        (Token::Array, DataType::Array(_) | DataType::FloatVector) => {
            while scanner.next_item()? {
                read_value(scanner, &mut column.children_mut()[0], losses)?;
            }
        }
        (Token::Object, DataType::Map { .. } | DataType::SparseFloatVector) => {
            while let Some(key) = scanner.next_member()? {
                read_text_cell(key.as_bytes(), &mut column.children_mut()[0], losses)?;
                read_value(scanner, &mut column.children_mut()[1], losses)?;
            }
            column.close_nested();
            column.merge_equal_keys();
            return Ok(());
        }
        _ => {
            let mut json = Vec::new();
            compact(scanner, opener, &mut json, losses)?;
            return scalar::push(scalar::utf8(&json)?, column, losses);
        }
    }
    column.close_nested();
    Ok(())
}

#[inline]
fn push_string(text: &str, column: &mut Column, losses: &mut Losses) -> Result<()> {
    use DataType as T;
    match column.data_type() {
        T::String => column.push_str(text),
        T::Bytes => column
            .push_bytes(&BASE64_STANDARD.decode(text).map_err(|_| scalar::not_a(text, &T::Bytes))?),
        T::Boolean | T::TinyInt | T::SmallInt | T::Int | T::BigInt | T::Float | T::Double => {
            return scalar::push(text.trim_ascii(), column, losses);
        }
        _ => return scalar::push(text, column, losses),
    }
    Ok(())
}

#[inline]
fn push_number(text: &str, whole: bool, column: &mut Column, losses: &mut Losses) -> Result<()> {
    match column.data_type() {
        DataType::Int | DataType::BigInt if !whole => {
            let digits = number::plain_decimal(text)
                .ok_or_else(|| scalar::not_a(text, column.data_type()))?;
            let digits = number::trim_decimal(&digits);
            if digits.contains('.') {
                losses.note(LossKind::FractionCut);
            }
            scalar::push(digits.split_once('.').map_or(digits, |(whole, _)| whole), column, losses)
        }
        DataType::String if !whole => {
            let mut digits = Vec::new();
            respell(text, &mut digits, losses);
            scalar::push(scalar::utf8(&digits)?, column, losses)
        }
        _ => scalar::push(text, column, losses),
    }
}

#[cold]
fn push_literal_number(text: &str, column: &mut Column, losses: &mut Losses) -> Result<()> {
    match (as_integer(text), column.data_type()) {
        (None, _) | (_, DataType::Decimal { .. }) => push_number(text, false, column, losses),
        (Some(integer), _) => push_number(&integer.to_string(), true, column, losses),
    }
}

fn as_integer(text: &str) -> Option<i64> {
    number::trim_decimal(&number::plain_decimal(text)?).parse().ok()
}

/// Writes a number with a fraction or exponent by way of a double, as Java's JSON tree does.
fn respell(text: &str, out: &mut Vec<u8>, losses: &mut Losses) {
    let start = out.len();
    number::write_double(text.parse().unwrap_or(f64::NAN), out);
    let exact = |text: &str| {
        number::plain_decimal(text).map(|digits| number::trim_decimal(&digits).to_owned())
    };
    if exact(text) != exact(&String::from_utf8_lossy(&out[start..])) {
        losses.note(LossKind::DigitsRounded);
    }
}

/// Writes the value that `token` began, without white space.
fn compact(
    scanner: &mut Scanner,
    token: &Token,
    out: &mut Vec<u8>,
    losses: &mut Losses,
) -> Result<()> {
    match token {
        Token::Null => out.extend_from_slice(b"null"),
        Token::Boolean(value) => out.extend_from_slice(if *value { b"true" } else { b"false" }),
        Token::Number { text, .. }
            if scanner.in_job_file
                && let Some(integer) = as_integer(text) =>
        {
            number::write_integer(integer, out)
        }
        Token::Number { text, whole: false } if text.parse().is_ok_and(f64::is_finite) => {
            respell(text, out, losses)
        }
        Token::Number { text, .. } => out.extend_from_slice(text.as_bytes()),
        Token::String(text) => write_string(text, out),
        Token::Array | Token::Object => {
            let is_array = matches!(token, Token::Array);
            out.push(if is_array { b'[' } else { b'{' });
            let start = out.len();
            loop {
                let name = if is_array { None } else { scanner.next_member()? };
                if name.is_none() && !(is_array && scanner.next_item()?) {
                    break;
                }
                if out.len() > start {
                    out.push(b',');
                }
                if let Some(name) = name {
                    write_string(&name, out);
                    out.push(b':');
                }
                let item = scanner.token()?;
                compact(scanner, &item, out, losses)?;
            }
            out.push(if is_array { b']' } else { b'}' });
        }
    }
    Ok(())
}
