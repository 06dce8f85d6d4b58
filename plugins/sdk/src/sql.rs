//! The database that the block's JDBC `url` names, for plugins that declare
//! [`Capability::Sql`](crate::Capability::Sql). Only a sink may write.
//!
//! Statements are in the server's own dialect, with `$1` or `?` for parameters.

pub use rtunnel_contract::sql::{Dialect, Facts, ResultColumn, Snapshot};

use crate::glue::bindings::rtunnel::plugin::sql as wit;
pub use crate::glue::bindings::rtunnel::plugin::sql::{Outcome, Refusal};
use crate::glue::types;
use crate::{Result, fault};

/// Parameters, or the cells of some rows, one row after another.
#[derive(Debug, Clone)]
pub struct Values(pub(crate) wit::Values);

impl Default for Values {
    fn default() -> Self {
        Self(wit::Values { kinds: Vec::new(), offsets: vec![0], data: Vec::new() })
    }
}

impl Values {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.kinds.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.kinds.is_empty()
    }

    pub fn byte_size(&self) -> usize {
        self.0.data.len()
    }

    /// None for a null. PostgreSQL gives every type as its text, and `bytea` as `\x` and hex
    /// digits. MySQL gives numbers and times as text, and binary types and `bit` as they are.
    #[inline]
    pub fn get(&self, index: usize) -> Option<&[u8]> {
        let range = self.0.offsets[index] as usize..self.0.offsets[index + 1] as usize;
        (self.0.kinds[index] != 0).then(|| &self.0.data[range])
    }

    pub fn push_null(&mut self) {
        self.push(0, |_| {});
    }

    /// Text that the server reads as whatever type it expects there.
    pub fn push_text(&mut self, text: &str) {
        self.push_text_with(|out| out.extend_from_slice(text.as_bytes()));
    }

    /// The text that `write` appends to the buffer, which saves a copy.
    #[inline]
    pub fn push_text_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.push(1, write);
    }

    /// For a binary column.
    pub fn push_bytes(&mut self, bytes: &[u8]) {
        self.push(2, |out| out.extend_from_slice(bytes));
    }

    /// MySQL may compare text with a number as doubles, so integers have a kind of their own.
    /// It must fit 64 bits, signed or not.
    pub fn push_integer(&mut self, integer: i128) {
        self.push(3, |out| match i64::try_from(integer) {
            Ok(integer) => crate::formats::number::write_integer(integer, out),
            Err(_) => out.extend_from_slice(integer.to_string().as_bytes()),
        });
    }

    #[inline]
    fn push(&mut self, kind: u8, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.0.data);
        self.0.kinds.push(kind);
        self.0.offsets.push(self.0.data.len() as u32);
    }

    pub fn clear(&mut self) {
        self.0.kinds.clear();
        self.0.offsets.truncate(1);
        self.0.data.clear();
    }
}

pub struct Connection {
    handle: wit::Connection,
    facts: Facts,
}

impl Connection {
    /// The block's own connection. After a transient fault, open another.
    pub fn open() -> Result<Self> {
        Self::open_named("")
    }

    /// An entry of the block's `connections`.
    pub fn open_named(name: &str) -> Result<Self> {
        let handle = wit::Connection::open(name).map_err(types::Fault::into_fault)?;
        Ok(Self { facts: serde_json::from_str(&handle.facts())?, handle })
    }

    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// Lets all further queries see one state of the database. It is for stages that are no sink,
    /// and must come after any `SET`.
    pub fn begin_snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        if let Outcome::Refused(refusal) =
            self.execute(&snapshot.statement(), &Values::default(), 1)?
        {
            return Err(fault!("{} answered: {}", self.facts.address, refusal.message));
        }
        self.facts = serde_json::from_str(&self.handle.facts())?;
        Ok(())
    }

    /// The columns that a query would give. Nothing is run.
    pub fn describe(&self, query: &str) -> Result<Vec<ResultColumn>> {
        Ok(serde_json::from_str(&self.handle.describe(query).map_err(types::Fault::into_fault)?)?)
    }

    /// Starts a query. Until [`fetch`](Self::fetch) has given none, the connection can do nothing
    /// else. `fetch_size` is the rows in a round trip, or 0 to let the host choose.
    pub fn query(
        &self,
        query: &str,
        parameters: &Values,
        fetch_size: u32,
    ) -> Result<Vec<ResultColumn>> {
        let columns = self.handle.query(query, &parameters.0, fetch_size);
        Ok(serde_json::from_str(&columns.map_err(types::Fault::into_fault)?)?)
    }

    /// Waits a short while, and gives the rows that have come, which may be none yet.
    /// Gives `None` at the end of the result.
    pub fn fetch(&self) -> Result<Option<Values>> {
        Ok(self.handle.fetch().map_err(types::Fault::into_fault)?.map(Values))
    }

    /// Runs a statement `runs` times, each with an equal share of the parameters, until the first
    /// refusal. Several runs belong in a transaction, since those behind a refused one may have
    /// been sent. A stage that is no sink may only `SET` options of its session.
    pub fn execute(&self, statement: &str, parameters: &Values, runs: u32) -> Result<Outcome> {
        self.handle.execute(statement, &parameters.0, runs).map_err(types::Fault::into_fault)
    }
}
