//! A config that a server holds.

use std::time::Duration;

use super::text::{LARGEST_DOCUMENT, decode};
use super::{Content, Fault, FirstConfig, Source};
use crate::client::Endpoint;
use crate::error::Error;
use crate::secret::Secret;

const SHORTEST_PERIOD: Duration = Duration::from_millis(100);
const LONGEST_PERIOD: Duration = Duration::from_secs(3600);

/// A URL that serves the config's text, for [`OpsBuilder::config_url`](crate::OpsBuilder::config_url).
///
/// Its password, its query and its headers are kept secret.
///
/// While the URL cannot be read, the settings stay as they are. At startup that is an error, unless the URL is
/// [`optional`](Self::optional).
///
/// | Server | Path |
/// | --- | --- |
/// | Consul | `/v1/kv/KEY?raw` |
/// | Nacos 1 and 2 | `/nacos/v1/cs/configs?dataId=ID&group=GROUP` |
/// | Apollo, without an access key | `/configfiles/raw/APP/CLUSTER/NAME.txt` |
///
/// Only Consul has been tested, at version 1.7. For a server that needs a login or signed requests, use its own client
/// and [`Ops::apply_config`](crate::Ops::apply_config).
///
/// ```no_run
/// use threadworks_ops::{ConfigUrl, Ops};
///
/// let consul = ConfigUrl::new("http://127.0.0.1:8500/v1/kv/shop/pools.toml?raw")
///     .header("X-Consul-Token", std::env::var("CONSUL_HTTP_TOKEN")?);
/// let ops = Ops::builder().config_url(consul).start()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ConfigUrl {
    url: Secret,
    headers: Vec<(String, Secret)>,
    period: Duration,
    is_optional: bool,
}

impl ConfigUrl {
    /// An `http://` or `https://` URL that answers a GET with 200 and the text. Redirects are not followed.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: Secret(url.into()), headers: Vec::new(), period: Duration::from_secs(1), is_optional: false }
    }

    /// Sends this header with each request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), Secret(value.into())));
        self
    }

    /// The time between requests: a second unless set, and from 100 ms to an hour.
    pub fn period(mut self, period: Duration) -> Self {
        self.period = period;
        self
    }

    /// Lets the program start, on its other layers, while the URL cannot be read. A faulty config is still an error.
    pub fn optional(mut self) -> Self {
        self.is_optional = true;
        self
    }
}

#[derive(Debug)]
pub struct UrlReader {
    endpoint: Endpoint,
    pub period: Duration,
    /// The last answer that was handed on.
    content: Option<Content>,
    is_optional: bool,
}

impl UrlReader {
    pub fn new(url: &ConfigUrl) -> Result<Self, Error> {
        if !(SHORTEST_PERIOD..=LONGEST_PERIOD).contains(&url.period) {
            let message = format!("the config URL's period must be from 100 ms to an hour, not {:?}", url.period);
            return Err(Error::Invalid(message));
        }
        let endpoint = Endpoint::new("the config URL", &url.url, &url.headers)?;
        Ok(Self { endpoint, period: url.period, content: None, is_optional: url.is_optional })
    }

    pub fn source(&self) -> Source {
        Source::Url(self.endpoint.public_url())
    }

    pub fn first(&mut self) -> FirstConfig {
        let content = match self.fetch() {
            Ok(bytes) => decode(&bytes),
            Err(fault) if self.is_optional => return FirstConfig::Absent(self.source(), fault),
            Err(fault) => Err(fault),
        };
        self.content = Some(content.clone());
        FirstConfig::Required { source: self.source(), name: self.source().location(), content }
    }

    /// Asks again, and returns the answer if it is new.
    pub fn poll(&mut self) -> Option<&Content> {
        let content = self.fetch().and_then(|bytes| decode(&bytes));
        if self.content.as_ref() == Some(&content) {
            return None;
        }
        Some(self.content.insert(content))
    }

    fn fetch(&self) -> Result<Vec<u8>, Fault> {
        let unreadable = |cause: String| Fault::new(format!("cannot read it: {cause}"));
        let reply = self.endpoint.get(LARGEST_DOCUMENT + 1).map_err(unreadable)?;
        if reply.status() != 200 {
            return Err(unreadable(format!("it answered {}", reply.status())));
        }
        Ok(reply.into_body())
    }
}
