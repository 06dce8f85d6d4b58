//! What a job needs of its options and its database.

use super::*;

/// The statements that an error offers.
fn remedies(outcome: &Outcome) -> Vec<&str> {
    let is_statement = |line: &&str| line.ends_with(';') && line.starts_with(char::is_uppercase);
    outcome.stderr.lines().map(str::trim).filter(is_statement).collect()
}

#[test]
fn an_unprepared_server_is_told_everything_at_once() {
    for engine in engines() {
        let setup = Setup::empty(Database::new(engine));
        setup.database.sql(setup.either(
            "CREATE UNLOGGED TABLE t (id int PRIMARY KEY, name text, twice int GENERATED ALWAYS AS (id * 2) STORED)",
            "CREATE TABLE t (id int PRIMARY KEY, name text) ENGINE = MyISAM",
        ));
        let clerk = setup.database.add_clerk("INSERT");
        let text = setup
            .job("", "")
            .replace("username = loader", &format!("username = {clerk}"))
            .replace(".t\"]", ".t\", nowhere]");
        let expected: &[&str] = match engine {
            Engine::Postgres => &[
                "ALTER SYSTEM SET wal_level = logical;",
                "_clerk REPLICATION;",
                "GRANT SELECT ON public.t TO",
                "ALTER TABLE public.t REPLICA IDENTITY FULL;",
                "ALTER TABLE public.t SET LOGGED;",
                "ALTER COLUMN twice DROP EXPRESSION;",
                "CREATE PUBLICATION",
            ],
            Engine::MariaDb => &[
                "`log_bin`",
                "SET GLOBAL binlog_format = 'ROW';",
                "REPLICATION SLAVE",
                "REPLICATION CLIENT",
                "GRANT SELECT",
                "ENGINE = InnoDB;",
            ],
            Engine::MySql => &[
                "`log_bin`",
                "REPLICATION SLAVE",
                "REPLICATION CLIENT",
                "GRANT RELOAD",
                "GRANT SELECT",
                "ENGINE = InnoDB;",
            ],
        };
        setup.scratch.run(&text, STATE).ended(1, expected).ended(1, &["`nowhere`"]).hides(PASSWORD);
        assert!(setup.cached().is_empty());
        assert!(
            !setup.is_postgres() || setup.database.sql("SELECT * FROM pg_publication").is_empty()
        );
    }
}

#[test]
fn the_offered_statements_mend_what_is_lacking() {
    for engine in engines() {
        let setup = Setup::empty(Database::logged(engine));
        setup.database.sql(setup.either(
            "CREATE TABLE t (id int PRIMARY KEY, name text) PARTITION BY RANGE (id);
             CREATE TABLE \"low part\" PARTITION OF t FOR VALUES FROM (0) TO (10);
             ALTER TABLE t REPLICA IDENTITY FULL, ENABLE ROW LEVEL SECURITY",
            "CREATE TABLE parents (id int PRIMARY KEY); INSERT INTO parents VALUES (1), (2);
             CREATE TABLE t (id int PRIMARY KEY, name text, FOREIGN KEY (id) REFERENCES parents (id) ON DELETE CASCADE)",
        ));
        setup.database.sql(ROWS);
        let clerk = setup.database.add_clerk("SELECT");
        let text = setup.job("", "").replace("username = loader", &format!("username = {clerk}"));
        let outcome = setup.scratch.run(&text, STATE);
        outcome.ended(
            1,
            setup.either(
                &["\"low part\" REPLICA IDENTITY FULL", "BYPASSRLS"],
                &["DROP FOREIGN KEY", "allow_unlogged_cascades"],
            ),
        );
        setup.database.sql(&remedies(&outcome).concat());
        setup.catch_up(&mut setup.scratch.start(&text, STATE));
    }
}

