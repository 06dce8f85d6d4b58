//! What the sink posts, and what it makes of the answers.

use super::{bodies, run, targets};
use crate::support::Outcome;
use crate::support::web::{Reply, Web};

const ROWS: [&str; 3] =
    [r#"{"id":1,"note":"a\"é"}"#, r#"{"id":2,"note":null}"#, r#"{"id":3,"note":""}"#];

/// Posts [`ROWS`] to `/people`, which is their table's name.
fn post(web: &Web, env: &str, options: &str) -> Outcome {
    let rows = ROWS.map(|row| format!("{{ kind = INSERT, fields = {row} }}")).join(",");
    let schema = "schema { table = people, fields { id = int, note = string } }";
    let url = web.url("/${table_name}");
    run(&format!(
        "env {{ {env} }}\nsource {{ FakeSource {{ {schema}, rows = [{rows}] }} }}
        sink {{ Http {{ url = {url:?}, {options} }} }}"
    ))
}

#[test]
fn each_row_is_posted_in_order() {
    let web = Web::scripted([Reply::new(204, "", ""), Reply::new(299, "", "cut").cut()]);
    post(&web, "", r#"params { k = "a b" }, headers { X-Team = blue }"#).succeeded();
    assert_eq!(bodies(&web), ROWS);
    let head = &web.requests()[2].head;
    for line in ["POST /people?k=a%20b HTTP/1.1", "x-team: blue", "content-type: application/json"]
    {
        assert!(head.lines().any(|sent| sent == line), "{head}");
    }
}

#[test]
fn a_refused_array_makes_all_its_rows_bad() {
    let web = Web::scripted([Reply::new(400, "", ""), Reply::ok("")]);
    let options = "array_mode = true, batch_size = 2, request_interval_ms = 1";
    post(&web, "error_limit.records = 2", options).ended(0, &["written 1, filtered 0, rejected 2"]);
    assert_eq!(bodies(&web), [format!("[{},{}]", ROWS[0], ROWS[1]), format!("[{}]", ROWS[2])]);
}

#[test]
fn another_status_is_a_bad_row_and_is_not_tried_again() {
    let web = Web::scripted([Reply::ok(""), Reply::new(503, "", "hush")]);
    let reason = format!("bad row: POST {}: the server answered 503", web.url("/people"));
    post(&web, "", "retry = 3, headers { X-Sig = hush }").ended(1, &[&reason]).hides("hush");
    assert_eq!(bodies(&web), ROWS[..2]);
}

#[test]
fn only_a_redirect_that_keeps_the_row_is_followed() {
    let redirects = [Reply::redirect(307, "/new"), Reply::redirect(302, "/login")];
    let web = Web::scripted(redirects.into_iter().chain([Reply::ok("")]));
    post(&web, "", "").ended(1, &["bad row", "answered 302"]);
    assert_eq!(targets(&web), ["/people", "/new"]);
    assert_eq!(bodies(&web), [ROWS[0]; 2]);
}

#[test]
fn an_unanswered_request_is_sent_again_only_with_retry() {
    let flaky = || Web::scripted([Reply::default(), Reply::ok("")]);
    let web = flaky();
    post(&web, "error_limit.records = 9", "").ended(1, &["may have arrived", "`retry`"]);
    assert_eq!(bodies(&web), ROWS[..1]);
    let web = flaky();
    post(&web, "", "retry = 2, retry_backoff_multiplier_ms = 1").succeeded();
    assert_eq!(bodies(&web), [ROWS[0], ROWS[0], ROWS[1], ROWS[2]]);
}

#[test]
fn a_body_or_another_method_rejects_the_job() {
    let web = Web::start("");
    post(&web, "", r#"body = "{}""#).ended(2, &["`body` is not supported"]);
    post(&web, "", "method = PUT").ended(2, &["`method`"]);
}

#[test]
fn requests_outnumber_the_sandboxs_handles() {
    let web = Web::start("stored");
    let source = "FakeSource { row.num = 1100, schema { fields { id = int } } }";
    run(&format!("source {{ {source} }}, sink {{ Http {{ url = {:?} }} }}", web.url("/")))
        .succeeded();
    assert_eq!(web.requests().len(), 1100);
}
