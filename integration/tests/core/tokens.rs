//! The driver's tokens against the server's `token()`.

use crate::support::{Server, noise, on_every_release};

on_every_release!(blob_keys_of_every_length, composite_keys_bound_in_any_order);

async fn blob_keys_of_every_length(server: Server) {
    let session = server.session(&["CREATE TABLE blob_keys (k blob PRIMARY KEY)"]).await;
    let insert = session.prepare("INSERT INTO blob_keys (k) VALUES (?)").await.unwrap();
    // The server's hash differs from the standard one where the last bytes have their high bit set.
    let keys = (1..=64).flat_map(|length| [vec![0x7f; length], vec![0x80; length], noise(length, 1)]);
    futures::future::try_join_all(keys.map(|key| session.execute(&insert, (key,)).spawn())).await.unwrap();

    let rows = session.execute("SELECT k, token(k) FROM blob_keys", ()).await.unwrap();
    assert_eq!(rows.len(), 3 * 64);
    for (key, token) in rows.all::<(&[u8], i64)>().unwrap() {
        assert_eq!(insert.token((key,)).unwrap().unwrap().0, token, "{key:02x?}");
    }
}

async fn composite_keys_bound_in_any_order(server: Server) {
    let table = "CREATE TABLE composite_keys (a text, b bigint, c blob, v int, PRIMARY KEY ((a, b, c)))";
    let session = server.session(&[table]).await;
    let insert = session.prepare("INSERT INTO composite_keys (c, v, a, b) VALUES (?, ?, ?, ?)").await.unwrap();
    let select = "SELECT token(a, b, c) FROM composite_keys WHERE a = ? AND b = ? AND c = ?";
    for n in 0..40 {
        let (a, b, c) = ("é".repeat(n), -(n as i64), noise(n * 7 % 19, 2));
        session.execute(&insert, (&c, 0, &a, b)).await.unwrap();
        let (token,) = session.execute(select, (&a, b, &c)).await.unwrap().one::<(i64,)>().unwrap();
        assert_eq!(insert.token((&c, 0, &a, b)).unwrap().unwrap().0, token, "key {n}");
    }

    let partly_bound = session.prepare("SELECT v FROM composite_keys WHERE a = 'x' AND b = ? AND c = ?").await.unwrap();
    assert_eq!(partly_bound.token((1_i64, vec![1_u8])).unwrap(), None);
}
