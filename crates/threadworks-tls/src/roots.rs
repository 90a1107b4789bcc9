//! Which certificate authorities are trusted.

use std::path::Path;

use rustls::pki_types::CertificateDer;
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

use crate::Error;

/// The system's root certificates, and those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name. They are read anew at each
/// call.
///
/// On macOS and Windows either variable replaces the system's roots. Elsewhere only `SSL_CERT_DIR` does, as in OpenSSL.
///
/// # Errors
///
/// If `SSL_CERT_FILE` names a file that holds no certificate, or if there is no root at all.
pub fn roots() -> Result<Vec<CertificateDer<'static>>, Error> {
    let mut roots = load_native_certs().certs;
    if let Some(file) = std::env::var_os("SSL_CERT_FILE") {
        if !file.is_empty() {
            certificates_in(Path::new(&file), "SSL_CERT_FILE names")?;
        }
        if std::env::var_os("SSL_CERT_DIR").is_none() {
            roots.extend(in_system_directories());
        }
    }
    if roots.is_empty() {
        let message = "the system has no root certificates: install its ca-certificates package, or set SSL_CERT_FILE";
        return Err(Error(message.to_owned()));
    }
    Ok(roots)
}

/// The certificates in a PEM file. `introduction` stands before the file's name in a refusal.
///
/// # Errors
///
/// If the file gives no certificate.
pub fn certificates_in(file: &Path, introduction: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
    let found = load_certs_from_paths(Some(file), None);
    if !found.certs.is_empty() {
        return Ok(found.certs);
    }
    let cause = found.errors.first().map_or_else(|| "it must be in PEM form".to_owned(), ToString::to_string);
    Err(Error(format!("{introduction} {}, which gives no certificate: {cause}", file.display())))
}

/// `load_native_certs` leaves these out once `SSL_CERT_FILE` is set.
#[cfg(all(unix, not(target_os = "macos")))]
fn in_system_directories() -> Vec<CertificateDer<'static>> {
    let directories = openssl_probe::candidate_cert_dirs();
    directories.flat_map(|directory| load_certs_from_paths(None, Some(directory)).certs).collect()
}

#[cfg(not(all(unix, not(target_os = "macos"))))]
fn in_system_directories() -> Vec<CertificateDer<'static>> {
    Vec::new()
}
