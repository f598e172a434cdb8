//! The endpoint on a port of its own.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use axum::middleware;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Error, ErrorKind, Result, Session};

const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 9464);

/// Serves the endpoint at `127.0.0.1:9464`, until the result is dropped.
///
/// ```no_run
/// # async fn run(session: ringwire::Session) -> ringwire::Result<()> {
/// let endpoint = ringwire::endpoint::serve(&session).await?;
/// println!("open http://{}", endpoint.address());
/// # Ok(()) }
/// ```
pub async fn serve(session: &Session) -> Result<Endpoint> {
    serve_on(session, DEFAULT_ADDRESS).await
}

/// Serves the endpoint at `address`, until the result is dropped. Port 0 takes any free port.
///
/// On a loopback address it answers only requests made to `localhost` or to an IP address.
pub async fn serve_on(session: &Session, address: SocketAddr) -> Result<Endpoint> {
    let cannot_listen = |error| {
        Error::new(ErrorKind::Config, format!("the endpoint cannot listen on {address}: {error}")).with_source(error)
    };
    let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
    let address = listener.local_addr().map_err(cannot_listen)?;

    let mut routes = super::router(session);
    if address.ip().is_loopback() {
        routes = routes.layer(middleware::map_request(refuse_other_names));
    }
    let stop = CancellationToken::new();
    tokio::spawn(axum::serve(listener, routes).with_graceful_shutdown(stop.clone().cancelled_owned()).into_future());
    Ok(Endpoint { address, _stop: stop.drop_guard() })
}

/// A running endpoint. Dropping it stops the server, which until then keeps its session alive.
#[derive(Debug)]
#[must_use = "the endpoint stops when this is dropped"]
pub struct Endpoint {
    address: SocketAddr,
    _stop: DropGuard,
}

impl Endpoint {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

/// Without this, any web page could read a loopback port by pointing its own DNS name at it.
async fn refuse_other_names(request: Request) -> Result<Request, (StatusCode, &'static str)> {
    if request.headers().get(header::HOST).is_none_or(|host| is_localhost_or_address(host.as_bytes())) {
        Ok(request)
    } else {
        Err((StatusCode::FORBIDDEN, "this endpoint is on loopback: ask for it as localhost or by its IP address\n"))
    }
}

fn is_localhost_or_address(host: &[u8]) -> bool {
    Authority::try_from(host).is_ok_and(|authority| {
        let name = authority.host();
        name.eq_ignore_ascii_case("localhost") || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_that_dns_cannot_move_are_local() {
        for host in ["localhost", "LocalHost:9464", "127.0.0.1:80", "[::1]:9464"] {
            assert!(is_localhost_or_address(host.as_bytes()), "{host}");
        }
        for host in ["", "example.org", "localhost.example.org:9464", "127.0.0.1.example.org", "local host"] {
            assert!(!is_localhost_or_address(host.as_bytes()), "{host}");
        }
    }
}
