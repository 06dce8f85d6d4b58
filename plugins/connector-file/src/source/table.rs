//! One table's options, checked.

use rtunnel_file_input::{Compression, InputFile, Layout, OptionNames, Search, Syntax};
use rtunnel_java_regex::Regex;
use rtunnel_sdk::schema::Schema;
use rtunnel_sdk::{Context, DataType, Fault, Field, OptionSpec, RawValue, Result, Table, fault};
use serde::Deserialize;

use crate::format::{self, Dialect, Format, without_effect};

const OPTION_NAMES: OptionNames = OptionNames {
    encoding: Some("encoding"),
    delimiter: Some("field_delimiter"),
    gzip: Some("archive_compress_codec = gz"),
};

/// Ignoring these would change which rows are read, or how.
const UNSUPPORTED: [&str; 4] =
    ["quote_char", "escape_char", "file_filter_modified_start", "file_filter_modified_end"];

pub fn describe() -> Vec<OptionSpec> {
    let whole = "Changes nothing: each file goes to one reader.";
    let mut specs = vec![
        OptionSpec::string("path", "A file, a folder to search, or a pattern with `*` and `?`."),
        format::format_option(),
        Schema::option(),
        OptionSpec::integer(
            "skip_header_row_number",
            0..=i64::MAX,
            "Lines to drop from each file.",
        )
        .default(0),
        OptionSpec::boolean("csv_use_header_line", "Take columns by the names in the first row.")
            .default(false),
        OptionSpec::strings("read_columns", "Text and csv: the columns to keep, in order."),
        OptionSpec::string("null_format", "Text and csv: a field equal to this is null."),
        OptionSpec::boolean("keep_empty_strings", "In csv, `\"\"` is the empty string, not null.")
            .default(false),
        OptionSpec::boolean("parse_partition_from_path", "Add a column for each `name=value`.")
            .default(true),
        OptionSpec::string(
            "file_filter_pattern",
            "A regex for a file's name, or for its path if it starts with `path`.",
        ),
        OptionSpec::string("filename_extension", "How a file's name must end."),
        OptionSpec::choice("archive_compress_codec", &["none", "gz"], "How the files are packed.")
            .default("none"),
        OptionSpec::boolean("enable_file_split", whole),
        OptionSpec::integer("file_split_size", 1..=i64::MAX, whole),
    ];
    specs.extend(format::describe("Changes nothing: each of these is recognised."));
    specs.extend(UNSUPPORTED.map(|name| OptionSpec::string(name, "Not supported.")));
    specs
}

#[derive(Deserialize)]
struct Options {
    path: Option<String>,
    schema: Option<Schema>,
    skip_header_row_number: u64,
    csv_use_header_line: bool,
    #[serde(default)]
    read_columns: Vec<String>,
    null_format: Option<String>,
    keep_empty_strings: bool,
    parse_partition_from_path: bool,
    file_filter_pattern: Option<String>,
    filename_extension: Option<String>,
    archive_compress_codec: String,
    quote_char: Option<String>,
}

pub struct FileTable {
    pub path: String,
    pub format: Format,
    pub layout: Layout,
    /// The output, without the partition columns.
    pub table: Table,
    /// The names of a record's fields.
    pub names: Vec<String>,
    /// The field for each of the table's columns.
    pub positions: Vec<usize>,
    /// The delimiter was written `\|`, which was once a regex for a bar. Both divide fields.
    pub escaped_bar: bool,
    pub null_format: Option<String>,
    pub keep_empty_strings: bool,
    pub parse_partitions: bool,
    filter: Option<Regex>,
    extension: String,
}

