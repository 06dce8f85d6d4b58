//! The `tcp` capability: connections to the addresses in `sandbox.tcp`, with TLS if wanted.
//!
//! A plugin makes them through rtunnel's own interface (`binding`), or through WASI's `sockets`.

mod binding;
pub mod sockets;

use std::sync::Arc;

use rtunnel_contract::{Capability as Name, Fault, OptionSpec, Role};
use rtunnel_formats::quote;
use rtunnel_job::Problem;
use wasmtime::component::{HasSelf, Linker};

use super::grants::{addresses, strings, tls_settings};
use super::{Capability, Grant, GrantRequest};
use crate::net::{Address, tls};
use crate::sandbox::{FatalFault, Sandbox, bind_capability};

bind_capability!(tcp, "import rtunnel:plugin/tcp@1.1.0;", [default: async | trappable], {
    "rtunnel:plugin/tcp.socket": super::binding::Socket,
});

#[derive(PartialEq)]
struct Peer {
    address: Address,
    tls: Arc<tls::LazyConnector>,
}

impl Grant for Peer {
    fn describe(&self, _: Role) -> String {
        format!("open TCP connections to {}", self.address)
    }
}

fn not_granted(fatal: &FatalFault, address: &str) -> Fault {
    fatal.violation(format_args!(
        "it tried to connect to {}, which is not granted; that takes a plugin that declares `tcp`, and the address in its block's `sandbox.tcp`",
        quote(address)
    ))
}

fn addresses_option() -> OptionSpec {
    let help = "The addresses that the plugin may connect to, each `host:port`.";
    OptionSpec::strings("sandbox.tcp", help).incidental()
}

pub struct Tcp;

impl Capability for Tcp {
    fn name(&self) -> Name {
        Name::Tcp
    }

    fn link(&self, linker: &mut Linker<Sandbox>) -> wasmtime::Result<()> {
        wit::add_to_linker::<_, HasSelf<_>>(linker, |sandbox| sandbox)?;
        sockets::restrict_name_lookup(linker)
    }

    fn options(&self, _: Role) -> Vec<OptionSpec> {
        [addresses_option()].into_iter().chain(tls::Settings::specs()).collect()
    }

    fn grant(&self, request: &mut GrantRequest) -> Result<(), Problem> {
        let GrantRequest { reader, block, .. } = *request;
        let listed = strings(reader, block, addresses_option())?;
        let addresses = addresses(reader, block, "sandbox.tcp", &listed)?;
        let tls = Arc::new(tls::LazyConnector::new(tls_settings(reader, block)?));
        for address in addresses {
            request.add(Name::Tcp, "", Peer { address, tls: tls.clone() });
        }
        Ok(())
    }

    fn how_to_grant(&self) -> &'static str {
        "add sandbox.tcp = [\"HOST:PORT\"]"
    }

    /// The host cannot answer in the place of a server whose protocol it does not know.
    fn can_skip_writes(&self) -> bool {
        false
    }
}
