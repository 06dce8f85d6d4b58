//! From the messages of `pgoutput` to rows.

use std::time::Duration;

use pgwire_replication::Lsn;
use pgwire_replication::protocol::replication::pg_to_unix_timestamp;
use postgres_protocol::Oid;
use rtunnel_contract::RowKind;

use super::pgoutput::{self, Cell, Message};
use super::{Place, Wal};
use crate::capability::sql::change_log::feed::LogSource;
use crate::capability::sql::change_log::outbox::{Outbox, Rows};
use crate::capability::sql::change_log::subscription::{diverged, title};
use crate::capability::sql::{Parameter, Trouble};

/// How the rows of one table or partition are logged.
pub struct Layout {
    table: usize,
    /// For each captured column, its place in a logged row. A partition may have another order.
    positions: Vec<usize>,
}

fn malformed() -> Trouble {
    Trouble::Unusable("the log has a message that rtunnel cannot read".into())
}

impl Layout {
    /// `old` has the large values that an update has left alone.
    fn push(
        &self,
        cells: &[Cell],
        old: &[Cell],
        kind: RowKind,
        rows: &mut Rows,
    ) -> Result<(), Trouble> {
        for &position in &self.positions {
            let cell =
                cells.get(position).filter(|&&cell| cell != Cell::Unchanged).or(old.get(position));
            rows.cells.push(match cell {
                Some(Cell::Null) => Parameter::Null,
                Some(Cell::Text(text)) => Parameter::Text(text),
                Some(Cell::Unchanged) | None => {
                    return Err(diverged("the log lacks a large value of a changed row"));
                }
            });
        }
        rows.end_row(kind)
    }
}

impl Wal {
    pub(super) async fn take_data(
        &mut self,
        bytes: &[u8],
        outbox: &mut Outbox<Place>,
    ) -> Result<(), Trouble> {
        match pgoutput::parse(bytes).ok_or_else(malformed)? {
            Message::Begin { commit_lsn, time, xid } => {
                self.xid = xid;
                outbox.begin(Lsn(commit_lsn).to_string(), pg_to_unix_timestamp(time) / 1000);
            }
            Message::Commit { end_lsn } => outbox.commit().lsn = end_lsn,
            Message::Relation(described) => self.describe(described, outbox).await?,
            Message::Change { oid, is_insert, old, new } => {
                let (described, Some(layout)) = self.described.get(&oid).ok_or_else(malformed)?
                else {
                    return Ok(());
                };
                if !is_insert && (old.is_none() || !described.logs_whole_rows) {
                    return Err(diverged(format_args!(
                        "a change to {} was logged without its old row, for want of REPLICA IDENTITY FULL",
                        title(&self.subscription.tables[layout.table])
                    )));
                }
                let Some(rows) = outbox.next_change(layout.table)? else { return Ok(()) };
                match (old, new) {
                    (Some(old), Some(new)) => {
                        layout.push(&old, &[], RowKind::UpdateBefore, rows)?;
                        layout.push(&new, &old, RowKind::UpdateAfter, rows)?;
                    }
                    (Some(old), None) => layout.push(&old, &[], RowKind::Delete, rows)?,
                    (None, new) => {
                        layout.push(&new.unwrap_or_default(), &[], RowKind::Insert, rows)?
                    }
                }
            }
            Message::Truncate(oids) => self.truncate(&oids)?,
            Message::Other => {}
        }
        Ok(())
    }

    fn truncate(&self, oids: &[Oid]) -> Result<(), Trouble> {
        let truncated = self.relations.iter().filter(|relation| oids.contains(&relation.oid));
        let mut tables: Vec<usize> = truncated.map(|relation| relation.table).collect();
        tables.dedup();
        tables.into_iter().try_for_each(|table| self.subscription.truncated(table))
    }

    async fn describe(
        &mut self,
        described: pgoutput::Relation,
        outbox: &mut Outbox<Place>,
    ) -> Result<(), Trouble> {
        let oid = described.oid;
        if self.described.get(&oid).is_some_and(|(known, _)| *known == described) {
            return Ok(());
        }
        // It may be a new partition, or have a new column.
        let known = self.relations.iter().find(|relation| relation.oid == oid);
        if known.is_none_or(|known| known.columns.len() != described.columns.len()) {
            while self.catalog.is_in_progress(self.xid).await? {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            self.check(outbox).await?;
        }
        let layout = self.lay_out(&described)?;
        self.described.insert(oid, (described, layout));
        Ok(())
    }

    /// A table that the stream has described as any other may since have become a partition.
    pub(super) fn lay_out_new_members(&mut self) -> Result<(), Trouble> {
        let foreign = self.described.values().filter(|(_, layout)| layout.is_none());
        for described in foreign.map(|(described, _)| described.clone()).collect::<Vec<_>>() {
            let layout = self.lay_out(&described)?;
            self.described.insert(described.oid, (described, layout));
        }
        Ok(())
    }

    /// None for a table that is not captured.
    fn lay_out(&self, described: &pgoutput::Relation) -> Result<Option<Layout>, Trouble> {
        let Some(relation) = self.relations.iter().find(|relation| relation.oid == described.oid)
        else {
            return Ok(None);
        };
        let position = |name: &str| {
            let now = relation.columns.iter().find(|column| column.name == name)?;
            let is_same = |logged: &pgoutput::Column| {
                (logged.name.as_str(), logged.type_oid, logged.modifier)
                    == (name, now.type_oid, now.modifier)
            };
            described.columns.iter().position(is_same)
        };
        let positions = self.subscription.tables[relation.table].columns.iter().map(|column| {
            position(&column.name).ok_or_else(|| {
                diverged(format_args!(
                    "the log has rows of {} in which the column `{}` is changed or missing",
                    relation.name, column.name
                ))
            })
        });
        Ok(Some(Layout { table: relation.table, positions: positions.collect::<Result<_, _>>()? }))
    }
}
