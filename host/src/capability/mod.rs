//! All the I/O that a plugin can ask for.
//!
//! Each capability is a folder with its WIT binding, its options, its grant and its limits. The
//! rest of the host reaches it through the hooks of [`Capability`]: the planner for its `grants`,
//! and the engines through a stage's [`Lifecycle`]. To add one, make its folder and put it in [`ALL`].

pub mod console;
pub mod files;
mod grants;
mod http;
mod lifecycle;
pub mod redis;
pub mod sql;
pub mod tcp;

use std::future::ready;
use std::pin::Pin;

pub use grants::{Grant, GrantRequest, Grants, connections_spec, megabytes, with_table_entries};
pub use lifecycle::{Lifecycle, was_exactly_once};
use rtunnel_contract::{Capability as Name, Fault, OptionSpec, PluginSpec, Role};
use rtunnel_job::Node;
use rtunnel_job::diagnostics::Problem;
use wasmtime::component::Linker;

use crate::sandbox::{Access, Sandbox};

pub const ALL: [&dyn Capability; 6] =
    [&redis::Redis, &files::Files, &sql::Sql, &http::Http, &tcp::Tcp, &console::Console];

pub fn declared_by(plugin: &PluginSpec) -> impl Iterator<Item = &'static dyn Capability> {
    ALL.into_iter().filter(|capability| plugin.capabilities.contains(&capability.name()))
}

/// What a hook that does I/O gives.
pub type Pending<'a, T = ()> = Pin<Box<dyn Future<Output = Result<T, Fault>> + 'a>>;

/// Whether a stage can work as the job asks.
pub enum Support {
    Allowed,
    /// With what to change.
    Refused(Fault),
}

/// The hooks are listed in the order in which a job meets them. Those from `restore` on are called
/// for every stage, so they must do nothing where the capability is not granted.
pub trait Capability {
    /// What a plugin declares.
    fn name(&self) -> Name;

    /// Defines its imports, once for the process.
    fn link(&self, linker: &mut Linker<Sandbox>) -> wasmtime::Result<()>;

    /// The options that `grant` reads from a block.
    fn options(&self, role: Role) -> Vec<OptionSpec>;

    /// Whether its options hold a login, so that a misspelt one could do harm.
    fn reaches_servers(&self) -> bool {
        false
    }

    /// Whether `grant` keeps this option of a connection from the plugin.
    fn withholds(&self, _key: &str, _value: &Node) -> bool {
        false
    }

    /// Whether `grant` is called once, with a sink's table placeholders unfilled. Otherwise it is
    /// called for each table, and must give the same for all.
    fn keeps_placeholders(&self) -> bool {
        false
    }

    /// Reads the places that a block names. It reaches no server.
    fn grant(&self, request: &mut GrantRequest) -> Result<(), Problem>;

    /// What a block lacks that has no grant of it.
    fn how_to_grant(&self) -> &'static str;

    /// Refuses a stage that would undo the work of another among these, which are all of the job's.
    fn check_beside(&self, _stage: &Access, _all: &[&Access]) -> Result<(), Fault> {
        Ok(())
    }

    /// Whether it can record a sink's writes instead of making them, as a dry run needs.
    fn can_skip_writes(&self) -> bool;

    /// Whether a source's servers keep its place, so that the source need not.
    fn keeps_position(&self, _source: &Access) -> bool {
        false
    }

    /// Whether the stage can run on the machines of this engine at all.
    fn cluster_support(&self, _stage: &Access, _engine: &str) -> Support {
        Support::Allowed
    }

    /// What the user must know when the stage runs on the machines of this engine.
    fn cluster_notice(&self, _stage: &Access, _engine: &str) -> Option<Fault> {
        None
    }

    /// What a sink must know of sources that run in other processes, as JSON for `watch_sources`.
    fn describe_sources<'a>(
        &self,
        _sink: &'a Access,
        _sources: &'a [&Access],
    ) -> Pending<'a, Option<String>> {
        Box::pin(ready(Ok(None)))
    }

    fn watch_sources(&self, _sink: &Access, _described: &str) -> Result<(), Fault> {
        Ok(())
    }

    /// Takes up what `snapshot` gave, before the stage connects.
    fn restore(&self, _stage: &Access, _saved: &str) -> Result<(), Fault> {
        Ok(())
    }

    /// Whether the run that saved this wrote exactly once.
    fn was_exactly_once(&self, _saved: &str) -> bool {
        false
    }

    /// Finds a wrong address or password before any stage writes.
    fn preflight<'a>(&self, _stage: &'a Access) -> Pending<'a> {
        Box::pin(ready(Ok(())))
    }

    /// Whether a source's servers can be read in the way that its block asks for.
    fn source_support<'a>(&self, _source: &'a Access) -> Pending<'a, Support> {
        Box::pin(ready(Ok(Support::Allowed)))
    }

    fn exactly_once_support<'a>(&self, _sink: &'a Access) -> Pending<'a, Support> {
        Box::pin(ready(Ok(Support::Allowed)))
    }

    /// The stage is about to run, and this is how it writes.
    fn begin(&self, _stage: &Access, _exactly_once: bool) {}

    /// At a barrier: fails if the instance has left a write unanswered.
    fn check_settled(&self, _instance: &mut Sandbox) -> Result<(), Fault> {
        Ok(())
    }

    /// At a barrier and after a commit: fails if a server has lost what it acknowledged.
    fn check_durable<'a>(&self, _sink: &'a Access) -> Pending<'a> {
        Box::pin(ready(Ok(())))
    }

    /// What the host must still know when the job is continued, as JSON.
    fn snapshot(&self, _stage: &Access) -> Result<Option<String>, Fault> {
        Ok(None)
    }

    /// The job's last commits follow, and nothing more is read.
    fn end_input(&self, _sink: &Access) {}

    /// Follows a repeated commit, and a run's last. It checks the markers, by which the servers know
    /// which commits they have, and deletes the retired ones.
    fn after_commit<'a>(&self, _stage: &'a Access) -> Pending<'a> {
        Box::pin(ready(Ok(())))
    }

    /// No commit so far will be made again. Once a snapshot says so, `after_commit` may follow.
    fn retire_markers(&self, _stage: &Access) {}

    /// Lets the markers expire, where nobody may be left to retire them.
    fn expire_markers<'a>(&self, _stage: &'a Access) -> Pending<'a> {
        Box::pin(ready(Ok(())))
    }

    /// Gives back what a reader has taken and not acknowledged, even if its plugin has crashed.
    fn close<'a>(&self, _instance: &'a mut Sandbox) -> Pending<'a> {
        Box::pin(ready(Ok(())))
    }

    /// The job has run to its end, and its state folder says so.
    fn finish(&self, _stage: &Access) {}
}
