//! The events of the binary log: where its transactions begin and end, and what they change.

use std::collections::HashSet;
use std::io;

use bytes::Buf;
use crc::{CRC_32_ISO_HDLC, Crc};
use mysql_common::binlog::consts::{EventFlags, EventType};
use mysql_common::binlog::events::{Event, EventData, GtidEvent, RowsEventData, TableMapEvent};
use mysql_common::proto::MySerialize;
use rtunnel_contract::change_log::CapturedTable;

use super::gtids::Origin;
use super::rows::Layout;
use super::statement::{Effect, Statement, Token, tokenize};
use super::{Binlog, Gtids, Place};
use crate::capability::sql::Trouble;
use crate::capability::sql::change_log::outbox::Outbox;
use crate::capability::sql::change_log::settings::Offset;
use crate::capability::sql::change_log::subscription::{diverged, title};

// The types that the crate does not know.
const HEARTBEAT_V2: u8 = 41;
const MARIADB_GTID: u8 = 162;
const MARIADB_NOTES: [u8; 4] = [160, 161, 163, 164];

const CHECKSUM: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);

/// In MariaDB's GTID event: a statement follows that has no BEGIN and no COMMIT.
const STANDS_ALONE: u8 = 1;

/// What a table's number stands for in the events behind its map.
pub struct Mapped {
    /// The map's own bytes. Each transaction brings it again, mostly unchanged.
    bytes: Vec<u8>,
    /// None for a table that is not captured.
    layout: Option<Layout>,
    /// The captured tables that its changes may cascade into.
    dependents: Vec<usize>,
}

#[derive(Default)]
pub struct Transaction {
    gtid: Option<Gtid>,
    /// It goes on until a commit, and is not just the next statement.
    is_explicit: bool,
    /// It is from before `startup.timestamp`.
    is_early: bool,
    /// Its events came in one compressed event, whose end is the only true position.
    is_compressed: bool,
    /// Its name, if it is part of an XA transaction.
    xa: Option<String>,
    /// A captured table that it has changed.
    changed: Option<usize>,
}

enum Gtid {
    MySql(Origin, u64),
    MariaDb { domain: u32, server: u32, number: u64 },
}

fn unreadable(error: impl Into<io::Error>) -> Trouble {
    Trouble::Unusable(format!("an event of the log cannot be read: {}", error.into()))
}

/// MariaDB's first event has a checksum, which the crate cannot know before it has read the second.
fn file_name(rotation: &Event, name: &[u8]) -> String {
    let mut bytes = Vec::new();
    rotation.header().serialize(&mut bytes);
    bytes.extend(rotation.data());
    let is_summed = bytes
        .split_last_chunk()
        .is_some_and(|(summed, sum)| CHECKSUM.checksum(summed) == u32::from_le_bytes(*sum));
    String::from_utf8_lossy(&name[..name.len().saturating_sub(if is_summed { 4 } else { 0 })])
        .into()
}

