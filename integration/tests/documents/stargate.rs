//! Sharing tables with Stargate, without the faults of its Documents API.

use ringwire::documents::{Collection, Filter, Layout, field};
use ringwire::{Batch, ErrorKind};
use serde_json::{Value, json};

use crate::support::{KEYSPACE, Store, assert_fails, ids, in_keyspace, json, plan, text, until};

async fn shredded() -> (Store, Collection) {
    let store = Store::new().await;
    let collection = store.shared(Layout::Shredded).await;
    (store, collection)
}

#[tokio::test]
async fn quick_puts_never_merge_and_survive_a_delete() {
    let (_, collection) = shredded().await;
    for round in 0..50 {
        let (first, last) = (json!({"first": round}), json!({"last": round}));
        let writes = [collection.put("quick", &first), collection.put("quick", &last)];
        futures::future::try_join_all(writes.map(IntoFuture::into_future)).await.unwrap();
        assert_eq!(collection.get("quick").await.unwrap(), Some(last));
        let writes = [collection.delete("quick"), collection.put("quick", &first)];
        futures::future::try_join_all(writes.map(IntoFuture::into_future)).await.unwrap();
        assert_eq!(collection.get("quick").await.unwrap(), Some(first));
    }
}

#[tokio::test]
async fn unused_value_columns_get_no_tombstones() {
    let (store, collection) = shredded().await;
    let id =
        collection.insert(&json!({"text": "a", "number": 1, "bool": true, "null": null, "empty": []})).await.unwrap();
    assert_eq!(store.tombstones(&collection, &id).await, 0);
    // The count is a fair witness: it sees a null that is bound.
    let path: String = (1..64).map(|column| format!(" AND p{column} = ''")).collect();
    store.run(&format!("UPDATE $.shared_shredded SET dbl_value = null WHERE key = '{id}' AND p0 = 'text'{path}")).await;
    assert_eq!(store.tombstones(&collection, &id).await, 1);
}

