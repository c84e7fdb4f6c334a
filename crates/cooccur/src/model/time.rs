//! Times as the log holds them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Microseconds since 1970.
pub(crate) type Micros = i64;

pub(crate) fn span(duration: Duration) -> Micros {
    duration.as_micros().try_into().unwrap_or(Micros::MAX)
}

pub(crate) fn micros(time: SystemTime) -> Micros {
    time.duration_since(UNIX_EPOCH)
        .map_or_else(|early| -span(early.duration()), span)
}

/// From microseconds since 1970. A time that the system cannot hold becomes 1970.
pub fn system_time(at: Micros) -> SystemTime {
    let distance = Duration::from_micros(at.unsigned_abs());
    let time = if at < 0 {
        UNIX_EPOCH.checked_sub(distance)
    } else {
        UNIX_EPOCH.checked_add(distance)
    };
    time.unwrap_or(UNIX_EPOCH)
}
