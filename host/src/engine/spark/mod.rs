//! Runs a plan on Apache Spark, as one Spark job of one stage.
//!
//! The client has `bin/spark-submit` run a copy of the jar that `jvm/spark` builds. Its driver and
//! each of its tasks start this binary again as a [`worker`](super::worker).
//!
//! | Module | Its job |
//! |---|---|
//! | `installation` | Finding Spark. |
//! | `request` | The command line's master, deploy mode and further arguments. |
//! | `configuration` | The job's `env`, as Spark's options. |
//! | `submission` | Plans the job as tasks, and builds the jar and the command. |
//! | `log` | Chooses what the user sees of Spark's log. |

mod configuration;
mod installation;
mod log;
mod request;
mod submission;

pub use configuration::Configuration;
pub use installation::Installation;
pub use log::follow;
pub use request::{DeployMode, Request};
pub use submission::Submission;

pub const ENGINE: &str = "Spark";