impl Binlog {
    pub(super) async fn take_event(
        &mut self,
        event: &Event,
        outbox: &mut Outbox<Place>,
    ) -> Result<(), Trouble> {
        let header = event.header();
        let (code, time) = (header.event_type_raw(), i64::from(header.timestamp()) * 1000);
        let is_rotation = code == EventType::ROTATE_EVENT as u8;
        if !is_rotation && !self.transaction.is_compressed {
            self.advance(header.log_pos());
        }
        match event.read_data().map_err(unreadable)? {
            Some(EventData::RowsEvent(rows)) => self.take_rows(&rows, outbox)?,
            Some(EventData::TableMapEvent(map)) => {
                self.take_map(&map, event.data(), outbox.place())?
            }
            Some(EventData::GtidEvent(gtid)) => self.begin_mysql(&gtid, true, time, outbox)?,
            Some(EventData::AnonymousGtidEvent(anonymous)) => {
                self.begin_mysql(&anonymous.0, false, time, outbox)?
            }
            None if code == MARIADB_GTID => self.begin_mariadb(event, time, outbox)?,
            Some(EventData::XidEvent(_)) => self.commit(outbox),
            Some(EventData::QueryEvent(query)) => {
                self.take_statement(&query.query(), &query.schema(), outbox).await?
            }
            Some(EventData::ExecuteLoadQueryEvent(load)) => {
                self.take_statement(&load.query(), &load.schema(), outbox).await?
            }
            Some(EventData::XaPrepareLogEvent(body)) => {
                self.prepare(body.first() == Some(&1), outbox)?
            }
            Some(EventData::TransactionPayloadEvent(_)) => self.transaction.is_compressed = true,
            Some(EventData::RotateEvent(next)) => {
                self.maps.clear();
                self.reached = Some(Offset {
                    file: file_name(event, next.name_raw()),
                    position: next.position(),
                });
            }
            Some(EventData::FormatDescriptionEvent(_)) => {
                self.check_oldest(time, outbox.place())?
            }
            Some(EventData::IncidentEvent(incident)) => {
                return Err(diverged(format_args!(
                    "the server could not log some changes: {}",
                    incident.message()
                )));
            }
            Some(_) => {}
            None if code == HEARTBEAT_V2 || MARIADB_NOTES.contains(&code) => {}
            None if header.flags().contains(EventFlags::LOG_EVENT_IGNORABLE_F) => {}
            None => {
                return Err(diverged(format_args!(
                    "the log has an event of the type {code}, which may change {}, and which rtunnel cannot read (MariaDB's log_bin_compress makes such events)",
                    self.subscription.settings.selection
                )));
            }
        }
        if outbox.transaction().is_none()
            && self.reached.is_some()
            && self.reached != outbox.place().offset
        {
            outbox.place_mut().offset.clone_from(&self.reached);
        }
        Ok(())
    }

    /// An event that is not in the file has 0. Others have their end, cut to 32 bits.
    fn advance(&mut self, end: u32) {
        let Some(Offset { position, .. }) = self.reached.as_mut().filter(|_| end > 0) else {
            return;
        };
        let step = end.wrapping_sub(*position as u32);
        // A step back is a file's first events, which the server sends again.
        if u64::from(end) > *position || step < 1 << 31 {
            *position += u64::from(step);
        }
    }

    /// `created` is when a file was begun.
    fn check_oldest(&mut self, created: i64, place: &Place) -> Result<(), Trouble> {
        let is_oldest = std::mem::take(&mut self.is_at_oldest);
        let follows_purged = self.reached.as_ref().is_some_and(|reached| reached.file_number() > 1);
        match place.not_before {
            Some(wanted) if is_oldest && follows_purged && created > wanted => {
                Err(Trouble::Unusable(format!(
                    "the oldest log begins at {created}, after `startup.timestamp`; give a later time, or take a snapshot with startup.mode = initial"
                )))
            }
            _ => Ok(()),
        }
    }

    fn begin_mysql(
        &mut self,
        event: &GtidEvent,
        is_named: bool,
        time: i64,
        outbox: &mut Outbox<Place>,
    ) -> Result<(), Trouble> {
        let origin = (event.sid(), event.tag().map(ToString::to_string).unwrap_or_default());
        let committed = (event.immediate_commit_timestamp() / 1000).cast_signed();
        let gtid = is_named.then(|| Gtid::MySql(origin, event.gno()));
        self.open(
            Transaction { gtid, ..Transaction::default() },
            if committed > 0 { committed } else { time + 999 },
            outbox,
        )
    }

    fn begin_mariadb(
        &mut self,
        event: &Event,
        time: i64,
        outbox: &mut Outbox<Place>,
    ) -> Result<(), Trouble> {
        let mut body = event.data();
        let (number, domain) = (
            body.try_get_u64_le().map_err(unreadable)?,
            body.try_get_u32_le().map_err(unreadable)?,
        );
        let is_explicit = body.try_get_u8().map_err(unreadable)? & STANDS_ALONE == 0;
        let gtid = Some(Gtid::MariaDb { domain, server: event.header().server_id(), number });
        // It has only whole seconds.
        self.open(Transaction { gtid, is_explicit, ..Transaction::default() }, time + 999, outbox)
    }

