//! The options that say how a file is written.

use rtunnel_file_input::Charset;
use rtunnel_sdk::{Fault, OptionSpec, RawValue, Result, fault};
use serde::Deserialize;
use serde_json::{Map, Value as Json};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Text,
    Csv,
    Json,
}

pub struct Dialect {
    pub format: Format,
    pub field_delimiter: String,
    pub row_delimiter: String,
    pub charset: Charset,
}

#[derive(Deserialize)]
struct Options {
    file_format_type: Option<Format>,
    field_delimiter: Option<String>,
    row_delimiter: String,
    encoding: String,
}

const DATES: &[&str] = &["yyyy-MM-dd", "yyyy.MM.dd", "yyyy/MM/dd", "yyyyMMdd"];
const TIMES: &[&str] = &["HH:mm:ss", "HH:mm:ss.SSS", "HH:mm:ss.SSSSSS", "HH:mm:ss.SSSSSSSSS"];
const TIMESTAMPS: &[&str] = &[
    "yyyy-MM-dd HH:mm:ss",
    "yyyy-MM-dd HH:mm:ss.SSS",
    "yyyy-MM-dd HH:mm:ss.SSSSSS",
    "yyyy.MM.dd HH:mm:ss",
    "yyyy.MM.dd HH:mm:ss.SSSSSS",
    "yyyy/MM/dd HH:mm:ss",
    "yyyy/MM/dd HH:mm:ss.SSSSSS",
    "yyyyMMddHHmmss",
    "yyyy-MM-dd'T'HH:mm:ss",
    "yyyy-MM-dd'T'HH:mm:ss.SSS",
    "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
    "yyyy-MM-dd'T'HH:mm:ss.SSSSSSSSS",
];

pub fn format_option() -> OptionSpec {
    OptionSpec::choice("file_format_type", &["text", "csv", "json"], "How a row is written.")
}

/// `patterns` is the help for the three date and time patterns.
pub fn describe(patterns: &str) -> Vec<OptionSpec> {
    let pattern = |name, all: &[&str]| OptionSpec::choice(name, all, patterns).default(all[0]);
    vec![
        OptionSpec::string("field_delimiter", "Literal text: U+0001 for text and `,` for csv.")
            .alias("delimiter"),
        OptionSpec::string("row_delimiter", "Literal text between rows.").default("\n"),
        OptionSpec::string("encoding", "A character set, such as GBK.").default("UTF-8"),
        OptionSpec::choice("compress_codec", &["none"], "LZO is not supported.").default("none"),
        pattern("date_format", DATES),
        pattern("time_format", TIMES),
        pattern("datetime_format", TIMESTAMPS),
    ]
}

impl Dialect {
    pub fn new(options: &RawValue) -> Result<Self> {
        let options: Options = serde_json::from_str(options.get())?;
        let format = options
            .file_format_type
            .ok_or_else(|| fault!("`file_format_type` is missing; write text, csv or json"))?;
        let usual = if format == Format::Csv { "," } else { "\u{1}" };
        let dialect = Self {
            format,
            field_delimiter: options.field_delimiter.unwrap_or_else(|| usual.into()),
            row_delimiter: options.row_delimiter,
            charset: Charset::named(&options.encoding).map_err(|fault| fault.at("encoding"))?,
        };
        dialect.check_delimiters()?;
        Ok(dialect)
    }

    fn check_delimiters(&self) -> Result<()> {
        let (field, row) = (&self.field_delimiter, &self.row_delimiter);
        let has_fields = self.format != Format::Json;
        let used = [("row_delimiter", row)].into_iter();
        for (name, text) in used.chain(has_fields.then_some(("field_delimiter", field))) {
            if text.is_empty() {
                return Err(fault!("`{name}` must not be empty").at(name));
            }
            if self.format == Format::Csv && text.contains('"') {
                return Err(fault!("`{name}` cannot hold a quote in csv").at(name));
            }
        }
        let breaks_lines = self.ends_rows_at_line_ends() && field.contains(['\r', '\n']);
        if has_fields && (field.contains(row) || breaks_lines) {
            let fault = fault!("`field_delimiter` must not hold what ends a row");
            return Err(fault.at("field_delimiter"));
        }
        Ok(())
    }

    /// Warnings for the options that do not apply to the format.
    pub fn idle_options(
        &self,
        options: &RawValue,
        specs: &[OptionSpec],
        applies: fn(&str, Format) -> bool,
    ) -> Result<Vec<Fault>> {
        let reason = "in this `file_format_type`";
        without_effect(options, specs, |name| applies(name, self.format), reason)
    }

    /// Whether LF, CR and CRLF all end a row. Text has no quotes, so there a CR or CRLF is taken
    /// literally, which lets a value hold an LF.
    pub fn ends_rows_at_line_ends(&self) -> bool {
        match &*self.row_delimiter {
            "\n" => true,
            "\r" | "\r\n" => self.format != Format::Text,
            _ => false,
        }
    }
}

/// Warnings for the options that `applies` rules out, if they differ from their defaults.
pub fn without_effect(
    options: &RawValue,
    specs: &[OptionSpec],
    applies: impl Fn(&str) -> bool,
    reason: &str,
) -> Result<Vec<Fault>> {
    let written: Map<String, Json> = serde_json::from_str(options.get())?;
    let is_idle = |spec: &&OptionSpec| {
        let value = written.get(&spec.name);
        !applies(&spec.name) && value.is_some() && value != spec.default.as_ref()
    };
    let warn = |spec: &OptionSpec| fault!("`{}` has no effect {reason}", spec.name).at(&spec.name);
    Ok(specs.iter().filter(is_idle).map(warn).collect())
}
