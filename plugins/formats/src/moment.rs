//! The spellings of dates and times. Each value is recognised afresh, and no zone is applied.

use std::ops::RangeInclusive;

use rtunnel_contract::{Date, Time, Timestamp};

/// `2024-01-05`, `2024/1/5`, `2024.01.05`, `20240105` or `2024年01月05日`. An ISO time may follow,
/// with an optional `Z`; it is returned too, midnight if there is none.
pub fn parse_date(text: &str) -> Option<(Date, Time)> {
    let mut cursor = Cursor(text);
    let (date, style) = cursor.date()?;
    let mut time = Time::MIDNIGHT;
    if style == (DateStyle::Separated { separator: '-', padded: true }) && cursor.eat('T') {
        time = cursor.time(false)?;
        cursor.eat('Z');
    }
    cursor.0.is_empty().then_some((date, time))
}

/// `01:02:03`, with an optional fraction of up to 9 digits.
pub fn parse_time(text: &str) -> Option<Time> {
    let mut cursor = Cursor(text);
    cursor.time(false).filter(|_| cursor.0.is_empty())
}

/// `2024-01-05T01:02:03`, any date with a space and a time, `20240105010203`, or
/// `2024年01月05日 01时02分03秒`. A zone is refused.
pub fn parse_timestamp(text: &str) -> Option<Timestamp> {
    let mut cursor = Cursor(text);
    let (date, style) = cursor.date()?;
    let time = match style {
        DateStyle::Separated { separator: '-', padded: true } if cursor.eat('T') => {
            cursor.time(false)?
        }
        DateStyle::Separated { separator, .. } if cursor.eat(' ') => {
            cursor.time(separator != '.')?
        }
        DateStyle::Compact => {
            Time::new(cursor.digits(2..=2)?, cursor.digits(2..=2)?, cursor.digits(2..=2)?, 0)?
        }
        DateStyle::Chinese if cursor.eat(' ') => Time::new(
            cursor.pair_before('时')?,
            cursor.pair_before('分')?,
            cursor.pair_before('秒')?,
            0,
        )?,
        _ => return None,
    };
    cursor.0.is_empty().then(|| Timestamp::new(date, time))
}

/// `2024-01-05`.
pub fn write_date(date: Date, out: &mut Vec<u8>) {
    let (year, month, day) = date.parts();
    out.extend(pair(year / 100));
    write_pairs([year % 100, month, day], b'-', out);
}

/// `01:02:03`, without the fraction.
pub fn write_whole_seconds(time: Time, out: &mut Vec<u8>) {
    let (hour, minute, second, _) = time.parts();
    write_pairs([hour, minute, second], b':', out);
}

/// `01:02:03`, then the fraction without trailing zeros.
pub fn write_time(time: Time, out: &mut Vec<u8>) {
    write_whole_seconds(time, out);
    let (mut rest, mut place) = (time.parts().3, 100_000_000);
    if rest > 0 {
        out.push(b'.');
    }
    while rest > 0 {
        out.push(b'0' + (rest / place) as u8);
        (rest, place) = (rest % place, place / 10);
    }
}

/// `2024-01-05T01:02:03`, then the fraction without trailing zeros.
pub fn write_timestamp(moment: Timestamp, out: &mut Vec<u8>) {
    write_date(moment.date(), out);
    out.push(b'T');
    write_time(moment.time(), out);
}

fn pair(number: u32) -> [u8; 2] {
    [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8]
}

fn write_pairs(numbers: [u32; 3], separator: u8, out: &mut Vec<u8>) {
    let [[a, b], [c, d], [e, f]] = numbers.map(pair);
    out.extend([a, b, separator, c, d, separator, e, f]);
}

#[derive(PartialEq, Clone, Copy)]
enum DateStyle {
    Separated { separator: char, padded: bool },
    Compact,
    Chinese,
}

struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    fn eat(&mut self, expected: char) -> bool {
        self.0.strip_prefix(expected).map(|rest| self.0 = rest).is_some()
    }

    fn digits(&mut self, count: RangeInclusive<usize>) -> Option<u32> {
        let found = self.0.bytes().take(*count.end()).take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.0.split_at(found);
        self.0 = rest;
        count
            .contains(&found)
            .then(|| digits.bytes().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0')))
    }

    fn pair_before(&mut self, unit: char) -> Option<u32> {
        self.digits(2..=2).filter(|_| self.eat(unit))
    }

    fn date(&mut self) -> Option<(Date, DateStyle)> {
        let (length, year) = (self.0.len(), self.digits(4..=4)?);
        let (month, day, style) = if self.eat('年') {
            (self.pair_before('月')?, self.pair_before('日')?, DateStyle::Chinese)
        } else if let Some(separator) =
            ['-', '/', '.'].into_iter().find(|&separator| self.eat(separator))
        {
            let month = self.digits(1..=2).filter(|_| self.eat(separator))?;
            let day = self.digits(1..=2)?;
            (month, day, DateStyle::Separated { separator, padded: length - self.0.len() == 10 })
        } else {
            (self.digits(2..=2)?, self.digits(2..=2)?, DateStyle::Compact)
        };
        Some((Date::new(year, month, day)?, style))
    }

    fn time(&mut self, seconds_optional: bool) -> Option<Time> {
        let (hour, minute) = (self.pair_before(':')?, self.digits(2..=2)?);
        if !self.eat(':') {
            return Time::new(hour, minute, 0, 0).filter(|_| seconds_optional);
        }
        let (second, mut nanos) = (self.digits(2..=2)?, 0);
        if self.eat('.') {
            let length = self.0.len();
            nanos = self.digits(1..=9)?;
            nanos *= 10_u32.pow(9 - (length - self.0.len()) as u32);
        }
        Time::new(hour, minute, second, nanos)
    }
}
