//! Setting an alarm in code.

use std::time::Duration;

use super::kind::{AlarmKind, Threshold};
use super::rule::{RulePatch, Rules, Scope};

/// One alarm's settings, for [`OpsBuilder::alarm`](crate::OpsBuilder::alarm).
///
/// All the alarms are on from the start; this changes one. It fires when its measure has been at or above the
/// threshold for the hold time. What is not set here keeps its default, and the config file can override either.
///
/// An enabled alarm that cannot fire causes a warning:
///
/// | Alarm | Cannot fire if |
/// | --- | --- |
/// | `queue_wait`, `long_task` | the pool's `timing` is `false` |
/// | `backlog` | its threshold is a share of an unbounded queue or exceeds `queue_capacity`, or the capacity is 0 |
/// | `activity` | its threshold exceeds `max_threads`, or `core_threads` if the pool is queue-first and unbounded |
/// | any | its hold is `"never"`, or its threshold is `"never"` or `"unbounded"` |
///
/// ```
/// use std::time::Duration;
///
/// use threadworks_ops::{Alarm, AlarmKind, Ops};
///
/// let ops = Ops::builder()
///     .alarm(Alarm::backlog(500).hold(Duration::from_secs(5)).silence(Duration::from_secs(300)))
///     .alarm(Alarm::off(AlarmKind::Activity).for_pool("batch"))
///     .start()?;
/// # Ok::<(), threadworks_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Alarm {
    kind: AlarmKind,
    scope: Scope,
    patch: RulePatch,
}

impl Alarm {
    fn at(kind: AlarmKind, threshold: Threshold) -> Self {
        let patch = RulePatch { enabled: Some(true), threshold: Some(threshold), ..RulePatch::default() };
        Self { kind, scope: Scope::All, patch }
    }

    /// This many threads are busy.
    pub fn activity(threads: usize) -> Self {
        Self::at(AlarmKind::Activity, Threshold::Count(threads))
    }

    /// This share of `max_threads` is busy. The default is 90, held for 60 s.
    pub fn activity_percent(percent: u8) -> Self {
        Self::at(AlarmKind::Activity, Threshold::Percent(percent.into()))
    }

    /// This many tasks are queued.
    pub fn backlog(tasks: usize) -> Self {
        Self::at(AlarmKind::Backlog, Threshold::Count(tasks))
    }

    /// This share of `queue_capacity` is taken, which an unbounded queue never is. The default is 80, held for 30 s.
    pub fn backlog_percent(percent: u8) -> Self {
        Self::at(AlarmKind::Backlog, Threshold::Percent(percent.into()))
    }

    /// This many tasks were rejected or discarded in the last ten seconds. The default is 1, with no hold.
    pub fn refusals(tasks: usize) -> Self {
        Self::at(AlarmKind::Refusals, Threshold::Count(tasks))
    }

    /// A task has waited this long, for room and in the queue. The default is 5 s, held for 10 s.
    pub fn queue_wait(wait: Duration) -> Self {
        Self::at(AlarmKind::QueueWait, Threshold::Time(wait))
    }

    /// A task has run this long and still runs. The default is 5 minutes, with no hold.
    pub fn long_task(running_for: Duration) -> Self {
        Self::at(AlarmKind::LongTask, Threshold::Time(running_for))
    }

    /// A job queue has this many new dead letters in the last ten minutes. The default is 1, with no hold.
    ///
    /// Jobs also count if they died in the ten minutes before the start, or while the store could not be read. The
    /// alarm sees only the queue's total and the time of its newest dead letter. So several jobs may count as one if
    /// they died before the first reading, or while others were being purged. Your own queue must set
    /// [`last_dead_letter_at`](crate::JobQueueStats::last_dead_letter_at) for such jobs to count at all.
    pub fn dead_letters(jobs: usize) -> Self {
        Self::at(AlarmKind::DeadLetters, Threshold::Count(jobs))
    }

    /// A job that is due has waited this long. The default is 5 minutes, with no hold.
    ///
    /// A paused queue has no wait. After a resume, the wait counts from the resume.
    pub fn job_wait(wait: Duration) -> Self {
        Self::at(AlarmKind::JobWait, Threshold::Time(wait))
    }

    /// A job queue cannot be read. The default hold is 30 s.
    pub fn store_down() -> Self {
        Self::at(AlarmKind::StoreDown, Threshold::Count(1))
    }

    /// Switches an alarm off.
    pub fn off(kind: AlarmKind) -> Self {
        Self { kind, scope: Scope::All, patch: RulePatch { enabled: Some(false), ..RulePatch::default() } }
    }

    /// How long the measure must stay at the threshold before the alarm fires.
    pub fn hold(mut self, hold: Duration) -> Self {
        self.patch.hold = Some(hold);
        self
    }

    /// The least time between two firing notices of this alarm for one pool. The default is 10 minutes.
    pub fn silence(mut self, silence: Duration) -> Self {
        self.patch.silence = Some(silence);
        self
    }

    /// Applies this to one pool, where it overrides what is set for all.
    pub fn for_pool(mut self, name: impl Into<String>) -> Self {
        self.scope = Scope::Pool(name.into());
        self
    }

    /// Applies this to one job queue, where it overrides what is set for all.
    pub fn for_job_queue(mut self, name: impl Into<String>) -> Self {
        self.scope = Scope::JobQueue(name.into());
        self
    }

    pub(crate) fn add_to(&self, rules: &mut Rules) -> Result<(), String> {
        self.scope.check(self.kind)?;
        if let Some(threshold) = self.patch.threshold {
            threshold.validate().map_err(|problem| format!("the {} alarm's threshold: {problem}", self.kind))?;
        }
        rules.set(&self.scope, self.kind, self.patch);
        Ok(())
    }
}
