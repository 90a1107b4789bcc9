//! The settings of a connection under libpq's keywords, and where libpq finds those that the URL leaves out.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

use super::files;
use crate::error::Error;

/// Each keyword, and the environment variable that stands in for it.
const KEYWORDS: [(&str, Option<&str>); 31] = [
    ("application_name", Some("PGAPPNAME")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("dbname", Some("PGDATABASE")),
    ("fallback_application_name", None),
    ("gssencmode", Some("PGGSSENCMODE")),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("keepalives", None),
    ("keepalives_idle", None),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    ("options", Some("PGOPTIONS")),
    ("passfile", Some("PGPASSFILE")),
    ("password", Some("PGPASSWORD")),
    ("port", Some("PGPORT")),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("requirepeer", Some("PGREQUIREPEER")),
    ("service", Some("PGSERVICE")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslcertmode", Some("PGSSLCERTMODE")),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslmode", Some("PGSSLMODE")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslsni", Some("PGSSLSNI")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("user", Some("PGUSER")),
];

/// These ask for a check that this client cannot make. To connect without it would be less safe than the user believes.
const UNSUPPORTED_CHECKS: [&str; 4] = ["require_auth", "requirepeer", "sslcrl", "sslcrldir"];

/// Gives the value of an environment variable.
pub(super) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Default)]
pub(super) struct Keywords {
    values: BTreeMap<&'static str, String>,
    home: Option<PathBuf>,
}

impl Keywords {
    /// Sets a keyword's value, and says whether there is such a keyword.
    pub fn set(&mut self, keyword: &str, value: &str) -> bool {
        let known = KEYWORDS.iter().find(|(known, _)| *known == keyword);
        if let Some((known, _)) = known {
            self.values.insert(known, value.to_owned());
        }
        known.is_some()
    }

    /// Takes what is not set from the service file, and then from the environment.
    pub fn fill_in(&mut self, environment: Environment<'_>) -> Result<(), Error> {
        self.home = environment(if cfg!(windows) { "APPDATA" } else { "HOME" }).map(PathBuf::from);
        let mut of_service = BTreeMap::new();
        if let Some(service) = self.get("service").map(str::to_owned).or_else(|| environment("PGSERVICE")) {
            let own = environment("PGSERVICEFILE").map(PathBuf::from);
            let own = own.or_else(|| self.in_home(".pg_service.conf", ".pg_service.conf"));
            let shared = environment("PGSYSCONFDIR").map(|directory| PathBuf::from(directory).join("pg_service.conf"));
            of_service = files::service(&service, own.into_iter().chain(shared))?;
        }
        for (keyword, variable) in KEYWORDS {
            if let Some(value) = of_service.remove(keyword).or_else(|| environment(variable?)) {
                self.values.entry(keyword).or_insert(value);
            }
        }
        let demands = [("gssencmode", "require"), ("sslcertmode", "require")];
        let demanded = demands.into_iter().find(|(keyword, value)| self.get(keyword) == Some(value));
        match UNSUPPORTED_CHECKS.into_iter().find(|it| self.get(it).is_some()).or(demanded.map(|(keyword, _)| keyword))
        {
            Some(keyword) => Err(refuse(keyword, "asks for a check that is not supported: leave it out")),
            None => Ok(()),
        }
    }

    /// An empty value asks for the default.
    pub fn get(&self, keyword: &str) -> Option<&str> {
        self.values.get(keyword).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn number<T: FromStr>(&self, keyword: &str) -> Result<Option<T>, Error> {
        self.get(keyword).map(|text| text.trim().parse().map_err(|_| refuse(keyword, "is a number"))).transpose()
    }

    /// What the keyword's value stands for among `choices`.
    pub fn choice<T: Copy>(&self, keyword: &str, choices: &[(&str, T)]) -> Result<Option<T>, Error> {
        let Some(value) = self.get(keyword) else { return Ok(None) };
        match choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(value)) {
            Some((_, choice)) => Ok(Some(*choice)),
            None => {
                let words: Vec<&str> = choices.iter().map(|(word, _)| *word).collect();
                Err(refuse(keyword, &format!("is one of {}", words.join(", "))))
            }
        }
    }

    /// The file that a keyword names, or else libpq's own for it, if that exists.
    pub fn file(&self, keyword: &str, on_unix: &str, on_windows: &str) -> Option<PathBuf> {
        self.get(keyword).map(PathBuf::from).or_else(|| self.in_home(on_unix, on_windows))
    }

    fn in_home(&self, on_unix: &str, on_windows: &str) -> Option<PathBuf> {
        let home = self.home.as_ref()?;
        Some(if cfg!(windows) { home.join("postgresql").join(on_windows) } else { home.join(on_unix) })
            .filter(|path| path.is_file())
    }
}

/// It names the variable too, since the value may have come from there. It quotes no value, which may be a password.
pub(super) fn refuse(keyword: &str, why: &str) -> Error {
    match KEYWORDS.iter().find(|(known, _)| *known == keyword) {
        Some((_, Some(variable))) => Error::invalid_url(format!("`{keyword}`, or {variable}, {why}")),
        _ => Error::invalid_url(format!("`{keyword}` {why}")),
    }
}
