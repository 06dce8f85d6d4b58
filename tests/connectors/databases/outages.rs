//! Lost connections and killed jobs.

use super::*;
use crate::support::proxy::{self, Action};

/// A block that reaches the database through a proxy, which acts on the nth piece with this text.
fn behind_proxy(
    database: &Database,
    (nth, text): (usize, &'static str),
    action: Action,
    options: &str,
) -> String {
    let (mut seen, mut action) = (0, Some(action));
    let decide = move |piece: &str| {
        seen += usize::from(piece.contains(text));
        action.take_if(|_| seen == nth).unwrap_or(Action::Forward)
    };
    through(database, &proxy::start(database.port, decide), options)
}

fn through(database: &Database, address: &str, options: &str) -> String {
    let direct =
        jdbc_with(database, either(database, "?sslmode=disable", "?useSSL=false"), options);
    let port = address.rsplit(' ').next().unwrap();
    direct.replace(&format!(":{}/", database.port), &format!(":{port}/"))
}

#[test]
fn a_result_that_breaks_off_fails_the_job() {
    let [postgres, mariadb] = [Database::postgres(), Database::mariadb()];
    let query = format!("query = \"SELECT seq FROM {}\", fetch_size = 10", postgres.sequence(100));
    print("", &behind_proxy(&postgres, (3, "FETCH"), Action::HangUp, &query))
        .ended(1, &["PostgreSQL at"]);

    let source =
        jdbc(&mariadb, &format!("query = \"SELECT seq FROM {}\"", mariadb.sequence(1_000_000_000)));
    let (scratch, sink) = (Scratch::new(), "Console { log.print.data = false }");
    let mut running = scratch.start(&job("", &source, sink), &[]);
    let find = format!(
        "SELECT id FROM information_schema.processlist WHERE db = '{}' AND info LIKE 'SELECT seq%' AND time_ms > 200",
        mariadb.name
    );
    running.until("the query runs", |_| !mariadb.sql(&find).is_empty());
    mariadb.sql(&format!("KILL {}", mariadb.sql(&find)[0]));
    running.wait().ended(1, &["MySQL at"]);
}

#[test]
fn a_batch_is_sent_again_only_where_that_cannot_double_it() {
    let source = changes("id = int", &["INSERT 1", "INSERT 2", "INSERT 3"]);
    for database in all() {
        database.sql("CREATE TABLE plain (id int); CREATE TABLE keyed (id int PRIMARY KEY)");
        let write = |table: &str, action: Action, text: &'static str, options: &str| {
            database.sql(&format!("DELETE FROM {table}"));
            let options = format!("table = {table}, batch_size = 2, {options}");
            let outcome = run("", &source, &behind_proxy(&database, (1, text), action, &options));
            (outcome, database.sql(&format!("SELECT id FROM {table} ORDER BY id")).join(""))
        };
        let (outcome, rows) = write("plain", Action::HangUp, "INSERT", "max_retries = 0");
        assert_eq!((outcome.code, &rows[..]), (Some(1), ""));
        for (table, action, text, options) in [
            ("plain", Action::HangUp, "BEGIN", "max_retries = 0"),
            ("plain", Action::LoseReply, "INSERT", "max_retries = 1"),
            ("keyed", Action::LoseReply, "COMMIT", "max_retries = 1, primary_keys = [id]"),
        ] {
            let (outcome, rows) = write(table, action, text, options);
            outcome.succeeded();
            assert_eq!(rows, "123");
        }
        let (outcome, rows) = write("plain", Action::LoseReply, "COMMIT", "max_retries = 3");
        outcome.ended(1, &["may or may not be stored"]);
        assert_eq!(rows, "12");
    }
}

#[test]
fn only_the_first_connection_that_is_found_closed_costs_no_retry() {
    let database = Database::postgres();
    database.sql("CREATE TABLE t (id int)");
    let mut hang_ups = 0;
    let address = proxy::start(database.port, move |piece| {
        hang_ups += usize::from(piece.contains("BEGIN"));
        if piece.contains("BEGIN") && hang_ups <= 2 { Action::HangUp } else { Action::Forward }
    });
    let sink = through(&database, &address, "table = t, max_retries = 0");
    run("", &changes("id = int", &["INSERT 1"]), &sink).ended(1, &["PostgreSQL at"]);
    assert_eq!(database.sql("SELECT count(*) FROM t"), ["0"]);
}

/// The sink is exactly once, so any row that the source loses or repeats shows.
#[test]
fn a_killed_partitioned_read_goes_on_exactly() {
    const ROWS: usize = 24_000;
    for database in all() {
        // Groups of ties that are larger than a batch, with rows that are equal in every cell.
        database.sql(&format!(
            "CREATE TABLE t (id int PRIMARY KEY, part int, word varchar(9));
             INSERT INTO t SELECT seq, NULLIF(seq % 3, 0), concat('w', seq % 100) FROM {}",
            database.sequence(ROWS)
        ));
        for (options, rows) in [
            ("query = \"SELECT word FROM t\", partition_column = word", "SELECT word FROM t"),
            (
                "table_path = t",
                "SELECT concat_ws(',', id, coalesce(concat(part), ''), word) FROM t",
            ),
            (
                "query = \"SELECT part, word FROM t\", partition_column = part, partition_num = 1",
                "SELECT concat(coalesce(concat(part), ''), ',', word) FROM t",
            ),
        ] {
            let (scratch, redis) = (Scratch::new(), Server::start());
            let sink = format!(
                "Redis {{ {}, key = rows, data_type = list, format = text, is_exactly_once = true }}",
                redis.options()
            );
            let job = |limit: &str| {
                job(&format!("checkpoint.interval = 20, {limit}"), &jdbc(&database, options), &sink)
            };
            let written = || redis.length("rows");
            for _ in 0..3 {
                let before = written();
                let mut running = scratch.start(&job("read_limit.rows_per_second = 2000"), STATE);
                running.until("more rows are committed", |_| written() > before);
                running.kill();
            }
            assert!(written() < ROWS);
            scratch.run(&job(""), STATE).succeeded();
            let (mut found, mut expected) = (redis.list("rows"), database.sql(rows));
            found.sort();
            expected.sort();
            assert!(found == expected, "{options}: {} rows", found.len());
        }
    }
}

#[test]
fn a_resumed_job_does_not_empty_its_table_again() {
    let database = Database::postgres();
    database.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 20000); CREATE TABLE copy AS SELECT 0 AS id; ALTER TABLE copy ADD PRIMARY KEY (id)");
    let (source, sink) = (
        jdbc(&database, "table_path = t"),
        jdbc(&database, "table = copy, data_save_mode = DROP_DATA"),
    );
    let (scratch, state) = (Scratch::new(), ["--state-dir", "state"]);
    let mut running =
        scratch.start(&job("read_limit.rows_per_second = 5000", &source, &sink), &state);
    running.until("rows are written", |_| database.sql("SELECT count(*) > 1 FROM copy") == ["t"]);
    running.stop("INT").ended(130, &[]);
    database.sql("INSERT INTO copy VALUES (-1)");
    scratch.run(&job("", &source, &sink), &state).succeeded();
    assert_eq!(database.sql("SELECT count(*), min(id) FROM copy"), ["20001|-1"]);
}
