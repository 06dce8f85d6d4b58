//! Names, partitions, save modes and failures.

use super::*;

const TWO: &str = "[1,\"a\"]\n[2,\"b\"]\n";
const FIXED: &str = "is_enable_transaction = false, file_name_expression = x";

#[test]
fn files_are_named_by_transaction_and_part() {
    let scratch = Scratch::new();
    let options = r#"batch_size = 1, file_name_expression = "${transactionId}-${now}""#;
    copy(&scratch, TWO, &format!("{options}, filename_time_format = \"'day'\"")).succeeded();
    let files = tree(&scratch, "out");
    assert_eq!(files.values().collect::<Vec<_>>(), ["1,a", "2,b"]);
    for (part, name) in files.keys().enumerate() {
        assert!(
            name.starts_with("T_") && name.ends_with(&format!("_0_1-day_{part}.csv")),
            "{name}"
        );
    }
    copy(&scratch, TWO, "tmp_path = tmp").succeeded();
    assert_eq!(tree(&scratch, "out").len(), 3);
    assert_tree(&scratch, "tmp", &[]);
}

#[test]
fn fixed_names_do_not_collide_across_writers_and_tables() {
    let scratch = Scratch::new();
    let table =
        |name| format!("{{ row.num = 50, schema {{ table = {name}, fields {{ n = int }} }} }}");
    let job = format!(
        "env {{ parallelism = 2 }}
         source {{ FakeSource {{ tables_configs = [{}, {}] }} }}
         sink {{ LocalFile {{ path = out, {FIXED}, single_file_mode = true }} }}",
        table("a"),
        table("b")
    );
    scratch.run(&job, &[]).succeeded();
    let files = tree(&scratch, "out");
    assert_eq!(files.keys().collect::<Vec<_>>(), ["x_0.csv", "x_1.csv", "x_2.csv", "x_3.csv"]);
    assert_eq!(files.values().flat_map(|content| content.lines()).count(), 200);
}

#[test]
fn an_empty_file_is_written_only_on_request() {
    let scratch = Scratch::new();
    let options = format!("{FIXED}, single_file_mode = true, enable_header_write = true");
    copy(&scratch, "", &options).succeeded();
    assert_tree(&scratch, "out", &[]);
    let options =
        format!("{options}, create_empty_file_when_no_data = true, filename_extension = dat");
    copy(&scratch, "", &options).succeeded();
    assert_tree(&scratch, "out", &[("x.dat", "id,name\n")]);
}

#[test]
fn there_may_be_more_partitions_than_handles() {
    let scratch = Scratch::new();
    let rows: String =
        (0..2200).map(|row| format!("[{},\"{}\"]\n", row % 1100, row / 1100)).collect();
    copy(&scratch, &rows, &format!("{FIXED}, partition_by = [id]")).succeeded();
    let expected = (0..1100).map(|id| (format!("id={id}/x_0.csv"), "0\n1".into()));
    assert_eq!(tree(&scratch, "out"), expected.collect());
}

#[test]
fn save_modes_keep_drop_or_refuse_old_files() {
    let scratch = Scratch::new();
    let run = |mode: &str| copy(&scratch, TWO, &format!("{FIXED}, {mode}"));
    let new = ("x_0.csv", "1,a\n2,b");
    run("schema_save_mode = ERROR_WHEN_SCHEMA_NOT_EXIST").ended(1, &["does not exist"]);
    run("data_save_mode = ERROR_WHEN_DATA_EXISTS").succeeded();
    for drop in ["data_save_mode = DROP_DATA", "schema_save_mode = RECREATE_SCHEMA"] {
        scratch.write("out/day=1/old", "old");
        run("data_save_mode = ERROR_WHEN_DATA_EXISTS").ended(1, &["out/day=1/old exists"]);
        run("").succeeded().hides("warning");
        assert_tree(&scratch, "out", &[("day=1/old", "old"), new, ("x_1.csv", new.1)]);
        run(drop).succeeded().hides("warning");
        assert_tree(&scratch, "out", &[new]);
    }
}

