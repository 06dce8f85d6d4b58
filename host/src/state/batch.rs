//! A batch as bytes: the flat buffers of the plugin contract, in `postcard`.

use rtunnel_contract::wire::{self, Buffers, FlatBatch};
use rtunnel_contract::{Batch, Fault, Table};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// The validity, the offsets in little-endian order, and the data.
type Column = [ByteBuf; 3];

#[derive(Serialize, Deserialize)]
struct Stored {
    table: u32,
    rows: u32,
    fields: Option<String>,
    kinds: ByteBuf,
    columns: Vec<Column>,
    origins: Option<Column>,
}

pub fn encode(batch: Batch, tables: &[Table]) -> Result<Vec<u8>, Fault> {
    let column = |Buffers { validity, offsets, data }| {
        let offsets = offsets.into_iter().flat_map(u32::to_le_bytes).collect();
        [validity, offsets, data].map(ByteBuf::from)
    };
    let FlatBatch { table, rows, fields, kinds, columns, origins } = wire::flatten(batch, tables)?;
    let (columns, origins) = (columns.into_iter().map(column).collect(), origins.map(column));
    Ok(postcard::to_stdvec(&Stored { table, rows, fields, kinds: kinds.into(), columns, origins })?)
}

/// The bytes are checked as a plugin's would be.
pub fn decode(bytes: &[u8], tables: &[Table]) -> Result<Batch, Fault> {
    let column = |[validity, offsets, data]: Column| Buffers {
        validity: validity.into_vec(),
        offsets: offsets.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect(),
        data: data.into_vec(),
    };
    let Stored { table, rows, fields, kinds, columns, origins } = postcard::from_bytes(bytes)?;
    let (columns, origins) = (columns.into_iter().map(column).collect(), origins.map(column));
    wire::check(
        FlatBatch { table, rows, fields, kinds: kinds.into_vec(), columns, origins },
        tables,
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rtunnel_contract::{DataType, Field, RowKind, TablePath, Value};

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn rows_come_back_and_a_cut_batch_does_not(rows: Vec<(Option<String>, i64, bool)>) {
            let fields = [Field::new("text", DataType::String), Field::new("n", DataType::BigInt)];
            let tables = [Table::new(TablePath::whole("t"), fields)];
            let mut batch = Batch::new(0, &tables[0].fields);
            for (text, number, deleted) in &rows {
                let text = text.as_deref().map_or(Value::Null, |text| Value::String(text.into()));
                let kind = if *deleted { RowKind::Delete } else { RowKind::Insert };
                batch.push_row(kind, &number.to_le_bytes(), &[text, Value::Integer(*number)]).unwrap();
            }
            let show = |batch: &Batch| -> Vec<String> {
                batch.rows().map(|row| format!("{:?}", (row.kind(), row.origin(), row.values()))).collect()
            };
            let bytes = encode(batch.clone(), &tables).unwrap();
            prop_assert_eq!(show(&decode(&bytes, &tables).unwrap()), show(&batch));
            prop_assert!(decode(&bytes[..bytes.len() - 1], &tables).is_err());
        }
    }
}
