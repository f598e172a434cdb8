//! How the time of an indexed search changes when a collection grows tenfold.

use std::time::Instant;

use anyhow::{Result, ensure};
use futures::{TryStreamExt, stream};
use ringwire::Session;
use ringwire::documents::{Collection, Json, Layout, field};

use super::IN_FLIGHT;
use crate::report::{Table, figure, p50_and_p99};
use crate::support::announce;
use crate::support::node::{KEYSPACE, RealNode};
use crate::support::order::{order, reference};

/// Searches in each measurement. As many again warm the node up.
const SEARCHES: usize = 2000;

pub(super) async fn growth(session: &Session, node: &RealNode) -> Result<Table> {
    let mut table = Table::new(&["layout", "documents", "search p50 µs", "search p99 µs"]);
    for (layout, small) in [(Layout::Packed, 3000), (Layout::Shredded, 1000)] {
        let collection = Collection::create(session, KEYSPACE, &format!("search_{layout}"), layout).await?;
        for numbers in [0..small, small..10 * small] {
            let documents = numbers.end;
            announce(format_args!("searching {documents} documents, {layout}"));
            let put = |number: u64| collection.put(&number.to_string(), &order(number)).into_future();
            stream::iter(numbers.map(Ok)).try_for_each_concurrent(IN_FLIGHT, put).await?;
            node.process().nodetool(&["flush", KEYSPACE])?;
            search(&collection, documents).await?;
            let (p50, p99) = search(&collection, documents).await?;
            table.add([layout.to_string(), figure(documents as f64), figure(p50), figure(p99)]);
        }
    }
    Ok(table)
}

/// Looks for one order after another by a value that only it holds.
async fn search(collection: &Collection, documents: u64) -> Result<(f64, f64)> {
    let mut times = Vec::new();
    for _ in 0..SEARCHES {
        let number = fastrand::u64(..documents);
        let start = Instant::now();
        let found = collection.find::<Json>(field("reference").eq(reference(number))).await?;
        times.push(start.elapsed());
        ensure!(matches!(&found[..], [(id, _)] if *id == number.to_string()), "a search missed order {number}");
    }
    Ok(p50_and_p99(times))
}
