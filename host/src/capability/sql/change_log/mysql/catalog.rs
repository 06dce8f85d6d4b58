//! What MySQL and MariaDB say of themselves and their tables.

use std::collections::HashMap;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row, Value};
use rtunnel_contract::change_log::{CapturedColumn, CapturedTable, UniqueKey};

use super::statement::{Token, tokenize};
use crate::capability::sql::change_log::settings::Offset;
use crate::capability::sql::driver::within;
use crate::capability::sql::{Endpoint, Trouble, mysql};

const TABLES: &str = "SELECT table_schema, table_name FROM information_schema.tables
    WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')
    AND table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys') ORDER BY 1, 2";

const KIND: &str = "SELECT table_type, engine FROM information_schema.tables WHERE $table";

const COLUMNS: &str = "SELECT column_name, data_type, column_type, character_set_name, is_nullable,
    character_octet_length, numeric_precision, COALESCE(numeric_scale, datetime_precision)
    FROM information_schema.columns WHERE $table ORDER BY ordinal_position";

const KEYS: &str = "SELECT index_name, column_name FROM information_schema.statistics
    WHERE $table AND non_unique = 0 ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index";

pub fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// As SQL.
pub fn quoted(table: &CapturedTable) -> String {
    format!("{}.{}", quote_name(&table.namespace), quote_name(&table.name))
}

#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    /// Such as `int`.
    pub base_type: String,
    /// Such as `int unsigned`.
    pub full_type: String,
    /// None for numbers, times and binary types.
    pub charset: Option<String>,
    not_null: bool,
    pub max_bytes: u64,
    pub precision: u8,
    /// Digits behind the point, of a decimal or of seconds.
    pub scale: u8,
}

impl Column {
    /// Those of an ENUM or SET.
    pub fn labels(&self) -> Vec<String> {
        let text = |token| if let Token::Text(text) = token { Some(text) } else { None };
        tokenize(&self.full_type).into_iter().filter_map(text).collect()
    }
}

/// A foreign key that changes its table's rows.
pub struct Cascade {
    pub name: String,
    /// The database and name of the table whose changes set it off.
    pub parent: (String, String),
}

pub struct Definition {
    pub table: CapturedTable,
    pub columns: Vec<Column>,
    pub is_versioned: bool,
    pub engine: String,
    pub cascades: Vec<Cascade>,
    pub may_select: bool,
}

/// Where the log ends, and which databases it has.
pub struct LogStatus {
    pub end: Offset,
    pub only: String,
    pub ignored: String,
}

pub struct Catalog {
    endpoint: Endpoint,
    connection: Conn,
    variables: HashMap<String, String>,
}

async fn select(connection: &mut Conn, query: &str) -> Result<Vec<Vec<String>>, Trouble> {
    let text = |cell| {
        if let Value::Bytes(bytes) = cell {
            String::from_utf8_lossy(&bytes).into()
        } else {
            String::new()
        }
    };
    let rows: Vec<Row> = connection.query(query).await?;
    Ok(rows.into_iter().map(|row| row.unwrap().into_iter().map(text).collect()).collect())
}

/// Names are then quoted alike on every server, and a byte that is no character is a null.
async fn open(endpoint: &Endpoint) -> Result<Conn, Trouble> {
    let mut connection = mysql::session(endpoint, None).await?;
    let settings = "SET sql_mode = 'STRICT_ALL_TABLES', sql_quote_show_create = 1, autocommit = 1, \
                    sql_select_limit = 18446744073709551615";
    connection.query_drop(settings).await?;
    Ok(connection)
}

impl Catalog {
    pub async fn connect(endpoint: &Endpoint) -> Result<Self, Trouble> {
        let mut connection = open(endpoint).await?;
        let variables = select(&mut connection, "SHOW GLOBAL VARIABLES").await?;
        let variables =
            variables.into_iter().filter_map(|row| <[_; 2]>::try_from(row).ok().map(Into::into));
        Ok(Self { endpoint: endpoint.clone(), connection, variables: variables.collect() })
    }

