//! TLS and mutual TLS, on rustls. The node's certificate chain and name are both checked.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs, io};

/// The version of rustls whose `ClientConfig` [`Tls::from_config`] takes.
pub use rustls;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{AlertDescription, CertificateError, ClientConfig, RootCertStore};
use tokio_rustls::TlsConnector;

use crate::net::Transport;
use crate::{Error, ErrorKind, Result};

/// How connections are encrypted, and whom they trust.
///
/// A node's certificate must hold the name it was reached by: the DNS name of a contact point, or the IP address of a
/// node that was discovered. Where certificates hold other names, set [`server_name`](Self::server_name) or
/// [`server_names`](Self::server_names).
///
/// ```no_run
/// use ringwire::{Session, tls::Tls};
///
/// # async fn connect() -> ringwire::Result<()> {
/// let tls = Tls::from_pem_files("ca.pem", Some(("client.pem", "client.key")))?.server_name("db.internal");
/// let session = Session::builder().contact_point("10.0.0.1:9042").tls(tls).connect().await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Tls {
    config: Arc<ClientConfig>,
    names: Option<Arc<dyn Fn(SocketAddr) -> String + Send + Sync>>,
}

impl Tls {
    /// Trusts the certificate authorities of the operating system.
    pub fn system_roots() -> Result<Self> {
        Self::load(None, None)
    }

    /// Trusts only the authorities in the PEM file `ca`.
    ///
    /// For mutual TLS, `identity` is the client's certificate chain and its unencrypted private key. One file may hold
    /// both. The files are read now, once.
    pub fn from_pem_files<P: AsRef<Path>>(ca: P, identity: Option<(P, P)>) -> Result<Self> {
        Self::load(Some(ca.as_ref()), identity.as_ref().map(|(chain, key)| (chain.as_ref(), key.as_ref())))
    }

    /// Uses a rustls configuration as it is: for revocation lists, certificates that rotate, or another provider.
    pub fn from_config(config: Arc<ClientConfig>) -> Self {
        Self { config, names: None }
    }

    /// Expects this name in the certificate of every node.
    #[must_use]
    pub fn server_name(self, name: impl Into<String>) -> Self {
        let name = name.into();
        self.server_names(move |_| name.clone())
    }

    /// Expects in each node's certificate the name that `name_of` gives for the address dialled.
    #[must_use]
    pub fn server_names(mut self, name_of: impl Fn(SocketAddr) -> String + Send + Sync + 'static) -> Self {
        self.names = Some(Arc::new(name_of));
        self
    }

    /// With no `ca`, the system's authorities are trusted.
    pub(crate) fn load(ca: Option<&Path>, identity: Option<(&Path, &Path)>) -> Result<Self> {
        // The provider is named because rustls has no default one in an application that links two.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far lighter to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::new(ErrorKind::Config, format!("cannot set up TLS: {error}")))?
            .with_root_certificates(ca.map_or_else(system_authorities, authorities_in)?);
        let config = match identity {
            None => builder.with_no_client_auth(),
            Some((chain, key)) => builder
                .with_client_auth_cert(certificates_in(chain)?, private_key_in(key)?)
                .map_err(|error| unusable(key, format!("it is not a key for {}: {error}", chain.display())))?,
        };
        Ok(Self::from_config(Arc::new(config)))
    }

    /// Runs the handshake. `dialled_name` is the contact point's DNS name, if that is how `address` was found.
    pub(crate) async fn secure(
        &self,
        plain: Box<dyn Transport>,
        address: SocketAddr,
        dialled_name: Option<&str>,
    ) -> Result<Box<dyn Transport>> {
        let name = match (&self.names, dialled_name) {
            (Some(name_of), _) => parse_name(name_of(address))?,
            (None, Some(name)) => parse_name(name.to_owned())?,
            (None, None) => ServerName::from(address.ip()),
        };
        match TlsConnector::from(self.config.clone()).connect(name, plain).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(error) => Err(explain_fault(&error).unwrap_or_else(|| {
                let hint = "the node may have TLS off, or require a client certificate";
                Error::new(ErrorKind::Tls, format!("the connection ended in the TLS handshake ({error}); {hint}"))
            })),
        }
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls")
            .field("client_certificate", &self.config.client_auth_cert_resolver.has_certs())
            .field("custom_names", &self.names.is_some())
            .finish_non_exhaustive()
    }
}

/// The cause of a failed read or write, if TLS is that cause.
///
/// In TLS 1.3 the client's handshake ends before the node has judged its certificate, so a refusal arrives with the
/// first read.
pub(crate) fn explain(error: &io::Error) -> Option<Error> {
    match error.kind() {
        // This is how rustls reports a node that died with no goodbye. Replies have lengths, so none is cut unnoticed.
        io::ErrorKind::UnexpectedEof => Some(Error::new(ErrorKind::Connection, "the node closed the connection")),
        _ => explain_fault(error),
    }
}

