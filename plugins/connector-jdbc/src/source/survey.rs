use rtunnel_sdk::sql::{Connection, Dialect};
use rtunnel_sdk::{Field, PrimaryKey, Result, Table, fault};
use rtunnel_sql_input::{Input, Partition, Parts, Query, quote_name};

use super::options::Entry;
use super::{JdbcSource, types};
use crate::catalog::{TableName, find_name, split_name};

const SPLIT_ROWS: u64 = 8096;

/// What the server says about one query or table.
pub struct Survey {
    pub input: Input,
    pub table: Table,
    pub partition: Option<Partition>,
    /// The columns that name a row in messages.
    pub origin: Vec<usize>,
}

impl Survey {
    pub fn of(source: &JdbcSource, entry: &Entry, connection: &Connection) -> Result<Self> {
        let dialect = connection.facts().dialect;
        let name = entry
            .table_path
            .as_ref()
            .map(|path| TableName::resolve(connection, &split_name(path)?));
        let name = name.transpose().map_err(|fault| entry.blame(fault, "table_path"))?;
        let (mut query, option) = match (&entry.query, &name) {
            (None, Some(name)) => (Query::table("*", &name.quoted()), "table_path"),
            (sql, _) => (Query::statement(sql.as_deref().unwrap_or_default()), "query"),
        };
        let fields =
            fields(source, &query, connection).map_err(|fault| entry.blame(fault, option))?;
        if let Some(condition) = &source.condition {
            query = query.filter(condition);
            connection.describe(&query.sql()).map_err(|fault| fault.at("where_condition"))?;
        }

        let path = name.as_ref().map(|name| name.path(connection));
        let mut table =
            Table::new(path.unwrap_or_else(|| source.context.default_table_path()), fields);
        table.catalog = Some(if dialect == Dialect::MySql { "MySQL" } else { "Postgres" }.into());
        let keys = name.map(|name| name.unique_keys(connection)).transpose()?.unwrap_or_default();
        let primary = keys.into_iter().find(|key| key.is_primary);
        table.primary_key = primary
            .filter(|key| key.columns.iter().all(|column| table.position(column).is_some()))
            .map(|key| PrimaryKey { name: key.name, columns: key.columns });
        let key_columns = table.primary_key.iter().flat_map(|key| &key.columns);
        let key: Vec<usize> = key_columns.filter_map(|column| table.position(column)).collect();

        // A query may join its table to others, so the key says nothing about its rows.
        table.keys_may_repeat = entry.query.is_some();
        let own_key = if table.keys_may_repeat { &[] } else { &key[..] };
        let column = match &entry.partition_column {
            Some(name) => Some(
                require(&table, name).map_err(|fault| entry.blame(fault, "partition_column"))?,
            ),
            None => own_key.first().copied(),
        };
        let partition = column.map(|column| Partition {
            column: quote_name(dialect, &table.fields[column].name),
            unique: own_key == [column],
            lower_bound: entry.partition_lower_bound.clone(),
            upper_bound: entry.partition_upper_bound.clone(),
            parts: parts(source, entry, own_key.first() == Some(&column)),
        });
        // MySQL's driver takes a negative size as a request to stream.
        let fetch_size = source.options.fetch_size.try_into().unwrap_or(0);
        let input = Input { session: source.session.clone(), query, fetch_size };
        let origin = if key.is_empty() { column.into_iter().collect() } else { key };
        Ok(Self { input, table, partition, origin })
    }
}

fn fields(source: &JdbcSource, query: &Query, connection: &Connection) -> Result<Vec<Field>> {
    let mut fields = Vec::<Field>::new();
    for column in connection.describe(&query.sql())? {
        if fields.iter().any(|field| field.name == column.name) {
            return Err(fault!("two columns are named `{}`; rename one with AS", column.name));
        }
        fields.push(types::field(connection.facts().dialect, &column, &source.session.parameters));
    }
    Ok(fields)
}

fn require(table: &Table, name: &str) -> Result<usize> {
    find_name(table.fields.iter().map(|field| &field.name), name)
        .map_or_else(|| table.require(name), Ok)
}

/// Small ranges are cheap only on a column that is known to have an index.
fn parts(source: &JdbcSource, entry: &Entry, is_indexed: bool) -> Parts {
    let readers = source.context.parallelism as u64;
    match (entry.partition_num, source.options.split_size.or(is_indexed.then_some(SPLIT_ROWS))) {
        (Some(count), _) => Parts::Count(count),
        (None, Some(rows)) => Parts::Rows { rows, readers },
        (None, None) => Parts::Count(readers),
    }
}
