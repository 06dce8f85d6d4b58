//! What is printed for people fits 80 columns, and a plugin's help shows how to use it.

use crate::support::redis::Server;
use crate::support::{Outcome, Scratch};

#[track_caller]
fn assert_fits(outcome: &Outcome) {
    for line in outcome.succeeded().stdout.lines().chain(outcome.stderr.lines()) {
        assert!(line.chars().count() <= 80, "{line}");
    }
}

#[test]
fn help_and_summaries_fit() {
    let (server, scratch) = (Server::start(), Scratch::new());
    let header: Vec<String> = (0..30).map(|n| format!("a_rather_long_name_{n}")).collect();
    scratch.write(
        "a.csv",
        format!("id,{}\n1{}\n", header.join(","), format!(",{}", "x".repeat(90)).repeat(30)),
    );
    let url = server.url();
    let import = format!("import a.csv {url} --key k:{{id}} --delete-missing");
    scratch.write(
        "job.conf",
        scratch.rtunnel(&format!("{import} --print-job").split(' ').collect::<Vec<_>>()).stdout,
    );
    let helps = ["", "run ", "import ", "export ", "copy ", "verify ", "init "]
        .map(|command| format!("{command}--help"));
    let others = [
        format!("{import} --dry-run"),
        import,
        format!("export {url} b.csv --dry-run"),
        format!("copy {url}/0 {url}/1 --delete-extra --dry-run"),
        format!("copy {url}/0 {url}/1 --delete-extra"),
        format!("verify {url}/0 {url}/1"),
        format!("init {url}"),
    ];
    let of_jobs = ["plugins", "run job.conf", "run job.conf --check", "run job.conf --dry-run"]
        .map(String::from);
    for command in helps.into_iter().chain(others).chain(of_jobs) {
        assert_fits(&scratch.rtunnel(&command.split(' ').collect::<Vec<_>>()));
    }
}

#[test]
fn each_plugin_has_an_example_that_is_valid() {
    let scratch = Scratch::new();
    let listed = scratch.rtunnel(&["plugins"]).stdout;
    let mut names: Vec<&str> =
        listed.lines().skip(1).filter_map(|line| line.split(' ').next()).collect();
    names.retain(|name| !name.contains('.'));
    names.sort_unstable();
    names.dedup();
    for name in names {
        let help = scratch.rtunnel(&["plugins", name]);
        assert_fits(&help);
        for page in
            help.stdout.split("\n\nOptions:").filter(|page| page.contains("\nCapabilities: "))
        {
            let (start, example) =
                page.split_once("\nExample:\n").unwrap_or_else(|| panic!("{name} has no example"));
            let is_a =
                |role: &str| start.lines().any(|line| line.starts_with(&format!("{role} {name}")));
            let rows = match name {
                "RedisKeys" => "RedisKeys { host = localhost, keys = k }",
                "Differences" => {
                    "RedisCompare { host = a, keys = k, connections { target { host = b, keys = k } } }"
                }
                _ => {
                    "FakeSource { schema { table = shop.users, fields { id = int, name = string } } }"
                }
            };
            scratch.write(
                "job.conf",
                match (is_a("source"), is_a("sink")) {
                    (true, _) if name.ends_with("-CDC") => format!(
                        "env {{ job.mode = STREAMING }}\nsource {{ {example} }}\nsink {{ Console {{}} }}"
                    ),
                    (true, _) => format!("source {{ {example} }}\nsink {{ Console {{}} }}"),
                    (_, true) => format!("source {{ {rows} }}\nsink {{ {example} }}"),
                    _ => format!(
                        "source {{ {rows} }}\ntransform {{ {example} }}\nsink {{ Console {{}} }}"
                    ),
                },
            );
            scratch.rtunnel(&["run", "job.conf", "--check", "--strict"]).succeeded();
        }
    }
}
