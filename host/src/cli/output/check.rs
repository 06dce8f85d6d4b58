//! What `--check` says of a valid job.

use rtunnel_job::Problem;

use super::layout::wrap;
use super::summary::heading;
use crate::plan::{Plan, Stage};
use crate::plugin::Plugin;

pub fn grants(plan: &Plan) -> Result<String, Problem> {
    plan.stages.iter().try_for_each(Stage::check_all_granted)?;
    let mut lines = vec![format!("Job {} is valid.", plan.settings.name)];
    for stage in &plan.stages {
        let (grants, limits) = (&stage.access.grants, stage.access.limits);
        let mut reach: Vec<String> = grants.describe(stage.role()).collect();
        if reach.is_empty() {
            reach.push("may reach nothing outside its sandbox".into());
        }
        reach.push(format!(
            "may use {} MB, and for each call {:?} of computing and {:?} in all",
            limits.memory >> 20,
            limits.timeout,
            limits.wait
        ));
        if stage.plan.deferred {
            reach.push("its columns are checked only once the source has connected".into());
        }
        let Plugin { component, origin, .. } = &stage.plugin;
        lines.push(wrap(&format!("{}: {}, {origin}", heading(stage), component.title()), 2));
        lines.extend(reach.iter().map(|line| wrap(line, 4)));
    }
    Ok(lines.join("\n"))
}
