//! Which statements a stage that is no sink may send.
//!
//! The server has the last word, since each of them runs in a read-only transaction. This refuses
//! what such a transaction lets through: statements that end it, and changes to the server itself.

fn words(statement: &str) -> impl Iterator<Item = String> {
    let is_break = |character: char| !character.is_alphanumeric() && character != '_';
    statement.split(is_break).filter(|word| !word.is_empty()).map(str::to_ascii_lowercase)
}

/// From its first word on. MySQL runs what is in `/*! */`, so that is no comment.
fn without_leading_comments(mut statement: &str) -> &str {
    loop {
        statement =
            statement.trim_start_matches(|first: char| first.is_whitespace() || first == '(');
        let end = match statement.as_bytes() {
            [b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..] => return statement,
            [b'/', b'*', ..] => statement[2..].find("*/").map(|at| at + 4),
            [b'-', b'-', ..] | [b'#', ..] => statement.find('\n'),
            _ => return statement,
        };
        statement = &statement[end.unwrap_or(statement.len())..];
    }
}

fn starts_with(statement: &str, allowed: &[&str]) -> bool {
    let statement = without_leading_comments(statement);
    statement.starts_with(char::is_alphabetic)
        && words(statement).next().is_some_and(|word| allowed.contains(&word.as_str()))
}

pub fn is_query(statement: &str) -> bool {
    starts_with(statement, &["select", "with", "values", "table", "show"])
}

pub fn is_select(statement: &str) -> bool {
    starts_with(statement, &["select"])
}

pub fn is_session_setting(statement: &str) -> bool {
    const BEYOND_THE_SESSION: [&str; 7] =
        ["global", "persist", "persist_only", "password", "statement", "role", "resource"];
    starts_with(statement, &["set"])
        && !statement.contains("/*")
        && !words(statement).any(|word| BEYOND_THE_SESSION.contains(&word.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_queries_count_as_queries() {
        for query in ["select 1", " -- why\n/* a */ (SELECT 1) union (select 2)", "# a\nWith t"] {
            assert!(is_query(query), "{query}");
        }
        for other in ["", "call p()", "/*! SET STATEMENT a=1 FOR */ select 1", "/*/ select */ do 1"]
        {
            assert!(!is_query(other), "{other}");
        }
    }

    #[test]
    fn settings_stay_in_the_session() {
        assert!(is_session_setting("SET SESSION sql_mode = CONCAT(@@sql_mode, ',ANSI')"));
        assert!(is_session_setting("set statement_timeout = 0"));
        for other in ["SET a = 1, @@GLOBAL.b = 2", "set/*!50000global*/ a=1", "DROP TABLE t"] {
            assert!(!is_session_setting(other), "{other}");
        }
    }
}
