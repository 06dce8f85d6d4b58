//! The column type that holds each of the servers' types.

use rtunnel_sdk::sql::{Dialect, ResultColumn};
use rtunnel_sdk::{DataType, Field};
use rtunnel_sql_input::{Parameters, ZeroDates};

use crate::hints;

/// What a table's `catalog` calls the server.
pub fn catalog(dialect: Dialect) -> &'static str {
    if dialect == Dialect::MySql { "MySQL" } else { hints::POSTGRES_CATALOG }
}

/// The positions of MySQL's `timestamp` columns, which come as the clocks of the session's zone show them.
pub fn zoned(dialect: Dialect, columns: &[ResultColumn]) -> Vec<usize> {
    let is_zoned =
        |&position: &usize| dialect == Dialect::MySql && columns[position].type_name == "timestamp";
    (0..columns.len()).filter(is_zoned).collect()
}

/// `not_null` has the positions of those that the server keeps from being null.
pub fn fields(
    dialect: Dialect,
    columns: &[ResultColumn],
    not_null: &[usize],
    parameters: &Parameters,
) -> Vec<Field> {
    let drops_zero_dates = dialect == Dialect::MySql && parameters.zero_dates == ZeroDates::Null;
    let field = |(position, column)| {
        let mut field = field(dialect, column, parameters);
        let has_dates = matches!(field.data_type, DataType::Date | DataType::Timestamp);
        field.not_null = not_null.contains(&position) && !(has_dates && drops_zero_dates);
        field
    };
    columns.iter().enumerate().map(field).collect()
}

pub fn field(dialect: Dialect, column: &ResultColumn, parameters: &Parameters) -> Field {
    let data_type = match dialect {
        Dialect::MySql => mysql(column, parameters),
        // Boxes alone are divided by semicolons.
        _ if column.array && column.type_name != "box" => DataType::array(postgres(column)),
        _ => postgres(column),
    };
    let mut field = Field::new(&column.name, data_type);
    if matches!(column.type_name.as_str(), "varchar" | "bpchar" | "char") && !column.array {
        field.length = column.length.map(u64::from);
    } else if column.type_name == "numeric" && column.length.is_none() {
        hints::set_unsized(&mut field);
    } else if column.type_name == "numeric" {
        hints::set_sized(&mut field);
    }
    field
}

fn postgres(column: &ResultColumn) -> DataType {
    match column.type_name.as_str() {
        "bool" => DataType::Boolean,
        "int2" => DataType::SmallInt,
        "int4" => DataType::Int,
        "int8" | "oid" => DataType::BigInt,
        "float4" => DataType::Float,
        "float8" => DataType::Double,
        "numeric" | "money" => decimal(column),
        "bytea" => DataType::Bytes,
        "date" => DataType::Date,
        "time" => DataType::Time,
        "timestamp" => DataType::Timestamp,
        "timestamptz" => DataType::TimestampTz,
        _ => DataType::String,
    }
}

fn mysql(column: &ResultColumn, parameters: &Parameters) -> DataType {
    let is_narrow = column.length == Some(1);
    match (column.type_name.as_str(), column.unsigned) {
        ("tinyint", false) if is_narrow && parameters.tinyint1_is_boolean => DataType::Boolean,
        ("bit", _) if is_narrow => DataType::Boolean,
        ("tinyint", false) => DataType::TinyInt,
        ("tinyint", true) | ("smallint", false) => DataType::SmallInt,
        ("smallint", true) | ("mediumint" | "year", _) | ("int", false) => DataType::Int,
        ("int", true) | ("bigint", false) => DataType::BigInt,
        ("bigint", true) => DataType::Decimal { precision: 20, scale: 0 },
        ("decimal", _) => decimal(column),
        ("float", _) => DataType::Float,
        ("double", _) => DataType::Double,
        ("date", _) => DataType::Date,
        ("time", _) => DataType::Time,
        ("datetime" | "timestamp", _) => DataType::Timestamp,
        ("bit" | "binary" | "varbinary" | "blob" | "geometry" | "vector", _) => DataType::Bytes,
        ("null", _) => DataType::Null,
        _ => DataType::String,
    }
}

/// PostgreSQL allows a scale below zero or above the precision.
fn decimal(column: &ResultColumn) -> DataType {
    let (digits, scale) = hints::UNSIZED_DECIMAL;
    let (digits, scale) = column.length.zip(column.scale).unwrap_or((digits, scale.cast_signed()));
    let (zeros, scale) = (scale.min(0).unsigned_abs(), scale.max(0).unsigned_abs());
    DataType::Decimal { precision: (digits + zeros).max(scale), scale }
}
