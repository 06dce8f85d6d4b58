//! Counts and warnings. They flow downstream with the rows, so that the committer has the whole
//! job's as of each checkpoint, and it keeps them there as JSON.

use std::collections::{BTreeMap, BTreeSet};

use rtunnel_contract::Role;
use rtunnel_job::diagnostics::Problem;
use serde::{Deserialize, Serialize};

use super::WorkerContext;
use crate::plan::Plan;
use crate::sandbox::TableCounts;
use crate::stage::{check_bad_rows, too_few_rows};

const MAX_WARNINGS: usize = 200;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    /// By the stage's position, and then the table's.
    pub stages: BTreeMap<usize, Vec<TableCounts>>,
    pub warnings: Vec<Problem>,
    /// By stage and subtask.
    pub readers_begun: BTreeSet<(usize, usize)>,
    pub readers_done: BTreeSet<(usize, usize)>,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        for (stage, counts) in other.stages {
            let sums = self.stages.entry(stage).or_default();
            sums.resize_with(sums.len().max(counts.len()), TableCounts::default);
            sums.iter_mut().zip(&counts).for_each(|(sum, more)| sum.add(more));
        }
        self.readers_begun.extend(other.readers_begun);
        self.readers_done.extend(other.readers_done);
        for warning in other.warnings {
            if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.stages.is_empty()
            && self.warnings.is_empty()
            && self.readers_begun.is_empty()
            && self.readers_done.is_empty()
    }

    /// To the other stages, `flink stop --drain` looks like the end of the input.
    pub fn covers_the_input(&self) -> bool {
        !self.readers_done.is_empty() && self.readers_begun.is_subset(&self.readers_done)
    }

    pub fn sum(&self, stage: usize, figure: fn(&TableCounts) -> u64) -> u64 {
        self.stages.get(&stage).into_iter().flatten().map(figure).fold(0, u64::saturating_add)
    }

    /// Whether the rows that it counts may be committed. It fails where the job as a whole has too many bad
    /// rows or too few rows, which no other worker can know.
    pub(super) fn judge(&self, worker: &WorkerContext, input_ended: bool) -> Result<bool, Problem> {
        let (bundle, mut bad, mut taken_in) = (&worker.bundle, 0, 0);
        for (position, (block, stage)) in bundle.job.blocks.iter().zip(&bundle.stages).enumerate() {
            let (rows, rejected) = (
                self.sum(position, |counts| counts.rows),
                self.sum(position, |counts| counts.rejected),
            );
            bad += if stage.diverts { 0 } else { rejected };
            taken_in += if block.role == Role::Source { rows + rejected } else { 0 };
            if rows < stage.min_rows && input_ended {
                let subject = format!("source {}", block.plugin);
                return Err(Problem::about(
                    block.at,
                    &subject,
                    &too_few_rows(rows, stage.min_rows).message,
                ));
            } else if rows < stage.min_rows {
                return Ok(false);
            }
        }
        let bad_rows = &worker.services.bad_rows;
        bad_rows.continue_from(bad);
        check_bad_rows(bad_rows, taken_in, bundle.job.settings.mode, input_ended).map(|()| true)
    }

    /// Makes the counts the plan's own, for its summary.
    pub fn add_to(&self, plan: &Plan) {
        let mut bad_rows = 0;
        for (position, stage) in plan.stages.iter().enumerate() {
            for (table, counted) in self.stages.get(&position).into_iter().flatten().enumerate() {
                stage.access.counts.update(table, |counts| counts.add(counted));
                bad_rows += if stage.access.diverts { 0 } else { counted.rejected };
            }
        }
        plan.services.bad_rows.continue_from(bad_rows);
    }
}

/// What the committer has to tell the client.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub tally: Tally,
    /// The input came to its end, and all of it is committed.
    pub ended: bool,
    /// That of the first submission, if this one was restored from a savepoint.
    pub job_id: u64,
    /// Once it has ended, what the capabilities have saved for each exactly-once sink.
    pub saved_states: BTreeMap<usize, String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tally_that_the_first_release_saved_opens() {
        let saved = r#"{"stages":{"0":[{"rows":3,"bytes":9,"accepted":0,"filtered":0,"rejected":0,"work":0,"work_done":0,"own":{}}]},
            "warnings":[{"message":"odd","at":{"line":2,"column":1},"excerpt":null,"transient":false}],
            "readers_begun":[[0,0]],"readers_done":[]}"#;
        let tally: Tally = serde_json::from_str(saved).unwrap();
        assert_eq!(
            (tally.sum(0, |counts| counts.rows), tally.warnings[0].text()),
            (3, "odd".into())
        );
    }
}
