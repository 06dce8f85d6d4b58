//! The source's options, checked and turned into one config for each table.

use std::cell::RefCell;
use std::rc::Rc;

use rtunnel_sdk::formats::scalar;
use rtunnel_sdk::schema::Schema;
use rtunnel_sdk::{
    Context, DataType, Fault, Field, OptionSpec, Result, Table, TablePath, fault, report,
};
use serde::Deserialize;

use super::census::Census;
use super::side_columns::{Side, SideColumns};
use crate::{BytesEncoding, Format, KeyType, TtlUnit};

/// The column of a table without a schema.
const WHOLE_VALUE: &str = "content";

/// What to read for one table, and how its values become rows.
#[derive(Debug, Clone)]
pub struct TableConfig {
    /// Without the side columns.
    pub table: Table,
    pub side_columns: SideColumns,
    pub ttl_unit: TtlUnit,
    pub pattern: String,
    pub key_type: KeyType,
    pub batch_size: Option<u32>,
    /// Without a schema, the one column takes each value whole.
    pub has_schema: bool,
    /// None for JSON.
    pub delimiter: Option<Vec<u8>>,
    /// The column that takes the Redis key.
    pub key_column: Option<usize>,
    /// The one that takes a whole value, unless that is a JSON object or a hash that fills others.
    pub single_column: Option<usize>,
    pub hash_layout: HashLayout,
    pub has_bytes: bool,
    pub bytes_encoding: Option<BytesEncoding>,
    /// Whether one reader sees all the values, and so notices if they call for different readings.
    pub has_one_reader: bool,
    /// The columns are the key's, and then whatever the census has found.
    pub is_inferred: bool,
    pub whole_values: bool,
    /// While it is being taken.
    pub census: Option<Rc<RefCell<Census>>>,
}

impl TableConfig {
    pub fn output(&self) -> Table {
        let mut table = self.table.clone();
        table.fields = self.side_columns.fields().clone();
        table
    }

    /// Those of the key's column and the side columns.
    pub fn reserved_names(&self) -> Vec<&str> {
        let sides = [Side::Ttl, Side::Score, Side::Id]
            .into_iter()
            .filter_map(|side| self.side_columns.field(side));
        self.key_column
            .map(|column| &self.table.fields[column])
            .into_iter()
            .chain(sides)
            .map(|field| field.name.as_str())
            .collect()
    }

    /// Whether each member of a sorted set is followed by its score.
    pub fn reads_scores(&self) -> bool {
        self.side_columns.has(Side::Score)
    }

    /// Whether the order of a hash's fields plays no part.
    pub fn takes_fields_by_name(&self) -> bool {
        let is_by_name =
            matches!(self.hash_layout, HashLayout::Columns | HashLayout::ColumnsOrRows);
        is_by_name && !self.is_inferred && self.single_column.is_none()
    }

