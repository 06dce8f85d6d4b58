//! What the readers of one source share: its splits, and its count of rows.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use parking_lot::Mutex;
use rtunnel_job::diagnostics::Problem;

use super::Place;
use super::control::Control;
use crate::plan::Stage;
use crate::plugin::Assignment;
use crate::stage::Enumerator;
use crate::state::StageState;

/// Has the splits that an enumerator in another process gave to each reader.
pub trait Dealer: Send + Sync {
    fn next_split(&self, source: usize, reader: usize) -> Assignment;
}

#[allow(clippy::large_enum_variant, reason = "each source has one")]
pub enum Splits {
    Enumerator(Enumerator),
    Dealt(Arc<dyn Dealer>),
    /// The source cannot resume, and had ended before the job was continued.
    Ended,
}

pub struct SharedSource<'a> {
    pub stage: &'a Stage,
    /// In the plan.
    pub position: usize,
    pub splits: Mutex<Splits>,
    /// In all runs of the job.
    pub rows_read: AtomicU64,
    pub still_reading: AtomicUsize,
    /// The readers that have not sent all their input, drained ones too.
    pub unfinished: AtomicUsize,
}

impl<'a> SharedSource<'a> {
    pub fn survey(
        position: usize,
        saved: &StageState,
        control: &Control<'a>,
    ) -> Result<Self, Problem> {
        let (stage, mut splits) = (&control.plan.stages[position], Splits::Ended);
        if stage.plan.resumable || !saved.is_done() {
            let mut enumerator =
                Enumerator::open(stage, &stage.context, saved.enumerator.as_ref())?;
            while !control.is_stopping() && !enumerator.survey()? {}
            splits = Splits::Enumerator(enumerator);
        }
        let rows_read = AtomicU64::new(saved.instances.iter().map(|share| share.rows).sum());
        Ok(Self { rows_read, ..Self::new(stage, position, Place::ALONE, splits) })
    }

    pub fn dealt(stage: &'a Stage, position: usize, place: Place, dealer: Arc<dyn Dealer>) -> Self {
        Self::new(stage, position, place, Splits::Dealt(dealer))
    }

    fn new(stage: &'a Stage, position: usize, place: Place, splits: Splits) -> Self {
        let readers = place.subtasks(stage).len();
        Self {
            stage,
            position,
            splits: Mutex::new(splits),
            rows_read: AtomicU64::new(0),
            still_reading: AtomicUsize::new(readers),
            unfinished: AtomicUsize::new(readers),
        }
    }

    pub fn has_min_rows(&self) -> bool {
        self.rows_read.load(Ordering::SeqCst) >= self.stage.min_rows
    }

    /// A source that cannot resume would be read again from its start, so nothing of it may be
    /// committed before its end.
    pub fn allows_checkpoint(&self) -> bool {
        let plan = &self.stage.plan;
        let may_start_over = self.stage.context.job.recovery
            && !(plan.resumable || plan.unbounded)
            && self.unfinished.load(Ordering::SeqCst) > 0;
        self.has_min_rows() && !may_start_over
    }
}
