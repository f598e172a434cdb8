//! Pools grow, shrink and queue by the documented numbers.

use ringwire::{ErrorKind, PoolSettings, Session};
use ringwire_tests::{Action, Opcode, Reach, ScriptedCluster};
use tokio::time::{Instant, sleep, timeout};

use crate::support::*;

fn elastic() -> PoolSettings {
    PoolSettings::local().connections(1, 3).requests_per_connection(10).growth_threshold(5).idle_timeout(secs(120))
}

/// One request in flight at a time, and three in the queue for two seconds.
fn narrow() -> PoolSettings {
    let pool = PoolSettings::local().connections(1, 1).requests_per_connection(1).growth_threshold(1);
    pool.queue_length(3).queue_timeout(secs(2))
}

/// A session whose statements are held until the cluster releases them.
async fn holding(cluster: &ScriptedCluster, pool: PoolSettings) -> Session {
    let session = connect(cluster, cluster.builder().local_pool(pool)).await;
    cluster.on_statement(|_| Action::hold());
    session
}

fn let_go(cluster: &ScriptedCluster) {
    cluster.behave();
    cluster.release();
}

#[test]
fn core_connections_are_opened_and_share_the_load() {
    scenario(1, async |cluster| {
        let session = holding(cluster, PoolSettings::local().connections(3, 3)).await;
        assert_eq!((cluster.node(0).pool_connections(), cluster.node(0).control_connections()), (3, 1));
        let pending = start_reads(&session, 30).await;
        let statements = cluster.statements();
        for seen in &statements {
            assert_eq!(statements.iter().filter(|other| other.connection == seen.connection).count(), 10);
        }
        let state = state(&session, 0);
        assert_eq!((state.connections, state.in_flight, state.capacity, state.queued), (3, 30, 3 * 1024, 0));
        let_go(cluster);
        finish_reads(pending).await;
    });
}

#[test]
fn a_pool_grows_past_each_threshold_up_to_its_maximum() {
    scenario(1, async |cluster| {
        let session = holding(cluster, elastic()).await;
        let mut pending = Vec::new();
        for in_flight in 1..=35 {
            pending.extend(start_reads(&session, 1).await);
            let expected = 1 + usize::from(in_flight > 5) + usize::from(in_flight > 15);
            assert_eq!(cluster.node(0).pool_connections(), expected, "with {in_flight} in flight");
        }
        assert_eq!((state(&session, 0).in_flight, state(&session, 0).queued), (30, 5));
        let_go(cluster);
        futures::future::try_join_all(pending).await.unwrap();
    });
}

#[test]
fn a_burst_opens_one_connection_at_a_time() {
    scenario(1, async |cluster| {
        let session = holding(cluster, elastic()).await;
        cluster.on(|seen| (seen.opcode == Opcode::Startup).then(|| Action::answer().after(millis(300))));
        let pending = start_reads(&session, 30).await;
        within(secs(1), || state(&session, 0).in_flight == 30).await;
        let [first, second] = cluster.node(0).dials()[..] else { panic!("not two dials") };
        assert!(second - first >= millis(300));
        let_go(cluster);
        finish_reads(pending).await;
    });
}

#[test]
fn surplus_connections_retire_take_no_requests_and_close_when_idle() {
    scenario(1, async |cluster| {
        let session = holding(cluster, elastic()).await;
        let pending = start_reads(&session, 30).await;
        let_go(cluster);
        finish_reads(pending).await;

        // The first check still sees the peak.
        within(secs(21), || state(&session, 0).retiring_connections == 2).await;
        assert_eq!(state(&session, 0).connections, 1);
        cluster.clear_history();
        for _ in 0..100 {
            finish_reads(start_reads(&session, 3).await).await;
            sleep(millis(900)).await;
        }
        let statements = cluster.statements();
        assert!(statements.iter().all(|seen| seen.connection == statements[0].connection));
        assert_eq!(cluster.node(0).pool_connections(), 3);

        within(secs(45), || cluster.node(0).pool_connections() == 1).await;
        sleep(secs(600)).await;
        assert_eq!((state(&session, 0).connections, state(&session, 0).retiring_connections), (1, 0));
    });
}

#[test]
fn a_retiring_connection_is_revived_before_a_new_one_is_opened() {
    scenario(1, async |cluster| {
        let session = holding(cluster, elastic()).await;
        for _ in 0..2 {
            let pending = start_reads(&session, 30).await;
            assert_eq!((state(&session, 0).connections, state(&session, 0).in_flight), (3, 30));
            cluster.release();
            finish_reads(pending).await;
            within(secs(21), || state(&session, 0).retiring_connections == 2).await;
        }
        assert_eq!(cluster.dials().len(), 2);
    });
}

#[test]
fn a_steady_load_keeps_the_connections_that_it_needs() {
    scenario(1, async |cluster| {
        let session = connect(cluster, cluster.builder().local_pool(elastic())).await;
        cluster.on_statement(|_| Action::answer().after(secs(1)));
        for _ in 0..200 {
            finish_reads(start_reads(&session, 12).await).await;
        }
        assert_eq!((state(&session, 0).connections, cluster.dials().len()), (2, 1));
    });
}