fn explain_fault(error: &io::Error) -> Option<Error> {
    use AlertDescription as Alert;
    use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage};

    let cause = error.get_ref()?.downcast_ref::<rustls::Error>()?;
    let message = match cause {
        InvalidCertificate(fault) => format!("the node's certificate {}", describe(fault)),
        AlertReceived(Alert::CertificateRequired) => "the node requires a client certificate".to_owned(),
        AlertReceived(Alert::CertificateExpired) => "the node says that the client certificate has expired".to_owned(),
        AlertReceived(alert @ (Alert::BadCertificate | Alert::CertificateUnknown | Alert::UnknownCA)) => {
            format!("the node requires a client certificate that it trusts, and got none or another ({alert:?})")
        }
        // Cassandra gives some refusals of a client certificate no more telling name.
        AlertReceived(Alert::InternalError) => {
            "the node reports an internal TLS error, perhaps for want of a trusted client certificate; see its log"
                .to_owned()
        }
        AlertReceived(Alert::HandshakeFailure) => {
            "the node refused the TLS handshake: it shares no cipher suite, or requires a client certificate".to_owned()
        }
        InvalidMessage(_) => "the node's answer is not TLS; is TLS on at the node, and on this port?".to_owned(),
        other => format!("TLS failed: {other}"),
    };
    Some(Error::new(ErrorKind::Tls, message).with_source(cause.clone()))
}

/// A node that refuses a client certificate may reset the connection before its reason can be read.
pub(crate) fn suspect_certificate(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Connection => error.context("the node hung up, perhaps for want of a trusted client certificate"),
        _ => error,
    }
}

fn describe(fault: &CertificateError) -> String {
    use CertificateError as Fault;
    match fault {
        Fault::Expired | Fault::ExpiredContext { .. } => "has expired".to_owned(),
        Fault::NotValidYet | Fault::NotValidYetContext { .. } => "is not valid yet; check both clocks".to_owned(),
        Fault::UnknownIssuer => "is from an unknown authority; give that authority's PEM file as tls_ca".to_owned(),
        Fault::BadSignature => "is from an unknown authority that has the name of a trusted one".to_owned(),
        Fault::Revoked => "has been revoked".to_owned(),
        Fault::NotValidForName | Fault::NotValidForNameContext { .. } => {
            format!("does not match its name: {fault}; set the name to expect with tls_name or Tls::server_names")
        }
        other => format!("is not acceptable: {other}"),
    }
}

fn parse_name(name: String) -> Result<ServerName<'static>> {
    ServerName::try_from(name.clone()).map_err(|_| {
        Error::new(ErrorKind::Config, format!("the TLS server name {name:?} is neither a DNS name nor an IP address"))
    })
}

fn system_authorities() -> Result<RootCertStore> {
    let found = rustls_native_certs::load_native_certs();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    if roots.is_empty() {
        let why = found.errors.first().map(|error| format!(" ({error})")).unwrap_or_default();
        let message = format!("the system has no certificate authorities{why}; give a PEM file as tls_ca");
        return Err(Error::new(ErrorKind::Config, message));
    }
    Ok(roots)
}

fn authorities_in(path: &Path) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates_in(path)? {
        roots.add(certificate).map_err(|error| unusable(path, error))?;
    }
    Ok(roots)
}

fn certificates_in(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_slice_iter(&read_pem(path)?).collect::<Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => Err(unusable(path, "it holds no PEM certificate")),
        Ok(found) => Ok(found),
        Err(error) => Err(malformed(path, &error)),
    }
}

fn private_key_in(path: &Path) -> Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(&read_pem(path)?).map_err(|error| match error {
        pem::Error::NoItemsFound => unusable(path, "it holds no unencrypted PEM private key"),
        other => malformed(path, &other),
    })
}

/// The file's ASCII without indentation. That drops what would hide a section: byte order marks, which joined files
/// have inside too, and the zeros of UTF-16.
fn read_pem(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = fs::read(path).map_err(|error| unusable(path, error))?;
    bytes.retain(|byte| (1..0x80).contains(byte));
    Ok(bytes
        .split(|byte| b"\r\n".contains(byte))
        .flat_map(|line| [line.trim_ascii(), b"\n"])
        .flatten()
        .copied()
        .collect())
}

/// The parser's own message may quote a line of the file, and so of a key.
fn malformed(path: &Path, error: &pem::Error) -> Error {
    match error {
        pem::Error::MissingSectionEnd { .. } => unusable(path, "a PEM section has no END line"),
        _ => unusable(path, "it is not well-formed, unencrypted PEM"),
    }
}

fn unusable(path: &Path, why: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Config, format!("cannot use {} for TLS: {why}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_that_dies_reads_as_it_does_without_tls() {
        let error = explain(&io::ErrorKind::UnexpectedEof.into()).unwrap();
        assert_eq!((error.kind(), error.message()), (ErrorKind::Connection, "the node closed the connection"));
    }

    #[test]
    fn every_alert_that_can_mean_a_refused_client_certificate_says_so() {
        use AlertDescription::*;
        for alert in [
            CertificateRequired,
            CertificateExpired,
            BadCertificate,
            CertificateUnknown,
            UnknownCA,
            HandshakeFailure,
            InternalError,
        ] {
            let error = explain(&io::Error::other(rustls::Error::AlertReceived(alert))).unwrap();
            assert!(error.kind() == ErrorKind::Tls && error.message().contains("client certificate"), "{error}");
        }
    }

    #[test]
    fn a_pem_file_is_read_in_any_encoding_and_with_any_line_ends() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for end in ["\n", "\r\n", "\r"] {
            let text = ["\u{feff}-----BEGIN CERTIFICATE-----", "  AQID", " -----END CERTIFICATE----- "].join(end);
            let utf16 = |order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
            for bytes in [text.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
                fs::write(&file, bytes).unwrap();
                assert_eq!(certificates_in(file.path()).unwrap(), [CertificateDer::from(vec![1, 2, 3])]);
            }
        }
    }
}
