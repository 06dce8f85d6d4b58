//! SeaTunnel's `plugin_config`: a connector on each line, between headings such as `--connectors-v2--`.

use std::path::Path;

use rtunnel_job::{Problem, Reporter};

use crate::plugin::{self, Home};

/// SeaTunnel's connectors that a bundled component of another name serves.
const SERVED_BY: [(&str, &str); 4] = [
    ("connector-file-local", "connector-file"),
    ("connector-http-base", "connector-http"),
    ("connector-cdc-mysql", "connector-jdbc"),
    ("connector-cdc-postgres", "connector-jdbc"),
];

fn lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.trim_start_matches('\u{feff}').lines();
    lines
        .map(|line| line.split(" #").next().unwrap_or_default().trim())
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// A mapping starts with a table's heading, or with a key and its value.
pub fn is_one(text: &str) -> bool {
    let is_toml = |line: &str| line.starts_with('[') || line.contains('=') && !line.contains("://");
    lines(text).next().is_some_and(|first| !is_toml(first))
}

/// What `install-plugin` must be given. A line may also be a URL, or a path from the file's folder.
pub fn sources(text: &str, file: &Path, reporter: &Reporter) -> Result<Vec<String>, Problem> {
    let installed = Home::locate().mapping()?.components;
    let (mut sources, mut unknown) = (Vec::new(), Vec::new());
    for line in lines(text).filter(|line| !line.starts_with("--")) {
        let name =
            SERVED_BY.iter().find(|(theirs, _)| *theirs == line).map_or(line, |(_, ours)| ours);
        if line.contains("://") || plugin::is_bundled(name) {
            sources.push(name.to_owned());
        } else if line.ends_with(".wasm") {
            sources.push(file.with_file_name(line).to_string_lossy().into());
        } else if !installed.contains_key(line) {
            unknown.push(line);
        }
    }
    // SeaTunnel's own file lists every connector that it has.
    if !unknown.is_empty() {
        reporter.warn(Problem::new(format!(
            "{}: rtunnel has no plugins for {}; to install one, write its file, URL or oci:// reference in place of its name",
            file.display(),
            unknown.join(", ")
        )))?;
    }
    Ok(sources)
}