#[test]
fn a_publication_must_have_every_table_operation_row_and_column() {
    let setup = Setup::new(Engine::Postgres);
    setup.create("u", "id int PRIMARY KEY, name text");
    setup.database.sql("CREATE PUBLICATION \"it's ours\" FOR TABLE t WHERE (id > 1) WITH (publish = 'insert', publish_via_partition_root)");
    let source = setup.block("table-pattern = \".*\", debezium { \"publication.name\" = \"it's ours\", snapshot.mode = never }");
    let text = job(STREAMING, &source, &setup.names(""));
    let outcome = setup.scratch.run(&text, &[]);
    outcome.ended(
        1,
        &[
            "some operations",
            "publish_via_partition_root = false",
            "row filter",
            "ADD TABLE public.u",
            "`debezium.snapshot.mode`",
        ],
    );
    setup.database.sql(&remedies(&outcome).concat());
    setup.catch_up(&mut setup.scratch.start(&text, &[]));
    assert_eq!(setup.database.sql("SELECT count(*) FROM pg_publication"), ["1"]);
}

#[test]
fn options_that_cannot_be_obeyed_are_refused_by_name() {
    let names = "table-names = [a.b]";
    for (plugin, options, said) in [
        ("MySQL", "", "`table-names`"),
        ("MySQL", "table-names = [a.b], table-pattern = c", "not both"),
        ("MySQL", "table-pattern = \"(\"", "`table-pattern`"),
        ("MySQL", &*format!("{names}, startup.mode = specific"), "`startup.specific-offset.file`"),
        ("MySQL", &format!("{names}, startup.timestamp = 5"), "startup.mode = timestamp"),
        ("MySQL", &format!("{names}, stop.specific-offset.pos = 5"), "stop.mode = specific"),
        ("MySQL", &format!("{names}, server-id = 9-5"), "`server-id`"),
        ("MySQL", &format!("{names}, schema-changes.enabled = true"), "`schema-changes.enabled`"),
        ("MySQL", &format!("{names}, format = compatible_debezium_json"), "`format`"),
        ("MySQL", &format!("{names}, min_rows = 5"), "`min_rows`"),
        (
            "Postgres",
            &format!("{names}, decoding.plugin.name = decoderbufs"),
            "`decoding.plugin.name`",
        ),
        ("Postgres", &format!("{names}, slot.name = \"My Slot\""), "`slot.name`"),
        ("Postgres", &format!("{names}, startup.mode = timestamp"), "`startup.mode`"),
        ("Postgres", &format!("{names}, stop.mode = latest"), "`stop.mode`"),
    ] {
        let scheme = if plugin == "MySQL" { "mysql" } else { "postgresql" };
        let source = format!(
            "{plugin}-CDC {{ url = \"jdbc:{scheme}://127.0.0.1/a\", user = ada, {options} }}"
        );
        Scratch::new().run(&job(STREAMING, &source, "Console {}"), &["--check"]).ended(2, &[said]);
    }
    let source = format!(
        "MySQL-CDC {{ base-url = \"jdbc:mysql://127.0.0.1?password={PASSWORD}\", user = ada, {names}, server-id = 5400-5408
           connection.pool.size = 20, incremental.parallelism = 1, chunk-key.even-distribution.factor.upper-bound = 100.0
           sample-sharding.threshold = 1000, inverse-sampling.rate = 1000, connect.timeout.ms = 5000, exactly_once = true }}"
    );
    let check =
        |env| Scratch::new().run(&job(env, &source, "Console {}"), &["--check", "--strict"]);
    check(STREAMING).ended(0, &["may read the changes to a.b"]).hides(PASSWORD);
    check("").ended(2, &["job.mode = STREAMING"]);
}

#[test]
fn the_wrong_plugin_a_pattern_without_a_match_and_a_stray_config_are_named() {
    for setup in setups() {
        let run = |source: &str| setup.scratch.run(&job(STREAMING, source, &setup.names("")), &[]);
        let (own, other) =
            setup.either(("Postgres-CDC", "MySQL-CDC"), ("MySQL-CDC", "Postgres-CDC"));
        run(&setup.source("").replace(own, other)).ended(1, &[&format!("use {own}")]);
        run(&setup.block("table-pattern = t")).ended(1, &["must match whole names"]);
        run(&setup.source("table-names-config = [{ table = u }]"))
            .ended(1, &["`table-names-config` has `u`"]);
    }
}

#[test]
fn a_dry_run_shows_rows_and_leaves_nothing_on_the_server() {
    for setup in setups() {
        setup.scratch.run(&setup.job("", ""), &["--dry-run"]).succeeded().prints(&["t:1"]);
        assert!(setup.cached().is_empty());
        assert!(
            !setup.is_postgres() || setup.database.sql("SELECT * FROM pg_publication").is_empty()
        );
    }
}
