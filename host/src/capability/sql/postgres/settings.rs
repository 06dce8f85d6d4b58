//! A job's settings in forms that a pooler takes: none at start-up, and none beyond a transaction.

/// The JDBC parameter `options`, which is a command line for the server's process.
#[derive(Debug, Default, PartialEq)]
pub struct Options {
    /// Each `-c name=value` and `--name=value`.
    settings: Vec<(String, String)>,
    /// What only the start-up message can carry.
    pub rest: String,
}

impl Options {
    pub fn parse(text: &str) -> Self {
        let (mut settings, mut rest) = (Vec::new(), Vec::new());
        let mut words = words(text).into_iter();
        while let Some(mut word) = words.next() {
            if word == "-c" {
                word += &words.next().unwrap_or_default();
            }
            let setting = word.strip_prefix("-c").or(word.strip_prefix("--"));
            match setting.and_then(|setting| setting.split_once('=')) {
                Some((name, value)) => settings.push((name.replace('-', "_"), value.into())),
                None => rest.push(word.replace('\\', "\\\\").replace(' ', "\\ ")),
            }
        }
        Self { settings, rest: rest.join(" ") }
    }

    /// Makes the settings for the session, or for the transaction. Unlike SET, `set_config` reads
    /// a list as the command line does.
    pub fn statement(&self, is_local: bool) -> Option<String> {
        let call = |(name, value): &(String, String)| {
            // The default would only hold for the next transaction.
            let is_read_only =
                is_local && name.eq_ignore_ascii_case("default_transaction_read_only");
            let name = if is_read_only { "transaction_read_only" } else { name };
            format!("pg_catalog.set_config({}, {}, {is_local})", literal(name), literal(value))
        };
        let calls: Vec<String> = self.settings.iter().map(call).collect();
        (!calls.is_empty()).then(|| format!("SELECT {}", calls.join(", ")))
    }
}

/// Divided by spaces, except behind a backslash.
fn words(text: &str) -> Vec<String> {
    let (mut words, mut word, mut characters) = (Vec::new(), String::new(), text.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.extend(characters.next()),
            _ if character.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.into_iter().chain([word]).filter(|word| !word.is_empty()).collect()
}

/// This form means the same under any `standard_conforming_strings`.
pub fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

/// The same for one transaction, if the statement changes a setting of the session.
pub fn localized(statement: &str) -> Option<String> {
    if let Some(name) = after(statement, "reset") {
        let name = if after(name, "all").is_some() { return None } else { name };
        let has_own_syntax = after(name, "session").or(after(name, "time")).is_some();
        let to = if has_own_syntax { "" } else { "TO " };
        return Some(format!("SET LOCAL {name}\n{to}DEFAULT"));
    }
    let mut rest = after(statement, "set")?;
    if ["local", "transaction", "constraints"].iter().any(|word| after(rest, word).is_some()) {
        return None;
    }
    if let Some(name) = after(rest, "session")
        && after(name, "authorization").or(after(name, "characteristics")).is_none()
    {
        rest = name;
    }
    Some(format!("SET LOCAL {rest}"))
}

pub fn ends_transaction(statement: &str) -> bool {
    ["commit", "end", "rollback", "abort"].iter().any(|word| after(statement, word).is_some())
}

/// What follows the keyword, if the text starts with it.
fn after<'a>(text: &'a str, keyword: &str) -> Option<&'a str> {
    let (word, rest) = skip_blanks(text).split_at_checked(keyword.len())?;
    let is_whole = !rest.starts_with(|next| is_in_name(next) || next == '.');
    (is_whole && word.eq_ignore_ascii_case(keyword)).then_some(rest)
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || !character.is_ascii() || matches!(character, '_' | '$')
}

fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        if !text.starts_with("--") && !text.starts_with("/*") {
            return text;
        }
        text = &text[token_length(text)..];
    }
}

/// The pieces of a script between its semicolons.
pub fn statements(script: &str) -> Vec<&str> {
    let (mut statements, mut start, mut position) = (Vec::new(), 0, 0);
    while position < script.len() {
        if script[position..].starts_with(';') {
            statements.push(&script[start..position]);
            start = position + 1;
        }
        position += token_length(&script[position..]);
    }
    statements.push(&script[start..]);
    statements
}