#[test]
fn queued_requests_go_in_order_and_a_full_queue_is_busy() {
    scenario(1, async |cluster| {
        let session = holding(cluster, narrow()).await;
        let pending = start_reads(&session, 4).await;
        assert_eq!((state(&session, 0).in_flight, state(&session, 0).queued), (1, 3));

        let start = Instant::now();
        let error = expect_error(session.execute(WRITE, ("extra",)).await, ErrorKind::Busy, &["127.77.0.1"]);
        assert_took(start, secs(0));
        assert!(!error.may_have_applied());

        let_go(cluster);
        finish_reads(pending).await;
        let keys: Vec<_> = cluster.statements().iter().map(|seen| seen.key().unwrap().to_vec()).collect();
        assert_eq!(keys, [b"0", b"1", b"2", b"3"]);
    });
}

#[test]
fn a_wait_in_the_queue_ends_at_its_timeout_or_the_deadline() {
    scenario(1, async |cluster| {
        let session = holding(cluster, narrow()).await;
        let _blocker = session.execute(WRITE, ("blocker",)).spawn();
        settle().await;
        for (deadline, kind, wait) in [(secs(10), ErrorKind::Busy, secs(2)), (secs(1), ErrorKind::Timeout, secs(1))] {
            let start = Instant::now();
            let error = expect_error(session.execute(WRITE, ("queued",)).deadline(deadline).await, kind, &[]);
            assert_took(start, wait);
            assert!(!error.may_have_applied(), "{error}");
        }
        let_go(cluster);
        settle().await;
        assert_eq!((cluster.statements().len(), state(&session, 0).queued), (1, 0));
    });
}

#[test]
fn a_dropped_request_leaves_the_queue_and_passes_its_turn_on() {
    scenario(1, async |cluster| {
        let session = holding(cluster, narrow()).await;
        let blocker = start_reads(&session, 1).await;
        for _ in 0..10 {
            assert!(timeout(millis(10), session.execute(WRITE, ("dropped",))).await.is_err());
        }
        assert_eq!(state(&session, 0).queued, 0);

        // This one is given the free id, and is dropped before it can use it.
        let mut woken = Box::pin(session.execute(WRITE, ("woken",)).into_future());
        assert!(futures::poll!(&mut woken).is_pending());
        let behind = start_reads(&session, 1).await;
        let_go(cluster);
        finish_reads(blocker).await;
        drop(woken);
        let start = Instant::now();
        finish_reads(behind).await;
        assert_took(start, secs(0));
    });
}

#[test]
fn a_request_that_a_full_pool_cannot_take_goes_to_another_node() {
    scenario(2, async |cluster| {
        let session = connect(cluster, cluster.builder().local_pool(narrow())).await;
        cluster.on_statement(|seen| if seen.node == 0 { Action::hold() } else { Action::answer() });
        let blocker = session.execute(WRITE, ("blocker",)).node(&node(&session, 0)).deadline(secs(600)).spawn();
        settle().await;
        // Conditional statements take replicas in ring order, so some try the full node first.
        for key in 0..10 {
            session.execute(CONDITIONAL, (key.to_string(),)).await.unwrap();
        }
        assert_eq!(coordinators(cluster)[1..], [1; 10]);
        cluster.release();
        blocker.await.unwrap();
    });
}

#[test]
fn requests_queued_for_a_node_that_dies_move_on_at_once() {
    scenario(2, async |cluster| {
        let session = holding(cluster, narrow().queue_length(100)).await;
        let writes: Vec<_> = (0..20).map(|key| session.execute(WRITE, (key.to_string(),)).spawn()).collect();
        settle().await;
        let start = Instant::now();
        cluster.node(0).set(Reach::Stopped);
        settle().await;
        let_go(cluster);
        let failed: Vec<_> = futures::future::join_all(writes).await.into_iter().filter_map(Result::err).collect();
        assert!(matches!(&failed[..], [sent] if sent.may_have_applied()), "{failed:#?}");
        assert_took(start, secs(0));
    });
}

#[test]
fn a_lost_connection_is_replaced_while_the_others_serve() {
    scenario(1, async |cluster| {
        let session = connect(cluster, cluster.builder().local_pool(PoolSettings::local().connections(2, 2))).await;
        cluster.script([Action::hang_up()]);
        expect_error(session.execute(WRITE, ("key",)).await, ErrorKind::Connection, &[]);
        assert!(node(&session, 0).is_up());
        read(&session, "key").await.unwrap();
        within(secs(2), || state(&session, 0).connections == 2).await;
        assert!(state(&session, 0).last_error.is_some());
    });
}

#[test]
fn contradictory_settings_are_refused_by_name_before_dialling() {
    scenario(1, async |cluster| {
        let cases = [
            (PoolSettings::local().connections(3, 2), "core"),
            (PoolSettings::local().connections(0, 0), "core"),
            (PoolSettings::local().requests_per_connection(40_000), "requests_per_connection"),
            (PoolSettings::local().requests_per_connection(0), "requests_per_connection"),
        ];
        for (pool, name) in cases {
            expect_error(cluster.builder().local_pool(pool).connect().await, ErrorKind::Config, &["local", name]);
            expect_error(cluster.builder().remote_pool(pool).connect().await, ErrorKind::Config, &["remote", name]);
        }
        assert!(cluster.dials().is_empty());
    });
}
