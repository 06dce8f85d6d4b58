//! Rows as JSON and as delimited text, spelt as SeaTunnel spells them.
//!
//! - [`json`] and [`text`] read into columns and write from them.
//! - [`plain`] is a single cell's text, as used in keys.
//! - [`display`] is a value as people read it, as on the console.
//! - [`number`] and [`moment`] hold the spellings of scalars that they all share.
//! - Readers note in [`Losses`] what they had to drop to stay compatible.
//! - Inside, `scalar` reads any spelling of one value, and `quick` the usual ones; `search`
//!   finds where one ends.

pub mod display;
pub mod json;
mod loss;
pub mod moment;
pub mod number;
pub mod plain;
mod quick;
mod scalar;
#[doc(hidden)]
pub mod search;
pub mod text;

pub use loss::{Loss, LossKind, Losses};

/// Bytes in quotes for a message: shortened, with anything unprintable escaped.
pub fn quote(bytes: impl AsRef<[u8]>) -> String {
    const SHOWN: usize = 120;
    let bytes = bytes.as_ref();
    let mut text = String::from("`");
    for chunk in bytes[..bytes.len().min(SHOWN)].utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_control() {
                text.extend(character.escape_default());
            } else {
                text.push(character);
            }
        }
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text + if bytes.len() > SHOWN { "...`" } else { "`" }
}
