//! What a key holds, in little memory and whatever its encoding: the sum of its elements' hashes.
//! Where order matters, an element includes its position.

use std::collections::BTreeMap;

use rtunnel_rdb::dump;
use rtunnel_sdk::Result;
use rtunnel_sdk::formats::quote;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::digest::chain;
use crate::endpoint::{KeyState, are_near};
use crate::steps::{self, Step};
use crate::walk::{Content, Piece};

#[derive(Default)]
pub struct Fingerprint {
    type_name: String,
    state: Option<KeyState>,
    sum: u128,
    /// Bytes of a string, and otherwise elements.
    size: u64,
    /// By the hash of the field's name.
    field_expiries: Vec<(u64, i64)>,
    /// Each element by what a message calls it, with its hash and its value as shown.
    /// None once there are too many.
    details: Option<BTreeMap<String, (u128, String)>>,
}

/// Names an element, such as "the field `a`".
type Label<'a> = (&'static str, &'a [&'a [u8]]);

impl Fingerprint {
    /// Of a key that is known not to exist.
    pub fn absent() -> Self {
        Self { state: Some(KeyState::Gone), ..Self::default() }
    }

    pub fn is_present(&self) -> bool {
        matches!(self.state, Some(KeyState::Present(_)))
    }

    /// For a value that was read under a name with an expiry of its own.
    pub fn set_expiry(&mut self, moment: Option<i64>) {
        if self.is_present() {
            self.state = Some(KeyState::Present(moment));
        }
    }

    /// Each remembered element takes one off `detail_left`.
    pub fn absorb(&mut self, piece: Piece, detail_left: &mut usize) -> Result<()> {
        if piece.part == 0 {
            *self = Self {
                type_name: piece.type_name,
                details: Some(BTreeMap::new()),
                ..Self::default()
            };
        }
        self.state = piece.state;
        match &piece.content {
            Content::Nothing => {}
            Content::Dump(dump) => {
                let value = dump::value(dump).unwrap_or_default();
                self.add(("the serialized form", &[]), &[value], detail_left);
            }
            Content::Steps(encoded) => {
                steps::decode(encoded)?.iter().for_each(|step| self.add_step(step, detail_left))
            }
        }
        if self.state.is_some() {
            self.field_expiries.sort_unstable();
        }
        Ok(())
    }

    fn add_step(&mut self, step: &Step, left: &mut usize) {
        match (step.verb, &step.arguments[..]) {
            _ if step.is_optional() => {}
            ("SET" | "APPEND", [bytes]) => {
                let offset = self.size.to_string();
                let label: Label = if self.size == 0 {
                    ("the value", &[])
                } else {
                    ("the megabyte at", &[offset.as_bytes()])
                };
                self.add(label, &[bytes], left);
                self.size += bytes.len() as u64;
            }
            ("RPUSH", elements) => {
                for element in elements {
                    self.add(
                        ("the element", &[itoa::Buffer::new().format(self.size).as_bytes()]),
                        &[element],
                        left,
                    );
                    self.size += 1;
                }
            }
            ("SADD", members) => {
                members.iter().for_each(|member| self.add(("the member", &[member]), &[], left));
                self.size += members.len() as u64;
            }
            ("ZADD", pairs) => {
                for [score, member] in pairs.as_chunks().0 {
                    self.add(("the member", &[member]), &[&canonical_score(score)], left);
                    self.size += 1;
                }
            }
            ("HSET", pairs) => {
                pairs
                    .as_chunks()
                    .0
                    .iter()
                    .for_each(|[field, value]| self.add(("the field", &[field]), &[value], left));
                self.size += pairs.len() as u64 / 2;
            }
            ("HPEXPIREAT", [moment, _, _, fields @ ..]) => {
                let moment = String::from_utf8_lossy(moment).parse().unwrap_or(0);
                self.field_expiries.extend(fields.iter().map(|field| (xxh3_64(field), moment)));
            }
            ("XADD", [b"MAXLEN", ..]) => {}
            ("XADD", [id, fields @ ..]) => {
                self.add(("the entry", &[id]), fields, left);
                self.size += 1;
            }
            ("XSETID", last) => self.add(("the last ID", &[]), last, left),
            ("XGROUP", [b"CREATE", group, delivered]) => {
                self.add(("the position of the group", &[group]), &[delivered], left)
            }
            ("XGROUP", [_, names @ ..]) => self.add(("the group's consumer", names), &[], left),
            ("XCLAIM", [group, consumer, _, id, _, _idle, _, deliveries, ..]) => {
                self.add(
                    ("the group's pending entry", &[group, id]),
                    &[consumer, deliveries],
                    left,
                );
            }
            (_, words) => self.add(("the value", &[]), words, left),
        }
    }

