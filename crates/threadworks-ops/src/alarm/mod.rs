//! Alarms: their rules, what they measure, and when they speak.

mod job_reading;
mod kind;
mod notice;
mod obstacle;
mod pool_reading;
mod reading;
mod rule;
mod setup;
mod trigger;
mod watch;

pub use job_reading::{JobLook, JobReader};
pub use kind::AlarmKind;
pub use notice::{AlarmStatus, Notice};
pub use pool_reading::PoolReader;
pub use rule::{RulePatch, Rules, Scope};
pub use setup::Alarm;
pub use watch::Watch;
