//! The component's exports, each passed on to the part that the instance plays.

use std::cell::RefCell;

use rtunnel_contract::{Description, wire};

use super::bindings::exports::rtunnel::plugin::{definition, sink, source, transform};
use super::{Component, Part, Registry, context, flatten_own, host, in_call, set_context, types};
use crate::{Assignment, Batch, Context, Output, Reading, Result, Transform, fault};

type Answer<T> = std::result::Result<T, types::Fault>;

thread_local! {
    static PART: RefCell<Option<Part>> = const { RefCell::new(None) };
}

/// Runs `$body` on the instance's part, which must be of that variant.
macro_rules! with_part {
    ($variant:ident($part:ident) => $body:expr) => {
        in_call(|| {
            PART.with_borrow_mut(|part| match part {
                Some(Part::$variant($part)) => $body,
                _ => Err(wrong_part()),
            })
        })
        .map_err(types::Fault::from)
    };
}

fn wrong_part() -> crate::Fault {
    fault!("the host made a call that this instance was not opened for")
}

fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let place =
            panic.location().map(|place| format!(" (at {}:{})", place.file(), place.line()));
        host::panicking(&format!(
            "{}{}{}",
            super::PANIC_CAUSE.take().map(|cause| cause + ": ").unwrap_or_default(),
            panic.payload_as_str().unwrap_or("no message"),
            place.unwrap_or_default()
        ));
    }));
}

fn start<R: Registry>(context: &str) -> Result<Part> {
    report_panics();
    let context: Context = serde_json::from_str(context)?;
    let entry = R::entries()
        .into_iter()
        .find(|entry| entry.spec.role == context.role && entry.spec.name == context.plugin);
    let entry = entry
        .ok_or_else(|| fault!("{} has no {} named {}", R::NAME, context.role, context.plugin))?;
    set_context(context);
    (entry.start)(&super::context())
}

fn start_source<R: Registry>(context: &str) -> Result<Box<dyn super::AnySource>> {
    match start::<R>(context)? {
        Part::Source(source) => Ok(source),
        _ => Err(wrong_part()),
    }
}

fn receive(batch: types::Batch) -> Result<Batch> {
    // SAFETY: the host checks each batch when it leaves the stage before.
    unsafe { wire::trust(batch.into(), &context().inputs) }
}

impl<R: Registry> definition::Guest for Component<R> {
    fn describe() -> String {
        report_panics();
        let plugins = in_call(R::entries).into_iter().map(|entry| entry.spec).collect();
        serde_json::to_string(&Description::new(R::NAME, R::VERSION, plugins))
            .expect("a description is plain data")
    }

    fn plan(request: String) -> Answer<String> {
        let plan = match start::<R>(&request)? {
            Part::Source(source) => source.plan(),
            Part::Transform(transform) => transform.plan(&context().inputs),
            Part::Sink(sink) => sink.plan(),
            Part::Enumerator(_) | Part::Reader(_) => Err(wrong_part()),
        };
        Ok(plan.and_then(|plan| Ok(serde_json::to_string(&plan)?))?)
    }
}

impl<R: Registry> source::Guest for Component<R> {
    fn discover(context: String) -> Answer<String> {
        if PART.with_borrow(Option::is_none) {
            PART.set(Some(Part::Source(start_source::<R>(&context)?)));
        }
        with_part!(Source(source) => source.discover().and_then(|plan| Ok(serde_json::to_string(&plan)?)))
    }

    fn open_enumerator(context: String, state: Option<Vec<u8>>) -> Answer<()> {
        PART.set(Some(Part::Enumerator(start_source::<R>(&context)?.into_enumerator(state)?)));
        Ok(())
    }

    fn survey() -> Answer<bool> {
        with_part!(Enumerator(enumerator) => enumerator.survey())
    }

    fn next_split(reader: u32) -> Answer<source::Assignment> {
        Ok(match with_part!(Enumerator(enumerator) => enumerator.next_split(reader as usize))? {
            Assignment::Split(split) => source::Assignment::Split(split),
            Assignment::Later => source::Assignment::Later,
            Assignment::Exhausted => source::Assignment::Exhausted,
        })
    }

    fn return_splits(splits: Vec<Vec<u8>>) -> Answer<()> {
        with_part!(Enumerator(enumerator) => enumerator.take_back(splits))
    }

