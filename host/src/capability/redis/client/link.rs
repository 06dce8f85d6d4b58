//! One connection, with any number of requests in flight. It never reconnects or sends twice.
//!
//! The `redis` crate's connections are not used. Its cluster client silently sends writes again,
//! none of them says which replies of a broken pipeline arrived or whether it was sent at all, none
//! can refuse a huge value before holding it, and its parser is several times slower on hashes.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::{Budget, Decoder, Replies};
use crate::net::Stream;

const READ_BUFFER_BYTES: usize = 256 << 10;

/// Bounds the replies that a session holds, however many pipelines it has pending.
#[derive(Debug, Clone)]
pub struct Allowance {
    budget: Budget,
    held: Arc<AtomicUsize>,
}

impl Allowance {
    pub fn new(max_value_bytes: usize) -> Self {
        Self {
            budget: Budget { value: max_value_bytes, total: max_value_bytes.max(16 << 20) },
            held: Arc::default(),
        }
    }

    fn remaining(&self) -> Budget {
        Budget {
            total: self.budget.total.saturating_sub(self.held.load(Ordering::Relaxed)),
            ..self.budget
        }
    }

    fn hold(self, bytes: usize) -> Hold {
        self.held.fetch_add(bytes, Ordering::Relaxed);
        Hold { held: self.held, bytes }
    }
}

#[derive(Debug, Default)]
struct Hold {
    held: Arc<AtomicUsize>,
    bytes: usize,
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.held.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

/// What came of a request.
#[derive(Debug, Default)]
pub struct Exchange {
    /// Fewer than were wanted if the link broke.
    pub replies: Replies,
    /// If not, the commands without a reply were certainly not applied.
    pub sent: bool,
    _hold: Hold,
}

/// Resolves once the replies are in or the link has broken.
pub struct Awaited(oneshot::Receiver<Exchange>);

impl Awaited {
    pub async fn exchange(self) -> Exchange {
        self.0.await.unwrap_or_default()
    }
}

/// Why a link broke whose server owed a reply for this long.
#[derive(Debug)]
pub struct Silence(Duration);

impl std::fmt::Display for Silence {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "no reply for {:?}", self.0)
    }
}

impl std::error::Error for Silence {}

struct Expectation {
    count: usize,
    allowance: Allowance,
    answer: oneshot::Sender<Exchange>,
}

#[derive(Default)]
struct End {
    broken: OnceLock<io::Error>,
    is_closed: AtomicBool,
}

pub struct Link {
    requests: UnboundedSender<(Vec<Bytes>, Expectation)>,
    end: Arc<End>,
    _task: AbortOnDropHandle<()>,
}

impl Link {
    /// `timeout` is the longest silence while a reply is due.
    pub fn new(stream: Box<dyn Stream>, timeout: Duration) -> Self {
        let (requests, incoming) = unbounded_channel();
        let end = Arc::new(End::default());
        let task =
            AbortOnDropHandle::new(tokio::spawn(run(stream, timeout, incoming, end.clone())));
        Self { requests, end, _task: task }
    }

    /// Sends `count` encoded commands, in any pieces, behind all that were sent before.
    pub fn send(&self, pieces: Vec<Bytes>, count: usize, allowance: &Allowance) -> Awaited {
        let (answer, awaited) = oneshot::channel();
        // On a broken link this drops the request, which then resolves as not sent.
        let _ = self
            .requests
            .send((pieces, Expectation { count, allowance: allowance.clone(), answer }));
        Awaited(awaited)
    }

    /// Why the link is of no more use, if it is.
    pub fn broken(&self) -> Option<&io::Error> {
        self.end.broken.get()
    }

    /// Whether the other end has closed a broken link, and so will act on no more of it.
    pub fn is_closed(&self) -> bool {
        self.end.is_closed.load(Ordering::Relaxed)
    }
}

async fn run(
    stream: Box<dyn Stream>,
    timeout: Duration,
    mut requests: UnboundedReceiver<(Vec<Bytes>, Expectation)>,
    end: Arc<End>,
) {
    let (input, mut output) = tokio::io::split(stream);
    let (written, mut expected) = unbounded_channel();
    let buffer = vec![0; READ_BUFFER_BYTES];
    let mut reader = Reader { input, buffer, start: 0, end: 0, timeout, current: None };
    // The reader goes first, so that a closed connection is noticed before more is written to it.
    let error = tokio::select! {
        biased;
        Err(error) = reader.run(&mut expected) => error,
        never = write(&mut output, &mut requests, written) => never,
    };
    let is_silent = error.get_ref().is_some_and(|cause| cause.is::<Silence>());
    end.is_closed.store(!is_silent, Ordering::Relaxed);
    end.broken.get_or_init(|| error);
    reader.answer();
    while let Ok(expectation) = expected.try_recv() {
        let _ = expectation.answer.send(Exchange { sent: true, ..Exchange::default() });
    }
    // Dropping the receiver would miss a request that is being sent just now, which would never resolve.
    requests.close();
    while requests.recv().await.is_some() {}
    if is_silent {
        // The server closes its end once it has worked through all that was sent.
        let mut ignored = tokio::io::sink();
        let _ = tokio::join!(output.shutdown(), tokio::io::copy(&mut reader.input, &mut ignored));
        end.is_closed.store(true, Ordering::Relaxed);
    }
}

