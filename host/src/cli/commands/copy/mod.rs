//! `copy` and `verify`. Each writes a job, and runs it like any other.

mod databases;
mod files;
mod follow;

use databases::{Databases, FROM, TO};
use rtunnel_job::{Job, Problem};

use super::hocon::{self, block, flags};
use super::run::local::{Hooks, run_locally};
use super::server::Server;
use crate::capability::redis::Identity;
use crate::cli::arguments::{Copy, Ends, Execution, Verify};
use crate::cli::output::summary::counter;
use crate::cli::{Failure, Invocation, print};
use crate::plan::{self, Plan, PlanOptions};
use crate::plugin::{Catalog, Runtime};

/// What the two commands do differently.
trait Command {
    /// What it does to a database, for messages.
    const PARTICIPLE: &str;

    /// Whether a database that only the target uses takes part.
    fn minds_target(&self, found: &Databases) -> bool;

    /// The lines of its job: for these databases, or else for those of the URLs.
    fn job(&self, all: Option<&Databases>, is_printed: bool) -> Result<Vec<String>, Problem>;

    fn check_ends(from: &Identity, to: &Identity) -> Result<(), Problem>;

    /// What a dry run of this plan has found.
    fn forecast(&self, _plan: &Plan) -> String {
        String::new()
    }
}

impl Ends {
    fn servers(&self) -> [Server<'_>; 2] {
        [
            Server {
                argument: "FROM",
                url: &self.from,
                variables: "RTUNNEL_FROM",
                flags: "--from-",
                sentinel: &self.from_sentinel,
                tls_files: [&self.from_tls_ca, &self.from_tls_cert, &self.from_tls_key],
            },
            Server {
                argument: "TO",
                url: &self.to,
                variables: "RTUNNEL_TO",
                flags: "--to-",
                sentinel: &self.to_sentinel,
                tls_files: [&self.to_tls_ca, &self.to_tls_cert, &self.to_tls_key],
            },
        ]
    }

    fn size_limit(&self) -> Vec<String> {
        self.max_value_bytes.iter().map(|bytes| format!("max_value_bytes = {bytes}")).collect()
    }

    /// The block of a source that reads FROM, and has TO as its connection `target` unless that is a file.
    fn source(
        &self,
        plugin: &str,
        database: Option<u32>,
        mut options: Vec<String>,
        is_printed: bool,
    ) -> Result<Vec<String>, Problem> {
        let ([from, to], [from_file, to_file]) = (self.servers(), self.files()?);
        let from = match from_file {
            Some(path) => self.file_options(&path, database)?,
            None => from.options(database, is_printed)?,
        };
        let keys = [self.keys.options()?, self.size_limit()].concat();
        options.extend(database.map(|number| format!("plugin_output = {}", stream(number))));
        if to_file.is_some() {
            options.push("dump_whole = true".into());
            options.extend(database.map(|number| format!("table = {}", stream(number))));
        } else {
            let target = [to.options(database, is_printed)?, keys.clone()].concat();
            options.extend(block("connections", block("target", target)));
        }
        Ok(block(plugin, [from, keys, options].concat()))
    }
}

/// The name of a database's rows in the job.
fn stream(database: u32) -> String {
    format!("database_{database}")
}

/// None stands for the databases of the URLs.
fn each(all: Option<&Databases>) -> Vec<Option<u32>> {
    all.map_or(vec![None], |all| all.numbers().map(Some).collect())
}

impl Command for Copy {
    const PARTICIPLE: &str = "copied";

    fn forecast(&self, plan: &Plan) -> String {
        let [all, shared, extra] =
            ["keys scanned", "keys that the target has too", "keys that only the target has"]
                .map(|name| counter(plan, name));
        let verb = if self.on_existing.eq_ignore_ascii_case("skip") { "skip" } else { "replace" };
        format!("It would write {} new keys, {verb} {shared} and delete {extra}.", all - shared)
    }

    /// An empty source must not empty the target.
    fn minds_target(&self, found: &Databases) -> bool {
        self.delete_extra && !found.in_source.is_empty()
    }

