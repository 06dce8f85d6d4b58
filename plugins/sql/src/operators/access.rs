//! Reaching into rows and maps.

use rtunnel_sdk::{DataType, Result, fault};

use crate::eval::Cell;
use crate::plan::{Node, suggestion};

/// `whole.name`.
pub fn member(whole: Node, name: &str) -> Result<Node> {
    match whole.data_type.clone() {
        DataType::Row(members) => {
            let names: Vec<&str> = members.iter().map(|member| member.name.as_str()).collect();
            let Some(position) = names.iter().position(|known| *known == name) else {
                return Err(match suggestion(name, &names) {
                    Some(nearest) => fault!("unknown member `{name}`; did you mean `{nearest}`?"),
                    None => fault!("unknown member `{name}`; the row has {}", names.join(", ")),
                });
            };
            let data_type = members[position].data_type.clone();
            Ok(Node::call(vec![whole], data_type, move |args, out| {
                out.copy(args[0].member(position))
            }))
        }
        DataType::Map { value, .. } => {
            let name = name.to_owned();
            Ok(Node::call(vec![whole], *value, move |args, out| {
                let entry = args[0].entries().find(|(key, _)| is_key(*key, &name));
                entry.map_or(Ok(()), |(_, value)| out.copy(value))
            }))
        }
        other => Err(fault!("`.{name}` needs a row or a map, not {other}")),
    }
}

fn is_key(key: Cell, name: &str) -> bool {
    match key.data_type() {
        _ if key.is_null() => false,
        DataType::String => key.text() == name,
        _ => key.shown() == name,
    }
}
