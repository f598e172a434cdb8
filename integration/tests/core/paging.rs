//! Results of many pages.

use futures::{StreamExt, TryStreamExt};
use ringwire::{Batch, Cursor, ErrorKind, Request, Session};

use crate::support::{Server, on_every_release};

on_every_release!(every_way_of_reading_gives_every_row, a_saved_cursor_resumes_in_another_session);

const ROWS: i32 = 250;

async fn create_numbers(server: Server, table: &str) {
    let session = server.session(&[&format!("CREATE TABLE {table} (k int, c int, v int, PRIMARY KEY (k, c))")]).await;
    let mut batch = Batch::unlogged();
    for c in 0..ROWS {
        batch.add(format!("INSERT INTO {table} (k, c, v) VALUES (0, ?, ?)"), (c, c % 100));
    }
    session.execute(&batch, ()).await.unwrap();
}

fn numbers(range: std::ops::Range<i32>) -> Vec<(i32,)> {
    range.map(|c| (c,)).collect()
}

async fn streamed(request: Request) -> Vec<(i32,)> {
    request.stream::<(i32,)>().try_collect().await.unwrap()
}

async fn every_way_of_reading_gives_every_row(server: Server) {
    create_numbers(server, "paged").await;
    for &version in server.protocols() {
        let session = server.session_on(version).await;
        let select = || session.execute("SELECT c FROM paged WHERE k = ?", (0,));
        // With 50 and 250 the server sends a last page that is empty.
        for size in [7, 50, 249, 250, 251] {
            assert_eq!(select().page_size(size).await.unwrap().all::<(i32,)>().unwrap(), numbers(0..ROWS));
            assert_eq!(select().page_size(size).spawn().await.unwrap().len(), 250);
            assert_eq!(streamed(select().page_size(size)).await, numbers(0..ROWS));
        }
        assert_eq!(streamed(select().unprepared().page_size(60)).await, numbers(0..ROWS));

        let pages = select().page_size(100).pages().map_ok(|page| page.len());
        assert_eq!(pages.try_collect::<Vec<_>>().await.unwrap(), [100, 100, 50]);
        let whole = select().unpaged().page().await.unwrap();
        assert!(whole.len() == 250 && whole.cursor().is_none());

        let filtered = session.execute("SELECT c FROM paged WHERE v = 7 ALLOW FILTERING", ());
        assert_eq!(streamed(filtered.page_size(1)).await, [(7,), (107,), (207,)]);
        assert_eq!(streamed(session.execute("SELECT c FROM paged WHERE k = 1", ())).await, []);

        let error = select().page_size(10).max_bytes(500).await.unwrap_err();
        assert!(error.kind() == ErrorKind::TooLarge && error.to_string().contains("stream"), "{error:?}");
        assert_eq!(select().page_size(0).await.unwrap_err().kind(), ErrorKind::Config);
        let endless = session.prepare("SELECT c FROM paged").await.unwrap().with_page_size(0);
        assert_eq!(session.execute(&endless, ()).await.unwrap_err().kind(), ErrorKind::Config);
    }
}

async fn a_saved_cursor_resumes_in_another_session(server: Server) {
    create_numbers(server, "resumed").await;
    let select = |session: &Session, k: i32| session.execute("SELECT c FROM resumed WHERE k = ?", (k,)).page_size(40);
    let saved = |cursor: Option<Cursor>| cursor.unwrap().to_string().parse::<Cursor>().unwrap();
    for &version in server.protocols() {
        let (first, second) = (server.session_on(version).await, server.session_on(version).await);
        let cursor = saved(select(&first, 0).page().await.unwrap().cursor());
        assert_eq!(streamed(select(&second, 0).resume(&cursor)).await, numbers(40..ROWS));
        assert_eq!(select(&second, 1).resume(&cursor).await.unwrap_err().kind(), ErrorKind::Input);

        // In the middle of a page, and at its end.
        for taken in [3, 40, 95] {
            let mut stream = select(&first, 0).stream::<(i32,)>();
            assert_eq!(stream.by_ref().take(taken as usize).try_collect::<Vec<_>>().await.unwrap(), numbers(0..taken));
            assert_eq!(streamed(select(&second, 0).resume(&saved(stream.cursor()))).await, numbers(taken..ROWS));
        }
    }
}
