//! The `redis` input, which must lose no element that it has popped.

use super::*;

/// Longer than any test.
const NEVER_MS: u32 = 3_600_000;

fn pop_from(server: &Server, keys: &str) -> String {
    redis(&single(server), &format!("type: list, list: [{keys}]"), "")
}

fn fill(server: &Server, count: usize) -> Vec<String> {
    let elements: Vec<String> = (0..count).map(|n| format!("{{\"n\":{n}}}")).collect();
    server.load(elements.iter().map(|element| vec!["RPUSH", "in", element]));
    elements
}

fn length(server: &Server, key: &str) -> usize {
    server.call(&format!("LLEN {key}"))
}

/// `out` has a start of the elements and `in` an end, with no gap between them.
#[track_caller]
fn assert_none_lost(server: &Server, elements: &[String]) {
    let (written, left) = (list(server, "out"), list(server, "in"));
    assert!(elements.starts_with(&written) && elements.ends_with(&left));
    assert!(written.len() + left.len() >= elements.len(), "{} and {}", written.len(), left.len());
}

#[test]
fn a_quiet_list_is_passed_on_at_once_and_outlives_a_restart() {
    let (mut source, target, scratch) = (Server::start(), Server::start(), Scratch::new());
    source.call::<()>("RPUSH normal n1 n2");
    source.call::<()>("RPUSH urgent u1");
    let job = job(&pop_from(&source, "urgent, normal"), &[], &push_to(&target, "out"));
    let mut running = scratch.spawn(&mut command(&scratch, &job));
    running.until("the lists are read", |_| length(&target, "out") == 3);
    source.restart();
    source.call::<()>("RPUSH normal n3");
    running.until("it has reconnected", |_| length(&target, "out") == 4);
    running.signal("TERM");
    running.wait().succeeded();
    assert_eq!(list(&target, "out"), ["u1", "n1", "n2", "n3"]);
    assert!(source.dump(0).is_empty());
}

#[test]
fn a_signal_leaves_each_element_in_one_place() {
    let (server, scratch) = (Server::start(), Scratch::new());
    for processors in [&[][..], &[&*batch(7, NEVER_MS)]] {
        server.call::<()>("FLUSHALL");
        let elements = fill(&server, 20_000);
        let job = job(&pop_from(&server, "in"), processors, &push_to(&server, "out"));
        let mut running = scratch.spawn(&mut command(&scratch, &job));
        running.until("it writes", |_| length(&server, "out") > 0);
        running.signal("INT");
        running.wait().succeeded();
        assert!([list(&server, "out"), list(&server, "in")].concat() == elements);
    }
}

#[test]
fn a_failing_output_gives_the_elements_back() {
    let server = Server::start();
    let elements = fill(&server, 500);
    server.call::<()>("SET out text");
    for processors in [&[][..], &[&*batch(7, NEVER_MS)]] {
        let job = job(&pop_from(&server, "in"), processors, &push_to(&server, "out"));
        run(&job).ended(1, &["WRONGTYPE"]);
        assert_eq!(list(&server, "in"), elements);
    }
}

#[test]
fn a_failing_processor_or_codec_gives_the_elements_back() {
    let server = Server::start();
    let (plain, merging) = (pop_from(&server, "in"), batch(7, NEVER_MS));
    let decoding = redis(&single(&server), "type: list, list: [in]", ", codec: {type: json}");
    for (input, processors) in [
        (&plain, &[PARSE][..]),
        (&plain, &[PARSE, &merging]),
        (&plain, &[&merging, PARSE]),
        (&decoding, &[]),
    ] {
        server.call::<()>("FLUSHALL");
        let mut elements = fill(&server, 500);
        elements[300] = "broken".into();
        server.call::<()>("LSET in 300 broken");
        run(&job(input, processors, &push_to(&server, "out"))).ended(1, &["`broken` is not valid"]);
        assert_none_lost(&server, &elements);
    }
}

#[test]
fn rows_that_batch_holds_across_barriers_are_not_acknowledged() {
    let (server, scratch) = (Server::start(), Scratch::new());
    fill(&server, 2);
    let job = job(&pop_from(&server, "in"), &[PARSE, &batch(5, NEVER_MS)], STDOUT);
    let mut running = scratch.spawn(&mut command(&scratch, &job));
    running.until("they are popped", |_| length(&server, "in") == 0);
    // Long enough for several barriers.
    std::thread::sleep(std::time::Duration::from_millis(1500));
    server.call::<()>("RPUSH in broken");
    assert_eq!(running.wait().ended(1, &[]).stdout, "");
    assert_eq!(list(&server, "in"), [r#"{"n":0}"#, r#"{"n":1}"#, "broken"]);
}

#[test]
fn written_elements_are_acknowledged_and_stay_popped() {
    let (server, scratch) = (Server::start(), Scratch::new());
    fill(&server, 3);
    let job = job(&pop_from(&server, "in"), &[PARSE, &batch(100, 50)], STDOUT);
    let mut running = scratch.spawn(&mut command(&scratch, &job));
    running.until("the timeout has merged them", |job| job.stdout().lines().count() == 3);
    std::thread::sleep(std::time::Duration::from_millis(1500));
    server.call::<()>("RPUSH in broken");
    running.wait().ended(1, &[]);
    assert_eq!(list(&server, "in"), ["broken"]);
}

#[test]
fn subscriptions_are_made_again_when_cut() {
    let (server, scratch) = (Server::start(), Scratch::new());
    let streams = [("channels", "[a, b]"), ("patterns", "['p.*']")].map(|(kind, names)| {
        let subscribe = format!("type: subscribe, subscribe: {{type: {kind}, {kind}: {names}}}");
        stream(&redis(&single(&server), &subscribe, ""), &[], &push_to(&server, kind))
    });
    let job = format!("streams:\n{}", streams.concat());
    let mut running = scratch.spawn(&mut command(&scratch, &job));
    let publish = |message: &str| server.call::<usize>(&format!("PUBLISH {message}")) > 0;
    for (round, channel) in [(1, "a"), (2, "b")] {
        running.until("a channel is heard", |_| publish(&format!("{channel} c{round}")));
        running.until("a pattern is heard", |_| publish(&format!("p.{channel} p{round}")));
        assert!(!publish("other x"));
        let arrived = |key| length(&server, key) == round;
        running.until("both have arrived", |_| arrived("channels") && arrived("patterns"));
        server.call::<()>("CLIENT KILL TYPE pubsub");
    }
    running.signal("INT");
    running.wait().ended(0, &["are missed"]);
    assert_eq!(
        [list(&server, "channels"), list(&server, "patterns")],
        [["c1", "c2"], ["p1", "p2"]]
    );
}
