//! MySQL and MariaDB, through `mysql_async`.
//!
//! Queries are always prepared: that allows only one statement, and gives floats with all their
//! bits, where the text protocol rounds them.

mod relay;

use async_trait::async_trait;
use mysql_async::consts::{ColumnFlags, ColumnType};
use mysql_async::prelude::Queryable;
use mysql_async::{Column, Conn, DriverError, Error, IoError, OptsBuilder, Params, Value};
use rtunnel_contract::sql::{ResultColumn, Snapshot};

use super::driver::{Driver, Pages};
use super::{Endpoint, Parameter, Refusal, Trouble, Values};

pub const BINARY_CHARSET: u16 = 63;

/// The server hangs up on a client that does not read for `net_write_timeout`, and a slow sink
/// keeps ours from reading.
const SETTINGS: &str = "SET NAMES utf8mb4; SET SESSION net_write_timeout = 86400";

/// The session's mode covers the statements that end a transaction before they run.
const BEGIN_READ_ONLY: &str = "SET character_set_client = utf8mb4, character_set_results = utf8mb4; \
    SET SESSION TRANSACTION READ ONLY; START TRANSACTION READ ONLY";

/// At a lower level of isolation, each query would see a state of its own.
const BEGIN_SNAPSHOT: &str = "SET character_set_client = utf8mb4, character_set_results = utf8mb4; \
    SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; \
    START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY";

pub struct MySql {
    connection: Conn,
    /// Each query gets a read-only transaction of its own.
    encloses_queries: bool,
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        // Too many connections, shutting down, and three ways of being disconnected.
        const PASSING: [u16; 5] = [1040, 1053, 1152, 1927, 4031];
        match error {
            Error::Server(said) if PASSING.contains(&said.code) => Self::Lost(said.message),
            Error::Server(said) => {
                Self::Refused(Refusal { run: 0, state: said.state, message: said.message })
            }
            Error::Io(IoError::Io(error)) => error.into(),
            Error::Driver(error @ DriverError::ConnectionClosed) => Self::Lost(error.to_string()),
            other => Self::Unusable(other.to_string()),
        }
    }
}

/// Without `max_packet_bytes`, the server's own limit holds.
pub async fn session(
    endpoint: &Endpoint,
    max_packet_bytes: Option<usize>,
) -> Result<Conn, Trouble> {
    let options = OptsBuilder::default()
        .ip_or_hostname(&endpoint.address.host)
        .tcp_port(endpoint.address.port)
        // It would otherwise move to whichever local socket the server names.
        .prefer_socket(false)
        .tcp_keepalive(Some(relay::KEEPALIVE))
        .max_allowed_packet(max_packet_bytes)
        .user(endpoint.login.user.as_ref())
        .pass(endpoint.login.password.as_ref())
        .db_name(Some(&endpoint.database).filter(|name| !name.is_empty()))
        .connect_attribute("program_name", &endpoint.application_name);
    let mut connection = match relay::connect(endpoint, options.clone()).await? {
        Some(relayed) => relayed,
        None => Conn::new(options).await?,
    };
    connection.query_drop(SETTINGS).await?;
    Ok(connection)
}

impl MySql {
    /// Gives the server's version too.
    pub async fn connect(endpoint: &Endpoint, writes: bool) -> Result<(Self, String), Trouble> {
        let mut connection = session(endpoint, None).await?;
        let version = connection.query_first("SELECT VERSION()").await?.unwrap_or_default();
        Ok((Self { connection, encloses_queries: !writes }, version))
    }
}

#[async_trait]
impl Driver for MySql {
    async fn describe(&mut self, query: &str) -> Result<Vec<ResultColumn>, Trouble> {
        Ok(self.connection.prep(query.as_bytes()).await?.columns().iter().map(column).collect())
    }

