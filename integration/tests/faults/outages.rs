//! Nodes go away and come back.

use std::time::Duration;

use ringwire::ErrorKind;
use ringwire::cluster::NodeStatus;
use ringwire_integration::eventually;

use crate::load::Load;
use crate::stage::{self, await_control_away_from, await_status, state_of};

#[tokio::test(flavor = "multi_thread")]
async fn a_killed_node_costs_no_request() {
    let (cluster, session) = stage::take().await;
    let load = Load::start(&session).await;
    // First a node that the session discovered, then its only contact point.
    for node in [&cluster.nodes()[2], &cluster.nodes()[0]] {
        node.kill().unwrap();
        await_status(&session, node, NodeStatus::Down).await;
        assert!(state_of(&session, node.address()).unwrap().last_error.is_some());
        await_control_away_from(&session, node).await;
        load.await_writes(200).await;

        cluster.start_stopped().unwrap();
        load.await_traffic_to(node.address()).await;
    }
    load.verify().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_frozen_for_twenty_seconds_costs_no_request() {
    let (cluster, session) = stage::take().await;
    let load = Load::start(&session).await;
    let node = &cluster.nodes()[0];

    node.pause().unwrap();
    let progress = tokio::time::timeout(Duration::from_secs(20), load.await_writes(100));
    let (progress, ()) = tokio::join!(progress, tokio::time::sleep(Duration::from_secs(20)));
    let status = state_of(&session, node.address()).unwrap().status;
    node.resume().unwrap();
    assert!(progress.is_ok(), "the load stood still with the node");
    assert_ne!(status, NodeStatus::Up);

    load.await_traffic_to(node.address()).await;
    cluster.settle().unwrap();
    load.await_writes(200).await;
    load.verify().await;
    eventually("no stream id is orphaned", async || session.state().nodes.iter().all(|node| node.orphans == 0)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rolling_restart_costs_no_request() {
    let (cluster, session) = stage::take().await;
    let load = Load::start(&session).await;
    for node in &cluster.nodes()[..3] {
        node.stop().unwrap();
        load.await_writes(50).await;
        cluster.start_stopped().unwrap();
        load.await_traffic_to(node.address()).await;
    }
    load.verify().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_session_outlives_the_whole_cluster() {
    let (cluster, session) = stage::take().await;
    let nodes = &cluster.nodes()[..3];
    let read = session.prepare("SELECT value FROM faults.writes WHERE run = 0 AND id = ?").await.unwrap();
    session.execute("INSERT INTO faults.writes (run, id, value) VALUES (0, 1, 2)", ()).await.unwrap();

    for node in nodes {
        node.kill().unwrap();
        await_status(&session, node, NodeStatus::Down).await;
    }
    let error = session.execute(&read, (1,)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoNodes, "{error}");
    assert!(nodes.iter().all(|node| error.to_string().contains(&node.address().to_string())), "{error}");
    assert!(!session.state().is_healthy());

    cluster.start_stopped().unwrap();
    for node in nodes {
        await_status(&session, node, NodeStatus::Up).await;
    }
    assert_eq!(session.execute(&read, (1,)).await.unwrap().one::<(i32,)>().unwrap(), (2,));
    eventually("the control connection is back", async || session.state().nodes.iter().any(|it| it.is_control)).await;
    Load::start(&session).await.verify().await;
}
