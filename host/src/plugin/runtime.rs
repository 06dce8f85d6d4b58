//! wasmtime, set up once for the process.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use wasmtime::component::Linker;
use wasmtime::{Config, Engine, WasmBacktraceDetails};

use super::cache;
use crate::sandbox::{self, Sandbox};

/// How often a computing plugin is interrupted to check its limits.
const EPOCH: Duration = Duration::from_millis(50);

const WASM_STACK_BYTES: usize = 2 << 20;

pub struct Runtime {
    pub(super) linker: Linker<Sandbox>,
    /// Does the capabilities' I/O while the instances' own threads compute.
    pub io: tokio::runtime::Handle,
}

pub(super) fn config() -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .max_wasm_stack(WASM_STACK_BYTES)
        .async_stack_size(2 * WASM_STACK_BYTES)
        // Only backtraces need these tables, which every start would have to load.
        .generate_address_map(false)
        .native_unwind_info(false)
        .wasm_backtrace_details(WasmBacktraceDetails::Disable);
    config
}

/// wasmtime reserves 4 GB for each memory, so that no access needs a bounds check. Under a cap it
/// must compile those checks in, and move a memory that outgrows its place.
fn reserve_sparingly(config: &mut Config, cap: u64) {
    config
        .memory_reservation(0)
        .memory_may_move(true)
        // One check then serves all the small offsets from an address.
        .memory_guard_size(64 << 10)
        // Each move copies the memory, but hundreds of instances must fit.
        .memory_reservation_for_growth((cap / 1024).clamp(1 << 20, 256 << 20));
}

impl Runtime {
    pub fn engine(&self) -> &Engine {
        self.linker.engine()
    }

    pub fn new(io: tokio::runtime::Handle) -> Result<Arc<Self>> {
        let mut config = config();
        config.cache(cache::for_added_components());
        if let Some(cap) = sandbox::process::address_space_cap() {
            reserve_sparingly(&mut config, cap);
        }
        let engine = Engine::new(&config)?;
        let mut linker = Linker::new(&engine);
        sandbox::link(&mut linker)?;

        let ticking = engine.weak();
        std::thread::Builder::new().name("epochs".into()).spawn(move || {
            while ticking.upgrade().inspect(Engine::increment_epoch).is_some() {
                std::thread::sleep(EPOCH);
            }
        })?;
        Ok(Arc::new(Self { linker, io }))
    }
}
