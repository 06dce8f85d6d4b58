//! The bundled components' native code as the release archive has it, in `lib/compiled` beside `bin`.
//! It spares the first run the compiling.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use wasmtime::Engine;
use xxhash_rust::xxh3::xxh3_64;

use super::{cache, embedded, runtime};

fn file_name(component: &str, wasm: &[u8]) -> String {
    format!("{component}-{:016x}", xxh3_64(wasm))
}

/// It need not exist.
pub fn folder() -> Option<PathBuf> {
    Some(std::env::current_exe().ok()?.parent()?.parent()?.join("lib/compiled"))
}

/// None unless it is as hard to replace as the binary is, since the binary will run it.
pub fn find(component: &str, wasm: &[u8]) -> Option<PathBuf> {
    let owner = std::env::current_exe().ok()?.metadata().ok()?.uid();
    let path = folder()?.join(file_name(component, wasm));
    let is_safe = |path: &Path| {
        let found = path.symlink_metadata();
        found.is_ok_and(|found| [0, owner].contains(&found.uid()) && found.mode() & 0o022 == 0)
    };
    path.ancestors().take(3).all(is_safe).then_some(path)
}

/// The code is for any usual processor, and not for this one alone. wasmtime refuses it on one that
/// lacks an instruction, which then compiles its own.
pub fn write_all(folder: &Path) -> Result<()> {
    let mut config = runtime::config();
    if cfg!(target_arch = "x86_64") {
        config.target("x86_64-unknown-linux-gnu")?;
        // SAFETY: this engine only compiles.
        unsafe { config.cranelift_flag_enable("x86-64-v3") };
    }
    let engine = Engine::new(&config)?;
    for (name, wasm) in embedded::get().components {
        let (path, code) = (folder.join(file_name(name, wasm)), engine.precompile_component(wasm)?);
        let written = fs::File::create(&path).and_then(|file| cache::write_checked(file, &code));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
