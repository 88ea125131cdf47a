//! Time formats for records.

use std::time::{Duration, SystemTime};

/// RFC 3339, in UTC.
pub fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

/// The first day of a month that began within 31 days after `time`, as in `2024-03-01`. `None` if that day is still to come.
pub fn month_after(time: SystemTime) -> Option<String> {
    let later = time.checked_add(Duration::from_secs(31 * 24 * 3600)).filter(|later| *later < SystemTime::now())?;
    Some(format!("{:.7}-01", humantime::format_rfc3339_seconds(later).to_string()))
}

pub fn milliseconds(time: Duration) -> u64 {
    time.as_millis().try_into().unwrap_or(u64::MAX)
}
