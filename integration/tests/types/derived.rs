use ringwire::{Decode, Encode, FromRow, Values};

use crate::{keyspace_with, select};

#[derive(Debug, PartialEq, FromRow, Values)]
struct Order<'a> {
    id: OrderId,
    #[cql(rename = "ship_to")]
    address: Address<'a>,
    #[cql(flatten)]
    progress: Progress,
}

#[derive(Debug, PartialEq, FromRow, Values)]
struct Progress {
    status: Status,
    priority: Priority,
}

#[derive(Debug, PartialEq, Encode, Decode)]
struct OrderId(i64);

/// The fields have one type, and another order than in the schema.
#[derive(Debug, PartialEq, Encode, Decode)]
struct Address<'a> {
    city: &'a str,
    street: &'a str,
}

#[derive(Debug, PartialEq, Encode, Decode)]
#[cql(rename_all = "snake_case")]
enum Status {
    InTransit,
    Delivered,
}

#[derive(Debug, PartialEq, Encode, Decode)]
#[cql(number)]
enum Priority {
    Low = 1,
    High = 9,
}

#[derive(Debug, PartialEq, Encode, Decode)]
struct NewerAddress {
    city: String,
    floor: Option<i32>,
}

#[tokio::test]
async fn structs_match_by_name_and_outlive_a_change_of_schema() {
    let session = keyspace_with(&[
        "CREATE TYPE address (street text, city text)",
        "CREATE TABLE orders (id bigint PRIMARY KEY, ship_to frozen<address>, status text, priority tinyint, note text)",
    ])
    .await;
    let order = Order {
        id: OrderId(1),
        address: Address { city: "Oslo", street: "Storgata" },
        progress: Progress { status: Status::InTransit, priority: Priority::High },
    };
    let insert = "INSERT INTO orders (priority, status, ship_to, id) VALUES (?, ?, ?, :id)";
    session.execute(insert, &order).await.unwrap();
    assert_eq!(
        select::<String>(&session, "SELECT JSON id, ship_to, status, priority FROM orders").await,
        r#"{"id": 1, "ship_to": {"street": "Storgata", "city": "Oslo"}, "status": "in_transit", "priority": 9}"#
    );

    let rows = session.execute("SELECT id, status FROM orders", ()).await.unwrap();
    let error = rows.decode::<Order<'_>>().err().expect("a column is missing").to_string();
    assert!(error.contains("field `Order::address` has no column `ship_to` among (id bigint, status text)"), "{error}");

    let relocate = "UPDATE orders SET ship_to = ? WHERE id = 2";
    let prepared = session.prepare(relocate).await.unwrap();
    session.execute("ALTER TYPE address ADD floor int", ()).await.unwrap();
    let stored_before = select::<NewerAddress>(&session, "SELECT ship_to FROM orders").await;
    assert_eq!(stored_before, NewerAddress { city: "Oslo".to_owned(), floor: None });
    session.execute(insert, &order).await.unwrap();
    assert_eq!(session.execute("SELECT * FROM orders", ()).await.unwrap().one::<Order<'_>>().unwrap(), order);

    // The statement was prepared before the type had the field.
    let newer = NewerAddress { city: "Bergen".to_owned(), floor: Some(3) };
    session.execute(relocate, (&newer,)).await.unwrap();
    session.execute(&prepared, (&newer,)).await.unwrap();
    assert_eq!(select::<i32>(&session, "SELECT ship_to.floor FROM orders WHERE id = 2").await, 3);
}

/// The server reports such a type's creation in Latin-1, but describes its columns in UTF-8.
#[tokio::test]
async fn names_need_not_be_ascii() {
    #[derive(Debug, PartialEq, Encode, Decode)]
    struct Size {
        höhe: i32,
    }
    #[derive(Debug, PartialEq, FromRow, Values)]
    struct Item {
        名前: String,
        größe: Size,
    }
    let table = r#"CREATE TABLE t ("名前" text PRIMARY KEY, "größe" frozen<"größe">)"#;
    let session = keyspace_with(&[r#"CREATE TYPE "größe" ("höhe" int)"#, table]).await;
    let item = Item { 名前: "箱".into(), größe: Size { höhe: 3 } };
    session.execute(r#"INSERT INTO t ("名前", "größe") VALUES (?, ?)"#, &item).await.unwrap();
    assert_eq!(session.execute("SELECT * FROM t", ()).await.unwrap().one::<Item>().unwrap(), item);
}
