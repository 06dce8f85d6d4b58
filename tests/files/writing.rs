//! Names, partitions, save modes and failures.

use super::*;

const TWO: &str = "[1,\"a\"]\n[2,\"b\"]\n";
const FIXED: &str = "is_enable_transaction = false, file_name_expression = x";

#[test]
fn files_are_named_by_transaction_and_part() {
    let scratch = Scratch::new();
    let options = r#"batch_size = 1, file_name_expression = "${transactionId}-${now}""#;
    copy(&scratch, TWO, &format!("{options}, filename_time_format = \"'day'\"")).succeeded();
    let files = tree(scratch.path("out"));
    assert_eq!(files.values().collect::<Vec<_>>(), ["1,a", "2,b"]);
    for (part, name) in files.keys().enumerate() {
        assert!(
            name.starts_with("T_") && name.ends_with(&format!("_0_1-day_{part}.csv")),
            "{name}"
        );
    }
    copy(&scratch, TWO, "tmp_path = tmp").succeeded();
    assert_eq!(tree(scratch.path("out")).len(), 3);
    assert_tree(scratch.path("tmp"), &[]);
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
    let files = tree(scratch.path("out"));
    assert_eq!(files.keys().collect::<Vec<_>>(), ["x_0.csv", "x_1.csv", "x_2.csv", "x_3.csv"]);
    assert_eq!(files.values().flat_map(|content| content.lines()).count(), 200);
}

#[test]
fn an_empty_file_is_written_only_on_request() {
    let scratch = Scratch::new();
    let options = format!("{FIXED}, single_file_mode = true, enable_header_write = true");
    copy(&scratch, "", &options).succeeded();
    assert_tree(scratch.path("out"), &[]);
    let options =
        format!("{options}, create_empty_file_when_no_data = true, filename_extension = dat");
    copy(&scratch, "", &options).succeeded();
    assert_tree(scratch.path("out"), &[("x.dat", "id,name\n")]);
}

#[test]
fn there_may_be_more_partitions_than_handles() {
    let scratch = Scratch::new();
    let rows: String =
        (0..2200).map(|row| format!("[{},\"{}\"]\n", row % 1100, row / 1100)).collect();
    copy(&scratch, &rows, &format!("{FIXED}, partition_by = [id]")).succeeded();
    let expected = (0..1100).map(|id| (format!("id={id}/x_0.csv"), "0\n1".into()));
    assert_eq!(tree(scratch.path("out")), expected.collect());
}

#[test]
fn save_modes_keep_drop_or_refuse_old_files() {
    let scratch = Scratch::new();
    let run = |mode: &str| copy(&scratch, TWO, &format!("{FIXED}, {mode}"));
    let new = ("x_0.csv", "1,a\n2,b");
    run("schema_save_mode = ERROR_WHEN_SCHEMA_NOT_EXIST").ended(1, &["does not exist"]);
    run("data_save_mode = ERROR_WHEN_DATA_EXISTS").succeeded();
    for drop in ["data_save_mode = DROP_DATA", "schema_save_mode = RECREATE_SCHEMA"] {
        put(&scratch, "out/day=1/old", "old");
        run("data_save_mode = ERROR_WHEN_DATA_EXISTS").ended(1, &["out/day=1/old exists"]);
        run("").ended(0, &["out/x_0.csv is replaced"]);
        assert_tree(scratch.path("out"), &[("day=1/old", "old"), new]);
        run(drop).succeeded().hides("warning");
        assert_tree(scratch.path("out"), &[new]);
    }
}

#[test]
fn a_sink_never_removes_what_another_in_its_job_wrote() {
    let scratch = Scratch::new();
    let run = |second: &str| {
        put(&scratch, "out/old", "old");
        scratch.write("in.json", TWO);
        let drop = format!("{FIXED}, data_save_mode = DROP_DATA, plugin_input = people");
        let job = copy_job("", &format!("{drop} }}\nLocalFile {{ path = out, {drop}, {second}"));
        scratch.run(&job.replace("in.json", "in.json, plugin_output = people"), &[])
    };
    run("file_name_expression = y").succeeded();
    assert_tree(scratch.path("out"), &[("x_0.csv", "1,a\n2,b"), ("y_0.csv", "1,a\n2,b")]);
    run("field_delimiter = \";\"").ended(1, &["give each sink its own names"]);
}

#[test]
fn a_failed_job_leaves_no_half_file_and_destroys_no_old_one() {
    let scratch = Scratch::new();
    put(&scratch, "out/x_0.csv", "old");
    // Enough for the sink to have written some to disk.
    let rows = format!("[1,\"{}\"]\n", "a".repeat(500)).repeat(5000) + "oops";
    for staging in ["", "tmp_path = tmp"] {
        let options = format!("{FIXED}, data_save_mode = DROP_DATA, batch_size = 1000, {staging}");
        copy(&scratch, &rows, &options).ended(1, &["in.json:5001"]);
        assert_tree(scratch.path("out"), &[("x_0.csv", "old")]);
    }
    assert_tree(scratch.path("tmp"), &[]);
}

#[test]
fn only_long_dead_jobs_lose_their_staged_files() {
    let scratch = Scratch::new();
    let [dead, live, resumable] = [".rtunnel-1-a.tmp", ".rtunnel-2-a.tmp", ".rtunnel-3-a"];
    for (folder, is_old) in [(dead, true), (live, false), (resumable, true)] {
        put(&scratch, &format!("out/{folder}/0"), "");
        let age = |path| fs::File::open(scratch.path(path))?.set_modified(std::time::UNIX_EPOCH);
        age(format!("out/{folder}")).unwrap();
        if is_old {
            age(format!("out/{folder}/0")).unwrap();
        }
    }
    copy(&scratch, "", "data_save_mode = ERROR_WHEN_DATA_EXISTS").succeeded();
    assert_tree(
        scratch.path("out"),
        &[(&format!("{live}/0"), ""), (&format!("{resumable}/0"), "")],
    );
}

#[test]
fn a_value_that_the_format_cannot_hold_is_reported() {
    let scratch = Scratch::new();
    let text = "file_format_type = text, field_delimiter = \",\"";
    let rows = "[1,\"a,b\"]\n[2,\"c\\nd\"]\n[3,\"€\"]";
    copy(&scratch, rows, text)
        .ended(0, &["field delimiter", "in.json:1", "line break", "in.json:2"]);
    scratch.run(&copy_job("", text), &["--strict"]).ended(1, &["column `name`"]);
    copy(&scratch, rows, "encoding = latin1").ended(1, &["in.json:3", "column `name`: `€`"]);
    scratch.write("in.json", "[1,\"01:02:03.5\"]");
    scratch.run(&copy_job("", "").replace("string", "time"), &[]).ended(0, &["`time_format`"]);
    assert_eq!(tree(scratch.path("out")).len(), 2);
}
