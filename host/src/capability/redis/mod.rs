//! The `redis` capability.
//!
//! From the plugin down to the socket:
//!
//! | Module | Its job |
//! |---|---|
//! | `binding` | The WIT resources, and their limits. |
//! | `grant`, `commands`, `glob` | Which server, commands and keys a block allows. |
//! | `job_wide` | What the stages of a job must know of each other's writes. |
//! | `listing`, `spool`, `marks` | Complete scans without repeats, kept on disk. |
//! | `inbox`, `subscription` | Messages from lists and channels. |
//! | `once`, `memory` | Exactly-once commits, and what checkpoints must hold for the host. |
//! | `duties` | The host's own checks before and after a plugin's work. |
//! | `session`, `recovery`, `replication` | Pipelines in flight, and what to do when one goes wrong. |
//! | `discovery`, `topology`, `deployment`, `node`, `backoff` | Finding the right server, and logging in. |
//! | `link`, `resp` | One connection, and its protocol. |

mod backoff;
mod binding;
mod commands;
mod deployment;
mod discovery;
mod duties;
mod glob;
mod grant;
mod inbox;
mod job_wide;
mod link;
mod listing;
mod marks;
mod memory;
mod node;
mod once;
mod recovery;
mod replication;
mod resp;
mod session;
mod spool;
mod subscription;
mod topology;

pub use binding::{Connection, Usage};
pub(super) use deployment::Deployment;
pub use duties::{check_scripts, check_servers, expire_markers, settle_markers};
pub use grant::{Feed, Grant, KeyAccess, Servers};
pub use inbox::Inbox;
pub(super) use job_wide::JobWide;
pub use listing::Listing;
pub use memory::{recall, remember};
pub use once::retire_markers;
