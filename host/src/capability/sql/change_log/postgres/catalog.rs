//! What PostgreSQL's catalog says of the server, the tables and the publication. Each query gives one
//! JSON value. Those that are made while the log is read lock no table, so they wait for nothing.

use std::collections::BTreeMap;

use postgres_protocol::Oid;
use rtunnel_contract::change_log::{CapturedColumn, CapturedTable, UniqueKey};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::capability::sql::driver::within;
use crate::capability::sql::postgres::{self, Wire, literal};
use crate::capability::sql::{Endpoint, Trouble};

const SERVER: &str = "SELECT json_build_object(
    'version', current_setting('server_version_num')::int,
    'wal_level', current_setting('wal_level'),
    'slots', current_setting('max_replication_slots')::int,
    'slots_used', (SELECT count(*) FROM pg_replication_slots),
    'senders', current_setting('max_wal_senders')::int,
    'senders_used', (SELECT count(*) FROM pg_stat_replication),
    'user', quote_ident(session_user),
    'may_replicate', (SELECT rolsuper OR rolreplication FROM pg_roles WHERE rolname = session_user)
        OR EXISTS (SELECT FROM pg_roles WHERE rolname = 'rds_replication' AND pg_has_role(oid, 'member')),
    'may_create', has_database_privilege(current_database(), 'CREATE'),
    'is_standby', pg_is_in_recovery())";

const SLOT: &str = "SELECT json_build_object(
    'is_ours', slot_type = 'logical' AND plugin = 'pgoutput' AND database = current_database(),
    'reader', active_pid, 'is_lost', wal_status IS NOT DISTINCT FROM 'lost', 'confirmed', confirmed_flush_lsn,
    'retained', GREATEST(0, pg_wal_lsn_diff(CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()
        ELSE pg_current_wal_lsn() END, restart_lsn))::bigint)
    FROM pg_replication_slots WHERE slot_name = $slot";

const TABLES: &str =
    "SELECT json_agg(json_build_array(n.nspname, c.relname) ORDER BY n.nspname, c.relname)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^(pg_|information_schema$)'";

const PUBLICATION: &str = "SELECT json_build_object('revision', oid || '/' || xmin, 'has_all_tables', puballtables,
    'has_all_operations', pubinsert AND pubupdate AND pubdelete AND pubtruncate, 'is_via_root', pubviaroot)
    FROM pg_publication WHERE pubname = $publication";

