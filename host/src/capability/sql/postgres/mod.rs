//! PostgreSQL, directly or through a pooler such as PgBouncer.
//!
//! Values travel as text both ways, so every type works, those of extensions too.
//!
//! A pooler may give each transaction another server connection, which other clients use in
//! between. So behind one, nothing outlives a transaction: each begins by making the job's
//! settings for itself, and statements have no names.
//!
//! | Module | Its job |
//! |---|---|
//! | `wire` | Requests and their answers. |
//! | `login` | TLS, and the password. |
//! | `types` | Describing columns. |
//! | `settings` | Settings that last for one transaction. |

mod login;
mod settings;
mod types;
mod wire;

use async_trait::async_trait;
use postgres_protocol::Oid;
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;
use rtunnel_contract::sql::{ResultColumn, Snapshot};
use settings::Options;
pub use settings::literal;
use types::Types;
use wire::{Answer, UNNAMED, malformed, unsendable};
pub use wire::{Wire, not_postgres, refusal};

use super::driver::{Driver, Pages};
use super::{Endpoint, Parameter, Trouble};

const FETCH_ROWS: u32 = 10_000;
const KEPT_STATEMENTS: usize = 32;
const MAX_SETTINGS: usize = 256;

/// The spellings that plugins rely on. A cursor is planned for its first rows unless told otherwise.
const SPELLINGS: &str = "SET LOCAL client_encoding = 'UTF8'; SET LOCAL DateStyle = 'ISO'; \
    SET LOCAL bytea_output = 'hex'; SET LOCAL extra_float_digits = 3; \
    SET LOCAL cursor_tuple_fraction = 1";

pub struct Postgres {
    wire: Wire,
    types: Types,
    writes: bool,
    is_pooled: bool,
    /// Behind a pooler, the statements that each transaction begins with.
    settings: Vec<String>,
    /// The latest come last.
    statements: Vec<Statement>,
    names_used: u64,
}

struct Statement {
    text: String,
    name: String,
    parameter_types: Vec<Oid>,
    is_bytea: Vec<bool>,
}

/// A connection of the host's own, with the job's settings and the spellings for all its life. With
/// `replicates`, it also takes the commands of logical replication.
pub async fn session(endpoint: &Endpoint, replicates: bool) -> Result<Wire, Trouble> {
    let options = Options::parse(&endpoint.options);
    let mut wire = login::connect(endpoint, &options.rest, replicates).await?.wire;
    let own = [SPELLINGS.replace("SET LOCAL", "SET"), "SET statement_timeout = 0".into()];
    wire.ask(&options.statement(false).into_iter().chain(own).collect::<Vec<_>>().join("; "))
        .await?;
    Ok(wire)
}

impl Postgres {
    /// Gives the server's version too.
    pub async fn connect(endpoint: &Endpoint, writes: bool) -> Result<(Self, String), Trouble> {
        let options = Options::parse(&endpoint.options);
        let login::Session { mut wire, version, process_id } =
            login::connect(endpoint, &options.rest, false).await?;
        let backend = wire.ask("SELECT pg_catalog.pg_backend_pid()").await?.row;
        let is_pooled = backend != [Some(process_id.to_string())];
        let mut settings = Vec::new();
        if let Some(statement) = options.statement(is_pooled) {
            wire.ask(&statement).await?;
            settings.extend(is_pooled.then_some(statement));
        }
        let (types, statements) = Default::default();
        Ok((Self { wire, types, writes, is_pooled, settings, statements, names_used: 0 }, version))
    }

    /// Runs `opening`, which begins a transaction, and makes the settings in it.
    async fn begin(&mut self, opening: &[&str]) -> Result<(), Trouble> {
        // One at a time, so that no setting's text can pass for further statements.
        for statement in opening.iter().copied().chain(self.settings.iter().map(String::as_str)) {
            self.wire.statement(statement)?;
        }
        // Last, so that no setting undoes it.
        if !self.writes {
            self.wire.statement("SET TRANSACTION READ ONLY")?;
        }
        let begun = self.wire.sync().await.map(drop);
        if begun.is_err() { self.end("ROLLBACK", begun).await } else { begun }
    }

    /// Begins a transaction if a pooler could otherwise switch connections. True if it did.
    async fn pin(&mut self) -> Result<bool, Trouble> {
        let begins = self.is_pooled && !self.wire.is_in_transaction;
        if begins {
            self.begin(&["START TRANSACTION"]).await?;
        }
        Ok(begins)
    }

