//! What is handed to Flink, and what is refused before that. `bin/flink` is a script here.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::support::Outcome;

const ROWS: &str = "source { FakeSource { schema { fields { n = int } } } }";

fn job(env: &str) -> String {
    format!("env {{ {env} }}\n{ROWS}\nsink {{ Console {{}} }}")
}

fn exactly_once(env: &str) -> String {
    let sink = "Redis { host = 127.0.0.1, key = out, data_type = list, is_exactly_once = true }";
    job(env).replace("Console {}", sink)
}

/// A folder whose `flink` claims this version, and only records its arguments.
fn pretend(version: &str) -> Scratch {
    let scratch = Scratch::new();
    ["flink/bin", "flink/lib"]
        .iter()
        .for_each(|folder| fs::create_dir_all(scratch.path(folder)).unwrap());
    scratch.write(&format!("flink/lib/flink-dist-{version}.jar"), "");
    let program = scratch.write("flink/bin/flink", "#!/bin/sh\necho \"$@\" >arguments\n");
    fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
    scratch
}

fn command(scratch: &Scratch, job: &str, arguments: &[&str]) -> Command {
    scratch.write("job.conf", job);
    let mut command = scratch.command(&["run", "-c", "job.conf", "--engine=flink"]);
    command.args(arguments).env("FLINK_HOME", "flink").env("TMPDIR", scratch.path(""));
    command
}

fn run(scratch: &Scratch, job: &str, arguments: &[&str]) -> Outcome {
    scratch.spawn(&mut command(scratch, job, arguments)).wait()
}

fn jar_of(outcome: &Outcome) -> &str {
    outcome.succeeded().stdout.split(' ').find(|word| word.ends_with("rtunnel-job.jar")).unwrap()
}

/// The options that the job's jar gives to Flink, and what was said on the way.
fn options(job: &str) -> (BTreeMap<String, String>, Outcome) {
    let scratch = pretend("1.20.5");
    let outcome = run(&scratch, job, &["--print-command"]);
    let (mut jar, mut outline) =
        (zip::ZipArchive::new(fs::File::open(jar_of(&outcome)).unwrap()).unwrap(), Vec::new());
    jar.by_name("rtunnel/outline").unwrap().read_to_end(&mut outline).unwrap();
    let (mut rest, mut texts) = (&outline[13..], Vec::new());
    while let Some(([_, length @ ..], after)) = rest.split_first_chunk::<5>() {
        let text;
        (text, rest) = after.split_at(u32::from_be_bytes(*length) as usize);
        texts.push(String::from_utf8(text.into()).unwrap());
    }
    let option = |pair: &[String]| Some((pair[0].strip_prefix("flink.")?.into(), pair[1].clone()));
    (texts.chunks(2).filter_map(option).collect(), outcome)
}

#[test]
fn the_command_is_put_together_in_order_without_secrets() {
    let text = job("").replace(
        "Console {}",
        "Redis { host = ${h}, auth = \"x${p}\", key = k, data_type = list }",
    );
    let arguments = "--print-command -e RUN-application -yqu q --master YARN-application -Dx=1 -i h=cache,p=hunter2";
    let arguments: Vec<&str> = arguments.split(' ').chain(["--name", "my job"]).collect();
    let outcome = run(&pretend("1.20.5"), &text, &arguments);
    let expected = "flink/bin/flink run-application --target yarn-application -Dyarn.ship-files=job.conf \
        '-Dyarn.application.name=my job' -yqu q -Dx=1 -c rtunnel.flink.Main JAR --config job.conf \
        --name 'my job' --deploy-mode run-application -i h=cache -i 'p=******'\n";
    assert_eq!(outcome.hides("hunter2").stdout.replace(jar_of(&outcome), "JAR"), expected);
}

#[test]
fn what_a_plugin_calls_secret_is_masked_too() {
    let sink = "Http { url = \"http://127.0.0.1:9/\", headers { Cookie = ${c} } }";
    let text = job("").replace("Console {}", sink);
    run(&pretend("1.20.5"), &text, &["--print-command", "-ic=hunter2"])
        .succeeded()
        .hides("hunter2");
}

#[test]
fn a_detached_job_is_not_reported_as_finished() {
    let scratch = pretend("1.20.5");
    run(&scratch, &job(""), &["-d", "--report", "report"]).succeeded();
    assert!(fs::read_to_string(scratch.path("report")).unwrap().contains("\"submitted\""));
}

#[test]
fn every_target_reaches_flink() {
    let scratch = pretend("1.20.5");
    for target in "local remote yarn-session yarn-per-job yarn-application kubernetes-session kubernetes-application".split(' ') {
        run(&scratch, &job(""), &["--target", target]).ended(0, &["was submitted"]);
        let arguments = fs::read_to_string(scratch.path("arguments")).unwrap();
        assert!(arguments.starts_with(&format!("run --target {target} ")), "{arguments}");
        assert_eq!(arguments.contains("-Dyarn.application.name=SeaTunnel "), target.starts_with("yarn"));
    }
    let second = pretend("2.3.0");
    let application = ["--print-command", "-e", "run-application", "-m", "kubernetes-application"];
    assert!(
        run(&second, &job(""), &application).stdout.starts_with("flink/bin/flink run --target")
    );
    run(&second, &job(""), &["-m", "yarn-per-job"]).ended(2, &["yarn-application"]);
}

