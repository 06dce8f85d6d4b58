//! The options that say how the files are written.

use std::collections::BTreeMap;

use rtunnel_file_input::{Charset, Compression, Layout, OptionNames, Syntax};
use rtunnel_sdk::formats::quote;
use rtunnel_sdk::{Context, OptionSpec, OptionType, Result, fault};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    field_delimiter: Option<String>,
    skip_header: bool,
    encoding: String,
    #[serde(default)]
    compress: String,
    #[serde(default)]
    csv_reader_config: BTreeMap<String, String>,
}

pub struct Dialect {
    pub layout: Layout,
    /// Fields are to be trimmed, and the layout does not do it.
    pub leaves_trimming: bool,
    pub has_default_delimiter: bool,
}

impl Dialect {
    pub fn specs() -> [OptionSpec; 5] {
        let switches = "`useTextQualifier` and `trimWhitespace` switch quotes and trimming off.";
        [
            OptionSpec::string("fieldDelimiter", "One character; a comma if not given."),
            OptionSpec::boolean("skipHeader", "Drops each file's first line.").default(false),
            OptionSpec::string("encoding", "The files' character encoding.").default("UTF-8"),
            OptionSpec::string("compress", "`gzip`, for packed files."),
            OptionSpec::new("csvReaderConfig", OptionType::map(OptionType::String), switches),
        ]
    }

    pub fn new(context: &Context) -> Result<Self> {
        let options: Options = context.options()?;
        let (quotes, trim) = switches(&options.csv_reader_config)?;
        let has_default_delimiter = options.field_delimiter.is_none();
        let delimiter = options.field_delimiter.unwrap_or(",".into());
        check_delimiter(&delimiter, quotes).map_err(|fault| fault.at("fieldDelimiter"))?;
        let encoding = Some(options.encoding.trim()).filter(|name| !name.is_empty());
        let layout = Layout {
            compression: Compression::named(options.compress.trim())
                .map_err(|fault| fault.context("`compress`").at("compress"))?,
            charset: Charset::named(encoding.unwrap_or("UTF-8"))
                .map_err(|fault| fault.at("encoding"))?,
            syntax: match quotes {
                true => Syntax::Csv { delimiter, trim },
                false => Syntax::Delimited { delimiter },
            },
            skip_lines: options.skip_header.into(),
            option_names: OptionNames {
                encoding: Some("encoding"),
                delimiter: Some("fieldDelimiter"),
                gzip: Some(r#""compress": "gzip""#),
            },
            ..Layout::default()
        };
        Ok(Self { layout, leaves_trimming: trim && !quotes, has_default_delimiter })
    }
}

fn check_delimiter(delimiter: &str, quotes: bool) -> Result<()> {
    let shown = quote(delimiter);
    if delimiter.chars().count() != 1 {
        let hint = if delimiter.starts_with('\\') { "; write a single backslash" } else { "" };
        Err(fault!("`fieldDelimiter` must be one character, not {shown}{hint}"))
    } else if matches!(delimiter, "\r" | "\n") || quotes && delimiter == "\"" {
        Err(fault!("`fieldDelimiter` cannot be {shown}, which has another meaning in a file"))
    } else {
        Ok(())
    }
}

/// Whether fields may be quoted, and whether they are trimmed.
fn switches(config: &BTreeMap<String, String>) -> Result<(bool, bool)> {
    let (mut quotes, mut trim) = (true, true);
    for (name, value) in config {
        match (name.as_str(), value.to_ascii_lowercase().parse()) {
            ("useTextQualifier", Ok(on)) => quotes = on,
            ("trimWhitespace", Ok(on)) => trim = on,
            // The first guards DataX's memory, which the limit on a line's length does here.
            ("safetySwitch", Ok(_)) | ("skipEmptyRecords", Ok(true)) => {}
            _ => {
                let refusal = fault!(
                    "`csvReaderConfig.{name}` = {} is not supported; useTextQualifier, \
                     trimWhitespace and safetySwitch may be true or false, and skipEmptyRecords true",
                    quote(value)
                );
                return Err(refusal.at(name).at("csvReaderConfig"));
            }
        }
    }
    Ok((quotes, trim))
}
