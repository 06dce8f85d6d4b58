//! The job's `env`, as Spark's options.

use std::collections::BTreeMap;

use rtunnel_job::{Problem, Reporter, Settings};

use super::Request;

/// Parts of the names of secret options. Spark's own logs mask only some of these.
const SECRET_WORDS: [&str; 6] =
    ["secret", "password", "token", "credential", "access.key", "account.key"];

#[derive(Default)]
pub struct Configuration {
    /// By their full names.
    options: BTreeMap<String, String>,
    /// The keys of `env` that only the other engines obey.
    ignored: Vec<String>,
}

impl Configuration {
    pub fn read(settings: &Settings) -> Self {
        let mut configuration = Self::default();
        let Some(mut env) = settings.cluster_options.clone() else { return configuration };
        env.visit_scalars(|keys, node| {
            let Some((key, value)) = Some(keys.join(".")).zip(node.typed_text()) else { return };
            if key.starts_with("spark.") {
                // Spark takes a list as its items with commas between them.
                (configuration.options.entry(key))
                    .and_modify(|earlier| *earlier = format!("{earlier},{value}"))
                    .or_insert(value.to_string());
            } else if ["checkpoint.", "job.retry.", "min-pause"]
                .iter()
                .any(|of| key.starts_with(of))
            {
                configuration.ignored.push(format!("`{key}`"));
            }
        });
        configuration
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.options.get(key).map(String::as_str)
    }

    /// The options that keep Spark from running a task or a driver twice at its own will.
    pub(super) fn forced(request: &Request) -> impl Iterator<Item = (&'static str, &'static str)> {
        let on_yarn = (request.master == "yarn").then_some(("spark.yarn.maxAppAttempts", "1"));
        [("spark.speculation", "false")].into_iter().chain(on_yarn)
    }

    pub(super) fn warn_of_unheeded(
        &self,
        request: &Request,
        reporter: &Reporter,
    ) -> Result<(), Problem> {
        if !self.ignored.is_empty() {
            reporter.notice(&Problem::new(format!(
                "env: Spark takes no checkpoints, and retries tasks as spark.task.maxFailures says, so this is ignored: {}",
                self.ignored.join(", ")
            )));
        }
        for (key, forced) in Self::forced(request) {
            let passed = request.options().filter(|(name, _)| *name == key).map(|(_, value)| value);
            if let Some(value) =
                passed.chain(self.get(key)).find(|value| !value.trim().eq_ignore_ascii_case(forced))
            {
                reporter.warn(Problem::new(format!(
                    "{key} = {value} is overridden with {forced}, since it could write rows twice; remove it"
                )))?;
            }
        }
        Ok(())
    }

    /// The secret options, and then those that may stand on a command line.
    pub(super) fn partition(&self, reporter: &Reporter) -> [Vec<(&String, &String)>; 2] {
        let secrets = reporter.secrets.read();
        let is_secret = |&(key, value): &(&String, &String)| {
            // Kubernetes' options that mount a secret only name it, and `spark-submit` needs them.
            let names_one = key.contains(".secrets.") || key.contains(".secretKeyRef.");
            let is_file = key.ends_with("File");
            let has_word = SECRET_WORDS.iter().any(|word| key.to_lowercase().contains(word));
            let is_switch = value.parse::<bool>().is_ok();
            (secrets.is_secret(key) || has_word) && !(names_one || is_file || is_switch)
                || secrets.mask_text(value) != *value
        };
        self.options.iter().partition::<Vec<_>, _>(is_secret).into()
    }
}
