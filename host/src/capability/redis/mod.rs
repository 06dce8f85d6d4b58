//! The `redis` capability.
//!
//! From the plugin down to the socket:
//!
//! | Module | Its job |
//! |---|---|
//! | `binding` | The WIT resources, and their limits. |
//! | `grant`, `commands`, `glob` | Which server, commands and keys a block allows. |
//! | `job_wide` | What the stages of a job must know of each other's writes. |
//! | `listing`, `spool` | Complete scans without repeats, kept on disk. |
//! | `session`, `recovery`, `replication` | Pipelines in flight, and what to do when one goes wrong. |
//! | `discovery`, `topology`, `deployment`, `node`, `backoff` | Finding the right server, and logging in. |
//! | `link`, `resp` | One connection, and its protocol. |

mod backoff;
mod binding;
mod commands;
mod deployment;
mod discovery;
mod glob;
mod grant;
mod job_wide;
mod link;
mod listing;
mod node;
mod recovery;
mod replication;
mod resp;
mod session;
mod spool;
mod topology;

pub(super) use binding::Usage;
pub use binding::{Connection, check_servers};
pub(super) use deployment::Deployment;
pub use grant::{Grant, KeyAccess, Login, Servers};
pub(super) use job_wide::JobWide;
pub use listing::Listing;
