//! The Python and JavaScript plugins in `examples/plugins`, as `make example-plugins` builds them.

use super::examples::{TOLERANT, job_file, source};
use crate::support::redis::Server;
use crate::support::{Outcome, Scratch, repository};

fn installed(examples: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    for example in examples {
        let file = repository(&format!("target/example-plugins/{example}.wasm"));
        scratch.rtunnel(&["install-plugin", file.to_str().unwrap()]).succeeded();
    }
    scratch
}

// Each language has one test, since compiling an interpreter is slow and tests run side by side.

#[test]
fn the_python_example_masks_text_and_alters_nothing_else() {
    let scratch = installed(&["python", "rust"]);
    assert_eq!(
        scratch.run(&job_file("python/job.conf"), &[]).succeeded().rows(),
        [
            "1, Write to ***@example.com, please",
            "2, Card ****1111 was charged twice",
            "3, Order 20417 is late"
        ]
    );
    check_helper(&scratch, "Mask { columns = [text], action = ACTION }", "");
    check_output_limit(&scratch);
}

/// The leak in componentize-py that docs/plugins.md describes. When this fails, because a newer
/// release has mended it, remove that paragraph and the notes in the two Python READMEs.
fn check_output_limit(scratch: &Scratch) {
    let job = r#"
        source { FakeSource { row.num = ${rows}, bytes.length = 1000
          schema { fields { text = string, padding = bytes } } } }
        transform { Mask { columns = [text], sandbox.memory = 64MB } }
        sink { Console { log.print.data = false } }"#;
    scratch.run(job, &["-i", "rows=20000"]).ended(0, &["20000 written"]);
    scratch.run(job, &["-i", "rows=100000"]).ended(1, &["raise `sandbox.memory`"]);
}

#[test]
fn the_js_example_names_browsers_and_alters_nothing_else() {
    let scratch = installed(&["js", "rust"]);
    assert_eq!(
        scratch.run(&job_file("js/job.conf"), &[]).succeeded().rows(),
        [
            "1, Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/128.0, Firefox, Linux",
            "3, Mozilla/5.0 (Linux; Android 14) Chrome/126.0 Mobile Safari/537.36, Chrome, Android"
        ]
    );
    check_helper(&scratch, "UserAgent { column = text, bots = ACTION }", ", , ");
}

