//! Calls the hooks of all capabilities for one stage. [`Capability`](super::Capability) says what each is for.

use std::collections::BTreeMap;

use rtunnel_contract::{Fault, fault};
use rtunnel_job::diagnostics::Problem;
use serde_json::value::RawValue;
use tokio::runtime::Handle;

use super::{ALL, Capability, Pending, Support};
use crate::sandbox::Access;

/// Of the capabilities' saved states.
const VERSION: u32 = 2;

/// JSON documents, by the name that plugins declare their capability under.
#[derive(Default)]
struct Documents(BTreeMap<String, Box<RawValue>>);

impl Documents {
    fn gather(
        ask: impl Fn(&dyn Capability) -> Result<Option<String>, Fault>,
    ) -> Result<Self, Fault> {
        let mut documents = Self::default();
        for capability in ALL {
            if let Some(json) = ask(capability)? {
                documents.0.insert(capability.name().to_string(), RawValue::from_string(json)?);
            }
        }
        Ok(documents)
    }

    fn each(&self) -> impl Iterator<Item = (&dyn Capability, &str)> {
        ALL.into_iter().filter_map(|capability| {
            Some((capability, self.0.get(&capability.name().to_string())?.get()))
        })
    }

    /// `[VERSION, {NAME: DOCUMENT}]`, or no bytes if there is no document.
    fn encode(&self) -> Result<Vec<u8>, Fault> {
        Ok(if self.0.is_empty() { Vec::new() } else { serde_json::to_vec(&(VERSION, &self.0))? })
    }

    fn decode(bytes: &[u8]) -> Result<Self, Fault> {
        let are_known = |documents: &BTreeMap<String, _>| {
            documents.keys().all(|name| ALL.iter().any(|each| each.name().to_string() == *name))
        };
        match bytes.first() {
            None => Ok(Self::default()),
            // Version 1 is the document of the one capability that had any.
            Some(b'{') => Ok(Self([("redis".into(), serde_json::from_slice(bytes)?)].into())),
            Some(_) => match serde_json::from_slice(bytes)? {
                (VERSION, documents) if are_known(&documents) => Ok(Self(documents)),
                _ => Err(fault!("its saved state is from a newer rtunnel")),
            },
        }
    }
}

/// Whether the run that took this [`Lifecycle::snapshot`] wrote exactly once.
pub fn was_exactly_once(snapshot: &[u8]) -> bool {
    let documents = Documents::decode(snapshot).unwrap_or_default();
    documents.each().any(|(capability, saved)| capability.was_exactly_once(saved))
}

/// Each call blocks until the hooks are done.
pub struct Lifecycle<'a> {
    pub stage: &'a Access,
    pub io: &'a Handle,
}

impl<'a> Lifecycle<'a> {
    fn locate<T>(&self, outcome: Result<T, Fault>) -> Result<T, Problem> {
        outcome.map_err(&*self.stage.locate)
    }

    fn run(&self, hook: impl Fn(&dyn Capability) -> Pending<'a>) -> Result<(), Problem> {
        self.locate(ALL.into_iter().try_for_each(|capability| self.io.block_on(hook(capability))))
    }

    fn hand_out(
        &self,
        documents: &[u8],
        hook: impl Fn(&dyn Capability, &str) -> Result<(), Fault>,
    ) -> Result<(), Problem> {
        let documents = self.locate(Documents::decode(documents))?;
        self.locate(documents.each().try_for_each(|(capability, json)| hook(capability, json)))
    }

    pub fn check_beside(&self, all: &[&Access]) -> Result<(), Problem> {
        self.locate(
            ALL.into_iter().try_for_each(|capability| capability.check_beside(self.stage, all)),
        )
    }

    pub fn describe_sources(&self, sources: &[&Access]) -> Result<Vec<u8>, Problem> {
        let described = Documents::gather(|capability| {
            self.io.block_on(capability.describe_sources(self.stage, sources))
        });
        self.locate(described.and_then(|described| described.encode()))
    }

    pub fn watch_sources(&self, described: &[u8]) -> Result<(), Problem> {
        self.hand_out(described, |capability, json| capability.watch_sources(self.stage, json))
    }

    pub fn restore(&self, snapshot: &[u8]) -> Result<(), Problem> {
        self.hand_out(snapshot, |capability, json| capability.restore(self.stage, json))
    }

    pub fn preflight(&self) -> Result<(), Problem> {
        self.run(|capability| capability.preflight(self.stage))
    }

    /// The error is a server that could not be asked.
    fn ask(
        &self,
        hook: impl Fn(&dyn Capability) -> Pending<'a, Support>,
    ) -> Result<Support, Problem> {
        for capability in ALL {
            if let refused @ Support::Refused(_) =
                self.locate(self.io.block_on(hook(capability)))?
            {
                return Ok(refused);
            }
        }
        Ok(Support::Allowed)
    }

    pub fn source_support(&self) -> Result<Support, Problem> {
        self.ask(|capability| capability.source_support(self.stage))
    }

    pub fn exactly_once_support(&self) -> Result<Support, Problem> {
        self.ask(|capability| capability.exactly_once_support(self.stage))
    }

    pub fn finish(&self) {
        ALL.into_iter().for_each(|capability| capability.finish(self.stage));
    }

    pub fn begin(&self, exactly_once: bool) {
        ALL.into_iter().for_each(|capability| capability.begin(self.stage, exactly_once));
    }

    pub fn check_durable(&self) -> Result<(), Problem> {
        self.run(|capability| capability.check_durable(self.stage))
    }

    pub fn snapshot(&self) -> Result<Vec<u8>, Problem> {
        let saved = Documents::gather(|capability| capability.snapshot(self.stage));
        self.locate(saved.and_then(|saved| saved.encode()))
    }

    pub fn after_commit(&self) -> Result<(), Problem> {
        self.run(|capability| capability.after_commit(self.stage))
    }

    pub fn retire_markers(&self) {
        ALL.into_iter().for_each(|capability| capability.retire_markers(self.stage));
    }

    pub fn expire_markers(&self) -> Result<(), Problem> {
        self.run(|capability| capability.expire_markers(self.stage))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshot_of_either_version_is_read_and_a_newer_one_is_refused() {
        let first = r#"{"":{"ledger":{"generation":0,"applied":{},"retired":[],"in_use":true}}}"#;
        let second = Documents::decode(first.as_bytes()).unwrap().encode().unwrap();
        assert_eq!(second, format!(r#"[2,{{"redis":{first}}}]"#).as_bytes());
        assert!(was_exactly_once(first.as_bytes()) && was_exactly_once(&second));
        assert!(!was_exactly_once(b""));
        assert!(Documents::decode(b"[3,{}]").is_err());
        assert!(Documents::decode(br#"[2,{"unheard-of":1}]"#).is_err());
    }
}
