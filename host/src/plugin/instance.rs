//! One running component. Each call blocks its thread, and is bounded in time.

use std::sync::Arc;

use rtunnel_contract::{Fault, fault};
use rtunnel_job::Problem;
use wasmtime::component::ResourceTableError;
use wasmtime::{Store, Trap};

use super::component::Code;
use super::{Component, Runtime};
use crate::capability::{self, Capability};
use crate::sandbox::bindings::{definition, sink, source, transform};
use crate::sandbox::{Access, Answer, Sandbox, process};

pub(super) struct Exports {
    pub definition: definition::Guest,
    pub source: Option<source::Guest>,
    pub transform: Option<transform::Guest>,
    pub sink: Option<sink::Guest>,
}

pub struct Instance {
    exports: Exports,
    pub(super) caller: Caller,
    pub(super) discards_memory: bool,
}

pub(super) struct Caller {
    runtime: Arc<Runtime>,
    pub store: Store<Sandbox>,
    /// The component's name and version.
    title: String,
    /// After a trap or an abandoned call, the instance cannot be entered again.
    broken: bool,
}

impl Instance {
    pub fn new(component: &Component, access: Arc<Access>) -> Result<Self, Problem> {
        Self::start(&component.code, access, component.title())
    }

    pub(super) fn start(code: &Code, access: Arc<Access>, title: String) -> Result<Self, Problem> {
        process::check_address_space().map_err(Problem::new)?;
        let memory = access.limits.memory;
        let mut store = Store::new(code.runtime.linker.engine(), Sandbox::new(access));
        store.limiter(|sandbox| &mut sandbox.meter);
        store.epoch_deadline_callback(|mut store| Ok(store.data_mut().meter.on_epoch()));
        // Lists may overlap in the plugin's memory, so what it hands over needs a limit of its own.
        store.set_hostcall_fuel(memory);
        let mut caller = Caller { runtime: code.runtime.clone(), store, title, broken: false };
        let exports = caller.call(async |store| {
            let instance = code.linked.instantiate_async(&mut *store).await?;
            let definition = code.definition.load(&mut *store, &instance)?;
            let source = code.source.as_ref().map(|role| role.load(&mut *store, &instance));
            let transform = code.transform.as_ref().map(|role| role.load(&mut *store, &instance));
            let sink = code.sink.as_ref().map(|role| role.load(&mut *store, &instance));
            Ok(Ok(Exports {
                definition,
                source: source.transpose()?,
                transform: transform.transpose()?,
                sink: sink.transpose()?,
            }))
        })?;
        Ok(Self { exports, caller, discards_memory: code.discards_memory })
    }

    pub(super) fn call<T>(
        &mut self,
        call: impl AsyncFnOnce(&Exports, &mut Store<Sandbox>) -> wasmtime::Result<Answer<T>>,
    ) -> Result<T, Problem> {
        self.caller.call(async |store| call(&self.exports, store).await)
    }

    pub fn is_broken(&self) -> bool {
        self.caller.broken
    }

    /// Has the capabilities give back what it holds, even if its plugin has crashed.
    pub fn close(&mut self) -> Result<(), Problem> {
        let Caller { runtime, store, .. } = &mut self.caller;
        let close = |each: &dyn Capability| runtime.io.block_on(each.close(store.data_mut()));
        capability::ALL.into_iter().try_for_each(close).map_err(|fault| self.problem(fault))
    }

    /// Fails unless the servers that the stage writes to still have all that they acknowledged.
    pub(super) fn check_durable(&mut self) -> Result<(), Problem> {
        self.caller.call(async |store| {
            let access = store.data().access.clone();
            for capability in capability::ALL {
                if let Err(fault) = capability.check_durable(&access).await {
                    return Ok(Err(fault.into()));
                }
            }
            Ok(Ok(()))
        })
    }

    /// Puts the stage's name and line on a fault.
    pub fn problem(&self, fault: Fault) -> Problem {
        (self.caller.store.data().access.locate)(fault)
    }
}

impl Caller {
    fn call<T>(
        &mut self,
        call: impl AsyncFnOnce(&mut Store<Sandbox>) -> wasmtime::Result<Answer<T>>,
    ) -> Result<T, Problem> {
        let (access, store) = (self.store.data().access.clone(), &mut self.store);
        store.data_mut().begin_call();
        store.set_epoch_deadline(1);
        let wait = access.limits.wait;
        let ended = self.runtime.io.block_on(async {
            tokio::select! {
                biased;
                result = call(store) => Ok(result),
                () = access.services.cancel.cancelled() => Err(fault!("cancelled, since the job has failed")),
                () = tokio::time::sleep(wait) => Err(fault!(
                    "stopped by the sandbox: one call took more than {wait:?}, sleeping or waiting; if it needs to, raise `sandbox.wait`"
                )),
            }
        });
        self.broken = !matches!(ended, Ok(Ok(_)));
        let mut fault = match (self.store.data().fatal.take(), ended) {
            (None, Ok(Ok(Ok(value)))) => return Ok(value),
            // A plugin that passes the host's fault on may have added to it.
            (Some(fatal), Ok(Ok(Err(own)))) if own.message.contains(&fatal.message) => {
                own.into_fault()
            }
            (Some(fatal), _) => fatal,
            (None, Ok(Ok(Err(own)))) => {
                let (mut fault, remedy) = (own.into_fault(), self.store.data().remedy);
                fault.message.extend(remedy.map(|remedy| format!("\n{remedy}")));
                fault
            }
            (None, Ok(Err(trap))) => self.explain(&trap),
            (None, Err(interruption)) => interruption,
        };
        process::add_remedy(&mut fault.message);
        Err((access.locate)(fault))
    }

    fn explain(&mut self, trap: &wasmtime::Error) -> Fault {
        let title = &self.title;
        if let Some(message) = self.store.data_mut().panic.take() {
            return fault!("{title} panicked: {message}");
        }
        match (trap.downcast_ref::<Trap>(), trap.downcast_ref::<ResourceTableError>()) {
            (Some(Trap::StackOverflow), _) => fault!("{title} crashed with a stack overflow"),
            // Rust's own stack lies at the start of memory, and grows down out of it.
            (Some(Trap::MemoryOutOfBounds), _) => fault!(
                "{title} crashed with a stack overflow, or another access outside its memory"
            ),
            (_, Some(ResourceTableError::Full)) => {
                let most = self.store.data().access.max_handles();
                fault!("stopped by the sandbox: it held more than {most} handles at once")
            }
            _ => fault!("{title} crashed: {}", trap.root_cause()),
        }
    }
}
