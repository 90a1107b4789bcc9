//! Posting notices as JSON.

use std::net::IpAddr;
use std::time::Duration;
use std::{fmt, thread};

use ureq::Agent;
use ureq::http::Uri;

use super::notice::Notice;
use crate::error::Error;

const TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];

/// The URL is a secret: it appears in no message, and neither do the client's errors, some of which quote it.
pub struct Webhook {
    url: Uri,
    agent: Agent,
}

impl Webhook {
    pub fn new(url: &str) -> Result<Self, Error> {
        let usable = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https")) && url.host() != Some("");
        let Some(url) = url.trim().parse().ok().filter(usable) else {
            return Err(Error::Invalid("a webhook's URL must be a whole http:// or https:// address".to_owned()));
        };
        let mut config = Agent::config_builder().timeout_global(Some(TIMEOUT)).max_redirects(0);
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
            config = config.proxy(None);
        }
        Ok(Self { url, agent: config.http_status_as_error(false).build().into() })
    }

    pub fn post(&self, notice: &Notice) -> Result<(), String> {
        let mut body = notice.to_json();
        // Slack reads these three as markup for links and mentions, even with mrkdwn off.
        body["text"] = notice.to_string().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").into();
        body["mrkdwn"] = false.into();
        body["version"] = 1.into();

        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            let problem = match self.agent.post(&self.url).send_json(&body).map(|reply| reply.status().as_u16()) {
                Ok(200..300) => return Ok(()),
                Ok(status @ (408 | 429 | 500..)) => format!("it answered {status}"),
                Ok(status) => return Err(format!("it answered {status}")),
                Err(ureq::Error::Timeout(_)) => format!("it did not answer in {} s", TIMEOUT.as_secs()),
                Err(ureq::Error::HostNotFound) => "its host was not found".to_owned(),
                Err(ureq::Error::Io(cause)) => format!("the connection failed ({})", cause.kind()),
                Err(_) => "the TLS or HTTP exchange failed".to_owned(),
            };
            thread::sleep(pauses.next().ok_or(problem)?);
        }
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").finish_non_exhaustive()
    }
}
