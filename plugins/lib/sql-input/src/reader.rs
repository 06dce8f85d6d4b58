use std::time::Duration;

use rtunnel_sdk::sql::{Connection, Dialect, ResultColumn, Snapshot, Values};
use rtunnel_sdk::{Assignment, Batch, Context, Reader, Reading, Result, fault, report};

use crate::enumerator::lock_tables;
use crate::progress::{Place, Progress};
use crate::split::Split;
use crate::{Input, Parameters, Session};

/// How far a full batch may grow so as to end between two keys.
const MAX_ROWS: usize = 4000;
const MAX_BYTES: usize = 4 << 20;

/// One row of a result.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    values: &'a Values,
    first: usize,
    /// The row's number in its split, from 1.
    pub number: u64,
}

impl<'a> Cells<'a> {
    /// The row whose cells begin at `first`.
    pub fn new(values: &'a Values, first: usize, number: u64) -> Self {
        Self { values, first, number }
    }

    /// A cell as [`Values::get`] gives it.
    #[inline]
    pub fn get(self, column: usize) -> Option<&'a [u8]> {
        self.values.get(self.first + column)
    }
}

/// Turns cells into rows.
pub trait Shape {
    /// A split of that input begins, with these columns. Gives the empty batch to fill.
    fn start(
        &mut self,
        input: usize,
        dialect: Dialect,
        parameters: &Parameters,
        columns: &[ResultColumn],
    ) -> Result<Batch>;

    /// Adds the row to the batch, or gives it to `report::reject_raw`.
    fn push(&mut self, cells: Cells, batch: &mut Batch) -> Result<()>;

    /// Called before rows are sent on, to report warnings about them.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Streams one split after another. Its snapshots of partitioned inputs are exact.
pub struct SplitReader<S> {
    inputs: Vec<Input>,
    shape: S,
    recovery: bool,
    /// All the splits are to see one state of the database.
    keeps_transaction: bool,
    link: Option<Link>,
    /// The shared snapshot that the present split came with.
    snapshot: Option<String>,
    /// What has not been sent on of the present split.
    split: Option<Split>,
    stream: Option<Stream>,
    exhausted: bool,
}

/// A connection, which is kept for as long as splits ask for the same session and snapshot.
struct Link {
    session: Session,
    snapshot: Option<String>,
    connection: Connection,
}

/// A query that is running.
struct Stream {
    own_columns: usize,
    added_columns: usize,
    values: Values,
    /// Where in `values` the next row begins.
    next: usize,
    rows: u64,
    batch: Batch,
    progress: Progress,
}

impl<S: Shape> SplitReader<S> {
    pub fn new(context: &Context, inputs: Vec<Input>, shape: S) -> Self {
        let recovery = context.job.recovery;
        Self {
            inputs,
            shape,
            recovery,
            keeps_transaction: true,
            link: None,
            snapshot: None,
            split: None,
            stream: None,
            exhausted: false,
        }
    }

    /// For a source that learns of the changes meanwhile in another way.
    pub fn without_transaction(self) -> Self {
        Self { keeps_transaction: false, ..self }
    }

    fn connect(&self, session: &Session, split: &Split) -> Result<Connection> {
        let mut connection = session.open()?;
        if let Some(name) = &self.snapshot {
            match connection.begin_snapshot(&Snapshot::Joined(name.clone())) {
                Ok(()) => return Ok(connection),
                // An engine's checkpoint may hold a split just as it was given out.
                Err(fault) if self.recovery && fault.message.contains(name) => {
                    report::info(
                        "the snapshot of an earlier run is gone; reading the present rows",
                    );
                }
                Err(fault) => return Err(fault.context("cannot join the other readers' snapshot")),
            }
        }
        // A single query sees one state anyway.
        if self.keeps_transaction && (split.key.is_some() || self.inputs.len() > 1) {
            connection.begin_snapshot(&Snapshot::Own)?;
            lock_tables(&connection, session, &self.inputs)?;
        }
        Ok(connection)
    }

