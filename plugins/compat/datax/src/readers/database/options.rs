//! The readers' options, as the queries that they stand for.

use std::collections::BTreeMap;

use rtunnel_sdk::{Fault, OptionSpec, OptionType, RawValue, Result, fault, report};
use rtunnel_sql_input::{Input, Query, Session};
use serde::Deserialize;

use super::{Subject, tables};
use crate::options::strings;

/// DataX adds these to every MySQL URL.
const DEFAULT_PARAMETERS: &[(&str, &str)] =
    &[("tinyInt1isBit", "false"), ("zeroDateTimeBehavior", "convertToNull")];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    connection: Vec<Entry>,
    #[serde(default)]
    connections: BTreeMap<String, Database>,
    column: Option<Box<RawValue>>,
    #[serde(rename = "where", default)]
    filter: String,
    #[serde(default)]
    split_pk: String,
    #[serde(default)]
    fetch_size: i32,
    session: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    table: Option<Box<RawValue>>,
    query_sql: Option<Box<RawValue>>,
}

/// What the host leaves of an entry's `jdbcUrl`.
#[derive(Deserialize)]
struct Database {
    url: String,
    #[serde(default)]
    properties: BTreeMap<String, String>,
}

fn list(written: &Option<Box<RawValue>>, name: &str) -> Result<Vec<String>> {
    written.as_ref().map_or(Ok(Vec::new()), |written| strings(written, name))
}

impl Options {
    pub fn specs() -> Vec<OptionSpec> {
        let sql = |name, help| OptionSpec::new(name, OptionType::Any, help);
        let entry = vec![
            sql("table", "A list of tables. `t_[0-9]` stands for ten."),
            sql("querySql", "A list of queries, in place of `table`."),
        ];
        vec![
            OptionSpec::objects(
                "connection",
                entry,
                "Each has a `jdbcUrl`, and what to read there.",
            )
            .required(),
            sql("connections", "Filled in by rtunnel, from each `jdbcUrl`."),
            sql("column", "With `table`: a list of SQL expressions, or `[\"*\"]`."),
            OptionSpec::string("where", "With `table`: a condition on its rows."),
            OptionSpec::string(
                "splitPk",
                "With `table`: the column whose ranges the channels share.",
            ),
            OptionSpec::integer(
                "fetchSize",
                i32::MIN.into()..=i32::MAX.into(),
                "Rows in a round trip.",
            ),
            sql("session", "A list of SET statements, run on each connection."),
        ]
    }

    fn reads_tables(&self) -> bool {
        self.connection.iter().any(|entry| list(&entry.table, "").is_ok_and(|all| !all.is_empty()))
    }

    pub fn split_key(&self) -> Option<String> {
        Some(self.split_pk.trim().to_owned()).filter(|key| !key.is_empty() && self.reads_tables())
    }

    pub fn subjects(&self, schemes: &[&str]) -> Result<Vec<Subject>> {
        if self.connection.is_empty() {
            return Err(fault!("`connection` must have at least one entry").at("connection"));
        }
        let (columns, statements) =
            (list(&self.column, "column")?, list(&self.session, "session")?);
        let (reads_tables, mut subjects) = (self.reads_tables(), Vec::new());
        for (position, entry) in self.connection.iter().enumerate() {
            let blame = |fault: Fault| fault.at(position).at("connection");
            let session = Session {
                time_zone: None,
                connection: position.to_string(),
                defaults: DEFAULT_PARAMETERS,
                statements: statements.clone(),
            };
            session.check(&self.database(position, schemes).map_err(blame)?.properties)?;
            let queries = self.queries(position, entry, reads_tables.then_some(&columns));
            subjects.extend(queries.map_err(blame)?.into_iter().map(|(name, query)| {
                // MySQL's driver takes a negative size as a request to stream.
                let fetch_size = self.fetch_size.try_into().unwrap_or(0);
                Subject { name, input: Input { session: session.clone(), query, fetch_size } }
            }));
        }
        if reads_tables {
            check_columns(&columns)?
        } else {
            self.warn_of_table_options(&columns)?
        }
        Ok(subjects)
    }

    fn database(&self, position: usize, schemes: &[&str]) -> Result<&Database> {
        let is_own = |database: &&Database| {
            schemes.iter().any(|scheme| database.url.to_ascii_lowercase().starts_with(scheme))
        };
        self.connections.get(&position.to_string()).filter(is_own).ok_or_else(|| {
            fault!("this reader's `jdbcUrl` must be like {}//host/database", schemes[0])
                .at("jdbcUrl")
        })
    }

