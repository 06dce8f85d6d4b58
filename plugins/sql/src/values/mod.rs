//! What operators and functions share.

pub mod date_pattern;
pub mod decimal;
pub mod moment;
pub mod types;
pub mod utf16;
pub mod zone;
