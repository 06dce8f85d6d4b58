//! What the command line can ask for. Those of `copy` and of the commands for `files` are apart.

mod copy;
mod files;
mod follow;
mod plugins;

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, Args, Parser, Subcommand};
pub use copy::{Copy, Ends, Verify};
pub use files::{Connection, Export, FileFormat, FileReading, Import, Init};
pub use follow::{Cutover, Follow};
pub use plugins::{Install, Language, NewPlugin, TestPlugin};
use rtunnel_contract::Tolerance;

const PASSWORDS: &str = "Passwords may be in RTUNNEL_FROM_PASSWORD and RTUNNEL_TO_PASSWORD, and those of Sentinels in RTUNNEL_FROM_SENTINEL_PASSWORD and RTUNNEL_TO_SENTINEL_PASSWORD.";

const PASSWORD: &str =
    "The password may be in RTUNNEL_PASSWORD, where a printed job looks for it too.";

/// Moves data into and out of Redis, through sandboxed WebAssembly plugins.
#[derive(Parser)]
#[command(
    name = "rtunnel",
    version,
    max_term_width = 80,
    after_help = "Exit codes: 0 done, 1 failed while running, 2 rejected with nothing written, 130 stopped by a signal, 141 standard output closed."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,

    /// Log progress; twice for plugins' debugging lines too
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,

    /// Print only warnings and errors: no progress and no summary
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,

    /// With json, each message on standard error is one object on one line
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text", value_parser = ["text", "json"])]
    pub log_format: String,
    /// A mapping that comes before the installed and bundled ones, to try a plugin without installing it
    #[arg(long, global = true, value_name = "FILE")]
    pub plugin_mapping: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Load CSV, JSON, Parquet or Excel files into Redis
    #[command(after_help = PASSWORD)]
    Import(Box<Import>),
    /// Save keys as a CSV, JSON or Parquet file
    #[command(after_help = PASSWORD)]
    Export(Box<Export>),
    /// Run a job
    Run(Box<Run>),
    /// Copy keys of every type, with their expiry, from one Redis to another
    #[command(after_help = PASSWORDS)]
    Copy(Box<Copy>),
    /// End a copy that follows, once both ends are proven equal. Stop the writers first
    Cutover(Cutover),
    /// Compare the keys of two Redis databases, and print those that differ
    #[command(after_help = PASSWORDS)]
    Verify(Box<Verify>),
    /// Print a job that reads a file or some keys, or show what keys a Redis has
    #[command(after_help = PASSWORD)]
    Init(Box<Init>),
    /// Print a job as it is loaded, as JSON
    Show {
        #[command(flatten)]
        job: JobFile,
        /// Show secrets too
        #[arg(long)]
        reveal: bool,
    },
    /// List the plugins, print the options of one, or show what a file holds before it is installed
    Plugins {
        /// A plugin's name, or a file, an http(s) URL or `oci://HOST/NAME:TAG`
        name: Option<String>,
        /// The hash that the file must have. Plain http requires it
        #[arg(long, value_name = "HEX", requires = "name")]
        sha256: Option<String>,
    },
    /// Install components from files, http(s) URLs or OCI registries
    InstallPlugin(Install),
    /// Remove an installed component, named by itself or by one of its plugins
    UninstallPlugin {
        /// As `rtunnel plugins` lists it
        name: String,
    },
    /// Start a plugin of your own, in Rust, Python or JavaScript
    NewPlugin(NewPlugin),
    /// Check that a plugin does what every connector must
    TestPlugin(TestPlugin),
    /// Put a plugin into an OCI registry, with Docker's login
    PublishPlugin {
        /// The .wasm file
        file: PathBuf,
        /// As in `oci://HOST/TEAM/NAME:TAG`
        target: String,
    },
    /// Print the script that completes rtunnel's arguments in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder, for a release
    #[command(hide = true)]
    ManPages { folder: PathBuf },
    /// Write the bundled plugins' native code into a folder, for a release
    #[command(hide = true)]
    Precompile { folder: PathBuf },
    /// Print docs/options.md
    #[command(hide = true)]
    OptionReference,
    /// Compile the component on standard input, for the rtunnel that starts this
    #[command(hide = true)]
    CompilePlugin,
    /// One part of a job on Flink or Spark, whose jar starts this
    #[command(hide = true)]
    Worker { folder: PathBuf },
}

#[derive(Args)]
pub struct JobFile {
    /// The job file: SeaTunnel's HOCON or JSON, DataX's JSON, or ArkFlow's YAML
    #[arg(required_unless_present = "config")]
    job: Option<PathBuf>,

