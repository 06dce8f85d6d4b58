//! The jobs in `examples/`.

use std::fs;

use serde_json::{Value, json};

use crate::support::databases::{self, Database, Engine, PASSWORD, USER};
use crate::support::redis::Server;
use crate::support::web::{Reply, Web};
use crate::support::{Outcome, Scratch, repository};

/// A job file with a Redis of its own, in a folder that has `examples` as a checkout does.
struct Example {
    file: String,
    redis: Server,
    scratch: Scratch,
}

#[test]
fn every_example_does_what_it_says() {
    for entry in fs::read_dir(repository("examples")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let check = match &name[..] {
            "arkflow.yaml" => arkflow,
            "csv-to-redis.conf" => csv_to_redis,
            "datax.json" => datax,
            "flink.conf" => flink,
            "http-to-redis.conf" => http_to_redis,
            "jdbc-to-redis.conf" => jdbc_to_redis,
            "mysql-cdc-to-redis.conf" | "postgres-cdc-to-redis.conf" => cdc_to_redis,
            "redis-to-file.conf" => redis_to_file,
            "redis-to-http.conf" => redis_to_http,
            "redis-to-jdbc.conf" => redis_to_jdbc,
            "spark.conf" => spark,
            "users.conf" => users,
            "plugins" | "products.csv" | "scores.csv" | "users.redis" => continue,
            _ => panic!("nothing runs examples/{name}"),
        };
        println!("{name}");
        let scratch = Scratch::new();
        std::os::unix::fs::symlink(repository("examples"), scratch.path("examples")).unwrap();
        check(&Example { file: format!("examples/{name}"), redis: Server::start(), scratch });
    }
}

impl Example {
    /// `port` is the Redis's.
    fn run(&self, arguments: &[&str]) -> Outcome {
        let port = format!("port={}", self.redis.port);
        self.scratch.rtunnel(&[&["run", &self.file, "-i", &port], arguments].concat())
    }

    fn load_users(&self) {
        let commands = self.scratch.read("examples/users.redis").replace('\'', "");
        self.redis.script(&commands.trim().replace('\n', ";"));
    }

    fn run_with_api(&self, web: &Web) {
        self.run(&["--strict", "-i", &format!("api={},token=sesame", web.url(""))]).succeeded();
        assert!(web.requests()[0].head.contains("authorization: Bearer sesame\r\n"));
    }
}

fn users(example: &Example) {
    example.load_users();
    example.run(&["--strict"]).succeeded();
    let expected = ["address=second@example.com", "id=2", "since=2024-03-17"];
    assert_eq!(example.redis.dump(0)["contact:2"], expected);
}

fn flink(example: &Example) {
    assert_eq!(example.run(&[]).succeeded().rows().len(), 16);
}

fn spark(example: &Example) {
    assert_eq!(example.run(&[]).succeeded().rows().len(), 32);
}

