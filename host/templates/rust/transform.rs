use rtunnel_sdk::{Context, OptionSpec, Plugin, PluginSpec, Record, Result, RowTransform, Table};

#[derive(serde::Deserialize)]
struct Upper {
    column: String,
}

impl Plugin for Upper {
    fn describe() -> PluginSpec {
        PluginSpec::new("PLUGIN_NAME", "Puts a column in upper case.")
            .options([OptionSpec::string("column", "The column to change.").required()])
            .example("PLUGIN_NAME { column = name }")
    }

    fn new(context: &Context) -> Result<Self> {
        context.options()
    }
}

impl RowTransform for Upper {
    fn output(&self, input: &Table) -> Result<Table> {
        input.require(&self.column).map_err(|fault| fault.at("column"))?;
        Ok(input.clone())
    }

    fn apply(&mut self, record: &mut Record) -> Result<()> {
        match record.get(&self.column)?.as_str() {
            Some(text) => record.set(&self.column, text.to_uppercase()),
            None => Ok(()),
        }
    }
}

rtunnel_sdk::export_plugins!(transform Upper);

#[test]
fn changes_only_that_column() -> Result<()> {
    use rtunnel_sdk::testing::{Input, transform};
    let input = Input::new("name = string, city = string", &[r#"["ada", "oslo"]"#])?;
    let outcome = transform::<Upper>(r#"{"column": "name"}"#, &[input])?;
    assert_eq!(outcome.rows(), [r#"{"name":"ADA","city":"oslo"}"#]);
    Ok(())
}
