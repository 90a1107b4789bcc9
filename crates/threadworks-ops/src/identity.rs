//! Which program this is, for those who hear from several.

use std::net::SocketAddr;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::spelling::quoted;
use crate::stamp::Stamp;

const LONGEST_NAME: usize = 256;
const LONGEST_URL: usize = 512;

/// What the program has said about itself.
#[derive(Debug, Default)]
pub struct IdentityChoices {
    pub service: Option<String>,
    pub instance: Option<String>,
    pub console_url: Option<String>,
}

#[derive(Debug)]
pub struct Identity {
    pub service: String,
    pub instance: String,
    pub run: Stamp,
    console_url: Option<String>,
}

/// One run of one replica.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub instance: String,
    pub run: Stamp,
}

impl Identity {
    /// Fills in what was not chosen. `listening` is the built-in server's address.
    pub fn new(choices: IdentityChoices, listening: Option<SocketAddr>) -> Result<Self, Error> {
        let host = hostname::get().map_or_else(|_| "localhost".to_owned(), |name| name.to_string_lossy().into_owned());
        let default_instance = match listening {
            Some(address) => format!("{host}:{}", address.port()),
            None => format!("{host}/{}", std::process::id()),
        };
        let own_console = listening.map(|address| {
            let place = if address.ip().is_unspecified() { default_instance.clone() } else { address.to_string() };
            format!("http://{place}/")
        });
        Ok(Self {
            service: choices.service.map_or_else(|| Ok(program_name()), |name| check_name("service", name))?,
            instance: choices.instance.map_or(Ok(default_instance), |name| check_name("instance", name))?,
            run: Stamp::random(),
            console_url: choices.console_url.map(|url| check_url(url.trim())).transpose()?.or(own_console),
        })
    }

    pub fn process(&self) -> Process {
        Process { instance: self.instance.clone(), run: self.run }
    }

    /// The console, opened at `pool` if one is given.
    pub fn console_link(&self, pool: Option<&str>) -> Option<String> {
        let fragment = pool.map(|name| format!("#pool={}", utf8_percent_encode(name, NON_ALPHANUMERIC)));
        Some(format!("{}{}", self.console_url.as_ref()?, fragment.unwrap_or_default()))
    }

    /// How a sentence says where it is from.
    pub fn signature(&self) -> String {
        format!("in service {}, instance {}", quoted(&self.service), quoted(&self.instance))
    }
}

fn program_name() -> String {
    let path = std::env::current_exe().unwrap_or_default();
    path.file_stem().map_or_else(|| "threadworks".to_owned(), |name| name.to_string_lossy().into_owned())
}

fn check_name(of: &str, name: String) -> Result<String, Error> {
    if name.trim().is_empty() || name.len() > LONGEST_NAME {
        return Err(Error::Invalid(format!("the {of} name {} must be 1 to {LONGEST_NAME} bytes", quoted(&name))));
    }
    Ok(name)
}

/// The URL goes into chat messages as it is, so it may hold nothing that they read as markup.
fn check_url(url: &str) -> Result<String, Error> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~:/[]%".contains(c);
    let rest = url.strip_prefix("http://").or_else(|| url.strip_prefix("https://")).unwrap_or_default();
    if rest.is_empty() || url.len() > LONGEST_URL || !rest.chars().all(is_plain) {
        return Err(Error::Invalid(format!(
            "console_url must be an address such as https://ops.example.com/pools/, of at most {LONGEST_URL} ASCII \
             characters, with no space, password, query or fragment"
        )));
    }
    Ok(url.to_owned())
}
