//! What the public types promise without saying so in a signature. A changed field could take it away.

use ringwire::cluster::{Cluster, Node, NodeEvent, NodeEvents};
use ringwire::documents::{Collection, Filter, Json, Layout};
use ringwire::metrics::State;
use ringwire::types::{Columns, CqlType};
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

#[allow(dead_code, reason = "it need only compile")]
fn long_jobs_can_be_spawned_with_borrowed_input(session: Session, names: Vec<String>) {
    tokio::spawn(async move {
        session.bulk("").write(names.iter().map(|name| (name,))).await?.into_result()?;
        session.bulk("").write(names.iter().map(|name| (name.as_str(), 1))).await?.into_result()?;
        drop(session.scan("", "").columns(names.iter().map(|name| name.trim())).pages().await?);
        session.schema().table("", "").await?;
        session.run_script("").await?;
        let orders = Collection::create(&session, "", "", Layout::Packed).await?;
        orders.put_many(names.iter().map(|name| (name, name))).await.into_result()?;
        orders.find::<Json>(Filter::all()).select(names.iter().map(|name| name.trim())).page(1).await?;
        Ok::<_, Error>(())
    });
}

#[test]
fn one_row_tells_none_from_several() {
    let kind = |count| {
        let rows = Rows::from_values(Columns::new([("n", CqlType::Int)]), (0..count).map(|n| (n,))).unwrap();
        rows.one::<(i32,)>().err().map(|error| error.kind())
    };
    assert_eq!([0, 1, 2].map(kind), [Some(ErrorKind::NoRow), None, Some(ErrorKind::ManyRows)]);
}

#[test]
fn a_misspelt_consistency_is_a_mistake_of_configuration() {
    for cause in ["most".parse::<Consistency>().unwrap_err(), "one".parse::<SerialConsistency>().unwrap_err()] {
        let error = Error::from(cause);
        assert_eq!(error.kind(), ErrorKind::Config);
        assert!(error.message().contains("LOCAL_SERIAL"), "{error}");
    }
}
