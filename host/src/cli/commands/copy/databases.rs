//! The databases that `--all-databases` stands for.
//!
//! A continued job must be the same job, so the choice is kept in the state folder.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use rtunnel_contract::Fault;
use rtunnel_job::Problem;
use serde::{Deserialize, Serialize};

use crate::capability::redis::{self, Identity};
use crate::cli::Failure;
use crate::cli::arguments::Execution;
use crate::plan::{Plan, Stage};
use crate::plugin::Runtime;
use crate::state::{Progress, StateFolder};

const FILE: &str = "databases";
const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct Databases {
    /// Those where the source has a matching key.
    pub in_source: BTreeSet<u32>,
    /// Those where only the target has one.
    pub only_in_target: BTreeSet<u32>,
}

#[derive(Serialize, Deserialize)]
struct Stored<D> {
    version: u32,
    #[serde(flatten)]
    databases: D,
}

/// One end of a copy or comparison.
#[derive(Clone, Copy)]
pub struct End {
    /// In the job's first source.
    pub connection: &'static str,
    pub argument: &'static str,
}

pub const FROM: End = End { connection: "", argument: "FROM" };
pub const TO: End = End { connection: "target", argument: "TO" };

impl End {
    /// Its databases that have a matching key, but for `except`.
    pub fn databases(
        self,
        plan: &Plan,
        runtime: &Runtime,
        pattern: &str,
        except: &[u32],
    ) -> Result<BTreeSet<u32>, Failure> {
        let source = &plan.stages[0];
        let found = redis::databases_with_keys(&source.access, self.connection, pattern, except);
        runtime.io.block_on(found).map_err(|fault| self.failure(source, fault))
    }

    /// What its server says of itself, whatever name it was reached by.
    pub fn identify(self, plan: &Plan, runtime: &Runtime) -> Result<Identity, Failure> {
        let source = &plan.stages[0];
        let identity = redis::identify(&source.access, self.connection);
        runtime.io.block_on(identity).map_err(|fault| self.failure(source, fault))
    }

    fn failure(self, source: &Stage, fault: Fault) -> Failure {
        Failure::Failed(source.problem(fault.context(self.argument)))
    }
}

/// None for a dry run, which neither reads nor writes one.
pub fn state_folder(execution: &Execution) -> Option<&Path> {
    execution.state_dir.as_deref().filter(|_| !execution.dry_run)
}

/// Whether the state folder holds a run that this one goes on with.
pub fn is_continued(execution: &Execution) -> Result<bool, Problem> {
    let Some(path) = state_folder(execution) else {
        return Ok(false);
    };
    let folder = StateFolder::open(path)?;
    let is_rerun = execution.rerun && matches!(folder.progress(), Progress::Finished(_));
    Ok(folder.is_saved() && !is_rerun)
}

impl Databases {
    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        self.in_source.union(&self.only_in_target).copied()
    }

    /// None if the folder's job had no `--all-databases`.
    pub fn load(folder: &Path) -> Result<Option<Self>, Problem> {
        match fs::read(folder.join(FILE)) {
            Ok(bytes) => match serde_json::from_slice(&bytes) {
                Ok(Stored { version: VERSION, databases }) => Ok(Some(databases)),
                Ok(_) => Err(io::Error::other("it is from a newer rtunnel")),
                Err(error) => Err(error.into()),
            },
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
        .map_err(|error| unusable(folder, &error))
    }

    pub fn save(&self, folder: &Path) -> Result<(), Problem> {
        let save = || {
            let mut file = File::create(folder.join(FILE))?;
            file.write_all(&serde_json::to_vec(&Stored { version: VERSION, databases: self })?)?;
            file.sync_all()
        };
        save().map_err(|error| unusable(folder, &error))
    }
}

fn unusable(folder: &Path, error: &io::Error) -> Problem {
    Problem::new(format!(
        "the state folder {} cannot be used: its file `{FILE}`: {error}\nTo start the job afresh, remove the folder or name another.",
        folder.display()
    ))
}
