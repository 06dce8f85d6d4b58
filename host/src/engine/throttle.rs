//! `read_limit`: spreads a reader's rows evenly over time.

use std::time::{Duration, Instant};

use rtunnel_contract::Batch;

use crate::job::Settings;

/// Rows go out in pieces worth this much time, so that no second's share comes as one burst.
const STEP: Duration = Duration::from_millis(50);

pub struct Throttle {
    rows_per_second: Option<u64>,
    bytes_per_second: Option<u64>,
    next_due: Instant,
}

impl Throttle {
    pub fn new(settings: &Settings) -> Self {
        Self {
            rows_per_second: settings.rows_per_second,
            bytes_per_second: settings.bytes_per_second,
            next_due: Instant::now(),
        }
    }

    fn cost(&self, batch: &Batch) -> Duration {
        let seconds =
            |amount: usize, rate: Option<u64>| rate.map_or(0.0, |rate| amount as f64 / rate as f64);
        Duration::from_secs_f64(
            seconds(batch.len(), self.rows_per_second)
                .max(seconds(batch.byte_size(), self.bytes_per_second)),
        )
    }

    /// How many rows of this batch make a piece.
    pub fn piece_rows(&self, batch: &Batch) -> usize {
        (batch.len() as f64 * STEP.div_duration_f64(self.cost(batch))) as usize
    }

    /// When the piece may go. A pause earns no more credit than one step.
    pub fn admit(&mut self, piece: &Batch) -> Instant {
        let due = self.next_due.max(Instant::now().checked_sub(STEP).unwrap_or(self.next_due));
        self.next_due = due + self.cost(piece);
        due
    }
}

#[cfg(test)]
mod tests {
    use rtunnel_contract::{DataType, Field, RowKind, Value};

    use super::*;

    #[test]
    fn the_tighter_limit_sets_the_pace() {
        let mut batch = Batch::new(0, &[Field::new("n", DataType::BigInt)].into());
        (0..100).for_each(|n| batch.push_row(RowKind::Insert, &[], &[Value::Integer(n)]).unwrap());
        let start = Instant::now() + Duration::from_secs(3600);
        let mut throttle =
            Throttle { rows_per_second: Some(100), bytes_per_second: Some(400), next_due: start };
        assert_eq!(throttle.piece_rows(&batch), 2);
        assert_eq!(
            [throttle.admit(&batch), throttle.admit(&batch)],
            [start, start + Duration::from_secs(2)]
        );
        assert_eq!(
            Throttle { rows_per_second: None, bytes_per_second: None, ..throttle }
                .piece_rows(&batch),
            usize::MAX
        );
    }
}
