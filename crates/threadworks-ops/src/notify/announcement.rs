//! What a webhook is told.

use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::alarm::Notice;
use crate::changes::Change;
use crate::identity::Identity;

/// An alarm's notice or a change of settings, on its way to a webhook.
///
/// It displays as one line for people, which names the service and the instance. That line holds users' text, so
/// escape it for whatever reads the body. It serializes as the API gives a notice or a change.
#[derive(Clone, Debug)]
pub struct Announcement(Topic);

#[derive(Clone, Debug)]
enum Topic {
    Alarm(Notice),
    Change(Arc<Change>, Arc<Identity>),
}

impl Announcement {
    pub(super) fn of_alarm(notice: Notice) -> Self {
        Self(Topic::Alarm(notice))
    }

    pub(super) fn of_change(change: &Arc<Change>, identity: &Arc<Identity>) -> Self {
        Self(Topic::Change(Arc::clone(change), Arc::clone(identity)))
    }

    /// The notice, if this is from an alarm.
    pub fn notice(&self) -> Option<&Notice> {
        match &self.0 {
            Topic::Alarm(notice) => Some(notice),
            Topic::Change(..) => None,
        }
    }

    /// A link to the console, if its address is known.
    pub fn console_url(&self) -> Option<String> {
        match &self.0 {
            Topic::Alarm(notice) => notice.console_url(),
            Topic::Change(change, identity) => {
                identity.console_link(change.job_queue().is_none().then_some(&change.pool))
            }
        }
    }

    pub(super) fn to_json(&self) -> Value {
        match &self.0 {
            Topic::Alarm(notice) => notice.to_json(),
            Topic::Change(change, identity) => {
                let mut change = json!(change.new_entry());
                change["service"] = identity.service.as_str().into();
                change["instance"] = identity.instance.as_str().into();
                change["console_url"] = self.console_url().into();
                change
            }
        }
    }
}

impl fmt::Display for Announcement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Topic::Alarm(notice) => notice.fmt(f),
            Topic::Change(change, identity) => write!(f, "{change} {}", identity.signature()),
        }
    }
}

impl Serialize for Announcement {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}
