//! Which page comes next, and when there is none.

use std::collections::HashSet;

use rtunnel_json_path::{Document, Path, Value};
use rtunnel_sdk::formats::quote;
use rtunnel_sdk::{Fault, Result, fault, report};

use super::options::PagingOptions;
use super::page::{self, Page};
use crate::request::{Marker, Token};

const DEFAULT_FULL_PAGE: usize = 100;

pub struct Paging {
    kind: Kind,
    /// The pages that came before this one.
    turned: u64,
}

enum Kind {
    Single,
    Numbers {
        first: u64,
        last: Option<u64>,
        full_page: Option<usize>,
        /// The fingerprints of the pages so far.
        seen: HashSet<u64>,
    },
    Cursor {
        path: Path,
        current: Option<Token>,
        seen: HashSet<String>,
    },
}

impl Paging {
    pub fn new(
        options: Option<&PagingOptions>,
        warnings: &mut Vec<Fault>,
    ) -> Result<(Self, Marker)> {
        let Some(options) = options else {
            return Ok((Self { kind: Kind::Single, turned: 0 }, Marker::None));
        };
        let (kind, name) = match options.page_type.as_deref() {
            Some("Cursor") => by_cursor(options, warnings),
            _ => by_number(options),
        }
        .map_err(|fault| fault.at("pageing"))?;
        let marker = match options.use_placeholder_replacement {
            Some(true) => Marker::Placeholder(name),
            _ => Marker::Key(name),
        };
        Ok((Self { kind, turned: 0 }, marker))
    }

    /// The present page's number, for messages. A cursor is not shown: it may be a credential.
    pub fn number(&self) -> u64 {
        match self.kind {
            Kind::Numbers { first, .. } => first + self.turned,
            _ => 1 + self.turned,
        }
    }

    /// What to send for the present page.
    pub fn token(&self) -> Option<Token> {
        match &self.kind {
            Kind::Single => None,
            Kind::Numbers { .. } => Some(Token::Number(self.number().to_string())),
            Kind::Cursor { current, .. } => current.clone(),
        }
    }

    /// Moves past a page, and says whether another follows. After the last it is at the first again.
    pub fn turn(&mut self, page: &Page, response: &str) -> Result<bool> {
        let (number, rows) = (self.number(), page.items.len());
        let goes_on = match &mut self.kind {
            Kind::Single => false,
            Kind::Numbers { last, full_page, seen, .. } => {
                let repeats = rows > 0 && !seen.insert(page.fingerprint());
                if repeats {
                    repeated_page(last.is_some())?;
                }
                if (*last, *full_page, self.turned) == (None, None, 0) {
                    check_first_page(rows)?;
                }
                last.map_or(rows >= full_page.unwrap_or(DEFAULT_FULL_PAGE), |last| number < last)
            }
            Kind::Cursor { path, current, seen } => {
                *current = next_cursor(path, response, self.turned == 0 && rows > 0)?;
                match current {
                    None => false,
                    Some(cursor) if seen.insert(cursor.text().into()) => true,
                    // This is how some APIs say that there is no more.
                    Some(_) if rows == 0 => false,
                    Some(_) => {
                        return Err(fault!(
                            "its cursor came before, so the pages would never end; check that the \
                             server knows `cursor_field`, and that {} is the next page's cursor",
                            quote(path.as_str())
                        ));
                    }
                }
            }
        };
        self.turned += 1;
        if !goes_on {
            self.rewind();
        }
        Ok(goes_on)
    }

    fn rewind(&mut self) {
        self.turned = 0;
        match &mut self.kind {
            Kind::Single => {}
            Kind::Numbers { seen, .. } => seen.clear(),
            Kind::Cursor { current, seen, .. } => {
                *current = None;
                seen.clear();
            }
        }
    }
}

fn by_number(options: &PagingOptions) -> Result<(Kind, String)> {
    if options.cursor_field.is_some() || options.cursor_response_field.is_some() {
        return Err(fault!("`cursor_field` and `cursor_response_field` need `page_type = Cursor`"));
    }
    let kind = Kind::Numbers {
        first: options.start_page_number.unwrap_or(1),
        last: options.total_page_size.filter(|&last| last > 0),
        full_page: options.batch_size,
        seen: HashSet::new(),
    };
    Ok((kind, options.page_field.clone().unwrap_or_else(|| "page".into())))
}

fn by_cursor(options: &PagingOptions, warnings: &mut Vec<Fault>) -> Result<(Kind, String)> {
    let (Some(name), Some(path)) = (&options.cursor_field, &options.cursor_response_field) else {
        return Err(fault!("a cursor needs both `cursor_field` and `cursor_response_field`"));
    };
    let path = Path::new(path).map_err(|fault| fault.at("cursor_response_field"))?;
    let for_numbers = [
        ("page_field", options.page_field.is_some()),
        ("start_page_number", options.start_page_number.is_some()),
        ("total_page_size", options.total_page_size.is_some()),
        ("batch_size", options.batch_size.is_some()),
    ];
    for (option, _) in for_numbers.into_iter().filter(|option| option.1) {
        warnings.push(fault!("`{option}` has no effect on a cursor").at(option).at("pageing"));
    }
    Ok((Kind::Cursor { path, current: None, seen: HashSet::new() }, name.clone()))
}

fn repeated_page(is_bounded: bool) -> Result<()> {
    const REPEAT: &str = "a page has the same rows as an earlier one";
    const ADVICE: &str = "check that the server knows `page_field`";
    if is_bounded {
        return report::warn(fault!("{REPEAT}; {ADVICE}").at("pageing"));
    }
    Err(fault!("{REPEAT}, so the pages might never end; {ADVICE}, or set `total_page_size`"))
}

/// Most APIs have smaller pages than the default, which would make their first page the last.
fn check_first_page(rows: usize) -> Result<()> {
    if !(1..DEFAULT_FULL_PAGE).contains(&rows) {
        return Ok(());
    }
    let warning = fault!(
        "only the first page is read, as it has fewer than {DEFAULT_FULL_PAGE} rows; set \
         `batch_size` to the rows in a full page"
    );
    report::warn(warning.at("pageing"))
}

/// `is_expected` on a first page with rows, where a wrong path would pass for the end.
fn next_cursor(path: &Path, response: &str, is_expected: bool) -> Result<Option<Token>> {
    if response.is_empty() {
        return Ok(None);
    }
    let mut document = Document::default();
    let matches = path.select_each(page::parse(response, &mut document)?)?;
    match matches.as_deref().unwrap_or_default() {
        [] | [None] if is_expected => {
            let warning = fault!(
                "only the first page is read, as it has nothing at {}; check `cursor_response_field`",
                quote(path.as_str())
            );
            report::warn(warning.at("pageing")).map(|()| None)
        }
        [] | [None | Some(Value::Null | Value::String("") | Value::Boolean(false))] => Ok(None),
        [Some(Value::String(text))] => Ok(Some(Token::Text((*text).into()))),
        [Some(Value::Number(digits))] => Ok(Some(Token::Number(digits.to_string()))),
        _ => Err(fault!(
            "`cursor_response_field` must lead to one string or number, and {} does not",
            quote(path.as_str())
        )),
    }
}
