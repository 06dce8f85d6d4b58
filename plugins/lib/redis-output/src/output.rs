//! What a sink hands its rows to, however the job wants them delivered.

use std::rc::Rc;

use rtunnel_sdk::redis::Connection;
use rtunnel_sdk::{Batch, Context, Result, fault};

use crate::journal::{Journal, apply_commits};
use crate::staging::Staging;
use crate::writer::Writer;
use crate::{Mapping, Refusals};

pub struct Output<M> {
    refusals: Refusals,
    exactly_once: bool,
    connection: Option<Rc<Connection>>,
    delivery: Delivery<M>,
}

enum Delivery<M> {
    Unopened,
    Direct(Writer<M>),
    Journal(Journal),
}

impl<M: Mapping> Output<M> {
    /// `exactly_once` is what the job has written. The host may choose it too.
    pub fn new(context: &Context, exactly_once: bool, refusals: Refusals) -> Self {
        let exactly_once = exactly_once || context.exactly_once;
        Self { refusals, exactly_once, connection: None, delivery: Delivery::Unopened }
    }

    pub fn connection(&mut self) -> Result<Rc<Connection>> {
        let connection =
            self.connection.take().map_or_else(|| Connection::open().map(Rc::new), Ok)?;
        Ok(self.connection.insert(connection).clone())
    }

    /// For a writer. Without `staging`, a key that is to be replaced is emptied where it is.
    pub fn open(&mut self, staging: Option<Staging>) -> Result<()> {
        let connection = self.connection()?;
        self.delivery = match self.exactly_once {
            true => Delivery::Journal(Journal::new(connection, staging)),
            false => Delivery::Direct(Writer::new(connection, self.refusals, staging)),
        };
        Ok(())
    }

    pub fn staging(&self) -> Option<&Staging> {
        match &self.delivery {
            Delivery::Unopened => None,
            Delivery::Direct(writer) => writer.commands.staging.as_ref(),
            Delivery::Journal(journal) => journal.commands.staging.as_ref(),
        }
    }

    pub fn write(&mut self, batch: Batch, mapping: Rc<M>) -> Result<()> {
        match &mut self.delivery {
            Delivery::Unopened => Err(fault!("the writer was not opened")),
            Delivery::Direct(writer) => writer.write(batch, mapping),
            Delivery::Journal(journal) => journal.write(&batch, &*mapping),
        }
    }

    pub fn flush(&mut self) -> Result<()> {
        if let Delivery::Direct(writer) = &mut self.delivery { writer.flush() } else { Ok(()) }
    }

    /// Accounts for every row so far, and gives the commands that are left to [`commit`](Self::commit).
    pub fn prepare_commit(&mut self) -> Result<Option<Vec<u8>>> {
        match &mut self.delivery {
            Delivery::Journal(journal) => journal.prepare_commit(),
            _ => self.flush().map(|()| None),
        }
    }

    pub fn commit(&mut self, journals: Vec<Vec<u8>>) -> Result<()> {
        if journals.is_empty() { Ok(()) } else { apply_commits(&*self.connection()?, journals) }
    }

    /// Waits for what a failing writer has sent, and counts none of it.
    pub fn abandon(&mut self) -> Result<()> {
        if let Delivery::Direct(writer) = &mut self.delivery { writer.abandon() } else { Ok(()) }
    }
}
