//! The sink's own options, each written directly and exactly once.

use std::time::Duration;

use super::*;

/// The start of the year 2100.
const MOMENT: i64 = 4_102_444_800;

/// Both ways to write, as an option and the arguments that it needs.
const DELIVERIES: [(&str, &[&str]); 2] = [("", &[]), ("is_exactly_once = true", STATE)];

/// Writes rows like `INSERT a 1` with the columns `name` and `points`, under `env`.
fn write(
    server: &Server,
    env: &str,
    rows: &[&str],
    sinks: &[&str],
    (delivery, arguments): (&str, &[&str]),
) -> Outcome {
    let rows = rows.iter().map(|row| {
        let [kind, name, points] = &words(row)[..] else { panic!("{row}") };
        format!("{{ kind = {kind}, fields = [{name}, {points}] }}\n")
    });
    let sinks = sinks.iter().map(|sink| {
        format!("Redis {{ {}\n{sink}\n{delivery}\nplugin_input = rows }}\n", server.options())
    });
    let job = format!(
        "env {{ {env} }}
        source {{ FakeSource {{ plugin_output = rows
            schema {{ fields {{ name = string, points = string }} }}, rows = [{}] }} }}
        sink {{ {} }}",
        rows.collect::<String>(),
        sinks.collect::<String>()
    );
    Scratch::new().run(&job, arguments)
}

#[test]
fn every_type_takes_every_row_kind_and_expires() {
    let rows = [
        "INSERT a 3",
        "INSERT b 2",
        "INSERT a 3",
        "INSERT c 9",
        "UPDATE_BEFORE a 3",
        "UPDATE_AFTER d 1",
        "DELETE c 9",
    ];
    let sinks = [
        "key = left, data_type = list, value_field = name",
        "key = right, data_type = list, value_field = name, push_side = right",
        "key = set, data_type = set, value_field = name",
        "key = zset, data_type = zset, value_field = name, score_field = points",
        "key = hash, data_type = hash, hash_key_field = name, hash_value_field = points",
        "key = name, data_type = string, value_field = points",
    ];
    let expected = [
        ("left", "d b a"),
        ("right", "a b d"),
        ("set", "b d"),
        ("zset", "b d"),
        ("hash", "b=2 d=1"),
        ("b", "2"),
        ("d", "1"),
    ];
    let expected = Dump::from(expected.map(|(key, content)| (key.into(), words(content))));
    let server = Server::start();
    let now = server.call::<(i64, i64)>("TIME").0;
    for delivery in DELIVERIES {
        for (expiry, moments) in [
            (format!("expire_at = {MOMENT}"), MOMENT..=MOMENT),
            ("expire = 100000".into(), now + 100_000..=now + 110_000),
        ] {
            server.call::<()>("FLUSHALL");
            server.call::<()>("RPUSH right stale");
            let sinks = sinks.map(|sink| format!("{sink}, {expiry}, replace_keys = true"));
            write(&server, "", &rows, &sinks.each_ref().map(String::as_str), delivery).succeeded();
            assert_eq!(server.dump(0), expected);
            assert_eq!(server.call::<Vec<String>>("ZRANGE zset 0 -1 WITHSCORES"), words("d 1 b 2"));
            for key in expected.keys() {
                let moment = server.call(&format!("EXPIRETIME {key}"));
                assert!(moments.contains(&moment), "{key} expires at {moment} with {expiry}");
            }
        }
    }
}

#[test]
fn a_bad_score_is_a_bad_row() {
    let rows = [
        "INSERT a \"-Infinity\"",
        "INSERT b many",
        "INSERT c null",
        "INSERT d \"0.5\"",
        "INSERT e NaN",
        "INSERT f \"9007199254740993\"",
        "DELETE g null",
    ];
    let sink = ["key = out, data_type = zset, value_field = name, score_field = points"];
    for delivery in DELIVERIES {
        let server = Server::start();
        write(&server, "", &rows, &sink, delivery)
            .ended(1, &["column `points`", "many", "is not a number"]);
        write(&server, "error_limit.records = 4", &rows, &sink, delivery)
            .ended(0, &["more digits than a double keeps"]);
        let scores: Vec<(String, f64)> = server.call("ZRANGE out 0 -1 WITHSCORES");
        let expected = [("a", f64::NEG_INFINITY), ("d", 0.5)];
        assert_eq!(scores, expected.map(|(name, score)| (name.to_owned(), score)));
    }
}

