use rtunnel_sdk::{Date, Time};

use super::{DatePattern, Part, Piece};
use crate::moment::{Moment, parse_offset};

impl DatePattern {
    /// The date and the time that the text holds in full. None if it does not fit the pattern,
    /// names a day or time that does not exist, or contradicts itself.
    pub fn parse(&self, text: &str) -> Option<Moment> {
        let mut reading = Reading { rest: text, parts: [None; PARTS], nanos: 0 };
        for section in &self.sections {
            let before = reading;
            let read = section.pieces.iter().enumerate().try_for_each(|(position, piece)| {
                let next = section.pieces.get(position + 1);
                let abuts = matches!(next, Some(Piece::Number(..) | Piece::Fraction(_)));
                reading.read(*piece, self.lenient_until.is_some() && !abuts)
            });
            if read.is_none() {
                reading = section.optional.then_some(before)?;
            }
        }
        if let Some(last_year) = self.lenient_until {
            reading.fill_in(last_year);
        }
        reading.rest.is_empty().then(|| reading.resolve())?
    }
}

const PARTS: usize = Part::Second as usize + 1;

#[derive(Clone, Copy)]
struct Reading<'a> {
    rest: &'a str,
    parts: [Option<(Part, u32)>; PARTS],
    nanos: u32,
}

impl Reading<'_> {
    /// With `any_width`, a number may have fewer digits than the pattern has letters.
    fn read(&mut self, piece: Piece, any_width: bool) -> Option<()> {
        match piece {
            Piece::Literal(character) => self.rest = self.rest.strip_prefix(character)?,
            Piece::Number(part, width) => {
                let most = match part {
                    Part::Year => 4,
                    Part::DayOfYear => 3,
                    _ => 2,
                };
                let is_year = matches!(part, Part::Year | Part::YearOfCentury);
                let least = if any_width && !is_year { 1 } else { width };
                let number = self.digits(least, width.max(most))?;
                self.set(part, number);
            }
            Piece::Fraction(digits) => {
                let (least, most) = if any_width { (1, 9) } else { (digits, digits) };
                let before = self.rest.len();
                self.nanos = self.digits(least as usize, most as usize)?;
                self.nanos *= 10_u32.pow(9 - (before - self.rest.len()) as u32);
            }
            Piece::ShortFraction => return None,
            Piece::Name { part, whole } => {
                let mut names = part.names(whole).zip(1..);
                let (name, number) = names.find(|(name, _)| self.rest.starts_with(name))?;
                self.rest = &self.rest[name.len()..];
                self.set(part, number);
            }
            // As in Java, a local date and time is taken as written, whatever its offset.
            Piece::Offset { z_for_zero: true, .. } if self.rest.starts_with('Z') => {
                self.rest = &self.rest[1..]
            }
            Piece::Offset { colon, always_minutes, .. } => {
                let is_offset =
                    |len: &usize| self.rest.get(..*len).and_then(parse_offset).is_some();
                let whole = Some(5 + usize::from(colon)).filter(is_offset);
                let len = whole.or((!always_minutes).then_some(3).filter(is_offset))?;
                self.rest = &self.rest[len..];
            }
        }
        Some(())
    }

    fn digits(&mut self, least: usize, most: usize) -> Option<u32> {
        let count = self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.rest.split_at(count);
        self.rest = rest;
        digits.parse().ok().filter(|_| count >= least)
    }

    fn get(&self, part: Part) -> Option<u32> {
        self.parts[part as usize].map(|(_, number)| number)
    }

    fn set(&mut self, part: Part, number: u32) {
        self.parts[part as usize] = Some((part, number));
    }

    /// Completes the date and the time as `SimpleDateFormat` does.
    fn fill_in(&mut self, last_year: u32) {
        let in_window = |year: u32| last_year - (last_year - year) % 100;
        let year = self.get(Part::Year).or(self.get(Part::YearOfCentury).map(in_window));
        self.set(Part::Year, year.unwrap_or(1970));
        if self.get(Part::DayOfYear).is_none() {
            self.set(Part::Month, self.get(Part::Month).unwrap_or(1));
            self.set(Part::Day, self.get(Part::Day).unwrap_or(1));
        }
        // `hh` without `a` is a frequent slip for `HH`, and reads alike but for 12.
        if self.get(Part::HalfOfDay).is_none() {
            let on_clock = self.parts[Part::ClockHour as usize].take();
            let hour = on_clock.map(|(_, hour)| hour).filter(|&hour| hour != 12);
            self.set(Part::Hour, self.get(Part::Hour).or(hour).unwrap_or(0));
        }
    }

    fn resolve(&self) -> Option<Moment> {
        let year = self.get(Part::Year).or(self.get(Part::YearOfCentury).map(|year| 2000 + year));
        let date = match (year, self.get(Part::Month), self.get(Part::Day)) {
            (Some(year), Some(month), Some(day)) => Some(Date::new(year, month, day)?),
            (Some(year), ..) if self.get(Part::DayOfYear).is_some() => {
                let new_year = i64::from(Date::new(year, 1, 1)?.days());
                Some(Date::from_days(new_year + i64::from(self.get(Part::DayOfYear)?) - 1)?)
            }
            _ => None,
        };
        let on_clock =
            || Some(self.get(Part::ClockHour)? % 12 + 12 * (self.get(Part::HalfOfDay)? - 1));
        let time = match self.get(Part::Hour).or_else(on_clock) {
            Some(hour) => {
                let [minute, second] =
                    [Part::Minute, Part::Second].map(|p| self.get(p).unwrap_or(0));
                Some(Time::new(hour, minute, second, self.nanos)?)
            }
            None => None,
        };
        let moment = Moment { date, time, offset: None };
        let agrees = |(part, read): &(Part, u32)| part.of(moment).is_none_or(|real| real == *read);
        self.parts.iter().flatten().all(agrees).then_some(moment)
    }
}
