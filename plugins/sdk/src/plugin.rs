use crate::{Context, PluginSpec, Result};

/// What every plugin does, whatever its role.
pub trait Plugin: 'static {
    /// The name, the capabilities and the options. The host checks a job's options against it.
    fn describe() -> PluginSpec
    where
        Self: Sized;

    /// Reads the options and input tables. Runs at planning, where there is no I/O, and again in
    /// each instance that the job starts. A fault here rejects the job.
    fn new(context: &Context) -> Result<Self>
    where
        Self: Sized;
}

/// Makes the crate a component that serves these plugins. Its name and version are the crate's.
///
/// ```text
/// export_plugins!(source MySource, transform MyTransform, sink MySink);
/// ```
#[macro_export]
macro_rules! export_plugins {
    ($($role:ident $plugin:ty),+ $(,)?) => {
        #[doc(hidden)]
        pub struct ExportedPlugins;

        impl $crate::glue::Registry for ExportedPlugins {
            const NAME: &'static str = env!("CARGO_PKG_NAME");
            const VERSION: &'static str = env!("CARGO_PKG_VERSION");

            fn entries() -> ::std::vec::Vec<$crate::glue::Entry> {
                ::std::vec![$($crate::glue::Entry::$role::<$plugin>()),+]
            }
        }

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            type Component = $crate::glue::Component<ExportedPlugins>;
            $crate::glue::bindings::export!(Component with_types_in $crate::glue::bindings);
        };
    };
}
