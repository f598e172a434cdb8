use jiff::{SignedDuration, Span, ZonedDateTime, civil};

use crate::types::{CqlDuration, Date, Encode, Time, Timestamp, Value, ValueError};

const EPOCH: civil::Date = civil::date(1970, 1, 1);
const SECOND: i64 = 1_000_000_000;

convert! {
    jiff::Timestamp as Timestamp:
        |instant| Timestamp::from_nanoseconds(instant.as_nanosecond()),
        |Timestamp(milliseconds)| jiff::Timestamp::from_millisecond(milliseconds).ok();
    civil::Date as Date:
        |date| Ok(Date((date.duration_since(EPOCH).as_hours() / 24) as i32)),
        |Date(days)| EPOCH.checked_add(Span::new().try_days(days).ok()?).ok();
    civil::Time as Time:
        |time| Ok(Time(time.duration_since(civil::Time::MIN).as_nanos() as i64)),
        |Time(time)| civil::Time::MIN.checked_add(SignedDuration::from_nanos(time)).ok();
    SignedDuration as CqlDuration:
        |duration| CqlDuration::from_nanoseconds(duration.as_nanos()),
        |duration| duration.to_nanoseconds().ok().map(SignedDuration::from_nanos);
    Span as CqlDuration: from_span, |duration| to_span(duration).ok();
}

impl Encode for ZonedDateTime {
    fn to_value(&self) -> Result<Value, ValueError> {
        self.timestamp().to_value()
    }
}

fn from_span(span: &Span) -> Result<CqlDuration, ValueError> {
    let clock = [
        (span.get_hours().into(), 3600 * SECOND),
        (span.get_minutes(), 60 * SECOND),
        (span.get_seconds(), SECOND),
        (span.get_milliseconds(), 1_000_000),
        (span.get_microseconds(), 1000),
        (span.get_nanoseconds(), 1),
    ];
    let nanoseconds = clock.into_iter().map(|(count, unit)| i128::from(count) * i128::from(unit)).sum();
    Ok(CqlDuration {
        months: i32::from(span.get_years()) * 12 + span.get_months(),
        days: span.get_weeks() * 7 + span.get_days(),
        ..CqlDuration::from_nanoseconds(nanoseconds)?
    })
}

fn to_span(CqlDuration { months, days, nanoseconds }: CqlDuration) -> Result<Span, jiff::Error> {
    let (seconds, fraction) = (nanoseconds / SECOND, nanoseconds % SECOND);
    let span = Span::new().try_years(months / 12)?.try_months(months % 12)?.try_days(days)?;
    let span = span.try_hours(seconds / 3600)?.try_minutes(seconds / 60 % 60)?.try_seconds(seconds % 60)?;
    let span = span.try_milliseconds(fraction / 1_000_000)?.try_microseconds(fraction / 1000 % 1000)?;
    span.try_nanoseconds(fraction % 1000)
}
