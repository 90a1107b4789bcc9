//! A Redis URL, taken apart so that its password goes to the server and nowhere else.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use redis::{ConnectionAddr, IntoConnectionInfo, RedisError};
use threadworks_tls::rustls::{ClientConfig, DEFAULT_VERSIONS};

use crate::TIMEOUT;
use crate::error::{Error, ErrorKind};
use crate::location::unquote;
use crate::tls::{Check, TlsSettings};

const FORM: &str = "write redis[s]://[USER:PASSWORD@]HOST[:PORT][/DB], with the password percent-encoded";

const TLS_PARAMETERS: [&str; 5] =
    ["ssl_ca_certs", "ssl_cert_reqs", "ssl_certfile", "ssl_check_hostname", "ssl_keyfile"];

/// These tune another library's client, and change nothing about where to connect or whom to trust.
const FOR_OTHER_LIBRARIES: [&str; 15] = [
    "client_name",
    "decode_responses",
    "dial_timeout",
    "encoding",
    "family",
    "health_check_interval",
    "max_connections",
    "max_retries",
    "pool_size",
    "protocol",
    "read_timeout",
    "retry_on_timeout",
    "socket_connect_timeout",
    "socket_keepalive",
    "socket_timeout",
];

type Parameters = BTreeMap<String, String>;

pub(super) enum Server {
    Tcp { host: String, port: u16, tls: Option<Arc<ClientConfig>> },
    Unix(PathBuf),
}

/// Where a Redis database is, and how to log in. It prints as its [`name`](Self::name).
pub struct Address {
    pub(super) server: Server,
    pub(super) user: Option<String>,
    pub(super) password: Option<String>,
    pub(super) database: i64,
    name: String,
    own: Parameters,
}

impl Address {
    /// Reads a URL. `own` lists the parameters that are the caller's.
    ///
    /// # Errors
    ///
    /// If the URL is not valid, or TLS cannot be set up. No refusal quotes a part of the URL that may be the password.
    pub fn parse(text: &str, own: &[&str]) -> Result<Self, Error> {
        let mut url = redis::parse_redis_url(unquote(text)).ok_or_else(|| Error::invalid_url(FORM))?;
        // An unescaped `/`, `?` or `#` in a password ends the host early, and leaves the `@` after it.
        let tail = [url.path(), url.query().unwrap_or_default(), url.fragment().unwrap_or_default()];
        if url.has_host() && tail.iter().any(|part| part.contains('@')) {
            return Err(Error::invalid_url(FORM));
        }
        let scheme = url.scheme().to_owned();
        let uses_tls = matches!(&*scheme, "rediss" | "valkeys");
        let (own, mut parameters): (Parameters, Parameters) =
            url.query_pairs().into_owned().partition(|(key, _)| own.contains(&key.as_str()));
        for key in parameters.keys().map(String::as_str) {
            let is_login = !url.has_host() && matches!(key, "user" | "pass");
            if TLS_PARAMETERS.contains(&key) && !uses_tls {
                return Err(Error::invalid_url(format!("`{key}` is for TLS, so the URL must begin with rediss://")));
            }
            if !(key == "db" || is_login || TLS_PARAMETERS.contains(&key) || FOR_OTHER_LIBRARIES.contains(&key)) {
                return Err(Error::invalid_url(format!("the parameter `{key}` is not supported: leave it out")));
            }
        }
        if uses_tls {
            if url.fragment().is_some() {
                return Err(Error::invalid_url("name your CA's certificate in SSL_CERT_FILE, and leave the `#` out"));
            }
            url.set_scheme("redis").map_err(|()| Error::invalid_url(FORM))?;
        }

        url.set_query(None);
        let info = url.into_connection_info().map_err(Error::invalid_url)?;
        let login = info.redis_settings();
        let (user, password) = match (login.username().map(str::to_owned), login.password().map(str::to_owned)) {
            (None, None) => (parameters.remove("user"), parameters.remove("pass")),
            // To redis-cli, one word before the `@` is a password.
            (word, None) => (None, word),
            both => both,
        };
        let database = match parameters.get("db") {
            Some(number) => number.parse().map_err(|_| Error::invalid_url("`db` is a number"))?,
            None => login.db(),
        };
        let (server, name) = match info.addr() {
            ConnectionAddr::Tcp(host, port) => {
                let tls = uses_tls.then(|| tls_config(&parameters)).transpose()?;
                let shown = if host.contains(':') { format!("[{host}]") } else { host.clone() };
                (Server::Tcp { host: host.clone(), port: *port, tls }, format!("{scheme}://{shown}:{port}/{database}"))
            }
            ConnectionAddr::Unix(path) => {
                (Server::Unix(path.clone()), format!("{scheme}://{}?db={database}", path.display()))
            }
            _ => return Err(Error::invalid_url(FORM)),
        };
        Ok(Self { server, user, password, database, name, own })
    }

