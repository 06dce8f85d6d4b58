//! `options` lists what to read, `survey` asks the server about each, `types` maps its columns, and
//! `rows` and `cells` fill them.

mod cells;
mod options;
mod rows;
mod survey;
mod types;

use options::{Entry, Options};
use rows::Rows;
use rtunnel_sdk::sql::Connection;
use rtunnel_sdk::{
    Capability, Context, Enumerator, Plan, Plugin, PluginSpec, Reader, Result, Source, SplitList,
};
use rtunnel_sql_input::{Parameters, Session, SplitReader};
use survey::Survey;

pub struct JdbcSource {
    context: Context,
    options: Options,
    entries: Vec<Entry>,
    condition: Option<String>,
    session: Session,
}

impl Plugin for JdbcSource {
    fn describe() -> PluginSpec {
        PluginSpec::new("Jdbc", "Reads queries and tables from PostgreSQL, MySQL or MariaDB.")
            .uses(Capability::Sql)
            .options(Options::specs())
            .options(crate::connection_options())
    }

    fn new(context: &Context) -> Result<Self> {
        let options: Options = context.options()?;
        Ok(Self {
            context: context.clone(),
            entries: options.entries()?,
            condition: options.condition()?,
            session: Session::new(Parameters::read(&options.properties)?),
            options,
        })
    }
}

impl JdbcSource {
    fn survey(&self, connection: &Connection) -> Result<Vec<Survey>> {
        self.entries.iter().map(|entry| Survey::of(self, entry, connection)).collect()
    }
}

impl Source for JdbcSource {
    fn plan(&self) -> Result<Plan> {
        self.session.parameters.warn_of_unused()?;
        let mut plan = Plan::default();
        plan.deferred = true;
        Ok(plan)
    }

    fn discover(&mut self) -> Result<Plan> {
        let surveys = self.survey(&self.session.open()?)?;
        for (entry, _) in
            self.entries.iter().zip(&surveys).filter(|(_, survey)| survey.partition.is_none())
        {
            entry.warn_of_unused_ranges(self.options.split_size.is_some())?;
        }
        let mut plan = Plan::new(surveys.iter().map(|survey| survey.table.clone()).collect());
        plan.resumable = surveys.iter().all(|survey| survey.partition.is_some());
        Ok(plan)
    }

    fn into_enumerator(self, state: Option<Vec<u8>>) -> Result<Box<dyn Enumerator>> {
        if let Some(state) = state {
            return Ok(Box::new(SplitList::restore(&state)?));
        }
        let (connection, mut splits) = (self.session.open()?, Vec::new());
        for (position, (entry, survey)) in
            self.entries.iter().zip(self.survey(&connection)?).enumerate()
        {
            // One query is faster than many, and sees one state of the table.
            let wants_ranges = self.context.parallelism > 1
                || self.context.job.recovery
                || entry.partition_column.is_some()
                || entry.partition_num.or(self.options.split_size).is_some();
            let partition = survey.partition.as_ref().filter(|_| wants_ranges);
            let cut = survey.input.splits(position, &connection, partition);
            splits.extend(cut.map_err(|fault| entry.blame(fault, "partition_column"))?);
        }
        Ok(Box::new(SplitList::new(splits)))
    }

    fn into_reader(self) -> Result<Box<dyn Reader>> {
        let surveys = self.survey(&self.session.open()?)?;
        let (inputs, origins) =
            surveys.into_iter().map(|survey| (survey.input, survey.origin)).unzip();
        let rows =
            Rows::new(self.context.outputs.clone(), origins, self.session.parameters.zero_dates);
        Ok(Box::new(SplitReader::new(&self.context, inputs, rows)))
    }
}
