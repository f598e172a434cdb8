//! A certificate that holds only a DNS name, which those of a local cluster never do.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use ringwire::net::{BoxFuture, Network, Tcp, Transport};
use ringwire::tls::Tls;
use ringwire::tls::rustls::pki_types::PrivateKeyDer;
use ringwire::tls::rustls::{self, ServerConfig, ServerConnection};
use ringwire::{Error, ErrorKind, Session};

/// Gives every name the one address.
#[derive(Debug)]
struct Resolver(SocketAddr);

impl Network for Resolver {
    fn resolve<'a>(&'a self, _host: &'a str, _port: u16) -> BoxFuture<'a, io::Result<Vec<SocketAddr>>> {
        Box::pin(async { Ok(vec![self.0]) })
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<'_, io::Result<Box<dyn Transport>>> {
        Tcp.connect(address)
    }
}

/// Dials `host`, where a server for `db.example` hangs up after its handshake. Also says whether that succeeded.
async fn dial(host: &str) -> (Error, bool) {
    let made = rcgen::generate_simple_self_signed(["db.example".to_owned()]).unwrap();
    let ca = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&ca, made.cert.pem()).unwrap();
    #[allow(deprecated, reason = "the driver uses ring too")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let config = config.with_no_client_auth().with_single_cert(vec![made.cert.der().clone()], key).unwrap();

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let server = std::thread::spawn(move || {
        let mut connection = ServerConnection::new(Arc::new(config)).unwrap();
        let _ = connection.complete_io(&mut listener.accept().unwrap().0);
        !connection.is_handshaking()
    });
    let builder = Session::builder().contact_point(format!("{host}:{}", address.port())).network(Resolver(address));
    let error = builder.tls(Tls::from_pem_files(ca.path(), None).unwrap()).connect().await.unwrap_err();
    (error, server.join().unwrap())
}

#[tokio::test]
async fn a_certificate_is_checked_against_the_name_that_was_dialled() {
    let (error, shook_hands) = dial("db.example").await;
    assert!(shook_hands, "{error}");
    for host in ["127.0.0.1", "other.example"] {
        let (error, shook_hands) = dial(host).await;
        assert_eq!((error.kind(), shook_hands), (ErrorKind::Tls, false), "{error}");
        assert!(error.message().contains("does not match its name"), "{error}");
    }
}
