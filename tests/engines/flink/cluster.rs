//! A standalone cluster with two TaskManagers. It takes long to start, so one test has it all.

use super::cluster_support::{Flink, workers_in};
use super::*;
use crate::connectors::cdc;
use crate::engines::recovery::{assert_each_once, job, length, list, to_list};
use crate::support::databases::{Database, Engine};
use crate::support::redis::Server;
use crate::support::{Running, guest, wait_until};

const PASSWORD: &str = "kept-from-flink";

/// Enough that their listing is stored beside the checkpoints, not in them.
const ROWS: usize = 150_000;

const AT_LEAST_ONCE: &str = "is_exactly_once = false";

struct Trial {
    flink: Flink,
    scratch: Scratch,
    server: Server,
}

#[test]
fn a_cluster_loses_and_doubles_nothing() {
    let (_turn, server) = (take_turn(), Server::with(&format!("requirepass {PASSWORD}")));
    server.load((0..ROWS).map(|n| vec!["SET".into(), format!("in:{n}"), format!("{{\"n\":{n}}}")]));
    let mut trial = Trial { flink: Flink::start(), scratch: Scratch::new(), server };
    trial.an_installed_plugin_runs_and_its_fault_is_shown();
    trial.jdbc_certificate_files_reach_the_workers();
    trial.a_savepoint_restores_with_another_parallelism();
    trial.a_plain_append_goes_on_in_order_and_only_from_where_it_stopped();
    trial.a_drained_batch_job_has_not_finished();
    trial.a_cache_follows_its_table_through_a_savepoint();
    trial.a_killed_task_manager_costs_no_row();
    trial.a_restarted_sink_refuses_to_double_rows();
    assert!(!trial.flink.logs().contains(PASSWORD));
}

fn id_of(running: &mut Running) -> String {
    running.until("it is submitted", |running| running.stderr().contains("JobID "));
    running.stderr().split("JobID ").nth(1).unwrap()[..32].into()
}

impl Trial {
    /// Copies `in:*` to the list `out`, at so many rows a second for each reader.
    fn copying(&self, parallelism: usize, rate: usize, options: &str) -> String {
        let server = format!("{}, auth = {PASSWORD}", self.server.options());
        let source = format!(
            "Redis {{ {server}, keys = \"in:*\", data_type = string, schema {{ fields {{ n = int }} }} }}"
        );
        let env = format!(
            "parallelism = {parallelism}, read_limit.rows_per_second = {rate}, checkpoint.interval = 300"
        );
        job(&env, &source, &to_list(&server, options))
    }

    fn start_appending(&self, text: &str) -> (Running, String) {
        self.server.call::<()>("DEL out");
        let mut running = self.flink.submit(&self.scratch, text, &[]);
        running.until("it has appended", |_| length(&self.server) > 2000);
        let id = id_of(&mut running);
        (running, id)
    }

    /// The TaskManagers run in folders of their own, where the path leads nowhere.
    fn jdbc_certificate_files_reach_the_workers(&self) {
        let database = Database::postgres();
        database.sql("CREATE TABLE t AS SELECT 7 AS id; CREATE TABLE copy (id int)");
        self.scratch.write("ca.pem", std::fs::read(database.authority()).unwrap());
        let in_url = database.options("?sslmode=verify-full&sslrootcert=ca.pem");
        let source = format!("Jdbc {{ {in_url}, table_path = t }}");
        let sink = format!(
            "Jdbc {{ {}, table = copy, properties {{ sslrootcert = ca.pem }} }}",
            database.options("")
        );
        self.flink.submit(&self.scratch, &job("", &source, &sink), &[]).wait().succeeded();
        assert_eq!(database.sql("SELECT * FROM copy"), ["7"]);
    }

    #[track_caller]
    fn assert_copied(&self) {
        assert_each_once(&list(&self.server), ROWS);
        assert_eq!(self.server.call::<usize>("DBSIZE"), ROWS + 1, "markers are left");
    }

    /// Kills one that is at work, and takes its disk away.
    fn kill_a_task_manager(&mut self) {
        let busy =
            self.flink.task_managers.iter().position(|(_, folder)| !workers_in(folder).is_empty());
        let (mut process, folder) = self.flink.task_managers.remove(busy.unwrap());
        assert!(!workers_in(&folder).concat().contains(PASSWORD));
        process.kill();
        wait_until("its workers have ended", || workers_in(&folder).is_empty());
    }

    fn an_installed_plugin_runs_and_its_fault_is_shown(&self) {
        let module = guest::build(&repository("plugins"), "test-misbehaving");
        self.scratch.rtunnel(&["install-plugin", module.to_str().unwrap()]).succeeded();
        let sink = format!(
            "Redis {{ {}, auth = {PASSWORD}, key = out, data_type = list }}",
            self.server.options()
        );
        self.flink
            .submit(&self.scratch, &job("", "Bad { act = nothing }", &sink), &[])
            .wait()
            .ended(0, &["1 written"]);
        assert_eq!(length(&self.server), 1);

        let failing = job("checkpoint.interval = 300", "Bad { act = panic }", &sink);
        let mut running = self.flink.submit(&self.scratch, &failing, &[]);
        let id = id_of(&mut running);
        running.wait().ended(1, &["error: source Bad", "panicked"]).hides("\tat ");
        assert!(self.flink.get(&format!("/jobs/{id}/exceptions")).to_string().contains("panicked"));
        let idle =
            || self.flink.task_managers.iter().all(|(_, folder)| workers_in(folder).is_empty());
        wait_until("no worker outlives its task", idle);
    }

