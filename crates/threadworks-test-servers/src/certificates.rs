//! Certificates for a server that speaks TLS.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::account::output_of;

/// A new certificate authority, and a certificate for `localhost` that it has signed. They are made with `openssl`.
#[derive(Debug)]
pub struct Certificates(TempDir);

impl Certificates {
    /// Makes them.
    #[expect(clippy::new_without_default, reason = "each call makes different ones")]
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let for_server = "-CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost \
                          -addext basicConstraints=CA:false";
        for (name, extra) in [("ca", ""), ("server", for_server)] {
            let arguments = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key \
                 -out {name}.pem {extra}"
            );
            output_of(Command::new("openssl").args(arguments.split_whitespace()).current_dir(&directory));
        }
        Self(directory)
    }

    /// As [`new`](Self::new), but the server's is made as PostgreSQL's manual says. It is of X.509 version 1, and has
    /// its host only as its common name.
    pub fn of_version_1() -> Self {
        let certificates = Self::new();
        // OpenSSL 3.2 and later make version 1 only on request.
        let script = "openssl req -new -nodes -subj /CN=localhost -keyout server.key -out server.csr &&
                      { openssl req -x509v1 -in server.csr -CA ca.pem -CAkey ca.key -out server.pem ||
                        openssl x509 -req -in server.csr -CA ca.pem -CAkey ca.key -out server.pem; }";
        output_of(Command::new("sh").args(["-c", script]).current_dir(&certificates.0));
        certificates
    }

    /// The authority's certificate, for a client to trust.
    pub fn authority(&self) -> PathBuf {
        self.0.path().join("ca.pem")
    }

    /// Puts `server.pem` and `server.key` in a server's directory.
    pub(crate) fn install(&self, directory: &Path) {
        for name in ["server.pem", "server.key"] {
            fs::copy(self.0.path().join(name), directory.join(name)).unwrap();
            #[cfg(unix)]
            fs::set_permissions(directory.join(name), fs::Permissions::from_mode(0o600)).unwrap();
        }
    }
}
