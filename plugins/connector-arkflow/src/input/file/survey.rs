//! The first reading, which finds the columns, and any line that cannot be read.

use rtunnel_file_input::{InputFile, Record, Records};
use rtunnel_sdk::{Field, Result, report};

use super::rows::Rows;
use super::{Format, csv};
use crate::json;
use crate::message::list_columns;

/// Barriers and signals wait for a step.
const STEP_BYTES: usize = 8 << 20;

enum Columns {
    Csv(csv::Survey),
    Json(json::Survey),
}

impl Columns {
    fn observe(&mut self, record: &Record, is_first: bool) -> Result<()> {
        match (self, &record.flaw) {
            (_, Some(flaw)) => Err(flaw.clone()),
            (Self::Csv(survey), _) if is_first => survey.observe_header(record),
            (Self::Csv(survey), _) => survey.observe(record),
            (Self::Json(survey), _) => survey.observe(record.raw, None),
        }
    }

    fn fields(&self) -> Vec<Field> {
        match self {
            Self::Csv(survey) => survey.fields(),
            Self::Json(survey) => survey.fields(),
        }
    }
}

pub struct FileSurvey {
    format: Format,
    files: Vec<InputFile>,
    /// How many of the files are done.
    done: usize,
    open: Option<Records>,
    columns: Columns,
}

impl FileSurvey {
    pub fn new(format: Format, files: Vec<InputFile>) -> Self {
        let columns = match format {
            Format::Csv => Columns::Csv(csv::Survey::default()),
            Format::Json => Columns::Json(json::Survey::default()),
        };
        Self { format, files, done: 0, open: None, columns }
    }

    /// Reads on for a short while. True once every file has been seen.
    pub fn advance(&mut self) -> Result<bool> {
        let Some(file) = self.files.get(self.done) else { return Ok(true) };
        let (path, mut bytes) = (&file.path, 0);
        let mut is_first = self.open.is_none();
        let mut records = match self.open.take() {
            Some(records) => records,
            None => Records::open(path, &self.format.layout()).map_err(|f| f.context(path))?,
        };
        while let Some(record) = records.next_record().map_err(|fault| fault.context(path))? {
            let observed = self.columns.observe(&record, std::mem::take(&mut is_first));
            observed.map_err(|fault| fault.context(format_args!("{path}:{}", record.line)))?;
            bytes += record.raw.len();
            if bytes >= STEP_BYTES {
                self.open = Some(records);
                return Ok(false);
            }
        }
        self.done += 1;
        Ok(self.done == self.files.len())
    }

    pub fn into_rows(self) -> Rows {
        let (fields, layout) = (self.columns.fields(), self.format.layout());
        report::info(&format!("the columns are {}", list_columns(&fields)));
        Rows { format: self.format, layout, fields: fields.into(), surveyed: self.files }
    }
}