/// `$schemas` stands for the schemas that publications list.
const RELATIONS: &str = "WITH RECURSIVE family (nth, oid, parent, joined) AS (
        SELECT w.nth - 1, c.oid, 0::oid, NULL::text
        FROM json_array_elements($tables::json) WITH ORDINALITY AS w (name, nth)
        JOIN pg_namespace n ON n.nspname = w.name ->> 0
        JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = w.name ->> 1
        UNION SELECT nth, inhrelid, inhparent, i.xmin::text FROM family JOIN pg_inherits i ON inhparent = family.oid
    ), entries (id, target, is_filtered) AS (
        SELECT r.oid, prrelid, to_jsonb(r) ->> 'prqual' IS NOT NULL OR to_jsonb(r) ->> 'prattrs' IS NOT NULL
        FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $publication
        UNION ALL SELECT s.oid, pnnspid, false FROM $schemas s JOIN pg_publication p ON p.oid = pnpubid
        WHERE pubname = $publication
    )
    SELECT json_agg(json_build_object(
        'table', nth, 'oid', c.oid::bigint, 'parent', parent::bigint, 'joined', joined,
        'name', c.oid::regclass::text, 'schema', c.relnamespace::regnamespace::text,
        'kind', relkind, 'is_logged', relpersistence = 'p', 'logs_whole_rows', relreplident = 'f',
        'file', relfilenode::bigint, 'toast', reltoastrelid::bigint, 'is_owned', pg_has_role(relowner, 'USAGE'),
        'may_select', has_table_privilege(c.oid, 'SELECT'), 'may_use_schema', has_schema_privilege(relnamespace, 'USAGE'),
        'hides_rows', row_security_active(c.oid),
        'was_born_in_family', EXISTS (SELECT FROM pg_attribute a JOIN pg_attribute born ON born.attrelid = a.attrelid
            WHERE a.attrelid = c.oid AND born.attnum = -1 AND a.attinhcount > 0 AND a.xmin = born.xmin AND a.cmin = born.cmin),
        'entries', (SELECT COALESCE(json_agg(json_build_array(id::bigint, is_filtered)), '[]') FROM entries WHERE target IN (
            SELECT unnest(ARRAY[k.oid, k.relnamespace]) FROM pg_class k
            WHERE k.oid = ANY (c.oid || ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid))))),
        'columns', (SELECT COALESCE(json_agg(json_build_object(
                'name', attname, 'quoted', quote_ident(attname), 'declared_type', format_type(atttypid, atttypmod),
                'type_oid', atttypid::bigint, 'modifier', atttypmod, 'number', attnum, 'not_null', attnotnull,
                'is_generated', attgenerated <> '', 'revision', a.xmin::text, 'fills_old_rows', atthasmissing,
                'default', (SELECT d.oid::bigint FROM pg_attrdef d WHERE adrelid = c.oid AND adnum = attnum),
                'labels', (SELECT COALESCE(json_object_agg(e.oid, enumlabel), '{}') FROM pg_type t
                    JOIN pg_enum e ON enumtypid IN (t.oid, typelem, typbasetype) WHERE t.oid = atttypid AND parent = 0)
            ) ORDER BY attnum), '[]') FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
        'keys', (SELECT COALESCE(json_agg(json_build_object(
                'name', (SELECT relname FROM pg_class WHERE oid = indexrelid), 'primary', indisprimary, 'deferrable', NOT indimmediate,
                'columns', (SELECT json_agg(attname ORDER BY k.place) FROM unnest(indkey::int2[]) WITH ORDINALITY AS k (number, place)
                    JOIN pg_attribute ON attrelid = c.oid AND attnum = k.number WHERE k.place <= indnkeyatts)
            ) ORDER BY NOT indisprimary, indexrelid), '[]') FROM pg_index
            WHERE indrelid = c.oid AND parent = 0 AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL)
    ) ORDER BY nth, parent <> 0, c.oid) FROM family JOIN pg_class c ON c.oid = family.oid";

#[derive(Deserialize)]
pub struct Server {
    pub version: u32,
    pub wal_level: String,
    pub slots: u32,
    pub slots_used: u32,
    pub senders: u32,
    pub senders_used: u32,
    /// As SQL.
    pub user: String,
    pub may_replicate: bool,
    pub may_create: bool,
    pub is_standby: bool,
}

#[derive(Deserialize)]
pub struct Slot {
    /// It decodes this database with `pgoutput`.
    pub is_ours: bool,
    /// The id of the process that holds it.
    pub reader: Option<i32>,
    pub is_lost: bool,
    pub confirmed: Option<String>,
    pub retained: u64,
}

#[derive(Deserialize)]
pub struct Publication {
    /// Changes with its settings.
    pub revision: String,
    pub has_all_tables: bool,
    pub has_all_operations: bool,
    pub is_via_root: bool,
}