    fn snapshot_enumerator(checkpoint: u64) -> Answer<Vec<u8>> {
        with_part!(Enumerator(enumerator) => enumerator.snapshot(checkpoint))
    }

    fn open_reader(context: String) -> Answer<()> {
        PART.set(Some(Part::Reader(start_source::<R>(&context)?.into_reader()?)));
        Ok(())
    }

    fn assign(assignment: source::Assignment) -> Answer<()> {
        with_part!(Reader(reader) => reader.assign(match assignment {
            source::Assignment::Split(split) => Assignment::Split(split),
            source::Assignment::Later => Assignment::Later,
            source::Assignment::Exhausted => Assignment::Exhausted,
        }))
    }

    fn read() -> Answer<source::Reading> {
        Ok(match with_part!(Reader(reader) => reader.read())? {
            Reading::Rows(batch) => source::Reading::Rows(flatten_own(batch)?),
            Reading::Idle(pause) => {
                source::Reading::Idle(pause.as_millis().try_into().unwrap_or(u32::MAX))
            }
            Reading::NeedsSplit => source::Reading::NeedsSplit,
            Reading::Done => source::Reading::Done,
        })
    }

    fn snapshot_reader(checkpoint: u64) -> Answer<Vec<Vec<u8>>> {
        with_part!(Reader(reader) => reader.snapshot(checkpoint))
    }

    fn checkpoint_complete(checkpoint: u64) -> Answer<()> {
        with_part!(Reader(reader) => reader.checkpoint_complete(checkpoint))
    }

    fn abort() -> Answer<()> {
        with_part!(Reader(reader) => reader.abort())
    }
}

fn emitted(
    step: impl FnOnce(&mut dyn Transform, &mut Output) -> Result<()>,
) -> Answer<Vec<types::Batch>> {
    let context = context();
    let mut out = Output::new(&context.outputs);
    with_part!(Transform(transform) => step(&mut **transform, &mut out))?;
    out.batches
        .into_iter()
        .map(|batch| Ok(wire::flatten(batch, &context.outputs)?.into()))
        .collect()
}

impl<R: Registry> transform::Guest for Component<R> {
    fn open(context: String, states: Vec<Vec<u8>>) -> Answer<()> {
        PART.set(Some(start::<R>(&context)?));
        with_part!(Transform(transform) => transform.open(states))
    }

    fn process(input: types::Batch) -> Answer<Vec<types::Batch>> {
        emitted(|transform, out| transform.process(receive(input)?, out))
    }

    fn tick() -> Answer<Vec<types::Batch>> {
        emitted(|transform, out| transform.tick(out))
    }

    fn finish() -> Answer<Vec<types::Batch>> {
        emitted(|transform, out| transform.finish(out))
    }

    fn snapshot(checkpoint: u64) -> Answer<Vec<u8>> {
        with_part!(Transform(transform) => transform.snapshot(checkpoint))
    }
}

impl<R: Registry> sink::Guest for Component<R> {
    fn open_committer(context: String) -> Answer<()> {
        PART.set(Some(start::<R>(&context)?));
        Ok(())
    }

    fn begin(resumed: bool) -> Answer<()> {
        with_part!(Sink(sink) => sink.begin(resumed))
    }

    fn open_writer(context: String, states: Vec<Vec<u8>>) -> Answer<()> {
        PART.set(Some(start::<R>(&context)?));
        with_part!(Sink(sink) => sink.open(states))
    }

    fn write(input: types::Batch) -> Answer<()> {
        let batch = receive(input)?;
        with_part!(Sink(sink) => sink.write(batch))
    }

    fn flush() -> Answer<()> {
        with_part!(Sink(sink) => sink.flush())
    }

    fn prepare_commit(checkpoint: u64, last: bool) -> Answer<sink::Prepared> {
        let prepared = with_part!(Sink(sink) => sink.prepare_commit(checkpoint, last))?;
        Ok(sink::Prepared { commit: prepared.commit, state: prepared.state })
    }

    fn commit(checkpoint: u64, commits: Vec<Vec<u8>>, last: bool) -> Answer<()> {
        with_part!(Sink(sink) => sink.commit(checkpoint, commits, last))
    }

    fn abort(commits: Vec<Vec<u8>>) -> Answer<()> {
        with_part!(Sink(sink) => sink.abort(commits))
    }
}