/// Of the comment, quoted text, name or single character that the text starts with. One that is
/// not closed reaches to the end.
fn token_length(text: &str) -> usize {
    let through =
        |start: usize, end: &str| text[start..].find(end).map(|at| start + at + end.len());
    let length = match text.as_bytes() {
        [b'-', b'-', ..] => text.find(['\n', '\r']),
        [b'/', b'*', ..] => comment_length(text.as_bytes()),
        [b'\'' | b'"', ..] => through(1, &text[..1]),
        [b'e' | b'E', b'\'', ..] => escaped_string_length(text.as_bytes()),
        [b'$', ..] => match text[1..].find(|next| next == '$' || !is_in_name(next)) {
            Some(tag) if text[1 + tag..].starts_with('$') => through(tag + 2, &text[..tag + 2]),
            _ => Some(1),
        },
        _ => text.find(|next| !is_in_name(next)).map(|length| length.max(1)),
    };
    length.unwrap_or(text.len())
}

/// Comments nest.
fn comment_length(text: &[u8]) -> Option<usize> {
    let (mut depth, mut position) = (1, 2);
    while depth > 0 {
        (depth, position) = match text.get(position..position + 2)? {
            b"/*" => (depth + 1, position + 2),
            b"*/" => (depth - 1, position + 2),
            _ => (depth, position + 1),
        };
    }
    Some(position)
}

fn escaped_string_length(text: &[u8]) -> Option<usize> {
    let mut position = 2;
    loop {
        match text.get(position..)? {
            [b'\\', ..] | [b'\'', b'\'', ..] => position += 2,
            [b'\'', ..] => return Some(position + 1),
            _ => position += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn settings_are_taken_out_of_the_options() {
        let options =
            Options::parse(r" -c search_path=a,\ it's --lock-timeout=1s tenant=x\ y -cjit=off");
        assert_eq!(options.rest, r"tenant=x\ y");
        assert_eq!(
            options.statement(true).unwrap().replace("pg_catalog.set_config", ""),
            "SELECT (E'search_path', E'a, it''s', true), (E'lock_timeout', E'1s', true), (E'jit', E'off', true)"
        );
        assert_eq!(Options::parse(" "), Options::default());
    }

    #[test]
    fn only_settings_of_the_session_are_localized() {
        for (statement, local) in [
            ("/* a /* b */ */ set a = 1", "SET LOCAL a = 1"),
            ("SET SESSION TIME ZONE 'UTC'", "SET LOCAL TIME ZONE 'UTC'"),
            ("SET SESSION AUTHORIZATION me", "SET LOCAL SESSION AUTHORIZATION me"),
            (
                "SET session_replication_role = replica",
                "SET LOCAL session_replication_role = replica",
            ),
            ("SET local.mark = 1", "SET LOCAL local.mark = 1"),
            ("RESET a", "SET LOCAL a TO DEFAULT"),
        ] {
            let localized = localized(statement).unwrap();
            assert_eq!(localized.split_whitespace().collect::<Vec<_>>().join(" "), local);
        }
        for other in
            ["SET LOCAL a = 1", "SET CONSTRAINTS ALL DEFERRED", "UPDATE t SET a = 1", "settle"]
        {
            assert_eq!(localized(other), None, "{other}");
        }
    }

    #[test]
    fn a_script_is_divided_outside_quotes_and_comments() {
        let parts = [r"a 'b;''\'", r#" e'\';' "c;""#, "$1 $x$ ; $$ $x$ -- ;\n", "a$$ /* ; */", ""];
        assert_eq!(statements(&parts.join(";")), parts);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn dividing_a_script_loses_nothing(script in r#"[e;'"$\\/*\- \né]{0,16}"#) {
            let parts = statements(&script);
            parts.iter().for_each(|part| _ = localized(part));
            prop_assert_eq!(parts.join(";"), script.as_str());
        }
    }
}
