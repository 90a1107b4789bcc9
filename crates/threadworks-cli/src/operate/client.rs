//! The admin API, from the outside.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use threadworks_ops::api::{ChangeRequest, Failure};
use ureq::http::{Response, Uri};
use ureq::{Agent, Body, RequestBuilder};

use super::https::{self, explain};
use super::render::plain;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7878";
/// A large fleet's view has tens of megabytes.
const LARGEST_ANSWER: u64 = 256 << 20;
/// Longer than a program waits for its fleet's store, so that its own answer arrives.
const TIMEOUT: Duration = Duration::from_secs(20);

/// The arguments of every command that talks to a running program.
#[derive(Debug, clap::Args)]
pub struct Server {
    /// The program's admin address, with its prefix if it has one
    #[arg(long, env = "THREADWORKS_URL", hide_env_values = true, default_value = DEFAULT_ADDRESS)]
    pub url: String,
    /// Print the API's JSON
    #[arg(long)]
    pub json: bool,
}

/// The token comes from the environment alone, since arguments show in process lists and shell history.
pub fn token() -> Result<Option<String>> {
    let token = std::env::var_os("THREADWORKS_TOKEN").unwrap_or_default().to_string_lossy().trim().to_owned();
    ensure!(token.bytes().all(|byte| byte.is_ascii_graphic()), "THREADWORKS_TOKEN must be ASCII, without spaces");
    Ok(Some(token).filter(|token| !token.is_empty()))
}

/// The `Authorization` header for a proxy that asks for a password.
fn proxy_login() -> Result<Option<String>> {
    let login = std::env::var_os("THREADWORKS_BASIC_AUTH").unwrap_or_default().to_string_lossy().into_owned();
    ensure!(login.is_empty() || login.contains(':'), "THREADWORKS_BASIC_AUTH must be USER:PASSWORD");
    Ok((!login.is_empty()).then(|| format!("Basic {}", BASE64_STANDARD.encode(login))))
}

pub struct Client {
    base: String,
    token: Option<String>,
    proxy_login: Option<String>,
    agent: Agent,
}

impl Client {
    pub fn new(url: &str) -> Result<Self> {
        let base = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
        let base = base.split('#').next().unwrap_or_default().trim_end_matches('/').to_owned();
        let uri: Uri = base.parse().context("--url is not an address such as http://127.0.0.1:7878")?;
        let holds_secret = uri.query().is_some() || uri.authority().is_some_and(|host| host.as_str().contains('@'));
        ensure!(
            !holds_secret,
            "--url takes no query or password; put the token in THREADWORKS_TOKEN, and a proxy's USER:PASSWORD in \
             THREADWORKS_BASIC_AUTH"
        );
        // No proxy and no redirect, so that the token goes nowhere else.
        let mut config = Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        if uri.scheme_str() == Some("https") {
            config = https::with_tls(config)?;
        }
        let agent = config.timeout_global(Some(TIMEOUT)).build().into();
        Ok(Self { base, token: token()?, proxy_login: proxy_login()?, agent })
    }

    /// The same, with this token in place of the one in the environment.
    pub fn with_token(self, token: Option<String>) -> Self {
        Self { token, ..self }
    }

    /// For a command that changes something.
    pub fn with_required_token(url: &str) -> Result<Self> {
        let client = Self::new(url)?;
        ensure!(client.token.is_some(), "a change needs a token; put it in THREADWORKS_TOKEN");
        Ok(client)
    }

    pub fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        self.read(self.with_logins(self.agent.get(self.url(route))).call())
    }

    pub fn post<T: DeserializeOwned>(&self, route: &str, body: &[u8]) -> Result<T> {
        self.read(self.with_logins(self.agent.post(self.url(route))).send(body))
    }

    pub fn patch<T: DeserializeOwned>(&self, route: &str, body: &ChangeRequest) -> Result<T> {
        let request = self.with_logins(self.agent.patch(self.url(route))).content_type("application/json");
        self.read(request.send(serde_json::to_vec(body)?))
    }

    fn url(&self, route: &str) -> String {
        format!("{}/api/{route}", self.base)
    }

    fn with_logins<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        match (&self.proxy_login, &self.token) {
            (Some(login), Some(token)) => request.header("Authorization", login).header("X-Threadworks-Token", token),
            (Some(login), None) => request.header("Authorization", login),
            (None, Some(token)) => request.header("Authorization", format!("Bearer {token}")),
            (None, None) => request,
        }
    }

    fn read<T: DeserializeOwned>(&self, response: Result<Response<Body>, ureq::Error>) -> Result<T> {
        let base = &self.base;
        let mut response = response.map_err(explain).with_context(|| format!("cannot reach {base} (see --url)"))?;
        let status = response.status();
        let bytes = response.body_mut().with_config().limit(LARGEST_ANSWER).read_to_vec();
        let bytes = bytes.with_context(|| format!("cannot read the answer of {base}"))?;
        let foreign =
            || format!("{base} answered {status}, but not as the threadworks API does; check --url and its prefix");
        if status.is_success() {
            return serde_json::from_slice(&bytes).with_context(foreign);
        }
        let Failure { error, .. } = serde_json::from_slice(&bytes).unwrap_or_default();
        match (error.as_str(), status == 401) {
            ("", true) => bail!("a proxy at {base} wants a USER:PASSWORD; see THREADWORKS_BASIC_AUTH"),
            ("", false) => bail!(foreign()),
            (_, true) if self.token.is_none() => bail!("the program needs a token; put it in THREADWORKS_TOKEN"),
            (error, _) => bail!("{}", plain(error)),
        }
    }
}

pub fn pool_route(pool: &str) -> String {
    format!("pools/{}", utf8_percent_encode(pool, NON_ALPHANUMERIC))
}
