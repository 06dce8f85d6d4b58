//! What a user sees and can ask for around a job.

mod dry_run;
mod init;
mod output;
