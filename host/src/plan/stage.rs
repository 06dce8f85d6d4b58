//! Plans one block.

use std::sync::Arc;

use rtunnel_contract::{Context, Fault, JobInfo, Mode, OptionSpec, Plan as StagePlan, Role, Table};
use rtunnel_job::{Block, Dialect, Node, OptionReader, Problem, Reporter, Unfilled};

use super::common::Common;
use super::configuration::{Configured, configure, learn_secrets, locator};
use super::{Input, PlanError, inputs, ordering, variables};
use crate::capability::{Grants, Lifecycle, with_table_entries};
use crate::plugin::{Catalog, Instance, Plugin};
use crate::sandbox::{Access, Limits, Services};
use crate::state::Blob;

const FORMAT: &str = "file_format_type";

pub struct Stage {
    pub plugin: Plugin,
    pub access: Arc<Access>,
    /// With the stage's role, tables and parallelism.
    pub context: Context,
    /// What the plugin has planned. It stays `deferred` if the tables are not known.
    pub plan: StagePlan,
    pub inputs: Vec<Input>,
    /// The batches of one instance before it may be dealt out among several of its own.
    pub spreads: bool,
    pub min_rows: u64,
    pub allow_duplicates: bool,
    /// The block's options, as the front end gave them, with their variables filled.
    pub written: Node,
    pub line: u32,
}

impl Stage {
    pub fn role(&self) -> Role {
        self.context.role
    }

    pub fn instance(&self) -> Result<Instance, Problem> {
        let mut instance = Instance::new(&self.plugin.component, self.access.clone())?;
        instance.allow_clearing_keys(self.plan.clears_keys);
        Ok(instance)
    }

    /// What the source counts meanwhile is dropped, since it will read the same input again.
    fn discover(&self, enumerator: Option<&Blob>) -> Result<StagePlan, Problem> {
        let access = self.access.granted(self.access.grants.clone(), self.plan.outputs.clone());
        let mut instance = Instance::new(&self.plugin.component, Arc::new(access))?;
        let mut context = self.context.clone();
        // A log is followed with the tables and columns that it was begun with.
        let saved = enumerator.filter(|_| self.plan.changelog.is_some());
        context.saved_state = saved.and_then(|saved| String::from_utf8(saved.to_vec()).ok());
        loop {
            let plan = instance.discover(&context)?;
            if !plan.discovering {
                return Ok(plan);
            }
        }
    }

    pub fn lifecycle(&self) -> Lifecycle<'_> {
        Lifecycle { stage: &self.access, io: &self.plugin.component.runtime().io }
    }

    pub fn context_of(&self, subtask: usize) -> Context {
        let mut context = self.context.clone();
        context.subtask = subtask;
        context
    }

    /// A sink that would double the rows since the last checkpoint, were they given again.
    pub fn doubles_replayed_rows(&self) -> bool {
        self.plan.appends && !self.plan.exactly_once
    }

    pub fn problem(&self, fault: Fault) -> Problem {
        (self.access.locate)(fault)
    }
}

pub struct Planner<'a> {
    pub catalog: &'a mut Catalog,
    pub services: &'a Arc<Services>,
    pub unfilled: &'a Unfilled,
    pub job: JobInfo,
    pub default_parallelism: usize,
    pub connect: bool,
    pub enumerators: Vec<Option<Blob>>,
    pub batch_engine: Option<&'static str>,
}