/// After a failed write, the reader still collects the replies that came before it.
async fn write(
    output: &mut WriteHalf<Box<dyn Stream>>,
    requests: &mut UnboundedReceiver<(Vec<Bytes>, Expectation)>,
    written: UnboundedSender<Expectation>,
) -> io::Error {
    while let Some((pieces, expectation)) = requests.recv().await {
        let write = async {
            for piece in pieces {
                output.write_all(&piece).await?;
            }
            output.flush().await
        };
        if written.send(expectation).is_err() || write.await.is_err() {
            break;
        }
    }
    std::future::pending().await
}

struct Reader {
    input: ReadHalf<Box<dyn Stream>>,
    buffer: Vec<u8>,
    /// The part of the buffer that is not decoded yet.
    start: usize,
    end: usize,
    timeout: Duration,
    current: Option<(Expectation, Decoder)>,
}

impl Reader {
    async fn run(
        &mut self,
        expected: &mut UnboundedReceiver<Expectation>,
    ) -> io::Result<std::convert::Infallible> {
        loop {
            let expectation = tokio::select! {
                biased;
                Some(expectation) = expected.recv() => expectation,
                filled = self.fill() => {
                    filled?;
                    // A server that turns a client away says why before it is asked anything.
                    let text = String::from_utf8_lossy(&self.buffer[self.start..self.end.min(self.start + 300)]);
                    return Err(io::Error::other(format!("it said: {}", text.trim())));
                }
            };
            let decoder = Decoder::new(expectation.count, expectation.allowance.remaining());
            self.current = Some((expectation, decoder));
            while !self.decode()? {
                let silence = self.timeout;
                let filled = tokio::time::timeout(silence, self.fill()).await;
                filled.map_err(|_| io::Error::new(io::ErrorKind::TimedOut, Silence(silence)))??;
            }
            self.answer();
        }
    }

    /// Whether the current replies are complete.
    fn decode(&mut self) -> io::Result<bool> {
        let Some((_, decoder)) = &mut self.current else { return Ok(true) };
        let mut input = &self.buffer[self.start..self.end];
        decoder
            .decode(&mut input)
            .map_err(|cause| io::Error::new(io::ErrorKind::InvalidData, cause))?;
        self.start = self.end - input.len();
        Ok(decoder.is_done())
    }

    async fn fill(&mut self) -> io::Result<()> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        match self.input.read(&mut self.buffer[self.end..]).await? {
            0 => Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "the server closed the connection",
            )),
            length => {
                self.end += length;
                Ok(())
            }
        }
    }

    fn answer(&mut self) {
        if let Some((expectation, Decoder { mut replies, .. })) = self.current.take() {
            replies.truncate(replies.len());
            let hold = expectation.allowance.hold(replies.data.len());
            let _ = expectation.answer.send(Exchange { replies, sent: true, _hold: hold });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The race needs a sender that is descheduled in the middle of sending, so there are more
    /// senders than cores.
    #[test]
    fn a_request_that_meets_the_break_resolves() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let (allowance, patience) = (Allowance::new(1), Duration::from_secs(20));
        let senders = 4 * std::thread::available_parallelism().unwrap().get();
        for _ in 0..40 {
            let (near, _) = tokio::io::duplex(1);
            let link = runtime.block_on(async { Link::new(Box::new(near), patience) });
            let send_until_broken = || {
                let mut awaited = Vec::new();
                while !link.requests.is_closed() {
                    awaited.push(link.send(Vec::new(), 1, &allowance));
                }
                awaited
            };
            std::thread::scope(|scope| {
                let threads: Vec<_> =
                    (0..senders).map(|_| scope.spawn(send_until_broken)).collect();
                runtime.block_on(async {
                    link.requests.closed().await;
                    for each in threads.into_iter().flat_map(|thread| thread.join().unwrap()) {
                        assert!(tokio::time::timeout(patience, each.exchange()).await.is_ok());
                    }
                });
            });
        }
    }
}
