//! What is left to do: the source's one split, as JSON.

use rtunnel_sdk::change_log::CapturedTable;
use rtunnel_sdk::{Result, fault};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub tables: Vec<CapturedTable>,
    /// In the log. Without stored checkpoints the reader fixes it, since a slot then lasts only as
    /// long as its connection.
    pub position: Option<String>,
    /// The first checkpoint that has the position. No row is given until that is complete: a job
    /// that started over from a later position would never learn that the row was deleted.
    pub stored_in: Option<u64>,
    /// None once the snapshot is done, or if there is none.
    pub snapshot: Option<Unread>,
}

/// What is left of the snapshot.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Unread {
    /// Those of the table that is being read.
    pub splits: Vec<String>,
    pub next_table: usize,
}

impl Work {
    /// Notes that this checkpoint has it, and gives it as it is when it comes back from there.
    pub fn store(&mut self, checkpoint: u64) -> Self {
        if self.position.is_some() {
            self.stored_in.get_or_insert(checkpoint);
        }
        Self { stored_in: self.stored_in.and(Some(0)), ..self.clone() }
    }
}

pub fn encode(state: &impl Serialize) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&(VERSION, state))?)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    match serde_json::from_slice(bytes) {
        Ok((VERSION, state)) => Ok(state),
        _ => Err(fault!("its saved state is malformed, or from a newer version of the plugin")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_comes_back_waits_for_no_checkpoint() {
        let mut work = Work { tables: Vec::new(), position: None, stored_in: None, snapshot: None };
        assert_eq!(work.store(3).stored_in, None);
        work.position = Some("here".into());
        let saved = encode(&work.store(4)).unwrap();
        assert_eq!(work.stored_in, Some(4));
        assert_eq!(decode::<Work>(&saved).unwrap(), Work { stored_in: Some(0), ..work });
        assert!(decode::<u8>(b"[2,0]").is_err());
    }
}
