//! Lengths and positions in UTF-16 units, as Java counts them, over UTF-8 text.

use crate::eval::Text;

#[inline]
pub fn len(text: &str) -> i64 {
    if text.is_ascii() { text.len() as i64 } else { text.encode_utf16().count() as i64 }
}

/// The byte at which so many units end, and whether they end inside the character there.
fn seek(text: &str, units: i64) -> (usize, bool) {
    let mut seen = 0;
    for (byte, character) in text.char_indices() {
        let after = seen + character.len_utf16() as i64;
        if after > units {
            return (byte, seen < units);
        }
        seen = after;
    }
    (text.len(), false)
}

/// The byte of the first whole character after so many units.
pub fn byte_after(text: &str, units: i64) -> usize {
    let (byte, inside) = seek(text, units);
    if inside { byte + 4 } else { byte }
}

/// Adds the units from `start` up to `end`, as far as the text has them. Half of a character
/// becomes `?`, as it does when Java encodes it.
pub fn push_slice(text: &str, start: i64, end: i64, out: &mut Text) {
    let start = start.max(0);
    if end <= start {
        return;
    }
    if text.is_ascii() {
        let clamp = |position: i64| position.min(text.len() as i64) as usize;
        return out.push_str(&text[clamp(start)..clamp(end)]);
    }
    let ((_, cut_start), (last, cut_end)) = (seek(text, start), seek(text, end));
    if cut_start {
        out.push('?');
    }
    out.push_str(&text[byte_after(text, start)..last]);
    if cut_end {
        out.push('?');
    }
}
