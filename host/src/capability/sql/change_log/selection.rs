//! Which tables a block names.

use std::fmt;

use rtunnel_contract::change_log::{CapturedTable, TABLE_NAMES};
use rtunnel_contract::sql::Dialect;
use rtunnel_contract::{Fault, fault};
use rtunnel_java_regex::Regex;
use rtunnel_job::diagnostics::did_you_mean;
use serde::Deserialize;

use super::prerequisites::Unmet;
use crate::capability::sql::Endpoint;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Selection {
    table_names: Option<Vec<String>>,
    table_pattern: Option<String>,
    database_names: Option<Vec<String>>,
    database_pattern: Option<String>,
    schema_names: Option<Vec<String>>,
}

/// A table's name in the ways that a block may write it.
struct Spellings<'a> {
    database: &'a str,
    table: &'a CapturedTable,
    full: String,
    /// Without the database, if that is the URL's.
    short: Option<String>,
}

impl<'a> Spellings<'a> {
    fn new(table: &'a CapturedTable, endpoint: &'a Endpoint) -> Self {
        let (name, own) = (format!("{}.{}", table.namespace, table.name), endpoint.own_database());
        if endpoint.dialect == Dialect::MySql {
            let short = (table.namespace == own).then(|| table.name.clone());
            return Self { database: &table.namespace, table, full: name, short };
        }
        Self { database: own, table, full: format!("{own}.{name}"), short: Some(name) }
    }

    fn is(&self, written: &str, same: fn(&str, &str) -> bool) -> bool {
        let bare = written.replace(['`', '"'], "");
        let mut names = [&self.full].into_iter().chain(&self.short);
        names.any(|name| same(name, written) || same(name, &bare))
    }
}

impl Selection {
    pub fn check(&self) -> Result<(), Fault> {
        match (&self.table_names, &self.table_pattern) {
            (Some(_), Some(_)) => {
                Err(fault!("write `table-names` or `table-pattern`, not both").at("table-pattern"))
            }
            (Some(names), None) if !names.is_empty() => Ok(()),
            (None, Some(_)) => self.matcher().map(drop),
            _ => Err(fault!(
                "list the tables to follow in `table-names`, or write a `table-pattern`"
            )
            .at(TABLE_NAMES)),
        }
    }

    pub fn is_pattern(&self) -> bool {
        self.table_pattern.is_some()
    }

    fn matcher(&self) -> Result<impl Fn(&Spellings) -> Result<bool, Fault>, Fault> {
        let compile = |pattern: &Option<String>, option: &str| {
            let regex = pattern.as_deref().map(Regex::new).transpose();
            regex.map_err(|fault| fault.context(format_args!("`{option}`")).at(option))
        };
        let tables = compile(&self.table_pattern, "table-pattern")?;
        let databases = compile(&self.database_pattern, "database-pattern")?;
        let is_among = |names: &Option<Vec<String>>, name: &str| {
            names.as_ref().is_none_or(|names| names.iter().any(|listed| listed == name))
        };
        Ok(move |name: &Spellings| {
            let Some(tables) = &tables else {
                let mut written = self.table_names.iter().flatten();
                return Ok(written.any(|written| name.is(written, str::eq_ignore_ascii_case)));
            };
            Ok(is_among(&self.database_names, name.database)
                && is_among(&self.schema_names, &name.table.namespace)
                && databases
                    .as_ref()
                    .map_or(Ok(true), |regex| regex.matches_whole(name.database))?
                && tables.matches_whole(&name.full)?)
        })
    }

    /// The first of these tables that the block does not name, if there is one.
    pub fn find_foreign<'a>(
        &self,
        tables: &'a [CapturedTable],
        endpoint: &Endpoint,
    ) -> Result<Option<&'a CapturedTable>, Fault> {
        let matches = self.matcher()?;
        for table in tables {
            if !matches(&Spellings::new(table, endpoint))? {
                return Ok(Some(table));
            }
        }
        Ok(None)
    }

    /// The entries of `table-names` that are none of these tables.
    pub fn unseen(&self, tables: &[CapturedTable], endpoint: &Endpoint) -> Vec<&String> {
        let all: Vec<Spellings> =
            tables.iter().map(|table| Spellings::new(table, endpoint)).collect();
        let is_unseen =
            |written: &&String| !all.iter().any(|name| name.is(written, str::eq_ignore_ascii_case));
        self.table_names.iter().flatten().filter(is_unseen).collect()
    }

    /// Among the server's tables. A name that differs only in letter case will do, if just one does.
    pub fn choose(
        &self,
        listed: &[CapturedTable],
        endpoint: &Endpoint,
        unmet: &mut Unmet,
    ) -> Result<Vec<CapturedTable>, Fault> {
        let all: Vec<Spellings> =
            listed.iter().map(|table| Spellings::new(table, endpoint)).collect();
        let (mut chosen, matches) = (Vec::new(), self.matcher()?);
        for name in all.iter().filter(|_| self.is_pattern()) {
            chosen.extend(matches(name)?.then(|| name.table.clone()));
        }
        if self.is_pattern() && chosen.is_empty() {
            let example = all.first().map(|name| format!(", such as `{}`", name.full));
            unmet.add(format!(
                "no table that this user can see matches `table-pattern`, which must match whole names{}",
                example.unwrap_or_default()
            ));
        }
        for written in self.table_names.iter().flatten() {
            let alike = || {
                let mut alike =
                    all.iter().filter(|name| name.is(written, str::eq_ignore_ascii_case));
                alike.next().filter(|_| alike.next().is_none())
            };
            match all.iter().find(|name| name.is(written, |a, b| a == b)).or_else(alike) {
                Some(name) if chosen.contains(name.table) => {}
                Some(name) => chosen.push(name.table.clone()),
                None => unmet.add(format!(
                    "`table-names` has `{written}`, which is no table that this user can see{}",
                    did_you_mean(written, all.iter().map(|name| name.full.as_str()))
                )),
            }
        }
        Ok(chosen)
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.table_pattern {
            Some(pattern) => write!(f, "the tables that match `{pattern}`"),
            None => f.write_str(&self.table_names.as_deref().unwrap_or_default().join(", ")),
        }
    }
}
