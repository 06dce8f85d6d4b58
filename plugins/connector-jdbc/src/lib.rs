//! The `Jdbc` source and sink, for PostgreSQL, MySQL and MariaDB.
//!
//! | Module | Holds |
//! |---|---|
//! | `source` | Finds the tables, and turns the server's text into columns. `rtunnel-sql-input` cuts and streams the queries. |
//! | `sink` | Prepares the tables, turns cells into parameters, and writes them in transactions |
//! | `catalog` | Tables' names and unique keys |
//! | `array` | PostgreSQL's spelling of arrays |

mod array;
mod catalog;
mod sink;
mod source;

use rtunnel_sdk::{OptionSpec, Result, export_plugins, fault, report};
use rtunnel_sql_input::Parameters;

export_plugins!(source source::JdbcSource, sink sink::JdbcSink);

/// The host takes the other options that are about connecting.
fn connection_options() -> [OptionSpec; 2] {
    let help = "The Java class of the JDBC driver. None is needed: `url` selects the database.";
    [OptionSpec::string("driver", help), Parameters::option()]
}

/// Warns of each option that is marked as written.
fn warn_of_unused(options: &[(&str, bool)], reason: &str) -> Result<()> {
    let mut written = options.iter().filter(|(_, is_written)| *is_written);
    written
        .try_for_each(|(name, _)| report::warn(fault!("`{name}` has no effect {reason}").at(name)))
}