    pub fn reads_ttl(&self) -> bool {
        self.side_columns.has(Side::Ttl)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum HashLayout {
    /// One string: the hash as a JSON object, with the Redis key under this name.
    Json { key_member: Option<String> },
    /// The same, unless the hash has a field that is named like the one column.
    JsonOrColumn,
    /// Each field fills the column of its name.
    Columns,
    /// The same, unless the hash's values are rows themselves.
    ColumnsOrRows,
}

/// No default is filled in by the host, since several rules ask what was written.
#[derive(Clone, Deserialize)]
struct Options {
    keys: Option<String>,
    data_type: Option<KeyType>,
    batch_size: Option<u32>,
    format: Option<Format>,
    field_delimiter: Option<String>,
    schema: Option<Schema>,
    hash_key_parse_mode: Option<String>,
    read_key_enabled: Option<bool>,
    key_field_name: Option<String>,
    single_field_name: Option<String>,
    bytes_encoding: Option<BytesEncoding>,
    ttl_field: Option<String>,
    ttl_unit: Option<TtlUnit>,
    score_field: Option<String>,
    id_field: Option<String>,
    infer_schema: Option<bool>,
    whole_values: Option<bool>,
    tables_configs: Option<Vec<Options>>,
}

pub fn specs() -> Vec<OptionSpec> {
    let table = vec![
        OptionSpec::string(
            "keys",
            "A Redis glob, such as \"user:*\". Required, unless there is `tables_configs`.",
        ),
        OptionSpec::choice(
            "data_type",
            &["key", "string", "hash", "list", "set", "zset", "stream"],
            "The Redis type; `key` is the same as `string`.",
        ),
        OptionSpec::integer(
            "batch_size",
            1..=i32::MAX.into(),
            "SCAN's COUNT, and the most keys in one read. Unset, both adapt.",
        ),
        OptionSpec::choice(
            "format",
            &["json", "text"],
            "How a value is split into columns; json unless set. Needs `schema`.",
        ),
        OptionSpec::string(
            "field_delimiter",
            "What divides the pieces of a text value; a comma unless set.",
        ),
        Schema::option(),
        OptionSpec::boolean(
            "infer_schema",
            "Read all values twice: first to find a column for the key and for every field.",
        ),
        OptionSpec::boolean(
            "whole_values",
            "With that, keep JSON objects in the column `value`, and give a hash a row for each field.",
        ),
        OptionSpec::choice(
            "hash_key_parse_mode",
            &["all", "kv"],
            "With kv, a hash of JSON objects gives a row for each field; all unless set.",
        ),
        OptionSpec::boolean("read_key_enabled", "Put the Redis key into the row."),
        OptionSpec::string(
            "key_field_name",
            "The column for the key; `hash_key` for hashes and `key` otherwise, unless set.",
        ),
        OptionSpec::string(
            "single_field_name",
            "The column that takes a whole value, unless that is a JSON object that fills columns.",
        ),
        BytesEncoding::option(),
        OptionSpec::string(
            "ttl_field",
            "A column for the key's time to live, rounded up; null if it has none.",
        ),
        TtlUnit::option(),
        OptionSpec::string("score_field", "A column for the score of a sorted set's member."),
        OptionSpec::string("id_field", "A column for the ID of a stream's entry."),
    ];
    // Those four decide which keys are read, and whether a hash is one row.
    let reshapes = |spec: &OptionSpec| {
        !matches!(&*spec.name, "keys" | "data_type" | "hash_key_parse_mode" | "whole_values")
    };
    let table: Vec<_> = table
        .into_iter()
        .map(|spec| if reshapes(&spec) { spec.keeps_position() } else { spec })
        .collect();
    let entries = OptionSpec::objects(
        "tables_configs",
        table.clone(),
        "Several tables, in place of `keys`. An entry inherits nothing.",
    );
    table.into_iter().chain([entries]).chain(super::streams::Group::specs()).collect()
}

pub fn tables(context: &Context) -> Result<Vec<TableConfig>> {
    let outer: Options = context.options()?;
    let entries = match (&outer.keys, &outer.tables_configs) {
        (Some(_), None) => {
            return Ok(vec![outer.config(
                None,
                context.output_name.as_ref().map(|_| context.default_table_path()),
                context,
            )?]);
        }
        (None, Some(entries)) if !entries.is_empty() => entries,
        (None, Some(_)) => {
            return Err(fault!("`tables_configs` must not be empty").at("tables_configs"));
        }
        (Some(_), Some(_)) => {
            return Err(fault!(
                "`keys` and `tables_configs` are mutually exclusive; write only one"
            )
            .at("keys"));
        }
        (None, None) => {
            return Err(fault!(
                "either `keys` (a pattern such as \"user:*\") or `tables_configs` is required"
            ));
        }
    };
    for option in outer.written_options() {
        report::warn(
            fault!(
                "`{option}` is ignored here, since the entries of `tables_configs` inherit nothing"
            )
            .at(option),
        )?;
    }
    // Several tables cannot share one name.
    let output_name = context.output_name.as_ref().filter(|_| entries.len() == 1);
    let mut tables: Vec<TableConfig> = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let config = entry.config(
            Some(index),
            output_name.map(|_| context.default_table_path()),
            context,
        )?;
        let path = config.table.path.to_string();
        if tables.iter().any(|known| known.table.path.to_string() == path) {
            return Err(in_entry(
                Some(index),
                fault!(
                    "Duplicate table_path found: {path}; give each entry its own `schema.table`"
                ),
            ));
        }
        tables.push(config);
    }
    Ok(tables)
}

fn in_entry(entry: Option<usize>, fault: Fault) -> Fault {
    match entry {
        Some(index) => {
            fault.context(format_args!("tables_configs[{index}]")).at(index).at("tables_configs")
        }
        None => fault,
    }
}

impl Options {
    fn written_options(&self) -> impl Iterator<Item = &'static str> {
        let options = [
            ("data_type", self.data_type.is_some()),
            ("batch_size", self.batch_size.is_some()),
            ("format", self.format.is_some()),
            ("field_delimiter", self.field_delimiter.is_some()),
            ("schema", self.schema.is_some()),
            ("hash_key_parse_mode", self.hash_key_parse_mode.is_some()),
            ("read_key_enabled", self.read_key_enabled.is_some()),
            ("key_field_name", self.key_field_name.is_some()),
            ("single_field_name", self.single_field_name.is_some()),
            ("bytes_encoding", self.bytes_encoding.is_some()),
            ("ttl_field", self.ttl_field.is_some()),
            ("ttl_unit", self.ttl_unit.is_some()),
            ("score_field", self.score_field.is_some()),
            ("id_field", self.id_field.is_some()),
            ("infer_schema", self.infer_schema.is_some()),
            ("whole_values", self.whole_values.is_some()),
        ];
        options.into_iter().filter_map(|(name, written)| written.then_some(name))
    }

