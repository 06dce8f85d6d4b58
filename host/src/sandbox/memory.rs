//! The `memory` interface. Without it, each instance that a very large value has passed through
//! would keep its copies' pages until the job ends.

use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, WasmList};

use super::Sandbox;

pub const INTERFACE: &str = "rtunnel:plugin/memory@1.1.0";

/// WebAssembly's, which is a multiple of any machine's.
const PAGE_BYTES: usize = 64 << 10;

/// Generated bindings would copy the list, and it is the list's place that matters here.
pub fn link(linker: &mut Linker<Sandbox>) -> wasmtime::Result<()> {
    let discard = |store: StoreContextMut<Sandbox>, (bytes,): (WasmList<u8>,)| {
        let bytes = bytes.as_le_slice(&store);
        let to_first_page = bytes.as_ptr().align_offset(PAGE_BYTES);
        let length = bytes.len().saturating_sub(to_first_page) / PAGE_BYTES * PAGE_BYTES;
        if length > 0 {
            let start = bytes[to_first_page..].as_ptr().cast_mut();
            // SAFETY: wasmtime has checked that the list lies within the instance's own memory, and
            // these are whole pages of it. They stay mapped, and nothing reads them meanwhile.
            unsafe { libc::madvise(start.cast(), length, libc::MADV_DONTNEED) };
        }
        Ok(())
    };
    linker.instance(INTERFACE)?.func_wrap("discard", discard)
}
