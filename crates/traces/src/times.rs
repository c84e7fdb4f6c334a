//! Times as logs and spreadsheets spell them. A time without a zone is UTC.

use std::time::{SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::Offset;
use serde_json::Value;
pub(crate) use toolcue_cooccur::internal::system_time;

/// Microseconds since 1970.
pub(crate) type Micros = i64;

/// What a spelling means if the day comes before the month, and if it comes after.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Readings {
    pub(crate) day_first: Option<Micros>,
    pub(crate) month_first: Option<Micros>,
}

impl Readings {
    pub(crate) fn certain(time: Option<Micros>) -> Self {
        Self {
            day_first: time,
            month_first: time,
        }
    }

    fn only(self) -> Option<Micros> {
        match (self.day_first, self.month_first) {
            (Some(one), Some(other)) if one != other => None,
            (one, other) => one.or(other),
        }
    }
}

/// RFC 3339 with six decimals. Times that it cannot spell become the nearest that it can.
pub fn format(time: SystemTime) -> String {
    let limit = if time < UNIX_EPOCH {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    };
    format!("{:.6}", Timestamp::try_from(time).unwrap_or(limit))
}

/// A time with only one meaning.
pub fn parse(text: &str) -> Option<SystemTime> {
    readings(text).only().map(system_time)
}

pub(crate) fn from_json(value: &Value) -> Option<SystemTime> {
    match value {
        Value::String(text) => parse(text),
        Value::Number(number) => parse(&number.to_string()),
        _ => None,
    }
}

pub(crate) fn readings(text: &str) -> Readings {
    let text = text.trim();
    if let Ok(time) = text.parse::<Timestamp>() {
        return Readings::certain(Some(time.as_microsecond()));
    }
    if let Ok(time) = text.parse::<DateTime>() {
        return Readings::certain(in_zone(time, 0));
    }
    if let Some(time) = counted(text) {
        return Readings::certain(Some(time));
    }
    if let Some(readings) = spelt(text) {
        return readings;
    }
    // Mail and HTTP dates, which can name an American zone.
    Readings::certain(
        rfc2822::DateTimeParser::new()
            .parse_timestamp(text)
            .ok()
            .map(Timestamp::as_microsecond),
    )
}

fn in_zone(time: DateTime, offset_seconds: i32) -> Option<Micros> {
    Some(
        Offset::from_seconds(offset_seconds)
            .ok()?
            .to_timestamp(time)
            .ok()?
            .as_microsecond(),
    )
}

/// Unix time in the unit that its size suggests, or a spreadsheet's count of days.
fn counted(text: &str) -> Option<Micros> {
    const SPREADSHEET_DAYS: std::ops::Range<i64> = 30_000..80_000;
    const DAYS_BEFORE_1970: f64 = 25_569.0;
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    if !whole
        .bytes()
        .chain(fraction.bytes())
        .all(|byte| byte.is_ascii_digit())
    {
        return None;
    }
    let (whole, fraction): (i64, f64) = (whole.parse().ok()?, format!("0.{fraction}").parse().ok()?);
    let scaled = |unit: i64| whole * unit + (fraction * unit as f64).round() as i64;
    let time = match whole {
        _ if SPREADSHEET_DAYS.contains(&whole) => {
            ((whole as f64 + fraction - DAYS_BEFORE_1970) * 86_400.0).round() as i64 * 1_000_000
        }
        ..100_000_000_000 => scaled(1_000_000),
        100_000_000_000..100_000_000_000_000 => scaled(1_000),
        100_000_000_000_000..100_000_000_000_000_000 => whole,
        _ => whole / 1_000,
    };
    Timestamp::from_microsecond(time).is_ok().then_some(time)
}

/// Dates such as `2/3/2026 9:05 PM`, `02.03.26`, `2-Mar-2026` and `Mon, March 2nd, 2026 09:05:00 +0100`.
fn spelt(text: &str) -> Option<Readings> {
    let text = text.to_lowercase();
    let (date, (time, offset)) = match text.find(':') {
        Some(colon) => {
            let date = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
            (date, clock(&text[date.len()..])?)
        }
        None => (&*text, (Time::midnight(), 0)),
    };
    let runs = |belongs: fn(&char) -> bool| date.split(move |c| !belongs(&c)).filter(|run| !run.is_empty());
    let numbers: Vec<&str> = runs(char::is_ascii_digit).collect();
    let month_name = runs(char::is_ascii_alphabetic).find_map(month_number);
    let at = |year: &str, month: Option<i8>, day: &str| {
        let year = match year.len() {
            2 => strtime::parse("%y", year).ok()?.year()?,
            4 => year.parse().ok()?,
            _ => return None,
        };
        in_zone(
            Date::new(year, month?, day.parse().ok()?).ok()?.to_datetime(time),
            offset,
        )
    };
    Some(match (&numbers[..], month_name) {
        (&[year, day], Some(_)) if year.len() == 4 => Readings::certain(at(year, month_name, day)),
        (&[day, year], Some(_)) => Readings::certain(at(year, month_name, day)),
        (&[year, month, day], None) if year.len() == 4 => {
            Readings::certain(at(year, month.parse().ok(), day))
        }
        // A date that is written with dots always has the day first.
        (&[day, month, year], None) if date.contains('.') => {
            Readings::certain(at(year, month.parse().ok(), day))
        }
        (&[first, second, year], None) => Readings {
            day_first: at(year, second.parse().ok(), first),
            month_first: at(year, first.parse().ok(), second),
        },
        _ => return None,
    })
}

fn month_number(word: &str) -> Option<i8> {
    let word = if word == "sept" { "sep" } else { word };
    strtime::parse("%B", word)
        .or_else(|_| strtime::parse("%b", word))
        .ok()?
        .month()
}

/// The time of day, and the zone's offset in seconds.
fn clock(text: &str) -> Option<(Time, i32)> {
    let end = text
        .find(|c: char| !c.is_ascii_digit() && !":.,".contains(c))
        .unwrap_or(text.len());
    let (digits, rest) = (&text[..end], text[end..].replace('.', ""));
    let (hour, minutes) = digits.split_once(':')?;
    let (hour, rest): (u8, _) = (hour.parse().ok()?, rest.trim());
    let (hour, zone) = match (rest.strip_prefix("am"), rest.strip_prefix("pm")) {
        (Some(zone), _) => (hour % 12, zone),
        (_, Some(zone)) => (hour % 12 + 12, zone),
        _ => (hour, rest),
    };
    let zone = zone
        .trim()
        .trim_start_matches("utc")
        .trim_start_matches("gmt")
        .trim_end_matches("utc")
        .trim();
    let offset = match zone {
        "" | "z" => 0,
        _ => Pieces::parse(&format!("1970-01-01T00:00{zone}"))
            .ok()?
            .to_numeric_offset()?
            .seconds(),
    };
    Some((format!("{hour:02}:{minutes}").parse().ok()?, offset))
}
