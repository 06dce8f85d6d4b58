//! The sink: a POST for each row, or for each few rows as an array.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use rtunnel_sdk::formats::json::RowWriter;
use rtunnel_sdk::http::{Body, Request};
use rtunnel_sdk::report::{self, Tally};
use rtunnel_sdk::{
    Batch, Capability, Context, Fault, Field, OptionSpec, OptionType, Plan, Plugin, PluginSpec,
    RawValue, Result, Sink, fault, system,
};
use serde::Deserialize;

use crate::request::{self, Endpoint, Marker};
use crate::retry::Retry;

/// Any other redirect would arrive as a GET without the row, and be answered with success.
const REDIRECTS: &[u16] = &[307, 308];

#[derive(Deserialize)]
struct Options {
    array_mode: bool,
    batch_size: u32,
    request_interval_ms: u64,
    body: Option<Box<RawValue>>,
}

pub struct HttpSink {
    options: Options,
    retry: Retry,
    /// For each input table.
    targets: Vec<Target>,
    /// When the next request may go, on the monotonic clock.
    due: Duration,
    tally: Tally,
    /// Reported at planning only, and not again by each instance.
    warnings: Vec<Fault>,
}

struct Target {
    /// Lacks only its body.
    request: Request,
    fields: Arc<[Field]>,
    writer: RowWriter,
}

impl Plugin for HttpSink {
    fn describe() -> PluginSpec {
        let count = |name, least, help| OptionSpec::integer(name, least..=i32::MAX.into(), help);
        PluginSpec::new("Http", "Posts rows to a URL as JSON.")
            .uses(Capability::Http)
            .options(request::describe())
            .options(Retry::describe())
            .options([
                OptionSpec::boolean("array_mode", "Post arrays of rows, and not single objects.")
                    .default(false),
                count("batch_size", 1, "The most rows in one array.").default(1),
                count("request_interval_ms", 0, "A writer's pause between requests.").default(0),
                OptionSpec::choice("method", &["POST"], "Rows are always posted."),
                OptionSpec::choice("format", &["json"], "Rows are always JSON."),
                OptionSpec::new("body", OptionType::Any, "Refused: the body is the row.").secret(),
            ])
    }

    fn new(context: &Context) -> Result<Self> {
        let (mut options, mut warnings) = (context.options::<Options>()?, Vec::new());
        if options.body.is_some() {
            let fault = fault!("`body` is not supported: each row is the body of its request");
            return Err(fault.at("body"));
        }
        if !options.array_mode && std::mem::replace(&mut options.batch_size, 1) > 1 {
            warnings.push(fault!("`batch_size` needs `array_mode = true`").at("batch_size"));
        }
        let mut targets = Vec::new();
        for (position, table) in context.inputs.iter().enumerate() {
            let written = context.table_options(position)?;
            let mut endpoint = Endpoint::new(&written, &Marker::None, &mut warnings)?;
            endpoint.send_json()?;
            targets.push(Target {
                request: endpoint.request("POST", None)?.follow(REDIRECTS),
                fields: table.fields.clone(),
                writer: RowWriter::new(&table.fields),
            });
        }
        let (retry, tally) = (context.options()?, Tally::default());
        Ok(Self { options, retry, targets, due: Duration::ZERO, tally, warnings })
    }
}

impl Sink for HttpSink {
    fn plan(&self) -> Result<Plan> {
        self.warnings.iter().cloned().try_for_each(report::warn)?;
        let mut plan = Plan::default();
        plan.appends = true;
        // One request to a call, so that `sandbox.wait` bounds a request and not a thousand.
        plan.max_batch_rows = Some(self.options.batch_size);
        Ok(plan)
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        for row in batch.rows().filter(|row| row.kind().is_removal()) {
            let message = "DELETE and UPDATE_BEFORE rows are posted like any other; drop them \
                           with FilterRowKind, or mark them with RowKindExtractor";
            self.tally.note(message, row.origin());
        }
        self.tally.flush()?;
        let all: Vec<usize> = (0..batch.len()).collect();
        for rows in all.chunks(self.options.batch_size as usize) {
            let body = self.body(&batch, rows);
            let request = self.targets[batch.table].request.clone().body(body);
            match self.post(&request)? {
                200..=299 => report::accepted(batch.table, rows.len()),
                status => {
                    let reason = request::refusal(&request.subject()?, status).message;
                    report::reject_batch(batch.take(rows), &reason)?;
                }
            }
        }
        Ok(())
    }
}

impl HttpSink {
    fn body(&mut self, batch: &Batch, rows: &[usize]) -> Vec<u8> {
        let Target { fields, writer, .. } = &mut self.targets[batch.table];
        // An open table's columns differ from batch to batch.
        if fields != batch.fields() {
            (*fields, *writer) = (batch.fields().clone(), RowWriter::new(batch.fields()));
        }
        let mut body = Vec::from_iter(self.options.array_mode.then_some(b'['));
        for (position, &row) in rows.iter().enumerate() {
            body.extend((position > 0).then_some(b','));
            writer.write(batch.row(row), &mut body);
        }
        body.extend(self.options.array_mode.then_some(b']'));
        body
    }

    /// Gives the status, which settles the outcome.
    fn post(&mut self, request: &Request) -> Result<u16> {
        let mut failures = 0;
        loop {
            if let Some(pause) = self.due.checked_sub(system::monotonic()) {
                system::sleep(pause + Duration::from_millis(1));
            }
            let answer = request.clone().send();
            let now = system::monotonic();
            self.due = now + Duration::from_millis(self.options.request_interval_ms);
            match answer {
                Ok(mut response) => {
                    skip(&mut response.body);
                    return Ok(response.status);
                }
                Err(fault) => {
                    failures += 1;
                    let pause = self.retry.pause(failures, fault).map_err(|mut fault| {
                        if fault.transient {
                            fault.message += "\nA request that got no answer may have arrived.";
                        }
                        fault
                    })?;
                    self.due = self.due.max(now + pause);
                }
            }
        }
    }
}

/// Reads past a short body, since a server logs an error for each client that hangs up on it.
/// Neither a failure nor a slow body changes what became of the row.
fn skip(body: &mut Body) {
    for _ in 0..8 {
        match body.poll(Duration::from_millis(100)) {
            Ok(Poll::Ready(bytes)) if !bytes.is_empty() => {}
            _ => return,
        }
    }
}
