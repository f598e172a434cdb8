//! Tables as earlier releases stored them. The files never change.

use ringwire::documents::{Collection, field};

use crate::support::{KEYSPACE, Store, ids, plan, text, until};

async fn load(name: &str, script: &str) -> Collection {
    let store = Store::new().await;
    for statement in ringwire::cql::split(&script.replace("fixture.", &format!("{}.", *KEYSPACE))).unwrap() {
        store.run(statement.text()).await;
    }
    Collection::open(&store.session, &KEYSPACE, name).await.unwrap()
}

#[tokio::test]
async fn packed_version_1() {
    let orders = load("packed_v1", include_str!("fixtures/packed-v1.cql")).await;
    assert_eq!(text(&orders, "whole").await, r#"{"total":12.50,"paid":true,"note":null,"tags":["a","é"]}"#);
    assert_eq!(text(&orders, "changed").await, r#"{"total":"2026-03-01","items":[null,{"k\u0000":1}]}"#);
    until(async || orders.find::<serde_json::Value>(field("total").gt(0).or(field("a").eq(0))).await.ok()).await;
    for (filter, id) in [
        (field("total").eq(12.5), "whole"),
        (field("total").gt(12).and(field("total").lt(13)), "whole"),
        (field("paid").eq(true), "whole"),
        (field("note").is_in([()]), "whole"),
        (field("tags[*]").eq("é"), "whole"),
        (field("total").gte("2026-03").and(field("total").lt("2026-04")), "changed"),
        (field("items").exists(), "changed"),
        (field("items[1].k\0").eq(1), "changed"),
    ] {
        assert_ne!(plan(&orders, filter.clone()), "scan");
        assert_eq!(ids(&orders, filter).await, [id]);
    }
}

#[tokio::test]
async fn shredded() {
    let orders = load("shredded", include_str!("fixtures/shredded.cql")).await;
    let expected = r#"{"count":3,"items":[{"price":1.5},null,"x"],"list":[],"map":{},"note":null,"paid":true}"#;
    assert_eq!(text(&orders, "o-1").await, expected);
    assert_eq!(orders.schema().await.unwrap().unwrap().as_str(), r#"{"required":["count"]}"#);
}
