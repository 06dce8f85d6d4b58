//! Finds the bytes that end or interrupt a JSON string, eight at a time.

const ONES: u64 = u64::from_le_bytes([1; 8]);

/// Marks the top bit of the first byte that is below `limit`, and perhaps of later ones.
#[inline(always)]
fn below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7)
}

#[inline(always)]
fn in_word<const CONTROLS: bool>(word: [u8; 8]) -> Option<usize> {
    let word = u64::from_le_bytes(word);
    let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let marks = equal(b'"') | equal(b'\\') | if CONTROLS { below(word, 0x20) } else { 0 };
    (marks != 0).then(|| marks.trailing_zeros() as usize / 8)
}

/// The first quote or backslash, or with `CONTROLS` also the first control character.
///
/// The sandbox checks its deadline on each turn of a loop, so most strings are done without one.
#[inline(always)]
pub fn find<const CONTROLS: bool>(bytes: &[u8]) -> Option<usize> {
    let word = |at: usize| {
        let start = at.min(bytes.len() - 8);
        Some(start + in_word::<CONTROLS>(*bytes[start..].first_chunk()?)?)
    };
    match bytes.len() {
        0..4 => {
            bytes.iter().position(|&byte| matches!(byte, b'"' | b'\\') || CONTROLS && byte < 0x20)
        }
        length @ 4..8 => {
            let half =
                |at: usize| bytes[at..].first_chunk().map_or(0, |&half| u32::from_le_bytes(half));
            let ends = u64::from(half(0)) | u64::from(half(length - 4)) << 32;
            in_word::<CONTROLS>(ends.to_le_bytes())
                .map(|at| if at < 4 { at } else { at + length - 8 })
        }
        length => match word(0).or_else(|| word(8)).or_else(|| word(16)) {
            None if length > 24 => (24..length).step_by(8).find_map(word),
            found => found,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_is_judged_in_each_place() {
        for (length, byte) in (1..42).flat_map(|length| (0..=255).map(move |byte| (length, byte))) {
            for at in 0..length {
                let mut bytes = vec![0xA2; length];
                bytes[at] = byte;
                let ends = matches!(byte, b'"' | b'\\');
                assert_eq!(find::<false>(&bytes), ends.then_some(at));
                assert_eq!(find::<true>(&bytes), (ends || byte < 0x20).then_some(at));
            }
        }
    }
}
