//! A database logs a swap of two values as x→y and then y→x. If two rows could share their place in
//! Redis, the second of those updates would remove what the first has written.

use rtunnel_sdk::change_log::UniqueKey;
use rtunnel_sdk::{Result, Table, fault};

/// `target` has the positions of the columns that decide a row's key, and its field or member.
pub fn check(table: &Table, target: &[usize]) -> Result<()> {
    let Some(capture) = &table.capture else { return Ok(()) };
    let origins = target.iter().map(|&position| table.fields[position].origin.as_ref());
    // Nothing is known of a computed column.
    let Some(origins) = origins.collect::<Option<Vec<_>>>() else { return Ok(()) };
    let is_covered = |key: &&UniqueKey| key.columns.iter().all(|column| origins.contains(&column));
    let covered: Vec<&UniqueKey> = capture.keys.iter().filter(is_covered).collect();
    if covered.iter().any(|key| !key.deferrable) {
        return Ok(());
    }
    let remedy = match capture.keys.iter().find(|key| !key.deferrable) {
        Some(key) => format!("put {} into `key`", key.columns.join(" and ")),
        None => "give the table a primary key that is not deferrable".into(),
    };
    let (path, harm) = (&table.path, "so the change of one row could remove another from Redis");
    let fault = match covered.first() {
        Some(key) => {
            fault!("its keys rest on {}, a deferrable key of {path}, {harm}; {remedy}", key.name)
        }
        None => fault!(
            "its keys, fields and members cover no unique key of {path}, {harm}; {remedy} or, if their columns \
             are unique all the same, list those as `primaryKeys` in the source's `table-names-config`"
        ),
    };
    Err(fault.at("key"))
}
