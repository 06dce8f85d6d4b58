//! What a job must and cannot do on the machines of a cluster.

use rtunnel_contract::fault;
use rtunnel_job::{Problem, Settings};

use crate::capability::{self, Support};
use crate::plan::Plan;

pub fn check_stages(plan: &Plan, engine: &str) -> Result<(), Problem> {
    if let Some(second) = plan.stages.iter().filter(|stage| stage.plan.clears_keys).nth(1) {
        let fault = fault!(
            "on {engine} only one sink can replace keys, since each would delete what the other has written"
        );
        return Err(second.problem(fault.at("replace_keys")));
    }
    for stage in &plan.stages {
        for capability in capability::ALL {
            if let Support::Refused(refusal) = capability.cluster_support(&stage.access, engine) {
                return Err(stage.problem(refusal));
            }
        }
    }
    Ok(())
}

/// A worker may share this machine's disks, but not its working directory or environment.
pub fn protect_for_workers(plan: &Plan, settings: &mut Settings) {
    let protected = plan.services.protected.absolute_paths();
    settings.protected = protected.filter(|(_, path)| path.to_str().is_some()).collect();
}

pub fn warn_of_local_places(plan: &Plan, engine: &str) {
    let reporter = &plan.services.reporter;
    for stage in &plan.stages {
        let mut capabilities = capability::ALL.into_iter();
        if let Some(notice) =
            capabilities.find_map(|each| each.cluster_notice(&stage.access, engine))
        {
            reporter.notice(&stage.problem(notice));
        }
    }
    if plan.settings.bad_row_file.is_some() {
        reporter.notice(&Problem::new(format!(
            "on {engine} each worker keeps its own bad rows in `error_output`, on its own disk"
        )));
    }
}
