//! Choosing a webhook.

use std::fmt;
use std::sync::Arc;

use super::announcement::Announcement;
use super::chat::Format;
use super::outlets::{Interest, Outlet};
use super::sender::Sender;
use crate::client::Endpoint;
use crate::error::Error;
use crate::secret::Secret;

/// A URL that notices are posted to, for [`OpsBuilder::notify`](crate::OpsBuilder::notify).
///
/// The URL, the secret and the headers appear in no message. Errors and logs call a webhook by its number.
///
/// | Format | Body | [`secret`](Self::secret) signs | The service reports errors in |
/// | --- | --- | --- | --- |
/// | `slack` | `text`, `version` (1) and the fields of the notice or change | | the status |
/// | `dingtalk` | a text message | the query | the status or `errcode` |
/// | `wecom` | a text message, cut to 2,048 bytes | | the status or `errcode` |
/// | `lark` | a rich text message | the body | the status or `code` |
/// | `teams` | an Adaptive Card | | the status or the text of a 200 |
/// | `custom` | what your closure returns | | the status |
///
/// Names and reasons cannot mention anyone or become markup. For Slack they are escaped. For the other four services,
/// `@`, `<`, `>`, `{` and `}` become their full-width forms. A `custom` closure must do its own escaping.
///
/// ```no_run
/// use std::env::var;
///
/// use threadworks_ops::{Ops, Webhook};
///
/// let ops = Ops::builder()
///     .service("shop")
///     .notify(Webhook::dingtalk(var("DINGTALK_URL")?).secret(var("DINGTALK_SECRET")?).announce_changes())
///     .notify(Webhook::custom(var("PAGER_URL")?, |it| serde_json::json!({ "summary": it.to_string() }).to_string()))
///     .start()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Webhook {
    url: Secret,
    format: Format,
    secret: Option<Secret>,
    headers: Vec<(String, Secret)>,
    interest: Interest,
}

impl Webhook {
    fn new(url: impl Into<String>, format: Format) -> Self {
        Self { url: Secret(url.into()), format, secret: None, headers: Vec::new(), interest: Interest::Alarms }
    }

    /// A Slack incoming webhook. The body also has the notice's fields, for any receiver that reads JSON.
    pub fn slack(url: impl Into<String>) -> Self {
        Self::new(url, Format::Slack)
    }

    /// A DingTalk custom robot.
    pub fn dingtalk(url: impl Into<String>) -> Self {
        Self::new(url, Format::DingTalk)
    }

    /// A WeCom group robot.
    pub fn wecom(url: impl Into<String>) -> Self {
        Self::new(url, Format::WeCom)
    }

    /// A Lark or Feishu custom bot.
    pub fn lark(url: impl Into<String>) -> Self {
        Self::new(url, Format::Lark)
    }

    /// A Microsoft Teams workflow or incoming webhook.
    pub fn teams(url: impl Into<String>) -> Self {
        Self::new(url, Format::Teams)
    }

    /// Any other receiver, with the body that `body` makes. It is sent as JSON unless a `Content-Type` header is set.
    pub fn custom(url: impl Into<String>, body: impl Fn(&Announcement) -> String + Send + Sync + 'static) -> Self {
        Self::new(url, Format::Custom(Arc::new(body)))
    }

    /// Signs each post with the robot's secret. Only DingTalk and Lark have one.
    pub fn secret(mut self, secret: impl Into<String>) -> Self {
        self.secret = Some(Secret(secret.into().trim().to_owned()));
        self
    }

    /// Sends this header with each post.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), Secret(value.into())));
        self
    }

    /// Also posts every change of settings that is made after the start, whoever makes it.
    pub fn announce_changes(mut self) -> Self {
        self.interest = Interest::AlarmsAndChanges;
        self
    }

    pub(crate) fn into_outlet(self, number: usize) -> Result<Outlet, Error> {
        let name = format!("webhook {number}");
        if let Some(Secret(secret)) = &self.secret {
            if !matches!(self.format, Format::DingTalk | Format::Lark) {
                return Err(Error::Invalid(format!("{name} has a secret, but only DingTalk and Lark take one")));
            }
            if secret.is_empty() {
                return Err(Error::Invalid(format!("{name} has an empty secret")));
            }
        }
        let endpoint = Endpoint::new(&name, &self.url, &self.headers)?;
        let sender = Sender { name: name.clone(), endpoint, format: self.format, secret: self.secret };
        Ok(Outlet { name, interest: self.interest, deliver: Box::new(move |announcement| sender.send(announcement)) })
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").field("interest", &self.interest).finish_non_exhaustive()
    }
}
