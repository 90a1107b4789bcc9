//! Why a request is not carried out.

use std::collections::BTreeMap;

use crate::api::{Preview, Values};
use crate::settings::Problem;

#[derive(Debug)]
pub enum NotDone {
    /// The body is not JSON.
    Malformed(String),
    /// There is no such pool or change.
    NotFound(String),
    Refused {
        message: String,
        /// The settings and other members of the body that are at fault.
        fields: Vec<String>,
    },
    Unexpected {
        message: String,
        /// By replica, the values that are not as the request expected.
        current: BTreeMap<String, Values>,
    },
    /// It would no longer do what it confirmed, but this.
    Outdated(Preview),
    /// The store cannot be used, and nothing has changed.
    #[cfg(feature = "fleet")]
    Unavailable(String),
    /// The store failed while a change was on its way there.
    #[cfg(feature = "fleet")]
    Unconfirmed(String),
}

impl NotDone {
    pub fn refused(message: impl Into<String>) -> Self {
        Self::Refused { message: message.into(), fields: Vec::new() }
    }

    /// A member of the body is at fault.
    pub fn invalid(field: &str, problem: &str) -> Self {
        Self::Refused { message: format!("{field}: {problem}"), fields: vec![field.to_owned()] }
    }
}

impl From<Problem> for NotDone {
    fn from(Problem { message, keys }: Problem) -> Self {
        Self::Refused { message, fields: keys.iter().map(ToString::to_string).collect() }
    }
}