/// A captured table, or one of its *members*: the partitions and heirs whose rows are its own.
#[derive(Deserialize)]
pub struct Relation {
    /// A position among the captured tables.
    pub table: usize,
    pub oid: Oid,
    /// 0 for the captured table itself.
    pub parent: Oid,
    /// The transaction that made it a member.
    pub joined: Option<String>,
    /// As SQL, like `schema`.
    pub name: String,
    pub schema: String,
    /// `r` has rows of its own, and `p` only partitions.
    pub kind: char,
    pub is_logged: bool,
    pub logs_whole_rows: bool,
    /// Changes whenever its rows are rewritten.
    pub file: Oid,
    /// The table of its large values, or 0.
    pub toast: Oid,
    pub is_owned: bool,
    pub may_select: bool,
    pub may_use_schema: bool,
    pub hides_rows: bool,
    /// It was created as a member, and so has never had a row outside the log.
    pub was_born_in_family: bool,
    /// The publication's that cover it, each with whether it leaves out rows or columns.
    pub entries: Vec<(Oid, bool)>,
    pub columns: Vec<Column>,
    keys: Vec<UniqueKey>,
}

#[derive(Deserialize)]
pub struct Column {
    pub name: String,
    pub quoted: String,
    declared_type: String,
    pub type_oid: Oid,
    pub modifier: i32,
    pub number: i16,
    not_null: bool,
    pub is_generated: bool,
    /// Changes with anything about the column.
    pub revision: String,
    /// It was added with a default that the old rows do not store.
    pub fills_old_rows: bool,
    pub default: Option<Oid>,
    /// Those of its enumeration, by their ids.
    pub labels: BTreeMap<String, String>,
}

/// The table as it is now. None if it is gone.
pub fn captured(relations: &[Relation], nth: usize, name: &CapturedTable) -> Option<CapturedTable> {
    let family = &relations[relations.partition_point(|relation| relation.table < nth)..];
    let root = family.first().filter(|root| root.table == nth)?;
    let mut table = CapturedTable::new(name.namespace.clone(), name.name.clone());
    let column =
        |it: &Column| CapturedColumn::new(it.name.clone(), it.declared_type.clone(), it.not_null);
    table.columns = root.columns.iter().map(column).collect();
    // A table's keys do not hold for the rows of its heirs.
    let has_heirs = root.kind == 'r' && family.get(1).is_some_and(|next| next.table == nth);
    table.keys = if has_heirs { Vec::new() } else { root.keys.clone() };
    Some(table)
}

pub struct Catalog {
    endpoint: Endpoint,
    wire: Wire,
    pub server: Server,
}

/// Names in the queries are then the catalog's, and names in the answers have their schemas.
async fn open(endpoint: &Endpoint) -> Result<Wire, Trouble> {
    let mut wire = postgres::session(endpoint, false).await?;
    wire.ask("SET search_path = pg_catalog; SET jit = off").await?;
    Ok(wire)
}

async fn select<T: DeserializeOwned>(wire: &mut Wire, query: &str) -> Result<T, Trouble> {
    let json = wire.ask(query).await?.row.pop().flatten();
    serde_json::from_str(json.as_deref().unwrap_or("null"))
        .map_err(|error| Trouble::Unusable(format!("its catalog is not as expected: {error}")))
}

impl Catalog {
    pub async fn connect(endpoint: &Endpoint) -> Result<Self, Trouble> {
        let mut wire = open(endpoint).await?;
        let server: Server = select(&mut wire, SERVER).await?;
        if server.version < 130_000 {
            return Err(Trouble::Unusable("following changes needs PostgreSQL 13 or later".into()));
        }
        Ok(Self { endpoint: endpoint.clone(), wire, server })
    }

    /// Something may have closed the connection while it was idle, which need not cost the log.
    pub async fn select<T: DeserializeOwned>(&mut self, query: &str) -> Result<T, Trouble> {
        match select(&mut self.wire, query).await {
            Err(Trouble::Lost(_)) => {
                self.wire = within(self.endpoint.connect_timeout, open(&self.endpoint)).await?
            }
            answer => return answer,
        }
        select(&mut self.wire, query).await
    }

    pub async fn execute(&mut self, statement: &str) -> Result<(), Trouble> {
        self.wire.ask(statement).await.map(drop)
    }

