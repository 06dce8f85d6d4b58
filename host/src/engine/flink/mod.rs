//! Runs a plan on Apache Flink.
//!
//! The client packs the job, this binary and its components into a copy of the jar that `jvm/flink`
//! builds, and has `bin/flink` submit that. On the cluster, the jar's source and operators each
//! start this binary again as a [`worker`](super::worker).
//!
//! | Module | Its job |
//! |---|---|
//! | `installation` | Finding Flink. |
//! | `configuration` | The job's `env`, as Flink's options. |
//! | `submission` | Checks that the job suits Flink, and builds the jar and the command. |

mod configuration;
mod installation;
mod submission;

pub use installation::Installation;
pub use submission::{DEPLOY_MODES, Request, Submission, TARGETS};

pub const ENGINE: &str = "Flink";
