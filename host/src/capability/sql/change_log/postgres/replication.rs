//! The replication connection, which makes the slot and then streams from it.

use bytes::Bytes;
use pgwire_replication::Lsn;
use pgwire_replication::protocol::replication::{
    ReplicationCopyData, encode_standby_status_update, parse_copy_data, unix_to_pg_timestamp,
};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend::CopyData;

use super::quote_name;
use crate::capability::sql::postgres::{self, Wire, not_postgres, refusal};
use crate::capability::sql::{Endpoint, Trouble};

pub struct Replication {
    wire: Wire,
}

/// Which server it is, and how far its log goes.
pub struct System {
    pub id: String,
    pub timeline: u32,
    pub end: u64,
}

pub enum Received {
    /// A message of `pgoutput`.
    Data(Bytes),
    /// All before this has been sent.
    Keepalive(u64),
}

pub fn parse_lsn(text: &str) -> Result<u64, Trouble> {
    Lsn::parse(text).map(Lsn::as_u64).map_err(|_| not_postgres())
}

impl Replication {
    pub async fn connect(endpoint: &Endpoint) -> Result<Self, Trouble> {
        Ok(Self { wire: postgres::session(endpoint, true).await? })
    }

    /// The cells of the answer's one row.
    async fn ask(&mut self, command: &str) -> Result<Vec<String>, Trouble> {
        Ok(self.wire.ask(command).await?.row.into_iter().map(Option::unwrap_or_default).collect())
    }

    pub async fn identify(&mut self) -> Result<System, Trouble> {
        let [id, timeline, end, ..] = &self.ask("IDENTIFY_SYSTEM").await?[..] else {
            return Err(not_postgres());
        };
        Ok(System {
            id: id.clone(),
            timeline: timeline.parse().map_err(|_| not_postgres())?,
            end: parse_lsn(end)?,
        })
    }

    /// Where the history of the timeline `now` left an `earlier` one, if it comes from that.
    pub async fn fork(&mut self, now: u32, earlier: u32) -> Result<Option<u64>, Trouble> {
        if now < earlier {
            return Ok(None);
        }
        let history = self.ask(&format!("TIMELINE_HISTORY {now}")).await?.pop().unwrap_or_default();
        let mut forks = history.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        let fork = forks.find(|words| words.len() > 1 && words[0] == earlier.to_string());
        fork.map(|words| parse_lsn(words[1])).transpose()
    }

    /// It waits for the transactions that are writing, and gives the place behind them.
    pub async fn create_slot(
        &mut self,
        name: &str,
        is_temporary: bool,
        fails_over: bool,
    ) -> Result<u64, Trouble> {
        let lifetime = if is_temporary { "TEMPORARY" } else { "" };
        let options =
            if fails_over { "(SNAPSHOT 'nothing', FAILOVER true)" } else { "NOEXPORT_SNAPSHOT" };
        let command = format!(
            "CREATE_REPLICATION_SLOT {} {lifetime} LOGICAL pgoutput {options}",
            quote_name(name)
        );
        parse_lsn(self.ask(&command).await?.get(1).ok_or_else(not_postgres)?)
    }

    pub async fn drop_slot(&mut self, name: &str) -> Result<(), Trouble> {
        self.ask(&format!("DROP_REPLICATION_SLOT {}", quote_name(name))).await.map(drop)
    }

    pub async fn start(&mut self, slot: &str, from: u64, publication: &str) -> Result<(), Trouble> {
        // A replication command's strings have no escapes but the doubled quote.
        let (slot, publication) = (quote_name(slot), quote_name(publication).replace('\'', "''"));
        self.wire.script(&format!(
            "START_REPLICATION SLOT {slot} LOGICAL {} (proto_version '1', publication_names '{publication}')",
            Lsn(from)
        ))?;
        loop {
            match self.wire.receive().await? {
                Message::CopyOutResponse(_) => return Ok(()),
                Message::ErrorResponse(error) => {
                    self.wire.answer().await?;
                    return Err(Trouble::Refused(refusal(&error)));
                }
                _ => {}
            }
        }
    }

    pub async fn receive(&mut self) -> Result<Received, Trouble> {
        loop {
            return match self.wire.receive().await? {
                Message::CopyData(body) => {
                    Ok(match parse_copy_data(body.into_bytes()).map_err(|_| not_postgres())? {
                        ReplicationCopyData::XLogData { data, .. } => Received::Data(data),
                        ReplicationCopyData::KeepAlive { wal_end, .. } => {
                            Received::Keepalive(wal_end.as_u64())
                        }
                    })
                }
                Message::ErrorResponse(error) => Err(match refusal(&error) {
                    // An operator's intervention, such as a shutdown.
                    said if said.state.starts_with("57") => Trouble::Lost(said.message),
                    said => Trouble::Refused(said),
                }),
                Message::CopyDone | Message::CommandComplete(_) => {
                    Err(Trouble::Lost("the server has ended its log".into()))
                }
                _ => continue,
            };
        }
    }

    /// 0 acknowledges nothing. The server is asked for an answer, so that its silence shows.
    pub async fn report(&mut self, acknowledged: u64) -> Result<(), Trouble> {
        let now = unix_to_pg_timestamp(jiff::Timestamp::now().as_microsecond());
        let status = encode_standby_status_update(Lsn(acknowledged), now, true);
        CopyData::new(&status[..])?.write(&mut self.wire.output);
        Ok(self.wire.flush().await?)
    }
}
