//! Tables with other columns than their inputs.

use std::sync::Arc;

use rtunnel_sdk::{Batch, Column, DataType, Field, Result, Row, RowKind, Table, fault, report};

use crate::TableOutput;

/// A batch is cut where its new columns reach this size. That means copying its other cells, so
/// the bound lies above the size of a full batch.
const MAX_NEW_BYTES: usize = 4 << 20;

/// A table like `input` with these columns, each beside the position of the input column that it
/// carries on, if any. A key survives if all its columns do, and follows their renames.
/// Two columns of one name are a fault.
pub fn derive_table(input: &Table, columns: Vec<(Field, Option<usize>)>) -> Result<Table> {
    let mut names = std::collections::BTreeSet::new();
    if let Some((field, _)) = columns.iter().find(|(field, _)| !names.insert(&field.name)) {
        return Err(fault!("table {} would have two columns named `{}`", input.path, field.name));
    }
    // Of several copies of a column, the one that kept its name is the key's.
    let follow = |name: &mut String| {
        let position = input.position(name)?;
        let copies = columns.iter().filter(|(_, source)| *source == Some(position));
        let (field, _) = copies.min_by_key(|(field, _)| field.name != *name)?;
        name.clone_from(&field.name);
        Some(())
    };
    let mut table = input.clone();
    table.primary_key.take_if(|key| key.columns.iter_mut().try_for_each(follow).is_none());
    table
        .constraint_keys
        .retain_mut(|key| key.columns.iter_mut().all(|column| follow(&mut column.name).is_some()));
    table.fields = columns.into_iter().map(|(field, _)| field).collect();
    Ok(table)
}

/// Call it for a column that has new values under its old name, since it may be part of a key.
pub fn note_computed(table: &mut Table, column: &str) {
    let primary = table.primary_key.iter().flat_map(|key| &key.columns);
    let unique = table.constraint_keys.iter().filter(|key| key.kind == "UNIQUE_KEY");
    let unique = unique.flat_map(|key| &key.columns).map(|column| &column.name);
    table.keys_may_repeat |= primary.chain(unique).any(|name| name == column);
}

/// Columns that a transform computes. Each goes at the end, or in place of its namesake.
pub struct NewColumns {
    fields: Arc<[Field]>,
    /// Where each goes in the output.
    positions: Vec<usize>,
}

impl NewColumns {
    /// Also gives the output table. Two new columns of one name are a fault.
    pub fn new(input: &Table, fields: Vec<Field>) -> Result<(Self, Table)> {
        let mut columns: Vec<_> = input.fields.iter().cloned().zip((0..).map(Some)).collect();
        let mut positions = Vec::new();
        for field in &fields {
            let namesake = input.position(&field.name).filter(|place| !positions.contains(place));
            positions.push(namesake.unwrap_or(columns.len()));
            match namesake {
                Some(position) => columns[position].0 = field.clone(),
                None => columns.push((field.clone(), None)),
            }
        }
        let mut output = derive_table(input, columns)?;
        fields.iter().for_each(|field| note_computed(&mut output, &field.name));
        Ok((Self { fields: fields.into(), positions }, output))
    }

    /// Passes a batch on with the new columns, which must be as long as it is.
    pub fn attach(&self, batch: Batch, new: Vec<Column>, out: &mut TableOutput) -> Result<()> {
        let batch = batch.reshape(0, &out.table().fields, |mut columns| {
            for (column, &position) in new.into_iter().zip(&self.positions) {
                match columns.get_mut(position) {
                    Some(namesake) => *namesake = column,
                    None => columns.push(column),
                }
            }
            columns
        })?;
        out.pass(batch);
        Ok(())
    }

    /// Computes the new columns row by row, and passes the rows on. `fill` adds a cell to each new
    /// column (none means null) and says whether the row stays; a fault from it rejects the row.
    pub fn compute(
        &self,
        batch: Batch,
        out: &mut TableOutput,
        mut fill: impl FnMut(Row, &mut [Column]) -> Result<bool>,
    ) -> Result<()> {
        let mut new = Batch::new(0, &self.fields);
        let mut kept = Vec::with_capacity(batch.len());
        let mut filtered = 0;
        for row in batch.rows() {
            match fill(row, new.columns_mut()) {
                Ok(true) => {
                    new.close_row(RowKind::Insert, &[]);
                    kept.push(row.index());
                }
                dropped => {
                    new.discard_row();
                    match dropped {
                        Ok(_) => filtered += 1,
                        Err(fault) => report::reject(row, &fault.message)?,
                    }
                }
            }
            if new.byte_size() >= MAX_NEW_BYTES && !row.is_replaced() {
                self.attach(batch.take(&kept), take_columns(&mut new), out)?;
                kept.clear();
            }
        }
        out.filtered(filtered);
        let batch = if kept.len() == batch.len() { batch } else { batch.take(&kept) };
        self.attach(batch, take_columns(&mut new), out)
    }
}

fn take_columns(batch: &mut Batch) -> Vec<Column> {
    let mut full = std::mem::replace(batch, Batch::new(0, batch.fields()));
    let take = |column: &mut Column| std::mem::replace(column, Column::new(&DataType::Null));
    full.columns_mut().iter_mut().map(take).collect()
}
