//! A throwaway authority, with certificates for a server on loopback and for a client.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::Scratch;

/// Holds `ca.pem`, `server.pem`, `server.key`, `client.pem` and `client.key`.
pub struct Certificates(Scratch);

impl Certificates {
    /// The server's certificate is for 127.0.0.1 alone.
    pub fn new() -> Self {
        let files = Scratch::new();
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "test authority");
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        files.write("ca.pem", authority.pem());
        for name in ["server", "client"] {
            let key = KeyPair::generate().unwrap();
            let certificate = CertificateParams::new(["127.0.0.1".into()])
                .unwrap()
                .signed_by(&key, &authority)
                .unwrap();
            files.write(&format!("{name}.pem"), certificate.pem());
            files.write(&format!("{name}.key"), key.serialize_pem());
        }
        Self(files)
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path(name).display().to_string()
    }
}
