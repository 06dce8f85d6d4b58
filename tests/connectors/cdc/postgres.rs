//! Slots, partitions, and the changes that PostgreSQL does not log.

use super::stopping::stops;
use super::*;

fn setup() -> Setup {
    Setup::new(Engine::Postgres)
}

impl Setup {
    /// Nothing if there is no slot.
    fn slot(&self, columns: &str) -> String {
        self.database
            .sql(&format!(
                "SELECT {columns} FROM pg_replication_slots WHERE database = current_database()"
            ))
            .concat()
    }

    /// Once the server has noticed that the slot's reader is gone.
    fn on_idle_slot(&self, statement: &str) {
        crate::support::wait_until("the slot is idle", || self.slot("active") == "f");
        self.database.sql(&statement.replace("SLOT", &format!("'{}'", self.database.name)));
    }
}

#[test]
fn a_slot_is_kept_and_named_only_by_a_job_that_can_be_continued() {
    let setup = setup();
    let mut running = setup.scratch.start(&setup.job("", ""), &["--strict"]);
    setup.catch_up(&mut running);
    assert_eq!(setup.slot("temporary"), "t");
    running.stop("TERM").succeeded().hides("pg_drop_replication_slot");
    crate::support::wait_until("the slot has vanished", || setup.slot("slot_name").is_empty());

    setup.redis.script("FLUSHALL");
    let drop = format!("run SELECT pg_drop_replication_slot('{}');", setup.database.name);
    setup.follow("").stop("TERM").ended(0, &[&drop, "of WAL", "max_slot_wal_keep_size"]);
    assert_eq!(setup.slot("temporary"), "f");
}

#[test]
fn a_quiet_table_retains_no_other_tables_wal_and_nothing_is_acknowledged_early() {
    let setup = setup();
    let noise = "CREATE TABLE IF NOT EXISTS noise (n int); INSERT INTO noise SELECT generate_series(1, 9999); SELECT pg_current_wal_lsn()";
    let mut running = setup.follow("");
    let end = setup.database.sql(noise).concat();
    running.until("the slot has moved on", |_| {
        setup.slot(&format!("confirmed_flush_lsn >= '{end}'")) == "t"
    });
    running.stop("TERM").succeeded();

    let seldom = setup.job("", "").replace("interval = 100", "interval = 600000");
    let (mut running, confirmed) =
        (setup.scratch.start(&seldom, STATE), setup.slot("confirmed_flush_lsn"));
    setup.catch_up(&mut running);
    let replied = |since: &str| {
        let query = format!(
            "SELECT reply_time > '{since}' FROM pg_stat_replication WHERE pid = {}",
            setup.slot("active_pid")
        );
        setup.database.sql(&query) == ["t"]
    };
    let now = setup.database.sql("SELECT now()").concat();
    running.until("it has reported again", |_| replied(&now));
    assert_eq!(setup.slot("confirmed_flush_lsn"), confirmed);
}

#[test]
fn a_slow_sink_does_not_lose_the_connection() {
    let setup = setup();
    setup
        .database
        .sql(&format!("ALTER DATABASE {} SET wal_sender_timeout = '4s'", setup.database.name));
    let text = job(
        &format!("{STREAMING}, read_limit.rows_per_second = 200"),
        &setup.source(""),
        &setup.names(""),
    );
    let mut running = setup.scratch.start(&text, &[]);
    setup.catch_up(&mut running);
    setup.database.sql("INSERT INTO t SELECT n, 'x' FROM generate_series(3, 50000) n");
    running.until("it has been slow for long", |_| setup.redis.call::<usize>("DBSIZE") > 1400);
    assert_eq!(setup.slot("active"), "t");
}

