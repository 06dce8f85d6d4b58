//! The planned job, as it travels to the workers. Nothing of it is on a command line.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, anyhow};
use rtunnel_contract::{Context, Mode, PluginSpec, Role};
use rtunnel_job::diagnostics::{Dialect, Problem};
use rtunnel_job::{Job, Node, Value};
use serde::{Deserialize, Serialize};

use crate::capability::sql::jdbc_url;
use crate::net;
use crate::plan::{self, Input, Plan, Stage};
use crate::plugin::{Catalog, Component, Origin, Plugin, Runtime, embedded};
use crate::sandbox::Services;
use crate::state::{Blob, Identity};

#[derive(Serialize, Deserialize)]
pub struct Bundle {
    pub engine: EngineTerms,
    pub job: Job,
    pub identity: Identity,
    /// Tells this submission from a later one that is restored from it.
    pub submission: u64,
    pub strict: bool,
    pub dialect: Dialect,
    pub secret_names: Vec<String>,
    /// A lost connection is left to the engine's restart strategy.
    pub restarts: bool,
    /// Some sink holds its rows until a checkpoint.
    pub exactly_once: bool,
    pub stages: Vec<Planned>,
    /// The components that the binary does not hold, and the TLS and password files, by their names here.
    files: BTreeMap<String, Blob>,
}

/// What a worker's messages call things on this engine.
#[derive(Default, Serialize, Deserialize)]
pub struct EngineTerms {
    pub name: String,
    /// What makes a Redis sink exactly once.
    pub exactly_once_condition: String,
    /// The command that stops a job with a savepoint, if the engine has those.
    pub stop_command: String,
    /// The flag that restores one.
    pub restore_flag: String,
}

#[derive(Serialize, Deserialize)]
pub struct Planned {
    /// JSON: the context, the plugin's plan and its description, with its granted capabilities.
    contract: String,
    component: String,
    pub inputs: Vec<Input>,
    pub diverts: bool,
    pub min_rows: u64,
    /// What a sink's capabilities must know of the sources, which run in other processes.
    sources: Blob,
}

fn describe_sources(stage: &Stage, plan: &Plan) -> Result<Vec<u8>, Problem> {
    // A batch job replaces its keys only once all is read.
    let writes_last = stage.plan.clears_keys && plan.settings.mode == Mode::Batch;
    if stage.role() != Role::Sink || writes_last {
        return Ok(Vec::new());
    }
    let sources = plan.stages.iter().filter(|other| other.role() == Role::Source);
    stage.lifecycle().describe_sources(&Vec::from_iter(sources.map(|source| &*source.access)))
}

/// Calls `visit` on each path of a TLS or password file: in an option, a JDBC URL or its `properties`.
fn login_files(options: &mut Node, mut visit: impl FnMut(&mut String)) {
    options.visit_scalars(|keys, node| {
        let is_file = keys
            .last()
            .is_some_and(|key| net::names_login_file(key) || jdbc_url::is_file_parameter(key));
        match &mut node.value {
            Value::String(path) if is_file => visit(path),
            Value::String(text) => jdbc_url::visit_files(text, &mut visit),
            _ => {}
        }
    });
}

impl Bundle {
    pub fn new(
        engine: EngineTerms,
        job: &Job,
        plan: &Plan,
        catalog: &Catalog,
        restarts: bool,
    ) -> anyhow::Result<Self> {
        let (mut files, mut stages) = (BTreeMap::new(), Vec::new());
        for stage in &plan.stages {
            let component = match &stage.plugin.origin {
                Origin::Bundled(name) => name.clone(),
                other => {
                    let name = format!("component {other:?}");
                    files.insert(name.clone(), Blob::from(catalog.bytes(other)?));
                    name
                }
            };
            login_files(&mut stage.written.clone(), |path| {
                files.extend(std::fs::read(&*path).map(|content| (path.clone(), content.into())));
            });
            stages.push(Planned {
                contract: serde_json::to_string(&(
                    &stage.context,
                    &stage.plan,
                    &stage.plugin.spec,
                ))?,
                component,
                inputs: stage.inputs.clone(),
                diverts: stage.access.diverts,
                min_rows: stage.min_rows,
                sources: describe_sources(stage, plan)
                    .map_err(|problem| anyhow!(problem.message))?
                    .into(),
            });
        }
        let (identity, reporter) = (Identity::of(plan), &plan.services.reporter);
        // The workers have another environment, so they get the options with their variables filled.
        let mut job = job.clone();
        for (block, stage) in job.blocks.iter_mut().zip(&plan.stages) {
            block.options = stage.written.clone();
        }
        Ok(Self {
            engine,
            job,
            identity,
            submission: plan.stages[0].context.job.id,
            strict: reporter.is_strict(),
            dialect: reporter.dialect(),
            secret_names: reporter.secrets.read().names().into(),
            restarts,
            exactly_once: plan.stages.iter().any(|stage| stage.plan.exactly_once),
            stages,
            files,
        })
    }

    /// The stage as the client planned it. Its TLS and password files are put into `folder`.
    pub fn stage(
        &self,
        position: usize,
        job_id: u64,
        runtime: &Arc<Runtime>,
        services: &Arc<Services>,
        folder: &Path,
    ) -> Result<Stage, Problem> {
        let (planned, mut block) = (&self.stages[position], self.job.blocks[position].clone());
        let mut unpacked = Ok(());
        login_files(&mut block.options, |path| {
            if let Some((index, (_, content))) =
                self.files.iter().enumerate().find(|(_, file)| file.0 == path)
            {
                *path = folder.join(format!("login-{index}")).to_string_lossy().into();
                unpacked =
                    std::mem::replace(&mut unpacked, Ok(())).and(std::fs::write(&*path, content));
            }
        });
        unpacked.context("cannot unpack a TLS or password file")?;
        let (mut context, plan, spec): (Context, _, PluginSpec) =
            serde_json::from_str(&planned.contract).context("the job's bundle is malformed")?;
        context.job.id = job_id;
        let shipped = self.files.get(&planned.component).map(|bytes| &bytes[..]);
        let bytes = embedded::component(&planned.component).or(shipped).unwrap_or_default();
        let component = Component::load(runtime, bytes, plan::limits(&block, &services.reporter)?)?;
        let origin = Origin::Bundled(planned.component.clone());
        let plugin = Plugin { component: Arc::new(component), spec, origin };
        let stage = Stage::configure(&block, plugin, context, position, planned.diverts, services)?;
        stage.lifecycle().watch_sources(&planned.sources)?;
        Ok(Stage { plan, inputs: planned.inputs.clone(), ..stage })
    }

    /// Of the stages that read one's output, the first carries its counts on.
    pub fn carries_counts(&self, consumer: usize, producer: usize) -> bool {
        let reads = |stage: &Planned| {
            stage.inputs.iter().any(|input| input.stage == producer && !input.rejects)
        };
        self.stages.iter().position(reads) == Some(consumer)
    }
}