#[test]
fn appending_numbers_on_behind_the_files_that_are_there() {
    let scratch = Scratch::new();
    scratch.write("out/x.csv", "old");
    copy(&scratch, TWO, &format!("{FIXED}, single_file_mode = true")).succeeded();
    scratch.write("out/x_7.csv", "old");
    copy(&scratch, TWO, &format!("{FIXED}, batch_size = 1")).succeeded();
    assert_tree(
        &scratch,
        "out",
        &[
            ("x.csv", "old"),
            ("x_1.csv", "1,a\n2,b"),
            ("x_7.csv", "old"),
            ("x_8.csv", "1,a"),
            ("x_9.csv", "2,b"),
        ],
    );
}

#[test]
fn a_sink_never_removes_what_another_in_its_job_wrote() {
    let scratch = Scratch::new();
    let run = |second: &str| {
        scratch.write("out/old", "old");
        scratch.write("in.json", TWO);
        let drop = format!("{FIXED}, data_save_mode = DROP_DATA, plugin_input = people");
        let job = copy_job("", &format!("{drop} }}\nLocalFile {{ path = out, {drop}, {second}"));
        scratch.run(&job.replace("in.json", "in.json, plugin_output = people"), &[])
    };
    run("file_name_expression = y").succeeded();
    assert_tree(&scratch, "out", &[("x_0.csv", "1,a\n2,b"), ("y_0.csv", "1,a\n2,b")]);
    run("field_delimiter = \";\"").ended(1, &["give each sink its own names"]);
}

#[test]
fn a_failed_job_leaves_no_half_file_and_destroys_no_old_one() {
    let scratch = Scratch::new();
    scratch.write("out/x_0.csv", "old");
    // Enough for the sink to have written some to disk.
    let rows = format!("[1,\"{}\"]\n", "a".repeat(500)).repeat(5000) + "oops";
    for staging in ["", "tmp_path = tmp"] {
        let options = format!("{FIXED}, data_save_mode = DROP_DATA, batch_size = 1000, {staging}");
        copy(&scratch, &rows, &options).ended(1, &["in.json:5001"]);
        assert_tree(&scratch, "out", &[("x_0.csv", "old")]);
    }
    assert_tree(&scratch, "tmp", &[]);
}

#[test]
fn only_long_dead_jobs_lose_their_staged_files() {
    let scratch = Scratch::new();
    let [dead, live, resumable] = [".rtunnel-1-a.tmp", ".rtunnel-2-a.tmp", ".rtunnel-3-a"];
    for (folder, is_old) in [(dead, true), (live, false), (resumable, true)] {
        scratch.write(&format!("out/{folder}/0"), "");
        let age = |path| fs::File::open(scratch.path(path))?.set_modified(std::time::UNIX_EPOCH);
        age(format!("out/{folder}")).unwrap();
        if is_old {
            age(format!("out/{folder}/0")).unwrap();
        }
    }
    copy(&scratch, "", "data_save_mode = ERROR_WHEN_DATA_EXISTS").succeeded();
    assert_tree(&scratch, "out", &[(&format!("{live}/0"), ""), (&format!("{resumable}/0"), "")]);
}

