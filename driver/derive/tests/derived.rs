//! What derived code reads and writes, and the errors that it gives.

extern crate ringwire_protocol as ringwire;

use std::borrow::Cow;
use std::fmt::Debug;
use std::marker::PhantomData;

use ringwire::types::CqlType::{self, BigInt, Int, Text, TinyInt};
use ringwire::types::{Columns, Decode, Encode, FromRow, RowIter, Value, ValueError, Values};
use ringwire_derive::{Decode, Encode, FromRow, Values};

#[derive(Debug, PartialEq, FromRow, Values, Encode, Decode)]
struct User<'a> {
    id: i32,
    #[cql(rename = "full_name")]
    name: &'a str,
    r#type: Option<Cow<'a, str>>,
}

const ADA: User<'_> = User { id: 1, name: "Ada", r#type: None };

fn user_columns() -> Columns {
    Columns::new([("id", Int), ("full_name", Text), ("type", Text)])
}

/// Binds at once and by way of a copy, which must agree.
fn bind(values: impl Values, columns: &Columns) -> Result<Vec<u8>, ValueError> {
    let (mut direct, mut copied) = (Vec::new(), Vec::new());
    let outcome = values.encode(columns, &mut direct).map(|()| direct);
    assert_eq!(values.capture()?.encode(columns, &mut copied).map(|()| copied), outcome);
    outcome
}

/// Reads a page that holds the row twice, which shows that the first leaves the reader at the second.
fn read<T: FromRow<'static> + PartialEq + Debug>(columns: Columns, row: impl Values) -> Result<T, ValueError> {
    let page = bind(row, &columns).unwrap().repeat(2).leak();
    let mut rows = RowIter::<T>::new(Box::leak(Box::new(columns)), page, 2)?;
    let first = rows.next().unwrap();
    assert_eq!(rows.next().unwrap(), first);
    assert!(rows.rest().is_empty());
    first
}

fn convert<T: Decode<'static> + PartialEq + Debug>(value: impl Encode, cql_type: CqlType) -> Result<T, String> {
    let columns = Columns::new([("c", cql_type)]);
    let row = bind((&value,), &columns).and_then(|_| read::<(T,)>(columns, (value,)));
    row.map(|(value,)| value).map_err(|error| error.to_string())
}

