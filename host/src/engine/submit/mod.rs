//! What submitting a job takes on every cluster engine.
//!
//! | Module | Its job |
//! |---|---|
//! | `installed` | Finding Java and rtunnel's jar. |
//! | `suitability` | What a job must and cannot do on a cluster's machines. |
//! | `jar` | Packs the job and this binary into a copy of that jar. |
//! | `client` | Runs the engine's command, and follows the job to its end. |

mod client;
mod installed;
mod jar;
mod suitability;

pub use client::{Ending, MainClass, follow};
pub use installed::{Version, check_java, find_jar, variable, version_in};
pub use jar::{Outline, write_jar};
use rtunnel_job::Settings;
pub use suitability::{check_stages, protect_for_workers, warn_of_local_places};

/// SeaTunnel's default name on a cluster is not the one on its own engine.
pub const DEFAULT_NAME: &str = "SeaTunnel";

/// None if the job has only the built-in engine's default.
pub fn written_name(settings: &Settings) -> Option<String> {
    let is_unnamed =
        settings.cluster_options.as_ref().is_some_and(|env| env.option("job.name").is_none());
    (!is_unnamed).then(|| settings.name.clone())
}
