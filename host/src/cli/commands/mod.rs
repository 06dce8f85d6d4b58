//! One module for each command or family of commands.
//!
//! Several write a job. They spell it in `hocon`, with the options for a `server` and a `data_file`
//! on the command line. `key_survey` tells them what keys there are.

pub mod copy;
pub mod cutover;
mod data_file;
pub mod export;
mod hocon;
pub mod import;
pub mod init;
pub mod install;
mod key_survey;
pub mod manuals;
pub mod new_plugin;
pub mod option_reference;
pub mod plugins;
pub mod publish;
pub mod run;
mod server;
pub mod test_plugin;