    /// As it was when the connection was made. Empty if the server has none of that name.
    pub fn variable(&self, name: &str) -> &str {
        self.variables.get(name).map_or("", String::as_str)
    }

    pub fn is_mariadb(&self) -> bool {
        self.variable("version").contains("MariaDB")
    }

    /// In lower case, the database and name of all by which a statement can write to tables that it does not name.
    /// None unless the user can see all triggers.
    pub async fn indirect_writers(&mut self) -> Result<Option<Vec<Vec<String>>>, Trouble> {
        let rights = "SELECT 1 FROM information_schema.USER_PRIVILEGES WHERE PRIVILEGE_TYPE = 'TRIGGER' \
                      AND HEX(REPLACE(GRANTEE, '''', '')) = HEX(CURRENT_USER())";
        if self.select(rights).await?.is_empty() {
            return Ok(None);
        }
        let mut names = Vec::new();
        for query in [
            "SELECT LOWER(EVENT_OBJECT_SCHEMA), LOWER(EVENT_OBJECT_TABLE) FROM information_schema.TRIGGERS",
            "SELECT LOWER(TABLE_SCHEMA), LOWER(TABLE_NAME) FROM information_schema.TABLES WHERE TABLE_TYPE = 'VIEW'",
            "SELECT LOWER(ROUTINE_SCHEMA), LOWER(ROUTINE_NAME) FROM information_schema.ROUTINES",
        ] {
            names.extend(self.select(query).await?);
        }
        Ok(Some(names))
    }

    /// What tells it from the servers that replicate it.
    pub fn identity(&self) -> &str {
        self.variable(if self.is_mariadb() { "server_id" } else { "server_uuid" })
    }

    /// A null is empty. Something may have closed the connection while it was idle, which need not cost the log.
    pub async fn select(&mut self, query: &str) -> Result<Vec<Vec<String>>, Trouble> {
        match select(&mut self.connection, query).await {
            Err(Trouble::Lost(_)) => {
                self.connection =
                    within(self.endpoint.connect_timeout, open(&self.endpoint)).await?
            }
            answer => return answer,
        }
        select(&mut self.connection, query).await
    }

