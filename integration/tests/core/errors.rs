//! What an application learns when a statement fails.

use ringwire::{Consistency, ErrorDetail, ErrorKind};

use crate::support::{Server, connections_opened, create_keyspace, on_every_release, requests_sent};

on_every_release!(server_errors_keep_their_fields, wrong_values_are_named_before_anything_is_sent);

async fn server_errors_keep_their_fields(server: Server) {
    let create = "CREATE TABLE taken (k int PRIMARY KEY)";
    let admin = server.session(&[create]).await;
    let sparse = create_keyspace(&admin, "'class': 'SimpleStrategy', 'replication_factor': 3").await;
    admin.execute(format!("CREATE TABLE {sparse}.t (k int PRIMARY KEY)"), ()).await.unwrap();

    for &version in server.protocols() {
        let session = server.session_on(version).await;
        let error = session.execute("SELEKT 1", ()).await.unwrap_err();
        assert_eq!((error.kind(), error.statement()), (ErrorKind::Syntax, Some("SELEKT 1")));
        assert_eq!(error.node(), Some(session.cluster().nodes()[0].address()));

        let error = session.execute("SELECT missing FROM taken WHERE k = ?", (1,)).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.message().contains("missing"), "{error:?}");

        let error = session.execute(create, ()).await.unwrap_err();
        let (keyspace, table) = (server.keyspace().await.to_owned(), "taken".to_owned());
        assert_eq!(error.server_error().unwrap().detail, ErrorDetail::AlreadyExists { keyspace, table });

        let error = session.execute(format!("INSERT INTO {sparse}.t (k) VALUES (?)"), (1,)).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Unavailable && !error.may_have_applied(), "{error:?}");
        let expected = ErrorDetail::Unavailable { consistency: Consistency::LocalQuorum, required: 2, alive: 1 };
        assert_eq!(error.server_error().unwrap().detail, expected);

        // The server quotes the text around a mistake.
        for statement in ["CREATE ROLE r WITH PASSWORD = 's3cret' AND", "CREATE ROLE r WITH PASSWORD 's3cret'"] {
            let error = session.execute(statement, ()).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Syntax);
            assert!(!format!("{error} {error:?} {:?}", error.server_error()).contains("s3cr"), "{error}");
        }
        assert_eq!(connections_opened(&session), 1);
    }
}

async fn wrong_values_are_named_before_anything_is_sent(server: Server) {
    let session = server.session(&["CREATE TABLE strict (id int PRIMARY KEY, born date)"]).await;
    let insert = session.prepare("INSERT INTO strict (id, born) VALUES (?, ?)").await.unwrap();
    let before = requests_sent(&session);

    let error = session.execute(&insert, (1, true)).await.unwrap_err();
    assert_eq!((error.kind(), error.column()), (ErrorKind::Value, Some("born")));
    assert!(["born", "date", "bool"].iter().all(|word| error.message().contains(word)), "{error}");
    for error in [session.execute(&insert, (1,)).await, session.execute(&insert, ()).await].map(Result::unwrap_err) {
        assert!(error.kind() == ErrorKind::Value && error.message().contains('2'), "{error:?}");
    }
    assert_eq!(requests_sent(&session), before);

    // The types are checked even when there is no row.
    let rows = session.execute("SELECT id FROM strict", ()).await.unwrap();
    assert_eq!(rows.all::<(&str,)>().unwrap_err().column(), Some("id"));
}
