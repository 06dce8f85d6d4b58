use std::fmt;

use rtunnel_contract::{Fault, Result};

/// A conversion that SeaTunnel allows although it loses something.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum LossKind {
    /// A value other than `true` or `false` was read as false.
    ReadAsFalse,
    /// A number lost its fraction in an integer column.
    FractionCut,
    /// A number was too large for its floating-point column and became infinite.
    Overflow,
    /// A number in a string column lost digits by way of a double.
    DigitsRounded,
    /// A date column was given a time of day too.
    TimeDropped,
    /// There were more pieces or array items than columns.
    SurplusPieces,
    /// An object had members, but none was named like a column.
    NoColumnFilled,
}

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loss {
    pub kind: LossKind,
    /// The top-level column concerned, if it is about one.
    pub column: Option<String>,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(column) = &self.column {
            write!(f, "column `{column}`: ")?;
        }
        f.write_str(match self.kind {
            LossKind::ReadAsFalse => {
                "a value other than true or false, such as 1, was read as false; declare the column int or string"
            }
            LossKind::FractionCut => "a number's fraction was cut off; declare the column double or decimal",
            LossKind::Overflow => "a number was too large and became infinity; declare the column double or decimal",
            LossKind::DigitsRounded => "a number lost digits on its way into a string; declare the column decimal",
            LossKind::TimeDropped => "a time of day was dropped; declare the column timestamp",
            LossKind::NoColumnFilled => "a JSON object gave only nulls, since no member is named like a column; check the schema, and its letter case",
            LossKind::SurplusPieces => {
                "surplus pieces were dropped, since a value had more than the schema has columns; check the schema and the delimiter"
            }
        })
    }
}

/// The losses since the list was last drained.
#[derive(Debug, Default)]
pub struct Losses(Vec<Loss>);

impl Losses {
    #[cold]
    #[doc(hidden)]
    pub fn note(&mut self, kind: LossKind) {
        let loss = Loss { kind, column: None };
        if self.0.last() != Some(&loss) {
            self.0.push(loss);
        }
    }

    /// Runs a conversion, and puts the column's name on its losses and on its fault.
    #[inline]
    pub fn in_column(
        &mut self,
        name: &str,
        convert: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut own = Self::default();
        let result = convert(&mut own);
        if result.is_ok() && own.0.is_empty() {
            Ok(())
        } else {
            self.adopt(name, own, result.err())
        }
    }

    #[cold]
    fn adopt(&mut self, name: &str, own: Self, fault: Option<Fault>) -> Result<()> {
        if let Some(fault) = fault {
            return Err(fault.context(format_args!("column `{name}`")));
        }
        self.0.extend(own.0.into_iter().map(|loss| Loss { column: Some(name.into()), ..loss }));
        Ok(())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Loss> {
        self.0.drain(..)
    }
}
