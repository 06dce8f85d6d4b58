//! The options and the plan.

use std::sync::Arc;

use rtunnel_contract::{Context, OptionSpec, OptionType, Plan};
use rtunnel_job::Problem;
use serde_json::{Value, json};

use super::{Finding, Verdict};
use crate::capability::Grants;
use crate::plan::Stage;
use crate::plugin::Instance;

/// Gives the plugin's own refusal as none, and a crash as the error.
fn try_plan(stage: &Stage, context: &Context) -> Result<Option<Plan>, Problem> {
    let ungranted = Arc::new(stage.access.granted(Grants::default(), Vec::new()));
    let mut instance = Instance::new(&stage.plugin.component, ungranted)?;
    match instance.plan(context) {
        Err(crash) if instance.is_broken() => Err(crash),
        planned => Ok(planned.ok()),
    }
}

/// Values that the host lets through, and that authors forget.
fn odd_values(option_type: &OptionType) -> Vec<Value> {
    match option_type {
        OptionType::String => vec![json!(""), json!("é ${x} *")],
        OptionType::Boolean => vec![json!(true), json!(false)],
        OptionType::Integer { min, max } => {
            vec![json!(min), json!(0.clamp(*min, *max.max(min))), json!(max)]
        }
        OptionType::Number => vec![json!(0), json!(-1.5)],
        OptionType::Choice(words) => words.iter().map(|word| json!(word)).collect(),
        OptionType::List(_) => vec![json!([])],
        OptionType::Map(_) => vec![json!({})],
        _ => Vec::new(),
    }
}

fn fits(default: &Value, option_type: &OptionType) -> bool {
    match option_type {
        OptionType::String => default.is_string(),
        OptionType::Boolean => default.is_boolean(),
        OptionType::Integer { min, max } => {
            default.as_i64().is_some_and(|n| (*min..=*max).contains(&n))
        }
        OptionType::Number => default.is_number(),
        OptionType::Choice(words) => words.iter().any(|word| default == word.as_str()),
        _ => true,
    }
}

pub fn options(stage: &Stage) -> Finding {
    let written: Value = serde_json::from_str(stage.context.options.get()).unwrap_or_default();
    for OptionSpec { name, option_type, help, default, required, .. } in &stage.plugin.spec.options
    {
        let blame = |what: String| Problem::new(format!("the option `{name}` {what}"));
        if help.trim().is_empty() {
            return Err(blame("has no help text".into()));
        } else if let Some(default) = default.as_ref().filter(|default| !fits(default, option_type))
        {
            return Err(blame(format!("has the default {default}, which its type does not allow")));
        }
        let missing = (!required && default.is_none()).then_some(None);
        for value in odd_values(option_type).into_iter().map(Some).chain(missing) {
            let (mut options, mut context) = (written.clone(), stage.context.clone());
            let Some(members) = options.as_object_mut() else { continue };
            match &value {
                Some(value) => members.insert(name.clone(), value.clone()),
                None => members.remove(name),
            };
            context.options = serde_json::value::to_raw_value(&options).expect("plain data");
            context.table_options.fill(context.options.clone());
            context.outputs.clear();
            try_plan(stage, &context).map_err(|crash| {
                let how = value.map_or("is left out".into(), |value| format!("is {value}"));
                blame(format!("{how}, and in place of a fault that says so: {}", crash.message))
            })?;
        }
    }
    Ok(Verdict::Passed)
}

/// A job is planned again when it is continued, and must find the same tables.
pub fn plan(stage: &Stage) -> Finding {
    let mut context = stage.context.clone();
    context.outputs.clear();
    let planned = || Ok::<_, Problem>(json!(try_plan(stage, &context)?));
    if planned()? != planned()? {
        return Err(Problem::new("the same options and input gave two different plans"));
    }
    Ok(Verdict::Passed)
}
