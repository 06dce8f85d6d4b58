//! What a source that reads a database's log asks of the stages behind it.

use rtunnel_contract::change_log::Changelog;
use rtunnel_contract::{Capability, Role, fault};
use rtunnel_job::Problem;

use super::Stage;

/// The stages come routed.
pub fn check(stages: &[Stage]) -> Result<(), Problem> {
    for (position, source) in stages.iter().enumerate() {
        let Some(changelog) = source.plan.changelog else { continue };
        if source.min_rows > 0 {
            let fault = fault!(
                "`min_rows` would hold back the checkpoint that must come before its first row; remove it"
            );
            return Err(source.problem(fault.at("min_rows")));
        }
        let mut is_behind = vec![false; stages.len()];
        is_behind[position] = true;
        for (later, stage) in stages.iter().enumerate().skip(position + 1) {
            is_behind[later] = stage.inputs.iter().any(|input| is_behind[input.stage]);
            if is_behind[later] {
                check_stage(stage, source, changelog)?;
            }
        }
    }
    Ok(())
}

fn check_stage(stage: &Stage, source: &Stage, changelog: Changelog) -> Result<(), Problem> {
    let (label, source_label) = (&stage.access.label, &source.access.label);
    if stage.spreads && stage.context.parallelism > 1 {
        let fault = fault!(
            "its `parallelism` would deal the changes of {source_label} among several instances, out of order; remove it"
        );
        return Err(stage.problem(fault.at("parallelism")));
    }
    // A file keeps every row that it is given, even though a restart doubles none.
    let writes_files = stage.role() == Role::Sink && stage.access.grants.has(Capability::Files);
    let appends = stage.plan.appends || writes_files;
    if appends && changelog.exactly_once {
        let fault = fault!(
            "`exactly_once` cannot be kept, since {label} appends; remove it, or write to keys that a later row replaces"
        );
        return Err(source.problem(fault.at("exactly_once")));
    }
    if appends && changelog.overlaps && !stage.allow_duplicates {
        return Err(stage.problem(fault!(
            "it appends, and {source_label} gives a row twice if that changes during the snapshot; set \
             allow_duplicates = true here if that will do, or leave the snapshot out with startup.mode = latest"
        )));
    }
    Ok(())
}
