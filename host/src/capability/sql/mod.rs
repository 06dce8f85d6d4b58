//! The `sql` capability.
//!
//! | Module | Its job |
//! |---|---|
//! | `binding` | The WIT resource, and its limits. |
//! | `options`, `jdbc_url`, `grant` | Which database a block names, and how to reach it. |
//! | `read_only` | Which statements a stage that is no sink may send. |
//! | `driver` | What is the same for both kinds of server: connecting, time-outs, streaming. |
//! | `postgres`, `mysql` | The two native drivers. |
//! | `change_log` | The changes to a block's tables, from the server's log. |
//! | `values` | Parameters and cells as flat buffers. |

mod binding;
mod change_log;
mod driver;
mod grant;
pub mod jdbc_url;
mod mysql;
pub mod options;
mod postgres;
mod read_only;
mod values;

use driver::Trouble;
use grant::{ChannelBinding, Encryption, Endpoint, Grant};
use rtunnel_contract::{Capability as Name, OptionSpec, Role};
use rtunnel_job::{Node, Problem};
use values::Parameter;
use wasmtime::component::{HasSelf, Linker};
use wit::{Refusal, Values};

use super::{Capability, GrantRequest, Pending};
use crate::sandbox::{Sandbox, bind_capability};

bind_capability!(sql, "import rtunnel:plugin/sql@1.1.0; import rtunnel:plugin/change-log@1.1.0;", [default: async | trappable], {
    "rtunnel:plugin/sql.connection": super::binding::Connection,
    "rtunnel:plugin/change-log.log": super::change_log::Log,
});

pub struct Sql;

impl Capability for Sql {
    fn name(&self) -> Name {
        Name::Sql
    }

    fn link(&self, linker: &mut Linker<Sandbox>) -> wasmtime::Result<()> {
        wit::add_to_linker::<_, HasSelf<_>>(linker, |sandbox| sandbox)?;
        change_log::link(linker)
    }

    fn options(&self, _: Role) -> Vec<OptionSpec> {
        options::specs()
    }

    fn withholds(&self, key: &str, _: &Node) -> bool {
        options::CREDENTIALS.contains(&key)
    }

    fn reaches_servers(&self) -> bool {
        true
    }

    fn grant(&self, request: &mut GrantRequest) -> Result<(), Problem> {
        options::add_grants(request)
    }

    fn how_to_grant(&self) -> &'static str {
        "add url = \"jdbc:postgresql://HOST/DATABASE\", or that of a MySQL"
    }

    fn can_skip_writes(&self) -> bool {
        true
    }

    fn close<'a>(&self, instance: &'a mut Sandbox) -> Pending<'a> {
        Box::pin(change_log::close(instance))
    }
}
