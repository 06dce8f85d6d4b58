//! The host's side of a running plugin.
//!
//! A [`Sandbox`] is what one instance can reach. Its [`Access`] is shared by the instances of a
//! stage, and the [`Services`] by the whole job. Capabilities keep their state in the `extensions` of each.
//!
//! | Modules | Their job |
//! |---|---|
//! | `bindings`, `report`, `log`, `system`, `wasi` | The interfaces that every plugin has. |
//! | `limits`, `process` | An instance's bounds, and those of the whole process. |
//! | `fatal` | The faults that a plugin cannot ignore. |
//! | `bad_rows`, `budget`, `checkpoint_files`, `dry_run` | The job's rejected rows and how many it may have, its large saved states, and its skipped writes. |

mod bad_rows;
pub mod bindings;
mod budget;
mod checkpoint_files;
mod dry_run;
mod extensions;
mod fatal;
mod limits;
mod log;
pub mod memory;
pub mod process;
mod report;
mod system;
mod wasi;

use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

pub use bad_rows::BadRows;
pub(crate) use bindings::bind_capability;
pub use bindings::{Answer, HostResult};
pub use budget::Budget;
pub use checkpoint_files::CheckpointFiles;
use extensions::{Extensions, SharedExtensions};
pub use fatal::FatalFault;
pub use limits::Limits;
use parking_lot::Mutex;
pub use report::{Counts, Gauge, TableCounts};
use rtunnel_contract::{Batch, Fault, Role, Table, Tolerances};
use rtunnel_job::{Problem, Reporter};
use tokio_util::sync::CancellationToken;
use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable};

use crate::capability::console::HeldOutput;
use crate::capability::{self, Grants, files};

/// What all the stages of a job share.
#[derive(Default)]
pub struct Services {
    pub reporter: Arc<Reporter>,
    pub bad_rows: BadRows,
    /// The losses that the job accepts.
    pub tolerate: Tolerances,
    /// Only a job that stores checkpoints has one.
    pub checkpoint_files: Option<Arc<CheckpointFiles>>,
    /// What no `files` grant reaches.
    pub protected: files::Protected,
    /// What plugins print, where standard output has another use.
    pub held_output: Option<HeldOutput>,
    /// Nothing is written, popped or acknowledged; see `dry_run`.
    pub dry_run: bool,
    /// Ends every call that is under way.
    pub cancel: CancellationToken,
    /// The run before this one may have written rows that this one reads and writes again.
    pub replays: AtomicBool,
    /// A cluster engine restores this process, so nothing tells how the run before it ended.
    pub is_worker: bool,
    /// The job is failing of something that a start from its last checkpoint mends.
    pub restart_mends: Arc<AtomicBool>,
    /// Changes whenever the job is edited in a way that may mend a bad row.
    pub revision: OnceLock<u64>,
    pub extensions: SharedExtensions,
}

/// Turns a stage's fault into a problem at the right line of the job file, masked and shortened.
pub type Locator = Arc<dyn Fn(Fault) -> Problem + Send + Sync>;

/// What the instances of one stage share.
pub struct Access {
    pub services: Arc<Services>,
    /// What messages call the stage: `source Redis`.
    pub label: String,
    /// Tells the stage from every other, of any job. It is the same when the job is continued.
    pub id: String,
    /// Rejected rows go to another stage, and are no bad rows.
    pub diverts: bool,
    /// The job's checkpoints are stored, here or by a cluster engine.
    pub is_continuable: bool,
    pub role: Role,
    pub locate: Locator,
    pub limits: Limits,
    pub grants: Grants,
    /// The tables that counts and rejections refer to: a source's outputs, or else the inputs.
    pub tables: Vec<Table>,
    pub counts: Arc<Counts>,
    /// The most memory that any one instance has had, in bytes.
    pub peak_memory: Arc<AtomicUsize>,
    pub extensions: SharedExtensions,
    pub dry_run: Mutex<dry_run::DryRunLog>,
}

