//! The contract's exports, as blocking methods. Whatever a plugin returns is checked here.

use rtunnel_contract::limits::LARGE_BYTES;
use rtunnel_contract::{Batch, Context, Fault, Plan as StagePlan, Table, fault, wire};
use rtunnel_job::Problem;

use super::Instance;
use crate::capability;
use crate::sandbox::Sandbox;
pub use crate::sandbox::bindings::source::Assignment;
use crate::sandbox::bindings::{sink, source, types};

type Called<T = ()> = Result<T, Problem>;

const MAX_PLAN_BYTES: usize = 16 << 20;

#[allow(clippy::large_enum_variant, reason = "one exists at a time, and mostly it is the batch")]
pub enum Reading {
    Rows(Batch),
    Idle(std::time::Duration),
    NeedsSplit,
    Done,
}

/// Calls a function of one role. Loading has made sure that a described role is exported.
macro_rules! call {
    ($instance:ident, $role:ident.$function:ident($($argument:expr),*)) => {
        $instance.call(async |exports, store| match &exports.$role {
            Some(guest) => guest.$function(store, $($argument),*).await,
            None => wasmtime::bail!("it exports no {}", stringify!($role)),
        })
    };
}

fn json(context: &Context) -> String {
    serde_json::to_string(context).expect("a context is plain data")
}

impl Instance {
    fn sandbox(&mut self) -> &mut Sandbox {
        self.caller.store.data_mut()
    }

    /// The rows that it has rejected since the last time, if those go to another stage.
    pub fn take_diverted(&mut self) -> Vec<Batch> {
        std::mem::take(&mut self.sandbox().diverted)
    }

    pub fn allow_clearing_keys(&mut self, allowed: bool) {
        self.sandbox().clears_keys = allowed;
    }

    pub fn bad_rows(&mut self) -> u64 {
        self.sandbox().balance.bad_rows
    }

    pub(super) fn describe(&mut self) -> Called<String> {
        self.call(async |exports, store| exports.definition.call_describe(store).await.map(Ok))
    }

    pub fn plan(&mut self, context: &Context) -> Called<StagePlan> {
        let plan = self.call(async |exports, store| {
            exports.definition.call_plan(store, &json(context)).await
        })?;
        self.read_plan(&plan)
    }

    pub fn discover(&mut self, context: &Context) -> Called<StagePlan> {
        let plan = call!(self, source.call_discover(&json(context)))?;
        self.read_plan(&plan)
    }

    fn read_plan(&self, json: &str) -> Called<StagePlan> {
        if json.len() > MAX_PLAN_BYTES {
            return Err(self.problem(fault!("its plan is larger than 16 MB")));
        }
        serde_json::from_str(json)
            .map_err(|error| self.problem(fault!("its plan is malformed: {error}")))
    }

    fn receive(&mut self, batch: types::Batch, outputs: &[Table]) -> Called<Batch> {
        let batch = wire::check(batch.into(), outputs).map_err(|fault| {
            self.problem(fault.context("stopped by the sandbox: it returned a malformed batch"))
        })?;
        self.let_discard(batch.byte_size()).map(|()| batch)
    }

    /// A plugin can give back the memory of a result only in a later call.
    fn let_discard(&mut self, result_bytes: usize) -> Called {
        if self.discards_memory && result_bytes >= LARGE_BYTES {
            self.describe()?;
        }
        Ok(())
    }

    fn deliver(&mut self, batch: Batch) -> Called<types::Batch> {
        self.sandbox().count_rows(batch.table, batch.len());
        wire::flatten(batch, &self.sandbox().access.tables)
            .map(Into::into)
            .map_err(|fault| self.problem(fault))
    }

    /// Fails unless every row so far is accounted for.
    fn settled(&mut self) -> Called {
        self.sandbox().check_settled().map_err(|fault: Fault| self.problem(fault))
    }

    pub fn open_enumerator(&mut self, context: &Context, state: Option<&Vec<u8>>) -> Called {
        call!(self, source.call_open_enumerator(&json(context), state))
    }

    pub fn snapshot_enumerator(&mut self, checkpoint: u64) -> Called<Vec<u8>> {
        call!(self, source.call_snapshot_enumerator(checkpoint))
    }

    pub fn survey(&mut self) -> Called<bool> {
        call!(self, source.call_survey())
    }

    pub fn next_split(&mut self, reader: usize) -> Called<Assignment> {
        call!(self, source.call_next_split(reader as u32))
    }

    pub fn return_splits(&mut self, splits: &[Vec<u8>]) -> Called {
        call!(self, source.call_return_splits(splits))
    }

