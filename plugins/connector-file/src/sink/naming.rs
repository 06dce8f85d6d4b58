//! A file's name: `<stem>_<part><extension>`.

use rtunnel_sdk::{Fault, RawValue, Result, fault, system};
use serde::Deserialize;

use super::time_pattern::TimePattern;
use crate::format::Format;

const OPTION: &str = "file_name_expression";
const TRANSACTION: &str = "${transactionId}";
const UUID: &str = "${uuid}";
const NOW: &str = "${now}";

#[derive(Deserialize)]
struct Options {
    file_name_expression: String,
    filename_time_format: String,
    filename_extension: Option<String>,
    is_enable_transaction: bool,
    single_file_mode: bool,
}

pub struct Naming {
    expression: String,
    now: TimePattern,
    pub extension: String,
    pub single_file: bool,
}

pub fn stays_inside(path: &str) -> bool {
    !path.split('/').any(|name| name == "..")
}

impl Naming {
    pub fn new(written: &RawValue, format: Format, warnings: &mut Vec<Fault>) -> Result<Self> {
        let options: Options = serde_json::from_str(written.get())?;
        let expression = options.file_name_expression;
        if options.is_enable_transaction && !expression.contains(TRANSACTION) {
            let fault =
                fault!("add `{TRANSACTION}` to the name, or set `is_enable_transaction = false`");
            return Err(fault.at(OPTION));
        }
        let extension = match (options.filename_extension.as_deref(), format) {
            (None | Some(""), Format::Text) => "txt",
            (None | Some(""), Format::Csv) => "csv",
            (None | Some(""), Format::Json) => "json",
            (Some(written), _) => written.strip_prefix('.').unwrap_or(written),
        };
        for (name, text) in [
            (OPTION, &*expression),
            ("filename_time_format", &options.filename_time_format),
            ("filename_extension", extension),
        ] {
            if !stays_inside(text) {
                return Err(fault!("`{name}` must not lead out of `path` with `..`").at(name));
            }
        }
        let unknown = [TRANSACTION, UUID, NOW]
            .iter()
            .fold(expression.clone(), |rest, known| rest.replace(known, ""));
        if unknown.contains("${") {
            let known = format!("`{TRANSACTION}`, `{NOW}` and `{UUID}`");
            warnings.push(fault!("a placeholder is not filled in; names have {known}").at(OPTION));
        }
        let now = TimePattern::new(&options.filename_time_format);
        Ok(Self {
            expression,
            now: now.map_err(|fault| fault.at("filename_time_format"))?,
            extension: format!(".{extension}"),
            single_file: options.single_file_mode,
        })
    }

    /// What the names of one writer's files at a checkpoint start with.
    pub fn stem(&self, job: u64, writer: usize, checkpoint: u64) -> Result<String> {
        let transaction = format!("T_{job}_{:010x}_{writer}_{checkpoint}", system::random() >> 24);
        let (moment, mut now) = (system::local_now()?, Vec::new());
        self.now.write(Some(moment.date()), moment.time(), &mut now);
        let stem = self.expression.replace(TRANSACTION, &transaction).replace(UUID, &uuid());
        let stem = stem.replace(NOW, &String::from_utf8_lossy(&now));
        // A fixed name would replace the files of earlier checkpoints.
        let is_unique = [TRANSACTION, UUID].iter().any(|part| self.expression.contains(part));
        Ok(if is_unique || checkpoint == 1 { stem } else { format!("{stem}_T{checkpoint}") })
    }
}

fn uuid() -> String {
    let (high, low) = (system::random(), system::random());
    let version = high & 0x0FFF | 0x4000;
    let variant = low >> 50 | 0x8000;
    let (first, second, node) = (high >> 32, high >> 16 & 0xFFFF, low & 0xFFFF_FFFF_FFFF);
    format!("{first:08x}-{second:04x}-{version:04x}-{variant:04x}-{node:012x}")
}
