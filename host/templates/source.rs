use rtunnel_sdk::{
    Batch, Context, DataType, Field, OptionSpec, Plugin, PluginSpec, Result, RowKind, SimpleSource,
    Table,
};

#[derive(serde::Deserialize)]
struct Options {
    count: i64,
}

struct Squares {
    table: Table,
    numbers: std::ops::RangeInclusive<i64>,
}

impl Plugin for Squares {
    fn describe() -> PluginSpec {
        PluginSpec::new("PLUGIN_NAME", "Counts from 1, with each number's square.")
            .options([OptionSpec::integer("count", 0..=1 << 31, "How far.").default(10)])
    }

    fn new(context: &Context) -> Result<Self> {
        let options: Options = context.options()?;
        let fields = ["n", "square"].map(|name| Field::new(name, DataType::BigInt));
        let table = Table::new(context.default_table_path(), fields);
        Ok(Self { table, numbers: 1..=options.count })
    }
}

impl SimpleSource for Squares {
    fn tables(&self) -> Vec<Table> {
        vec![self.table.clone()]
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let mut batch = Batch::new(0, &self.table.fields);
        while !batch.is_full() {
            let Some(n) = self.numbers.next() else { break };
            batch.push_row(RowKind::Insert, b"", &[n.into(), (n * n).into()])?;
        }
        Ok(Some(batch).filter(|batch| !batch.is_empty()))
    }
}

rtunnel_sdk::export_plugins!(source Squares);

#[test]
fn counts_as_far_as_asked() -> Result<()> {
    let outcome = rtunnel_sdk::testing::source::<Squares>(r#"{"count": 2}"#)?;
    assert_eq!(outcome.rows(), [r#"{"n":1,"square":1}"#, r#"{"n":2,"square":4}"#]);
    Ok(())
}
