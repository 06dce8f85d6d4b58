//! The sources MySQL-CDC and Postgres-CDC, and through them the host's `change-log` interface.

mod converging;
mod ends;
mod mysql;
mod postgres;
mod prerequisites;
mod sinks;
mod stopping;
mod types;

use crate::support::databases::{Database, Engine, PASSWORD, engines};
use crate::support::jobs::{STATE, job};
use crate::support::redis::Server;
use crate::support::{Outcome, Running, Scratch, wait_until};

const STREAMING: &str = "job.mode = STREAMING, checkpoint.interval = 100";
const AFRESH: &str = "start the job afresh";
const ROWS: &str = "INSERT INTO t VALUES (1, 'a'), (2, 'b')";

/// A database with the table `t`, a Redis, and a folder to run jobs between the two in.
pub struct Setup {
    pub database: Database,
    pub redis: Server,
    pub scratch: Scratch,
}

impl Setup {
    /// With two rows of `id` and `name`.
    pub fn new(engine: Engine) -> Self {
        Self::on(Database::logged(engine))
    }

    fn on(database: Database) -> Self {
        let setup = Self::empty(database);
        setup.create("t", "id int PRIMARY KEY, name varchar(40)");
        setup.database.sql(ROWS);
        setup
    }

    fn empty(database: Database) -> Self {
        Self { database, redis: Server::start(), scratch: Scratch::new() }
    }

    fn is_postgres(&self) -> bool {
        self.database.engine == Engine::Postgres
    }

    fn either<T>(&self, postgres: T, mysql: T) -> T {
        if self.is_postgres() { postgres } else { mysql }
    }

    fn create(&self, table: &str, columns: &str) {
        let identity = format!("ALTER TABLE {table} REPLICA IDENTITY FULL");
        self.database
            .sql(&format!("CREATE TABLE {table} ({columns}); {}", self.either(&*identity, "")));
    }

    fn name(&self, table: &str) -> String {
        format!("{}.{}{table}", self.database.name, self.either("public.", ""))
    }

    /// Without tables. The slot is named after the database.
    fn block(&self, options: &str) -> String {
        let plugin = self.either(
            format!("Postgres-CDC {{ slot.name = {},", self.database.name),
            "MySQL-CDC {".into(),
        );
        format!("{plugin} {}\n{options} }}", self.database.options(""))
    }

    fn source(&self, options: &str) -> String {
        self.block(&format!("table-names = [\"{}\"]\n{options}", self.name("t")))
    }

    fn sink(&self, options: &str) -> String {
        format!("Redis {{ {}, {options} }}", self.redis.options())
    }

    /// Keeps each row's `name` under `t:ID`.
    fn names(&self, options: &str) -> String {
        self.sink(&format!(
            "key = \"t:${{id}}\", data_type = string, value_field = name\n{options}"
        ))
    }

    pub fn job(&self, source_options: &str, sink_options: &str) -> String {
        job(STREAMING, &self.source(source_options), &self.names(sink_options))
    }

    /// Starts that job with a state folder, and waits until it follows the log.
    fn follow(&self, source_options: &str) -> Running {
        let mut running = self.scratch.start(&self.job(source_options, ""), STATE);
        self.catch_up(&mut running);
        running
    }

    fn resume(&self, source_options: &str) -> Outcome {
        self.scratch.run(&self.job(source_options, ""), STATE)
    }

    /// Waits until Redis has the table's names and nothing else, and then until a further change comes through.
    #[track_caller]
    pub fn catch_up(&self, running: &mut Running) {
        self.until_equal(running);
        self.database.sql("UPDATE t SET name = CONCAT(name, '+') WHERE id = 1");
        self.until_equal(running);
    }

    #[track_caller]
    fn until_equal(&self, running: &mut Running) {
        let mut rows = self.database.sql("SELECT CONCAT('t:', id), name FROM t");
        rows.sort();
        running.until("Redis has the table", |_| self.cached() == rows);
    }

    /// Like `t:1|a`, in order.
    fn cached(&self) -> Vec<String> {
        let mut rows: Vec<String> = self
            .redis
            .dump(0)
            .iter()
            .map(|(key, value)| format!("{key}|{}", value.join(",")))
            .collect();
        rows.sort();
        rows
    }

    #[track_caller]
    fn until_cached(&self, running: &mut Running, rows: &[&str]) {
        running.until(&format!("Redis has {rows:?}"), |_| self.cached() == rows);
    }

    /// MySQL keeps a file for as long as any reader of the log still has it open.
    fn purge_old_logs(&self) {
        let purge = "PURGE BINARY LOGS BEFORE NOW() + INTERVAL 1 DAY; SHOW BINARY LOGS";
        wait_until("the old files are purged", || self.database.sql(purge).len() == 1);
    }

    /// Runs statements until the job, which starts from the log's end, has shown one of their rows.
    fn until_following(&self, running: &mut Running, statements: &str) {
        running.until("it follows the log", |_| {
            self.database.sql(statements);
            !self.cached().is_empty()
        });
    }
}

fn setups() -> impl Iterator<Item = Setup> {
    engines().map(Setup::new)
}

fn mysql_engines() -> impl Iterator<Item = Engine> {
    engines().filter(|&engine| engine != Engine::Postgres)
}