    /// The URL without the user, the password and the parameters.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The value of one of the caller's parameters, if the URL has it.
    pub fn parameter(&self, key: &str) -> Option<&str> {
        self.own.get(key).map(String::as_str)
    }

    /// Says what failed and what to do about it.
    pub fn explain(&self, cause: RedisError) -> Error {
        Self::explain_as(&self.name, cause)
    }

    /// As [`explain`](Self::explain), with another name for the server.
    pub fn explain_as(name: &str, cause: RedisError) -> Error {
        let text = cause.to_string();
        let unavailable = |message| Error::new(ErrorKind::Unavailable, message);
        let error = match cause.code() {
            Some("OOM") => Error::new(ErrorKind::Full, format!("{name} is full: Redis has reached its maxmemory")),
            Some("NOAUTH") => unavailable(format!("{name} needs a password: write redis://:PASSWORD@HOST")),
            Some("NOPERM") => unavailable(format!("the user of {name} needs more rights, to commands or keys: {text}")),
            Some("MISCONF") if text.contains("No space left") => {
                Error::new(ErrorKind::Full, format!("the disk that holds {name} is full"))
            }
            _ if cause.kind() == redis::ErrorKind::AuthenticationFailed => {
                unavailable(format!("{name} refused the user or the password"))
            }
            _ if text.contains("near '#'") => unavailable(format!("{name} is too old: Redis 7.0 or later is needed")),
            _ if cause.is_timeout() => unavailable(format!("{name} did not answer within {TIMEOUT:?}")),
            _ if cause.is_io_error() => unavailable(format!("cannot reach {name}: {text}")),
            _ => unavailable(format!("cannot use {name}: {text}")),
        };
        error.caused_by(cause)
    }
}

/// The parameters mean what they do to redis-py, which is where providers have them from.
fn tls_config(parameters: &Parameters) -> Result<Arc<ClientConfig>, Error> {
    let word = |key: &str| parameters.get(key).map(|value| value.to_ascii_lowercase());
    let file = |key: &str| parameters.get(key).map(Path::new);
    let checks_name = !matches!(word("ssl_check_hostname").as_deref(), Some("false" | "no" | "0"));
    let check = match word("ssl_cert_reqs").as_deref().map(|value| value.trim_start_matches("cert_")) {
        Some("none") => Check::Nothing,
        None | Some("required" | "optional") if checks_name => Check::AuthorityAndName,
        None | Some("required" | "optional") => Check::Authority,
        Some(_) => return Err(Error::invalid_url("`ssl_cert_reqs` is required, optional or none")),
    };
    let identity = file("ssl_certfile").map(|certificate| (certificate, file("ssl_keyfile").unwrap_or(certificate)));
    let settings = TlsSettings { check, authorities: file("ssl_ca_certs"), identity, versions: DEFAULT_VERSIONS };
    settings.client_config().map(Arc::new)
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<Address, Error> {
        Address::parse(url, &["queue"])
    }

    #[test]
    fn urls_are_read_as_providers_and_other_clients_print_them() {
        for url in [
            "redis://ann:s3cret@localhost:7000/2?queue=mail",
            " 'redis://:s3%63ret@localhost:7000/2?family=0&queue=mail'\n",
            "\"redis://s3cret@localhost:7000?db=2&protocol=resp3&queue=mail\"",
        ] {
            let address = parse(url).unwrap();
            assert_eq!((address.name(), address.parameter("queue")), ("redis://localhost:7000/2", Some("mail")));
            assert_eq!(address.password.as_deref(), Some("s3cret"), "{url}");
        }
        assert_eq!(parse("rediss://[::1]?ssl_cert_reqs=CERT_NONE").unwrap().name(), "rediss://[::1]:6379/0");
        #[cfg(unix)]
        assert_eq!(parse("redis+unix:///run/r.sock?pass=s3cret").unwrap().name(), "redis+unix:///run/r.sock?db=0");
    }

    #[test]
    fn a_refusal_quotes_no_password() {
        for url in [
            "redis://:s3cret/x@localhost",
            "redis://s3cret:1234#x@localhost",
            "redis://s3cret:1234?x@localhost",
            "redis://:s3cret@localhost:port",
            "redis://:s3cret@localhost/s3cret",
            "redis://localhost?password=s3cret",
            "redis://:s3cret@localhost?ssl_cert_reqs=required",
            "rediss://localhost?ssl_cert_reqs=s3cret",
            "rediss://:s3cret@localhost/#insecure",
            "http://:s3cret@localhost",
            "redis:/:s3cret@localhost",
        ] {
            let error = parse(url).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Invalid, "{url}");
            assert!(!format!("{error} {error:?}").contains("s3cret"), "{error}");
        }
    }
}
