//! `POST …/batch`: many documents, each a write of its own.

use std::collections::HashSet;

use axum::http::StatusCode;
use ringwire::documents::{Json, Outcomes, Path};
use serde::de::IgnoredAny;
use serde_json::json;

use super::call::Call;
use super::keys;
use super::reply::{self, Refusal, Reply};
use crate::args::CollectionName;
use crate::json::{id_at, id_from};

/// Each document costs a write and a line of the account, however short it is.
const MAX_DOCUMENTS: usize = 100_000;

pub(super) async fn write(call: Call<'_>, name: &CollectionName) -> Reply {
    let ttl = call.query.ttl()?;
    let id_path = call.query.text("id-path").map(|text| Path::parse(&text)).transpose();
    let id_path = id_path.map_err(|error| Refusal::from(error).context("`id-path`"))?;
    let documents = documents(&call.body.json().await?)?;
    let ids = id_path.map(|path| ids(&documents, &path)).transpose()?;

    let collection = call.open_or_create(name).await?;
    let writes = match ids {
        Some(ids) => collection.put_many(ids.into_iter().zip(documents)),
        None => collection.insert_many(documents),
    };
    let outcomes = match ttl {
        Some(ttl) => writes.ttl(ttl).await,
        None => writes.await,
    };
    Ok(account(outcomes))
}

fn documents(body: &Json) -> Reply<Vec<Json>> {
    let count =
        body.decode::<Vec<IgnoredAny>>().map_err(|_| Refusal::bad_request("a batch must be a JSON array"))?.len();
    if count > MAX_DOCUMENTS {
        let cause = format!("the batch has {count} documents, and may have {MAX_DOCUMENTS}");
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, cause));
    }
    let documents: Vec<Json> = body.decode()?;
    let checked = documents.into_iter().enumerate().map(|(index, json)| keys::document(&json).map_err(at(index)));
    checked.collect()
}

fn ids(documents: &[Json], path: &Path) -> Reply<Vec<String>> {
    let mut seen = HashSet::new();
    let mut id = |document| {
        let value = id_at(document, path)?;
        // Stargate takes fractions and booleans too.
        let is_bare = !value.as_str().starts_with(['"', '{', '[', 'n']);
        let id = if is_bare { value.to_string() } else { id_from(&value)? };
        if seen.insert(id.clone()) { Ok(id) } else { Err(format!("the id {id} is a duplicate")) }
    };
    let checked = |(index, document)| id(document).map_err(Refusal::bad_request).map_err(at(index));
    documents.iter().enumerate().map(checked).collect()
}

fn at(index: usize) -> impl Fn(Refusal) -> Refusal {
    move |refusal| refusal.context(format_args!("nothing was written, because of the document at index {index}"))
}

/// With any failure the status is an error, so that a client that knows only `documentIds` notices too.
fn account(outcomes: Outcomes) -> axum::response::Response {
    let total = outcomes.len();
    let (mut written, mut failures, mut worst) = (Vec::new(), Vec::new(), None::<Refusal>);
    for (index, outcome) in outcomes.into_iter().enumerate() {
        let Err(error) = outcome.result else {
            written.push(outcome.id);
            continue;
        };
        let refusal = Refusal::from(error);
        let mut failure = refusal.to_json();
        (failure["index"], failure["documentId"]) = (index.into(), outcome.id.into());
        failures.push(failure);
        if worst.as_ref().is_none_or(|worst| worst.status < refusal.status) {
            worst = Some(refusal);
        }
    }
    let Some(worst) = worst else {
        return reply::json(StatusCode::ACCEPTED, json!({"documentIds": written}).to_string());
    };
    let summary = worst.context(format_args!("{} of {total} documents failed", failures.len()));
    let mut body = summary.to_json();
    (body["documentIds"], body["failures"]) = (written.into(), failures.into());
    reply::json(summary.status, body.to_string())
}
