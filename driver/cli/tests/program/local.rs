//! `--local`.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::assert_mentions;
use crate::support::http::serve;
use crate::support::process::ringwire;

#[test]
fn commands_share_the_local_node_and_its_data_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let local = |arguments: &[&str]| {
        ringwire(&["--local"]).env("RINGWIRE_DATA_DIR", folder.path().to_str().unwrap()).args(arguments)
    };
    let (server, client) = serve(local(&[]), &[]);
    let client = client.log_in("me", "");
    client.post("/v2/schemas/namespaces", json!({"name": "shop"})).is(201);
    client.put("/v2/namespaces/shop/collections/orders/1", json!({"total": 5})).is(200);
    assert_eq!(local(&["export", "shop.orders", "--raw"]).succeeds(), "{\"total\":5}\n");
    assert_mentions(&local(&["local"]).exits(1).stderr, "running already, at cassandra://127.");
    server.signal(Signal::SIGTERM);
    assert_eq!(server.exit_code(), Some(0));

    // The export hosts the node, and has to outlast the import that waits for the end of its output.
    let (reader, writer) = std::io::pipe().unwrap();
    let mut export = local(&["export", "shop.orders"]);
    export.0.stdout(writer);
    let export = export.spawn();
    export.says("Starting Cassandra");
    let mut import = local(&["import", "shop.copy", "--exported"]);
    import.0.stdin(reader);
    assert_mentions(&import.exits(0).stderr, "Imported 1 document into shop.copy");
    assert_eq!(export.exit_code(), Some(0));
}
