//! Compiles other people's components, in a child process that is ended at a limit of time or memory.
//!
//! A small file can take Cranelift hours and gigabytes, and a thread could not be stopped.

use std::borrow::Cow;
use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::process::getppid;
use rustix::time::{ClockId, clock_gettime};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasmtime::Engine;
use wasmtime::component::Component;

/// The hidden command that calls [`serve`].
const COMMAND: &str = "compile-plugin";

/// Each with the variable that overrides it. A component that holds Python takes a fifth of either.
const CPU_SECONDS: (&str, u64) = ("RTUNNEL_COMPILE_SECONDS", 180);
const MEGABYTES: (&str, u64) = ("RTUNNEL_COMPILE_MEGABYTES", 2048);

const WATCH_INTERVAL: Duration = Duration::from_millis(10);

fn limit((variable, usual): (&str, u64)) -> Result<u64> {
    let Ok(text) = std::env::var(variable) else { return Ok(usual) };
    text.parse().with_context(|| format!("{variable} must be a whole number, not `{text}`"))
}

/// Takes a component, or a core module built with the SDK.
pub fn compile(engine: &Engine, wasm: &[u8]) -> Result<Component> {
    ensure!(wasm.starts_with(b"\0asm"), "it is not a WebAssembly file");
    let start = || {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(COMMAND).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        // A child that takes no input has failed, and says why.
        _ = child.stdin.take().map(|mut input| input.write_all(wasm));
        child.wait_with_output()
    };
    let output = start().context("cannot start the process that compiles it")?;
    match (output.status.code(), String::from_utf8_lossy(&output.stderr).trim()) {
        // SAFETY: the code is what this same program has just compiled, with the same settings.
        (Some(0), _) => Ok(unsafe { Component::deserialize(engine, output.stdout) }?),
        (Some(1), said) => bail!("{said}"),
        _ => bail!("the process that compiles it has crashed ({})", output.status),
    }
}

/// The child's side: WebAssembly on standard input, and native code on standard output.
pub fn serve(engine: &Engine) -> ! {
    let work = || {
        watch_limits(limit(CPU_SECONDS)?, limit(MEGABYTES)?)?;
        let mut wasm = Vec::new();
        std::io::stdin().read_to_end(&mut wasm)?;
        // Unlike precompiling, this goes through wasmtime's cache.
        let component = Component::from_binary(engine, &as_component(engine, &wasm)?);
        let mut output = std::io::stdout();
        output.write_all(&component.map_err(invalid)?.serialize()?)?;
        Ok(output.flush()?)
    };
    work().unwrap_or_else(|error: anyhow::Error| give_up(&format!("{error:#}")));
    std::process::exit(0)
}

fn give_up(cause: &str) -> ! {
    _ = writeln!(std::io::stderr(), "{cause}");
    std::process::exit(1)
}

/// What is in use now. The peak that `getrusage` gives would count the parent's.
fn resident_megabytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap_or_default();
    line.trim().trim_end_matches(" kB").parse::<u64>().unwrap_or(0) >> 10
}

fn watch_limits(seconds: u64, megabytes: u64) -> std::io::Result<()> {
    let parent = getppid();
    let watch = move || {
        while getppid() == parent {
            if clock_gettime(ClockId::ProcessCPUTime).tv_sec.unsigned_abs() >= seconds {
                give_up(&format!(
                    "compiling it takes more than {seconds} s of computing; if you trust it, raise {}",
                    CPU_SECONDS.0
                ));
            } else if resident_megabytes() > megabytes {
                give_up(&format!(
                    "compiling it takes more than {megabytes} MB of memory; if you trust it, raise {}",
                    MEGABYTES.0
                ));
            }
            std::thread::sleep(WATCH_INTERVAL);
        }
        give_up("nobody waits for the code");
    };
    std::thread::Builder::new().name("limits".into()).spawn(watch).map(drop)
}

fn invalid(cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("it is truncated or otherwise not valid WebAssembly: {cause:#}")
}

fn as_component<'a>(engine: &Engine, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
    if !bytes.starts_with(b"\0asm\x01\0\0\0") {
        return Ok(bytes.into());
    }
    // The encoder takes a valid module for granted, and panics on a truncated one.
    wasmtime::Module::validate(engine, bytes).map_err(invalid)?;
    // The adapter is left out again unless the module was built for wasm32-wasip1.
    let (name, adapter) =
        (WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER);
    let wrapped = wit_component::ComponentEncoder::default()
        .module(bytes)
        .and_then(|encoder| encoder.adapter(name, adapter)?.encode());
    wrapped.map(Cow::Owned).map_err(|error| match format!("{error:#}") {
        cause if cause.contains("import") => anyhow!(
            "it has an import that rtunnel does not offer (a core module must be built with the SDK for wasm32-unknown-unknown or wasm32-wasip1): {cause}"
        ),
        cause => invalid(cause),
    })
}
