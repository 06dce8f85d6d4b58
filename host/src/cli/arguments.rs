use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, Subcommand};

/// Moves data into and out of Redis, through sandboxed WebAssembly plugins.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 done, 1 failed while running, 2 rejected with nothing written, 130 stopped by a signal."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,

    /// Log progress; twice for plugins' debugging lines too
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,

    /// A mapping that comes before the installed and bundled ones, to try a plugin without installing it
    #[arg(long, global = true, value_name = "FILE")]
    pub plugin_mapping: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a job
    Run(Box<Run>),
    /// Print a job as it is loaded, as JSON
    Show {
        #[command(flatten)]
        job: JobFile,
        /// Show secrets too
        #[arg(long)]
        reveal: bool,
    },
    /// List the plugins, or print the options of one
    Plugins { name: Option<String> },
    /// Install components from files or http(s) URLs
    InstallPlugin {
        #[arg(required = true, value_name = "SOURCE")]
        sources: Vec<String>,
        /// The hash that the source must have; once for each source. Plain http requires it
        #[arg(long, value_name = "HEX")]
        sha256: Vec<String>,
        /// Take names from other components, allow more capabilities than before, or go back a version
        #[arg(long)]
        force: bool,
    },
    /// Remove an installed component, named by itself or by one of its plugins
    UninstallPlugin { name: String },
    /// Start a plugin of your own, as a Rust project
    NewPlugin {
        dir: PathBuf,
        #[arg(long, default_value = "transform", value_parser = ["source", "transform", "sink"])]
        role: String,
    },
    /// One part of a job on Flink, whose jar starts this
    #[command(hide = true)]
    FlinkWorker { folder: PathBuf },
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
    #[arg(long)]
    pub check: bool,

    /// Print the job with its secrets encoded as shade.identifier says, and run nothing
    #[arg(long)]
    pub encrypt: bool,

    /// Print the job with its secrets decoded, and run nothing
    #[arg(long)]
    pub decrypt: bool,

    /// Make every warning of a probable mistake a fault
    #[arg(long)]
    pub strict: bool,

    /// Store checkpoints in this folder, and continue from the last one that it holds
    #[arg(long, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,

    /// Start afresh if the state folder's job has finished; an unfinished one is still continued
    #[arg(long, requires = "state_dir")]
    pub rerun: bool,

    /// local (the default) or flink. With flink, arguments that are not listed here go to bin/flink
    #[arg(long)]
    pub engine: Option<String>,

    /// Flink's target: local, remote, yarn-session, yarn-per-job, yarn-application, kubernetes-session or kubernetes-application
    #[arg(short, long, visible_alias = "target", value_name = "TARGET")]
    pub master: Option<String>,

    /// Flink's action: run (the default) or run-application
    #[arg(short = 'e', long, value_name = "MODE")]
    pub deploy_mode: Option<String>,

    /// Print the command that would submit the job to Flink, and run nothing
    #[arg(long)]
    pub print_command: bool,
}