    fn job(&self, all: Option<&Databases>, is_printed: bool) -> Result<Vec<String>, Problem> {
        let (ends, on_existing) = (&self.ends, self.on_existing.to_lowercase());
        let databases = each(all);
        let (mut sources, mut sinks) = (Vec::new(), Vec::new());
        let [restored, backup] = ends.files()?;
        // A printed job is there to be given transforms, which need every key's value.
        let may_skip = restored.is_none() && backup.is_none() && !is_printed;
        let numbers: Vec<u32> = databases.iter().map(|number| number.unwrap_or(0)).collect();
        let follows = self.follow.follow;
        let is_chosen = follows && ends.servers()[0].names_database()?;
        for &database in &databases {
            let is_empty =
                all.zip(database).is_some_and(|(all, number)| !all.in_source.contains(&number));
            let mut options = flags(&[
                ("require_absent", on_existing == "fail" && backup.is_none()),
                ("skip_equal", on_existing == "replace" && may_skip && !follows),
                ("delete_extra", self.delete_extra),
                ("allow_empty", is_empty),
            ]);
            options.extend(self.follow.source_options((!is_chosen).then_some(&numbers)));
            sources.extend(ends.source("RedisKeys", database, options, is_printed)?);
            if backup.is_some() {
                continue;
            }
            let mut sink = ends.servers()[1].options(database, is_printed)?;
            sink.extend(ends.size_limit());
            // A mirror's keys are its own, once the source has seen that the target may become one.
            let on_existing = if follows { "replace" } else { &on_existing };
            sink.push(format!("on_existing = {on_existing}"));
            sink.extend(flags(&[("sandbox.read_back", on_existing == "fail")]));
            sink.extend(database.map(|number| format!("plugin_input = {}", stream(number))));
            sinks.extend(block("RedisKeys", sink));
        }
        if let Some(path) = &backup {
            sinks = self.backup_sink(path, &databases)?;
        }
        // The job's limit holds for each of its sources.
        let rate = match self.rate_limit.map(|keys| keys as usize / databases.len()) {
            Some(0) => {
                let count = databases.len();
                let message = format!(
                    "--rate-limit is shared among {count} databases, so it must be at least {count}"
                );
                return Err(Problem::new(message));
            }
            share => share.map(|keys| format!("read_limit.rows_per_second = {keys}")),
        };
        Ok([
            hocon::env("copy", &ends.execution, self.follow.env().chain(rate)),
            block("source", sources),
            block("sink", sinks),
        ]
        .concat())
    }

    fn check_ends(from: &Identity, to: &Identity) -> Result<(), Problem> {
        if (from.family == to.family || from.place == to.place) && from.database == to.database {
            let message = "FROM and TO are the same database, or one is a replica of the other, so it would be copied onto itself; name another server, or another database at the end of the URL";
            return Err(Problem::new(message));
        }
        Ok(())
    }
}

impl Command for Verify {
    const PARTICIPLE: &str = "compared";

    fn minds_target(&self, _: &Databases) -> bool {
        true
    }

    fn job(&self, all: Option<&Databases>, is_printed: bool) -> Result<Vec<String>, Problem> {
        let mut options = flags(&[("name_database", all.is_some())]);
        options.push(format!("expiry_tolerance_ms = {}", self.expiry_tolerance_ms));
        let mut sources = Vec::new();
        for database in each(all) {
            let source = self.ends.source("RedisCompare", database, options.clone(), is_printed)?;
            sources.extend(source);
        }
        let sink = all.map_or("Differences {}".into(), |all| {
            let streams: Vec<String> = all.numbers().map(stream).collect();
            format!("Differences {{ plugin_input = [{}] }}", streams.join(", "))
        });
        Ok([
            hocon::env("verify", &self.ends.execution, None),
            block("source", sources),
            block("sink", [sink]),
        ]
        .concat())
    }

    fn check_ends(from: &Identity, to: &Identity) -> Result<(), Problem> {
        if (from.server == to.server || from.place == to.place) && from.database == to.database {
            let message = "FROM and TO are the same database, so comparing them would prove nothing; check the URLs";
            return Err(Problem::new(message));
        }
        Ok(())
    }
}

pub fn copy(options: &Copy, invocation: &Invocation) -> Result<(), Failure> {
    follow::check(options)?;
    if let [_, Some(path)] = options.ends.files()? {
        options.check_backup(&path)?;
    }
    print_or_run(options, &options.ends, invocation)
}

pub fn verify(options: &Verify, invocation: &Invocation) -> Result<(), Failure> {
    let Execution { dry_run, state_dir, .. } = &options.ends.execution;
    if *dry_run || state_dir.is_some() {
        let message = "verify takes neither --dry-run nor --state-dir, since its exit code must speak for all keys as they are now; it writes nothing anyway";
        return Err(Problem::new(message).into());
    }
    if let [_, Some(_)] = options.ends.files()? {
        return Err(Problem::new("verify takes a file only as FROM; swap the two").into());
    }
    print_or_run(options, &options.ends, invocation)
}

