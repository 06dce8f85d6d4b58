//! The task that reads a log ahead of the plugin. It keeps answering the server while the plugin
//! takes nothing, and connects again where it was.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, HumanCount};
use rtunnel_contract::Fault;
use rtunnel_contract::change_log::CapturedTable;
use tokio::sync::{mpsc, watch};
use tokio::time::{Interval, MissedTickBehavior};
use tokio_util::sync::CancellationToken;

use super::outbox::{Outbox, Page, Place, Position};
use super::prerequisites::Unmet;
use super::settings::{Startup, Stop};
use super::subscription::{Followed, Subscription};
use crate::capability::sql::driver::{first_to_answer, within};
use crate::capability::sql::{Endpoint, Grant, Trouble};
use crate::sandbox::Gauge;

/// Under load, changes gather for this long, so that they travel in batches. A lone one goes at once.
const GATHERING_TIME: Duration = Duration::from_millis(5);
const TICK: Duration = Duration::from_secs(1);
const TICKS_TO_MEASURE: u64 = 2;
const TICKS_TO_CHECK: u64 = 10;

const LAG: Gauge = Gauge {
    name: "change_log_lag_ms",
    unit: "",
    help: "The age of the oldest commit that waits for the source.",
};
const RETAINED: Gauge = Gauge {
    name: "change_log_retained_bytes",
    unit: "",
    help: "The log that the server must keep for the job.",
};

/// One kind of log, on one server.
pub trait LogSource: Sized {
    type Place: Place;
    type Message;

    /// Connects for reading the catalog.
    async fn connect(subscription: Subscription) -> Result<Self, Trouble>;

    /// All that could be captured, without columns.
    async fn list_tables(&mut self) -> Result<Vec<CapturedTable>, Trouble>;

    /// Fills in the tables' columns and keys, or narrows them to those that they came with.
    async fn survey(
        &mut self,
        tables: Vec<CapturedTable>,
        unmet: &mut Unmet,
    ) -> Result<Vec<CapturedTable>, Trouble>;

    /// Where a new job begins. A query sees all that is before it.
    async fn fix_place(&mut self) -> Result<Self::Place, Trouble>;

    /// Checks that the log goes on there without a gap, and asks for it.
    async fn start(&mut self, outbox: &mut Outbox<Self::Place>) -> Result<(), Trouble>;

    /// It may be cancelled, and then loses nothing.
    async fn receive(&mut self) -> Result<Self::Message, Trouble>;

    async fn take(
        &mut self,
        message: Self::Message,
        outbox: &mut Outbox<Self::Place>,
    ) -> Result<(), Trouble>;

    /// Tells the server that the reader lives, and what it no longer needs.
    async fn report(&mut self, _acknowledged: Option<&Self::Place>) -> Result<(), Trouble> {
        Ok(())
    }

    /// Looks for the changes that leave no trace in the log.
    async fn check(&mut self, _outbox: &mut Outbox<Self::Place>) -> Result<(), Trouble> {
        Ok(())
    }

    /// The server's clock in milliseconds since 1970, and the bytes of log that it must keep.
    async fn measure(&mut self, needed_from: &Self::Place) -> Result<(i64, Option<u64>), Trouble>;

    /// This place, moved to the log's present end.
    async fn end_of_log(&mut self, place: &Self::Place) -> Result<Self::Place, Trouble>;

    fn stop_at(&mut self, _end: &Self::Place) {}

    fn has_ended(&self, _place: &Self::Place) -> bool {
        false
    }

    /// Lets go of the log, and says what is left on the server.
    async fn leave(self) {}
}

/// The feed's ends of what joins it to the plugin.
pub struct Ends {
    pub pages: mpsc::Sender<Page>,
    pub acknowledged: watch::Receiver<Option<String>>,
    /// The plugin has begun to read, so its snapshot is done.
    pub reading: CancellationToken,
    pub closing: CancellationToken,
}

/// To the first of the block's servers that answers, which the subscription then names.
pub async fn connect<S: LogSource>(
    subscription: &mut Subscription,
    grant: &Grant,
) -> Result<S, Fault> {
    let on =
        |endpoint: &Endpoint| Subscription { endpoint: endpoint.clone(), ..subscription.clone() };
    let (source, endpoint) = first_to_answer(grant, |endpoint| S::connect(on(endpoint))).await?;
    subscription.endpoint = endpoint.clone();
    *subscription.access.extensions.get::<Followed>().0.lock() = Some(endpoint.clone());
    Ok(source)
}