    fn start(&mut self, split: &Split) -> Result<Stream> {
        let input = split.input_among(&self.inputs)?;
        let fits = |link: &Link| link.session == input.session && link.snapshot == self.snapshot;
        let connection = match self.link.take().filter(fits) {
            Some(link) => link.connection,
            None => self.connect(&input.session, split)?,
        };
        let statement = split.statement(&connection, &input.query, self.recovery)?;
        let parameters = input.session.parameters(&connection)?;
        let fetch_size = match input.fetch_size {
            0 => parameters.fetch_size,
            rows => rows,
        };
        let columns = connection.query(&statement.sql, &statement.parameters, fetch_size)?;
        let own_columns = columns.len().saturating_sub(statement.added_columns);
        if own_columns == 0 {
            return Err(fault!("the query gives no columns"));
        }
        let dialect = connection.facts().dialect;
        let batch = self.shape.start(split.input, dialect, &parameters, &columns[..own_columns])?;
        let (session, snapshot) = (input.session.clone(), self.snapshot.clone());
        self.link = Some(Link { session, snapshot, connection });
        Ok(Stream {
            own_columns,
            added_columns: statement.added_columns,
            values: Values::default(),
            next: 0,
            rows: 0,
            batch,
            progress: Progress::new(split),
        })
    }
}

impl Stream {
    /// Adds fetched rows to the batch. True if it is ready, and the split then begins behind it.
    /// That takes knowing the next row, so a full batch may wait for another fetch.
    fn fill(&mut self, shape: &mut impl Shape, split: &mut Split) -> Result<bool> {
        while self.next < self.values.len() {
            let cells = Cells { values: &self.values, first: self.next, number: self.rows + 1 };
            let mut is_new = true;
            if self.added_columns > 0 {
                let added = |nth: usize| {
                    let cell =
                        (nth < self.added_columns).then(|| cells.get(self.own_columns + nth));
                    str::from_utf8(cell.flatten().unwrap_or_default())
                };
                let place = Place { key: added(0)?, fingerprint: added(1)? };
                let has_room =
                    |batch: &Batch| batch.len() < MAX_ROWS && batch.byte_size() < MAX_BYTES;
                if self.batch.is_full() && !(self.progress.is_tied(place) && has_room(&self.batch))
                {
                    self.progress.mark(place, split);
                    return Ok(true);
                }
                is_new = self.progress.advance(place);
            } else if self.batch.is_full() {
                return Ok(true);
            }
            if is_new {
                shape.push(cells, &mut self.batch)?;
            }
            self.next += self.own_columns + self.added_columns;
            self.rows += 1;
        }
        Ok(false)
    }
}

impl<S: Shape> Reader for SplitReader<S> {
    fn assign(&mut self, assignment: Assignment) -> Result<()> {
        match assignment {
            Assignment::Split(split) => {
                self.snapshot = self.split.insert(Split::decode(&split)?).snapshot.take();
            }
            Assignment::Later => {}
            Assignment::Exhausted => self.exhausted = true,
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Reading> {
        let Some(mut split) = self.split.take() else {
            self.link.take_if(|_| self.exhausted);
            return Ok(if self.exhausted { Reading::Done } else { Reading::NeedsSplit });
        };
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => self.start(&split)?,
        };
        let Link { connection, .. } = self.link.as_ref().expect("a stream has its connection");
        let mut has_ended = false;
        if stream.next == stream.values.len() {
            match connection.fetch()? {
                Some(values) => (stream.values, stream.next) = (values, 0),
                None => has_ended = true,
            }
        }
        let is_ready = has_ended || stream.fill(&mut self.shape, &mut split)?;
        self.shape.flush()?;
        let reading = match is_ready && !stream.batch.is_empty() {
            true => Reading::Rows(stream.batch.drain()),
            false => Reading::Idle(Duration::ZERO),
        };
        if !has_ended {
            (self.split, self.stream) = (Some(split), Some(stream));
        }
        Ok(reading)
    }

    fn snapshot(&mut self, _checkpoint: u64) -> Result<Vec<Vec<u8>>> {
        Ok(self.split.iter().map(Split::encode).collect())
    }
}
