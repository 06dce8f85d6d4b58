use rtunnel_java_regex::Regex;
use rtunnel_multi_table::{TableOutput, TableTransform};
use rtunnel_sdk::{Batch, OptionSpec, PluginSpec, Result, Table, fault, report};
use serde::Deserialize;

use super::TextColumns;

pub struct Split {
    separator: Regex,
    columns: TextColumns,
}

#[derive(Deserialize)]
pub struct Options {
    split_field: String,
    separator: String,
    output_fields: Vec<String>,
}

impl TableTransform for Split {
    type Options = Options;

    fn describe() -> PluginSpec {
        PluginSpec::new("Split", "Cuts a column's text into several string columns.").options([
            OptionSpec::string("split_field", "The column to cut, of any type.").required(),
            OptionSpec::string("separator", "A Java regular expression.").required(),
            OptionSpec::strings(
                "output_fields",
                "The columns for the parts. The last takes the remainder; missing parts are null.",
            )
            .required(),
        ])
    }

    fn new(options: Options, input: &Table) -> Result<(Self, Table)> {
        let source =
            input.require(&options.split_field).map_err(|fault| fault.at("split_field"))?;
        let separator = Regex::new(&options.separator).map_err(|fault| fault.at("separator"))?;
        if let mark @ ("|" | "." | "$" | "^" | "||") = separator.as_str() {
            let escaped: String = mark.chars().flat_map(|mark| ['\\', '\\', mark]).collect();
            report::warn(fault!(
                "Split reads the separator \"{mark}\" as a regular expression; to cut at that \
                 very text, write \"{escaped}\""
            ))?;
        }
        let (columns, output) = TextColumns::named(input, source, &options.output_fields)?;
        Ok((Self { separator, columns }, output))
    }

    fn process(&mut self, batch: Batch, out: &mut TableOutput) -> Result<()> {
        self.columns.process(batch, out, |text, new| {
            let Some(text) = text else { return Ok(()) };
            for (part, position) in self.separator.parts(text, new.len()).zip(0..) {
                new[position].push_str(part?);
            }
            Ok(())
        })
    }
}
