//! A split: some key names of one table. It holds the names themselves, so that a reader needs
//! nothing of the enumerator's.

use rtunnel_sdk::redis::Strings;
use rtunnel_sdk::{Result, fault};

const FORMAT_VERSION: u32 = 1;

#[derive(Debug)]
pub struct Split {
    pub table: usize,
    pub keys: Strings,
}

impl Split {
    /// Little-endian 32-bit numbers: the version, the table, then each key behind its length.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(8 + 4 * self.keys.len() + self.keys.byte_size());
        bytes.extend([FORMAT_VERSION, self.table as u32].map(u32::to_le_bytes).as_flattened());
        for key in self.keys.iter() {
            bytes.extend((key.len() as u32).to_le_bytes());
            bytes.extend_from_slice(key);
        }
        bytes
    }

    pub fn decode(mut bytes: &[u8]) -> Result<Self> {
        let damaged = || fault!("a split is damaged, or from another version of this plugin");
        let number = |bytes: &mut &[u8]| {
            Some(u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?) as usize)
        };
        number(&mut bytes)
            .filter(|&version| version == FORMAT_VERSION as usize)
            .ok_or_else(damaged)?;
        let mut split =
            Self { table: number(&mut bytes).ok_or_else(damaged)?, keys: Strings::default() };
        while !bytes.is_empty() {
            split.keys.push(
                number(&mut bytes)
                    .and_then(|length| bytes.split_off(..length))
                    .ok_or_else(damaged)?,
            );
        }
        Ok(split)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn survives_encoding_and_notices_a_cut(table in 0..1000_usize, keys: Vec<Vec<u8>>) {
            let mut split = Split { table, keys: Strings::default() };
            keys.iter().for_each(|key| split.keys.push(key));
            let bytes = split.encode();
            let decoded = Split::decode(&bytes).unwrap();
            prop_assert_eq!((decoded.table, decoded.keys.iter().map(<[u8]>::to_vec).collect::<Vec<_>>()), (table, keys));
            prop_assert!(Split::decode(&bytes[..bytes.len() - 1]).is_err());
        }
    }
}
