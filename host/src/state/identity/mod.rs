//! Whether two jobs are the same job: the same plugins, wired alike, with the same options but for
//! secrets and those that are declared incidental.
//!
//! Options count as they are written, so that a default added in a later release changes nothing.
//! Only their hashes are stored. `spelling` gives the text that is hashed, and `version_1` the text
//! that the first release hashed. An identity has both, so it can be compared with either.
//! `edits` are the differences that a continued job may have if the user accepts them.

mod edits;
mod spelling;
mod version_1;

use std::collections::{BTreeMap, BTreeSet};

use rtunnel_contract::Role;
use rtunnel_job::Settings;
use rtunnel_job::diagnostics::Secrets;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::capability::files;
use crate::net::password_file;
use crate::plan::{Plan, Stage};

/// The fact that holds the version of the others. Version 1 lacks it.
const VERSION: &str = "#version";
/// Stands before an option's name in version 2. Version 1 has the name alone.
const OPTION: &str = "#2 ";

const INPUTS: &str = "#inputs";
const COLUMNS: &str = "#columns";
const ROOTS: &str = "#roots";

/// A job may gain this option. It may not lose it, since its stored commits would depend on it.
const EXACTLY_ONCE: &str = "is_exactly_once";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity(Vec<StageIdentity>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct StageIdentity {
    /// The role and the plugin's name.
    label: String,
    /// The keys are stored, and so never change.
    facts: BTreeMap<String, u64>,
}

impl Identity {
    pub fn of(plan: &Plan) -> Self {
        let secrets = plan.services.reporter.secrets.read();
        Self(plan.stages.iter().map(|stage| StageIdentity::of(stage, &secrets)).collect())
    }

    /// The first thing in which this job differs from an earlier one.
    pub fn difference(&self, earlier: &Self) -> Option<String> {
        let labels =
            |job: &Self| -> Vec<String> { job.0.iter().map(|stage| stage.label.clone()).collect() };
        if labels(self) != labels(earlier) {
            return Some(format!("that one had {}", labels(earlier).join(", ")));
        }
        self.0.iter().zip(&earlier.0).find_map(|(now, then)| {
            Some(format!("{} differs in {}", now.label, spoken(now.changed_facts(then).first()?)))
        })
    }

    /// Differs after any edit of the blocks, or of what the job makes of bad rows.
    pub fn revision(&self, settings: &Settings) -> u64 {
        let limits = (
            settings.max_bad_rows,
            settings.max_bad_share,
            settings.bad_row_window,
            settings.tolerate,
        );
        xxh3_64(&postcard::to_stdvec(&(self, limits)).unwrap_or_default())
    }

    /// Whether the stage at this position has `is_exactly_once` written.
    pub fn chooses_delivery(&self, position: usize) -> bool {
        let stage = self.0.get(position);
        stage.is_some_and(|stage| stage.facts_of(stage.version()).contains_key(EXACTLY_ONCE))
    }
}

impl StageIdentity {
    fn of(stage: &Stage, secrets: &Secrets) -> Self {
        let mut texts = version_1::options(stage, secrets);
        let specs = stage.option_specs();
        let options = spelling::options(&stage.written, stage.role(), &specs, secrets);
        texts.extend(options.into_iter().map(|(name, text)| (format!("{OPTION}{name}"), text)));
        let inputs = stage.inputs.iter().map(|input| format!("{} {};", input.stage, input.rejects));
        texts.insert(INPUTS.into(), inputs.collect());
        let columns = stage.context.outputs.iter().flat_map(|table| table.fields.iter());
        texts.insert(COLUMNS.into(), columns.map(|field| format!("{field};")).collect());
        let roots = files::Grant::identifying(&stage.access.grants)
            .into_iter()
            .map(files::Grant::absolute_root);
        texts.insert(ROOTS.into(), roots.map(|root| format!("{};", root.display())).collect());
        let hashes = texts.into_iter().map(|(name, text)| (name, xxh3_64(text.as_bytes())));
        Self {
            label: format!("{} {}", stage.role(), stage.plugin.spec.name),
            facts: hashes.chain([(VERSION.into(), 2)]).collect(),
        }
    }

    fn version(&self) -> u64 {
        self.facts.get(VERSION).copied().unwrap_or(1)
    }

    /// What that version compares, with the options under their own names.
    fn facts_of(&self, version: u64) -> BTreeMap<&str, u64> {
        let mut facts = BTreeMap::new();
        for (key, &hash) in &self.facts {
            let name = match key.as_str() {
                // A transform's columns follow from its options and inputs, and a later release may
                // declare them wider.
                COLUMNS if self.label.starts_with(Role::Transform.name()) => None,
                name @ (INPUTS | COLUMNS | ROOTS) => Some(name),
                name if version == 1 => Some(name).filter(|name| !name.starts_with('#')),
                name => name.strip_prefix(OPTION),
            };
            facts.extend(name.map(|name| (name, hash)));
        }
        facts
    }

    fn changed_facts<'a>(&'a self, earlier: &'a Self) -> Vec<&'a str> {
        let (now, then) = (self.facts_of(earlier.version()), earlier.facts_of(earlier.version()));
        // Version 1 also has the incidental options, and a job may gain those.
        let counted = self.facts_of(self.version());
        let added = now.keys().filter(|&&name| {
            counted.contains_key(name)
                && name != EXACTLY_ONCE
                && !password_file::OPTIONS.contains(&name)
        });
        let names: BTreeSet<&str> = added.chain(then.keys()).copied().collect();
        // An option comes before its consequences.
        names.into_iter().rev().filter(|name| now.get(name) != then.get(name)).collect()
    }
}

fn spoken(fact: &str) -> String {
    match fact {
        INPUTS => "its inputs".into(),
        COLUMNS => "its columns".into(),
        ROOTS => "the folder that its paths start from".into(),
        option => format!("`{option}`"),
    }
}

/// An `@` behind the host, as in `?email=a@b`, ends no login.
fn without_login(text: &str, secrets: &Secrets) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return text.into() };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let rest = &rest[authority.rfind('@').map_or(0, |at| at + 1)..];
    secrets.mask_url(&format!("{scheme}://{}", rest.replace('@', "%40")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(label: &str, facts: &[(&str, u64)]) -> Identity {
        let facts = facts.iter().map(|&(name, hash)| (name.to_owned(), hash)).collect();
        Identity(vec![StageIdentity { label: label.into(), facts }])
    }

    #[test]
    fn a_job_is_compared_by_the_version_that_was_stored() {
        let current = |query, user| {
            let facts = [(VERSION, 2), ("query", query), ("#2 query", query), ("#2 user", user)];
            job("source Jdbc", &facts)
        };
        let released = job("source Jdbc", &[("query", 1)]);
        assert_eq!(current(1, 5).difference(&released), None);
        assert!(current(2, 5).difference(&released).unwrap().ends_with("`query`"));
        assert!(current(1, 5).difference(&current(1, 6)).unwrap().ends_with("`user`"));
    }

    #[test]
    fn a_released_job_may_gain_only_an_incidental_option() {
        let released = job("source RedisKeys", &[]);
        let gains = |facts| job("source RedisKeys", facts).difference(&released).is_none();
        assert!(gains(&[(VERSION, 2), ("skip_equal", 1)]));
        assert!(!gains(&[(VERSION, 2), ("keys", 1), ("#2 keys", 1)]));
    }

    #[test]
    fn the_columns_of_a_source_count_and_those_of_a_transform_do_not() {
        let differs = |label| job(label, &[(COLUMNS, 1)]).difference(&job(label, &[(COLUMNS, 2)]));
        assert!(differs("source Jdbc").is_some());
        assert_eq!(differs("transform Sql"), None);
    }
}