    /// `entry` is the position in `tables_configs`; none for the outer block. `name` is the table's,
    /// unless its schema gives one; without either, its pattern names it.
    fn config(
        &self,
        entry: Option<usize>,
        name: Option<TablePath>,
        context: &Context,
    ) -> Result<TableConfig> {
        let config = match self.infer_schema {
            Some(true) => self.check_inferred(name, context.outputs.get(entry.unwrap_or(0))),
            _ => self.check(entry.is_none(), name, context),
        };
        let config = config.map_err(|fault| in_entry(entry, fault))?;
        self.mistakes(&config)
            .into_iter()
            .try_for_each(|mistake| report::warn(in_entry(entry, mistake)))?;
        Ok(config)
    }

    fn keys_and_type(&self) -> Result<(String, KeyType)> {
        let pattern = self.keys.clone().filter(|keys| !keys.trim().is_empty());
        let pattern = pattern.ok_or_else(|| {
            fault!("`keys` is required and must not be blank: a pattern such as \"user:*\"")
                .at("keys")
        })?;
        let key_type = self.data_type.ok_or_else(|| {
            fault!("`data_type` is required: one of key, string, hash, list, set, zset, stream")
        })?;
        Ok((pattern, key_type))
    }

    /// `found` is the table as discovered, once it is.
    fn check_inferred(
        &self,
        name: Option<TablePath>,
        found: Option<&Table>,
    ) -> Result<TableConfig> {
        let ((pattern, key_type), schema) =
            (self.keys_and_type()?, self.schema.clone().unwrap_or_default());
        let clashes = |&option: &&str| match option {
            "schema" => schema.has_columns(),
            "whole_values" => key_type == KeyType::Stream,
            "read_key_enabled" => self.read_key_enabled == Some(false),
            _ => ["format", "field_delimiter", "hash_key_parse_mode", "single_field_name"]
                .contains(&option),
        };
        if let Some(option) = self.written_options().find(clashes) {
            return Err(fault!(
                "`{option}` does not apply here, where `infer_schema` makes the columns"
            )
            .at(option));
        }
        let mut table = schema.to_table(name.unwrap_or_else(|| TablePath::whole(&pattern)))?;
        let key = Field::new(self.key_field_name.as_deref().unwrap_or("key"), DataType::String);
        table.fields = found.map_or([key].into(), |found| found.fields.clone());
        table.catalog = Some("Redis".into());
        let usual = |name: &str, needed: KeyType| (key_type == needed).then(|| name.to_owned());
        let (score_field, id_field) = (
            self.score_field.clone().or(usual("score", KeyType::Zset)),
            self.id_field.clone().or(usual("id", KeyType::Stream)),
        );
        Ok(TableConfig {
            side_columns: Self { score_field, id_field, ..self.clone() }
                .side_columns(key_type, &mut table)?,
            table,
            ttl_unit: self.ttl_unit.unwrap_or_default(),
            pattern,
            key_type,
            batch_size: self.batch_size,
            has_schema: true,
            delimiter: None,
            key_column: Some(0),
            single_column: None,
            hash_layout: HashLayout::Columns,
            has_bytes: false,
            bytes_encoding: self.bytes_encoding,
            has_one_reader: false,
            is_inferred: true,
            whole_values: self.whole_values == Some(true),
            census: None,
        })
    }

