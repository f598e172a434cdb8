//! Null, unset and empty are three different things.

use std::collections::HashMap;

use ringwire::Value;
use ringwire::types::{MaybeUnset, Unset};

use crate::{keyspace_with, select};

#[tokio::test]
async fn null_deletes_unset_keeps_and_empty_is_a_value() {
    let session =
        keyspace_with(&["CREATE TABLE t (id int PRIMARY KEY, n int, s text, l list<int>, m map<int, int>)"]).await;
    let insert = "INSERT INTO t (id, n, s, l, m) VALUES (1, ?, ?, ?, ?)";
    let json = async || select::<String>(&session, "SELECT JSON n, s, l, m FROM t").await;
    let row = async || session.execute("SELECT n, s, l, m FROM t", ()).await.unwrap();

    session.execute(insert, (7, "x", [1], HashMap::from([(1, 2)]))).await.unwrap();
    session.execute(insert, (Unset, MaybeUnset::Set("y"), MaybeUnset::<Vec<i32>>::Unset, Value::Unset)).await.unwrap();
    assert_eq!(json().await, r#"{"n": 7, "s": "y", "l": [1], "m": {"1": 2}}"#);

    session.execute(insert, (None::<i32>, None::<&str>, Vec::<i32>::new(), Value::Null)).await.unwrap();
    assert_eq!(json().await, r#"{"n": null, "s": null, "l": null, "m": null}"#);
    let nothing: (Option<i32>, Option<String>, Vec<i32>, HashMap<i32, i32>) = row().await.one().unwrap();
    assert_eq!(nothing, Default::default());
    let error = row().await.one::<(i32, Value, Value, Value)>().unwrap_err().to_string();
    assert!(error.contains("column `n` of type int as i32: the value is null; read it as an Option"), "{error}");

    session.execute(insert, (Value::Empty, "", Unset, Unset)).await.unwrap();
    assert_eq!(select::<Option<Vec<u8>>>(&session, "SELECT intAsBlob(n) FROM t").await, Some(Vec::new()));
    assert_eq!(select::<Option<String>>(&session, "SELECT s FROM t").await, Some(String::new()));
    assert_eq!(select::<Option<i32>>(&session, "SELECT n FROM t").await, None);
    assert_eq!(select::<Value>(&session, "SELECT n FROM t").await, Value::Empty);
    let error = row().await.one::<(i32, Value, Value, Value)>().unwrap_err().to_string();
    assert!(error.contains("the value is empty"), "{error}");
}
