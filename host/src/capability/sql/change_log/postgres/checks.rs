//! What PostgreSQL needs for logging a block's tables.

use rtunnel_contract::change_log::CapturedTable;

use super::catalog::{Publication, Relation, Server, Slot};
use super::{drop_statement, quote_name};
use crate::capability::sql::change_log::prerequisites::Unmet;
use crate::capability::sql::change_log::subscription::Subscription;

const RESTART: &str = "; restart the server after this";

/// `slot` is the one of the block's name, and `is_new` says that the job has no position yet.
pub fn server(
    server: &Server,
    slot: Option<&Slot>,
    is_new: bool,
    subscription: &Subscription,
    unmet: &mut Unmet,
) {
    let Server { wal_level, user, .. } = server;
    if wal_level != "logical" {
        unmet.mend(
            format!("wal_level is {wal_level}{RESTART}"),
            "ALTER SYSTEM SET wal_level = logical",
        );
    }
    let (name, slot) =
        (&subscription.settings.slot, slot.filter(|_| subscription.is_continuable()));
    match slot.filter(|_| is_new) {
        None if is_new && server.slots_used >= server.slots => unmet.mend(
            format!("no replication slot is free{RESTART}"),
            format!("ALTER SYSTEM SET max_replication_slots = {}", server.slots_used + 4),
        ),
        Some(Slot { reader: Some(process), .. }) => unmet.add(format!(
            "the slot `{name}` is in use by the server's process {process}; give each job a `slot.name` of its own"
        )),
        Some(Slot { is_ours: false, .. }) => unmet.mend(
            format!("the slot `{name}` is for another database or decoder; choose another `slot.name`, or drop it"),
            drop_statement(name),
        ),
        _ => {}
    }
    if server.senders_used >= server.senders {
        let statement = format!("ALTER SYSTEM SET max_wal_senders = {}", server.senders_used + 4);
        unmet.mend(format!("no WAL sender is free{RESTART}"), statement);
    }
    if !server.may_replicate {
        unmet.mend("the user may not replicate", format!("ALTER ROLE {user} REPLICATION"));
    }
}

/// For reading the rows that are there.
pub fn rights(relations: &[Relation], user: &str, unmet: &mut Unmet) {
    for Relation { name, schema, may_select, may_use_schema, hides_rows, .. } in
        relations.iter().filter(|it| it.parent == 0)
    {
        if !may_use_schema {
            unmet.mend(
                "the user may not read a table",
                format!("GRANT USAGE ON SCHEMA {schema} TO {user}"),
            );
        }
        if !may_select {
            unmet
                .mend("the user may not read a table", format!("GRANT SELECT ON {name} TO {user}"));
        }
        if *hides_rows {
            unmet.mend(
                format!("row security hides rows of {name} from the user"),
                format!("ALTER ROLE {user} BYPASSRLS"),
            );
        }
    }
}

/// For logging whole rows.
pub fn tables(relations: &[Relation], tables: &[CapturedTable], unmet: &mut Unmet) {
    for relation in relations {
        let name = &relation.name;
        if !matches!(relation.kind, 'r' | 'p') {
            unmet.add(format!("{name} is no table of this server, so nothing logs its changes"));
            continue;
        }
        if !relation.logs_whole_rows {
            let statement = format!("ALTER TABLE {name} REPLICA IDENTITY FULL");
            unmet.mend("updates and deletes are logged without the whole old row", statement);
        }
        if !relation.is_logged {
            unmet.mend(
                "an unlogged table's changes are not in the log",
                format!("ALTER TABLE {name} SET LOGGED"),
            );
        }
        let is_captured =
            |name: &str| tables[relation.table].columns.iter().any(|column| column.name == name);
        for column in relation
            .columns
            .iter()
            .filter(|column| column.is_generated && is_captured(&column.name))
        {
            unmet.mend(
                "the log leaves out generated columns; make them ordinary ones, which a trigger can fill",
                format!("ALTER TABLE {name} ALTER COLUMN {} DROP EXPRESSION", column.quoted),
            );
        }
    }
}

pub fn create_publication(name: &str, relations: &[Relation]) -> String {
    let roots = relations.iter().filter(|relation| relation.parent == 0);
    let tables: Vec<&str> = roots.map(|root| root.name.as_str()).collect();
    format!("CREATE PUBLICATION {} FOR TABLE {}", quote_name(name), tables.join(", "))
}

pub fn publication(
    name: &str,
    publication: Option<&Publication>,
    relations: &[Relation],
    server: &Server,
    unmet: &mut Unmet,
) {
    let alter = format!("ALTER PUBLICATION {}", quote_name(name));
    let Some(publication) = publication else {
        if !server.may_create
            || server.is_standby
            || relations.iter().any(|relation| !relation.is_owned)
        {
            let cause = format!(
                "the publication `{name}` is missing, and this user cannot create it; do this last"
            );
            unmet.mend(cause, create_publication(name, relations));
        }
        return;
    };
    if !publication.has_all_operations {
        let statement = format!("{alter} SET (publish = 'insert, update, delete, truncate')");
        unmet.mend("the publication leaves out some operations", statement);
    }
    if publication.is_via_root {
        let statement = format!("{alter} SET (publish_via_partition_root = false)");
        unmet.mend("the publication would hide the TRUNCATE of a partition", statement);
    }
    // A statement about a table holds for its members too.
    let mut mended = None;
    for relation in relations.iter().filter(|_| !publication.has_all_tables) {
        let table = &relation.name;
        if mended == Some(relation.table) {
            continue;
        } else if relation.entries.is_empty() {
            unmet.mend("the publication lacks a table", format!("{alter} ADD TABLE {table}"));
        } else if relation.entries.iter().any(|&(_, is_filtered)| is_filtered) {
            let statement = format!("{alter} DROP TABLE {table}; {alter} ADD TABLE {table}");
            unmet.mend("the publication has a row filter or a column list", statement);
        } else {
            continue;
        }
        mended = (relation.parent == 0).then_some(relation.table);
    }
}
