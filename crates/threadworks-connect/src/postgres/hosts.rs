//! The servers that an address lists, and which of them will do.

use std::fmt;
use std::net::IpAddr;
use std::path::Path;

use super::keywords::{Keywords, refuse};
use crate::error::Error;

const DEFAULT_PORT: u16 = 5432;
/// Where Debian's and PostgreSQL's own builds keep their sockets.
const SOCKET_DIRECTORIES: [&str; 2] = ["/var/run/postgresql", "/tmp"];

pub(super) struct Host {
    /// A name, an IP address or a socket's directory.
    pub name: String,
    /// Where to connect, in place of looking the name up.
    pub address: Option<IpAddr>,
    pub port: u16,
}

impl Host {
    pub fn all(keywords: &Keywords) -> Result<Vec<Self>, Error> {
        let list = |keyword| keywords.get(keyword).map_or_else(Vec::new, |text| text.split(',').collect());
        let (names, addresses, ports): (Vec<&str>, _, _) = (list("host"), list("hostaddr"), list("port"));
        let count = names.len().max(addresses.len()).max(1);
        if [names.len(), addresses.len()].iter().any(|length| ![0, count].contains(length)) {
            return Err(refuse("hostaddr", "must list one address for each host"));
        }
        if ![0, 1, count].contains(&ports.len()) {
            return Err(refuse("port", "must list one port, or one for each host"));
        }
        let host = |index: usize| {
            let item = |list: &[&str]| {
                list.get(index).or(list.first()).filter(|it| !it.is_empty()).map(|it| it.trim().to_owned())
            };
            let port = item(&ports).map_or(Ok(DEFAULT_PORT), |text| text.parse());
            let port = port.map_err(|_| refuse("port", "is a number up to 65535, after a percent-encoded password"))?;
            let address = item(&addresses).map(|text| text.parse()).transpose();
            let address = address.map_err(|_| refuse("hostaddr", "is an IP address"))?;
            let name = item(&names).or_else(|| item(&addresses)).unwrap_or_else(|| default_name().to_owned());
            Ok(Self { name, address, port })
        };
        (0..count).map(host).collect()
    }

    pub fn is_socket(&self) -> bool {
        self.address.is_none() && self.name.starts_with('/')
    }

    pub fn name_in_password_file(&self) -> &str {
        if self.name == default_name() { "localhost" } else { &self.name }
    }
}

fn default_name() -> &'static str {
    SOCKET_DIRECTORIES.into_iter().find(|path| cfg!(unix) && Path::new(path).is_dir()).unwrap_or("localhost")
}

/// As it is written in a URL.
impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.name.contains(':') {
            write!(f, "[{}]:{}", self.name, self.port)
        } else {
            write!(f, "{}:{}", self.name.replace('/', "%2F"), self.port)
        }
    }
}

/// What `target_session_attrs` asks of a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

impl Role {
    /// The hosts are tried for the first of these, and then for the next.
    pub fn wanted(keywords: &Keywords) -> Result<&'static [Self], Error> {
        let choices: [(_, &'static [Self]); 6] = [
            ("any", &[Self::Any]),
            ("read-write", &[Self::ReadWrite]),
            ("read-only", &[Self::ReadOnly]),
            ("primary", &[Self::Primary]),
            ("standby", &[Self::Standby]),
            ("prefer-standby", &[Self::Standby, Self::Any]),
        ];
        Ok(keywords.choice("target_session_attrs", &choices)?.unwrap_or(&[Self::Any]))
    }

    /// Why a server will not do, if it will not.
    pub fn objection(self, is_standby: bool, is_read_only: bool) -> Option<&'static str> {
        match self {
            Self::ReadWrite if is_read_only => Some("it is read-only"),
            Self::ReadOnly if !is_read_only => Some("it is not read-only"),
            Self::Primary if is_standby => Some("it is a standby"),
            Self::Standby if !is_standby => Some("it is not a standby"),
            _ => None,
        }
    }
}
