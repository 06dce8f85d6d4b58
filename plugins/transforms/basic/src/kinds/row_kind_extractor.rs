use rtunnel_multi_table::{NewColumns, TableOutput, TableTransform};
use rtunnel_sdk::{
    Batch, Column, DataType, Field, OptionSpec, PluginSpec, Result, RowKind, Table, fault,
};
use serde::Deserialize;

pub struct RowKindExtractor {
    spell: fn(RowKind) -> &'static str,
    column: NewColumns,
}

#[derive(Deserialize)]
pub struct Options {
    custom_field_name: String,
    transform_type: String,
}

impl TableTransform for RowKindExtractor {
    type Options = Options;

    fn describe() -> PluginSpec {
        PluginSpec::new("RowKindExtractor", "Moves each row's kind to a column, leaving an insert.")
            .example("RowKindExtractor { custom_field_name = kind }")
            .options([
                OptionSpec::string("custom_field_name", "The new column's name.")
                    .default("row_kind"),
                OptionSpec::choice(
                    "transform_type",
                    &["SHORT", "FULL"],
                    "Whether to write the kind as in `+I` or as in `INSERT`.",
                )
                .default("SHORT"),
            ])
    }

    fn new(options: Options, input: &Table) -> Result<(Self, Table)> {
        let name = options.custom_field_name;
        if input.position(&name).is_some() {
            return Err(fault!(
                "table {} already has a column `{name}`; choose another `custom_field_name`",
                input.path
            )
            .at("custom_field_name"));
        }
        let spell =
            if options.transform_type == "FULL" { RowKind::name } else { RowKind::short_name };
        let (column, mut output) =
            NewColumns::new(input, vec![Field::new(name, DataType::String)])?;
        // Each change of a row becomes a row of its own, under the same key.
        (output.keys_may_repeat, output.capture) = (true, None);
        Ok((Self { spell, column }, output))
    }

    fn process(&mut self, mut batch: Batch, out: &mut TableOutput) -> Result<()> {
        let mut kinds = Column::new(&DataType::String);
        batch.rows().for_each(|row| kinds.push_str((self.spell)(row.kind())));
        batch.clear_kinds();
        self.column.attach(batch, vec![kinds], out)
    }
}
