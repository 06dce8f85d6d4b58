//! Connections to the addresses in the block's `sandbox.tcp`, for plugins that declare
//! [`Capability::Tcp`](crate::Capability::Tcp).

use std::io;
use std::time::Duration;

use crate::Result;
#[cfg(target_arch = "wasm32")]
use crate::glue::bindings::rtunnel::plugin::tcp::Socket;
use crate::glue::types;
#[cfg(not(target_arch = "wasm32"))]
use crate::testing::fakes::Socket;

/// Reads and writes through `std::io`. Each call crosses to the host, so add a `BufReader`.
pub struct TcpStream(Socket);

impl TcpStream {
    /// `address` is `host:port`. `timeout` bounds this call and each later one.
    pub fn connect(address: &str, timeout: Duration) -> Result<Self> {
        Self::open(address, false, timeout)
    }

    /// The host does TLS, with the block's `tls_ca`, `tls_cert` and `tls_key`.
    pub fn connect_tls(address: &str, timeout: Duration) -> Result<Self> {
        Self::open(address, true, timeout)
    }

    fn open(address: &str, tls: bool, timeout: Duration) -> Result<Self> {
        let milliseconds = timeout.as_millis().try_into().unwrap_or(u32::MAX);
        Socket::connect(address, tls, milliseconds).map(Self).map_err(types::Fault::into_fault)
    }
}

impl io::Read for TcpStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let max = buffer.len().try_into().unwrap_or(u32::MAX);
        let bytes = self.0.read(max).map_err(|fault| fault.into_fault().into_io_error())?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        Ok(bytes.len())
    }
}

impl io::Write for TcpStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .write(bytes)
            .map(|()| bytes.len())
            .map_err(|fault| fault.into_fault().into_io_error())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
