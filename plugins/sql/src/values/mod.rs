//! What operators and functions share.

pub mod decimal;
pub mod types;
pub mod utf16;
pub mod zone;
