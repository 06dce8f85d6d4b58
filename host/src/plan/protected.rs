//! Finds the files and folders that no plugin of a job may reach.

use std::path::PathBuf;

use rtunnel_job::{Job, Node, Purpose, expand};

use crate::capability::files::Protected;
use crate::capability::sql::jdbc_url::is_file_parameter;
use crate::engine::submit::find_jar;
use crate::net;
use crate::plugin::{Home, cache_folder, precompiled};

/// All blocks are looked at before any is planned, since planning may run a source.
pub fn protected(job: &Job) -> Protected {
    let hosts_own = [
        (Purpose::PluginHome, Home::locate().folder().ok().map(PathBuf::from)),
        (Purpose::CodeCache, cache_folder()),
        (Purpose::CodeCache, precompiled::folder()),
        (Purpose::Program, std::env::current_exe().ok()),
        (Purpose::Program, find_jar("Flink").ok()),
        (Purpose::Program, find_jar("Spark").ok()),
    ];
    let hosts_own = hosts_own.into_iter().filter_map(|(purpose, path)| Some((purpose, path?)));
    let logins = job.blocks.iter().flat_map(|block| login_files(&block.options));
    let logins = logins.map(|path| (Purpose::LoginFile, path));
    Protected::new(job.settings.protected.iter().cloned().chain(hosts_own).chain(logins))
}

/// Those that options name, or the parameters or `properties` of a JDBC URL.
fn login_files(options: &Node) -> Vec<PathBuf> {
    let is_login_file = |name: &str| {
        let last = name.rsplit('.').next().unwrap_or(name);
        net::names_login_file(&last.to_ascii_lowercase()) || is_file_parameter(last)
    };
    let mut paths = Vec::new();
    options.clone().visit_scalars(|keys, node| {
        let Some(text) = node.typed_text() else { return };
        let text = expand(text, |name, _| std::env::var(name).ok());
        if keys.last().is_some_and(|key| is_login_file(key)) {
            paths.push(text.into());
        } else if let Some((_, query)) = text.trim().split_once('?') {
            let parameters = url::form_urlencoded::parse(query.as_bytes());
            let named = parameters.filter(|(name, _)| is_login_file(name));
            paths.extend(named.map(|(_, path)| PathBuf::from(&*path)));
        }
    });
    // Only a file can be one, and a column named `sslkey` must not protect the folder `string`.
    paths.retain(|path: &PathBuf| path.is_file());
    paths
}