    /// `columns` is given if the job reads tables.
    fn queries(
        &self,
        position: usize,
        entry: &Entry,
        columns: Option<&Vec<String>>,
    ) -> Result<Vec<(String, Query)>> {
        let (names, statements) =
            (list(&entry.table, "table")?, list(&entry.query_sql, "querySql")?);
        if names.is_empty() && statements.is_empty() {
            return Err(fault!("each `connection` needs a `table` or a `querySql`"));
        }
        let Some(columns) = columns else {
            let named = |(nth, sql): (usize, &String)| {
                (format!("connection[{position}].querySql[{nth}]"), Query::statement(sql))
            };
            return Ok(statements.iter().enumerate().map(named).collect());
        };
        if !statements.is_empty() {
            return Err(
                fault!("a job reads either by `table` or by `querySql`, not both").at("querySql")
            );
        }
        let columns = columns.join(", ");
        let filter = self.filter.trim().trim_end_matches([';', '；']);
        let query = |name: String| {
            let query = Query::table(&columns, &name);
            (name, if filter.is_empty() { query } else { query.filter(filter) })
        };
        Ok(tables::expand(&names)
            .map_err(|fault| fault.at("table"))?
            .into_iter()
            .map(query)
            .collect())
    }

    fn warn_of_table_options(&self, columns: &[String]) -> Result<()> {
        let options =
            [("column", &columns.concat()), ("where", &self.filter), ("splitPk", &self.split_pk)];
        options.iter().filter(|(_, value)| !value.trim().is_empty()).try_for_each(|(name, _)| {
            report::warn(fault!("`{name}` has no effect on `querySql`; remove it").at(name))
        })
    }
}

fn check_columns(columns: &[String]) -> Result<()> {
    let refusal = match columns {
        [] => r#"`column` is required with `table`: a list of SQL expressions, or ["*"]"#,
        [_, _, ..] if columns.iter().any(|column| column.trim() == "*") => {
            r#"in `column`, "*" must stand alone"#
        }
        _ => return Ok(()),
    };
    Err(Fault::new(refusal).at("column"))
}

#[cfg(test)]
mod tests {
    use rtunnel_sdk::Source;
    use rtunnel_testing::{assert_fault, plugin};

    use crate::readers::{DatabaseReader, MySql};

    type Reader = DatabaseReader<MySql>;

    fn options(entries: &str, rest: &str) -> String {
        let connections = r#"{"0": {"url": "jdbc:mysql://a/b"}, "1": {"url": "jdbc:mariadb://c/d"},
            "2": {"url": "jdbc:postgresql://e/f"}}"#;
        format!(r#"{{"connections": {connections}, "connection": [{entries}], {rest}}}"#)
    }

    #[test]
    fn each_table_is_a_query_on_its_own_connection() {
        let rest = r#""column": ["id", 1, "concat(a, b)"], "where": "a or b;", "splitPk": "id""#;
        let reader: Reader = plugin(options(r#"{"table": ["t"]}, {"table": "u"}"#, rest)).unwrap();
        let inputs: Vec<_> = reader.subjects.iter().map(|subject| &subject.input).collect();
        assert_eq!((inputs.len(), inputs[1].session.connection.as_str()), (2, "1"));
        assert_eq!(inputs[1].query.sql(), "SELECT id, 1, concat(a, b)\nFROM u\nWHERE (a or b\n)");
        assert!(reader.plan().unwrap().resumable);
    }

    #[test]
    fn a_query_is_run_as_written_and_cannot_resume() {
        let options = options(r#"{"querySql": "select 1, 2"}"#, r#""splitPk": "id""#);
        let reader: Reader = plugin(options).unwrap();
        assert_eq!(reader.subjects[0].input.query.sql(), "select 1, 2");
        assert!(!reader.plan().unwrap().resumable);
    }

    #[test]
    fn bad_options_are_refused() {
        let (table, query, all) =
            (r#"{"table": ["t"]}"#, r#"{"querySql": ["q"]}"#, r#""column": ["*"]"#);
        for (entries, rest, path, text) in [
            ("", all, "connection", "at least one"),
            ("{}", all, "connection.0", "`table` or a `querySql`"),
            (r#"{"table": ["t"], "querySql": ["q"]}"#, all, "connection.0.querySql", "not both"),
            (&format!("{query}, {table}"), all, "connection.0.querySql", "not both"),
            (&[table; 3].join(","), all, "connection.2.jdbcUrl", "jdbc:mysql://"),
            (r#"{"table": [""]}"#, all, "connection.0.table", "blank"),
            (table, r#""column": []"#, "column", "required"),
            (table, r#""column": ["a", "*"]"#, "column", "alone"),
        ] {
            assert_fault(plugin::<Reader>(options(entries, rest)), path, text);
        }
    }
}
