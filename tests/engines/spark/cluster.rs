//! A real standalone Spark on loopback, with two workers.

use std::fs::File;

use super::*;
use crate::engines::flink::take_turn;
use crate::support::jobs::{assert_each_once, counting_from, job, sorted, to_list};
use crate::support::redis::Server;
use crate::support::{Process, Running, free_port, wait_until};

const ROWS: usize = 40_000;
const PASSWORD: &str = "an-unguessable-word";

struct Spark {
    _daemons: Vec<Process>,
    /// The configuration, the logs, the event logs and the workers' folders.
    shared: Scratch,
    master: String,
}

impl Spark {
    fn start() -> Self {
        let (shared, port) = (Scratch::new(), free_port());
        ["tmp", "events"].iter().for_each(|name| fs::create_dir(shared.path(name)).unwrap());
        let defaults = format!(
            "spark.master.rest.enabled false\nspark.driver.host 127.0.0.1\nspark.executor.memory 600m\n\
             spark.scheduler.minRegisteredResourcesRatio 1\nspark.cores.max 2\n\
             spark.executor.extraJavaOptions {QUICK_JVM} -Djava.io.tmpdir={}\n\
             spark.eventLog.enabled true\nspark.eventLog.compress false\nspark.eventLog.dir {}\n",
            shared.path("tmp").display(),
            shared.path("events").display()
        );
        shared.write("spark-defaults.conf", defaults);
        let master = format!("spark://127.0.0.1:{port}");
        let mut daemons = vec![launch(&shared, "master.Master", "master", port, &[])];
        for name in ["first", "second"] {
            let folder = shared.path(name);
            let own =
                ["--cores", "1", "--memory", "1g", "--work-dir", folder.to_str().unwrap(), &master];
            if daemons.len() == 1 {
                wait_until("the master is up", || shared.read("master.log").contains("ALIVE"));
            }
            daemons.push(launch(&shared, "worker.Worker", name, free_port(), &own));
        }
        wait_until("both workers have joined", || {
            shared.read("master.log").matches("Registering worker").count() == 2
        });
        Self { _daemons: daemons, shared, master }
    }

    fn submit(&self, scratch: &Scratch, sinks: &str) -> Running {
        let env = format!(
            "parallelism = 2, read_limit.rows_per_second = 4000, spark.own.auth = {PASSWORD}"
        );
        scratch
            .write("job.conf", job(&env, &counting_from(0, ROWS / 2, "plugin_output = a"), sinks));
        let mut command = on_spark(scratch, "job.conf", &self.master);
        scratch.spawn(command.arg("-v").env("SPARK_CONF_DIR", self.shared.path("")))
    }

    /// Kills the JVM around one of the tasks' children, and waits until that child is gone too.
    fn kill_an_executor(&self) {
        let (child, _) = children_in(&self.shared)[0];
        kill(parent_of(child).unwrap());
        wait_until("its child has ended", || {
            children_in(&self.shared).iter().all(|(id, _)| *id != child)
        });
    }
}

fn launch(shared: &Scratch, class: &str, name: &str, port: u16, arguments: &[&str]) -> Process {
    let log = File::create(shared.path(format!("{name}.log"))).unwrap();
    let mut command = Command::new(HOME.join("bin/spark-class"));
    command
        .arg(format!("org.apache.spark.deploy.{class}"))
        .args(["--host", "127.0.0.1", "--port", &port.to_string()])
        .args(["--webui-port", &free_port().to_string()])
        .args(arguments)
        .env("SPARK_HOME", &*HOME)
        .env("SPARK_CONF_DIR", shared.path(""))
        .env("SPARK_LOCAL_IP", "127.0.0.1")
        .env("SPARK_LOCAL_DIRS", shared.path("tmp"))
        .env("SPARK_DAEMON_JAVA_OPTS", QUICK_JVM)
        // Spark 3.3 logs to standard output.
        .stdout(log.try_clone().unwrap())
        .stderr(log);
    Process::spawn(&mut command)
}

#[test]
fn a_killed_executor_never_doubles_a_row_and_no_password_is_left_behind() {
    let (_turn, spark, scratch) = (take_turn(), Spark::start(), Scratch::new());
    let server = Server::after(&format!("ACL SETUSER mover on >{PASSWORD} ~* +@all"));
    let redis = format!("{}, plugin_input = a, user = mover, auth = {PASSWORD}", server.options());
    let sinks = format!(
        "Redis {{ {redis}, key = \"k:${{n}}\", value_field = n, data_type = string }}, {}, LocalFile {{ plugin_input = a, path = \"{}\" }}",
        to_list(&redis, "is_exactly_once = true"),
        scratch.path("out").display()
    );
    let mut running = spark.submit(&scratch, &sinks);
    running.until("both tasks are halfway", |_| server.call::<usize>("EXISTS k:5000 k:25000") == 2);
    assert_eq!(processes_with(PASSWORD), []);
    spark.kill_an_executor();
    running.wait().ended(0, &["Lost task", "40000 rows read, 120000 written"]).hides(PASSWORD);
    assert_each_once(&sorted(server.list("out")), ROWS);
    assert_eq!(server.call::<usize>("DBSIZE"), ROWS + 1);
    let files = scratch.files("out");
    assert_eq!(files.keys().find(|name| name.starts_with('.')), None);
    let lines = files.values().flat_map(|content| str::from_utf8(content).unwrap().lines());
    assert_each_once(&sorted(lines), ROWS);

    server.script("FLUSHALL");
    let mut running = spark.submit(&scratch, &to_list(&redis, ""));
    running.until("both tasks append", |_| {
        children_in(&spark.shared).len() == 2 && server.length("out") > 8000
    });
    spark.kill_an_executor();
    running.wait().ended(1, &["Spark has restarted it, and it appends", "is_exactly_once = true"]);
    assert!(sorted(server.list("out")).is_sorted_by(|a, b| a < b), "a row was appended twice");

    wait_until("no child is left", || children_in(&spark.shared).is_empty());
    let left = spark.shared.files(".");
    let holds =
        |content: &[u8], text: &str| memchr::memmem::find(content, text.as_bytes()).is_some();
    assert!(left.values().any(|content| holds(content, "spark.own.auth")), "there is no event log");
    assert!(left.values().any(|content| holds(content, "rowsWritten")));
    assert_eq!(left.iter().find(|(_, content)| holds(content, PASSWORD)).map(|file| file.0), None);
}
