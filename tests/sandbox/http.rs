//! `wasi:http`, through the SDK's client.

use super::{STOPPED, act, seen, source};
use crate::support::Outcome;
use crate::support::certificates::Certificates;
use crate::support::web::{Forbidden, Web, mutual_tls};

fn granting(webs: &[&Web], rest: &str) -> Outcome {
    let origins: Vec<String> = webs.iter().map(|web| web.url("")).collect();
    source(&format!("sandbox.http = {origins:?}, {rest}"))
}

#[test]
fn the_url_option_grants_its_origin() {
    let web = Web::start("hello");
    let get = act("get", &[&web.url("/other?a=b c")]);
    assert_eq!(seen(&source(&format!("url = {:?}, {get}", web.url("/path")))), "hello");
    let head = &web.requests()[0].head;
    assert!(head.starts_with("GET /other?a=b%20c HTTP/1.1\r\n"), "{head}");
    assert!(head.contains(&format!("host: {}\r\n", web.address)), "{head}");
}

#[test]
fn another_origin_is_not_reached_even_by_a_redirect() {
    let (web, listener) = (Web::start(""), Forbidden::new());
    let other = format!("http://{}", listener.address());
    for url in [other.clone(), web.url(&format!("/302?{other}/"))] {
        granting(&[&web], &act("get", &[&url])).ended(1, &[STOPPED, &other, "sandbox.http"]);
    }
    // The scheme is part of the origin.
    let secure = other.replace("http", "https");
    source(&format!("url = {secure:?}, {}", act("get", &[&other]))).ended(1, &[STOPPED]);
    listener.assert_untouched();
}

#[test]
fn credentials_follow_a_redirect_only_within_the_origin() {
    let (first, second) = (Web::start(""), Web::start("arrived"));
    let url = format!("http://ada:pw@{}/302?/302?{}", first.address, second.url("/end"));
    assert_eq!(seen(&granting(&[&first, &second], &act("get", &[&url]))), "arrived");
    let (within, beyond) = (&first.requests()[1].head, &second.requests()[0].head);
    for credential in ["authorization: Basic YWRhOnB3", "x-api-key: k"] {
        assert!(within.contains(credential) && !beyond.contains(credential), "{within}{beyond}");
    }
    assert!(beyond.contains("accept: a/b"), "{beyond}");
}

#[test]
fn redirects_end_after_ten() {
    let web = Web::start("");
    granting(&[&web], &act("get", &[&web.url("/loop")])).ended(1, &["more than 10 redirects"]);
    assert_eq!(web.requests().len(), 11);
}

#[test]
fn a_large_body_is_sent_again_after_307_but_not_after_303() {
    let web = Web::start("stored");
    let post = act("post", &[&web.url("/307?/303?/end"), "5000000"]);
    let post = format!("{post}, sandbox.http_methods = [POST, GET]");
    assert_eq!(seen(&granting(&[&web], &post)), "stored");
    let requests = web.requests();
    let sent: Vec<_> = requests.iter().map(|sent| (&sent.head[..4], sent.body.len())).collect();
    assert_eq!(sent, [("POST", 5_000_000), ("POST", 5_000_000), ("GET ", 0)]);
}

#[test]
fn a_large_response_is_streamed_or_refused() {
    let web = Web::start(vec![b'x'; 40_000_000]);
    let download = format!("sandbox.memory = 32MB, {}", act("download", &[&web.url("/")]));
    assert_eq!(seen(&granting(&[&web], &download)), "40000000");
    granting(&[&web], &act("get", &[&web.url("/")])).ended(1, &["larger than 1000 bytes"]);
}

#[test]
fn faults_are_in_words_and_show_no_password_or_query() {
    let web = Web::start("part");
    for (way, path, cause, transient) in [
        ("get", "/missing", "the server answered 404", false),
        ("get", "/busy", "the server answered 503", true),
        ("get", "/cut", "the connection was lost", true),
        ("get-hastily", "/silent", "no answer within the read timeout", true),
        ("get-hastily", "/stall", "no answer within the read timeout", true),
    ] {
        // The client escapes the spaces, which tells its own words from a quoted line of the job.
        let url = format!("http://ada:pass word@{}{path}?key=top secret", web.address);
        let outcome = granting(&[&web], &act(way, &[&url]));
        outcome.ended(1, &[&format!("GET {}: {cause}", web.url(path))]).hides("%20");
        assert_eq!(outcome.stderr.contains("transient: "), transient, "{outcome:#?}");
    }
    granting(&[&web], &act("download", &[&web.url("/cut")])).ended(1, &["connection was lost"]);
}

#[test]
fn https_with_an_authority_and_a_client_certificate() {
    let files = Certificates::new();
    let web = Web::tls("private", &files, true);
    let get = act("get", &[&web.url("/")]);
    granting(&[&web], &get).ended(1, &["certificate", "tls_ca"]).hides("transient");
    granting(&[&web], &format!("tls_ca = {:?}, {get}", files.path("ca.pem"))).ended(1, &["GET "]);
    assert!(web.requests().is_empty());
    assert_eq!(seen(&granting(&[&web], &format!("{}, {get}", mutual_tls(&files)))), "private");
}
