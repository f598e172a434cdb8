//! A keep-alive HTTP client that costs little, as it shares the machine with the server that it measures.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

/// One connection, with one request on it at a time.
pub(crate) struct Http {
    sender: SendRequest<Full<Bytes>>,
    /// Sent as `X-Cassandra-Token`.
    pub(crate) token: String,
}

impl Http {
    pub(crate) async fn connect(address: SocketAddr) -> Result<Self> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        let (sender, connection) = handshake(TokioIo::new(socket)).await?;
        tokio::spawn(connection);
        Ok(Self { sender, token: String::new() })
    }

    /// The body of the reply. Any status but a success is an error.
    pub(crate) async fn send(&mut self, method: Method, path: &str, body: impl Into<Bytes>) -> Result<Bytes> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header("host", "localhost")
            .header("content-type", "application/json")
            .header("x-cassandra-token", &self.token)
            .body(Full::new(body.into()))?;
        self.sender.ready().await?;
        let reply = self.sender.send_request(request).await?;
        let status = reply.status();
        let body = reply.into_body().collect().await?.to_bytes();
        ensure!(status.is_success(), "{path} gave {status}: {}", String::from_utf8_lossy(&body));
        Ok(body)
    }
}