    /// Ends a transaction, unless its work has lost the connection. END commits it,
    /// or rolls a failed one back.
    async fn end<T>(&mut self, closing: &str, outcome: Result<T, Trouble>) -> Result<T, Trouble> {
        if let Ok(_) | Err(Trouble::Refused(_)) = outcome {
            self.wire.ask(closing).await?;
        }
        outcome
    }

    async fn columns(&mut self, query: &str) -> Result<Vec<ResultColumn>, Trouble> {
        let mut columns = Vec::new();
        for field in self.parse(UNNAMED, query).await?.fields {
            columns.push(self.types.base_of(&mut self.wire, field.type_oid).await?.column(field));
        }
        Ok(columns)
    }

    async fn parse(&mut self, name: &str, text: &str) -> Result<Answer, Trouble> {
        self.wire.parse(name, text, &[])?;
        frontend::describe(b'S', name, &mut self.wire.output).map_err(unsendable)?;
        self.wire.sync().await
    }

    async fn prepare(&mut self, name: String, text: &str) -> Result<Statement, Trouble> {
        let parameter_types = self.parse(&name, text).await?.parameter_types;
        let mut is_bytea = Vec::new();
        for &oid in &parameter_types {
            is_bytea.push(self.types.base_of(&mut self.wire, oid).await?.is_bytea());
        }
        Ok(Statement { text: text.into(), name, parameter_types, is_bytea })
    }

    /// Gives the number of rows in the answer to one FETCH.
    async fn take_rows(&mut self, pages: &mut Pages) -> Result<u32, Trouble> {
        let mut rows = 0;
        loop {
            match self.wire.receive().await? {
                Message::DataRow(row) => {
                    wire::each_cell(&row, |cell| {
                        pages.page.push(cell.map_or(Parameter::Null, Parameter::Text))
                    })
                    .map_err(malformed)?;
                    pages.end_row().await?;
                    rows += 1;
                }
                Message::ErrorResponse(error) => {
                    let refusal = wire::refusal(&error);
                    return Err(match self.wire.answer().await {
                        Err(Trouble::Lost(_)) => Trouble::Lost(refusal.message),
                        _ => Trouble::Refused(refusal),
                    });
                }
                Message::ReadyForQuery(_) => return Ok(rows),
                _ => {}
            }
        }
    }

