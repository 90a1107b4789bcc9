//! What an alarm says.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use serde_json::{Value, json};

use super::kind::AlarmKind;
use super::reading::{Reading, counted};
use crate::identity::Identity;
use crate::spelling::{listed, quoted, write_time};

/// Whether a [`Notice`] reports trouble or its end. It displays as `firing`, `recovered` or `closed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AlarmStatus {
    /// The alarm began to fire, or still fires after its silence period.
    Firing,
    /// The measure is back under the threshold.
    Recovered,
    /// The alarm has ended, but the problem may remain. The notice gives one of these causes:
    ///
    /// - The pool or job queue was unregistered or replaced, or the `Ops` ended.
    /// - The measure fell after the pool was shut down. `refusals` is the exception, and recovers as usual.
    /// - The alarm was disabled.
    /// - The measure is unavailable, because `timing` was switched off or the threshold is a share of a queue that
    ///   became unbounded.
    Closed,
}

impl fmt::Display for AlarmStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Firing => "firing",
            Self::Recovered => "recovered",
            Self::Closed => "closed",
        })
    }
}

/// A message from an alarm. It displays as one line for people, free of control characters.
#[derive(Clone, Debug)]
pub struct Notice {
    /// The name of the pool or the job queue.
    pub(super) subject: String,
    pub(super) identity: Arc<Identity>,
    pub(super) kind: AlarmKind,
    pub(super) status: AlarmStatus,
    pub(super) at: SystemTime,
    pub(super) reading: Reading,
    /// Never empty.
    pub(super) instances: Vec<String>,
}

impl Notice {
    pub(super) fn new(
        subject: &str,
        identity: &Arc<Identity>,
        kind: AlarmKind,
        status: AlarmStatus,
        reading: Reading,
    ) -> Self {
        let (subject, instances) = (subject.to_owned(), vec![identity.instance.clone()]);
        Self { subject, identity: Arc::clone(identity), kind, status, at: SystemTime::now(), reading, instances }
    }

    /// The same notice, as the one that a fleet sends for these replicas.
    #[cfg(feature = "fleet")]
    pub(crate) fn for_instances(self, instances: Vec<String>) -> Self {
        if instances.is_empty() { self } else { Self { instances, ..self } }
    }

    /// The pool's name, or for an alarm of a job queue, the queue's.
    pub fn pool(&self) -> &str {
        &self.subject
    }

    /// The job queue's name, if the alarm is of one.
    pub fn job_queue(&self) -> Option<&str> {
        self.kind.is_of_job_queues().then_some(&self.subject)
    }

    /// The service that it is from. See [`OpsBuilder::service`](crate::OpsBuilder::service).
    pub fn service(&self) -> &str {
        &self.identity.service
    }

    /// The replica that it is from. See [`OpsBuilder::instance`](crate::OpsBuilder::instance).
    pub fn instance(&self) -> &str {
        &self.identity.instance
    }

    /// The replicas that it speaks for, in order of name. In a fleet, they are those on which the alarm fires, and
    /// for its end those on which it fired. Otherwise there is only [`instance`](Self::instance).
    pub fn instances(&self) -> impl Iterator<Item = &str> {
        self.instances.iter().map(String::as_str)
    }

    /// A link to the console of the replica that it is from, if its address is known.
    pub fn console_url(&self) -> Option<String> {
        self.identity.console_link(self.job_queue().is_none().then_some(&self.subject))
    }

    /// Which alarm speaks.
    pub fn kind(&self) -> AlarmKind {
        self.kind
    }

    /// Whether it fires, has recovered or was closed.
    pub fn status(&self) -> AlarmStatus {
        self.status
    }

    /// When that was seen.
    pub fn at(&self) -> SystemTime {
        self.at
    }

    /// The measure: threads, tasks, jobs or seconds, by [`kind`](Self::kind).
    pub fn value(&self) -> f64 {
        self.reading.value
    }

    /// The threshold, in the unit of [`value`](Self::value).
    pub fn threshold(&self) -> f64 {
        self.reading.threshold
    }

    pub(crate) fn to_json(&self) -> Value {
        json!({
            "pool": self.subject,
            "job_queue": self.job_queue(),
            "service": self.service(),
            "instance": self.instance(),
            "instances": self.instances,
            "console_url": self.console_url(),
            "alarm": self.kind.name(),
            "status": self.status.to_string(),
            "at": write_time(self.at),
            "value": self.reading.value,
            "threshold": self.reading.threshold,
            "detail": self.reading.detail,
        })
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, status, reading: Reading { threshold, detail, .. }, .. } = self;
        let of = if kind.is_of_job_queues() { "job queue" } else { "pool" };
        write!(f, "{kind} alarm {status} on {of} {}: {detail} ", quoted(&self.subject))?;
        match kind {
            AlarmKind::StoreDown => {}
            AlarmKind::QueueWait | AlarmKind::LongTask | AlarmKind::JobWait => write!(f, "(threshold {threshold} s) ")?,
            _ => write!(f, "(threshold {threshold}) ")?,
        }
        if self.instances().eq([self.instance()]) {
            return f.write_str(&self.identity.signature());
        }
        let instances = counted(self.instances.len() as u64, "instance");
        write!(f, "in service {}, on {instances}: {}", quoted(self.service()), listed(&self.instances))
    }
}
