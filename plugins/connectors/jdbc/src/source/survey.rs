use rtunnel_sdk::sql::{Connection, ResultColumn};
use rtunnel_sdk::{Result, Table, fault};
use rtunnel_sql_input::{Input, Partition, Parts, Query, quote_name};

use super::lineage::Lineage;
use super::options::{Entry, MetadataMerge};
use super::parsed_query::ParsedQuery;
use super::{JdbcSource, types};
use crate::catalog::{TableName, find_column, size_money};

const SPLIT_ROWS: u64 = 8096;

/// What the server says about one query or table.
pub struct Survey<'a> {
    pub entry: &'a Entry,
    pub input: Input,
    pub table: Table,
    pub partition: Option<Partition>,
    /// A query with a `LIMIT` may pick other rows for each range.
    pub can_be_cut: bool,
    /// The columns that name a row in messages.
    pub origin: Vec<usize>,
    /// MySQL's `timestamp` columns, which come as the clocks of the session's zone show them.
    pub zoned: Vec<usize>,
}

impl<'a> Survey<'a> {
    /// `named` is a table that the entry's `table_path` stands for.
    pub fn of(
        source: &JdbcSource,
        entry: &'a Entry,
        named: Option<TableName>,
        connection: &Connection,
    ) -> Result<Self> {
        let dialect = connection.facts().dialect;
        let (mut query, option) = match (&entry.query, &named) {
            (None, Some(name)) => (Query::table("*", &name.quoted()), "table_path"),
            (sql, _) => (Query::statement(sql.as_deref().unwrap_or_default()), "query"),
        };
        let columns = describe(&query, connection).map_err(|fault| entry.blame(fault, option))?;
        if let Some(condition) = &source.condition {
            query = query.filter(condition);
            connection.describe(&query.sql()).map_err(|fault| fault.at("where_condition"))?;
        }

        let parsed = entry.query.as_ref().map(|query| ParsedQuery::of(dialect, query));
        let keeps_key = named.is_some()
            || entry.query_table_metadata_merge.is_none_or(|merge| merge == MetadataMerge::All);
        let lineage = Lineage::of(connection, named, parsed.as_ref(), &columns)?;
        let path = lineage.name.as_ref().map(|name| name.path(connection));
        let mut parameters = source.session.parameters(connection)?;
        parameters.tinyint1_is_boolean &= source.options.int_type_narrowing;
        let mut table = Table::new(
            path.unwrap_or_else(|| source.context.default_table_path()),
            types::fields(dialect, &columns, &lineage.not_null, &parameters),
        );
        table.catalog = Some(types::catalog(dialect).into());
        table.primary_key = lineage.key.filter(|_| keeps_key);
        table.keys_may_repeat = lineage.key_may_repeat;
        let key_columns = table.primary_key.iter().flat_map(|key| &key.columns);
        let key: Vec<usize> = key_columns.filter_map(|column| table.position(column)).collect();

        // A query may be costly to run for each range, or have an order of its own.
        let own_key = if entry.query.is_some() { &[] } else { &key[..] };
        let column = match &entry.partition_column {
            Some(name) => Some(
                find_column(&table, name)
                    .map_err(|fault| entry.blame(fault, "partition_column"))?,
            ),
            None => own_key.first().copied(),
        };
        let partition = column.map(|column| Partition {
            column: quote_name(dialect, &table.fields[column].name),
            unique: own_key == [column] && !table.keys_may_repeat,
            lower_bound: entry.partition_lower_bound.clone(),
            upper_bound: entry.partition_upper_bound.clone(),
            parts: parts(source, entry, own_key.first() == Some(&column)),
        });
        // Resuming takes ranges, so there the query's order is trusted to pick the same rows.
        let can_be_cut = parsed.is_none_or(|parsed| {
            !parsed.is_limited || parsed.is_ordered && source.context.job.recovery
        });
        // MySQL's driver takes a negative size as a request to stream.
        let fetch_size = source.options.fetch_size.try_into().unwrap_or(0);
        let input = Input { session: source.session.clone(), query, fetch_size };
        let origin = if key.is_empty() { column.into_iter().collect() } else { key };
        let zoned = types::zoned(dialect, &columns);
        Ok(Self { entry, input, table, partition, can_be_cut, origin, zoned })
    }

    /// SeaTunnel leaves out the rows beyond written bounds, so a job may mean them as a filter.
    pub fn check_bounds(&self, connection: &Connection) -> Result<()> {
        let Some(partition) = &self.partition else { return Ok(()) };
        let Some(value) = self.input.find_outside_bounds(connection, partition)? else {
            return Ok(());
        };
        Err(fault!(
            "{} has a row whose {} is {value}, outside `partition_lower_bound` and \
             `partition_upper_bound`, which do not filter; leave such rows out with \
             `where_condition`, or remove the bounds to read them too",
            self.table.path,
            partition.column
        ))
    }
}

fn describe(query: &Query, connection: &Connection) -> Result<Vec<ResultColumn>> {
    let mut columns = connection.describe(&query.sql())?;
    for (position, column) in columns.iter().enumerate() {
        if columns[..position].iter().any(|earlier| earlier.name == column.name) {
            return Err(fault!("two columns are named `{}`; rename one with AS", column.name));
        }
    }
    size_money(connection, &mut columns).map(|()| columns)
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
