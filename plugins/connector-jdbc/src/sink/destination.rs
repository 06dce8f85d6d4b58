use rtunnel_sdk::sql::{Connection, Dialect};
use rtunnel_sdk::{Result, Table, fault, report};

use super::options::Options;
use crate::catalog::{TableName, find_name, require_database, split_name};

/// Where one input table's rows go.
pub struct Destination {
    pub options: Options,
    pub input: Table,
    /// The positions of the key's columns among the input's.
    pub keys: Vec<usize>,
    name: Vec<String>,
}

impl Destination {
    pub fn new(options: Options, input: &Table) -> Result<Self> {
        if input.open {
            return Err(fault!(
                "the columns of {} differ from row to row, and Jdbc needs fixed ones",
                input.path
            ));
        }
        let mut destination =
            Self { options, input: input.clone(), keys: Vec::new(), name: Vec::new() };
        if let Some(query) = &destination.options.query {
            super::written::check(query, input)
                .map_err(|fault| fault.context("`query`").at("query"))?;
        } else {
            destination.keys = destination.find_keys().map_err(|fault| fault.at("primary_keys"))?;
            destination.name = match &destination.options.table {
                // `${schema_name}.${table_name}`, for an input without a schema, starts with a dot.
                Some(name) => {
                    split_name(name.trim_start_matches('.')).map_err(|fault| fault.at("table"))?
                }
                None => vec![input.path.table.clone()],
            };
        }
        Ok(destination)
    }

    fn find_keys(&self) -> Result<Vec<usize>> {
        let input = &self.input;
        let unique = input.constraint_keys.iter().find(|key| key.kind == "UNIQUE_KEY");
        let names: Vec<&String> = match (&self.options.primary_keys, &input.primary_key) {
            // These placeholders stay as they are where the input has no such key.
            (Some(names), _) => names
                .iter()
                .filter(|name| !matches!(&name[..], "${primary_key}" | "${unique_key}"))
                .collect(),
            (None, Some(key)) => key.columns.iter().collect(),
            (None, None) => {
                unique.iter().flat_map(|key| &key.columns).map(|column| &column.name).collect()
            }
        };
        let fields = || input.fields.iter().map(|field| &field.name);
        names
            .into_iter()
            .map(|name| find_name(fields(), name).map_or_else(|| input.require(name), Ok))
            .collect()
    }

    /// Whether a row that is written twice has the effect of one.
    pub fn replaces_rows(&self) -> bool {
        !self.keys.is_empty() && self.options.enable_upsert
    }

    /// SeaTunnel upserts by such a key too, and says nothing of the rows that it loses.
    pub fn warn_of_repeating_key(&self) -> Result<()> {
        let is_inherited = self.options.primary_keys.is_none();
        if !(self.input.keys_may_repeat && is_inherited && self.replaces_rows()) {
            return Ok(());
        }
        let names: Vec<&str> = self.keys.iter().map(|&key| &*self.input.fields[key].name).collect();
        let (path, names) = (&self.input.path, names.join(", "));
        report::warn(fault!(
            "rows of {path} that share a value of ({names}) will replace each other, and some may: \
             they come from several tables or a query, or a transform has changed that key. \
             Write `primary_keys = [{names}]` if that is meant, or `primary_keys = []` to insert every row"
        ))
    }

    pub fn table(&self, connection: &Connection) -> Result<TableName> {
        let mut table =
            TableName::resolve(connection, &self.name).map_err(|fault| fault.at("table"))?;
        let Some(database) = self.options.database.as_ref().filter(|name| !name.is_empty()) else {
            return Ok(table);
        };
        if connection.facts().dialect != Dialect::MySql {
            require_database(connection, database).map_err(|fault| fault.at("database"))?;
        } else if table.namespace.get_or_insert_with(|| database.clone()) != database {
            return Err(
                fault!("MySQL has no schemas, so write only the table's own name").at("table")
            );
        }
        Ok(table)
    }
}
