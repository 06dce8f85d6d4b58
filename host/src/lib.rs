//! rtunnel moves data into and out of Redis through sandboxed WebAssembly plugins.
//!
//! | Module | Its job |
//! |---|---|
//! | `cli` | Arguments, commands, exit codes and the summary. |
//! | `conformance` | The checks of `test-plugin`. |
//! | `engine` | Runs a plan: in this process, as a dry run, or on a cluster. |
//! | `stage` | Drives the instances of a stage, for every engine. |
//! | `state` | Checkpoints on disk, so that a job can be continued. |
//! | `plan` | Resolves each block's plugin, options, grants and tables. |
//! | `plugin` | Finds, installs, compiles and calls components. |
//! | `capability`, `sandbox` | All the I/O that plugins can ask for, and the limits around an instance. |
//! | `net` | Addresses, TLS and proxies. |
//!
//! Each uses only those below it, and the crate `rtunnel_job`, which reads job files and reports
//! problems. `docs/architecture.md` follows a row through them.

mod capability;
mod cli;
mod conformance;
mod engine;
mod net;
mod plan;
mod plugin;
mod sandbox;
mod stage;
mod state;
#[cfg(test)]
mod testing;

pub use cli::main;
pub use plugin::embedded::Embedded;
