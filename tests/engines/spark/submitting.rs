//! What is handed to Spark, and what is refused before that. `bin/spark-submit` is a script here.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::support::Outcome;
use crate::support::jobs::{counting, job};

fn printing(env: &str) -> String {
    job(env, &counting(1), "Console {}")
}

/// A folder whose Spark claims this version, and only records its arguments and keeps the jar.
fn pretend(version: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write(&format!("spark/jars/spark-core_2.12-{version}.jar"), "");
    let script = "#!/bin/sh\necho \"$@\" >arguments\nfor jar; do :; done\ncp \"$jar\" kept.jar\n";
    let program = scratch.write("spark/bin/spark-submit", script);
    fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
    scratch
}

fn run(scratch: &Scratch, job: &str, arguments: &str) -> Outcome {
    scratch.write("job.conf", job);
    let mut command = scratch.command(&["run", "-c", "job.conf", "--engine=spark"]);
    command.args(arguments.split_whitespace());
    scratch.execute(command.env("SPARK_HOME", "spark").env("TMPDIR", scratch.path("")))
}

fn printed(job: &str, arguments: &str) -> (String, Outcome) {
    let outcome = run(&pretend("3.5.1"), job, &format!("--print-command {arguments}"));
    let (command, jar) = outcome.succeeded().stdout.trim_end().rsplit_once(' ').unwrap();
    assert!(jar.ends_with("rtunnel-job.jar"), "{jar}");
    (command.into(), outcome)
}

#[test]
fn the_command_is_put_together_in_order_without_secrets() {
    let env = "parallelism = 2, flink.a = 1, spark.executor.memory = 2g, spark { speculation = true }
        spark.hadoop.fs.s3a.secret.key = hunter2, spark.ssl.keyPassword = hunter2, spark.authenticate = true
        spark.executor.extraJavaOptions = \"-Ddb=postgres://u:hunter2@h/d\"";
    let (command, outcome) =
        printed(&printing(env), "--queue q -m yarn -e CLUSTER --conf a=b -n nightly");
    let expected = "spark/bin/spark-submit --class rtunnel.spark.Main --name nightly --master yarn \
        --deploy-mode cluster --conf spark.authenticate=true --conf spark.executor.memory=2g \
        --conf spark.speculation=true --queue q --conf a=b --conf spark.speculation=false \
        --conf spark.yarn.maxAppAttempts=1";
    assert_eq!(command, expected);
    outcome.ended(0, &["spark.speculation = true is overridden"]).hides("hunter2");
}

#[test]
fn the_name_and_the_master_come_from_env_unless_they_are_given() {
    for (env, expected) in [
        ("", "--name SeaTunnel --master 'local[*]' --deploy-mode client"),
        ("spark.app.name = a, spark.master = \"k8s://h\"", "--name a --master k8s://h"),
        ("spark.app.name = a, job.name = b", "--name b"),
    ] {
        let (command, _) = printed(&printing(env), "");
        assert!(command.contains(expected) && !command.contains("yarn"), "{command}");
    }
}

#[test]
fn only_a_cluster_driver_gets_the_secrets_in_its_jar() {
    let scratch = pretend("4.0.0");
    let text =
        job("", &counting(1), "Redis { host = h, auth = hunter2, key = k, data_type = list }");
    let has_secret =
        || memchr::memmem::find(&fs::read(scratch.path("kept.jar")).unwrap(), b"hunter2").is_some();
    run(&scratch, &text, "-m k8s://h -e cluster --report report").ended(0, &["was submitted"]);
    assert!(has_secret() && scratch.read("report").contains("\"submitted\""));
    run(&scratch, &text, "-m yarn").ended(1, &["ended without running the job"]);
    assert!(!has_secret() && !scratch.read("arguments").contains("hunter2"));
}

#[test]
fn what_cannot_work_is_refused_with_its_remedy() {
    let scratch = pretend("3.3.0");
    for (arguments, said) in [
        ("-m remote", "--master must be local, local[N]"),
        ("-m spark://h:1 -e cluster", "use --deploy-mode client"),
        ("-e run", "client or cluster"),
        ("--state-dir s", "--state-dir is for the built-in engine"),
        ("--rerun", "--rerun"),
        ("--metrics 127.0.0.1:1", "--metrics is for"),
        ("--class=a", "--class cannot"),
        ("--supervise", "--supervise cannot"),
        ("--remote sc://h", "--remote cannot"),
        ("--kill 1", "--kill cannot"),
        ("--status 1", "--status cannot"),
        ("--queue q other.conf", "`other.conf` follows no option"),
        ("--strict --conf spark.speculation=true", "spark.speculation"),
    ] {
        run(&scratch, &printing(""), arguments).ended(2, &[said]);
    }
    run(&scratch, &printing("spark.master = mesos"), "").ended(2, &["`spark.master` must be"]);
    let stream =
        "Redis { host = h, keys = s, data_type = stream, format = json, consume.group = g }";
    let polled = "Http { url = \"http://127.0.0.1:9/\", poll_interval_millis = 1000 }";
    for (env, source, arguments) in [
        ("job.mode = STREAMING", stream, ""),
        ("job.mode = STREAMING", polled, "--check"),
        ("job.mode = STREAMING", polled, "--print-command"),
    ] {
        let said = ["it never ends, and Spark runs only jobs that end", "--engine flink"];
        run(&scratch, &job(env, source, "Console {}"), arguments).ended(2, &said);
    }
    assert!(!scratch.path("arguments").exists());
    for version in ["2.4.8", "3.2.4", "5.0.0"] {
        run(&pretend(version), &printing(""), "")
            .ended(2, &[&version[..3], "SPARK_HOME", "3.3 to 4.x"]);
    }
    run(&Scratch::new(), &printing(""), "")
        .ended(2, &["bin/spark-submit is missing", "SPARK_HOME"]);
}

#[test]
fn a_check_needs_no_spark_and_says_what_is_ignored() {
    let text = printing("checkpoint.interval = 10, job.retry.times = 3");
    run(&Scratch::new(), &text, "--check --strict")
        .ended(0, &["`checkpoint.interval`, `job.retry.times`"]);
}
