//! A job as its file describes it, before any plugin is loaded.
//!
//! `document` tells the dialects apart, and one of the front ends (`seatunnel`, `datax`, `arkflow`)
//! makes the [`Job`]; after that the dialect only words messages. They share the tree (`node`), the
//! checks on `options` and on `unknown` ones, lenient `json`, the `assignments` of `-i`, the
//! `expansion` of `${name}` and the names left `unfilled`, and the `masking` of secrets.

mod arkflow;
mod assignments;
mod datax;
pub mod diagnostics;
mod document;
mod expansion;
mod json;
mod masking;
mod node;
pub mod options;
pub mod placeholders;
mod purpose;
mod seatunnel;
#[cfg(test)]
mod testing;
mod unfilled;
mod unknown;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use assignments::{Assignment, assignments};
pub use diagnostics::{Dialect, Position, Problem, Reporter, Term};
pub use document::Document;
pub use expansion::expand;
pub use node::{Members, Node, Number, Value};
pub use options::OptionReader;
pub use purpose::Purpose;
use rtunnel_contract::{Mode, Role, Tolerances};
pub use seatunnel::PLACEHOLDERS;
use serde::{Deserialize, Serialize};
pub use unfilled::{Filling, Unfilled};

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_DEPTH: usize = 64;

/// Each block needs a thread or more.
const MAX_BLOCKS: usize = 1000;

/// The most instances that one stage may have.
pub const MAX_PARALLELISM: i64 = 256;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub settings: Settings,
    /// Each block comes after its inputs.
    pub blocks: Vec<Block>,
    #[serde(skip)]
    pub unfilled: Unfilled,
}

/// One use of a plugin.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Block {
    pub role: Role,
    pub plugin: String,
    pub at: Position,
    /// An object, without the keys that wire the block.
    pub options: Node,
    pub output_name: Option<String>,
    /// Positions in [`Job::blocks`].
    pub inputs: Vec<usize>,
    /// It gets the rows that its inputs reject, in place of their output.
    pub takes_rejects: bool,
    /// Otherwise a source has the job's, and other blocks have their inputs'.
    pub parallelism: Option<usize>,
}

impl Block {
    /// The same block with other options.
    pub fn with(&self, options: Node) -> Self {
        Self { options, ..self.clone() }
    }

    /// Not yet wired to any other.
    fn new(role: Role, plugin: String, at: Position, options: Node) -> Self {
        Self {
            role,
            plugin,
            at,
            options,
            output_name: None,
            inputs: Vec::new(),
            takes_rejects: false,
            parallelism: None,
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Settings {
    pub name: String,
    pub mode: Mode,
    pub parallelism: usize,
    /// Without it, the engine chooses.
    pub checkpoint_interval: Option<Duration>,
    pub checkpoint_timeout: Option<Duration>,
    pub checkpoint_min_pause: Duration,
    /// How often a job that lost a connection is continued, and the line that asks for it.
    pub retries: Option<(u64, Position)>,
    pub retry_pause: Duration,
    /// In a streaming job, the times in which all the retries and all of `max_bad_rows` come back.
    pub retry_window: Option<Duration>,
    pub bad_row_window: Option<Duration>,
    pub reader_rate: Rate,
    /// Of all the readers together.
    pub job_rate: Rate,
    pub max_bad_rows: Option<u64>,
    pub max_bad_share: Option<f64>,
    /// The job fails if all its rows are bad, whatever the limits allow.
    pub needs_good_row: bool,
    pub bad_row_file: Option<PathBuf>,
    /// What plugins must not reach, beyond what its blocks and this process tell of.
    pub protected: Vec<(Purpose, PathBuf)>,
    /// The losses that the job accepts.
    pub tolerate: Tolerances,
    /// The summary ends in a block of totals, one to a line.
    pub closing_statistics: bool,
    /// Its rows stand for whole keys, so progress and summary speak of those.
    pub moves_keys: bool,
    #[serde(skip)]
    pub logging: Logging,
    /// The block where a cluster's own options are written, if the dialect has one.
    #[serde(skip)]
    pub cluster_options: Option<Node>,
}

/// For the log alone; warnings, errors and the summary always go to standard error.
#[derive(Debug, Clone, Default)]
pub struct Logging {
    pub level: Option<tracing::Level>,
    pub json: bool,
    pub file: Option<PathBuf>,
}

/// The most that may be read in a second.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Rate {
    pub rows: Option<u64>,
    pub bytes: Option<u64>,
}

impl Rate {
    /// The share of one among so many that cannot agree on who reads next.
    pub fn divided(self, parts: usize) -> Self {
        let share = |rate: Option<u64>| rate.map(|rate| (rate / parts as u64).max(1));
        Self { rows: share(self.rows), bytes: share(self.bytes) }
    }
}

/// Reads a job file, and leaves its text with the reporter for showing lines.
fn read_file<'a>(path: &Path, reporter: &'a Reporter) -> Result<&'a str, Problem> {
    let name = path.display();
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Problem::new(format!("cannot read the job file {name}: {error}")))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Problem::new(format!("the job file {name} is larger than the limit of 16 MB")));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let line = text.lines().position(|line| line.contains('\u{fffd}')).unwrap_or(0) + 1;
        return Err(Problem::new(format!(
            "{name}, line {line}: the text is not UTF-8; save the file as UTF-8"
        )));
    }
    // HOCON takes a lone CR for a space, which would make such a file one long line.
    let text = if text.contains('\n') { text.into_owned() } else { text.replace('\r', "\n") };
    // Even a line that does not parse may be quoted.
    reporter.secrets.write().learn_des_keys(&text);
    Ok(reporter.set_file(name.to_string(), text))
}
