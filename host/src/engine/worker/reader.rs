//! One reader of a source.

use std::time::{Duration, Instant};

use rtunnel_contract::{Mode, fault};
use rtunnel_job::diagnostics::Problem;

use super::frame::{Frame, reply, request};
use super::record::Sender;
use super::saved::{self, Split};
use super::tally::Tally;
use super::{Task, WorkerContext, unexpected};
use crate::plan::Stage;
use crate::plugin::Assignment;
use crate::stage::{NAP, Reader, Step, Throttle};
use crate::state::Blob;

/// A split takes a round trip to the enumerator, so a reader that has gone through this many keeps
/// as many in reserve. Doing so from the start would leave the other readers without any.
const RESERVE: usize = 3;
/// For so long, a step that gives no rows is followed by the next without a word to the engine.
const GATHERING_TIME: Duration = Duration::from_millis(5);

pub struct ReaderTask<'a> {
    worker: &'a WorkerContext,
    stage: &'a Stage,
    reader: Reader<'a>,
    /// The splits that the plugin was given, if it cannot say what is left of them.
    started: Vec<Blob>,
    splits_taken: usize,
    no_more_splits: bool,
    /// From the enumerator, and what the reader has to say of itself.
    upstream: Tally,
}

fn place(worker: &WorkerContext) -> (usize, usize) {
    (worker.task.stage, worker.task.subtask)
}

impl<'a> ReaderTask<'a> {
    pub fn open(worker: &'a WorkerContext) -> Result<Self, Problem> {
        let (stage, settings) =
            (worker.own_stage(worker.task.job_id)?, &worker.bundle.job.settings);
        worker.services.bad_rows.open_file()?;
        let job_rate = settings.job_rate.divided(stage.context.parallelism);
        Ok(Self {
            worker,
            stage,
            reader: Reader::open(
                stage,
                &stage.context,
                settings.reader_rate,
                Throttle::shared(job_rate),
            )?,
            started: Vec::new(),
            splits_taken: 0,
            no_more_splits: false,
            upstream: Tally { readers_begun: [place(worker)].into(), ..Tally::default() },
        })
    }

    fn take(&mut self, split: Split) -> Result<(), Problem> {
        match split {
            Split::Unsent(rows) => return self.reader.restore_unsent(&rows).map(drop),
            Split::Tally(json) => self.upstream.add(saved::tally(&json)?),
            Split::Sequence(splits) => {
                return splits.into_iter().try_for_each(|split| self.take(split));
            }
            Split::Started(_) if !self.stage.plan.unbounded => {
                let fault = fault!(
                    "it cannot resume, so the job cannot be restored in the middle of its input; submit it again"
                );
                return Err(self.stage.problem(fault));
            }
            Split::Unread(split) | Split::Started(split) => self.reader.queued.push_back(split),
        }
        Ok(())
    }

    /// Gives the time until the next piece of work.
    fn work(&mut self, reply: &mut Frame) -> Result<Duration, Problem> {
        let worker = self.worker;
        if worker.bundle.exactly_once
            && self.reader.bytes_uncommitted > worker.task.uncommitted_bytes
        {
            return Ok(NAP);
        }
        let mut sender = Sender { stage: self.stage, worker, reply };
        let may_read = !self.reader.holds_rows() && !self.reader.done;
        let pause = if may_read { self.read(&mut sender)? } else { Duration::ZERO };
        // A snapshot may have rejected rows too.
        self.reader.send_rejected(&mut sender)?;
        let turn = match self.stage.context.job.mode {
            // An engine may drain such a job without telling its readers, and what they have read
            // then counts as delivered. So none of it may wait here.
            Mode::Streaming => self.reader.send_ahead(&mut sender)?,
            _ => self.reader.send_piece(true, &mut sender)?,
        };
        let has_ended = self.reader.done && !self.reader.holds_rows();
        self.upstream.readers_done.extend(has_ended.then(|| place(worker)));
        sender.tally(std::mem::take(&mut self.upstream))?;
        let wants_reserve = self.splits_taken >= RESERVE && self.reader.queued.len() < RESERVE;
        if has_ended {
            worker.services.bad_rows.before_commit(None)?;
            reply.code = reply::DONE;
        } else if wants_reserve && !self.no_more_splits {
            reply.code = reply::NEEDS_SPLIT;
        }
        Ok(pause.max(turn))
    }

    fn read(&mut self, sender: &mut Sender) -> Result<Duration, Problem> {
        let began = Instant::now();
        loop {
            let none = if self.no_more_splits { Assignment::Exhausted } else { Assignment::Later };
            match self.reader.read(|| Ok(none), sender)? {
                Step::Rows(batch) => self.reader.hold(batch),
                Step::Idle(Duration::ZERO) if began.elapsed() < GATHERING_TIME => continue,
                Step::Idle(pause) => return Ok(pause),
                Step::Done => self.started.clear(),
                Step::Assigned(Assignment::Split(split)) => {
                    self.started.extend((!self.stage.plan.resumable).then(|| split.into()));
                    self.splits_taken += 1;
                    continue;
                }
                Step::Assigned(Assignment::Later) => {
                    sender.reply.code = reply::NEEDS_SPLIT;
                    return Ok(NAP);
                }
                Step::Assigned(Assignment::Exhausted) => {}
            }
            return Ok(Duration::ZERO);
        }
    }

    fn snapshot(&mut self, checkpoint: u64, reply: &mut Frame) -> Result<(), Problem> {
        let left = self.reader.snapshot(checkpoint)?;
        self.worker.services.bad_rows.before_commit(None)?;
        let mut begun: Vec<Split> = (self.reader.save_unsent()?.into_iter().map(Split::Unsent))
            .chain(self.started.iter().cloned().map(Split::Started))
            .chain(left.into_iter().map(Split::Unread))
            .collect();
        // The rows that wait here must stay ahead of the rest of their split.
        if self.reader.holds_rows() {
            begun = vec![Split::Sequence(begun)];
        }
        (begun.into_iter().chain(self.reader.queued.iter().cloned().map(Split::Unread)))
            .try_for_each(|split| saved::add(reply, &split, self.worker))
    }
}

impl Task for ReaderTask<'_> {
    fn answer(&mut self, request: &Frame, reply: &mut Frame) -> Result<(), Problem> {
        match request.code {
            request::WORK => reply.number = self.work(reply)?.as_micros().div_ceil(1000) as i64,
            request::TAKE => {
                saved::all(request)?.into_iter().try_for_each(|split| self.take(split))?
            }
            request::END => self.no_more_splits = true,
            request::SNAPSHOT => self.snapshot(request.number as u64, reply)?,
            request::COMPLETE => self.reader.complete(request.number as u64)?,
            _ => return Err(unexpected(request)),
        }
        Ok(())
    }

    fn close(&mut self) -> Result<(), Problem> {
        let aborted = if self.reader.done { Ok(()) } else { self.reader.abort() };
        self.reader.close().and(aborted)
    }
}
