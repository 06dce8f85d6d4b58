//! The log has text in its column's character set, where a query gives UTF-8.

use std::borrow::Cow;
use std::collections::HashMap;

use encoding_rs::{Encoding, GB18030, UTF_16BE, UTF_16LE};

use super::catalog::Catalog;
use crate::capability::sql::Trouble;

pub enum Charset {
    Utf8,
    Utf32,
    Standard(&'static Encoding),
    /// Each character's bytes, with what the server makes of them. Its tables differ in places from
    /// everyone else's, and a row must be the same as in the snapshot.
    Listed(HashMap<Vec<u8>, String>),
}

/// The numbers from 0 to 255, in the column `n`.
fn bytes() -> String {
    let numbers: Vec<String> = (0..256).map(|number| format!("SELECT {number} AS n")).collect();
    numbers.join(" UNION ALL ")
}

impl Charset {
    /// `name` is one of the server's.
    pub async fn load(name: &str, catalog: &mut Catalog) -> Result<Self, Trouble> {
        let codes = match name {
            "utf8mb4" | "utf8mb3" | "utf8" | "binary" => return Ok(Self::Utf8),
            "utf32" => return Ok(Self::Utf32),
            "utf16" | "ucs2" => return Ok(Self::Standard(UTF_16BE)),
            "utf16le" => return Ok(Self::Standard(UTF_16LE)),
            // Only these two have characters of three bytes, which all start alike.
            "ujis" | "eucjpms" => {
                "UNION ALL SELECT 0x8F0000 + a.n * 256 + b.n FROM byte a, byte b WHERE a.n > 160"
            }
            _ => "",
        };
        let name = super::catalog::quote_name(name);
        let query = format!(
            "WITH byte AS ({}), code AS (SELECT a.n * 256 + b.n AS n FROM byte a, byte b WHERE a.n = 0 OR a.n > 127 {codes}), \
             sign AS (SELECT HEX(CHAR(n)) AS bytes, CHAR(n USING {name}) AS c FROM code) \
             SELECT bytes, HEX(CONVERT(c USING utf8mb4)) FROM sign WHERE CHAR_LENGTH(c) = 1 AND HEX(c) = bytes",
            bytes()
        );
        let entry = |row: Vec<String>| {
            Some((hex::decode(&row[0]).ok()?, String::from_utf8(hex::decode(&row[1]).ok()?).ok()?))
        };
        Ok(Self::Listed(catalog.select(&query).await?.into_iter().filter_map(entry).collect()))
    }

    /// None if the bytes are no text.
    pub fn decode<'a>(&self, bytes: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let text: String = match self {
            Self::Utf8 => return Some(bytes.into()),
            Self::Utf32 => bytes
                .as_chunks()
                .0
                .iter()
                .map(|&code| char::from_u32(u32::from_be_bytes(code)))
                .collect::<Option<_>>()?,
            Self::Standard(encoding) => {
                encoding.decode_without_bom_handling_and_without_replacement(bytes)?.into()
            }
            Self::Listed(characters) => look_up(characters, bytes)?,
        };
        Some(text.into_bytes().into())
    }
}

fn look_up(characters: &HashMap<Vec<u8>, String>, mut bytes: &[u8]) -> Option<String> {
    let mut text = String::with_capacity(bytes.len());
    while let Some(first) = bytes.first() {
        let longest = if first.is_ascii() { 1 } else { 3 };
        match (1..=longest).rev().find_map(|length| characters.get_key_value(bytes.get(..length)?))
        {
            Some((code, character)) => {
                text += character;
                bytes = &bytes[code.len()..];
            }
            // GB 18030 has over a million more, of four bytes, which follow a rule.
            None => {
                text += &GB18030
                    .decode_without_bom_handling_and_without_replacement(bytes.split_off(..4)?)?
            }
        }
    }
    Some(text)
}
