//! The table between the source and the sink. A key is one row with a `dump`, or one or more rows
//! with `commands`, or a deletion, or a note that it is unchanged.

use std::borrow::Cow;

use rtunnel_sdk::{
    Batch, Column, DataType, Field, Result, Row, RowKind, Table, TablePath, fault, packing,
};

use crate::endpoint::KeyState;
use crate::name;
use crate::walk::{Content, Piece};

const COLUMNS: [(&str, DataType); 7] = [
    ("key", DataType::String),
    ("type", DataType::String),
    ("expire_at", DataType::BigInt),
    ("dump", DataType::Bytes),
    ("commands", DataType::Bytes),
    ("part", DataType::Int),
    // Null in a last piece that cancels the key.
    ("is_last", DataType::Boolean),
];
const KEY: usize = 0;
const TYPE: usize = 1;
const EXPIRE_AT: usize = 2;
const DUMP: usize = 3;
const COMMANDS: usize = 4;
const PART: usize = 5;
const IS_LAST: usize = 6;

pub fn table() -> Table {
    Table::new(TablePath::whole("keys"), COLUMNS.map(|(name, kind)| Field::new(name, kind)))
}

/// For keys that are all dumps. No server's sink takes it, since nobody has checked them for one.
pub fn dump_table() -> Table {
    let mut table = table();
    table.fields = table.fields[..=DUMP].into();
    table
}

fn start(
    batch: &mut Batch,
    key: &[u8],
    type_name: Option<&str>,
    expire_at: Option<i64>,
) -> Result<()> {
    let columns = batch.columns_mut();
    columns[KEY].push_str(&name::spell(key));
    type_name.into_iter().for_each(|name| columns[TYPE].push_str(name));
    expire_at.map_or(Ok(()), |moment| columns[EXPIRE_AT].push_integer(moment))
}

pub fn push_dump(
    batch: &mut Batch,
    key: &[u8],
    type_name: &str,
    dump: &[u8],
    expire_at: Option<i64>,
) -> Result<()> {
    start(batch, key, Some(type_name), expire_at)?;
    batch.columns_mut()[DUMP].push_bytes(dump);
    batch.close_row(RowKind::Insert, &[]);
    Ok(())
}

pub fn push_piece(batch: &mut Batch, piece: &Piece) -> Result<()> {
    let expire_at = if let Some(KeyState::Present(moment)) = piece.state { moment } else { None };
    match &piece.content {
        Content::Nothing => {}
        Content::Dump(dump) => push_dump(batch, &piece.key, &piece.type_name, dump, expire_at)?,
        Content::Steps(steps) => {
            start(batch, &piece.key, Some(&piece.type_name), expire_at)?;
            let columns = batch.columns_mut();
            columns[COMMANDS].push_bytes(steps);
            columns[PART].push_integer(piece.part.into())?;
            if piece.state != Some(KeyState::Gone) {
                columns[IS_LAST].push_boolean(piece.state.is_some());
            }
            batch.close_row(RowKind::Insert, &[]);
        }
    }
    Ok(())
}

/// A transform may rename the key, and the sink may name another server. So the row says what was
/// compared, and the sink checks that this is what it would have written.
pub fn push_unchanged(batch: &mut Batch, key: &[u8], place: &str) -> Result<()> {
    start(batch, key, None, None)?;
    batch.columns_mut()[COMMANDS].push_bytes(&unchanged_note(key, place));
    batch.close_row(RowKind::Insert, &[]);
    Ok(())
}

pub fn unchanged_note(key: &[u8], place: &str) -> Vec<u8> {
    packing::pack([key, place.as_bytes()])
}

pub fn push_deletion(batch: &mut Batch, key: &[u8]) -> Result<()> {
    start(batch, key, None, None).map(|()| batch.close_row(RowKind::Delete, &[]))
}

/// For a row as the source makes it.
pub fn is_stream(row: Row) -> bool {
    row.value(TYPE).as_str() == Some("stream")
}

pub enum Operation<'a> {
    Delete,
    Restore(&'a [u8]),
    Build {
        steps: &'a [u8],
        part: i64,
        is_last: bool,
    },
    /// The key vanished at the source after some of its pieces were sent.
    Cancel,
    /// The target has the key as it should be, according to this [`unchanged_note`].
    Keep(&'a [u8]),
}

/// Where a sink's input has the columns.
pub struct Layout([usize; COLUMNS.len()]);

impl Layout {
    pub fn of(table: &Table) -> Result<Self> {
        Self::of_first(COLUMNS.len(), table)
    }

    /// For a [`dump_table`]. Such rows have no `operation`.
    pub fn of_dumps(table: &Table) -> Result<Self> {
        if table.position(COLUMNS[COMMANDS].0).is_some() {
            return Err(fault!("an RDB file takes each key as one dump; set `dump_whole = true` on the source RedisKeys").at("path"));
        }
        Self::of_first(DUMP + 1, table)
    }

    fn of_first(columns: usize, table: &Table) -> Result<Self> {
        let source =
            if columns > COMMANDS { "RedisKeys without `dump_whole`" } else { "RedisKeys" };
        let mut positions = [0; COLUMNS.len()];
        for (position, (name, wanted)) in
            positions.iter_mut().zip(COLUMNS).take(columns).filter(|(_, (name, _))| *name != "type")
        {
            let fits = |&found: &usize| table.fields[found].data_type == wanted;
            *position = table.position(name).filter(fits).ok_or_else(|| {
                fault!("its input must come from the source {source}, and keep the column `{name}` of type {wanted}")
            })?;
        }
        Ok(Self(positions))
    }

    fn cell<'a>(&self, row: Row<'a>, column: usize) -> Option<&'a Column> {
        Some(&row.batch().columns()[self.0[column]]).filter(|cells| !cells.is_null(row.index()))
    }

    pub fn key<'a>(&self, row: Row<'a>) -> Result<Cow<'a, [u8]>> {
        let names = self.cell(row, KEY).ok_or_else(|| fault!("the column `key` is null"))?;
        Ok(name::read(names.bytes(row.index())))
    }

    pub fn expire_at(&self, row: Row) -> Option<i64> {
        // To RESTORE, 0 means never.
        self.cell(row, EXPIRE_AT).map(|moments| moments.integer(row.index()).max(1))
    }

    /// None for a deletion too.
    pub fn dump<'a>(&self, row: Row<'a>) -> Option<&'a [u8]> {
        self.cell(row, DUMP)
            .filter(|_| !row.kind().is_removal())
            .map(|dumps| dumps.bytes(row.index()))
    }

    pub fn operation<'a>(&self, row: Row<'a>) -> Result<Operation<'a>> {
        let (index, cell) = (row.index(), |column| self.cell(row, column));
        Ok(match (cell(DUMP), cell(COMMANDS).zip(cell(PART)), cell(IS_LAST)) {
            _ if row.kind().is_removal() => Operation::Delete,
            (Some(dumps), ..) => Operation::Restore(dumps.bytes(index)),
            (_, Some((steps, parts)), Some(last)) => Operation::Build {
                steps: steps.bytes(index),
                part: parts.integer(index),
                is_last: last.boolean(index),
            },
            (_, Some(_), None) => Operation::Cancel,
            _ if let Some(notes) = cell(COMMANDS) => Operation::Keep(notes.bytes(index)),
            _ => return Err(fault!("a row has neither a `dump` nor `commands`")),
        })
    }
}
