//! Whether a block allows a command from the table.

use rtunnel_formats::quote;

use super::{Effect, KeyAccess};
use crate::capability::redis::client::Command;

pub struct Rules<'a> {
    pub access: &'a KeyAccess,
    /// How the names of the stage's temporary keys end.
    pub temporary: &'a str,
}

/// The server compares options as C strings, so whatever follows a zero byte does not count.
fn is_word(word: &[u8], expected: &str) -> bool {
    let word = word.split(|&byte| byte == 0).next();
    word.is_some_and(|word| word.eq_ignore_ascii_case(expected.as_bytes()))
}

fn has_word(command: Command, position: usize, expected: &str) -> bool {
    command.argument(position).is_some_and(|word| is_word(word, expected))
}

/// The group of a command that a consumer needs, if it has the one form that is allowed.
fn consumed_group(command: Command<'_>) -> Option<&[u8]> {
    match command.spec.name {
        "XACK" | "XCLAIM" => command.argument(2),
        "XGROUP" if has_word(command, 1, "CREATE") => command.argument(3),
        "XREADGROUP" if command.words().len() == 9 => {
            let form = [(1, "GROUP"), (4, "COUNT"), (6, "STREAMS")];
            let fits = form.iter().all(|&(position, word)| has_word(command, position, word));
            command.argument(2).filter(|_| fits)
        }
        _ => None,
    }
}

/// What would let a sink read a value, or make a command unsafe to send again.
fn forbidden_form(command: Command) -> Option<&'static str> {
    let is_flag = |word: &&[u8]| {
        word.first().is_some_and(u8::is_ascii_alphabetic) && !word.eq_ignore_ascii_case(b"inf")
    };
    let words = command.words();
    match command.spec.name {
        "SET" => words.skip(3).any(|word| is_word(word, "GET")).then_some("with GET"),
        "ZADD" => words
            .skip(2)
            .take_while(is_flag)
            .any(|word| is_word(word, "INCR"))
            .then_some("with INCR"),
        "XCLAIM" => {
            let last = words.len() - 1;
            (last < 6 || !has_word(command, last, "JUSTID")).then_some("without JUSTID at its end")
        }
        "MEMORY" => (!has_word(command, 1, "USAGE")).then_some("without USAGE"),
        _ => None,
    }
}