    fn open(
        &mut self,
        mut transaction: Transaction,
        committed: i64,
        outbox: &mut Outbox<Place>,
    ) -> Result<(), Trouble> {
        if outbox.transaction().is_some() {
            return Err(diverged("a transaction in the log breaks off without a commit"));
        }
        if let Some(wanted) = outbox.place().not_before {
            transaction.is_early = committed < wanted;
            outbox.place_mut().not_before.take_if(|_| !transaction.is_early);
        }
        let name = match &transaction.gtid {
            Some(Gtid::MySql((uuid, tag), number)) => {
                format!("{}:{tag}:{number}", hex::encode(uuid))
            }
            Some(Gtid::MariaDb { domain, server, number }) => format!("{domain}-{server}-{number}"),
            None => self.reached.as_ref().map(Offset::to_string).unwrap_or_default(),
        };
        outbox.begin(name, committed);
        self.transaction = transaction;
        Ok(())
    }

    fn commit(&mut self, outbox: &mut Outbox<Place>) {
        match (&mut outbox.commit().gtids, std::mem::take(&mut self.transaction).gtid) {
            (Some(Gtids::MySql(read)), Some(Gtid::MySql(origin, number))) => {
                read.add(origin, (number, number))
            }
            (Some(Gtids::MariaDb(read)), Some(Gtid::MariaDb { domain, server, number })) => {
                _ = read.0.insert(domain, (server, number))
            }
            // GTIDs were turned off, so only the offset says what has been read.
            (gtids, None) => *gtids = None,
            _ => {}
        }
    }

    /// The rows that such a transaction has logged may not stay, and nothing logs their undoing.
    fn refuse_changes(&self, what: &str) -> Result<(), Trouble> {
        self.transaction.changed.map_or(Ok(()), |table| {
            Err(diverged(format_args!(
                "{} was changed in {what}",
                title(&self.subscription.tables[table])
            )))
        })
    }

    fn prepare(&mut self, commits_too: bool, outbox: &mut Outbox<Place>) -> Result<(), Trouble> {
        if !commits_too {
            self.refuse_changes(
                "an XA transaction, whose rows are logged before it is known to commit",
            )?;
            outbox.place_mut().prepared.extend(self.transaction.xa.take());
        }
        self.commit(outbox);
        Ok(())
    }

    async fn take_statement(
        &mut self,
        sql: &str,
        database: &str,
        outbox: &mut Outbox<Place>,
    ) -> Result<(), Trouble> {
        let tokens = tokenize(sql);
        let starts = |words: &[&str]| {
            words.len() <= tokens.len()
                && words.iter().zip(&tokens).all(|(word, token)| token.is(word))
        };
        let xa = || sql.split_whitespace().nth(2).unwrap_or_default().to_owned();
        if starts(&["BEGIN"]) || starts(&["XA", "START"]) {
            self.transaction.is_explicit = true;
        } else if starts(&["XA", "END"]) {
            self.transaction.xa = Some(xa());
        } else if starts(&["XA"]) {
            let was_read = outbox.place_mut().prepared.remove(&xa());
            if starts(&["XA", "COMMIT"])
                && !was_read
                && !self.transaction.is_early
                && !outbox.place().is_before_rows
            {
                let tables = &self.subscription.settings.selection;
                return Err(diverged(format_args!(
                    "an XA transaction from before the job's start has committed, and may have changed {tables}"
                )));
            }
            self.transaction.is_explicit = false;
        } else if starts(&["ROLLBACK"]) {
            self.refuse_changes("a transaction that was rolled back, wholly or to a savepoint, with its rows left in the log")?;
            self.transaction.is_explicit &= starts(&["ROLLBACK", "TO"]);
        } else if starts(&["COMMIT"]) {
            self.transaction.is_explicit = false;
        } else if !self.transaction.is_early && !outbox.place().is_before_rows {
            self.judge(&tokens, database).await?;
        }
        if !self.transaction.is_explicit {
            self.commit(outbox);
        }
        Ok(())
    }

