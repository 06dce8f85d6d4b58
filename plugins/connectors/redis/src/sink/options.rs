//! The sink's options, and which of them go together.

use rtunnel_redis_output::{Action, End, Expiry, Settings};
use rtunnel_sdk::formats::names::same_but_for_case;
use rtunnel_sdk::{OptionSpec, Result, Table, fault, report};
use serde::Deserialize;

use crate::{BytesEncoding, Format, TtlUnit};

/// The Unix time of the year 5138. In milliseconds, it was passed in 1973.
const LIKELY_MILLISECONDS: u64 = 100_000_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    #[serde(alias = "key")]
    String,
    Hash,
    List,
    Set,
    Zset,
    Stream,
    Channel,
}

impl Target {
    pub fn name(self) -> &'static str {
        ["string", "hash", "list", "set", "zset", "stream", "channel"][self as usize]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Side {
    Left,
    Right,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Options {
    pub key: String,
    pub data_type: Target,
    batch_size: Option<usize>,
    pub format: Format,
    pub field_delimiter: Option<String>,
    expire: i64,
    pub support_custom_key: Option<bool>,
    value_field: Option<String>,
    hash_key_field: Option<String>,
    hash_value_field: Option<String>,
    pub bytes_encoding: Option<BytesEncoding>,
    replace_keys: bool,
    push_side: Option<Side>,
    pub score_field: Option<String>,
    pub id_field: Option<String>,
    expire_at: Option<u64>,
    pub ttl_field: Option<String>,
    pub ttl_unit: Option<TtlUnit>,
    pub is_exactly_once: Option<bool>,
    pub json_fields: Option<Vec<String>>,
    pub max_length: Option<u64>,
    pub store_key: Option<bool>,
    #[serde(default)]
    pub plain_fields: bool,
    #[serde(default)]
    pub base64_fields: Vec<String>,
    #[serde(default)]
    pub count_keys: bool,
    #[serde(default)]
    pub delete_missing: bool,
    pub delete_nested: Option<bool>,
    pub max_delete: Option<u64>,
}

impl Options {
    pub fn specs() -> Vec<OptionSpec> {
        vec![
            OptionSpec::string(
                "key",
                "A column's name, or a text in which each ${column} is filled.",
            )
            .template(true)
            .required(),
            OptionSpec::choice(
                "data_type",
                &["key", "string", "hash", "list", "set", "zset", "stream", "channel"],
                "The Redis type; `key` is the same as `string`, and `channel` publishes each row.",
            )
            .required(),
            OptionSpec::boolean(
                "support_custom_key",
                "True also fills each {column} in `key`, and false fills nothing.",
            ),
            OptionSpec::string(
                "value_field",
                "Write this column in place of the whole row. Not for hashes.",
            ),
            OptionSpec::string(
                "hash_key_field",
                "The column that names a hash's field. Unset, each column is a field.",
            ),
            OptionSpec::string(
                "hash_value_field",
                "The column that is that field's value. Unset, it is the whole row.",
            ),
            OptionSpec::strings("json_fields", "The columns of a JSON value, in order. Unset, it has all."),
            OptionSpec::boolean("store_key", "False undoes `infer_schema`: the key's columns are left out of the value, and a lone column `value` is the value."),
            OptionSpec::boolean("plain_fields", "With that, columns named `ttl`, or just `field` and `value`, are fields like any other. Unset, they are refused."),
            BytesEncoding::option(),
            OptionSpec::strings("base64_fields", "String columns that hold base64, and are taken as the bytes that it spells."),
            OptionSpec::integer("max_length", 1..=i64::MAX, "The most entries that a stream keeps; the oldest are trimmed."),
            OptionSpec::choice(
                "push_side",
                &["left", "right"],
                "The end of a list that rows join; left unless set.",
            ),
            OptionSpec::string(
                "score_field",
                "The column that is a sorted set's score. Unset, a new member gets 1, and an old one keeps its own.",
            ),
            OptionSpec::string(
                "id_field",
                "The column that is a stream entry's ID. Unset, the server makes one.",
            ),
            OptionSpec::choice("format", &["json", "text"], "How a whole row is written.")
                .default("json"),
            OptionSpec::string(
                "field_delimiter",
                "What divides the pieces of a text row; a comma unless set.",
            ),
            OptionSpec::integer(
                "expire",
                i64::MIN..=i64::MAX,
                "Seconds until a written key expires; only a value above 0 acts.",
            )
            .default(-1),
            OptionSpec::integer(
                "expire_at",
                1..=Expiry::MAX_SECONDS as i64,
                "The Unix time, in seconds, at which every written key expires.",
            ),
            OptionSpec::string(
                "ttl_field",
                "The column that is the key's time to live; null or -1 for none.",
            ),
            TtlUnit::option(),
            OptionSpec::boolean(
                "is_exactly_once",
                "Apply each row once, even if the job is killed. Needs a state folder and scripts. Unset, a sink that appends does so where it can.",
            ),
            OptionSpec::boolean(
                "replace_keys",
                "Leave each collection that is written with this run's rows alone.",
            )
            .default(false),
            OptionSpec::boolean("delete_missing", "Once the job has succeeded, or a CDC source's snapshot is done, delete the keys of this type that fit `key`, and that it did not write."),
            OptionSpec::boolean("delete_nested", "Let a placeholder fit several parts of a key, so that `user:{id}` fits `user:1:cart` too."),
            OptionSpec::integer("max_delete", 0..=100, "The percentage of those keys that may be missing, or else the job fails and deletes none; 50 unless set.").incidental(),
            OptionSpec::boolean("count_keys", "Count the keys, and the rows that overwrite another's. A dry run then reads all rows.").incidental(),
            OptionSpec::integer(
                "batch_size",
                1..=i32::MAX.into(),
                "The rows in one pipeline. Unset, up to 1,000 go at once.",
            ),
            OptionSpec::integer(
                "multi_table_sink_replica",
                1..=i32::MAX.into(),
                "Accepted for SeaTunnel's sake: it changes no value written.",
            )
            .default(1),
        ]
    }

    pub fn settings(&self) -> Result<Settings> {
        self.refuse_inapplicable()?;
        let action = match self.data_type {
            Target::String => Action::Set,
            Target::Hash => Action::SetFields,
            Target::List if self.push_side == Some(Side::Right) => Action::Push(End::Right),
            Target::List => Action::Push(End::Left),
            Target::Set => Action::Add,
            Target::Zset if self.score_field.is_none() => Action::AddKeepingScore,
            Target::Zset => Action::AddScored,
            Target::Stream => Action::AddEntry,
            Target::Channel => Action::Publish,
        };
        Ok(Settings {
            action,
            expiry: self.expiry()?,
            replaces_keys: self.replace_keys,
            pipeline_rows: self.batch_size,
        })
    }

    /// The columns that say something about a row, and so are no part of its value.
    pub fn side_columns(&self) -> impl Iterator<Item = &str> {
        [&self.score_field, &self.ttl_field, &self.id_field]
            .into_iter()
            .flatten()
            .map(String::as_str)
    }

    /// The options that name a column for a row's value or hash field, as far as they are set.
    pub fn column_options(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let options = [
            ("value_field", &self.value_field),
            ("hash_key_field", &self.hash_key_field),
            ("hash_value_field", &self.hash_value_field),
        ];
        options.into_iter().filter_map(|(option, name)| Some((option, unless_empty(name)?)))
    }

    /// Gives each name the spelling of the one column that differs from it only in letter case.
    pub fn respell_columns(&mut self, table: &Table) {
        let spelling = |name: &str| {
            let mut alike =
                table.fields.iter().filter(|field| same_but_for_case(&field.name, name));
            alike.next().filter(|_| alike.next().is_none()).map(|field| field.name.clone())
        };
        let placeholder = |piece: &str| {
            let (before, name) = piece.strip_suffix('}')?.rsplit_once('{')?;
            Some(format!("{before}{{{}}}", spelling(name)?))
        };
        let pieces = self.key.split_inclusive('}');
        self.key = pieces.map(|piece| placeholder(piece).unwrap_or(piece.into())).collect();
        let options = [
            &mut self.value_field,
            &mut self.hash_key_field,
            &mut self.hash_value_field,
            &mut self.score_field,
            &mut self.ttl_field,
        ];
        for name in options.into_iter().flatten().chain(&mut self.base64_fields) {
            *name = spelling(name).unwrap_or(std::mem::take(name));
        }
    }

    /// The column that is written in place of the whole row.
    pub fn value_column(&self) -> Option<&str> {
        unless_empty(&self.value_field).or(unless_empty(&self.hash_value_field))
    }

    pub fn hash_field_column(&self) -> Option<&str> {
        unless_empty(&self.hash_key_field)
    }

    pub fn has_field_for_each_column(&self) -> bool {
        self.data_type == Target::Stream
            || self.data_type == Target::Hash && self.hash_field_column().is_none()
    }

    pub fn warn_of_unused(&self) -> Result<()> {
        if self.field_delimiter.is_some() && self.format != Format::Text {
            let unused = fault!("`field_delimiter` has no effect without format = text");
            report::warn(unused.at("field_delimiter"))?;
        }
        Ok(())
    }

    /// Were these ignored, other columns would be written than those that the job names.
    fn refuse_inapplicable_to_fields(&self) -> Result<()> {
        let has_fields = matches!(self.data_type, Target::Hash | Target::Stream);
        let is_set = |wanted: &str| self.column_options().any(|(option, _)| option == wanted);
        let (option, reason) = if is_set("value_field") && has_fields {
            let remedy = match self.data_type {
                Target::Hash => {
                    "set `hash_key_field` and `hash_value_field`, or choose the columns with a Filter transform"
                }
                _ => "choose the columns with a Filter transform",
            };
            ("value_field", format!("does not apply where each column is a field; {remedy}"))
        } else if is_set("hash_value_field") && !is_set("hash_key_field") {
            (
                "hash_value_field",
                "needs data_type = hash and `hash_key_field`; other types take `value_field`"
                    .into(),
            )
        } else if self.format == Format::Text && self.data_type == Target::Stream {
            ("format", "does not apply to data_type = stream, where each column is a field".into())
        } else if self.json_fields.is_some()
            && (self.has_field_for_each_column()
                || self.value_column().is_some()
                || self.format == Format::Text)
        {
            ("json_fields", "applies only where a row is written as JSON; elsewhere, choose the columns with a Filter transform".into())
        } else if self.bytes_encoding.is_some()
            && !self.has_field_for_each_column()
            && !is_set("hash_value_field")
        {
            (
                "bytes_encoding",
                "applies only where a column is a field of a hash or stream entry".into(),
            )
        } else {
            return Ok(());
        };
        Err(fault!("`{option}` {reason}").at(option))
    }

    fn refuse_inapplicable(&self) -> Result<()> {
        self.refuse_inapplicable_to_fields()?;
        for (option, is_set) in [
            ("max_delete", self.max_delete.is_some()),
            ("delete_nested", self.delete_nested.is_some()),
        ] {
            if is_set && !self.delete_missing {
                return Err(fault!("`{option}` needs delete_missing = true").at(option));
            }
        }
        for (option, is_set, needed, name) in [
            ("hash_key_field", self.hash_field_column().is_some(), Target::Hash, "hash"),
            ("push_side", self.push_side.is_some(), Target::List, "list"),
            ("score_field", self.score_field.is_some(), Target::Zset, "zset"),
            ("id_field", self.id_field.is_some(), Target::Stream, "stream"),
            ("max_length", self.max_length.is_some(), Target::Stream, "stream"),
        ] {
            if is_set && self.data_type != needed {
                return Err(fault!("`{option}` applies only to data_type = {name}").at(option));
            }
        }
        for (option, is_set) in [
            ("expire", self.expire > 0),
            ("expire_at", self.expire_at.is_some()),
            ("ttl_field", self.ttl_field.is_some()),
            ("replace_keys", self.replace_keys),
            ("delete_missing", self.delete_missing),
            ("count_keys", self.count_keys),
        ] {
            if is_set && self.data_type == Target::Channel {
                return Err(fault!(
                    "`{option}` does not apply to data_type = channel, which stores nothing"
                )
                .at(option));
            }
        }
        Ok(())
    }

    fn expiry(&self) -> Result<Expiry> {
        TtlUnit::check(self.ttl_unit, self.ttl_field.as_deref())?;
        match (u64::try_from(self.expire).unwrap_or(0), self.expire_at) {
            (0, None) if self.ttl_field.is_some() => Ok(Expiry::ByRow),
            _ if self.ttl_field.is_some() => {
                Err(fault!("`ttl_field` excludes `expire` and `expire_at`; write only one")
                    .at("ttl_field"))
            }
            (0, None) => Ok(Expiry::Never),
            (0, Some(moment @ LIKELY_MILLISECONDS..)) => Err(fault!(
                "`expire_at` is in seconds since 1970, and {moment} looks like milliseconds"
            )
            .at("expire_at")),
            (0, Some(moment)) => Ok(Expiry::At(moment)),
            (_, Some(_)) => {
                Err(fault!("`expire` and `expire_at` are mutually exclusive; write only one")
                    .at("expire_at"))
            }
            (seconds @ ..=Expiry::MAX_SECONDS, None) => Ok(Expiry::After(seconds)),
            (seconds, None) => {
                Err(fault!("`expire` is in seconds, and Redis cannot keep {seconds} of them")
                    .at("expire"))
            }
        }
    }
}

fn unless_empty(name: &Option<String>) -> Option<&str> {
    name.as_deref().filter(|name| !name.is_empty())
}

/// An option as its user wrote it, for a message: in a job file, or as a flag of `import`.
pub fn as_written(option: &str) -> String {
    let flag = match option {
        "key" => "--key",
        "value_field" | "hash_value_field" => "--value",
        "hash_key_field" => "--field",
        "score_field" => "--score",
        "ttl_field" => "--ttl",
        _ => "",
    };
    match report::remedy("", flag) {
        "" => format!("`{option}`"),
        flag => flag.into(),
    }
}
