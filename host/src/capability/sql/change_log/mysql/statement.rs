//! What a statement in the log does to a captured table.
//!
//! The catalog shows only how a table is now. One that was dropped and made anew, or changed and
//! changed back, looks as it always did, so the statements themselves must be read.

use rtunnel_contract::change_log::CapturedTable;

#[derive(Debug, Clone, PartialEq)]
pub enum Token {
    /// A keyword, a number or a name without quotes.
    Word(String),
    Name(String),
    Text(String),
    Mark(char),
}

impl Token {
    pub fn is(&self, keyword: &str) -> bool {
        matches!(self, Self::Word(word) if word.eq_ignore_ascii_case(keyword))
    }

    fn is_any(&self, keywords: &[&str]) -> bool {
        keywords.iter().any(|keyword| self.is(keyword))
    }

    pub fn name(&self) -> Option<&str> {
        if let Self::Word(name) | Self::Name(name) = self { Some(name) } else { None }
    }
}

/// Without comments, but with what the server runs inside `/*!` and `/*M!`.
pub fn tokenize(mut sql: &str) -> Vec<Token> {
    let is_in_word =
        |it: char| it.is_ascii_alphanumeric() || !it.is_ascii() || matches!(it, '_' | '$');
    let mut tokens = Vec::new();
    while let Some(first) = sql.chars().next() {
        let behind = |end: &str| sql[1..].split_once(end).map_or("", |(_, rest)| rest);
        sql = match sql.as_bytes() {
            [b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..] => {
                behind("!").trim_start_matches(|it: char| it.is_ascii_digit())
            }
            [b'/', b'*', ..] => sql[2..].split_once("*/").map_or("", |(_, rest)| rest),
            [b'*', b'/', ..] => &sql[2..],
            [b'#', ..] | [b'-', b'-', b' ' | b'\t' | b'\r' | b'\n', ..] => behind("\n"),
            [b'`' | b'"' | b'\'', ..] => {
                let (content, rest) = unquote(&sql[1..], first);
                tokens.push(if first == '\'' {
                    Token::Text(content)
                } else {
                    Token::Name(content)
                });
                rest
            }
            _ if is_in_word(first) => {
                let (word, rest) =
                    sql.split_at(sql.find(|it| !is_in_word(it)).unwrap_or(sql.len()));
                tokens.push(Token::Word(word.into()));
                rest
            }
            _ => {
                tokens.extend((!first.is_whitespace()).then_some(Token::Mark(first)));
                &sql[1..]
            }
        };
    }
    tokens
}

