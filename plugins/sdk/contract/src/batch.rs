use std::sync::Arc;

use crate::{Column, DataType, Field, Result, Value, fault};

/// What a row does to its table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum RowKind {
    #[default]
    Insert,
    UpdateBefore,
    UpdateAfter,
    Delete,
}

impl RowKind {
    /// In the order of their codes on the wire.
    pub const ALL: [Self; 4] = [Self::Insert, Self::UpdateBefore, Self::UpdateAfter, Self::Delete];

    pub fn name(self) -> &'static str {
        ["INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE"][self as usize]
    }

    pub fn short_name(self) -> &'static str {
        ["+I", "-U", "+U", "-D"][self as usize]
    }

    /// Whether the row takes something away.
    pub fn is_removal(self) -> bool {
        matches!(self, Self::UpdateBefore | Self::Delete)
    }
}

/// Some rows of one table, held as columns.
#[derive(Debug, Clone)]
pub struct Batch {
    /// The table's position among the stage's inputs, or for a batch it sends, its outputs.
    pub table: usize,
    pub(crate) fields: Arc<[Field]>,
    pub(crate) columns: Vec<Column>,
    pub(crate) len: usize,
    /// Reaches only as far as the last row that is no insert.
    pub(crate) kinds: Vec<u8>,
    /// Reaches only as far as the last row that has an origin.
    pub(crate) origins: Column,
}

impl Batch {
    pub fn new(table: usize, fields: &Arc<[Field]>) -> Self {
        Self {
            table,
            fields: fields.clone(),
            columns: fields.iter().map(|field| Column::new(&field.data_type)).collect(),
            len: 0,
            kinds: Vec::new(),
            origins: Column::new(&DataType::Bytes),
        }
    }

    /// Takes the rows, and leaves an empty batch with room for as many again.
    pub fn drain(&mut self) -> Self {
        let empty = Self {
            table: self.table,
            fields: self.fields.clone(),
            columns: self.columns.iter().map(Column::empty_like).collect(),
            len: 0,
            kinds: Vec::new(),
            origins: self.origins.empty_like(),
        };
        std::mem::replace(self, empty)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether the batch has reached a good size to send on: 1,000 rows or a megabyte.
    pub fn is_full(&self) -> bool {
        self.len >= 1000 || self.byte_size() >= 1 << 20
    }

    /// The memory that the cells take.
    pub fn byte_size(&self) -> usize {
        self.columns.iter().map(Column::byte_size).sum()
    }

    pub fn fields(&self) -> &Arc<[Field]> {
        &self.fields
    }

    #[inline]
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// For filling a row cell by cell. [`close_row`](Self::close_row) completes it, and
    /// [`discard_row`](Self::discard_row) takes it back.
    #[inline]
    pub fn columns_mut(&mut self) -> &mut [Column] {
        &mut self.columns
    }

    /// Completes a row; a column that was given no cell gets null. An empty origin is none.
    #[inline]
    pub fn close_row(&mut self, kind: RowKind, origin: &[u8]) {
        for column in &mut self.columns {
            if column.len == self.len {
                column.push_null();
            }
        }
        if kind != RowKind::Insert {
            self.kinds.resize(self.len, 0);
            self.kinds.push(kind as u8);
        }
        if !origin.is_empty() {
            self.pad_origins();
            self.origins.push_bytes(origin);
        }
        self.len += 1;
    }

    pub(crate) fn pad_origins(&mut self) {
        (self.origins.len..self.len).for_each(|_| self.origins.push_bytes(&[]));
    }

    /// Takes back the cells of a row that was not closed.
    pub fn discard_row(&mut self) {
        self.columns.iter_mut().for_each(|column| column.truncate(self.len));
    }

    /// Adds a row with a value for each column. A failure changes nothing.
    pub fn push_row(&mut self, kind: RowKind, origin: &[u8], values: &[Value]) -> Result<()> {
        if values.len() != self.columns.len() {
            return Err(fault!(
                "a row of {} values for {} columns",
                values.len(),
                self.columns.len()
            ));
        }
        for (position, value) in values.iter().enumerate() {
            if let Err(fault) = self.columns[position].push(value) {
                self.discard_row();
                return Err(fault.context(format_args!("column `{}`", self.fields[position].name)));
            }
        }
        self.close_row(kind, origin);
        Ok(())
    }

    #[inline]
    pub fn row(&self, index: usize) -> Row<'_> {
        assert!(index < self.len, "no such row");
        Row { batch: self, index }
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        (0..self.len).map(|index| Row { batch: self, index })
    }

