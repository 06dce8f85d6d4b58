//! Drives a sink's committer, and judges whether the job as a whole may commit.

use rtunnel_contract::{Fault, Mode, fault};
use rtunnel_job::diagnostics::Problem;

use crate::plan::Stage;
use crate::plugin::Instance;
use crate::sandbox::BadRows;
use crate::state::Blob;

/// A streaming job has no end at which to judge its share of bad rows, so that is judged at each
/// checkpoint once this many rows have come in.
const ROWS_FOR_A_FAIR_SHARE: u64 = 1000;

/// `taken_in` counts the good and the bad rows of all sources.
pub fn check_bad_rows(
    bad_rows: &BadRows,
    taken_in: u64,
    mode: Mode,
    input_ended: bool,
) -> Result<(), Problem> {
    let has_fair_share =
        input_ended || mode == Mode::Streaming && taken_in >= ROWS_FOR_A_FAIR_SHARE;
    bad_rows.before_commit(has_fair_share.then_some(taken_in))
}

pub fn too_few_rows(read: u64, min_rows: u64) -> Fault {
    fault!("it read {read} rows, fewer than min_rows = {min_rows}").at("min_rows")
}

pub struct Committer<'a> {
    pub stage: &'a Stage,
    instance: Instance,
    /// How the next commit is made. It differs from the plan's for a commit that an earlier run stored.
    pub exactly_once: bool,
}

fn bytes(commits: impl IntoIterator<Item = Blob>) -> Vec<Vec<u8>> {
    commits.into_iter().map(Blob::into_vec).collect()
}

impl<'a> Committer<'a> {
    pub fn open(stage: &'a Stage, exactly_once: bool) -> Result<Self, Problem> {
        let mut instance = stage.instance()?;
        instance.open_committer(&stage.context)?;
        Ok(Self { stage, instance, exactly_once })
    }

    /// Comes after every source's survey, and before any writer's first row.
    pub fn begin(&mut self, resumed: bool) -> Result<(), Problem> {
        self.instance.begin(resumed)
    }

    pub fn commit(
        &mut self,
        checkpoint: u64,
        commits: impl IntoIterator<Item = Blob>,
        last: bool,
    ) -> Result<(), Problem> {
        self.instance.commit(checkpoint, &bytes(commits), last, self.exactly_once)
    }

    /// Drops work that will never be committed.
    pub fn abort<'c>(&mut self, commits: impl Iterator<Item = &'c Blob>) -> Result<(), Problem> {
        if self.instance.is_broken() {
            Ok(())
        } else {
            self.instance.abort_sink(&bytes(commits.cloned()))
        }
    }
}
