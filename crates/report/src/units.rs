//! Sizes and durations as people write them.

use std::time::Duration;

use serde::{Deserialize, Deserializer};

pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

/// `512MiB`, `2G`, `1.5 GB`, or a number of bytes. A bare letter is binary, as in Docker.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let wrong = || format!("{text:?} is not a size; write it like 512MiB or 2GiB");
    let trimmed = text.trim();
    let (number, unit) =
        trimmed.split_at(trimmed.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(trimmed.len()));
    let unit = unit.trim().to_ascii_lowercase();
    let factor = match unit.split_at_checked(1) {
        None | Some(("b", "")) if unit.len() <= 1 => 1.0,
        Some((prefix, rest @ ("" | "i" | "ib" | "b"))) => {
            let power = ["k", "m", "g", "t"].iter().zip(1..).find(|(known, _)| **known == prefix).ok_or_else(wrong)?.1;
            f64::powi(if rest == "b" { 1000.0 } else { 1024.0 }, power)
        }
        _ => return Err(wrong()),
    };
    let bytes = number.parse::<f64>().map_err(|_| wrong())? * factor;
    if (1.0..1e18).contains(&bytes) { Ok(bytes as u64) } else { Err(wrong()) }
}

/// `30s`, `1m 30s`, or a number of seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let seconds = text.trim().parse::<f64>().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds
        .or_else(|| humantime::parse_duration(text.trim()).ok())
        .filter(|time| !time.is_zero() && time.as_secs() < u64::from(u32::MAX))
        .ok_or_else(|| format!("{text:?} is not a duration; write it like 30s, 10m or 2h"))
}

pub fn show_size(bytes: u64) -> String {
    let (unit, name) =
        [(GIB, "GiB"), (MIB, "MiB"), (1024, "KiB")].into_iter().find(|(unit, _)| bytes >= *unit).unwrap_or((1, "B"));
    let figure = format!("{:.1}", bytes as f64 / unit as f64);
    format!("{} {name}", figure.trim_end_matches(".0"))
}

pub fn show_duration(time: Duration) -> String {
    match time.as_millis() {
        ms @ ..1000 => format!("{ms} ms"),
        1000..60_000 => format!("{} s", format!("{:.1}", time.as_secs_f64()).trim_end_matches(".0")),
        _ => humantime::format_duration(Duration::from_secs(time.as_secs())).to_string(),
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a number, or a string with a unit")]
enum Written {
    Number(f64),
    Text(String),
}

fn read<'de, D: Deserializer<'de>, T>(from: D, parse: fn(&str) -> Result<T, String>) -> Result<Option<T>, D::Error> {
    let text = match Written::deserialize(from)? {
        Written::Number(number) => number.to_string(),
        Written::Text(text) => text,
    };
    parse(&text).map(Some).map_err(serde::de::Error::custom)
}

pub fn size<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    read(from, parse_size)
}

pub fn duration<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    read(from, parse_duration)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_in_their_usual_spellings() {
        for (text, bytes) in
            [("512MiB", 512 * MIB), ("2g", 2 * GIB), ("1.5 GB", 1_500_000_000), ("64Mi", 64 * MIB), ("7", 7)]
        {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
        for text in ["", "0", "MiB", "-1G", "3 apples", "1é"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn durations_in_their_usual_spellings() {
        assert_eq!(parse_duration("1m 30s"), Ok(Duration::from_secs(90)));
        assert_eq!(parse_duration("0.5"), Ok(Duration::from_millis(500)));
        assert!(["0", "-3", "soon", "inf"].iter().all(|text| parse_duration(text).is_err()));
    }
}
