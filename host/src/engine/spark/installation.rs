//! Finding Spark.

use std::path::PathBuf;

use rtunnel_job::Problem;

use super::ENGINE;
use crate::engine::submit::{check_java, variable, version_in};

pub struct Installation {
    home: PathBuf,
}

impl Installation {
    /// Refuses only a version that is known not to be supported.
    pub fn locate() -> Result<Self, Problem> {
        let home = variable("SPARK_HOME").unwrap_or("/opt/spark".into());
        match version_in(&home.join("jars"), "spark-core") {
            Some((major, minor)) if !((3, 3)..(5, 0)).contains(&(major, minor)) => {
                Err(Problem::new(format!(
                    "Spark {major}.{minor} in {} is not supported; set SPARK_HOME to one from 3.3 to 4.x",
                    home.display()
                )))
            }
            _ => Ok(Self { home }),
        }
    }

    pub fn program(&self) -> PathBuf {
        self.home.join("bin/spark-submit")
    }

    pub fn check_can_run(&self) -> Result<(), Problem> {
        if !self.program().is_file() {
            return Err(Problem::new(format!(
                "there is no Spark at {}: bin/spark-submit is missing; set SPARK_HOME to the folder that Spark is installed in",
                self.home.display()
            )));
        }
        // That script may set JAVA_HOME.
        let folder = variable("SPARK_CONF_DIR").unwrap_or(self.home.join("conf"));
        if folder.join("spark-env.sh").is_file() { Ok(()) } else { check_java(ENGINE) }
    }
}
