//! Requests, batches and the frames of replies.

use anyhow::{Result, ensure};
use ringwire::{Batch, Compression, ProtocolVersion};
use ringwire_protocol::envelope::{Header, opcode};
use ringwire_protocol::framing::{Decoder, Encoder};

use crate::meter::Meter;
use crate::meter::Size::{Large, Limit};
use crate::node::Node;

const INSERT: &str = "INSERT INTO items (key, value) VALUES ('key', ?)";
const MAX_REQUEST_BYTES: usize = 16 << 20;
/// A setting below the default, so that ten times as much fits in memory.
const MAX_REPLY_BYTES: usize = 8 << 20;

pub(crate) fn measure(meter: &mut Meter, node: &Node) -> Result<()> {
    let session = &node.session;
    let insert = node.run(|| session.prepare(INSERT))?;
    let (text, size) = (|bytes| "x".repeat(bytes), Limit(MAX_REQUEST_BYTES - 1000));
    meter.measure("request: bytes of a value", size, text, |value| node.run(|| session.execute(&insert, (value,))));
    let statement = |bytes| format!("INSERT INTO items (key) VALUES ('{}')", text(bytes));
    let send = |statement: &String| node.run(|| session.execute(statement, ()).unprepared());
    meter.measure("request: bytes of a statement", size, statement, send);

    let with_payload = |&keys: &usize| {
        let request = || session.execute(&insert, ("x",));
        node.run(|| (0..keys).fold(request(), |request, key| request.custom_payload(key.to_string(), "x")))
    };
    meter.measure("request: keys of a custom payload", Limit(256), |keys| keys, with_payload);

    let batch = |&count: &usize| {
        let mut batch = Batch::unlogged();
        (0..count).for_each(|_| _ = batch.add(&insert, ("x",)));
        node.run(|| session.execute(&batch, ()))
    };
    meter.measure("batch: prepared statements", Limit(u16::MAX.into()), |count| count, batch);
    let batch_of_texts = |&count: &usize| {
        let mut batch = Batch::unlogged();
        (0..count).for_each(|key| _ = batch.add(format!("UPDATE items SET value = ? WHERE key = '{key}'"), ("x",)));
        node.run(|| session.execute(&batch, ()))
    };
    meter.measure("batch: distinct texts to prepare", Large(500), |count| count, batch_of_texts);

    for (version, compression) in [
        (ProtocolVersion::V4, Compression::None),
        (ProtocolVersion::V4, Compression::Lz4),
        (ProtocolVersion::V4, Compression::Snappy),
        (ProtocolVersion::V5, Compression::None),
        (ProtocolVersion::V5, Compression::Lz4),
    ] {
        let name = format!("frame: bytes of a {version} reply, {compression:?}");
        let make = |bytes| reply(version, compression, bytes);
        meter.measure(&name, Limit(MAX_REPLY_BYTES), make, |wire| receive(version, compression, wire));
    }
    Ok(())
}

fn reply(version: ProtocolVersion, compression: Compression, bytes: usize) -> Vec<u8> {
    let header =
        Header { version: 0x80 | version as u8, flags: 0, stream: 0, opcode: opcode::RESULT, length: bytes as u32 };
    let (mut envelope, mut wire) = ([&header.to_bytes()[..], &vec![7; bytes]].concat(), Vec::new());
    Encoder::new(version, compression).encode(&mut envelope, &mut wire);
    wire
}

/// Offers the bytes a little at a time, as a socket does.
fn receive(version: ProtocolVersion, compression: Compression, wire: &[u8]) -> Result<()> {
    const READ_BYTES: usize = 16 << 10;
    let mut decoder = Decoder::new(version, compression, MAX_REPLY_BYTES);
    decoder.started();
    let (mut used, mut offered, mut replies) = (0, 0, 0);
    while offered < wire.len() {
        offered = wire.len().min(offered + READ_BYTES);
        used += decoder.decode(&wire[used..offered], |_, _| replies += 1)?;
    }
    ensure!(replies == 1, "the reply was not delivered");
    Ok(())
}
