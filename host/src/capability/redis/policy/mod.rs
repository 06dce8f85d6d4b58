//! What a plugin may do in Redis. A block's `options` make its `grant`, whose keys are a `glob_set`.
//! The `rules` judge each command of the `table` by it. `job_wide` and `remote_readers` keep a job
//! from writing what it has yet to read, and `outline` from deleting what it has written.
//! `rdb_files` is for a block that names files in place of a server.

mod glob_set;
mod grant;
mod job_wide;
pub mod options;
pub mod outline;
pub mod rdb_files;
mod remote_readers;
mod rules;
pub mod table;

pub use glob_set::GlobSet;
pub use grant::{Feed, Grant, KeyAccess, Servers};
pub use job_wide::{Database, JobWide};
pub use remote_readers::{RemoteReader, RemoteReaders};
pub use rules::Rules;
pub use table::{Effect, Keys, Spec};
