//! Files that are damaged, or do not fit the job.

use super::*;

/// With these, nothing fails to convert, so only a diagnosis can stop a table of nulls.
const STRINGS: &str = "file_format_type = csv, schema { fields { id = string, name = string } }";

#[track_caller]
fn assert_refused(content: &[u8], options: &str, advice: &str) {
    let outcome = read_file(content, &format!("{STRINGS}, {options}"));
    assert!(outcome.ended(1, &["in/a", advice]).rows().is_empty());
}

#[test]
fn a_wrong_separator_is_named() {
    let header = "csv_use_header_line = true";
    assert_refused(b"1;a\n2;b", "", r#"set `field_delimiter = ";"`"#);
    assert_refused(b"id\tname\n1\ta", header, r#"set `field_delimiter = "\t"`"#);
    assert_refused(b"\"id\";\"name\"\n", header, "set `field_delimiter`");
    assert_refused(b"1,a", "file_format_type = text", r#"set `field_delimiter = ","`"#);
    assert_refused(b"1#a\n2#b", "", "check `field_delimiter`");
}

#[test]
fn a_title_above_the_header_is_named() {
    let header = "csv_use_header_line = true";
    assert_refused(b"Staff\n\nid,name\n1,a", header, "`skip_header_row_number = 2`");
    assert_refused(b"Staff,\nID,Name\n1,a", "", "`skip_header_row_number = 2`");
    let twice = format!("{header}, skip_header_row_number = 1");
    assert_refused(b"id,name\n1,a", &twice, "`skip_header_row_number = 0`");
    assert_refused(b"x,y\n1,a", header, "lacks `id`, `name`");
    read_file("id,name\n1,a", CSV).ended(1, &["looks like a header", "csv_use_header_line"]);
}

#[test]
fn a_space_after_the_separator_is_warned_of_where_it_stays() {
    let options = format!("{CSV}, csv_use_header_line = true");
    let spaced = read_file("id, name\n1, a", &options);
    assert_eq!(spaced.ended(0, &["a space before `name`", "TRIM"]).rows(), ["1,  a"]);
    read_file("name, id\na, 1", &options).succeeded().hides("warning");
}

#[test]
fn a_wrong_encoding_or_format_is_named() {
    assert_refused(b"1,caf\xe9", "", "set `encoding`");
    assert_refused(b"1\0,\0a\0", "", "looks like UTF-16LE");
    assert_refused(b"1,\x81", "encoding = gbk", "not valid GBK");
    assert_refused(b"\x1f\x8b\x08\0", "", "`archive_compress_codec = gz`");
    assert_refused(b"\x1f\x8b\x08\0", "archive_compress_codec = gz", "cut short");
    assert_refused(b"PK\x03\x04", "", "Excel workbook");
    assert_refused(b"[{\"id\":1}]", "file_format_type = json", "one object on each line");
    read_file("1,café", &format!("{CSV}, encoding = latin1")).ended(0, &["looks like UTF-8"]);
}

#[test]
fn a_bad_line_is_named_and_follows_the_policy() {
    let scratch = Scratch::new();
    put(&scratch, "in/a", b"1,\"a\nb\"\nx,c\n3,\xff\n4,\"d\n5,e\n");
    read(&scratch, CSV).ended(1, &["`in/a:3`", "column `id`", "`x`"]);
    let outcome = read_with(&scratch, "error_limit.records = 3, error_output = bad.jsonl", CSV);
    assert_eq!(outcome.ended(0, &["rows read 2, rejected 3"]).rows()[1], "5, e");
    let kept = fs::read_to_string(scratch.path("bad.jsonl")).unwrap();
    for text in ["in/a:3", "in/a:4", "in/a:5", "never closed"] {
        assert!(kept.contains(text), "{kept}");
    }
}

#[test]
fn ragged_lines_are_read_with_a_warning() {
    let outcome = read_file("1,a\n2\n3,c,d\n,\n", CSV);
    outcome.ended(0, &["too few fields", "in/a:2", "too many fields", "in/a:3", "row of nulls"]);
    assert_eq!(outcome.rows(), ["1, a", "2, ", "3, c", ", "]);
    read_file("id,nmae\n1,a", &format!("{CSV}, csv_use_header_line = true"))
        .ended(0, &["lacks `name`"]);
}

#[test]
fn a_line_over_the_limit_is_refused() {
    let content = [&b"1,a\n2,"[..], &vec![b'x'; 64 << 20]].concat();
    read_file(content, CSV).ended(1, &["in/a", "line 2 is longer than the limit of 64 MB"]);
}
