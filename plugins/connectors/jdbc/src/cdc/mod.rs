//! The sources `MySQL-CDC` and `Postgres-CDC`: a snapshot of the tables, and then their changes.
//!
//! A position in the log is fixed first, then the tables are read, and then the whole log from that
//! position is replayed. That corrects whatever changed during the reading, so the snapshot needs no
//! transaction. One reader does all of it.
//!
//! | Module | Holds |
//! |---|---|
//! | `options` | The options, beside those that the host reads |
//! | `tables` | A captured table as it is planned, and as it is read |
//! | `work` | What is left to do, as it is saved |
//! | `enumerator` | Fixing the position before anything is written |
//! | `reader`, `snapshot`, `changes` | The two phases |

mod changes;
mod enumerator;
mod options;
mod reader;
mod snapshot;
mod tables;
mod work;

use enumerator::{CdcEnumerator, Saved};
use options::Options;
use reader::CdcReader;
use rtunnel_sdk::change_log::{self, CapturedTable, Changelog};
use rtunnel_sdk::sql::{Connection, Dialect};
use rtunnel_sdk::{
    Capability, Context, Enumerator, Plan, Plugin, PluginSpec, Reader, Result, Source, fault,
};
use rtunnel_sql_input::Session;
use tables::Followed;

pub type MySqlCdc = Cdc<true>;
pub type PostgresCdc = Cdc<false>;

pub struct Cdc<const IS_MYSQL: bool>(Block);

/// A block of either plugin.
struct Block {
    context: Context,
    dialect: Dialect,
    options: Options,
    session: Session,
}

impl Block {
    fn check_dialect(&self) -> Result<()> {
        if Connection::open()?.facts().dialect != self.dialect {
            let other = if self.dialect == Dialect::MySql { "Postgres-CDC" } else { "MySQL-CDC" };
            return Err(
                fault!("`url` names another kind of database; use {other} for it").at("url")
            );
        }
        Ok(())
    }

    fn follow(&self, captured: &[CapturedTable], connection: &Connection) -> Result<Vec<Followed>> {
        captured.iter().map(|table| Followed::new(self, table, connection)).collect()
    }

    fn plan(&self) -> Plan {
        let (mut plan, mut changelog) = (Plan::default(), Changelog::default());
        (changelog.overlaps, changelog.exactly_once) =
            (self.options.takes_snapshot(), self.options.exactly_once);
        (plan.changelog, plan.unbounded, plan.resumable) =
            (Some(changelog), self.options.never_stops(), true);
        plan
    }

    fn discover(&self) -> Result<Plan> {
        self.check_dialect()?;
        let connection = self.session.open()?;
        // The state may be another job's, which the host then says.
        let saved = self
            .context
            .saved_state
            .as_ref()
            .and_then(|state| Saved::decode(state.as_bytes()).ok());
        let captured = change_log::survey(saved.as_ref().map(|saved| &saved.tables[..]))?;
        let mut followed = self.follow(&captured, &connection)?;
        self.options.check_configured(&followed)?;
        tables::mark_zones(&mut followed, &self.session, &connection)?;
        let mut plan = self.plan();
        plan.outputs = followed.into_iter().map(|followed| followed.table).collect();
        Ok(plan)
    }
}

impl<const IS_MYSQL: bool> Cdc<IS_MYSQL> {
    const DIALECT: Dialect = if IS_MYSQL { Dialect::MySql } else { Dialect::PostgreSql };
}

impl<const IS_MYSQL: bool> Plugin for Cdc<IS_MYSQL> {
    fn describe() -> PluginSpec {
        let (name, server, scheme, table) = match IS_MYSQL {
            true => ("MySQL-CDC", "MySQL or MariaDB", "mysql", "shop.users"),
            false => ("Postgres-CDC", "PostgreSQL", "postgresql", "shop.public.users"),
        };
        PluginSpec::new(name, &format!("Reads tables from {server}, and then follows their changes."))
            .example(&format!(r#"{name} {{ url = "jdbc:{scheme}://localhost/shop", username = app, table-names = ["{table}"] }}"#))
            .uses(Capability::Sql)
            .options(change_log::options(Self::DIALECT))
            .options(Options::specs(Self::DIALECT))
    }

    fn new(context: &Context) -> Result<Self> {
        let options: Options = context.options()?;
        let session = options.session(Self::DIALECT)?;
        Ok(Self(Block { context: context.clone(), dialect: Self::DIALECT, options, session }))
    }
}

impl<const IS_MYSQL: bool> Source for Cdc<IS_MYSQL> {
    fn plan(&self) -> Result<Plan> {
        let mut plan = self.0.plan();
        plan.deferred = true;
        Ok(plan)
    }

    fn discover(&mut self) -> Result<Plan> {
        self.0.discover()
    }

    fn into_enumerator(self, state: Option<Vec<u8>>) -> Result<Box<dyn Enumerator>> {
        Ok(Box::new(CdcEnumerator::open(&self.0, state)?))
    }

    fn into_reader(self) -> Result<Box<dyn Reader>> {
        Ok(Box::new(CdcReader::new(self.0)))
    }
}
