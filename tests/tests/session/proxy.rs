//! Real sockets and real threads, through the fault proxy to a scripted node.

use std::net::Ipv4Addr;

use ringwire::{ErrorKind, PoolSettings, Session, SessionBuilder};
use ringwire_tests::{FaultProxy, Forwarding, Opcode, ScriptedCluster};
use tokio::net::TcpListener;
use tokio::time::{Instant, timeout};

use crate::support::*;

async fn through_proxy(story: impl AsyncFnOnce(&ScriptedCluster, &FaultProxy, SessionBuilder)) {
    let cluster = ScriptedCluster::new(1);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let proxy = FaultProxy::start(listener.local_addr().unwrap()).await.unwrap();
    // The node advertises the proxy, so that nothing else is ever dialled.
    cluster.node(0).configure(|node| node.address = proxy.address());
    let builder = Session::builder().contact_point(proxy.address().to_string()).keyspace("shop");
    let builder = builder.connect_timeout(secs(60)).deadline(secs(60));
    tokio::select! {
        ended = timeout(secs(180), story(&cluster, &proxy, builder)) => ended.expect("the test hangs"),
        ended = cluster.serve(listener) => panic!("the node stopped: {ended:?}"),
    }
}

#[tokio::test]
async fn the_proxy_counts_requests_in_every_mode() {
    for (version, compression) in MODES {
        through_proxy(async |cluster, proxy, builder| {
            let session = connect(cluster, builder.protocol(version).compression(compression)).await;
            proxy.clear_counts();
            finish_reads(start_reads(&session, 50).await).await;
            assert_eq!((proxy.requests(Opcode::Execute), proxy.requests(Opcode::Prepare)), (50, 0));
            assert!(proxy.reply_bytes() > 50 * 9);
        })
        .await;
    }
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_to_a_reset_is_applied_once_and_reported_as_possible() {
    through_proxy(async |cluster, proxy, builder| {
        let session = connect(cluster, builder).await;
        proxy.set(Forwarding::DropReplies);
        let write = session.execute(WRITE, ("key",)).spawn();
        within(secs(60), || cluster.statements().len() == 1).await;
        proxy.reset_connections();
        assert!(expect_error(write.await, ErrorKind::Connection, &[]).may_have_applied());
        proxy.set(Forwarding::Normal);
        proxy.reset_connections();
        while read(&session, "key").await.is_err() {
            settle().await;
        }
        assert_eq!(cluster.seen(|seen| seen.text() == WRITE).len(), 1);
    })
    .await;
}

#[tokio::test]
async fn a_blackhole_and_a_delay_hold_replies_back() {
    through_proxy(async |cluster, proxy, builder| {
        let session = connect(cluster, builder).await;
        proxy.set(Forwarding::Blackhole);
        expect_error(session.execute(READ, ("lost",)).deadline(millis(100)).await, ErrorKind::Timeout, &[]);
        assert!(cluster.statements().is_empty());
        proxy.set(Forwarding::DelayReplies(millis(100)));
        let start = Instant::now();
        read(&session, "key").await.unwrap();
        assert!(start.elapsed() >= millis(100));
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn threads_that_share_a_small_pool_and_drop_requests_lose_no_wake_up() {
    through_proxy(async |cluster, _, builder| {
        let pool = PoolSettings::local().connections(1, 2).requests_per_connection(8).growth_threshold(4);
        let session = connect(cluster, builder.local_pool(pool.queue_timeout(secs(60)))).await;
        let workers = (0..32).map(|worker| {
            let session = session.clone();
            tokio::spawn(async move {
                for round in 0..200 {
                    if round % 8 == worker % 8 {
                        futures::FutureExt::now_or_never(read(&session, "dropped"));
                    }
                    read(&session, &format!("{worker}/{round}")).await.unwrap();
                }
            })
        });
        futures::future::try_join_all(workers).await.unwrap();
        within(secs(60), || matches!(state(&session, 0), node if node.in_flight + node.queued + node.orphans == 0))
            .await;
    })
    .await;
}