impl Access {
    /// With no grants and no tables, as at planning.
    pub fn new(
        services: Arc<Services>,
        label: String,
        role: Role,
        locate: Locator,
        limits: Limits,
    ) -> Self {
        Self {
            services,
            label,
            id: String::new(),
            diverts: false,
            is_continuable: false,
            role,
            locate,
            limits,
            grants: Grants::default(),
            tables: Vec::new(),
            counts: Arc::default(),
            peak_memory: Arc::default(),
            extensions: SharedExtensions::default(),
            dry_run: Mutex::default(),
        }
    }

    /// A source may need one for each table.
    pub fn max_handles(&self) -> usize {
        limits::MAX_HANDLES + self.tables.len().saturating_sub(1).min(16 * limits::MAX_HANDLES)
    }

    /// The same stage, for a question to its servers that must leave no trace in its own state.
    pub fn unconnected(&self) -> Self {
        self.granted(self.grants.clone(), Vec::new())
    }

    /// The same stage, ready to run.
    pub fn granted(&self, grants: Grants, tables: Vec<Table>) -> Self {
        let planning = Self::new(
            self.services.clone(),
            self.label.clone(),
            self.role,
            self.locate.clone(),
            self.limits,
        );
        let Self { diverts, is_continuable, .. } = *self;
        Self { grants, tables, id: self.id.clone(), diverts, is_continuable, ..planning }
    }
}

/// The host's side of one instance.
pub struct Sandbox {
    pub access: Arc<Access>,
    pub fatal: FatalFault,
    pub meter: limits::Meter,
    /// The message of the panic that is under way.
    pub panic: Option<String>,
    pub balance: report::Balance,
    /// Rejected rows on their way to another stage.
    pub diverted: Vec<Batch>,
    /// The stage is planned as `clears_keys`.
    pub clears_keys: bool,
    /// The instance is making the commit of an exactly-once sink.
    pub commits_once: bool,
    /// A reader has returned all the rows of its snapshot, or a writer has been given them.
    pub has_snapshot_ended: bool,
    /// For the last refusal by a server in this call, should the plugin give up on it.
    pub remedy: Option<&'static str>,
    pub handles: ResourceTable,
    pub extensions: Extensions,
    log: log::Log,
    wasi: wasmtime_wasi::WasiCtx,
}

impl Sandbox {
    pub fn new(access: Arc<Access>) -> Self {
        let fatal = FatalFault::default();
        let log = log::Log::new(access.clone(), fatal.clone());
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(access.max_handles());
        Self {
            meter: limits::Meter::new(&access, fatal.clone()),
            panic: None,
            balance: report::Balance::default(),
            diverted: Vec::new(),
            handles,
            wasi: wasi::context(&access, &fatal, &log),
            clears_keys: false,
            commits_once: false,
            has_snapshot_ended: false,
            remedy: None,
            extensions: Extensions::default(),
            log,
            fatal,
            access,
        }
    }

    /// Gives the plugin a handle for what it has opened.
    pub fn hold<T: Send + 'static>(&mut self, opened: Answer<T>) -> HostResult<Resource<T>> {
        Ok(match opened {
            Ok(opened) => Ok(self.handles.push(opened)?),
            Err(fault) => Err(fault),
        })
    }

    /// Resets what is limited for each call.
    pub fn begin_call(&mut self) {
        self.meter.begin_call();
        self.log.begin_call();
        self.remedy = None;
    }

    /// At a barrier, every row that a sink was given must be accounted for, and every write answered.
    pub fn check_settled(&mut self) -> Result<(), Fault> {
        capability::ALL.into_iter().try_for_each(|capability| capability.check_settled(self))?;
        self.balance.check()
    }
}

/// Defines every import that a component may have.
pub fn link(linker: &mut Linker<Sandbox>) -> wasmtime::Result<()> {
    bindings::imports::report::add_to_linker::<_, HasSelf<_>>(linker, |sandbox| sandbox)?;
    bindings::imports::system::add_to_linker::<_, HasSelf<_>>(linker, |sandbox| sandbox)?;
    memory::link(linker)?;
    bindings::types::add_to_linker::<_, HasSelf<_>>(linker, |sandbox| sandbox)?;
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    capability::ALL.into_iter().try_for_each(|capability| capability.link(linker))
}