fn print_or_run<C: Command>(
    command: &C,
    ends: &Ends,
    invocation: &Invocation,
) -> Result<(), Failure> {
    let reporter = &invocation.reporter;
    let [from, to] = ends.servers();
    let [from_file, to_file] = ends.files()?.map(|path| path.is_some());
    let from_names_one = !from_file && from.names_database()?;
    let to_names_one = !to_file && to.names_database()?;
    if ends.all_databases && (from_names_one || to_names_one) {
        let message = "--all-databases keeps each database's number, so neither URL may end in one";
        return Err(Problem::new(message).into());
    }
    let print_job = |all: Option<&Databases>| {
        let text = command.job(all, true)?.join("\n");
        for advice in from.password_advice().into_iter().chain(to.password_advice()) {
            reporter.notice(&advice);
        }
        print(&text)
    };
    if ends.print_job && !ends.all_databases {
        return print_job(None);
    }
    let is_continued = databases::is_continued(&ends.execution)?;
    invocation.with_catalog(|mut catalog| {
        let all = match ends.all_databases {
            true => Some(choose_databases(command, ends, is_continued, &mut catalog, invocation)?),
            false => None,
        };
        if ends.print_job {
            return print_job(all.as_ref());
        }
        let guard = |plan: &Plan, runtime: &Runtime| {
            // The source itself refuses a file with several databases.
            if from_file {
                return TO.identify(plan, runtime).map(drop);
            }
            let from = FROM.identify(plan, runtime)?;
            let to = (!to_file).then(|| TO.identify(plan, runtime)).transpose()?;
            to.iter().try_for_each(|to| C::check_ends(&from, to))?;
            if ends.all_databases || from_names_one {
                return Ok(());
            }
            let except = [0, to.filter(|to| from.server == to.server).map_or(0, |to| to.database)];
            let others = FROM.databases(plan, runtime, ends.keys.pattern(), &except)?;
            if others.is_empty() {
                return Ok(());
            }
            let others: Vec<String> = others.iter().map(u32::to_string).collect();
            let left = format!(
                "FROM has keys in other databases than 0, which would not be {}: {}",
                C::PARTICIPLE,
                others.join(", ")
            );
            // Another URL would make it another job, which could not go on.
            if is_continued {
                reporter.notice(&Problem::new(left));
                return Ok(());
            }
            let remedy = "Give --all-databases, or name one database at the end of FROM, as in /0";
            Err(Problem::new(format!("{left}. {remedy}")).into())
        };
        let job = job_of(command, all.as_ref(), invocation)?;
        let hooks = Hooks { guard: Some(&guard), forecast: Some(&|plan| command.forecast(plan)) };
        run_locally(job, catalog, &ends.execution, hooks, invocation)
    })
}

fn job_of(
    command: &impl Command,
    all: Option<&Databases>,
    invocation: &Invocation,
) -> Result<Job, Problem> {
    let mut job = hocon::load(&command.job(all, false)?, &Execution::default(), invocation)?;
    job.settings.moves_keys = true;
    Ok(job)
}

/// Asks the servers through the job for database 0, which is planned and not run.
fn choose_databases(
    command: &impl Command,
    ends @ Ends { keys, execution, .. }: &Ends,
    is_continued: bool,
    catalog: &mut Catalog,
    invocation: &Invocation,
) -> Result<Databases, Failure> {
    let (folder, pattern) = (databases::state_folder(execution), keys.pattern());
    if let Some(kept) = folder.filter(|_| is_continued).map(Databases::load).transpose()?.flatten()
    {
        return Ok(kept);
    }
    let plan_options = PlanOptions { connect: true, dry_run: true, ..PlanOptions::default() };
    let job = job_of(command, None, invocation)?;
    let plan = plan::plan(&job, catalog, &invocation.reporter, plan_options)?;
    let in_source = match ends.files()? {
        [Some(path), _] => ends.databases_of_file(&path, catalog, invocation)?,
        _ => FROM.databases(&plan, &catalog.runtime, pattern, &[])?,
    };
    let mut found = Databases { in_source, ..Databases::default() };
    if command.minds_target(&found) {
        let known: Vec<u32> = found.numbers().collect();
        found.only_in_target = TO.databases(&plan, &catalog.runtime, pattern, &known)?;
    }
    if found.numbers().next().is_none() {
        // The job then says what it says of any pattern that matches nothing.
        found.in_source.insert(0);
    }
    folder.filter(|_| !is_continued).map_or(Ok(()), |folder| found.save(folder))?;
    Ok(found)
}