    fn a_savepoint_restores_with_another_parallelism(&self) {
        let (running, id) = self.start_appending(&self.copying(2, 1000, "is_exactly_once = true"));
        let vertex = self.flink.get(&format!("/jobs/{id}"))["vertices"][0]["id"]
            .as_str()
            .unwrap()
            .to_owned();
        let metrics =
            format!("/jobs/{id}/vertices/{vertex}/subtasks/metrics?get=Source__source_Redis.rows");
        wait_until("both readers have rows", || {
            self.flink.get(&metrics)[0]["min"].as_f64() > Some(0.0)
        });
        for page in ["", "/config", "/plan", "/accumulators"] {
            assert!(!self.flink.get(&format!("/jobs/{id}{page}")).to_string().contains(PASSWORD));
        }
        let printed = self.flink.call(&[
            "stop",
            "-p",
            self.flink.shared.path("savepoints").to_str().unwrap(),
            &id,
        ]);
        running.wait().ended(130, &["before its end"]);
        let savepoint = printed.split("Path: ").nth(1).unwrap().trim();
        let other = self.copying(2, 1000, "is_exactly_once = true").replace("key = out", "key = b");
        self.flink
            .submit(&self.scratch, &other, &["-s", savepoint])
            .wait()
            .ended(1, &["a different job", "`key`"]);
        let faster = self.copying(3, 1_000_000, "is_exactly_once = true");
        self.flink
            .submit(&self.scratch, &faster, &["-s", savepoint])
            .wait()
            .ended(0, &["150000 written"]);
        self.assert_copied();
    }

    /// The rate limit holds rows back in the savepoint, and the restore adds readers.
    fn a_plain_append_goes_on_in_order_and_only_from_where_it_stopped(&self) {
        self.scratch.write("in.txt", (0..20_000).map(|n| format!("{n}\n")).collect::<String>());
        let source = format!(
            "LocalFile {{ path = {:?}, file_format_type = text, schema {{ fields {{ n = int }} }} }}",
            self.scratch.path("in.txt")
        );
        let server = format!("{}, auth = {PASSWORD}", self.server.options());
        let sink = to_list(&server, &format!("push_side = right, {AT_LEAST_ONCE}"));
        let text = |env: &str| job(&format!("checkpoint.interval = 300, {env}"), &source, &sink);
        let (running, id) = self.start_appending(&text("read_limit.rows_per_second = 500"));
        let folder = self.flink.shared.path("savepoints");
        let folder = folder.to_str().unwrap();
        let passing = self.flink.call(&["savepoint", &id, folder]);
        let stopping = self.flink.call(&["stop", "-p", folder, &id]);
        running.wait().ended(130, &["before its end"]);
        let restore = |printed: &str| {
            let savepoint = printed.split("Path: ").nth(1).unwrap().lines().next().unwrap();
            self.flink.submit(&self.scratch, &text("parallelism = 3"), &["-s", savepoint]).wait()
        };
        restore(&passing).ended(1, &["ran on", "allow_duplicates"]);
        restore(&stopping).succeeded();
        assert!(self.server.call::<Vec<usize>>("LRANGE out 0 -1").into_iter().eq(0..20_000));
    }

    fn a_drained_batch_job_has_not_finished(&self) {
        let (running, id) = self.start_appending(&self.copying(2, 1000, ""));
        let folder = self.flink.shared.path("savepoints");
        self.flink.call(&["stop", "--drain", "-p", folder.to_str().unwrap(), &id]);
        running.wait().ended(130, &["before its end"]);
    }

    fn a_cache_follows_its_table_through_a_savepoint(&self) {
        for engine in [Engine::Postgres, Engine::MariaDb] {
            let setup = cdc::Setup::new(engine);
            setup.redis.script("SET t:1 old; SET t:9 gone");
            let text =
                setup.job("", "delete_missing = true").replace("env {", "env { parallelism = 2,");
            let mut running = self.flink.submit(&self.scratch, &text, &[]);
            setup.catch_up(&mut running);
            let (id, folder) = (id_of(&mut running), self.flink.shared.path("savepoints"));
            let printed = self.flink.call(&["stop", "-p", folder.to_str().unwrap(), &id]);
            running.wait().succeeded();
            setup.database.sql("DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (3, 'c')");
            let savepoint = printed.split("Path: ").nth(1).unwrap().trim();
            let mut running = self.flink.submit(&self.scratch, &text, &["-s", savepoint]);
            setup.catch_up(&mut running);
            setup.database.sql("TRUNCATE t");
            running.wait().ended(1, &["emptied by TRUNCATE"]);
        }
    }

    fn a_killed_task_manager_costs_no_row(&mut self) {
        let (running, id) = self.start_appending(&self.copying(2, 8000, ""));
        self.kill_a_task_manager();
        running.wait().ended(0, &["150000 written"]);
        assert!(
            self.flink.get(&format!("/jobs/{id}/checkpoints"))["counts"]["restored"].as_u64()
                > Some(0)
        );
        self.assert_copied();
    }

    fn a_restarted_sink_refuses_to_double_rows(&mut self) {
        let (running, _) = self.start_appending(&self.copying(1, 2000, AT_LEAST_ONCE));
        self.flink.add_task_manager();
        self.kill_a_task_manager();
        running.wait().ended(1, &["allow_duplicates"]);
        let mut rows = list(&self.server);
        rows.dedup();
        assert_eq!(rows.len(), length(&self.server));
    }
}