    fn check(
        &self,
        is_outer: bool,
        name: Option<TablePath>,
        context: &Context,
    ) -> Result<TableConfig> {
        let (pattern, key_type) = self.keys_and_type()?;
        if self.whole_values.is_some() {
            return Err(fault!("`whole_values` needs infer_schema = true").at("whole_values"));
        }
        let (schema, is_hash, reads_key) = (
            self.schema.clone().unwrap_or_default(),
            key_type == KeyType::Hash,
            self.read_key_enabled == Some(true),
        );
        let (has_schema, mut table) = (
            schema.has_columns(),
            schema.to_table(name.unwrap_or_else(|| TablePath::whole(&pattern)))?,
        );
        if !has_schema {
            if reads_key {
                return Err(fault!(
                    "`read_key_enabled` needs a `schema` with a column for the key"
                )
                .at("read_key_enabled"));
            }
            match (key_type, self.format) {
                (KeyType::Stream, None) => {
                    return Err(fault!("data_type = stream needs a `schema` with the entries' fields, or format = json to get each entry as one JSON text").at("data_type"));
                }
                (KeyType::Stream, _) => {}
                (_, Some(Format::Json)) if is_outer => {
                    return Err(fault!("format = json needs a `schema`; without both, each value is read whole into the column `content`").at("format"));
                }
                _ => {}
            }
            table.fields = [Field::new(WHOLE_VALUE, DataType::String)].into();
        }
        table.catalog = Some("Redis".into());
        let side_columns = self.side_columns(key_type, &mut table)?;

        let key_name =
            self.key_field_name.as_deref().unwrap_or(if is_hash { "hash_key" } else { "key" });
        let key_column = table.position(key_name).filter(|_| has_schema && (reads_key || is_hash));
        if reads_key && key_column.is_none() {
            return Err(fault!("`read_key_enabled` needs the column `{key_name}` in the `schema`; `key_field_name` chooses its name").at("key_field_name"));
        }
        if reads_key
            && is_outer
            && !is_hash
            && key_type != KeyType::Stream
            && self.single_field_name.is_none()
        {
            return Err(fault!("`read_key_enabled` needs `single_field_name`, the column for a value that is no JSON object").at("read_key_enabled"));
        }
        let is_one_string =
            matches!(&table.fields[..], [only] if only.data_type == DataType::String);
        let is_named = table.fields[0].name != WHOLE_VALUE;
        let hash_layout = match self.hash_key_parse_mode.as_deref() {
            _ if has_schema && key_type == KeyType::Stream => HashLayout::Columns,
            Some("kv") if has_schema => HashLayout::ColumnsOrRows,
            None if is_one_string && is_named && !reads_key && self.key_field_name.is_none() => {
                HashLayout::JsonOrColumn
            }
            _ if is_one_string && !reads_key => {
                HashLayout::Json { key_member: self.key_field_name.clone() }
            }
            _ => HashLayout::Columns,
        };
        if self.bytes_encoding.is_some() && !matches!(key_type, KeyType::Hash | KeyType::Stream) {
            let message = "`bytes_encoding` applies only to hashes and streams; any other value is read as it is";
            return Err(fault!("{message}").at("bytes_encoding"));
        }
        let single_column = self.single_field_name.as_deref().and_then(|name| table.position(name));
        Ok(TableConfig {
            single_column: single_column.filter(|&column| Some(column) != key_column),
            has_bytes: table.fields.iter().any(|field| scalar::is_binary(&field.data_type)),
            bytes_encoding: self.bytes_encoding,
            has_one_reader: context.parallelism <= 1,
            delimiter: crate::delimiter(self.format, self.field_delimiter.as_deref())?,
            batch_size: self.batch_size,
            ttl_unit: self.ttl_unit.unwrap_or_default(),
            side_columns,
            table,
            pattern,
            key_type,
            has_schema,
            key_column,
            hash_layout,
            is_inferred: false,
            whole_values: false,
            census: None,
        })
    }

