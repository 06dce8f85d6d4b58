use rtunnel_sdk::testing::{Input, Outcome};
use serde_json::{Value as Json, json};

use super::*;
use crate::testing::{assert_refused, labels, run, table};

fn column(data_type: &str, values: Json) -> [Input; 1] {
    let rows: Vec<_> =
        values.as_array().unwrap().iter().map(|value| format!("[{value}]")).collect();
    [table("t", &format!("s = {data_type}"), &rows.iter().map(String::as_str).collect::<Vec<_>>())]
}

/// The values of each row, without the first `skipped`.
fn cells(outcome: &Outcome, skipped: usize) -> Json {
    let values = |row: &String| -> Json {
        let row: serde_json::Map<String, Json> = serde_json::from_str(row).unwrap();
        row.into_values().skip(skipped).collect()
    };
    outcome.rows().iter().map(values).collect()
}

fn replace(pattern: &str, replacement: &str, first: Option<bool>) -> String {
    json!({"replace_field": "s", "pattern": pattern, "replacement": replacement,
        "is_regex": first.is_some(), "replace_first": first})
    .to_string()
}

#[test]
fn replace_takes_a_literal_or_a_regex() {
    let input = column("string", json!(["a.b.c", null]));
    for (options, expected) in [
        (replace(".", r"$1\", None), r"a$1\b$1\c"),
        (replace("", "-", None), "-a-.-b-.-c-"),
        (replace(r"(\w)\.", "<$1>", Some(true)), "<a>b.c"),
        (replace(r"(?<x>\w)\.", "${x}", Some(false)), "abc"),
    ] {
        assert_eq!(cells(&run::<Replace>(&options, &input), 0), json!([[expected], [null]]));
    }
}

#[test]
fn replace_first_is_obeyed_for_a_literal() {
    let options =
        r#"{"replace_field": "s", "pattern": ".", "replacement": "", "replace_first": true}"#;
    let outcome = run::<Replace>(options, &column("string", json!(["1.2.3"])));
    assert_eq!(cells(&outcome, 0), json!([["12.3"]]));
}

#[test]
fn replace_makes_a_string_of_another_type() {
    let outcome = run::<Replace>(&replace("-", "/", None), &column("date", json!(["2024-01-05"])));
    assert_eq!(outcome.tables[0].fields[0].data_type, DataType::String);
    assert_eq!(cells(&outcome, 0), json!([["2024/01/05"]]));
}

#[test]
fn replace_blames_its_options() {
    let input = column("string", json!([]));
    assert_refused::<Replace>(&replace("[", "", Some(true)), &input, "pattern", "not closed");
    assert_refused::<Replace>(&replace("a", "$1", Some(true)), &input, "replacement", "no group 1");
    assert_refused::<Replace>(&replace("a", "-${zone}", None), &input, "replacement", "-i zone=");
    let options = r#"{"replace_field": "s", "pattern": "a", "replacement": "", "is_regex": true}"#;
    assert_refused::<Replace>(options, &input, "is_regex", "needs `replace_first`");
}

#[test]
fn a_batch_that_grows_is_cut_and_keeps_its_order() {
    let input = column("string", json!(vec!["x".repeat(3000); 5]));
    let outcome = run::<Replace>(&replace("x", &"y".repeat(1000), None), &input);
    // A batch is full at two rows, but an update's two stay together.
    assert_eq!(outcome.batches.iter().map(Batch::len).collect::<Vec<_>>(), [3, 2]);
    assert_eq!(labels(&outcome), ["+I0", "-U1", "+U2", "-D3", "+I4"]);
}

const SPLIT: &str =
    r#"{"split_field": "s", "separator": "[,.]", "output_fields": ["a", "b", "c"]}"#;

#[test]
fn split_leaves_the_remainder_to_the_last_column() {
    let outcome = run::<Split>(SPLIT, &column("string", json!(["1,2,3,4", ",2,", "1", "", null])));
    let expected = json!([
        ["1", "2", "3,4"],
        ["", "2", ""],
        ["1", null, null],
        ["", null, null],
        [null, null, null]
    ]);
    assert_eq!(cells(&outcome, 1), expected);
    let outcome = run::<Split>(SPLIT, &column("double", json!([100])));
    assert_eq!(cells(&outcome, 1), json!([["100", "0", null]]));
}

#[test]
fn split_rejects_bytes_that_are_no_text_and_goes_on() {
    let outcome = run::<Split>(SPLIT, &column("bytes", json!(["YSxi", "/w==", "Yw=="])));
    assert_eq!(cells(&outcome, 1), json!([["a", "b", null], ["c", null, null]]));
    assert_eq!(labels(&outcome), ["+I0", "+U2"]);
    assert_eq!(outcome.reports.rejections, [r"column `s`: `\xff` is not UTF-8 text"]);
}

#[test]
fn split_takes_a_separator_as_text_if_it_is_no_likely_regex() {
    let cut = |separator: &str, text: &str| {
        let options =
            json!({"split_field": "s", "separator": separator, "output_fields": ["a", "b"]});
        cells(&run::<Split>(&options.to_string(), &column("string", json!([text]))), 1)
    };
    for plain in ["|", ".", "$", "^", "*", "(", r"\", "||", " | ", "~|", "@|@", "^|^", "**"] {
        assert_eq!(cut(plain, &format!("x @y{plain}z")), json!([["x @y", "z"]]), "{plain}");
    }
    for regex in [r"\|", "[|]", ",|;|[|]", r"\W+"] {
        assert_eq!(cut(regex, "xy|z"), json!([["xy", "z"]]), "{regex}");
    }
    assert_eq!(cut(",|;", "x;y"), json!([["x", "y"]]));
}

fn extract(fields: &[&str], defaults: &[&str]) -> String {
    json!({"source_field": "s", "regex_pattern": r"(\d+)(px)?", "output_fields": fields,
        "default_values": defaults})
    .to_string()
}

#[test]
fn regex_extract_uses_defaults_only_without_a_match() {
    let input = column("string", json!(["a 12px 3", "7", "none", null]));
    let outcome = run::<RegexExtract>(&extract(&["s", "unit"], &["0", "em"]), &input);
    assert_eq!(cells(&outcome, 0), json!([["12", "px"], ["7", null], ["0", "em"], ["0", "em"]]));
    let outcome = run::<RegexExtract>(&extract(&["n", "unit"], &[]), &input);
    assert_eq!(cells(&outcome, 0)[2], json!(["none", null, null]));
}

#[test]
fn regex_extract_counts_groups_and_defaults() {
    for (options, blamed, says) in [
        (extract(&["a"], &[]), "output_fields", "differ in number"),
        (extract(&["a", "b"], &["0"]), "default_values", "differ in number"),
        (extract(&["s", "s"], &[]), "output_fields", "two columns named `s`"),
    ] {
        assert_refused::<RegexExtract>(&options, &column("string", json!([])), blamed, says);
    }
}