    async fn run_prepared(
        &mut self,
        text: &str,
        runs: &[&[Parameter<'_>]],
    ) -> Result<u64, Trouble> {
        let statement = match self.statements.iter().position(|known| known.text == text) {
            Some(position) => self.statements.remove(position),
            None if self.is_pooled => self.prepare(UNNAMED.into(), text).await?,
            None => {
                self.names_used += 1;
                self.prepare(format!("rtunnel{}", self.names_used), text).await?
            }
        };
        if self.statements.len() == KEPT_STATEMENTS {
            let oldest = self.statements.remove(0);
            frontend::close(b'S', &oldest.name, &mut self.wire.output).map_err(unsendable)?;
        }
        self.statements.push_mut(statement).run(&mut self.wire, runs).await
    }

    async fn run_script(&mut self, script: &str) -> Result<u64, Trouble> {
        if !self.is_pooled {
            return Ok(self.wire.ask(script).await?.counts.iter().sum());
        }
        // The statements of one request are one transaction, which a BEGIN among them carries on.
        let (mut settings, mut sent) = (self.settings.clone(), String::new());
        let mut lacks_settings = !self.wire.is_in_transaction;
        let mut are_own = Vec::new();
        for statement in settings::statements(script).into_iter().filter(|it| !it.trim().is_empty())
        {
            for setting in settings.iter().filter(|_| lacks_settings) {
                sent += &format!("{setting}\n;");
                are_own.push(false);
            }
            let local = settings::localized(statement);
            sent += &format!("{}\n;", local.as_deref().unwrap_or(statement));
            are_own.push(true);
            local.map_or(Ok(()), |local| remember(&mut settings, local))?;
            lacks_settings = settings::ends_transaction(statement);
        }
        let counts = self.wire.ask(&sent).await?.counts;
        self.settings = settings;
        Ok(counts.iter().zip(are_own).filter(|(_, is_own)| *is_own).map(|(count, _)| count).sum())
    }
}

#[async_trait]
impl Driver for Postgres {
    async fn describe(&mut self, query: &str) -> Result<Vec<ResultColumn>, Trouble> {
        let is_pinned = self.pin().await?;
        let columns = self.columns(query).await;
        if is_pinned { self.end("ROLLBACK", columns).await } else { columns }
    }

    /// Reads through a cursor, so that a slow sink does not count against `statement_timeout`.
    async fn query(
        &mut self,
        query: &str,
        parameters: &[Parameter<'_>],
        fetch_size: u32,
        pages: &mut Pages,
    ) -> Result<(), Trouble> {
        // A snapshot, or a sink's own transaction, must outlast the query.
        let (savepoint, closing) = match (self.wire.is_in_transaction, self.writes) {
            (true, true) => ("", "CLOSE rtunnel"),
            (true, false) => ("SAVEPOINT rtunnel;", "ROLLBACK TO rtunnel; RELEASE rtunnel"),
            (false, writes) => {
                self.begin(&["START TRANSACTION"]).await?;
                ("", if writes { "END" } else { "ROLLBACK" })
            }
        };
        self.wire.ask(&format!("{savepoint}{SPELLINGS}")).await?;
        let declare = format!("DECLARE rtunnel NO SCROLL CURSOR FOR {query}");
        self.prepare(UNNAMED.into(), &declare).await?.run(&mut self.wire, &[parameters]).await?;
        let wanted = if fetch_size == 0 { FETCH_ROWS } else { fetch_size.min(i32::MAX as u32) };
        let fetch = format!("FETCH {wanted} FROM rtunnel");
        self.wire.script(&fetch)?;
        loop {
            // The server makes the next rows while these are taken in.
            self.wire.script(&fetch)?;
            if self.take_rows(pages).await? < wanted {
                self.wire.answer().await?;
                return self.wire.ask(closing).await.map(drop);
            }
            pages.send().await?;
        }
    }

    async fn execute(&mut self, text: &str, runs: &[&[Parameter<'_>]]) -> Result<u64, Trouble> {
        if let [[]] = runs {
            // A script is one run, however many statements it has.
            return self.run_script(text).await.map_err(|trouble| trouble.in_run(0));
        }
        let is_pinned = self.pin().await.map_err(|trouble| trouble.in_run(0))?;
        let affected = self.run_prepared(text, runs).await;
        if is_pinned { self.end("END", affected).await } else { affected }
    }

    /// Parsing it makes sure that it is one statement.
    async fn set_session_option(&mut self, statement: &str) -> Result<(), Trouble> {
        let is_pinned = self.pin().await?;
        let local = settings::localized(statement).filter(|_| is_pinned);
        self.wire.statement(local.as_deref().unwrap_or(statement))?;
        let outcome = self.wire.sync().await.map(drop);
        if !is_pinned {
            return outcome;
        }
        self.end("ROLLBACK", outcome).await?;
        local.map_or(Ok(()), |local| remember(&mut self.settings, local))
    }

    /// The first query is what takes the snapshot. A shared one is idle while others read.
    async fn begin_snapshot(&mut self, snapshot: &Snapshot) -> Result<Option<String>, Trouble> {
        let (take, name) = match snapshot {
            Snapshot::Joined(name) => (format!("SET TRANSACTION SNAPSHOT '{name}'"), "NULL"),
            Snapshot::Shared => ("SELECT".into(), "pg_export_snapshot()"),
            _ => ("SELECT".into(), "NULL"),
        };
        self.begin(&["START TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY", &take])
            .await?;
        let hold = format!("SET LOCAL idle_in_transaction_session_timeout = 0; SELECT {name}");
        let named = self.wire.ask(&hold).await.map(|mut answer| answer.row.pop().flatten());
        if named.is_err() { self.end("ROLLBACK", named).await } else { named }
    }
}

impl Statement {
    /// All the runs share one round trip.
    async fn run(&self, wire: &mut Wire, runs: &[&[Parameter<'_>]]) -> Result<u64, Trouble> {
        if self.name == UNNAMED {
            wire.parse(UNNAMED, &self.text, &self.parameter_types)?;
        }
        runs.iter().try_for_each(|run| wire.run(&self.name, run, &self.is_bytea))?;
        Ok(wire.sync().await?.counts.iter().sum())
    }
}

fn remember(settings: &mut Vec<String>, setting: String) -> Result<(), Trouble> {
    settings.retain(|known| *known != setting);
    if settings.len() == MAX_SETTINGS {
        return Err(Trouble::Unusable(format!(
            "behind a pooler, a connection takes at most {MAX_SETTINGS} settings; use SET LOCAL"
        )));
    }
    settings.push(setting);
    Ok(())
}
