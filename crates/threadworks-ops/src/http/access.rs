//! Who may read and who may change.
//!
//! A request needs a token in a header, which no browser adds by itself and no other origin may set, as no CORS
//! preflight is granted. Behind that, a browser's change must come from this origin, under a name that no stranger's
//! DNS can point here.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use subtle::ConstantTimeEq;

use super::refusal::Refusal;
use crate::error::Error;
use crate::secret::Secret;
use crate::spelling::quoted;

/// For use behind a proxy that takes the `Authorization` header for itself.
const TOKEN_HEADER: &str = "x-threadworks-token";
const TOKEN_LENGTHS: RangeInclusive<usize> = 12..=1024;
const LONGEST_TOKEN_NAME: usize = 64;

/// Who can reach the routes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exposure {
    /// They are on this crate's own server, which listens on loopback.
    Loopback,
    /// Other machines can reach the server, or it is an app's.
    Network,
}

#[derive(Debug)]
pub struct Access {
    tokens: Vec<(String, Secret)>,
    hosts: Vec<String>,
    public_reads: bool,
}

impl Access {
    pub fn new(tokens: Vec<(String, Secret)>, hosts: &[String], public_reads: bool) -> Result<Self, Error> {
        let mut access = Self { tokens: Vec::new(), hosts: Vec::new(), public_reads };
        for (number, (name, Secret(token))) in (1..).zip(tokens) {
            // By number, not by name: with the arguments swapped, the name is the secret.
            let invalid = |problem: &str| Err(Error::Invalid(format!("token {number} {problem}")));
            let token = token.trim();
            if !(1..=LONGEST_TOKEN_NAME).contains(&name.len()) {
                return invalid(&format!("needs a name of 1 to {LONGEST_TOKEN_NAME} bytes"));
            }
            if !TOKEN_LENGTHS.contains(&token.len()) || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
                let (least, most) = TOKEN_LENGTHS.into_inner();
                return invalid(&format!("must be {least} to {most} ASCII characters, without spaces"));
            }
            if access.owner_of(token).is_some() {
                return invalid("is the same as an earlier one, so the change log could not tell them apart");
            }
            access.tokens.push((name, Secret(token.to_owned())));
        }
        for host in hosts {
            let problem = || Error::Invalid(format!("{} is not a host name such as ops.example.com", quoted(host)));
            access.hosts.push(host.parse::<Authority>().map_err(|_| problem())?.host().to_ascii_lowercase());
        }
        Ok(access)
    }

    pub fn is_read_only(&self) -> bool {
        self.tokens.is_empty()
    }

    /// Whether anybody could read the routes, if they were on the network.
    pub fn has_readers(&self) -> bool {
        self.public_reads || !self.is_read_only()
    }

    pub fn admit_reader(&self, headers: &HeaderMap, exposure: Exposure) -> Result<(), Refusal> {
        if self.public_reads || (self.is_read_only() && exposure == Exposure::Loopback) {
            return Ok(());
        }
        if self.is_read_only() {
            return Err(Refusal::forbidden(
                "these routes are private, and no token is configured; add one with OpsBuilder::token, or call \
                 OpsBuilder::public_reads if the app guards them itself",
            ));
        }
        self.authorize(headers).map(drop)
    }

    /// Turns away what another web page may have sent.
    pub fn admit(&self, request: &Request, exposure: Exposure) -> Result<(), Refusal> {
        let text = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let host = text("host").or(request.uri().authority().map(Authority::as_str));
        let (origin, site) = (text("origin"), text("sec-fetch-site"));
        let browser_change = !request.method().is_safe() && (origin.is_some() || site.is_some());

        // Scrapers reach a server on the network under names that it was not told of.
        let needs_known_host = browser_change || exposure == Exposure::Loopback || !self.hosts.is_empty();
        if let Some(host) = host.filter(|_| needs_known_host)
            && !host.parse().is_ok_and(|host| self.is_known(&host))
        {
            let host = quoted(host);
            return Err(Refusal::forbidden(format!("the host {host} is not known here; add it with allow_host")));
        }
        let same_site = site.is_none_or(|site| site == "same-origin");
        if browser_change && !(same_site && origin.is_none_or(|origin| self.is_own(origin, host, site))) {
            return Err(Refusal::forbidden(
                "a page from another origin cannot change a pool; behind a proxy, add its host with allow_host",
            ));
        }
        Ok(())
    }

    fn is_known(&self, authority: &Authority) -> bool {
        let host = authority.host();
        host.eq_ignore_ascii_case("localhost")
            || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || self.is_listed(host)
    }

    fn is_listed(&self, host: &str) -> bool {
        self.hosts.iter().any(|listed| listed.eq_ignore_ascii_case(host))
    }

    /// A proxy may have rewritten `Host`. So a listed origin counts too, and so does any known one of which the browser
    /// itself says that it is the same.
    fn is_own(&self, origin: &str, host: Option<&str>, fetch_site: Option<&str>) -> bool {
        let Some(origin) = origin.parse::<Uri>().ok().and_then(|origin| origin.into_parts().authority) else {
            return false;
        };
        host.is_some_and(|host| origin == host)
            || self.is_listed(origin.host())
            || (fetch_site == Some("same-origin") && self.is_known(&origin))
    }

    /// The name of the request's token.
    pub fn authorize(&self, headers: &HeaderMap) -> Result<&str, Refusal> {
        if self.is_read_only() {
            return Err(Refusal::forbidden("this server is read-only, as it has no token configured"));
        }
        let credentials = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token);
        let Some(token) = headers.get(TOKEN_HEADER).map(|value| value.to_str().unwrap_or_default()).or(bearer) else {
            let message = "this route needs a token, in an Authorization: Bearer or an X-Threadworks-Token header";
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, message));
        };
        self.owner_of(token.trim()).ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, "the token is not valid"))
    }

    fn owner_of(&self, token: &str) -> Option<&str> {
        let matching = self.tokens.iter().find(|(_, known)| known.0.as_bytes().ct_eq(token.as_bytes()).into());
        matching.map(|(name, _)| name.as_str())
    }
}