    pub async fn slot(&mut self, name: &str) -> Result<Option<Slot>, Trouble> {
        self.select(&SLOT.replace("$slot", &literal(name))).await
    }

    pub async fn publication(&mut self, name: &str) -> Result<Option<Publication>, Trouble> {
        self.select(&PUBLICATION.replace("$publication", &literal(name))).await
    }

    pub async fn tables(&mut self) -> Result<Vec<CapturedTable>, Trouble> {
        let names: Option<Vec<(String, String)>> = self.select(TABLES).await?;
        Ok(names
            .into_iter()
            .flatten()
            .map(|(schema, name)| CapturedTable::new(schema, name))
            .collect())
    }

    /// In the order of the tables, each ahead of its members.
    pub async fn relations(
        &mut self,
        tables: &[CapturedTable],
        publication: &str,
    ) -> Result<Vec<Relation>, Trouble> {
        let names: Vec<[&str; 2]> =
            tables.iter().map(|table| [&*table.namespace, &table.name]).collect();
        let schemas = match self.server.version {
            150_000.. => "pg_publication_namespace",
            _ => "(SELECT 0::oid AS oid, 0::oid AS pnpubid, 0::oid AS pnnspid)",
        };
        // Each text of the user's goes into a piece of its own, where nothing further is replaced.
        let query = RELATIONS.replace("$schemas", schemas);
        let pieces = query
            .split("$tables")
            .map(|piece| piece.replace("$publication", &literal(publication)));
        let query =
            pieces.collect::<Vec<_>>().join(&literal(&serde_json::json!(names).to_string()));
        Ok(self.select::<Option<_>>(&query).await?.unwrap_or_default())
    }

    /// Whether a new member has rows from before it became one. It is read by way of its table, on
    /// which the user has the right.
    pub async fn has_older_rows(
        &mut self,
        root: &Relation,
        member: &Relation,
    ) -> Result<bool, Trouble> {
        let joined = literal(member.joined.as_deref().unwrap_or_default());
        let rows = self.rows_of(root, member).await?;
        let query = format!(
            "SELECT to_json(EXISTS (SELECT FROM {rows} AND age(xmin) >= age({joined}::xid)))"
        );
        self.select(&query).await
    }

    /// A commit is in the log a moment before queries see it.
    pub async fn is_in_progress(&mut self, xid: u32) -> Result<bool, Trouble> {
        self.select(&format!(
            "SELECT to_json(EXISTS (SELECT FROM pg_locks WHERE transactionid = '{xid}'::xid))"
        ))
        .await
    }

    /// In milliseconds since 1970.
    /// What follows FROM. The user may have no right on a member itself.
    async fn rows_of(&mut self, root: &Relation, member: &Relation) -> Result<String, Trouble> {
        let oid = member.oid;
        let bounds: Option<String> =
            self.select(&format!("SELECT to_json(pg_get_partition_constraintdef({oid}))")).await?;
        Ok(format!(
            "{} WHERE tableoid = {oid} AND {}",
            root.name,
            bounds.as_deref().unwrap_or("true")
        ))
    }

    /// Whether its first rows are from the transaction that last altered it.
    pub async fn has_rewritten_rows(
        &mut self,
        root: &Relation,
        relation: &Relation,
    ) -> Result<bool, Trouble> {
        let (oid, rows) = (relation.oid, self.rows_of(root, relation).await?);
        self.select(&format!(
            "SELECT to_json(EXISTS (SELECT FROM (SELECT xmin AS made FROM {rows} LIMIT 10000) AS first
                WHERE made = (SELECT xmin FROM pg_class WHERE oid = {oid})))"
        ))
        .await
    }

    pub async fn end_of_log(&mut self) -> Result<String, Trouble> {
        let end = "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn() END";
        self.select(&format!("SELECT to_json({end})")).await
    }

    pub async fn clock(&mut self) -> Result<i64, Trouble> {
        self.select("SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint").await
    }
}
