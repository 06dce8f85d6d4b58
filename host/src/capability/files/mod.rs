//! The `files` capability.
//!
//! | Modules | Their job |
//! |---|---|
//! | `options`, `grant`, `pattern` | Whether the block names a path, going by its spelling. |
//! | `guard`, `links`, `protected` | Whether what is really there is granted, and none of the host's own. |
//! | `disk` | The work, below the granted folder and through `cap-std`, which follows no way out. |
//! | `syncs` | Making that work durable. |
//! | `binding` | The WIT interface. |

mod binding;
mod disk;
mod grant;
mod guard;
pub mod limits;
mod links;
mod options;
mod pattern;
mod protected;
mod syncs;

use std::sync::Arc;

pub use grant::Grant;
pub use protected::Protected;
use rtunnel_contract::{Capability as Name, Fault, OptionSpec, Role, fault};
use rtunnel_job::Problem;
use wasmtime::component::{HasSelf, Linker};

use super::{Capability, GrantRequest};
use crate::sandbox::{Access, Sandbox, bind_capability};

bind_capability!(files, "import rtunnel:plugin/files@1.1.0;", [default: trappable], {
    "rtunnel:plugin/files.reader": super::binding::Reader,
    "rtunnel:plugin/files.writer": super::binding::Writer,
});

impl super::Grant for Grant {
    fn describe(&self, role: Role) -> String {
        let verb = if role == Role::Sink { "write and remove" } else { "read" };
        format!("{verb} files at {self}")
    }
}

pub struct Files;

impl Capability for Files {
    fn name(&self) -> Name {
        Name::Files
    }

    fn link(&self, linker: &mut Linker<Sandbox>) -> wasmtime::Result<()> {
        wit::add_to_linker::<_, HasSelf<_>>(linker, |sandbox| sandbox)
    }

    fn options(&self, role: Role) -> Vec<OptionSpec> {
        [options::specs(role), limits::specs().into()].concat()
    }

    /// A source names the tables, and must not choose a sink's folder that way.
    fn keeps_placeholders(&self) -> bool {
        true
    }

    fn grant(&self, request: &mut GrantRequest) -> Result<(), Problem> {
        options::add_grants(request)?;
        if let Some(limits) =
            limits::FileLimits::read(request)?.filter(|_| request.grants.has(Name::Files))
        {
            request.add(Name::Files, "", limits);
        }
        Ok(())
    }

    fn how_to_grant(&self) -> &'static str {
        "add path = \"FOLDER\""
    }

    fn can_skip_writes(&self) -> bool {
        true
    }

    fn check_settled(&self, instance: &mut Sandbox) -> Result<(), Fault> {
        match instance.extensions.get_mut::<Arc<syncs::Syncs>>().is_deferring() {
            true => Err(fault!(
                "it deferred syncs and never finished them, so files may be lost; this is a fault in the plugin"
            )),
            false => Ok(()),
        }
    }

    fn cluster_notice(&self, stage: &Access, engine: &str) -> Option<Fault> {
        let notice = fault!(
            "on {engine} its paths are those of the cluster's machines, so these must all see the same files there"
        );
        stage.grants.has(Name::Files).then(|| notice.at("path"))
    }
}
