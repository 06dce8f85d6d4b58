//! A state folder: the file `checkpoint`, and the further files that it names.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rtunnel_job::Problem;

use super::record::Record;
use super::{Blob, Identity, Progress, StageState};
use crate::plan::{self, Plan};
use crate::sandbox::CheckpointFiles;

const CHECKPOINT: &str = "checkpoint";
const NEXT_CHECKPOINT: &str = "checkpoint.part";

pub struct StateFolder {
    path: PathBuf,
    /// Holds the lock, which ends with the process however that ends.
    handle: File,
    pub checkpoint_files: Arc<CheckpointFiles>,
    /// As on disk, once `is_saved`.
    record: Record,
    /// But for its commits, which were taken.
    lacks_commits: bool,
    is_saved: bool,
    /// The record has been fitted to an edited job.
    is_fitted: bool,
}

impl StateFolder {
    /// Makes the folder if it is missing, locks and checks it, and changes nothing in it.
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let refuse = |why: &str| Problem::new(format!("the state folder {} {why}", path.display()));
        let unusable = |error: io::Error| refuse(&format!("cannot be used: {error}"));
        let damaged = |why: &str| {
            refuse(&format!("{why}\nTo start the job afresh, remove the folder or name another."))
        };
        if path.is_file() {
            return Err(refuse("is a file; give --state-dir a folder, which need not exist yet"));
        }
        // It holds key names and rows.
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(unusable)?;
        let handle = File::open(path).map_err(unusable)?;
        handle.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => refuse("is in use by another run; wait for that to end"),
            TryLockError::Error(error) => unusable(error),
        })?;
        let checkpoint_files = Arc::new(CheckpointFiles::new(path));
        let saved = match fs::read(path.join(CHECKPOINT)) {
            Ok(bytes) => Some(Record::read(&bytes).map_err(|why| damaged(&why))?),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(unusable(error)),
            Err(_) if checkpoint_files.names().map_err(unusable)?.is_empty() => None,
            Err(_) => return Err(damaged("is damaged: its file `checkpoint` is missing")),
        };
        for name in saved.iter().flat_map(|record| &record.kept) {
            checkpoint_files
                .verify(name)
                .map_err(|error| damaged(&format!("is damaged: {name}: {error}")))?;
        }
        let fresh = || Record { job_id: plan::new_job_id(), ..Record::default() };
        let is_saved = saved.is_some();
        Ok(Self {
            path: path.into(),
            handle,
            checkpoint_files,
            record: saved.unwrap_or_else(fresh),
            is_saved,
            is_fitted: false,
            lacks_commits: false,
        })
    }

    /// Whether some run has this folder open.
    pub fn is_in_use(path: &Path) -> bool {
        let probe = File::open(path).map(|handle| handle.try_lock_shared());
        matches!(probe, Ok(Err(TryLockError::WouldBlock)))
    }

    /// For a folder that another process may have open.
    pub fn has_finished(path: &Path) -> bool {
        let record =
            fs::read(path.join(CHECKPOINT)).ok().and_then(|bytes| Record::read(&bytes).ok());
        record.is_some_and(|record| matches!(record.progress, Progress::Finished(_)))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn job_id(&self) -> u64 {
        self.record.job_id
    }

    /// 0 before the first.
    pub fn checkpoint(&self) -> u64 {
        self.record.checkpoint
    }

    pub fn progress(&self) -> Progress {
        self.record.progress
    }

    /// Empty before the first checkpoint, and once the job has finished.
    pub fn stages(&self) -> &[StageState] {
        &self.record.stages
    }

    /// A stage's commits, to be made now. They may be large, so they stay only on disk until the job
    /// restarts.
    pub fn take_commits(&mut self, stage: usize) -> Vec<Blob> {
        self.lacks_commits = true;
        let instances = self.record.stages[stage].instances.iter_mut();
        instances.flat_map(|instance| std::mem::take(&mut instance.commits)).collect()
    }

    /// Whether a run has used the folder, and may have written rows.
    pub fn is_saved(&self) -> bool {
        self.is_saved
    }

    /// Refuses another job than the one that has used the folder, but for the edits that the user may accept.
    pub fn check_job(&mut self, plan: &Plan, accepts_changes: bool) -> Result<(), Problem> {
        self.recall_commits()?;
        let is_claimed = self.record.job != Identity::default() && !self.is_fitted;
        let difference = Identity::of(plan).difference(&self.record.job).filter(|_| is_claimed);
        let Some(difference) = difference else { return Ok(()) };
        let mut fitted = self.record.clone();
        let (why, remedy) = match fitted.fit_to(plan) {
            Ok(()) if accepts_changes => {
                (self.record, self.is_fitted) = (fitted, true);
                return Ok(());
            }
            Ok(()) => {
                (difference, "Give --accept-changes to continue with that change, or undo it")
            }
            Err(obstacle) if accepts_changes => (obstacle, "Undo that change to continue"),
            Err(_) => (difference, "Undo that change to continue"),
        };
        Err(Problem::new(format!(
            "the state folder {} belongs to a different job: {why}\n\
             {remedy}; to start afresh, remove the folder or name another.",
            self.path.display()
        )))
    }

    /// Whether the stage at this position has `is_exactly_once`, and lacked it in the run before.
    pub fn gains_exactly_once(&self, plan: &Plan, position: usize) -> bool {
        Identity::of(plan).chooses_delivery(position) && !self.record.job.chooses_delivery(position)
    }

    /// Has the next [`claim`](Self::claim) start the same job afresh.
    pub fn forget(&mut self) {
        let job = std::mem::take(&mut self.record.job);
        self.record = Record { job, job_id: plan::new_job_id(), ..Record::default() };
        self.is_saved = false;
    }

    /// Stores the job's identity, before anything is written in its name.
    pub fn claim(&mut self, plan: &Plan) -> Result<(), Problem> {
        self.checkpoint_files.discard_unfinished().map_err(|error| self.cannot_save(&error))?;
        self.recall_commits()?;
        self.is_fitted = false;
        let earlier = std::mem::replace(&mut self.record.job, Identity::of(plan));
        if !self.is_saved {
            self.save(0, Progress::Committing, Vec::new(), &BTreeSet::new())?;
        } else if self.progress() == Progress::Suspended || earlier != self.record.job {
            let progress = match self.progress() {
                // From here on, rows may be written that the checkpoint does not know of.
                Progress::Suspended => Progress::Committing,
                other => other,
            };
            self.save(self.checkpoint(), progress, self.stages().to_vec(), &BTreeSet::new())?;
        }
        Ok(())
    }

    /// A job that restarts within this process makes its stored commits again.
    fn recall_commits(&mut self) -> Result<(), Problem> {
        if !self.lacks_commits || !self.is_saved {
            return Ok(());
        }
        let bytes = fs::read(self.path.join(CHECKPOINT));
        let record = bytes
            .map_err(|error| format!("cannot be used: {error}"))
            .and_then(|bytes| Record::read(&bytes));
        let refuse = |why| Problem::new(format!("the state folder {} {why}", self.path.display()));
        (self.record, self.lacks_commits) = (record.map_err(refuse)?, false);
        Ok(())
    }

    /// The kept files that may go if the checkpoint that now begins does not name them.
    pub fn idle_files(&self) -> Result<BTreeSet<String>, Problem> {
        self.checkpoint_files.idle().map_err(|error| self.cannot_save(&error))
    }

    /// Replaces the checkpoint, durably. If that fails, the one before still stands.
    pub fn save(
        &mut self,
        checkpoint: u64,
        progress: Progress,
        stages: Vec<StageState>,
        idle_files: &BTreeSet<String>,
    ) -> Result<(), Problem> {
        let kept = self.checkpoint_files.named_in(stages.iter().flat_map(StageState::states));
        let kept = kept.map_err(|error| self.cannot_save(&error))?;
        let (job, job_id) = (self.record.job.clone(), self.record.job_id);
        let record = Record { job, job_id, checkpoint, progress, stages, kept };
        let next = self.path.join(NEXT_CHECKPOINT);
        let replace = || {
            let mut options = File::options();
            let file = options.write(true).create(true).truncate(true).mode(0o600).open(&next)?;
            record.write(&file)?;
            file.sync_all()?;
            fs::rename(&next, self.path.join(CHECKPOINT))
        };
        replace().map_err(|error| {
            let _ = fs::remove_file(&next);
            self.cannot_save(&error)
        })?;
        (self.record, self.is_saved, self.lacks_commits) = (record, true, false);
        self.handle.sync_all().map_err(|error| self.cannot_save(&error))?;
        self.checkpoint_files.discard(idle_files.difference(&self.record.kept));
        Ok(())
    }

    /// Leaves only the job's identity, and that it is over.
    pub fn finish(&mut self, progress: Progress) -> Result<(), Problem> {
        self.save(self.checkpoint(), progress, Vec::new(), &self.idle_files()?)
    }

    fn cannot_save(&self, error: &io::Error) -> Problem {
        Problem::new(format!("cannot save a checkpoint in {}: {error}", self.path.display()))
    }
}