#[test]
fn rows_are_published_in_order_and_removals_only_if_tolerated() {
    let server = Server::start();
    let mut connection = server.connect(0).unwrap();
    let mut subscriber = connection.as_pubsub();
    subscriber.psubscribe("news:*").unwrap();
    subscriber.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let rows = ["INSERT a 1", "DELETE a 1", "UPDATE_AFTER a 2", "INSERT b 3"];
    let sink = [
        "key = \"news:${name}\", support_custom_key = true, data_type = channel, value_field = points",
    ];
    for delivery in DELIVERIES {
        write(&server, "error_limit.records = 1", &rows, &sink, delivery)
            .ended(0, &["FilterRowKind"]);
        for expected in [("news:a", 1), ("news:a", 2), ("news:b", 3)] {
            let message = subscriber.get_message().unwrap();
            assert_eq!((message.get_channel_name(), message.get_payload().unwrap()), expected);
        }
    }
    assert_eq!((server.calls("publish"), server.dump(0).len()), (6, 0));
    write(&server, "tolerate = [row_kinds]", &rows, &sink, DELIVERIES[0])
        .ended(0, &["tolerated: row_kinds 1"]);
    assert_eq!(server.calls("publish"), 10);
}

#[test]
fn without_a_score_field_an_old_member_keeps_its_score() {
    for delivery in DELIVERIES {
        let server = Server::after("ZADD out 55 a");
        let sink = ["key = out, data_type = zset, value_field = name"];
        write(&server, "", &["INSERT a 0", "INSERT b 0"], &sink, delivery).succeeded();
        assert_eq!(server.call::<Vec<String>>("ZRANGE out 0 -1 WITHSCORES"), words("b 1 a 55"));
    }
}

#[test]
fn a_null_takes_its_hash_field_away() {
    let sinks = [
        "key = \"row:${name}\", data_type = hash, expire = 9000",
        "key = all, data_type = hash, hash_key_field = name, hash_value_field = points",
    ];
    for delivery in DELIVERIES {
        let server = Server::start();
        server.load(["HSET row:a points 1", "HSET all a 1 z 9"].map(words));
        let rows = ["INSERT a null", "INSERT b null", "UPDATE_AFTER b \"\""];
        write(&server, "", &rows, &sinks, delivery).succeeded();
        let expected = [("all", "b= z=9"), ("row:a", "name=a"), ("row:b", "name=b points=")];
        assert_eq!(
            server.dump(0),
            expected.map(|(key, fields)| (key.into(), words(fields))).into()
        );
        assert!(server.call::<i64>("TTL row:a") > 0);
    }
}

#[test]
fn a_row_that_two_commands_fail_on_is_one_bad_row() {
    let server = Server::after("SET a taken");
    let rows = ["INSERT a null", "INSERT b null"];
    write(
        &server,
        "error_limit.records = 1",
        &rows,
        &["key = name, data_type = hash"],
        DELIVERIES[0],
    )
    .ended(0, &["written 1, filtered 0, rejected 1"]);
}

#[test]
fn a_constant_key_takes_one_row_and_its_updates() {
    let sink = ["key = latest, data_type = string, value_field = points"];
    for delivery in DELIVERIES {
        let server = Server::start();
        let rows = ["INSERT a 1", "UPDATE_AFTER a 2", "DELETE a 2", "INSERT b 3"];
        write(&server, "", &rows, &sink, delivery).succeeded();
        assert_eq!(server.dump(0)["latest"], ["3"]);
        write(&server, "error_limit.records = 9", &["INSERT a 1", "INSERT b 2"], &sink, delivery)
            .ended(1, &["the constant `latest`"]);
    }
}

#[test]
fn two_writers_may_not_fill_one_constant_key_either() {
    let server = Server::start();
    let sink = block(&[&server.options(), "key = latest, data_type = hash"]);
    jobs::run("parallelism = 2", &jobs::counting(1), &sink)
        .ended(1, &["2 rows read", "the constant `latest`"]);
}

