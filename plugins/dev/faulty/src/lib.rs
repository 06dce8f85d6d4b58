//! `Faulty`, in every role. Each is sound but for the mistake that its option `fault` names.

use rtunnel_sdk::{
    Assignment, Batch, Context, DataType, Enumerator, Field, OptionSpec, Output, Plan, Plugin,
    PluginSpec, Prepared, Reader, Reading, Result, RowKind, Sink, Source, SplitList, Table,
    TablePath, Transform, fault, report, system,
};

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Faulty {
    fault: String,
    size: usize,
    /// A reader's next number, or how many rows a transform has passed.
    next: Option<i64>,
    is_exhausted: bool,
    is_resumed: bool,
    #[serde(skip)]
    kept: Vec<Batch>,
}

impl Faulty {
    fn has(&self, fault: &str) -> bool {
        self.fault == fault
    }

    fn table(&self) -> Table {
        let name =
            if self.has("random-plan") { format!("c{}", system::random()) } else { "n".into() };
        let fields = [Field::new(&name, DataType::BigInt), Field::new("text", DataType::String)];
        Table::new(TablePath::whole("t"), fields)
    }

    fn take_in(&mut self, batch: &Batch) -> Result<()> {
        let is_odd = batch.rows().any(|row| row.values().iter().any(|value| value.is_null()));
        assert!(!(is_odd && self.has("panics-on-null")), "a null");
        if is_odd && self.has("stops-on-null") {
            return Err(fault!("a null"));
        }
        self.kept.extend(self.has("leaks").then(|| batch.clone()));
        if !(is_odd && self.has("drops-nulls")) {
            report::accepted(batch.table, batch.len());
        }
        self.next = Some(self.next.unwrap_or(0) + batch.len() as i64);
        Ok(())
    }
}

fn number(bytes: &[u8]) -> Option<i64> {
    bytes.try_into().ok().map(i64::from_le_bytes)
}

impl Plugin for Faulty {
    fn describe() -> PluginSpec {
        PluginSpec::new("Faulty", "Makes one mistake.").options([
            OptionSpec::string("fault", "Which one.").default(""),
            OptionSpec::integer("size", 0..=9, "Of no use but to be 0.").default(1),
        ])
    }

    fn new(context: &Context) -> Result<Self> {
        let faulty: Self = context.options()?;
        assert!(faulty.size > 0 || !faulty.has("panics-on-option"), "a division by zero");
        Ok(faulty)
    }
}

impl Source for Faulty {
    fn plan(&self) -> Result<Plan> {
        let mut plan = Plan::new(vec![self.table()]);
        plan.resumable = true;
        Ok(plan)
    }

    fn into_enumerator(self, state: Option<Vec<u8>>) -> Result<Box<dyn Enumerator>> {
        let fresh = || Ok(SplitList::new([vec![0; 8]]));
        let state = state.filter(|_| !self.has("starts-over"));
        Ok(Box::new(state.map_or_else(fresh, |state| SplitList::restore(&state))?))
    }

    fn into_reader(self) -> Result<Box<dyn Reader>> {
        Ok(Box::new(Self { next: self.has("ignores-splits").then_some(0), ..self }))
    }
}

impl Reader for Faulty {
    fn assign(&mut self, assignment: Assignment) -> Result<()> {
        self.is_exhausted = assignment == Assignment::Exhausted;
        if let Assignment::Split(split) = assignment {
            self.next = number(&split);
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Reading> {
        let (end, is_huge) =
            (if self.has("huge-batch") { 200_000 } else { 3000 }, self.has("huge-batch"));
        let Some(mut n) = self.next.take().filter(|&n| n < end) else {
            return Ok(if self.is_exhausted { Reading::Done } else { Reading::NeedsSplit });
        };
        let (mut batch, text) = (Batch::new(0, &self.table().fields), "x".repeat(100));
        while n < end && (is_huge || !batch.is_full()) {
            batch.push_row(RowKind::Insert, b"", &[n.into(), text.as_str().into()])?;
            n += 1;
        }
        self.next = Some(n);
        Ok(Reading::Rows(batch))
    }

    fn snapshot(&mut self, _checkpoint: u64) -> Result<Vec<Vec<u8>>> {
        let next = self.next.map(|n| n + i64::from(self.has("skips-a-row")));
        Ok(next.map(|n| n.to_le_bytes().into()).into_iter().collect())
    }
}

/// It passes on only the rows that make the first three, so it must remember how many it has seen.
impl Transform for Faulty {
    fn plan(&self, inputs: &[Table]) -> Result<Plan> {
        Ok(Plan::new(inputs.to_vec()))
    }

    fn open(&mut self, states: Vec<Vec<u8>>) -> Result<()> {
        self.next = states.first().and_then(|state| number(state)).filter(|_| !self.has("forgets"));
        Ok(())
    }

    fn process(&mut self, batch: Batch, out: &mut Output) -> Result<()> {
        let room = (3 - self.next.unwrap_or(0)).clamp(0, batch.len() as i64) as usize;
        self.take_in(&batch)?;
        out.emit(batch.take(&Vec::from_iter(0..room)));
        Ok(())
    }

    fn finish(&mut self, _out: &mut Output) -> Result<()> {
        assert!(self.next.is_some() || !self.has("needs-rows"), "no first row");
        Ok(())
    }

    fn snapshot(&mut self, _checkpoint: u64) -> Result<Vec<u8>> {
        Ok(self.next.map(|n| n.to_le_bytes().into()).unwrap_or_default())
    }
}

impl Sink for Faulty {
    fn begin(&mut self, resumed: bool) -> Result<()> {
        self.is_resumed = resumed;
        Ok(())
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        self.take_in(&batch)
    }

    fn prepare_commit(&mut self, _checkpoint: u64, _last: bool) -> Result<Prepared> {
        Ok(Prepared { commit: Some(vec![1]), state: None })
    }

    fn commit(&mut self, _checkpoint: u64, _commits: Vec<Vec<u8>>, _last: bool) -> Result<()> {
        match self.is_resumed && self.has("commits-only-once") {
            true => Err(fault!("the staged file is gone")),
            false => Ok(()),
        }
    }
}

rtunnel_sdk::export_plugins!(source Faulty, transform Faulty, sink Faulty);
