//! PostgreSQL logs nothing when a table is dropped or rewritten, or a partition leaves it. So a
//! position holds *stamps* of the catalog, which are compared with it again and again.

use std::collections::BTreeMap;

use postgres_protocol::Oid;
use rtunnel_contract::change_log::CapturedTable;
use serde::{Deserialize, Serialize};

use super::catalog::{Column, Publication, Relation};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stamps {
    publication: String,
    relations: BTreeMap<Oid, RelationStamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct RelationStamp {
    name: String,
    table: usize,
    joined: Option<String>,
    file: Oid,
    toast: Oid,
    /// The number of its last column, captured or not.
    width: i16,
    entries: Vec<Oid>,
    columns: BTreeMap<String, ColumnStamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct ColumnStamp {
    number: i16,
    revision: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    fills_old_rows: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    default: Option<Oid>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<String, String>,
}

fn width(relation: &Relation) -> i16 {
    relation.columns.last().map_or(0, |column| column.number)
}

impl Stamps {
    pub fn new(
        publication: &Publication,
        relations: &[Relation],
        tables: &[CapturedTable],
    ) -> Self {
        let column = |column: &Column| {
            let (Column { number, fills_old_rows, default, .. }, labels) =
                (column, column.labels.clone());
            let revision = column.revision.clone();
            let stamp = ColumnStamp {
                number: *number,
                revision,
                fills_old_rows: *fills_old_rows,
                default: *default,
                labels,
            };
            (column.name.clone(), stamp)
        };
        let stamp = |relation: &Relation| {
            let is_captured =
                |it: &&Column| tables[relation.table].columns.iter().any(|own| own.name == it.name);
            let stamp = RelationStamp {
                name: relation.name.clone(),
                table: relation.table,
                joined: relation.joined.clone(),
                file: relation.file,
                toast: relation.toast,
                width: width(relation),
                entries: relation.entries.iter().map(|&(id, _)| id).collect(),
                columns: relation.columns.iter().filter(is_captured).map(column).collect(),
            };
            (relation.oid, stamp)
        };
        Self {
            publication: publication.revision.clone(),
            relations: relations.iter().map(stamp).collect(),
        }
    }

    pub fn has(&self, oid: Oid) -> bool {
        self.relations.contains_key(&oid)
    }

    /// Whether it has been given a new file since, and not for a new column. A first file has the
    /// number of its table.
    pub fn has_unexplained_file(&self, now: &Relation) -> bool {
        match self.relations.get(&now.oid) {
            Some(then) => then.file != now.file && then.width >= width(now),
            None => now.was_born_in_family && now.kind == 'r' && now.file != now.oid,
        }
    }

    pub fn has_other_toast(&self, now: &Relation) -> bool {
        self.relations.get(&now.oid).is_some_and(|then| then.toast != now.toast)
    }

    /// The first thing that has happened since `earlier`, and that may have changed rows unseen.
    pub fn unlogged_change(&self, earlier: &Self) -> Option<String> {
        let of_tables = earlier.relations.iter().find_map(|(oid, then)| {
            let name = &then.name;
            match self
                .relations
                .get(oid)
                .filter(|now| now.table == then.table && now.joined == then.joined)
            {
                None if then.joined.is_some() => {
                    Some(format!("the partition {name} was dropped or detached"))
                }
                None => {
                    Some(format!("{name} was dropped or renamed, and another table has its name"))
                }
                Some(now) => now.unlogged_change(then),
            }
        });
        let altered =
            "the publication was altered or made anew, and may have left out changes meanwhile";
        of_tables.or_else(|| (self.publication != earlier.publication).then(|| altered.into()))
    }
}

impl RelationStamp {
    fn unlogged_change(&self, earlier: &Self) -> Option<String> {
        let table = &self.name;
        if !earlier.entries.is_empty()
            && !earlier.entries.iter().any(|entry| self.entries.contains(entry))
        {
            return Some(format!("{table} was taken out of the publication"));
        }
        earlier.columns.iter().find_map(|(name, then)| {
            let change = match self.columns.get(name).filter(|now| now.number == then.number) {
                None => "was dropped or renamed",
                Some(now) if self.file != earlier.file && now.was_altered(then) => {
                    "was altered, and the table rewritten"
                }
                Some(now)
                    if then.labels.iter().any(|(id, label)| now.labels.get(id) != Some(label)) =>
                {
                    "has a value that was renamed"
                }
                Some(_) => return None,
            };
            Some(format!("the column `{name}` of {table} {change}"))
        })
    }
}

impl ColumnStamp {
    /// Any rewrite, such as VACUUM FULL, stores the default in the old rows and notes that in the
    /// column. A change of its type would also have made the default anew.
    fn was_altered(&self, earlier: &Self) -> bool {
        let was_only_filled =
            earlier.fills_old_rows && self.default.is_some() && self.default == earlier.default;
        self.revision != earlier.revision && !was_only_filled
    }
}