    async fn judge(&mut self, tokens: &[Token], database: &str) -> Result<(), Trouble> {
        let statement = Statement { tokens, database, ignores_case: self.ignores_case() };
        let mut is_harmless = false;
        for (nth, table) in self.subscription.tables.clone().iter().enumerate() {
            match statement.effect_on(table) {
                Some(Effect::Truncates) => self.subscription.truncated(nth)?,
                Some(Effect::Diverges(how)) => {
                    return Err(diverged(format_args!("{} {how}", title(table))));
                }
                Some(Effect::AddsCascade)
                    if !self.subscription.settings.allows_cascades && !self.logs_cascades() =>
                {
                    return Err(diverged(format_args!(
                        "{} was given a foreign key whose CASCADE or SET NULL changes rows without logging them (allow_unlogged_cascades = true goes on)",
                        title(table)
                    )));
                }
                Some(Effect::Alters | Effect::AddsCascade) => {
                    self.cascades[nth] = self.inspect(table).await?.cascades
                }
                Some(Effect::MayWrite) if is_harmless => {}
                Some(Effect::MayWrite) => {
                    let indirect = self.catalog.indirect_writers().await?;
                    let names = statement.names().chain([database]).map(str::to_lowercase);
                    let names: HashSet<String> = names.collect();
                    let is_named = |parts: &Vec<String>| parts.iter().all(|it| names.contains(it));
                    is_harmless = indirect.is_some_and(|indirect| !indirect.iter().any(is_named));
                    if !is_harmless {
                        return Err(diverged(format_args!(
                            "a write that was logged as a statement, by a session's binlog_format, may have changed {} through a trigger, view or function",
                            title(table)
                        )));
                    }
                }
                None => {}
            }
        }
        Ok(())
    }

    fn take_map(
        &mut self,
        map: &TableMapEvent,
        bytes: &[u8],
        place: &Place,
    ) -> Result<(), Trouble> {
        if place.not_before.is_some()
            || self.maps.get(&map.table_id()).is_some_and(|known| known.bytes == bytes)
        {
            return Ok(());
        }
        let (database, name) = (map.database_name(), map.table_name());
        let is_same = |a: &str, b: &str| {
            a == b || self.ignores_case() && a.to_lowercase() == b.to_lowercase()
        };
        let is_it = |other_database: &str, other: &str| {
            is_same(other, &name) && is_same(other_database, &database)
        };
        let tables = &self.subscription.tables;
        let captured =
            tables.iter().position(|CapturedTable { namespace, name, .. }| is_it(namespace, name));
        let layout = captured
            .map(|nth| Layout::new(map, nth, title(&tables[nth]), &self.spellers[nth]))
            .transpose()?;
        let depends = |nth: &usize| {
            self.cascades[*nth].iter().any(|cascade| is_it(&cascade.parent.0, &cascade.parent.1))
        };
        let dependents =
            (0..tables.len()).filter(|_| !self.logs_cascades()).filter(depends).collect();
        self.maps.insert(map.table_id(), Mapped { bytes: bytes.into(), layout, dependents });
        Ok(())
    }

    fn take_rows(
        &mut self,
        rows: &RowsEventData,
        outbox: &mut Outbox<Place>,
    ) -> Result<(), Trouble> {
        if self.transaction.is_early || rows.rows_data().is_empty() {
            return Ok(());
        }
        let Some(Mapped { layout, dependents, .. }) =
            self.maps.get(&rows.table_id()).filter(|_| outbox.transaction().is_some())
        else {
            return Err(Trouble::Unusable(
                "this is in the middle of a transaction; start at a position between two".into(),
            ));
        };
        for &table in dependents.iter().filter(|_| rows.columns_before_image().is_some()) {
            self.subscription.count(table, "changes that may have cascaded");
        }
        let Some(layout) = layout else { return Ok(()) };
        self.transaction.changed = Some(layout.table);
        if outbox.place().is_before_rows {
            outbox.place_mut().is_before_rows = false;
        }
        layout.push_event(rows, outbox)
    }
}
