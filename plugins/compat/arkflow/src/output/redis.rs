//! The `redis` output. Every key, field and payload of a batch is known to exist before any of
//! it is written.

use std::rc::Rc;

use rtunnel_redis_output::{Action, Arguments, End, Mapping, Output, Refusals, Settings};
use rtunnel_sdk::{
    Batch, Capability, Column, Context, OptionSpec, Plan, Plugin, PluginSpec, Prepared, Result,
    Row, Sink,
};
use serde::Deserialize;

use super::payload::{Payloads, codec_option};
use crate::message::Codec;
use crate::options::{TypedBlock, typed_block};
use crate::sql::TextExpression;

#[derive(Deserialize)]
struct Options {
    redis_type: RedisType,
    value_field: Option<String>,
    codec: Option<Codec>,
}

#[derive(Deserialize)]
struct RedisType {
    r#type: String,
    channel: Option<NameOptions>,
    key: Option<NameOptions>,
    field: Option<NameOptions>,
}

#[derive(Deserialize)]
struct NameOptions {
    r#type: String,
    value: Option<String>,
    expr: Option<String>,
}

/// How a key, field or channel is named.
enum Name {
    Fixed(Rc<str>),
    Computed { option: &'static str, expression: Box<TextExpression> },
}

impl Name {
    fn option(name: &str, help: &str) -> OptionSpec {
        let members = [
            OptionSpec::string("value", "For `value`: the same text for every row."),
            OptionSpec::string("expr", "For `expr`: SQL that gives each row a string."),
        ];
        let help = format!("{help} `{{type: value, value: TEXT}}` or `{{type: expr, expr: SQL}}`.");
        typed_block(name, &["value", "expr"], members, &help)
    }

    fn new(parent: &TypedBlock, option: &'static str, name: Option<NameOptions>) -> Result<Self> {
        let NameOptions { r#type, value, expr } = parent.require(option, name)?;
        let block = TypedBlock { path: &["redis_type", option], kind: &r#type };
        if r#type == "value" {
            block.ignore("expr", expr)?;
            return Ok(Self::Fixed(block.require("value", value)?.into()));
        }
        block.ignore("value", value)?;
        let expression = TextExpression::parse(block.require("expr", expr)?);
        let expression =
            expression.map_err(|fault| block.blame(fault.context("`expr`").at("expr")))?;
        Ok(Self::Computed { option, expression: Box::new(expression) })
    }

    fn resolve(&mut self, batch: &Batch) -> Result<Names> {
        match self {
            Self::Fixed(text) => Ok(Names::Fixed(text.clone())),
            Self::Computed { option, expression } => expression
                .run(batch)
                .map(Names::Computed)
                .map_err(|fault| fault.at("expr").at(option).at("redis_type")),
        }
    }
}

/// A name for each row of a batch.
enum Names {
    Fixed(Rc<str>),
    Computed(Column),
}

impl Names {
    #[inline]
    fn of(&self, row: Row) -> &[u8] {
        match self {
            Self::Fixed(text) => text.as_bytes(),
            Self::Computed(column) => column.bytes(row.index()),
        }
    }
}

/// What the rows of one batch become.
struct Writes {
    action: Action,
    keys: Names,
    fields: Option<Names>,
    payloads: Payloads,
}

impl Mapping for Writes {
    fn settings(&self) -> Settings {
        Settings::new(self.action)
    }

    fn write_key(&self, row: Row, out: &mut Vec<u8>) {
        out.extend_from_slice(self.keys.of(row));
    }

    fn write_arguments(&self, row: Row, arguments: &mut Arguments) -> Result<()> {
        if let Some(fields) = &self.fields {
            arguments.push(fields.of(row));
        }
        arguments.push_with(|out| self.payloads.write(row, out));
        Ok(())
    }
}

pub struct Redis {
    action: Action,
    /// Or the channel.
    key: Name,
    field: Option<Name>,
    value_field: Option<String>,
    codec: Option<Codec>,
    output: Output<Writes>,
}

impl Plugin for Redis {
    fn describe() -> PluginSpec {
        let names = [
            Name::option("channel", "For `publish`:"),
            Name::option("key", "For the other types:"),
            Name::option("field", "For `hashes`:"),
        ];
        PluginSpec::new("arkflow.redis", "Publishes, pushes or sets a payload for each row.")
            .uses(Capability::Redis)
            .options([
                typed_block(
                    "redis_type",
                    &["publish", "list", "hashes", "strings"],
                    names,
                    "Its `type` picks PUBLISH, RPUSH, HSET or SET.",
                )
                .required(),
                OptionSpec::string("value_field", "The string or binary column with the payload."),
                codec_option(),
            ])
    }

    fn new(context: &Context) -> Result<Self> {
        let Options { redis_type: RedisType { r#type, channel, key, field }, value_field, codec } =
            context.options()?;
        let block = TypedBlock { path: &["redis_type"], kind: &r#type };
        let action = match r#type.as_str() {
            "publish" => Action::Publish,
            "list" => Action::Push(End::Right),
            "hashes" => Action::SetFields,
            _ => Action::Set,
        };
        let key = if action == Action::Publish {
            block.ignore("key", key)?;
            Name::new(&block, "channel", channel)?
        } else {
            block.ignore("channel", channel)?;
            Name::new(&block, "key", key)?
        };
        let field = match action {
            Action::SetFields => Some(Name::new(&block, "field", field)?),
            _ => block.ignore("field", field).map(|()| None)?,
        };
        let refusals = Refusals::Fault("check `redis_type`, or use another key");
        Ok(Self {
            action,
            key,
            field,
            value_field,
            codec,
            output: Output::new(context, false, refusals),
        })
    }
}

impl Redis {
    fn prepare(&mut self, batch: &Batch) -> Result<Writes> {
        Ok(Writes {
            action: self.action,
            keys: self.key.resolve(batch)?,
            fields: self.field.as_mut().map(|field| field.resolve(batch)).transpose()?,
            payloads: Payloads::of(batch, self.value_field.as_deref(), self.codec)?,
        })
    }
}

impl Sink for Redis {
    fn plan(&self) -> Result<Plan> {
        let mut plan = Plan::default();
        plan.appends = self.action.appends();
        plan.prefers_exactly_once = plan.appends;
        Ok(plan)
    }

    fn open(&mut self, _states: Vec<Vec<u8>>) -> Result<()> {
        self.output.open(None)
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        match self.prepare(&batch) {
            Ok(writes) => self.output.write(batch, Rc::new(writes)),
            // The batches ahead of it stay written, and a refusal among them came first.
            Err(fault) => self.flush().and(Err(fault)),
        }
    }

    fn flush(&mut self) -> Result<()> {
        self.output.flush()
    }

    fn prepare_commit(&mut self, _checkpoint: u64, _last: bool) -> Result<Prepared> {
        Ok(Prepared { commit: self.output.prepare_commit()?, state: None })
    }

    fn commit(&mut self, _checkpoint: u64, commits: Vec<Vec<u8>>, _last: bool) -> Result<()> {
        self.output.commit(commits)
    }
}
