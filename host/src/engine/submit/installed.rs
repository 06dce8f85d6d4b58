//! Finding Java and rtunnel's jar. `engine` is spelt as in messages.

use std::env;
use std::path::{Path, PathBuf};

use rtunnel_job::Problem;

/// The major and the minor number.
pub type Version = (u32, u32);

pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// That of the jar in this folder whose name starts with `artifact`.
pub fn version_in(folder: &Path, artifact: &str) -> Option<Version> {
    let mut entries = folder.read_dir().ok()?.flatten();
    entries.find_map(|entry| version_of(entry.file_name().to_str()?, artifact))
}

/// From a name such as `flink-dist-1.20.5.jar` or `spark-core_2.12-3.5.10.jar`.
fn version_of(jar: &str, artifact: &str) -> Option<Version> {
    let (_scala, version) = jar.strip_prefix(artifact)?.split_once('-')?;
    let mut numbers = version.split(['.', '-']).map(|number| number.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}

pub fn check_java(engine: &str) -> Result<(), Problem> {
    let path = env::var_os("PATH").unwrap_or_default();
    let named = variable("JAVA_HOME").map(|home| home.join("bin"));
    let mut folders = named.into_iter().chain(env::split_paths(&path));
    if folders.any(|folder| folder.join("java").is_file()) {
        return Ok(());
    }
    Err(Problem::new(format!(
        "{engine} needs Java, and there is none; install one, and put it on PATH or set JAVA_HOME"
    )))
}

/// It is beside the binary in a build, and under `lib/` in a release.
pub fn find_jar(engine: &str) -> Result<PathBuf, Problem> {
    let (id, overriding) =
        (engine.to_lowercase(), format!("RTUNNEL_{}_JAR", engine.to_uppercase()));
    let (jar, binary) = (format!("rtunnel-{id}.jar"), env::current_exe().unwrap_or_default());
    let folder = binary.parent().unwrap_or(Path::new("."));
    let candidates = match variable(&overriding) {
        Some(named) => vec![named],
        None => vec![folder.join(&jar), folder.with_file_name("lib").join(&jar)],
    };
    candidates.iter().find(|path| path.is_file()).cloned().ok_or_else(|| {
        Problem::new(format!(
            "rtunnel's jar for {engine} is missing: there is no {}; build it with `make {id}`, or name it in {overriding}",
            candidates[0].display()
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_follows_any_scala_version() {
        assert_eq!(version_of("flink-dist_2.11-1.13.6.jar", "flink-dist"), Some((1, 13)));
        assert_eq!(version_of("flink-dist-2.3-SNAPSHOT.jar", "flink-dist"), Some((2, 3)));
        assert_eq!(version_of("flink-csv-1.20.5.jar", "flink-dist"), None);
        assert_eq!(version_of("spark-core_2.13-4.0.0-preview2.jar", "spark-core"), Some((4, 0)));
    }
}