/// Gives what is behind the closing mark too.
fn unquote(text: &str, mark: char) -> (String, &str) {
    let (mut content, mut characters) = (String::new(), text.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' if mark != '`' => content.extend(characters.next().map(|escaped| match escaped {
                '0' => '\0',
                'n' => '\n',
                'r' => '\r',
                'Z' => '\x1a',
                other => other,
            })),
            _ if character != mark => content.push(character),
            _ if characters.as_str().starts_with(mark) => content.extend(characters.next()),
            _ => break,
        }
    }
    (content, characters.as_str())
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    Truncates,
    /// It changes rows without logging them, in the way that this says of the table.
    Diverges(String),
    /// The catalog tells whether that matters.
    Alters,
    /// It also adds a foreign key that changes rows. The catalog may no longer show that.
    AddsCascade,
    /// It writes in the table's database, and may reach the table by a trigger, view or function.
    MayWrite,
}

pub struct Statement<'a> {
    pub tokens: &'a [Token],
    /// The session's.
    pub database: &'a str,
    /// Of tables' and databases' names.
    pub ignores_case: bool,
}

/// Behind one of these, DROP or RENAME is about no column.
const NO_COLUMNS: [&str; 8] =
    ["CHECK", "CONSTRAINT", "DEFAULT", "FOREIGN", "INDEX", "KEY", "PRIMARY", "UNIQUE"];

/// Without these keywords at its start, each of which may be missing.
fn past<'a>(tokens: &'a [Token], keywords: &[&str]) -> &'a [Token] {
    keywords.iter().fold(tokens, |rest, keyword| match rest {
        [first, others @ ..] if first.is(keyword) => others,
        _ => rest,
    })
}

impl Statement<'_> {
    pub fn effect_on(&self, table: &CapturedTable) -> Option<Effect> {
        let mut tokens = self.tokens;
        if matches!(tokens, [set, statement, ..] if set.is("SET") && statement.is("STATEMENT")) {
            tokens = &tokens[tokens.iter().position(|token| token.is("FOR"))? + 1..];
        }
        let (verb, rest) = tokens.split_first()?;
        let is_named = || {
            (0..rest.len()).any(|at| {
                (at == 0 || rest[at - 1] != Token::Mark('.'))
                    && self.starts_with(&rest[at..], table)
            })
        };
        let diverges = |how: &str| Effect::Diverges(how.into());
        let replaces = verb.is("CREATE") && rest.first()?.is("OR");
        let (object, names) = past(rest, &["OR", "REPLACE", "ONLINE", "IGNORE"]).split_first()?;
        let names = past(names, &["IF", "EXISTS"]);
        let (is_table, is_database) =
            (object.is_any(&["TABLE", "TABLES"]), object.is_any(&["DATABASE", "SCHEMA"]));
        match verb.name().unwrap_or("SELECT").to_ascii_uppercase().as_str() {
            "TRUNCATE" => is_named().then_some(Effect::Truncates),
            "DROP" | "CREATE" if is_database && (replaces || verb.is("DROP")) => self
                .is_same(names.first()?.name()?, &table.namespace)
                .then(|| diverges("was dropped with its database")),
            "DROP" if is_table => is_named().then(|| diverges("was dropped")),
            "DROP" if object.is("INDEX") => is_named().then_some(Effect::Alters),
            "CREATE" if is_table && replaces => {
                self.starts_with(names, table).then(|| diverges("was replaced"))
            }
            "RENAME" if is_table => {
                is_named().then(|| diverges("was renamed, or replaced by a renamed table"))
            }
            "ALTER" if is_table && self.starts_with(names, table) => {
                let drops_rows = rest.iter().take(2).any(|token| token.is("IGNORE"));
                let clauses = &names[if names.get(1) == Some(&Token::Mark('.')) { 3 } else { 1 }..];
                Some(if drops_rows {
                    diverges("may have lost rows by ALTER IGNORE")
                } else {
                    alteration(clauses, table)
                })
            }
            "ALTER" if is_table => {
                let moves = |at: usize| {
                    names[at].is_any(&["TABLE", "RENAME"])
                        && self.starts_with(past(&names[at + 1..], &["TO", "AS"]), table)
                };
                (0..names.len())
                    .any(moves)
                    .then(|| diverges("was exchanged with a partition or another table"))
            }
            "INSERT" | "UPDATE" | "DELETE" | "REPLACE" | "LOAD" | "WITH" | "CALL" | "DO"
            | "SELECT" => {
                let mut names = self.names().chain([self.database]);
                if is_named() {
                    Some(diverges(
                        "is named in a write that was logged as a statement, by a session's binlog_format",
                    ))
                } else {
                    names
                        .any(|name| self.is_same(name, &table.namespace))
                        .then_some(Effect::MayWrite)
                }
            }
            _ => None,
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().filter_map(Token::name)
    }

    fn is_same(&self, written: &str, name: &str) -> bool {
        // The statement was in a character set of its client's.
        let may_be = written.contains(char::REPLACEMENT_CHARACTER) && !name.is_ascii();
        written == name
            || may_be
            || self.ignores_case && written.to_lowercase() == name.to_lowercase()
    }

    fn starts_with(&self, tokens: &[Token], table: &CapturedTable) -> bool {
        let (database, name) = match tokens {
            [database, Token::Mark('.'), name, ..] => (database.name(), name.name()),
            _ => (Some(self.database), tokens.first().and_then(Token::name)),
        };
        database.zip(name).is_some_and(|(database, name)| {
            self.is_same(database, &table.namespace) && self.is_same(name, &table.name)
        })
    }
}

/// What the clauses of an ALTER TABLE do.
fn alteration(clauses: &[Token], table: &CapturedTable) -> Effect {
    let mut effect = Effect::Alters;
    for (at, verb) in clauses.iter().enumerate() {
        let Some(object) = clauses.get(at + 1).filter(|object| !object.is_any(&NO_COLUMNS)) else {
            continue;
        };
        let moves_rows = object.is_any(&["PARTITION", "TABLESPACE", "TABLE"]);
        let has = |keywords: [&str; 2]| {
            clauses[at..].windows(2).any(|pair| pair[0].is(keywords[0]) && pair[1].is(keywords[1]))
        };
        let action = clauses.get(at + 2);
        let how = if verb.is("TRUNCATE") && moves_rows {
            effect = Effect::Truncates;
            continue;
        } else if verb.is("ON")
            && object.is_any(&["DELETE", "UPDATE"])
            && action.is_some_and(|action| action.is_any(&["CASCADE", "SET"]))
        {
            effect = Effect::AddsCascade;
            continue;
        } else if verb.is("REORGANIZE") && has(["VALUES", "IN"]) {
            "may have lost rows with the values of its partitions".into()
        } else if verb.is("ENGINE")
            && [Some(object), action].into_iter().flatten().any(|name| name.is("BLACKHOLE"))
        {
            "was given an engine that keeps no rows".into()
        } else if verb.is_any(&["DROP", "EXCHANGE", "DISCARD", "IMPORT", "CONVERT"]) && moves_rows {
            "has had a partition or its files dropped or exchanged".into()
        } else if verb.is("CONVERT") && object.is("TO") {
            "was converted to another character set".into()
        } else if verb.is("RENAME") && !object.is("COLUMN") {
            "was renamed".into()
        } else if verb.is_any(&["DROP", "MODIFY", "CHANGE", "RENAME"]) {
            let name =
                past(&clauses[at + 1..], &["COLUMN", "IF", "EXISTS"]).first().and_then(Token::name);
            let is_named =
                |own: &&str| name.is_some_and(|name| name.to_lowercase() == own.to_lowercase());
            let Some(column) =
                table.columns.iter().map(|column| column.name.as_str()).find(is_named)
            else {
                continue;
            };
            format!("has had its column `{column}` changed or dropped")
        } else {
            continue;
        };
        return Effect::Diverges(how);
    }
    effect
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rtunnel_contract::change_log::CapturedColumn;

    use super::*;

    fn effect(sql: &str) -> Option<Effect> {
        let mut table = CapturedTable::new("shop".into(), "users".into());
        table.columns =
            ["id", "Name"].map(|name| CapturedColumn::new(name.into(), "int".into(), false)).into();
        Statement { tokens: &tokenize(sql), database: "shop", ignores_case: false }
            .effect_on(&table)
    }

    #[test]
    fn what_changes_rows_unlogged_is_told_from_what_does_not() {
        for sql in [
            "DROP TABLE IF EXISTS `a`,`users` /* generated by server */",
            "/*!40000 DROP DATABASE IF EXISTS `shop`*/",
            "create or replace table shop.users (id int)",
            "rename /* gh-ost */ table users to _old, _new to users",
            "ALTER TABLE users ADD x int, DROP name, ADD name int",
            "ALTER TABLE `shop` . \"users\" MODIFY COLUMN IF EXISTS `id` bigint",
            "ALTER TABLE users RENAME COLUMN id TO key2",
            "ALTER TABLE users RENAME TO people",
            "ALTER TABLE users DROP PARTITION p0",
            "ALTER TABLE users CONVERT TO CHARACTER SET latin1",
            "ALTER IGNORE TABLE users ADD UNIQUE (name)",
            "ALTER TABLE events EXCHANGE PARTITION p0 WITH TABLE users",
            "SET STATEMENT max_statement_time = 1 FOR UPDATE users SET id = 1",
            "INSERT users VALUES (1)",
            "ALTER TABLE users REORGANIZE PARTITION a INTO (PARTITION a VALUES IN (1))",
            "ALTER TABLE users ENGINE = BLACKHOLE",
        ] {
            assert!(matches!(effect(sql), Some(Effect::Diverges(_))), "{sql}");
        }
        for sql in [
            "truncate users",
            "-- why\nTRUNCATE TABLE shop.users",
            "ALTER TABLE users TRUNCATE PARTITION ALL",
        ] {
            assert_eq!(effect(sql), Some(Effect::Truncates), "{sql}");
        }
        for sql in [
            "ALTER TABLE users ADD age int COMMENT 'drop id', ADD INDEX (name), DROP INDEX id, RENAME KEY a TO b",
            "ALTER TABLE users ALTER COLUMN name DROP DEFAULT, DROP COLUMN age",
            "DROP INDEX name ON users",
            "ALTER TABLE users ADD at timestamp ON UPDATE NOW(), ADD FOREIGN KEY (id) REFERENCES p (id) ON DELETE RESTRICT",
            "ALTER TABLE users REORGANIZE PARTITION a, b INTO (PARTITION a VALUES LESS THAN (9))",
        ] {
            assert_eq!(effect(sql), Some(Effect::Alters), "{sql}");
        }
        for sql in [
            "TRUNCATE other.users",
            "DROP TEMPORARY TABLE users",
            "DROP TABLE Users",
            "ALTER TABLE orders ADD users int, ADD FOREIGN KEY (u) REFERENCES users (id)",
            "CREATE OR REPLACE VIEW v AS SELECT * FROM users",
            "GRANT SELECT ON users TO ada",
        ] {
            assert_eq!(effect(sql), None, "{sql}");
        }
        assert_eq!(effect("INSERT INTO notes VALUES ('users')"), Some(Effect::MayWrite));
        let cascade = "ALTER TABLE users ADD FOREIGN KEY (id) REFERENCES p (id) ON DELETE SET NULL";
        assert_eq!(effect(cascade), Some(Effect::AddsCascade));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_quoted_name_is_one_token(name: String) {
            prop_assert_eq!(tokenize(&format!("`{}`.", name.replace('`', "``"))), [Token::Name(name), Token::Mark('.')]);
        }

        #[test]
        fn no_statement_causes_a_panic(sql in r#"(ALTER TABLE |DROP |users|shop|RENAME |[./*!M#`'"\\é \n-]){0,10}"#) {
            effect(&sql);
        }
    }
}
