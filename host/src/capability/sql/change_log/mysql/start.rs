//! Where a job begins in the binary log, and asking a server for the log from there.

use futures_util::StreamExt;
use mysql_async::prelude::Queryable;
use mysql_async::{BinlogStream, BinlogStreamRequest, Error};

use super::catalog::quoted;
use super::{Binlog, Gtids, Place};
use crate::capability::sql::change_log::settings::{Offset, Startup};
use crate::capability::sql::change_log::subscription::diverged;
use crate::capability::sql::driver::MAX_ROW_BYTES;
use crate::capability::sql::{Endpoint, Trouble, mysql};

/// The first event of a file.
pub const FIRST_POSITION: u64 = 4;
const ACCESS_DENIED: [u16; 2] = [1045, 1227];
const HEARTBEAT_NANOS: u64 = 1_000_000_000;

/// From the upper half, which people seldom choose for servers.
fn random_id() -> u32 {
    getrandom::u32().unwrap_or_default() | 1 << 31
}

fn parsed<T: std::str::FromStr<Err = String>>(text: &str) -> Result<T, Trouble> {
    text.parse().map_err(Trouble::Unusable)
}

/// Asks for a file that no server has.
pub async fn may_replicate(endpoint: &Endpoint) -> Result<bool, Trouble> {
    let request = BinlogStreamRequest::new(random_id()).with_filename(b"-").with_non_blocking();
    let answer = match mysql::session(endpoint, None).await?.get_binlog_stream(request).await {
        Ok(mut stream) => stream.next().await.transpose().map(drop),
        Err(error) => Err(error),
    };
    match answer {
        Err(Error::Server(said)) => Ok(!ACCESS_DENIED.contains(&said.code)),
        other => Ok(other.map(|()| true)?),
    }
}

impl Binlog {
    fn has_gtids(&self) -> bool {
        self.catalog.variable("gtid_mode") == "ON"
    }

    pub(super) fn needs_lock(&self) -> bool {
        self.subscription.settings.startup == Startup::Initial
            && !self.catalog.is_mariadb()
            && !self.has_gtids()
    }

    pub(super) async fn log_end(&mut self) -> Result<Offset, Trouble> {
        let status = self.catalog.log_status().await?;
        status
            .map(|status| status.end)
            .ok_or_else(|| Trouble::Unusable("the binary log is off".into()))
    }

    /// The log's end will not do for a snapshot: a commit is in the log before queries see it.
    pub(super) async fn begin(&mut self) -> Result<Place, Trouble> {
        let mut place = Place { server: self.catalog.identity().into(), ..Place::default() };
        match self.subscription.settings.startup.clone() {
            Startup::Initial | Startup::Latest if self.catalog.is_mariadb() => {
                let offset = self.snapshot_offset().await?;
                let query = format!(
                    "SELECT IFNULL(BINLOG_GTID_POS(UNHEX('{}'), {}), 'null')",
                    hex::encode(&offset.file),
                    offset.position
                );
                place.gtids = Some(Gtids::MariaDb(parsed(&self.catalog.value(&query).await?)?));
                place.offset = Some(offset);
            }
            Startup::Initial | Startup::Latest if self.has_gtids() => {
                place.gtids = Some(Gtids::MySql(parsed(
                    &self.catalog.value("SELECT @@GLOBAL.gtid_executed").await?,
                )?));
            }
            Startup::Initial => place.offset = Some(self.locked_end().await?),
            Startup::Latest => place.offset = Some(self.log_end().await?),
            Startup::Specific(offset) => place.offset = Some(offset),
            from_oldest => {
                let oldest = self.catalog.log_files().await?.into_iter().next();
                place.offset = oldest.map(|end| Offset { position: FIRST_POSITION, ..end });
                place.is_before_rows = from_oldest == Startup::Earliest;
                place.not_before =
                    if let Startup::Timestamp(time) = from_oldest { Some(time) } else { None };
            }
        }
        Ok(place)
    }

