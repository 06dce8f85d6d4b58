//! What MySQL and MariaDB need for logging a block's tables.

use rtunnel_contract::change_log::CapturedTable;

use super::catalog::{Catalog, Definition, quote_name, quoted};
use super::{Binlog, cells, start};
use crate::capability::sql::Trouble;
use crate::capability::sql::change_log::prerequisites::Unmet;
use crate::capability::sql::change_log::settings::{Settings, Startup};

const NEW_SESSIONS: &str = "; this holds for sessions that begin afterwards";

/// The statement that sets a global variable, for good where the server can.
fn set(catalog: &Catalog, setting: &str) -> String {
    format!("SET {} {setting}", if catalog.is_mariadb() { "GLOBAL" } else { "PERSIST" })
}

impl Binlog {
    pub(super) fn check_variables(&self, unmet: &mut Unmet) {
        let catalog = &self.catalog;
        if catalog.variable("log_bin") != "ON" {
            unmet.add("the binary log is off; put `log_bin` into the server's configuration, and restart it");
        }
        let mut wanted = vec![("binlog_format", "ROW"), ("binlog_row_image", "FULL")];
        wanted.push(if catalog.is_mariadb() {
            ("log_bin_compress", "OFF")
        } else {
            ("binlog_row_value_options", "")
        });
        // Older rows must say themselves which columns they have.
        if !matches!(self.subscription.settings.startup, Startup::Initial | Startup::Latest) {
            wanted.push(("binlog_row_metadata", "FULL"));
        }
        for (name, value) in
            wanted.into_iter().filter(|(name, value)| catalog.variable(name) != *value)
        {
            unmet.mend(
                format!("{name} is {}{NEW_SESSIONS}", catalog.variable(name)),
                set(catalog, &format!("{name} = '{value}'")),
            );
        }
    }

    /// As SQL.
    pub(super) async fn user(&mut self) -> Result<String, Trouble> {
        let account = self.catalog.value("SELECT CURRENT_USER()").await?;
        let (name, host) = account.rsplit_once('@').unwrap_or((&account, "%"));
        Ok(format!("{}@{}", quote_name(name), quote_name(host)))
    }

    /// The rights are tried out, since roles and wildcards make their list hard to read.
    pub(super) async fn check_log(
        &mut self,
        tables: &[CapturedTable],
        user: &str,
        unmet: &mut Unmet,
    ) -> Result<(), Trouble> {
        let grant = |right: &str| format!("GRANT {right} ON *.* TO {user}");
        if !start::may_replicate(&self.subscription.endpoint).await? {
            unmet.mend("the user lacks a right", grant("REPLICATION SLAVE"));
        }
        let status = match self.catalog.log_status().await {
            Err(Trouble::Refused(_)) => {
                unmet.mend("the user lacks a right", grant("REPLICATION CLIENT"));
                None
            }
            answer => answer?,
        };
        if self.subscription.tables.is_empty() && self.needs_lock() {
            let grants = self.catalog.select("SHOW GRANTS").await?.concat().concat();
            if !["RELOAD", "FLUSH_TABLES", "LOCK TABLES", "ALL PRIVILEGES"]
                .iter()
                .any(|right| grants.contains(right))
            {
                unmet.mend("the user lacks a right", grant("RELOAD"));
            }
        }
        for (status, CapturedTable { namespace, .. }) in
            status.iter().flat_map(|status| tables.iter().map(move |table| (status, table)))
        {
            let lists = |names: &str| names.split(',').any(|name| name == namespace);
            if !lists(&status.only) && (!status.only.is_empty() || lists(&status.ignored)) {
                unmet.add(format!(
                    "the log leaves out the database `{namespace}`; change `binlog_do_db` or `binlog_ignore_db` in the server's configuration, and restart it"
                ));
            }
        }
        let logs_replicated = ["log_replica_updates", "log_slave_updates"]
            .iter()
            .any(|name| self.catalog.variable(name) == "ON");
        if !logs_replicated && self.is_replica().await? {
            unmet.add(
                "the server is a replica, and does not log what it replicates; put `log_slave_updates` into its configuration, and restart it",
            );
        }
        Ok(())
    }

    async fn is_replica(&mut self) -> Result<bool, Trouble> {
        let channels = self.catalog.try_select("SHOW REPLICA STATUS").await?.unwrap_or_default();
        // MariaDB asks a further right for that, but not for this.
        let running = self.catalog.select("SHOW GLOBAL STATUS LIKE 'Slaves_running'").await?;
        Ok(!channels.is_empty()
            || running.iter().any(|row| row[1] != "0")
            || self.catalog.variable("wsrep_on") == "ON")
    }

    pub(super) fn check_table(&self, definition: &Definition, unmet: &mut Unmet) {
        let (Settings { allows_cascades, .. }, catalog) =
            (&self.subscription.settings, &self.catalog);
        let alter = format!("ALTER TABLE {}", quoted(&definition.table));
        if !definition.engine.eq_ignore_ascii_case("InnoDB") {
            unmet.mend(
                "a table's engine has no transactions that the log can rely on",
                format!("{alter} ENGINE = InnoDB"),
            );
        }
        if definition.is_versioned {
            unmet.mend(
                "a system-versioned table logs its history as rows",
                format!("{alter} DROP SYSTEM VERSIONING"),
            );
        }
        for cascade in
            definition.cascades.iter().filter(|_| !allows_cascades && !self.logs_cascades())
        {
            unmet.mend(
                "a foreign key's CASCADE or SET NULL changes rows without logging them; add it again without that, or set allow_unlogged_cascades = true",
                format!("{alter} DROP FOREIGN KEY {}", quote_name(&cascade.name)),
            );
        }
        for column in &definition.columns {
            if column.full_type.contains("/* mariadb-5.3 */") {
                unmet.mend("a column has an old format for times", format!("{alter} FORCE"));
            } else if column.full_type.contains("COMPRESSED*/") {
                let plain = column.full_type.split("/*").next().unwrap_or_default().trim_end();
                unmet.mend(
                    "a compressed column cannot be read from the log",
                    format!("{alter} MODIFY {} {plain}", quote_name(&column.name)),
                );
            } else if !cells::is_known(column) {
                unmet.add(format!(
                    "the type {} of {}.{} cannot be read from the log",
                    column.base_type, definition.table.name, column.name
                ));
            } else if cells::has_unsure_labels(column)
                && catalog.variable("binlog_row_metadata") != "FULL"
            {
                unmet.mend(
                    format!("the catalog shows a `?` for some characters of an ENUM or SET, so the log must have its labels{NEW_SESSIONS}"),
                    set(catalog, "binlog_row_metadata = 'FULL'"),
                );
            }
        }
    }

    /// MySQL does from 9.6 on.
    pub(super) fn logs_cascades(&self) -> bool {
        self.catalog.variable("innodb_native_foreign_keys") == "OFF"
    }
}