impl Planner<'_> {
    /// With `diverts`, a later block takes the rows that this one rejects.
    pub fn stage(
        &mut self,
        block: &Block,
        diverts: bool,
        earlier: &[Stage],
    ) -> Result<Stage, PlanError> {
        let reporter = &self.services.reporter;
        let reader = OptionReader { subject: &subject(block, reporter), reporter };
        let common = [Common::specs(block.role), vec![OptionSpec::string(FORMAT, "")]].concat();
        let block = &block.with(self.unfilled.fill_specified(&reader, &block.options, &common)?);
        let limits = limits(block, reporter)?;
        let name =
            self.catalog.name_for_format(block.role, &block.plugin, file_format(&block.options));
        let plugin = self
            .catalog
            .resolve(block.role, &name, limits)
            .map_err(|error| Problem { at: block.at, ..error.into() })?;
        let (inputs, tables) = inputs::gather(block, earlier)
            .map_err(|message| reader.problem(&block.options, &message))?;
        // An error may quote a line that has a secret in it.
        let filled = variables::fill(&reader, self.unfilled, block, &plugin, &tables)
            .inspect_err(|_| learn_secrets(block, &plugin, reporter))?;
        let block = &block.with(filled);
        let mut context = Context::default();
        (context.job, context.inputs) = (self.job.clone(), tables);
        context.parallelism = match ordering::widest_input(block, earlier) {
            Some(inherited) => block.parallelism.map_or(inherited, |asked| asked.min(inherited)),
            None => block.parallelism.unwrap_or(self.default_parallelism),
        };
        let mut stage =
            Stage::configure(block, plugin, context, earlier.len(), diverts, self.services)?;
        stage.inputs = inputs;

        stage.plan.deferred = block.inputs.iter().any(|&input| earlier[input].plan.deferred);
        if !stage.plan.deferred {
            let ungranted = Arc::new(stage.access.granted(Grants::default(), Vec::new()));
            stage.plan = Instance::new(&stage.plugin.component, ungranted)?.plan(&stage.context)?;
            stage.plan.deferred &= block.role == Role::Source;
        }
        let must_end = self.job.mode == Mode::Batch || self.batch_engine.is_some();
        let is_endless_batch = |stage: &Stage| stage.plan.unbounded && must_end;
        if stage.plan.deferred && self.connect && !is_endless_batch(&stage) {
            let enumerator = self.enumerators.get(earlier.len()).and_then(Option::as_ref);
            stage.plan = stage.discover(enumerator).map_err(PlanError::Failed)?;
            stage.plan.deferred = false;
        }
        if is_endless_batch(&stage) {
            let message = match self.batch_engine {
                None => "it never ends, so it needs job.mode = STREAMING in env".into(),
                Some(engine) => format!(
                    "it never ends, and {engine} runs only jobs that end; use the built-in engine or --engine flink"
                ),
            };
            return Err(reader.problem(&block.options, &message).into());
        }
        if stage.plan.changelog.is_some() {
            stage.context.parallelism = 1;
        }
        stage.context.outputs = std::mem::take(&mut stage.plan.outputs);
        stage.access =
            Arc::new(stage.access.granted(stage.access.grants.clone(), own_tables(&stage.context)));
        Ok(stage)
    }
}

/// That of the block, or of all its tables.
fn file_format(block: &Node) -> Option<&str> {
    let mut formats = with_table_entries(block).filter_map(|entry| entry.option(FORMAT)?.as_str());
    formats.next().filter(|first| formats.all(|other| other.eq_ignore_ascii_case(first)))
}

fn label(block: &Block) -> String {
    format!("{} {}", block.role, block.plugin)
}

/// What the block's messages start with. A command's user knows nothing of its blocks.
fn subject(block: &Block, reporter: &Reporter) -> String {
    if reporter.dialect() == Dialect::CommandLine { String::new() } else { label(block) }
}

/// They apply from the moment that the block's plugin is loaded.
pub fn limits(block: &Block, reporter: &Reporter) -> Result<Limits, Problem> {
    let reader = OptionReader { subject: &subject(block, reporter), reporter };
    Ok(Common::read(&reader, &block.options, block.role)?.limits)
}

/// Those that a stage's counts and rejections refer to.
fn own_tables(context: &Context) -> Vec<Table> {
    if context.role == Role::Source { &context.outputs } else { &context.inputs }.clone()
}

impl Stage {
    /// Gives the block its options and grants, without asking its plugin anything. `context` has the
    /// job, the tables and the parallelism; `position` is the block's in the job.
    pub fn configure(
        block: &Block,
        plugin: Plugin,
        mut context: Context,
        position: usize,
        diverts: bool,
        services: &Arc<Services>,
    ) -> Result<Self, Problem> {
        let (label, reporter) = (label(block), &services.reporter);
        let reader = OptionReader { subject: &subject(block, reporter), reporter };
        let common = Common::read(&reader, &block.options, block.role)?;
        learn_secrets(block, &plugin, reporter);
        let Configured { options: by_table, grants } =
            configure(&reader, block, &plugin, &context.inputs, services)?;
        let options = &by_table[0];

        (context.role, context.plugin) = (block.role, plugin.spec.name.clone());
        (context.output_name, context.options) = (block.output_name.clone(), options.to_raw_json());
        if block.role == Role::Sink {
            let tables = by_table.iter().take(context.inputs.len());
            context.table_options = tables.map(Node::to_raw_json).collect();
        }
        let locate = locator(reader.subject.into(), block, options.clone(), reporter.clone());
        let mut access = Access::new(services.clone(), label, block.role, locate, common.limits);
        (access.id, access.diverts) = (format!("{}-{position}", context.job.id), diverts);
        access.is_continuable = context.job.recovery;
        Ok(Self {
            access: Arc::new(access.granted(grants, own_tables(&context))),
            plugin,
            context,
            plan: StagePlan::default(),
            inputs: Vec::new(),
            spreads: false,
            min_rows: common.min_rows,
            allow_duplicates: common.allow_duplicates,
            written: block.options.clone(),
            line: block.at.line,
        })
    }
}
