//! Bad input gives an error that names the cause and the path, and nothing is written.

use std::time::Duration;

use futures::TryStreamExt;
use ringwire::ErrorKind::{Config, Corrupt, Input, TooLarge};
use ringwire::documents::{Filter, Json, Layout, MAX_WRITE_BYTES, Path, Update, field};
use serde_json::json;

use crate::support::{LAYOUTS, Store, assert_fails, json, text};

#[tokio::test]
async fn both_layouts_refuse_it() {
    let store = Store::new().await;
    for layout in LAYOUTS {
        let (collection, id, second) = (store.shared(layout).await, "refused", Duration::from_secs(1));
        collection.put(id, &json!({"kept": 1})).await.unwrap();
        let deep = (0..101).fold(json!(0), |inner, _| json!([inner]));
        let repeated = serde_json::value::RawValue::from_string(r#"{"a":{"k":1,"k":2}}"#.into()).unwrap();
        for (write, kind, cause) in [
            (collection.set(id, "a..b", &1), Input, "bad path `a..b`"),
            (collection.set(id, "a[1000000]", &1), Input, "past 999999"),
            (collection.set(id, Path::root().key("a").index(1_000_000), &1), Input, "at `a[1000000]`"),
            (collection.put(id, &deep), Input, "deeper than 100"),
            (collection.put(id, &repeated), Input, "at `a.k`: the key is repeated"),
            (collection.set(id, "a", &[f64::INFINITY]), Input, "at `a`: the value is not JSON"),
            (collection.set(id, "a", &"x".repeat(MAX_WRITE_BYTES)), TooLarge, "at `a`"),
            (collection.patch(id, "a", &[1]), Input, "must be an object"),
            (collection.update(id, Update::new().remove("kept").set("kept.x", &1)), Input, "overlaps `kept`"),
            (collection.set(id, "a", &1).ttl(second), Input, "whole document"),
            (collection.delete(id).ttl(second), Input, "whole document"),
            (collection.put(id, &[1]).ttl(Duration::ZERO), Input, "above zero"),
            (collection.put(id, &[1]).ttl(Duration::MAX), Input, "at most"),
            (collection.put(id, &[1]).timestamp(i64::MIN), Config, "not positive"),
            (collection.put("", &[1]), Input, "empty"),
            (collection.put(&"i".repeat(10_000), &[1]), TooLarge, "an id of 10000 bytes"),
        ] {
            assert_fails(write.await, kind, cause);
        }
        assert_fails(collection.put(id, &[1]).profile("absent").await, Config, "no profile");
        let unsent = collection.put_many([(id, [1])]).concurrency(0).await;
        assert_fails(unsent.into_result(), Config, "concurrency must be at least 1");
        let mut found = collection.find::<Json>(Filter::all()).stream_parallel(0);
        assert_fails(found.try_next().await, Config, "at least 1");
        assert_fails(collection.get::<Json>(id).select(["a["]).await, Input, "bad path `a[`");
        assert_fails(collection.find::<Json>(field("a").gt([1])).await, Input, "at `a`: $gt takes");
        assert_fails(collection.find::<Json>(Filter::all()).page(0).await, Config, "at least 1");
        assert_eq!(text(&collection, id).await, r#"{"kept":1}"#);
    }
}

#[tokio::test]
async fn shredded_refuses_what_it_cannot_hold() {
    let collection = Store::new().await.shared(Layout::Shredded).await;
    let deep = format!("{}0{}", "[".repeat(65), "]".repeat(65));
    for (document, cause) in [
        (r#"{"ok":1,"a":[0.12345678901234567890]}"#, "at `a[0]`: the shredded layout cannot hold a number"),
        (r#"{"a":{"":1}}"#, "the empty key; the packed layout can"),
        (r#"{"a":{"[000001]":1}}"#, "among the array indexes"),
        (&deep, "deeper than this table's 64 levels"),
        ("{}", "at the root"),
        ("7", "at the root"),
    ] {
        assert_fails(collection.put("unheld", &json(document)).await, Input, cause);
    }
    assert_eq!(text(&collection, "unheld").await, "absent");

    // The empty key must not reach the row of the scalar above it.
    collection.put("unheld", &json!({"a": 1})).await.unwrap();
    assert_eq!(collection.get_at::<Json>("unheld", Path::root().key("a").key("")).await.unwrap(), None);
    assert_fails(collection.remove("unheld", Path::root().key("a").key("")).await, Input, "the empty key");
    collection.put("unheld", &json(&deep[1..deep.len() - 1])).await.unwrap();
    assert_eq!(text(&collection, "unheld").await, deep[1..deep.len() - 1]);
}

#[tokio::test]
async fn a_damaged_document_is_an_error_of_its_own() {
    let store = Store::new().await;
    let collection = store.create("damaged", ringwire::documents::Settings::packed().without_search()).await;
    assert!(
        collection
            .put_many((0..20).map(|n| (format!("good-{n}"), n)))
            .await
            .iter()
            .all(|outcome| outcome.result.is_ok())
    );
    store.run("INSERT INTO $.damaged (key, path, body) VALUES ('bad', 0x00, 0x0102)").await;
    assert_fails(collection.get::<Json>("bad").await, Corrupt, "the document `bad`");

    store
        .run(&format!("INSERT INTO $.damaged (key, path, body) VALUES ('bad', 0x00, 0x{}537b)", "00".repeat(18)))
        .await;
    assert_fails(collection.get::<Json>("bad").await, Corrupt, "invalid JSON");

    let results: Vec<_> = futures::StreamExt::collect(collection.find::<u8>(Filter::all()).stream()).await;
    let (good, mut bad): (Vec<_>, Vec<_>) = results.into_iter().partition(Result::is_ok);
    assert_eq!((good.len(), bad.len()), (20, 1));
    assert_fails(bad.remove(0), Corrupt, "the document `bad`");
}
