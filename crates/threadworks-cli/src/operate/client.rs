//! The admin API, from the outside.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use ureq::http::{Response, Uri};
use ureq::{Agent, Body};

use super::render::plain;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7878";

/// The token comes from the environment alone, since arguments show in process lists and shell history.
pub fn token() -> Result<Option<String>> {
    let token = std::env::var_os("THREADWORKS_TOKEN").unwrap_or_default().to_string_lossy().trim().to_owned();
    ensure!(token.bytes().all(|byte| byte.is_ascii_graphic()), "THREADWORKS_TOKEN must be ASCII, without spaces");
    Ok(Some(token).filter(|token| !token.is_empty()))
}

pub struct Client {
    base: String,
    agent: Agent,
}

impl Client {
    pub fn new(url: &str) -> Result<Self> {
        let base = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
        let base = base.split('#').next().unwrap_or_default().trim_end_matches('/').to_owned();
        let uri: Uri = base.parse().context("--url is not an address such as http://127.0.0.1:7878")?;
        let holds_secret = uri.query().is_some() || uri.authority().is_some_and(|host| host.as_str().contains('@'));
        ensure!(!holds_secret, "--url takes no query or password; put the token in THREADWORKS_TOKEN");
        // No proxy and no redirect, so that the token goes nowhere else.
        let config = Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        Ok(Self { base, agent: config.timeout_global(Some(Duration::from_secs(10))).build().into() })
    }

    pub fn get(&self, route: &str) -> Result<Value> {
        self.read(self.agent.get(format!("{}/api/{route}", self.base)).call())
    }

    pub fn patch(&self, pool: &str, token: &str, body: &Value) -> Result<Value> {
        let request = self.agent.patch(format!("{}/api/{}", self.base, pool_route(pool)));
        self.read(request.header("Authorization", format!("Bearer {token}")).send_json(body))
    }

    fn read(&self, response: Result<Response<Body>, ureq::Error>) -> Result<Value> {
        let base = &self.base;
        let mut response = response.with_context(|| format!("cannot reach {base} (see --url)"))?;
        let status = response.status();
        let body: Value = response.body_mut().read_json().unwrap_or_default();
        match body["error"].as_str() {
            _ if status.is_success() && !body.is_null() => Ok(body),
            Some(error) => bail!("{}", plain(error)),
            None => bail!("{base} answered {status}, but not as the threadworks API does; check --url and its prefix"),
        }
    }
}

pub fn pool_route(pool: &str) -> String {
    format!("pools/{}", utf8_percent_encode(pool, NON_ALPHANUMERIC))
}
