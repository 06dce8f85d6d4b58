//! The positions and work of the CDC sources, and the Jdbc sink's commit. PostgreSQL 15, MariaDB
//! 10.11 and MySQL 8.4 served the jobs.

use super::*;
use crate::support::databases::{Database, Engine, PASSWORD};

fn serve_at(host: u8, database: &Database) {
    proxy::listen(&format!("127.0.62.{host}:31391"), database.port, |_| proxy::Action::Forward);
}

fn log_in(scratch: &Scratch) -> Running {
    start(scratch, &[OTHER_SERVER, &["-i", &format!("password={PASSWORD}")]].concat())
}

/// MariaDB numbers its transactions from 1, so the same statements give the log that a job knows.
fn replay(database: &Database, statements: &str) {
    database.sql(&format!(
        "DROP DATABASE IF EXISTS released; RESET MASTER; CREATE DATABASE released; USE released;
         CREATE TABLE t (id int PRIMARY KEY); {statements}"
    ));
}

/// One had given 4000 rows of its snapshot. The other had finished its snapshot, deleted the missing
/// keys, and written 1000 rows of one transaction.
#[test]
fn mariadb_goes_on_inside_a_snapshot_and_inside_a_transaction() {
    let database = Database::logged_alone(Engine::MariaDb, "");
    serve_at(22, &database);
    replay(&database, "INSERT INTO t SELECT seq FROM seq_1_to_5000; DELETE FROM t WHERE id = 7");
    let scratch = restored("mariadb-snapshot");
    let mut running = log_in(&scratch);
    running.until("it reads the log", |running| running.stdout().contains("kind=DELETE"));
    let expected = [numbers(4001..5001), numbers(7..8)].concat();
    assert_eq!(running.stop("TERM").succeeded().rows(), expected);

    serve_at(23, &database);
    replay(&database, "INSERT INTO t VALUES (0); INSERT INTO t SELECT seq FROM seq_1_to_1500");
    let (scratch, cache) = (restored("mariadb-log"), redis_at(23));
    cache.script("SET t:0 0");
    let mut running = log_in(&scratch);
    running.until("it has the last row", |_| cache.call("EXISTS t:1500"));
    running.stop("TERM").succeeded();
    let expected = (1001..=1500).chain([0]).map(|n| (format!("t:{n}"), numbers(n..n + 1)));
    assert_eq!(cache.dump(0), expected.collect());
}

/// It had read one insert from the log. Its position has the stamps of an enum and of defaults, and
/// holds on no other server, so it can only be decoded and named.
#[test]
fn a_position_in_postgresql_is_named_in_the_refusal() {
    let database = Database::logged(Engine::Postgres);
    serve_at(20, &database);
    database.sql(
        "CREATE DATABASE released;\n\\connect released
         CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE t (id int PRIMARY KEY, mood mood, n int);
         ALTER TABLE t REPLICA IDENTITY FULL",
    );
    log_in(&restored("postgres"))
        .wait()
        .ended(1, &["position 0/1928F40", "another database system"]);
}

/// It had read one insert from the log. Its GTIDs are those of one server.
#[cfg(feature = "other-servers")]
#[test]
fn a_position_in_mysql_is_named_in_the_refusal() {
    let database = Database::logged(Engine::MySql);
    serve_at(24, &database);
    database.sql("CREATE DATABASE released; CREATE TABLE released.t (id int PRIMARY KEY)");
    log_in(&restored("mysql"))
        .wait()
        .ended(1, &["position binlog.000001:1648", "lacks transactions"]);
}

/// It was killed in its last commit, which waited for a lock on the sequence. The commit names that
/// by its OID, so here the sequence is missing, and the warning shows what was stored.
#[test]
fn a_stored_commit_tries_to_advance_its_sequence() {
    let database = Database::postgres();
    serve_at(21, &database);
    database
        .sql("CREATE DATABASE released;\n\\connect released\nCREATE TABLE u (n int PRIMARY KEY)");
    let stored = r#"SELECT setval(16396, id) FROM (SELECT max("n")::bigint FROM "u")"#;
    log_in(&restored("sequence")).wait().ended(0, &["\"u_n_seq\" does not exist", stored]);
}
