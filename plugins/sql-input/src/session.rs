use rtunnel_sdk::formats::quote;
use rtunnel_sdk::sql::{Connection, Dialect, Outcome, Values};
use rtunnel_sdk::{Result, fault, report, system};

use crate::Parameters;

/// How to connect.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Session {
    /// An entry of the block's `connections`, or empty for the block's own `url`.
    pub connection: String,
    pub parameters: Parameters,
    /// The job's own statements, run last. A source may only `SET`.
    pub statements: Vec<String>,
}

impl Session {
    /// For the block's own `url`.
    pub fn new(parameters: Parameters) -> Self {
        Self { connection: String::new(), parameters, statements: Vec::new() }
    }

    pub fn open(&self) -> Result<Connection> {
        let connection = Connection::open_named(&self.connection)?;
        if connection.facts().dialect == Dialect::MySql {
            // A server's own limit would cut results short without a word.
            execute(&connection, "SET sql_select_limit = 18446744073709551615")?;
        }
        if let Some(zone) = &self.parameters.time_zone {
            set_time_zone(&connection, zone)?;
        }
        if let Some(variables) = &self.parameters.session_variables {
            execute(&connection, &format!("SET {variables}"))
                .map_err(|fault| fault.context("the JDBC parameter `sessionVariables`"))?;
        }
        for statement in &self.statements {
            execute(&connection, statement).map_err(|fault| fault.context(quote(statement)))?;
        }
        Ok(connection)
    }
}

/// Runs a statement without parameters. A refusal is a fault.
pub fn execute(connection: &Connection, statement: &str) -> Result<u64> {
    match connection.execute(statement, &Values::default(), 1)? {
        Outcome::Done(rows) => Ok(rows),
        Outcome::Refused(refusal) => {
            Err(fault!("{} answered: {}", connection.facts().address, refusal.message))
        }
    }
}

/// All the rows of a small result, as text.
pub fn select(
    connection: &Connection,
    query: &str,
    parameters: &[&str],
) -> Result<Vec<Vec<Option<String>>>> {
    let mut values = Values::default();
    parameters.iter().for_each(|parameter| values.push_text(parameter));
    let width = connection.query(query, &values, 0)?.len().max(1);
    let mut cells = Vec::new();
    while let Some(values) = connection.fetch()? {
        let text = |index| values.get(index).map(|cell| String::from_utf8_lossy(cell).into_owned());
        cells.extend((0..values.len()).map(text));
    }
    Ok(cells.chunks(width).map(<[_]>::to_vec).collect())
}

fn set_time_zone(connection: &Connection, zone: &str) -> Result<()> {
    let set = |zone: &str| -> Result<bool> {
        let statement = format!("SET time_zone = '{zone}'");
        Ok(matches!(connection.execute(&statement, &Values::default(), 1)?, Outcome::Done(_)))
    };
    let is_name = zone.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/_+-".contains(&byte));
    let is_set = connection.facts().dialect == Dialect::MySql
        && match written_offset(zone) {
            Some(offset) => set(&offset_text(offset))?,
            None if is_name && set(zone)? => true,
            // Many servers have no tables of zones.
            None => steady_offset(zone).map_or(Ok(false), |offset| set(&offset_text(offset)))?,
        };
    if is_set {
        return Ok(());
    }
    report::warn(
        fault!(
            "the JDBC parameter `serverTimezone` or `connectionTimeZone` has no effect: the server \
             is no MySQL that knows {}, so it keeps its own zone; write an offset such as GMT-5, \
             or load the server's time zone tables",
            quote(zone)
        )
        .at("url"),
    )
}

/// The seconds east of UTC that `UTC`, `GMT+8` or `-03:30` stands for.
fn written_offset(zone: &str) -> Option<i32> {
    let offset = zone.strip_prefix("GMT").or(zone.strip_prefix("UTC")).unwrap_or(zone);
    if offset.is_empty() {
        return Some(0);
    }
    // A `+` in a URL may have been decoded as a space.
    let digits = offset.strip_prefix(['+', ' ', '-'])?;
    let (hours, minutes) = digits.split_once(':').unwrap_or((digits, "0"));
    let minutes =
        i32::from(hours.parse::<u8>().ok()?) * 60 + i32::from(minutes.parse::<u8>().ok()?);
    Some(if offset.starts_with('-') { -minutes * 60 } else { minutes * 60 })
}

/// The offset of a zone that has had no other in the last 25 years.
fn steady_offset(zone: &str) -> Option<i32> {
    const QUARTER: i64 = 91 * 86_400;
    let now = system::now().seconds();
    let offset = |quarters: i64| system::utc_offset(Some(zone), now - quarters * QUARTER).ok();
    offset(0).filter(|&present| (1..=100).all(|quarters| offset(quarters) == Some(present)))
}

fn offset_text(seconds: i32) -> String {
    let (sign, minutes) = (if seconds < 0 { '-' } else { '+' }, seconds.abs() / 60);
    format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_are_read_as_java_writes_them() {
        let read = |zone| written_offset(zone).map(offset_text);
        for (zone, offset) in [("UTC", "+00:00"), ("GMT+8", "+08:00"), ("-03:30", "-03:30")] {
            assert_eq!(read(zone).as_deref(), Some(offset));
        }
        assert_eq!(read("Asia/Shanghai"), None);
    }
}
