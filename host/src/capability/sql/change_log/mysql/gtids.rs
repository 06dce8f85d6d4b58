//! Global transaction ids, by which a log can be taken up on another server.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use mysql_common::packets::{GnoInterval, Sid, Tag};
use serde::{Deserialize, Serialize};

/// The server that a transaction began on, and its tag if it has one.
pub type Origin = ([u8; 16], String);

/// MySQL's: for each origin, the numbers as ranges that include both ends, rising and apart.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct GtidSet(BTreeMap<Origin, Vec<(u64, u64)>>);

impl GtidSet {
    pub fn add(&mut self, origin: Origin, (mut first, mut last): (u64, u64)) {
        let ranges = self.0.entry(origin).or_default();
        let start = ranges.partition_point(|range| range.1.saturating_add(1) < first);
        let end = ranges.partition_point(|range| range.0 <= last.saturating_add(1));
        if start < end {
            (first, last) = (first.min(ranges[start].0), last.max(ranges[end - 1].1));
        }
        ranges.splice(start..end, [(first, last)]);
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.0.iter().all(|(origin, ranges)| {
            let theirs = other.0.get(origin).map_or(&[][..], Vec::as_slice);
            ranges.iter().all(|own| theirs.iter().any(|range| range.0 <= own.0 && own.1 <= range.1))
        })
    }

    /// As a request for the log has it.
    pub fn sids(&self) -> Vec<Sid<'static>> {
        let sid = |((uuid, tag), ranges): (&Origin, &Vec<(u64, u64)>)| {
            let intervals =
                ranges.iter().map(|&(first, last)| GnoInterval::new(first, last.saturating_add(1)));
            let sid = Sid::new(*uuid).with_intervals(intervals.collect());
            match Tag::new(tag.clone()) {
                Ok(tag) => sid.with_tag(tag),
                Err(_) => sid,
            }
        };
        self.0.iter().map(sid).collect()
    }
}

impl FromStr for GtidSet {
    type Err = String;

    /// Reads `uuid:1-5:7:tag:1-2, uuid:3`.
    fn from_str(text: &str) -> Result<Self, String> {
        let (mut set, malformed) = (Self::default(), || format!("`{text}` is no set of GTIDs"));
        for entry in text.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            let (mut parts, mut origin) = (entry.split(':'), Origin::default());
            let digits = parts.next().unwrap_or_default().replace('-', "");
            hex::decode_to_slice(digits, &mut origin.0).map_err(|_| malformed())?;
            for part in parts {
                let (first, last) = part.split_once('-').unwrap_or((part, part));
                match (first.parse(), last.parse()) {
                    (Ok(first), Ok(last)) if first <= last => {
                        set.add(origin.clone(), (first, last))
                    }
                    _ => origin.1 = Tag::new(part).map_err(|_| malformed())?.to_string(),
                }
            }
        }
        Ok(set)
    }
}

impl fmt::Display for GtidSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (nth, ((uuid, tag), ranges)) in self.0.iter().enumerate() {
            let parts = [0..4, 4..6, 6..8, 8..10, 10..16].map(|bytes| hex::encode(&uuid[bytes]));
            let (comma, colon) =
                (if nth == 0 { "" } else { "," }, if tag.is_empty() { "" } else { ":" });
            write!(f, "{comma}{}{colon}{tag}", parts.join("-"))?;
            ranges.iter().try_for_each(|(first, last)| write!(f, ":{first}-{last}"))?;
        }
        Ok(())
    }
}

impl TryFrom<String> for GtidSet {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<GtidSet> for String {
    fn from(set: GtidSet) -> Self {
        set.to_string()
    }
}

/// MariaDB's: for each domain, the server and the number of its latest transaction.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GtidPosition(pub BTreeMap<u32, (u32, u64)>);

impl GtidPosition {
    pub fn is_within(&self, other: &Self) -> bool {
        self.0
            .iter()
            .all(|(domain, own)| other.0.get(domain).is_some_and(|theirs| own.1 <= theirs.1))
    }
}

impl FromStr for GtidPosition {
    type Err = String;

    /// Reads `0-1-25,1-2-7`.
    fn from_str(text: &str) -> Result<Self, String> {
        let gtid = |text: &str| {
            let [domain, server, number] = text.split('-').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some((domain.parse().ok()?, (server.parse().ok()?, number.parse().ok()?)))
        };
        let gtids = text.split(',').map(str::trim).filter(|text| !text.is_empty()).map(gtid);
        gtids
            .collect::<Option<_>>()
            .map(Self)
            .ok_or_else(|| format!("`{text}` is no GTID position"))
    }
}

impl fmt::Display for GtidPosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gtids =
            self.0.iter().map(|(domain, (server, number))| format!("{domain}-{server}-{number}"));
        f.write_str(&gtids.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    type Gtid = (u8, bool, u64);

    fn set(gtids: &[Gtid]) -> GtidSet {
        let mut set = GtidSet::default();
        for &(server, is_tagged, number) in gtids {
            set.add(
                ([server; 16], if is_tagged { "job".into() } else { String::new() }),
                (number, number),
            );
        }
        set
    }

    fn gtids() -> impl Strategy<Value = Vec<Gtid>> {
        prop::collection::vec((0..2_u8, any::<bool>(), 1..9_u64), 0..20)
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_set_is_its_members_in_any_order_and_reads_back(ours in gtids(), more in gtids()) {
            let [members, others] = [&ours, &more].map(|gtids| gtids.iter().copied().collect::<BTreeSet<_>>());
            prop_assert_eq!(set(&ours), set(&Vec::from_iter(members.iter().copied())));
            prop_assert_eq!(set(&ours).to_string().parse(), Ok(set(&ours)));
            prop_assert_eq!(set(&ours).is_within(&set(&more)), members.is_subset(&others));
            prop_assert!(set(&ours).is_within(&set(&[ours.clone(), more].concat())));
        }

        #[test]
        fn a_position_reads_back(domains: BTreeMap<u32, (u32, u64)>) {
            let position = GtidPosition(domains);
            prop_assert_eq!(position.to_string().parse(), Ok(position));
        }
    }

    #[test]
    fn the_servers_spelling_is_read() {
        let uuid = "01010101-0101-0101-0101-010101010101";
        let text = format!("{uuid}:1-2:4:job:7,\n{}:3", uuid.replace('1', "0"));
        let expected = [(1, false, 1), (1, false, 2), (1, false, 4), (1, true, 7), (0, false, 3)];
        assert_eq!(text.parse(), Ok(set(&expected)));
        assert!("nonsense:1".parse::<GtidSet>().is_err() && "0-1".parse::<GtidPosition>().is_err());
    }
}
