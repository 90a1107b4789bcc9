//! TLS to a store's server, whose address may ask for less than the full check of its certificate.

use std::path::Path;
use std::sync::Arc;

use threadworks_tls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use threadworks_tls::rustls::client::verify_server_cert_signed_by_trust_anchor;
use threadworks_tls::rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use threadworks_tls::rustls::pki_types::pem::PemObject;
use threadworks_tls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use threadworks_tls::rustls::server::ParsedCertificate;
use threadworks_tls::rustls::{
    self, CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    SupportedProtocolVersion,
};
use threadworks_tls::{certificates_in, provider, roots};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};
use x509_cert::spki::SubjectPublicKeyInfoOwned;

use crate::error::{Error, ErrorKind};

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// What a server's certificate must show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Check {
    /// Any certificate will do. The traffic is encrypted, but the server may be anyone.
    Nothing,
    /// A trusted authority has signed it, for whatever name.
    Authority,
    /// A trusted authority has signed it, for the host's name.
    AuthorityAndName,
}

pub(crate) struct TlsSettings<'a> {
    pub check: Check,
    /// A PEM file of the only authorities to trust, in place of the system's.
    pub authorities: Option<&'a Path>,
    /// The PEM files of the client's own certificate and key.
    pub identity: Option<(&'a Path, &'a Path)>,
    pub versions: &'a [&'static SupportedProtocolVersion],
}

impl TlsSettings<'_> {
    pub fn client_config(&self) -> Result<ClientConfig, Error> {
        self.build().map_err(|cause| {
            Error::new(ErrorKind::Unavailable, format!("cannot set up TLS for the store: {cause}")).caused_by(cause)
        })
    }

    fn build(&self) -> Result<ClientConfig, Cause> {
        let provider = provider()?;
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider).with_protocol_versions(self.versions)?;
        let any_name = |trusted| Arc::new(AnyName { trusted, algorithms });
        let builder = match self.check {
            Check::AuthorityAndName => builder.with_root_certificates(self.trusted()?),
            Check::Authority => builder.dangerous().with_custom_certificate_verifier(any_name(Some(self.trusted()?))),
            Check::Nothing => builder.dangerous().with_custom_certificate_verifier(any_name(None)),
        };
        let Some((certificate, key_file)) = self.identity else { return Ok(builder.with_no_client_auth()) };
        let chain = certificates_in(certificate, "the client's certificate file is")?;
        let key = PrivateKeyDer::from_pem_file(key_file)
            .map_err(|cause| format!("{} gives no key that is not encrypted: {cause}", key_file.display()))?;
        builder.with_client_auth_cert(chain, key).map_err(|cause| {
            format!("{} must be of X.509 version 3, and fit its key: {cause}", certificate.display()).into()
        })
    }

    fn trusted(&self) -> Result<RootCertStore, Cause> {
        let mut trusted = RootCertStore::empty();
        trusted.add_parsable_certificates(match self.authorities {
            Some(file) => certificates_in(file, "the file of authorities is")?,
            None => roots()?,
        });
        Ok(trusted)
    }
}

/// Checks that the server holds its certificate's key, and who signed that if `trusted` is given.
#[derive(Debug)]
struct AnyName {
    trusted: Option<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

/// Rustls itself reads no certificate of X.509 version 1, which is what `openssl x509 -req` makes.
fn public_key(certificate: &CertificateDer<'_>) -> Result<SubjectPublicKeyInfoOwned, rustls::Error> {
    let certificate = Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    Ok(certificate.tbs_certificate.subject_public_key_info)
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(trusted) = &self.trusted {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&parsed, trusted, intermediates, now, self.algorithms.all)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = public_key(certificate)?.subject_public_key;
        // In TLS 1.2 a scheme does not fix the curve, so it can stand for several algorithms.
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = of_scheme.flat_map(|(_, algorithms)| *algorithms);
        if algorithms.any(|algorithm| algorithm.verify_signature(key.raw_bytes(), message, signed.signature()).is_ok())
        {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = public_key(certificate)?.to_der().map_err(|_| CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(message, &key.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
