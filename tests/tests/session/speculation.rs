//! A slow coordinator costs a delay, and not an error.

use ringwire::ErrorKind;
use ringwire::policy::{RetryBudget, Speculation};
use ringwire_tests::Action;
use ringwire_tests::wire::{Reply, code};
use tokio::time::{Instant, sleep, timeout};

use crate::support::*;

#[test]
fn by_default_one_more_node_is_asked_after_two_and_a_half_seconds() {
    scenario(3, async |cluster| {
        let session = connect(cluster, cluster.builder()).await;
        cluster.script([Action::hold()]);
        let start = Instant::now();
        let rows = session.execute(READ, ("key",)).await.unwrap();
        assert_took(start, millis(2500));
        let [slow, fast] = coordinators(cluster)[..] else { panic!("not two attempts") };
        assert_ne!(slow, fast);
        assert_eq!(rows.coordinator(), Some(&node(&session, fast)));
        assert_eq!((session.state().speculations, session.state().speculations_won), (1, 1));

        assert_eq!(state(&session, slow).orphans, 1);
        cluster.release();
        settle().await;
        assert_eq!(state(&session, slow).orphans, 0);
    });
}

#[test]
fn the_first_attempt_may_still_win() {
    for second in [Action::ignore(), Action::hang_up(), Reply::error(code::OVERLOADED, "busy").into()] {
        scenario(2, async |cluster| {
            let session = connect(cluster, cluster.builder()).await;
            cluster.script([Action::answer().after(secs(4)), second]);
            let start = Instant::now();
            read(&session, "key").await.unwrap();
            assert_took(start, secs(4));
            assert_eq!((session.state().speculations, session.state().speculations_won), (1, 0));
        });
    }
}

#[test]
fn only_an_idempotent_unpinned_request_is_sent_twice() {
    scenario(3, async |cluster| {
        let session = connect(cluster, cluster.builder()).await;
        cluster.on_statement(|_| Action::answer().after(secs(4)));
        session.execute(WRITE, ("key",)).await.unwrap();
        session.execute(CONDITIONAL, ("key",)).await.unwrap();
        session.execute(READ, ("key",)).idempotent(false).await.unwrap();
        session.execute(READ, ("key",)).node(&node(&session, 1)).await.unwrap();
        assert_eq!(cluster.statements().len(), 4);
        session.execute(WRITE, ("key",)).idempotent(true).await.unwrap();
        assert_eq!(cluster.statements().len(), 6);
    });
}

#[test]
fn extra_attempts_are_spaced_out_and_share_one_deadline() {
    scenario(5, async |cluster| {
        let session = connect(cluster, cluster.builder().speculation(Speculation::after(millis(500), 2))).await;
        cluster.on_statement(|_| Action::ignore());
        let start = Instant::now();
        let outcome = session.execute(WRITE, ("key",)).idempotent(true).deadline(secs(3)).await;
        assert!(expect_error(outcome, ErrorKind::Timeout, &[]).may_have_applied());
        assert_took(start, secs(3));
        let delays: Vec<_> = cluster.statements().iter().map(|seen| (seen.at - start).as_millis() / 250).collect();
        assert_eq!(delays, [0, 2, 4]);
    });
}

#[test]
fn speculation_can_be_switched_off() {
    scenario(3, async |cluster| {
        let session = connect(cluster, cluster.builder().speculation(Speculation::never())).await;
        cluster.script([Action::answer().after(secs(10))]);
        read(&session, "key").await.unwrap();
        assert_eq!(cluster.statements().len(), 1);
    });
}

#[test]
fn with_one_node_a_slow_reply_is_simply_awaited() {
    scenario(1, async |cluster| {
        let session = connect(cluster, cluster.builder()).await;
        cluster.script([Action::answer().after(secs(10))]);
        read(&session, "key").await.unwrap();
        assert_eq!((cluster.statements().len(), session.state().speculations), (1, 0));
    });
}

#[test]
fn speculation_draws_on_the_retry_budget() {
    scenario(3, async |cluster| {
        let session = connect(cluster, cluster.builder().retry_budget(RetryBudget::new(0.0, 5))).await;
        cluster.on_statement(|_| Action::answer().after(secs(4)));
        finish_reads(start_reads(&session, 50).await).await;
        assert_eq!((cluster.statements().len(), session.state().speculations), (55, 5));
    });
}

#[test]
fn a_dropped_request_starts_no_further_attempt() {
    scenario(3, async |cluster| {
        let session = connect(cluster, cluster.builder()).await;
        cluster.on_statement(|_| Action::ignore());
        assert!(timeout(secs(1), read(&session, "key")).await.is_err());
        sleep(secs(20)).await;
        assert_eq!(cluster.statements().len(), 1);
    });
}
