//! What the source sends, and the rows that it makes of the answers.

use super::{TYPED, bodies, pages, read, reading, run, targets};
use crate::support::Scratch;
use crate::support::certificates::Certificates;
use crate::support::web::{Reply, Web, mutual_tls};

#[test]
fn without_a_schema_the_response_is_one_row_however_many_readers_there_are() {
    let web = Web::scripted([Reply::new(200, "Content-Type: a/b; charset=GBK\r\n", b"\xD6\xD0")]);
    let options = r#"parallelism = 3, headers { X-Team = blue }, params { "a b" = "1&2", n = 5 }"#;
    assert_eq!(read(&web, options).succeeded().rows(), ["中"]);
    assert_eq!(targets(&web), ["/rows?a%20b=1%262&n=5"]);
    assert!(web.requests()[0].head.contains("x-team: blue\r\n"));
}

#[test]
fn numbered_pages_reach_the_query_the_headers_and_the_body() {
    let web = pages(&[r#"[{"id": 1}, {"id": 2}]"#, "\u{feff}{\"id\": 3}"]);
    let options = format!(
        r#"{TYPED}, method = post, headers {{ p = x }}, params {{ p = x }}
        body {{ at {{ p = 0 }}, price = 1.10 }}
        pageing {{ page_field = p, start_page_number = 9, batch_size = 2 }}"#
    );
    assert_eq!(read(&web, &options).succeeded().rows(), ["1", "2", "3"]);
    assert_eq!(targets(&web), ["/rows?p=9", "/rows?p=10"]);
    assert_eq!(bodies(&web)[1], r#"{"at":{"p":10},"price":1.10}"#);
    let head = &web.requests()[1].head;
    assert!(
        head.contains("p: 10\r\n") && head.contains("content-type: application/json"),
        "{head}"
    );
}

#[test]
fn a_cursor_stays_text_in_its_placeholders() {
    let web = pages(&[r#"{"d": [{"n": 1}], "next": "a\"&b=/"}"#, r#"{"d": [{"n": 2}]}"#]);
    let options = format!(
        r#"{TYPED}, json_field {{ id = "$.d[*].n" }}, method = POST
        params {{ after = "${{c}}" }}, body = """{{"after": "${{c}}"}}"""
        pageing {{
            page_type = Cursor, cursor_field = c, cursor_response_field = "$.next"
            use_placeholder_replacement = true
        }}"#
    );
    assert_eq!(read(&web, &options).succeeded().rows(), ["1", "2"]);
    assert_eq!(targets(&web), ["/rows", "/rows?after=a%22%26b%3D%2F"]);
    assert_eq!(bodies(&web), [r#"{"after": ""}"#, r#"{"after": "a\"&b=/"}"#]);
}

#[test]
fn a_server_that_ignores_the_paging_fails_the_job() {
    let cursor = r#"page_type = Cursor, cursor_field = c, cursor_response_field = "$.id""#;
    for (pageing, second, cause) in [
        ("batch_size = 1", "/rows?page=2", "same rows as an earlier one"),
        (cursor, "/rows?c=7", "its cursor came before"),
    ] {
        let web = pages(&[r#"{"id": 7}"#]);
        let outcome = read(&web, &format!("{TYPED}, pageing {{ {pageing} }}"));
        assert_eq!(outcome.ended(1, &["page 2: ", cause]).rows(), ["7"]);
        assert_eq!(targets(&web)[1..], [second]);
    }
}

#[test]
fn a_short_first_page_is_warned_of_unless_the_page_size_is_written() {
    let web = pages(&[r#"[{"id": 1}]"#]);
    read(&web, &format!("{TYPED}, pageing {{}}")).ended(0, &["only the first page is read"]);
    read(&web, &format!("{TYPED}, pageing {{ batch_size = 100 }}")).succeeded().hides("warning");
}

#[test]
fn a_bad_element_names_its_place_and_still_fills_its_page() {
    let web = pages(&["[{\"id\": 1}]\n\n[null, {\"id\": \"x\"}]", "{\"id\": 4}\r\n{\"id\""]);
    let options = format!("{TYPED}, enable_multi_lines = true, pageing {{ batch_size = 3 }}");
    let reasons = [
        "`page 1, line 3, item 1`: it is null",
        "`page 1, line 3, item 2`: column `id`: `x`",
        "`page 2, line 2`: the JSON is cut short",
    ];
    let outcome = run(&reading(&web, "error_limit.records = 3", &options));
    assert_eq!(outcome.ended(0, &reasons).rows(), ["1", "4"]);
    read(&web, &options).ended(1, &["bad row from `page 1, line 2`"]);
}

#[test]
fn a_large_page_arrives_whole_over_tls() {
    let rows: Vec<String> = (0..2500).map(|id| id.to_string()).collect();
    let padding = "x".repeat(1000);
    let items = Vec::from_iter(rows.iter().map(|id| format!(r#"{{"id":{id},"_":"{padding}"}}"#)));
    let files = Certificates::new();
    let web = Web::tls(format!("[{}]", items.join(",")), &files, true);
    let options = format!("{TYPED}, {}", mutual_tls(&files));
    assert_eq!(read(&web, &options).succeeded().rows(), rows);
    let limited = read(&web, &format!("{options}, max_response_mb = 2"));
    assert!(limited.ended(1, &["larger than 2 MB", "max_response_mb"]).rows().is_empty());
}

#[test]
fn a_streaming_job_polls_from_the_first_page() {
    let web = pages(&["a", "b", "a", "c", ""]);
    let options = "poll_interval_millis = 10, pageing { total_page_size = 2 }";
    let scratch = Scratch::new();
    let mut job = scratch.start(&reading(&web, "job.mode = STREAMING", options), &[]);
    job.until("the third poll", |_| web.requests().len() > 4);
    job.signal("TERM");
    assert_eq!(job.wait().succeeded().hides("warning").rows(), ["a", "b", "a", "c"]);
    assert_eq!(targets(&web)[..3], ["/rows?page=1", "/rows?page=2", "/rows?page=1"]);
}

#[test]
fn pages_outnumber_the_sandboxs_handles() {
    let numbers = Vec::from_iter((1..=1100).map(|page| page.to_string()));
    let web = Web::scripted(numbers.iter().map(Reply::ok));
    assert_eq!(read(&web, "pageing { total_page_size = 1100 }").succeeded().rows(), numbers);
}

#[test]
fn paging_that_probably_misses_pages_is_warned_of() {
    let web = pages(&[r#"{"id": 1, "next": "x"}"#]);
    let cursor = r#"page_type = Cursor, cursor_field = c, cursor_response_field = "$.nxet""#;
    read(&web, &format!("{TYPED}, pageing {{ {cursor} }}")).ended(0, &["nothing at `$.nxet`"]);
    read(&web, &format!("{TYPED}, params {{ page = 0 }}, pageing {{ batch_size = 9 }}"))
        .ended(0, &["names page 0"]);
}

#[test]
fn show_hides_what_the_plugin_calls_secret() {
    let scratch = Scratch::new();
    scratch.write("job.conf", reading(&pages(&["x"]), "", "headers { Cookie = hunter2 }"));
    scratch.rtunnel(&["show", "job.conf"]).succeeded().hides("hunter2");
}
