//! Stargate's rows, written and read in Stargate's way through the `scylla` crate: all 64 path columns bound,
//! unused value columns null, and one batch a document.

use std::net::SocketAddr;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::statement::batch::{Batch, BatchType};
use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlValue;
use serde_json::Value;

use crate::support::node::KEYSPACE;

const DEPTH: usize = 64;
const INDEXED: [(&str, &str); 4] =
    [("leaf", "text"), ("text_value", "text"), ("dbl_value", "double"), ("bool_value", "boolean")];

pub(super) struct Baseline {
    session: Session,
    insert: PreparedStatement,
    delete: PreparedStatement,
    select: PreparedStatement,
}

impl Baseline {
    pub(super) async fn create(address: SocketAddr, table: &str) -> Result<Self> {
        let session = SessionBuilder::new().known_node_addr(address).build().await?;
        let table = format!("{KEYSPACE}.{table}");
        let path: Vec<String> = (0..DEPTH).map(|depth| format!("p{depth}")).collect();
        let typed = path.iter().map(|name| (name.as_str(), "text")).chain(INDEXED);
        let (names, definitions): (Vec<_>, Vec<_>) = typed.map(|(name, kind)| (name, format!("{name} {kind}"))).unzip();
        let (path, markers) = (path.join(", "), "?, ".repeat(names.len()));
        let (names, definitions) = (names.join(", "), definitions.join(", "));

        let create = format!("CREATE TABLE {table} (key text, {definitions}, PRIMARY KEY (key, {path}))");
        session.query_unpaged(create, ()).await?;
        for (column, _) in INDEXED {
            session.query_unpaged(format!("CREATE INDEX ON {table} ({column}) USING 'sai'"), ()).await?;
        }
        let insert = format!("INSERT INTO {table} ({names}, key) VALUES ({markers}?) USING TIMESTAMP ?");
        let insert = session.prepare(insert).await?;
        let delete = session.prepare(format!("DELETE FROM {table} USING TIMESTAMP ? WHERE key = ?")).await?;
        let mut select = session.prepare(format!("SELECT {names}, WRITETIME(leaf) FROM {table} WHERE key = ?")).await?;
        select.set_use_cached_result_metadata(true);
        Ok(Self { session, insert, delete, select })
    }

    pub(super) async fn put(&self, id: &str, json: &str) -> Result<()> {
        let millis = i64::try_from(SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis())?;
        let mut leaves = Vec::new();
        shred(&serde_json::from_str(json)?, &mut Vec::new(), &mut leaves);

        let mut batch = Batch::new(BatchType::Unlogged);
        batch.append_statement(self.delete.clone());
        let mut values = vec![vec![Some(CqlValue::BigInt(millis - 1)), text(id)]];
        for mut leaf in leaves {
            leaf.extend([text(id), Some(CqlValue::BigInt(millis))]);
            batch.append_statement(self.insert.clone());
            values.push(leaf);
        }
        self.session.batch(&batch, values).await?;
        Ok(())
    }

    /// Only fetches the rows. It builds no JSON from them, which flatters it.
    pub(super) async fn get(&self, id: &str) -> Result<()> {
        let rows = self.session.execute_unpaged(&self.select, (id,)).await?.into_rows_result()?;
        ensure!(rows.rows_num() > 0, "the baseline lost {id}");
        Ok(())
    }
}

/// The path and value columns of each leaf. Orders hold no empty containers, so those need no markers here.
fn shred(value: &Value, path: &mut Vec<String>, rows: &mut Vec<Vec<Option<CqlValue>>>) {
    let mut descend = |segment: String, child| {
        path.push(segment);
        shred(child, path, rows);
        path.pop();
    };
    match value {
        Value::Object(members) => members.iter().for_each(|(key, child)| descend(key.clone(), child)),
        Value::Array(items) => items.iter().enumerate().for_each(|(at, child)| descend(format!("[{at:06}]"), child)),
        leaf => {
            let segments = path.iter().map(String::as_str).chain(std::iter::repeat("")).take(DEPTH);
            let mut row: Vec<_> = segments.chain(path.last().map(String::as_str)).map(text).collect();
            row.push(leaf.as_str().and_then(text));
            row.push(leaf.as_f64().map(CqlValue::Double));
            row.push(leaf.as_bool().map(CqlValue::Boolean));
            rows.push(row);
        }
    }
}

fn text(value: &str) -> Option<CqlValue> {
    Some(CqlValue::Text(value.to_owned()))
}
