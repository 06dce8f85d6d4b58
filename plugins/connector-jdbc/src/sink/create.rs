//! A table that holds the input's values.

use rtunnel_sdk::sql::{Dialect, Facts};
use rtunnel_sdk::{DataType, Field};
use rtunnel_sql_input::quote_name;

/// The `varchar` columns of a MySQL row share 64 kB, and those of a key 3 kB.
const MYSQL_VARCHAR: u64 = 255;

pub fn table(facts: &Facts, name: &str, fields: &[Field], keys: &[usize]) -> String {
    let quoted = |position: &usize| quote_name(facts.dialect, &fields[*position].name);
    let column = |(position, field): (usize, &Field)| {
        let length = field.length.filter(|&length| length > 0);
        let column_type = match facts.dialect {
            Dialect::MySql => mysql(&field.data_type, length, keys.contains(&position)),
            _ => postgres(&field.data_type, length),
        };
        format!(
            "{} {column_type}{}",
            quoted(&position),
            if field.not_null { " NOT NULL" } else { "" }
        )
    };
    let mut parts: Vec<String> = fields.iter().enumerate().map(column).collect();
    if !keys.is_empty() {
        parts.push(format!(
            "PRIMARY KEY ({})",
            keys.iter().map(quoted).collect::<Vec<_>>().join(", ")
        ));
    }
    // Under the usual collations, keys that differ in case or trailing spaces would replace each other.
    let collation = match facts.dialect {
        Dialect::MySql if facts.version.contains("MariaDB") => " COLLATE utf8mb4_nopad_bin",
        Dialect::MySql if facts.version.starts_with("5.") => " COLLATE utf8mb4_bin",
        Dialect::MySql => " COLLATE utf8mb4_0900_bin",
        _ => "",
    };
    format!("CREATE TABLE {name} ({}){collation}", parts.join(", "))
}

fn postgres(data_type: &DataType, length: Option<u64>) -> String {
    match data_type {
        DataType::Boolean => "boolean",
        DataType::TinyInt | DataType::SmallInt => "smallint",
        DataType::Int => "integer",
        DataType::BigInt => "bigint",
        DataType::Float => "real",
        DataType::Double => "double precision",
        DataType::Decimal { precision: precision @ 1..=1000, scale } if scale <= precision => {
            return format!("numeric({precision}, {scale})");
        }
        DataType::Decimal { .. } => "numeric",
        DataType::String | DataType::Null => match length {
            Some(length @ ..=10_485_760) => return format!("varchar({length})"),
            _ => "text",
        },
        DataType::Date => "date",
        DataType::Time => "time",
        DataType::Timestamp => "timestamp",
        DataType::TimestampTz => "timestamptz",
        DataType::Array(item) if !item.is_nested() => return postgres(item, None) + "[]",
        _ if data_type.is_nested() => "json",
        _ => "bytea",
    }
    .into()
}

fn mysql(data_type: &DataType, length: Option<u64>, is_key: bool) -> String {
    match data_type {
        DataType::Boolean => "tinyint(1)",
        DataType::TinyInt => "tinyint",
        DataType::SmallInt => "smallint",
        DataType::Int => "int",
        DataType::BigInt => "bigint",
        DataType::Float => "float",
        DataType::Double => "double",
        DataType::Decimal { precision, scale } => {
            let scale = *scale.min(&30);
            return format!("decimal({}, {scale})", precision.clamp(&scale.max(1), &65));
        }
        DataType::String | DataType::Null => {
            match length.filter(|&length| is_key || length <= MYSQL_VARCHAR) {
                None if !is_key => "longtext",
                length => return format!("varchar({})", length.unwrap_or(MYSQL_VARCHAR)),
            }
        }
        DataType::Date => "date",
        DataType::Time => "time(6)",
        DataType::Timestamp | DataType::TimestampTz => "datetime(6)",
        _ if data_type.is_nested() => "json",
        _ if is_key => "varbinary(255)",
        _ => "longblob",
    }
    .into()
}