async fn open<S: LogSource>(
    subscription: &mut Subscription,
    grant: &Grant,
    saved: Option<Position<S::Place>>,
) -> Result<(S, Position<S::Place>), Fault> {
    let mut source: S = connect(subscription, grant).await?;
    let position = match saved {
        Some(mut position) => {
            position.lags_sinks |= subscription.may_have_run_on();
            Ok(position)
        }
        None => source.fix_place().await.map(|place| {
            let mut position = Position::new(place);
            position.lags_sinks = subscription.settings.startup == Startup::Initial;
            position
        }),
    };
    Ok((source, position.map_err(|trouble| trouble.into_fault(&subscription.endpoint.server()))?))
}

pub async fn run<S: LogSource>(
    mut subscription: Subscription,
    grant: Arc<Grant>,
    saved: Option<String>,
    ends: Ends,
) -> Result<(), Fault> {
    let saved = saved.as_deref().map(Position::decode).transpose()?;
    let only_fixes = saved.is_none() && subscription.is_continuable();
    let opening = open::<S>(&mut subscription, &grant, saved);
    let Some((mut source, position)) =
        ends.closing.run_until_cancelled(opening).await.transpose()?
    else {
        return Ok(());
    };
    let mut feed = Feed::new(subscription, position, ends);
    if only_fixes {
        feed.outbox.seal();
        feed.hand_over().await;
        return Ok(());
    }
    let mut losses = 0;
    loop {
        let began = Instant::now();
        let Err(trouble) = feed.follow(&mut source).await else {
            source.leave().await;
            return Ok(());
        };
        // A server that takes the connection and drops it again must not be tried for ever.
        losses = if began.elapsed() > 5 * TICK { 1 } else { losses + 1 };
        let may_pass = matches!(trouble, Trouble::Lost(_)) && losses <= grant.retries;
        let fault = feed.locate(trouble);
        if !may_pass || feed.ends.closing.is_cancelled() {
            source.leave().await;
            feed.give_up().await;
            return Err(fault);
        }
        drop(source);
        feed.outbox.interrupt();
        feed.subscription.say(&format!("connecting again, after this: {fault}"));
        let again = async {
            tokio::time::sleep(TICK).await;
            connect(&mut feed.subscription, &grant).await
        };
        source = feed.ends.closing.run_until_cancelled(again).await.unwrap_or(Err(fault))?;
    }
}

struct Feed<P> {
    subscription: Subscription,
    outbox: Outbox<P>,
    ends: Ends,
    /// What the last complete checkpoint holds, or else where the run began.
    needed_from: P,
    is_acknowledged: bool,
    /// For each page that the plugin has not taken, when its first change was committed.
    waiting: VecDeque<Option<i64>>,
    /// How old the latest page was when it was sent, if that was since the last tick.
    latest_lag: Option<i64>,
    /// From this machine's clock to the server's.
    clock_difference: i64,
    retained: Option<u64>,
}

