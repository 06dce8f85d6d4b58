//! `txtfilereader`, and `streamwriter`'s file.

use std::fs;

use super::*;

fn to_file() -> Value {
    to_lines(json!({"path": "out", "fileName": "all.txt"}))
}

fn names_in(scratch: &Scratch, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(scratch.path(folder)).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn a_long_that_loses_its_fraction_is_warned_of() {
    let scratch = Scratch::new();
    scratch.write("prices.csv", "2.00\n1.90\n");
    let reader = from_file(json!({"path": "prices.csv", "column": [{"index": 0, "type": "long"}]}));
    let job = job_with(reader, to_lines(json!({})), json!({}));
    run(&scratch, &job, &[]).ended(0, &["warning", "fraction", "prices.csv:2"]);
    assert_eq!(run(&scratch, &job, &["--strict"]).ended(1, &["fraction"]).stdout, "");
}

#[test]
fn files_folders_and_patterns_are_each_read_once() {
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.path("data/deep")).unwrap();
    for name in ["data/a1.csv", "data/b.txt", "data/deep/a2.csv", "one, two.csv"] {
        scratch.write(name, format!("header\n\"{name}\",x\n"));
    }
    let read = |path: Value| {
        let reader = from_file(json!({"path": path, "skipHeader": true}));
        run(&scratch, &job_with(reader, to_lines(json!({})), json!({"speed": {"channel": 2}})), &[])
    };
    for (path, expected) in [
        (json!("one, two.csv"), "one, two.csv|x"),
        (json!("data/a?.csv"), "data/a1.csv|x"),
        (json!(["data/*.csv"]), "data/a1.csv|x data/deep/a2.csv|x"),
        (json!(["data/b.txt", "data"]), "data/a1.csv|x data/b.txt|x data/deep/a2.csv|x"),
    ] {
        assert_eq!(sorted_lines(&read(path).succeeded().stdout).join(" "), expected);
    }
    read(json!("data/*.tsv")).ended(1, &["no file was found at `data/*.tsv`"]);
    read(json!(["data", "missing"])).ended(1, &["missing"]);
}

#[test]
fn encodings_and_gzip_are_decoded() {
    let read = |file: &[u8], options| run_on(file, &job(from_file(options), to_lines(json!({}))));
    let gbk = b"1,\xD5\xC5\xC8\xFD\r\n";
    assert_eq!(read(gbk, json!({"encoding": "GBK"})).succeeded().stdout, "1|张三\n");
    read(gbk, json!({})).ended(1, &["in.csv:1", "`encoding`"]);
    let packed = b"\x1F\x8B\x08\0\0\0\0\0\0\x03\x4B\xD4\x49\xE2\x02\0\xC5\x10\x97\x24\x04\0\0\0";
    assert_eq!(read(packed, json!({"compress": "gzip"})).succeeded().stdout, "a|b\n");
}

#[test]
fn another_delimiter_is_pointed_out() {
    let job = job(from_file(json!({})), to_lines(json!({})));
    run_on("a;b;c\n", &job).ended(0, &["if `;` divides its fields, set `fieldDelimiter`"]);
}

#[test]
fn all_channels_replace_one_file() {
    let scratch = Scratch::new();
    for (channels, count) in [(3, 1500), (1, 2)] {
        let job = job_with(constants(count), to_file(), json!({"speed": {"channel": channels}}));
        assert_eq!(run(&scratch, &job, &[]).succeeded().stdout, "");
        let expected = "k|v\n".repeat((channels * count) as usize);
        assert!(fs::read_to_string(scratch.path("out/all.txt")).unwrap() == expected);
        assert_eq!(names_in(&scratch, "out"), ["all.txt"]);
    }
}

#[test]
fn only_a_job_that_succeeds_replaces_the_file() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("out")).unwrap();
    let old = scratch.write("out/all.txt", "old\n");
    let job = job(from_file(json!({"column": [{"type": "long", "index": 0}]})), to_file());
    for (file, code, content) in [("1\n".repeat(3000) + "x\n", 1, "old\n"), (String::new(), 0, "")]
    {
        scratch.write("in.csv", file);
        run(&scratch, &job, &[]).ended(code, &[]);
        assert_eq!(fs::read_to_string(&old).unwrap(), content);
        assert_eq!(names_in(&scratch, "out"), ["all.txt"]);
    }
}

#[test]
fn a_killed_job_still_writes_each_line_once_and_in_order() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("in")).unwrap();
    let files =
        ["a", "b"].map(|name| (0..12_000).map(|n| format!("{name}|{n}\n")).collect::<String>());
    scratch.write("in/a", &files[0]);
    scratch.write("in/b", &files[1]);
    let reader = from_file(json!({"path": "in", "fieldDelimiter": "|"}));
    let at = |rate| {
        job_with(reader.clone(), to_file(), json!({"speed": {"channel": 2, "record": rate}}))
    };
    kill_twice(&scratch, &at(2000), || assert!(!scratch.path("out/all.txt").exists()));

    run(&scratch, &at(-1), &["--state-dir", "state"]).succeeded();
    let written = fs::read_to_string(scratch.path("out/all.txt")).unwrap();
    for file in files {
        let own = written.lines().filter(|line| line[..1] == file[..1]);
        assert!(own.eq(file.lines()), "the lines of {} differ", &file[..1]);
    }
    assert_eq!(names_in(&scratch, "out"), ["all.txt"]);
}

#[test]
fn a_lost_draft_fails_the_job_that_continues() {
    let scratch = Scratch::new();
    let at = |rate| job_with(constants(20_000), to_file(), json!({"speed": {"record": rate}}));
    kill_twice(&scratch, &at(2000), || ());
    fs::remove_dir_all(scratch.path("out")).unwrap();
    run(&scratch, &at(-1), &["--state-dir", "state"]).ended(1, &["holds 0 bytes", "afresh"]);
    assert!(!scratch.path("out/all.txt").exists());
}
