//! The changes to the database tables that a block names, for a source that declares
//! [`Capability::Sql`](crate::Capability::Sql) and the [`options`].

pub use rtunnel_contract::change_log::{
    Capture, CapturedColumn, CapturedTable, Changelog, UniqueKey, options,
};

use crate::glue::bindings::rtunnel::plugin::change_log as wit;
use crate::glue::types;
use crate::sql::Values;
use crate::{Result, RowKind};

/// The block's tables, or else all that the database lacks for logging them. With the result of an
/// `earlier` call, it gives just those tables and columns.
pub fn survey(earlier: Option<&[CapturedTable]>) -> Result<Vec<CapturedTable>> {
    let earlier = earlier.map(serde_json::to_string).transpose()?;
    Ok(serde_json::from_str(&wit::survey(earlier.as_deref()).map_err(types::Fault::into_fault)?)?)
}

/// Rows of one table, in the order of their commits. An update's two rows are never parted.
pub struct Changes {
    /// A position in the log's tables.
    pub table: usize,
    pub kinds: Vec<RowKind>,
    /// Spelt as a query's are, in a session whose MySQL time zone is UTC.
    pub cells: Values,
}

pub struct Log(wit::Log);

impl Log {
    /// Without a position it fixes one by `startup.mode`, such that a query sees all before it. In a
    /// job that stores checkpoints it then does no more: store that position, and open another log there.
    pub fn open(tables: &[CapturedTable], position: Option<&str>) -> Result<Self> {
        let log = wit::Log::open(&serde_json::to_string(tables)?, position);
        log.map(Self).map_err(types::Fault::into_fault)
    }

    /// Where the log goes on behind all that [`read`](Self::read) has given. Until the log has
    /// opened, this waits a short while and gives none.
    pub fn position(&self) -> Result<Option<String>> {
        self.0.position().map_err(types::Fault::into_fault)
    }

    /// Waits a short while, and gives the changes that have come, which may be none yet.
    /// Gives `None` where `stop.mode` ends the log.
    pub fn read(&self) -> Result<Option<Changes>> {
        Ok(self.0.read().map_err(types::Fault::into_fault)?.map(|changes| Changes {
            table: changes.table as usize,
            kinds: changes.kinds.iter().map(|&code| RowKind::ALL[usize::from(code)]).collect(),
            cells: Values(changes.cells),
        }))
    }

    /// A complete checkpoint holds this position, so the server may drop what is before it.
    pub fn acknowledge(&self, position: &str) -> Result<()> {
        self.0.acknowledge(position).map_err(types::Fault::into_fault)
    }
}
