//! One source's feed: a task that keeps its connections open, and counts a gap whenever a change may
//! have been missed.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use rtunnel_contract::follow::{Changes, Fence, Finding, Status};
use rtunnel_contract::{Fault, fault};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::board::Board;
use super::links::{Ends, Links};
use super::lookout::Change;
use super::waiting::Waiting;
use crate::capability::Support;
use crate::capability::redis::client::{Backoff, Packed, Trouble};
use crate::capability::redis::databases_with_keys;
use crate::sandbox::Access;

const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// A pass waits until a cluster's slots have stood for this long.
const SETTLING_TIME: Duration = Duration::from_secs(3);
/// A fence gives up after this long, so that an outage holds up no checkpoint.
const FENCE_TIME: Duration = Duration::from_secs(2);

/// What a fence has found.
struct Fenced {
    gaps: u64,
    is_settled: bool,
    sees_swaps: bool,
}

/// With whether the masters are to be looked at too.
type FenceRequest = (bool, oneshot::Sender<Fenced>);

pub struct Feed {
    stage: Arc<Access>,
    board: Arc<Board>,
    ends: Ends,
    changes: Changes,
    waiting: Arc<Mutex<Waiting>>,
    requests: mpsc::UnboundedSender<FenceRequest>,
    failure: Arc<OnceLock<Fault>>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

/// Refuses a source whose servers cannot be followed as its block asks, before anything is written.
pub async fn support(source: &Access) -> Result<Support, Fault> {
    let Some(ends) = Ends::of(source).await? else { return Ok(Support::Allowed) };
    Ok(match Links::first(&ends, &Arc::default()).await? {
        Ok(_) => Support::Allowed,
        Err(refusal) => Support::Refused(refusal),
    })
}

impl Feed {
    pub async fn open(stage: Arc<Access>) -> Result<Self, Fault> {
        let ends = Ends::of(&stage).await?.ok_or_else(|| fault!("it has nothing to follow"))?;
        let (board, waiting) = (stage.services.extensions.get::<Board>(), Arc::default());
        let links = Links::first(&ends, &waiting).await??;
        let (changes, failure) = (links.changes, Arc::<OnceLock<Fault>>::default());
        board.open(&stage, changes, &waiting)?;
        let (requests, asked) = mpsc::unbounded_channel();
        let keeper =
            Keeper { ends: ends.clone(), waiting: waiting.clone(), asked, slots_moved: None };
        let failed = failure.clone();
        let keep = tokio::spawn(async move {
            let Err(fault) = keeper.run(links).await;
            failed.get_or_init(|| fault);
        });
        let tasks = [keep, tokio::spawn(board.clone().keep_files())].map(AbortOnDropHandle::new);
        Ok(Self { stage, board, ends, changes, waiting, requests, failure, _tasks: tasks })
    }

    pub async fn fence(&self) -> Result<Fence, Fault> {
        let (cutover, (answer, answered)) = (self.board.cutover(), oneshot::channel());
        // If the task has failed, the answer is dropped with the request.
        let _ = self.requests.send((cutover.is_some(), answer));
        let fenced = tokio::time::timeout(FENCE_TIME, answered).await.ok().and_then(Result::ok);
        if let Some(fault) = self.failure.get() {
            return Err(fault.clone());
        }
        let waiting = self.waiting.lock();
        let fenced = fenced.filter(|fenced| fenced.gaps == waiting.gaps);
        Ok(Fence {
            changes: self.changes,
            fenced: fenced.is_some(),
            waiting: waiting.len() as u64,
            gaps: waiting.gaps,
            settled: fenced.as_ref().is_some_and(|fenced| fenced.is_settled),
            compare_all: self.changes != Changes::Tracking
                || fenced.is_none_or(|fenced| !fenced.sees_swaps),
            cutover,
        })
    }

    pub fn take(&self, max: usize) -> Packed {
        self.waiting.lock().take(max)
    }

    pub async fn publish(&self, mut status: Status) -> Result<(), Fault> {
        let proof = status.verdict.as_mut().filter(|verdict| verdict.finding == Finding::Equal);
        if let Some(verdict) = proof
            && let Some(obstacle) = self.find_other_databases().await?
        {
            (verdict.finding, verdict.reason) = (Finding::Unproven, obstacle);
        }
        self.board.publish(&self.stage, status);
        Ok(())
    }

