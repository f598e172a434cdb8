//! The `cdrs-tokio` crate at its best: prepared and token-aware, with columns read by position.

use anyhow::{Context, Result, bail};
use cdrs_tokio::cluster::NodeTcpConfigBuilder;
use cdrs_tokio::cluster::session::{SessionBuilder, TcpSessionBuilder};
use cdrs_tokio::load_balancing::TopologyAwareLoadBalancingStrategy;
use cdrs_tokio::query_values;
use cdrs_tokio::types::IntoRustByIndex;
use cdrs_tokio::types::rows::Row;

use super::{consume, leak};
use crate::driver::job::{Job, Measurement, NAME, Work};
use crate::driver::measure::measure;

pub(super) async fn run(job: &Job) -> Result<Measurement> {
    let nodes = NodeTcpConfigBuilder::new().with_contact_point(job.address.into()).build().await?;
    let routing = TopologyAwareLoadBalancingStrategy::new(None, false);
    let session = leak(TcpSessionBuilder::new(routing, nodes).build().await?);
    let statement = leak(session.prepare(job.load.work.statement()).await?);

    match job.load.work {
        Work::Insert => {
            let write = move |id: i64| async move {
                Ok(session.exec_with_values(statement, query_values!(id, NAME, 7i32, 0.5f64)).await.map(|_| 0)?)
            };
            measure(job, write).await
        }
        Work::Read | Work::Page => {
            let read = move |id: i64| async move {
                let reply = session.exec_with_values(statement, query_values!(id)).await?;
                let rows = reply.response_body()?.into_rows().context("the reply holds no rows")?;
                Ok(consume(rows.iter().map(user))?)
            };
            measure(job, read).await
        }
        _ => bail!("cdrs-tokio is measured on inserts, reads and pages only"),
    }
}

#[expect(clippy::result_large_err, reason = "the error is the peer's own")]
fn user(row: &Row) -> cdrs_tokio::Result<(i64, String, i32, f64)> {
    Ok((row.get_r_by_index(0)?, row.get_r_by_index(1)?, row.get_r_by_index(2)?, row.get_r_by_index(3)?))
}
