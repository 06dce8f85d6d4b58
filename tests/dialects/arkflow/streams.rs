//! How streams run, end, fail and continue.

use super::*;

#[test]
fn a_failed_batch_goes_to_the_error_output_as_it_entered_the_processor() {
    let server = Server::start();
    let input = memory(&[r#"{"n":1}"#, "{\"n\":2}\n{\"n\":0}", "{ broken", r#"{"n":5}"#]);
    let job = job(&input, &[PARSE, &sql("SELECT 10 / n AS q FROM flow")], STDOUT);
    let outcome = run(&with_error_output(job.clone(), &push_to(&server, "bad")));
    assert_eq!(printed(outcome.ended(0, &["division by zero"])), [r#"{"q":10}"#, r#"{"q":2}"#]);
    let mut bad = server.list("bad");
    bad.sort();
    assert_eq!(bad, ["{ broken", r#"{"n":0}"#, r#"{"n":2}"#]);
}

#[test]
fn without_an_error_output_the_job_fails_and_earlier_batches_stay() {
    let outcome = run(&job(&memory(&[r#"{"n":1}"#, "oops", r#"{"n":2}"#]), &[PARSE], STDOUT));
    outcome.ended(1, &["`oops` is not valid JSON", "messages[1]"]).hides("error_limit");
    assert_eq!(outcome.stdout, "{\"n\":1}\n");
}

#[test]
fn batch_merges_batches_of_the_same_columns() {
    let input = memory(&[r#"{"n":1}"#, r#"{"n":2.5}"#, r#"{"n":3}"#]);
    let merging = batch(2, 3_600_000);
    let widened = run(&job(&input, &[&merging, PARSE], STDOUT));
    assert_eq!(printed(&widened), [r#"{"n":1.0}"#, r#"{"n":2.5}"#, r#"{"n":3}"#]);
    run(&job(&input, &[PARSE, &merging], STDOUT)).ended(1, &["cannot merge", "n = double"]);
}

#[test]
fn a_stream_outlives_another_and_a_signal_writes_what_is_held() {
    let (server, scratch) = (Server::start(), Scratch::new());
    let endless = |context| format!("{{type: generate, context: {context}, interval: 5ms}}");
    let streams = [
        stream(&memory(&["once"]), &[], &push_to(&server, "once")),
        stream(&endless("tick"), &[], &push_to(&server, "ticks")),
        stream(&endless("held"), &[&batch(1_000_000, 3_600_000)], STDOUT),
    ];
    let mut running =
        scratch.spawn(&mut command(&scratch, &format!("streams:\n{}", streams.concat())));
    running.until("one has ended", |_| server.list("once").len() == 1);
    let ticks = server.list("ticks").len();
    running.until("another goes on", |_| server.list("ticks").len() > ticks + 50);
    assert_eq!(running.stdout(), "");
    assert!(printed(&running.stop("TERM")).contains(&"held"));
}

#[test]
fn a_failing_stream_ends_an_endless_one() {
    let endless = stream("{type: generate, context: x, interval: 1h}", &[], "{type: drop}");
    run(&(job(&memory(&["oops"]), &[PARSE], STDOUT) + &endless)).ended(1, &["oops"]);
}

#[test]
fn a_stopped_job_continues_from_its_state_folder() {
    let (server, scratch) = (Server::start(), Scratch::new());
    scratch.write("data", (0..20_000).map(|n| format!("{{\"n\":{n}}}\n")).collect::<String>());
    let generate = "{type: generate, context: x, interval: 10ms, count: 200}";
    // However late the signal comes, this input has a message left. A continued job sends it at once.
    let hourly = "{type: generate, context: x, interval: 1h, count: 2}";
    let job = job(generate, &[&batch(3, 3_600_000)], &push_to(&server, "ticks"))
        + &stream(hourly, &[], &push_to(&server, "hours"))
        + &stream(&file("json", "data"), &[], &push_to(&server, "rows"));
    let start = || scratch.spawn(command(&scratch, &job).args(["--state-dir", "state"]));
    let mut running = start();
    running.until("it writes", |_| server.length("ticks") > 0 && server.length("hours") > 0);
    running.stop("INT").ended(0, &["To continue from checkpoint"]);
    for _ in 0..2 {
        start().wait().succeeded();
        assert_eq!((server.length("ticks"), server.length("hours")), (200, 2));
    }
    assert!((0..20_000).map(|n| format!("{{\"n\":{n}}}")).eq(server.list("rows")));
}

#[test]
fn rows_held_at_a_stored_checkpoint_survive_a_kill() {
    let (server, scratch) = (Server::start(), Scratch::new());
    server.call::<()>("RPUSH in a b");
    let input = redis(&single(&server), "type: list, list: [in]", "");
    let job = job(&input, &[&batch(3, 3_600_000)], STDOUT);
    let start = || scratch.spawn(command(&scratch, &job).args(["--state-dir", "state"]));
    let mut running = start();
    running.until("a checkpoint has acknowledged them", |_| server.call::<usize>("DBSIZE") == 0);
    assert_eq!(running.kill(), "");
    server.call::<()>("RPUSH in c");
    let mut running = start();
    running.until("the third completes the batch", |job| !job.stdout().is_empty());
    assert_eq!(printed(&running.stop("INT")), ["a", "b", "c"]);
}
