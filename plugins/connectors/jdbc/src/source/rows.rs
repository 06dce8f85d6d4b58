use rtunnel_sdk::formats::number;
use rtunnel_sdk::sql::{Dialect, ResultColumn};
use rtunnel_sdk::{Batch, Result, RowKind, Table, fault, report};
use rtunnel_sql_input::{Cells, Parameters, Shape};

use super::cells::CellDecoder;

/// Of each cell in a row's origin.
const MAX_ORIGIN_BYTES: usize = 100;

/// Fills the planned tables.
pub struct Rows {
    tables: Vec<Table>,
    /// For each table, the columns that name a row.
    origin_columns: Vec<Vec<usize>>,
    /// For each column of the table that is being read.
    decoders: Vec<CellDecoder>,
    origin: Vec<u8>,
}

impl Rows {
    pub fn new(tables: Vec<Table>, origin_columns: Vec<Vec<usize>>) -> Self {
        Self { tables, origin_columns, decoders: Vec::new(), origin: Vec::new() }
    }

    /// Adds the row to the batch, or rejects it.
    #[inline]
    pub fn push_as(&mut self, kind: RowKind, cells: Cells, batch: &mut Batch) -> Result<()> {
        let table = batch.table;
        self.write_origin(table, cells);
        let mut columns = batch.columns_mut().iter_mut().zip(&self.decoders).enumerate();
        let filled = columns.try_for_each(|(position, (column, decoder))| {
            decoder.push(cells.get(position), column).map_err(|fault| (position, fault))
        });
        let Err((position, fault)) = filled else {
            batch.close_row(kind, &self.origin);
            return Ok(());
        };
        batch.discard_row();
        let fields = batch.fields();
        let row: Vec<&[u8]> =
            (0..fields.len()).map(|column| cells.get(column).unwrap_or(b"\\N")).collect();
        let reason = format!("column `{}`: {fault}", fields[position].name);
        report::reject_raw(table, &self.origin, &row.join(&b'\t'), &reason)
    }

    /// `id=7, part=2`, or `row 7`.
    fn write_origin(&mut self, table: usize, cells: Cells) {
        let origin = &mut self.origin;
        origin.clear();
        for &column in &self.origin_columns[table] {
            let value = cells.get(column).unwrap_or(b"NULL");
            origin.extend_from_slice(if origin.is_empty() { b"" } else { b", " });
            origin.extend_from_slice(self.tables[table].fields[column].name.as_bytes());
            origin.push(b'=');
            origin.extend_from_slice(&value[..value.len().min(MAX_ORIGIN_BYTES)]);
        }
        if origin.is_empty() {
            origin.extend_from_slice(b"row ");
            number::write_integer(cells.number.cast_signed(), origin);
        }
    }
}

impl Shape for Rows {
    fn start(
        &mut self,
        input: usize,
        dialect: Dialect,
        parameters: &Parameters,
        columns: &[ResultColumn],
    ) -> Result<Batch> {
        let table = &self.tables[input];
        // MySQL may widen an expression's type once it is in a subquery, so types may differ.
        // A cell that no longer fits its column is a bad row.
        if !columns
            .iter()
            .map(|column| &column.name)
            .eq(table.fields.iter().map(|field| &field.name))
        {
            return Err(fault!("the columns of {} have changed since the job started", table.path));
        }
        let decoder = |column: &ResultColumn| CellDecoder {
            dialect,
            zero_dates: parameters.zero_dates,
            is_money: column.type_name == "money",
        };
        self.decoders = columns.iter().map(decoder).collect();
        Ok(Batch::new(input, &table.fields))
    }

    fn push(&mut self, cells: Cells, batch: &mut Batch) -> Result<()> {
        self.push_as(RowKind::Insert, cells, batch)
    }
}
