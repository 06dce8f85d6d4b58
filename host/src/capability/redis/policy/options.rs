//! A block's Redis connection options, as grants.

use std::collections::BTreeMap;
use std::time::Duration;

use redis::{ConnectionAddr, IntoConnectionInfo};
use rtunnel_contract::{OptionSpec, OptionType, Role};
use rtunnel_job::{Dialect, Node, OptionReader, Problem, Term};
use serde::Deserialize;

use super::outline::Outline;
use super::{Feed, Grant, KeyAccess, Servers};
use crate::capability::grants::{addresses, connections_spec, tls_settings, with_table_entries};
use crate::capability::sql;
use crate::net::{Address, Login, password_file, tls};

const MODES: [&str; 4] = ["single", "cluster", "sentinel", "auto"];
const DAY_MILLISECONDS: i64 = 86_400_000;

#[derive(Deserialize)]
struct Written {
    mode: Mode,
    host: Option<String>,
    port: i64,
    #[serde(default)]
    nodes: Vec<String>,
    auth: Option<String>,
    user: Option<String>,
    db_num: u32,
    tls: bool,
    master_name: Option<String>,
    sentinel_auth: Option<String>,
    sentinel_user: Option<String>,
    read_from: Option<String>,
    wait_for_replicas: Option<bool>,
    timeout_ms: u64,
    reconnect_timeout_ms: u64,
    max_value_bytes: usize,
    #[serde(rename = "sandbox.keys")]
    narrowed: Option<Vec<String>>,
    #[serde(rename = "sandbox.read_back")]
    read_back: Option<bool>,
    include_keys: Option<Vec<String>>,
    #[serde(default)]
    exclude_keys: Vec<String>,
    delete_missing: Option<bool>,
    #[serde(rename = "consume.lists")]
    lists: Option<Vec<String>>,
    #[serde(rename = "consume.channels")]
    channels: Option<Vec<String>>,
    #[serde(rename = "consume.patterns")]
    patterns: Option<Vec<String>>,
    #[serde(rename = "consume.group")]
    group: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Single,
    Cluster,
    Sentinel,
    Auto,
}

pub fn connection_specs(role: Role) -> Vec<OptionSpec> {
    let server = [
        OptionSpec::choice(
            "mode",
            &MODES,
            "The kind of deployment; auto finds out whether `host` is a node of a cluster.",
        )
        .default("single"),
        OptionSpec::string("host", "The server, in single mode."),
        // Other modes ignore it, whatever its value, so its range is checked later.
        OptionSpec::integer("port", i64::MIN..=i64::MAX, "Its port, from 1 to 65535.")
            .default(6379),
        OptionSpec::strings(
            "nodes",
            "Any nodes of the cluster, or the Sentinels, each `host:port`.",
        ),
        OptionSpec::new(
            "url",
            OptionType::Any,
            "`redis://[[user]:password@]host[:port][/db]`, or `rediss://` for TLS, in place of the separate options. A list gives several `nodes`.",
        ),
        OptionSpec::string("auth", "The password."),
        OptionSpec::string("auth_file", "A file that holds it.").incidental(),
        // Redis refuses a key to a user, and never hides one.
        OptionSpec::string("user", "The ACL user.").incidental(),
        OptionSpec::integer("db_num", 0..=i32::MAX.into(), "The database; a cluster has only 0.")
            .default(0),
        OptionSpec::string("master_name", "The master that the Sentinels watch."),
        OptionSpec::string("sentinel_auth", "The Sentinels' own password."),
        OptionSpec::string("sentinel_user", "The Sentinels' own ACL user.").incidental(),
        OptionSpec::boolean("tls", "Connect with TLS.").default(false).incidental(),
    ];
    let behaviour = [
        match role {
            Role::Sink => OptionSpec::boolean("wait_for_replicas", "In a cluster or under Sentinel, count a write as done only once the replicas have it.").default(true),
            _ => OptionSpec::choice("read_from", &["master", "replica"], "Which servers of a cluster or Sentinel group are read.").default("master"),
        },
        OptionSpec::integer("timeout_ms", 1..=DAY_MILLISECONDS, "The longest silence while a reply is due.").default(30_000),
        OptionSpec::integer("reconnect_timeout_ms", 0..=DAY_MILLISECONDS, "How long an outage is waited out.").default(30_000),
        OptionSpec::integer("max_value_bytes", 1..=1 << 30, "The largest value, or row made of a whole key.").default(64 << 20),
        OptionSpec::strings("sandbox.keys", "Patterns that narrow which keys the plugin may touch. A plugin that is not bundled needs it."),
        OptionSpec::boolean("sandbox.read_back", "Lets a sink read the keys that it may write."),
    ];
    let feeds = [
        OptionSpec::strings("consume.lists", "The lists that a plugin with an inbox may pop from."),
        OptionSpec::strings("consume.channels", "Or the channels that it may subscribe to."),
        OptionSpec::strings("consume.patterns", "Or the patterns of those channels."),
        OptionSpec::string(
            "consume.group",
            "The group in whose name it may read and acknowledge the streams that match `keys`.",
        ),
    ];
    let feeds = feeds.into_iter().filter(|_| role == Role::Source);
    let selection = match role {
        Role::Sink => vec![OptionSpec::boolean(
            "delete_missing",
            "Lets a sink list the names of the keys that it may write.",
        )],
        _ => vec![
            OptionSpec::strings(
                "include_keys",
                "Patterns of which a key must match one, besides `keys`.",
            ),
            OptionSpec::strings("exclude_keys", "Patterns of keys that are left out."),
        ],
    };
    server
        .into_iter()
        .chain(tls::Settings::specs())
        .chain(behaviour.map(OptionSpec::incidental))
        .chain(selection)
        .chain(feeds)
        .collect()
}