/// A column's type, and two of its values.
const CELLS: [(&str, &str, &str); 18] = [
    (r#""null""#, "null", "null"),
    ("boolean", "true", "false"),
    ("tinyint", "-128", "127"),
    ("smallint", "-32768", "32767"),
    ("int", "-2147483648", "2147483647"),
    ("bigint", "-9223372036854775808", "9223372036854775807"),
    ("float", "0.1", "-3.5"),
    ("double", "0.30000000000000004", "-1.5e-300"),
    (r#""decimal(38, 10)""#, r#""1234567890123456789012345678.0123456789""#, r#""-1.10""#),
    ("string", "\"\u{feff}é😀\"", r#""""#),
    ("bytes", r#""AP+A""#, r#""""#),
    ("date", r#""0001-01-01""#, r#""9999-12-31""#),
    ("time", r#""00:00:00""#, r#""23:59:59.999999999""#),
    ("timestamp", r#""1969-12-31T23:59:59.000000001""#, r#""9999-12-31T23:59:59""#),
    (r#""array<int>""#, "[1, null, 3]", "[]"),
    (r#""array<map<string, int>>""#, "[{ a = 1 }, null, {}]", "[{ b = 2, c = 3 }]"),
    (r#""map<string, array<string>>""#, r#"{ b = [x, null, ""], a = [] }"#, "{}"),
    ("{ n = int, inner { flag = boolean, s = string } }", "[1, [true, x]]", "[null, null]"),
];

/// `block` reads the column `text`, and `added` is what it appends to a row that it leaves alone.
fn check_helper(scratch: &Scratch, block: &str, added: &str) {
    let run = |source: &str, action: &str| {
        let block = block.replace("ACTION", action);
        scratch.run(&format!("{source}\ntransform {{ {block} }}\nsink {{ Console {{}} }}"), &[])
    };
    let printed = |outcome: &Outcome, added: &str| -> Vec<String> {
        let rows = outcome.succeeded().stdout.lines().filter(|line| line.starts_with("subtask"));
        rows.map(|row| format!("{}{added}", row.split_once("#kind=").unwrap().1)).collect()
    };

    // More than eight rows, so that validity takes a second byte.
    let columns = CELLS.iter().enumerate().map(|(n, (name, ..))| format!("c{n} = {name}, "));
    let row = |n: usize| {
        let cells = CELLS.map(|(_, first, second)| [first, "null", second][n % 3]).join(", ");
        format!("{} [{cells}, x]", ["INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE"][n % 4])
    };
    let rows: Vec<String> = (0..11).map(row).collect();
    let all_types = source(&(columns.collect::<String>() + "text = string"), &rows);
    let expected =
        printed(&scratch.run(&format!("{all_types}sink {{ Console {{}} }}"), &[]), added);
    assert_eq!(expected.len(), 11);
    assert_eq!(printed(&run(&all_types, "drop"), ""), expected);

    // These types have no literals, so one job prints random rows both before and after.
    let wired = block.replace("ACTION", "drop, plugin_input = before, plugin_output = after");
    let drawn = format!(
        "source {{ FakeSource {{ plugin_output = before, row.num = 3, string.template = [x]
           schema {{ fields {{ a = timestamp_tz, b = float_vector, c = binary_vector, text = string
             d = float16_vector, e = bfloat16_vector, f = sparse_float_vector }} }} }} }}
         transform {{ {wired} }}
         sink {{ Console {{ plugin_input = before }}, Console {{ plugin_input = after }} }}"
    );
    scratch.write("drawn.conf", drawn);
    let outcome = scratch.execute(scratch.command(&["run", "drawn.conf"]).env("TZ", "<-0930>9:30"));
    let mut rows = outcome.succeeded().rows();
    rows.sort_unstable();
    assert!(rows.len() == 6 && rows[0].contains("-09:30"), "{rows:?}");
    rows.chunks(2).for_each(|pair| assert_eq!(format!("{}{added}", pair[0]), pair[1]));

    let mixed = source("text = string", &[r#"["bot@example.com"]"#, "[x]"]);
    let kept = [format!("x{added}")];
    assert_eq!(run(&mixed, "drop").ended(0, &["filtered 1"]).rows(), kept);
    assert_eq!(run(&format!("{TOLERANT}\n{mixed}"), "reject").succeeded().rows(), kept);
    run(&mixed, "reject").ended(1, &["error_limit"]);
    run(&source("text = int", &["[1]"]), "drop").ended(2, &["no string column `text`"]);

    // The origin is in the message of a later stage, so it has come through.
    let redis = Server::after(r#"SET visit:7 {"text":"x"}"#);
    let options =
        r#"keys = "*", data_type = key, format = json, schema { fields { text = string } }"#;
    let job = format!(
        "source {{ Redis {{ {}, {options}, plugin_output = before }} }}
         transform {{ {wired}, AccessLog {{ column = text, plugin_input = after, plugin_output = logs }} }}
         sink {{ Console {{ plugin_input = logs }} }}",
        redis.options()
    );
    scratch.run(&job, &[]).ended(1, &["Common Log Format", "visit:7"]);
}

/// With the examples' tools, which are those that the project's own files pin.
fn check_new_projects(language: &str, program: &str, arguments: &str, leaks: bool) {
    for (role, printed) in [("source", "5, 25"), ("transform", "ADA"), ("sink", "row: {")] {
        let scratch = Scratch::new();
        scratch.rtunnel(&["new-plugin", "mine", "--lang", language, "--role", role]).succeeded();
        let arguments = arguments.replace("ROLE", role);
        let instructions = scratch.files("mine").into_values().flatten().collect();
        assert!(String::from_utf8(instructions).unwrap().contains(&arguments));
        let mut build = std::process::Command::new(crate::support::tools().join(program));
        scratch
            .execute(build.args(arguments.split(' ')).current_dir(scratch.path("mine")))
            .succeeded();
        let run = ["run", "mine/job.conf", "--plugin-mapping", "mine/plugin-mapping.toml"];
        scratch.rtunnel(&run).succeeded().prints(&[printed]);
        let tested = scratch.rtunnel(&["test-plugin", "mine/mine.wasm"]);
        // Whether a leak shows within the check's time depends on the machine.
        if leaks && tested.stdout.contains("FAILED  limits: its memory grew") {
            tested.ended(1, &["error: 1 of the checks failed"]);
        } else {
            tested.prints(&["All checks have passed"]).succeeded();
        }
    }
}

#[test]
fn a_new_python_project_of_each_role_builds_runs_and_passes_but_for_its_leak() {
    let arguments = "--wit-path wit --world ROLE-plugin componentize plugin --output mine.wasm";
    check_new_projects("python", "example-python/bin/componentize-py", arguments, true);
}

#[test]
fn a_new_js_project_of_each_role_builds_runs_and_passes() {
    let arguments = "componentize plugin.js --bundle --wit wit --world-name ROLE-plugin --disable http fetch-event --out mine.wasm";
    check_new_projects("js", "example-js/node_modules/.bin/jco", arguments, false);
}
