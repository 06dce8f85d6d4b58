//! `txtfilereader`: the lines of CSV files.

mod columns;
mod dialect;

use std::collections::HashSet;
use std::sync::Arc;

use columns::Columns;
use dialect::Dialect;
use rtunnel_file_input::{InputFile, Layout, Record, RowMaker, Search};
use rtunnel_sdk::formats::{Losses, quote};
use rtunnel_sdk::{
    Batch, Capability, Context, Enumerator, Field, OptionSpec, OptionType, Plan, Plugin,
    PluginSpec, RawValue, Reader, Result, Source, fault, files, report,
};
use serde::Deserialize;

use crate::{options, record};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    path: Box<RawValue>,
    #[serde(default)]
    column: Vec<Box<RawValue>>,
    null_format: Option<String>,
}

pub struct TextFileReader {
    paths: Vec<String>,
    dialect: Dialect,
    columns: Columns,
    fields: Arc<[Field]>,
    null_format: Option<String>,
}

impl Plugin for TextFileReader {
    fn describe() -> PluginSpec {
        let paths = "A file, folder or pattern with `*` and `?`, or a list of them.";
        let columns = "`*` for every field, or a list of `{type, index}` and `{type, value}`.";
        PluginSpec::new("datax.txtfilereader", "Reads the lines of CSV files.")
            .uses(Capability::Files)
            .options([
                OptionSpec::new("path", OptionType::Any, paths).required(),
                OptionSpec::new("column", OptionType::list(OptionType::Any), columns),
                OptionSpec::string("nullFormat", "A field equal to this is NULL."),
            ])
            .options(Dialect::specs())
    }

    fn new(context: &Context) -> Result<Self> {
        let Options { path, column, null_format } = context.options()?;
        let paths = options::strings(&path, "path")?;
        if paths.is_empty() {
            return Err(fault!("`path` must name at least one file or folder").at("path"));
        }
        let (dialect, columns) = (Dialect::new(context)?, Columns::new(&column)?);
        Ok(Self { paths, dialect, fields: columns.fields(), columns, null_format })
    }
}

impl TextFileReader {
    /// A file that several paths lead to is read once.
    fn find_files(&self) -> Result<Vec<InputFile>> {
        let search = Search { wildcards_cross_folders: true, ..Search::default() };
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        let mut fruitless = Vec::new();
        for path in &self.paths {
            let files = search.find(0, path).map_err(|fault| fault.at("path"))?;
            if files.is_empty() {
                fruitless.push(fault!("no file was found at `{path}`").at("path"));
            }
            for file in files {
                if seen.insert(files::absolute(&file.path)?) {
                    found.push(file);
                }
            }
        }
        if found.is_empty() {
            return Err(fault!("no file was found at `{}`", self.paths.join("`, `")).at("path"));
        }
        fruitless.into_iter().try_for_each(report::warn)?;
        Ok(found)
    }
}

impl Source for TextFileReader {
    fn plan(&self) -> Result<Plan> {
        Ok(record::plan(true))
    }

    fn into_enumerator(self, state: Option<Vec<u8>>) -> Result<Box<dyn Enumerator>> {
        rtunnel_file_input::enumerator(state, || self.find_files())
    }

    fn into_reader(self) -> Result<Box<dyn Reader>> {
        Ok(rtunnel_file_input::reader(self))
    }
}

impl RowMaker for TextFileReader {
    fn layout(&self, _table: usize) -> Result<&Layout> {
        Ok(&self.dialect.layout)
    }

    fn begin_file(&mut self, _file: &InputFile, _header: Option<&Record>) -> Result<()> {
        Ok(())
    }

    fn check_first(&mut self, line: &Record) -> Result<()> {
        match line.likely_delimiter().filter(|_| self.dialect.has_default_delimiter) {
            Some(likely) => report::warn(fault!(
                "a file's first line has no comma; if {} divides its fields, set `fieldDelimiter`",
                quote(likely.to_string())
            )),
            None => Ok(()),
        }
    }

    fn fields(&mut self, _line: &Record) -> &Arc<[Field]> {
        &self.fields
    }

    fn fill(&mut self, line: &Record, batch: &mut Batch, losses: &mut Losses) -> Result<bool> {
        let trims = self.dialect.leaves_trimming;
        let text = |index: usize| {
            let text = line.text(index).unwrap_or_default();
            if trims { text.trim_matches([' ', '\t']) } else { text }
        };
        if line.field_count() == 1 && !line.is_quoted(0) && text(0).is_empty() {
            return Ok(false);
        }
        let null_format = self.null_format.as_deref();
        let field = |index| Some(text(index)).filter(|&text| Some(text) != null_format);
        let filled = self.columns.fill(line.field_count(), field, batch, losses);
        filled.map_err(|fault| fault!("{fault}; the line is {}", quote(line.raw)))?;
        Ok(true)
    }
}

#[cfg(test)]
mod tests;