fn keys_spec(role: Role) -> Option<OptionSpec> {
    (role != Role::Sink)
        .then(|| OptionSpec::string("keys", "The pattern of the keys that the plugin may read."))
}

pub fn specs(role: Role) -> Vec<OptionSpec> {
    connection_specs(role).into_iter().chain(keys_spec(role)).chain([connections_spec()]).collect()
}

fn is_redis_url(node: &Node) -> bool {
    let mut urls = node.one_or_many().iter().filter_map(Node::as_str).map(str::to_ascii_lowercase);
    urls.any(|url| ["redis://", "rediss://"].iter().any(|scheme| url.trim().starts_with(scheme)))
}

pub fn is_credential(key: &str, node: &Node) -> bool {
    matches!(key, "auth" | "auth_file" | "user" | "sentinel_auth" | "sentinel_user")
        || key == "url" && is_redis_url(node)
}

/// With `required`, a block that names no server at all is at fault.
pub fn grants(
    reader: &OptionReader,
    block: &Node,
    role: Role,
    required: bool,
) -> Result<BTreeMap<String, Grant>, Problem> {
    let mut grants = BTreeMap::new();
    let own = reader.convert(block, &specs(role))?;
    let connection_specs = connection_specs(role);
    for entry in with_table_entries(block).skip(1) {
        for OptionSpec { name, .. } in &connection_specs {
            let agrees = |node| own.option(name).is_some_and(|own| says_the_same(own, node));
            if let Some(node) = entry.option(name).filter(|node| !agrees(node)) {
                let message = format!(
                    "`{name}` cannot differ inside `tables_configs`; move it to the block, or write a block for each server"
                );
                return Err(reader.problem(node, &message));
            }
        }
    }
    let known: Vec<_> = connection_specs.into_iter().chain(keys_spec(role)).collect();
    for (name, node) in block.option("connections").and_then(Node::members).into_iter().flatten() {
        if sql::options::names_a_database(node) {
            continue;
        }
        let subject = match reader.reporter.dialect() {
            // The one further connection of `copy` and `verify`.
            Dialect::CommandLine => "TO".into(),
            _ => format!("{}, connection `{name}`", reader.subject),
        };
        let reader = OptionReader { subject: &subject, ..*reader };
        reader.warn_of_unknown(node, &known)?;
        grants.insert(name.clone(), grant(&reader, node, role)?);
    }
    let names_a_server = block.option("host").or(block.option("nodes")).is_some()
        || block.option("url").is_some_and(is_redis_url);
    if names_a_server || required && grants.is_empty() {
        grants.insert(String::new(), grant(reader, block, role)?);
    }
    Ok(grants)
}

/// Refuses a plugin that is not bundled, with the pattern that its block seems to mean.
pub fn lacks_key_patterns(reader: &OptionReader, block: &Node, connection: &str) -> Problem {
    let (node, place) = match connection {
        "" => (block, "its block".into()),
        name => (
            block.nearest(&["connections".into(), name.into()]),
            format!("the connection `{name}`"),
        ),
    };
    let text = |name: &str| node.option(name).and_then(Node::typed_text);
    let of_template =
        |key: &str| key.find(['$', '{']).map_or(key.into(), |end| format!("{}*", &key[..end]));
    let pattern = text("keys").map(String::from).or(text("key").map(of_template));
    let message = format!(
        "a plugin that is not bundled reaches only the keys that you name; add this line to {place}: sandbox.keys = [{:?}]",
        pattern.unwrap_or("PREFIX:*".into())
    );
    reader.problem(node, &message)
}

