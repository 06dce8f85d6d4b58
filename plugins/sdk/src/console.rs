//! Standard output, for sinks that declare [`Capability::Console`](crate::Capability::Console).

use crate::Result;
use crate::glue::{host, types};

/// Writes the bytes in one piece, so that parallel writers' lines do not mix.
pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    host::print(text.as_ref()).map_err(types::Fault::into_fault)
}
