//! Which deployment a block names, and what its plugin may do there.

use std::fmt;
use std::time::Duration;

use rtunnel_contract::Role;
use rtunnel_formats::keys::is_hidden;

use super::GlobSet;
use super::outline::Outline;
use crate::capability;
use crate::capability::redis::follow::Follow;
use crate::net::{Address, Login, tls};

#[derive(Debug, Clone, PartialEq)]
pub struct Grant {
    pub servers: Servers,
    pub login: Login,
    pub database: u32,
    pub tls: Option<tls::Settings>,
    pub keys: KeyAccess,
    /// Those that a source lists, as TYPE names them. Empty if it may read any.
    pub key_types: Vec<String>,
    /// What a sink's `key` and `data_type` say of its keys.
    pub outline: Option<Outline>,
    pub feed: Option<Feed>,
    /// The source may learn which of its keys change.
    pub follow: Option<Follow>,
    pub read_from_replicas: bool,
    /// Where a failover is possible, count a write as done only once the replicas have it.
    pub wait_for_replicas: bool,
    /// For connecting, and for silence while a reply is due.
    pub timeout: Duration,
    pub reconnect_timeout: Duration,
    pub max_value_bytes: usize,
}

/// What a source may take messages from.
#[derive(Debug, Clone, PartialEq)]
pub enum Feed {
    Lists(Vec<String>),
    Channels(Vec<String>),
    Patterns(Vec<String>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Servers {
    Single(Address),
    /// A lone server or a node of a cluster, whichever it turns out to be.
    Either(Address),
    /// Any nodes of the cluster.
    Cluster(Vec<Address>),
    Sentinel {
        sentinels: Vec<Address>,
        master_name: String,
        login: Login,
    },
}

impl Servers {
    /// Those that the job names. The servers that they announce are often known only by IP address.
    pub fn hosts(&self) -> Vec<String> {
        let addresses = match self {
            Self::Single(address) | Self::Either(address) => std::slice::from_ref(address),
            Self::Cluster(addresses) | Self::Sentinel { sentinels: addresses, .. } => addresses,
        };
        addresses.iter().map(|address| address.host.clone()).collect()
    }
}

/// A sink writes, and any other stage reads.
#[derive(Debug, Clone, PartialEq)]
pub struct KeyAccess {
    pub writes: bool,
    /// A sink may also read the keys that it may write: `sandbox.read_back`.
    pub reads_back: bool,
    /// A key must match one of these: the block's `keys`. None for a sink, which has no such option.
    pub patterns: Option<GlobSet>,
    /// It must also match one of these, if there are any: `sandbox.keys`.
    narrowed: Option<GlobSet>,
    /// And one of `include_keys`, if there are any, and none of `exclude_keys`.
    included: Option<GlobSet>,
    excluded: GlobSet,
    /// A sink may list the names of keys, in order to delete those that it did not write.
    pub deletes_missing: bool,
    /// The consumer group in whose name a source may read and acknowledge stream entries.
    pub group: Option<String>,
}

impl KeyAccess {
    pub fn reading(patterns: &[String], narrowed: Option<&[String]>) -> Self {
        Self { writes: false, patterns: Some(GlobSet::new(patterns)), ..Self::writing(narrowed) }
    }

    pub fn writing(narrowed: Option<&[String]>) -> Self {
        let narrowed = narrowed.map(GlobSet::new);
        Self {
            writes: true,
            reads_back: false,
            patterns: None,
            narrowed,
            included: None,
            excluded: GlobSet::new(&[]),
            deletes_missing: false,
            group: None,
        }
    }

    pub fn select(&mut self, included: Option<&[String]>, excluded: &[String]) {
        (self.included, self.excluded) = (included.map(GlobSet::new), GlobSet::new(excluded));
    }

    /// A key must match a pattern of each.
    fn sets(&self) -> impl Iterator<Item = &GlobSet> {
        self.patterns.iter().chain(&self.narrowed).chain(&self.included)
    }

    pub fn is_narrowed(&self) -> bool {
        self.narrowed.is_some()
    }

    /// Whether `sandbox.keys` keeps the plugin from this key.
    pub fn is_narrowed_away(&self, key: &[u8]) -> bool {
        self.narrowed.as_ref().is_some_and(|globs| !globs.matches(key))
    }

    pub fn may_read(&self) -> bool {
        !self.writes || self.reads_back
    }

    /// The markers and temporary keys of any job are hidden.
    pub fn allows(&self, key: &[u8]) -> bool {
        !is_hidden(key)
            && self.sets().all(|globs| globs.matches(key))
            && !self.excluded.matches(key)
    }
}

fn listed<T: fmt::Display>(items: &[T], between: &str) -> String {
    items.iter().map(T::to_string).collect::<Vec<_>>().join(between)
}

impl fmt::Display for KeyAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match (self.writes, self.reads_back) {
            (true, true) => "read, write and delete ",
            (true, false) if self.deletes_missing => "list, write and delete ",
            (true, false) => "write and delete ",
            (false, _) => "read ",
        })?;
        let sets: Vec<&GlobSet> = self.sets().collect();
        if sets.is_empty() {
            f.write_str("any key")?;
        } else if sets.iter().any(|globs| globs.is_empty()) {
            f.write_str("no keys")?;
        } else {
            let sets: Vec<String> = sets.iter().map(|globs| listed(globs, " or ")).collect();
            write!(f, "keys matching {}", sets.join(", and also "))?;
        }
        if self.excluded.is_empty() {
            Ok(())
        } else {
            write!(f, ", but not {}", listed(&self.excluded, " or "))
        }
    }
}

impl fmt::Display for Servers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Single(address) | Self::Either(address) => write!(f, "{address}"),
            Self::Cluster(nodes) => write!(f, "the cluster of {}", listed(nodes, ", ")),
            Self::Sentinel { sentinels, master_name, .. } => {
                write!(f, "master `{master_name}` of the Sentinel at {}", listed(sentinels, ", "))
            }
        }
    }
}

impl capability::Grant for Grant {
    fn describe(&self, _: Role) -> String {
        let Self { keys, database, servers, .. } = self;
        let mut allowed = Vec::from_iter(self.feed.as_ref().map(|feed| match feed {
            Feed::Lists(keys) => format!("take elements from {}", keys.join(", ")),
            Feed::Channels(names) | Feed::Patterns(names) => {
                format!("subscribe to {}", names.join(", "))
            }
        }));
        if self.feed.is_none() || keys.patterns.iter().any(|globs| !globs.is_empty()) {
            allowed.push(keys.to_string());
        }
        allowed
            .extend(keys.group.iter().map(|group| format!("consume them as the group {group},")));
        allowed.extend(self.follow.iter().map(|_| "learn of their changes,".into()));
        let tls = if self.tls.is_some() { ", over TLS" } else { "" };
        format!("{} in Redis database {database} on {servers}{tls}", allowed.join(", and "))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::matches_by_backtracking;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_pattern_agrees_with_backtracking(pattern in "[ab*?]{0,6}", key in "[ab]{0,7}") {
            let expected = matches_by_backtracking(pattern.as_bytes(), key.as_bytes());
            prop_assert_eq!(KeyAccess::reading(&[pattern], None).allows(key.as_bytes()), expected);
        }
    }
}