fn says_the_same(one: &Node, other: &Node) -> bool {
    let texts = one.one_or_many().iter().map(Node::typed_text);
    texts.eq(other.one_or_many().iter().map(Node::typed_text))
}

fn grant(reader: &OptionReader, block: &Node, role: Role) -> Result<Grant, Problem> {
    let mut written: Written = reader.read(block, &connection_specs(role))?;
    let problem = |option: &str, message: &str| reader.problem_with(block, option, message);
    let dialect = reader.reporter.dialect();
    let names_a_server = block.option("host").or(block.option("nodes")).is_some();
    if let Some(node) = block.option("url").filter(|node| is_redis_url(node) || !names_a_server) {
        if node.one_or_many().len() != 1 && matches!(written.mode, Mode::Single | Mode::Auto)
            || node.one_or_many().is_empty()
        {
            let message = match dialect {
                Dialect::ArkFlow => "`urls` must list at least one URL",
                _ => "`url` must be one URL, or with mode = cluster a list of them",
            };
            return Err(reader.problem(node, message));
        }
        for url in node.one_or_many() {
            let text = url.as_str().unwrap_or_default();
            written
                .apply_url(text, block, dialect)
                .map_err(|message| reader.problem(url, &message))?;
        }
    }
    written.auth = password_file::password(reader, block, "auth_file", written.auth.take())?;
    let unused: &[&str] = match written.mode {
        Mode::Single => &[
            "nodes",
            "master_name",
            "sentinel_auth",
            "sentinel_user",
            "read_from",
            "wait_for_replicas",
        ],
        Mode::Cluster => &["host", "master_name", "sentinel_auth", "sentinel_user"],
        Mode::Sentinel => &["host"],
        Mode::Auto => &["nodes", "master_name", "sentinel_auth", "sentinel_user"],
    };
    let servers = written.servers(reader, block)?;
    for option in unused.iter().filter(|option| block.option(option).is_some()) {
        let mode = format!("{:?}", written.mode).to_lowercase();
        reader.warn(block, option, &format!("`{option}` is ignored with mode = {mode}"))?;
    }
    let tls = tls_settings(reader, block)?;
    if !written.tls
        && tls != tls::Settings::default()
        && block.option("sandbox.tcp").or(block.option("sandbox.http")).is_none()
    {
        return Err(problem(
            "tls",
            "`tls_ca`, `tls_cert`, `tls_key` and `tls_verify` need tls = true, or a rediss:// URL",
        ));
    }

    let patterns = with_table_entries(block).filter_map(|entry| entry.option("keys"));
    let patterns: Vec<String> =
        patterns.filter_map(|node| node.typed_text().map(Into::into)).collect();
    let feed = match (written.lists.take(), written.channels.take(), written.patterns.take()) {
        (None, None, None) => None,
        (Some(keys), None, None) if !keys.is_empty() => Some(Feed::Lists(keys)),
        (None, Some(names), None) if !names.is_empty() => Some(Feed::Channels(names)),
        (None, None, Some(names)) if !names.is_empty() => Some(Feed::Patterns(names)),
        _ => {
            let message =
                "`consume` takes one of lists, channels and patterns, with at least one name";
            return Err(problem("consume", message));
        }
    };
    let narrowed = written.narrowed.as_deref();
    let mut keys = match role {
        Role::Sink => KeyAccess::writing(narrowed),
        _ => KeyAccess::reading(&patterns, narrowed),
    };
    keys.reads_back = keys.writes && written.read_back == Some(true);
    keys.deletes_missing = written.delete_missing == Some(true);
    keys.select(written.include_keys.as_deref(), &written.exclude_keys);
    keys.group.clone_from(&written.group);
    Ok(Grant {
        servers,
        login: login(&written.user, &written.auth),
        database: written.db_num,
        tls: written.tls.then_some(tls),
        keys,
        key_types: if role == Role::Source { key_types(block) } else { Vec::new() },
        outline: Outline::of(block).filter(|_| role == Role::Sink),
        read_from_replicas: written.mode != Mode::Single
            && feed.is_none()
            && written.group.is_none()
            && written.read_from.as_deref() == Some("replica"),
        wait_for_replicas: written.wait_for_replicas == Some(true),
        timeout: Duration::from_millis(written.timeout_ms),
        reconnect_timeout: Duration::from_millis(written.reconnect_timeout_ms),
        max_value_bytes: written.max_value_bytes,
        feed,
        follow: None,
    })
}

