use rtunnel_sdk::{
    Assignment, Batch, Context, DataType, Enumerator, Field, OptionSpec, Plan, Plugin, PluginSpec,
    Reader, Reading, Result, RowKind, Source, SplitList, Table, fault,
};

#[derive(serde::Deserialize)]
struct Options {
    count: i64,
}

struct Squares {
    table: Table,
    count: i64,
    /// What is left of the reader's split. None while it has no split.
    next: Option<i64>,
    is_exhausted: bool,
}

/// A split says what is left to read: here, all numbers from this one on.
fn split_from(number: i64) -> Vec<u8> {
    number.to_le_bytes().into()
}

impl Plugin for Squares {
    fn describe() -> PluginSpec {
        PluginSpec::new("PLUGIN_NAME", "Counts from 1, with each number's square.")
            .options([OptionSpec::integer("count", 0..=1 << 31, "How far.").default(10)])
            .example("PLUGIN_NAME { count = 5000 }")
    }

    fn new(context: &Context) -> Result<Self> {
        let Options { count } = context.options()?;
        let fields = ["n", "square"].map(|name| Field::new(name, DataType::BigInt));
        let table = Table::new(context.default_table_path(), fields);
        Ok(Self { table, count, next: None, is_exhausted: false })
    }
}

impl Source for Squares {
    fn plan(&self) -> Result<Plan> {
        let mut plan = Plan::new(vec![self.table.clone()]);
        // This promises that the snapshots describe exactly the rows that are left.
        plan.resumable = true;
        Ok(plan)
    }

    /// With several splits, several readers could share the work.
    fn into_enumerator(self, state: Option<Vec<u8>>) -> Result<Box<dyn Enumerator>> {
        Ok(Box::new(match state {
            Some(state) => SplitList::restore(&state)?,
            None => SplitList::new([split_from(1)]),
        }))
    }

    fn into_reader(self) -> Result<Box<dyn Reader>> {
        Ok(Box::new(self))
    }
}

impl Reader for Squares {
    fn assign(&mut self, assignment: Assignment) -> Result<()> {
        match assignment {
            Assignment::Split(split) => {
                let bytes = split.try_into().map_err(|_| fault!("a split is malformed"))?;
                self.next = Some(i64::from_le_bytes(bytes));
            }
            Assignment::Later => {}
            Assignment::Exhausted => self.is_exhausted = true,
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Reading> {
        let Some(mut n) = self.next.take().filter(|&n| n <= self.count) else {
            return Ok(if self.is_exhausted { Reading::Done } else { Reading::NeedsSplit });
        };
        let mut batch = Batch::new(0, &self.table.fields);
        while n <= self.count && !batch.is_full() {
            batch.push_row(RowKind::Insert, b"", &[n.into(), (n * n).into()])?;
            n += 1;
        }
        self.next = Some(n);
        Ok(Reading::Rows(batch))
    }

    fn snapshot(&mut self, _checkpoint: u64) -> Result<Vec<Vec<u8>>> {
        Ok(self.next.map(split_from).into_iter().collect())
    }
}

rtunnel_sdk::export_plugins!(source Squares);

#[test]
fn counts_as_far_as_asked() -> Result<()> {
    let outcome = rtunnel_sdk::testing::source::<Squares>(r#"{"count": 2}"#)?;
    assert_eq!(outcome.rows(), [r#"{"n":1,"square":1}"#, r#"{"n":2,"square":4}"#]);
    Ok(())
}
