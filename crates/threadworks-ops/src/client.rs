//! Outgoing HTTP, to an address that is kept secret.

use std::fmt;
use std::io::Read;
use std::net::IpAddr;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use threadworks_tls::rustls;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Response, Uri, header};
use ureq::tls::{Certificate, RootCerts, TlsConfig, TlsProvider};
use ureq::{Agent, Body, Proxy, ProxyProtocol};

use crate::error::Error;
use crate::secret::Secret;

/// For each step of an exchange. With a limit on the whole, the client would start a thread for each request, which a
/// process at its thread limit cannot.
const TIMEOUT: Option<Duration> = Some(Duration::from_secs(5));

/// A URL and its headers. Neither appears in any message, and nor do the client's errors, some of which quote them.
pub struct Endpoint {
    url: Uri,
    headers: HeaderMap,
    agent: Agent,
}

/// An answer, with no more of its body than was asked for.
pub type Reply = Response<Vec<u8>>;

impl Endpoint {
    /// `what` names it in an error.
    pub fn new(what: &str, url: &Secret, headers: &[(String, Secret)]) -> Result<Self, Error> {
        let invalid = |problem: &dyn fmt::Display| Error::Invalid(format!("{what}: {problem}"));
        let usable = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https")) && url.host() != Some("");
        let Some(url) = url.0.trim().parse().ok().filter(usable) else {
            return Err(invalid(&"its URL must be a whole http:// or https:// address"));
        };
        let agent = agent_for(&url).map_err(|cause| invalid(&cause))?;
        let mut headers = header_map(headers).map_err(|problem| invalid(&problem))?;
        if let Some(login) = basic_login(&url) {
            headers.entry(header::AUTHORIZATION).or_insert(login);
        }
        Ok(Self { url, headers, agent })
    }

    /// The URL without its password and its query.
    #[cfg(feature = "config-url")]
    pub fn public_url(&self) -> String {
        let (scheme, host) = (self.url.scheme_str().unwrap_or_default(), self.url.host().unwrap_or_default());
        let port = self.url.port().map(|port| format!(":{port}")).unwrap_or_default();
        format!("{scheme}://{host}{port}{}", self.url.path())
    }

    #[cfg(feature = "config-url")]
    pub fn get(&self, most_bytes: usize) -> Result<Reply, String> {
        let mut request = self.agent.get(&self.url);
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        read(request.call(), most_bytes)
    }

    /// The body is JSON unless a header says otherwise. `query` is added to the URL's own.
    #[cfg(feature = "webhooks")]
    pub fn post(&self, query: &[(&str, String)], body: &str, most_bytes: usize) -> Result<Reply, String> {
        let mut request = self.agent.post(&self.url).query_pairs(query.iter().map(|(key, value)| (key, value)));
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        if !self.headers.contains_key(header::CONTENT_TYPE) {
            request = request.content_type("application/json; charset=utf-8");
        }
        read(request.send(body), most_bytes)
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").finish_non_exhaustive()
    }
}

fn header_map(headers: &[(String, Secret)]) -> Result<HeaderMap, String> {
    let mut map = HeaderMap::new();
    // By number, not by name: with the arguments swapped, the name is the secret.
    for (number, (name, Secret(value))) in (1..).zip(headers) {
        let name = HeaderName::try_from(name.trim()).map_err(|_| format!("header {number} has no valid name"))?;
        let value = HeaderValue::try_from(value.trim());
        let mut value = value.map_err(|_| format!("the value of header {number} holds a control character"))?;
        value.set_sensitive(true);
        map.append(name, value);
    }
    Ok(map)
}

/// The header for the URL's user and password. The client would send them as they are written, and not decoded.
fn basic_login(url: &Uri) -> Option<HeaderValue> {
    let (login, _) = url.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decoded: Vec<u8> = percent_decode_str(user).chain(*b":").chain(percent_decode_str(password)).collect();
    let mut value = HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(decoded))).ok()?;
    value.set_sensitive(true);
    Some(value)
}

fn agent_for(url: &Uri) -> Result<Agent, threadworks_tls::Error> {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    let proxy = if is_local { None } else { Proxy::try_from_env() };
    let needs_tls = url.scheme_str() == Some("https")
        || proxy.as_ref().is_some_and(|proxy| proxy.protocol() == ProxyProtocol::Https);
    // No redirect is followed, so that the headers go nowhere else.
    let mut config = Agent::config_builder()
        .proxy(proxy)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_connect(TIMEOUT)
        .timeout_send_request(TIMEOUT)
        .timeout_send_body(TIMEOUT)
        .timeout_recv_response(TIMEOUT)
        .timeout_recv_body(TIMEOUT);
    if needs_tls {
        config = config.tls_config(tls()?);
    }
    Ok(config.build().into())
}

fn tls() -> Result<TlsConfig, threadworks_tls::Error> {
    let roots = threadworks_tls::roots()?;
    let roots = RootCerts::from(roots.iter().map(|root| Certificate::from_der(root).to_owned()));
    let config = TlsConfig::builder().provider(TlsProvider::Rustls).root_certs(roots);
    Ok(config.unversioned_rustls_crypto_provider(threadworks_tls::provider()?).build())
}

fn read(response: Result<Response<Body>, ureq::Error>, most_bytes: usize) -> Result<Reply, String> {
    let (head, body) = response.map_err(describe)?.into_parts();
    let mut bytes = Vec::new();
    body.into_reader().take(most_bytes as u64).read_to_end(&mut bytes).map_err(|cause| describe(cause.into()))?;
    Ok(Response::from_parts(head, bytes))
}

fn describe(error: ureq::Error) -> String {
    match error {
        ureq::Error::Timeout(_) => format!("it did not answer in {} s", TIMEOUT.unwrap_or_default().as_secs()),
        ureq::Error::HostNotFound => "its host was not found".to_owned(),
        ureq::Error::Rustls(cause) => threadworks_tls::explain(&cause),
        ureq::Error::Io(cause) => match cause.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()) {
            Some(cause) => threadworks_tls::explain(cause),
            None => format!("the connection failed: {cause}"),
        },
        _ => "the HTTP exchange failed".to_owned(),
    }
}
