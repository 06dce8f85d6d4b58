//! A compiled component, and the checks that it passes to become one.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use rtunnel_contract::{Description, Fault, Role};
use rtunnel_formats::quote;
use rtunnel_job::Problem;
use rtunnel_job::diagnostics::shortened;
use wasmtime::component::InstancePre;

use super::fetch::sha256;
use super::{Instance, Runtime, cache, compiler, embedded};
use crate::sandbox::bindings::{definition, sink, source, transform};
use crate::sandbox::{Access, Limits, Sandbox, memory};

pub const MAX_COMPONENT_BYTES: u64 = 256 << 20;

const PACKAGE: &str = "rtunnel:plugin/";
const SUPPORTED_VERSIONS: &str = ">=1.0.0, <1.2.0";
const DESCRIBE_TIME: Duration = Duration::from_secs(10);
const MAX_DESCRIPTION_BYTES: usize = 1 << 20;

/// Compiled code, ready to be instantiated.
pub struct Code {
    pub runtime: Arc<Runtime>,
    pub linked: InstancePre<Sandbox>,
    pub definition: definition::GuestIndices,
    pub source: Option<source::GuestIndices>,
    pub transform: Option<transform::GuestIndices>,
    pub sink: Option<sink::GuestIndices>,
    pub discards_memory: bool,
}

pub struct Component {
    pub(super) code: Code,
    pub description: Description,
    /// Its name in the binary, if it is one of those.
    bundled: Option<&'static str>,
    /// Most runs never need that of a bundled one.
    sha256: OnceLock<String>,
}

impl Component {
    /// Takes a component, or a core module built with the SDK, and has it describe itself.
    pub fn load(runtime: &Arc<Runtime>, bytes: &[u8], limits: Limits) -> Result<Self> {
        let code = Code::compile(runtime, bytes)?;
        let limits = Limits {
            timeout: limits.timeout.min(DESCRIBE_TIME),
            wait: limits.wait.min(DESCRIBE_TIME),
            ..limits
        };
        let locate = Arc::new(|fault: Fault| Problem::new(shortened(&fault.message)));
        let access =
            Access::new(Arc::default(), "a component".into(), Role::Source, locate, limits);
        let json = Instance::start(&code, Arc::new(access), "the component".into())
            .and_then(|mut instance| instance.describe())
            .map_err(|problem| anyhow!("it could not describe itself: {}", problem.message))?;
        ensure!(json.len() <= MAX_DESCRIPTION_BYTES, "its description is larger than 1 MB");
        let description = serde_json::from_str(&json)
            .context("its description is malformed, or needs a newer rtunnel")?;
        check_description(&description, &code)?;
        let bundled = embedded::name_of(bytes);
        let sha256 = if bundled.is_some() { OnceLock::new() } else { sha256(bytes).into() };
        Ok(Self { code, description, bundled, sha256 })
    }

    /// Other components get narrower grants by default.
    pub fn is_bundled(&self) -> bool {
        self.bundled.is_some()
    }

    /// Of its file.
    pub fn sha256(&self) -> &str {
        self.sha256
            .get_or_init(|| sha256(self.bundled.and_then(embedded::component).unwrap_or_default()))
    }

    /// The names of its imports and of its exports.
    pub fn interfaces(&self) -> (Vec<String>, Vec<String>) {
        let (shape, engine) =
            (self.code.linked.component().component_type(), self.runtime().engine());
        let imports = shape.imports(engine).map(|(name, _)| name.into()).collect();
        (imports, shape.exports(engine).map(|(name, _)| name.into()).collect())
    }

    pub fn runtime(&self) -> &Runtime {
        &self.code.runtime
    }

    /// The name and version, for messages.
    pub fn title(&self) -> String {
        format!("{} {}", self.description.name, self.description.version)
    }
}

impl Code {
    fn compile(runtime: &Arc<Runtime>, bytes: &[u8]) -> Result<Self> {
        let engine = runtime.linker.engine();
        let compiled = match embedded::name_of(bytes) {
            Some(name) => cache::compile_bundled(engine, name, bytes)?,
            None => compiler::compile(engine, bytes)?,
        };
        let shape = compiled.component_type();
        let exports: Vec<&str> = shape.exports(engine).map(|(name, _)| name).collect();
        check_versions(shape.imports(engine).map(|(name, _)| name).chain(exports.iter().copied()))?;
        let linked = runtime
            .linker
            .instantiate_pre(&compiled)
            .map_err(|error| anyhow!("it has an import that rtunnel does not offer: {error:#}"))?;
        let has = |interface: &str| {
            exports.iter().any(|name| name.starts_with(&format!("{PACKAGE}{interface}@")))
        };
        ensure!(
            has("definition"),
            "it is no rtunnel plugin: it does not export {PACKAGE}definition"
        );
        Ok(Self {
            runtime: runtime.clone(),
            definition: definition::GuestIndices::new(&linked)?,
            source: has("source").then(|| source::GuestIndices::new(&linked)).transpose()?,
            transform: has("transform")
                .then(|| transform::GuestIndices::new(&linked))
                .transpose()?,
            sink: has("sink").then(|| sink::GuestIndices::new(&linked)).transpose()?,
            discards_memory: shape.imports(engine).any(|(name, _)| name == memory::INTERFACE),
            linked,
        })
    }
}

fn check_versions<'a>(interfaces: impl Iterator<Item = &'a str>) -> Result<()> {
    let supported = semver::VersionReq::parse(SUPPORTED_VERSIONS)?;
    for name in interfaces.filter(|name| name.starts_with(PACKAGE)) {
        let version = name.split_once('@').map_or("(none)", |(_, version)| version);
        ensure!(
            version.parse().is_ok_and(|version| supported.matches(&version)),
            "it was built for version {version} of the plugin contract, and this rtunnel supports 1.0 and 1.1; rebuild it, or use a newer rtunnel"
        );
    }
    Ok(())
}

/// Names end up in paths, mappings and messages.
pub fn is_plain_name(name: &str, marks: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || marks.contains(character))
}

fn check_description(description: &Description, code: &Code) -> Result<()> {
    let Description { name, version, plugins, .. } = description;
    ensure!(
        is_plain_name(name, "-_"),
        "its name {} must be up to 64 letters, digits, `-` and `_`",
        quote(name)
    );
    ensure!(
        version.len() <= 64 && semver::Version::parse(version).is_ok(),
        "its version {} must be like 1.2.3",
        quote(version)
    );
    ensure!((1..=200).contains(&plugins.len()), "it must describe from 1 to 200 plugins");
    for (position, plugin) in plugins.iter().enumerate() {
        let (name, role) = (&plugin.name, plugin.role);
        ensure!(
            is_plain_name(name, "-_."),
            "the plugin name {} must be up to 64 letters, digits, `.`, `-` and `_`",
            quote(name)
        );
        let repeated = plugins[..position]
            .iter()
            .any(|other| other.role == role && other.name.eq_ignore_ascii_case(name));
        ensure!(!repeated, "it describes the {role} {name} twice");
        let exported = match role {
            Role::Source => code.source.is_some(),
            Role::Transform => code.transform.is_some(),
            Role::Sink => code.sink.is_some(),
        };
        ensure!(exported, "it describes the {role} {name}, but does not export {PACKAGE}{role}");
    }
    Ok(())
}
