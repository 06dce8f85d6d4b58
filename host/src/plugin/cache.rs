//! Compiled code, kept between runs.
//!
//! It is native code, so it goes to the user's own cache folder and never under `RTUNNEL_HOME`,
//! which may be shared. Without that folder, each run compiles.
//!
//! Other people's components go through wasmtime's cache, whose SHA-256 keeps one from passing for
//! another. Hashing and unpacking there take half the time of a small job, so the bundled ones are
//! kept as plain files.

use std::fs;
use std::hash::{Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use wasmtime::component::Component;
use wasmtime::{Cache, CacheConfig, Engine};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::precompiled;

/// For each component, so that a few releases can take turns without compiling. Code for a capped
/// address space counts as a version of its own.
const VERSIONS_KEPT: usize = 4;

pub fn folder() -> Option<PathBuf> {
    Some(dirs::cache_dir()?.join("rtunnel"))
}

/// Whatever the umask, nobody else may put code there.
fn private_subfolder(name: &str) -> Option<PathBuf> {
    let path = folder()?.join(name);
    // If this fails, so does the first use, which says why.
    _ = fs::DirBuilder::new().recursive(true).mode(0o700).create(&path);
    Some(path)
}

pub fn for_added_components() -> Option<Cache> {
    let mut config = CacheConfig::new();
    config.with_directory(private_subfolder("added")?);
    // wasmtime would recompress much-used entries in the background, taking a core from the job.
    config.with_optimized_compression_level(3);
    Cache::new(config)
        .inspect_err(|error| {
            tracing::info!("plugins are compiled on every run, since there is no cache: {error:#}")
        })
        .ok()
}

pub fn compile_bundled(engine: &Engine, name: &str, wasm: &[u8]) -> wasmtime::Result<Component> {
    let mut key = Xxh3::new();
    (engine.precompile_compatibility_hash(), wasm).hash(&mut key);
    let path = private_subfolder("bundled")
        .map(|all| all.join(name).join(format!("{:016x}", key.finish())));
    // SAFETY: the code is what `precompile_component` gave: now, in an earlier run of this user, or
    // for the release that this binary came in.
    let load = |code: &[u8]| unsafe { Component::deserialize(engine, code) };
    let open = |path: &Path| load(&read(path)?).ok();
    let released = || open(&precompiled::find(name, wasm)?);
    if let Some(component) = path.as_deref().and_then(open).or_else(released) {
        return Ok(component);
    }
    let code = engine.precompile_component(wasm)?;
    if let Some(Err(error)) = path.map(|path| write(&path, &code)) {
        tracing::info!("{name} is compiled on every run, since it cannot be cached: {error}");
    }
    load(&code)
}

/// A file holds the code and then its checksum. None if it is missing or damaged.
fn read(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = fs::read(path).ok()?;
    let (code, &checksum) = bytes.split_last_chunk()?;
    let length = (xxh3_64(code) == u64::from_le_bytes(checksum)).then_some(code.len())?;
    bytes.truncate(length);
    Some(bytes)
}

pub fn write_checked(mut file: impl Write, code: &[u8]) -> io::Result<()> {
    file.write_all(code)?;
    file.write_all(&xxh3_64(code).to_le_bytes())
}

fn write(path: &Path, code: &[u8]) -> io::Result<()> {
    let versions = path.parent().unwrap_or(path);
    fs::create_dir_all(versions)?;
    let mut file = tempfile::NamedTempFile::new_in(versions)?;
    write_checked(&mut file, code)?;
    file.persist(path)?;

    let dated = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()));
    let mut files: Vec<_> = fs::read_dir(versions)?.flatten().filter_map(dated).collect();
    files.sort();
    // Another run may be removing the same files.
    files.iter().rev().skip(VERSIONS_KEPT).for_each(|(_, old)| _ = fs::remove_file(old));
    Ok(())
}
