//! The `console` capability: standard output.

mod binding;
mod held;

pub use binding::{is_closed, print};
pub use held::HeldOutput;
use rtunnel_contract::{Capability as Name, Fault, OptionSpec, Role, fault};
use rtunnel_job::Problem;
use wasmtime::component::{HasSelf, Linker};

use super::{Capability, Grant, GrantRequest};
use crate::sandbox::{Access, Sandbox, bind_capability};

bind_capability!(console, "import rtunnel:plugin/console@1.1.0;", [], {});

#[derive(PartialEq)]
struct StandardOutput;

impl Grant for StandardOutput {
    fn describe(&self, _: Role) -> String {
        "print to standard output".into()
    }
}

pub struct Console;

impl Capability for Console {
    fn name(&self) -> Name {
        Name::Console
    }

    fn link(&self, linker: &mut Linker<Sandbox>) -> wasmtime::Result<()> {
        wit::add_to_linker::<_, HasSelf<_>>(linker, |sandbox| sandbox)
    }

    fn options(&self, _: Role) -> Vec<OptionSpec> {
        Vec::new()
    }

    fn grant(&self, request: &mut GrantRequest) -> Result<(), Problem> {
        if request.plugin.role == Role::Sink {
            request.add(Name::Console, "", StandardOutput);
        }
        Ok(())
    }

    fn how_to_grant(&self) -> &'static str {
        "only a sink can print, so ask its author to take that out"
    }

    fn can_skip_writes(&self) -> bool {
        true
    }

    fn cluster_notice(&self, stage: &Access, engine: &str) -> Option<Fault> {
        let notice = || fault!("on {engine} it prints to the standard output of the workers");
        stage.grants.has(Name::Console).then(notice)
    }
}
