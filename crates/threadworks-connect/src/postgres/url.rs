//! Reading a URL as libpq does, and as providers and other frameworks print it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

use super::keywords::Keywords;
use crate::error::Error;
use crate::location::{strip_postgres_scheme, unquote};

const FORM: &str =
    "write postgres://[USER[:PASSWORD]@]HOST[:PORT]/DATABASE[?PARAMETERS], with the password percent-encoded";

/// Other libraries' names for libpq's keywords. Here and below, case does not matter.
const ALIASES: [(&str, &str); 8] = [
    ("ApplicationName", "application_name"),
    ("channelBinding", "channel_binding"),
    ("connectTimeout", "connect_timeout"),
    ("ssl-ca", "sslrootcert"),
    ("ssl-cert", "sslcert"),
    ("ssl-key", "sslkey"),
    ("ssl-mode", "sslmode"),
    ("ssl-root-cert", "sslrootcert"),
];

/// These name the schema for tables that have none of their own.
const SCHEMA: [&str; 3] = ["currentSchema", "schema", "search_path"];

/// These tune a session, a socket or another library's pool, and change nothing about where to connect or whom to
/// trust.
const IGNORED: [&str; 39] = [
    "assumeMinServerVersion",
    "charset",
    "client_encoding",
    "conn_max_age",
    "connection_limit",
    "DateStyle",
    "default_query_exec_mode",
    "defaultRowFetchSize",
    "encoding",
    "gsslib",
    "idle_in_transaction_session_timeout",
    "keepalives_count",
    "keepalives_interval",
    "keepalives_retries",
    "krbsrvname",
    "lock_timeout",
    "loginTimeout",
    "pgbouncer",
    "pool",
    "pool_max_conn_idle_time",
    "pool_max_conn_lifetime",
    "pool_max_conns",
    "pool_min_conns",
    "pool_timeout",
    "prepared_statements",
    "prepareThreshold",
    "reWriteBatchedInserts",
    "serverVersion",
    "socket_timeout",
    "socketTimeout",
    "sslcompression",
    "statement-cache-capacity",
    "statement_cache_size",
    "statement_timeout",
    "stringtype",
    "supa",
    "tcp_user_timeout",
    "TimeZone",
    "uselibpqcompat",
];

#[derive(Default)]
pub(super) struct Url {
    pub keywords: Keywords,
    /// A list of schemas, as the setting `search_path` takes it.
    pub schemas: Option<String>,
    /// The caller's parameters.
    pub own: BTreeMap<String, String>,
}

impl Url {
    /// No refusal quotes a part of the URL that may be a password.
    pub fn parse(text: &str, own: &[&str]) -> Result<Self, Error> {
        let rest = strip_postgres_scheme(text).ok_or_else(|| Error::invalid_url(FORM))?;
        let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (path, query) = tail.split_once('?').unwrap_or((tail, ""));
        // An unescaped `/` in a password ends the host early, and leaves the `@` after it.
        if path.contains('@') {
            return Err(Error::invalid_url(FORM));
        }
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (hosts, ports): (Vec<&str>, Vec<&str>) = hosts.split(',').map(split_host_and_port).unzip();

        let mut url = Self::default();
        let (hosts, ports, database) = (hosts.join(","), ports.join(","), path.trim_start_matches('/'));
        let parts = [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)];
        for (keyword, value) in parts.into_iter().filter(|(_, value)| !value.is_empty()) {
            url.keywords.set(keyword, &decode(value)?);
        }
        let is_jdbc = unquote(text).to_ascii_lowercase().starts_with("jdbc:");
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').ok_or_else(|| Error::invalid_url(FORM))?;
            let (key, value) = (decode(key)?, decode(value)?);
            if own.contains(&&*key) {
                url.own.insert(key.into_owned(), value.into_owned());
            } else if !url.take_parameter(&key, &value, is_jdbc) {
                let unknown = format!("the parameter `{key}` is not supported: leave it out");
                return Err(Error::invalid_url(if query.contains('@') { FORM } else { &unknown }));
            }
        }
        Ok(url)
    }

    /// Says whether the parameter is known. It replaces what an earlier part of the URL has given.
    fn take_parameter(&mut self, key: &str, value: &str, is_jdbc: bool) -> bool {
        let is_among = |keys: &[&str]| keys.iter().any(|known| known.eq_ignore_ascii_case(key));
        if is_among(&SCHEMA) {
            self.schemas = Some(value.to_owned());
            return true;
        }
        let alias = ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(key));
        let (keyword, value) = match (alias.map_or(key, |(_, keyword)| keyword), value) {
            ("ssl", "true") if is_jdbc && self.keywords.get("sslmode").is_some() => return true,
            ("ssl", "true") if is_jdbc => ("sslmode", "verify-full"),
            ("ssl" | "sslmode", "true" | "1" | "no-verify") => ("sslmode", "require"),
            ("ssl" | "sslmode", "false" | "0") => ("sslmode", "disable"),
            ("ssl", _) => ("sslmode", value),
            other => other,
        };
        self.keywords.set(&keyword.to_ascii_lowercase(), value) || is_among(&IGNORED)
    }
}

fn split_host_and_port(text: &str) -> (&str, &str) {
    match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, rest)) => (address, rest.trim_start_matches(':')),
        None => text.split_once(':').unwrap_or((text, "")),
    }
}

fn decode(text: &str) -> Result<Cow<'_, str>, Error> {
    percent_decode_str(text).decode_utf8().map_err(|_| Error::invalid_url("a percent-encoded part is not UTF-8"))
}
