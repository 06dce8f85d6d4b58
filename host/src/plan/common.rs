//! The options that the host reads from every block, whatever its plugin.

use std::time::Duration;

use rtunnel_contract::{OptionSpec, Role};
use rtunnel_job::{Node, OptionReader, Problem};

use crate::capability::megabytes;
use crate::sandbox::Limits;

pub struct Common {
    pub limits: Limits,
    pub min_rows: u64,
    pub allow_duplicates: bool,
}

impl Common {
    pub fn specs(role: Role) -> Vec<OptionSpec> {
        let min_rows = OptionSpec::integer(
            "min_rows",
            0..=i64::MAX,
            "Fail the job, before sinks commit, if fewer rows were read.",
        );
        let limits = [
            OptionSpec::string("sandbox.memory", "The most memory for each instance.")
                .default("512MB"),
            OptionSpec::string("sandbox.timeout", "The most computing time for one call.")
                .default("30s"),
            OptionSpec::string("sandbox.wait", "The most time for one call, waiting included.")
                .default("10m"),
        ];
        let duplicates = OptionSpec::boolean(
            "allow_duplicates",
            "Let the job be continued or restarted, although a sink that appends then doubles some rows.",
        );
        let own = match role {
            Role::Source => Some(min_rows),
            Role::Transform => None,
            Role::Sink => Some(duplicates),
        };
        own.into_iter().chain(limits).map(OptionSpec::incidental).collect()
    }

    pub fn read(reader: &OptionReader, block: &Node, role: Role) -> Result<Self, Problem> {
        let options = reader.convert(block, &Self::specs(role))?;
        let text = |name: &str| options.option(name).and_then(Node::typed_text).unwrap_or_default();
        let refuse = |name: &str, form: &str| {
            reader.problem_with(block, name, &format!("`{name}` must be {form}"))
        };
        let duration = |name: &str| {
            let parsed = text(name).parse::<jiff::SignedDuration>().ok();
            parsed
                .and_then(|parsed| Duration::try_from(parsed).ok())
                .filter(|parsed| !parsed.is_zero())
                .ok_or_else(|| refuse(name, "a time with its unit, such as 500ms, 30s or 10m"))
        };
        let memory = megabytes(text("sandbox.memory"))
            .filter(|megabytes| (1..=4096).contains(megabytes))
            .ok_or_else(|| refuse("sandbox.memory", "a size with its unit, from 1MB to 4GB"))?;
        let limits = Limits {
            memory: memory << 20,
            timeout: duration("sandbox.timeout")?,
            wait: duration("sandbox.wait")?,
        };
        Ok(Self {
            limits,
            min_rows: text("min_rows").parse().unwrap_or(0),
            allow_duplicates: text("allow_duplicates") == "true",
        })
    }
}
