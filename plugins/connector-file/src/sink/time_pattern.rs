//! The numeric part of Java's date and time patterns.

use rtunnel_sdk::{Date, Result, Time, fault};

const LETTERS: &str = "yMdHmsS";
const NANO_DIGITS: u32 = 9;

enum Part {
    Literal(char),
    /// A position in [`LETTERS`].
    Number {
        unit: usize,
        digits: u32,
    },
}

pub struct TimePattern {
    parts: Vec<Part>,
    /// The smallest step that it shows, in nanoseconds.
    step: u32,
}

impl TimePattern {
    pub fn new(pattern: &str) -> Result<Self> {
        let (mut parts, mut is_quoted, mut step) = (Vec::new(), false, 10_u32.pow(NANO_DIGITS));
        let mut characters = pattern.chars().peekable();
        while let Some(character) = characters.next() {
            if character == '\'' {
                is_quoted = !is_quoted;
            } else if is_quoted || !character.is_ascii_alphabetic() {
                parts.push(Part::Literal(character));
            } else {
                let more = std::iter::from_fn(|| characters.next_if_eq(&character));
                let digits = 1 + more.count() as u32;
                let unit = match (character, digits) {
                    (_, 1 | 2) | ('y', 4) | ('S', ..=NANO_DIGITS) => LETTERS.find(character),
                    _ => None,
                };
                let unit = unit.ok_or_else(|| {
                    fault!("cannot write `{character}` in `{pattern}`; use yyyy, MM, dd, HH, mm, ss and SSS")
                })?;
                if character == 'S' {
                    step = 10_u32.pow(NANO_DIGITS - digits);
                }
                parts.push(Part::Number { unit, digits });
            }
        }
        Ok(Self { parts, step })
    }

    /// Returns whether a fraction of a second was cut.
    pub fn write(&self, date: Option<Date>, time: Time, out: &mut Vec<u8>) -> bool {
        let (year, month, day) = date.map_or((0, 0, 0), Date::parts);
        let (hour, minute, second, nanos) = time.parts();
        let values = [year, month, day, hour, minute, second, nanos / self.step];
        for part in &self.parts {
            match *part {
                Part::Literal(character) => out.extend(character.encode_utf8(&mut [0; 4]).bytes()),
                Part::Number { unit, digits } => {
                    let value = if (unit, digits) == (0, 2) { year % 100 } else { values[unit] };
                    let digits = digits.max(value.checked_ilog10().unwrap_or(0) + 1);
                    let digit = |place| b'0' + (value / 10_u32.pow(place) % 10) as u8;
                    out.extend((0..digits).rev().map(digit));
                }
            }
        }
        nanos % self.step != 0
    }
}