#[test]
fn a_slot_has_one_reader_and_an_idle_one_is_reused_with_a_warning() {
    let (setup, other) = (setup(), Scratch::new());
    let running = setup.follow("");
    other.run(&setup.job("", ""), STATE).ended(1, &["is in use", "`slot.name`"]);
    running.stop("TERM").succeeded();
    setup.on_idle_slot("DELETE FROM t WHERE id = 2");
    setup.redis.script("FLUSHALL");
    let mut running = other.start(&setup.job("", ""), STATE);
    setup.catch_up(&mut running);
    running.stop("TERM").ended(0, &["warning", "is reused"]);
    setup.resume("").ended(1, &["has moved on", AFRESH]);
}

#[test]
fn a_slot_that_is_gone_is_never_made_again() {
    let setup = setup();
    setup.follow("").stop("TERM").succeeded();
    setup.on_idle_slot("SELECT pg_drop_replication_slot(SLOT)");
    setup.resume("").ended(1, &["is missing", "public.t", AFRESH]);
    assert_eq!(setup.slot("slot_name"), "");
}

#[test]
fn a_slot_that_has_lost_its_wal_or_another_server_stops_the_job() {
    let lossy = Setup::on(Database::logged_alone(Engine::Postgres, "--max_slot_wal_keep_size=1MB"));
    lossy.follow("").stop("TERM").succeeded();
    lossy.on_idle_slot(&"UPDATE t SET name = 'x'; SELECT pg_switch_wal(); CHECKPOINT;".repeat(4));
    assert_eq!(lossy.slot("wal_status"), "lost");
    lossy.resume("").ended(1, &["has lost WAL", AFRESH]);

    let other = setup();
    let text = other.job("", "").replace(&other.name("t"), "public.t");
    let mut running = other.scratch.start(&text, STATE);
    other.catch_up(&mut running);
    running.stop("TERM").succeeded();
    let moved = text.replace(&other.database.url(), &lossy.database.url());
    other.scratch.run(&moved, STATE).ended(1, &["another database system", AFRESH]);
}

#[test]
fn a_rewrite_that_may_change_values_stops_the_job_and_a_vacuum_does_not() {
    let setup = setup();
    setup.database.sql("ALTER TABLE t ADD filled int DEFAULT 7");
    let running = setup.follow("");
    setup.database.sql("VACUUM FULL t");
    running.stop("TERM").succeeded();
    setup.follow("").stop("TERM").succeeded();
    setup.database.sql("ALTER TABLE t ALTER name SET DEFAULT 'x'");
    stops(
        &setup,
        "ALTER TABLE t ALTER name TYPE varchar(40) USING upper(name)",
        "`name` of public.t was altered",
    );
}

#[test]
fn the_catalog_is_checked_while_the_job_runs() {
    let setup = setup();
    let running = setup.follow("");
    setup.database.sql("DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, name varchar(40))");
    running.wait().ended(1, &["another table has its name", AFRESH]);
}

#[test]
fn a_publication_or_identity_that_was_changed_for_a_moment_stops_the_job() {
    for (statements, said) in [
        (
            "ALTER PUBLICATION P DROP TABLE t; DELETE FROM t WHERE id = 2; ALTER PUBLICATION P ADD TABLE t",
            "taken out of the publication",
        ),
        ("ALTER PUBLICATION P SET (publish = 'insert')", "publication was altered"),
    ] {
        let setup = setup();
        stops(
            &setup,
            &statements.replace(" P ", &format!(" rtunnel_{} ", setup.database.name)),
            said,
        );
    }
    let setup = setup();
    let running = setup.follow("");
    setup.database.sql("BEGIN; ALTER TABLE t REPLICA IDENTITY DEFAULT; UPDATE t SET name = 'c'; ALTER TABLE t REPLICA IDENTITY FULL; COMMIT");
    running.wait().ended(1, &["without its old row", AFRESH]);
}

#[test]
fn a_renamed_value_of_an_enumeration_stops_the_job() {
    let setup = setup();
    setup.database.sql("CREATE TYPE mood AS ENUM ('sad'); ALTER TABLE t ADD mood mood");
    stops(
        &setup,
        "ALTER TYPE mood ADD VALUE 'glad'; ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'",
        "renamed",
    );
}

