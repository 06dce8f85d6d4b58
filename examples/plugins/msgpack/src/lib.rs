//! The Unpack transform: a column of gzipped MessagePack maps gives a column for each member.

use std::io::Read;

use flate2::read::MultiGzDecoder;
use rmpv::Value as Packed;
use rtunnel_sdk::schema::Schema;
use rtunnel_sdk::{
    Context, DataType, Field, OptionSpec, Plugin, PluginSpec, Record, Result, RowTransform, Table,
    Value, fault,
};

/// A few kilobytes of gzip can stand for gigabytes.
const MAX_BYTES: u64 = 4 << 20;
const MAX_DEPTH: usize = 64;

#[derive(serde::Deserialize)]
struct Options {
    column: String,
    schema: Schema,
}

struct Unpack {
    column: String,
    members: Vec<Field>,
}

impl Plugin for Unpack {
    fn describe() -> PluginSpec {
        let column = OptionSpec::string("column", "The bytes column that holds the values.");
        PluginSpec::new("Unpack", "Adds the members of gzipped MessagePack maps as columns.")
            .options([column.required(), Schema::option().required()])
    }

    fn new(context: &Context) -> Result<Self> {
        let Options { column, schema } = context.options()?;
        let members = schema.to_table(context.default_table_path())?.fields.to_vec();
        Ok(Self { column, members })
    }
}

impl RowTransform for Unpack {
    fn output(&self, input: &Table) -> Result<Table> {
        use DataType::{BigInt, Boolean, Bytes, Double, Int, String};
        let position = input.require(&self.column).map_err(|fault| fault.at("column"))?;
        if input.fields[position].data_type != Bytes {
            return Err(fault!("the column `{}` must be bytes", self.column).at("column"));
        }
        self.members.iter().try_fold(input.clone(), |table, field| {
            if table.position(&field.name).is_some() {
                Err(fault!("the input already has a column `{}`", field.name).at("schema"))
            } else if !matches!(field.data_type, String | Bytes | Boolean | Int | BigInt | Double) {
                let allowed = "string, bytes, boolean, int, bigint or double";
                Err(fault!("the column `{}` must be {allowed}", field.name).at("schema"))
            } else {
                Ok(table.with_field(field.clone()))
            }
        })
    }

    fn apply(&mut self, record: &mut Record) -> Result<()> {
        let members = match record.get(&self.column)? {
            Value::Bytes(bytes) => unpack(&bytes)?,
            _ => return Ok(()),
        };
        for Field { name, data_type, .. } in &self.members {
            if let Some((_, packed)) = members.iter().find(|(key, _)| key.as_str() == Some(name)) {
                let value = convert(packed, data_type)
                    .ok_or_else(|| fault!("the member `{name}` does not fit {data_type}"))?;
                record.set(name, value)?;
            }
        }
        Ok(())
    }
}

fn unpack(gzipped: &[u8]) -> Result<Vec<(Packed, Packed)>> {
    let mut bytes = Vec::new();
    let read = MultiGzDecoder::new(gzipped).take(MAX_BYTES + 1).read_to_end(&mut bytes);
    if read.map_err(|error| fault!("the value is not gzip: {error}"))? as u64 > MAX_BYTES {
        return Err(fault!("the value unpacks to more than {MAX_BYTES} bytes"));
    }
    let mut rest = &bytes[..];
    match rmpv::decode::read_value_with_max_depth(&mut rest, MAX_DEPTH) {
        Ok(Packed::Map(members)) if rest.is_empty() => Ok(members),
        Ok(_) => Err(fault!("the value is not one MessagePack map")),
        Err(error) => Err(fault!("the value is not MessagePack: {error}")),
    }
}

/// None if that would lose something.
fn convert(packed: &Packed, data_type: &DataType) -> Option<Value<'static>> {
    let whole = || packed.as_i64().and_then(|number| i32::try_from(number).ok());
    Some(match (packed, data_type) {
        (Packed::Nil, _) => Value::Null,
        (_, DataType::String) => packed.as_str()?.to_owned().into(),
        (_, DataType::Bytes) => packed.as_slice()?.to_vec().into(),
        (_, DataType::Boolean) => packed.as_bool()?.into(),
        (_, DataType::Int) => whole()?.into(),
        (_, DataType::BigInt) => packed.as_i64()?.into(),
        (Packed::Integer(_), _) => f64::from(whole()?).into(),
        _ => packed.as_f64()?.into(),
    })
}

rtunnel_sdk::export_plugins!(transform Unpack);
