//! The second reading, which makes the rows.

use std::sync::Arc;

use rtunnel_file_input::{InputFile, Layout, Record, RowMaker};
use rtunnel_sdk::formats::{Losses, json};
use rtunnel_sdk::{Batch, Field, Result, fault};

use super::{Format, csv};

pub struct Rows {
    pub format: Format,
    pub layout: Layout,
    pub fields: Arc<[Field]>,
    /// The files as they were when `fields` was inferred.
    pub surveyed: Vec<InputFile>,
}

impl RowMaker for Rows {
    const BATCH_ROWS: usize = 8192;

    fn layout(&self, _table: usize) -> Result<&Layout> {
        Ok(&self.layout)
    }

    fn begin_file(&mut self, file: &InputFile, _header: Option<&Record>) -> Result<()> {
        if !self.surveyed.contains(file) {
            return Err(fault!(
                "the file changed after its types were inferred; run the job again"
            ));
        }
        Ok(())
    }

    fn fields(&mut self, _record: &Record) -> &Arc<[Field]> {
        &self.fields
    }

    fn fill(&mut self, record: &Record, batch: &mut Batch, losses: &mut Losses) -> Result<bool> {
        if self.format == Format::Json {
            return json::read_row(record.raw, batch, losses);
        }
        if csv::is_blank(record, self.fields.len()) {
            return Ok(false);
        }
        for (text, column) in record.fields().zip(batch.columns_mut()) {
            if !text.is_empty() {
                json::read_text_cell(text, column, losses)?;
            }
        }
        Ok(true)
    }
}
