//! A job as its file describes it, before any plugin is loaded.
//!
//! A dialect's front end (`seatunnel`) makes the [`Job`]; nothing after it knows the dialect.

mod node;
pub mod options;
pub mod seatunnel;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use node::{Members, Node, Number, Value};
use rtunnel_contract::{Mode, Role};

use crate::diagnostics::{Position, Problem, Reporter};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// The most instances that one stage may have.
pub const MAX_PARALLELISM: i64 = 256;

#[derive(Debug)]
pub struct Job {
    pub settings: Settings,
    /// Each block comes after its inputs.
    pub blocks: Vec<Block>,
}

/// One use of a plugin.
#[derive(Debug)]
pub struct Block {
    pub role: Role,
    pub plugin: String,
    pub at: Position,
    /// An object, without the keys that wire the block.
    pub options: Node,
    pub output_name: Option<String>,
    /// Positions in [`Job::blocks`].
    pub inputs: Vec<usize>,
    /// Otherwise a source has the job's, and other blocks have their inputs'.
    pub parallelism: Option<usize>,
}

#[derive(Debug, Clone)]
pub struct Settings {
    pub name: String,
    pub mode: Mode,
    pub parallelism: usize,
    /// Without it, the only barrier is the last.
    pub checkpoint_interval: Option<Duration>,
    pub checkpoint_timeout: Option<Duration>,
    pub checkpoint_min_pause: Duration,
    /// For each reader.
    pub rows_per_second: Option<u64>,
    pub bytes_per_second: Option<u64>,
    pub max_bad_rows: Option<u64>,
    pub max_bad_share: Option<f64>,
    pub bad_row_file: Option<PathBuf>,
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
    Ok(reporter.set_file(name.to_string(), text))
}
