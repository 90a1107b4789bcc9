//! Scheduled jobs and deadlines, as the timer thread meets them.

use std::time::Duration;

use super::{Dispatch, Errand, Reservation};
use crate::pool::RunState;
use crate::pool::admission::{Admission, Key, admit};
use crate::queue::{Alarm, Prospect};
use crate::sync::{Parker, Stamp};
use crate::task::{Job, Place, RejectReason};

/// How long a due job waits before the next try, while the pool has no worker and cannot start one.
const RETRY: Duration = Duration::from_millis(10);

/// The timer thread, while it sleeps.
pub(super) struct Timer {
    parker: Parker,
    wakes_at: Stamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Booking {
    New,
    /// A periodic task's next run, which the limit on scheduled tasks cannot refuse.
    Repeat,
}

#[must_use]
pub(in crate::pool) enum TimerStep {
    Sleep(Stamp),
    /// The timer is now a guest that ends this job.
    Expire(Job),
    /// Start a worker for the due job at this place.
    Launch(Reservation, Place),
    Again,
    Exit,
}

impl Dispatch {
    pub fn schedule(&mut self, job: &mut Option<Job>, due: Stamp, booking: Booking) -> Result<(), RejectReason> {
        let refusal = match booking {
            _ if self.ctl.state() != RunState::Running => Some(RejectReason::Shutdown),
            Booking::New if self.backlog.scheduled() >= self.max_scheduled => Some(RejectReason::Saturated),
            Booking::New | Booking::Repeat => None,
        };
        if let Some(reason) = refusal {
            self.tally.rejected += u64::from(booking == Booking::New);
            return Err(reason);
        }
        self.accepted += 1;
        job.take().into_iter().for_each(|job| self.backlog.schedule(due, job));
        self.mind_timer();
        Ok(())
    }

    /// Wakes the timer thread if it would sleep past the first alarm.
    pub(super) fn mind_timer(&mut self) {
        if let (Some(timer), Some((first, _))) = (&self.timer, self.backlog.first_alarm()) {
            if first < timer.wakes_at {
                self.nudge_timer();
            }
        }
    }

    pub(super) fn nudge_timer(&mut self) {
        self.timer.take().into_iter().for_each(|timer| self.unpark(timer.parker));
    }

    pub fn timer_step(&mut self, parker: &Parker, now: Stamp) -> TimerStep {
        self.timer = None;
        match self.backlog.first_alarm() {
            // After a shutdown, only queued jobs still need their deadlines kept.
            _ if self.ctl.state() != RunState::Running && self.backlog.runnable() + self.backlog.held() == 0 => {
                TimerStep::Exit
            }
            Some((at, alarm @ Alarm::Submitter(number))) if at <= now => {
                self.backlog.clear_alarm(at, alarm);
                self.nudge_submitter(number);
                TimerStep::Again
            }
            Some((at, Alarm::Job(place @ Place::Scheduled(_)))) if at <= now => {
                match admit(self.counts(), &self.settings, Key::Free) {
                    Admission::StartWorker => return TimerStep::Launch(self.reserve(Errand::Task), place),
                    Admission::IdleWorker => self.queue_due(place, Prospect::IdleWorker),
                    Admission::Queue | Admission::Saturated | Admission::Refuse => {
                        self.queue_due(place, Prospect::Waits)
                    }
                }
                TimerStep::Again
            }
            Some((at, Alarm::Job(place))) if at <= now => {
                self.withdraw(place).map_or(TimerStep::Again, TimerStep::Expire)
            }
            later => {
                let wakes_at = later.map_or(Stamp::NEVER, |(at, _)| at);
                self.timer = Some(Timer { parker: parker.clone(), wakes_at });
                TimerStep::Sleep(wakes_at)
            }
        }
    }

    /// Queues a due job even past the capacity: it was accepted long ago.
    pub fn queue_due(&mut self, place: Place, prospect: Prospect) {
        let Some(job) = self.backlog.take(place) else { return };
        if self.started() == 0 {
            self.backlog.schedule(Stamp::after(RETRY), job);
        } else {
            self.backlog.push(job, prospect);
            self.staff();
        }
    }

    /// The first job of a worker that was started for it, unless it was cancelled meanwhile.
    pub fn hand_over_due(&mut self, place: Place) -> Option<Job> {
        self.backlog.take(place).inspect(|_| self.running += 1)
    }
}
