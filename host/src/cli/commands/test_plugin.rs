//! `test-plugin`: plans a job around each plugin of a file, and has `conformance` check it there.

use std::sync::Arc;

use anyhow::Context;
use rtunnel_contract::{Batch, Capability, PluginSpec, Role};
use rtunnel_job::diagnostics::printable_line;
use rtunnel_job::{Document, Job, Problem, Purpose, Reporter};

use crate::cli::arguments::TestPlugin;
use crate::cli::output::layout::wrap;
use crate::cli::{Failure, Invocation, print};
use crate::conformance::{self, Finding, Verdict};
use crate::engine::dry_run::{self, Extent};
use crate::plan::{self, PlanError, PlanOptions};
use crate::plugin::{Candidate, Catalog, Origin, Pin};
use crate::sandbox::CheckpointFiles;

/// The input of a plugin for which there is no job.
const MADE_UP: &str = r#"FakeSource {
  schema { fields { id = bigint, name = string, age = int, score = double, note = string } }
  rows = [{ fields = [1, ada, 36, 9.5, "the first"] }, { fields = [2, linus, 21, 7.25, "the second"] }]
}"#;

/// A job around the plugin's own example.
fn example_job(spec: &PluginSpec, reporter: &Reporter) -> Result<Job, Problem> {
    // An example that names a server or folder must not be taken for leave to use it.
    if let Some(capability) = spec.capabilities.iter().find(|&&it| it != Capability::Console) {
        return Err(Problem::new(format!(
            "it declares `{capability}`, and so needs a place to try that"
        )));
    }
    let block =
        if spec.example.is_empty() { format!("{} {{}}", spec.name) } else { spec.example.clone() };
    let text = match spec.role {
        Role::Source => format!("source {{ {block} }}\nsink {{ Console {{}} }}"),
        Role::Transform => {
            format!("source {{ {MADE_UP} }}\ntransform {{ {block} }}\nsink {{ Console {{}} }}")
        }
        Role::Sink => format!("source {{ {MADE_UP} }}\nsink {{ {block} }}"),
    };
    Document::generated(&text, reporter)?.into_job(reporter)
}

fn given_job(options: &TestPlugin, reporter: &Reporter) -> Result<Option<Job>, Problem> {
    let Some(path) = &options.job else { return Ok(None) };
    let mut document = Document::load(path, &options.variables, &[], reporter)?;
    document.decode_secrets(reporter)?;
    let mut job = document.into_job(reporter)?;
    job.settings.protected.push((Purpose::JobFile, path.clone()));
    Ok(Some(job))
}

/// The first rows that the job gives to the block at this position.
fn samples(job: &Job, position: usize, catalog: &mut Catalog) -> Result<Vec<Batch>, PlanError> {
    let block = &job.blocks[position];
    if block.role == Role::Source {
        return Ok(Vec::new());
    }
    let options = PlanOptions { connect: true, dry_run: true, ..PlanOptions::default() };
    let mut plan = plan::plan(job, catalog, &Arc::new(Reporter::holding(false)), options)?;
    let inputs = plan.stages.split_off(position).swap_remove(0).inputs;
    let previews = dry_run::run(&plan, Extent::Sample)?;
    let of_input = |input: &plan::Input| {
        let mut batches = previews[input.stage].output.clone();
        batches.iter_mut().for_each(|batch| batch.table = input.tables[batch.table]);
        batches
    };
    Ok(inputs.iter().filter(|input| !input.rejects).flat_map(of_input).collect())
}

/// Gives the findings of the checks, as they come, to `tell`.
fn examine(
    mut job: Job,
    spec: &PluginSpec,
    catalog: &mut Catalog,
    tell: &mut dyn FnMut(&str, Finding),
) -> Result<(), PlanError> {
    let is_it = |block: &rtunnel_job::Block| {
        block.role == spec.role && block.plugin.eq_ignore_ascii_case(&spec.name)
    };
    let position = job
        .blocks
        .iter()
        .position(is_it)
        .ok_or_else(|| Problem::new("the job has no block for it"))?;
    let settings = &mut job.settings;
    (settings.max_bad_rows, settings.max_bad_share, settings.bad_row_file) =
        (Some(u64::MAX), None, None);
    let samples = samples(&job, position, catalog)?;
    let folder = tempfile::tempdir()
        .context("cannot make a folder for checkpoints")
        .map_err(Problem::from)?;
    let checkpoint_files = Some(Arc::new(CheckpointFiles::new(folder.path())));
    let options = PlanOptions {
        connect: true,
        checkpoint_files,
        holds_output: true,
        ..PlanOptions::default()
    };
    // The rows that it rejects on purpose would each be a warning.
    let plan = plan::plan(&job, catalog, &Arc::new(Reporter::holding(false)), options)?;
    conformance::check(&plan.stages[position], &samples, tell);
    Ok(())
}

pub fn test(options: &TestPlugin, invocation: &Invocation) -> Result<(), Failure> {
    let (file, reporter) = (&options.file, &invocation.reporter);
    let given = given_job(options, reporter)?;
    invocation.with_catalog(|mut catalog| {
        let Candidate { component, .. } =
            Candidate::fetch(&catalog.runtime, &file.to_string_lossy(), Pin::default())
                .with_context(|| format!("cannot load {}", file.display()))?;
        catalog.put_first(Origin::File(file.clone()), &component);
        let (mut failed, mut unchecked) = (0, 0);
        for spec in &component.description.plugins {
            print(&format!("{} {} ({})", spec.role, spec.name, component.title()))?;
            let mut tell = |check: &str, finding: Finding| {
                failed += usize::from(finding.is_err());
                let line = match finding {
                    Ok(Verdict::Passed) => format!("ok      {check}"),
                    Ok(Verdict::Inapplicable(reason)) => format!("n/a     {check}: {reason}"),
                    Err(problem) => format!("FAILED  {check}: {}", problem.message),
                };
                _ = print(&wrap(&printable_line(&reporter.secrets.read().mask_values(&line)), 2));
            };
            let job = given.clone().map_or_else(|| example_job(spec, &Reporter::holding(false)), Ok);
            let examined = job.map_err(PlanError::from).and_then(|job| examine(job, spec, &mut catalog, &mut tell));
            if let Err(problem) = examined.map_err(PlanError::into_problem) {
                unchecked += 1;
                print(&wrap(&printable_line(&format!("NOT CHECKED: {}", problem.message)), 2))?;
            }
        }
        match (failed, unchecked) {
            (0, 0) => print("All checks have passed."),
            (0, _) => Err(Problem::new(
                "not every plugin could be checked; give --job a job that runs each of them, on test servers only",
            )
            .into()),
            _ => Err(Failure::Failed(Problem::new(format!("{failed} of the checks failed")))),
        }
    })
}