    /// The rows at these positions, in this order, with their kinds and origins.
    pub fn take(&self, indexes: &[usize]) -> Self {
        let mut taken = Self { columns: Vec::new(), ..Self::new(self.table, &self.fields) };
        for &index in indexes {
            let row = self.row(index);
            taken.close_row(row.kind(), row.origin());
        }
        taken.columns = self.columns.iter().map(|column| column.take(indexes)).collect();
        taken
    }

    /// The same rows, kinds and origins with other columns, which `reshape` makes of the old
    /// ones. No cell is copied. Fails if they do not fit `fields` and the number of rows.
    pub fn reshape(
        self,
        table: usize,
        fields: &Arc<[Field]>,
        reshape: impl FnOnce(Vec<Column>) -> Vec<Column>,
    ) -> Result<Self> {
        let columns = reshape(self.columns);
        let fits = |(column, field): (&Column, &Field)| {
            column.len == self.len && column.data_type == field.data_type
        };
        if columns.len() != fields.len() || !columns.iter().zip(fields.iter()).all(fits) {
            return Err(fault!(
                "the new columns do not fit the table's types or the batch's length"
            ));
        }
        Ok(Self { table, fields: fields.clone(), columns, ..self })
    }

    pub fn set_kind(&mut self, index: usize, kind: RowKind) {
        assert!(index < self.len, "the batch has no row {index}");
        if kind != RowKind::Insert || index < self.kinds.len() {
            self.kinds.resize(self.kinds.len().max(index + 1), 0);
            self.kinds[index] = kind as u8;
        }
    }

    /// Makes every row an insert.
    pub fn clear_kinds(&mut self) {
        self.kinds.clear();
    }
}

/// A view of one row of a batch.
#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    batch: &'a Batch,
    index: usize,
}

impl<'a> Row<'a> {
    #[inline]
    pub fn batch(self) -> &'a Batch {
        self.batch
    }

    #[inline]
    pub fn index(self) -> usize {
        self.index
    }

    #[inline]
    pub fn kind(self) -> RowKind {
        self.batch
            .kinds
            .get(self.index)
            .map_or(RowKind::Insert, |&code| RowKind::ALL[usize::from(code)])
    }

    /// Whether it is a removal with a write right behind it, as in an update. A sink can keep the
    /// row from being absent only if it gets both in one batch.
    #[inline]
    pub fn is_replaced(self) -> bool {
        let next = Self { index: self.index + 1, ..self };
        self.kind().is_removal() && next.index < self.batch.len && !next.kind().is_removal()
    }

    /// The key or line that the row came from; empty if unknown.
    #[inline]
    pub fn origin(self) -> &'a [u8] {
        let origins = &self.batch.origins;
        if self.index < origins.len { origins.bytes(self.index) } else { &[] }
    }

    pub fn value(self, position: usize) -> Value<'a> {
        self.batch.columns[position].get(self.index)
    }

    /// None if there is no such column.
    pub fn get(self, name: &str) -> Option<Value<'a>> {
        self.batch
            .fields
            .iter()
            .position(|field| field.name == name)
            .map(|position| self.value(position))
    }

    pub fn values(self) -> Vec<Value<'a>> {
        self.batch.columns.iter().map(|column| column.get(self.index)).collect()
    }
}
