//! TLS for an admin API at an `https` address.

use anyhow::Result;
use ureq::config::ConfigBuilder;
use ureq::typestate::AgentScope;

#[cfg(feature = "https")]
pub fn with_tls(config: ConfigBuilder<AgentScope>) -> Result<ConfigBuilder<AgentScope>> {
    use ureq::tls::{Certificate, RootCerts, TlsConfig, TlsProvider};

    let roots = threadworks_tls::roots()?;
    let roots = RootCerts::from(roots.iter().map(|root| Certificate::from_der(root).to_owned()));
    let tls = TlsConfig::builder().provider(TlsProvider::Rustls).root_certs(roots);
    Ok(config.tls_config(tls.unversioned_rustls_crypto_provider(threadworks_tls::provider()?).build()))
}

#[cfg(not(feature = "https"))]
pub fn with_tls(_: ConfigBuilder<AgentScope>) -> Result<ConfigBuilder<AgentScope>> {
    anyhow::bail!("an https address needs the feature `https`, and this command was built without it")
}

/// Puts a failed handshake into words that say what to do.
pub fn explain(error: ureq::Error) -> anyhow::Error {
    #[cfg(feature = "https")]
    if let Some(cause) = failed_handshake(&error) {
        return anyhow::anyhow!(threadworks_tls::explain(cause));
    }
    error.into()
}

#[cfg(feature = "https")]
fn failed_handshake(error: &ureq::Error) -> Option<&threadworks_tls::rustls::Error> {
    match error {
        ureq::Error::Rustls(cause) => Some(cause),
        ureq::Error::Io(cause) => cause.get_ref()?.downcast_ref(),
        _ => None,
    }
}