    /// Keys may have come to a database that had none when the copy began.
    async fn find_other_databases(&self) -> Result<Option<String>, Fault> {
        let Ends { source, follow, target, share_a_server } = &self.ends;
        if follow.databases.is_empty() {
            return Ok(None);
        }
        let mut known = follow.databases.clone();
        known.extend(target.iter().filter(|_| *share_a_server).map(|target| target.grant.database));
        let mut patterns = source.grant.keys.patterns.as_deref().unwrap_or_default().iter();
        let pattern = patterns.next().map_or("*", |glob| glob.text());
        let others = databases_with_keys(&self.stage, "", pattern, &known).await?;
        Ok(others.first().map(|database| {
            format!(
                "the source has keys in database {database}, which is not being copied. Remove them, or start afresh in another folder with --all-databases --on-existing replace --delete-extra"
            )
        }))
    }
}

struct Keeper {
    ends: Ends,
    waiting: Arc<Mutex<Waiting>>,
    asked: mpsc::UnboundedReceiver<FenceRequest>,
    slots_moved: Option<Instant>,
}

impl Keeper {
    async fn run(mut self, mut links: Links) -> Result<Infallible, Fault> {
        loop {
            let change = self.serve(&mut links).await?;
            let (Change::Master(cause) | Change::Slots(cause) | Change::Keys(cause)) = &change;
            let message =
                format!("{cause}, so changes may have been missed; all keys are read again");
            // A resharding makes a gap each second.
            match (&change, self.is_settled()) {
                (Change::Slots(_), false) => tracing::info!("{message}"),
                _ => self.ends.source.notice(message),
            }
            links.reports.clear();
            self.waiting.lock().note_gap();
            links = links.reopen(&self.ends, &self.waiting).await?;
            if !matches!(change, Change::Keys(_)) && links.source.is_cluster() {
                self.slots_moved = Some(Instant::now());
            }
        }
    }

    fn is_settled(&self) -> bool {
        self.slots_moved.is_none_or(|moved| moved.elapsed() >= SETTLING_TIME)
    }

    /// Answers fences and looks at the masters, until there is a gap.
    async fn serve(&mut self, links: &mut Links) -> Result<Change, Fault> {
        let source = self.ends.source.clone();
        let (mut next_look, mut outage) = (Instant::now() + LOOK_INTERVAL, None);
        loop {
            let request = tokio::time::timeout_at(next_look.into(), self.asked.recv()).await;
            let request = request.ok().flatten();
            if request.as_ref().is_some_and(|(_, answer)| answer.is_closed()) {
                continue;
            }
            let fences = links.reports.iter_mut().map(|reports| reports.fence(&source));
            if let Err(cause) = try_join_all(fences).await {
                return Ok(Change::Keys(cause));
            }
            let is_thorough = request.as_ref().is_some_and(|&(is_thorough, _)| is_thorough);
            if is_thorough || next_look <= Instant::now() {
                next_look = Instant::now() + LOOK_INTERVAL;
                match self.look(links, is_thorough).await? {
                    Ok(Some(change)) => return Ok(change),
                    Ok(None) => outage = None,
                    Err(trouble) => {
                        let backoff = || Backoff::new(source.grant.reconnect_timeout);
                        outage.get_or_insert_with(backoff).after(&trouble).await?;
                    }
                }
            }
            if let Some((_, answer)) = request.filter(|_| outage.is_none()) {
                let (gaps, sees_swaps) = (self.waiting.lock().gaps, links.source.sees_swaps());
                let _ = answer.send(Fenced { gaps, is_settled: self.is_settled(), sees_swaps });
            }
        }
    }

    /// The sink may have lost a half-built key with the target's master, so that restarts the job.
    async fn look(
        &self,
        links: &mut Links,
        is_thorough: bool,
    ) -> Result<Result<Option<Change>, Trouble>, Fault> {
        let at_source = links.source.look(is_thorough).await;
        let (Some(target), Ok(None)) = (&mut links.target, &at_source) else {
            return Ok(at_source);
        };
        match target.look(is_thorough).await {
            Ok(Some(Change::Master(cause))) => {
                self.ends.source.ask_for_restart();
                Err(Fault::new(cause).transient())
            }
            // Keys move with their slots.
            Ok(Some(Change::Slots(_))) => Ok(Ok(None)),
            other => Ok(other),
        }
    }
}
