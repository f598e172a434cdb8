//! What the public types promise without saying so in a signature. A changed field could take it away.

use ringwire::cluster::{Cluster, Node, NodeEvent, NodeEvents};
use ringwire::metrics::State;
use ringwire::{
    Batch, Consistency, Cursor, Error, ErrorKind, Execution, Pages, Pending, Prepared, Profile, Request, RowStream,
    Rows, SerialConsistency, Session, SessionBuilder,
};

const fn is_shareable<T: Clone + Send + Sync + Unpin + 'static>() {}
const fn is_movable<T: Send + Unpin + 'static>() {}

const _: () = {
    is_shareable::<(Session, SessionBuilder, Profile, Prepared, Batch, Rows, Cursor, Error)>();
    is_shareable::<(Cluster, Node, NodeEvent, State)>();
    is_movable::<(Request, Execution, Pending, Pages, RowStream<(String,)>, NodeEvents)>();
};

#[allow(dead_code, reason = "it need only compile")]
fn every_future_can_be_spawned(session: Session) {
    tokio::spawn(async move {
        Session::connect("").await?;
        Session::builder().connect().await?;
        session.execute(&session.prepare("").await?, ("",)).await?;
        session.await_schema_agreement().await?;
        session.refresh().await?;
        session.close().await;
        Ok::<_, Error>(())
    });
}

#[test]
fn a_misspelt_consistency_is_a_mistake_of_configuration() {
    for cause in ["most".parse::<Consistency>().unwrap_err(), "one".parse::<SerialConsistency>().unwrap_err()] {
        let error = Error::from(cause);
        assert_eq!(error.kind(), ErrorKind::Config);
        assert!(error.message().contains("LOCAL_SERIAL"), "{error}");
    }
}
