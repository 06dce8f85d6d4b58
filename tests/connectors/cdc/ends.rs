//! Where a job begins and ends, and what it shows meanwhile.

use super::*;
use crate::support::free_port;

#[test]
fn latest_takes_no_snapshot() {
    for setup in setups() {
        let mut running = setup.scratch.start(&setup.job("startup.mode = latest", ""), STATE);
        setup.until_following(
            &mut running,
            "DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (3, 'c')",
        );
        setup.until_cached(&mut running, &["t:3|c"]);
    }
}

#[test]
fn earliest_reads_what_a_slot_holds() {
    let setup = Setup::new(Engine::Postgres);
    let name = &setup.database.name;
    setup.database.sql(&format!(
        "CREATE PUBLICATION rtunnel_{name} FOR ALL TABLES; SELECT pg_create_logical_replication_slot('{name}', 'pgoutput');
         CREATE TABLE other (id int); INSERT INTO other VALUES (1); INSERT INTO t VALUES (3, 'c')"
    ));
    setup.until_cached(
        &mut setup.scratch.start(&setup.job("startup.mode = earliest", ""), STATE),
        &["t:3|c"],
    );
}

#[test]
fn a_batch_job_ends_at_the_logs_end() {
    for engine in mysql_engines() {
        let setup = Setup::new(engine);
        setup.redis.script("SET t:1 old; SET t:9 gone");
        let text =
            job("", &setup.source("stop.mode = latest"), &setup.names("delete_missing = true"));
        setup.scratch.run(&text, &["--strict"]).ended(0, &["2 rows read"]);
        assert_eq!(setup.cached(), ["t:1|a", "t:2|b"]);
        setup
            .scratch
            .run(&setup.job("startup.mode = earliest", ""), &[])
            .ended(1, &["binlog_row_metadata = 'FULL';"]);
    }
}

#[test]
fn a_part_of_the_binary_log_is_read_between_two_places() {
    for engine in mysql_engines() {
        let database = Database::logged_alone(engine, "--binlog-row-metadata=FULL");
        database.sql("CREATE TABLE t (old int); DROP TABLE t");
        let setup = Setup::on(database);
        let offset = |end: &str| {
            let last = setup.database.sql("SHOW BINARY LOGS").pop().unwrap();
            let [file, position, ..] = last.split('|').collect::<Vec<_>>()[..] else {
                panic!("{last}")
            };
            format!(
                "{end}.mode = specific, {end}.specific-offset.file = {file}, {end}.specific-offset.pos = {position}"
            )
        };
        let start = offset("startup");
        setup
            .database
            .sql("INSERT INTO t VALUES (3, 'c'); FLUSH BINARY LOGS; INSERT INTO t VALUES (4, 'd')");
        let stop = offset("stop");
        // MariaDB logs whole seconds.
        let time = setup
            .database
            .sql("DO SLEEP(1); SELECT UNIX_TIMESTAMP() * 1000; INSERT INTO t VALUES (5, 'e')")
            .concat();
        let keys = |options: &str| {
            setup.redis.script("FLUSHALL");
            setup
                .scratch
                .run(&job("", &setup.source(options), &setup.names("")), &["--strict"])
                .succeeded();
            setup.redis.keys("*").join(" ")
        };
        assert_eq!(keys(&format!("{start}, {stop}")), "t:3 t:4");
        assert_eq!(keys(&format!("startup.mode = earliest, {stop}")), "t:1 t:2 t:3 t:4");
        assert_eq!(
            keys(&format!(
                "startup.mode = timestamp, startup.timestamp = {time}, stop.mode = latest"
            )),
            "t:5"
        );

        setup.database.sql("FLUSH BINARY LOGS");
        setup.purge_old_logs();
        let too_early = setup.job("startup.mode = timestamp, startup.timestamp = 1000", "");
        setup.scratch.run(&too_early, &[]).ended(1, &["after `startup.timestamp`"]);
        setup.scratch.run(&setup.job(&start, ""), &[]).ended(1, &["purged"]);
    }
}

#[test]
fn the_lag_and_the_retained_log_are_in_the_metrics() {
    for setup in setups() {
        let address = format!("127.0.0.1:{}", free_port());
        let gauge = |name: &str| {
            let request =
                ureq::get(format!("http://{address}/metrics")).config().proxy(None).build();
            let page = request
                .call()
                .and_then(|mut response| response.body_mut().read_to_string())
                .unwrap_or_default();
            let line =
                page.lines().find(|line| line.starts_with(&format!("rtunnel_change_log_{name}{{")));
            line.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
        };
        let text = job(
            &format!("{STREAMING}, read_limit.rows_per_second = 100"),
            &setup.source(""),
            &setup.names(""),
        );
        let mut running = setup.scratch.start(&text, &[STATE, &["--metrics", &address]].concat());
        running.until("it shows no lag", |_| gauge("lag_ms") == Some(0));
        setup.catch_up(&mut running);
        setup.database.sql(&format!(
            "INSERT INTO t SELECT seq + 2, 'x' FROM {}",
            setup.database.sequence(20_000)
        ));
        running.until("it shows a lag", |_| {
            gauge("lag_ms") > Some(1000) && gauge("retained_bytes") > Some(100_000)
        });
        if setup.is_postgres() {
            running.until("it shows its progress", |running| {
                running.stderr().contains("of log retained")
            });
        }
    }
}
