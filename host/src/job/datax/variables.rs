//! `${name}` and `$name`, which are replaced in the text before it is parsed.

use std::collections::{BTreeSet, HashMap};

use crate::diagnostics::Problem;

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn definition(text: &str) -> Option<(&str, &str)> {
    text.split_once('=').filter(|(name, _)| !name.is_empty() && !name.contains(char::is_whitespace))
}

/// `params` are split as a shell would split them, which is what DataX's launcher has it do.
/// No argument is shown in an error, since it may be part of a password.
pub fn parse(variables: &[String], params: &[String]) -> Result<HashMap<String, String>, Problem> {
    let mut values = HashMap::new();
    for argument in params {
        let malformed = || Problem::new("-p takes definitions such as \"-Da=1 -Db='x y'\"");
        for word in shlex::split(argument).ok_or_else(malformed)? {
            let (name, value) =
                word.strip_prefix("-D").and_then(definition).ok_or_else(malformed)?;
            values.insert(name.into(), value.into());
        }
    }
    for argument in variables {
        // A comma starts another definition only where a name and `=` follow.
        let starts = argument.match_indices(',').map(|(at, _)| at + 1).filter(|&at| {
            definition(&argument[at..]).is_some_and(|(name, _)| name.chars().all(is_name_character))
        });
        let bounds: Vec<usize> =
            [0].into_iter().chain(starts).chain([argument.len() + 1]).collect();
        for ends in bounds.windows(2) {
            let (name, value) = definition(&argument[ends[0]..ends[1] - 1])
                .ok_or_else(|| Problem::new("-i takes NAME=VALUE"))?;
            values.insert(name.into(), value.into());
        }
    }
    Ok(values)
}

/// A name with no value, or a blank one, stays as it is written.
pub fn fill(text: &str, values: &HashMap<String, String>) -> String {
    let mut pieces = text.split('$');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (inner, close) = piece.strip_prefix('{').map_or((piece, ""), |inner| (inner, "}"));
        let (name, rest) =
            inner.split_at(inner.find(|c| !is_name_character(c)).unwrap_or(inner.len()));
        match (values.get(name).filter(|value| !value.trim().is_empty()), rest.strip_prefix(close))
        {
            (Some(value), Some(rest)) => filled.extend([value, rest]),
            _ => filled.extend(["$", piece]),
        }
    }
    filled
}

/// Each `${name}` for which nothing was given, once.
pub fn unset<'a>(text: &'a str, values: &HashMap<String, String>) -> BTreeSet<&'a str> {
    let names = text.split("${").skip(1).filter_map(|piece| Some(piece.split_once('}')?.0));
    let is_name = |name: &&str| !name.is_empty() && name.chars().all(is_name_character);
    names.filter(is_name).filter(|name| !values.contains_key(*name)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn both_spellings_are_filled_once() {
        let values = parse(&["c=1,2,d=$a".into()], &["-Da=x -Db='y z' -De=".into()]).unwrap();
        assert_eq!(
            fill("{$a} ${b}_ $c $d $a_ ${e} ${a $$a", &values),
            "{x} y z_ 1,2 $a $a_ ${e} ${a $x"
        );
        assert_eq!(unset("${a} ${z} ${z} $y ${ } ${x", &values), ["z"].into());
        assert!(parse(&[], &["a=1".into()]).is_err());
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn text_without_a_known_name_is_unchanged(text in "[${}aé_ ]{0,12}") {
            prop_assert_eq!(fill(&text, &[("b".into(), "x".into())].into()), text);
        }
    }
}