    /// The job file, as SeaTunnel's scripts take it
    #[arg(short, long, value_name = "JOB", conflicts_with = "job")]
    config: Option<PathBuf>,

    /// A value for ${NAME} in the job
    #[arg(short = 'i', long = "variable", value_name = "NAME=VALUE")]
    pub variables: Vec<String>,

    /// Values for a DataX job's variables, as "-Da=1 -Db=x"
    #[arg(short, long, value_name = "DEFINITIONS", allow_hyphen_values = true)]
    pub params: Vec<String>,
}

impl JobFile {
    pub fn path(&self) -> PathBuf {
        self.job.clone().or(self.config.clone()).unwrap_or_default()
    }
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub job: JobFile,

    /// The job's name, in place of job.name
    #[arg(short, long)]
    pub name: Option<String>,

    /// Check the job and print what each plugin may reach, without connecting to anything
    #[arg(long, conflicts_with_all = ["dry_run", "report", "metrics"])]
    pub check: bool,

    /// Print the job with its secrets encoded as shade.identifier says, and run nothing
    #[arg(long, conflicts_with_all = ["dry_run", "report", "metrics"])]
    pub encrypt: bool,

    /// Print the job with its secrets decoded, and run nothing
    #[arg(long, conflicts_with_all = ["dry_run", "report", "metrics"])]
    pub decrypt: bool,

    #[command(flatten)]
    pub execution: Execution,

    /// local (the default), flink or spark. Arguments that are not listed here go to bin/flink or bin/spark-submit
    #[arg(long)]
    pub engine: Option<String>,

    /// Flink's target: local, remote, yarn-session, yarn-per-job, yarn-application, kubernetes-session or kubernetes-application.
    /// Spark's master: local, `local[N]`, `spark://HOST:PORT`, yarn or `k8s://ADDRESS`
    #[arg(short, long, visible_alias = "target", value_name = "TARGET")]
    pub master: Option<String>,

    /// Flink's action: run (the default) or run-application. Spark's deploy mode: client (the default) or cluster
    #[arg(short = 'e', long, value_name = "MODE")]
    pub deploy_mode: Option<String>,

    /// Print the command that would submit the job to Flink or Spark, and run nothing
    #[arg(long, conflicts_with_all = ["dry_run", "report"])]
    pub print_command: bool,
}

/// How any job is run.
#[derive(Args, Default)]
pub struct Execution {
    /// Show the first rows, and what would be written, replaced and deleted. Nothing is changed
    #[arg(long, conflicts_with_all = ["report", "metrics"])]
    pub dry_run: bool,

    /// Make every warning of a probable mistake a fault
    #[arg(long)]
    pub strict: bool,

    /// Accept these losses, which otherwise fail the job. The summary counts them
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', ignore_case = true, value_parser = tolerance_parser())]
    pub tolerate: Vec<Tolerance>,

    /// Store checkpoints in this folder, and continue from the last one that it holds
    #[arg(long, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,

    /// Start afresh if the state folder's job has finished; an unfinished one is still continued
    #[arg(long, requires = "state_dir")]
    pub rerun: bool,

    /// Continue the state folder's job although it was edited, if its saved positions still hold
    #[arg(long, requires = "state_dir")]
    pub accept_changes: bool,
    /// Write the summary to this file as JSON, however the job ends
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,

    /// Serve Prometheus figures at http://ADDR/metrics, and /healthz, while the job runs, as in 127.0.0.1:9464
    #[arg(long, value_name = "ADDR")]
    pub metrics: Option<String>,
}

fn tolerance_parser() -> impl TypedValueParser<Value = Tolerance> {
    PossibleValuesParser::new(Tolerance::ALL.map(Tolerance::name))
        .try_map(|name| Tolerance::named(&name).ok_or("no such loss"))
}

/// For a command that refuses a state folder, and says why.
fn hide_recovery(flag: Arg) -> Arg {
    let is_hidden = ["state_dir", "rerun", "accept_changes"].contains(&flag.get_id().as_str());
    flag.hide(is_hidden)
}

#[derive(Args)]
pub struct KeySelection {
    /// Only the keys that match this Redis glob, or one of several
    #[arg(long = "match", alias = "keys", value_name = "GLOB")]
    pub patterns: Vec<String>,
    /// Not the keys that match this one. It may be repeated too
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
}

impl Command {
    pub fn execution(&self) -> Option<&Execution> {
        match self {
            Self::Run(run) => Some(&run.execution),
            Self::Import(import) => Some(&import.execution),
            Self::Export(export) => Some(&export.execution),
            Self::Copy(copy) => Some(&copy.ends.execution),
            Self::Verify(verify) => Some(&verify.ends.execution),
            _ => None,
        }
    }
}
