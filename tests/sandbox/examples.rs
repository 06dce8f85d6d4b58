//! The Rust plugins in `examples/plugins`, installed and run as their READMEs say.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use crate::support::certificates::Certificates;
use crate::support::redis::Server;
use crate::support::web::mutual_tls;
use crate::support::{Process, Scratch, free_port, guest, repository, tools, wait_until};

pub const TOLERANT: &str = "env { error_limit.records = 100 }";

fn installed(package: &str) -> Scratch {
    let (scratch, module) = (Scratch::new(), guest::build(&repository("plugins"), package));
    scratch.rtunnel(&["install-plugin", module.to_str().unwrap()]).succeeded();
    scratch
}

pub fn job_file(path: &str) -> String {
    std::fs::read_to_string(repository("examples/plugins").join(path)).unwrap()
}

/// Rows as HOCON lists, each an insert unless a kind comes in front.
pub fn source(columns: &str, rows: &[impl AsRef<str>]) -> String {
    let entry = |row: &str| match row.split_at(row.find('[').unwrap()) {
        ("", fields) => format!("{{ fields = {fields} }}\n"),
        (kind, fields) => format!("{{ kind = {kind}, fields = {fields} }}\n"),
    };
    let rows: String = rows.iter().map(|row| entry(row.as_ref())).collect();
    format!("source {{ FakeSource {{ schema {{ fields {{ {columns} }} }}, rows = [{rows}] }} }}\n")
}

#[test]
fn the_rust_example_parses_log_lines() {
    let outcome = installed("example-access-log").run(&job_file("rust/job.conf"), &[]);
    let [row] = outcome.succeeded().rows()[..] else { panic!("{outcome:?}") };
    assert!(row.ends_with(" 502 87, 192.0.2.7, POST, /pay, 502, 87"), "{row}");
}

struct Memcached {
    port: u16,
    _process: Process,
}

