use rtunnel_sdk::{Result, fault};

use crate::Charset;

/// How a file's records are written. Empty lines are never records.
#[derive(Debug, Clone, Default)]
pub struct Layout {
    pub compression: Compression,
    /// A byte order mark overrules it.
    pub charset: Charset,
    pub syntax: Syntax,
    /// What ends a line, if not LF, CR and CRLF.
    pub line_end: Option<String>,
    /// Lines to drop from the top.
    pub skip_lines: u64,
    /// The first record after those names the fields.
    pub header: bool,
    /// Lets a UTF-8 file hold other bytes too. Otherwise they make their record a bad row.
    pub binary: bool,
    pub option_names: OptionNames,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Syntax {
    /// A line is one field.
    #[default]
    Lines,
    /// Fields between delimiters, with no quoting.
    Delimited { delimiter: String },
    /// With RFC 4180's quotes. `trim` drops the spaces and tabs around fields, outside quotes.
    Csv { delimiter: String, trim: bool },
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Compression {
    #[default]
    None,
    Gzip,
}

impl Compression {
    pub fn named(name: &str) -> Result<Self> {
        match &*name.to_ascii_lowercase() {
            "" | "none" => Ok(Self::None),
            "gz" | "gzip" => Ok(Self::Gzip),
            _ => Err(fault!("`{name}` files are not supported; unpack them first, or use gzip")),
        }
    }
}

/// The source's options, for advice in messages. None is an option that it lacks.
#[derive(Debug, Clone, Copy, Default)]
pub struct OptionNames {
    pub encoding: Option<&'static str>,
    pub delimiter: Option<&'static str>,
    /// A whole setting, such as `compress = gzip`.
    pub gzip: Option<&'static str>,
}

impl OptionNames {
    pub(crate) fn encoding_advice(self, example: &str) -> String {
        match self.encoding {
            Some(option) => format!("set `{option}` to the file's encoding, such as {example}"),
            None => "save the file as UTF-8".into(),
        }
    }
}
