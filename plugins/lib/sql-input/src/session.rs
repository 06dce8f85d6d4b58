use std::collections::BTreeMap;

use rtunnel_sdk::formats::quote;
use rtunnel_sdk::sql::{Connection, Dialect, Outcome, Values};
use rtunnel_sdk::{Fault, Result, fault, report};

use crate::{Parameters, zone};

/// How to connect.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Session {
    /// An entry of the block's `connections`, or empty for the block's own `url`.
    pub connection: String,
    /// JDBC parameters that hold where the URL does not give them.
    pub defaults: &'static [(&'static str, &'static str)],
    /// MySQL's, in place of the URL's `serverTimezone`.
    pub time_zone: Option<String>,
    /// The job's own statements, run last. A source may only `SET`.
    pub statements: Vec<String>,
}

impl Session {
    /// Checks the `properties` that the host made of the URLs, and warns of those that have no
    /// effect, without their values, which may be secret.
    pub fn check(&self, properties: &BTreeMap<String, String>) -> Result<()> {
        let parameters = Parameters::read(properties).map_err(|fault| self.blame(fault))?;
        parameters.unused.iter().try_for_each(|name| {
            report::warn(self.blame(fault!("the JDBC parameter `{name}` has no effect; remove it")))
        })
    }

    /// Those of the URL that this connection was made by, which may be one of several.
    pub fn parameters(&self, connection: &Connection) -> Result<Parameters> {
        let mut properties = connection.facts().parameters.clone();
        for &(name, value) in self.defaults {
            if !properties.keys().any(|written| written.eq_ignore_ascii_case(name)) {
                properties.insert(name.into(), value.into());
            }
        }
        let parameters = Parameters::read(&properties).map_err(|fault| self.blame(fault))?;
        Ok(Parameters { time_zone: self.time_zone.clone().or(parameters.time_zone), ..parameters })
    }

    pub fn open(&self) -> Result<Connection> {
        let connection = Connection::open_named(&self.connection)?;
        let parameters = self.parameters(&connection)?;
        if connection.facts().dialect == Dialect::MySql {
            // A server's own limit would cut results short without a word.
            execute(&connection, "SET sql_select_limit = 18446744073709551615")?;
        }
        if let Some(name) = &parameters.time_zone
            && !zone::set(&connection, name)?
        {
            report::warn(self.unknown_zone(name, "has no effect"))?;
        }
        if let Some(variables) = &parameters.session_variables {
            execute(&connection, &format!("SET {variables}"))
                .map_err(|fault| fault.context("the JDBC parameter `sessionVariables`"))?;
        }
        for statement in &self.statements {
            execute(&connection, statement).map_err(|fault| fault.context(quote(statement)))?;
        }
        Ok(connection)
    }

    /// Call it before reading or writing a `timestamp` column of MySQL. Its values would be in the
    /// wrong zone if the server did not take the URL's.
    pub fn require_zone(&self, connection: &Connection, column: &str) -> Result<()> {
        match self.parameters(connection)?.time_zone {
            Some(name) if !zone::was_set(connection)? => {
                Err(self
                    .unknown_zone(&name, &format!("cannot be obeyed for the column `{column}`")))
            }
            _ => Ok(()),
        }
    }

    fn unknown_zone(&self, name: &str, consequence: &str) -> Fault {
        let why = format!(
            "{consequence}: the server is no MySQL that knows {}; remove it, write an offset such \
             as GMT-5, or load the server's time zone tables",
            quote(name)
        );
        match self.time_zone {
            Some(_) => fault!("`server-time-zone` {why}").at("server-time-zone"),
            None => self
                .blame(fault!("the JDBC parameter `serverTimezone` or `connectionTimeZone` {why}")),
        }
    }

    /// Points at the URL, wherever the job's dialect writes it.
    fn blame(&self, fault: Fault) -> Fault {
        match self.connection.as_str() {
            "" => fault.at("url"),
            name => fault.at("url").at(name).at("connections"),
        }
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
