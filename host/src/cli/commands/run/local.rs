//! Runs a job in this process, and again after a lost connection if it asks for that.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rtunnel_contract::Mode;
use rtunnel_job::{Job, Problem};

use super::recovery;
use crate::cli::arguments::Execution;
use crate::cli::output::metrics::Metrics;
use crate::cli::output::{dry_run, logging, progress};
use crate::cli::{Failure, Invocation};
use crate::engine::{self, Outcome, Signals};
use crate::plan::{self, Plan, PlanOptions};
use crate::plugin::{Catalog, Runtime};
use crate::sandbox::Budget;
use crate::state::{Progress, StateFolder};

/// How often in a minute a job restarts unasked, after faults that this is known to mend.
const MENDING_RESTARTS: u64 = 10;
const MENDING_PAUSE: Duration = Duration::from_millis(500);

type Guard<'a> = &'a dyn Fn(&Plan, &Runtime) -> Result<(), Failure>;

/// What a command adds to the run of its job.
#[derive(Clone, Copy, Default)]
pub struct Hooks<'a> {
    /// Its own check of the plan, before anything is written.
    pub guard: Option<Guard<'a>>,
    /// The last word of a dry run.
    pub forecast: Option<&'a dyn Fn(&Plan) -> String>,
}

impl Hooks<'_> {
    fn guard(self, plan: &Plan, runtime: &Runtime) -> Result<(), Failure> {
        self.guard.map_or(Ok(()), |guard| guard(plan, runtime))
    }
}

pub fn run_locally(
    job: Job,
    mut catalog: Catalog,
    options: &Execution,
    hooks: Hooks,
    invocation: &Invocation,
) -> Result<(), Failure> {
    if options.dry_run {
        let plan_options = PlanOptions { connect: true, dry_run: true, ..PlanOptions::default() };
        let plan = plan::plan(&job, &mut catalog, &invocation.reporter, plan_options)?;
        hooks.guard(&plan, &catalog.runtime)?;
        return dry_run::show(&plan, hooks.forecast);
    }
    logging::configure(&job.settings.logging)?;
    let serve = |address| Metrics::serve(address, &catalog.runtime);
    let metrics = options.metrics.as_deref().map(serve).transpose()?;
    let folder = options.state_dir.as_deref().map(StateFolder::open).transpose()?;
    LocalRun { job, catalog, options, invocation, metrics, folder, started: invocation.started }
        .run(hooks)
}

struct LocalRun<'a> {
    job: Job,
    catalog: Catalog,
    options: &'a Execution,
    invocation: &'a Invocation,
    metrics: Option<Metrics>,
    folder: Option<StateFolder>,
    started: Instant,
}

impl LocalRun<'_> {
    fn plan(&mut self) -> Result<Plan, Failure> {
        let saved = self.folder.iter().flat_map(StateFolder::stages);
        let plan_options = PlanOptions {
            enumerators: saved.map(|stage| stage.enumerator.clone()).collect(),
            job_id: self.folder.as_ref().map(StateFolder::job_id),
            connect: true,
            checkpoint_files: self.folder.as_ref().map(|folder| folder.checkpoint_files.clone()),
            ..PlanOptions::default()
        };
        let plan =
            plan::plan(&self.job, &mut self.catalog, &self.invocation.reporter, plan_options)?;
        self.folder
            .iter_mut()
            .try_for_each(|folder| folder.check_job(&plan, self.options.accept_changes))?;
        plan::check_guarantees(&plan)?;
        Ok(plan)
    }

    fn settle_delivery(&self, plan: &mut Plan) -> Result<(), Problem> {
        plan.choose_exactly_once(true);
        self.folder.iter().try_for_each(|folder| recovery::refuse_doubles(folder, plan))
    }

    fn run(mut self, hooks: Hooks) -> Result<(), Failure> {
        let finished =
            self.folder.as_mut().and_then(|folder| recovery::finished(folder, self.options.rerun));
        let mut plan = self.plan()?;
        if let Some(warning) = finished {
            self.invocation.reporter.notice(&warning);
            return Ok(());
        }
        hooks.guard(&plan, &self.catalog.runtime)?;
        self.settle_delivery(&mut plan)?;
        let retries = recovery::allowed_retries(&plan)?;
        let signals = Signals::listen(&self.catalog.runtime)?;
        let mut ended = self.attempt(plan, &signals);
        let mut budget = Budget::new(retries, self.job.settings.retry_window);
        while let Err(Failure::Failed(problem @ Problem { transient: true, .. })) = &ended
            && let Some(retry) = budget.spend(Instant::now())
        {
            self.metrics.iter().for_each(Metrics::note_restart);
            let pause = self.job.settings.retry_pause;
            let message =
                format!("{}\nRestart {retry} of {retries} follows in {pause:?}.", problem.message);
            self.invocation.reporter.notice(&Problem::new(message));
            signals.sleep(pause);
            if signals.has_come() {
                break;
            }
            let restarted = self.plan_again().and_then(|plan| self.attempt(plan, &signals));
            ended = restarted.map_err(Failure::after_writes);
        }
        self.folder.iter().for_each(recovery::say_how_to_continue);
        ended
    }

    fn plan_again(&mut self) -> Result<Plan, Failure> {
        self.started = Instant::now();
        let mut plan = self.plan()?;
        self.settle_delivery(&mut plan)?;
        Ok(plan)
    }

    /// Starts again by itself for as long as that mends what went wrong.
    fn attempt(&mut self, mut plan: Plan, signals: &Signals) -> Result<(), Failure> {
        let mut budget = Budget::new(MENDING_RESTARTS, Some(Duration::from_secs(60)));
        let mut outcome = self.move_rows(&plan, signals);
        while let Outcome::Failed(problem) = &outcome
            && plan.services.restart_mends.load(Ordering::Relaxed)
            && !signals.has_come()
            && budget.spend(Instant::now()).is_some()
        {
            let message = format!("{}; all keys are read again", problem.message);
            self.invocation.reporter.notice(&Problem::new(message));
            self.metrics.iter().for_each(Metrics::note_restart);
            signals.sleep(MENDING_PAUSE);
            plan = self.plan_again().map_err(Failure::after_writes)?;
            outcome = match self.move_rows(&plan, signals) {
                Outcome::Rejected(problem) => Outcome::Failed(problem),
                other => other,
            };
        }
        match outcome {
            Outcome::Rejected(_) => self.invocation.reporter.print_counted(),
            _ => self.invocation.summarize(&plan, &outcome, self.started.elapsed()),
        }
        Failure::unless_done(outcome)
    }

    fn move_rows(&mut self, plan: &Plan, signals: &Signals) -> Outcome {
        self.folder.iter().for_each(recovery::announce);
        self.metrics.iter().for_each(|metrics| metrics.watch(plan));
        if plan.settings.mode == Mode::Batch {
            self.invocation.reporter.count_warnings();
        }
        let outcome = progress::show(plan, || {
            engine::local::run(plan, &self.catalog.runtime, signals, self.folder.as_mut())
        });
        let progress = self.folder.as_ref().map(StateFolder::progress);
        match (outcome, progress) {
            (Outcome::Drained, Some(Progress::Finished(_))) if plan.settings.moves_keys => {
                Outcome::Finished
            }
            // A copy that follows is complete only once it has cut over.
            (Outcome::Drained, _) if plan.settings.moves_keys => Outcome::Interrupted,
            (outcome, _) => outcome,
        }
    }
}
