//! Finds, installs, compiles and calls components.
//!
//! The [`Catalog`] resolves a name through the `mapping`s to a [`Component`], which the
//! [`Runtime`] has compiled. An [`Instance`] of it is called within its limits; `calls` has a method
//! for each export. `embedded` holds the bundled components, `compiler` compiles the others within
//! limits, and `cache` keeps the code of both. A release has the bundled ones `precompiled`.
//!
//! [`Home`] is where installed components are kept. A [`Candidate`] for it comes by `fetch` from a
//! file, a URL or a `registry`, or is one that a mapping has `pinned`.

mod cache;
mod calls;
mod candidate;
mod catalog;
pub mod compiler;
mod component;
pub mod embedded;
mod fetch;
mod home;
mod instance;
mod mapping;
pub mod pinned;
pub mod precompiled;
pub mod registry;
mod runtime;

pub use cache::folder as cache_folder;
pub use calls::{Assignment, Reading};
pub use candidate::{Candidate, origin};
pub use catalog::{Catalog, Origin, Plugin};
pub use component::Component;
pub use fetch::Pin;
pub use home::Home;
pub use instance::Instance;
pub use mapping::{Mapping, Provided};
pub use runtime::Runtime;

/// Whether a bundled component or plugin has this name.
pub fn is_bundled(name: &str) -> bool {
    let bundled = mapping::Mapping::bundled();
    embedded::component(name).is_some()
        || rtunnel_contract::Role::ALL.into_iter().any(|role| bundled.find(role, name).is_some())
}