impl Rules<'_> {
    /// The error says what the plugin tried.
    pub fn check(&self, command: Command) -> Result<(), String> {
        let (name, access) = (command.spec.name, self.access);
        if !access.may_read() && command.spec.effect == Effect::Read
            || access.writes && name == "XREADGROUP"
        {
            return Err(format!("it sent {name}, but a sink may only write"));
        }
        if !access.writes && command.writes() {
            return match (consumed_group(command), &access.group) {
                (None, _) => Err(format!("it sent {name}, but only a sink may write")),
                (Some(group), Some(own)) if group == own.as_bytes() => self.check_keys(command),
                (Some(group), _) => Err(format!(
                    "it sent {name} for the group {}, which its block does not name in `consume.group`",
                    quote(group)
                )),
            };
        }
        if let Some(form) = forbidden_form(command) {
            return Err(format!("it sent {name} {form}, which plugins may not use"));
        }
        // Moving somebody's key would show its value to whoever may read the new name.
        if name.starts_with("RENAME") && !command.argument(1).is_some_and(|key| self.owns(key)) {
            return Err(format!("it sent {name} for a key that is not its own temporary one"));
        }
        self.check_keys(command)
    }

    pub fn owns(&self, key: &[u8]) -> bool {
        self.access.writes && key.ends_with(self.temporary.as_bytes())
    }

    fn check_keys(&self, command: Command) -> Result<(), String> {
        let Some(key) = command.keys().find(|key| !self.access.allows(key) && !self.owns(key))
        else {
            return Ok(());
        };
        let remedy = match self.access.is_narrowed_away(key) {
            true => format!(
                "; to allow it, add a pattern to its list, as in sandbox.keys = [..., {:?}]",
                String::from_utf8_lossy(&key[..key.len().min(200)])
            ),
            false => String::new(),
        };
        Err(format!(
            "it sent {} for the key {}, but its block lets it only {}{remedy}",
            command.spec.name,
            quote(key),
            self.access
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capability::redis::client::{Packed, Pipeline};

    fn check(command: &str, access: &KeyAccess) -> Result<(), String> {
        let mut arguments = Packed::default();
        command.split(' ').for_each(|word| arguments.push(word.as_bytes()));
        let pipeline = Pipeline::parse(&[arguments.len() as u32], arguments)?;
        Rules { access, temporary: ":7-0:rtunnel-tmp" }.check(pipeline.get(0))
    }

    #[test]
    fn a_reader_reads_its_own_keys_only() {
        let access = KeyAccess::reading(&["a*".into(), "b*".into()], Some(&["*1".into()]));
        assert_eq!(check("mget a1 b1", &access), Ok(()));
        for refused in [
            "MGET a1 c1",
            "GET a2",
            "SET a1 x",
            "DEL a1",
            "KEYS *",
            "SCAN 0",
            "SELECT 1",
            "SORT a1",
        ] {
            assert!(check(refused, &access).is_err(), "{refused}");
        }
    }

    #[test]
    fn a_writer_cannot_read() {
        let access = KeyAccess::writing(Some(&["a*".into()]));
        for allowed in [
            "MSET a1 b a2 c",
            "SET a GET",
            "SET a 1 EX 5",
            "ZADD a 1 INCR",
            "ZADD a inf INCR",
            "EXISTS a",
        ] {
            assert_eq!(check(allowed, &access), Ok(()), "{allowed}");
        }
        let late = format!("ZADD a {}INCR 0 m", "CH ".repeat(9));
        for refused in [
            "MSET a1 x b1 x",
            "GET a",
            "SET a 1 get",
            "SET a 1 GET\0x",
            "ZADD a XX INCR 0 m",
            &late,
            "FLUSHALL",
            "EVAL x 0",
        ] {
            assert!(check(refused, &access).is_err(), "{refused}");
        }
    }

    #[test]
    fn a_writer_reads_back_only_what_it_may_write() {
        let mut access = KeyAccess::writing(Some(&["a*".into()]));
        access.reads_back = true;
        assert!(["GET a", "GET b:7-0:rtunnel-tmp"].iter().all(|get| check(get, &access).is_ok()));
        for refused in ["GET b", "XREADGROUP GROUP g c COUNT 1 STREAMS a >"] {
            assert!(check(refused, &access).is_err(), "{refused}");
        }
    }

    #[test]
    fn a_writer_renames_only_its_own_temporary_keys() {
        let access = KeyAccess::writing(Some(&["a*".into()]));
        for allowed in ["RENAME x:7-0:rtunnel-tmp a", "XCLAIM a g c 0 1-1 FORCE JUSTID"] {
            assert_eq!(check(allowed, &access), Ok(()), "{allowed}");
        }
        for refused in [
            "RENAME a1 a2",
            "RENAMENX x:7-0:rtunnel-tmp b",
            "RENAME a:8-0:rtunnel-tmp a",
            "SET a:8-0:rtunnel-tmp 1",
            "XCLAIM a g c 0 1-1",
            "XREADGROUP GROUP g c COUNT 1 STREAMS a >",
            "DUMP a",
        ] {
            assert!(check(refused, &access).is_err(), "{refused}");
        }
    }

    #[test]
    fn a_consumer_keeps_to_its_group_and_streams() {
        let mut access = KeyAccess::reading(&["a*".into()], None);
        let allowed =
            ["XGROUP CREATE a g 0", "XREADGROUP GROUP g c COUNT 1 STREAMS a >", "XACK a g 1-1"];
        assert!(allowed.iter().all(|command| check(command, &access).is_err()));
        access.group = Some("g".into());
        assert!(allowed.iter().all(|command| check(command, &access).is_ok()));
        for refused in [
            "XGROUP DESTROY a g",
            "XACK a other 1-1",
            "XACK b g 1-1",
            "XREADGROUP GROUP g c COUNT 1 STREAMS a b > >",
            "XREADGROUP GROUP g c BLOCK 0 STREAMS a >",
            "XDEL a 1-1",
            "MEMORY PURGE",
        ] {
            assert!(check(refused, &access).is_err(), "{refused}");
        }
    }
}
