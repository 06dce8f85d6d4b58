//! Fetches pages and gives out their rows, in steps so short that no barrier or signal waits long.

use std::time::Duration;

use rtunnel_sdk::{Assignment, Fault, Reader, Reading, Result, report, system};

use super::HttpSource;
use super::download::Download;
use super::page::Page;
use super::rows::Rows;

/// Lets the host attend to a barrier or signal, and call again at once.
const AGAIN: Reading = Reading::Idle(Duration::ZERO);

pub struct HttpReader {
    source: HttpSource,
    state: State,
    /// The failed attempts at the present page.
    failures: u32,
    rows: Rows,
}

enum State {
    /// Only the reader that gets the one split reads.
    Unassigned,
    /// The next request is due then, on the monotonic clock.
    Waiting(Duration),
    Fetching(Download),
    Giving {
        page: Page,
        number: u64,
        given: usize,
        is_last: bool,
    },
    Done,
}

impl HttpReader {
    pub fn new(source: HttpSource) -> Self {
        Self { rows: Rows::new(&source), source, state: State::Unassigned, failures: 0 }
    }

    fn received(&mut self, response: &str) -> Result<State> {
        let HttpSource { layout, paging, .. } = &mut self.source;
        let (number, page) = (paging.number(), layout.cut(response)?);
        let is_last = !paging.turn(&page, layout.last_part(response))?;
        self.failures = 0;
        report::count(0, "pages", 1);
        Ok(State::Giving { page, number, given: 0, is_last })
    }
}

impl Reader for HttpReader {
    fn assign(&mut self, assignment: Assignment) -> Result<()> {
        match assignment {
            Assignment::Split(_) => self.state = State::Waiting(Duration::ZERO),
            Assignment::Later => {}
            Assignment::Exhausted => self.state = State::Done,
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Reading> {
        let HttpSource { fetcher, paging, retry, poll_interval, .. } = &self.source;
        let now = system::monotonic();
        let number = paging.number();
        let on_page = |fault: Fault| fault.context(format_args!("page {number}"));
        self.state = match &mut self.state {
            State::Unassigned => return Ok(Reading::NeedsSplit),
            State::Done => return Ok(Reading::Done),
            // The host counts whole milliseconds, and calls early after a barrier.
            State::Waiting(due) if now < *due => {
                return Ok(Reading::Idle(*due - now + Duration::from_millis(1)));
            }
            State::Waiting(_) => {
                State::Fetching(fetcher.start(paging.token().as_ref()).map_err(on_page)?)
            }
            State::Fetching(download) => match fetcher.advance(download) {
                Ok(None) => return Ok(AGAIN),
                Ok(Some(response)) => {
                    let subject = std::mem::take(&mut download.subject);
                    self.received(&response).map_err(|fault| on_page(fault.context(subject)))?
                }
                Err(fault) => {
                    self.failures += 1;
                    let pause = retry.pause(self.failures, on_page(fault))?;
                    State::Waiting(system::monotonic() + pause)
                }
            },
            State::Giving { page, number, given, .. } if *given < page.items.len() => {
                let batch = self.rows.next_batch(page, *number, given)?;
                return Ok(if batch.is_empty() { AGAIN } else { Reading::Rows(batch) });
            }
            State::Giving { is_last: false, .. } => State::Waiting(now),
            State::Giving { .. } => {
                poll_interval.map_or(State::Done, |pause| State::Waiting(now + pause))
            }
        };
        Ok(AGAIN)
    }
}
