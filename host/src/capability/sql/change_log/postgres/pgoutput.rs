//! The messages of `pgoutput`, in version 1 of its protocol.

use bytes::Buf;
use postgres_protocol::Oid;

#[derive(Debug, PartialEq)]
pub enum Message<'a> {
    /// The time is in microseconds since 2000.
    Begin {
        commit_lsn: u64,
        time: i64,
        xid: u32,
    },
    Commit {
        end_lsn: u64,
    },
    Relation(Relation),
    /// A delete has no `new` row. An `old` one is given only if it is whole.
    Change {
        oid: Oid,
        is_insert: bool,
        old: Option<Vec<Cell<'a>>>,
        new: Option<Vec<Cell<'a>>>,
    },
    Truncate(Vec<Oid>),
    /// A type, an origin, or an application's own message.
    Other,
}

/// It comes ahead of a table's first change, and again after each change to the table itself.
#[derive(Debug, Clone, PartialEq)]
pub struct Relation {
    pub oid: Oid,
    pub logs_whole_rows: bool,
    pub columns: Vec<Column>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Column {
    pub name: String,
    pub type_oid: Oid,
    pub modifier: i32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cell<'a> {
    Null,
    /// A large value that an update has left alone.
    Unchanged,
    Text(&'a [u8]),
}

/// None if it is malformed or unknown.
pub fn parse(mut bytes: &[u8]) -> Option<Message<'_>> {
    let input = &mut bytes;
    Some(match input.try_get_u8().ok()? {
        b'B' => Message::Begin {
            commit_lsn: input.try_get_u64().ok()?,
            time: input.try_get_i64().ok()?,
            xid: input.try_get_u32().ok()?,
        },
        b'C' => Message::Commit { end_lsn: input.get(9..)?.try_get_u64().ok()? },
        b'R' => Message::Relation(relation(input)?),
        kind @ (b'I' | b'U' | b'D') => {
            let (oid, mut old, mut new) = (input.try_get_u32().ok()?, None, None);
            while let Ok(mark) = input.try_get_u8() {
                match (mark, tuple(input)?) {
                    (b'O', cells) => old = Some(cells),
                    (b'N', cells) => new = Some(cells),
                    (b'K', _) => {}
                    _ => return None,
                }
            }
            (new.is_none() == (kind == b'D')).then_some(Message::Change {
                oid,
                is_insert: kind == b'I',
                old,
                new,
            })?
        }
        b'T' => {
            let count = input.try_get_u32().ok()?;
            let _flags = input.try_get_u8().ok()?;
            Message::Truncate((0..count).map(|_| input.try_get_u32().ok()).collect::<Option<_>>()?)
        }
        b'Y' | b'O' | b'M' => Message::Other,
        _ => return None,
    })
}

fn name(input: &mut &[u8]) -> Option<String> {
    let text = input.split_off(..=memchr::memchr(0, input)?)?;
    String::from_utf8(text[..text.len() - 1].into()).ok()
}

fn relation(input: &mut &[u8]) -> Option<Relation> {
    let (oid, _schema, _table) = (input.try_get_u32().ok()?, name(input)?, name(input)?);
    let logs_whole_rows = input.try_get_u8().ok()? == b'f';
    let columns = (0..input.try_get_u16().ok()?).map(|_| {
        let (_flags, name) = (input.try_get_u8().ok()?, name(input)?);
        Some(Column {
            name,
            type_oid: input.try_get_u32().ok()?,
            modifier: input.try_get_i32().ok()?,
        })
    });
    Some(Relation { oid, logs_whole_rows, columns: columns.collect::<Option<_>>()? })
}

fn tuple<'a>(input: &mut &'a [u8]) -> Option<Vec<Cell<'a>>> {
    let count = input.try_get_u16().ok()?;
    let mut cells = Vec::with_capacity(count.into());
    for _ in 0..count {
        cells.push(match input.try_get_u8().ok()? {
            b'n' => Cell::Null,
            b'u' => Cell::Unchanged,
            b't' => {
                let length = input.try_get_u32().ok()?;
                Cell::Text(input.split_off(..length as usize)?)
            }
            _ => return None,
        });
    }
    Some(cells)
}

#[cfg(test)]
mod tests {
    use bytes::BufMut;
    use proptest::prelude::*;

    use super::*;

    fn cells(row: &[Option<Option<Vec<u8>>>]) -> Vec<Cell<'_>> {
        row.iter()
            .map(|cell| {
                cell.as_ref()
                    .map_or(Cell::Null, |it| it.as_deref().map_or(Cell::Unchanged, Cell::Text))
            })
            .collect()
    }

    fn put_tuple(mark: u8, cells: &[Cell], out: &mut Vec<u8>) {
        out.push(mark);
        out.put_u16(cells.len() as u16);
        for cell in cells {
            match cell {
                Cell::Null => out.push(b'n'),
                Cell::Unchanged => out.push(b'u'),
                Cell::Text(text) => {
                    out.push(b't');
                    out.put_u32(text.len() as u32);
                    out.extend(*text);
                }
            }
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn an_update_is_read_whole_or_not_at_all(
            oid: u32,
            [old, new] in prop::array::uniform2(prop::collection::vec(any::<Option<Option<Vec<u8>>>>(), 0..5)),
            is_whole: bool,
        ) {
            let (old, new, mut bytes) = (cells(&old), cells(&new), vec![b'U']);
            bytes.put_u32(oid);
            put_tuple(if is_whole { b'O' } else { b'K' }, &old, &mut bytes);
            put_tuple(b'N', &new, &mut bytes);
            let expected = Message::Change { oid, is_insert: false, old: is_whole.then_some(old), new: Some(new) };
            prop_assert_eq!(parse(&bytes), Some(expected));
            prop_assert!((0..bytes.len()).all(|end| parse(&bytes[..end]).is_none()));
        }

        #[test]
        fn no_bytes_cause_a_panic(kind in "[BCRIUDT]", rest in prop::collection::vec(prop::sample::select(&b"\0\0\0\x01\xffNOtn"[..]), 0..40)) {
            parse(&[kind.as_bytes(), &rest].concat());
        }
    }
}
