//! Which engine runs the job, and which arguments are meant for a cluster engine.

use std::ffi::OsString;

use clap::CommandFactory;
use rtunnel_job::Problem;

use super::arguments::{Arguments, Run};
use crate::engine::flink::{DEPLOY_MODES, TARGETS};
use crate::engine::spark::{self, DeployMode};

/// Takes out of a `run --engine flink` or `spark` command line the arguments that rtunnel does not know.
///
/// A word after an unknown option is taken for its value, unless there is no other job file.
pub fn split_off_engines(arguments: Vec<OsString>) -> (Vec<OsString>, Vec<String>) {
    let words: Vec<String> = arguments.iter().map(|word| word.to_string_lossy().into()).collect();
    let is_on = |engine: &str| {
        words.windows(2).any(|pair| {
            pair[0] == "--engine" && pair[1].eq_ignore_ascii_case(engine)
                || pair[1].eq_ignore_ascii_case(&format!("--engine={engine}"))
        })
    };
    let is_flink = is_on("flink");
    let run = words.iter().position(|word| word == "run").filter(|_| is_flink || is_on("spark"));
    let Some(run) = run else { return (arguments, Vec::new()) };
    let mut command = Arguments::command();
    command.build();
    let known: Vec<_> =
        command.find_subcommand("run").into_iter().flat_map(|run| run.get_arguments()).collect();

    let (mut theirs, mut bare, mut has_job) = (Vec::new(), None, false);
    let mut position = run + 1;
    while let Some(word) = words.get(position) {
        // As in `-ipassword=x`, which must not reach the engine's command line.
        let attached = ["-i", "-c"].into_iter().find(|short| word.starts_with(short));
        let name = attached.or(word.split('=').next()).unwrap_or_default();
        let option = known.iter().find(|option| {
            let longs = option.get_all_aliases().into_iter().flatten().chain(option.get_long());
            let mut names = longs
                .map(|long| format!("--{long}"))
                .chain(option.get_short().map(|short| format!("-{short}")));
            names.any(|known| known == name) || name == "-vv" && option.get_short() == Some('v')
        });
        // Flink's -p is its parallelism, and ours is DataX's definitions.
        let is_parallelism = is_flink
            && word == "-p"
            && words.get(position + 1).is_some_and(|next| next.parse::<u32>().is_ok());
        match option.filter(|_| !is_parallelism) {
            Some(option) => {
                has_job |= option.get_id() == "config";
                position += usize::from(option.get_action().takes_values() && name == word);
            }
            None if word.starts_with('-') => theirs.push(position),
            None if has_job
                || theirs.last() == Some(&(position - 1))
                    && is_bare_option(&words[position - 1]) =>
            {
                bare = Some(position);
                theirs.push(position);
            }
            None => has_job = true,
        }
        position += 1;
    }
    theirs.retain(|&position| has_job || Some(position) != bare);
    let ours = arguments.into_iter().enumerate().filter(|(position, _)| !theirs.contains(position));
    let passed_on =
        theirs.iter().map(|&position| words[position].clone()).filter(|word| word != "--");
    (ours.map(|(_, word)| word).collect(), passed_on.collect())
}

fn is_bare_option(word: &str) -> bool {
    word.starts_with('-') && !word.contains('=')
}

pub enum Engine {
    BuiltIn,
    Flink { deploy_mode: &'static str, target: Option<&'static str> },
    Spark { deploy_mode: DeployMode },
}

fn choose(
    flag: &str,
    written: Option<&str>,
    allowed: &[&'static str],
    hint: &str,
) -> Result<Option<&'static str>, Problem> {
    let find = |written: &str| {
        allowed.iter().copied().find(|word| word.eq_ignore_ascii_case(written)).ok_or_else(|| {
            Problem::new(format!("{flag} must be {}, not `{written}`{hint}", allowed.join(" or ")))
        })
    };
    written.map(find).transpose()
}

impl Engine {
    pub fn of(options: &Run, passed_on: &[String]) -> Result<Self, Problem> {
        match choose("--engine", options.engine.as_deref(), &["local", "flink", "spark"], "")? {
            Some("flink") => Self::flink(options),
            Some("spark") => Self::spark(options, passed_on),
            _ => Self::built_in(options),
        }
    }

    fn built_in(options: &Run) -> Result<Self, Problem> {
        let hint = "; a cluster needs --engine flink or --engine spark";
        choose("--master", options.master.as_deref(), &["local"], hint)?;
        choose("--deploy-mode", options.deploy_mode.as_deref(), &["local"], hint)?;
        match options.print_command {
            true => Err(Problem::new(
                "--print-command prints a cluster engine's command, so it needs --engine flink or --engine spark",
            )),
            false => Ok(Self::BuiltIn),
        }
    }

    fn flink(options: &Run) -> Result<Self, Problem> {
        refuse_built_in_flags(
            options,
            "on Flink, the row counts are among Flink's own metrics",
            "on Flink, set checkpoint.interval in env, and restore with -s SAVEPOINT",
        )?;
        let mode = options.deploy_mode.as_deref();
        Ok(Self::Flink {
            deploy_mode: choose("--deploy-mode", mode, &DEPLOY_MODES, "")?.unwrap_or("run"),
            target: choose("--master", options.master.as_deref(), &TARGETS, "")?,
        })
    }

    fn spark(options: &Run, passed_on: &[String]) -> Result<Self, Problem> {
        refuse_built_in_flags(
            options,
            "on Spark, the row counts are among the job's accumulators",
            "Spark keeps no checkpoints, and runs a failed task again from its start",
        )?;
        spark::Request::check_arguments(passed_on)?;
        let mode = options.deploy_mode.as_deref();
        Ok(match choose("--deploy-mode", mode, &["client", "cluster"], "")? {
            Some("cluster") => Self::Spark { deploy_mode: DeployMode::Cluster },
            _ => Self::Spark { deploy_mode: DeployMode::Client },
        })
    }
}

/// The texts say what the cluster has in place of `--metrics` and `--state-dir`.
fn refuse_built_in_flags(options: &Run, metrics: &str, state: &str) -> Result<(), Problem> {
    let execution = &options.execution;
    let (flag, instead) = match (&execution.metrics, &execution.state_dir) {
        (Some(_), _) => ("--metrics", metrics),
        (_, Some(_)) => ("--state-dir", state),
        _ => return Ok(()),
    };
    Err(Problem::new(format!("{flag} is for the built-in engine; {instead}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(line: &str) -> (String, String) {
        let (ours, theirs) = split_off_engines(line.split(' ').map(Into::into).collect());
        (ours.join(" ".as_ref()).into_string().unwrap(), theirs.join(" "))
    }

    #[test]
    fn unknown_arguments_go_to_flink_in_their_order() {
        let line = "rtunnel run -s /sp a.conf -Dx=1 --engine flink -i k=v -p 4 --target=local -d";
        let ours = "rtunnel run a.conf --engine flink -i k=v --target=local";
        assert_eq!(split(line), (ours.into(), "-s /sp -Dx=1 -p 4 -d".into()));
        assert_eq!(split("rtunnel run --engine=flink -d a.conf").1, "-d");
        assert_eq!(split("rtunnel run --engine=flink -yqu q -c a.conf -p -Da=1").1, "-yqu q");
        assert_eq!(split("rtunnel run a.conf -d").1, "");
        assert_eq!(split("rtunnel run --engine flink -ca.conf -ipassword=x -d").1, "-d");
    }
}
