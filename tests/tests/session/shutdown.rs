//! Closing and dropping. Every scenario also checks, as it ends, that no task or socket is left.

use futures::StreamExt;
use ringwire::{ErrorKind, PoolSettings};
use ringwire_tests::{Action, Reach};
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep, timeout};

use crate::support::*;

#[test]
fn close_lets_requests_in_flight_finish_and_refuses_new_ones() {
    scenario(3, async |cluster| {
        let session = connect(cluster, cluster.builder()).await;
        let mut events = session.events();
        cluster.on_statement(|_| Action::answer().after(secs(1)));
        let pending = start_reads(&session, 20).await;
        let clone = session.clone();
        tokio::join!(session.close(), clone.close());
        assert_eq!(cluster.client_sockets(), 0);
        finish_reads(pending).await;

        assert!(session.state().is_closed);
        assert!(!expect_error(session.execute(WRITE, ("key",)).await, ErrorKind::Closed, &[]).may_have_applied());
        expect_error(session.prepare("SELECT * FROM items").await, ErrorKind::Closed, &[]);
        expect_error(session.refresh().await, ErrorKind::Closed, &[]);
        while events.next().await.is_some() {}
        settle().await;
        assert_eq!(Handle::current().metrics().num_alive_tasks(), 0);
    });
}

#[test]
fn close_ends_queued_and_unanswered_requests_and_does_not_hang_on_a_dead_node() {
    for fault in [Reach::Frozen, Reach::Partitioned] {
        scenario(1, async |cluster| {
            let pool = PoolSettings::local().requests_per_connection(2).growth_threshold(2);
            let session = connect(cluster, cluster.builder().local_pool(pool)).await;
            cluster.node(0).set(fault);
            // Large enough to block the writer.
            let pending: Vec<_> = (0..5).map(|_| session.execute(WRITE, ("x".repeat(1 << 20),)).spawn()).collect();
            settle().await;
            let start = Instant::now();
            session.close().await;
            assert_eq!(cluster.client_sockets(), 0);
            assert!(futures::future::join_all(pending).await.iter().all(Result::is_err));
            assert!(start.elapsed() < secs(13));
        });
    }
}

#[test]
fn connecting_may_be_abandoned_at_every_step() {
    for step in 0.. {
        let mut connected = false;
        scenario(3, async |cluster| {
            cluster.on(|_| Some(Action::answer().after(millis(10))));
            connected = timeout(millis(5 + step * 10), cluster.builder().connect()).await.is_ok();
        });
        if connected {
            return assert!(step > 3);
        }
    }
}

#[test]
fn a_session_may_be_closed_or_dropped_at_every_step_of_reconnecting() {
    for (step, closes) in (0..30).flat_map(|step| [(step, false), (step, true)]) {
        scenario(3, async |cluster| {
            let builder = cluster.builder().reconnection(ringwire::policy::Backoff::new(millis(20), millis(20)));
            let session = connect(cluster, builder.local_pool(PoolSettings::local().connections(2, 2))).await;
            cluster.on(|_| Some(Action::answer().after(millis(10))));
            cluster.node(1).set(Reach::Partitioned);
            cluster.node(2).set(Reach::Stopped);
            cluster.nodes().iter().for_each(|node| node.close_connections());
            sleep(millis(5 * step)).await;
            if closes {
                timeout(secs(1), session.close()).await.unwrap();
                assert_eq!(cluster.client_sockets(), 0);
            }
        });
    }
}

#[test]
fn what_a_session_handed_out_does_not_keep_it_alive() {
    scenario(3, async |cluster| {
        let session = connect(cluster, cluster.builder()).await;
        let rows = session.execute(READ, ("key",)).await.unwrap();
        let kept = (session.prepare(READ).await, session.cluster(), session.state(), session.events());
        drop(session);
        settle().await;
        assert_eq!((cluster.client_sockets(), Handle::current().metrics().num_alive_tasks()), (0, 0));
        assert_eq!(echo(&rows), "key");
        drop(kept);
    });
}

#[test]
fn a_request_outlives_the_last_handle_to_its_session() {
    scenario(1, async |cluster| {
        let session = connect(cluster, cluster.builder()).await;
        cluster.on_statement(|_| Action::answer().after(secs(1)));
        let (spawned, unstarted) = (session.execute(READ, ("a",)).spawn(), session.execute(READ, ("b",)));
        drop(session);
        assert_eq!(echo(&spawned.await.unwrap()), "a");
        assert_eq!(echo(&unstarted.await.unwrap()), "b");
    });
}

#[test]
fn close_waits_for_a_request_that_is_between_attempts() {
    scenario(2, async |cluster| {
        let backoff = ringwire::policy::Backoff::new(secs(2), secs(2));
        let session = connect(cluster, cluster.builder().retry_backoff(backoff)).await;
        cluster.script([ringwire_tests::wire::Reply::Unavailable]);
        let close = async {
            settle().await;
            session.close().await;
        };
        tokio::join!(read(&session, "key"), close).0.unwrap();
    });
}