impl FileTable {
    pub fn new(written: &RawValue, context: &Context, warnings: &mut Vec<Fault>) -> Result<Self> {
        let options: Options = serde_json::from_str(written.get())?;
        let path = options.path.clone().filter(|path| !path.is_empty());
        let path = path.ok_or_else(|| fault!("`path` is missing; name a file or a folder"))?;
        let dialect = Dialect::new(written)?;
        let format = dialect.format;
        refuse_unsupported(written, &options)?;
        warnings.extend(dialect.idle_options(written, &describe(), applies)?);

        let schema = options.schema.clone().unwrap_or_default();
        let mut table = schema.to_table(context.default_table_path())?;
        let whole_lines = format == Format::Text && !schema.has_columns();
        if whole_lines {
            table = table.with_field(Field::new("content", DataType::String));
        } else if options.schema.is_none() {
            return Err(fault!("`schema` is missing; write `schema {{ fields {{ id = int }} }}`"));
        }
        let names: Vec<String> = table.fields.iter().map(|field| field.name.clone()).collect();
        let mut positions: Vec<usize> = (0..names.len()).collect();
        if format != Format::Json && !options.read_columns.is_empty() {
            positions = pick(&table, &options.read_columns).map_err(|f| f.at("read_columns"))?;
        }

        let escaped_bar = dialect.field_delimiter == "\\|";
        let delimiter = if escaped_bar { "|".into() } else { dialect.field_delimiter.clone() };
        let layout = Layout {
            compression: Compression::named(&options.archive_compress_codec)?,
            charset: dialect.charset,
            syntax: match format {
                Format::Csv => Syntax::Csv { delimiter, trim: false },
                Format::Text if !whole_lines => Syntax::Delimited { delimiter },
                _ => Syntax::Lines,
            },
            line_end: (!dialect.ends_rows_at_line_ends()).then_some(dialect.row_delimiter),
            skip_lines: if format == Format::Json { 0 } else { options.skip_header_row_number },
            header: format == Format::Csv && options.csv_use_header_line,
            binary: format != Format::Json
                && table.fields.iter().any(|field| holds_bytes(&field.data_type)),
            option_names: OPTION_NAMES,
        };
        table.fields = positions.iter().map(|&position| table.fields[position].clone()).collect();
        let filter = options.file_filter_pattern.as_deref().map(Regex::new).transpose();
        Ok(Self {
            path,
            format,
            layout,
            table,
            names,
            positions,
            escaped_bar,
            null_format: options.null_format,
            keep_empty_strings: options.keep_empty_strings,
            parse_partitions: options.parse_partition_from_path,
            filter: filter.map_err(|fault| fault.at("file_filter_pattern"))?,
            extension: options.filename_extension.unwrap_or_default(),
        })
    }

    pub fn find(&self, position: usize) -> Result<Vec<InputFile>> {
        let filter = |path: &str| self.takes(path);
        let search = Search { skip_hidden: true, filter: Some(&filter), ..Search::default() };
        let mut files = search.find(position, &self.path)?;
        files.retain(|file| file.size > 0);
        match files.first() {
            Some(file) if self.names.is_empty() => {
                Err(fault!("`schema` lists no columns to read {} into", file.path).at("schema"))
            }
            _ => Ok(files),
        }
    }

    fn takes(&self, path: &str) -> Result<bool> {
        let name = path.rsplit('/').next().unwrap_or(path);
        if name == "_SUCCESS" || !name.ends_with(&self.extension) {
            return Ok(false);
        }
        let Some(filter) = &self.filter else { return Ok(true) };
        // With `path = "."`, the regex `.*` starts with the path only by accident.
        let is_for_paths = filter.as_str().starts_with(&self.path) && filter.as_str().contains('/');
        filter.matches_whole(if is_for_paths { path } else { name })
    }
}

fn applies(option: &str, format: Format) -> bool {
    match option {
        "csv_use_header_line" | "keep_empty_strings" => format == Format::Csv,
        "field_delimiter" | "skip_header_row_number" | "read_columns" | "null_format" => {
            format != Format::Json
        }
        _ => true,
    }
}

fn refuse_unsupported(written: &RawValue, options: &Options) -> Result<()> {
    let is_usual_quote = options.quote_char.as_deref() == Some("\"");
    let supported =
        |name: &str| !UNSUPPORTED.contains(&name) || name == "quote_char" && is_usual_quote;
    let reason = "here, which would give other rows than it asks for; remove it";
    without_effect(written, &describe(), supported, reason)?.pop().map_or(Ok(()), Err)
}

fn pick(table: &Table, names: &[String]) -> Result<Vec<usize>> {
    let position = |(place, name): (usize, &String)| match names[..place].contains(name) {
        true => Err(fault!("`{name}` is listed twice").at(place)),
        false => table.require(name).map_err(|fault| fault.at(place)),
    };
    names.iter().enumerate().map(position).collect()
}

fn holds_bytes(data_type: &DataType) -> bool {
    match data_type {
        DataType::Array(item) => holds_bytes(item),
        DataType::Map { key, value } => holds_bytes(key) || holds_bytes(value),
        DataType::Row(fields) => fields.iter().any(|field| holds_bytes(&field.data_type)),
        other => *other == DataType::Bytes,
    }
}