    /// The server sends the whole result as fast as it is read, so there is no fetch size.
    async fn query(
        &mut self,
        query: &str,
        parameters: &[Parameter<'_>],
        _fetch_size: u32,
        pages: &mut Pages,
    ) -> Result<(), Trouble> {
        if self.encloses_queries {
            self.connection.query_drop(BEGIN_READ_ONLY).await?;
        }
        let mut result = self.connection.exec_iter(query, bound(parameters)).await?;
        while let Some(row) = result.next().await? {
            for (index, column) in row.columns_ref().iter().enumerate() {
                push_cell(row.as_ref(index).unwrap_or(&Value::NULL), column, &mut pages.page);
            }
            pages.end_row().await?;
        }
        result.drop_result().await?;
        if self.encloses_queries {
            self.connection.query_drop("ROLLBACK").await?;
        }
        Ok(())
    }

    async fn execute(&mut self, text: &str, runs: &[&[Parameter<'_>]]) -> Result<u64, Trouble> {
        if let [[]] = runs {
            self.connection.query_drop(text).await?;
            return Ok(self.connection.affected_rows());
        }
        let statement = self.connection.prep(text).await?;
        let mut affected = 0;
        for (run, parameters) in (0..).zip(runs) {
            let done = self.connection.exec_drop(&statement, bound(parameters)).await;
            done.map_err(|error| Trouble::from(error).in_run(run))?;
            affected += self.connection.affected_rows();
        }
        Ok(affected)
    }

    /// The new value may be an expression that calls a function, hence the transaction.
    async fn set_session_option(&mut self, statement: &str) -> Result<(), Trouble> {
        self.connection.query_drop(BEGIN_READ_ONLY).await?;
        let outcome = self.connection.exec_drop(statement, bound(&[])).await;
        self.connection.query_drop("ROLLBACK").await?;
        Ok(outcome?)
    }

    async fn begin_snapshot(&mut self, snapshot: &Snapshot) -> Result<Option<String>, Trouble> {
        if *snapshot != Snapshot::Own {
            return Err(Trouble::Unusable("its connections cannot share a snapshot".into()));
        }
        self.connection.query_drop(BEGIN_SNAPSHOT).await?;
        self.encloses_queries = false;
        Ok(None)
    }
}

fn bound(parameters: &[Parameter]) -> Params {
    let value = |parameter: &Parameter| match *parameter {
        Parameter::Null => Value::NULL,
        Parameter::Text(bytes) | Parameter::Bytes(bytes) => Value::Bytes(bytes.into()),
        Parameter::Integer(integer) => (integer.try_into().map(Value::Int))
            .or(integer.try_into().map(Value::UInt))
            .unwrap_or_else(|_| integer.to_string().into()),
    };
    parameters.iter().map(value).collect::<Vec<_>>().into()
}

pub fn push_cell(value: &Value, column: &Column, page: &mut Values) {
    let fraction = |micros: u32| match usize::from(column.decimals()) {
        0 if micros == 0 => String::new(),
        digits @ 1..=6 => format!(".{micros:06}")[..=digits].into(),
        _ => format!(".{micros:06}"),
    };
    let text = match *value {
        Value::NULL => return page.push(Parameter::Null),
        Value::Bytes(ref bytes) if column.character_set() == BINARY_CHARSET => {
            return page.push(Parameter::Bytes(bytes));
        }
        Value::Bytes(ref text) => return page.push(Parameter::Text(text)),
        Value::Int(integer) => return page.push(Parameter::Integer(integer.into())),
        Value::UInt(integer) => return page.push(Parameter::Integer(integer.into())),
        Value::Float(number) => format!("{number:?}"),
        Value::Double(number) => format!("{number:?}"),
        Value::Date(year, month, day, ..)
            if column.column_type() == ColumnType::MYSQL_TYPE_DATE =>
        {
            format!("{year:04}-{month:02}-{day:02}")
        }
        Value::Date(year, month, day, hour, minute, second, micros) => format!(
            "{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}{}",
            fraction(micros)
        ),
        Value::Time(negative, days, hour, minute, second, micros) => {
            let (sign, hours) = (if negative { "-" } else { "" }, days * 24 + u32::from(hour));
            format!("{sign}{hours:02}:{minute:02}:{second:02}{}", fraction(micros))
        }
    };
    page.push(Parameter::Text(text.as_bytes()));
}

fn column(described: &Column) -> ResultColumn {
    use ColumnType::*;
    let (flags, size) = (described.flags(), described.column_length());
    let (unsigned, decimals) = (flags.contains(ColumnFlags::UNSIGNED_FLAG), described.decimals());
    // Text is measured in bytes of the session's character set, four to a character.
    let string = |text: &'static str, binary: &'static str| match described.character_set() {
        BINARY_CHARSET => (binary, size),
        _ => (text, size / 4),
    };
    let (name, length) = match described.column_type() {
        _ if flags.contains(ColumnFlags::ENUM_FLAG) => ("enum", size / 4),
        _ if flags.contains(ColumnFlags::SET_FLAG) => ("set", size / 4),
        MYSQL_TYPE_TINY => ("tinyint", size),
        MYSQL_TYPE_SHORT => ("smallint", size),
        MYSQL_TYPE_INT24 => ("mediumint", size),
        MYSQL_TYPE_LONG => ("int", size),
        MYSQL_TYPE_LONGLONG => ("bigint", size),
        // The size counts the sign and the point.
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => {
            ("decimal", size.saturating_sub(u32::from(!unsigned) + u32::from(decimals > 0)))
        }
        MYSQL_TYPE_FLOAT => ("float", size),
        MYSQL_TYPE_DOUBLE => ("double", size),
        MYSQL_TYPE_BIT => ("bit", size),
        MYSQL_TYPE_YEAR => ("year", size),
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => ("date", size),
        MYSQL_TYPE_TIME | MYSQL_TYPE_TIME2 => ("time", size),
        MYSQL_TYPE_DATETIME | MYSQL_TYPE_DATETIME2 => ("datetime", size),
        MYSQL_TYPE_TIMESTAMP | MYSQL_TYPE_TIMESTAMP2 => ("timestamp", size),
        MYSQL_TYPE_JSON => ("json", size),
        MYSQL_TYPE_GEOMETRY => ("geometry", size),
        MYSQL_TYPE_VECTOR => ("vector", size),
        MYSQL_TYPE_NULL => ("null", size),
        MYSQL_TYPE_STRING => string("char", "binary"),
        MYSQL_TYPE_VARCHAR | MYSQL_TYPE_VAR_STRING => string("varchar", "varbinary"),
        _ => string("text", "blob"),
    };
    let mut column = ResultColumn::default();
    (column.name, column.type_name) = (described.name_str().into(), name.into());
    (column.length, column.unsigned) = (Some(length), unsigned);
    // For other types, 31 and above stand for no fixed number of digits.
    column.scale = (name == "decimal" || decimals < 31).then_some(decimals.into());
    column.origin =
        (!described.org_table_ref().is_empty()).then(|| described.org_name_str().into());
    column
}