#[tokio::test]
async fn between_object_and_array_the_later_write_wins() {
    let (store, collection) = shredded().await;
    collection.put("kind", &json!({"a": {"x": 1, "A": 1}})).await.unwrap();
    collection.set("kind", "a[0]", &2).await.unwrap();
    assert_eq!(text(&collection, "kind").await, r#"{"a":[2]}"#);
    collection.set("kind", "a.A", &3).await.unwrap();
    assert_eq!(text(&collection, "kind").await, r#"{"a":{"A":3}}"#);
    assert_eq!(store.count(&collection, "kind").await, 1);
}

#[tokio::test]
async fn an_overwritten_scalar_neither_comes_back_nor_matches() {
    let collection = Store::new().await.stargate_table("overwritten", 2, "boolean").await;
    collection.put("scalar", &json!({"a": "old", "z": 0})).await.unwrap();
    collection.set("scalar", "a.b", &1).await.unwrap();
    assert!(ids(&collection, field("a").eq("old")).await.is_empty());
    collection.remove("scalar", "a.b").await.unwrap();
    assert_eq!(text(&collection, "scalar").await, r#"{"z":0}"#);
    assert_fails(collection.set("scalar", "a.b.c", &1).await, ErrorKind::Input, "this table's 2 levels");
}

#[tokio::test]
async fn nothing_is_silently_changed_or_left_out() {
    let (_, collection) = shredded().await;
    let documents = [
        ("rounded", json(r#"{"n":9007199254740993}"#)),
        ("largest", json(r#"{"n":9007199254740992}"#)),
        ("marker", json(r#"{"s":"EMPTYOBJ-bccbeee1-6173-4120-8492-7d7bafaefb1f"}"#)),
    ];
    let [rounded, largest, marker] = collection.put_many(documents).await.to_vec().try_into().unwrap();
    assert_eq!([rounded.id, largest.id, marker.id], ["rounded", "largest", "marker"]);
    assert_fails(rounded.result, ErrorKind::Input, "at `n`: the shredded layout cannot hold a number");
    assert_fails(marker.result, ErrorKind::Input, "at `s`: the shredded layout cannot hold a string");
    assert_eq!(text(&collection, "largest").await, r#"{"n":9007199254740992}"#);
}

#[tokio::test]
async fn a_read_of_more_rows_than_a_page_sees_one_version() {
    let store = Store::new().await;
    let collection = store.stargate_table("paged", 1, "boolean").await;
    collection.put("long", &[0].repeat(300)).await.unwrap();
    let small_pages =
        Store::at(ringwire::Session::builder().url(ringwire_integration::node().url()).page_size(10)).await;
    let reading = Collection::open(&small_pages.session, &KEYSPACE, "paged").await.unwrap();
    for version in 1..20 {
        let (written, read) = tokio::join!(
            collection.put("long", &[version].repeat(300)).into_future(),
            reading.get::<Vec<u8>>("long").into_future()
        );
        let read = written.and(read).unwrap().unwrap();
        assert_eq!(read, [read[0]].repeat(300));
    }
}

#[tokio::test]
async fn rows_that_stargate_wrote_read_back_and_are_left_alone() {
    let store = Store::new().await;
    let collection = store.stargate_table("theirs", 3, "tinyint").await;
    store.run("CREATE INDEX ON $.theirs (text_value)").await;
    let insert = "INSERT INTO $.theirs (key, p0, p1, p2, leaf, text_value, dbl_value, bool_value) \
                  VALUES ('d', ?, ?, '', ?, ?, ?, ?) USING TIMESTAMP ?";
    let insert = store.session.prepare(in_keyspace(insert)).await.unwrap();
    let rows = [
        (1, "", "", Value::Null),
        (1, "scalar", "", json!("dead")),
        (2, "scalar", "child", json!(1.5)),
        (1, "to_array", "x", json!("dead")),
        (2, "to_array", "[000001]", json!(true)),
        (1, "to_object", "[000000]", json!("dead")),
        (2, "to_object", "A", Value::Null),
        (1, "to_scalar", "x", json!("dead")),
        (2, "to_scalar", "", json!("live")),
        (1, "filled", "", json!("EMPTYOBJ-bccbeee1-6173-4120-8492-7d7bafaefb1f")),
        (2, "filled", "x", json!(false)),
    ];
    let mut batch = Batch::unlogged();
    for (milliseconds, p0, p1, value) in &rows {
        let leaf = [*p1, *p0]
            .into_iter()
            .find(|segment| !segment.is_empty())
            .unwrap_or("DOCROOT-a9fb1f04-0394-4c74-b77b-49b4e0ef7900");
        let boolean = value.as_bool().map(|value| i8::from(value) * 7);
        batch.add(
            &insert,
            (p0, p1, leaf, value.as_str(), value.as_f64(), boolean, (1_700_000_000_000_i64 + milliseconds) * 1000),
        );
    }
    store.session.execute(&batch, ()).await.unwrap();

    let expected = r#"{"filled":{"x":false},"scalar":{"child":1.5},"to_array":[null,true],"to_object":{"A":null},"to_scalar":"live"}"#;
    assert_eq!(text(&collection, "d").await, expected);
    let live = || field("to_scalar").eq("live");
    until(async || collection.find::<Value>(live()).await.ok().filter(|_| plan(&collection, live()) != "scan")).await;
    assert_eq!(ids(&collection, live().and(field("to_array[1]").eq(true))).await, ["d"]);
    assert!(
        ids(&collection, Filter::parse(r#"{"$or":[{"*":{"$eq":"dead"}},{"*.*":{"$eq":"dead"}}]}"#).unwrap())
            .await
            .is_empty()
    );
    assert_eq!(store.count(&collection, "d").await, rows.len() as i64);

    collection.put("ours", &json!({"a": [true, "x".repeat(65_534)]})).await.unwrap();
    let stored = store.run("SELECT p0, p1, p2, leaf, bool_value FROM $.theirs WHERE key = 'ours' LIMIT 1").await;
    assert_eq!(stored.one::<(&str, &str, &str, &str, i8)>().unwrap(), ("a", "[000000]", "", "[000000]", 1));
    assert_fails(collection.set("ours", "a", &"x".repeat(65_535)).await, ErrorKind::Input, "ordinary index");
}
