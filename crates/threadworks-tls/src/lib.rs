//! The TLS client settings that the threadworks crates share. A program has no need to depend on this crate.
//!
//! Cargo gives every user of rustls in a program the same features, and `rustls::ClientConfig::builder()` panics when
//! both `ring` and `aws-lc-rs` are on. So this crate turns on neither, and installs no default provider. It uses the
//! provider that the program has installed, or else Graviola, which is a crate of its own and needs only Rust to build.

#![forbid(unsafe_code)]

mod error;
mod provider;
mod roots;

pub use error::Error;
pub use provider::provider;
pub use roots::{certificates_in, roots};
pub use rustls;
use rustls::CertificateError;

/// Says why a handshake failed, and what to do about a certificate that cannot be verified.
pub fn explain(cause: &rustls::Error) -> String {
    const REISSUE: &str = "have an authority issue one of X.509 version 3 with the host as its subjectAltName";
    let rustls::Error::InvalidCertificate(fault) = cause else { return format!("TLS failed: {cause}") };
    let problem = match fault {
        // A bad signature is what an authority looks like that has the name of a trusted one, and another key.
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            return format!(
                "its certificate is not signed by a trusted certificate authority ({cause}); \
                 put the CA's certificate in the file that SSL_CERT_FILE names"
            );
        }
        CertificateError::NotValidForNameContext { presented, .. } if presented.is_empty() => {
            "names its host only as its common name"
        }
        // Rustls passes these two on from its verifier, as errors of no type of its own.
        CertificateError::Other(other) if other.to_string() == "UnsupportedCertVersion" => "is of X.509 version 1",
        CertificateError::Other(other) if other.to_string() == "CaUsedAsEndEntity" => "is an authority's own",
        _ => return format!("TLS failed: {cause}"),
    };
    format!("its certificate {problem}, which OpenSSL can verify and this client cannot: {REISSUE}")
}
