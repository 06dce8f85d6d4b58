//! What the `driver` and the `chain`s of one job tell each other. None of it is ever stored.

use anyhow::Context;
use rtunnel_contract::Role;
use rtunnel_job::diagnostics::Problem;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::plan::Plan;
use crate::state::Blob;

/// The stage and the subtask of each of the job's readers. Frames name one by its position here.
pub fn all_readers(plan: &Plan) -> Vec<(usize, usize)> {
    let sources = plan.stages.iter().enumerate().filter(|(_, stage)| stage.role() == Role::Source);
    let of_source = |(position, count)| (0..count).map(move |subtask| (position, subtask));
    sources
        .map(|(position, stage)| (position, stage.context.parallelism))
        .flat_map(of_source)
        .collect()
}

/// The next splits of one reader.
pub type Chunk = Vec<Blob>;

/// What each stage's capabilities have saved.
pub type SavedStates = Vec<Blob>;

/// A part of a task's result.
#[derive(Serialize, Deserialize)]
pub enum Piece {
    Commit {
        sink: usize,
        /// It is its writer's last.
        last: bool,
        commit: Blob,
    },
    End {
        task: usize,
        /// JSON.
        tally: String,
        saved_states: SavedStates,
    },
}

pub fn saved_states(plan: &Plan) -> Result<SavedStates, Problem> {
    plan.stages.iter().map(|stage| stage.lifecycle().snapshot().map(Blob::from)).collect()
}

pub fn encode(message: &impl Serialize) -> Result<Vec<u8>, Problem> {
    Ok(postcard::to_stdvec(message).context("cannot encode a message between workers")?)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Problem> {
    Ok(postcard::from_bytes(bytes).context("a message between workers is malformed")?)
}
