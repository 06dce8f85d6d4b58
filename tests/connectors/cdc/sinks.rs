//! What the stages behind a CDC source must do, and may not.

use super::*;

#[test]
fn an_update_is_a_pair_and_a_changed_key_is_a_delete_and_an_insert() {
    for setup in setups() {
        setup.create("u", "id int PRIMARY KEY, name varchar(40)");
        setup.database.sql("INSERT INTO u VALUES (6, 'v')");
        setup.create("unfollowed", "id int PRIMARY KEY, name varchar(40)");
        let source = setup.block(&format!(
            "parallelism = 3, table-pattern = \".*\\\\.(?!unf)[^.]*\", database-names = [{}]",
            setup.database.name
        ));
        let mut running =
            setup.scratch.start(&job(STREAMING, &source, "Console {}"), &["--strict"]);
        running.until("it has the snapshot", |running| running.stdout().contains("6, v"));
        setup.database.sql(
            "BEGIN; UPDATE t SET name = 'c' WHERE id = 1; INSERT INTO unfollowed VALUES (8, 'hidden'); INSERT INTO u VALUES (7, 'u');
             UPDATE t SET id = 3 WHERE id = 2; COMMIT; BEGIN; DELETE FROM u; ROLLBACK; DELETE FROM t WHERE id = 1",
        );
        running
            .until("it has the changes", |running| running.stdout().matches("DELETE").count() == 2);
        let outcome = running.stop("TERM");
        let rows =
            outcome.succeeded().stdout.lines().filter_map(|line| line.split("#kind=").nth(1));
        let expected = [
            "INSERT : 1, a",
            "INSERT : 2, b",
            "INSERT : 6, v",
            "UPDATE_BEFORE : 1, a",
            "UPDATE_AFTER : 1, c",
            "INSERT : 7, u",
            "DELETE : 2, b",
            "INSERT : 3, b",
            "DELETE : 1, c",
        ];
        assert_eq!(rows.collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_row_that_leaves_a_filter_leaves_the_cache() {
    for setup in setups() {
        let text = setup.job("", "")
            + "\ntransform { Sql { query = \"select * from t where name <> 'hidden'\" } }";
        let mut running = setup.scratch.start(&text, &[]);
        setup.catch_up(&mut running);
        setup.database.sql("UPDATE t SET name = 'hidden' WHERE id = 2");
        setup.until_cached(&mut running, &["t:1|a+"]);
        assert_eq!(setup.redis.calls("del"), 1);
    }
}

#[test]
fn a_target_that_two_rows_could_share_is_rejected() {
    for engine in engines() {
        let setup = Setup::empty(Database::logged(engine));
        setup.create("t", "id int PRIMARY KEY, name varchar(40), email varchar(40) UNIQUE");
        let run = |source: &str, query: &str, sink: &str| {
            let transform =
                format!("\ntransform {{ Sql {{ query = \"select {query} from t\" }} }}");
            setup.scratch.run(
                &(job(STREAMING, &setup.source(source), &setup.sink(sink)) + &transform),
                &["--dry-run"],
            )
        };
        let by_name = "key = \"n:${name}\", data_type = string";
        for (query, sink) in [
            ("*", by_name),
            ("name", by_name),
            ("*", "key = names, data_type = set, value_field = name"),
            ("*", "key = names, data_type = hash, hash_key_field = name"),
        ] {
            run("", query, sink).ended(2, &["cover no unique key", "put id into `key`"]);
        }
        for (query, sink) in [
            ("email as name", by_name),
            ("id, id as name", by_name),
            ("concat('x', id) as name", by_name),
            ("*", "key = \"n:${name}\", data_type = zset, value_field = id"),
            ("*", "key = names, data_type = list, value_field = name, allow_duplicates = true"),
        ] {
            run("", query, sink).succeeded();
        }
        run(
            &format!(
                "table-names-config = [{{ table = \"{}\", primaryKeys = [name] }}]",
                setup.name("t")
            ),
            "*",
            by_name,
        )
        .succeeded();
    }
    let setup = Setup::empty(Database::logged(Engine::Postgres));
    setup.create("t", "id int PRIMARY KEY DEFERRABLE, name text");
    setup.resume("").ended(2, &["t_pkey, a deferrable key"]);
}

#[test]
fn a_sink_that_appends_or_is_dealt_rows_is_rejected() {
    let setup = Setup::new(Engine::MariaDb);
    let run = |source: &str, sink: &str| {
        setup.scratch.run(&job(STREAMING, &setup.source(source), sink), &["--dry-run"])
    };
    let list = |options: &str| setup.sink(&format!("key = all, data_type = list\n{options}"));
    let file =
        |options: &str| format!("LocalFile {{ path = out, file_format_type = json\n{options} }}");
    run("", &list("")).ended(2, &["allow_duplicates = true"]);
    run("", &file("")).ended(2, &["allow_duplicates = true"]);
    run("exactly_once = true", &list("allow_duplicates = true")).ended(2, &["`exactly_once`"]);
    let dealt = file("allow_duplicates = true")
        + "}\ntransform { Sql { parallelism = 2, query = \"select * from t\" }";
    run("", &dealt).ended(2, &["`parallelism`", "out of order"]);
    run("startup.mode = latest", &list("")).succeeded();
    run("exactly_once = true", &setup.names("")).succeeded();
}

#[test]
fn a_table_in_another_database_follows_too() {
    for setup in setups() {
        let target = Database::postgres();
        let sink =
            format!("Jdbc {{ {}, generate_sink_sql = true, table = copy }}", target.options(""));
        target.sql("CREATE TABLE copy (id int PRIMARY KEY, name text)");
        let mut running = setup.scratch.start(&job(STREAMING, &setup.source(""), &sink), &[]);
        running.until("it has the snapshot", |_| target.sql("SELECT * FROM copy").len() == 2);
        setup
            .database
            .sql("UPDATE t SET id = 3 WHERE id = 1; UPDATE t SET name = 'c' WHERE id = 2");
        running.until("it has the changes", |_| {
            target.sql("SELECT * FROM copy ORDER BY id") == ["2|c", "3|a"]
        });
    }
}

#[test]
fn old_keys_go_once_the_snapshot_is_done_and_not_before() {
    for (setup, arguments) in setups().zip([STATE, &[], STATE]) {
        setup.database.sql(&format!(
            "INSERT INTO t SELECT seq + 2, 'x' FROM {}",
            setup.database.sequence(3000)
        ));
        setup.redis.script("SET t:9001 gone; SET t:3002 old; SET t:3001 old");
        let text = |limit: &str| {
            job(
                &format!("{STREAMING}\n{limit}"),
                &setup.source(""),
                &setup.names("delete_missing = true"),
            )
        };
        let mut running = setup.scratch.start(&text("read_limit.rows_per_second = 300"), arguments);
        running.until("it has written", |_| setup.redis.call("EXISTS t:1"));
        running.stop("TERM").succeeded();
        assert_eq!(setup.redis.call::<usize>("EXISTS t:9001 t:3002"), 2);

        let mut running = setup.scratch.start(&text(""), arguments);
        setup.catch_up(&mut running);
        running.stop("TERM").ended(0, &["keys deleted 1"]);
        if !arguments.is_empty() {
            setup.database.sql("INSERT INTO t VALUES (9001, 'back')");
            setup.catch_up(&mut setup.scratch.start(&text(""), arguments));
        }
    }
}

#[test]
fn too_many_old_keys_stop_the_job_until_that_is_allowed() {
    let setup = Setup::new(Engine::Postgres);
    setup.redis.script("SET t:7 x; SET t:8 x");
    setup.scratch.run(&setup.job("", "delete_missing = true"), STATE).ended(1, &["`max_delete`"]);
    assert_eq!(setup.redis.call::<usize>("EXISTS t:7 t:8"), 2);
    setup.catch_up(
        &mut setup.scratch.start(&setup.job("", "delete_missing = true, max_delete = 100"), STATE),
    );
    setup
        .scratch
        .run(&setup.job("startup.mode = latest", "delete_missing = true"), &[])
        .ended(2, &["startup.mode = initial"]);
}
