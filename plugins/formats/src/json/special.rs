//! Finds the bytes that end or interrupt a JSON string, eight at a time.

const ONES: u64 = u64::from_le_bytes([1; 8]);

/// Marks the top bit of the first byte that is below `limit`, and perhaps of later ones.
#[inline(always)]
fn below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7)
}

/// The first quote or backslash, or with `CONTROLS` also the first control character.
#[inline(always)]
pub fn find<const CONTROLS: bool>(bytes: &[u8]) -> Option<usize> {
    let in_word = |word: [u8; 8]| {
        let word = u64::from_le_bytes(word);
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let marks = equal(b'"') | equal(b'\\') | if CONTROLS { below(word, 0x20) } else { 0 };
        (marks != 0).then(|| marks.trailing_zeros() as usize / 8)
    };
    let Some(&last) = bytes.last_chunk() else {
        return bytes
            .iter()
            .position(|&byte| matches!(byte, b'"' | b'\\') || CONTROLS && byte < 0x20);
    };
    for (index, &word) in bytes.as_chunks().0.iter().enumerate() {
        if let Some(at) = in_word(word) {
            return Some(8 * index + at);
        }
    }
    in_word(last).map(|at| bytes.len() - 8 + at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_is_judged_in_each_place() {
        for (length, byte) in (1..20).flat_map(|length| (0..=255).map(move |byte| (length, byte))) {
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
