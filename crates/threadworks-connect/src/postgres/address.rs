//! A PostgreSQL server's address, kept so that its password goes to the server and nowhere else.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::ChannelBinding;
use tokio_postgres::error::SqlState;

use super::call_error::CallError;
use super::files;
use super::hosts::{Host, Role};
use super::keywords::refuse;
use super::tls::{self, Encryption};
use super::url::Url;
use crate::TIMEOUT;
use crate::error::{Error, ErrorKind};

/// Gateways drop connections that are silent for a few minutes, and tell neither end.
const KEEPALIVE_AFTER: Duration = Duration::from_secs(60);

/// Where a PostgreSQL database is, and how to log in. It prints as its [`name`](Self::name).
pub struct Address {
    pub(super) hosts: Vec<Host>,
    pub(super) shuffles_hosts: bool,
    pub(super) roles: &'static [Role],
    pub(super) encryption: Vec<Encryption>,
    pub(super) connect_timeout: Option<Duration>,
    pub(super) keepalive: Option<Duration>,
    login: Config,
    password_file: Option<PathBuf>,
    schemas: Option<String>,
    name: String,
    own: BTreeMap<String, String>,
}

impl Address {
    /// Reads a URL, and takes what it leaves out from where libpq does. `own` lists the parameters that are the
    /// caller's.
    ///
    /// # Errors
    ///
    /// If the URL is not valid, or the certificates that it asks for cannot be read.
    pub fn parse(text: &str, own: &[&str]) -> Result<Self, Error> {
        Self::parse_in(text, own, &|name| std::env::var(name).ok())
    }

    /// As [`parse`](Self::parse), with the environment's variables looked up by `environment`.
    ///
    /// # Errors
    ///
    /// As `parse`.
    pub fn parse_in(text: &str, own: &[&str], environment: &dyn Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let Url { mut keywords, schemas, own } = Url::parse(text, own)?;
        keywords.fill_in(&|name| environment(name).filter(|value| !value.is_empty()))?;
        let hosts = Host::all(&keywords)?;
        let user = keywords.get("user").map(str::to_owned).or_else(|| whoami::username().ok());
        let user = user.ok_or_else(|| refuse("user", "must be given, since this process's user has no name"))?;
        let database = keywords.get("dbname").unwrap_or(&user);

        let mut login = Config::new();
        let application = keywords.get("application_name").or(keywords.get("fallback_application_name"));
        login.user(&user).dbname(database).application_name(application.unwrap_or("threadworks"));
        if let Some(password) = keywords.get("password") {
            login.password(password);
        }
        if let Some(options) = keywords.get("options") {
            login.options(options);
        }
        let bindings = [
            ("disable", ChannelBinding::Disable),
            ("prefer", ChannelBinding::Prefer),
            ("require", ChannelBinding::Require),
        ];
        login.channel_binding(keywords.choice("channel_binding", &bindings)?.unwrap_or(ChannelBinding::Prefer));

        let seconds = |keyword| {
            let count: Option<i32> = keywords.number(keyword)?;
            Ok::<_, Error>(
                count.filter(|count| *count > 0).map(|count| Duration::from_secs(count.unsigned_abs().into())),
            )
        };
        let keepalive = seconds("keepalives_idle")?.unwrap_or(KEEPALIVE_AFTER).min(KEEPALIVE_AFTER);
        let names: Vec<String> = hosts.iter().map(Host::to_string).collect();
        Ok(Self {
            shuffles_hosts: keywords.choice("load_balance_hosts", &[("disable", false), ("random", true)])?
                == Some(true),
            roles: Role::wanted(&keywords)?,
            encryption: if hosts.iter().all(Host::is_socket) { Vec::new() } else { tls::attempts(&keywords)? },
            connect_timeout: seconds("connect_timeout")?,
            keepalive: (keywords.get("keepalives") != Some("0")).then_some(keepalive),
            password_file: keywords.file("passfile", ".pgpass", "pgpass.conf"),
            schemas: schemas.or_else(|| search_path_in(keywords.get("options")?)),
            name: format!("postgres://{}/{database}", names.join(",")),
            hosts,
            login,
            own,
        })
    }

    /// The URL without the user, the password and the parameters.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The value of one of the caller's parameters, if the URL has it.
    pub fn parameter(&self, key: &str) -> Option<&str> {
        self.own.get(key).map(String::as_str)
    }

    /// The first schema that the URL names, in `schema`, `currentSchema` or a `search_path`.
    pub fn schema(&self) -> Option<&str> {
        let names = self.schemas.as_deref()?.split(',').map(|name| name.trim().trim_matches(['"', '\'']));
        names.into_iter().find(|name| !name.is_empty() && *name != "$user")
    }

    /// The password file is read for each connection, since passwords are rotated.
    pub(super) fn login_for(&self, host: &Host) -> Config {
        let mut login = self.login.clone();
        if let (None, Some(file), Some(database), Some(user)) =
            (self.login.get_password(), &self.password_file, self.login.get_dbname(), self.login.get_user())
            && let Some(password) =
                files::password(file, [host.name_in_password_file(), &host.port.to_string(), database, user])
        {
            login.password(password);
        }
        login
    }

