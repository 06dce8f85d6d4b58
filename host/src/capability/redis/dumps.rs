//! Finds out whether a server would RESTORE a DUMP, without writing to it.
//!
//! Version numbers do not tell: forks count differently, and an ACL may deny the command. So the
//! server is sent a dump with a good version and checksum but an unknown type. It complains of the
//! type only if all else is in order.

use rtunnel_contract::Fault;

use super::commands::Pipeline;
use super::session::Session;
use super::table;

const UNKNOWN_TYPE: u8 = 200;

/// CRC-64/REDIS.
fn checksum(bytes: &[u8]) -> u64 {
    let shift = |sum: u64, _| (sum >> 1) ^ ((sum & 1) * 0x95ac_9329_ac4b_c9b5);
    bytes.iter().fold(0, |sum, &byte| (0..8).fold(sum ^ u64::from(byte), shift))
}

/// `key` must not exist.
pub async fn can_restore(session: &mut Session, key: &[u8], version: u16) -> Result<bool, Fault> {
    let mut dump = vec![UNKNOWN_TYPE];
    dump.extend(version.to_le_bytes());
    dump.extend(checksum(&dump).to_le_bytes());
    let mut pipeline = Pipeline::default();
    pipeline.push(table::known("RESTORE"), &[key, b"0", &dump]);
    let (replies, _) = session.run(pipeline).await?;
    Ok(replies.error(0).is_some_and(|error| error.starts_with(b"ERR Bad data format")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_checksum_is_the_servers() {
        assert_eq!(super::checksum(b"123456789"), 0xe9c6_d914_c4b8_d9ca);
    }
}
