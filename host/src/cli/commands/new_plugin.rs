//! `new-plugin`: a project from `host/templates`, with its own copy of the contract and the SDK.

use std::fs;
use std::path::Path;

use anyhow::{Context, bail, ensure};

use crate::cli::arguments::{Language, NewPlugin};
use crate::cli::{Failure, print};
use crate::plugin::{embedded, is_bundled};

macro_rules! template {
    ($($path:literal),+) => { include_str!(concat!("../../../templates/", $($path),+)) };
}

/// The Python and JavaScript examples stand on the same SDKs and tools.
macro_rules! example {
    ($path:literal) => {
        include_str!(concat!("../../../../examples/plugins/", $path))
    };
}

macro_rules! by_role {
    ($role:expr, $folder:literal, $ending:literal) => {
        match $role {
            "source" => template!($folder, "source", $ending),
            "sink" => template!($folder, "sink", $ending),
            _ => template!($folder, "transform", $ending),
        }
    };
}

/// Where the SDK goes in a Rust project.
const SDK_FOLDER: &str = "rtunnel-sdk";

/// By their paths in the project.
type Files = Vec<(String, &'static str)>;

fn files<const N: usize>(files: [(&str, &'static str); N]) -> Files {
    files.map(|(path, text)| (path.into(), text)).into()
}

/// The files that are the author's.
fn own_files(language: Language, role: &str) -> Files {
    let mut own = match language {
        Language::Rust => files([
            ("Cargo.toml", template!("rust/Cargo.toml.in")),
            (".cargo/config.toml", template!("rust/cargo-config.toml")),
            ("README.md", template!("rust/README.md")),
            (".gitignore", "/target\n"),
            ("src/lib.rs", by_role!(role, "rust/", ".rs")),
        ]),
        Language::Python => files([
            ("requirements.txt", example!("python/requirements.txt")),
            ("pyproject.toml", example!("python/pyproject.toml")),
            ("README.md", template!("python/README.md")),
            (".gitignore", "/.venv\n__pycache__\n*.wasm\n"),
            ("plugin.py", by_role!(role, "python/", ".py")),
        ]),
        Language::Js => files([
            ("package.json", template!("js/package.json")),
            ("README.md", template!("js/README.md")),
            (".gitignore", "/node_modules\n*.wasm\n"),
            ("plugin.js", by_role!(role, "js/", ".js")),
        ]),
    };
    own.extend(files([
        ("plugin-mapping.toml", template!("plugin-mapping.toml")),
        ("job.conf", by_role!(role, "", ".conf")),
    ]));
    own
}

/// The files that are rtunnel's: the contract and the SDK.
fn supplied_files(language: Language) -> Files {
    let sdk = embedded::get().sdk_files.iter();
    let beside = match language {
        Language::Rust => {
            return sdk.map(|(path, text)| (format!("{SDK_FOLDER}/{path}"), *text)).collect();
        }
        Language::Python => files([
            ("rtunnel.py", example!("python/rtunnel.py")),
            ("columns.py", example!("python/columns.py")),
        ]),
        Language::Js => files([
            ("rtunnel.js", example!("js/rtunnel.js")),
            ("columns.js", example!("js/columns.js")),
        ]),
    };
    let contract = sdk.filter(|(path, _)| path.starts_with("wit/"));
    contract.map(|(path, text)| ((*path).into(), *text)).chain(beside).collect()
}

fn write(path: &Path, text: &str) -> anyhow::Result<()> {
    let written =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}

pub fn create(options: &NewPlugin) -> Result<(), Failure> {
    let NewPlugin { dir, role, lang, update } = options;
    if *update {
        refresh(dir)?;
        return print(&format!(
            "The contract and the SDK in {} are now those of rtunnel {}. Build the plugin again.",
            dir.display(),
            env!("CARGO_PKG_VERSION")
        ));
    }
    let (package, plugin) = names(dir)?;
    let built = match lang {
        Language::Rust => {
            format!("target/wasm32-unknown-unknown/release/{}.wasm", package.replace('-', "_"))
        }
        _ => format!("{package}.wasm"),
    };
    for (path, text) in own_files(*lang, role) {
        let filled = text
            .replace("PLUGIN_NAME", &plugin)
            .replace("PLUGIN_ROLE", role)
            .replace("PACKAGE_NAME", &package)
            .replace("BUILT_FILE", &built);
        write(&dir.join(path), &filled)?;
    }
    supplied_files(*lang).iter().try_for_each(|(path, text)| write(&dir.join(path), text))?;
    print(&format!(
        "Made the {role} {plugin} in {}. Its README.md has the commands to test, build and run it.",
        dir.display()
    ))
}

fn refresh(dir: &Path) -> anyhow::Result<()> {
    let signs = [
        ("rtunnel-sdk/wit", Language::Rust),
        ("rtunnel.py", Language::Python),
        ("rtunnel.js", Language::Js),
    ];
    let Some((_, language)) = signs.iter().find(|(sign, _)| dir.join(sign).exists()) else {
        bail!(
            "{} is no plugin's project: it has no rtunnel-sdk, rtunnel.py or rtunnel.js",
            dir.display()
        );
    };
    // A file that this release lacks would break the build. The author's own in `wit` must stay.
    if *language == Language::Rust {
        let folder = dir.join(SDK_FOLDER);
        fs::remove_dir_all(&folder)
            .with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    supplied_files(*language).iter().try_for_each(|(path, text)| write(&dir.join(path), text))
}

/// The package's name and the plugin's, from the folder's: `my-sink` and `MySink`.
fn names(dir: &Path) -> anyhow::Result<(String, String)> {
    ensure!(
        !dir.exists() || dir.read_dir().is_ok_and(|mut entries| entries.next().is_none()),
        "{} is already there and not an empty folder",
        dir.display()
    );
    let folder = std::path::absolute(dir)?
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_ascii_lowercase();
    let words: Vec<&str> = folder
        .split(|character: char| !character.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let package = words.join("-");
    ensure!(
        package.starts_with(|first: char| first.is_ascii_alphabetic()) && package.len() <= 64,
        "the folder's name becomes the plugin's, so it must start with a letter and have at most 64 characters"
    );
    let plugin: String =
        words.iter().map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect();
    ensure!(
        !is_bundled(&package) && !is_bundled(&plugin) && !package.starts_with("rtunnel-"),
        "the name {package} is taken by a part of rtunnel; choose another folder name"
    );
    Ok((package, plugin))
}
