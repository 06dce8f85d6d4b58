//! Whatever happens to the job, Redis ends equal to the table.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::*;
use crate::support::redis::Dump;

const TABLE_ROWS: usize = 4000;
const KILLS: usize = 20;

/// The same numbers in each run.
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }
}

/// Row 1 is only ever updated. New ids lie on both sides of the old ones, so that rows move into and
/// out of what the snapshot has read.
fn transaction(dice: &mut Dice, fresh: &mut i64) -> String {
    let mut statements = vec!["BEGIN".to_owned()];
    for _ in 0..=dice.below(6) {
        let (id, text) = (2 + dice.below(TABLE_ROWS), dice.below(1000));
        *fresh += 1;
        let new = if dice.below(2) == 0 { *fresh } else { -*fresh };
        statements.push(match dice.below(7) {
            0 => format!("INSERT INTO t VALUES ({new}, 'new {text}', NULL)"),
            1 => format!("DELETE FROM t WHERE id = {id}"),
            2 => format!("UPDATE t SET id = {new} WHERE id = {id}"),
            3 => format!("UPDATE t SET note = NULL WHERE id = {id}"),
            4 => format!("UPDATE t SET name = 'many {text}', note = 'some' WHERE id BETWEEN {id} AND {id} + 20"),
            _ => format!("UPDATE t SET name = 'one {new}' WHERE id = 1"),
        });
    }
    statements.push(if dice.below(5) == 0 { "ROLLBACK;" } else { "COMMIT;" }.into());
    statements.join(";")
}

fn expected(setup: &Setup) -> Dump {
    let mut keys = Dump::new();
    for row in setup.database.sql("SELECT id, name, note FROM t") {
        let [id, name, note] = row.split('|').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let fields = [("id", id), ("name", name), ("note", note)]
            .into_iter()
            .filter(|field| field.1 != "NULL");
        keys.insert(
            format!("h:{id}"),
            fields.map(|(field, value)| format!("{field}={value}")).collect(),
        );
        keys.insert(format!("t:{id}"), vec![name.into()]);
    }
    keys
}

/// Sets the flag however the test ends, so that its threads do.
struct Ending<'a>(&'a AtomicBool);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

fn survive_kills(database: Database) {
    let setup = Setup::empty(database);
    setup.create("t", "id int PRIMARY KEY, name varchar(40), note varchar(40)");
    setup.database.sql(&format!(
        "INSERT INTO t SELECT seq, 'first', 'note' FROM {}",
        setup.database.sequence(TABLE_ROWS)
    ));
    let sinks = setup.names("plugin_input = rows")
        + "\n"
        + &setup.sink("plugin_input = rows, key = \"h:${id}\", data_type = hash");
    let text = |limit: &str| {
        job(
            &format!("{STREAMING}\n{limit}"),
            &setup.source("plugin_output = rows, snapshot.split.size = 300"),
            &sinks,
        )
    };
    let is_over = AtomicBool::new(false);
    let mut running = std::thread::scope(|scope| {
        let _ending = Ending(&is_over);
        scope.spawn(|| {
            let (mut dice, mut fresh) = (Dice(7), 10_000);
            while !is_over.load(Ordering::SeqCst) {
                setup
                    .database
                    .sql(&(0..8).map(|_| transaction(&mut dice, &mut fresh)).collect::<String>());
                std::thread::sleep(Duration::from_millis(40));
            }
        });
        scope.spawn(|| {
            let (mut connection, mut was_there) = (setup.redis.connect(0).unwrap(), false);
            while !is_over.load(Ordering::SeqCst) {
                let found: usize =
                    redis::cmd("EXISTS").arg(&["t:1", "h:1"]).query(&mut connection).unwrap();
                assert!(found == 2 || !was_there, "a row that is only updated was absent");
                was_there = found == 2;
                std::thread::sleep(Duration::from_micros(200));
            }
            assert!(was_there);
        });
        let (mut dice, mut in_snapshot) = (Dice(11), 0);
        let writes = || setup.redis.calls("hset");
        for kill in 0..KILLS {
            let before = writes();
            let limit = match kill {
                // So slow that even a late kill falls early in the snapshot.
                0..2 => "read_limit.rows_per_second = 200",
                _ if kill < KILLS / 2 => "read_limit.rows_per_second = 2000",
                _ => "",
            };
            let (mut running, more) =
                (setup.scratch.start(&text(limit), STATE), 100 + dice.below(600));
            running.until("it has written", |_| writes() > before + more);
            running.kill();
            in_snapshot += usize::from(setup.redis.call::<usize>("DBSIZE") < TABLE_ROWS);
        }
        assert!(
            (2..KILLS - 2).contains(&in_snapshot),
            "{in_snapshot} kills were early in the snapshot"
        );
        setup.scratch.start(&text(""), STATE)
    });
    setup.database.sql("INSERT INTO t VALUES (0, 'last', NULL)");
    running.until("the last change has come", |_| setup.redis.call::<usize>("EXISTS t:0 h:0") == 2);
    running.stop("TERM").succeeded();
    assert!(setup.redis.dump(0) == expected(&setup));
}

