//! Whether and when a request that met an I/O error is sent again.

use std::time::Duration;

use rtunnel_sdk::{Fault, OptionSpec, Result, report};
use serde::Deserialize;

#[derive(Clone, Copy, Deserialize)]
pub struct Retry {
    #[serde(rename = "retry")]
    attempts: u32,
    #[serde(rename = "retry_backoff_multiplier_ms")]
    unit_ms: u64,
    #[serde(rename = "retry_backoff_max_ms")]
    longest_ms: u64,
}

impl Retry {
    pub fn describe() -> [OptionSpec; 3] {
        let count = |name, default: i32, help| {
            OptionSpec::integer(name, 0..=i32::MAX.into(), help).default(default)
        };
        [
            count("retry", 1, "Attempts in all at a request that meets I/O errors."),
            count("retry_backoff_multiplier_ms", 100, "Waits are 1, 1, 2, 3, 5... times this."),
            count("retry_backoff_max_ms", 10_000, "The longest wait between attempts."),
        ]
    }

    /// The wait after so many failures in a row, the last with this fault. Gives the fault back
    /// if there is to be no further attempt.
    pub fn pause(self, failures: u32, mut fault: Fault) -> Result<Duration> {
        if !fault.transient {
            return Err(fault);
        }
        if failures >= self.attempts {
            fault.message += &match failures {
                1 => "; `retry` allows further attempts".into(),
                _ => format!("; gave up after {failures} attempts"),
            };
            return Err(fault);
        }
        // The hundredth Fibonacci number is past any limit.
        let (factor, _) = (1..failures.min(100))
            .fold((1_u64, 1_u64), |(now, next), _| (next, now.saturating_add(next)));
        let pause = self.unit_ms.saturating_mul(factor).min(self.longest_ms);
        report::info(&format!("{fault}; trying again in {pause} ms"));
        Ok(Duration::from_millis(pause))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RETRY: Retry = Retry { attempts: 1000, unit_ms: 100, longest_ms: 700 };

    #[test]
    fn waits_grow_up_to_their_limit() {
        let pause = |failures| RETRY.pause(failures, Fault::new("lost").transient()).unwrap();
        let waits = [1, 2, 3, 4, 5, 6, 999].map(|failures| pause(failures).as_millis());
        assert_eq!(waits, [100, 100, 200, 300, 500, 700, 700]);
    }

    #[test]
    fn the_last_attempt_and_other_faults_end_it() {
        let last = RETRY.pause(1000, Fault::new("lost").transient()).unwrap_err();
        assert_eq!(last, Fault::new("lost; gave up after 1000 attempts").transient());
        assert_eq!(RETRY.pause(1, Fault::new("404")), Err(Fault::new("404")));
    }
}
