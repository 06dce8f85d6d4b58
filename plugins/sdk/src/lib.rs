//! Write rtunnel sources, transforms and sinks.
//!
//! Implement [`Plugin`] and one role for a type, and list it in [`export_plugins!`].
//!
//! | Role | The short way | In full |
//! |---|---|---|
//! | source | [`SimpleSource`] | [`Source`], [`Enumerator`], [`Reader`] |
//! | transform | [`RowTransform`] | [`Transform`] |
//! | sink | [`Sink`], with its defaults | [`Sink`] |
//!
//! - Rows are a [`Batch`] of [`Column`]s; [`formats`] reads and writes them as JSON and text,
//!   and [`schema`] reads a job's `schema` block.
//! - [`report`] and [`system`] are always there. [`console`], [`files`], [`http`], [`redis`],
//!   [`sql`] and [`tcp`] need their [`Capability`]. [`change_log`] comes with `sql`.
//! - [`packing`] helps to store splits, states and commits, and a [`ledger`] holds more than fits those.
//! - [`testing`] runs a plugin natively, in an ordinary unit test.
//!
//! What this reference shows is kept in every later release. Hidden items serve the bundled plugins,
//! and may change. The enums that mirror the WIT can be matched in full, since it is frozen too.

pub mod change_log;
pub mod changes;
pub mod console;
pub mod files;
#[doc(hidden)]
pub mod glue;
pub mod http;
pub mod ledger;
pub mod packing;
mod plugin;
pub mod redis;
pub mod report;
pub mod schema;
mod sink;
mod source;
pub mod sql;
pub mod system;
pub mod tcp;
pub mod testing;
mod transform;

pub use plugin::Plugin;
#[doc(hidden)]
pub use rtunnel_contract::short;
pub use rtunnel_contract::{
    Batch, Capability, Column, ConstraintColumn, ConstraintKey, Context, DataType, Date, Fault,
    Field, JobInfo, Mode, OptionSpec, OptionType, Plan, PluginSpec, PrimaryKey, Result, Role, Row,
    RowKind, Table, TablePath, Time, Timestamp, TimestampTz, Tolerance, Tolerances, Value, fault,
    limits,
};
pub use rtunnel_formats as formats;
pub use serde_json::value::RawValue;
pub use sink::{Prepared, Sink};
pub use source::{Assignment, Enumerator, Reader, Reading, SimpleSource, Source, SplitList};
pub use transform::{Output, Record, RowTransform, Transform};
