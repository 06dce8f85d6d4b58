//! The one reader: it opens the log, reads the snapshot, and then gives the log's changes.

use std::collections::VecDeque;
use std::time::Duration;

use rtunnel_sdk::change_log::{self, Log};
use rtunnel_sdk::{Assignment, Reader, Reading, Result, fault, report};

use super::Block;
use super::changes::ChangeRows;
use super::snapshot::Snapshot;
use super::tables::Followed;
use super::work::{self, Work};

const AT_ONCE: Reading = Reading::Idle(Duration::ZERO);
/// A checkpoint cuts it short.
const PAUSE: Duration = Duration::from_millis(50);

pub struct CdcReader {
    block: Block,
    work: Option<Work>,
    is_exhausted: bool,
    /// None in a dry run, which makes no slot.
    log: Option<Log>,
    /// None until the log has opened.
    phases: Option<Phases>,
    /// Each checkpoint that is not complete, with its position.
    pending: VecDeque<(u64, String)>,
    last_complete: u64,
}

struct Phases {
    followed: Vec<Followed>,
    snapshot: Option<Snapshot>,
    changes: ChangeRows,
}

impl Phases {
    /// The log is opened first, so that this reaches the same server.
    fn new(block: &Block, work: &Work) -> Result<Self> {
        let connection = block.session.open()?;
        let followed = block.follow(&work.tables, &connection)?;
        if let Some((_, planned)) = followed
            .iter()
            .zip(&block.context.outputs)
            .find(|(now, planned)| !now.table.same_columns(planned))
        {
            return Err(fault!(
                "the columns of {} have changed since the job was planned; start it afresh",
                planned.path
            ));
        }
        let snapshot = work.snapshot.clone().map(|unread| Snapshot::new(block, &followed, unread));
        Ok(Self { changes: ChangeRows::new(block, &followed, &connection)?, snapshot, followed })
    }
}

impl CdcReader {
    pub fn new(block: Block) -> Self {
        Self {
            block,
            work: None,
            is_exhausted: false,
            log: None,
            phases: None,
            pending: VecDeque::new(),
            last_complete: 0,
        }
    }

    fn end_snapshot(block: &Block) -> Reading {
        if block.options.takes_snapshot() {
            report::end_snapshot();
        }
        AT_ONCE
    }
}

impl Reader for CdcReader {
    fn assign(&mut self, assignment: Assignment) -> Result<()> {
        match assignment {
            Assignment::Split(split) => self.work = Some(work::decode(&split)?),
            Assignment::Later => {}
            Assignment::Exhausted => self.is_exhausted = true,
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Reading> {
        let (block, job) = (&self.block, &self.block.context.job);
        let Some(work) = &mut self.work else {
            return Ok(if self.is_exhausted { Reading::Done } else { Reading::NeedsSplit });
        };
        if job.recovery && work.stored_in.is_none_or(|checkpoint| checkpoint > self.last_complete) {
            return Ok(Reading::Idle(PAUSE));
        }
        if self.log.is_none() && !job.dry_run {
            // The sinks were planned with the keys that the tables have now.
            work.tables = change_log::survey(Some(&work.tables))?;
            self.log = Some(Log::open(&work.tables, work.position.as_deref())?);
        }
        let Some(Phases { followed, snapshot, changes }) = &mut self.phases else {
            if self
                .log
                .as_ref()
                .map_or(Ok(true), |log| log.position().map(|opened| opened.is_some()))?
            {
                self.phases = Some(Phases::new(block, work)?);
                return Ok(if work.snapshot.is_none() {
                    Self::end_snapshot(block)
                } else {
                    AT_ONCE
                });
            }
            return Ok(AT_ONCE);
        };
        if let Some(unread) = snapshot {
            return Ok(unread.read(block, followed)?.unwrap_or_else(|| {
                *snapshot = None;
                Self::end_snapshot(block)
            }));
        }
        Ok(match self.log.as_ref().map(Log::read).transpose()?.flatten() {
            None => Reading::Done,
            Some(read) if read.kinds.is_empty() => AT_ONCE,
            Some(read) => {
                let table = &followed[read.table];
                Reading::Rows(changes.batch(read, table)?)
            }
        })
    }

    fn snapshot(&mut self, checkpoint: u64) -> Result<Vec<Vec<u8>>> {
        let Some(work) = &mut self.work else { return Ok(Vec::new()) };
        if let (Some(log), Some(phases)) = (&self.log, &mut self.phases) {
            work.position = log.position()?;
            work.snapshot =
                phases.snapshot.as_mut().map(|snapshot| snapshot.unread(checkpoint)).transpose()?;
            self.pending.extend(work.position.clone().map(|position| (checkpoint, position)));
        }
        Ok(vec![work::encode(&work.store(checkpoint))?])
    }

    fn checkpoint_complete(&mut self, checkpoint: u64) -> Result<()> {
        self.last_complete = self.last_complete.max(checkpoint);
        let complete = self.pending.partition_point(|(pending, _)| *pending <= checkpoint);
        match (&self.log, self.pending.drain(..complete).next_back()) {
            (Some(log), Some((_, position))) => log.acknowledge(&position),
            _ => Ok(()),
        }
    }
}
