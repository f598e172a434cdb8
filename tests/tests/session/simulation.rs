//! Seeded runs that mix delays, errors, resets, cancellations and changes of topology.
//!
//! `RINGWIRE_SEEDS=100..5000` runs other seeds, and `RINGWIRE_SEEDS=17..18` repeats one.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use ringwire::policy::Speculation;
use ringwire::{Batch, ErrorKind, PoolSettings, Session, SessionBuilder};
use ringwire_tests::wire::{Event, Reply, code};
use ringwire_tests::{Action, Reach, ScriptedCluster, Seen, Stage};
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep, timeout};

use crate::support::*;

const DURATION: Duration = secs(60);
const CLIENTS: usize = 24;

/// For each key, the timestamp of each attempt that a node ran. Every request has a key of its own.
type Ledger = Arc<Mutex<HashMap<Vec<u8>, Vec<Option<i64>>>>>;

/// How one request ended.
#[derive(Debug)]
struct Record {
    key: String,
    kind: Kind,
    /// `None` if it was dropped.
    outcome: Option<ringwire::Result<()>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Read,
    IdempotentWrite,
    Increment,
    BatchOfIncrements,
}

#[test]
fn every_request_ends_once_with_its_own_reply_and_nothing_leaks() {
    let mut endings = HashSet::new();
    for seed in seeds() {
        println!("seed {seed}");
        scenario(3, async |cluster| {
            fastrand::seed(seed);
            let records = simulate(cluster, Rng::with_seed(seed)).await;
            endings.extend(records.into_iter().map(|record| Some(record.outcome?.map_err(|error| error.kind()))));
        });
    }
    let errors = [ErrorKind::Timeout, ErrorKind::Connection, ErrorKind::WriteTimeout].map(|kind| Some(Err(kind)));
    assert!(errors.iter().chain(&[None, Some(Ok(()))]).all(|ending| endings.contains(ending)), "only {endings:?}");
}

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("RINGWIRE_SEEDS") else { return 0..16 };
    let (first, end) = range.split_once("..").expect("RINGWIRE_SEEDS is a range, such as 0..100");
    first.parse().unwrap()..end.parse().unwrap()
}

async fn simulate(cluster: &ScriptedCluster, mut random: Rng) -> Vec<Record> {
    cluster.name("db.test", [cluster.node(0).address()]);
    let session = connect(cluster, settings(cluster, &mut random)).await;
    if random.u8(..8) == 0 {
        log_everything();
    }
    let ledger = Ledger::default();
    let (mut fate, entries) = (random.fork(), ledger.clone());
    cluster.on(move |seen| Some(misbehave(&mut fate, seen, &entries)));

    let clients: Vec<_> = (0..CLIENTS).map(|name| tokio::spawn(client(session.clone(), name, random.fork()))).collect();
    let end = Instant::now() + DURATION;
    while Instant::now() < end {
        sleep(millis(random.u64(..4000))).await;
        disturb(cluster, &mut random);
    }
    let records: Vec<_> = futures::future::try_join_all(clients).await.unwrap().into_iter().flatten().collect();

    cluster.behave();
    cluster.release();
    cluster.nodes().iter().for_each(|node| node.set(Reach::Running));
    sleep(secs(400)).await;
    records.iter().for_each(|record| audit(record, &ledger));
    check_at_rest(cluster, &session).await;
    if random.bool() {
        session.close().await;
    }
    records
}

fn settings(cluster: &ScriptedCluster, random: &mut Rng) -> SessionBuilder {
    let (version, compression) = random.choice(MODES).unwrap();
    let builder = cluster.bare_builder().url("cassandra://db.test/shop").protocol(version).compression(compression);
    if random.u8(..4) == 0 {
        return builder;
    }
    let pool = PoolSettings::local().connections(1, random.usize(1..4)).idle_timeout(secs(5));
    let pool = pool.requests_per_connection(random.usize(3..12)).growth_threshold(2).max_orphans(random.usize(1..3));
    builder
        .local_pool(pool.queue_length(random.usize(..8)).queue_timeout(millis(random.u64(1..3000))))
        .speculation(Speculation::after(millis(random.u64(1..500)), random.u32(1..3)))
        .attempt_timeout(millis(random.u64(300..8000)))
        .heartbeat(secs(5), secs(4))
}

/// What a node does with one request. Those that it runs, or may have run, go in the ledger.
fn misbehave(random: &mut Rng, seen: &Seen, ledger: &Ledger) -> Action {
    let roll = random.u16(..if seen.is_application() { 400 } else { 200 });
    let (action, has_run) = match roll {
        0 => (Action::hang_up(), random.bool()),
        1 => (Action::answer().edit(Stage::Wire, |bytes| bytes.truncate(bytes.len() / 2)).then_close(), true),
        2..4 => (Action::hold(), true),
        4..10 => (Action::answer().after(millis(random.u64(..6000))), true),
        200..206 => (Reply::Unavailable.into(), false),
        206..210 => (Reply::error(code::BOOTSTRAPPING, "joining").into(), false),
        210..216 => (Reply::error(code::OVERLOADED, "busy").into(), false),
        216..224 if seen.text() == READ => (Reply::ReadTimeout { received: 1, data_present: false }.into(), false),
        216..224 => (Reply::WriteTimeout("SIMPLE").into(), true),
        _ if random.bool() => (Action::answer().after(millis(random.u64(..100))), true),
        _ => (Action::answer(), true),
    };
    if let Some(key) = seen.key().filter(|_| has_run) {
        ledger.lock().entry(key.to_vec()).or_default().push(seen.timestamp);
    }
    action
}

