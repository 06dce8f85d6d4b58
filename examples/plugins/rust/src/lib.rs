//! The AccessLog transform: lines in the Common Log Format, as Apache and nginx write them,
//! become columns.

use rtunnel_sdk::formats::quote;
use rtunnel_sdk::{
    Context, DataType, Field, OptionSpec, Plugin, PluginSpec, Record, Result, RowTransform, Table,
    fault,
};

#[derive(serde::Deserialize)]
struct AccessLog {
    column: String,
    min_status: i32,
}

impl Plugin for AccessLog {
    fn describe() -> PluginSpec {
        PluginSpec::new("AccessLog", "Adds a log line's client, method, path, status and size.")
            .options([
                OptionSpec::string("column", "The column that holds the line.").required(),
                OptionSpec::integer("min_status", 0..=599, "Drop lines with a lower status.")
                    .default(0),
            ])
    }

    fn new(context: &Context) -> Result<Self> {
        context.options()
    }
}

impl RowTransform for AccessLog {
    fn output(&self, input: &Table) -> Result<Table> {
        let position = input.require(&self.column).map_err(|fault| fault.at("column"))?;
        if input.fields[position].data_type != DataType::String {
            return Err(fault!("the column `{}` must be a string", self.column).at("column"));
        }
        let added = [
            Field::new("client", DataType::String),
            Field::new("method", DataType::String),
            Field::new("path", DataType::String),
            Field::new("status", DataType::Int),
            Field::new("size", DataType::BigInt),
        ];
        added.into_iter().try_fold(input.clone(), |table, field| {
            match table.position(&field.name) {
                Some(_) => {
                    Err(fault!("the input already has a column `{}`; rename it", field.name))
                }
                None => Ok(table.with_field(field)),
            }
        })
    }

    fn apply(&mut self, record: &mut Record) -> Result<()> {
        let value = record.get(&self.column)?;
        let Some(line) = value.as_str() else { return Ok(()) };
        // A fault here rejects this row alone.
        let request = Request::parse(line)
            .ok_or_else(|| fault!("{} is not in the Common Log Format", quote(line)))?;
        if request.status < self.min_status {
            record.filter_out();
        }
        record.set("client", request.client.to_owned())?;
        record.set("method", request.method.to_owned())?;
        record.set("path", request.path.to_owned())?;
        record.set("status", request.status)?;
        record.set("size", request.size)
    }
}

struct Request<'a> {
    client: &'a str,
    method: &'a str,
    path: &'a str,
    status: i32,
    size: Option<i64>,
}

impl<'a> Request<'a> {
    /// Reads `client ident user [time] "method path protocol" status size`, whatever follows.
    fn parse(line: &'a str) -> Option<Self> {
        let (client, rest) = line.split_once(' ')?;
        let mut words = rest.split_once("] \"")?.1.split(' ');
        let (method, path) = (words.next()?, words.next()?);
        words.next()?.strip_suffix('"')?;
        let status = words.next()?.parse().ok()?;
        let size = match words.next()? {
            "-" => None,
            digits => Some(digits.parse().ok()?),
        };
        Some(Self { client, method, path, status, size })
    }
}

rtunnel_sdk::export_plugins!(transform AccessLog);

#[test]
fn parses_filters_and_rejects() -> Result<()> {
    use rtunnel_sdk::testing::{Input, transform};
    let lines = [
        r#"["::1 - - [t] \"GET /a HTTP/1.1\" 404 -"]"#,
        r#"["::1 - - [t] \"GET /b HTTP/1.1\" 200 5"]"#,
        r#"["restarting"]"#,
    ];
    let options = r#"{"column": "line", "min_status": 400}"#;
    let outcome = transform::<AccessLog>(options, &[Input::new("line = string", &lines)?])?;
    let [row] = &outcome.rows()[..] else { panic!("{outcome:?}") };
    assert!(row.ends_with(r#""method":"GET","path":"/a","status":404,"size":null}"#), "{row}");
    assert_eq!(outcome.reports.counts["filtered"], 1);
    assert_eq!(outcome.reports.rejections, ["`restarting` is not in the Common Log Format"]);
    Ok(())
}
