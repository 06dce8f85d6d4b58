//! A small plugin of each short form, run through `testing`.

use std::ops::Range;

use rtunnel_sdk::testing::{self, Input};
use rtunnel_sdk::{
    Assignment, Batch, Context, DataType, Field, OptionSpec, Plugin, PluginSpec, Reading, Record,
    Result, RowKind, RowTransform, SimpleSource, Source, Table, TablePath, Value, fault,
};
use serde::Deserialize;

/// Adds `half` of each even `n`, drops zeros, and makes negative rows deletes.
struct Halve;

impl Plugin for Halve {
    fn describe() -> PluginSpec {
        PluginSpec::new("Halve", "")
    }

    fn new(_: &Context) -> Result<Self> {
        Ok(Self)
    }
}

impl RowTransform for Halve {
    fn output(&self, input: &Table) -> Result<Table> {
        Ok(input.with_field(Field::new("half", DataType::TinyInt)))
    }

    fn apply(&mut self, record: &mut Record) -> Result<()> {
        let Some(n) = record.get("n")?.as_i64() else { return Ok(()) };
        match n {
            0 => record.filter_out(),
            99 => return Err(std::io::Error::from(std::io::ErrorKind::ConnectionAborted).into()),
            _ if n % 2 != 0 => return Err(fault!("{n} is odd")),
            ..0 => record.set_kind(RowKind::Delete),
            _ => {}
        }
        record.set("half", n / 2)
    }
}

#[test]
fn each_row_is_accepted_filtered_or_rejected() {
    let input = Input::new("n = int", &["[2]", "[0]", "[3]", "[256]", "[null]"]).unwrap();
    let outcome = testing::transform::<Halve>("{}", &[input]).unwrap();
    assert_eq!(outcome.rows(), [r#"{"n":2,"half":1}"#, r#"{"n":null,"half":null}"#]);
    let reports = outcome.reports;
    assert_eq!((reports.counts["accepted"], reports.counts["filtered"]), (2, 1));
    assert_eq!(reports.rejections, ["3 is odd", "column `half`: 128 is out of range for tinyint"]);
}

#[test]
fn a_lost_connection_is_no_bad_row() {
    let input = Input::new("n = int", &["[99]"]).unwrap();
    assert!(testing::transform::<Halve>("{}", &[input]).unwrap_err().transient);
}

#[test]
fn rows_keep_their_table_kind_and_origin() {
    let mut second = Input::new("n = int", &[]).unwrap();
    second.batch.push_row(RowKind::UpdateAfter, b"k1", &[2.into()]).unwrap();
    second.batch.push_row(RowKind::Insert, b"k2", &[(-2).into()]).unwrap();
    let inputs = [Input::new("other = int", &[]).unwrap(), second];
    let outcome = testing::transform::<Halve>("{}", &inputs).unwrap();
    let [batch] = &outcome.batches[..] else { panic!("one batch") };
    let rows: Vec<_> = batch.rows().map(|row| (row.kind(), row.origin())).collect();
    assert_eq!(
        (batch.table, rows),
        (1, vec![(RowKind::UpdateAfter, &b"k1"[..]), (RowKind::Delete, b"k2")])
    );
}

#[test]
fn a_namesake_of_another_type_is_replaced_in_place_and_starts_as_null() {
    let input = Input::new("half = string, n = int", &[r#"["x", null]"#]).unwrap();
    let outcome = testing::transform::<Halve>("{}", &[input]).unwrap();
    assert_eq!(outcome.rows(), [r#"{"half":null,"n":null}"#]);
}

#[test]
fn an_open_table_is_shaped_batch_by_batch_and_cut_to_size() {
    let mut input = Input::new("n = int", &["[4]"].repeat(1001)).unwrap();
    (input.table.open, input.table.fields) = (true, [].into());
    let outcome = testing::transform::<Halve>("{}", &[input]).unwrap();
    assert!(outcome.tables[0].open);
    assert_eq!(Vec::from_iter(outcome.batches.iter().map(Batch::len)), [1000, 1]);
    assert_eq!(outcome.rows()[1000], r#"{"n":4,"half":2}"#);
}

/// Counts from 0, a row to a batch.
struct Count(Range<i32>);

impl Plugin for Count {
    fn describe() -> PluginSpec {
        PluginSpec::new("Count", "").options([OptionSpec::integer("end", 0..=9, "").default(2)])
    }

    fn new(context: &Context) -> Result<Self> {
        #[derive(Deserialize)]
        struct Options {
            end: i32,
        }
        Ok(Self(0..context.options::<Options>()?.end))
    }
}

impl SimpleSource for Count {
    fn tables(&self) -> Vec<Table> {
        vec![Table::new(TablePath::whole("numbers"), [Field::new("n", DataType::Int)])]
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let Some(n) = self.0.next() else { return Ok(None) };
        let mut batch = Batch::new(0, &self.tables()[0].fields);
        batch.push_row(RowKind::Insert, &[], &[Value::from(n)])?;
        Ok(Some(batch))
    }
}

#[test]
fn a_simple_source_is_read_to_its_end_with_its_options() {
    assert_eq!(testing::source::<Count>("{}").unwrap().rows(), [r#"{"n":0}"#, r#"{"n":1}"#]);
    assert_eq!(testing::source::<Count>(r#"{"end": 3}"#).unwrap().rows().len(), 3);
    let fault = testing::source::<Count>(r#"{"end": []}"#).unwrap_err();
    assert_eq!(fault.message, "cannot read the options: invalid type: sequence, expected i32");
}

#[test]
fn only_one_reader_of_a_simple_source_reads() {
    let mut enumerator = Count(0..1).into_enumerator(None).unwrap();
    let readings = [0, 1].map(|subtask| {
        let mut reader = Count(0..1).into_reader().unwrap();
        assert!(matches!(reader.read(), Ok(Reading::NeedsSplit)));
        reader.assign(enumerator.next_split(subtask).unwrap()).unwrap();
        reader.read().unwrap()
    });
    assert!(matches!(readings, [Reading::Rows(_), Reading::Done]));
    enumerator.take_back(vec![Vec::new()]).unwrap();
    assert_eq!(enumerator.next_split(1), Ok(Assignment::Split(Vec::new())));
    assert!(!Count(0..1).plan().unwrap().resumable);
}