/// Those that a source's `data_type` options name.
fn key_types(block: &Node) -> Vec<String> {
    let mut types = Vec::new();
    block.clone().visit_scalars(|keys, node| {
        let name = node.typed_text().unwrap_or_default().to_lowercase();
        if keys.last().is_some_and(|key| key == "data_type") {
            types.push(if name == "key" { "string".into() } else { name });
        }
    });
    types
}

/// Blank means none.
fn login(user: &Option<String>, password: &Option<String>) -> Login {
    let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
    Login { user: given(user), password: given(password) }
}

impl Written {
    /// The URL is never quoted in an error, since a malformed one may show its password anywhere.
    fn apply_url(&mut self, url: &str, block: &Node, dialect: Dialect) -> Result<(), String> {
        let form = &format!(
            "{} must be redis://[[user]:password@]host[:port][/db], or rediss:// for TLS, with special characters in the password percent-encoded",
            dialect.term(Term::RedisUrl)
        );
        let url = url::Url::parse(url.trim()).map_err(|_| form)?;
        if !matches!(url.scheme(), "redis" | "rediss") || url.query().or(url.fragment()).is_some() {
            return Err(form.into());
        }
        // The crate is built without its own TLS, and would refuse the scheme.
        let (tls, mut plain) = (url.scheme() == "rediss", url.clone());
        plain.set_scheme("redis").map_err(|()| form)?;
        let info = plain.into_connection_info().map_err(|_| form)?;
        let (ConnectionAddr::Tcp(host, port), settings) = (info.addr(), info.redis_settings())
        else {
            return Err(form.into());
        };

        let in_url = [
            ("host", true),
            ("port", true),
            ("nodes", true),
            ("auth", settings.password().is_some()),
            ("user", settings.username().is_some()),
            ("db_num", url.path().len() > 1),
            ("tls", self.tls != tls),
        ];
        if let Some((option, _)) =
            in_url.iter().find(|(option, given)| *given && block.option(option).is_some())
        {
            return Err(format!(
                "`url` and `{option}` both say how to connect; write only one of them"
            ));
        }
        let differs = |now: Option<&str>, before: &Option<String>| {
            now.zip(before.as_deref()).is_some_and(|(a, b)| a != b)
        };
        if !self.nodes.is_empty()
            && (self.tls != tls
                || differs(settings.password(), &self.auth)
                || differs(settings.username(), &self.user))
        {
            return Err("the URLs of one cluster must have the same scheme and login".into());
        }
        (self.host, self.port, self.tls) = (Some(host.clone()), (*port).into(), tls);
        self.nodes.push(Address::new(host, *port).to_string());
        self.auth = settings.password().map(Into::into).or(self.auth.take());
        self.user = settings.username().map(Into::into).or(self.user.take());
        self.db_num = self.db_num.max(settings.db().try_into().map_err(|_| form)?);
        Ok(())
    }

    fn servers(&self, reader: &OptionReader, block: &Node) -> Result<Servers, Problem> {
        let problem = |option: &str, message: &str| reader.problem_with(block, option, message);
        if matches!(self.mode, Mode::Single | Mode::Auto) {
            let hint = if self.nodes.is_empty() {
                "or write `url`"
            } else {
                "or set mode = cluster to use `nodes`"
            };
            let host = self.host.as_deref().filter(|host| !host.trim().is_empty());
            let host = host.ok_or_else(|| {
                problem(
                    "host",
                    &format!("`host` is required and must not be blank in single mode; {hint}"),
                )
            })?;
            if host.contains('/') || host.matches(':').count() == 1 {
                let message = "`host` takes only the name or address; put the port in `port`";
                return Err(problem("host", message));
            }
            let port = u16::try_from(self.port).ok().filter(|&port| port > 0);
            let port = port.ok_or_else(|| {
                problem("port", &format!("`port` must be between 1 and 65535, not {}", self.port))
            })?;
            let servers = if self.mode == Mode::Auto { Servers::Either } else { Servers::Single };
            return Ok(servers(Address::new(host, port)));
        }
        if self.nodes.is_empty() {
            return Err(problem(
                "nodes",
                "`nodes` is required and must not be empty in this mode: a list of \"host:port\"",
            ));
        }
        let nodes = addresses(reader, block, "nodes", &self.nodes)?;
        if self.mode == Mode::Cluster {
            return Ok(Servers::Cluster(nodes));
        }
        let master_name = self.master_name.clone().filter(|name| !name.trim().is_empty());
        let master_name = master_name.ok_or_else(|| {
            problem("master_name", "`master_name` is required with mode = sentinel")
        })?;
        Ok(Servers::Sentinel {
            sentinels: nodes,
            master_name,
            login: login(&self.sentinel_user, &self.sentinel_auth),
        })
    }
}
