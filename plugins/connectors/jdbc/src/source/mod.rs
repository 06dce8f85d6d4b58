//! | Module | Holds |
//! |---|---|
//! | `options`, `pattern` | What to read |
//! | `survey`, `types` | What the server says about each table or query |
//! | `parsed_query`, `lineage` | The name, key and `NOT NULL`s that a result keeps of its table |
//! | `rows`, `cells` | Filling the columns |

mod cells;
mod lineage;
mod options;
mod parsed_query;
mod pattern;
mod rows;
mod survey;
pub mod types;

use std::sync::Arc;

use options::{Entry, Options};
pub use rows::Rows;
use rtunnel_sdk::sql::{Connection, Dialect};
use rtunnel_sdk::{
    Capability, Context, Enumerator, Plan, Plugin, PluginSpec, Reader, Result, Source, fault,
    report,
};
use rtunnel_sql_input::{Input, Session, SplitEnumerator, SplitReader, Zone};
use survey::Survey;

use crate::common::Common;
use crate::hints;

pub struct JdbcSource {
    context: Context,
    options: Options,
    entries: Vec<Entry>,
    condition: Option<String>,
    session: Session,
}

impl Plugin for JdbcSource {
    fn describe() -> PluginSpec {
        PluginSpec::new("Jdbc", "Reads queries and tables from PostgreSQL, MySQL or MariaDB.").example(r#"Jdbc { url = "jdbc:postgresql://localhost/shop", username = app, query = "select * from users" }"#)
            .uses(Capability::Sql)
            .options(Options::specs())
            .options(Common::specs())
    }

    fn new(context: &Context) -> Result<Self> {
        let options: Options = context.options()?;
        Ok(Self {
            context: context.clone(),
            entries: options.entries()?,
            condition: options.condition()?,
            session: context.options::<Common>()?.session()?,
            options,
        })
    }
}

impl JdbcSource {
    /// Once the job is planned, this gives just the planned tables.
    fn survey(&self, connection: &Connection) -> Result<Vec<Survey<'_>>> {
        let (planned, mut surveys) = (&self.context.outputs, Vec::<Survey>::new());
        for entry in &self.entries {
            for named in
                entry.tables(connection).map_err(|fault| entry.blame(fault, "table_path"))?
            {
                let is_new = named.as_ref().is_some_and(|name| {
                    let path = name.path(connection);
                    !planned.is_empty() && planned.iter().all(|table| table.path != path)
                });
                if is_new {
                    continue;
                }
                let survey = Survey::of(self, entry, named, connection)?;
                let path = &survey.table.path;
                if surveys.iter().any(|other| other.table.path == *path) {
                    let fault = fault!(
                        "two entries of `table_list` are named {path}; give each a `table_path` of its own"
                    );
                    return Err(entry.blame(fault, "table_path"));
                }
                surveys.push(survey);
            }
        }
        if !planned.is_empty() && planned.len() != surveys.len() {
            return Err(fault!("a table has been dropped or renamed since the job started"));
        }
        Ok(surveys)
    }

    fn asks_for_ranges(&self, entry: &Entry) -> bool {
        entry.asks_for_ranges() || self.options.split_size.is_some()
    }
}

fn inputs(surveys: &[Survey]) -> Vec<Input> {
    surveys.iter().map(|survey| survey.input.clone()).collect()
}

impl Source for JdbcSource {
    fn plan(&self) -> Result<Plan> {
        let mut plan = Plan::default();
        plan.deferred = true;
        Ok(plan)
    }

    fn discover(&mut self) -> Result<Plan> {
        let (connection, mut zone) = (self.session.open()?, None);
        let mut surveys = self.survey(&connection)?;
        for survey in &mut surveys {
            if survey.partition.is_none() {
                survey.entry.warn_of_unused_ranges(self.options.split_size.is_some())?;
            }
            for &column in &survey.zoned {
                let field = &mut Arc::make_mut(&mut survey.table.fields)[column];
                if zone.is_none() {
                    self.session.require_zone(&connection, &field.name)?;
                    zone = Some(Zone::of_session(&connection)?);
                }
                zone.iter().for_each(|zone| hints::set_zone(field, zone));
            }
        }
        let mut plan = Plan::new(surveys.iter().map(|survey| survey.table.clone()).collect());
        plan.resumable =
            surveys.iter().all(|survey| survey.partition.is_some() && survey.can_be_cut);
        Ok(plan)
    }

    fn into_enumerator(self, state: Option<Vec<u8>>) -> Result<Box<dyn Enumerator>> {
        let (connection, context) = (self.session.open()?, &self.context);
        let surveys = self.survey(&connection)?;
        if let Some(state) = state {
            return Ok(Box::new(SplitEnumerator::restore(context, inputs(&surveys), &state)?));
        }
        // MySQL's readers cannot share a snapshot, so parallelism alone does not cut its tables.
        let is_mysql = connection.facts().dialect == Dialect::MySql;
        let cuts_all = context.job.recovery || context.parallelism > 1 && !is_mysql;
        let is_asked = self.entries.iter().any(|entry| self.asks_for_ranges(entry));
        if context.parallelism > 1 && !cuts_all && !is_asked {
            report::info(
                "one reader reads everything, in one transaction; `partition_num` shares the work",
            );
        }
        let mut splits = Vec::new();
        for (position, survey) in surveys.iter().enumerate() {
            let is_cut = survey.can_be_cut && (cuts_all || self.asks_for_ranges(survey.entry));
            let partition = survey.partition.as_ref().filter(|_| is_cut);
            let cut = survey
                .check_bounds(&connection)
                .and_then(|()| survey.input.splits(position, &connection, partition));
            splits.extend(cut.map_err(|fault| survey.entry.blame(fault, "partition_column"))?);
        }
        Ok(Box::new(SplitEnumerator::new(context, inputs(&surveys), splits, is_asked)?))
    }

    fn into_reader(self) -> Result<Box<dyn Reader>> {
        let surveys = self.survey(&self.session.open()?)?;
        let origins = surveys.iter().map(|survey| survey.origin.clone()).collect();
        let rows = Rows::new(self.context.outputs.clone(), origins);
        Ok(Box::new(SplitReader::new(&self.context, inputs(&surveys), rows)))
    }
}
