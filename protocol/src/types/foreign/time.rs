use time::{Duration, OffsetDateTime, UtcDateTime};

use crate::types::{CqlDuration, Date, Time, Timestamp};

/// The Julian day of 1970-01-01.
const EPOCH: i32 = 2_440_588;

convert! {
    OffsetDateTime as Timestamp:
        |instant| Timestamp::from_nanoseconds(instant.unix_timestamp_nanos()),
        |instant| OffsetDateTime::from_unix_timestamp_nanos(i128::from(instant.0) * 1_000_000).ok();
    UtcDateTime as Timestamp:
        |instant| Timestamp::from_nanoseconds(instant.unix_timestamp_nanos()),
        |instant| UtcDateTime::from_unix_timestamp_nanos(i128::from(instant.0) * 1_000_000).ok();
    time::Date as Date:
        |date| Ok(Date(date.to_julian_day() - EPOCH)),
        |Date(days)| time::Date::from_julian_day(days.checked_add(EPOCH)?).ok();
    time::Time as Time:
        |time| Ok(Time((*time - time::Time::MIDNIGHT).whole_nanoseconds() as i64)),
        |time| time.is_within_a_day().then(|| time::Time::MIDNIGHT + Duration::nanoseconds(time.0));
    Duration as CqlDuration:
        |duration| CqlDuration::from_nanoseconds(duration.whole_nanoseconds()),
        |duration| duration.to_nanoseconds().ok().map(Duration::nanoseconds);
}
