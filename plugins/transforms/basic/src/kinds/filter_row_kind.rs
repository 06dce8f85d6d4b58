use rtunnel_multi_table::{TableOutput, TableTransform};
use rtunnel_sdk::{Batch, OptionSpec, OptionType, PluginSpec, Result, Row, RowKind, Table};
use serde::Deserialize;

use crate::options::Listed;

pub struct FilterRowKind {
    /// In the order of [`RowKind::ALL`].
    keeps: [bool; 4],
}

#[derive(Deserialize)]
pub struct Options {
    include_kinds: Option<Vec<String>>,
    exclude_kinds: Option<Vec<String>>,
}

impl TableTransform for FilterRowKind {
    type Options = Options;
    const NEEDS_COLUMNS: bool = false;

    fn describe() -> PluginSpec {
        let kinds = || OptionType::list(OptionType::choice(&RowKind::ALL.map(RowKind::name)));
        PluginSpec::new("FilterRowKind", "Keeps or drops rows by their kind.")
            .example("FilterRowKind { exclude_kinds = [DELETE] }")
            .options([
                OptionSpec::new("include_kinds", kinds(), "The kinds to keep."),
                OptionSpec::new(
                    "exclude_kinds",
                    kinds(),
                    "The kinds to drop, in place of those to keep.",
                ),
            ])
    }

    fn new(options: Options, input: &Table) -> Result<(Self, Table)> {
        let listed = Listed::either(
            ("include_kinds", options.include_kinds),
            ("exclude_kinds", options.exclude_kinds),
        )?;
        let keeps =
            |kind: RowKind| listed.items.iter().any(|item| item == kind.name()) == listed.keeps;
        let mut output = input.clone();
        // Without removals, no row can take another's place away.
        output.capture.take_if(|_| !keeps(RowKind::UpdateBefore) && !keeps(RowKind::Delete));
        Ok((Self { keeps: RowKind::ALL.map(keeps) }, output))
    }

    fn process(&mut self, batch: Batch, out: &mut TableOutput) -> Result<()> {
        let kept: Vec<usize> =
            batch.rows().filter(|row| self.keeps[row.kind() as usize]).map(Row::index).collect();
        out.filtered(batch.len() - kept.len());
        out.pass(if kept.len() == batch.len() { batch } else { batch.take(&kept) });
        Ok(())
    }
}
