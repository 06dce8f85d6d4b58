//! The part of memcached's text protocol that the plugins need.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};

use rtunnel_sdk::formats::quote;
use rtunnel_sdk::{Fault, Result, fault};

const MAX_KEY_BYTES: usize = 250;
const MAX_LINE_BYTES: u64 = 1024;

/// A key that is safe to send: a space or line break in one would start another command.
pub struct Key(Vec<u8>);

impl Key {
    pub fn new(bytes: Vec<u8>) -> Result<Self> {
        if !(1..=MAX_KEY_BYTES).contains(&bytes.len()) {
            return Err(fault!("the key {} must have 1 to {MAX_KEY_BYTES} bytes", quote(bytes)));
        }
        if bytes.iter().any(|&byte| byte == b' ' || byte.is_ascii_control()) {
            return Err(fault!("the key {} has a space or a control character", quote(bytes)));
        }
        Ok(Self(bytes))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

pub enum Change {
    Set { key: Key, value: Vec<u8>, expire: u32 },
    Delete(Key),
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Done,
    /// The value is over the server's item size. The connection is still good.
    TooLarge,
}

pub struct Client<S>(BufReader<S>);

impl<S: Read + Write> Client<S> {
    pub fn new(stream: S) -> Self {
        Self(BufReader::with_capacity(64 << 10, stream))
    }

    /// Sends all the changes in one write, and then reads the reply to each.
    pub fn apply(&mut self, changes: &[Change]) -> Result<Vec<Outcome>> {
        let mut request = Vec::new();
        for change in changes {
            match change {
                Change::Set { key, value, expire } => {
                    request.extend(b"set ".iter().chain(key.bytes()));
                    write!(request, " 0 {expire} {}\r\n", value.len())?;
                    request.extend(value);
                }
                Change::Delete(key) => request.extend(b"delete ".iter().chain(key.bytes())),
            }
            request.extend(b"\r\n");
        }
        self.0.get_mut().write_all(&request)?;
        let outcome = |change| match (change, &self.line()?[..]) {
            (&Change::Set { .. }, b"STORED") => Ok(Outcome::Done),
            (Change::Delete(_), b"DELETED" | b"NOT_FOUND") => Ok(Outcome::Done),
            (_, b"SERVER_ERROR object too large for cache") => Ok(Outcome::TooLarge),
            (_, reply) => Err(unexpected(reply)),
        };
        changes.iter().map(outcome).collect()
    }

    /// The values of those keys that exist.
    pub fn get(&mut self, keys: &[&Key]) -> Result<HashMap<Vec<u8>, Vec<u8>>> {
        let mut found = HashMap::new();
        if keys.is_empty() {
            return Ok(found);
        }
        let mut request = b"get".to_vec();
        keys.iter().for_each(|key| request.extend(b" ".iter().chain(key.bytes())));
        request.extend(b"\r\n");
        self.0.get_mut().write_all(&request)?;
        loop {
            let line = self.line()?;
            let (key, length) = match line.split(|&byte| byte == b' ').collect::<Vec<_>>()[..] {
                [b"END"] => return Ok(found),
                [b"VALUE", key, _flags, length] => (key, String::from_utf8_lossy(length).parse()),
                _ => return Err(unexpected(&line)),
            };
            let (length, mut value) = (length.map_err(|_| unexpected(&line))?, Vec::new());
            self.0.by_ref().take(length).read_to_end(&mut value)?;
            if !self.line()?.is_empty() {
                return Err(unexpected(&line));
            }
            found.insert(key.to_vec(), value);
        }
    }

    fn line(&mut self) -> Result<Vec<u8>> {
        let mut line = Vec::new();
        self.0.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
        match line.strip_suffix(b"\r\n") {
            Some(text) => Ok(text.to_vec()),
            None if line.is_empty() => {
                Err(fault!("memcached closed the connection; check `tls`").transient())
            }
            None => Err(unexpected(&line)),
        }
    }
}

fn unexpected(reply: &[u8]) -> Fault {
    fault!("memcached answered {}", quote(reply))
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;
    use std::io;

    use super::*;

    /// A server that gives these replies, whatever it is sent.
    struct Scripted(VecDeque<u8>);

    impl Read for Scripted {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.read(buffer)
        }
    }

    impl Write for Scripted {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    fn client(replies: &str) -> Client<Scripted> {
        Client::new(Scripted(replies.bytes().collect()))
    }

    fn key() -> Key {
        Key::new(b"k".into()).unwrap()
    }

    #[test]
    fn a_change_needs_its_own_kind_of_reply() {
        let changes = [Change::Delete(key()), Change::Set { key: key(), value: vec![], expire: 0 }];
        assert!(client("NOT_FOUND\r\nSTORED\r\n").apply(&changes).is_ok());
        for last in ["", "STORED", "DELETED\r\n", "SERVER_ERROR out of memory storing object\r\n"] {
            assert!(client(&format!("DELETED\r\n{last}")).apply(&changes).is_err(), "{last}");
        }
    }

    #[test]
    fn a_reply_cut_short_gives_no_value() {
        let reply = "VALUE k 0 5\r\nEND\r\n\r\nEND\r\n";
        assert_eq!(client(reply).get(&[&key()]).unwrap()[key().bytes()], b"END\r\n");
        for end in 0..reply.len() {
            assert!(client(&reply[..end]).get(&[&key()]).is_err(), "{end}");
        }
    }
}
