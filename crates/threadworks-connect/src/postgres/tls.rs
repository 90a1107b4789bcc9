//! What `sslmode` and its companions mean. They mean what they do to libpq.

use std::path::Path;

use threadworks_tls::rustls::version::{TLS12, TLS13};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::keywords::{Keywords, refuse};
use crate::error::Error;
use crate::tls::{Check, TlsSettings};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyAuthority,
    VerifyFull,
}

const MODES: [(&str, Mode); 6] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyAuthority),
    ("verify-full", Mode::VerifyFull),
];

/// One way to begin a connection.
#[derive(Clone)]
pub(super) enum Encryption {
    Plain,
    IfOffered(MakeRustlsConnect),
    Negotiated(MakeRustlsConnect),
    /// The handshake comes first, as PostgreSQL 17 and later allow.
    Direct(MakeRustlsConnect),
}

/// The ways to try, in their order.
pub(super) fn attempts(keywords: &Keywords) -> Result<Vec<Encryption>, Error> {
    let file = |keyword, name: &str| keywords.file(keyword, &format!(".postgresql/{name}"), name);
    let trusts_system = keywords.get("sslrootcert") == Some("system");
    let is_direct = keywords.choice("sslnegotiation", &[("postgres", false), ("direct", true)])? == Some(true);
    let mode = match keywords.choice("sslmode", &MODES)? {
        Some(Mode::Disable) => return Ok(vec![Encryption::Plain]),
        _ if trusts_system => Mode::VerifyFull,
        mode if is_direct => mode.unwrap_or(Mode::Require).max(Mode::Require),
        mode => mode.unwrap_or(Mode::Prefer),
    };
    let authorities = file("sslrootcert", "root.crt").filter(|_| !trusts_system);
    let check = match (mode, &authorities) {
        (Mode::Allow | Mode::Prefer, _) | (Mode::Require, None) => Check::Nothing,
        (Mode::Require | Mode::VerifyAuthority, Some(_)) => Check::Authority,
        // Anyone can get a certificate from a public authority, so its signature alone would prove nothing.
        _ => Check::AuthorityAndName,
    };
    let certificate = file("sslcert", "postgresql.crt").filter(|_| keywords.get("sslcertmode") != Some("disable"));
    let key = file("sslkey", "postgresql.key");
    let identity: Option<(&Path, &Path)> = match (&certificate, &key) {
        (Some(certificate), Some(key)) => Some((certificate, key)),
        (Some(_), None) => return Err(refuse("sslkey", "must name the key of `sslcert`: give both")),
        (None, _) => None,
    };

    let numbers = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
    let oldest = keywords.choice("ssl_min_protocol_version", &numbers)?.unwrap_or(0);
    let newest = keywords.choice("ssl_max_protocol_version", &numbers)?.unwrap_or(3);
    let allowed = [(3, &TLS13), (2, &TLS12)].into_iter().filter(|(number, _)| (oldest..=newest).contains(number));
    let versions: Vec<_> = allowed.map(|(_, version)| version).collect();

    let settings = TlsSettings { check, authorities: authorities.as_deref(), identity, versions: &versions };
    let mut config = match settings.client_config() {
        Ok(config) => config,
        // This processor has no TLS, and the address does without.
        Err(_) if mode < Mode::Require && identity.is_none() => return Ok(vec![Encryption::Plain]),
        Err(error) => return Err(error),
    };
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    config.enable_sni = keywords.get("sslsni") != Some("0");
    let tls = MakeRustlsConnect::new(config);
    Ok(match mode {
        Mode::Allow => vec![Encryption::Plain, Encryption::Negotiated(tls)],
        Mode::Prefer => vec![Encryption::IfOffered(tls), Encryption::Plain],
        _ if is_direct => vec![Encryption::Direct(tls.clone()), Encryption::Negotiated(tls)],
        _ => vec![Encryption::Negotiated(tls)],
    })
}
