//! Messages to and from the server.
//!
//! `postgres-protocol` encodes and decodes them. `tokio-postgres` is not used on top of it, since
//! that keeps named statements of its own, which a pooler would hand on to other clients.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, BufMut, BytesMut};
use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::{DataRowBody, ErrorResponseBody, Message};
use postgres_protocol::message::frontend::{self, BindError};
use postgres_protocol::{IsNull, Oid};
use tokio::io::{AsyncReadExt, AsyncWrite};

use crate::capability::sql::driver::MAX_ROW_BYTES;
use crate::capability::sql::{Parameter, Refusal, Trouble};
use crate::net::Stream;

const READ_BYTES: usize = 64 << 10;

/// The statement or portal that lasts only until the next one.
pub const UNNAMED: &str = "";

pub struct Wire {
    stream: Box<dyn Stream>,
    input: BytesMut,
    /// Sent while answers are read, so that neither side waits for the other to read.
    pub output: BytesMut,
    needs_flush: bool,
    /// As of the last answer. A transaction that has failed counts too.
    pub is_in_transaction: bool,
}

/// What the server said to one request.
#[derive(Default)]
pub struct Answer {
    /// The rows that each statement has affected.
    pub counts: Vec<u64>,
    /// The cells of the last row.
    pub row: Vec<Option<String>>,
    pub parameter_types: Vec<Oid>,
    pub fields: Vec<Field>,
}

pub struct Field {
    pub name: String,
    /// Its number in the table that it comes from, or 0.
    pub number: i16,
    pub type_oid: Oid,
    pub type_modifier: i32,
}

pub fn malformed(_: io::Error) -> Trouble {
    not_postgres()
}

pub fn not_postgres() -> Trouble {
    Trouble::Unusable("it does not answer as PostgreSQL would; check the port".into())
}

/// Such as a statement with a zero byte in it, or too many parameters.
pub fn unsendable(cause: impl std::fmt::Display) -> Trouble {
    Trouble::Unusable(format!("the request cannot be sent: {cause}"))
}

impl Wire {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        let (input, output) = Default::default();
        Self { stream, input, output, needs_flush: false, is_in_transaction: false }
    }

    /// Queues any number of statements as one request.
    pub fn script(&mut self, text: &str) -> Result<(), Trouble> {
        frontend::query(text, &mut self.output).map_err(unsendable)
    }

    /// The server infers the types that are not given. It refuses more than one statement.
    pub fn parse(&mut self, name: &str, text: &str, types: &[Oid]) -> Result<(), Trouble> {
        frontend::parse(name, text, types.iter().copied(), &mut self.output).map_err(unsendable)
    }

    /// Queues a run of a parsed statement. Bytes go as they are only where `is_bytea`, so that they
    /// are never taken for the binary form of another type.
    pub fn run(
        &mut self,
        name: &str,
        parameters: &[Parameter],
        is_bytea: &[bool],
    ) -> Result<(), Trouble> {
        let format = |(position, parameter): (usize, &Parameter)| {
            let is_binary =
                matches!(parameter, Parameter::Bytes(_)) && is_bytea.get(position) == Some(&true);
            i16::from(is_binary)
        };
        let formats = parameters.iter().enumerate().map(format);
        let write = |parameter: &Parameter, out: &mut BytesMut| {
            match *parameter {
                Parameter::Null => return Ok(IsNull::Yes),
                Parameter::Text(bytes) | Parameter::Bytes(bytes) => out.put_slice(bytes),
                Parameter::Integer(number) => {
                    out.put_slice(itoa::Buffer::new().format(number).as_bytes())
                }
            }
            Ok(IsNull::No)
        };
        frontend::bind(UNNAMED, name, formats, parameters, write, None, &mut self.output).map_err(
            |error| match error {
                BindError::Conversion(cause) => unsendable(cause),
                BindError::Serialization(cause) => unsendable(cause),
            },
        )?;
        frontend::execute(UNNAMED, 0, &mut self.output).map_err(unsendable)
    }

    /// Queues one statement without parameters.
    pub fn statement(&mut self, text: &str) -> Result<(), Trouble> {
        self.parse(UNNAMED, text, &[])?;
        self.run(UNNAMED, &[], &[])
    }

    /// Ends the request that `parse` and `run` have queued, and waits for it.
    pub async fn sync(&mut self) -> Result<Answer, Trouble> {
        frontend::sync(&mut self.output);
        self.answer().await
    }

    pub async fn ask(&mut self, script: &str) -> Result<Answer, Trouble> {
        self.script(script)?;
        self.answer().await
    }

    /// Reads the whole answer to the oldest request. A refusal's `run` is the number of statements
    /// that had ended before it.
    pub async fn answer(&mut self) -> Result<Answer, Trouble> {
        let (mut answer, mut refused) = (Answer::default(), None::<Refusal>);
        loop {
            let message = match (self.receive().await, &refused) {
                (Err(Trouble::Lost(_)), Some(last)) => {
                    return Err(Trouble::Lost(last.message.clone()));
                }
                (message, _) => message?,
            };
            match message {
                Message::ReadyForQuery(ready) => {
                    self.is_in_transaction = ready.status() != b'I';
                    return refused.map_or(Ok(answer), |refusal| Err(Trouble::Refused(refusal)));
                }
                Message::ErrorResponse(error) => {
                    let run = answer.counts.len() as u32;
                    refused = Some(Refusal { run, ..refusal(&error) });
                }
                Message::CopyInResponse(_) => {
                    return Err(Trouble::Unusable(
                        "COPY FROM STDIN has no input here; use INSERT".into(),
                    ));
                }
                other => answer.add(other).map_err(malformed)?,
            }
        }
    }

    pub async fn receive(&mut self) -> Result<Message, Trouble> {
        poll_fn(|context| self.poll_receive(context)).await
    }

    /// Sends what is queued, where no answer is awaited.
    pub async fn flush(&mut self) -> io::Result<()> {
        poll_fn(|context| self.poll_send(context)).await
    }

    fn poll_receive(&mut self, context: &mut Context) -> Poll<Result<Message, Trouble>> {
        // What the server said before it hung up is still to be read, and explains more.
        if let Poll::Ready(Err(_)) = self.poll_send(context) {
            (self.output, self.needs_flush) = Default::default();
        }
        loop {
            if let [kind, a, b, c, d, ..] = self.input[..]
                && u32::from_be_bytes([a, b, c, d]) as usize > MAX_ROW_BYTES
            {
                let trouble =
                    if matches!(kind, b'D' | b'd') { Trouble::huge_row() } else { not_postgres() };
                return Poll::Ready(Err(trouble));
            }
            // The crate does not know the answer that begins replication, which is laid out like COPY's.
            if let [kind @ b'W', ..] = &mut self.input[..] {
                *kind = b'H';
            }
            if let Some(message) = Message::parse(&mut self.input).map_err(malformed)? {
                return Poll::Ready(Ok(message));
            }
            self.input.reserve(READ_BYTES);
            if ready!(pin!(self.stream.read_buf(&mut self.input)).poll(context))? == 0 {
                return Poll::Ready(Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()));
            }
        }
    }

    fn poll_send(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        while !self.output.is_empty() {
            match ready!(Pin::new(&mut self.stream).poll_write(context, &self.output))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => self.output.advance(written),
            }
            self.needs_flush = true;
        }
        if self.needs_flush {
            ready!(Pin::new(&mut self.stream).poll_flush(context))?;
            self.needs_flush = false;
        }
        Poll::Ready(Ok(()))
    }
}

