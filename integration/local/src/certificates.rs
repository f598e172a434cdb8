//! A throwaway certificate authority, with a certificate for the nodes and one for clients.

use std::fs;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::error::During;
use crate::ports::{MAX_NODES, address_of, spare_address_of};
use crate::{Error, Result};

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// The PEM files of a cluster that offers TLS. They are generated anew at each start of the cluster.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TlsFiles {
    /// The certificate of the authority that signed the others.
    pub ca: PathBuf,
    /// A client's certificate, for mutual TLS.
    pub client_cert: PathBuf,
    /// That client's private key.
    pub client_key: PathBuf,
    /// The nodes' private key and certificate, which is valid for their addresses and for `localhost`.
    /// Nodes read it again on `nodetool reloadssl`.
    pub keystore: PathBuf,
}

impl TlsFiles {
    pub(crate) fn generate(cluster_folder: &Path) -> Result<Self> {
        let folder = cluster_folder.join("tls");
        let files = Self {
            ca: folder.join("ca.pem"),
            client_cert: folder.join("client.pem"),
            client_key: folder.join("client.key"),
            keystore: folder.join("node.pem"),
        };
        let contents = files.contents().map_err(|cause| Error::Setup(format!("cannot make certificates: {cause}")))?;
        fs::create_dir_all(&folder)
            .and_then(|()| contents.iter().try_for_each(|(path, pem)| fs::write(path, pem)))
            .during(format_args!("write to {}", folder.display()))?;
        Ok(files)
    }

    pub(crate) fn url_options(&self, is_mutual: bool) -> String {
        let option = |name: &str, path: &Path| {
            format!("&{name}={}", percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED_IN_PATHS))
        };
        let mut options = format!("tls=true{}", option("tls_ca", &self.ca));
        if is_mutual {
            options += &(option("tls_cert", &self.client_cert) + &option("tls_key", &self.client_key));
        }
        options
    }

    fn contents(&self) -> Result<[(&Path, String); 4], rcgen::Error> {
        let mut authority = subject("ringwire-local authority", Vec::new())?;
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let addresses = (0..MAX_NODES).flat_map(|node| [address_of(node), spare_address_of(node)]);
        let names = addresses.map(|ip| ip.to_string()).chain(["localhost".to_owned()]).collect();
        let (node_key, client_key) = (KeyPair::generate()?, KeyPair::generate()?);
        let node = subject("ringwire-local node", names)?.signed_by(&node_key, &authority)?;
        let client = subject("ringwire-local client", Vec::new())?.signed_by(&client_key, &authority)?;
        Ok([
            (&self.ca, authority.pem()),
            (&self.client_cert, client.pem()),
            (&self.client_key, client_key.serialize_pem()),
            (&self.keystore, node_key.serialize_pem() + &node.pem()),
        ])
    }
}

fn subject(common_name: &str, names: Vec<String>) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    Ok(params)
}
