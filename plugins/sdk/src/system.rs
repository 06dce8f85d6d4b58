//! Time and chance. `std::time::SystemTime` and `Instant` do not work in a plugin.

use std::time::Duration;

use crate::glue::host;
use crate::{Result, Timestamp, fault};

/// The time in UTC.
pub fn now() -> Timestamp {
    let nanos = host::now();
    Timestamp::from_seconds(nanos.div_euclid(1_000_000_000), nanos.rem_euclid(1_000_000_000) as u32)
        .expect("64 bits of nanoseconds end before the year 9999")
}

/// The time on the machine's wall clock.
pub fn local_now() -> Result<Timestamp> {
    let now = now();
    let seconds = now.seconds() + i64::from(utc_offset(None, now.seconds())?);
    Timestamp::from_seconds(seconds, now.nanos()).ok_or_else(|| fault!("the clock is out of range"))
}

/// Seconds east of UTC at that moment, in the named IANA zone or else the machine's own.
pub fn utc_offset(zone: Option<&str>, unix_seconds: i64) -> Result<i32> {
    host::utc_offset(zone, unix_seconds).ok_or_else(|| {
        fault!("unknown time zone `{}`; use a name such as Europe/Oslo", zone.unwrap_or("local"))
    })
}

/// The time since some fixed moment, on a clock that never goes back.
pub fn monotonic() -> Duration {
    Duration::from_nanos(host::monotonic())
}

/// Counts against `sandbox.wait`.
pub fn sleep(duration: Duration) {
    host::sleep(duration.as_millis().try_into().unwrap_or(u64::MAX));
}

/// From the operating system's secure source; use it to seed a generator of your own.
pub fn random() -> u64 {
    host::random()
}
