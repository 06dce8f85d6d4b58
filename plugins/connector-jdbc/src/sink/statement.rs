use std::rc::Rc;

use rtunnel_sdk::sql::{Connection, Dialect, ResultColumn};
use rtunnel_sdk::{DataType, Result, Table};
use rtunnel_sql_input::{placeholder, select};

use super::fit::Target;

/// Both protocols count parameters in 16 bits.
const MAX_PARAMETERS: usize = 32_767;
const MAX_ROWS: usize = 250;

/// A parameter: the input column that fills it, and what it is written to.
#[derive(Clone)]
pub struct Slot {
    pub field: usize,
    pub target: Target,
    /// The target is an array of PostgreSQL, or may be one.
    pub takes_array: bool,
    /// What stands around its mark.
    wrapping: (String, String),
}

impl Slot {
    /// `column` is none where it is not known.
    pub fn new(
        dialect: Dialect,
        input: &Table,
        field: usize,
        column: Option<&ResultColumn>,
    ) -> Self {
        let target = column.map_or(Target::Unknown, |column| Target::of(dialect, column));
        let takes_array = column.map_or(dialect != Dialect::MySql, |column| column.array);
        let wrapping = match target {
            // MySQL reads this type in the session's zone.
            Target::Timestamp { is_local: true, .. }
                if input.fields[field].data_type == DataType::TimestampTz =>
            {
                ("CONVERT_TZ(".into(), ", '+00:00', @@time_zone)".into())
            }
            _ => Default::default(),
        };
        Self { field, target, takes_array, wrapping }
    }

    /// MySQL may compare a decimal with text as doubles, and so find its neighbours too.
    pub fn compared(mut self, dialect: Dialect) -> Self {
        if let (Dialect::MySql, Target::Decimal { scale, .. }) = (dialect, self.target) {
            self.wrapping = ("CAST(".into(), format!(" AS DECIMAL(65, {scale}))"));
        }
        self
    }
}

/// A statement whose middle is repeated for each row.
#[derive(Clone, Default)]
pub struct Statement {
    pub head: String,
    /// The text before, between and behind a row's slots.
    pub pieces: Vec<String>,
    pub slots: Vec<Slot>,
    /// What stands between rows. Without it, the statement takes only one.
    pub separator: Option<&'static str>,
    pub tail: String,
    /// The slots whose values may not repeat among the rows of one run.
    pub distinct: Vec<usize>,
    /// Running it again for the same row changes nothing.
    pub is_repeatable: bool,
}

impl Statement {
    /// The numbers of rows that it is spelt for, falling. They are few, so that each stays prepared.
    pub fn sizes(&self) -> [usize; 3] {
        let most = (MAX_PARAMETERS / self.slots.len().max(1)).clamp(1, MAX_ROWS);
        if self.separator.is_some() { [most, most.min(16), 1] } else { [1; 3] }
    }

    pub fn sql(&self, dialect: Dialect, rows: usize) -> String {
        let mut sql = self.head.clone();
        for row in 0..rows {
            sql += self.separator.filter(|_| row > 0).unwrap_or_default();
            for (position, piece) in self.pieces.iter().enumerate() {
                sql += piece;
                if let Some(Slot { wrapping: (before, after), .. }) = self.slots.get(position) {
                    sql.extend(
                        [
                            before,
                            &placeholder(dialect, row * self.slots.len() + position + 1),
                            after,
                        ]
                        .map(String::as_str),
                    );
                }
            }
        }
        sql + &self.tail
    }
}

/// How one input table's rows are written.
pub struct Route {
    /// For an insert, and for every kind of row if there are no `keyed` statements.
    pub insert: Rc<Statement>,
    pub keyed: Option<Keyed>,
    /// The statement is the job's own, which may mean anything by a removal.
    pub is_written: bool,
    /// Whether a rollback undoes what was written.
    pub has_transactions: bool,
}

pub struct Keyed {
    pub upsert: Rc<Statement>,
    pub delete: Rc<Statement>,
}

/// The described columns, or none for a MySQL user who may write them but not read them.
pub fn describe(
    connection: &Connection,
    columns: &str,
    table: &str,
) -> Result<Option<Vec<ResultColumn>>> {
    match connection.describe(&format!("SELECT {columns} FROM {table}")) {
        Err(fault) if fault.message.contains("command denied") => Ok(None),
        columns => columns.map(Some),
    }
}

pub fn has_transactions(connection: &Connection, table: &str) -> Result<bool> {
    const WITHOUT: [&str; 6] = ["MyISAM", "MRG_MyISAM", "Aria", "MEMORY", "CSV", "ARCHIVE"];
    if connection.facts().dialect != Dialect::MySql || describe(connection, "1", table)?.is_none() {
        return Ok(true);
    }
    let definition: String = select(connection, &format!("SHOW CREATE TABLE {table}"), &[])?
        .into_iter()
        .flatten()
        .flatten()
        .collect();
    Ok(!WITHOUT.iter().any(|engine| definition.contains(&format!("\n) ENGINE={engine}"))))
}
