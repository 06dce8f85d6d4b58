use super::*;
use crate::support::certificates::Certificates;
use crate::support::{Scratch, free_port};

#[test]
fn certificates_are_verified_on_both_sides() {
    let (ours, strangers, port) = (Certificates::new(), Certificates::new(), free_port());
    let files = ["server.pem", "server.key", "ca.pem"].map(|name| ours.path(name));
    let server = server_with_numbers(
        &format!(
            "tls-port {port}\ntls-cert-file {}\ntls-key-file {}\ntls-ca-cert-file {}",
            files[0], files[1], files[2]
        ),
        3000,
    );
    let client = format!(
        "tls_cert = \"{}\", tls_key = \"{}\"",
        ours.path("client.pem"),
        ours.path("client.key")
    );
    let (trusting, url) = (
        |who: &Certificates| format!("tls_ca = \"{}\"", who.path("ca.pem")),
        format!("url = \"rediss://127.0.0.1:{port}\""),
    );
    let run = |options: &[&str]| {
        Scratch::new()
            .run(&job("", &[&options.join(", "), NUMBERS], &[&options.join(", "), TO_STRINGS]), &[])
    };

    run(&[&url, &client]).ended(1, &["certificate", "`tls_ca`"]);
    run(&[&url, &client, &trusting(&strangers)]).ended(1, &["certificate", "`tls_ca`"]);
    run(&[&url.replace("127.0.0.1", "localhost"), &client, &trusting(&ours)])
        .ended(1, &["not valid for name"]);
    run(&[&url, &trusting(&ours)]).ended(1, &["`tls_cert`"]);
    run(&[&url.replace("rediss", "redis")]).ended(1, &["tls = true"]);
    run(&[&server.options(), "tls = true, timeout_ms = 500"]).ended(1, &["speaks TLS"]);
    run(&[&url, "tls_ca = missing.pem"]).ended(2, &["missing.pem"]);
    assert_strings(server.dump(0), 0);

    run(&[&url, &client, "tls_verify = false"]).ended(0, &["not verified"]);
    run(&[
        &format!("host = 127.0.0.1, port = {port}, tls = true, db_num = 0"),
        &client,
        &trusting(&ours),
    ])
    .succeeded();
    assert_strings(server.dump(0), 3000);
}
