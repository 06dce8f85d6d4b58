//! Row-wise SQL over batches of columns.
//!
//! [`Query::parse`] reads the text, [`Query::plan`] fits it to a table's columns, and
//! [`QueryPlan::run`] applies it to a batch. Faults of the first two point into the text.
//!
//! - `syntax`: from text to a small tree, by way of `sqlparser`.
//! - `plan`: resolves names and types, and picks a kernel for each operation.
//! - `eval`: runs the kernels over columns, and keeps track of the rows that fail.
//! - `operators` and `functions`: the kernels, with their type rules.
//! - `values`: what the kernels share, such as decimals, date patterns and time zones.

mod eval;
mod functions;
mod operators;
mod plan;
mod syntax;
mod values;

pub use eval::{Failure, Outcome};
pub use functions::reference_page;
pub use plan::QueryPlan;
pub use syntax::Query;
