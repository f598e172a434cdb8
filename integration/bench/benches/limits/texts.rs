//! Scripts, URLs, cursors and checkpoints.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ringwire::scan::Checkpoint;
use ringwire::{Cursor, cql, documents};

use crate::documents::MAX_KEY_BYTES;
use crate::meter::Size::{Large, Limit};
use crate::meter::{Meter, refused};
use crate::node::Node;

pub(crate) fn measure(meter: &mut Meter, node: &Node) {
    let (split, size) = (|script: &String| cql::split(script), Large(2 << 20));
    let repeat = |text: &'static str| move |bytes: usize| text.repeat(bytes / text.len());
    meter.measure("script: bytes of statements", size, repeat("INSERT INTO t (a) VALUES ('x;''y');\r\n"), split);
    meter.measure("script: bytes of comments", size, repeat("/* ; */ -- ;\n"), split);
    meter.measure("script: bytes of one statement", size, repeat("($$;$$, \"a\" $ / - "), split);
    meter.measure("script: bytes of an open comment", size, repeat("/* "), |script| refused(split(script)));

    let url = |start: &'static str, part: fn(usize) -> String| {
        move |count| format!("cassandra://{start}{}", (0..count).map(part).collect::<String>())
    };
    let hosts = url("node", |number| format!(",node{number}"));
    meter.measure("URL: hosts", Large(20_000), hosts, |url| anyhow::Ok(node.builder().url(url)));
    let options = url("node?", |number| format!("option{number}=1&"));
    let connect = |url: &String| refused(node.run(|| node.builder().url(url).connect()));
    meter.measure("URL: unknown options", Large(20_000), options, connect);

    let cursor = |bytes: usize| sealed(vec![0; bytes - 5]);
    meter.measure("cursor: bytes", Limit(256 << 10), cursor, |text| text.parse::<Cursor>());
    let cursor = |bytes| documents::Cursor::after("i".repeat(bytes)).to_string();
    meter.measure("cursor: bytes of an id", Limit(MAX_KEY_BYTES), cursor, |text| text.parse::<documents::Cursor>());
    meter.measure("checkpoint: bytes", Limit(MAX_CHECKPOINT_BYTES), checkpoint, |text| text.parse::<Checkpoint>());
}

const MAX_CHECKPOINT_BYTES: usize = 64 << 20;

/// The checkpoint of a scan of many ranges that has not begun. Past the limit, that is followed by blank lines.
fn checkpoint(bytes: usize) -> String {
    const TEXT_FOR_A_RANGE: usize = 48;
    let count = (bytes.min(MAX_CHECKPOINT_BYTES) - 100) / TEXT_FOR_A_RANGE;
    let (no_name_id_checksum_or_rows, no_cursor) = ([0; 32], (-1i32).to_be_bytes());
    let mut content = no_name_id_checksum_or_rows.to_vec();
    for after_range in [&[][..], &no_cursor] {
        content.extend((count as u32).to_be_bytes());
        for start in 0..count as i64 {
            for part in [&start.to_be_bytes(), &(start + 1).to_be_bytes(), after_range] {
                content.extend_from_slice(part);
            }
        }
    }
    sealed(content) + &"\n".repeat(bytes.saturating_sub(MAX_CHECKPOINT_BYTES))
}

/// Puts version 1 before the content and a checksum after it, as cursors and checkpoints have.
fn sealed(mut content: Vec<u8>) -> String {
    content.insert(0, 1);
    content.extend(crc32fast::hash(&content).to_be_bytes());
    URL_SAFE_NO_PAD.encode(content)
}