    pub fn open_reader(&mut self, context: &Context) -> Called {
        call!(self, source.call_open_reader(&json(context)))
    }

    pub fn assign(&mut self, assignment: &Assignment) -> Called {
        call!(self, source.call_assign(assignment))
    }

    pub fn read(&mut self, outputs: &[Table]) -> Called<Reading> {
        Ok(match call!(self, source.call_read())? {
            source::Reading::Rows(batch) => Reading::Rows(self.receive(batch, outputs)?),
            source::Reading::Idle(milliseconds) => {
                Reading::Idle(std::time::Duration::from_millis(milliseconds.into()))
            }
            source::Reading::NeedsSplit => Reading::NeedsSplit,
            source::Reading::Done => Reading::Done,
        })
    }

    /// True once after a reader has called `end-snapshot`.
    pub fn take_snapshot_end(&mut self) -> bool {
        std::mem::take(&mut self.sandbox().has_snapshot_ended)
    }

    pub fn snapshot_reader(&mut self, checkpoint: u64) -> Called<Vec<Vec<u8>>> {
        call!(self, source.call_snapshot_reader(checkpoint))
    }

    pub fn checkpoint_complete(&mut self, checkpoint: u64) -> Called {
        call!(self, source.call_checkpoint_complete(checkpoint))
    }

    pub fn abort_reader(&mut self) -> Called {
        call!(self, source.call_abort())
    }

    pub fn open_transform(&mut self, context: &Context, states: &[Vec<u8>]) -> Called {
        call!(self, transform.call_open(&json(context), states))
    }

    pub fn snapshot_transform(&mut self, checkpoint: u64) -> Called<Vec<u8>> {
        call!(self, transform.call_snapshot(checkpoint))
    }

    fn receive_all(&mut self, batches: Vec<types::Batch>, outputs: &[Table]) -> Called<Vec<Batch>> {
        batches.into_iter().map(|batch| self.receive(batch, outputs)).collect()
    }

    pub fn process(&mut self, batch: Batch, outputs: &[Table]) -> Called<Vec<Batch>> {
        let batch = self.deliver(batch)?;
        let batches = call!(self, transform.call_process(&batch))?;
        self.receive_all(batches, outputs)
    }

    pub fn tick(&mut self, outputs: &[Table]) -> Called<Vec<Batch>> {
        let batches = call!(self, transform.call_tick())?;
        self.receive_all(batches, outputs)
    }

    pub fn finish(&mut self, outputs: &[Table]) -> Called<Vec<Batch>> {
        let batches = call!(self, transform.call_finish())?;
        self.settled()?;
        self.receive_all(batches, outputs)
    }

    pub fn open_committer(&mut self, context: &Context) -> Called {
        call!(self, sink.call_open_committer(&json(context)))
    }

    pub fn begin(&mut self, resumed: bool) -> Called {
        call!(self, sink.call_begin(resumed))?;
        self.settled()
    }

    pub fn open_writer(&mut self, context: &Context, states: &[Vec<u8>]) -> Called {
        call!(self, sink.call_open_writer(&json(context), states))
    }

    pub fn write(&mut self, batch: Batch) -> Called {
        let batch = self.deliver(batch)?;
        call!(self, sink.call_write(&batch))
    }

    pub fn flush(&mut self) -> Called {
        call!(self, sink.call_flush())
    }

    pub fn note_snapshot_end(&mut self) {
        self.sandbox().has_snapshot_ended = true;
    }

    pub fn prepare_commit(&mut self, checkpoint: u64, last: bool) -> Called<sink::Prepared> {
        let prepared = call!(self, sink.call_prepare_commit(checkpoint, last))?;
        self.settled()?;
        self.let_discard(prepared.commit.as_ref().map_or(0, Vec::len))?;
        self.check_durable().map(|()| prepared)
    }

    pub fn commit(
        &mut self,
        checkpoint: u64,
        commits: &[Vec<u8>],
        last: bool,
        exactly_once: bool,
    ) -> Called {
        self.sandbox().commits_once = exactly_once;
        if last {
            capability::ALL.into_iter().for_each(|each| each.end_input(&self.sandbox().access));
        }
        let committed = call!(self, sink.call_commit(checkpoint, commits, last));
        self.sandbox().commits_once = false;
        committed.and_then(|()| self.settled())?;
        if commits.is_empty() { Ok(()) } else { self.check_durable() }
    }

    pub fn abort_sink(&mut self, commits: &[Vec<u8>]) -> Called {
        call!(self, sink.call_abort(commits))
    }
}
