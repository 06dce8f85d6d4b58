//! From the log's changes to rows, by the same decoders as the snapshot's.

use rtunnel_sdk::change_log::Changes;
use rtunnel_sdk::formats::moment;
use rtunnel_sdk::sql::{Connection, Dialect, Values};
use rtunnel_sdk::{Batch, Result, RowKind, Timestamp};
use rtunnel_sql_input::{Cells, Parameters, Shape, Zone};

use super::Block;
use super::tables::{self, Followed};
use crate::source::Rows;

pub struct ChangeRows {
    rows: Rows,
    dialect: Dialect,
    parameters: Parameters,
    /// That of the snapshot's session, unless it is UTC like the log's.
    zone: Option<Zone>,
}

impl ChangeRows {
    pub fn new(block: &Block, followed: &[Followed], connection: &Connection) -> Result<Self> {
        Ok(Self {
            rows: Rows::new(
                block.context.outputs.clone(),
                followed.iter().map(|it| it.key.clone()).collect(),
            ),
            dialect: block.dialect,
            parameters: block.session.parameters(connection)?,
            zone: tables::zone(followed, &block.session, connection)?
                .filter(|zone| *zone != Zone::default()),
        })
    }

    pub fn batch(&mut self, changes: Changes, followed: &Followed) -> Result<Batch> {
        let (Changes { table, mut kinds, mut cells }, width) = (changes, followed.columns.len());
        if let Some(zone) = self.zone.as_ref().filter(|_| !followed.zoned.is_empty()) {
            cells = in_zone(&cells, width, &followed.zoned, zone);
        }
        let row = |nth: usize| Cells::new(&cells, nth * width, nth as u64 + 1);
        // A sink that upserts by the key would otherwise keep the old row.
        for nth in 1..kinds.len() {
            let differs = |&column: &usize| row(nth - 1).get(column) != row(nth).get(column);
            if kinds[nth] == RowKind::UpdateAfter && followed.key.iter().any(differs) {
                (kinds[nth - 1], kinds[nth]) = (RowKind::Delete, RowKind::Insert);
            }
        }
        let mut batch =
            self.rows.start(table, self.dialect, &self.parameters, &followed.columns)?;
        kinds
            .iter()
            .enumerate()
            .try_for_each(|(nth, &kind)| self.rows.push_as(kind, row(nth), &mut batch))?;
        Ok(batch)
    }
}

/// The same cells, with the times in the columns `zoned` as that zone's clocks show them.
fn in_zone(cells: &Values, width: usize, zoned: &[usize], zone: &Zone) -> Values {
    let shift = |cell: &[u8]| {
        let utc = moment::parse_timestamp(str::from_utf8(cell).ok()?)?;
        Timestamp::from_seconds(
            utc.seconds() + i64::from(zone.offset_at(utc.seconds())),
            utc.nanos(),
        )
    };
    let mut shifted = Values::default();
    for index in 0..cells.len() {
        let Some(cell) = cells.get(index) else {
            shifted.push_null();
            continue;
        };
        // A zero date stays as it is.
        match zoned.contains(&(index % width)).then(|| shift(cell)).flatten() {
            Some(clock) => shifted.push_text(&clock.to_string()),
            None => shifted.push_bytes(cell),
        }
    }
    shifted
}