    async fn snapshot_offset(&mut self) -> Result<Offset, Trouble> {
        let begin = "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION WITH CONSISTENT SNAPSHOT";
        self.catalog.select(begin).await?;
        let status = self.catalog.select_in_session("SHOW STATUS LIKE 'binlog_snapshot_%'").await?;
        self.catalog.select_in_session("COMMIT").await?;
        let value =
            |end: &str| status.iter().find(|row| row[0].ends_with(end)).map_or("", |row| &row[1]);
        Ok(Offset {
            file: value("file").into(),
            position: value("position").parse().unwrap_or_default(),
        })
    }

    /// The lock waits for the commits that are under way.
    async fn locked_end(&mut self) -> Result<Offset, Trouble> {
        let tables: Vec<String> =
            self.subscription.tables.iter().map(|table| quoted(table) + " READ").collect();
        self.catalog.select("SET SESSION lock_wait_timeout = 10").await?;
        let locked = match self
            .catalog
            .select_in_session(&format!("LOCK TABLES {}", tables.join(", ")))
            .await
        {
            Err(Trouble::Refused(said)) if said.message.contains("denied") => {
                self.catalog.select_in_session("FLUSH TABLES WITH READ LOCK").await
            }
            answer => answer,
        };
        if let Err(Trouble::Refused(said)) = locked {
            return Err(Trouble::Unusable(format!(
                "the tables could not be locked for a moment: {}; run the job when no long transaction is open, or set gtid_mode = ON, which needs no lock",
                said.message
            )));
        }
        locked?;
        let end = self.log_end().await;
        self.catalog
            .select_in_session("UNLOCK TABLES; SET SESSION lock_wait_timeout = DEFAULT")
            .await?;
        end
    }

    /// Fails unless this server's log goes on from that place.
    async fn check_history(&mut self, place: &Place) -> Result<(), Trouble> {
        let has_all = match (&place.gtids, self.catalog.is_mariadb()) {
            (Some(Gtids::MySql(read)), false) => read
                .is_within(&parsed(&self.catalog.value("SELECT @@GLOBAL.gtid_executed").await?)?),
            (Some(Gtids::MariaDb(read)), true) => read
                .is_within(&parsed(&self.catalog.value("SELECT @@GLOBAL.gtid_binlog_pos").await?)?),
            (None, _) if place.server == self.catalog.identity() => true,
            _ => {
                return Err(diverged(
                    "this is another server than the one that the job began on, and without GTIDs its log has other positions",
                ));
            }
        };
        match has_all {
            true => Ok(()),
            false => Err(diverged(
                "its log lacks transactions that the job has read, as after a failover or a restore (if it is a replica that is only behind, wait for it)",
            )),
        }
    }

    pub(super) async fn request_log(&mut self, place: &Place) -> Result<BinlogStream, Trouble> {
        self.check_history(place).await?;
        // An update has its row twice.
        let mut connection =
            mysql::session(&self.subscription.endpoint, Some(4 * MAX_ROW_BYTES)).await?;
        let settings = format!(
            "SET @master_heartbeat_period = {HEARTBEAT_NANOS}, @source_heartbeat_period = {HEARTBEAT_NANOS}, @mariadb_slave_capability = 4"
        );
        connection.query_drop(settings).await?;
        let request = BinlogStreamRequest::new(
            self.subscription.settings.server_id.unwrap_or_else(random_id),
        );
        let request = match (&place.gtids, &place.offset) {
            (Some(Gtids::MySql(read)), _) => {
                request.with_gtid().with_gtid_set(read.sids()).with_pos(FIRST_POSITION)
            }
            (Some(Gtids::MariaDb(read)), _) => {
                connection.query_drop(format!("SET @slave_connect_state = '{read}'")).await?;
                request.with_pos(FIRST_POSITION)
            }
            (None, Some(Offset { file, position })) if u32::try_from(*position).is_ok() => {
                request.with_filename(file.as_bytes()).with_pos(*position)
            }
            (None, _) => {
                return Err(diverged("a server cannot start its log beyond 4 GB into a file"));
            }
        };
        Ok(connection.get_binlog_stream(request).await?)
    }
}