impl Memcached {
    fn start(arguments: &[&str]) -> Self {
        let (port, own) = (free_port(), tools().join("memcached/bin/memcached"));
        let mut command = Command::new(if own.exists() { own } else { "memcached".into() });
        // It refuses to run as root without `-u`, which other users' runs ignore.
        command.args(["-l", "127.0.0.1", "-p", &port.to_string(), "-u", "root"]).args(arguments);
        command.stderr(Stdio::null());
        let server = Self { port, _process: Process::spawn(&mut command) };
        wait_until("memcached listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        server
    }

    fn options(&self) -> String {
        format!(r#"address = "127.0.0.1:{0}", sandbox.tcp = ["127.0.0.1:{0}"]"#, self.port)
    }

    /// The first line of the reply.
    fn call(&self, request: &[u8]) -> String {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.write_all(&[request, b"\r\n"].concat()).unwrap();
        BufReader::new(stream).lines().next().unwrap().unwrap()
    }

    fn store(&self, options: &str) -> String {
        format!("sink {{ Memcached {{ {}, key = k, value = v, {options} }} }}", self.options())
    }

    fn look_up(&self, options: &str) -> String {
        let block = format!("MemcachedLookup {{ {}, key = k, {options} }}", self.options());
        format!("transform {{ {block} }}\nsink {{ Console {{}} }}")
    }
}

const PAIRS: &str = "k = string, v = string";

#[test]
fn memcached_runs_the_example_jobs() {
    let (scratch, server) = (installed("example-memcached"), Memcached::start(&[]));
    let port = format!("port={}", server.port);
    scratch.run(&job_file("memcached/store.conf"), &["-i", &port]).succeeded();
    let seconds: u32 = server.call(b"mg user:1 t").strip_prefix("HD t").unwrap().parse().unwrap();
    assert!((1..=3600).contains(&seconds));
    assert_eq!(
        scratch.run(&job_file("memcached/lookup.conf"), &["-i", &port]).succeeded().rows(),
        [r#"100, 2, {"id":2,"name":"linus"}"#, "101, 3, "]
    );
}

#[test]
fn memcached_applies_several_pipelines_in_order() {
    let (scratch, server) = (installed("example-memcached"), Memcached::start(&[]));
    let mut rows: Vec<String> = (0..600).map(|n| format!("[k{n}, v{n}]")).collect();
    let keys = source(PAIRS, &rows);
    let changes =
        ["DELETE [k0, null]", "DELETE [no, x]", "UPDATE_BEFORE [k1, v1]", "UPDATE_AFTER [k1, new]"];
    rows.extend(changes.map(String::from));
    scratch.run(&(source(PAIRS, &rows) + &server.store("")), &[]).succeeded();
    let mut expected: Vec<String> = (0..600).map(|n| format!("k{n}, v{n}, v{n}")).collect();
    (expected[0], expected[1]) = ("k0, v0, ".into(), "k1, v1, new".into());
    assert_eq!(scratch.run(&(keys + &server.look_up("")), &[]).succeeded().rows(), expected);
}

#[test]
fn memcached_rejects_what_it_cannot_hold() {
    let (scratch, server) = (installed("example-memcached"), Memcached::start(&[]));
    let long_key = format!("[{}, x]", "k".repeat(251));
    let large = format!("[large, {}]", "v".repeat(1 << 20));
    let rows = [
        r#"["a b", x]"#,
        r#"["a\r\nb", x]"#,
        "[null, x]",
        "[a, null]",
        &long_key,
        &large,
        "[good, x]",
    ];
    let job = source(PAIRS, &rows) + &server.store("");
    scratch.run(&job, &[]).ended(1, &["`a b` has a space"]);
    let reasons = [r"`a\r\nb`", "`k` is null", "`v` is null", "250 bytes", "item size"];
    scratch.run(&format!("{TOLERANT}\n{job}"), &[]).ended(0, &reasons);
    assert_eq!(
        [server.call(b"get a b large"), server.call(b"get good")],
        ["END", "VALUE good 0 1"]
    );

    assert_eq!(server.call(b"set binary 0 0 1\r\n\xff"), "STORED");
    let keys = source("k = string", &["[binary]", r#"["a b"]"#, "[good]"]);
    let outcome = scratch.run(&format!("{TOLERANT}\n{keys}{}", server.look_up("")), &[]);
    assert_eq!(outcome.ended(0, &["not UTF-8", "has a space"]).rows(), ["good, x"]);
}

#[test]
fn memcached_works_over_tls_with_a_client_certificate() {
    let (scratch, certificates) = (installed("example-memcached"), Certificates::new());
    let [ca, server_cert, server_key] =
        ["ca.pem", "server.pem", "server.key"].map(|name| certificates.path(name));
    let settings = format!(
        "ssl_chain_cert={server_cert},ssl_key={server_key},ssl_ca_cert={ca},ssl_verify_mode=2"
    );
    let server = Memcached::start(&["-Z", "-o", &settings]);
    let tls = format!("tls = true, {}", mutual_tls(&certificates));
    let rows = source(PAIRS, &["[a, 1]"]);
    scratch.run(&(rows.clone() + &server.store("tls = true")), &[]).ended(1, &["certificate"]);
    scratch.run(&(rows.clone() + &server.store(&tls)), &[]).succeeded();
    assert_eq!(scratch.run(&(rows + &server.look_up(&tls)), &[]).succeeded().rows(), ["a, 1, 1"]);
}

#[test]
fn the_msgpack_example_decodes_what_redis_holds() {
    let gzipped = |bytes: &[u8]| {
        let mut gzip =
            Command::new("gzip").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        gzip.stdin.take().unwrap().write_all(bytes).unwrap();
        gzip.wait_with_output().unwrap().stdout
    };
    let (scratch, server) = (installed("example-msgpack"), Server::start());
    let good = gzipped(b"\x82\xa4user\xa3ada\xa6visits\xcd\x01\x2c");
    let values = [
        good.clone(),
        good[..good.len() - 3].into(),
        gzipped(b"\x81\xa6visits\xa1x"),
        gzipped(b"\x90"),
    ];
    server.load(
        values.iter().enumerate().map(|(n, value)| {
            vec![b"SET".into(), format!("session:{n}").into_bytes(), value.clone()]
        }),
    );
    let job = format!("{TOLERANT}\n{}", job_file("msgpack/job.conf"));
    let outcome = scratch.run(&job, &["-i", &format!("port={}", server.port)]);
    let [row] = outcome
        .ended(0, &["not gzip", "`visits` does not fit", "not one MessagePack map"])
        .rows()[..]
    else {
        panic!("{outcome:?}")
    };
    assert!(row.starts_with("session:0, ") && row.ends_with(", ada, 300"), "{row}");
}
