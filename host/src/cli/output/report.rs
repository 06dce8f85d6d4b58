//! `--report`: how the job ended, as JSON. Members may be added, but none is ever changed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rtunnel_contract::Role;
use rtunnel_job::{Problem, Reporter};
use serde_json::{Value, json};

use super::summary::{tolerated, total};
use crate::plan::{Plan, Stage};

const VERSION: u32 = 1;

pub struct Report {
    path: PathBuf,
    file: File,
    /// Of the last attempt, if it got as far as running.
    counts: Mutex<Value>,
    is_detached: AtomicBool,
}

fn cannot_write(path: &Path, error: &std::io::Error) -> Problem {
    Problem::new(format!("cannot write the --report file {}: {error}", path.display()))
}

impl Report {
    /// Empties the file at once, so that an older report is not taken for that of a killed job.
    pub fn create(path: &Path) -> Result<Self, Problem> {
        let file = File::create(path).map_err(|error| cannot_write(path, &error))?;
        Ok(Self { path: path.into(), file, counts: Mutex::default(), is_detached: false.into() })
    }

    pub fn record(&self, plan: &Plan, elapsed: Duration) {
        *self.counts.lock() = json!({
            "job": plan.settings.name,
            "seconds": elapsed.as_millis() as f64 / 1000.0,
            "rows_read": total(plan, Role::Source, |table| table.rows),
            "rows_written": total(plan, Role::Sink, |table| table.accepted),
            "bad_rows": plan.services.bad_rows.count(),
            "tolerated": tolerated(plan).collect::<BTreeMap<_, _>>(),
            "stages": plan.stages.iter().map(stage).collect::<Value>(),
        });
    }

    /// Nothing is known of how such a job ends.
    pub fn note_detached(&self) {
        self.is_detached.store(true, Ordering::Relaxed);
    }

    pub fn finish(
        &self,
        code: u8,
        error: Option<&Problem>,
        reporter: &Reporter,
    ) -> Result<(), Problem> {
        let outcome = match code {
            0 if self.is_detached.load(Ordering::Relaxed) => "submitted",
            0 => "finished",
            1 => "failed",
            2 => "rejected",
            _ => "stopped",
        };
        let error = error.map(|problem| &problem.message);
        let mut report =
            json!({"version": VERSION, "outcome": outcome, "exit_code": code, "error": error});
        for (name, value) in self.counts.lock().as_object().into_iter().flatten() {
            report[name] = value.clone();
        }
        report["warnings"] = reporter.warnings().into();
        writeln!(&self.file, "{report:#}").map_err(|error| cannot_write(&self.path, &error))
    }
}

fn stage(stage: &Stage) -> Value {
    let tables = stage.access.tables.iter().enumerate().map(|(position, table)| {
        let counts = stage.access.counts.of(position);
        json!({
            "table": table.path.to_string(),
            "rows": counts.rows,
            "accepted": counts.accepted,
            "filtered": counts.filtered,
            "rejected": counts.rejected,
            "counters": counts.own,
        })
    });
    let component = &stage.plugin.component;
    json!({
        "role": stage.role(),
        "plugin": stage.plugin.spec.name,
        "component": component.description.name,
        "version": component.description.version,
        "sha256": component.sha256(),
        "line": stage.line,
        "tables": tables.collect::<Value>(),
    })
}
