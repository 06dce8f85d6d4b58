use rtunnel_sdk::formats::json::RowWriter;
use rtunnel_sdk::{
    Batch, Capability, Context, OptionSpec, Plugin, PluginSpec, Result, Sink, console, report,
};

#[derive(serde::Deserialize)]
struct JsonLines {
    prefix: String,
}

impl Plugin for JsonLines {
    fn describe() -> PluginSpec {
        PluginSpec::new("PLUGIN_NAME", "Prints each row as a line of JSON.")
            .uses(Capability::Console)
            .options([OptionSpec::string("prefix", "What starts each line.").default("")])
    }

    fn new(context: &Context) -> Result<Self> {
        context.options()
    }
}

impl Sink for JsonLines {
    fn write(&mut self, batch: Batch) -> Result<()> {
        let (writer, mut lines) = (RowWriter::new(batch.fields()), Vec::new());
        for row in batch.rows() {
            lines.extend(self.prefix.bytes());
            writer.write(row, &mut lines);
            lines.push(b'\n');
        }
        console::print(lines)?;
        // The host fails a job whose sink has not accounted for every row.
        report::accepted(batch.table, batch.len());
        Ok(())
    }
}

rtunnel_sdk::export_plugins!(sink JsonLines);

#[test]
fn prints_a_line_for_each_row() -> Result<()> {
    use rtunnel_sdk::testing::{Input, sink};
    let outcome = sink::<JsonLines>(r#"{"prefix": "> "}"#, &[Input::new("n = int", &["[1]"])?])?;
    assert_eq!(outcome.reports.printed, "> {\"n\":1}\n");
    Ok(())
}