#[test]
fn postgres_survives_kills() {
    survive_kills(Database::logged(Engine::Postgres));
}

#[test]
fn mariadb_survives_kills() {
    survive_kills(Database::logged(Engine::MariaDb));
}

#[cfg(feature = "other-servers")]
#[test]
fn mysql_survives_kills() {
    survive_kills(Database::logged(Engine::MySql));
}

#[test]
fn a_job_that_stops_inside_a_transaction_appends_each_change_once() {
    for setup in setups() {
        let sink = setup.sink("key = ids, data_type = list, value_field = id, push_side = right");
        let text = |limit: &str| {
            job(&format!("{STREAMING}\n{limit}"), &setup.source("startup.mode = latest"), &sink)
        };
        let limited = text("read_limit.rows_per_second = 3000");
        let mut running = setup.scratch.start(&limited, STATE);
        setup.until_following(
            &mut running,
            "DELETE FROM t WHERE id = 0; INSERT INTO t VALUES (0, 'probe')",
        );
        setup.database.sql(&format!(
            "INSERT INTO t SELECT seq + 2, 'x' FROM {}",
            setup.database.sequence(8000)
        ));
        running.until("it is in the transaction", |_| setup.redis.length("ids") > 1500);
        running.kill();
        assert!(setup.redis.length("ids") < 8000);
        let mut running = setup.scratch.start(&text(""), STATE);
        running
            .until("it has the last row", |_| setup.redis.call::<usize>("LINDEX ids -1") == 8002);
        running.stop("TERM").succeeded();
        assert!(
            setup
                .redis
                .call::<Vec<usize>>("LRANGE ids 0 -1")
                .into_iter()
                .eq([0].into_iter().chain(3..=8002))
        );
    }
}

#[test]
fn a_lost_connection_is_made_again_where_it_was() {
    for engine in engines() {
        let setup = Setup::new(engine);
        let mut running = setup.follow("");
        let name = &setup.database.name;
        if setup.is_postgres() {
            setup.database.sql(&format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}' AND application_name = 'rtunnel'"));
        } else {
            let query = format!(
                "SELECT CONCAT('KILL ', id, ';') FROM information_schema.processlist WHERE db = '{name}' AND user = 'loader' ORDER BY command = 'Binlog Dump' OR command = 'Binlog Dump GTID'"
            );
            setup.database.sql(&setup.database.sql(&query).concat());
        }
        setup.database.sql("DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (3, 'c')");
        setup.catch_up(&mut running);
        running.stop("TERM").ended(0, &["connecting again"]).hides(PASSWORD);
    }
}

#[test]
fn a_table_without_a_key_is_read_again_from_its_start() {
    for engine in engines() {
        let setup = Setup::empty(Database::logged(engine));
        setup.create("t", "id int, name varchar(40)");
        setup
            .database
            .sql(&format!("INSERT INTO t SELECT seq, 'x' FROM {}", setup.database.sequence(3000)));
        let source = setup.source("");
        let transform = "transform { Sql { query = \"select id + 0 as id, name from t\" } }";
        let text = |limit: &str| {
            job(&format!("{STREAMING}\n{limit}"), &source, &setup.names("")) + "\n" + transform
        };
        let mut running = setup.scratch.start(&text("read_limit.rows_per_second = 2000"), STATE);
        running.until("it has written", |_| setup.redis.call::<usize>("DBSIZE") > 1200);
        running.kill();
        setup.database.sql("DELETE FROM t WHERE id < 2000 AND id > 1");
        setup.catch_up(&mut setup.scratch.start(&text(""), STATE));
    }
}
