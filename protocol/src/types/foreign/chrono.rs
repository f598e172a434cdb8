use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, TimeDelta, TimeZone, Timelike, Utc};

use crate::types::decode::decode_via;
use crate::types::{CqlDuration, CqlType, Date, Decode, Encode, Time, Timestamp, Value, ValueError};

const SECOND: i64 = 1_000_000_000;
/// The number of 1970-01-01, where 0001-01-01 is day 1.
const EPOCH: i32 = 719_163;

impl<Zone: TimeZone> Encode for DateTime<Zone> {
    fn to_value(&self) -> Result<Value, ValueError> {
        // A leap second counts its milliseconds from 1000. It stays in its own minute, so that order is kept.
        Ok(Timestamp(self.timestamp() * 1000 + i64::from(self.timestamp_subsec_millis().min(999))).into())
    }
}

decode_via! {
    impl<'a> DateTime<Utc> = Timestamp => |Timestamp(milliseconds)| {
        DateTime::from_timestamp_millis(milliseconds).ok_or_else(|| ValueError::out_of_range("DateTime"))
    };
}

convert! {
    NaiveDate as Date:
        |date| Ok(Date(date.num_days_from_ce() - EPOCH)),
        |Date(days)| NaiveDate::from_num_days_from_ce_opt(days.checked_add(EPOCH)?);
    NaiveTime as Time:
        |time| match i64::from(time.nanosecond()) {
            fraction @ ..SECOND => Ok(Time(i64::from(time.num_seconds_from_midnight()) * SECOND + fraction)),
            _ => Err(ValueError::new("a time cannot hold a leap second")),
        },
        |Time(time)| {
            let (seconds, fraction) = (time / SECOND, time % SECOND);
            NaiveTime::from_num_seconds_from_midnight_opt(seconds.try_into().ok()?, fraction.try_into().ok()?)
        };
    TimeDelta as CqlDuration:
        |delta| CqlDuration::from_nanoseconds(delta.num_nanoseconds().map_or(i128::MAX, i128::from)),
        |duration| duration.to_nanoseconds().ok().map(TimeDelta::nanoseconds);
}