    fn add(&mut self, (noun, names): Label, value: &[&[u8]], detail_left: &mut usize) {
        let hash = names.iter().chain(value).fold(xxh3_128(noun.as_bytes()), chain);
        self.sum = self.sum.wrapping_add(hash);
        match (&mut self.details, detail_left.checked_sub(1)) {
            (Some(details), Some(left)) => {
                let shown = |words: &[&[u8]]| {
                    words.iter().take(8).map(|word| format!(" {}", quote(word))).collect::<String>()
                };
                details.insert(format!("{noun}{}", shown(names)), (hash, shown(value)));
                *detail_left = left;
            }
            _ => self.details = None,
        }
    }

    /// Of the source's key from the target's: its kind, and what differs. `now` is in Unix milliseconds.
    pub fn difference(
        &self,
        target: &Self,
        tolerance: i64,
        now: i64,
    ) -> Option<(&'static str, String)> {
        let is_due = |moment: Option<i64>| {
            moment.is_some_and(|moment| moment.saturating_sub(now) <= tolerance)
        };
        let (ours, theirs) = match (self.state?, target.state?) {
            (KeyState::Present(ours), KeyState::Present(theirs)) => (ours, theirs),
            (KeyState::Present(moment), KeyState::Gone) if !is_due(moment) => {
                return Some((
                    "missing",
                    format!("the source has a key of type {}", self.type_name),
                ));
            }
            (KeyState::Gone, KeyState::Present(moment)) if !is_due(moment) => {
                return Some((
                    "extra",
                    format!("the target has a key of type {}", target.type_name),
                ));
            }
            _ => return None,
        };
        let fields = || self.field_expiries.iter().zip(&target.field_expiries);
        if self.type_name != target.type_name {
            Some((
                "type",
                format!("{} in the source, {} in the target", self.type_name, target.type_name),
            ))
        } else if self.sum != target.sum {
            Some(("value", self.value_difference(target)))
        } else if !KeyState::Present(ours).is_near(KeyState::Present(theirs), tolerance) {
            let left = |moment: Option<i64>| {
                moment.map_or("never".into(), |moment| {
                    format!("in {:.1} s", moment.saturating_sub(now) as f64 / 1000.0)
                })
            };
            Some((
                "expiry",
                format!("{} in the source, {} in the target", left(ours), left(theirs)),
            ))
        } else if self.field_expiries.len() != target.field_expiries.len()
            || fields()
                .any(|(ours, theirs)| ours.0 != theirs.0 || !are_near(ours.1, theirs.1, tolerance))
        {
            Some(("expiry", "some of its fields expire at other moments".into()))
        } else {
            None
        }
    }

    fn value_difference(&self, target: &Self) -> String {
        let unit = if self.type_name == "string" { "bytes" } else { "elements" };
        let sizes = (self.size != target.size)
            .then(|| format!("{} {unit} in the source, {} in the target", self.size, target.size));
        let element =
            self.details.as_ref().zip(target.details.as_ref()).and_then(|(ours, theirs)| {
                ours.keys().chain(theirs.keys()).find_map(|label| {
                    match (ours.get(label), theirs.get(label)) {
                        (Some(ours), Some(theirs)) if ours.0 == theirs.0 => None,
                        (Some(ours), Some(theirs)) if ours.1 == theirs.1 => {
                            Some(format!("{label} differs beyond its start"))
                        }
                        (Some(ours), Some(theirs)) => Some(format!(
                            "{label} is{} in the source,{} in the target",
                            ours.1, theirs.1
                        )),
                        (Some(_), None) => Some(format!("{label} is only in the source")),
                        (None, _) => Some(format!("{label} is only in the target")),
                    }
                })
            });
        let found: Vec<String> = element.into_iter().chain(sizes).collect();
        if found.is_empty() {
            format!("some of its {} {unit} differ", self.size)
        } else {
            found.join("; ")
        }
    }
}

/// Servers spell the same double with different digits, and some lose the sign of zero.
fn canonical_score(text: &[u8]) -> Vec<u8> {
    let score = str::from_utf8(text).ok().and_then(|text| text.parse::<f64>().ok());
    score.map_or_else(|| text.into(), |score| format!("{:?}", score + 0.0).into())
}
