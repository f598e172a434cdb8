//! Gives a real node the tables that the responder pretends to have.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use ringwire::Session;

use super::job::{INSERT, NAME, PAGE_ROWS};

/// The rows of `users`.
pub(super) const USERS: u64 = 1024;
/// The partitions of `history`, each one page long.
pub(super) const HISTORIES: u64 = 4;

pub(super) async fn fill(url: &str) -> Result<()> {
    let session = Session::connect(url).await?;
    let columns = "id bigint, name text, visits int, score double";
    session.execute(format!("CREATE TABLE bench.users ({columns}, PRIMARY KEY (id))"), ()).await?;
    session.execute(format!("CREATE TABLE bench.history ({columns}, PRIMARY KEY (id, visits))"), ()).await?;

    let into_history = INSERT.replace("users", "history");
    let users = (0..USERS).map(|id| (INSERT, id, 0));
    let history = (0..HISTORIES).flat_map(|id| (0..PAGE_ROWS).map(move |visit| (id, visit)));
    stream::iter(users.chain(history.map(|(id, visit)| (into_history.as_str(), id, visit))))
        .map(|(insert, id, visit)| session.execute(insert, (id as i64, NAME, visit as i32, 0.5)).into_future())
        .buffer_unordered(128)
        .try_for_each(|_| async { Ok(()) })
        .await?;
    session.close().await;
    Ok(())
}