fn disturb(cluster: &ScriptedCluster, random: &mut Rng) {
    let nodes = cluster.nodes();
    let index = random.usize(..nodes.len());
    let node = &nodes[index];
    match random.u8(..12) {
        0 => node.set(Reach::Stopped),
        1 => node.set(Reach::Frozen),
        2 => node.set(Reach::Partitioned),
        3 => node.close_connections(),
        4 => node.forget_prepared(),
        5 if nodes.len() < 6 => cluster.announce(Event::NewNode(cluster.add_node("dc1", "rack1").address())),
        // The first node stays a member, since the contact name leads to it.
        6 if index > 0 => {
            node.set(Reach::Stopped);
            node.configure(|node| (node.is_member, node.address) = (false, (node.address.ip(), 1).into()));
            cluster.announce(Event::RemovedNode(node.address()));
        }
        7 => {
            node.set(Reach::Stopped);
            let address = ([127, 78, random.u8(..2), index as u8], random.u16(9042..9044)).into();
            node.configure(|node| node.address = address);
            node.set(Reach::Running);
            cluster.name("db.test", [nodes[0].address()]);
            cluster.announce(Event::Up(node.address()));
        }
        8 => cluster.announce(Event::Down(node.address())),
        _ => {
            nodes.iter().for_each(|node| node.set(Reach::Running));
            cluster.announce(Event::Up(node.address()));
        }
    }
}

async fn client(session: Session, name: usize, mut random: Rng) -> Vec<Record> {
    let (end, mut records) = (Instant::now() + DURATION, Vec::new());
    while Instant::now() < end {
        let key = format!("{name}/{}", records.len());
        let kind =
            random.choice([Kind::Read, Kind::IdempotentWrite, Kind::Increment, Kind::BatchOfIncrements]).unwrap();
        let request = match kind {
            Kind::Read => session.execute(READ, (&key,)),
            Kind::IdempotentWrite => session.execute(WRITE, (&key,)).idempotent(true),
            Kind::Increment => session.execute(WRITE, (&key,)),
            Kind::BatchOfIncrements => session.execute(&*Batch::counter().add(WRITE, (&key,)).add(WRITE, ("",)), ()),
        };
        let (deadline, start) = (millis(random.u64(1..8000)), Instant::now());
        let patience = if random.u8(..8) == 0 { millis(random.u64(..100)) } else { secs(3600) };
        let outcome = if random.bool() {
            timeout(patience, request.deadline(deadline)).await
        } else {
            timeout(patience, request.deadline(deadline).spawn()).await
        };
        assert!(start.elapsed() <= deadline + millis(150), "{key} took {:?} of {deadline:?}", start.elapsed());
        let outcome = outcome.ok().map(|rows| rows.map(|rows| assert!(kind != Kind::Read || echo(&rows) == key)));
        records.push(Record { key, kind, outcome });
        sleep(millis(random.u64(..600))).await;
    }
    records
}

fn audit(record: &Record, ledger: &Ledger) {
    let runs = ledger.lock().remove(record.key.as_bytes()).unwrap_or_default();
    assert!(runs.iter().all(|&timestamp| timestamp == runs[0]), "{record:?} had the timestamps {runs:?}");
    if matches!(record.kind, Kind::Increment | Kind::BatchOfIncrements) {
        assert!(runs.len() <= 1, "{record:?} ran {} times", runs.len());
    }
    match &record.outcome {
        Some(Ok(())) => assert!(!runs.is_empty(), "{record:?} never ran"),
        Some(Err(error)) if record.kind != Kind::Read => {
            assert!(runs.is_empty() || error.may_have_applied(), "{record:?} ran")
        }
        _ => {}
    }
}

/// Once the faults are over, the session must be as if they had never been.
async fn check_at_rest(cluster: &ScriptedCluster, session: &Session) {
    let mut members = Vec::new();
    for (index, scripted) in cluster.nodes().iter().enumerate() {
        scripted.configure(|node| members.extend(node.is_member.then_some(index)));
    }
    assert_eq!(session.cluster().nodes().len(), members.len());
    for &index in &members {
        let state = state(session, index);
        let leftovers = [state.in_flight, state.queued, state.orphans, state.retiring_connections];
        assert_eq!((state.connections, leftovers), (1, [0; 4]), "{state:?}");
        assert_eq!(state.address, cluster.node(index).address());
    }
    assert_eq!(nodes_in_use(cluster, session).await, members);
    assert_eq!(cluster.client_sockets(), members.len() + 1);
    // A socket has a task at the node's end and two at the driver's; each pool and the session have one or two more.
    assert!(Handle::current().metrics().num_alive_tasks() <= 5 * cluster.client_sockets());
}
