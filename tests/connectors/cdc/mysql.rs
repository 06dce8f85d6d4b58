//! What MySQL and MariaDB log in part, or in a way that cannot be followed.

use super::stopping::stops;
use super::*;

/// With all metadata in its log, and without GTIDs.
pub fn server_in_oslo(engine: Engine) -> Database {
    let database = Database::logged_alone(engine, "--binlog-row-metadata=FULL");
    database.sql(
        "INSERT INTO mysql.time_zone (Time_zone_id, Use_leap_seconds) VALUES (1, 'N'); INSERT INTO mysql.time_zone_name VALUES ('Oslo', 1);
         INSERT INTO mysql.time_zone_transition_type VALUES (1, 0, 3600, 0, 'CET'), (1, 1, 7200, 1, 'CEST');
         INSERT INTO mysql.time_zone_transition VALUES (1, 1711846800, 1), (1, 1729990800, 0); SET GLOBAL time_zone = 'Oslo'",
    );
    database
}

#[test]
fn what_a_session_logs_in_part_or_as_a_statement_stops_the_job() {
    for engine in mysql_engines() {
        stops(
            &Setup::new(engine),
            "SET binlog_row_image = MINIMAL; UPDATE t SET name = 'c'",
            "binlog_row_image",
        );
        let setup = Setup::new(engine);
        setup.create("u", "id int PRIMARY KEY");
        stops(
            &setup,
            "SET binlog_format = STATEMENT; INSERT INTO u VALUES (1); DELETE FROM t WHERE id = 2",
            ".t is named in a write",
        );
        stops(&Setup::new(engine), "ALTER TABLE t ADD front int FIRST", "column `id`");
    }
}

#[test]
fn rows_that_may_be_undone_stop_the_job_and_those_of_other_tables_do_not() {
    for engine in mysql_engines() {
        let setup = Setup::new(engine);
        setup.create("u", "id int PRIMARY KEY");
        let name = &setup.database.name;
        let xa = |change: &str, end: &str| {
            format!(
                "XA START '{name}'; {change}; XA END '{name}'; {}",
                end.replace('#', &format!("'{name}'"))
            )
        };
        let mut running = setup.follow("");
        setup.database.sql(&xa("INSERT INTO u VALUES (1)", "XA PREPARE #; XA ROLLBACK #"));
        setup.database.sql(&xa("INSERT INTO t VALUES (3, 'c')", "XA COMMIT # ONE PHASE"));
        setup.database.sql("BEGIN; INSERT INTO t VALUES (4, 'd'); SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; COMMIT");
        setup.catch_up(&mut running);
        running.stop("TERM").succeeded();
        stops(
            &setup,
            &xa("DELETE FROM t", "XA PREPARE #; XA ROLLBACK #"),
            ".t was changed in an XA transaction",
        );
        assert_eq!(setup.cached().len(), 4);
    }
    let setup = Setup::new(Engine::MariaDb);
    setup.database.sql("CREATE TABLE u (id int) ENGINE = MyISAM");
    stops(
        &setup,
        "BEGIN; INSERT INTO t VALUES (3, 'c'); SAVEPOINT s; DELETE FROM t; INSERT INTO u VALUES (1); ROLLBACK TO s; COMMIT",
        "savepoint",
    );
}

#[test]
fn a_dropped_partition_stops_the_job() {
    for engine in mysql_engines() {
        let setup = Setup::new(engine);
        setup.database.sql("ALTER TABLE t PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (2), PARTITION high VALUES LESS THAN (9))");
        stops(&setup, "ALTER TABLE t DROP PARTITION high", "partition");
    }
}

#[test]
fn a_change_of_columns_that_is_kept_out_of_the_log_shows_in_its_rows() {
    for engine in mysql_engines() {
        stops(
            &Setup::new(engine),
            "SET sql_log_bin = 0; ALTER TABLE t MODIFY name varchar(99); SET sql_log_bin = 1; DELETE FROM t",
            "column `name`",
        );
    }
}

#[test]
fn unlogged_cascades_are_counted_where_they_are_allowed() {
    for engine in mysql_engines() {
        let setup = Setup::new(engine);
        setup.database.sql(
            "CREATE TABLE parents (id int PRIMARY KEY); INSERT INTO parents VALUES (1), (2), (3)",
        );
        let running = setup.follow("");
        setup
            .database
            .sql("ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES parents (id) ON UPDATE CASCADE");
        running.wait().ended(1, &["was given a foreign key", AFRESH, "allow_unlogged_cascades"]);
        let mut running = setup.follow("allow_unlogged_cascades = true");
        setup.database.sql("DELETE FROM parents WHERE id = 3");
        setup.catch_up(&mut running);
        running.stop("TERM").ended(0, &["changes that may have cascaded 1"]);
    }
}

#[cfg(feature = "other-servers")]
#[test]
fn compressed_and_tagged_transactions_of_mysql_are_read() {
    let setup = Setup::new(Engine::MySql);
    let mut running = setup.follow("");
    setup.database.sql(&format!(
        "SET binlog_transaction_compression = ON; SET gtid_next = 'AUTOMATIC:job'; INSERT INTO t SELECT seq + 2, 'x' FROM {}",
        setup.database.sequence(3000)
    ));
    setup.catch_up(&mut running);
    running.stop("TERM").succeeded();
    setup.follow("").stop("TERM").ended(0, &["2 rows read"]);
}

