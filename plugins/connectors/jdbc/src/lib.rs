//! The `Jdbc` source and sink and the CDC sources, for PostgreSQL, MySQL and MariaDB.
//!
//! | Module | Holds |
//! |---|---|
//! | `source` | Finds the tables, and turns the server's text into columns. `rtunnel-sql-input` cuts and streams the queries. |
//! | `sink` | Prepares the tables, turns cells into parameters, and writes them in transactions |
//! | `cdc` | Reads tables as the source does, and then their changes |
//! | `common` | The options that both have |
//! | `catalog` | What the server knows about a table |
//! | `hints` | What a source tells a sink about a column, beyond its type |
//! | `tokens` | The words of a job's own SQL |
//! | `array` | PostgreSQL's spelling of arrays |

mod array;
mod catalog;
mod cdc;
mod common;
mod hints;
mod sink;
mod source;
mod tokens;

use rtunnel_sdk::{Result, export_plugins, fault, report};

export_plugins!(source source::JdbcSource, sink sink::JdbcSink, source cdc::MySqlCdc, source cdc::PostgresCdc);

/// Warns of each option that is marked as written.
fn warn_of_unused(options: &[(&str, bool)], reason: &str) -> Result<()> {
    let mut written = options.iter().filter(|(_, is_written)| *is_written);
    written
        .try_for_each(|(name, _)| report::warn(fault!("`{name}` has no effect {reason}").at(name)))
}
