//! The sinks' committers, and the order in which commits and stored checkpoints follow each other:
//! a commit is stored before it is made, so that it can be made again after a crash.

use std::collections::BTreeSet;

use rtunnel_contract::Role;
use rtunnel_job::diagnostics::Problem;

use super::control::Control;
use crate::capability::was_exactly_once;
use crate::stage::Committer;
use crate::state::{Progress, StageState, StateFolder};

pub struct Committers<'a> {
    control: &'a Control<'a>,
    folder: Option<&'a mut StateFolder>,
    /// Each with its position in the plan.
    sinks: Vec<(usize, Committer<'a>)>,
}

impl<'a> Committers<'a> {
    pub fn new(control: &'a Control<'a>, folder: Option<&'a mut StateFolder>) -> Self {
        Self { control, folder, sinks: Vec::new() }
    }

    /// The number of the stored checkpoint, or 0.
    pub fn stored(&self) -> u64 {
        self.folder.as_ref().map_or(0, |folder| folder.checkpoint())
    }

    /// Claims the folder, begins the sinks, and makes the commits that the stored checkpoint may still lack.
    pub fn begin(&mut self) -> Result<(), Problem> {
        self.folder.iter_mut().try_for_each(|folder| folder.claim(self.control.plan))?;
        let stages = self.control.plan.stages.iter().enumerate();
        for (position, stage) in stages.filter(|(_, stage)| stage.role() == Role::Sink) {
            let stored = self.folder.as_ref().and_then(|folder| folder.stages().get(position));
            let was_once = stored.is_some_and(|state| was_exactly_once(&state.saved_state));
            self.sinks
                .push((position, Committer::open(stage, stage.plan.exactly_once || was_once)?));
        }
        let checkpoint = self.stored();
        self.sinks.iter_mut().try_for_each(|(_, sink)| sink.begin(checkpoint > 0))?;
        if let Some(Progress::Committing | Progress::Ending) =
            self.progress().filter(|_| checkpoint > 0)
        {
            self.commit_stored()?;
        }
        // The stored commit was made as its own run planned it, and the next are made as this one does.
        for (_, sink) in &mut self.sinks {
            sink.exactly_once = sink.stage.plan.exactly_once;
        }
        if checkpoint > 0 { self.after_commit() } else { Ok(()) }
    }

    fn progress(&self) -> Option<Progress> {
        self.folder.as_ref().map(|folder| folder.progress())
    }

    /// Called before a barrier is sent; see [`StateFolder::idle_files`].
    pub fn idle_files(&self) -> Result<BTreeSet<String>, Problem> {
        self.folder.as_ref().map_or(Ok(BTreeSet::new()), |folder| folder.idle_files())
    }

    /// Leaves in `states` whatever is neither stored nor committed.
    pub fn store_and_commit(
        &mut self,
        checkpoint: u64,
        states: &mut Vec<StageState>,
        last: bool,
        idle_files: &BTreeSet<String>,
    ) -> Result<(), Problem> {
        if self.folder.is_some() {
            // Even a save that fails may have reached the disk, so its commits are never aborted.
            let progress = if last { Progress::Ending } else { Progress::Committing };
            self.save(checkpoint, progress, std::mem::take(states), idle_files)?;
            return self.commit_stored();
        }
        for (position, sink) in &mut self.sinks {
            sink.commit(checkpoint, states[*position].commits().cloned(), last)?;
            states[*position] = StageState::default();
        }
        Ok(())
    }

    fn commit_stored(&mut self) -> Result<(), Problem> {
        let Some(folder) = &mut self.folder else { return Ok(()) };
        let last = folder.progress() == Progress::Ending;
        self.sinks.iter_mut().try_for_each(|(position, sink)| {
            sink.commit(folder.checkpoint(), folder.take_commits(*position), last)
        })
    }

    fn save(
        &mut self,
        checkpoint: u64,
        progress: Progress,
        mut states: Vec<StageState>,
        idle_files: &BTreeSet<String>,
    ) -> Result<(), Problem> {
        for (stage, state) in self.control.plan.stages.iter().zip(&mut states) {
            state.saved_state = stage.lifecycle().snapshot()?.into();
        }
        let save =
            |folder: &mut &mut StateFolder| folder.save(checkpoint, progress, states, idle_files);
        self.folder.as_mut().map_or(Ok(()), save)
    }

    fn after_commit(&self) -> Result<(), Problem> {
        self.control.plan.stages.iter().try_for_each(|stage| stage.lifecycle().after_commit())
    }

    /// Stores that the run's last commits were made. With `unmark`, the markers go too: only now
    /// can no commit come again.
    pub fn close(&mut self, progress: Progress, unmark: bool) -> Result<(), Problem> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let (checkpoint, mut states) = (folder.checkpoint(), folder.stages().to_vec());
        for state in &mut states {
            match progress {
                Progress::Finished(_) => *state = StageState::default(),
                _ => state.instances.iter_mut().for_each(|share| share.commits.clear()),
            }
        }
        let stages = &self.control.plan.stages;
        // A sink that appends may have markers from an earlier run.
        if unmark && stages.iter().any(|stage| stage.plan.exactly_once || stage.plan.appends) {
            self.after_commit()?;
            stages.iter().for_each(|stage| stage.lifecycle().retire_markers());
            let unmarking = match progress {
                Progress::Finished(_) => Progress::Unmarking,
                other => other,
            };
            self.save(checkpoint, unmarking, states.clone(), &BTreeSet::new())?;
            self.after_commit()?;
        }
        match (progress, &mut self.folder) {
            (Progress::Finished(_), Some(folder)) => folder.finish(progress),
            _ => self.save(checkpoint, progress, states, &BTreeSet::new()),
        }
    }

    /// Has the sinks drop the work in `states`, which will never be committed.
    pub fn abort(&mut self, states: &[StageState]) {
        for (position, sink) in &mut self.sinks {
            let commits = states.get(*position).into_iter().flat_map(StageState::commits);
            self.control.attempt(|| sink.abort(commits));
        }
    }
}
