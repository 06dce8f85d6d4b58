//! Cuts one record off the front of some text.
//!
//! The `csv` crate does not serve here: it takes only single-byte delimiters, does not tell `""`
//! from an empty field, and lets an unclosed quote swallow the rest of the file without an error.

use crate::{Layout, Syntax};

/// Where a field lies: in the record, or in [`Fields::unescaped`].
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub start: usize,
    pub end: usize,
    pub quoting: Quoting,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    Bare,
    Quoted,
    Escaped,
}

#[derive(Debug, Default)]
pub struct Fields {
    pub spans: Vec<Span>,
    pub unescaped: Vec<u8>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Extent {
    /// Without the line end.
    pub length: usize,
    pub next: usize,
    pub lines: u64,
}

#[derive(Debug, Clone, Copy)]
pub enum Stop {
    /// The text ends too soon to tell.
    NeedsMore {
        in_quotes: bool,
    },
    Unclosed,
    /// Something other than a delimiter follows a closing quote, at this position.
    AfterQuote(usize),
    TooManyFields,
}

/// Each field takes more memory than its delimiter does.
pub const MAX_FIELDS: usize = 100_000;

pub struct Parser {
    /// Empty if a line is one field.
    delimiter: Vec<u8>,
    line_end: Option<Vec<u8>>,
    quotes: bool,
    trim: bool,
    /// The bytes that may begin a delimiter or a line end.
    stops: [bool; 256],
}

enum Boundary {
    Field(usize),
    Line(usize),
}

impl Parser {
    pub fn new(layout: &Layout) -> Self {
        let (delimiter, quotes, trim) = match &layout.syntax {
            Syntax::Lines => ("", false, false),
            Syntax::Delimited { delimiter } => (&**delimiter, false, false),
            Syntax::Csv { delimiter, trim } => (&**delimiter, true, *trim),
        };
        let line_end = layout.line_end.clone().filter(|end| !end.is_empty()).map(Vec::from);
        let line_starts = line_end.as_ref().map_or(&b"\r\n"[..], |end| &end[..1]);
        let mut stops = [false; 256];
        for &byte in line_starts.iter().chain(delimiter.as_bytes().first()) {
            stops[usize::from(byte)] = true;
        }
        Self { delimiter: delimiter.into(), line_end, quotes, trim, stops }
    }

    /// `complete` says that no more text follows.
    pub fn record(&self, text: &[u8], complete: bool, out: &mut Fields) -> Result<Extent, Stop> {
        out.spans.clear();
        out.unescaped.clear();
        let (mut at, mut lines) = (0, 1);
        loop {
            let start = if self.trim { self.skip_blanks(text, at) } else { at };
            let (end, boundary);
            if self.quotes && text.get(start) == Some(&b'"') {
                let closed = quoted(text, start + 1, complete, out)?;
                lines += self.count_lines(&text[start..closed]);
                end = self.skip_blanks(text, closed);
                boundary = match self.boundary(&text[end..]) {
                    Some(boundary) => boundary,
                    None => return Err(self.settle(text, end, complete, Stop::AfterQuote(end))),
                };
            } else {
                (end, boundary) = self.next_boundary(text, start);
                let blank = |byte: &&u8| self.trim && matches!(byte, b' ' | b'\t');
                let trimmed = end - text[start..end].iter().rev().take_while(blank).count();
                out.spans.push(Span { start, end: trimmed, quoting: Quoting::Bare });
            }
            match boundary {
                Boundary::Field(_) if out.spans.len() == MAX_FIELDS => {
                    return Err(Stop::TooManyFields);
                }
                Boundary::Field(length) => at = end + length,
                Boundary::Line(length) => return finish(text, complete, end, length, lines),
            }
        }
    }

    /// One line, whatever quotes it holds.
    pub fn line(&self, text: &[u8], complete: bool) -> Result<Extent, Stop> {
        let ending = (0..=text.len()).find_map(|at| Some((at, self.line_end(&text[at..])?)));
        let (end, length) = ending.unwrap_or((text.len(), 0));
        finish(text, complete, end, length, 1)
    }

