//! A captured table as it is planned, and as it is read.

use std::sync::Arc;

use rtunnel_sdk::change_log::{Capture, CapturedTable, UniqueKey};
use rtunnel_sdk::sql::{Connection, ResultColumn};
use rtunnel_sdk::{ConstraintColumn, ConstraintKey, PrimaryKey, Result, Table};
use rtunnel_sql_input::{Input, Partition, Parts, Query, Session, Zone, quote_name};

use super::Block;
use crate::catalog::{TableName, find_column, size_money};
use crate::hints;
use crate::source::types;

pub struct Followed {
    pub table: Table,
    /// As a query describes them.
    pub columns: Vec<ResultColumn>,
    pub input: Input,
    pub partition: Option<Partition>,
    /// The positions of the primary key's columns.
    pub key: Vec<usize>,
    /// Those of MySQL's `timestamp` columns.
    pub zoned: Vec<usize>,
}

impl Followed {
    pub fn new(block: &Block, captured: &CapturedTable, connection: &Connection) -> Result<Self> {
        let (dialect, options) = (block.dialect, &block.options);
        let name = TableName::new(connection, captured.namespace.clone(), captured.name.clone());
        let names: Vec<String> =
            captured.columns.iter().map(|column| quote_name(dialect, &column.name)).collect();
        let query = Query::table(&names.join(", "), &name.quoted());
        let mut columns = connection.describe(&query.sql())?;
        size_money(connection, &mut columns)?;

        let mut parameters = block.session.parameters(connection)?;
        parameters.tinyint1_is_boolean &= options.int_type_narrowing;
        let not_null: Vec<usize> =
            (0..columns.len()).filter(|&nth| captured.columns[nth].not_null).collect();
        let mut fields = types::fields(dialect, &columns, &not_null, &parameters);
        fields.iter_mut().for_each(|field| field.origin = Some(field.name.clone()));
        let mut table = Table::new(name.path(connection), fields);
        table.catalog = Some(types::catalog(dialect).into());

        let config = options.config(&table.path);
        let find = |name: &String| {
            find_column(&table, name).map_err(|fault| fault.at("table-names-config"))
        };
        let declared = config
            .iter()
            .flat_map(|config| &config.primary_keys)
            .map(find)
            .collect::<Result<Vec<_>>>()?;
        let split_column = config
            .and_then(|config| config.snapshot_split_column.as_ref())
            .map(find)
            .transpose()?;
        let declared =
            declared.iter().map(|&position| table.fields[position].name.clone()).collect();
        set_keys(&mut table, captured, declared, options.takes_snapshot());
        let key: Vec<usize> = table
            .primary_key
            .iter()
            .flat_map(|key| &key.columns)
            .filter_map(|name| table.position(name))
            .collect();

        let partition = split_column.or(key.first().copied()).map(|position| {
            let column = &captured.columns[position];
            // Small ranges are cheap only on a column that is known to have an index.
            let is_indexed = split_column.is_some()
                || captured.keys.iter().any(|key| key.columns[0] == column.name);
            Partition {
                column: names[position].clone(),
                unique: column.not_null
                    && captured.keys.iter().any(|key| key.columns == [&*column.name]),
                lower_bound: None,
                upper_bound: None,
                parts: if is_indexed {
                    Parts::Rows { rows: options.split_rows, readers: 1 }
                } else {
                    Parts::Count(1)
                },
            }
        });
        let input = Input { session: block.session.clone(), query, fetch_size: options.fetch_rows };
        Ok(Self { zoned: types::zoned(dialect, &columns), table, columns, input, partition, key })
    }
}

/// `declared` are the job's own `primaryKeys`.
fn set_keys(table: &mut Table, captured: &CapturedTable, declared: Vec<String>, snapshot: bool) {
    let mut capture = Capture::default();
    (capture.snapshot, capture.keys) = (snapshot, captured.keys.clone());
    if !declared.is_empty() {
        let mut key = UniqueKey::new("primaryKeys".into(), declared);
        let mut covered = capture
            .keys
            .iter()
            .filter(|own| own.columns.iter().all(|name| key.columns.contains(name)))
            .peekable();
        (key.primary, key.deferrable) =
            (true, covered.peek().is_some() && covered.all(|own| own.deferrable));
        capture.keys.insert(0, key);
    }
    if let Some(key) = capture.keys.iter().find(|key| key.primary) {
        table.primary_key =
            Some(PrimaryKey { name: key.name.clone(), columns: key.columns.clone() });
        table.keys_may_repeat = key.deferrable;
    }
    // A sink may replace rows by one of these, and any number of rows can have a null in a unique key.
    let is_never_null = |name: &String| {
        captured.columns.iter().any(|column| column.name == *name && column.not_null)
    };
    for key in capture
        .keys
        .iter()
        .filter(|key| !key.primary && !key.deferrable && key.columns.iter().all(is_never_null))
    {
        let columns = key
            .columns
            .iter()
            .map(|name| ConstraintColumn { name: name.clone(), descending: false })
            .collect();
        table.constraint_keys.push(ConstraintKey {
            name: key.name.clone(),
            kind: "UNIQUE_KEY".into(),
            columns,
        });
    }
    table.capture = Some(capture);
}

/// The session's, if any column depends on it.
pub fn zone(
    followed: &[Followed],
    session: &Session,
    connection: &Connection,
) -> Result<Option<Zone>> {
    let Some(column) =
        followed.iter().find_map(|it| Some(&it.table.fields[*it.zoned.first()?].name))
    else {
        return Ok(None);
    };
    session.require_zone(connection, column)?;
    Zone::of_session(connection).map(Some)
}

pub fn mark_zones(
    followed: &mut [Followed],
    session: &Session,
    connection: &Connection,
) -> Result<()> {
    let Some(zone) = zone(followed, session, connection)? else { return Ok(()) };
    for Followed { table, zoned, .. } in followed {
        zoned.iter().for_each(|&column| {
            hints::set_zone(&mut Arc::make_mut(&mut table.fields)[column], &zone)
        });
    }
    Ok(())
}
