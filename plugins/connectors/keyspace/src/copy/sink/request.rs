//! A pipeline of the sink, with what each of its commands is for.

use std::rc::Rc;

use rtunnel_sdk::Batch;
use rtunnel_sdk::redis::Pipeline;

use crate::endpoint::unix_milliseconds;

/// What a command's reply decides.
#[derive(Clone, Copy)]
pub enum Meaning {
    Write,
    Optional,
    Deleted,
    Restored,
    Staged {
        is_last: bool,
        may_run_empty: bool,
    },
    ExpirySet {
        may_run_empty: bool,
    },
    /// The time that the temporary key has left, once its expiry is set.
    TtlRead {
        may_run_empty: bool,
    },
    /// From that Unix millisecond on, the temporary key may have expired.
    Published {
        due: i64,
    },
}

/// A pipeline for some rows of one batch.
pub struct Request {
    pub(super) batch: Rc<Batch>,
    pub(super) pipeline: Pipeline,
    /// For each command, with its row.
    pub(super) meanings: Vec<(usize, Meaning)>,
    /// The row that commands are being added for.
    pub(super) row: usize,
    /// The rows that are safe once it has been answered, unless they are to be published.
    pub(super) rows: usize,
    /// Those of them that need no command.
    pub(super) unchanged: usize,
    /// In Unix milliseconds, and so before any of its commands was run.
    pub(super) begun: i64,
    /// It takes away the expiry that would remove some temporary keys after a kill, so their renames
    /// must not wait for more rows.
    pub(super) is_urgent: bool,
}

impl Request {
    pub(super) fn new(batch: Rc<Batch>) -> Self {
        let (pipeline, begun) = (Pipeline::default(), unix_milliseconds());
        Self {
            batch,
            pipeline,
            meanings: Vec::new(),
            row: 0,
            rows: 0,
            unchanged: 0,
            begun,
            is_urgent: false,
        }
    }

    pub(super) fn begin_row(&mut self, index: usize) {
        (self.row, self.rows) = (index, self.rows + 1);
    }

    pub fn add(&mut self, command: &str, meaning: Meaning) -> &mut Pipeline {
        self.meanings.push((self.row, meaning));
        self.pipeline.command(command)
    }
}