    /// The text may end in the middle of a delimiter, which is no mistake.
    fn settle(&self, text: &[u8], at: usize, complete: bool, mistake: Stop) -> Stop {
        let longest = self.delimiter.len().max(self.line_end.as_ref().map_or(0, Vec::len));
        if complete || text.len() - at >= longest {
            mistake
        } else {
            Stop::NeedsMore { in_quotes: false }
        }
    }

    #[inline]
    fn next_boundary(&self, text: &[u8], mut at: usize) -> (usize, Boundary) {
        loop {
            let rest = &text[at..];
            at += rest.iter().position(|&byte| self.stops[usize::from(byte)]).unwrap_or(rest.len());
            match self.boundary(&text[at..]) {
                Some(boundary) => return (at, boundary),
                None => at += 1,
            }
        }
    }

    #[inline]
    fn boundary(&self, rest: &[u8]) -> Option<Boundary> {
        if let Some(length) = self.line_end(rest) {
            return Some(Boundary::Line(length));
        }
        let found = match &*self.delimiter {
            [] => false,
            [byte] => rest[0] == *byte,
            delimiter => rest.starts_with(delimiter),
        };
        found.then_some(Boundary::Field(self.delimiter.len()))
    }

    /// The length of the line end at the front. The end of the text is one of length 0.
    #[inline]
    fn line_end(&self, rest: &[u8]) -> Option<usize> {
        match (&self.line_end, rest) {
            (_, []) => Some(0),
            (Some(end), _) => rest.starts_with(end).then_some(end.len()),
            (None, [b'\r', b'\n', ..]) => Some(2),
            (None, [b'\r' | b'\n', ..]) => Some(1),
            (None, _) => None,
        }
    }

    fn skip_blanks(&self, text: &[u8], mut at: usize) -> usize {
        while matches!(text.get(at), Some(b' ' | b'\t')) && self.boundary(&text[at..]).is_none() {
            at += 1;
        }
        at
    }

    fn count_lines(&self, mut text: &[u8]) -> u64 {
        let mut lines = 0;
        while let Some(at) = text.iter().position(|&byte| self.stops[usize::from(byte)]) {
            let length = self.line_end(&text[at..]);
            lines += u64::from(length.is_some());
            text = &text[at + length.unwrap_or(1)..];
        }
        lines
    }
}

/// A line end counts only with text behind it, since a CR may be half of CRLF.
fn finish(
    text: &[u8],
    complete: bool,
    end: usize,
    length: usize,
    lines: u64,
) -> Result<Extent, Stop> {
    if complete || end + length < text.len() {
        Ok(Extent { length: end, next: end + length, lines })
    } else {
        Err(Stop::NeedsMore { in_quotes: false })
    }
}

/// Takes the field whose content begins at `start`, and returns the position after its last quote.
fn quoted(text: &[u8], start: usize, complete: bool, out: &mut Fields) -> Result<usize, Stop> {
    let (mut at, copy_start) = (start, out.unescaped.len());
    loop {
        let Some(distance) = text[at..].iter().position(|&byte| byte == b'"') else {
            return Err(if complete {
                Stop::Unclosed
            } else {
                Stop::NeedsMore { in_quotes: true }
            });
        };
        let quote = at + distance;
        if text.get(quote + 1) == Some(&b'"') {
            out.unescaped.extend_from_slice(&text[at..=quote]);
            at = quote + 2;
            continue;
        }
        out.spans.push(if at == start {
            Span { start, end: quote, quoting: Quoting::Quoted }
        } else {
            out.unescaped.extend_from_slice(&text[at..quote]);
            Span { start: copy_start, end: out.unescaped.len(), quoting: Quoting::Escaped }
        });
        return Ok(quote + 1);
    }
}
