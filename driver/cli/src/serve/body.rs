//! The body of a request, read within limits of size and time.

use std::io::Read;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use ringwire::documents::Json;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::reply::{Refusal, Reply};
use crate::input::decoded;

const READ_TIMEOUT: Duration = Duration::from_secs(60);
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct RequestBody {
    body: Body,
    pub(super) limit: usize,
}

impl RequestBody {
    pub(super) fn new(body: Body, limit: usize) -> Self {
        Self { body, limit }
    }

    pub(super) async fn json(&mut self) -> Reply<Json> {
        Ok(Json::parse(&self.text().await?)?)
    }

    pub(super) async fn object<T: DeserializeOwned>(&mut self) -> Reply<T> {
        let text = self.text().await?;
        if !text.trim_start().starts_with('{') {
            return Err(Refusal::bad_request("the body must be a JSON object"));
        }
        serde_json::from_str(&text).map_err(|error| Refusal::bad_request(format_args!("invalid body: {error}")))
    }

    /// Many clients read no reply until they have sent everything, and would see only a reset connection.
    pub(super) fn discard_rest(mut self) {
        if !self.body.is_end_stream() {
            tokio::spawn(timeout(DISCARD_TIMEOUT, async move { while let Some(Ok(_)) = self.body.frame().await {} }));
        }
    }

    async fn text(&mut self) -> Reply<String> {
        let limit = self.limit;
        let too_large = || Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {limit} bytes"));
        if self.body.size_hint().lower() > limit as u64 {
            return Err(too_large());
        }
        let bytes = match timeout(READ_TIMEOUT, Limited::new(&mut self.body, limit).collect()).await {
            Ok(Ok(collected)) => collected.to_bytes(),
            Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(too_large()),
            Ok(Err(error)) => return Err(Refusal::bad_request(format_args!("cannot read the body: {error}"))),
            Err(_) => return Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive")),
        };
        let mut text = String::with_capacity(bytes.len());
        match decoded(&bytes[..]).read_to_string(&mut text) {
            Ok(0) => Err(Refusal::bad_request("the body is empty, and must be JSON")),
            Ok(_) => Ok(text),
            Err(_) => Err(Refusal::bad_request("the body is not UTF-8")),
        }
    }
}