/// These share a server, since each would disturb another test's job.
#[test]
fn a_log_is_followed_through_its_files_and_never_across_a_gap() {
    for engine in mysql_engines() {
        let mut setup = Setup::on(Database::logged_alone(engine, ""));
        let start_afresh = |setup: &mut Setup| {
            setup.scratch = Scratch::new();
            setup.redis.script("FLUSHALL");
        };
        let mut running = setup.follow("server-id = 77");
        setup.database.sql(
            "FLUSH BINARY LOGS; INSERT INTO t VALUES (3, 'c'); SET GLOBAL binlog_checksum = NONE",
        );
        setup.catch_up(&mut running);
        running.stop("TERM").succeeded();
        setup.database.sql("DELETE FROM t WHERE id = 3; SET GLOBAL binlog_checksum = CRC32");
        let running = setup.follow("server-id = 77");
        let rival = Scratch::new();
        let _rival = rival.start(&setup.job("server-id = 77", ""), &[]);
        running.wait().ended(1, &["`server-id`"]);
        drop(_rival);

        setup.database.sql("DELETE FROM t WHERE id = 2; FLUSH BINARY LOGS");
        setup.purge_old_logs();
        setup.resume("").ended(1, &["purged", ".t ", "position ", AFRESH]);

        start_afresh(&mut setup);
        setup.follow("").stop("TERM").succeeded();
        setup.database.sql(if engine == Engine::MySql {
            "RESET BINARY LOGS AND GTIDS"
        } else {
            "RESET MASTER"
        });
        setup.resume("").ended(1, &[AFRESH]);

        // It was prepared before the start, so its rows are neither in the snapshot nor behind the position.
        start_afresh(&mut setup);
        setup.database.sql("CREATE TABLE u (id int); XA START 'x'; INSERT INTO u VALUES (1); XA END 'x'; XA PREPARE 'x'");
        stops(&setup, "XA COMMIT 'x'", "XA transaction from before");

        if engine == Engine::MariaDb {
            start_afresh(&mut setup);
            let compressed = "SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10; UPDATE t SET name = REPEAT('x', 40)";
            stops(
                &setup,
                &format!("{compressed}; SET GLOBAL log_bin_compress = OFF"),
                "log_bin_compress",
            );
        }
    }
}

#[test]
fn what_reaches_a_table_without_naming_it_or_is_undone_since_stops_the_job() {
    for engine in mysql_engines() {
        let setup = Setup::new(engine);
        setup.database.sql(
            "CREATE TABLE u (id int); CREATE TRIGGER renames AFTER INSERT ON u FOR EACH ROW UPDATE t SET name = 'z'",
        );
        stops(
            &setup,
            "SET binlog_format = STATEMENT; INSERT INTO u VALUES (1)",
            "through a trigger",
        );

        let setup = Setup::new(engine);
        setup.database.sql("ALTER TABLE t PARTITION BY LIST (id) (PARTITION a VALUES IN (1, 2))");
        let narrowing = "ALTER TABLE t REORGANIZE PARTITION a INTO (PARTITION a VALUES IN (1))";
        stops(&setup, narrowing, "may have lost rows");

        let setup = Setup::new(engine);
        setup.follow("").stop("TERM").succeeded();
        setup.database.sql(
            "CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p VALUES (1), (2);
             ALTER TABLE t ADD CONSTRAINT fk FOREIGN KEY (id) REFERENCES p (id) ON DELETE CASCADE;
             DELETE FROM p WHERE id = 2; ALTER TABLE t DROP FOREIGN KEY fk",
        );
        setup.resume("").ended(1, &["was given a foreign key", AFRESH]);
    }
}

/// A MariaDB is known by its `server_id`, so with another it passes for a promoted replica.
#[test]
fn another_server_is_followed_only_from_a_place_that_covers_all_that_the_sinks_have() {
    let setup = Setup::on(Database::logged_alone(Engine::MariaDb, ""));
    let fail_over = |id: u32| setup.database.sql(&format!("SET GLOBAL server_id = {id}"));
    let refusal = ["another server has taken over", "--tolerate server_restart"];
    setup.follow("").stop("TERM").succeeded();
    fail_over(2);
    setup.follow("").kill();
    fail_over(3);
    setup.resume("").ended(1, &refusal);
    let tolerating = [STATE, &["--tolerate", "server_restart"]].concat();
    let mut running = setup.scratch.start(&setup.job("", ""), &tolerating);
    setup.catch_up(&mut running);
    running.stop("TERM").ended(0, &["tolerated: server_restart"]);

    // Stopped cleanly, first in the middle of a transaction and then in the middle of a snapshot.
    let slow = setup
        .job("", "")
        .replace(STREAMING, &format!("{STREAMING}, read_limit.rows_per_second = 500"));
    setup.database.sql("INSERT INTO t SELECT seq, 'x' FROM seq_3_to_30000");
    for id in [4, 5] {
        let mut running = setup.scratch.start(&slow, STATE);
        running.until("it has begun on the rows", |_| setup.redis.call::<usize>("DBSIZE") > 100);
        running.stop("TERM").succeeded();
        fail_over(id);
        setup.resume("").ended(1, &refusal);
        std::fs::remove_dir_all(setup.scratch.path("state")).unwrap();
        setup.redis.script("FLUSHALL");
    }
}
