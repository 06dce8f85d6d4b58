//! What changes a table without logging its rows stops the job, whether it runs or is continued.

use super::*;

/// Each in a database of its own. `said` names the cause.
#[track_caller]
pub fn stops(setup: &Setup, statements: &str, said: &str) {
    let running = setup.follow("");
    setup.database.sql(statements);
    // PostgreSQL's catalog is checked every ten seconds, and before the job ends well.
    let outcome = if setup.is_postgres() { running.stop("TERM") } else { running.wait() };
    outcome.ended(1, &[said, "position ", AFRESH]);
    setup.resume("").ended(1, &[AFRESH]);
}

#[test]
fn a_truncate_is_never_skipped_unasked() {
    for setup in setups() {
        let running = setup.follow("");
        setup.database.sql("TRUNCATE t; INSERT INTO t VALUES (3, 'c')");
        let table = setup.either("public.t", &setup.name("t")).to_owned();
        running.wait().ended(
            1,
            &[&format!("{table} was emptied by TRUNCATE"), "position ", AFRESH, "ignore_truncate"],
        );
        setup.resume("").ended(1, &["TRUNCATE"]);
        let mut running = setup.scratch.start(&setup.job("ignore_truncate = true", ""), STATE);
        setup.until_cached(&mut running, &["t:1|a+", "t:2|b", "t:3|c"]);
        running.stop("TERM").ended(0, &["truncates ignored 1"]);

        // Starting afresh must not meet it again.
        std::fs::remove_dir_all(setup.scratch.path("state")).unwrap();
        setup.redis.script("FLUSHALL");
        setup.database.sql("TRUNCATE t; INSERT INTO t VALUES (1, 'new')");
        setup.follow("").stop("TERM").succeeded();
    }
}

#[test]
fn a_column_that_is_added_last_is_left_out_with_a_warning() {
    for setup in setups() {
        let sink = setup.sink("key = \"t:${id}\", data_type = hash");
        let text = job(
            STREAMING,
            &setup.block(&format!("table-pattern = \"{}.*\"", setup.name(""))),
            &sink,
        );
        let mut running = setup.scratch.start(&text, STATE);
        setup.until_cached(&mut running, &["t:1|id=1,name=a", "t:2|id=2,name=b"]);
        setup.database.sql("ALTER TABLE t ADD extra varchar(9) DEFAULT 'x'; CREATE INDEX by_name ON t (name); UPDATE t SET name = 'c' WHERE id = 1");
        setup.until_cached(&mut running, &["t:1|id=1,name=c", "t:2|id=2,name=b"]);
        running.stop("TERM").ended(0, &["warning", "the new column `extra`"]);

        // The pattern is matched only at the first start.
        setup.create("later", "id int PRIMARY KEY");
        setup.database.sql("INSERT INTO later VALUES (9); ALTER TABLE t ADD more int; DELETE FROM t WHERE id = 1; UPDATE t SET name = 'd'");
        let mut running = setup.scratch.start(&text, STATE);
        setup.until_cached(&mut running, &["t:2|id=2,name=d"]);
        running.stop("TERM").ended(0, &["the new column `more`"]);
    }
}

#[test]
fn any_other_change_of_a_column_stops_the_job() {
    for engine in engines() {
        let retype = if engine == Engine::Postgres {
            "ALTER TABLE t ALTER name TYPE varchar(9)"
        } else {
            "ALTER TABLE t MODIFY name varchar(9)"
        };
        for statements in [
            retype,
            "ALTER TABLE t DROP name; ALTER TABLE t ADD name varchar(40)",
            "ALTER TABLE t RENAME COLUMN name TO title",
        ] {
            stops(&Setup::new(engine), statements, "column `name`");
        }
    }
}

#[test]
fn a_table_that_is_dropped_or_swapped_stops_the_job() {
    for engine in engines() {
        stops(&Setup::new(engine), "DROP TABLE t", "was dropped");
        let setup = Setup::new(engine);
        setup.create("u", "id int PRIMARY KEY, name varchar(40)");
        stops(&setup, "ALTER TABLE t RENAME TO old; ALTER TABLE u RENAME TO t", "renamed");
    }
}

#[test]
fn a_lost_unique_key_has_the_sinks_checked_again() {
    for setup in setups() {
        setup.database.sql("CREATE UNIQUE INDEX by_name ON t (name)");
        let running = setup.follow("");
        setup.database.sql(setup.either("DROP INDEX by_name", "DROP INDEX by_name ON t"));
        let outcome = if setup.is_postgres() { running.stop("TERM") } else { running.wait() };
        outcome.ended(1, &["has lost its unique key by_name"]);
        setup.follow("").stop("TERM").succeeded();
    }
}
