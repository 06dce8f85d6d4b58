//! Joins the SDK's traits to the generated bindings. Public only for `export_plugins!`.

#[cfg(all(target_arch = "wasm32", feature = "discard-memory"))]
mod allocator;
mod exports;
#[cfg(not(target_arch = "wasm32"))]
pub(crate) mod native;

use std::cell::RefCell;
use std::marker::PhantomData;
use std::rc::Rc;

#[cfg(all(target_arch = "wasm32", feature = "discard-memory"))]
use allocator::in_call;
pub(crate) use bindings::rtunnel::plugin::types;
#[cfg(not(target_arch = "wasm32"))]
pub(crate) use native as host;
use rtunnel_contract::wire;

use crate::{
    Batch, Context, Enumerator, Plan, PluginSpec, Reader, Result, Role, Sink, Source, Table,
    Transform,
};

pub mod bindings {
    wit_bindgen::generate!({ path: "../../wit", world: "plugin", pub_export_macro: true });
}

/// The imports that every plugin has.
#[cfg(target_arch = "wasm32")]
pub(crate) mod host {
    pub use super::bindings::rtunnel::plugin::console::print;
    pub use super::bindings::rtunnel::plugin::report::{
        count, end_snapshot, has_snapshot_ended, log, panicking, reject, warn,
    };
    pub use super::bindings::rtunnel::plugin::system::{monotonic, now, random, sleep, utc_offset};
}

rtunnel_contract::wire_conversions!(types);

#[cfg(not(all(target_arch = "wasm32", feature = "discard-memory")))]
fn in_call<T>(body: impl FnOnce() -> T) -> T {
    body()
}

/// The plugins of one component.
pub trait Registry {
    const NAME: &'static str;
    const VERSION: &'static str;
    fn entries() -> Vec<Entry>;
}

/// What the bindings call.
pub struct Component<R>(PhantomData<R>);

/// One plugin, with its type erased.
pub struct Entry {
    spec: PluginSpec,
    start: fn(&Context) -> Result<Part>,
}

impl Entry {
    pub fn source<S: Source>() -> Self {
        Self::new(S::describe(), Role::Source, |context| {
            Ok(Part::Source(Box::new(S::new(context)?)))
        })
    }

    pub fn transform<T: Transform>() -> Self {
        Self::new(T::describe(), Role::Transform, |context| {
            Ok(Part::Transform(Box::new(T::new(context)?)))
        })
    }

    pub fn sink<S: Sink>() -> Self {
        Self::new(S::describe(), Role::Sink, |context| Ok(Part::Sink(Box::new(S::new(context)?))))
    }

    fn new(mut spec: PluginSpec, role: Role, start: fn(&Context) -> Result<Part>) -> Self {
        spec.role = role;
        Self { spec, start }
    }
}

/// The part that this instance plays.
enum Part {
    Source(Box<dyn AnySource>),
    Enumerator(Box<dyn Enumerator>),
    Reader(Box<dyn Reader>),
    Transform(Box<dyn Transform>),
    Sink(Box<dyn Sink>),
}

/// [`Source`] behind a pointer.
trait AnySource {
    fn plan(&self) -> Result<Plan>;
    fn discover(&mut self) -> Result<Plan>;
    fn into_enumerator(self: Box<Self>, state: Option<Vec<u8>>) -> Result<Box<dyn Enumerator>>;
    fn into_reader(self: Box<Self>) -> Result<Box<dyn Reader>>;
}

impl<S: Source> AnySource for S {
    fn plan(&self) -> Result<Plan> {
        Source::plan(self)
    }

    fn discover(&mut self) -> Result<Plan> {
        Source::discover(self)
    }

    fn into_enumerator(self: Box<Self>, state: Option<Vec<u8>>) -> Result<Box<dyn Enumerator>> {
        Source::into_enumerator(*self, state)
    }

    fn into_reader(self: Box<Self>) -> Result<Box<dyn Reader>> {
        Source::into_reader(*self)
    }
}

thread_local! {
    static CONTEXT: RefCell<Rc<Context>> = RefCell::default();
    pub(crate) static PANIC_CAUSE: RefCell<Option<String>> = RefCell::default();
}

pub(crate) fn set_context(context: Context) {
    CONTEXT.set(Rc::new(context));
}

pub(crate) fn context() -> Rc<Context> {
    CONTEXT.with_borrow(Rc::clone)
}

/// The tables that this stage's counts and rejections refer to.
pub(crate) fn own_tables(context: &Context) -> &[Table] {
    if context.role == Role::Source { &context.outputs } else { &context.inputs }
}

pub(crate) fn flatten_own(batch: Batch) -> Result<types::Batch> {
    wire::flatten(batch, own_tables(&context())).map(Into::into)
}