    fn side_columns(&self, key_type: KeyType, table: &mut Table) -> Result<SideColumns> {
        TtlUnit::check(self.ttl_unit, self.ttl_field.as_deref())?;
        for (option, is_set, needed) in [
            ("score_field", self.score_field.is_some(), KeyType::Zset),
            ("id_field", self.id_field.is_some(), KeyType::Stream),
        ] {
            if is_set && key_type != needed {
                return Err(
                    fault!("`{option}` applies only to data_type = {}", needed.name()).at(option)
                );
            }
        }
        for (option, is_set) in [
            ("format", self.format == Some(Format::Text)),
            ("hash_key_parse_mode", self.hash_key_parse_mode.is_some()),
            ("single_field_name", self.single_field_name.is_some()),
        ] {
            if is_set && key_type == KeyType::Stream {
                return Err(fault!("`{option}` does not apply to data_type = stream, where each field fills the column of its name").at(option));
            }
        }
        let named = [
            (Side::Ttl, &self.ttl_field),
            (Side::Score, &self.score_field),
            (Side::Id, &self.id_field),
        ];
        let side_columns = SideColumns::split_off(table, named)?;
        if table.fields.is_empty() {
            return Err(
                fault!("no column is left for the value; add one to the `schema`").at("schema")
            );
        }
        Ok(side_columns)
    }

    /// Options that are allowed but have no effect, which their writer cannot have meant.
    fn mistakes(&self, config: &TableConfig) -> Vec<Fault> {
        let is_hash = config.key_type == KeyType::Hash;
        let mut found = Vec::new();
        if let Some(name) = self.key_field_name.as_ref().filter(|_| config.key_column.is_none()) {
            if !is_hash {
                found.push(
                    fault!("`key_field_name` has no effect without read_key_enabled = true")
                        .at("key_field_name"),
                );
            } else if !matches!(config.hash_layout, HashLayout::Json { .. }) {
                found.push(
                    fault!("`key_field_name` names no column: the schema has no `{name}`")
                        .at("key_field_name"),
                );
            }
        }
        if let Some(name) = self.single_field_name.as_ref().filter(|_| !is_hash)
            && config.single_column.is_none()
            && config.delimiter.is_none()
        {
            found.push(fault!("`single_field_name` names no column: the schema has no `{name}` beside the key, so a value that is no JSON object will be a bad row").at("single_field_name"));
        }
        if self.field_delimiter.is_some() && config.delimiter.is_none() {
            found.push(
                fault!("`field_delimiter` has no effect without format = text")
                    .at("field_delimiter"),
            );
        }
        found
    }
}
