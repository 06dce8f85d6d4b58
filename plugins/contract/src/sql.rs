//! The JSON of the `sql` capability.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Dialect {
    #[default]
    PostgreSql,
    /// MariaDB too.
    MySql,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Facts {
    pub dialect: Dialect,
    /// As the server gives it, such as `10.11.6-MariaDB`.
    pub version: String,
    /// For messages.
    pub address: String,
    /// The one that the URL names; empty if it names none.
    pub database: String,
}

/// A column of a query's result, as the server describes it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ResultColumn {
    pub name: String,
    /// The server's name for the type, in lower case; for an array, that of its elements.
    ///
    /// PostgreSQL's are those of `pg_type` (`int4`, `timestamptz`), with a domain's base type and
    /// `enum` for any enumeration. MySQL's are `tinyint`, `smallint`, `mediumint`, `int`, `bigint`,
    /// `decimal`, `float`, `double`, `bit`, `year`, `date`, `time`, `datetime`, `timestamp`,
    /// `char`, `varchar`, `text`, `binary`, `varbinary`, `blob`, `enum`, `set`, `json`,
    /// `geometry`, `vector` and `null`.
    #[serde(rename = "type")]
    pub type_name: String,
    pub array: bool,
    /// As declared, where that is known: characters, bytes, bits, a decimal's digits, or the
    /// display width of MySQL's integers.
    pub length: Option<u32>,
    /// Digits after the point, of a decimal or of seconds.
    pub scale: Option<i32>,
    pub unsigned: bool,
}
