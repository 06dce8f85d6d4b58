//! A block's JDBC options, as grants.

use std::time::Duration;

use indexmap::IndexMap;
use rtunnel_contract::{Capability, OptionSpec, OptionType, Role};
use rtunnel_job::{Node, Problem};
use serde::Deserialize;

use super::Grant;
use super::change_log::Settings;
use super::jdbc_url::{Defaults, JdbcUrl};
use crate::capability::GrantRequest;
use crate::capability::grants::{connections_spec, tls_settings};
use crate::net::{Login, password_file, tls};

pub const CREDENTIALS: [&str; 4] = ["username", "user", "password", "password_file"];

const OLD_URL: &str = "base-url";

#[derive(Deserialize)]
struct Written {
    username: Option<String>,
    password: Option<String>,
    #[serde(default)]
    properties: IndexMap<String, String>,
    connection_check_timeout_sec: u64,
    connect_timeout_ms: Option<u64>,
    socket_timeout_ms: Option<u64>,
}

fn connection_specs() -> Vec<OptionSpec> {
    let own = [
        OptionSpec::new(
            "url",
            OptionType::Any,
            "`jdbc:postgresql://host[:port]/database[?parameters]`, or the same with mysql or mariadb. A list gives alternatives.",
        )
        .alias(OLD_URL),
        // Not incidental, since another user may see other rows or another schema.
        OptionSpec::string("username", "The database user.").alias("user"),
        OptionSpec::string("password", "That user's password."),
        OptionSpec::string("password_file", "A file that holds it.").incidental(),
        OptionSpec::new(
            "properties",
            OptionType::map(OptionType::String),
            "Further parameters, which win over the URL's.",
        ),
        OptionSpec::integer(
            "connection_check_timeout_sec",
            1..=86_400,
            "How long connecting may take.",
        )
        .default(30)
        .incidental(),
        OptionSpec::integer(
            "connect_timeout_ms",
            0..=i32::MAX.into(),
            "The same in milliseconds; it wins unless it is 0.",
        )
        .incidental(),
        OptionSpec::integer(
            "socket_timeout_ms",
            0..=i32::MAX.into(),
            "The longest silence while an answer is due; `sandbox.wait` if unset or 0.",
        )
        .incidental(),
    ];
    own.into_iter().chain(tls::Settings::specs()).collect()
}

pub fn specs() -> Vec<OptionSpec> {
    connection_specs().into_iter().chain([connections_spec()]).collect()
}

fn urls(block: &Node) -> &[Node] {
    block.each(if block.option("url").is_some() { "url" } else { OLD_URL })
}

pub fn names_a_database(block: &Node) -> bool {
    let is_jdbc = |url: &str| url.trim().to_ascii_lowercase().starts_with("jdbc:");
    urls(block).iter().filter_map(Node::as_str).any(is_jdbc)
}

pub fn add_grants(request: &mut GrantRequest) -> Result<(), Problem> {
    let GrantRequest { reader, block, .. } = *request;
    let (required, mut has_any) = (request.declares_only(Capability::Sql), false);
    for (name, node) in block.option("connections").and_then(Node::members).into_iter().flatten() {
        if required || names_a_database(node) {
            reader.warn_of_unknown(node, &connection_specs())?;
            add_grant(request, name, node)?;
            has_any = true;
        }
    }
    if names_a_database(block) || required && !has_any {
        add_grant(request, "", block)?;
    }
    Ok(())
}

/// Leaves the plugin no login, and the parameters that the host does not obey in `properties`.
fn add_grant(request: &mut GrantRequest, connection: &str, block: &Node) -> Result<(), Problem> {
    let reader = request.reader;
    let written: Written = reader.read(block, &connection_specs())?;
    let limit =
        |millis: Option<u64>| millis.filter(|&millis| millis > 0).map(Duration::from_millis);
    let defaults = Defaults {
        login: Login {
            user: written.username.filter(|user| !user.is_empty()),
            password: password_file::password(reader, block, "password_file", written.password)?
                .filter(|password| !password.is_empty()),
        },
        tls: tls_settings(reader, block)?,
        connect_timeout: limit(written.connect_timeout_ms)
            .unwrap_or(Duration::from_secs(written.connection_check_timeout_sec)),
        socket_timeout: limit(written.socket_timeout_ms),
    };
    let option = reader.reporter.dialect().option("url");
    let (mut endpoints, mut first, mut malformed) = (Vec::new(), None, Vec::new());
    let mut left = IndexMap::new();
    for node in urls(block) {
        let mut url = match JdbcUrl::parse(node.as_str().unwrap_or_default(), option) {
            Ok(url) => url,
            Err(message) => {
                malformed.push((node, message));
                continue;
            }
        };
        let is_replaced =
            |name: &str| written.properties.keys().any(|key| key.eq_ignore_ascii_case(name));
        url.parameters.retain(|name, _| !is_replaced(name));
        url.parameters.extend(written.properties.clone());
        endpoints
            .extend(url.endpoints(&defaults).map_err(|message| reader.problem(node, &message))?);
        for (name, value) in url.parameters {
            left.entry(name).or_insert(value);
        }
        first.get_or_insert((url.bare, node.at));
    }
    let (bare, at) = first.ok_or_else(|| match malformed.first() {
        Some((node, message)) => reader.problem(node, message),
        None => {
            let message =
                format!("`{option}` is required, such as jdbc:postgresql://host/database");
            reader.problem_with(block, "url", &message)
        }
    })?;
    for (node, message) in malformed {
        let message = format!("one of the URLs is passed over: {message}");
        reader.reporter.warn(reader.problem(node, &message))?;
    }

    // These are for the plugin to check. Its connection tells it those of the URL that was reached.
    let left = left.into_iter().map(|(name, value)| {
        let written = block.option("properties").and_then(|properties| properties.option(&name));
        (name, Node::text(value, written.map_or(at, |node| node.at)))
    });
    let left = Node::object(left.collect(), at);
    if let Some(members) = request.plugins_view(connection) {
        members.retain(|key, _| !CREDENTIALS.contains(&key.as_str()) && key != OLD_URL);
        members.extend([("url".into(), Node::text(bare, at)), ("properties".into(), left)]);
    }
    let writes = request.plugin.role == Role::Sink;
    let log =
        if connection.is_empty() { Settings::read(request, endpoints[0].dialect)? } else { None };
    if let Some(limit) = log.as_ref().and_then(|log| log.connect_timeout) {
        endpoints.iter_mut().for_each(|endpoint| endpoint.connect_timeout = limit);
    }
    let retries = log.as_ref().map_or(0, |log| log.retries);
    request.add(Capability::Sql, connection, Grant { endpoints, writes, retries });
    log.into_iter().for_each(|log| request.add(Capability::Sql, connection, log));
    Ok(())
}