/// The second partition has its columns in another order.
fn partitioned() -> Setup {
    let setup = Setup::empty(Database::logged(Engine::Postgres));
    setup.database.sql("CREATE TABLE t (id int PRIMARY KEY, name text) PARTITION BY RANGE (id); ALTER TABLE t REPLICA IDENTITY FULL");
    setup.create("low", "id int NOT NULL, name text");
    setup.create("high", "name text, id int NOT NULL");
    setup.database.sql("ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (2); ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (2) TO (10)");
    setup.database.sql(ROWS);
    setup
}

#[test]
fn partitions_come_as_their_table_and_new_ones_join_it() {
    let setup = partitioned();
    let text = job(
        STREAMING,
        &setup.block("table-pattern = \".*\""),
        &setup.names("").replace("t:", "${table_name}:"),
    );
    let mut running = setup.scratch.start(&text, STATE);
    setup.catch_up(&mut running);
    setup.database.sql(
        "UPDATE t SET id = 0 WHERE id = 2; INSERT INTO t VALUES (5, 'high');
         BEGIN; CREATE TABLE new PARTITION OF t FOR VALUES FROM (10) TO (20); ALTER TABLE new REPLICA IDENTITY FULL;
         INSERT INTO t VALUES (10, 'new'); COMMIT",
    );
    setup.catch_up(&mut running);
    running.stop("TERM").succeeded();
    setup.create("empty", "LIKE t");
    setup.database.sql("ALTER TABLE t ATTACH PARTITION empty FOR VALUES FROM (20) TO (30); INSERT INTO t VALUES (20, 'late')");
    setup.catch_up(&mut setup.scratch.start(&text, STATE));
}

#[test]
fn a_partition_that_takes_or_brings_rows_stops_the_job() {
    stops(&partitioned(), "DROP TABLE high", "the partition public.high was dropped or detached");
    stops(&partitioned(), "ALTER TABLE t DETACH PARTITION high", "detached");
    let setup = partitioned();
    setup.create("filled", "LIKE t");
    stops(
        &setup,
        "INSERT INTO filled VALUES (10, 'x'); ALTER TABLE t ATTACH PARTITION filled FOR VALUES FROM (10) TO (20)",
        "with rows",
    );
    let setup = partitioned();
    let running = setup.follow("");
    setup.database.sql("TRUNCATE high");
    running.wait().ended(1, &["public.t was emptied by TRUNCATE"]);
}

#[test]
fn the_slot_waits_for_a_transaction_that_is_open_at_the_start() {
    let setup = setup();
    std::thread::scope(|scope| {
        let wait = "DO $$ BEGIN WHILE NOT EXISTS (SELECT FROM pg_replication_slots WHERE database = current_database()) LOOP PERFORM pg_sleep(0.05); END LOOP; END $$";
        let (script, database) =
            (format!("BEGIN; INSERT INTO t VALUES (3, 'slow'); {wait}; COMMIT"), &setup.database);
        scope.spawn(move || database.sql(&script));
        let is_open = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL";
        crate::support::wait_until("the transaction is open", || {
            !setup.database.sql(is_open).is_empty()
        });
        let mut running = setup.scratch.start(&setup.job("", ""), STATE);
        setup.until_cached(&mut running, &["t:1|a", "t:2|b", "t:3|slow"]);
    });
}

#[test]
fn a_partition_that_was_unlogged_for_a_while_stops_the_job() {
    let known = "ALTER TABLE high SET UNLOGGED; DELETE FROM high; ALTER TABLE high SET LOGGED";
    let new = "CREATE UNLOGGED TABLE new PARTITION OF t FOR VALUES FROM (10) TO (20);
        ALTER TABLE new REPLICA IDENTITY FULL; INSERT INTO t VALUES (10, 'x'); ALTER TABLE new SET LOGGED";
    for statements in [known, new] {
        let setup = partitioned();
        setup.follow("").stop("TERM").succeeded();
        setup.database.sql(statements);
        setup.resume("").ended(1, &["was rewritten, as SET UNLOGGED", AFRESH]);
    }
}