#[test]
fn a_value_that_the_format_cannot_hold_is_a_bad_row() {
    let scratch = Scratch::new();
    let text = format!("{FIXED}, file_format_type = text, field_delimiter = \",\"");
    for rows in ["[1,\"a,b\"]", "[1,\"c\\nd\"]"] {
        copy(&scratch, rows, &text).ended(1, &["in.json:1", "column `name`", "ragged_rows"]);
    }
    copy(&scratch, "[null,null]", &text).ended(1, &["only nulls"]);
    copy(&scratch, "[3,\"€\"]", "encoding = latin1").ended(1, &["in.json:1", "column `name`: `€`"]);
    scratch.write("in.json", "[1,[]]");
    let lists = copy_job("", "").replace("string", "\"array<int>\"");
    scratch.run(&lists, &[]).ended(1, &["column `name`", "an empty array", "json"]);
    assert_tree(&scratch, "out", &[]);

    scratch.write("in.json", "[1,\"a,b\"]");
    scratch.run(&copy_job("", &text), &["--strict", "--tolerate", "ragged_rows"]).succeeded();
    copy(&scratch, "[1,\"a,b\"]", &format!(r#"{text}, escape_char = "\\""#)).succeeded();
    assert_tree(&scratch, "out", &[("x_0.txt", "1,a,b"), ("x_1.txt", "1,a\\,b")]);
}

#[test]
fn a_removed_row_is_a_bad_row_unless_tolerated() {
    for kind in ["DELETE", "UPDATE_BEFORE"] {
        let scratch = Scratch::new();
        let rows = ["UPDATE_AFTER 1, a", &format!("{kind} 2, b")];
        let source = jobs::changes("id = int, name = string", &rows);
        let job = jobs::job("", &source, &format!("LocalFile {{ path = out, {FIXED} }}"));
        scratch.run(&job, &[]).ended(1, &[kind, "FilterRowKind", "--tolerate row_kinds"]);
        assert_tree(&scratch, "out", &[]);
        scratch.run(&job, &["--strict", "--tolerate", "row_kinds"]).ended(0, &["row_kinds"]);
        assert_tree(&scratch, "out", &[("x_0.csv", "1,a\n2,b")]);
    }
}

#[test]
fn a_placeholder_that_nothing_fills_rejects_the_job() {
    let scratch = Scratch::new();
    let named = r#"is_enable_transaction = false, file_name_expression = "x${nwo}""#;
    copy(&scratch, TWO, named).ended(2, &["`${nwo}`", "--tolerate constants"]);
    copy(&scratch, TWO, r#"path = "out/${tabel_name}""#).ended(2, &["tabel_name"]);
    scratch.run(&copy_job("", named), &["--tolerate", "constants"]).ended(0, &["constants"]);
    assert_tree(&scratch, "out", &[("x${nwo}_0.csv", "1,a\n2,b")]);
}

#[test]
fn many_partitions_are_synced_together_before_and_after_they_are_moved() {
    const PARTITIONS: usize = 100;
    let scratch = Scratch::new();
    scratch.write("in", String::from_iter((0..PARTITIONS).map(|id| format!("{id},a\n"))));
    let source = format!("LocalFile {{ path = in, {CSV} }}");
    scratch
        .write("job.conf", jobs::job("", &source, "LocalFile { path = out, partition_by = [id] }"));
    let job = scratch.command(&["run", "job.conf"]);
    let mut traced = std::process::Command::new("strace");
    traced.args(["-f", "-y", "-o", "trace", "-e", "trace=fsync,syncfs,write,/^rename"]);
    traced.arg(job.get_program()).args(job.get_args()).current_dir(scratch.path(""));
    scratch.execute(traced.env("RTUNNEL_HOME", "home")).succeeded();
    assert_eq!(scratch.files("out").len(), PARTITIONS);

    let trace = scratch.read("trace");
    let of_output = trace.lines().filter(|line| line.contains("/out"));
    let mut calls: Vec<&str> = of_output
        .filter_map(|line| {
            ["write", "sync", "rename"]
                .into_iter()
                .find(|call| line.split('(').next().unwrap().contains(call))
        })
        .collect();
    // A file system that cannot be synced whole takes two for each: the file's and its folder's.
    assert!(calls.iter().filter(|&&call| call == "sync").count() < 2 * PARTITIONS + 30);
    calls.dedup();
    assert!(
        calls.windows(2).all(|pair| pair != ["write", "rename"])
            && calls.ends_with(&["rename", "sync"])
    );
}
