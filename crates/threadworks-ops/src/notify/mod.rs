//! Getting alarms and changes to the log, to callbacks and to webhooks, none of which can hold up another.

mod announcement;
#[cfg(feature = "webhooks")]
mod chat;
mod mailbox;
mod outbox;
mod outlets;
#[cfg(feature = "webhooks")]
mod reply;
#[cfg(feature = "webhooks")]
mod sender;
#[cfg(feature = "webhooks")]
mod webhook;

#[cfg(feature = "webhooks")]
pub use announcement::Announcement;
pub use outbox::Outbox;
#[cfg(feature = "fleet")]
pub use outbox::{Waiting, alarm_of, note};
pub use outlets::{Callback, Outlet, Outlets};
#[cfg(feature = "webhooks")]
pub use webhook::Webhook;
