//! The arguments of the commands for plugins' users and authors.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

#[derive(Args)]
pub struct Install {
    /// A file, an http(s) URL or `oci://HOST/NAME:TAG`. With --upgrade, the name of an installed component
    #[arg(required_unless_present_any = ["from", "upgrade"], conflicts_with = "from", value_name = "SOURCE")]
    pub sources: Vec<String>,
    /// The hash that the source must have; once for each source. Plain http requires it
    #[arg(long, value_name = "HEX", conflicts_with_all = ["from", "upgrade"])]
    pub sha256: Vec<String>,
    /// Install exactly the components of this plugin-mapping.toml, or those that SeaTunnel's plugin_config lists
    #[arg(long, value_name = "FILE")]
    pub from: Option<PathBuf>,
    /// Take the newest that each component's origin has
    #[arg(long)]
    pub upgrade: bool,
    /// Take names from other components, allow more capabilities than before, or go back a version
    #[arg(long)]
    pub force: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Language {
    Rust,
    Python,
    #[value(alias = "javascript")]
    Js,
}

#[derive(Args)]
pub struct NewPlugin {
    /// A new or empty folder, whose name becomes the plugin's
    pub dir: PathBuf,
    /// The part that it plays in a job
    #[arg(long, default_value = "transform", value_parser = ["source", "transform", "sink"])]
    pub role: String,
    /// The language that it is written in
    #[arg(long, value_enum, default_value = "rust")]
    pub lang: Language,
    /// Replace the contract and the SDK in an existing project with this rtunnel's, and nothing else
    #[arg(long, conflicts_with_all = ["role", "lang"])]
    pub update: bool,
}

#[derive(Args)]
pub struct TestPlugin {
    /// The .wasm file
    pub file: PathBuf,
    /// A job that uses its plugins, for their options and input. A sink really writes, so name test servers only
    #[arg(long, value_name = "FILE")]
    pub job: Option<PathBuf>,
    /// Set a variable of that job
    #[arg(short = 'i', long = "variable", value_name = "NAME=VALUE", requires = "job")]
    pub variables: Vec<String>,
}
