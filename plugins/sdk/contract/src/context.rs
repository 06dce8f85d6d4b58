//! What the host tells a stage, and what the stage answers at planning.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::change_log::Changelog;
use crate::{Result, Role, Table, TablePath, Tolerances, fault};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Batch,
    Streaming,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobInfo {
    pub name: String,
    /// Differs from run to run, but a run that continues another has the same.
    pub id: u64,
    pub mode: Mode,
    /// Checkpoints are stored, so snapshots and commits may come back after a crash.
    #[serde(default)]
    pub recovery: bool,
    /// A few rows are read, and the host shows a sink's writes in place of making them.
    /// A source must look at its input without taking anything from it.
    #[serde(default)]
    pub dry_run: bool,
    /// The losses that the job accepts. Any other must be a bad row or a fault.
    #[serde(default)]
    pub tolerate: Tolerances,
    /// A command such as `copy` wrote the job, so its user knows flags and not options.
    #[serde(default)]
    pub command_line: bool,
    /// The job's `checkpoint.interval`. Without it, a job that takes checkpoints has one of seconds.
    #[serde(default)]
    pub checkpoint_interval_ms: Option<u64>,
    /// The engine takes all of an enumerator's splits before any is read, and may have a split read
    /// again. The enumerator stays open until the job's end.
    #[serde(default)]
    pub splits_ahead: bool,
}

/// Everything that a plugin knows about its place in a job.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Context {
    pub job: JobInfo,
    pub role: Role,
    /// The plugin's name, as its description spells it.
    pub plugin: String,
    /// The block's `plugin_output`.
    pub output_name: Option<String>,
    /// The block's options as JSON; see [`Context::options`].
    pub options: Box<RawValue>,
    /// For a sink, the options once for each input table, with table placeholders filled in.
    pub table_options: Vec<Box<RawValue>>,
    pub inputs: Vec<Table>,
    /// The planned outputs. Empty while planning.
    pub outputs: Vec<Table>,
    /// How many readers, transforms or writers run side by side.
    pub parallelism: usize,
    /// Which of them this one is, from 0.
    pub subtask: usize,
    /// The host has made a sink exactly once whose plan said `prefers_exactly_once`.
    #[serde(default)]
    pub exactly_once: bool,
    /// Only in `discover`, for a source that has planned a `changelog`: its enumerator's snapshot, if
    /// the job is continued and that is text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saved_state: Option<String>,
}

impl Context {
    /// The block's options, checked and converted by the plugin's description. A field of type
    /// `Box<RawValue>` keeps every digit of a number.
    pub fn options<T: DeserializeOwned>(&self) -> Result<T> {
        parse_options(&self.options)
    }

    /// A sink's options for one input table.
    pub fn table_options<T: DeserializeOwned>(&self, table: usize) -> Result<T> {
        parse_options(self.table_options.get(table).unwrap_or(&self.options))
    }

    /// The name of a table whose schema gives none.
    pub fn default_table_path(&self) -> TablePath {
        let name = self.output_name.as_deref().unwrap_or("default.default.default");
        TablePath::parse(name, false).unwrap_or_else(|_| TablePath::whole(name))
    }
}

fn parse_options<T: DeserializeOwned>(json: &RawValue) -> Result<T> {
    serde_json::from_str(json.get()).map_err(|error| {
        // The position is in JSON that the user never saw.
        let message = error.to_string();
        fault!(
            "cannot read the options: {}",
            message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause)
        )
    })
}

/// A stage's answer at planning.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Plan {
    /// What a source or transform emits.
    pub outputs: Vec<Table>,
    /// A source that never ends by itself, and so needs a streaming job.
    pub unbounded: bool,
    /// A source that learns its tables only by connecting, in `discover`.
    pub deferred: bool,
    /// `discover` has more input to look through, and is to be called again on the same instance.
    pub discovering: bool,
    /// A source whose snapshots say exactly which rows are left to read.
    pub resumable: bool,
    /// A source whose rows are the changes in a database's log.
    pub changelog: Option<Changelog>,
    /// A sink that doubles the rows that it is given again after a restart.
    pub appends: bool,
    /// A sink that holds its rows in its commits, in memory, to apply them exactly once. It needs
    /// stored checkpoints and resumable sources, and gets a barrier every few megabytes.
    pub exactly_once: bool,
    /// A sink that can work in that way, and should wherever the job allows it. Its context says
    /// whether it is to.
    pub prefers_exactly_once: bool,
    /// A sink that calls `clear-once`, so that its writers must all be in one process.
    pub clears_keys: bool,
    /// A sink in which no row overwrites or removes another. Only then may one reader's rows be
    /// dealt out among several writers, which can be more than `plan` was told.
    pub ignores_order: bool,
    /// A sink that counts what it would change, for which a dry run must read all the input.
    pub forecasts: bool,
    /// How often a transform wants `tick`.
    pub tick_ms: Option<u32>,
    /// The most rows that one call may be given, for a stage that is slow on purpose.
    pub max_batch_rows: Option<u32>,
}

impl Plan {
    pub fn new(outputs: Vec<Table>) -> Self {
        Self { outputs, ..Self::default() }
    }
}
