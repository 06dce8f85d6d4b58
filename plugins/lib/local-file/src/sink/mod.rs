//! The sink. A `writer` stages files in a hidden `work_folder` and lists them in a `commit`; the
//! `committer` then gives them their names, and removes any `old_files`.
//!
//! Each `table` has a `partitioning` for its folders, a `naming` for its files and an [`Encoder`]
//! for their content.

mod commit;
mod committer;
mod encoder;
mod naming;
mod old_files;
mod partitioning;
mod table;
#[cfg(test)]
mod tests;
mod work_folder;
mod writer;

use committer::Committer;
pub use encoder::{Encoder, Request};
use rtunnel_sdk::files::sync_together;
use rtunnel_sdk::{
    Batch, Capability, Context, Fault, Plan, Plugin, PluginSpec, Prepared, Result, Sink, Tolerance,
    report,
};
pub use table::options;
use table::{Existing, OutputTable};
use writer::Writer;

/// An instance uses either its writer or its committer.
pub struct FileSink<E: Encoder> {
    tables: Vec<OutputTable>,
    writer: Writer<E>,
    committer: Committer,
    warnings: Vec<Fault>,
    /// Updates and deletes become lines, which make sense only in their order.
    writes_changes: bool,
}

impl<E: Encoder> Plugin for FileSink<E> {
    fn describe() -> PluginSpec {
        E::describe().uses(Capability::Files)
    }

    fn new(context: &Context) -> Result<Self> {
        let mut warnings = Vec::new();
        let (tables, encoders) = (0..context.inputs.len())
            .map(|position| OutputTable::new(context, position, &mut warnings))
            .collect::<Result<_>>()?;
        let (writer, committer) = (Writer::new(context, encoders), Committer::new(&context.job));
        let writes_changes = context.job.tolerate.contains(Tolerance::RowKinds);
        Ok(Self { tables, writer, committer, warnings, writes_changes })
    }
}

impl<E: Encoder> Sink for FileSink<E> {
    fn plan(&self) -> Result<Plan> {
        self.warnings.iter().cloned().try_for_each(report::warn)?;
        let mut plan = Plan::default();
        let is_one_file = self.tables.iter().any(|table| table.existing == Existing::Replace);
        plan.ignores_order = !self.writes_changes && !is_one_file;
        Ok(plan)
    }

    fn begin(&mut self, resumed: bool) -> Result<()> {
        self.committer.begin(&self.tables, resumed)
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        self.writer.write(&self.tables, &batch)
    }

    fn prepare_commit(&mut self, checkpoint: u64, last: bool) -> Result<Prepared> {
        let files = sync_together(|| self.writer.finish_files(&self.tables, checkpoint, last))?;
        Ok(Prepared { commit: commit::encode(files)?, state: None })
    }

    fn commit(&mut self, _checkpoint: u64, commits: Vec<Vec<u8>>, last: bool) -> Result<()> {
        let files = commit::decode(&commits, self.tables.len())?;
        self.committer.commit(&self.tables, files, last)
    }

    fn abort(&mut self, commits: Vec<Vec<u8>>) -> Result<()> {
        let mut files = commit::decode(&commits, self.tables.len())?;
        files.extend(self.writer.take_files());
        self.committer.abort(&self.tables, &files)
    }
}
