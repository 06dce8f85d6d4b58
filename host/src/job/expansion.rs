//! `${name}` in text, for a job's variables and a sink's table placeholders alike.

/// Replaces each `${name}` and `${name:default}` for which `value` has something, in one pass.
pub fn expand(text: &str, value: impl Fn(&str, Option<&str>) -> Option<String>) -> String {
    let mut filled = String::with_capacity(text.len());
    for piece in text.split_inclusive('}') {
        let replaced = piece.strip_suffix('}').and_then(|piece| piece.rsplit_once("${")).and_then(
            |(before, inside)| {
                let (name, default) = inside
                    .split_once(':')
                    .map_or((inside, None), |(name, default)| (name, Some(default.trim())));
                Some(before.to_owned() + &value(name, default)?)
            },
        );
        filled += replaced.as_deref().unwrap_or(piece);
    }
    filled
}
