//! All the I/O that a plugin can ask for.
//!
//! Each capability is a module with its WIT binding, its grant and its limits. A [`Sandbox`] is
//! what one instance can reach; its [`Access`] is shared by the instances of a stage, and the
//! [`Services`] by the whole job.

mod bad_rows;
pub mod bindings;
mod console;
mod http;
mod limits;
mod log;
mod network;
pub mod redis;
mod report;
mod system;
mod tcp;
pub mod tls;
mod wasi;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use bad_rows::{BadRowPolicy, BadRows};
pub use http::Origin;
pub use limits::{Limits, MAX_HANDLES};
pub use network::Address;
use parking_lot::Mutex;
pub use report::{Counts, TableCounts};
use rtunnel_contract::{Fault, Role, Table};
use wasmtime::component::{HasSelf, Linker, ResourceTable};

use crate::diagnostics::{Problem, Reporter};

/// What a block lets its plugin reach. The default is nothing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Grants {
    pub console: bool,
    /// By name; the block's own connection has the empty one.
    pub redis: BTreeMap<String, redis::Grant>,
    pub http: Vec<Origin>,
    pub tcp: Vec<Address>,
    /// For `http` and `tcp`.
    pub tls: tls::Settings,
}

/// What all the stages of a job share.
#[derive(Default)]
pub struct Services {
    pub reporter: Arc<Reporter>,
    pub bad_rows: BadRows,
    redis: Arc<redis::JobWide>,
}

impl Services {
    pub fn new(reporter: Arc<Reporter>, policy: BadRowPolicy) -> Self {
        Self { reporter, bad_rows: BadRows::new(policy), redis: Arc::default() }
    }
}

/// Turns a stage's fault into a problem at the right line of the job file, masked and shortened.
pub type Locator = Arc<dyn Fn(Fault) -> Problem + Send + Sync>;

/// What the instances of one stage share.
pub struct Access {
    pub services: Arc<Services>,
    /// What messages call the stage: `source Redis`.
    pub label: String,
    pub role: Role,
    pub locate: Locator,
    pub limits: Limits,
    pub grants: Grants,
    /// The tables that counts and rejections refer to: a source's outputs, or else the inputs.
    pub tables: Vec<Table>,
    pub counts: Counts,
    deployments: Mutex<BTreeMap<String, Arc<redis::Deployment>>>,
    tls: tls::LazyConnector,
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
            role,
            locate,
            limits,
            grants: Grants::default(),
            tables: Vec::new(),
            counts: Counts::default(),
            deployments: Mutex::default(),
            tls: tls::LazyConnector::default(),
        }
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
        Self { grants, tables, ..planning }
    }
}

/// Why an instance must fail, whatever its plugin says next. A plugin is told of each such
/// fault, but it cannot make the job succeed by ignoring it.
#[derive(Clone, Default)]
pub struct Verdict(Arc<Mutex<Option<Fault>>>);

impl Verdict {
    /// Keeps the first fault, and passes this one on.
    fn fail(&self, fault: Fault) -> Fault {
        self.0.lock().get_or_insert_with(|| fault.clone());
        fault
    }

    fn violation(&self, what: impl std::fmt::Display) -> Fault {
        self.fail(Fault::new(format!("stopped by the sandbox: {what}")))
    }

    /// A failed instance does no more I/O.
    fn check(&self) -> Result<(), Fault> {
        self.0.lock().clone().map_or(Ok(()), Err)
    }

    pub fn take(&self) -> Option<Fault> {
        self.0.lock().take()
    }
}

/// The host's side of one instance.
pub struct Sandbox {
    pub access: Arc<Access>,
    pub verdict: Verdict,
    pub meter: limits::Meter,
    /// The message of the panic that is under way.
    pub panic: Option<String>,
    pub balance: report::Balance,
    handles: ResourceTable,
    log: log::Log,
    wasi: wasmtime_wasi::WasiCtx,
    http: http::State,
    redis: redis::Usage,
}

impl Sandbox {
    pub fn new(access: Arc<Access>) -> Self {
        let verdict = Verdict::default();
        let log = log::Log::new(access.clone(), verdict.clone());
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MAX_HANDLES);
        Self {
            meter: limits::Meter::new(access.limits, verdict.clone()),
            panic: None,
            balance: report::Balance::default(),
            handles,
            wasi: wasi::context(&access, &verdict, &log),
            http: http::State::new(access.clone(), verdict.clone()),
            redis: redis::Usage::default(),
            log,
            verdict,
            access,
        }
    }

    /// Resets what is limited for each call.
    pub fn begin_call(&mut self) {
        self.meter.begin_call();
        self.log.begin_call();
    }

    /// At a barrier, every row that a sink was given must be accounted for, and every write answered.
    pub fn check_settled(&self) -> Result<(), Fault> {
        self.redis.check_settled()?;
        self.balance.check()
    }
}

/// Defines every import that a component may have.
pub fn link(linker: &mut Linker<Sandbox>) -> wasmtime::Result<()> {
    bindings::Plugin::add_to_linker::<_, HasSelf<_>>(linker, |sandbox| sandbox)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    wasi::link(linker)
}
