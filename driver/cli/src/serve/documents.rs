//! Reads and writes of one document, or of a path in it.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::http::StatusCode;
use ringwire::documents::{Json, Path, Update, Write};
use serde::Deserialize;

use super::call::{Call, collection_url};
use super::keys;
use super::query::{Query, or_whole};
use super::reply::{self, Refusal, Reply};
use crate::args::CollectionName;

#[derive(Deserialize)]
struct Function {
    operation: Operation,
    value: Option<Json>,
}

#[derive(Deserialize)]
enum Operation {
    #[serde(rename = "$push")]
    Push,
    #[serde(rename = "$pop")]
    Pop,
    #[serde(rename = "$set")]
    Set,
}

pub(super) async fn read(call: Call<'_>, name: &CollectionName, id: &str, path: &[&str]) -> Reply {
    let (path, fields, envelope) = (keys::path(path)?, call.query.fields()?, call.query.envelope(Some(id))?);
    match call.role.open(name).await?.get_at::<Json>(id, &path).select(or_whole(fields)?).await? {
        Some(data) => Ok(envelope.around(data)),
        None if path.is_root() => Err(Refusal::not_found(format_args!("the document {id} does not exist"))),
        None => Err(Refusal::not_found(format_args!("the document {id} does not exist, or has nothing at {path}"))),
    }
}

pub(super) async fn insert(call: Call<'_>, name: &CollectionName) -> Reply {
    let ttl = call.query.ttl()?;
    let document = keys::document(&call.body.json().await?)?;
    let id = expiring(call.open_or_create(name).await?.insert(&document), ttl).await?;
    Ok(reply::located(format!("{}/{id}", collection_url(name)), reply::document_id(StatusCode::CREATED, &id)))
}

pub(super) async fn put(call: Call<'_>, name: &CollectionName, id: &str) -> Reply {
    let ttl = call.query.ttl()?;
    let document = keys::document(&call.body.json().await?)?;
    expiring(call.open_or_create(name).await?.put(id, &document), ttl).await?;
    Ok(reply::document_id(StatusCode::OK, id))
}

pub(super) async fn set(call: Call<'_>, name: &CollectionName, id: &str, path: &[&str]) -> Reply {
    let (path, keeps_ttl) = (keys::path(path)?, keeps_ttl(call.query)?);
    let value = keys::value(&call.body.json().await?)?;
    let write = call.open_or_create(name).await?.set(id, path, &value);
    if keeps_ttl { write.keep_ttl() } else { write }.await?;
    Ok(reply::document_id(StatusCode::OK, id))
}

pub(super) async fn patch(call: Call<'_>, name: &CollectionName, id: &str, path: &[&str]) -> Reply {
    let (path, keeps_ttl) = (keys::path(path)?, keeps_ttl(call.query)?);
    let value = keys::value(&call.body.json().await?)?;
    let write = if is_filled_object(&value) {
        call.open_or_create(name).await?.patch(id, path, &value)
    } else if !path.is_root() && !value.as_str().starts_with(['{', '[']) {
        // As in Stargate, a scalar replaces what is there.
        call.open_or_create(name).await?.set(id, path, &value)
    } else {
        return Err(Refusal::bad_request("a patch must be an object that is not empty, or at a path a scalar"));
    };
    if keeps_ttl { write.keep_ttl() } else { write }.await?;
    Ok(reply::document_id(StatusCode::OK, id))
}

pub(super) async fn delete(call: Call<'_>, name: &CollectionName, id: &str, path: &[&str]) -> Reply {
    let path = keys::path(path)?;
    call.role.open(name).await?.remove(id, path).await?;
    Ok(reply::no_content())
}

/// As in Stargate, every function keeps the document's TTL.
pub(super) async fn function(call: Call<'_>, name: &CollectionName, id: &str, path: &[&str]) -> Reply {
    let (path, envelope) = (keys::path(path)?, call.query.envelope(Some(id))?);
    let Function { operation, value } = call.body.object().await?;
    let collection = call.role.open(name).await?;
    match operation {
        Operation::Push => {
            let value = value.as_ref().map(keys::value).transpose()?;
            Ok(envelope.around(collection.push(id, path, &value).keep_ttl().await?))
        }
        Operation::Pop => Ok(envelope.around(collection.pop::<Json>(id, path).keep_ttl().await?)),
        Operation::Set => {
            collection.update(id, assignments(&path, value)?).keep_ttl().await?;
            Ok(envelope.around("null"))
        }
    }
}

/// The update that `$set` describes: its keys are dotted paths below `base`.
fn assignments(base: &Path, value: Option<Json>) -> Reply<Update> {
    let value = value.filter(is_filled_object);
    let value = value.ok_or_else(|| Refusal::bad_request("the value of $set must be an object, and not empty"))?;
    let mut update = Update::new();
    for (dotted, value) in value.decode::<BTreeMap<String, Json>>()? {
        let relative = Path::parse(&dotted)?;
        if relative.is_root() {
            return Err(Refusal::bad_request("a path of $set may not be empty"));
        }
        let path: Path = base.segments().iter().chain(relative.segments()).cloned().collect();
        update = update.set(path, &keys::value(&value)?);
    }
    Ok(update)
}

/// Stargate ignores a `ttl` here, which would keep for ever what the client meant to expire.
fn keeps_ttl(query: Query<'_>) -> Reply<bool> {
    match query.text("ttl").as_deref() {
        None => query.flag("ttl-auto"),
        Some("auto") => Ok(true),
        Some(_) => Err(Refusal::bad_request("`ttl` is for whole documents; `ttl-auto=true` keeps the document's")),
    }
}

fn expiring<T>(write: Write<T>, ttl: Option<Duration>) -> Write<T> {
    match ttl {
        Some(ttl) => write.ttl(ttl),
        None => write,
    }
}

fn is_filled_object(json: &Json) -> bool {
    json.as_str().starts_with("{\"")
}
