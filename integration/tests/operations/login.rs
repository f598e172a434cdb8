use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use ringwire::auth::{CredentialProvider, Credentials, PasswordAuthenticator};
use ringwire::net::{BoxFuture, Network, Tcp, Transport};
use ringwire::{Error, ErrorKind, ProtocolVersion, Result, Session};
use ringwire_integration::eventually;
use tokio::task::JoinSet;

use crate::{anonymous, create_role, secure_node, superuser};

#[derive(Clone, Debug)]
struct Vault(Arc<Mutex<Result<Credentials>>>);

impl CredentialProvider for Vault {
    fn credentials(&self) -> BoxFuture<'_, Result<Credentials>> {
        Box::pin(async { self.0.lock().unwrap().clone() })
    }
}

/// TCP whose open connections can be cut.
#[derive(Clone, Debug, Default)]
struct Wires(Arc<Mutex<JoinSet<Copied>>>);

type Copied = io::Result<(u64, u64)>;

impl Network for Wires {
    fn resolve<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Vec<SocketAddr>>> {
        Tcp.resolve(host, port)
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<'_, io::Result<Box<dyn Transport>>> {
        Box::pin(async move {
            let mut socket = Tcp.connect(address).await?;
            let (near, mut far) = tokio::io::duplex(65_536);
            self.0.lock().unwrap().spawn(async move { tokio::io::copy_bidirectional(&mut far, &mut socket).await });
            Ok(Box::new(near) as Box<dyn Transport>)
        })
    }
}

async fn read_local(session: &Session) -> Result<String> {
    Ok(session.execute("SELECT key FROM system.local", ()).await?.one::<(String,)>()?.0)
}

#[tokio::test]
async fn a_password_of_any_characters_works_from_a_url() {
    let role = create_role(&superuser().await, "p@ss:w/rd?% ü").await;
    let address = secure_node().nodes()[0].address();
    for protocol in [4, 5] {
        let url = format!("cassandra://{role}:p@ss:w%2Frd%3F%25%20ü@{address}?protocol={protocol}");
        assert_eq!(read_local(&Session::connect(&url).await.unwrap()).await.unwrap(), "local");
    }
}

#[tokio::test]
async fn a_wrong_password_is_refused_and_never_shown() {
    for protocol in [ProtocolVersion::V4, ProtocolVersion::V5] {
        let builder = anonymous().protocol(protocol).credentials("cassandra", "hunter2");
        let error = builder.clone().connect().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Authentication, "{error}");
        assert!(error.to_string().contains("password are incorrect"), "{error}");
        assert!(!format!("{builder:?} {error} {error:?}").contains("hunter2"));
    }
}

#[tokio::test]
async fn a_missing_login_is_named() {
    let error = anonymous().connect().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Authentication, "{error}");
}

#[tokio::test]
async fn a_missing_permission_leaves_the_session_usable() {
    let role = create_role(&superuser().await, "hunter2").await;
    let session = anonymous().credentials(role, "hunter2").connect().await.unwrap();
    let error = session.execute("SELECT * FROM system_auth.roles", ()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unauthorized, "{error}");
    assert_eq!(read_local(&session).await.unwrap(), "local");
    assert!(!format!("{session:?} {:?}", session.state()).contains("hunter2"));
}

#[tokio::test]
async fn a_providers_error_reaches_the_caller() {
    let vault = Vault(Arc::new(Mutex::new(Err(Error::new(ErrorKind::Authentication, "the vault is sealed")))));
    let error = anonymous().authenticator(PasswordAuthenticator::new(vault)).connect().await.unwrap_err();
    assert!(error.to_string().contains("the vault is sealed"), "{error}");
}

#[tokio::test]
async fn a_session_reconnects_with_the_rotated_password() {
    let admin = superuser().await;
    let role = create_role(&admin, "old").await;
    let (vault, wires) = (Vault(Arc::new(Mutex::new(Ok(Credentials::new(&role, "old"))))), Wires::default());
    let builder = anonymous().authenticator(PasswordAuthenticator::new(vault.clone())).network(wires.clone());
    let session = builder.connect().await.unwrap();

    // The server lets a password change only once in five seconds.
    let alter = format!("ALTER ROLE {role} WITH PASSWORD = 'new'");
    eventually("the password changes", async || admin.execute(&alter, ()).await.is_ok()).await;
    let old_login = || anonymous().credentials(&role, "old").connect();
    eventually("the node forgets the old password", async || old_login().await.is_err()).await;
    assert_eq!(read_local(&session).await.unwrap(), "local");

    wires.0.lock().unwrap().abort_all();
    let last_error = || session.state().nodes[0].last_error.as_ref().map(Error::kind);
    eventually("the old password is refused", async || last_error() == Some(ErrorKind::Authentication)).await;
    *vault.0.lock().unwrap() = Ok(Credentials::new(&role, "new"));
    eventually("the session is back", async || read_local(&session).await.is_ok()).await;
}
