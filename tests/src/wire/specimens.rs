//! Well-formed replies, to be read back or damaged.

use std::net::SocketAddr;

use super::{Event, Reply, Table, Type, code};

/// A page with scalars, collections and nulls.
pub fn table() -> Table {
    let texts = |texts: &[&str]| {
        let cells = texts.iter().flat_map(|text| [&(text.len() as i32).to_be_bytes(), text.as_bytes()].concat());
        [0, 0, 0, 2].into_iter().chain(cells).collect()
    };
    let full = [vec![0, 0, 0, 7], "två".into(), vec![127, 0, 0, 1], texts(&["a", "b"]), texts(&["k", "v", "l", "w"])];
    Table {
        columns: vec![
            ("id", Type::INT),
            ("name", Type::TEXT),
            ("address", Type::INET),
            ("tags", Type::TEXT_SET),
            ("notes", Type::TEXT_MAP),
        ],
        rows: vec![full.map(Some).into(), vec![None; 5]],
        paging_state: Some(b"next".into()),
    }
}

/// The address in events.
pub fn address() -> SocketAddr {
    "[::1]:9142".parse().unwrap()
}

/// One reply of every kind.
pub fn replies() -> Vec<Reply> {
    let unpaged = Table { paging_state: None, ..table() };
    vec![
        Reply::Ready,
        Reply::Supported,
        Reply::Authenticate("Password"),
        Reply::AuthChallenge(vec![1, 2]),
        Reply::AuthSuccess,
        Reply::Event(Event::NewNode(address())),
        Reply::Event(Event::Down(address())),
        Reply::Event(Event::KeyspaceUpdated("shop")),
        Reply::Void,
        Reply::Rows(table()),
        Reply::SetKeyspace("shop".into()),
        Reply::Prepared { id: vec![7; 16], keyspace: "shop".into(), markers: unpaged.clone(), result: unpaged },
        Reply::SchemaChange,
        Reply::error(code::SYNTAX, "no viable alternative"),
        Reply::Unavailable,
        Reply::ReadTimeout { received: 1, data_present: true },
        Reply::WriteTimeout("BATCH_LOG"),
        Reply::ReadFailure,
        Reply::WriteFailure,
        Reply::CasWriteUnknown,
        Reply::Unprepared(vec![7; 16]),
    ]
}