    /// Says what failed and what to do about it, without the password.
    pub fn explain(&self, cause: CallError) -> Error {
        Self::explain_as(&self.name, cause)
    }

    /// As [`explain`](Self::explain), with another name for the server.
    pub fn explain_as(name: &str, cause: CallError) -> Error {
        let text = cause.to_string();
        let unavailable = |message| Error::new(ErrorKind::Unavailable, message);
        let error = match cause.code() {
            Some(&SqlState::DISK_FULL) => Error::new(ErrorKind::Full, format!("the disk that holds {name} is full")),
            Some(&SqlState::INVALID_PASSWORD) => unavailable(format!("{name} refused the user or the password")),
            Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
                unavailable(format!("the user of {name} needs more rights: {text}"))
            }
            Some(&SqlState::READ_ONLY_SQL_TRANSACTION) => {
                unavailable(format!("{name} may only be read: it is a standby, or its transactions are read-only"))
            }
            Some(&SqlState::LOCK_NOT_AVAILABLE) => {
                unavailable(format!("another transaction keeps a table or a row of {name} locked"))
            }
            _ if cause.is_timeout() => unavailable(format!("{name} did not answer within {TIMEOUT:?}")),
            _ if text.contains("password missing") => {
                unavailable(format!("{name} needs a password: write postgres://USER:PASSWORD@HOST, or set PGPASSWORD"))
            }
            _ if cause.is_disconnection() => unavailable(format!("cannot reach {name}: {text}")),
            _ => unavailable(format!("cannot use {name}: {text}")),
        };
        error.caused_by(cause.into_source())
    }
}

/// The value in options such as `-c search_path=shop`.
fn search_path_in(options: &str) -> Option<String> {
    options.split_whitespace().find_map(|word| Some(word.split_once("search_path=")?.1.to_owned()))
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
        Address::parse_in(url, &["queue"], &|_| None)
    }

    #[test]
    fn urls_are_read_as_providers_and_frameworks_print_them() {
        for url in [
            "postgres://app:s3cret@db/shop",
            " 'postgresql://app:s3cret@db:5432/shop?sslmode=require&channel_binding=require'\n",
            "postgresql+psycopg2://app:s3cret@db/shop?sslmode=disable",
            "jdbc:postgresql://db/shop?user=app@example.com&password=s3cret&currentSchema=public&stringtype=unspecified",
            "POSTGRES://app:s3cret@db/shop?schema=public&pgbouncer=true&connection_limit=1",
            "postgres://app:s3%63ret@db/shop?options=endpoint%3Dep-1&sslmode=prefer&",
            "postgres://app:s3cret@/shop?host=db&serverVersion=15&charset=utf8&TimeZone=UTC",
            "postgres://app:s3cret@other:7/none?host=db&port=5432&dbname=shop",
        ] {
            let address = parse(url).unwrap();
            assert_eq!(address.name(), "postgres://db:5432/shop", "{url}");
            assert_eq!(address.login.get_password(), Some(&b"s3cret"[..]), "{url}");
        }
        let address = parse("postgres://app:p@ss#1@[::1]:7,db/shop?queue=mail").unwrap();
        assert_eq!(address.name(), "postgres://[::1]:7,db:5432/shop");
        assert_eq!((address.login.get_password(), address.parameter("queue")), (Some(&b"p@ss#1"[..]), Some("mail")));
    }

    #[test]
    fn each_way_to_name_a_schema_is_read() {
        for query in ["schema=a", "currentSchema=a,public", "search_path=%22$user%22,a", "options=-c%20search_path%3Da"]
        {
            assert_eq!(parse(&format!("postgres://app@db/shop?{query}")).unwrap().schema(), Some("a"), "{query}");
        }
    }

    #[test]
    fn a_refusal_names_the_cause_and_quotes_no_password() {
        for (url, words) in [
            ("postgres://app:s3cret/x@db/shop", "percent-encoded"),
            ("postgres://app:12?s3cret=x@db/shop", "percent-encoded"),
            ("postgres://app:s3cret?x@db/shop", "percent-encoded"),
            ("postgres://app:s3cret@db:port/shop", "`port`"),
            ("postgres:/app:s3cret@db/shop", "write postgres://"),
            ("host=db password=s3cret", "write postgres://"),
            ("postgres://app:s3cret@db/shop?qeue=mail", "`qeue`"),
            ("postgres://app:s3cret@db/shop?sslmode=s3cret", "one of disable"),
            ("postgres://app:s3cret@db/shop?sslcert=a.pem", "both"),
            ("postgres://app:s3cret@db/shop?sslcrl=revoked.pem", "PGSSLCRL"),
            ("postgres://app:s3cret@a,b/shop?port=1,2,3", "one for each host"),
            ("postgres://app:s3cret@db/shop?service=billing", "[billing]"),
        ] {
            let error = parse(url).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Invalid, "{url}");
            assert!(error.to_string().contains(words) && !format!("{error:?}").contains("s3cret"), "{url}: {error}");
        }
    }
}
