//! The scores of sorted sets. They are checked here, since the server would refuse a bad one
//! together with all the rows that share its command.

use rtunnel_sdk::formats::quote;
use rtunnel_sdk::{Result, fault};

/// Any double but NaN.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Score(f64);

impl Score {
    /// Takes a decimal number within a double's range, or `inf` or `Infinity` with any sign.
    pub fn parse(text: &[u8]) -> Result<Self> {
        let number = str::from_utf8(text).ok().and_then(|text| text.parse::<f64>().ok());
        let number = number
            .filter(|number| !number.is_nan())
            .ok_or_else(|| fault!("the score {} is not a number", quote(text)))?;
        let has_magnitude = || {
            let mut digits = text.iter().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
            digits.any(|byte| matches!(byte, b'1'..=b'9'))
        };
        if (number.is_infinite() || number == 0.0) && has_magnitude() {
            return Err(fault!("the score {} is outside the range of a double", quote(text)));
        }
        Ok(Self(number))
    }

    pub(crate) fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(ryu::Buffer::new().format(self.0).as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn sent(text: &str) -> Option<String> {
        let mut out = Vec::new();
        Score::parse(text.as_bytes()).ok()?.write(&mut out);
        String::from_utf8(out).ok()
    }

    #[test]
    fn takes_what_the_server_takes() {
        for (text, expected) in
            [("+007", "7.0"), ("1.0E-4", "0.0001"), ("0e5", "0.0"), ("-Infinity", "-inf")]
        {
            assert_eq!(sent(text).as_deref(), Some(expected));
        }
        for text in ["", " 1", "1 ", "NaN", "1,5", "1e999", "-1e-999", "true"] {
            assert_eq!(sent(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn no_bit_is_lost(number: f64) {
            let back: f64 = sent(&number.to_string()).unwrap().parse().unwrap();
            prop_assert_eq!(back.to_bits(), number.to_bits());
        }
    }
}
