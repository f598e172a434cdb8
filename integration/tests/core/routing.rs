//! The ring and the default routing on three nodes, with `nodetool` and `system_views.clients` as witnesses.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ringwire::cluster::Node;
use ringwire::{Batch, Consistency, Session, Token, Uuid};
use ringwire_integration::{eventually, three_nodes, unique};

use crate::support::{Server, create_keyspace};

fn nodetool(arguments: &[&str]) -> String {
    three_nodes().nodes()[0].nodetool(arguments).unwrap()
}

fn replicas(session: &Session, keyspace: &str, token: Token) -> BTreeSet<IpAddr> {
    session.cluster().replicas(keyspace, token).map(|node| node.address().ip()).collect()
}

/// The addresses in a list from `nodetool`, where each may have a port.
fn addresses(list: &str) -> BTreeSet<IpAddr> {
    list.split([',', ' ', '\n', ':', '/']).filter_map(|word| word.parse().ok()).collect()
}

fn between<'a>(text: &'a str, start: &str, end: char) -> &'a str {
    text.split_once(start).and_then(|(_, rest)| rest.split_once(end)).unwrap().0
}

/// Checks both ends of every range of the ring.
fn assert_ring_equals_nodetools(session: &Session, keyspace: &str) {
    let ring = nodetool(&["describering", keyspace]);
    let ranges: Vec<_> = ring.lines().filter(|line| line.contains("start_token:")).collect();
    assert_eq!(ranges.len(), session.cluster().tokens().len());
    for range in ranges {
        let [start, end] = ["start_token:", "end_token:"].map(|key| between(range, key, ',').parse::<i64>().unwrap());
        for token in [start + 1, end] {
            assert_eq!(
                replicas(session, keyspace, Token(token)),
                addresses(between(range, " endpoints:[", ']')),
                "{range}"
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn one_contact_point_reveals_every_node() {
    let local = three_nodes().nodes();
    let session = Session::connect(&format!("cassandra://{}", local[1].address())).await.unwrap();
    let cluster = session.cluster();
    assert_eq!(cluster.nodes().len(), 3);
    for expected in local {
        let node = cluster.nodes().iter().find(|node| node.address() == expected.address()).unwrap();
        assert_eq!((node.datacenter(), node.rack(), node.tokens().len()), ("dc1", expected.rack(), 4));
        let rows = session.execute("SELECT host_id FROM system.local", ()).node(node).await.unwrap();
        assert_eq!(rows.one::<(Uuid,)>().unwrap(), (node.host_id(),));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn replicas_equal_nodetools() {
    let session = Server::ThreeNodes.session(&[]).await;
    let keyspace = create_keyspace(&session, "'class': 'SimpleStrategy', 'replication_factor': 2").await;
    assert_ring_equals_nodetools(&session, &keyspace);

    // Every range now has a replica in each rack.
    let by_rack = "{'class': 'NetworkTopologyStrategy', 'dc1': 2}";
    session.execute(format!("ALTER KEYSPACE {keyspace} WITH replication = {by_rack}"), ()).await.unwrap();
    assert_ring_equals_nodetools(&session, &keyspace);

    session.execute(format!("CREATE TABLE {keyspace}.t (k text PRIMARY KEY)"), ()).await.unwrap();
    let select = session.prepare(format!("SELECT k FROM {keyspace}.t WHERE k = ?")).await.unwrap();
    for key in ["a", "thirteen-byte", "seventeen-letters"] {
        let expected = addresses(&nodetool(&["getendpoints", &keyspace, "t", key]));
        assert_eq!(replicas(&session, &keyspace, select.token((key,)).unwrap().unwrap()), expected, "{key}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_servers_see_requests_arrive_at_the_replica() {
    const ROUNDS: i64 = 100;

    let witness = Server::ThreeNodes.session(&[]).await;
    let name = unique("application");
    // Connected before the keyspace exists, so that it has to learn of it from an event.
    let session = Server::ThreeNodes.builder().await.application_name(&name).connect().await.unwrap();
    let keyspace = create_keyspace(&witness, "'class': 'NetworkTopologyStrategy', 'dc1': 1").await;
    witness.execute(format!("CREATE TABLE {keyspace}.t (k int PRIMARY KEY)"), ()).await.unwrap();
    eventually("the keyspace is known", async || !replicas(&session, &keyspace, Token(0)).is_empty()).await;
    eventually("every pool is open", async || session.state().nodes.iter().all(|node| node.connections > 0)).await;

    let insert = format!("INSERT INTO {keyspace}.t (k) VALUES (?)");
    let select = session.prepare(format!("SELECT k FROM {keyspace}.t WHERE k = ?")).await.unwrap();
    for k in 0..3 {
        let owner = addresses(&nodetool(&["getendpoints", &keyspace, "t", &k.to_string()]));
        let before = requests_seen(&witness, &name).await;
        for _ in 0..ROUNDS {
            session.execute(&insert, (k,)).await.unwrap();
            session.execute(&select, (k,)).await.unwrap();
            session.execute(&*Batch::unlogged().add(&insert, (k,)), ()).await.unwrap();
        }
        for (address, count) in requests_seen(&witness, &name).await {
            // The slack is for preparing, and for the control connection.
            let seen = count - before[&address];
            assert!(if owner.contains(&address) { seen >= 3 * ROUNDS } else { seen < 30 }, "{address} saw {seen}");
        }
    }
}

/// How many requests each node has had from an application.
async fn requests_seen(witness: &Session, application: &str) -> BTreeMap<IpAddr, i64> {
    let mut seen = BTreeMap::new();
    for node in witness.cluster().nodes() {
        let clients = "SELECT client_options['APPLICATION_NAME'], request_count FROM system_views.clients";
        let rows = witness.execute(clients, ()).node(node).await.unwrap();
        let ours = rows.all::<(Option<&str>, i64)>().unwrap().into_iter().filter(|row| row.0 == Some(application));
        seen.insert(node.address().ip(), ours.map(|(_, count)| count).sum());
    }
    seen
}

#[tokio::test(flavor = "multi_thread")]
async fn requests_with_no_partition_take_turns() {
    let session = Server::ThreeNodes.session(&[]).await;
    eventually("every node is up", async || session.cluster().nodes().iter().all(Node::is_up)).await;
    let mut served = BTreeMap::<_, u32>::new();
    for _ in 0..90 {
        let rows = session.execute("SELECT rpc_address FROM system.local", ()).await.unwrap();
        *served.entry(rows.one::<(IpAddr,)>().unwrap().0).or_default() += 1;
    }
    assert!(served.len() == 3 && served.values().all(|count| (25..=35).contains(count)), "{served:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_table_is_usable_on_every_node_at_once() {
    let session = Server::ThreeNodes.session(&["CREATE TABLE fresh (k int PRIMARY KEY)"]).await;
    for node in session.cluster().nodes() {
        session.execute("INSERT INTO fresh (k) VALUES (1)", ()).node(node).consistency(Consistency::All).await.unwrap();
    }
}
