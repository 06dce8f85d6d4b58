//! Patterns for dates and times, as Java's `DateTimeFormatter`, its `SimpleDateFormat` or
//! `strftime` spells them.

mod format;
mod parse;
mod strftime;

use std::iter::Peekable;
use std::str::Chars;

use rtunnel_sdk::formats::quote;
use rtunnel_sdk::{Result, fault, system};

use crate::moment::{DAY_NAMES, MONTH_NAMES};

pub struct DatePattern {
    source: String,
    sections: Vec<Section>,
    /// Set for `SimpleDateFormat`'s lenient reading: the latest year that two digits stand for.
    lenient_until: Option<u32>,
}

#[derive(Default)]
struct Section {
    /// In square brackets: left out if the value lacks a part, or the text does not fit.
    optional: bool,
    pieces: Vec<Piece>,
}

#[derive(Clone, Copy)]
enum Piece {
    Literal(char),
    /// Padded with zeros to this width.
    Number(Part, usize),
    /// So many digits of the second's fraction.
    Fraction(u32),
    /// A point and 3, 6 or 9 digits, unless the fraction is zero. Only for writing.
    ShortFraction,
    /// The name of a month, a weekday or a half of the day: whole, or its first three letters.
    Name {
        part: Part,
        whole: bool,
    },
    Offset {
        colon: bool,
        always_minutes: bool,
        z_for_zero: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Year,
    YearOfCentury,
    Quarter,
    Month,
    Day,
    DayOfYear,
    Weekday,
    Hour,
    /// From 1 to 12.
    ClockHour,
    /// 1 before noon, then 2.
    HalfOfDay,
    Minute,
    Second,
}

impl Part {
    /// For its values from 1 up.
    fn names(self, whole: bool) -> impl Iterator<Item = &'static str> {
        let names: &[&str] = match self {
            Self::Month => &MONTH_NAMES,
            Self::Weekday => &DAY_NAMES,
            _ => &["AM", "PM"],
        };
        names.iter().map(move |name| if whole { *name } else { &name[..3] })
    }
}

impl DatePattern {
    pub fn java(source: &str) -> Result<Self> {
        Self::new(source, java_sections(source, false))
    }

    /// As `SimpleDateFormat`, which reads `1` for `01`, and takes what the pattern lacks from
    /// 1970-01-01 00:00:00. Unlike it, this neither rolls February 30 over into March nor ignores
    /// the end of a text, and `S` is a fraction of the second.
    pub fn simple_date_format(source: &str) -> Result<Self> {
        let lenient_until = Some(system::now().date().parts().0 + 20);
        Ok(Self { lenient_until, ..Self::new(source, java_sections(source, true))? })
    }

    pub fn strftime(source: &str) -> Result<Self> {
        Self::new(
            source,
            strftime::pieces(source).map(|pieces| vec![Section { optional: false, pieces }]),
        )
    }

    fn new(source: &str, sections: Result<Vec<Section>>) -> Result<Self> {
        let sections = sections
            .map_err(|fault| fault.context(format_args!("the pattern {}", quote(source))))?;
        Ok(Self { source: source.into(), sections, lenient_until: None })
    }
}

fn java_sections(source: &str, simple: bool) -> Result<Vec<Section>> {
    let (mut sections, mut current) = (Vec::new(), Section::default());
    let mut characters = source.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\'' => quoted(&mut characters, &mut current.pieces)?,
            '[' | ']' if simple => current.pieces.push(Piece::Literal(character)),
            '[' | ']' if current.optional == (character == '[') => {
                return Err(fault!("square brackets must pair up, and cannot be nested"));
            }
            '[' | ']' => {
                let next = Section { optional: character == '[', pieces: Vec::new() };
                sections.push(std::mem::replace(&mut current, next));
            }
            letter if letter.is_ascii_alphabetic() => {
                let count = 1 + std::iter::from_fn(|| characters.next_if_eq(&letter)).count();
                current.pieces.push(match (letter, count) {
                    ('u', 1..=2) if simple => Piece::Number(Part::Weekday, count),
                    ('a', _) if simple => java_piece(letter, 1)?,
                    _ => java_piece(letter, count)?,
                });
            }
            other => current.pieces.push(Piece::Literal(other)),
        }
    }
    sections.push(current);
    Ok(sections)
}

/// Reads what follows an opening quote. Two quotes are one, inside or outside.
fn quoted(characters: &mut Peekable<Chars>, pieces: &mut Vec<Piece>) -> Result<()> {
    if characters.next_if_eq(&'\'').is_some() {
        pieces.push(Piece::Literal('\''));
        return Ok(());
    }
    loop {
        match characters.next() {
            Some('\'') if characters.next_if_eq(&'\'').is_none() => return Ok(()),
            Some(character) => pieces.push(Piece::Literal(character)),
            None => return Err(fault!("a quote is not closed")),
        }
    }
}

fn java_piece(letter: char, count: usize) -> Result<Piece> {
    Ok(match (letter, count) {
        ('y' | 'u', 2) => Piece::Number(Part::YearOfCentury, 2),
        ('y' | 'u', 1..=9) => Piece::Number(Part::Year, count),
        ('Q', 1..=2) => Piece::Number(Part::Quarter, count),
        ('M' | 'L', 1..=2) => Piece::Number(Part::Month, count),
        ('M' | 'L', 3..=4) => Piece::Name { part: Part::Month, whole: count == 4 },
        ('d', 1..=2) => Piece::Number(Part::Day, count),
        ('D', 1..=3) => Piece::Number(Part::DayOfYear, count),
        ('E', 1..=4) => Piece::Name { part: Part::Weekday, whole: count == 4 },
        ('H', 1..=2) => Piece::Number(Part::Hour, count),
        ('h', 1..=2) => Piece::Number(Part::ClockHour, count),
        ('a', 1) => Piece::Name { part: Part::HalfOfDay, whole: true },
        ('m', 1..=2) => Piece::Number(Part::Minute, count),
        ('s', 1..=2) => Piece::Number(Part::Second, count),
        ('S', 1..=9) => Piece::Fraction(count as u32),
        ('X' | 'x', 1..=3) => Piece::Offset {
            colon: count == 3,
            always_minutes: count > 1,
            z_for_zero: letter == 'X',
        },
        ('Z', 1..=3 | 5) => {
            Piece::Offset { colon: count == 5, always_minutes: true, z_for_zero: count == 5 }
        }
        _ => {
            return Err(fault!(
                "`{}` is not supported; use yyyy, MM, dd, HH, mm, ss, SSS and the like, and put \
                 other letters in single quotes",
                letter.to_string().repeat(count)
            ));
        }
    })
}