#[test]
fn columns_are_found_by_name_in_any_order_among_others() {
    assert_eq!(read(user_columns(), (1, "Ada", Value::Null)), Ok(ADA));
    let shuffled = Columns::new([("x", Int), ("type", Text), ("full_name", Text), ("y", Int), ("id", Int), ("z", Int)]);
    assert_eq!(read(shuffled, (7, "admin", "Ada", 8, 1, 9)), Ok(User { r#type: Some("admin".into()), ..ADA }));
}

#[test]
fn a_mismatch_names_the_field_and_column_before_any_row() {
    let check = |columns| User::check(&columns).unwrap_err().to_string();
    assert_eq!(
        check(Columns::new([("id", Int), ("name", Text)])),
        "field `User::name` has no column `full_name` among (id int, name text)"
    );
    assert_eq!(
        check(Columns::new([("id", Int), ("full_name", Int), ("type", Text)])),
        "in field `User::name`: cannot read column `full_name` of type int as &str: int maps to i32"
    );
}

#[test]
fn a_bad_row_does_not_disturb_the_next() {
    let error = read::<User<'_>>(user_columns(), (Value::Null, "Ada", "admin")).unwrap_err();
    assert_eq!(error.column(), Some("id"));
}

#[derive(Debug, PartialEq, FromRow, Values, Encode, Decode)]
#[cql(rename_all = "camelCase", crate = "::ringwire_protocol")]
struct Settings {
    #[cql(default)]
    retry_count: i32,
    #[cql(default = "Settings::usual_theme")]
    theme: String,
    #[cql(skip)]
    is_dirty: bool,
}

impl Settings {
    fn usual_theme() -> String {
        "dark".to_owned()
    }
}

#[test]
fn defaults_stand_in_for_null_and_missing_values() {
    let settings = |retry_count, theme: &str| Settings { retry_count, theme: theme.to_owned(), is_dirty: false };
    let both = || Columns::new([("retryCount", Int), ("theme", Text)]);
    assert_eq!(read(both(), (3, "light")), Ok(settings(3, "light")));
    assert_eq!(read(both(), (Value::Null, Value::Null)), Ok(settings(0, "dark")));
    assert_eq!(read(Columns::new([("theme", Text)]), ("light",)), Ok(settings(0, "light")));
    assert_eq!(bind(settings(3, "light"), &both()), bind((3, "light"), &both()));

    let udt = CqlType::udt("k", "settings", [("retryCount", Int)]);
    assert_eq!(convert(Value::Udt(vec![("retryCount".into(), 3.into())]), udt), Ok(settings(3, "dark")));
}

#[test]
fn values_bind_by_name_and_none_is_dropped() {
    let markers = Columns::new([("type", Text), ("id", BigInt), ("full_name", Text), ("id", Int)]);
    assert_eq!(bind(ADA, &markers), bind((Value::Null, 1, "Ada", 1), &markers));

    let error = |markers| bind(ADA, &markers).unwrap_err().to_string();
    assert_eq!(error(Columns::new([("id", Int)])), "the value named `full_name` has no marker among (id int)");
    assert_eq!(error(Columns::new([("age", Int)])), "no value is named for marker `age` of type int");
    assert_eq!(
        error(Columns::new([("id", Text)])),
        "cannot bind i32 to marker `id` of type text: text maps to String or &str"
    );
}

#[derive(Debug, PartialEq, FromRow, Values, Encode, Decode)]
struct Versioned<T, V = i64> {
    #[cql(flatten)]
    item: T,
    version: V,
    #[cql(flatten)]
    settings: Settings,
    #[cql(skip)]
    marker: PhantomData<T>,
}

#[test]
fn flattened_fields_count_as_the_structs_own() {
    let settings = Settings { retry_count: 3, theme: "light".to_owned(), is_dirty: false };
    let whole = Versioned { item: ADA, version: 9i64, settings, marker: PhantomData };
    let fields =
        [("theme", Text), ("id", Int), ("version", BigInt), ("type", Text), ("retryCount", Int), ("full_name", Text)];
    let (columns, udt) = (Columns::new(fields.clone()), CqlType::udt("k", "t", fields));
    let row = ("light", 1, 9, Value::Null, 3, "Ada");
    assert_eq!(bind(&whole, &columns), bind(&row, &columns));
    assert_eq!(read(columns, row).as_ref(), Ok(&whole));
    assert_eq!(convert(&whole, udt).as_ref(), Ok(&whole));
}

#[test]
fn a_name_that_flattening_repeats_is_refused() {
    #[derive(Values)]
    struct Twice {
        id: i32,
        #[cql(flatten)]
        user: User<'static>,
    }
    let error = bind(Twice { id: 2, user: ADA }, &user_columns()).unwrap_err();
    assert_eq!(error.to_string(), "two values are named `id`");
}

#[test]
fn a_udt_is_matched_by_name() {
    let udt = || CqlType::udt("k", "person", [("full_name", Text), ("added", Int), ("type", Text), ("id", Int)]);
    let stored = convert::<Value>(ADA, udt()).unwrap();
    assert_eq!(stored.to_string(), "{full_name: 'Ada', added: null, type: null, id: 1}");
    assert_eq!(convert(stored, udt()), Ok(ADA));

    let short = CqlType::udt("k", "person", [("id", Int), ("type", Text)]);
    assert_eq!(
        User::check_type(&short).unwrap_err().to_string(),
        "in field `User::name`: k.person has no field `full_name`"
    );
    assert!(convert::<Value>(ADA, short).unwrap_err().ends_with("k.person has no field `full_name`"));
    assert_eq!(
        User::check_type(&CqlType::udt("k", "person", [("id", BigInt)])).unwrap_err().to_string(),
        "in field `User::id`: cannot read it as i32: bigint maps to i64"
    );
}

#[test]
fn a_newtype_is_its_content_and_a_tuple_struct_a_tuple() {
    #[derive(Debug, PartialEq, FromRow, Values, Encode, Decode)]
    struct Id<T>(T);
    #[derive(Debug, PartialEq, FromRow, Values, Encode, Decode)]
    struct Pair<'a, 'b>(&'a str, &'b str);

    assert_eq!(convert(Id(5), Int), Ok(5));
    assert_eq!(convert(5, Int), Ok(Id(5)));
    assert_eq!(read(Columns::new([("count", Int)]), Id(5)), Ok(Id(5)));
    assert_eq!(convert(Pair("a", "b"), CqlType::Tuple(vec![Text, Text])), Ok(("a", "b")));
    assert_eq!(convert(("a", "b"), CqlType::Tuple(vec![Text, Text])), Ok(Pair("a", "b")));
    assert_eq!(read(Columns::new([("x", Text), ("y", Text)]), Pair("a", "b")), Ok(Pair("a", "b")));
}

#[test]
fn an_enum_is_text() {
    #[derive(Debug, PartialEq, Encode, Decode)]
    #[cql(rename_all = "snake_case")]
    enum Status {
        InTransit,
        #[cql(rename = "it's here")]
        Delivered,
    }
    assert_eq!(convert(Status::InTransit, Text), Ok("in_transit"));
    assert_eq!(convert("it's here", Text), Ok(Status::Delivered));
    assert!(
        convert::<Status>("lost", Text).unwrap_err().ends_with("the value is not one of `in_transit`, `it's here`")
    );
    assert!(Status::check_type(&Int).is_err());
}

#[test]
fn an_enum_is_a_number_of_the_columns_width() {
    #[derive(Debug, PartialEq, Encode, Decode)]
    #[cql(number)]
    enum Level {
        Low = -1,
        High = 300,
    }
    assert_eq!(convert(Level::Low, TinyInt), Ok(-1i8));
    assert_eq!(convert(300, BigInt), Ok(Level::High));
    assert!(convert::<i8>(Level::High, TinyInt).unwrap_err().ends_with("out of range for tinyint"));
    assert!(convert::<Level>(0, Int).unwrap_err().ends_with("the value is not one of `Low`, `High`"));
}

/// These texts are stored in users' tables, so they must never change.
#[test]
fn each_case_keeps_its_spelling() {
    macro_rules! spellings {
        ($($case:literal => $texts:expr),*) => {$({
            #[derive(Encode)]
            #[cql(rename_all = $case)]
            enum Kind {
                HTTPServer,
                V2Beta,
            }
            assert_eq!([Kind::HTTPServer, Kind::V2Beta].map(|kind| convert::<&str>(kind, Text).unwrap()), $texts);
        })*};
    }
    spellings! {
        "lowercase" => ["httpserver", "v2beta"],
        "UPPERCASE" => ["HTTPSERVER", "V2BETA"],
        "snake_case" => ["http_server", "v2_beta"],
        "SCREAMING_SNAKE_CASE" => ["HTTP_SERVER", "V2_BETA"],
        "kebab-case" => ["http-server", "v2-beta"],
        "camelCase" => ["httpServer", "v2Beta"],
        "PascalCase" => ["HttpServer", "V2Beta"]
    }
}

#[test]
fn the_derives_work_inside_a_users_macro() {
    macro_rules! entity {
        ($($item:tt)*) => {
            #[derive(Debug, PartialEq, FromRow, Values, Encode, Decode)]
            $($item)*
        };
    }
    entity! {
        struct Counted {
            id: i32,
            #[cql(default)]
            count: i64,
        }
    }
    let fields = [("count", BigInt), ("id", Int)];
    let counted = Counted { id: 1, count: 2 };
    assert_eq!(read(Columns::new(fields.clone()), &counted).as_ref(), Ok(&counted));
    assert_eq!(convert(&counted, CqlType::udt("k", "t", fields)).as_ref(), Ok(&counted));
}

/// This passes by compiling.
mod with_the_prelude_shadowed {
    #![allow(dead_code)]
    struct Result;
    struct Option;
    struct Vec;
    struct Ok;
    struct Some;

    #[derive(ringwire_derive::FromRow, ringwire_derive::Values, ringwire_derive::Encode, ringwire_derive::Decode)]
    struct Row {
        #[cql(default)]
        id: i32,
    }
}