fn every(period: Duration) -> Interval {
    let mut interval = tokio::time::interval(period);
    interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
    interval
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

impl<P: Place> Feed<P> {
    fn new(subscription: Subscription, position: Position<P>, ends: Ends) -> Self {
        Self {
            subscription,
            needed_from: position.place.clone(),
            outbox: Outbox::new(position),
            ends,
            is_acknowledged: false,
            waiting: VecDeque::new(),
            latest_lag: None,
            clock_difference: 0,
            retained: None,
        }
    }

    /// Until the log has ended or the stage closes.
    async fn follow<S: LogSource<Place = P>>(&mut self, source: &mut S) -> Result<(), Trouble> {
        let patience = self.subscription.patience();
        within(patience, source.start(&mut self.outbox)).await?;
        self.outbox.seal();
        let (mut gathering, mut ticks) = (every(GATHERING_TIME), every(TICK));
        let (mut tick, mut silence) = (0, Duration::ZERO);
        // The log's end as of when the snapshot was done.
        let mut horizon: Option<P> = None;
        let (pages, closing) = (self.ends.pages.clone(), self.ends.closing.clone());
        let mut closed = std::pin::pin!(closing.cancelled());
        loop {
            if self.outbox.lags_sinks()
                && horizon.as_ref().is_some_and(|end| self.outbox.place().has_reached(end))
            {
                self.outbox.note_caught_up();
            }
            let is_blocked = !self.outbox.sealed.is_empty();
            // A page without rows only tells of a new place, which can wait behind other pages.
            let is_due = self.outbox.has_news()
                && (self.outbox.has_rows() || pages.capacity() == pages.max_capacity());
            if self.outbox.transaction().is_none() && source.has_ended(self.outbox.place()) {
                self.outbox.seal();
                self.hand_over().await;
                return Ok(());
            }
            tokio::select! {
                biased;
                () = &mut closed => {
                    within(patience, self.report(source)).await?;
                    return within(patience, source.check(&mut self.outbox)).await;
                }
                () = self.ends.reading.cancelled(), if horizon.is_none() => {
                    let end = horizon.insert(within(patience, source.end_of_log(self.outbox.place())).await?);
                    if self.subscription.settings.stop == Stop::Latest {
                        source.stop_at(end);
                    }
                }
                _ = ticks.tick() => {
                    silence += if is_blocked { Duration::ZERO } else { TICK };
                    if silence > patience + TICK {
                        return Err(Trouble::silent_for(patience));
                    }
                    within(patience, self.tend(source, tick)).await?;
                    tick += 1;
                }
                permit = pages.reserve(), if is_blocked => {
                    let (Ok(permit), Some(page)) = (permit, self.outbox.sealed.pop_front()) else { return Ok(()) };
                    self.note_sent(&page);
                    permit.send(page);
                }
                _ = gathering.tick(), if is_due && !is_blocked => self.outbox.seal(),
                message = source.receive(), if !is_blocked => {
                    silence = Duration::ZERO;
                    source.take(message?, &mut self.outbox).await?;
                }
            }
        }
    }

    async fn report<S: LogSource<Place = P>>(&mut self, source: &mut S) -> Result<(), Trouble> {
        let acknowledged = self.ends.acknowledged.borrow().as_deref().map(Position::<P>::decode);
        if !self.subscription.is_continuable() {
            // Nothing is ever read again, and such a job may take no checkpoints at all.
            (self.needed_from, self.is_acknowledged) = (self.outbox.place().clone(), true);
        } else if let Some(position) = acknowledged {
            self.needed_from = position.map_err(|fault| Trouble::Unusable(fault.message))?.place;
            self.is_acknowledged = true;
        }
        source.report(self.is_acknowledged.then_some(&self.needed_from)).await
    }

    async fn tend<S: LogSource<Place = P>>(
        &mut self,
        source: &mut S,
        tick: u64,
    ) -> Result<(), Trouble> {
        self.report(source).await?;
        if tick.is_multiple_of(TICKS_TO_MEASURE) {
            let (clock, retained) = source.measure(&self.needed_from).await?;
            (self.clock_difference, self.retained) = (clock - now(), retained);
        }
        if (tick + 1).is_multiple_of(TICKS_TO_CHECK) {
            source.check(&mut self.outbox).await?;
        }
        self.show();
        Ok(())
    }

    fn age(&self, committed: i64) -> i64 {
        now() + self.clock_difference - committed
    }

    fn forget_taken(&mut self) {
        let queued = self.ends.pages.max_capacity() - self.ends.pages.capacity();
        self.waiting.drain(..self.waiting.len().saturating_sub(queued));
    }

    fn note_sent(&mut self, page: &Page) {
        self.waiting.push_back(page.rows.committed);
        self.latest_lag =
            page.rows.committed.map(|committed| self.age(committed)).or(self.latest_lag);
        self.forget_taken();
    }

    fn show(&mut self) {
        self.forget_taken();
        let oldest = self.waiting.iter().flatten().next().map(|&committed| self.age(committed));
        let lag = oldest.or(self.latest_lag.take()).unwrap_or(0).max(0).cast_unsigned();
        let counts = &self.subscription.access.counts;
        counts.set_gauge(LAG, b"", Some(lag));
        counts.set_gauge(RETAINED, b"", self.retained);
        let phase =
            if self.ends.reading.is_cancelled() { "following" } else { "reading the snapshot" };
        let mut line = format!("{phase}, lag {} ms", HumanCount(lag));
        line.extend(self.retained.map(|bytes| format!(", {} of log retained", HumanBytes(bytes))));
        *counts.status.lock() = Some(line);
    }

    fn locate(&self, trouble: Trouble) -> Fault {
        trouble.into_fault(&format!(
            "{}, behind {}",
            self.subscription.endpoint.server(),
            self.outbox.place()
        ))
    }

    /// The transactions ahead of a failure are given, if the plugin has come as far as the log.
    async fn give_up(&mut self) {
        if !self.ends.reading.is_cancelled() {
            return;
        } else if self.outbox.has_rows() && !self.outbox.has_changes() {
            self.outbox.seal();
        }
        self.hand_over().await;
    }

    async fn hand_over(&mut self) {
        for page in self.outbox.sealed.drain(..) {
            self.ends.closing.run_until_cancelled(self.ends.pages.send(page)).await;
        }
    }
}
