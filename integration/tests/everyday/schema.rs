use std::sync::Arc;

use futures::TryStreamExt;
use ringwire::ErrorKind;
use ringwire::schema::ColumnKind::{Clustering, PartitionKey, Regular, Static};
use ringwire::types::Value;
use ringwire_integration::eventually;
use ringwire_local::LocalCluster;

use crate::{assert_error, connect, new_keyspace, requests};

#[tokio::test]
async fn a_keyspace_is_described_as_it_was_created() {
    let (session, name) = connect().await;
    let script = r#"
        CREATE TYPE address (street text, "Zip" frozen<list<int>>);
        CREATE TABLE "Orders" (
            z int, a text, y timestamp, b int, owner text STATIC, tags map<text, int>, home frozen<address>,
            PRIMARY KEY ((z, a), y, b)
        ) WITH CLUSTERING ORDER BY (y DESC, b ASC) AND comment = 'it''s' AND default_time_to_live = 60;
        CREATE INDEX by_tag ON "Orders" (keys(tags));
        CREATE INDEX by_owner ON "Orders" (owner) USING 'sai' WITH OPTIONS = {'case_sensitive': 'false'};"#;
    session.run_script(script).await.unwrap();

    let keyspace = session.schema().keyspace(name).await.unwrap();
    assert!(keyspace.durable_writes && keyspace.replication["replication_factor"] == "1");
    let fields = [("street", "text"), ("Zip", "frozen<list<int>>")].map(|(name, of)| (name.to_owned(), of.to_owned()));
    assert_eq!(keyspace.types["address"].fields, fields);

    let table = &keyspace.tables["Orders"];
    let columns: Vec<_> = table.columns.iter().map(|c| (&*c.name, &*c.cql_type, c.kind, c.is_descending)).collect();
    let expected = [
        ("z", "int", PartitionKey, false),
        ("a", "text", PartitionKey, false),
        ("y", "timestamp", Clustering, true),
        ("b", "int", Clustering, false),
        ("owner", "text", Static, false),
        ("home", "frozen<address>", Regular, false),
        ("tags", "map<text, int>", Regular, false),
    ];
    assert_eq!(columns, expected);
    assert!(table.clustering_key().map(|column| &column.name).eq(["y", "b"]));
    assert_eq!(
        (table.comment(), &table.options["default_time_to_live"], &table.view),
        ("it's", &Value::Int(60), &None)
    );
    let indexes: Vec<_> = table.indexes.iter().map(|i| (&*i.name, &*i.target, i.class.as_deref())).collect();
    assert_eq!(indexes, [("by_owner", "owner", Some("sai")), ("by_tag", "keys(tags)", None)]);
    assert_eq!(table.indexes[0].options["case_sensitive"], "false");

    let names = session.schema().keyspace_names().await.unwrap();
    assert!(names.is_sorted() && names.iter().any(|known| known == name));
}

#[tokio::test]
async fn changes_show_at_once_to_their_maker_and_soon_to_others() {
    let ((maker, keyspace), (watcher, _)) = (connect().await, connect().await);
    watcher.schema().keyspace(keyspace).await.unwrap();
    maker.execute("CREATE TABLE changing (k int PRIMARY KEY)", ()).await.unwrap();
    for session in [&maker, &watcher] {
        assert_eq!(session.schema().table(keyspace, "changing").await.unwrap().columns.len(), 1);
    }

    maker.execute("ALTER TABLE changing ADD v text", ()).await.unwrap();
    assert!(maker.schema().table(keyspace, "changing").await.unwrap().column("v").is_some());
    let watched = async || watcher.schema().table(keyspace, "changing").await;
    eventually("the new column shows", async || watched().await.unwrap().column("v").is_some()).await;

    maker.execute("DROP TABLE changing", ()).await.unwrap();
    assert_error(maker.schema().table(keyspace, "changing").await, ErrorKind::NotFound, "no table \"changing\"");
    eventually("the table goes", async || watched().await.is_err()).await;
}

#[tokio::test]
async fn a_keyspace_is_read_once_between_changes() {
    let (session, _) = connect().await;
    // Other tests change the schema too, so this looks for a quiet moment.
    eventually("a look-up comes from the cache", async || {
        let schema = session.schema();
        let (first, twin) = tokio::join!(schema.keyspace("system"), schema.keyspace("system"));
        let (first, before) = (first.unwrap(), requests(&session));
        let table = schema.table("system", "local").await.unwrap();
        Arc::ptr_eq(&first, &twin.unwrap())
            && Arc::ptr_eq(&table, &first.tables["local"])
            && requests(&session) == before
    })
    .await;
}

#[tokio::test]
async fn what_does_not_exist_is_named() {
    let schema = connect().await.0.schema();
    for name in ["nowhere", "", "a' OR 'b"] {
        assert_error(schema.table(name, "t").await, ErrorKind::NotFound, &format!("no keyspace {name:?}"));
    }
    assert_error(schema.table("system", "Local").await, ErrorKind::NotFound, "lower case");
}

#[tokio::test]
async fn a_view_is_described_and_scanned_on_cassandra_3_11() {
    let cluster = LocalCluster::builder().version("3.11.19").start().unwrap();
    let (session, keyspace) = new_keyspace(&cluster.url(), 1).await;
    let script = "
        CREATE TABLE users (id int PRIMARY KEY, city text);
        CREATE MATERIALIZED VIEW by_city AS SELECT * FROM users
            WHERE city IS NOT NULL AND id IS NOT NULL PRIMARY KEY (city, id);";
    session.run_script(script).await.unwrap();
    let load = session.bulk("INSERT INTO users (id, city) VALUES (?, ?)").group_by_partition(5);
    load.write((0..30).map(|id| (id, "Oslo"))).await.unwrap().into_result().unwrap();

    let described = session.schema().keyspace(&keyspace).await.unwrap();
    assert!(described.tables.keys().eq(["users"]) && described.views.keys().eq(["by_city"]));
    let view = described.views["by_city"].view.as_ref().unwrap();
    assert_eq!((&*view.base_table, view.includes_all_columns), ("users", true));
    assert_eq!(view.where_clause, "city IS NOT NULL AND id IS NOT NULL");

    let scan = session.scan(keyspace, "by_city").columns(["id"]).page_size(7);
    eventually("the view has every row", async || {
        let ids: Vec<_> = scan.clone().stream::<(i32,)>().await.unwrap().try_collect().await.unwrap();
        ids.into_iter().eq((0..30).map(|id| (id,)))
    })
    .await;
}