#[test]
fn a_past_moment_rejects_the_job() {
    let server = Server::start();
    let sink = ["key = out, data_type = list, expire_at = 1000"];
    server.call::<()>("RPUSH out old");
    write(&server, "", &["INSERT a 1"], &sink, DELIVERIES[0]).ended(2, &["in the past"]);
    assert_eq!(server.dump(0)["out"], ["old"]);
}

/// The writes that the server runs while `work` does, each like `set a 1`.
fn watch_writes(server: &Server, work: impl FnOnce()) -> Vec<String> {
    let mut monitor = server.connect(0).unwrap();
    redis::cmd("MONITOR").exec(&mut monitor).unwrap();
    work();
    server.call::<String>("ECHO over");
    let lines = std::iter::repeat_with(|| {
        redis::from_redis_value::<String>(monitor.recv_response().unwrap()).unwrap()
    });
    let commands =
        lines.map(|line| line.split_once("] ").unwrap().1.replace('"', "").to_lowercase());
    let is_write = |command: &String| {
        "mset set del hset hdel sadd srem zadd zrem rpush lrem"
            .split(' ')
            .any(|name| command.starts_with(&format!("{name} ")))
    };
    let writes = commands.take_while(|command| command != "echo over").filter(is_write);
    writes
        .filter(|command| !command.contains("rtunnel:"))
        .map(|command| command.replace("mset", "set"))
        .collect()
}

#[test]
fn an_update_never_leaves_its_row_absent() {
    let rows = ["UPDATE_BEFORE a 1", "UPDATE_AFTER a 2", "DELETE a 2", "INSERT b 2", "DELETE c 3"];
    let server = Server::start();
    for (sink, expected) in [
        ("key = name, data_type = string, value_field = points", "set a 2, set b 2, del a, del c"),
        (
            "key = h, data_type = hash, hash_key_field = name, hash_value_field = points",
            "hset h a 2, hset h b 2, hdel h a, hdel h c",
        ),
        (
            "key = s, data_type = set, value_field = points",
            "sadd s 2, srem s 1, sadd s 2, srem s 3",
        ),
        (
            "key = z, data_type = zset, value_field = name, score_field = points",
            "zadd z 2.0 a, zadd z 2.0 b, zrem z a, zrem z c",
        ),
        (
            "key = l, data_type = list, value_field = name, push_side = right",
            "lrem l -1 a, rpush l a, lrem l -1 a, rpush l b, lrem l -1 c",
        ),
    ] {
        // Neither a rate limit nor the size of a pipeline may part the two rows.
        for (env, size, delivery) in [
            ("", "", DELIVERIES[0]),
            ("read_limit.rows_per_second = 15", "batch_size = 1", DELIVERIES[0]),
            ("", "", DELIVERIES[1]),
        ] {
            let writes = watch_writes(&server, || {
                write(&server, env, &rows, &[&format!("{sink}\n{size}")], delivery)
                    .ended(0, &["5 written"]);
            });
            assert_eq!(writes.join(", "), expected, "{env} {delivery:?}");
        }
    }
}

#[test]
fn an_update_whose_write_is_rejected_still_removes() {
    let server = Server::after("ZADD z 1 a");
    let sink = ["key = z, data_type = zset, value_field = name, score_field = points"];
    write(
        &server,
        "error_limit.records = 1",
        &["UPDATE_BEFORE a 1", "UPDATE_AFTER a many"],
        &sink,
        DELIVERIES[0],
    )
    .succeeded();
    assert!(server.keys("*").is_empty());
}

#[test]
fn an_update_to_a_row_without_an_expiry_takes_the_old_one_away() {
    let (server, rows) =
        (Server::start(), ["INSERT a 999", "UPDATE_BEFORE a 999", "UPDATE_AFTER a null"]);
    write(&server, "", &rows, &["key = name, data_type = hash, ttl_field = points"], DELIVERIES[0])
        .succeeded();
    assert_eq!(server.call::<i64>("TTL a"), -1);
}