fn arkflow(example: &Example) {
    let mut command = example.scratch.command(&["run", &example.file]);
    example.scratch.execute(command.env("REDIS_URL", example.redis.url())).succeeded();
    let dump = example.redis.dump(0);
    assert!(dump.keys().eq(["reading:1", "reading:3", "unreadable"]), "{dump:?}");
    assert_eq!(dump["reading:3"], [r#"{"id":3,"sensor":"ATTIC","celsius":24.0}"#]);
    assert_eq!(dump["unreadable"], ["sensor offline"]);
}

fn datax(example: &Example) {
    example.run(&["--strict", "-p", "-Dfile=examples/scores.csv"]).succeeded();
    let chess: Vec<String> = example.redis.call("ZRANGE scores:chess 0 -1 WITHSCORES");
    assert_eq!(chess, ["Lee, M.", "1875", "Zoë", "2130.5"]);
    assert!((86_000..=86_400).contains(&example.redis.call::<i64>("TTL scores:go")));
}

fn csv_to_redis(example: &Example) {
    example.run(&["--strict"]).succeeded();
    assert_eq!(example.redis.call::<String>("HGET product:3 name"), "Desk lamp, \"tall\"");
}

fn redis_to_file(example: &Example) {
    let port = format!("port={}", example.redis.port);
    example.scratch.rtunnel(&["run", "examples/csv-to-redis.conf", "-i", &port]).succeeded();
    example.run(&["--strict"]).succeeded();
    let mut kitchen = fs::read_dir(example.scratch.path("export/category=kitchen")).unwrap();
    let content = fs::read_to_string(kitchen.next().unwrap().unwrap().path()).unwrap();
    let rows: Vec<Value> = content.lines().map(|line| line.parse().unwrap()).collect();
    let kettle = json!({"sku": 1, "name": "Kettle", "price": 24.9, "added": "2024-01-05"});
    assert!(rows.len() == 2 && rows.contains(&kettle), "{content}");
}

fn user(id: usize) -> Value {
    json!({"id": id, "name": format!("n{id}"), "email": "a@example.com", "joined": "2024/3/17"})
}

fn http_to_redis(example: &Example) {
    let pages = [0..50, 50..70].map(|ids| json!({"data": ids.map(user).collect::<Value>()}));
    let bodies = pages.iter().map(Value::to_string).chain(["{}".into()]);
    let web = Web::scripted(bodies.map(Reply::ok));
    example.run_with_api(&web);
    assert_eq!(web.targets(), [1, 2, 3].map(|page| format!("/users?page={page}&per_page=50")));
    let stored = example.redis.dump(0);
    assert_eq!(stored.len(), 70);
    assert_eq!(stored["user:69"], ["email=a@example.com", "id=69", "name=n69"]);
}

fn redis_to_http(example: &Example) {
    let web = Web::start("");
    example.redis.fill([1, 2], |id| format!("SET user:{id} {}", user(id)));
    example.run_with_api(&web);
    let mut posted = web.bodies();
    posted.sort();
    let row = |id| format!(r#"{{"id":{id},"name":"n{id}","joined":"2024-03-17"}}"#);
    assert_eq!(posted, [1, 2].map(row));
}

fn login(database: &Database) -> String {
    format!("-iurl={},user={USER},password={PASSWORD}", database.url())
}

fn redis_to_jdbc(example: &Example) {
    example.load_users();
    for database in databases::all() {
        for _ in 0..2 {
            example.run(&["--strict", &login(&database)]).succeeded();
        }
        assert_eq!(database.sql("SELECT count(*), max(joined) FROM users"), ["3|2024-11-02"]);
    }
}

fn cdc_to_redis(example: &Example) {
    let is_for_postgres = example.file.contains("postgres");
    for engine in
        databases::engines().filter(|&engine| is_for_postgres == (engine == Engine::Postgres))
    {
        let database = Database::logged(engine);
        let identity = if is_for_postgres { "ALTER TABLE users REPLICA IDENTITY FULL" } else { "" };
        database.sql(&format!("CREATE TABLE users (id int PRIMARY KEY, name text); INSERT INTO users VALUES (1, 'first'); {identity}"));
        let (port, state) =
            (format!("-iport={}", example.redis.port), format!("--state-dir={engine:?}"));
        let arguments = ["run", &example.file, "--strict", &state, &port, &login(&database)];
        let mut running = example.scratch.spawn(&mut example.scratch.command(&arguments));
        let is_named = |name: &str| {
            example.redis.call::<Option<String>>("HGET user:1 name").as_deref() == Some(name)
        };
        running.until("it has the row", |_| is_named("first"));
        database.sql("UPDATE users SET name = 'changed'");
        running.until("it has the change", |_| is_named("changed"));
        running.stop("TERM").succeeded();
    }
}

fn jdbc_to_redis(example: &Example) {
    for database in databases::all() {
        database.sql(
            "CREATE TABLE users (id int PRIMARY KEY, name text, email text, joined date);
             INSERT INTO users VALUES (2, 'second', 'second@example.com', '2024-03-17')",
        );
        example.run(&["--strict", &login(&database)]).succeeded();
        assert_eq!(
            example.redis.call::<String>("GETDEL user:2"),
            r#"{"id":2,"name":"second","email":"second@example.com","joined":"2024-03-17"}"#
        );
    }
}