/// Servers log a connection that ends without a farewell.
impl Drop for Wire {
    fn drop(&mut self) {
        if self.output.is_empty() {
            frontend::terminate(&mut self.output);
            _ = self.poll_send(&mut Context::from_waker(Waker::noop()));
        }
    }
}

impl Answer {
    fn add(&mut self, message: Message) -> io::Result<()> {
        match message {
            Message::CommandComplete(done) => {
                let count = done.tag()?.rsplit(' ').next().and_then(|last| last.parse().ok());
                self.counts.push(count.unwrap_or(0));
            }
            Message::DataRow(row) => {
                self.row.clear();
                each_cell(&row, |cell| {
                    self.row.push(cell.map(|cell| String::from_utf8_lossy(cell).into()));
                })?;
            }
            Message::ParameterDescription(described) => {
                self.parameter_types = described.parameters().collect()?;
            }
            Message::RowDescription(described) => {
                let fields = described.fields().map(|field| {
                    Ok(Field {
                        name: field.name().into(),
                        number: field.column_id(),
                        type_oid: field.type_oid(),
                        type_modifier: field.type_modifier(),
                    })
                });
                self.fields = fields.collect()?;
            }
            _ => {}
        }
        Ok(())
    }
}

pub fn each_cell(row: &DataRowBody, mut visit: impl FnMut(Option<&[u8]>)) -> io::Result<()> {
    row.ranges().for_each(|range| {
        visit(range.map(|range| &row.buffer()[range]));
        Ok(())
    })
}

/// Its message has the server's detail, hint and context too.
pub fn refusal(error: &ErrorResponseBody) -> Refusal {
    let field = |wanted: u8| {
        let found = error.fields().find(|field| Ok(field.type_() == wanted)).ok()??;
        Some(String::from_utf8_lossy(found.value_bytes()).into_owned())
    };
    let parts: Vec<String> = b"MDHW".iter().copied().filter_map(field).collect();
    Refusal { run: 0, state: field(b'C').unwrap_or_default(), message: parts.join("; ") }
}
