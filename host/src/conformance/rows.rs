//! The rows that a plugin is tried on, and those that it gives.

use rtunnel_contract::{Batch, DataType, Field, RowKind, Table, Value};
use rtunnel_formats::json::RowWriter;
use rtunnel_job::Problem;

use crate::stage::{Lane, Output};

const FULL_BATCH_ROWS: usize = 1000;
const FULL_BATCH_BYTES: usize = 1 << 20;

/// Keeps the rows that it is sent, as text.
#[derive(Default, PartialEq)]
pub struct Transcript(pub Vec<String>);

impl Transcript {
    pub fn add(&mut self, batch: &Batch) {
        let writer = RowWriter::new(batch.fields());
        for row in batch.rows() {
            let mut line = format!("{} ", row.kind().short_name()).into_bytes();
            writer.write(row, &mut line);
            self.0.push(String::from_utf8_lossy(&line).into());
        }
    }

    /// Fails unless it is as `expected`. A plugin whose rows differ from run to run is judged by their number.
    pub fn compare(&self, expected: &Self, is_repeatable: bool, when: &str) -> Result<(), Problem> {
        let (found, wanted) = (self.0.len(), expected.0.len());
        let differing = self.0.iter().zip(&expected.0).position(|(a, b)| a != b);
        match differing.filter(|_| is_repeatable) {
            Some(at) => Err(Problem::new(format!(
                "{when}, row {} is {:.200}, and without the break it is {:.200}",
                at + 1,
                self.0[at],
                expected.0[at]
            ))),
            None if found != wanted => Err(Problem::new(format!(
                "{when}, it gives {found} rows in all, and without the break it gives {wanted}"
            ))),
            None => Ok(()),
        }
    }
}

impl Output for Transcript {
    fn send(&mut self, lane: Lane, batch: Batch) -> Result<(), Problem> {
        if lane == Lane::Rows {
            self.add(&batch);
        }
        Ok(())
    }

    fn end_snapshot(&mut self) -> Result<(), Problem> {
        Ok(())
    }
}

/// The sample's rows, again and again.
pub fn filled(sample: &Batch) -> Batch {
    let fitting = FULL_BATCH_BYTES * sample.len() / sample.byte_size().max(1);
    let rows = (0..sample.len()).cycle().take(fitting.clamp(1, FULL_BATCH_ROWS));
    sample.take(&rows.collect::<Vec<_>>())
}

fn odd_values(field: &Field) -> Vec<(&'static str, Value<'static>)> {
    let mut values: Vec<(&str, Value)> = match field.data_type {
        DataType::String if !field.json => vec![
            ("empty", "".into()),
            ("odd text", "é\r\n\"'\\ \0 ${x} 😀".into()),
            ("long", "x".repeat(100_000).into()),
        ],
        DataType::Bytes => {
            vec![("empty", Vec::<u8>::new().into()), ("no text", vec![0xff_u8, 0].into())]
        }
        DataType::Int => {
            vec![("0", 0_i32.into()), ("least", i32::MIN.into()), ("most", i32::MAX.into())]
        }
        DataType::BigInt => {
            vec![("0", 0_i64.into()), ("least", i64::MIN.into()), ("most", i64::MAX.into())]
        }
        DataType::Double => vec![("NaN", f64::NAN.into()), ("infinite", f64::INFINITY.into())],
        _ => Vec::new(),
    };
    values.extend((!field.not_null).then_some(("null", Value::Null)));
    values
}

/// The sample's first row with one odd value at a time, each with what is odd in it.
pub fn odd_rows(sample: &Batch, table: &Table) -> Vec<(String, Batch)> {
    let mut rows = Vec::new();
    let usual = sample.row(0).values();
    for (position, field) in sample.fields().iter().enumerate() {
        for (name, value) in odd_values(field) {
            let (mut values, mut batch) =
                (usual.clone(), Batch::new(sample.table, sample.fields()));
            values[position] = value;
            if batch.push_row(RowKind::Insert, b"", &values).is_ok() {
                rows.push((format!("`{}` of {} is {name}", field.name, table.path), batch));
            }
        }
    }
    rows
}
