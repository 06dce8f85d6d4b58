//! Finding Flink.

use std::path::PathBuf;

use rtunnel_job::Problem;

use super::ENGINE;
use crate::engine::submit::{Version, check_java, variable, version_in};

pub struct Installation {
    home: PathBuf,
    /// None if its libraries do not show it.
    pub version: Option<Version>,
}

impl Installation {
    /// Refuses only a version that is known not to work.
    pub fn locate() -> Result<Self, Problem> {
        let home = variable("FLINK_HOME").unwrap_or("/opt/flink".into());
        match version_in(&home.join("lib"), "flink-dist") {
            Some((major, minor)) if !((1, 12)..(3, 0)).contains(&(major, minor)) => {
                Err(Problem::new(format!(
                    "Flink {major}.{minor} in {} is not supported; set FLINK_HOME to one from 1.12 to 2.x",
                    home.display()
                )))
            }
            version => Ok(Self { home, version }),
        }
    }

    pub fn is_before(&self, version: Version) -> bool {
        self.version.is_some_and(|own| own < version)
    }

    pub fn program(&self) -> PathBuf {
        self.home.join("bin/flink")
    }

    pub fn check_can_run(&self) -> Result<(), Problem> {
        if !self.program().is_file() {
            return Err(Problem::new(format!(
                "there is no Flink at {}: bin/flink is missing; set FLINK_HOME to the folder that Flink is installed in",
                self.home.display()
            )));
        }
        if self.configures_java() { Ok(()) } else { check_java(ENGINE) }
    }

    fn configures_java(&self) -> bool {
        let folder = variable("FLINK_CONF_DIR").unwrap_or(self.home.join("conf"));
        ["config.yaml", "flink-conf.yaml"].iter().any(|name| {
            let text = std::fs::read_to_string(folder.join(name)).unwrap_or_default();
            text.lines().any(|line| line.starts_with("env.java.home"))
        })
    }
}
