//! The data that rtunnel and its plugins exchange, shared by the host and the SDK.
//!
//! - JSON documents: a component's [`Description`], a stage's [`Context`] and its [`Plan`].
//! - The losses that a job accepts: [`Tolerances`].
//! - Tables: [`Table`], [`Field`] and [`DataType`].
//! - Rows: a [`Batch`] of [`Column`]s, seen cell by cell as [`Value`]s.
//! - [`change_log`]: what the host and a source that reads a database's log tell each other.
//! - [`follow`]: what the host and a source that follows Redis tell each other.
//! - [`limits`]: sizes on which both sides must agree.
//! - [`sql`]: what the `sql` capability says of a server and its columns.
//! - `short`: quick copies and comparisons for the bundled plugins' hot loops.
//! - [`wire`]: batches as flat buffers, and the checks that the host makes on them.

mod batch;
pub mod change_log;
mod column;
mod context;
mod data_type;
mod description;
mod fault;
pub mod follow;
pub mod limits;
#[doc(hidden)]
pub mod short;
pub mod sql;
mod table;
mod time;
mod tolerance;
mod value;
pub mod wire;

pub use batch::{Batch, Row, RowKind};
pub use column::Column;
pub use context::{Context, JobInfo, Mode, Plan};
pub use data_type::DataType;
pub use description::{Capability, Description, OptionSpec, OptionType, PluginSpec, Role};
pub use fault::{Fault, Result};
pub use table::{ConstraintColumn, ConstraintKey, Field, PrimaryKey, Table, TablePath};
pub use time::{Date, Time, Timestamp, TimestampTz};
pub use tolerance::{Tolerance, Tolerances};
pub use value::Value;
