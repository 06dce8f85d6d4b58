//! The column that `score_field` names.

use std::cell::RefCell;

use rtunnel_redis_output::Score;
use rtunnel_sdk::formats::plain;
use rtunnel_sdk::{DataType, Field, Result, Row, Table, fault};

/// A double holds every integer of this many digits.
const EXACT_DIGITS: usize = 15;

pub struct ScoreColumn {
    pub name: String,
    /// None if a batch of an open table lacks it.
    position: Option<usize>,
    /// A score is read from the cell's text, so that the float 0.1 gives 0.1 and not 0.100000001.
    text: RefCell<Vec<u8>>,
}

impl ScoreColumn {
    pub fn new(name: &str, fields: &[Field]) -> Self {
        let position = fields.iter().position(|field| field.name == name);
        Self { name: name.into(), position, text: RefCell::default() }
    }

    pub fn check_type(&self, table: &Table) -> Result<()> {
        use DataType::{BigInt, Decimal, Double, Float, Int, SmallInt, String, TinyInt};
        let position = table.require(&self.name).map_err(|fault| fault.context("`score_field`"))?;
        match &table.fields[position].data_type {
            TinyInt | SmallInt | Int | BigInt | Float | Double | Decimal { .. } | String => Ok(()),
            other => Err(fault!(
                "`score_field` needs a column of numbers or strings, but `{}` is of type {other}; convert it with a Sql transform",
                self.name
            )),
        }
    }

    /// None for a null.
    fn with_text<T>(&self, row: Row, read: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let column = &row.batch().columns()[self.position?];
        let mut text = self.text.borrow_mut();
        text.clear();
        plain::write(column, row.index(), &mut text);
        (!column.is_null(row.index())).then(|| read(&text))
    }

    pub fn read(&self, row: Row) -> Result<Score> {
        self.with_text(row, Score::parse)
            .unwrap_or_else(|| Err(fault!("the score is null")))
            .map_err(|fault| fault.context(format_args!("column `{}`", self.name)))
    }

    /// Whether the cell is an integer that becomes another one, as large IDs do.
    pub fn is_rounded(&self, row: Row) -> bool {
        let is_rounded = |text: &[u8]| {
            let long = Some(text).filter(|text| text.len() > EXACT_DIGITS)?;
            let integer: i128 = str::from_utf8(long).ok()?.parse().ok()?;
            Some(integer as f64 as i128 != integer)
        };
        self.with_text(row, is_rounded).flatten() == Some(true)
    }
}