    /// None if the server refuses.
    pub async fn try_select(&mut self, query: &str) -> Result<Option<Vec<Vec<String>>>, Trouble> {
        match self.select(query).await {
            Err(Trouble::Refused(_)) => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// For a statement that rests on the session's lock or transaction.
    pub async fn select_in_session(&mut self, query: &str) -> Result<Vec<Vec<String>>, Trouble> {
        select(&mut self.connection, query).await
    }

    /// The first cell of the answer.
    pub async fn value(&mut self, query: &str) -> Result<String, Trouble> {
        Ok(self.select(query).await?.into_iter().flatten().next().unwrap_or_default())
    }

    pub async fn tables(&mut self) -> Result<Vec<CapturedTable>, Trouble> {
        Ok(self
            .select(TABLES)
            .await?
            .into_iter()
            .map(|row| CapturedTable::new(row[0].clone(), row[1].clone()))
            .collect())
    }

    /// None if the table is gone.
    pub async fn define(&mut self, name: &CapturedTable) -> Result<Option<Definition>, Trouble> {
        let (sql, mut table) =
            (quoted(name), CapturedTable::new(name.namespace.clone(), name.name.clone()));
        // This waits for an ALTER that is in the log already.
        let created = self
            .try_select(&format!("SHOW CREATE TABLE {sql}"))
            .await?
            .unwrap_or_default()
            .concat();
        let may_select = self.try_select(&format!("SELECT * FROM {sql} LIMIT 0")).await?.is_some();
        let literal = |text: &str| format!("'{}'", text.replace('\\', "\\\\").replace('\'', "''"));
        let condition = format!(
            "table_schema = {} AND table_name = {}",
            literal(&name.namespace),
            literal(&name.name)
        );
        let about = |query: &str| query.replace("$table", &condition);
        let Some(kind) = self.select(&about(KIND)).await?.pop() else { return Ok(None) };
        let columns: Vec<Column> =
            self.select(&about(COLUMNS)).await?.iter().map(|row| column(row)).collect();
        for Column { name, full_type, charset, not_null, .. } in &columns {
            let declared = charset
                .as_ref()
                .map_or(full_type.clone(), |charset| format!("{full_type} in {charset}"));
            table.columns.push(CapturedColumn::new(name.clone(), declared, *not_null));
        }
        for parts in self.select(&about(KEYS)).await?.chunk_by(|a, b| a[0] == b[0]) {
            let mut key = UniqueKey::new(
                parts[0][0].clone(),
                parts.iter().map(|part| part[1].clone()).collect(),
            );
            key.primary = key.name == "PRIMARY";
            // A part without a name is an expression.
            table.keys.extend(key.columns.iter().all(|name| !name.is_empty()).then_some(key));
        }
        let cascades = cascades(created.get(1).map_or("", String::as_str), &name.namespace);
        let (is_versioned, engine) = (kind[0] == "SYSTEM VERSIONED", kind[1].clone());
        Ok(Some(Definition { table, columns, is_versioned, engine, cascades, may_select }))
    }

    /// None if there is no log.
    pub async fn log_status(&mut self) -> Result<Option<LogStatus>, Trouble> {
        let rows = match self.select_in_session("SHOW BINARY LOG STATUS").await {
            // MariaDB, and MySQL before 8.2.
            Err(Trouble::Refused(said)) if said.message.contains("syntax") => {
                self.select_in_session("SHOW MASTER STATUS").await?
            }
            answer => answer?,
        };
        let Some([file, position, only, ignored, ..]) = rows.first().map(Vec::as_slice) else {
            return Ok(None);
        };
        let end = Offset { file: file.clone(), position: position.parse().unwrap_or_default() };
        Ok(Some(LogStatus { end, only: only.clone(), ignored: ignored.clone() }))
    }

    /// The end of each file, from the oldest.
    pub async fn log_files(&mut self) -> Result<Vec<Offset>, Trouble> {
        let end = |row: Vec<String>| Offset {
            file: row[0].clone(),
            position: row[1].parse().unwrap_or_default(),
        };
        Ok(self.select("SHOW BINARY LOGS").await?.into_iter().map(end).collect())
    }
}

fn column(row: &[String]) -> Column {
    Column {
        name: row[0].clone(),
        base_type: row[1].to_ascii_lowercase(),
        full_type: row[2].clone(),
        charset: Some(row[3].clone()).filter(|name| !name.is_empty()),
        not_null: row[4] == "NO",
        max_bytes: row[5].parse().unwrap_or(0),
        precision: row[6].parse().unwrap_or(0),
        scale: row[7].parse().unwrap_or(0),
    }
}

/// From the text of SHOW CREATE TABLE, since MariaDB's catalog hides foreign keys from a user who only reads.
fn cascades(created: &str, database: &str) -> Vec<Cascade> {
    let tokens = tokenize(created);
    let cascade = |constraint: &[Token]| {
        let acts =
            |words: &[Token]| words[0].is("ON") && (words[2].is("CASCADE") || words[2].is("SET"));
        constraint.windows(3).find(|words| acts(words))?;
        let parent = match &constraint
            [constraint.iter().position(|token| token.is("REFERENCES"))? + 1..]
        {
            [other, Token::Mark('.'), table, ..] => (other.name()?.into(), table.name()?.into()),
            rest => (database.into(), rest.first()?.name()?.into()),
        };
        Some(Cascade { name: constraint.first()?.name()?.into(), parent })
    };
    tokens.split(|token| token.is("CONSTRAINT")).skip(1).filter_map(cascade).collect()
}