#[test]
fn the_mode_and_the_interval_choose_the_runtime() {
    for (env, runtime, interval) in [
        (
            "job.mode = streaming, flink.execution.checkpointing.interval = 7",
            "STREAMING",
            Some("10000ms"),
        ),
        ("job.mode = streaming, checkpoint.interval = 250", "STREAMING", Some("250ms")),
        ("checkpoint.interval = 0, flink.execution.checkpointing.interval = 7", "BATCH", None),
        ("execution.checkpoint.interval = 9", "STREAMING", Some("9ms")),
        ("execution.checkpoint.interval = 9, checkpoint.interval = 5", "STREAMING", Some("5ms")),
    ] {
        let (options, _) = options(&job(env));
        assert_eq!(options["execution.runtime-mode"], runtime, "{env}");
        assert_eq!(
            options.get("execution.checkpointing.interval").map(String::as_str),
            interval,
            "{env}"
        );
    }
    assert_eq!(options(&exactly_once("")).0["execution.checkpointing.interval"], "1000ms");
}

#[test]
fn prefixed_and_deprecated_keys_become_flinks_options() {
    let env = "flink { pipeline.max-parallelism = 8 }, flink.table.exec.mini-batch.enabled = true
        execution.parallelism = 3, execution.checkpoint.mode = At-Least-Once, execution.buffer.timeout = 5
        execution.checkpoint.data-uri = \"file:///c\", execution.state.backend = rocksdb
        execution.checkpoint.cleanup-mode = false, execution.time-characteristic = sometimes
        execution.restart.strategy = fixed-delay, execution.restart.attempts = 2, execution.restart.delayBetweenAttempts = 10";
    let (options, outcome) = options(&job(env));
    let expected = [
        ("pipeline.max-parallelism", "8"),
        ("parallelism.default", "3"),
        ("execution.checkpointing.mode", "AT_LEAST_ONCE"),
        ("execution.buffer-timeout", "5ms"),
        ("state.checkpoints.dir", "file:///c"),
        ("state.backend.type", "rocksdb"),
        ("state.backend.incremental", "true"),
        ("execution.checkpointing.externalized-checkpoint-retention", "RETAIN_ON_CANCELLATION"),
        ("restart-strategy.type", "fixed-delay"),
        ("restart-strategy.fixed-delay.delay", "10ms"),
    ];
    expected.iter().for_each(|(key, value)| assert_eq!(options[*key], *value));
    assert!(!options.keys().any(|key| key.contains("table") || key.contains("characteristic")));
    let warnings = [
        "`execution.parallelism` is deprecated; write `parallelism`",
        "`sometimes`",
        "Table API",
        "output of the workers",
    ];
    outcome.ended(0, &warnings);
}

#[test]
fn what_cannot_work_is_refused_before_submitting() {
    let scratch = pretend("1.20.5");
    let refuses = |job: &str, arguments: &[&str], reason: &str| {
        _ = run(&scratch, job, arguments).ended(2, &[reason])
    };
    refuses(&job(""), &["--master", "mesos"], "yarn-session");
    refuses(&job(""), &["-e", "cluster"], "run-application");
    let following = r#"env { job.mode = STREAMING, checkpoint.interval = 1000 }
        source { RedisKeys { host = a, keys = "*", follow.start = initial, connections { target { host = b } } } }
        sink { Console {} }"#;
    refuses(following, &[], "built-in engine");
    refuses(&job(""), &["--master", "local", "-d"], "detached");
    refuses(&job(""), &["--state-dir", "state"], "-s SAVEPOINT");
    refuses(&job("").replace("= int", "= integer64"), &[], "integer64");
    refuses(
        &job("execution.restart.strategy = failure-rate"),
        &[],
        "execution.restart.failureInterval",
    );
    refuses(&exactly_once("execution.checkpoint.mode = at-least-once"), &[], "EXACTLY_ONCE");
    for (variable, remedy) in [
        ("FLINK_HOME", "set FLINK_HOME"),
        ("RTUNNEL_FLINK_JAR", "make flink"),
        ("PATH", "needs Java"),
    ] {
        let mut missing = command(&scratch, &job(""), &[]);
        scratch
            .spawn(missing.env(variable, "nothing").env_remove("JAVA_HOME"))
            .wait()
            .ended(2, &[remedy]);
    }
    run(&scratch, &job(""), &["--check"]).ended(0, &["is valid"]);
    assert!(!scratch.path("arguments").exists());
    run(&pretend("1.11.6"), &job(""), &[]).ended(2, &["1.11", "1.12"]);
    run(&pretend("1.14.6"), &exactly_once(""), &[]).ended(2, &["is_exactly_once", "1.15"]);
    scratch.run(&job(""), &["--master", "remote"]).ended(2, &["--engine flink"]);
}

#[test]
fn the_launchers_read_their_settings_and_call_rtunnel() {
    let scratch = pretend("1.20.5");
    ["bin", "config"].iter().for_each(|folder| fs::create_dir(scratch.path(folder)).unwrap());
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_rtunnel"), scratch.path("bin/rtunnel")).unwrap();
    scratch.write("config/seatunnel-env.sh", "FLINK_HOME=flink");
    scratch.write("job.conf", job(""));
    for family in [13, 15, 20] {
        let name = format!("bin/start-seatunnel-flink-{family}-connector-v2.sh");
        fs::copy(repository(&name), scratch.path(&name)).unwrap();
        let mut launcher = Command::new("bash");
        launcher.args([&name, "--config", "job.conf", "-n", &name]).current_dir(scratch.path(""));
        scratch.spawn(&mut launcher).wait().succeeded();
        assert!(
            fs::read_to_string(scratch.path("arguments"))
                .unwrap()
                .contains(&format!("--name {name}"))
        );
    }
}
